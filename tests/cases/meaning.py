"""Programs whose meaning is easily lost: shared state, what libraries write, changes of type."""

import collections
import contextlib
import copy
import functools
import weakref

import numpy as np
from scipy import linalg, sparse, stats

from support.case import case


def at(*args):
    return lambda rng: copy.deepcopy(args)


HELD = "a library's object holds too|Making a plain array"


X = np.array([0.7, 1.3, 2.1])

# Stores that a later read, spelt another way, does not see.


class Material:
    modulus = 1.0

    def energy(self, strain):
        return 0.5 * self.modulus * strain**2


BAR = Material()


@case(at(3.0))
def class_attribute_read_by_instance(modulus):
    Material.modulus = modulus
    return BAR.energy(2.0)


class Solver:
    def step(self, x):
        return 2 * x

    def implicit_step(self, x):
        return x**3


@case(at(3.0, Solver()))
def method_replaced_on_instance(x, solver):
    solver.step = solver.implicit_step
    return solver.step(x)


OVERRIDES = {"k": 1.0}
SETTINGS = collections.ChainMap(OVERRIDES, {"k": 0.0})


@case(at(1.5), refusal=HELD)
def dict_read_through_global_chain_map(k):
    OVERRIDES["k"] = k * k
    return SETTINGS["k"]


PROXY = weakref.proxy(OWNER := Solver())


@case(at(1.5), refusal=HELD)
def attribute_read_through_weak_proxy(k):
    OWNER.k = k * k
    return PROXY.k


MEANS = np.zeros(3)
FROZEN = stats.norm(MEANS, 1.0)
ENTRIES = (MATRIX := sparse.csr_matrix(np.eye(3))).data


@case(at(X), refusal=HELD)
def global_array_held_by_frozen_distribution(x):
    MEANS[:] = x
    return FROZEN.logpdf(0.5).sum()


@case(at(X), refusal=HELD)
def global_array_held_by_sparse_matrix(x):
    ENTRIES[:] = x * x
    return np.sum(MATRIX @ x)


class Node:
    def __init__(self, value):
        self.value, self.history = value, []

    def __deepcopy__(self, memo):
        return Node(self.value)


@case(at(3.0))
def own_deepcopy(k):
    node = Node(k)
    node.history.append(k * k)
    twin = copy.deepcopy(node)
    return twin.value + sum(twin.history)


@case(at(X))
def raising_call_under_suppress(x):
    total = x[0]
    with contextlib.suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(np.diag(x - 1))
        total = total * x[1]
    return total


@case(at(X))
def empty_list_of_ints_makes_floats(x):
    found = np.append(np.array([i for i in range(3) if x[i] > 9]), 1)
    found[0] = x[1]
    return found[0]


@case(at(1.5, np.array([4 * 10**9, 5 * 10**9])))
def arctan2_of_large_integers(x, n):
    return np.sum(np.arctan2(x * 1e9, n))


# What a library does to its operands, and values that change their kind.


@case(at(np.random.default_rng(1).normal(size=(4, 2)).T.copy()), refusal="null space")
def null_vector_of_full_svd(a):
    return np.linalg.svd(a)[2][-1] @ np.array([1.0, 2.0, 3.0, 4.0])


@case(at(X))
def spdiags_then_write(k):
    data = np.zeros((1, 3))
    data[0] = k
    m = sparse.spdiags(data, [0], 3, 3)
    data[0, 0] *= 10
    return np.sum((m @ np.ones(3)) ** 2)


@case(at(X))
def banded_solve_in_place(x):
    u, bands = 2 * x, np.array([[0, -1, -1.0], [4, 4, 4], [-1, -1, 0]])
    for _ in range(3):
        linalg.solve_banded((1, 1), bands, u, overwrite_b=True)
    return np.sum(u**2)


@case(at(3.0))
def root_of_negative_discriminant(c):
    return abs((-1 + (1 - 4 * c) ** 0.5) / 2)


@case(at(1.2345), refusal="text")
def parsed_again(x):
    return float(str(x)) ** 2


# Simple code.


@case(at(2.0))
def mass_energy(m):
    return m * 299792458 * 299792458


@functools.singledispatch
def scale(a):
    return 2 * a


@case(at(3.0), opaque=True)
def singledispatch_on_a_constant(x):
    return scale(2.0) * x


# Protocols.


@case(at(X))
def hasattr_ignores_the_metaclass(x):
    return (1.0 if hasattr(x, "__call__") else 2.0) * np.sum(x**2)  # noqa: B004


class Holder:
    def __init__(self):
        self.stored = np.zeros(3)

    def __array__(self, dtype=None, copy=None):
        return self.stored


@case(at(X))
def write_through_array_protocol(x):
    holder = Holder()
    np.asarray(holder)[:] = x
    return np.sum(holder.stored * x)


@case(at(1.5), opaque=True, refusal="text")
def evaluated_text(x):
    return eval("2 * " + str(x) + " ** 2")
