"""LAPACK's row interchanges."""

from __future__ import annotations

from typing import Any

import numpy as np


def row_order(pivots: Any) -> Any:
    """The order of the rows after row `i` has been swapped with `pivots[i]`, for each `i` in turn.

    >>> row_order(np.array([2, 2, 2]))
    array([2, 0, 1])
    """
    order = list(range(len(pivots)))
    for row, other in enumerate(pivots.tolist()):
        order[row], order[other] = order[other], order[row]
    return np.array(order, np.intp)
