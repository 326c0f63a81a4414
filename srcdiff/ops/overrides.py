"""What decides the meaning of a call of NumPy's kind, before any rule does."""

from __future__ import annotations

from types import FunctionType, MethodWrapperType
from typing import Any

import numpy as np

from srcdiff.runtime.origins import is_library_module


def protocol_of(function: Any) -> str | None:
    """The method to which NumPy hands a call of `function`, if an operand has it."""
    if isinstance(getattr(function, "__self__", function), np.ufunc):
        return "__array_ufunc__"
    return "__array_function__" if type(function) is type(np.sum) else None


def takes_over(cls: type | None, protocol: str) -> bool:
    """Whether a user's class, such as a quantity with units, has that method."""
    if cls is None or type(getattr(cls, protocol, None)) is not FunctionType:
        return False
    return not (is_library_module(cls.__module__) or issubclass(cls, np.ndarray))


def scalar_function(function: Any) -> FunctionType | None:
    """The Python function that `numba.vectorize` has made a ufunc of."""
    if type(function).__name__ != "DUFunc" or not type(function).__module__.startswith("numba."):
        return None
    found: FunctionType = function._dispatcher.py_func
    return found


def without_call(function: Any) -> Any:
    """`f` for `f.__call__`, which is how an `__array_ufunc__` passes a call on."""
    is_call = type(function) is MethodWrapperType and function.__name__ == "__call__"
    return function.__self__ if is_call else function
