"""What holds for whole families of functions, which are known by their modules and names."""

from __future__ import annotations

import operator
from types import BuiltinFunctionType, ModuleType
from typing import Any

import numpy as np

from srcdiff.errors import describe
from srcdiff.ir.nodes import Method
from srcdiff.ops import purity
from srcdiff.ops.records import having, record_of
from srcdiff.runtime import tensors
from srcdiff.runtime.origins import is_own_module, origin_of
from srcdiff.runtime.portable import home_of

#: Packages whose functions compute, and so need a rule. `purity.py` says which do nothing else.
PURE_PACKAGES = frozenset({"numpy", "scipy", "math", "cmath", "operator", "_operator"})
PURE_BUILTINS = frozenset(
    {abs, bool, complex, divmod, float, int, len, max, min, pow, round, sum, any, all, range, ord}
)
#: By name, the functions that write to their first argument.
MUTATORS = frozenset(
    {"at", "copyto", "fill", "fill_diagonal", "place", "put", "put_along_axis", "putmask"}
    | {"setitem", "delitem", "setfield", "setflags"}
    | {function.__name__ for function in having("updates_by")}
)
MUTATING_METHODS = frozenset({"sort", "partition", "resize", "byteswap"})
#: Methods that spell a float exactly, in values that would pass for constants.
ENCODERS = frozenset({"as_integer_ratio", "hex"})
#: By name, the functions that the methods and attributes of an array mean.
ARRAY_METHODS = {name: function for function, names in having("methods").items() for name in names}
ARRAY_ATTRIBUTES = {name: function for function, name in having("attribute").items()}
GENERATORS = (np.random.Generator, np.random.RandomState)

#: By name, functions whose templates only multiply or divide a derivative by the other operand.
PRODUCTS = frozenset({"mul", "multiply", "matmul", "dot", "truediv", "divide"})
STORES = (operator.setitem, operator.iadd, operator.isub, operator.imul, operator.itruediv)
#: Built-in functions and NumPy's own, by identity.
_numerical: dict[int, Any] = {}

CALLING = (np.apply_along_axis, np.apply_over_axes, np.fromfunction, np.pad, np.piecewise)
CALLING_MODULES = ("scipy.optimize", "scipy.integrate", "scipy.sparse.linalg", "scipy.spatial.dist")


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
    if id(function) in _numerical:
        return True
    found = is_known_to_compute(function)
    # This is asked several times of each call, and a yes stays so. A method may be made anew.
    is_lasting = isinstance(function, (np.ufunc, BuiltinFunctionType, type(np.sum)))
    if found and is_lasting and isinstance(getattr(function, "__self__", np), ModuleType):
        _numerical[id(function)] = function
    return found


def is_known_to_compute(function: Any) -> bool:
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
    if record_of(function).is_pure:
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


def takes_callbacks(function: Any) -> bool:
    """Whether a numerical function may call one of its operands."""
    is_solver = module_of(function).startswith(CALLING_MODULES) and not isinstance(function, type)
    return is_solver or any(function is each for each in CALLING)


def is_scalar_math(function: Any) -> bool:
    """Whether it is one of `math`'s functions that take numbers, and no sequence of them."""
    return module_of(function) == "math" and name_of(function) not in (
        "fsum",
        "prod",
        "dist",
        "sumprod",
    )


def is_elementwise(function: Any) -> bool:
    if isinstance(function, np.ufunc):
        return function.signature is None
    return record_of(function).shape == "broadcast"


def is_hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def name_for(function: Any) -> str:
    if isinstance(function, Method):
        return f".{function.name}()"
    return tensors.name_of(function) or describe(function)
