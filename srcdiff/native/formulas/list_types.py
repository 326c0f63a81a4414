"""Which lists a kernel can hold: those whose items are all numbers, or all arrays of one rank.

A list that the function makes gets the type `ListOf`, and one from outside is read as an array.
Any other list stays a Python object.
"""

from __future__ import annotations

import operator
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from srcdiff.externals.paths import Path
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Const, Effect, Function, Loop, Method, Op, Pack, Value, Var
from srcdiff.native.formulas import crossing, elements as e
from srcdiff.native.formulas.elements import ListOf
from srcdiff.native.machine import exits

APPEND, INSERT, POP, EXTEND, TO_LIST = map(Method, ("append", "insert", "pop", "extend", "tolist"))
#: The operations whose last operand becomes an item, and those whose result is one.
PUTTING, TAKING = (APPEND, INSERT, operator.setitem), (POP, operator.getitem)
#: Those that Numba has for whole lists, and that move no item in or out.
WHOLE: tuple[Any, ...] = (
    *(len, list, bool, operator.iadd, operator.add, operator.is_, operator.is_not),
    *(operator.delitem, EXTEND, Method("copy"), Method("reverse"), Method("clear")),
)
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


def is_stretch(op: Op) -> bool:
    """Whether an operation reads or writes a slice of a list, and not one item."""
    return any(getattr(getattr(x, "type", x), "cls", None) is slice for x in op.args[1:2])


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
    elif op.function in PUTTING and not is_stretch(op):
        yield first, getattr(op.args[-1], "type", t.UNKNOWN)
    elif op.function in TAKING and not is_stretch(op) and op.result:
        yield first, getattr(op.result, "type", t.UNKNOWN)


def type_lists(functions: list[Function]) -> None:
    """Give each list of the function's own the type of its items, if they all have one."""
    found: dict[t.Site, t.Type] = defaultdict(lambda: t.NEVER)
    found.update({site: t.UNKNOWN for var in functions[0].params for site in sites_of(var)})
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


def tuples_as_lists(block: Block, is_first: bool) -> None:
    """Hold the tuples of a run-time length as lists, if nothing can tell the difference."""
    tuples = {var for var in walk.definitions(block.body) if is_own_tuple(var)}
    if is_first and any(map(is_own_tuple, walk.free_variables(block))):
        return
    ops = [op for op in walk.operations(block.body) if tuples & {*walk.reads(op), op.result}]

    def is_alike(op: Op) -> bool:
        if op.function is operator.add:
            return tuples.issuperset(op.args)
        if op.function is operator.getitem:
            return op.args[0] in tuples and tuples.isdisjoint(walk.variables(op.args[1]))
        is_display = op.function is syntax.identity and isinstance(op.args[0], Pack)
        is_display = is_display and tuples.isdisjoint(walk.reads(op))
        is_saving = op.generated and op.function in (Method("push"), POP)
        return is_display or is_saving or op.function in (len, bool, list, tuple, deque)

    if not (tuples.isdisjoint(walk.variables(*block.yields)) and all(map(is_alike, ops))):
        return
    for var in tuples:
        assert isinstance(var.type, t.Ref)
        var.type = replace(var.type, cls=list)
    for op in (each for each in ops if each.result in tuples):
        op.function = list if op.function is tuple else op.function
        if op.function is syntax.identity and isinstance(display := op.args[0], Pack):
            op.args = (Pack(list, display.items),)


def is_own_sequence(var: Var) -> bool:
    type_ = var.type
    is_sequence = isinstance(type_, t.Ref) and type_.cls in (list, tuple)
    return is_sequence and not any(isinstance(site, Path) for site in getattr(type_, "sites", ()))


def is_own_tuple(var: Var) -> bool:
    return is_own_sequence(var) and getattr(var.type, "cls", None) is tuple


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
    try:
        return np.fromiter(items, dtype, len(items))
    except OverflowError:
        exits.stop()


def is_only_read(type_: t.Ref, block: Block) -> bool:
    return not any(
        op.effect is Effect.VISIBLE and not type_.sites.isdisjoint(getattr(var.type, "sites", ()))
        for op in walk.operations(block.body)
        for var in walk.variables(*op.args[:1])
    )


def is_list(value: Any) -> bool:
    return isinstance(value, Var) and isinstance(value.type, ListOf)
