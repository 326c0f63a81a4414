"""`Rotation`, as unit quaternions whose scalar comes last."""

import numpy as np
from scipy.spatial.transform import Rotation

from srcdiff.ops.models import Model, StandIn, model
from srcdiff.rules.registry import composite, constant, no_rule_for
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.numerics.quaternions import matrix_form, unit_products
from srcdiff.runtime.own_values import moved_to, own_value, with_slope

constant(matrix_form, unit_products)

#: Below this square of an angle, series take the place of formulas that divide by it.
SMALL = 1e-3
#: Before SciPy 1.17, a vector of angles about one axis is a stack of rotations.
STACKS_ANGLES = not Rotation.from_euler("x", [0.0]).single


def product(p, q):
    return np.tensordot(p[..., :, None] * q[..., None, :], unit_products(), 2)


def squares(vectors):
    return np.sum(vectors * vectors, axis=-1, keepdims=True)


def unit(q):
    return q / np.sqrt(squares(q))


class Turn(StandIn):
    description = "a rotation"

    def __init__(self, q):
        self.q = q

    def original(self):
        return Rotation(stop_gradient(self.q), normalize=False)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        no_rule_for(Rotation, "this method")

    @property
    def single(self):
        return self.q.ndim == 1

    def __len__(self):
        if self.single:
            raise TypeError("Single rotation has no len().")
        return len(self.q)

    def __getitem__(self, index):
        if self.single:
            raise TypeError("Single rotation is not subscriptable.")
        return Turn(self.q[index].copy())

    def __mul__(self, other):
        q = product(self.q, other.as_quat())
        if not np.all(squares(q) > 0):
            raise ValueError("Found zero norm quaternions in `quat`.")
        return Turn(q)

    def __pow__(self, n):
        return from_rotvec(n * self.as_rotvec())

    def inv(self):
        return Turn(self.q * np.array([-1.0, -1.0, -1.0, 1.0]))

    def as_quat(self, canonical=False, *, scalar_first=False):
        q = self.q.copy()
        if canonical:
            q = q * np.sign(np.sum(q * self.original().as_quat(True), axis=-1, keepdims=True))
        return np.roll(q, 1, axis=-1) if scalar_first else q

    def as_matrix(self):
        return np.tensordot(self.q[..., :, None] * self.q[..., None, :], matrix_form(), 2)

    def apply(self, vectors, inverse=False):
        matrix = self.as_matrix().mT if inverse else self.as_matrix()
        return (matrix @ np.asarray(vectors)[..., None])[..., 0]

    def as_mrp(self):
        q = self.q * np.where(self.q[..., 3:] < 0, -1.0, 1.0)
        return q[..., :3] / (1 + q[..., 3:])

    def as_rotvec(self, degrees=False):
        q = self.as_quat(True)
        square, scalar = squares(q[..., :3]), q[..., 3:]
        is_small = square < SMALL
        sine = np.sqrt(np.where(is_small, 1, square))
        series = 1 + square * (1 / 6 + square * (3 / 40 + square * (5 / 112 + square * 35 / 1152)))
        vector = 2 * q[..., :3] * np.where(is_small, series, np.arctan2(sine, scalar) / sine)
        return np.rad2deg(vector) if degrees else vector

    def magnitude(self):
        return np.linalg.norm(self.as_rotvec(), axis=-1)

    def as_euler(self, seq, degrees=False):
        """The half sum and half difference of the outer angles are those of two plane vectors."""
        value = self.original().as_euler(seq, degrees)
        axes = seq if seq.islower() else seq.lower()[::-1]
        i, j = "xyz".index(axes[0]), "xyz".index(axes[1])
        sign, q = 1.0 if (j - i) % 3 == 1 else -1.0, self.q
        a, b, c, e = q[..., 3], q[..., i], q[..., j], sign * q[..., 3 - i - j]
        if axes[0] == axes[2]:
            sign = 1.0
        else:
            a, b, c, e = a - c, b + e, c + a, e - b
        plus, minus = np.arctan2(b, a), np.arctan2(e, c)
        middle = 2 * np.arctan2(np.hypot(c, e), np.hypot(a, b))
        angles = np.stack([plus - minus, middle, sign * (plus + minus)], axis=-1)
        angles = angles if seq.islower() else angles[..., ::-1]
        return moved_to(value, np.rad2deg(angles) if degrees else angles)


def like(own, q):
    """A rotation whose quaternion is that of SciPy's `own`, with the derivative of `q`."""
    return Turn(with_slope(own_value(own_value(getattr, own, "as_quat")), q))


@composite(Rotation.from_quat)
def from_quat(quat, *, scalar_first=False):
    own, quat = own_value(Rotation.from_quat, quat, scalar_first=scalar_first), np.asarray(quat)
    return like(own, unit(np.roll(quat, -1, axis=-1) if scalar_first else quat))


@composite(Rotation)
def rotation(quat):
    return from_quat(quat)


@composite(Rotation.from_rotvec)
def from_rotvec(rotvec, degrees=False):
    own = own_value(Rotation.from_rotvec, rotvec, degrees)
    half = (np.deg2rad(rotvec) if degrees else np.asarray(rotvec)) / 2
    square = squares(half)
    is_small = square < SMALL
    angle = np.sqrt(np.where(is_small, 1, square))
    sinc = 1 - square / 6 * (1 - square / 20 * (1 - square / 42 * (1 - square / 72)))
    cosine = 1 - square / 2 * (1 - square / 12 * (1 - square / 30 * (1 - square / 56)))
    vector = half * np.where(is_small, sinc, np.sin(angle) / angle)
    return like(own, np.concatenate([vector, np.where(is_small, cosine, np.cos(angle))], axis=-1))


@composite(Rotation.from_mrp)
def from_mrp(mrp):
    own, mrp = own_value(Rotation.from_mrp, mrp), np.asarray(mrp)
    return like(own, np.concatenate([2 * mrp, 1 - squares(mrp)], axis=-1) / (1 + squares(mrp)))


@composite(Rotation.from_euler)
def from_euler(seq, angles, degrees=False):
    half = (np.deg2rad(angles) if degrees else np.asarray(angles)) / 2
    if half.ndim == 0 or (STACKS_ANGLES and half.ndim == 1 and len(seq) == 1):
        half = half[..., None]
    if half.shape[-1] != len(seq):
        raise ValueError("Expected one angle for each axis of `seq`.")
    q = np.zeros((*half.shape[:-1], 4)) + np.eye(4)[3]
    for position in range(len(seq)):
        angle, axis = half[..., position, None], "xyz".index(seq.lower()[position])
        step = np.sin(angle) * np.eye(4)[axis] + np.cos(angle) * np.eye(4)[3]
        q = product(step, q) if seq.islower() else product(q, step)
    return like(own_value(Rotation.from_euler, seq, angles, degrees), q)


@composite(Rotation.from_matrix)
def from_matrix(matrix):
    """SciPy takes the nearest rotation, to which Newton's iteration converges quadratically."""
    nearest = np.asarray(matrix, float)
    own = Rotation.from_matrix(stop_gradient(nearest)).as_quat()
    # Each step halves a large singular value, and the last few settle the derivatives too.
    sizes = np.linalg.svdvals(stop_gradient(nearest))
    for _ in range(6 + int(np.max(np.abs(np.log2(sizes))))):
        nearest = (nearest + np.linalg.inv(nearest).mT) / 2
    # This is 4 q q.T - 1 for the quaternion q, so any near guess finds q.
    form = np.tensordot(nearest, np.transpose(matrix_form(), (2, 3, 0, 1)), 2)
    return Turn(moved_to(own, unit(own + ((form + form.mT) @ own[..., None])[..., 0] / 2)))


@composite(Rotation.concatenate)
def concatenate(rotations):
    return Turn(np.concatenate([np.atleast_2d(each.as_quat()) for each in rotations]))


def rank(own):
    return own.as_quat().ndim


def example(cls, traits, length):
    return cls.from_quat(np.ones((*(length,) * (traits - 1), 4)))


def stand_in(own):
    return Turn(own.as_quat())


model(Model(Rotation, rank, example, stand_in, takes_writes=False), Rotation)
