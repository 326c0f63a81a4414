"""Lists of numbers or of arrays. Those that the function makes become Numba's typed lists."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from srcdiff.ir import syntax, walk
from srcdiff.ir import types as t
from srcdiff.ir.nodes import Block, Const, Effect, Function, Loop, Method, Op, Pack, Value, Var
from srcdiff.native import crossing
from srcdiff.native import elements as e
from srcdiff.native.affine import Affine
from srcdiff.native.builder import Builder
from srcdiff.native.elements import AXES, Array, ListOf
from srcdiff.native.table import integer, require
from srcdiff.specialize.paths import Path

APPEND, INSERT, POP, EXTEND, TO_LIST = map(Method, ("append", "insert", "pop", "extend", "tolist"))
#: The operations whose last operand becomes an item, and those whose result is one.
PUTTING, TAKING = (APPEND, INSERT, operator.setitem), (POP, operator.getitem)
#: Those that Numba has for whole lists, and that move no item in or out.
WHOLE: tuple[Any, ...] = (
    len,
    EXTEND,
    operator.iadd,
    operator.add,
    operator.is_,
    operator.is_not,
    operator.delitem,
)
WHOLE += (Method("copy"), Method("reverse"), Method("clear"), list, bool)
MAKING = (syntax.identity, operator.mul, list, TO_LIST)


def sites_of(value: Value | None) -> frozenset[t.Site]:
    type_ = value.type if isinstance(value, Var) else None
    return type_.sites if isinstance(type_, t.Ref) and type_.cls is list else frozenset()


def all_variables(functions: list[Function]) -> Iterator[Var]:
    for function in functions:
        yield from (*function.params, *walk.definitions(function.block.body))


def row_type(type_: t.Type) -> t.Type:
    held = crossing.held_as(type_)
    if not (held and held.dtype and held.rank):
        return t.UNKNOWN
    return replace(held, rank=held.rank - 1) if held.rank > 1 else e.scalar_type(held.dtype)


def item_types(op: Op) -> Iterator[tuple[Value | None, t.Type]]:
    """The lists that an operation shows to hold items of some type."""
    first: Any = op.args[0] if op.args else None
    if op.boundary:
        yield from ((var, t.UNKNOWN) for var in walk.results(op))
    elif sites_of(op.result) and op.function in MAKING:
        for pack in (arg for arg in op.args if isinstance(arg, Pack)):
            yield from ((op.result, getattr(item, "type", t.UNKNOWN)) for item in pack.items)
        if op.function in (list, TO_LIST) and walk.numeric(first):
            yield op.result, row_type(first.type)
    elif op.function in PUTTING and not sites_of(op.args[-1]):
        yield first, getattr(op.args[-1], "type", t.UNKNOWN)
    elif op.function in TAKING and not sites_of(op.result) and op.result:
        yield first, getattr(op.result, "type", t.UNKNOWN)


def type_lists(functions: list[Function]) -> None:
    """Give each list of the function's own the type of its items, if they all have one."""
    found: dict[t.Site, t.Type] = defaultdict(lambda: t.NEVER)
    linked = [sites for var in all_variables(functions) if (sites := sites_of(var))]
    for stmt in (s for function in functions for s in walk.statements(function.block.body)):
        if isinstance(stmt, Op):
            for owner, item in item_types(stmt):
                found.update({site: t.join(found[site], item) for site in sites_of(owner)})
            if stmt.function in (*WHOLE, *PUTTING, *TAKING, *MAKING):
                linked.append(frozenset().union(*map(sites_of, (*stmt.args, stmt.result))))
        elif isinstance(stmt, Loop):
            item = getattr(stmt.target, "type", t.UNKNOWN)
            found.update({site: t.join(found[site], item) for site in sites_of(stmt.iterable)})
    found.update({site: t.UNKNOWN for sites in linked for site in sites if isinstance(site, Path)})
    before = None
    while before != found:
        before = dict(found)
        for sites in linked:
            found.update(dict.fromkeys(sites, t.join_all(found[site] for site in sites)))
    for var in all_variables(functions):
        held = crossing.held_as(t.join_all(found[site] for site in sites_of(var)))
        if held and not getattr(var.type, "optional", True):
            var.type = ListOf(held)


def tabulate_inputs(function: Function) -> None:
    """Read a list or tuple of numbers from outside through an array, where a loop indexes it."""
    body = function.block.body
    nested = [op for stmt in body if not isinstance(stmt, Op) for op in walk.operations([stmt])]
    inputs = [var for s in body if isinstance(s, Op) and s.boundary for var in walk.results(s)]
    for var in (*function.params, *inputs):
        if not (isinstance(var.type, t.Ref) and var.type.cls in (list, tuple)):
            continue
        reads = [
            op for op in nested if op.function in (operator.getitem, len) and op.args[0] is var
        ]
        items = (getattr(op.result, "type", t.UNKNOWN) for op in reads if op.function is not len)
        held = crossing.held_as(t.join_all(items))
        if held and held.dtype and not held.is_array and is_only_read(var.type, function.block):
            table = Var(e.array_type(held.dtype, 1, frozenset({object()})), var.hint, named=True)
            operands = var, Const(np.dtype(held.dtype).type)
            made = Op(tabulated, operands, {}, table, Effect.STATEFUL, boundary=True)
            defining = (i + 1 for i, stmt in enumerate(body) if var in walk.results(stmt))
            body.insert(next(defining, 0), made)
            for op in reads:
                op.args = table, *op.args[1:]


def tabulated(items: Any, dtype: Any) -> Any:
    return np.fromiter(items, dtype, len(items))


def is_only_read(type_: t.Ref, block: Block) -> bool:
    return not any(
        op.effect is Effect.VISIBLE and not type_.sites.isdisjoint(getattr(var.type, "sites", ()))
        for op in walk.operations(block.body)
        for var in walk.variables(*op.args[:1])
    )


def is_list(value: Any) -> bool:
    return isinstance(value, Var) and isinstance(value.type, ListOf)


def acts_on_list(op: Op) -> bool:
    on_list = bool(op.args) and is_list(op.args[0]) and op.function in (*WHOLE, *PUTTING, *TAKING)
    return on_list or is_list(op.result)


def as_item(b: Builder, value: Any, item: t.Numeric) -> Value:
    """The arrays in a list are all contiguous, since Numba wants one type for them."""
    array = b.array(value)
    assert item.dtype
    if not item.is_array:
        return b.value(e.cast(array.element(), item.dtype))
    if array.dtype != item.dtype or b.offset(array) is None:
        require(b.written.isdisjoint(item.regions))
        array = b.copy(array, item.dtype)
    return b.real(array)


def make_list(b: Builder, source: Any, type_: ListOf) -> Any:
    if is_list(source):
        return source
    made = b.new_list(type_)
    if isinstance(source, Array):
        require(b.op.function != TO_LIST or source.rank == 1)
        b.reusable(source)
        with b.counting(source.shape[0]) as i:
            row = source.view(source.shape[1:], [i, *AXES[: source.rank - 1]])
            b.perform(APPEND, (made, as_item(b, row, type_.item)))
    else:
        require(isinstance(source, (list, tuple)))
        for value in source:
            b.perform(APPEND, (made, as_item(b, value, type_.item)))
    return made


def lower_list_operation(b: Builder, *args: Any) -> Any:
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
    operands += [as_item(b, args[-1], type_.item)] if is_put else []
    function = {operator.iadd: EXTEND, list: Method("copy")}.get(function, function)
    if not isinstance(result, Var) or function == EXTEND:
        b.perform(function, operands)
        return args[0]
    is_item = function in TAKING and not is_list(result)
    made = Var(type_.item if is_item else crossing.held_as(result.type) or type_, result.hint)
    b.perform(function, operands, made)
    if function is len:
        return b.natural(Affine.of(made))
    if walk.regions(made):
        return b.adopt(made, result, dense=True)
    return e.normal(made) if walk.numeric(made) else made
