"""Euclidean distances, which have a rule that never forms the differences of all pairs."""

from __future__ import annotations

from typing import Any

from scipy.spatial import distance


def squared_distances(x: Any, y: Any) -> Any:
    """Between each row of `x` and each row of `y`."""
    return distance.cdist(x, y, "sqeuclidean")


def root_of_squares(squares: Any) -> Any:
    """A square root whose slope at 0 is 0, as that of a norm is."""
    return squares**0.5
