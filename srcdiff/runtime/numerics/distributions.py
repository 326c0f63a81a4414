"""Helpers for `scipy.stats`: what a frozen distribution is made of, and the edge of an entropy."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from scipy import stats


def parameter_names(generator: Any) -> list[str]:
    shapes = (generator.shapes or "").replace(",", " ").split()
    return [*shapes, "loc", *(["scale"] if isinstance(generator, stats.rv_continuous) else [])]


def generator_class(frozen: Any) -> type:
    return type(frozen.dist)


def parameters_of(frozen: Any) -> tuple[Any, ...]:
    """The shapes, the location and, if it is continuous, the scale.

    >>> parameters_of(stats.gamma(2.0, scale=3.0))
    (2.0, 0, 3.0)
    """
    names = parameter_names(frozen.dist)
    given = {"loc": 0, "scale": 1} | dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    return tuple(
        given[name] if np.isscalar(given[name]) else np.asarray(given[name]) for name in names
    )


def steep(x: Any) -> Any:
    """Infinity times `x`, but 0 for 0: how `-p * log(p)` answers to a change of `p` from 0.

    A logarithm grows so slowly that where a smooth `p` has no slope, this term has none either.
    """
    return x * np.where(x == 0, 0, np.inf).astype(np.result_type(x))


def with_dataset(estimate: Any, dataset: Any) -> Any:
    """A kernel density estimate with the same bandwidth, on other data."""
    made = copy.copy(estimate)
    made.dataset = dataset
    return made
