"""How a composite takes its value from the library, and supplies only the derivative.

The compiler carries out `own_value` and `with_slope` itself; the tape runs them as they stand.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.heap import distinct


def own_value(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The library's own call, on constants. It must draw nothing, and write to nothing.

    The result serves only as the `value` of `with_slope`, or in another such call. So the
    compiler needs no type for it, and drops the call if nothing reads the value.
    """
    return function(*stop_gradient(args), **stop_gradient(kwargs))


def with_slope(value: Any, formula: Any) -> Any:
    """`value`, with the derivative of `formula`, which is the same function put another way.

    If `value` is None, the formula gives that too.
    """
    if value is None:
        return formula
    if type(formula) is tuple:
        return tuple([with_slope(*pair) for pair in zip(value, formula, strict=True)])
    if type(formula) is list:
        return formula
    return (
        value
        if formula is None or np.result_type(formula).kind not in "fc"
        else tied(value, formula)
    )


def moved_to(value: Any, formula: Any) -> Any:
    """`formula`, shifted by its rounding error to a constant `value`.

    `with_slope` will not do for a constant, since higher orders differentiate its value again.
    """
    found = stop_gradient(formula)
    is_finite = np.isfinite(value) & np.isfinite(found)
    # The bracket is exactly 0, so even a tiny value keeps all its digits.
    return np.where(is_finite, value + (formula - np.where(is_finite, found, 0)), value)[()]


def tied(value: Any, formula: Any) -> Any:
    """`with_slope` for one number or array. Its rule passes derivatives to and from `formula`."""
    return distinct(value)


def as_result(value: Any) -> Any:
    """A table that stands in for one of pandas' is differentiated as the array of its numbers."""
    return value.numbers() if hasattr(type(value), "numpy_call") and value.numpy_call else value
