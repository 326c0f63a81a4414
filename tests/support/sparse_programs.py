"""Functions of a vector with sparse Jacobians. Each is listed with the number of its nonzeros."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg, ndimage, signal, sparse

N = 12
PROGRAMS = {}
EDGES = np.array([(i, (i * 5 + 1) % N) for i in range(N)])
BANDED = sparse.diags_array([1.0, -2.0, 1.0], offsets=[-1, 0, 1], shape=(N, N), format="csr")
DENSE_BANDED = BANDED.toarray()
CROSS = np.array([[0.0, 1.0, 0.0], [1.0, -4.0, 1.0], [0.0, 1.0, 0.0]])
LOPSIDED = np.array([[1.0, 2.0], [0.0, 3.0]])


def has(nonzeros):
    def register(function):
        PROGRAMS[function.__name__] = function, nonzeros
        return function

    return register


@has(34)
def slices(x):
    r = x**3
    r[1:] -= np.sin(x[:-1])
    r[:-1] += x[1:] * x[:-1]
    return r


@has(30)
def loop_of_numbers(x):
    r = np.empty(len(x) - 2)
    for i in range(1, len(x) - 1):
        r[i - 1] = x[i - 1] * math.exp(x[i]) - x[i + 1] ** 2
    return r


@has(22)
def list_as_result(x):
    out = []
    for i in range(len(x) - 1):
        out.append(x[i] * x[i + 1] ** 2)
    return out


@has(24)
def graph(x):
    flow = np.tanh(x[EDGES[:, 0]] * x[EDGES[:, 1]])
    r = np.zeros(N)
    np.add.at(r, EDGES[:, 0], flow)
    return r


@has(24)
def counted_bins(x):
    return np.bincount(EDGES[:, 0], weights=x[EDGES[:, 0]] * x[EDGES[:, 1]], minlength=N + 1)


@has(12)
def small_determinants(x):
    matrices = x.reshape(-1, 2, 2) + 4 * np.eye(2)
    lower = np.linalg.cholesky(matrices @ matrices.mT)
    return (
        np.linalg.det(matrices)
        + np.linalg.eigh(matrices @ matrices.mT)[1][:, 0, 0] ** 2 * lower[:, 1, 1]
    )


@has(36)
def solves_along_one_axis(x):
    return linalg.solve(DENSE_BANDED[:3, :3], x.reshape(3, 4) ** 2)


@has(30)
def running_products(x):
    return np.cumprod(x.reshape(3, 4), axis=1)


@has(34)
def sparse_product(x):
    return BANDED @ np.sin(x) + x**2


@has(34)
def constant_dense_matrix(x):
    return DENSE_BANDED @ np.exp(x) + np.cos(x) @ DENSE_BANDED


@has(34)
def assembled_matrix(x):
    stiffness = sparse.diags_array([x[1:] ** 2, np.exp(x), x[:-1]], offsets=[1, 0, -1])
    return stiffness @ x


@has(54)
def time_steps(x):
    u = x
    for _ in range(2):
        padded = np.pad(u, 1)
        u = u + 0.1 * np.diff(padded**2, 2)
    return u


@has(24)
def one_dense_row(x):
    return np.append(x**3, np.sum(np.exp(x)))


@has(34)
def arrowhead(x):
    return np.concatenate([[x @ x], x[0] * np.sin(x[1:])])


@has(36)
def blocks(x):
    points = x.reshape(-1, 3)
    return points / np.linalg.norm(points, axis=1, keepdims=True)


@has(48)
def small_solves(x):
    matrices = x.reshape(-1, 2, 2) + 4 * np.eye(2)
    return np.linalg.solve(matrices, matrices.mT)


@has(24)
def complex_numbers(x):
    z = x[:6] * np.exp(1j * x[6:])
    return np.concatenate([(z * z).real, np.conj(z).imag])


@has(23)
def write_through_a_view(x):
    r = np.zeros((2, N))
    top = r[0]
    top += x**2
    r[1, 1:] = np.sin(top[:-1])
    return r


@has(34)
def convolution(x):
    return np.convolve(x**2, [1.0, 2.0, 3.0], "same")


@has(46)
def image_filter(x):
    return ndimage.convolve(x.reshape(3, 4) ** 2, CROSS, mode="constant")


@has(36)
def lopsided_filters(x):
    rows = ndimage.correlate(x.reshape(3, 4) ** 2, LOPSIDED, mode="wrap", origin=(-1, 0))
    return ndimage.convolve1d(rows, [0.0, 1.0], axis=0, mode="wrap")


@has(36)
def convolution_in_the_plane(x):
    return signal.convolve2d(x.reshape(3, 4) ** 2, LOPSIDED, "same", "wrap")


@has(24)
def both_sides_of_where(x):
    with np.errstate(invalid="ignore"):
        return np.where(x > 1, np.sqrt(x - 1), np.roll(x, 1) ** 2)


@has(24)
def helper_objects(x):
    springs = [Spring(i, (i + 1) % N, 0.5) for i in range(N)]
    return np.array([spring.tension(x) for spring in springs])


@dataclass
class Spring:
    left: int
    right: int
    rest: float

    def tension(self, x):
        return (x[self.left] - x[self.right] - self.rest) ** 3
