"""Integer operations that Numba leaves undefined or inexact, and tests for overflow."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.core.types import boolean, int64
from numba.extending import register_jitable

from srcdiff.native.machine.checks import fail_if
from srcdiff.native.machine.codegen import intrinsic_for, named_intrinsic

HALF = 2**62


def wrapping(instruction: str) -> Any:
    """Numba's own operators let LLVM assume that they never overflow, but NumPy's have to wrap."""

    @intrinsic_for(int64(int64, int64), f"wrapping_{instruction}")
    def function(context: Any, builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right)

    return function


WRAPPING = {getattr(operator, name): wrapping(name) for name in ("add", "sub", "mul")}


def overflow_test(name: str, instruction: str) -> Any:
    @intrinsic_for(boolean(int64, int64), name)
    def test(context: Any, builder: Any, left: Any, right: Any) -> Any:
        return builder.extract_value(getattr(builder, instruction)(left, right), 1)

    return test


sum_overflows = overflow_test("sum_overflows", "sadd_with_overflow")
difference_overflows = overflow_test("difference_overflows", "ssub_with_overflow")
product_overflows = overflow_test("product_overflows", "smul_with_overflow")


@register_jitable
def sum_may_overflow(left: int, right: int) -> bool:
    return (left >= HALF) | (left <= -HALF) | (right >= HALF) | (right <= -HALF)


@register_jitable
def product_may_overflow(left: int, right: int) -> bool:
    return abs(float(left) * float(right)) > HALF


#: The processor's overflow flag has no vector form. These do, and err only on the safe side.
VECTORISABLE = {
    sum_overflows: sum_may_overflow,
    difference_overflows: sum_may_overflow,
    product_overflows: product_may_overflow,
}


@register_jitable
def exceeds(number: int, limit: int) -> int:
    return int((number > limit) | (number < -limit))


@register_jitable
def power_overflows(base: int, exponent: int) -> bool:
    power = 1
    for _ in range(0 if -1 <= base <= 1 else exponent):
        if product_overflows(power, base):
            return True
        power *= base
    return False


@register_jitable
def shift_overflows(value: int, count: int) -> bool:
    return bool(shift_right(shift_left(value, count), count) != value)


def shift(name: str, is_left: bool) -> Any:
    """NumPy's shift, for which a count that is negative or too large moves all the bits out."""

    def function(typing: Any, value: Any, count: Any) -> Any:
        type_ = types.unliteral(value)

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value, count = args
            last = value.type(type_.bitwidth - 1)
            is_within = builder.icmp_unsigned("<=", count, last)
            count = builder.select(is_within, count, last)
            if type_.signed and not is_left:
                return builder.ashr(value, count)
            moved = builder.shl(value, count) if is_left else builder.lshr(value, count)
            return builder.select(is_within, moved, value.type(0))

        return type_(type_, type_), generate

    return named_intrinsic(name, function)


shift_left, shift_right = shift("shift_left", True), shift("shift_right", False)


@register_jitable
def wrapped_power(base: Any, exponent: Any) -> Any:
    """The last 64 bits of a power."""
    power, square, rest, one = np.uint64(1), np.uint64(base), np.uint64(exponent), np.uint64(1)
    while rest:
        power *= square if rest & one else one
        square *= square
        rest >>= one
    return power


@intrinsic_for(int64(int64))
def checked_exponent(context: Any, builder: Any, exponent: Any) -> Any:
    """The exponent, which for a power of NumPy's integers must not be negative."""
    message = "Integers to negative integer powers are not allowed."
    fail_if(context, builder, cgutils.is_neg_int(builder, exponent), ValueError, message)
    return exponent
