"""Functions of a vector that recurse in many ways. All of them compile to typed calls."""

import math
from dataclasses import dataclass, field

import numpy as np


def minor(a, row, columns):
    if len(columns) == 1:
        return a[row, columns[0]]
    total, sign = 0.0, 1.0
    for k, column in enumerate(columns):
        total += sign * a[row, column] * minor(a, row + 1, columns[:k] + columns[k + 1 :])
        sign = -sign
    return total


def determinant(x):
    a = np.sin(np.outer(x, x[::-1])) + np.eye(len(x))
    return minor(a, 0, tuple(range(len(a))))


def literal_columns(x):
    return minor(np.exp(np.outer(x, x)), 0, (0, 1, 2))


def power(base, n):
    return 1.0 if n == 0 else base * power(base, n - 1)


def powers(x):
    return sum(power(x[i], i + 1) for i in range(len(x)))


def legendre(n, x):
    if n < 2:
        return x if n else np.ones_like(x)
    return ((2 * n - 1) * x * legendre(n - 1, x) - (n - 1) * legendre(n - 2, x)) / n


def polynomials(x):
    return np.sum(legendre(5, x) ** 2)


def pairwise(x):
    if len(x) == 1:
        return np.tanh(x[0])
    half = len(x) // 2
    return np.sin(pairwise(x[:half])) * pairwise(x[half:]) + x[0]


def fft(x):
    if len(x) == 1:
        return x
    even, odd = fft(x[::2]), fft(x[1::2])
    twiddled = np.exp(-2j * np.pi * np.arange(len(odd)) / len(x)) * odd
    return np.concatenate([even + twiddled, even - twiddled])


def spectrum(x):
    return np.sum(np.abs(fft(x * x)) ** 3)


def ping(x, y, n):
    return x * y if n == 0 else pong(np.sin(x) + y, y, n - 1) * x


def pong(x, y, n):
    if n > 2:
        return pong(x * y, y, n - 2) + ping(y, x, n - 1)
    return np.cos(y) if n == 0 else ping(x, y * x, n - 1)


def mutual(x):
    return ping(x[0], x[1], 6) * x[2]


def bezier(x):
    def point(level, i):
        if level == 0:
            return x[i]
        return (1 - t) * point(level - 1, i) + t * point(level - 1, i + 1)

    t = np.sin(x[0])
    return point(len(x) - 1, 0)


def simpson(f, a, b, whole, depth):
    middle = 0.5 * (a + b)
    left, right = (middle - a) * f(0.5 * (a + middle)), (b - middle) * f(0.5 * (middle + b))
    if depth == 0 or abs(left + right - whole) < 1e-3:
        return left + right
    return simpson(f, a, middle, left, depth - 1) + simpson(f, middle, b, right, depth - 1)


def quadrature(x):
    return simpson(lambda t: math.exp(-x[1] * t * t), 0.0, 2 * x[0], 0.0, 6)


def fibonacci_pair(a, b, n):
    if n == 0:
        return a, b
    first, second = fibonacci_pair(a, b * 0.9, n - 1)
    return second, np.sin(first) * second


def one_of_two_results(x):
    return fibonacci_pair(x[0], x[1], 4)[0]


def smooth(out, low, high):
    if high - low < 2:
        return
    middle = (low + high) // 2
    out[middle] = np.sin(out[low] * out[high]) + out[middle]
    smooth(out, low, middle)
    smooth(out, middle, high)
    out *= 1.1


def writes_an_outer_array(x):
    out = np.concatenate([x, x**2])
    smooth(out, 0, len(out) - 1)
    return out @ out


def halve(view):
    view[0] = view[0] * view[-1]
    if len(view) > 1:
        halve(view[: len(view) // 2])
        halve(view[len(view) // 2 :])


def writes_through_views(x):
    y = x + 1
    halve(y)
    return np.sum(y * x)


def v_cycle(residual):
    if len(residual) == 1:
        return residual**2
    correction = np.zeros(len(residual))
    coarse = v_cycle(residual[::2] * residual[1::2])
    correction[::2] = coarse
    correction[1::2] += np.sin(coarse)
    correction *= residual
    return correction


def returns_what_it_wrote(x):
    result = v_cycle(x)
    result[0] *= result[1]
    return np.sum(result)


def counts_outside(x):
    total, visited = 0.0, []

    def visit(value, depth):
        nonlocal total
        total += value**2
        visited.append(value)
        for branch in range(depth):
            visit(np.sin(value * x[branch]), depth - 1)
        total *= 0.9

    visit(x[3], 3)
    return total + np.prod(np.cos(np.array(visited)))


@dataclass
class Point:
    x: float
    y: float


def spiral(point, angle, n):
    if n == 0:
        return point
    turned = spiral(Point(point.x - angle * point.y, point.y + angle * point.x), angle, n - 1)
    return Point(turned.x * point.y, turned.y)


def objects(x):
    end = spiral(Point(x[0], 1.0), x[1], 4)
    return end.x * end.y


def subsets(items):
    if not items:
        return [1.0]
    rest = subsets(items[1:])
    return rest + [items[0] * each for each in rest]


def lists(x):
    return sum(np.sin(each) for each in subsets(list(x)))


@dataclass
class Node:
    index: int
    children: list = field(default_factory=list)

    def message(self, x):
        return np.tanh(x * x[self.index] + sum(child.message(x) for child in self.children))


TREE = Node(0, [Node(1, [Node(2), Node(3), Node(0, [Node(1)])]), Node(2)])


def tree_of_constants(x):
    return np.sum(TREE.message(x))


@dataclass
class Pair:
    weight: float
    left: "Pair | None" = None
    right: "Pair | None" = None


def fold(node, x):
    if node is None:
        return x[0]
    return np.sin(node.weight * fold(node.left, x)) * fold(node.right, x) + x[1]


PAIRS = Pair(0.5, Pair(1.5, None, Pair(0.7)), Pair(0.3))


def binary_tree(x):
    return fold(PAIRS, x)


def grown(x, n):
    return Pair(x * n) if n == 0 else Pair(np.cos(x), grown(x * 0.5, n - 1), grown(x * x, n - 1))


def builds_a_tree(x):
    return fold(grown(x[2], 3), x)


def result_only_steers(x):
    return x[0] * x[1] if power(x[2], 3) > 0 else x[0]


def constant_recursion(x):
    return np.sum(x**2) * power(1.5, len(x))


def in_a_loop(x):
    y = x.copy()
    for step in range(len(x)):
        y[step] += pairwise(y) * power(y[0], step)
    return y @ y


#: These pass only numbers, unwritten arrays and tuples, so a kernel can hold all of their state.
NUMERIC = [
    *(determinant, literal_columns, powers, polynomials, pairwise, spectrum, mutual, bezier),
    *(quadrature, one_of_two_results, writes_an_outer_array, objects, result_only_steers),
    constant_recursion,
]
TYPED = [
    *(*NUMERIC, writes_through_views, returns_what_it_wrote, counts_outside, lists),
    *(tree_of_constants, binary_tree, builds_a_tree, in_a_loop),
]
