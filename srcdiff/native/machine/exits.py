"""How a kernel stops where Python would raise, or would need a number that no register holds."""

from __future__ import annotations

import pkgutil
from contextlib import ExitStack
from functools import reduce
from typing import Any, NoReturn

from numba.core import cgutils, types
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from srcdiff.errors import GaveUp
from srcdiff.native.machine.codegen import BIT, INT64, VOID, holding_gil, intrinsic_for, subroutine
from srcdiff.native.machine.frame import HAS_ACTED, Arriving, KernelFrame, Words, crew_of, slot

CAUSE = (
    "This needs what jit=True cannot hold: an integer beyond 64 bits, the complex power of a "
    "negative number, a search of a table that is not sorted, or the result of a loop or list of "
    "arrays that has turned out to be empty."
)
ADVICE = (
    "Use a float, a sorted table or an array of the final shape, move the effects later, or pass "
    "jit=False."
)


def stop(name: str = "", line: int = 0, has_acted: bool = False, *operands: Any) -> NoReturn:
    """Call the named function so that it raises Python's own error. If it does not, give up."""
    if name:
        pkgutil.resolve_name(name)(*operands)
    error = GaveUp(CAUSE, ADVICE)
    error.line, error.has_acted = line, has_acted
    raise error


def call_stop(python: Any, name: str, given: list[tuple[Any, Any]]) -> None:
    """Set the exception that `stop` raises, with the GIL held."""
    objects = [python.string_from_string(python.context.insert_const_string(python.module, name))]
    objects += [python.from_native_value(type_, value) for type_, value in given]
    function = python.unserialize(python.serialize_object(stop))
    python.call_function_objargs(function, objects)
    for each in (function, *objects):
        python.decref(each)


def progress(builder: Any) -> list[tuple[Any, Any]]:
    """The `line` and `has_acted` of `stop`, each with its type."""
    has_acted = cgutils.is_not_null(builder, Words(builder, crew_of(builder))[HAS_ACTED])
    return [(types.int64, INT64(KernelFrame.of(builder).line)), (types.boolean, has_acted)]


def stop_if(context: Any, builder: Any, test: Any, name: str = "", *operands: Any) -> None:
    """Each operand is a pair of a type and a value."""
    with cgutils.if_unlikely(builder, test):
        types_, values = zip(*progress(builder), *operands, strict=True)
        symbol = "_".join(["srcdiff_stop", name, *map(str, types_)])
        params = (value.type for value in values)
        function, inner = subroutine(builder.module, symbol, VOID, *params)
        if inner:
            with holding_gil(context, inner) as python:
                call_stop(python, name, list(zip(types_, function.args, strict=True)))
            inner.ret_void()
        builder.call(function, values)
        context.call_conv.return_exc(builder)


def of_tests(tests: tuple[Any, ...]) -> Any:
    return types.none(types.StarArgTuple.from_types([types.boolean] * len(tests)))


@intrinsic(prefer_literal=True)
def raise_if(typing: Any, test: Any, name: Any, operands: Any) -> Any:
    """Raise what the Python function of this name does for the operands."""
    if not isinstance(name, types.StringLiteral):
        return None
    plain = types.Tuple.from_types(list(map(types.unliteral, operands)))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pairs = zip(plain, cgutils.unpack_tuple(builder, args[2], len(plain)), strict=True)
        stop_if(context, builder, args[0], name.literal_value, *pairs)

    return types.none(types.boolean, name, plain), generate


@intrinsic
def give_up_if(typing: Any, *tests: Any) -> Any:
    """Give up if all the tests hold. LLVM computes each only once those before it have held."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        *earlier, last = cgutils.unpack_tuple(builder, args[0])
        with ExitStack() as branches:
            for test in earlier:
                branches.enter_context(cgutils.if_unlikely(builder, test))
            stop_if(context, builder, last)

    return of_tests(tests), generate


@intrinsic
def doubt_if(typing: Any, *tests: Any) -> Any:
    """Set a flag for `give_up_if_doubted`. This needs no jump, so a loop still vectorises."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        doubt = slot(builder, "doubt", BIT(0))
        holds = reduce(builder.and_, cgutils.unpack_tuple(builder, args[0]))
        builder.store(builder.or_(builder.load(doubt), holds), doubt)

    return of_tests(tests), generate


@intrinsic_for(types.void())
def give_up_if_doubted(context: Any, builder: Any) -> None:
    doubt = slot(builder, "doubt", BIT(0))
    stop_if(context, builder, builder.load(doubt))
    # The flag is clear already, but the store lets LLVM see that the next loop starts afresh.
    builder.store(BIT(0), doubt)


@intrinsic_for(types.void())
def note_effect(context: Any, builder: Any) -> None:
    """Record a side effect, after which the call cannot be run again as Python."""
    Words(builder, crew_of(builder))[HAS_ACTED] = INT64(1)


@intrinsic_for(types.int64(types.float64))
def whole(context: Any, builder: Any, number: Any) -> Any:
    """`int(number)`."""
    above = builder.fcmp_unordered(">=", number, number.type(2.0**63))
    outside = builder.or_(above, builder.fcmp_ordered("<", number, number.type(-(2.0**63))))
    stop_if(context, builder, outside, "builtins.int", (types.float64, number))
    return builder.fptosi(number, INT64)


@register_model(Arriving)
class ArrivingModel(models.PrimitiveModel):
    def __init__(self, manager: Any, type_: Arriving) -> None:
        super().__init__(manager, type_, INT64)


@unbox(Arriving)
def unbox_or_give_up(type_: Arriving, value: Any, boxing: Any) -> Any:
    number = boxing.unbox(types.int64, value)
    with cgutils.if_unlikely(boxing.builder, number.is_error):
        boxing.pyapi.err_clear()
        call_stop(boxing.pyapi, "", progress(boxing.builder))
    return NativeValue(number.value, is_error=number.is_error)
