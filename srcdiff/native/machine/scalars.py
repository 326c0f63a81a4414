"""Operations on numbers that compile to a few instructions, and so leave a loop vectorisable."""

from __future__ import annotations

import math
import operator
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic, register_jitable

from srcdiff.native.machine.codegen import INT64, named_intrinsic

#: A table of fewer entries is searched as quickly as a place in it is guessed.
SHORT_TABLE = 16


def common_type(typing: Any, *given: Any) -> Any:
    return typing.unify_types(*map(types.unliteral, given))


@intrinsic
def choose(typing: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen if condition else other`, without a jump."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(*args)

    result = common_type(typing, chosen, other)
    return result(types.boolean, result, result), generate


def pick_extreme(builder: Any, type_: Any, relation: str, first: Any, second: Any) -> Any:
    if isinstance(type_, types.Float):
        is_nan = builder.fcmp_unordered("uno", first, first)
        wins = builder.or_(builder.fcmp_ordered(relation, first, second), is_nan)
    elif getattr(type_, "signed", False):
        wins = builder.icmp_signed(relation, first, second)
    else:
        wins = builder.icmp_unsigned(relation, first, second)
    return builder.select(wins, first, second)


def extreme(name: str, relation: str) -> Any:
    """The larger or the smaller of two real numbers, or NaN if either is."""

    def pick(typing: Any, left: Any, right: Any) -> Any:
        result = common_type(typing, left, right)

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return pick_extreme(builder, result, relation, *args)

        return result(result, result), generate

    return named_intrinsic(name, pick)


larger, smaller = extreme("larger", ">"), extreme("smaller", "<")


def running_extreme(name: str, relation: str, instruction: str) -> Any:
    """The same for real floats in a reduction, in the form that LLVM vectorises."""

    def pick(typing: Any, best: Any, term: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            # Before that, LLVM has no code for the instruction on x86.
            if binding.llvm_version_info < (18,):
                return pick_extreme(builder, best, relation, *args)
            type_ = ir.FunctionType(args[0].type, [args[0].type] * 2)
            function = builder.module.declare_intrinsic(instruction, [args[0].type], type_)
            return builder.call(function, args, fastmath=["nsz"])

        return best(best, best), generate

    return named_intrinsic(name, pick)


largest_yet = running_extreme("largest_yet", ">", "llvm.maximum")
smallest_yet = running_extreme("smallest_yet", "<", "llvm.minimum")


@intrinsic
def add_term(typing: Any, total: Any, term: Any) -> Any:
    """`total + term` for real floats, in a sum whose terms may be added in any order."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(*args, flags=["reassoc", "nsz"])

    return total(total, total), generate


def on_even_grid(builder: Any, entry_at: Any, count: Any, value: Any) -> Any:
    """The position of the entry after `value`, if they are evenly spaced. It is never the first."""
    last, zero = builder.sub(count, INT64(1)), value.type(0)
    low, steps = entry_at(INT64(0)), builder.sitofp(last, value.type)
    density = builder.fdiv(steps, builder.fsub(entry_at(last), low))
    place = builder.fmul(builder.fsub(value, low), density)
    is_inside = builder.and_(
        builder.fcmp_ordered(">=", place, zero), builder.fcmp_ordered("<", place, steps)
    )
    return builder.add(builder.fptosi(builder.select(is_inside, place, zero), INT64), INT64(1))


@intrinsic
def place_among(typing: Any, entries: Any, value: Any, is_right: Any, is_sorted: Any) -> Any:
    """`np.searchsorted` for one value, in which NaN sorts last.

    If the entries are known to be sorted, it first tries the place that an even grid would have.
    The search probes the entries that NumPy's does, and has no jump that depends on the value.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(entries)(context, builder, args[0])

        def is_less(x: Any, y: Any) -> Any:
            if isinstance(entries.dtype, types.Integer):
                return builder.icmp_signed("<", x, y)
            return builder.and_(
                builder.fcmp_unordered("<", x, y), builder.fcmp_ordered("ord", x, x)
            )

        def entry_at(index: Any) -> Any:
            place = cgutils.get_item_pointer(context, builder, entries, array, [index])
            return builder.load(place, align=1)

        def is_passed(index: Any) -> Any:
            entry = entry_at(index)
            return builder.select(
                args[2], builder.not_(is_less(args[1], entry)), is_less(entry, args[1])
            )

        start, left = (cgutils.alloca_once_value(builder, x) for x in (INT64(0), array.nitems))
        if entries.dtype == types.float64:
            is_long = builder.icmp_signed(">=", array.nitems, INT64(SHORT_TABLE))
            with builder.if_then(builder.and_(args[3], is_long)):
                after = on_even_grid(builder, entry_at, array.nitems, args[1])
                is_beyond = is_passed(builder.sub(after, INT64(1)))
                with builder.if_then(builder.and_(is_beyond, builder.not_(is_passed(after)))):
                    builder.store(after, start)
                    builder.store(INT64(0), left)
        test, step, done = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        builder.cbranch(cgutils.is_null(builder, count := builder.load(left)), done, step)
        builder.position_at_end(step)
        half, first = builder.lshr(count, INT64(1)), builder.load(start)
        # A mask, since LLVM would make a jump of a choice in a loop.
        mask = builder.sext(is_passed(builder.add(first, half)), INT64)
        mask = builder.asm(ir.FunctionType(INT64, [INT64]), "", "=r,0", [mask], side_effect=False)
        builder.store(builder.add(first, builder.and_(mask, builder.add(half, INT64(1)))), start)
        # The mask is -1 where the entry is passed, which leaves `(count - 1) // 2` after it.
        builder.store(builder.lshr(builder.add(count, mask), INT64(1)), left)
        builder.branch(test)
        builder.position_at_end(done)
        return builder.load(start)

    return types.intp(entries, entries.dtype, types.boolean, types.boolean), generate


@register_jitable
def is_out_of_order(entries: Any) -> bool:
    """Whether an entry is less than the one before it, where NaN sorts last."""
    found = False
    for k in range(len(entries) - 1):
        before, after = entries[k], entries[k + 1]
        found |= (not before <= after) & (after == after)
    return found


@register_jitable
def bisected(entries: Any, x: Any, is_right: bool) -> int:
    """What `bisect` gives, by the same comparisons, so that the order does not matter."""
    low, high = 0, len(entries)
    while low < high:
        middle = (low + high) // 2
        if (not x < entries[middle]) if is_right else entries[middle] < x:
            low = middle + 1
        else:
            high = middle
    return low


@register_jitable(error_model="numpy")
def interpolated(knots: Any, values: Any, x: float, passed: int, left: float, right: float) -> Any:
    """`np.interp` for one `x`, which has `passed` so many of the sorted knots."""
    if x != x and len(knots) > 1:
        return x
    if passed == 0:
        return left
    if x > knots[-1]:
        return right
    low = passed - 1
    if passed == len(knots) or x == knots[low]:
        return values[low]
    slope = (values[passed] - values[low]) / (knots[passed] - knots[low])
    # An infinite end gives NaN from its own side only.
    value = slope * (x - knots[low]) + values[low]
    if value != value:
        value = slope * (x - knots[passed]) + values[passed]
    return values[low] if value != value and values[low] == values[passed] else value


@register_jitable
def count_steps(start: int, stop: int, step: int) -> int:
    """`len(range(start, stop, step))`."""
    return max(-((start - stop) // step), 0)


@register_jitable
def slice_bound(bound: int, length: int, step: int) -> int:
    """Where a slice starts or stops, as in `slice.indices`."""
    lowest = -1 if step < 0 else 0
    return min(max(bound + length if bound < 0 else bound, lowest), length + lowest)


@intrinsic(prefer_literal=True)
def raised(typing: Any, base: Any, exponent: Any) -> Any:
    """`base ** exponent` for a positive literal, by repeated squaring."""
    if not isinstance(exponent, types.IntegerLiteral):
        return None
    base = types.unliteral(base)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        multiply, power = context.get_function(operator.mul, base(base, base)), args[0]
        for bit in f"{exponent.literal_value:b}"[1:]:
            power = multiply(builder, (power, power))
            power = multiply(builder, (power, args[0])) if bit == "1" else power
        return power

    return base(base, exponent), generate


@register_jitable
def close_to_each_other(a: float, b: float, relative: float, absolute: float) -> bool:
    """`math.isclose`."""
    gap = abs(a - b)
    return a == b or (gap < math.inf and gap <= max(relative * max(abs(a), abs(b)), absolute))


@register_jitable
def close_to_second(a: float, b: float, relative: float, absolute: float) -> bool:
    """`np.isclose`."""
    return a == b or (abs(b) < math.inf and abs(a - b) <= absolute + relative * abs(b))
