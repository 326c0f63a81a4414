"""Which lines run as Python inside loops, and which of them the user should be warned of."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from srcdiff.backend.loader import users_location
from srcdiff.errors import PythonLine, SrcdiffError
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Branch, Op, Repeated, Stmt
from srcdiff.native.formulas import refusals
from srcdiff.native.lowering import outlining
from srcdiff.runtime import language

#: A loop that raises has no more trips.
ENDING = (syntax.RAISE, language.refuse)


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
    """A loop that mostly calls Python is better off there, and so is one that sets things up."""
    slow = {op for ops in called if not outlining.is_routine(ops, in_loop=True) for op in ops}
    for stmt in block.body if slow else ():
        ops = list(walk.operations([stmt]))
        own = [op for op in ops if op in slow]
        if isinstance(stmt, Branch):
            for side in walk.blocks(stmt):
                refuse_slow_loops(side, called)
        elif own and isinstance(stmt, Repeated):
            if 4 * len(own) > 3 * len(ops) or not is_differentiated(stmt):
                raise refusals.cannot_compile(own[0])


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
    spans: dict[Stmt, list[Op]] = {ops[0]: ops for ops in called if ops[-1].function not in ENDING}
    for stmt, is_hot, is_certain in in_loops(block):
        if ops := spans.get(stmt):
            warns = is_hot and is_certain and not outlining.is_routine(ops, in_loop=True)
            yield line_for(refusals.cannot_compile(ops[-1]), warns)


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
