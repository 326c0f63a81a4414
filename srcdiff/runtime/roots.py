"""What the derivative of an equation's root runs; see `composites/roots.py`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from srcdiff.errors import UnsupportedError
from srcdiff.runtime.portable import portable


def standing_for(solver: Callable[..., Any], call: Callable[..., Any]) -> Callable[..., Any]:
    """`call` as a plain function, which has the solver's name and binds as a method."""

    @functools.wraps(solver)
    @portable
    def solved(*args: Any, **kwargs: Any) -> Any:
        return call(*args, **kwargs)

    return solved


def compiled_rules() -> Any:
    """The `rules=` of the derivative that is being compiled, with its mode. None as plain code."""
    return None


def inverse(b: Any, system: Any, transposed: bool = False) -> Any:
    """The solution of a `Linearised` system, which is linear in `b`."""
    return (system.T if transposed else system).solve(b)


def beyond_second_order(change: Any, order: int) -> Any:
    """A derivative of what two chord steps leave out. It is 0 up to the second, then unknown."""
    if order > 2:
        raise UnsupportedError("`implicit` gives first and second derivatives, and no higher ones.")
    return np.zeros_like(change)
