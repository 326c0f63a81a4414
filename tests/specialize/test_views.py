"""Views and copies keep NumPy's meaning under later writes, and ranks are not guessed."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import srcdiff
from support import rule_checks as checks
from support.rule_checks import Point

SHAPE = [2, 8]

#: Each of these gives a view of a square matrix or a copy of it, as NumPy sees fit.
WRITABLE = {
    "rot90": np.rot90,
    "fliplr": np.fliplr,
    "rollaxis": lambda a: np.rollaxis(a, 1),
    "hsplit": lambda a: np.hsplit(a, 2)[1],
    "unstack": lambda a: np.unstack(a)[2],
    "atleast_3d": np.atleast_3d,
    "squeeze": lambda a: a[1:2].squeeze(),
    "ravel_view": lambda a: a.T.ravel("F"),
    "ravel_copy": lambda a: a.T.ravel(),
    "ravel_memory": lambda a: a.T.ravel("K"),
    "flatten_memory": lambda a: a.T.flatten("K"),
    "contiguous_view": np.ascontiguousarray,
    "contiguous_copy": np.asfortranarray,
    "astype_view": lambda a: a.astype(float, copy=False),
    "astype_copy": lambda a: a.astype(float),
    "complex_view": lambda a: a.view(complex),
    "take": lambda a: a.take(1, axis=0),
    "flat_slice": lambda a: a.flat[2:9],
    "broadcast_arrays": lambda a: np.broadcast_arrays(a, a[0])[0],
    "shape_in_a_list": lambda a: a.reshape(SHAPE),
    "shape_in_an_array": lambda a: a.ravel().reshape(np.array([2, 8])),
}
READ_ONLY = {
    "far_diagonal": lambda a: np.diag(a, 3),
    "diagonal": lambda a: a.diagonal(),
    "windows": lambda a: sliding_window_view(a, (2, 3)),
    "broadcast": lambda a: np.broadcast_arrays(a, a[0])[1],
}


def check(function):
    checks.both_modes(Point(function, (np.random.default_rng(0).normal(size=(4, 4)),), (0,)))


@pytest.mark.parametrize("name", WRITABLE)
def test_writes_on_either_side(name):
    derive = WRITABLE[name]

    def written(a):
        b = derive(a)
        b[0] *= b[1]
        a *= np.cos(a)
        return a, b * b.ndim

    check(written)


@pytest.mark.parametrize("name", READ_ONLY)
def test_a_write_to_the_source(name):
    derive = READ_ONLY[name]

    def written(a):
        b = derive(a)
        a *= np.cos(a)
        return b * b

    check(written)


@pytest.mark.slow
def test_second_order_through_overlapping_windows():
    def f(a):
        windows = sliding_window_view(a, 3)
        a *= a
        return np.sin(windows)

    checks.second_order(Point(f, (np.linspace(0.3, 1.2, 6),), (0,)))


def test_second_order_through_a_store_of_higher_rank():
    def f(x):
        a = np.zeros((2, 4))
        a[:] = x[None, None]
        a[0, 1:2] = x[:1]
        return a

    checks.second_order(Point(f, (np.linspace(0.3, 1.2, 4),), (0,)))


def test_index_notations_make_a_new_array_each_time():
    def f(a):
        rows, columns = np.mgrid[0:4, 0:4]
        rows += columns
        return a[np.r_[0, 2:4]], a[np.s_[1 : len(a) - 1, 0]], a * rows

    check(f)


@pytest.mark.parametrize("transform", [srcdiff.grad, srcdiff.tangent])
@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: np.array([x[0], x[1]], dtype=object)[0] * 2, "dtype `object`"),
        (lambda x: np.sum(x.view(np.float32)), "another precision"),
        (lambda x: np.sum(np.r_["0,2", x, x]), "A string in"),
        (lambda x: np.sum(np.pad(x, 1, lambda *_: None)), "a function as its mode"),
        (lambda x: np.sum(np.meshgrid(x, x, copy=False)[0]), "`copy`"),
    ],
)
def test_refusals_name_the_line_and_the_cause(transform, function, cause):
    args = [np.ones(2)] * (1 if transform is srcdiff.grad else 2)
    with pytest.raises(srcdiff.SrcdiffError) as caught:
        transform(function, engine="source")(*args)
    assert cause in caught.value.cause
    assert caught.value.where.line == function.__code__.co_firstlineno
