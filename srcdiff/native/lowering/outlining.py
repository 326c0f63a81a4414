"""Outline the statements that a kernel cannot compile into Python functions, which it calls.

A *routine* call is one that a loop would not speed up: a library function on whole arrays, a random
draw, printing and raising. Any other in a loop makes compiled code slow, and the user is told.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numba import types

from srcdiff.backend.naming import identifier
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Const, Effect, Function, Method, Op, Stmt, Value, Var
from srcdiff.native.formulas import codes, crossing
from srcdiff.native.formulas.elements import ListOf
from srcdiff.native.formulas.refusals import cannot_compile, cannot_hold
from srcdiff.native.formulas.scalar_builder import alone_or_tuple
from srcdiff.native.machine.bridge import Borrowed
from srcdiff.ops import LOGGING, library
from srcdiff.runtime import arguments, language
from srcdiff.transform.reverse.saving import STACK

#: These print, raise, or make the text for either.
TEXT: tuple[Any, ...] = (
    *(print, format, str, repr, language.join_text),
    *(syntax.RAISE, language.refuse, arguments.require_scalar),
)
#: Outside loops these cost little.
LOOKUPS: tuple[Any, ...] = (
    *(getattr, setattr, operator.getitem, operator.setitem, operator.contains, len),
    *(syntax.identity, operator.is_, operator.is_not, isinstance, bool, slice),
)


@dataclass(frozen=True)
class Outlined:
    """A Python function that takes the components of `inputs`, and gives those of `outputs`."""

    function: Function
    inputs: list[Var]
    outputs: list[Var]
    type: Borrowed


def only_shows(op: Op) -> bool:
    """Whether an operation prints, logs or raises, so that a copy of an operand does as well."""
    is_exception = isinstance(op.function, type) and issubclass(op.function, BaseException)
    return is_exception or op.function in (*TEXT, *LOGGING)


def is_draw(op: Op) -> bool:
    receiver = getattr(op.args[0], "type", None) if isinstance(op.function, Method) else None
    is_method = isinstance(receiver, t.Opaque) and issubclass(receiver.cls, library.GENERATORS)
    return is_method or library.is_random(op.function)


def is_always_allowed(op: Op) -> bool:
    return only_shows(op) or is_draw(op)


def check_allowed(ops: Sequence[Op]) -> None:
    for op in ops:
        # Python gets a copy of a kernel's list, and cannot give one back.
        changed = op.args if op.effect is Effect.VISIBLE and not only_shows(op) else ()
        if any(isinstance(var.type, ListOf) for var in walk.variables(op.result, *changed)):
            raise cannot_compile(op)


def is_routine(ops: Sequence[Op], in_loop: bool) -> bool:
    if any(op.once_each for op in ops):
        return True
    ops = [op for op in ops if op.function not in codes.CONVERSIONS] or ops
    if is_always_allowed(ops[-1]) and all(
        op.effect is not Effect.VISIBLE or is_always_allowed(op) for op in ops
    ):
        return True
    for op in ops:
        values = [*walk.reads(op), *walk.results(op)]
        is_library = library.is_numerical(op.function) or op.function in syntax.ADDITIONS
        on_arrays = any((n := walk.numeric(var)) and n.rank != 0 for var in values)
        if op.function in (operator.getitem, operator.setitem):
            on_arrays &= crossing.is_all_native(op)
        is_cheap = not in_loop and (is_library or op.function in LOOKUPS)
        if not (is_always_allowed(op) or (is_library and on_arrays) or is_cheap):
            return False
    return True


def subject_of(ops: Sequence[Op]) -> Op:
    """The operation that the others of a span are there for."""
    return next((op for op in reversed(ops) if op.function not in codes.CONVERSIONS), ops[-1])


def viewable(ops: Sequence[Op], inputs: list[Var]) -> t.Regions:
    """The memory that the results may be views of. An object may give out any that it holds."""
    from_objects = (op.result for op in ops if not all(map(crossing.is_native, walk.reads(op))))
    held = (each for each in from_objects if not is_always_allowed(ops[-1]))
    return walk.regions(*inputs, *held)


def span_from(body: list[Stmt], start: int, uses: dict[Var, int]) -> list[Op]:
    """The statements from `start` to the last use of whatever only Python can hold."""
    ops: list[Op] = []
    open_uses: dict[Var, int] = {}
    for stmt in body[start:]:
        if not isinstance(stmt, Op):
            break
        ops.append(stmt)
        for var in walk.reads(stmt):
            if var in open_uses:
                open_uses[var] -= 1
        open_uses |= {var: uses[var] for var in walk.results(stmt) if not crossing.is_native(var)}
        if not any(open_uses.values()):
            return ops
    var = next(var for var, count in open_uses.items() if count)
    raise cannot_hold(var, next(op for op in ops if var in walk.results(op)))


def outline(ops: list[Op], uses: dict[Var, int], written: t.Regions) -> Outlined:
    block = Block([replace(op, comment="") for op in ops])
    inputs, inside = walk.free_variables(block), walk.count_uses(block)
    outputs = [var for op in ops for var in walk.results(op) if uses[var] > inside[var]]
    params: list[Var] = []
    start: list[Stmt] = []
    mapping: dict[Var, Value] = {}
    for var in inputs:
        if var.type == STACK:
            raise cannot_compile(ops[0])
        if crossing.is_native(var):
            parts, mapping[var] = crossing.from_kernel(var, start)
            params += parts
        else:
            params.append(var)
    walk.substitute(block, mapping)
    block.body[:0] = start
    results, result_types = [], []
    for part in (part for var in outputs for part in crossing.take_apart(var, block.body)):
        held = crossing.held_as(part.type)
        assert held and held.rank is not None
        # A view has to stay one if its memory is written.
        is_view = bool(walk.regions(part) & viewable(ops, inputs) & written)
        result_types.append(crossing.numba_type(held, "A" if is_view else "C"))
        form = [Const(np.dtype(held.dtype).type), Const(held.rank), *[Const("K")] * is_view]
        if held.is_array:
            part = crossing.host_op(block.body, crossing.kernel_array, part, *form, like=part)
        results.append(part)
    for stmt in block.body:
        stmt.where = stmt.where or ops[-1].where
    block.yields = [alone_or_tuple(results) if results else Const(None)]
    result: Any = result_types[0] if len(results) == 1 else types.Tuple(result_types)
    last = subject_of(ops).function
    stem = library.name_of(last) or getattr(last, "name", "")
    function = Function(identifier(f"call_{stem}"), params, block, where=ops[0].where)
    return Outlined(function, inputs, outputs, Borrowed(result if results else types.none))
