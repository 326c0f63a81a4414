"""Functions that join arrays. Each part takes back its own piece of the adjoint."""

import numpy as np

from srcdiff.adjoints.axes import leading, span
from srcdiff.rules.registry import adjoint, d


def pieces(whole, parts, axis):
    """Cut `whole` as `parts` were concatenated along `axis`, or flat if that is None."""
    found, start = [], 0
    for part in parts:
        if axis is None:
            stop = start + np.size(part)
            found.append(np.reshape(whole[start:stop], np.shape(part)))
        else:
            stop = start + np.shape(part)[axis]
            found.append(span(whole, axis, start, stop))
        start = stop
    return np.stack(found) if isinstance(parts, np.ndarray) else found


@adjoint(np.concatenate, sequences=("arrays",))
def concatenate(y, arrays, axis=0, *, dtype=None, casting="same_kind"):
    d[arrays] = pieces(d[y], arrays, axis)


@adjoint(np.stack, sequences=("arrays",))
def stack(y, arrays, axis=0, *, dtype=None, casting="same_kind"):
    d[arrays] = leading(d[y], axis)
