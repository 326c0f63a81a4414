"""What a library leaves in an operand that it was allowed to overwrite."""

from __future__ import annotations

from typing import Any

import numpy as np

from srcdiff.errors import UnsupportedError, running_location


def leftovers(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], place: int | str
) -> tuple[Any, bool, bool]:
    """Make the call on copies. Give one of them, whether it is the result, and whether it changed.

    `place` is the position or the keyword of that operand.
    """
    given: dict[int | str, Any] = dict(enumerate(args)) | kwargs
    copies = {key: like(x) if isinstance(x, np.ndarray) else x for key, x in given.items()}
    result = function(*(copies[i] for i in range(len(args))), **{k: copies[k] for k in kwargs})
    left = copies[place]
    is_result = isinstance(result, np.ndarray) and np.may_share_memory(result, left)
    is_result = is_result and np.array_equal(result, left, equal_nan=True)
    return left, is_result, not np.array_equal(left, given[place], equal_nan=True)


def like(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """A copy that is contiguous only if `array` is, since libraries work in place only on such."""
    copy = array.copy(order="K") if array.flags.forc else np.repeat(array, 2, axis=-1)[..., ::2]
    copy.flags.writeable = array.flags.writeable
    return copy


def scrambled(left: Any, operand: Any) -> Any:
    """`left`, which depends on `operand` in a way that only the library knows."""
    return left.copy()


def require_unused(derivative: Any) -> None:
    if np.any(derivative):
        raise UnsupportedError(
            "The result depends on an array that this call was allowed to overwrite, and did. "
            "What it left there has no derivative rule.",
            "Leave out the `overwrite_*` flag, or read only what the call returns.",
            running_location(),
        )
