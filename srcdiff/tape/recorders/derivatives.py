"""Arithmetic on adjoints and tangents, which are watched themselves at higher orders."""

from __future__ import annotations

from typing import Any

import numpy as np

from srcdiff.runtime import trees
from srcdiff.runtime.arguments import conform_leaf
from srcdiff.runtime.arrays import keep
from srcdiff.tape.watched import dispatch, memory
from srcdiff.tape.watched.dispatch import either
from srcdiff.tape.watched.values import WATCHED, WatchedArray, plain


def is_complex(data: Any) -> bool:
    if type(data) is np.ndarray:
        return bool(data.dtype.kind == "c")
    return isinstance(data, (complex, np.complexfloating))


def zeros(like: Any) -> Any:
    """For a number, one of NumPy's, which gives infinity where a float would raise."""
    if not trees.is_inexact(like):
        return np.zeros(like.shape) if isinstance(like, np.ndarray) else np.float64(0)
    made = np.zeros_like(like)
    return made if isinstance(like, np.ndarray) else made[()]


def ones(like: Any) -> Any:
    return np.ones_like(like) if type(like) is np.ndarray else np.result_type(like).type(1)


def private(derivative: Any, like: Any) -> Any:
    """A new array with the dtype of `like`, which may be updated in place."""
    return either(np.array, derivative, like.dtype)


def piece(derivative: Any, index: Any) -> Any:
    if type(derivative) not in WATCHED:
        return np.asarray(derivative)[index]
    array = derivative if type(derivative) is WatchedArray else either(np.asarray, derivative)
    return memory.load(array, index)


def copied_piece(derivative: Any, index: Any) -> Any:
    found = piece(derivative, index)
    return found.copy() if isinstance(found, np.ndarray) else found


def put(array: Any, index: Any, item: Any) -> Any:
    """Store into a private array, and return it: watched, if it now has to be."""
    array = memory.writable(array, item)
    array[index] = item
    return array


def add_into(array: Any, index: Any, item: Any, repeats: bool) -> Any:
    array = memory.writable(array, item)
    if type(array) is WatchedArray:
        memory.store(array, index, item, add=True)
    elif repeats:
        np.add.at(array, index, item)
    else:
        array[index] += item
    return array


def has_nan(derivative: Any) -> bool:
    data = plain(derivative)
    # A sum of squares is the quickest test for any NaN.
    summary = np.vdot(data, data) if type(data) is np.ndarray else data
    return bool(summary != summary)


def unspoiled(product: Any, dropped: Any) -> Any:
    """`product`, with zero where an entry that is `dropped` met an infinite slope."""
    return either(keep, ~(np.isnan(plain(product)) & dropped), product)


def conformed(given: Any, like: Any, what: str) -> Any:
    """A private copy of a user's seed or tangent, checked against the value it belongs to."""
    checked = conform_leaf(dispatch.stop(given), like, what)
    if dispatch.follows_any(given):
        checked = dispatch.call(np.array, (given, np.result_type(like)))
    else:
        checked = np.array(checked)
    return checked if isinstance(like, np.ndarray) else checked[()]


def finished(derivative: Any, like: Any) -> Any:
    """A derivative for the user: of the class and dtype of `like`, and shared with nothing."""
    derivative = dispatch.settled(derivative)
    if type(derivative) is np.ndarray is type(like) and derivative.dtype is like.dtype:
        return derivative.copy("K") if derivative.flags.forc else derivative.copy()
    return either(trees.cast_like, derivative, like)
