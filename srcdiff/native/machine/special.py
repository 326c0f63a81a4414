"""Special functions of real numbers: SciPy's, called in C, and the derivatives of `math.lgamma`."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import Any

from llvmlite import binding
from numba.core import cgutils, types
from numba.extending import get_cython_function_address, register_jitable

from srcdiff.native.machine.codegen import DOUBLE, INT32, call_symbol, named_intrinsic
from srcdiff.runtime.numerics import special

MODULE = "scipy.special.cython_special"

register_jitable(special.cotangent_derivative)
polygamma = register_jitable(special.polygamma)


@cache
def special_function(name: str, count: int) -> Any:
    """The function of `count` doubles, or None if SciPy exports none."""
    # Cython numbers the variants of a function, and names each one's capsule by its C signature.
    wanted = f'"double ({"double, " * count}int __pyx_skip_dispatch)"'
    exported = import_module(MODULE).__pyx_capi__
    variants = name, *(f"__pyx_fuse_{number}{name}" for number in range(4))
    found = next((each for each in variants if wanted in repr(exported.get(each))), None)
    if found is None:
        return None
    symbol = f"special_{name}"
    binding.add_symbol(f"srcdiff_{symbol}", get_cython_function_address(MODULE, found))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = cgutils.unpack_tuple(builder, args[0], count)
        return call_symbol(builder, f"srcdiff_{symbol}", DOUBLE, *operands, INT32(0))

    def function(typing: Any, *operands: Any) -> Any:
        return types.float64(types.StarArgTuple.from_types([types.float64] * count)), generate

    return named_intrinsic(symbol, function)
