"""Exponentials, logarithms and powers as straight-line code, for loops over arrays.

A call into the C library keeps LLVM from vectorising a loop. These have no call and no branch, and
stay within four units in the last place, or twenty for a power near the limits of the range. Single
precision is computed in double.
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

    def replace_if(self, x: Any, relation: str, limit: Any, chosen: Any, other: Any) -> Any:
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

    def clipped(self, x: Any, low: float, high: float) -> Any:
        return self.replace_if(x, ">", high, high, self.replace_if(x, "<", low, low, x))

    def reduced(self, x: Any, rest: Any = None) -> tuple[Any, Any]:
        """`k` and `p` such that `exp(x + rest) = 2**k * (1 + p)`."""
        k = self.rounded(x, 1 / math.log(2))
        r = self.call("fmuladd", k, -LOG_2_LOW, self.call("fmuladd", k, -LOG_2_HIGH, x))
        r = r if rest is None else self("fadd", r, rest)
        tail = self.polynomial(r, [1 / math.factorial(n) for n in range(2, 14)])
        return k, self.call("fmuladd", self("fmul", r, r), tail, r)


def exp_of(d: Doubles, x: Any, rest: Any = None) -> Any:
    k, p = d.reduced(d.clipped(x, -746.0, 710.0), rest)
    # In two steps, since 2**k itself may be out of range.
    half = d.rounded(k, 0.5)
    scaled = d("fmul", d("fadd", p, 1.0), d.power_of_two(half))
    return d("fmul", scaled, d.power_of_two(d("fsub", k, half)))


def expm1_of(d: Doubles, x: Any) -> Any:
    k, p = d.reduced(d.clipped(x, -40.0, 710.0))
    scale = d.power_of_two(d("fsub", k, 1.0))
    result = d("fmul", d.call("fmuladd", scale, p, d("fsub", scale, 0.5)), 2.0)
    return d.replace_if(d.call("fabs", x), "<", 1e-20, x, result)


def tanh_of(d: Doubles, x: Any) -> Any:
    size = d.call("fabs", x)
    k, p = d.reduced(d("fmul", d.replace_if(size, ">", 20.0, 20.0, size), 2.0))
    scale = d.power_of_two(k)
    expm1 = d.call("fmuladd", scale, p, d("fsub", scale, 1.0))
    return d.call("copysign", d("fdiv", expm1, d("fadd", expm1, 2.0)), x)


def log_terms(d: Doubles, x: Any) -> tuple[Any, Any, Any, Any]:
    """`k`, `f`, `s` and `series`, for which `x = 2**k * (1 + f)` and `log(1 + f) = 2 * atanh(s)`.

    That is `s * (2 + series)`, and also `f + s * (series - f)`.
    """
    tiny = 2.0**-1022
    bits = d("bitcast", d.replace_if(x, "<", tiny, d("fmul", x, 2.0**54), x), INT64)
    # 1 + f is within a factor of sqrt(2) from 1.
    lowest, one = (d("bitcast", each, INT64) for each in (math.sqrt(0.5), 1.0))
    moved = d("add", bits, d("sub", one, lowest))
    mantissa = d("add", d("and_", moved, INT64(2**MANTISSA_BITS - 1)), lowest)
    exponent = d("or_", d("lshr", moved, INT64(MANTISSA_BITS)), d("bitcast", ROUNDER, INT64))
    offset = d.replace_if(x, "<", tiny, ROUNDER + BIAS + 54, ROUNDER + BIAS)
    k = d("fsub", d("bitcast", exponent, DOUBLE), offset)
    f = d("fsub", d("bitcast", mantissa, DOUBLE), 1.0)
    s = d("fdiv", f, d("fadd", f, 2.0))
    square = d("fmul", s, s)
    return k, f, s, d("fmul", square, d.polynomial(square, [2 / n for n in range(3, 25, 2)]))


def log_at_ends(d: Doubles, x: Any, inside: Any) -> Any:
    result = d.replace_if(x, "<", math.inf, inside, x)
    return d.replace_if(x, ">", 0.0, result, d.replace_if(x, "==", 0.0, -math.inf, math.nan))


def log_of(d: Doubles, x: Any, rest: Any = 0.0) -> Any:
    """`log(x) + rest`, for a small `rest`."""
    k, f, s, series = log_terms(d, x)
    small = d.call("fmuladd", s, d("fsub", series, f), d.call("fmuladd", k, LOG_2_LOW, rest))
    return log_at_ends(d, x, d.call("fmuladd", k, LOG_2_HIGH, d("fadd", f, small)))


def log1p_of(d: Doubles, x: Any) -> Any:
    total = d("fadd", x, 1.0)
    lost = d("fdiv", d("fsub", x, d("fsub", total, 1.0)), total)
    return d.replace_if(total, "==", 1.0, x, log_of(d, total, lost))


def long_log_of(d: Doubles, x: Any) -> tuple[Any, Any]:
    """The logarithm, and what rounding it has lost."""

    def added(larger: Any, smaller: Any) -> tuple[Any, Any]:
        total = d("fadd", larger, smaller)
        return total, d("fadd", d("fsub", larger, total), smaller)

    k, f, s, series = log_terms(d, x)
    twice = d("fadd", s, s)
    # What s * (2 + f) lacks of f, and from that what 2 * atanh(s) lacks of the logarithm.
    lack = d.call("fma", d("fneg", s), f, d("fsub", f, twice))
    lack = d("fdiv", lack, d("fadd", s, 1.0))
    small = d.call("fmuladd", s, series, d.call("fmuladd", k, LOG_2_LOW, lack))
    large, lost = added(d("fmul", k, LOG_2_HIGH), twice)
    total, lost = added(large, d("fadd", small, lost))
    return log_at_ends(d, x, total), lost


def power_of(d: Doubles, x: Any, y: Any) -> Any:
    size = d.call("fabs", x)
    log, lost = long_log_of(d, size)
    product = d("fmul", y, log)
    rest = d.call("fmuladd", y, lost, d.call("fma", y, log, d("fneg", product)))
    result = exp_of(d, product, d.replace_if(d.call("fabs", product), "<", 746.0, rest, 0.0))
    # The cases at the edges are those of C's `pow`.
    result = d.replace_if(size, "==", 1.0, 1.0, result)
    half = d("fmul", y, 0.5)
    signed = d.replace_if(d.call("rint", half), "==", half, result, d.call("copysign", result, x))
    rooted = d.replace_if(x, "<", 0.0, d.replace_if(size, "<", math.inf, math.nan, result), result)
    result = d.replace_if(d.call("rint", y), "==", y, signed, rooted)
    return d.replace_if(y, "==", 0.0, 1.0, result)


def vectorisable(name: str, formula: Callable[..., Any], count: int = 1) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if args[0].type == DOUBLE:
            return formula(Doubles(builder), *args)
        wide = formula(Doubles(builder), *(builder.fpext(each, DOUBLE) for each in args))
        return builder.fptrunc(wide, args[0].type)

    def of_one(typing: Any, x: Any) -> Any:
        return x(x), generate

    def of_two(typing: Any, x: Any, y: Any) -> Any:
        return x(x, x), generate

    return named_intrinsic(name, of_one if count == 1 else of_two)


vector_exp = vectorisable("vector_exp", exp_of)
vector_expm1 = vectorisable("vector_expm1", expm1_of)
vector_log = vectorisable("vector_log", log_of)
vector_log1p = vectorisable("vector_log1p", log1p_of)
vector_power = vectorisable("vector_power", power_of, 2)
vector_tanh = vectorisable("vector_tanh", tanh_of)
