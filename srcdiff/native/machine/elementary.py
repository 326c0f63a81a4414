"""`exp`, `log` and `tanh` as straight-line code, for loops over arrays.

A call into the C library keeps LLVM from vectorising a loop. These have no call and no branch, and
stay within four units in the last place. Single precision is computed in double.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from srcdiff.native.machine.codegen import DOUBLE, INT64, call_symbol, named_intrinsic

#: log(2) in two parts. The first ends in 21 zero bits, so its product with an exponent is exact.
LOG_2_HIGH, LOG_2_LOW = float.fromhex("0x1.62e42feep-1"), float.fromhex("0x1.a39ef35793c76p-33")
#: Adding this rounds a small number to a whole one, which then stands in the last bits.
ROUNDER = 1.5 * 2.0**52
MANTISSA_BITS, BIAS = 52, 1023


class Doubles:
    """Arithmetic on LLVM values, where a Python float stands for a constant."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def __call__(self, instruction: str, *operands: Any) -> Any:
        values = (DOUBLE(each) if isinstance(each, float) else each for each in operands)
        return getattr(self.builder, instruction)(*values)

    def call(self, name: str, *operands: Any) -> Any:
        values = (DOUBLE(each) if isinstance(each, float) else each for each in operands)
        return call_symbol(self.builder, f"llvm.{name}.f64", DOUBLE, *values)

    def replace_if(self, x: Any, relation: str, limit: float, chosen: Any, other: Any) -> Any:
        """`chosen` if x stands in the relation to the limit, which NaN never does."""
        return self("select", self("fcmp_ordered", relation, x, limit), chosen, other)

    def polynomial(self, x: Any, coefficients: Sequence[Any]) -> Any:
        """From the constant term up, by Estrin's scheme, whose steps do not wait for each other."""
        terms = list(coefficients)
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            odd = terms[-1:] * (len(terms) % 2)
            terms = [*(self.call("fmuladd", high, x, low) for low, high in pairs), *odd]
            x = self("fmul", x, x)
        return terms[0]

    def power_of_two(self, whole: Any) -> Any:
        bits = self("bitcast", self("fadd", whole, ROUNDER + BIAS), INT64)
        return self("bitcast", self("shl", bits, INT64(MANTISSA_BITS)), DOUBLE)

    def rounded(self, x: Any, factor: float) -> Any:
        return self("fsub", self.call("fmuladd", x, factor, ROUNDER), ROUNDER)

    def reduced(self, x: Any) -> tuple[Any, Any]:
        """`k` and `p` such that `exp(x) = 2**k * (1 + p)`."""
        k = self.rounded(x, 1 / math.log(2))
        r = self.call("fmuladd", k, -LOG_2_LOW, self.call("fmuladd", k, -LOG_2_HIGH, x))
        tail = self.polynomial(r, [1 / math.factorial(n) for n in range(2, 14)])
        return k, self.call("fmuladd", self("fmul", r, r), tail, r)


def exp_of(d: Doubles, x: Any) -> Any:
    k, p = d.reduced(d.replace_if(x, ">", 710.0, 710.0, d.replace_if(x, "<", -746.0, -746.0, x)))
    # In two steps, since 2**k itself may be out of range.
    half = d.rounded(k, 0.5)
    scaled = d("fmul", d("fadd", p, 1.0), d.power_of_two(half))
    return d("fmul", scaled, d.power_of_two(d("fsub", k, half)))


def tanh_of(d: Doubles, x: Any) -> Any:
    size = d.call("fabs", x)
    k, p = d.reduced(d("fmul", d.replace_if(size, ">", 20.0, 20.0, size), 2.0))
    scale = d.power_of_two(k)
    expm1 = d.call("fmuladd", scale, p, d("fsub", scale, 1.0))
    return d.call("copysign", d("fdiv", expm1, d("fadd", expm1, 2.0)), x)


def log_of(d: Doubles, x: Any) -> Any:
    tiny = 2.0**-1022
    bits = d("bitcast", d.replace_if(x, "<", tiny, d("fmul", x, 2.0**54), x), INT64)
    # x = 2**k * (1 + f), where 1 + f is within a factor of sqrt(2) from 1.
    lowest, one = (d("bitcast", each, INT64) for each in (math.sqrt(0.5), 1.0))
    moved = d("add", bits, d("sub", one, lowest))
    mantissa = d("add", d("and_", moved, INT64(2**MANTISSA_BITS - 1)), lowest)
    exponent = d("or_", d("lshr", moved, INT64(MANTISSA_BITS)), d("bitcast", ROUNDER, INT64))
    offset = d.replace_if(x, "<", tiny, ROUNDER + BIAS + 54, ROUNDER + BIAS)
    k = d("fsub", d("bitcast", exponent, DOUBLE), offset)
    f = d("fsub", d("bitcast", mantissa, DOUBLE), 1.0)
    # log(1 + f) = 2 * atanh(s) = f - s * (f - s**2 * (2/3 + 2/5 * s**2 + ...))
    s = d("fdiv", f, d("fadd", f, 2.0))
    square = d("fmul", s, s)
    series = d("fmul", square, d.polynomial(square, [2 / n for n in range(3, 23, 2)]))
    small = d.call("fmuladd", s, d("fsub", series, f), d("fmul", k, LOG_2_LOW))
    result = d.call("fmuladd", k, LOG_2_HIGH, d("fadd", f, small))
    result = d.replace_if(x, "<", math.inf, result, x)
    return d.replace_if(x, ">", 0.0, result, d.replace_if(x, "==", 0.0, -math.inf, math.nan))


def vectorisable(name: str, formula: Callable[[Doubles, Any], Any]) -> Any:
    def function(typing: Any, x: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            (given,) = args
            if given.type == DOUBLE:
                return formula(Doubles(builder), given)
            wide = formula(Doubles(builder), builder.fpext(given, DOUBLE))
            return builder.fptrunc(wide, given.type)

        return x(x), generate

    return named_intrinsic(name, function)


vector_exp = vectorisable("vector_exp", exp_of)
vector_log = vectorisable("vector_log", log_of)
vector_tanh = vectorisable("vector_tanh", tanh_of)
