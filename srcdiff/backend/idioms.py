"""Give the core's elementary steps back the shape that they had in the user's function.

The specialiser turns an unpacking into a check and some indexing, and a loop over arrays into one
over positions. Kernels want them so. A reader does not.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from srcdiff.analysis.lists import APPEND
from srcdiff.backend.vectors import write_out_vectors
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import (
    TRUE,
    Block,
    Branch,
    Const,
    Dim,
    Effect,
    Loop,
    Op,
    Pack,
    Stmt,
    Value,
    Var,
)
from srcdiff.ops import shapes
from srcdiff.runtime import arrays
from srcdiff.runtime.language import UNEQUAL_LENGTHS, WRONG_COUNT


def restore_idioms(block: Block) -> None:
    measure_latest_arrays(block.body)
    known = checked_lengths(block)
    Idioms(block).visit(block)
    write_out_vectors(block, known)
    for op in walk.operations(stmt for stmt in block.body if not isinstance(stmt, Op)):
        if op.function is np.broadcast_to and may_fit(op):
            op.function = arrays.spread


def checked_lengths(block: Block) -> dict[Dim, int]:
    """The lengths of the arrays that every call unpacks."""
    known: dict[Dim, int] = {}
    for stmt in block.body:
        if isinstance(stmt, Branch) and (failure_of(stmt) or "").startswith(WRONG_COUNT):
            test = walk.origin(stmt.condition, operator.ne)
            if test and isinstance(count := test.args[1], Const):
                known[shapes.length(test.args[0])] = count.value
    return known


def measure_latest_arrays(body: list[Stmt]) -> None:
    """After a loop, read lengths off its results, so that `x` need not be kept beside a new `x`."""
    latest: dict[Var, Value] = {}
    for stmt in body:
        if isinstance(stmt, Loop):
            pairs = zip(stmt.inits, stmt.results, strict=True)
            alike = ((old, new) for old, new in pairs if shapes.shape_of(old) == new.shape)
            latest = {old: new for old, new in alike if isinstance(old, Var) and new.named}
        elif isinstance(stmt, Op) and stmt.function is syntax.dimension and stmt.generated:
            walk.replace_reads(stmt, latest)


def is_quiet(stmt: Stmt) -> bool:
    """Whether a statement leaves every array and container of the user's as it is."""
    if not isinstance(stmt, Op):
        return failure_of(stmt) is not None
    is_ours = stmt.generated and getattr(stmt.function, "name", "") == "push"
    return not stmt.writes and (stmt.effect is not Effect.VISIBLE or is_ours)


def failure_of(stmt: Stmt) -> str | None:
    """The message, if all that a statement does is to raise a `ValueError` on some condition."""
    match stmt:
        case Branch(_, Block([Op(kind, (Const(str(text)),)), Op(syntax.RAISE)]), Block([]), []):
            return text if kind is ValueError else None
    return None


def may_fit(broadcast: Op) -> bool:
    """Whether a derivative that is broadcast may well have the shape already."""
    given, made = walk.numeric(broadcast.args[0]), walk.numeric(broadcast.result)
    if not (broadcast.generated and given and made) or broadcast.kwargs:
        return False
    is_alike = None in (given.rank, made.rank) or given.rank == made.rank
    return is_alike and not walk.is_tensor(broadcast.result)


def is_sequence(value: Value) -> bool:
    """Whether iterating over a value certainly gives what indexing it does."""
    type_ = value.type if isinstance(value, Var) else None
    if isinstance(type_, t.Numeric):
        return type_.is_array and not walk.is_tensor(value)
    return isinstance(type_, t.Ref) and type_.cls in (list, tuple)


class Idioms:
    def __init__(self, block: Block) -> None:
        self.uses = Counter[Any](walk.count_uses(block))
        self.makers: dict[Any, Op] = {op.result: op for op in walk.operations(block.body)}
        self.gone: set[Stmt] = set()
        self.headers: dict[Stmt, list[Op]] = {}

    def made_by(self, value: Value | None, *functions: object) -> Op | None:
        op = self.makers.get(value) if isinstance(value, Var) else None
        return op if op and any(op.function is each for each in functions) else None

    def drop(self, stmt: Stmt) -> None:
        """Remove a statement, and the lengths and tests that only it has read."""
        self.gone.add(stmt)
        for var in walk.reads(stmt):
            self.uses[var] -= 1
            op = self.made_by(var, operator.ne, len, syntax.dimension, range, min)
            if op and not self.uses[var]:
                self.drop(op)

    def visit(self, block: Block) -> None:
        body = block.body
        for position, stmt in enumerate(body):
            for inner in walk.blocks(stmt):
                self.visit(inner)
            if isinstance(stmt, Loop) and stmt.over_items:
                self.loop_over_items(stmt, body, position)
            elif isinstance(stmt, Branch) and (failure_of(stmt) or "").startswith(WRONG_COUNT):
                self.unpack(stmt, body, position)
            elif isinstance(stmt, Op) and stmt.function is operator.getitem:
                self.unpack_argument(stmt, body, position)
            elif isinstance(stmt, Op) and stmt.function is operator.setitem and stmt.generated:
                self.update_item(stmt, body[max(position - 2, 0) : position])
        kept = (part for stmt in body if stmt not in self.gone for part in self.with_header(stmt))
        block.body = list(with_displays(self.nested(list(kept))))

    def measured(self, length: Value) -> Value | None:
        """The sequence whose length an integer is."""
        op = self.made_by(length, len, syntax.dimension)
        is_first_axis = op and (op.function is len or walk.constant(op.args[1]) == (0,))
        return op.args[0] if op and is_first_axis and is_sequence(op.args[0]) else None

    def unpack(self, check: Branch, body: list[Stmt], position: int) -> None:
        """`a, b = x`."""
        test = self.made_by(check.condition, operator.ne)
        whole = test and self.measured(test.args[0])
        if not (test and whole and check.where and isinstance(count := test.args[1], Const)):
            return
        row = self.made_by(whole, operator.getitem)
        parts: list[Value | None] = [None] * count.value
        line = check.where.line
        is_near = (s.where and s.where.line == line and is_quiet(s) for s in body[position:])
        near = body[position : position + sum(1 for _ in takewhile(bool, is_near))]
        for op in near:
            if not (isinstance(op, Op) and op.function is operator.getitem) or op in self.gone:
                continue
            index: Any = (walk.constant(op.args[1]) or (None,))[0]
            # `x[0][1]` has become `x[0, 1]`.
            if row and op.args[0] is row.args[0] and type(index) is tuple and len(index) == 2:
                index = index[1] if (index[0],) == walk.constant(row.args[1]) else None
            elif op.args[0] is not whole:
                continue
            if type(index) is int and 0 <= index < len(parts) and not parts[index]:
                parts[index] = op.result
                self.drop(op)
        self.uses[whole] += 1
        self.drop(check)
        target = walk.pack(*(part or Var(t.UNKNOWN) for part in parts))
        body[position] = Op(
            syntax.identity, (whole,), {}, target, Effect.VISIBLE, where=check.where
        )

    def unpack_argument(self, first: Op, body: list[Stmt], position: int) -> None:
        """The same for a tuple from outside, whose length a guard has checked."""
        whole = first.args[0]
        if not (isinstance(whole, Var) and whole.type is t.UNKNOWN and whole.shape):
            return
        reads = [op for op in body[position:] if isinstance(op, Op) and op not in self.gone]
        reads = [op for op in reads if op.function is operator.getitem and op.args[0] is whole]
        parts = {walk.constant(op.args[1]): op.result for op in reads}
        count: Any = whole.shape[0].symbol
        found = [parts.get((place,)) for place in range(count)]
        if first not in self.gone and count / 2 < len(reads) == sum(map(bool, found)) > 1:
            self.gone.update(reads)
            target = walk.pack(*(part or Var(t.UNKNOWN) for part in found))
            body[position] = Op(syntax.identity, (whole,), {}, target, where=first.where)

    def nested(self, body: list[Stmt]) -> list[Stmt]:
        """`(a, b), c = x`, for two unpackings in a row."""
        kept: list[Stmt] = []
        for stmt in body:
            outer = kept[-1] if kept else None
            if is_unpacking(stmt) and is_unpacking(outer) and isinstance(stmt, Op):
                assert isinstance(outer, Op) and outer.result and stmt.result
                if (part := stmt.args[0]) in walk.results(outer) and self.uses[part] == 1:
                    outer.result = walk.replaced(outer.result, {part: stmt.result})
                    continue
            kept.append(stmt)
        return kept

    def loop_over_items(self, loop: Loop, body: list[Stmt], position: int) -> None:
        """`for x in xs`, with `zip` and `enumerate` as needed."""
        counter, index = self.made_by(loop.iterable, range), loop.target
        fixed = loop.iterable.value if isinstance(loop.iterable, Const) else None
        if counter and len(counter.args) == 1:
            least = self.made_by(counter.args[0], min)
            lengths = least.args if least else counter.args
        elif isinstance(fixed, range) and fixed == range(len(fixed)):
            lengths = (Const(len(fixed)),)
        else:
            return
        leading = (op for op in takewhile(is_quiet, loop.block.body) if isinstance(op, Op))
        local = {*walk.definitions(loop.block.body), *loop.params}
        reads = [op for op in leading if op.function is operator.getitem and op.args[1] is index]
        reads = [op for op in reads if op.args[0] not in local and is_sequence(op.args[0])]
        chosen: list[Op] = []
        for length in lengths:
            fitting = (op for op in reads if op not in chosen and self.is_as_long(op, length))
            if not (found := next(fitting, None)):
                return
            chosen.append(found)
        checks = self.length_checks(body[:position], lengths) if not loop.stop else []
        loop.block.body = [stmt for stmt in loop.block.body if stmt not in chosen]
        source, items = chosen[0].args[0], [op.result or Var(t.UNKNOWN) for op in chosen]
        loop.target, header = items[0], []
        if len(chosen) > 1:
            sources, strict = tuple(op.args[0] for op in chosen), {"strict": TRUE} if checks else {}
            header.append(Op(zip, sources, dict(strict), source := Var(t.UNKNOWN), Effect.STATEFUL))
            loop.target = walk.pack(*items)
        if self.uses[index] > len(chosen):
            header.append(Op(enumerate, (source,), {}, source := Var(t.UNKNOWN), Effect.STATEFUL))
            loop.target = walk.pack(index, loop.target)
        if counter and self.uses[loop.iterable] == 1:
            self.drop(counter)
        for check in checks:
            self.drop(check)
        loop.iterable = source
        self.headers[loop] = [replace(op, where=loop.where) for op in header]

    def with_header(self, stmt: Stmt) -> list[Stmt]:
        return [*self.headers.pop(stmt, ()), stmt]

    def is_as_long(self, read: Op, length: Value) -> bool:
        shape = shapes.shape_of(read.args[0]) or ()
        return self.measured(length) is read.args[0] or shape[:1] == (shapes.length(length),)

    def length_checks(self, before: list[Stmt], lengths: tuple[Value, ...]) -> list[Stmt]:
        """Those of a strict `zip`, if they compare just these lengths."""
        near = takewhile(is_quiet, reversed(before))
        checks = [s for s in near if isinstance(s, Branch) and failure_of(s) == UNEQUAL_LENGTHS]
        tests = [self.made_by(check.condition, operator.ne) for check in checks]
        compared = {walk.fingerprint(arg) for test in tests if test for arg in test.args}
        is_whole = all(tests) and compared == set(map(walk.fingerprint, lengths))
        return list(checks) if is_whole and len(checks) == len(lengths) - 1 else []

    def update_item(self, store: Op, before: list[Stmt]) -> None:
        """`totals[i] += share`, for a list of numbers."""
        owner, index, value = store.args
        total = self.made_by(value, operator.add, operator.sub)
        old = total and self.made_by(total.args[0], operator.getitem)
        number = walk.numeric(old.result) if old else None
        if not (total and old and number and number.is_scalar) or walk.numeric(owner):
            return
        is_same = old.args[0] is owner and walk.same(old.args[1], index)
        if is_same and before == [old, total] and self.uses[value] == self.uses[old.result] == 1:
            store.function, store.args = (
                syntax.AS_UPDATE[total.function],
                (*old.args, total.args[1]),
            )
            self.gone.update(before)


def is_unpacking(stmt: Stmt | None) -> bool:
    return isinstance(stmt, Op) and stmt.function is syntax.identity and type(stmt.result) is Pack


def with_displays(body: list[Stmt]) -> Iterator[Stmt]:
    """Make an empty list or dict where it is first used, with the items that it gets at once."""
    waiting: dict[Value, Op] = {}
    for stmt in body:
        match stmt:
            case Op(syntax.identity, (Pack(cls, ()),), result=Var() as made) if cls in (list, dict):
                waiting[made] = stmt
                continue
            case Op(function, (owner, *rest)) if owner in waiting and not stmt.kwargs:
                is_apart = waiting.keys().isdisjoint(walk.variables(*rest))
                if is_apart and (longer := extended(waiting[owner].args[0], function, rest)):
                    waiting[owner].args, waiting[owner].where = (longer,), stmt.where
                    continue
        used = walk.count_uses(Block([stmt])) if waiting else ()
        is_turn = isinstance(stmt, Op) and stmt.function is syntax.TURN
        for var in [each for each in waiting if each in used or is_turn]:
            yield replace(waiting.pop(var), comment=stmt.comment)
        yield stmt
    yield from waiting.values()


def extended(display: Value, function: object, args: list[Value]) -> Pack | None:
    assert isinstance(display, Pack)
    if display.cls is list and function in (APPEND, list.append):
        return replace(display, items=(*display.items, *args))
    key = walk.constant(args[0]) if args else None
    if display.cls is dict and function is operator.setitem and key and type(key[0]) is str:
        is_new = key[0] not in (display.keys or ())
        return walk.mapping(walk.entries(display) | {key[0]: args[1]}) if is_new else None
    return None
