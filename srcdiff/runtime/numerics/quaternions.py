"""The tables of quaternion arithmetic. The scalar comes last."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np


@cache
def tables() -> tuple[Any, Any]:
    units = np.zeros((4, 4, 4))
    units[3], units[:, 3], units[[0, 1, 2], [0, 1, 2], 3] = np.eye(4), np.eye(4), -1
    units[:3, :3, :3] = np.cross(np.eye(3)[:, None], np.eye(3))
    return units, np.einsum("ajm,mbi,b->abij", units[:, :3], units[..., :3], [-1, -1, -1, 1])


def unit_products() -> Any:
    """Entry `[a, b]` is the product of two of i, j, k and 1."""
    return tables()[0].copy()


def matrix_form() -> Any:
    """A rotation's matrix is this quadratic form of its quaternion."""
    return tables()[1].copy()
