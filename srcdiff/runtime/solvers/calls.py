"""Callbacks, and a solver's own call on constants.

The compiler carries most of these out itself, in `driver/callbacks`. The tape runs them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from srcdiff.errors import UnsupportedError, running_location
from srcdiff.runtime.heap import distinct
from srcdiff.runtime.trees import map_leaves

Array = np.ndarray[Any, Any]
Callback = Callable[..., tuple[Any, ...]]
Values = tuple[Any, ...]
Positions = tuple[int, ...]


class Bound(NamedTuple):
    """A callback with its captured values, which `plainly` makes into a function for SciPy."""

    function: Callback
    args: Values


def evaluate(function: Callback, args: Values, moving: Positions) -> Values:
    return tuple(map(distinct, function(*args)))


def plainly(solver: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """`solver(...)`, on constants. `field` takes the result apart."""
    return solver(*map(unbound, args), **{name: unbound(each) for name, each in kwargs.items()})


def checking(test: Callable[..., None], /, *args: Any) -> None:
    """Run a test that raises, on constants."""
    test(*args)


def unbound(operand: Any) -> Any:
    if isinstance(operand, Bound):
        function, args = operand
        return lambda *inputs: function(*inputs, *args)[0]
    if type(operand) is dict:
        return {key: unbound(item) for key, item in operand.items()}
    if type(operand) in (list, tuple):
        return type(operand)(map(unbound, operand))
    return operand


def field(result: Any, key: Any, like: Any = None, ndim: int | None = None) -> Any:
    """An attribute or an item of a solver's result, or with no key all of it.

    It has the class, dtype and shape of `like`. Given `ndim`, it is an array of any shape. Given
    a callback as `like`, it is an array like those that this returns.
    """
    if key is not None:
        result = getattr(result, key) if hasattr(result, str(key)) else result[key]
    if ndim is not None or isinstance(like, np.ndarray):
        if np.iscomplexobj(result) and not np.iscomplexobj(like):
            cause = "The solver's result is complex, and its operands seemed to be real."
            raise refusal(cause, "Make the right side or the start complex.")
        array = np.array(result, np.result_type(like), ndmin=ndim or 0)
        return array if ndim is not None else array.reshape(like.shape)
    if isinstance(like, Bound):
        return np.array(result)
    if like is None:
        return result
    return type(like)(result.item() if isinstance(result, np.ndarray) else result)


def detached(value: Any) -> Any:
    """A copy of a container or an object of constants, with copies of its arrays and matrices."""
    return map_leaves(
        lambda leaf: leaf.copy() if hasattr(leaf, "ndim") and hasattr(leaf, "copy") else leaf, value
    )


def underived(value: Any, cause: str, args: Values, moving: Positions) -> Any:
    """`value`, which depends on `args` in a way that has no derivative."""
    return distinct(value)


def require_unneeded(cause: str, *derivatives: Any) -> None:
    if any(map(np.any, derivatives)):
        raise refusal(cause)


def refusal(cause: str, advice: str = "", function: Any = None) -> UnsupportedError:
    """The tape notes on a callback where its solver was called."""
    advice = advice or "If it is meant as a constant, pass it through srcdiff.stop_gradient."
    return UnsupportedError(cause, advice, getattr(function, "where", None) or running_location())


def flat(parts: Values) -> Array:
    """Numbers and arrays as one real vector, in which a complex number takes two places."""
    vector: Array = np.concatenate(parts, axis=None) if parts else np.zeros(0)
    if vector.dtype.kind != "c":
        return vector
    pieces = (np.ravel(part) for part in parts)
    return np.concatenate(
        [x.astype(complex).view(float) if np.iscomplexobj(x) else x for x in pieces]
    )


def unflat(vector: Array, likes: Values) -> Values:
    """The inverse of `flat`, for parts with the classes, dtypes and shapes of `likes`."""
    parts, start = [], 0
    for like in likes:
        is_complex = np.iscomplexobj(like)
        piece = vector[start : start + np.size(like) * (1 + is_complex)].astype(float)
        parts.append(field(piece.view(complex) if is_complex else piece, None, like))
        start += len(piece)
    return tuple(parts)
