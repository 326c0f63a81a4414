"""Functions and methods that write to an array, as stores through a subscript."""

import numpy as np

from srcdiff.ir.nodes import Method
from srcdiff.rules.registry import composite


@composite(Method("fill"))
def fill(a, value):
    a[...] = value


@composite(Method("sort"))
def sort(a, axis=-1, kind=None, *, stable=None):
    a[...] = np.sort(a, axis, kind, stable=stable)


@composite(np.copyto)
def copyto(dst, src, casting="same_kind", where=True):
    dst[...] = src if where is True else np.where(where, src, dst)


@composite(np.fill_diagonal)
def fill_diagonal(a, val):
    steps = np.arange(min(np.shape(a)))
    a[(steps,) * np.ndim(a)] = val
