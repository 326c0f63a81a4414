"""Which lines run as Python inside loops, and which of them the user should be warned of."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping

from srcdiff.backend.loader import users_location
from srcdiff.errors import PythonLine, SrcdiffError
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Branch, Op, Repeated, Stmt
from srcdiff.native.formulas import refusals
from srcdiff.native.formulas.elements import ListOf
from srcdiff.native.lowering import outlining
from srcdiff.runtime import language

#: A loop that raises has no more trips.
ENDING = (syntax.RAISE, language.refuse)
#: In Python's steps on numbers, each with its derivative: a kernel's call of Python, and NumPy's
#: work on an array or on an element.
CALL_COST, ARRAY_STEP, ELEMENT_STEP = 4, 20, 4
USUAL_TRIPS = 8


def is_active(type_: t.Type) -> bool:
    if isinstance(type_, t.TupleOf):
        return any(map(is_active, type_.items))
    return isinstance(type_, t.Numeric) and type_.active


def is_differentiated(loop: Stmt) -> bool:
    """Whether a loop has a part in the derivative, as opposed to setting something up."""
    return any(
        op.generated or op.comment or any(is_active(var.type) for var in walk.reads(op))
        for op in walk.operations([loop])
    )


def refuse_slow_loops(block: Block, called: list[list[Op]]) -> None:
    """A loop that keeps calling Python is better off there, and so is one that sets things up."""
    slow = [ops for ops in called if not outlining.is_routine(ops, in_loop=True)]
    gains = {op: 0.0 for ops in called for op in ops} | {ops[0]: -cost_of(ops) for ops in slow}
    for stmt in block.body if slow else ():
        own = [op for op in walk.operations([stmt]) if gains.get(op)]
        if isinstance(stmt, Branch):
            for side in walk.blocks(stmt):
                refuse_slow_loops(side, called)
        elif own and isinstance(stmt, Repeated):
            if gain_of(stmt.block, gains) < 0 or not is_differentiated(stmt):
                (ops,) = (ops for ops in slow if ops[0] is own[0])
                raise refusals.cannot_compile(outlining.subject_of(ops))


def cost_of(called: list[Op]) -> float:
    """Python needs an object for each array that it is handed, and a whole copy of each list."""
    handed = walk.free_variables(Block(list(called)))
    if any(isinstance(var.type, ListOf) for var in handed):
        return math.inf
    return CALL_COST * (1 + 2 * sum(bool(walk.numeric(x) and walk.regions(x)) for x in handed))


def gain_of(block: Block, gains: Mapping[Op, float]) -> float:
    """Roughly what machine code saves in one run of a block, in Python's steps on numbers."""
    total = 0.0
    for stmt in block.body:
        if isinstance(stmt, Op):
            makes_array = any((x := walk.numeric(var)) and x.rank for var in walk.results(stmt))
            has_array = walk.regions(*filter(walk.numeric, walk.reads(stmt)))
            total += gains.get(
                stmt, ARRAY_STEP if makes_array else ELEMENT_STEP if has_array else 1
            )
        else:
            inner = sum(gain_of(each, gains) for each in walk.blocks(stmt))
            total += 1 + inner * (0.5 if isinstance(stmt, Branch) else USUAL_TRIPS)
    return total


def in_loops(
    block: Block, is_hot: bool | None = None, is_certain: bool = False
) -> Iterator[tuple[Stmt, bool, bool]]:
    """Each loop and all in it, with whether it is differentiated and whether every trip runs it."""
    for stmt in block.body:
        is_loop = isinstance(stmt, Repeated)
        own = is_hot or is_differentiated(stmt) if is_loop else is_hot
        if own is not None:
            yield stmt, own, is_certain
        for inner in walk.blocks(stmt):
            yield from in_loops(inner, own, is_loop)


def line_for(error: SrcdiffError, warns: bool) -> PythonLine:
    return PythonLine(error.where, f"{error.cause} {error.advice}", warns)


def called_by_kernel(block: Block, called: list[list[Op]]) -> Iterator[PythonLine]:
    repeated = (ops for ops in called if not any(op.once_each for op in ops))
    spans: dict[Stmt, list[Op]] = {x[0]: x for x in repeated if x[-1].function not in ENDING}
    for stmt, is_hot, is_certain in in_loops(block):
        if ops := spans.get(stmt):
            warns = is_hot and is_certain and not outlining.is_routine(ops, in_loop=True)
            yield line_for(refusals.cannot_compile(outlining.subject_of(ops)), warns)


def left_to_python(block: Block, reasons: Mapping[Stmt, SrcdiffError]) -> Iterator[PythonLine]:
    """What keeps a whole loop out of a kernel comes first, and the heap's operations last."""
    found = [(stmt, is_hot) for stmt, is_hot, _ in in_loops(block) if stmt in reasons]
    for stmt, is_hot in sorted(found, key=lambda x: (isinstance(x[0], Op), is_bookkeeping(x[0]))):
        if reasons[stmt].where:
            yield line_for(reasons[stmt], is_hot)


def is_bookkeeping(stmt: Stmt) -> bool:
    return isinstance(stmt, Op) and refusals.uses_heap(stmt) and not refusals.is_dynamic(stmt)


def distinct(lines: Iterable[PythonLine]) -> tuple[PythonLine, ...]:
    """One for each line of the user's, those with a warning first."""
    found: dict[object, PythonLine] = {}
    for line in sorted(lines, key=lambda line: not line.warns):
        where = line.where and users_location(line.where)
        found.setdefault(where and (where.filename, where.line), line)
    return tuple(found.values())
