"""Indexing along an axis that is a parameter, for templates and composites to inline."""

import numpy as np


def span(a, axis, start, stop):
    """The view `a[start:stop]` along `axis`. A literal axis leaves a plain subscript."""
    if np.ndim(a) == 1 or axis == 0:
        return a[start:stop]
    if axis == 1:
        return a[:, start:stop]
    if axis == -1 or axis == np.ndim(a) - 1:
        return a[..., start:stop]
    return np.swapaxes(np.swapaxes(a, 0, axis)[start:stop], 0, axis)


def leading(a, axis):
    """`a` with `axis` first, and the others in their order."""
    return a if np.ndim(a) == 1 or axis == 0 else np.moveaxis(a, axis, 0)
