"""`insert_grad_of`, as a plain call of the user's function meets it."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from srcdiff.errors import Location, UnsupportedError
from srcdiff.runtime import reach, trees
from srcdiff.runtime.arguments import conform_leaf
from srcdiff.runtime.origins import origin_of


class insert_grad_of:
    """Begin a block that runs in the backward pass, and may read or rebind the adjoint of `x`.

    `x` is a variable that holds floats or arrays, perhaps in tuples, lists and dicts. Forward
    mode skips the block, and so does a plain call if the function is `@differentiable`.

    >>> @srcdiff.differentiable
    ... def f(x):
    ...     with insert_grad_of(x) as dx:
    ...         dx = min(dx, 5.0)
    ...     return x**3
    >>> f(2.0), srcdiff.grad(f)(2.0)
    (8.0, 5.0)
    """

    def __init__(self, x: Any, /) -> None:
        self.x = x
        if any(origin_of(type(each).__module__) == "machinery" for each in reach.reachable(x)):
            frame = sys._getframe(1)
            raise UnsupportedError(
                "The tape cannot run a block of `insert_grad_of` in its backward pass.",
                'Let the function be compiled; engine="source" says what stands in the way.',
                Location(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name),
            )

    def __enter__(self) -> Any:
        return trees.zeros_like_tree(self.x)

    def __exit__(self, *error: object) -> None:
        return None


def rebound_adjoint(new: Any, old: Any) -> Any:
    """What a block left under an adjoint's name. A number fills a whole array."""
    is_number = isinstance(new, (int, float, complex, np.number))
    return conform_leaf(np.full(np.shape(old), new) if is_number else new, old, "new adjoint")


def is_compiled() -> bool:
    """False, except in a function that is being differentiated from its source."""
    return False
