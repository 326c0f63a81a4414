"""What the compiler assumes about library functions, apart from their derivatives."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from srcdiff.ir import syntax
from srcdiff.ir.nodes import Method
from srcdiff.ops import purity
from srcdiff.runtime import arrays, care, heap, tensors
from srcdiff.runtime.numerics import kinks, layouts, slopes
from srcdiff.runtime.origins import is_own_module, origin_of
from srcdiff.runtime.portable import home_of

#: Packages whose functions compute, and so need a rule. `purity.py` says which do nothing else.
PURE_PACKAGES = frozenset({"numpy", "scipy", "math", "cmath", "operator", "_operator"})
PURE_BUILTINS = frozenset(
    {abs, bool, complex, divmod, float, int, len, max, min, pow, round, sum, any, all, range, ord}
)
IN_PLACE = ("iadd", "isub", "imul", "itruediv", "ifloordiv", "imod", "ipow", "imatmul")
#: By name, the functions that write to their first argument.
MUTATORS = frozenset(
    {"at", "copyto", "fill", "fill_diagonal", "place", "put", "put_along_axis", "putmask"}
    | {"setitem", "delitem", "setfield", "setflags"}
    | {*IN_PLACE, "iand", "ior", "ixor", "ilshift", "irshift"}
)
MUTATING_METHODS = frozenset({"sort", "partition", "resize", "byteswap"})
#: Methods that spell a float exactly, in values that would pass for constants.
ENCODERS = frozenset({"as_integer_ratio", "hex"})
#: Special methods of arrays that mean just what the operator does.
OPERATOR_METHODS = {
    f"__{name}__": getattr(operator, name)
    for name in ("getitem", "setitem", "neg", "pos", "abs", *IN_PLACE)
}
GENERATORS = (np.random.Generator, np.random.RandomState)

ARITHMETIC = frozenset(
    getattr(operator, name)
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "neg", "pos", "abs")
)
COMPARISONS = frozenset(getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne"))
BITWISE = frozenset(
    getattr(operator, name) for name in ("and_", "or_", "xor", "invert", "lshift", "rshift")
)
OTHER_ELEMENTWISE = frozenset({abs, np.where, np.clip, np.real, np.imag})
OTHER_ELEMENTWISE |= {care.is_live, care.spared, care.tracer, care.still, care.finite_part}
OTHER_ELEMENTWISE |= {kinks.abs_from_above, kinks.abs_from_below, kinks.divisor}
OTHER_ELEMENTWISE |= {kinks.maximum_or_first, kinks.minimum_or_first, kinks.root_of_squares}
OTHER_ELEMENTWISE |= {arrays.keep, arrays.divide, arrays.power, arrays.real_power}
OTHER_ELEMENTWISE |= {slopes.tanh_slope, slopes.expit_slope, slopes.over_squares}
#: By name, functions whose templates only multiply or divide a derivative by the other operand.
PRODUCTS = frozenset({"mul", "multiply", "matmul", "dot", "truediv", "divide"})
STORES = (operator.setitem, operator.iadd, operator.isub, operator.imul, operator.itruediv)
#: Functions whose result is always a view of the first operand.
VIEWS = frozenset(
    {np.transpose, np.swapaxes, np.moveaxis, np.broadcast_to, np.matrix_transpose, np.diagonal}
    | {np.fliplr, np.flipud, np.rot90, np.lib.stride_tricks.sliding_window_view}
)
#: Functions that read only the shape and dtype of the first operand.
SHAPE_READS = (syntax.dimension, np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, len)
METADATA = frozenset({*SHAPE_READS, np.zeros_like, np.ones_like, np.empty_like})
METADATA |= {layouts.fixed_order, layouts.reading_order}
#: Functions whose results must stay separate objects, even when they are equal.
DISTINCT = frozenset({heap.distinct, heap.constant_copy, heap.snapshot, heap.frozen})


def module_of(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    if isinstance(function, np.ufunc) or isinstance(owner, np.ufunc):
        return "numpy"
    if isinstance(owner, GENERATORS):
        return "numpy.random"
    if type(function).__name__ == "fortran":
        # What f2py wraps would pass for one of Python's built-in functions.
        return "fortran"
    defining = getattr(function, "__objclass__", function)
    return home_of(defining) or type(function).__module__


def name_of(function: Any) -> str:
    if dotted := tensors.name_of(function):
        return dotted.rpartition(".")[2]
    return function.name if isinstance(function, Method) else getattr(function, "__name__", "")


def is_random(function: Any) -> bool:
    if tensors.is_pure(function):
        return function in tensors.library().random
    return module_of(function).startswith("numpy.random") or name_of(function) == "rvs"


def is_mutator(function: Any) -> bool:
    name = name_of(function).strip("_")
    of_array = isinstance(function, Method) or getattr(function, "__objclass__", None) is np.ndarray
    return name in MUTATORS or name == "shuffle" or (of_array and name in MUTATING_METHODS)


def is_numerical(function: Any) -> bool:
    """Whether a call is known to touch only its arguments or an RNG, and so may be sampled."""
    if isinstance(function, np.vectorize) or type(function).__module__.startswith("numba"):
        return False
    if isinstance(function, Method):
        return purity.is_pure_method(function.name)
    if any(function is builtin for builtin in PURE_BUILTINS) or tensors.is_pure(function):
        return True
    module, name = module_of(function), name_of(function)
    if is_own_module(module):
        return origin_of(module) != "machinery"
    if module.partition(".")[0] not in PURE_PACKAGES:
        return False
    if module.startswith("numpy.random"):
        # Only a method can be tried on a generator of our own.
        is_draw = name not in purity.NOT_DRAWS and not name.startswith("_")
        return is_draw and is_draw_method(function)
    if is_hashable(function) and function in purity.WITH_RULES:
        return True
    return purity.is_known_function(function, name)


def is_draw_method(function: Any) -> bool:
    """Whether a function is a method of one of NumPy's generators, bound or not."""
    name = name_of(function)
    is_bound = isinstance(getattr(function, "__self__", None), GENERATORS)
    return is_bound or any(getattr(cls, name, None) is function for cls in GENERATORS)


def is_harmless_callback(function: Any) -> bool:
    """Whether a library function that calls this one stays pure."""
    is_dtype = isinstance(function, type) and function.__module__ in ("builtins", "numpy")
    has_effects = is_random(function) or is_mutator(function)
    return is_dtype or (is_numerical(function) and not has_effects)


def is_elementwise(function: Any) -> bool:
    if isinstance(function, np.ufunc):
        return function.signature is None
    groups = ARITHMETIC, COMPARISONS, BITWISE, OTHER_ELEMENTWISE
    return is_hashable(function) and any(function in group for group in groups)


def is_metadata(function: Any) -> bool:
    return is_hashable(function) and function in METADATA


def is_hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True
