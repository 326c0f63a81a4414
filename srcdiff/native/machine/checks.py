"""The checks that kernels make where NumPy or Python would raise.

A failing check sets an ordinary Python exception, so its message can hold the offending numbers.
"""

from __future__ import annotations

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from srcdiff.native.machine.frame import cold_function

INT64 = ir.IntType(64)
ZERO = INT64(0)
OUT_OF_BOUNDS = "index %lld is out of bounds for an axis with size %lld"


class Stretched(Exception):
    """A kernel took two lengths to be equal, and one of them is 1 and has to be broadcast."""


def raiser(context: Any, module: Any) -> Any:
    """One function a module that sets an exception, which keeps each check small."""
    params = [cgutils.voidptr_t] * 2 + [INT64] * 2
    function, builder = cold_function(module, "srcdiff_set_error", ir.VoidType(), *params)
    if builder:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        python.err_format(*function.args)
        python.gil_release(lock)
        builder.ret_void()
    return function


def fail_if(
    context: Any, builder: Any, failed: Any, error: type[Exception], message: str, *numbers: Any
) -> None:
    with cgutils.if_unlikely(builder, failed):
        cls = context.get_python_api(builder).get_c_object(f"PyExc_{error.__name__}")
        text = context.insert_const_string(builder.module, message)
        builder.call(raiser(context, builder.module), [cls, text, *numbers, ZERO, ZERO][:4])
        context.call_conv.return_exc(builder)


def of_integers(result: Any, count: int) -> Any:
    return result(*[types.int64] * count)


@intrinsic
def check_index(typing: Any, index: Any, length: Any) -> Any:
    """For an index that cannot be negative."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        outside = builder.icmp_unsigned(">=", *args)
        fail_if(context, builder, outside, IndexError, OUT_OF_BOUNDS, *args)

    return of_integers(types.none, 2), generate


@intrinsic
def position(typing: Any, index: Any, length: Any) -> Any:
    """An index, checked and counted from the start."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        index, length = args
        is_negative = builder.icmp_signed("<", index, ZERO)
        wrapped = builder.select(is_negative, builder.add(index, length), index)
        outside = builder.icmp_unsigned(">=", wrapped, length)
        fail_if(context, builder, outside, IndexError, OUT_OF_BOUNDS, *args)
        return wrapped

    return of_integers(types.int64, 2), generate


def requirement(name: str, relation: str, error: type[Exception], message: str) -> Any:
    """A function that raises unless its two integers stand in the relation."""

    def check(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            failed = builder.not_(builder.icmp_signed(relation, *args))
            fail_if(context, builder, failed, error, message, *args)

        return of_integers(types.none, 2), generate

    check.__name__ = check.__qualname__ = name
    return intrinsic(check)


def by_zero(function: Any) -> str:
    """Python's words for it, which change from one version to the next."""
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
check_divisor = requirement("check_divisor", "!=", ZeroDivisionError, by_zero(operator.floordiv))
check_modulus = requirement("check_modulus", "!=", ZeroDivisionError, by_zero(operator.mod))
check_filled = requirement(
    "check_filled", ">", ValueError, "zero-size array to a reduction which has no identity"
)


@intrinsic
def broadcast_length(typing: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = args
        length = builder.select(builder.icmp_signed("==", left, INT64(1)), right, left)
        differs = builder.icmp_signed("!=", right, length)
        failed = builder.and_(differs, builder.icmp_signed("!=", right, INT64(1)))
        fail_if(context, builder, failed, ValueError, MISMATCH, *args)
        return length

    return of_integers(types.int64, 2), generate


@intrinsic
def expect_equal(typing: Any, left: Any, right: Any) -> Any:
    """For two lengths that NumPy would also accept if either were 1."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        with cgutils.if_unlikely(builder, builder.icmp_signed("!=", *args)):
            is_long = [builder.icmp_signed("!=", each, INT64(1)) for each in args]
            fail_if(context, builder, builder.and_(*is_long), ValueError, MISMATCH, *args)
            context.call_conv.return_user_exc(builder, Stretched, ())

    return of_integers(types.none, 2), generate


@intrinsic
def length_or_rest(typing: Any, length: Any, others: Any, size: Any) -> Any:
    """A length for `reshape`, where a negative one stands for what the `others` leave."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        length, others, size = args
        is_open = builder.icmp_signed("<", length, ZERO)
        has_rest = builder.icmp_signed(">", others, ZERO)
        failed = builder.and_(is_open, builder.not_(has_rest))
        fail_if(context, builder, failed, ValueError, "can only specify one unknown dimension")
        rest = builder.sdiv(size, builder.select(has_rest, others, INT64(1)))
        return builder.select(is_open, rest, length)

    return of_integers(types.int64, 3), generate
