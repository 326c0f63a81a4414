"""Take for a constant the maximum that a softmax subtracts only to keep `exp` from overflowing.

Suppose that such a maximum grew by `c`. What is computed from it would gain a multiple of `c`, or
be multiplied by a power of `exp(c)`. If every such change cancels before it reaches anything else,
the function does not depend on the maximum, and the derivative need not go through it.
"""

from __future__ import annotations

import operator
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Op, Role, Value, Var
from srcdiff.ops import record_of

EXTREMES = (np.max, np.amax, np.min, np.amin)
SIGNS = {operator.add: 1, operator.sub: -1, operator.mul: 1, operator.truediv: -1}


@dataclass(frozen=True)
class Change:
    """A value gains `times * c`, or if it `is_factor` is multiplied by `exp(times * c)`."""

    times: int
    is_factor: bool
    #: The axes of the value along which those of `c` lie, counted from the end.
    axes: tuple[int, ...]
    #: A number that `c` has been divided by, such as a temperature.
    divisor: Hashable = None


#: For a change that cannot be described so.
LOST = Change(0, True, (0,))


def freeze_stabilisers(block: Block) -> None:
    ops = list(walk.operations(block.body))
    extremes = [op for op in ops if op.role is Role.RULE and op.function in EXTREMES]
    if not (extremes and any(op.function is np.exp for op in ops)):
        return
    passed_on = set(walk.variables(*block.yields))
    for stmt in walk.statements(block.body):
        passed_on.update(walk.variables(*(value for _, value in walk.edges(stmt))))
        passed_on.update(() if isinstance(stmt, Op) else walk.reads(stmt))
    for op in extremes:
        if isinstance(op.result, Var) and cancels(op, op.result, ops[ops.index(op) :], passed_on):
            op.role = Role.PLAIN
            op.result.type = replace(op.result.type, active=False)  # type: ignore[type-var]


def cancels(extreme: Op, result: Var, ops: list[Op], passed_on: set[Var]) -> bool:
    number, reduced = walk.numeric(result), reduction(extreme)
    if not (number and number.rank is not None and reduced) or number.may_be_complex:
        return False
    axes = tuple(x for x in range(-number.rank, 0) if not (reduced[1] and x in reduced[0]))
    changes = {result: Change(1, False, axes)}
    for op in ops:
        if changes.keys().isdisjoint(walk.reads(op)):
            continue
        if op.role is Role.PLAIN and not op.writes and all(map(is_constant, walk.results(op))):
            continue
        change = followed(op, changes) if op.role is Role.RULE else LOST
        if change is LOST or not isinstance(op.result, Var):
            return False
        changes |= {op.result: change} if change.times else {}
    return passed_on.isdisjoint(changes)


def is_constant(var: Var) -> bool:
    number = walk.numeric(var)
    return bool(number and not number.active)


def reduction(op: Op) -> tuple[set[int], bool] | None:
    """The axes that a call reduces, counted from the end, and whether it keeps them."""
    rank = getattr(walk.numeric(op.args[0]), "rank", None)
    given = dict(zip(("axis",), op.args[1:], strict=False)) | op.kwargs
    known: dict[str, Any] = {name: walk.constant(value) for name, value in given.items()}
    if not rank or op.args[2:] or known.keys() - {"axis", "keepdims"} or not all(known.values()):
        return None
    (axis,), (keeps,) = known.get("axis", (None,)), known.get("keepdims", (False,))
    axes = range(rank) if axis is None else axis if type(axis) is tuple else (axis,)
    return {each % rank - rank for each in axes}, bool(keeps)


def followed(op: Op, changes: dict[Var, Change]) -> Change:
    """How a result changes, given how the operands do."""
    function, result = record_of(op.function).means or op.function, walk.numeric(op.result)
    first, *others = (changes.get(arg) if isinstance(arg, Var) else None for arg in op.args)
    loose = (x for x in (*op.args, *op.kwargs.values()) if not (type(x) is Var and x in op.args))
    if not result or result.may_be_complex or changes.keys() & walk.variables(*loose):
        return LOST
    if function in SIGNS and not op.kwargs and len(others) == 1:
        return rescaled(function, op, changes) or combined(function, first, others[0])
    if first is None or any(others):
        return LOST
    if function in (np.sum, np.mean) and first.is_factor and (reduced := reduction(op)):
        gone = set() if reduced[1] else reduced[0]
        axes = tuple(axis + sum(each > axis for each in gone) for axis in first.axes)
        return replace(first, axes=axes) if reduced[0].isdisjoint(first.axes) else LOST
    if function is operator.getitem:
        return with_new_axes(first, op.args[0], op.args[1])
    if op.kwargs or others:
        return LOST
    if function is (np.log if first.is_factor else np.exp):
        return replace(first, is_factor=not first.is_factor)
    return LOST


def rescaled(function: Any, op: Op, changes: dict[Var, Change]) -> Change | None:
    """For a division by a number that does not change, and for the product that undoes it."""
    for operand, other in (op.args, op.args[::-1]):
        change, number = isinstance(operand, Var) and changes.get(operand), walk.numeric(other)
        if change and not change.is_factor and other not in changes and number and number.is_scalar:
            if function is operator.truediv and operand is op.args[0] and change.divisor is None:
                return replace(change, divisor=walk.fingerprint(other))
            if function is operator.mul and change.divisor == walk.fingerprint(other):
                return replace(change, divisor=None)
    return None


def combined(function: Any, first: Change | None, second: Change | None) -> Change:
    given = [each for each in (first, second) if each]
    is_product = function in (operator.mul, operator.truediv)
    kinds = {(each.is_factor, each.axes, each.divisor) for each in given}
    if len(kinds) > 1 or given[0].is_factor != is_product:
        return LOST
    times = (first.times if first else 0) + SIGNS[function] * (second.times if second else 0)
    return replace(given[0], times=times)


def with_new_axes(change: Change, array: Value, index: Value) -> Change:
    """For an index such as `[:, None]`, which names every axis."""
    known = walk.constant(index)
    items = known[0] if known and type(known[0]) is tuple else ()
    places = [place - len(items) for place, item in enumerate(items) if item == slice(None)]
    is_whole = len(places) == getattr(walk.numeric(array), "rank", None)
    if not (items and is_whole and len(places) + items.count(None) == len(items)):
        return LOST
    return replace(change, axes=tuple(places[axis] for axis in change.axes))
