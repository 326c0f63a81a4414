"""How operations on the function's own lists become those of Numba's typed lists."""

from __future__ import annotations

import operator
from typing import Any

from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Const, Method, Op, Pack, Value, Var
from srcdiff.native.arrays.registry import integer, lowers, named, require
from srcdiff.native.formulas import Affine, ArrayBuilder, crossing, elements as e
from srcdiff.native.formulas.elements import Array, ListOf
from srcdiff.native.formulas.list_types import (
    APPEND,
    EXTEND,
    MAKING,
    PUTTING,
    TAKING,
    TO_LIST,
    WHOLE,
    is_list,
)
from srcdiff.native.lowering.environment import KnownLayout
from srcdiff.native.machine import containers


@lowers(*named(containers, "place_of add_key place_in_deque step_back trim_deque"))
def find_place(b: ArrayBuilder, *operands: Any) -> Affine:
    def plain(operand: Any) -> Value:
        if isinstance(operand, tuple):
            return walk.pack(*map(plain, operand))
        return operand if is_list(operand) else b.value(e.cast(operand, "int64"))

    b.perform(b.op.function, map(plain, operands), place := Var(e.INDEX, "place"))
    return Affine.of(place)


def acts_on_list(op: Op) -> bool:
    on_list = bool(op.args) and is_list(op.args[0]) and op.function in (*WHOLE, *PUTTING, *TAKING)
    return on_list or is_list(op.result)


def as_item(b: ArrayBuilder, value: Any, type_: ListOf) -> Value:
    """The arrays in a list are all contiguous, since Numba wants one type for them."""
    array, item = b.array(value), type_.item
    assert item.dtype
    if not item.is_array:
        return b.value(e.cast(array.element(), item.dtype))
    shape = KnownLayout(tuple(map(b.canonical, array.shape))).shape
    if shape and b.written.isdisjoint(item.regions):
        b.item_shapes.setdefault(type_, shape)
    if b.item_shapes.get(type_) == shape:
        return walk.pack(*b.elements_of(b.as_dtype(array, item.dtype), shape))
    if type_ in b.item_shapes:
        b.item_shapes[type_] = None
    if array.dtype != item.dtype or b.offset(array) is None:
        require(b.written.isdisjoint(item.regions))
        array = b.copy(array, item.dtype)
    return b.real(array)


def make_list(b: ArrayBuilder, source: Any, type_: ListOf) -> Any:
    if is_list(source):
        return source
    made = b.new_list(type_)
    if isinstance(source, Array):
        require(b.op.function != TO_LIST or source.rank == 1)
        b.reusable(source)
        with b.counting(source.shape[0]) as i:
            b.perform(APPEND, (made, as_item(b, source.row(i), type_)))
    else:
        require(isinstance(source, (list, tuple)))
        for value in source:
            b.perform(APPEND, (made, as_item(b, value, type_)))
    return made


def lower_list_operation(b: ArrayBuilder, *args: Any) -> Any:
    function, result = b.op.function, b.op.result
    type_ = next(var.type for var in walk.variables(result, *b.op.args) if is_list(var))
    assert isinstance(type_, ListOf)
    if function in (syntax.identity, list, TO_LIST) and not (args and is_list(args[0])):
        return make_list(b, args[0] if args else (), type_)
    require(function in (*WHOLE, *PUTTING, *TAKING, *MAKING))

    def plain(arg: Any) -> Value:
        if isinstance(arg, slice):
            bounds = arg.start, arg.stop, arg.step
            return Pack(slice, tuple(Const(None) if x is None else plain(x) for x in bounds))
        is_sequence = is_list(arg) or isinstance(arg, (list, tuple, Array))
        return make_list(b, arg, type_) if is_sequence else b.value(integer(arg))

    is_put = function in PUTTING and not isinstance(args[-2], slice)
    operands = [*map(plain, args[: len(args) - is_put])]
    operands += [as_item(b, args[-1], type_)] if is_put else []
    function = {operator.iadd: EXTEND, list: Method("copy")}.get(function, function)
    if not isinstance(result, Var) or function == EXTEND:
        b.perform(function, operands)
        return args[0]
    if function in TAKING and not is_list(result):
        b.perform(function, operands, target := b.item_target(type_, result.hint))
        return b.item_from(target, type_, result)
    made = Var(crossing.held_as(result.type) or type_, result.hint)
    b.perform(function, operands, made)
    if function is len:
        return b.natural(Affine.of(made))
    return e.normal(made) if walk.numeric(made) else made
