"""Functions that copy, convert or fill arrays."""

import numpy as np

from srcdiff.adjoints.construction import viewed_as
from srcdiff.errors import ForwardNotImplementedError
from srcdiff.ir.nodes import Method
from srcdiff.rules.registry import d, linear, tangent_

linear(np.array, "object")
for converter in (np.asarray, np.asanyarray, np.ascontiguousarray, np.asfortranarray):
    linear(converter, "a")
linear(np.full, "fill_value")
linear(np.full_like, "fill_value")


@tangent_(np.asarray_chkfinite)
def checked(y, a, dtype=None, order=None):
    d[y] = np.asarray(d[a], dtype)


@tangent_(np.require)
def require(y, a, dtype=None, requirements=None):
    d[y] = np.asarray(d[a], dtype)


@tangent_(np.astype, Method("astype"))
def astype(y, x, dtype, order="K", casting="unsafe", subok=True, copy=True):
    d[y] = np.asarray(d[x] if np.iscomplexobj(y) else np.real(d[x]), dtype)


@tangent_(np.copy, Method("copy"))
def copied(y, a, order=None, subok=False):
    d[y] = d[a]


@tangent_(Method("tolist"))
def tolist(y, a):
    d[y] = d[a]


@tangent_(Method("view"))
def view(y, a, dtype=None):
    d[y] = viewed_as(d[a], a, y, ForwardNotImplementedError)
