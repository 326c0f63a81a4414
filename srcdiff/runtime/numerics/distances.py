"""Euclidean distances, which have a rule that never forms the differences of all pairs."""

from __future__ import annotations

from typing import Any

from scipy.spatial import distance


def squared_distances(x: Any, y: Any) -> Any:
    """Between each row of `x` and each row of `y`."""
    return distance.cdist(x, y, "sqeuclidean")
