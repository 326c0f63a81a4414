"""Protocols of Python and of NumPy, and callables that stand before a function."""

import contextlib
import functools
from collections import namedtuple

import numba
import numpy as np
from scipy import stats

from support.case import case
from support.wrappers import near, score


class Degrees:
    def __init__(self, value):
        self.value = value

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.value)

    def __array_ufunc__(self, ufunc, how, *args, **kwargs):
        given = [np.radians(x.value) if isinstance(x, Degrees) else x for x in args]
        return getattr(ufunc, how)(*given, **kwargs)

    def __array_function__(self, function, types, args, kwargs):
        return Degrees(function(self.value, *args[1:], **kwargs))


@near([10.0, 20.0])
def own_meaning_of_numpy(x):
    return np.sin(np.mean(Degrees(x))) + np.add.reduce(Degrees(x * x))


@numba.vectorize
def ramp(x, knee):
    return x * x if x > knee else knee * x


@near([0.5, 2.0], 1.0)
def ufunc_of_numbas(x, knee):
    return score(ramp(x, knee)) + ramp(knee, 0.2)


@near(2.0)
def class_made_at_each_call(x):
    Pair = namedtuple("Pair", ["first", "second"])
    return Pair(x, x * x)[1] * Pair(1.0, x).second


class Cell:
    def __init__(self):
        self.array = np.zeros(2)

    def __array__(self, dtype=None, copy=None):
        return self.array

    __setitem__ = property(lambda self: np.asarray(self).__setitem__)


@near([0.5, 2.0])
def method_from_a_property(x):
    cell = Cell()
    cell[:] = x.__array__() ** 2
    return score(cell.array)


has_warned = False


def attenuated(rates, depths):
    global has_warned
    phases = rates * depths
    if phases[1] > 35 and not has_warned:
        has_warned = True
    return np.exp(-phases[1]) * (2 if has_warned else 1)


@near([0.5, 2.0], 0.3)
def infinity_beside_a_flag(rates, depth):
    return attenuated(rates, np.array([np.inf, depth]))


def powers(x):
    for k in range(3):
        yield x**k


@functools.singledispatch
def size(x):
    return x * x


@size.register
def _(x: np.ndarray):
    return np.sum(x**3)


@contextlib.contextmanager
def scaled(x):
    yield 2 * x


@case(lambda r: (r.uniform(0.5, 1.5, 2),))
def generator_is_compiled(x):
    return sum(np.sum(term) for term in powers(x))


@near([0.5, 2.0])
def dispatch_and_context(x):
    with scaled(x) as y:
        return size(y) + size(y[0])


@near([0.5, 2.0, 1.0, 3.0])
def masks_and_shapes(x):
    y = x * x
    y.shape = (2, 2)
    return np.ma.masked_greater(y, 5.0).mean() + y[0, 1]


@near([0.5, 2.0, 1.0, 3.0])
def source_of_scipy(x):
    return stats.skew(x) + stats.pearsonr(x, x**3)[0] + stats.gaussian_kde(x)(1.2)[0]
