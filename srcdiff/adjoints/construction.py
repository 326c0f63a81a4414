"""Functions that copy, convert or fill arrays."""

import numpy as np

from srcdiff.errors import ReverseNotImplementedError
from srcdiff.ir.nodes import Method
from srcdiff.rules.registry import adjoint, constant, d
from srcdiff.runtime.arrays import unbroadcast

constant(np.zeros_like, np.ones_like, np.empty_like)


@adjoint(np.array)
def array(y, object, dtype=None, *, copy=True, order="K", subok=False, ndmin=0):
    d[object] = np.reshape(d[y], np.shape(object)) if ndmin else d[y]


@adjoint(np.asarray, np.asanyarray, np.asarray_chkfinite)
def converted(y, a, dtype=None, order=None, *, copy=None):
    d[a] = d[y]


@adjoint(np.ascontiguousarray, np.asfortranarray)
def contiguous(y, a, dtype=None):
    d[a] = d[y] if np.ndim(a) else d[y][0]


@adjoint(np.require)
def require(y, a, dtype=None, requirements=None):
    d[a] = d[y]


@adjoint(np.astype, Method("astype"))
def astype(y, x, dtype, order="K", casting="unsafe", subok=True, copy=True):
    d[x] = d[y]


@adjoint(np.copy, Method("copy"))
def copied(y, a, order=None, subok=False):
    d[a] = d[y]


@adjoint(Method("tolist"))
def tolist(y, a):
    d[a] = np.reshape(d[y], np.shape(a))


@adjoint(Method("view"))
def view(y, a, dtype=None):
    # Two real adjoints form `re + 1j * im` only in the compiler's convention, which is the
    # conjugate of the templates'.
    d[a] = np.conj(viewed_as(np.conj(d[y]), y, a, ReverseNotImplementedError))


def viewed_as(derivative, source, target, error):
    """A derivative of `source`, read as `target` reads the same memory."""
    if np.finfo(np.result_type(source)).bits != np.finfo(np.result_type(target)).bits:
        raise error(
            "`.view()` reads the bits of floating-point numbers with another precision, "
            "which has no derivative.",
            "Use `.astype()` to convert the numbers.",
        )
    if np.iscomplexobj(source) == np.iscomplexobj(target):
        return derivative
    return np.ascontiguousarray(derivative, np.result_type(source)).view(np.result_type(target))


@adjoint(np.full)
def full(y, shape, fill_value, dtype=None, order="C"):
    d[fill_value] = unbroadcast(d[y], fill_value)


@adjoint(np.full_like, constants=("a",))
def full_like(y, a, fill_value, dtype=None, order="K", subok=True, shape=None):
    d[fill_value] = unbroadcast(d[y], fill_value)
