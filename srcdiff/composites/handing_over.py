"""What NumPy and Numba do with a call that `ops/overrides.py` has recognised."""

import numpy as np

from srcdiff.composites.mapping import for_each_entry


def to_operand(operand, function, /, *args, **kwargs):
    if not isinstance(getattr(function, "__self__", function), np.ufunc):
        result = operand.__array_function__(function, (type(operand),), args, kwargs)
    else:
        if "out" in kwargs and not isinstance(kwargs["out"], tuple):
            kwargs["out"] = (kwargs["out"],)
        how = "__call__" if isinstance(function, np.ufunc) else function.__name__
        ufunc = getattr(function, "__self__", function)
        result = operand.__array_ufunc__(ufunc, how, *args, **kwargs)
    if result is NotImplemented:
        raise TypeError(f"`{type(operand).__name__}` does not implement `{function.__name__}`")
    return result


def to_scalar_function(function, /, *args):
    return for_each_entry(function, None, (), args, {})
