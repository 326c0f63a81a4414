"""Result types of calls that involve the tensors of `runtime.tensors`."""

from __future__ import annotations

from typing import Any

import numpy as np

from srcdiff.ir import types as t
from srcdiff.ir import walk
from srcdiff.ir.nodes import Value
from srcdiff.ops import library
from srcdiff.runtime import arguments, arrays, heap, tensors, trees

DTYPES = ("bool", "int64", "float32", "float64")
ANY_ARRAY = t.Numeric(frozenset((t.Form.ARRAY, name) for name in DTYPES), rank=None)


def result_type(function: Any, args: tuple[Value, ...]) -> t.Type | None:
    """None if no tensor is involved. What is not listed here gets no samples, and so no type."""
    if not tensors.Tensor.library:
        return None
    numbers = list(map(walk.numeric, args))
    if function is tensors.library().spellings[arrays.unbroadcast]:
        return numbers[1] or t.UNKNOWN
    if tensors.is_pure(function):
        return t.TENSOR
    if not any(map(walk.is_tensor, args)):
        return None
    if function in (trees.cast_like, arguments.conform_leaf, heap.distinct):
        return numbers[function is not heap.distinct] or t.UNKNOWN
    if function is np.array:
        return ANY_ARRAY
    if function is float:
        return t.FLOAT
    if library.is_elementwise(function) and all(numbers):
        if any(number and number.forms == {t.Form.TENSOR} for number in numbers):
            return t.INT_TENSOR if function in library.COMPARISONS else t.TENSOR
        if all(number and number.is_scalar for number in numbers):
            return t.join_all([t.FLOAT, *filter(None, numbers)])
    return t.UNKNOWN
