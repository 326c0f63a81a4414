"""Batch a function by a loop over its members. What they share is done once, before the loop."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from srcdiff.analysis.demand import retained
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import (
    UNBOUND,
    Block,
    Branch,
    Const,
    Dim,
    Effect,
    Function,
    Loop,
    Method,
    Op,
    Pack,
    Stmt,
    Value,
    Var,
)
from srcdiff.ops import shapes
from srcdiff.runtime import heap
from srcdiff.runtime.arguments import Copies
from srcdiff.transform.batching.edges import (
    Ending,
    Unbatchable,
    array_type,
    new_count,
    ranked,
    widest_dtype,
)
from srcdiff.transform.reverse.saving import STACK

#: What can be looped over any number of times.
COLLECTIONS = (range, list, tuple, dict, str)
TABLES = (heap.Heap, heap.Marks, Copies)


@dataclass
class Footprint:
    """The variables that a statement uses and defines, and the memory or objects behind them."""

    uses: set[Var]
    defines: set[Var]
    reads: set[Hashable]
    writes: set[Hashable]
    makes: set[Hashable]


def homes(variables: Iterable[Var]) -> set[Hashable]:
    found: set[Hashable] = set()
    for var in variables:
        if isinstance(var.type, t.Ref):
            found.update(("site", site) for site in var.type.sites)
        elif type(var.type) is t.Opaque:
            found.add(var if var.type == STACK else var.type)
        else:
            found.update(walk.regions(var))
    return found


def footprint(stmt: Stmt, held: t.Regions) -> Footprint:
    """`held` is the memory that containers may refer to."""
    uses, defines = set(walk.count_uses(Block([stmt]))), walk.definitions([stmt])
    reads, writes = homes(uses), set(walk.written([stmt]))
    if any(isinstance(var.type, t.Ref) or var.type == STACK for var in uses):
        reads |= held
    for op in walk.operations([stmt]):
        if op.effect is Effect.VISIBLE and op.args and not walk.numeric(op.args[0]):
            if isinstance(op.function, Method) or op.result is None or op.function is next:
                edited = walk.variables(op.args[0]) if isinstance(op.args[0], Var) else []
                writes |= homes(edited) if op.function is not syntax.RAISE else set()
    return Footprint(uses, defines, reads, writes - {t.TEXT}, homes(defines))


def is_followed(stmt: Stmt) -> bool:
    """Whether a footprint tells all that a statement touches."""
    if isinstance(stmt, Loop) and isinstance(stmt.iterable, Var):
        return getattr(stmt.iterable.type, "cls", list) in COLLECTIONS
    if not isinstance(stmt, Op):
        return True
    if stmt.function in (*TABLES, syntax.ENTER_WITH):
        return False
    types = (var.type for var in (*walk.reads(stmt), *walk.results(stmt)))
    known = t.Numeric, t.Ref, t.TupleOf, t.Opaque, t.Known, t.Never
    return stmt.boundary or all(isinstance(each, known) for each in types)


def is_unpacking(stmt: Stmt) -> bool:
    return isinstance(stmt, Op) and stmt.boundary and stmt.function in (operator.getitem, getattr)


def parted(function: Function, sources: Iterable[Var]) -> tuple[list[Stmt], list[Stmt]]:
    """The statements that can run once and first, and those to run for each of the `sources`."""
    body, held = function.block.body, retained(function.block)
    prints = {stmt: footprint(stmt, held) for stmt in body}
    late: set[Stmt] = set()
    if not all(map(is_followed, walk.statements(body))):
        late = {stmt for stmt in body if not is_unpacking(stmt)}
    count = -1
    while count != len(late):
        count, variables, read = len(late), set(sources), set[Hashable]()
        written = set[Hashable]().union(*(prints[stmt].writes for stmt in late))
        for stmt in body:
            own = prints[stmt]
            # What a trip writes to, it has to make afresh.
            is_rewritten = not written.isdisjoint(own.makes | own.writes)
            if stmt in late or is_rewritten or own.uses & variables or own.writes & read:
                late.add(stmt)
                variables |= own.defines
                read |= own.reads
    return [stmt for stmt in body if stmt not in late], [stmt for stmt in body if stmt in late]


def in_a_loop(function: Function, places: tuple[int, ...], is_whole: bool) -> None:
    """Give the parameters at `places`, and the results, a first axis."""
    Looper(function, places, is_whole).run(Ending(function, is_whole))


class Looper:
    def __init__(self, function: Function, places: tuple[int, ...], is_whole: bool) -> None:
        #: Derivatives for several seeds have one shape. Other results have to be compared.
        self.may_differ = is_whole
        self.function, (self.count, self.dim) = function, new_count(function)
        self.index = Var(t.INT, "member", named=True)
        self.loop = Loop(Var(t.Opaque(range), "members"), self.index, Block(), where=function.where)
        self.before: list[Stmt] = []
        self.after: list[Stmt] = []
        #: The containers among the mapped values, and the numbers and arrays.
        self.containers: set[Value] = set()
        self.sources: list[Var] = []
        #: For each length, an array and an axis from which to read it before the loop.
        self.witnesses: dict[Dim, tuple[Var, int]] = {}
        self.local: set[Var] = set()
        for place in places:
            function.params[place] = self.whole(function.params[place])
        for op in filter(is_unpacking, function.block.body):
            if isinstance(op, Op) and op.args[0] in self.containers and op.result:
                op.result = walk.map_leaves(op.result, self.whole)

    def whole(self, member: Value) -> Var:
        """The variable for a batch, which takes the place of that for its `member`."""
        assert isinstance(member, Var)
        if not walk.numeric(member):
            self.containers.add(member)
            return member
        number, rank = ranked(member)
        type_ = array_type(dtype := widest_dtype(number), rank + 1, number.regions)
        shape = (self.dim, *(member.shape or shapes.unknown(rank)))
        batch = Var(type_, f"{member.hint}_batch", named=True, shape=shape)
        form = t.Form.ARRAY if number.is_array else t.Form.SCALAR
        regions = type_.regions if number.is_array else t.NO_REGIONS
        member.type = t.Numeric(frozenset({(form, dtype)}), rank, regions)
        index = walk.pack(self.index, Const(...)) if number.is_array and not rank else self.index
        member.origin = self.emit(self.loop.block.body, operator.getitem, (batch, index), member)
        self.sources.append(member)
        self.witness([batch])
        return batch

    def witness(self, variables: Iterable[Var]) -> None:
        for var in variables:
            for axis, dim in enumerate(var.shape or ()):
                if (number := walk.numeric(var)) and not number.optional:
                    self.witnesses.setdefault(dim, (var, axis))

    def emit(
        self, body: list[Stmt], function: object, args: tuple[Value, ...], result: Var | None
    ) -> Op:
        effect = Effect.PURE if result else Effect.VISIBLE
        op = Op(function, args, {}, result, effect, generated=True, where=self.function.where)
        body.append(op)
        if result:
            result.origin = op
        return op

    def run(self, ending: Ending) -> None:
        function, loop = self.function, self.loop
        early, late = parted(function, self.sources)
        others = [stmt for stmt in function.block.body if not is_unpacking(stmt)]
        if not self.containers.isdisjoint(walk.count_uses(Block(others))):
            raise Unbatchable
        self.witness([*function.params, *(var for stmt in early for var in walk.results(stmt))])
        self.local = walk.definitions(late) | set(self.sources)
        for op in walk.operations(late):
            op.boundary = False
        loop.block.body += late
        is_mapped = self.containers.__contains__
        result = ending.finish(self.gathered, self.carried, is_mapped, self.count, 0)
        if not self.local.isdisjoint(walk.count_uses(Block(ending.statements))):
            raise Unbatchable
        assert isinstance(loop.iterable, Var)
        self.emit(self.before, range, (self.count,), loop.iterable)
        function.block.body = [*early, *self.before, loop, *self.after, *ending.statements]
        function.block.yields = [result]

    def carried(self, value: Value) -> Value:
        """What every trip computes alike, as the last one left it."""
        if not isinstance(value, Var) or value not in self.local:
            return value
        self.loop.params.append(replace(value, origin=None))
        self.loop.results.append(result := replace(value, origin=None))
        self.loop.inits.append(UNBOUND)
        self.loop.block.yields.append(value)
        return result

    def gathered(self, value: Value) -> Value:
        """A new array that holds each trip's value."""
        number, rank = ranked(value)
        dims = shapes.shape_of(value) or shapes.unknown(rank)
        name = getattr(value, "hint", "") or "result"
        type_ = array_type(widest_dtype(number), rank + 1)
        batch = Var(type_, f"{name}_batch", named=True, shape=(self.dim, *dims))
        if all(isinstance(dim.symbol, int) or dim in self.witnesses for dim in dims):
            self.allocate(self.before, batch, [self.count, *map(self.length, dims)])
            self.store(batch, value)
            return batch
        if not self.may_differ:
            return self.sized_on_first_trip(batch, value, rank)
        items = Var(t.Ref(list, frozenset({object()})), f"{name}_list", named=True)
        self.emit(self.before, syntax.identity, (Pack(list, ()),), items).effect = Effect.STATEFUL
        self.emit(self.loop.block.body, Method("append"), (items, value), None)
        self.emit(self.after, np.array, (items,), batch).effect = Effect.STATEFUL
        return batch

    def sized_on_first_trip(self, batch: Var, value: Value, rank: int) -> Var:
        empty, earlier, made, sized = (
            replace(batch, shape=shapes.unknown(rank + 1)) for _ in range(4)
        )
        self.allocate(self.before, empty, [Const(0)] * (rank + 1))
        first, lengths = Block([], [made]), [Var(t.INT) for _ in range(rank)]
        for axis, length in enumerate(lengths):
            self.emit(first.body, syntax.dimension, (value, Const(axis)), length)
        self.allocate(first.body, made, [self.count, *lengths])
        loop, is_first = self.loop, Var(t.BOOL)
        self.emit(loop.block.body, operator.eq, (self.index, Const(0)), is_first)
        loop.block.body.append(Branch(is_first, first, Block([], [earlier]), [sized]))
        self.store(sized, value)
        loop.inits.append(empty)
        loop.params.append(earlier)
        loop.block.yields.append(sized)
        loop.results.append(batch)
        return batch

    def allocate(self, body: list[Stmt], batch: Var, lengths: list[Value]) -> None:
        dtype = np.dtype(widest_dtype(ranked(batch)[0]))
        given = [] if dtype.name == "float64" else [Const(dtype.type)]
        self.emit(body, np.empty, (walk.pack(*lengths), *given), batch)

    def store(self, batch: Var, value: Value) -> None:
        op = self.emit(self.loop.block.body, operator.setitem, (batch, self.index, value), None)
        op.writes = walk.regions(batch)

    def length(self, dim: Dim) -> Value:
        if isinstance(dim.symbol, int):
            return Const(dim.symbol)
        array, axis = self.witnesses[dim]
        length = Var(t.INT, length_of=dim)
        self.emit(self.before, syntax.dimension, (array, Const(axis)), length)
        return length
