"""The checks that kernels make where NumPy or Python would raise.

A failing check sets an ordinary Python exception, so its message can hold the offending numbers.
"""

from __future__ import annotations

import operator
from typing import Any

from numba.core import cgutils
from numba.core.types import int64, void

from srcdiff.native.machine.codegen import (
    INT64,
    POINTER,
    VOID,
    holding_gil,
    intrinsic_for,
    subroutine,
)

ZERO, ONE = INT64(0), INT64(1)
OUT_OF_BOUNDS = "index %lld is out of bounds for an axis with size %lld"


class Stretched(Exception):
    """A kernel took two lengths to be equal, and one of them is 1 and has to be broadcast."""


class Outgrown(Exception):
    """A kernel was compiled for sizes like those of its first call, and has met others."""


def raiser(context: Any, module: Any) -> Any:
    """The function that sets an exception. All of a module's checks share it, and so stay small."""
    params = POINTER, POINTER, INT64, INT64
    function, builder = subroutine(module, "srcdiff_set_error", VOID, *params)
    if builder:
        with holding_gil(context, builder) as python:
            python.err_format(*function.args)
        builder.ret_void()
    return function


def set_error(
    context: Any, builder: Any, error: type[Exception], message: str, *numbers: Any
) -> None:
    cls = context.get_python_api(builder).get_c_object(f"PyExc_{error.__name__}")
    text = context.insert_const_string(builder.module, message)
    builder.call(raiser(context, builder.module), [cls, text, *numbers, ZERO, ZERO][:4])


def fail_if(
    context: Any, builder: Any, failed: Any, error: type[Exception], message: str, *numbers: Any
) -> None:
    with cgutils.if_unlikely(builder, failed):
        set_error(context, builder, error, message, *numbers)
        context.call_conv.return_exc(builder)


@intrinsic_for(void(int64, int64))
def check_index(context: Any, builder: Any, index: Any, length: Any) -> None:
    """For an index that cannot be negative."""
    outside = builder.icmp_unsigned(">=", index, length)
    fail_if(context, builder, outside, IndexError, OUT_OF_BOUNDS, index, length)


@intrinsic_for(int64(int64, int64))
def position(context: Any, builder: Any, index: Any, length: Any) -> Any:
    """An index, checked and counted from the start."""
    is_negative = builder.icmp_signed("<", index, ZERO)
    wrapped = builder.select(is_negative, builder.add(index, length), index)
    outside = builder.icmp_unsigned(">=", wrapped, length)
    fail_if(context, builder, outside, IndexError, OUT_OF_BOUNDS, index, length)
    return wrapped


def requirement(name: str, relation: str, error: type[Exception], message: str) -> Any:
    """A function that raises unless its two integers stand in the relation."""

    @intrinsic_for(void(int64, int64), name)
    def check(context: Any, builder: Any, left: Any, right: Any) -> None:
        failed = builder.not_(builder.icmp_signed(relation, left, right))
        fail_if(context, builder, failed, error, message, left, right)

    return check


def by_zero(function: Any) -> str:
    """Python's message for a zero divisor, which changes from one version to the next."""
    try:
        return str(function(1, 0))
    except ZeroDivisionError as error:
        return str(error)


MISMATCH = "operands could not be broadcast together: lengths %lld and %lld"
check_equal = requirement("check_equal", "==", ValueError, "shape mismatch: lengths %lld and %lld")
check_mask = requirement(
    "check_mask", "==", IndexError, "a boolean index of length %lld does not match an axis of %lld"
)
check_size = requirement(
    "check_size", "==", ValueError, "cannot reshape array of size %lld into one of size %lld"
)
check_length = requirement("check_length", ">=", ValueError, "negative dimensions are not allowed")
check_step = requirement("check_step", "!=", ValueError, "the step cannot be zero")
check_stack = requirement("check_stack", ">", ValueError, "need at least one array to stack")
check_knots = requirement("check_knots", ">", ValueError, "array of sample points is empty")
check_divisor = requirement("check_divisor", "!=", ZeroDivisionError, by_zero(operator.floordiv))
check_modulus = requirement("check_modulus", "!=", ZeroDivisionError, by_zero(operator.mod))
check_filled = requirement(
    "check_filled", ">", ValueError, "zero-size array to a reduction which has no identity"
)


@intrinsic_for(int64(int64, int64))
def broadcast_length(context: Any, builder: Any, left: Any, right: Any) -> Any:
    length = builder.select(builder.icmp_signed("==", left, ONE), right, left)
    differs = builder.icmp_signed("!=", right, length)
    failed = builder.and_(differs, builder.icmp_signed("!=", right, ONE))
    fail_if(context, builder, failed, ValueError, MISMATCH, left, right)
    return length


@intrinsic_for(void(int64, int64))
def expect_equal(context: Any, builder: Any, left: Any, right: Any) -> None:
    """For two lengths that NumPy would also accept if either were 1, which raises `Stretched`."""
    with cgutils.if_unlikely(builder, builder.icmp_signed("!=", left, right)):
        is_long = [builder.icmp_signed("!=", each, ONE) for each in (left, right)]
        fail_if(context, builder, builder.and_(*is_long), ValueError, MISMATCH, left, right)
        context.call_conv.return_user_exc(builder, Stretched, ())


def outgrow_if(context: Any, builder: Any, test: Any) -> None:
    with cgutils.if_unlikely(builder, test):
        context.call_conv.return_user_exc(builder, Outgrown, ())


@intrinsic_for(void(int64, int64))
def expect_length(context: Any, builder: Any, length: Any, expected: Any) -> None:
    outgrow_if(context, builder, builder.icmp_signed("!=", length, expected))


@intrinsic_for(int64(int64, int64, int64))
def length_or_rest(context: Any, builder: Any, length: Any, others: Any, size: Any) -> Any:
    """A length for `reshape`. A negative one stands for `size // others`."""
    is_open = builder.icmp_signed("<", length, ZERO)
    has_rest = builder.icmp_signed(">", others, ZERO)
    failed = builder.and_(is_open, builder.not_(has_rest))
    fail_if(context, builder, failed, ValueError, "can only specify one unknown dimension")
    rest = builder.sdiv(size, builder.select(has_rest, others, ONE))
    return builder.select(is_open, rest, length)
