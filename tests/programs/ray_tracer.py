"""A recursive ray tracer over a vector class, with shadows and reflections."""

import math
from itertools import product


class Vec:
    __slots__ = ("x", "y", "z")

    def __init__(self, x, y, z):
        self.x, self.y, self.z = x, y, z

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other):
        return self + -1 * other

    def __mul__(self, k):
        return Vec(k * self.x, k * self.y, k * self.z)

    __rmul__ = __mul__

    def __matmul__(self, other):
        return self.x * other.x + self.y * other.y + self.z * other.z

    def unit(self):
        return self * (1 / math.sqrt(self @ self))


class Sphere:
    def __init__(self, centre, radius, albedo, mirror=0.0):
        self.centre, self.radius, self.albedo, self.mirror = centre, radius, albedo, mirror

    def hit(self, origin, direction):
        offset = origin - self.centre
        b = offset @ direction
        discriminant = b * b - offset @ offset + self.radius**2
        if discriminant < 0:
            return None
        t = -b - math.sqrt(discriminant)
        return t if t > 1e-6 else None

    def normal(self, point):
        return (point - self.centre).unit()


class Floor:
    mirror = 0.25

    def __init__(self, height, albedo):
        self.height, self.albedo = height, albedo

    def hit(self, origin, direction):
        if direction.y < -1e-9 and (t := (self.height - origin.y) / direction.y) > 1e-6:
            return t

    def normal(self, point):
        return Vec(0, 1, 0)


def trace(scene, light, origin, direction, depth=2):
    hits = [(t, shape) for shape in scene if (t := shape.hit(origin, direction)) is not None]
    if not hits:
        return 0.2 + 0.1 * direction.y
    t, shape = min(hits, key=lambda hit: hit[0])
    point = origin + t * direction
    normal, towards = shape.normal(point), (light - point).unit()
    shade = 0.05
    if all(other.hit(point, towards) is None for other in scene if other is not shape):
        shade += shape.albedo * max(normal @ towards, 0)
    if depth and shape.mirror:
        bounced = direction - 2 * (direction @ normal) * normal
        shade += shape.mirror * trace(scene, light, point, bounced, depth - 1)
    return shade


def loss(scene, light, target):
    eye, error = Vec(0.0, 0.5, -3.0), 0.0
    height, width = target.shape
    for row, column in product(range(height), range(width)):
        pixel = Vec((column + 0.5) / width - 0.5, 0.3 - (row + 0.5) / height, 1)
        error += (trace(scene, light, eye, pixel.unit()) - target[row, column]) ** 2
    return error


WRT = (0, 1)


def inputs(rng):
    left = Sphere(Vec(-0.6, rng.uniform(0, 0.1), 0.2), 0.8, 0.7, mirror=0.4)
    right = Sphere(Vec(0.8, -0.3, rng.uniform(-0.1, 0.1)), 0.55, 0.9, mirror=0.1)
    return [left, right, Floor(-0.9, 0.5)], Vec(2.0, 4.0, -3.0), rng.uniform(size=(4, 4))
