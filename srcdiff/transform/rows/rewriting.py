"""Put rows and columns in the place of the objects and items that a plan has chosen."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from srcdiff.analysis.activity import is_active
from srcdiff.analysis.lists import APPEND
from srcdiff.ir import syntax, types as t, unions, walk
from srcdiff.ir.nodes import (
    OWN_WORD,
    UNBOUND,
    Block,
    Branch,
    Const,
    Effect,
    Loop,
    Method,
    Op,
    Pack,
    Recursion,
    Role,
    Stmt,
    Value,
    Var,
)
from srcdiff.ops import shapes
from srcdiff.runtime import packing
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.packing import NO_ROW
from srcdiff.transform.rows.cells import ITEMS, Cell, class_of, leaves_of, sequences_of, shown_by
from srcdiff.transform.rows.planning import Plan, Table, has_items, number_in

Key = tuple[Hashable, ...]
#: Its entries are positions in the table's list of classes.
CLASS: Key = (packing.CLASS,)


class Rewriter:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.cells, self.ctx = plan, plan.cells, plan.ctx
        self.types: dict[Cell, t.Type] = {}
        self.columns = {cell: self.new_columns(cell, table) for cell, table in plan.tables.items()}
        self.replaced: dict[Var, Value] = {}
        #: For each object that has been made but has no row yet, the fields that it has so far.
        self.unfinished: dict[Var, dict[str, Value]] = {}

    def held_as(self, cell: Cell, is_item: bool = False) -> t.Type:
        """The type of what stands for a cell's values. Only an item is ever put in a row."""
        cell, table = cell.found, self.plan.tables.get(cell.found)
        if table and (table.classes or is_item):
            return t.INT
        if cell in self.plan.arrays:
            return replace(self.plan.arrays[cell], regions=frozenset({cell}))
        if len(cell.tuples) == 1 and not cell.types:
            ((cls, length),) = cell.tuples
            return t.TupleOf(cls, tuple(self.held_as(cell.part(i), is_item) for i in range(length)))
        if not (has_items(cell) and self.plan.changes(cell)):
            return t.UNKNOWN if cell.tuples else reduce(unions.unite, cell.types, t.NEVER)
        if cell not in self.types:
            item = self.held_as(cell.part(ITEMS), is_item=True)
            self.types[cell] = self.ctx.container(cell.references[0].cls, item)
        return self.types[cell]

    def new_columns(self, cell: Cell, table: Table) -> dict[Key, Var]:
        types = {key: self.held_as(leaf) for key, leaf in table.columns.items()}
        hints = {key: leaf.hint or cell.hint or "item" for key, leaf in table.columns.items()}
        if len(table.classes) > 1 or not types:
            types[CLASS], hints[CLASS] = t.INT, "kind"
        return {
            key: Var(self.ctx.container(list, type_), column_name(hints[key], table), named=True)
            for key, type_ in types.items()
        }

    def run(self, block: Block) -> None:
        """Edit the block. The columns, and the rows of what comes from outside, are left free."""
        self.rewrite(block)
        for var, cell in self.cells.cells.items():
            if cell.found in self.plan.tables and self.plan.tables[cell.found].classes:
                var.type = t.INT if var.type is not t.UNKNOWN else var.type
            elif cell.found in self.plan.arrays:
                var.type, var.shape = self.held_as(cell), shapes.unknown(1)
            elif isinstance(var.type, t.Ref) and self.plan.changes(cell):
                held = self.held_as(cell)
                assert isinstance(held, t.Ref)
                var.type = replace(var.type, sites=held.sites)
        walk.substitute(block, self.replaced)

    def is_row(self, value: Value) -> bool:
        """Whether a value is an object that is held as a row."""
        is_known = isinstance(value, Var) and value in self.cells.cells
        table = self.plan.tables.get(self.cells.of(value)) if is_known else None  # type: ignore[arg-type]
        return bool(table and table.classes)

    def rewrite(self, block: Block) -> None:
        body, outer, self.unfinished = block.body, self.unfinished, {}
        block.body = []
        with self.ctx.inside(block):
            for stmt in body:
                self.ctx.where = stmt.where
                if not (isinstance(stmt, Op) and self.postpones(stmt)):
                    self.finish(set(walk.count_uses(Block([stmt]))) if self.unfinished else set())
                    self.statement(stmt)
            self.finish(set(self.unfinished))
        self.unfinished = outer

    def postpones(self, op: Op) -> bool:
        """A new object gets its row when it is first used, so that its fields are just appended."""
        if op in self.cells.makings and isinstance(op.result, Var) and self.is_row(op.result):
            self.unfinished[op.result] = {}
            return True
        owner, name = op.args[0] if op.args else None, self.cells.fields.get(op)
        if not (name and op.args[2:] and isinstance(owner, Var) and owner in self.unfinished):
            return False
        self.finish(set(walk.variables(op.args[2])))
        if owner not in self.unfinished or name in self.unfinished[owner]:
            return False
        self.unfinished[owner][name] = op.args[2]
        return True

    def finish(self, used: set[Var]) -> None:
        for var in [each for each in self.unfinished if each in used]:
            cell, fields = self.cells.of(var), self.unfinished.pop(var)
            assert isinstance(var.type, t.Ref)
            var.hint = var.type.cls.__name__.lower() if var.hint in ("", "self") else var.hint
            given: dict[Key, Value] = {
                CLASS: Const(self.plan.tables[cell].classes.index(var.type.cls))
            }
            for name, value in fields.items():
                given |= dict(self.by_column(cell.part(name), value, (name,)))
            self.add_row(cell, given, var)

    def by_column(self, cell: Cell, value: Value, key: Key) -> Iterator[tuple[Key, Value]]:
        for place, leaf in leaves_of(cell):
            part = value
            for position in place:
                assert isinstance(part, Pack)
                part = part.items[position]
            yield (*key, *place), self.with_no_row(leaf, part)

    def with_no_row(self, cell: Cell, value: Value) -> Value:
        table = self.plan.tables.get(cell.found)
        is_none = walk.is_none(value) or getattr(value, "type", None) == t.NONE
        return (
            Const(NO_ROW) if table and table.classes and is_none and value is not UNBOUND else value
        )

    def add(self, function: Any, args: tuple[Value, ...], result: Value | None, **how: Any) -> None:
        op = Op(function, args, {}, result, where=self.ctx.where, **how)
        self.ctx.block.body.append(op)
        for var in walk.results(op):
            var.origin = op

    def add_row(self, cell: Cell, given: dict[Key, Value], row: Var) -> None:
        columns = self.columns[cell]
        self.add(len, (next(iter(columns.values())),), row, effect=Effect.STATEFUL)
        for key, column in columns.items():
            value = given.get(key) or self.filler(self.plan.tables[cell].columns[key])
            self.add(APPEND, (column, value), None, effect=Effect.VISIBLE)

    def filler(self, cell: Cell) -> Value:
        """An entry that is never read, of a type that the column has anyway."""
        number = number_in(cell)
        if number is None:
            return self.with_no_row(cell, Const(None))
        dtype = np.dtype(min(number.dtypes))
        if number.is_scalar:
            return Const(dtype.type(0).item())
        shape = walk.literal((0,) * (number.rank or 0))
        return self.ctx.compute(np.zeros, shape, Const(dtype.type))

    def statement(self, stmt: Stmt) -> None:
        cells = self.cells
        if self.plan.arrays:
            self.read_arrays(stmt)
        if not isinstance(stmt, Op):
            self.compound(stmt)
        elif stmt in cells.fields and self.is_row(stmt.args[0]):
            self.field(stmt, cells.fields[stmt])
        elif stmt in cells.tests and any(map(self.is_row, stmt.args)):
            self.test(stmt)
        elif stmt in cells.takes and self.plan.changes(cells.takes[stmt]):
            self.take(stmt, cells.takes[stmt].found)
        else:
            if stmt in cells.puts and self.plan.changes(cells.puts[stmt]):
                self.put(stmt, cells.puts[stmt])
            for var in sequences_of(stmt) if stmt in cells.views else ():
                if cells.of(var).part(ITEMS) in self.plan.tables:
                    walk.replace_reads(stmt, {var: self.listed(var)})
            for var in shown_by(stmt) if stmt in cells.reports else ():
                if cells.of(var).part(ITEMS) in self.plan.tables:
                    walk.replace_reads(stmt, {var: self.shown(var)})
            self.ctx.block.body.append(stmt)

    def read_arrays(self, stmt: Stmt) -> None:
        """An array serves for a list's length and items. Anything else gets a list again."""
        cells = self.cells
        is_moved = not isinstance(stmt, Op) or stmt in cells.puts or stmt in cells.fields
        given = walk.variables(stmt.iterable) if isinstance(stmt, Loop) else []
        for var in given if is_moved else walk.reads(stmt):
            if var not in cells.cells or cells.of(var) not in self.plan.arrays:
                continue
            function = getattr(stmt, "function", None)
            if function is bool:
                self.add(len, (var,), made := Var(t.INT, "length"))
            elif function is len or stmt in cells.takes or stmt in cells.views:
                continue
            else:
                item = self.held_as(cells.of(var).part(ITEMS), is_item=True)
                made = Var(self.ctx.container(list, item), var.hint)
                self.add(Method("tolist"), (var,), made, effect=Effect.STATEFUL)
            walk.replace_reads(stmt, {var: made})

    def compound(self, stmt: Stmt) -> None:
        def passed(places: list[Var], values: list[Value]) -> list[Value]:
            return [
                self.with_no_row(self.cells.of(var), value) if self.is_row(var) else value
                for var, value in zip(places, values, strict=True)
            ]

        for inner in walk.blocks(stmt):
            self.rewrite(inner)
            inner.yields = passed(walk.results(stmt), inner.yields)
        if isinstance(stmt, (Loop, Recursion)):
            stmt.inits = passed(stmt.params, stmt.inits)
        if isinstance(stmt, Recursion):
            for call in walk.calls(stmt):
                call.args = call.args[0], *passed(stmt.params, list(call.args[1:]))
        self.ctx.block.body.append(stmt)

    def field(self, op: Op, name: str) -> None:
        owner = op.args[0]
        assert isinstance(owner, Var)
        cell, columns = self.cells.of(owner), self.columns[self.cells.of(owner)]
        if t.NONE in unions.options_of(owner.type):
            self.require_row(owner, name)
        if op.result:
            self.read(cell, owner, (name,), cell.part(name), op.result)
            return
        for key, value in self.by_column(cell.part(name), op.args[2], (name,)):
            self.add(operator.setitem, (columns[key], owner, value), None, effect=Effect.VISIBLE)

    def require_row(self, row: Var, name: str) -> None:
        ctx, is_none = self.ctx, Var(t.BOOL)
        self.add(operator.eq, (row, Const(NO_ROW)), is_none)
        with ctx.inside(Block()) as raising:
            message = Const(f"'NoneType' object has no attribute '{name}'")
            error = ctx.emit(
                AttributeError, (message,), t.Opaque(AttributeError), effect=Effect.STATEFUL
            )
            ctx.emit(syntax.RAISE, (error,), effect=Effect.VISIBLE)
        ctx.block.body.append(Branch(is_none, raising, Block(), where=ctx.where))

    def read(self, table: Cell, row: Value, key: Key, cell: Cell, result: Value) -> None:
        """Give each variable of `result` its entry in a row."""
        if isinstance(result, Pack):
            for position, item in enumerate(result.items):
                self.read(table, row, (*key, position), cell.part(position), item)
        elif isinstance(result, Var) and isinstance(result.type, t.Known):
            self.replaced[result] = Const(result.type.value)
        elif isinstance(result, Var):
            operands = self.columns[table][key], row
            self.add(operator.getitem, operands, result, effect=Effect.STATEFUL, role=Role.LOAD)

    def test(self, op: Op) -> None:
        row = next(filter(self.is_row, op.args))
        assert isinstance(row, Var)
        cell = self.cells.of(row)
        if op.function is isinstance:
            self.test_class(op, row, cell)
            return
        operands = (row, Const(None)) if op.function is bool else op.args
        function = operator.eq if op.function is operator.is_ else operator.ne
        self.add(function, tuple(self.with_no_row(cell, each) for each in operands), op.result)

    def test_class(self, op: Op, row: Var, cell: Cell) -> None:
        wanted: Any = walk.constant(op.args[1])
        classes, ctx = self.plan.tables[cell].classes, self.ctx
        with ctx.inside(Block()) as of_row:
            answer: Value = Const(issubclass(classes[0], wanted[0]))
            if len(classes) > 1:
                self.read(cell, row, CLASS, cell, kind := Var(t.INT, "kind"))
                matches = [i for i, cls in enumerate(classes) if issubclass(cls, wanted[0])]
                answer = Const(False)
                for each in (ctx.compute(operator.eq, kind, Const(i)) for i in matches):
                    is_first = isinstance(answer, Const)
                    answer = each if is_first else ctx.compute(operator.or_, answer, each)
        assert isinstance(op.result, Var)
        if t.NONE not in unions.options_of(row.type):
            ctx.block.body += of_row.body
            self.replaced[op.result] = answer
            return
        self.add(operator.eq, (row, Const(NO_ROW)), is_none := Var(t.BOOL))
        of_row.yields, of_none = [answer], Block([], [Const(isinstance(None, wanted[0]))])
        op.result.origin = None
        ctx.block.body.append(Branch(is_none, of_none, of_row, [op.result], where=ctx.where))

    def put(self, op: Op, cell: Cell) -> None:
        if op.result and isinstance(display := op.args[0], Pack):
            op.args = display.mapped(lambda item: self.boxed(cell, item)), *op.args[1:]
        else:
            op.args = *op.args[:-1], self.boxed(cell, op.args[-1])

    def boxed(self, cell: Cell, value: Value) -> Value:
        """What goes into a container in place of a value."""
        cell, table = cell.found, self.plan.tables.get(cell.found)
        if table and not table.classes:
            self.add_row(
                cell,
                dict(self.by_column(cell, value, ())),
                row := Var(t.INT, "row", weight=OWN_WORD),
            )
            return row
        if isinstance(value, Pack) and cell.tuples:
            items = (self.boxed(cell.part(i), item) for i, item in enumerate(value.items))
            return Pack(value.cls, tuple(items))
        return self.with_no_row(cell, value)

    def take(self, op: Op, cell: Cell) -> None:
        rows: list[tuple[Cell, Var, Value]] = []

        def as_stored(cell: Cell, result: Value) -> Value:
            table = self.plan.tables.get(cell)
            if table and not table.classes:
                rows.append((cell, Var(t.INT, "row", origin=op, weight=OWN_WORD), result))
                return rows[-1][1]
            if isinstance(result, Pack):
                items = (as_stored(cell.part(i), item) for i, item in enumerate(result.items))
                return Pack(result.cls, tuple(items))
            return result

        assert op.result
        op.result = as_stored(cell, op.result)
        source = op.args[0]
        is_same = op.function is syntax.identity and cell in self.plan.tables
        if is_same and isinstance(op.result, Var) and isinstance(source, Var):
            # A loop's own variable is the row, and a row needs no narrower type.
            if source.type is t.UNKNOWN:
                source.type, source.hint, source.named = t.INT, op.result.hint, op.result.named
            is_none = op.result.type == t.NONE
            self.replaced[op.result] = Const(None) if is_none else source
        else:
            self.ctx.block.body.append(op)
        for table, row, result in rows:
            self.read(table, row, (), table, result)

    def listed(self, rows: Var) -> Var:
        """A new list of the numbers that a sequence has the rows of."""
        ctx, cell = self.ctx, self.cells.of(rows).part(ITEMS)
        type_ = self.held_as(cell)
        made = Var(ctx.container(list, type_), plural(cell.hint or "value"))
        self.add(syntax.identity, (Pack(list, ()),), made, effect=Effect.STATEFUL)
        row, item = Var(t.INT, "row", weight=OWN_WORD), ctx.variable(type_)
        with ctx.inside(Block()) as body:
            self.read(cell, row, (), cell, item)
            if is_active(item):
                self.add(syntax.MARKER, (item,), None, effect=Effect.VISIBLE, role=Role.PUBLISH)
            self.add(APPEND, (made, item), None, effect=Effect.VISIBLE)
        ctx.block.body.append(Loop(rows, row, body, where=ctx.where))
        return made

    def shown(self, rows: Var) -> Var:
        """A copy of a list or dict with its numbers, which have no derivatives there."""
        ctx, cell, cls = self.ctx, self.cells.of(rows).part(ITEMS), class_of(rows)
        type_ = self.held_as(cell)
        assert cls and isinstance(type_, t.Numeric)
        constant = Var(replace(type_, active=False))
        made = Var(ctx.container(cls, constant.type), rows.hint)
        empty = walk.mapping({}) if cls is dict else Pack(list, ())
        self.add(syntax.identity, (empty,), made, effect=Effect.STATEFUL)
        row, item = Var(t.INT, "row", weight=OWN_WORD), ctx.variable(type_)
        key = Var(ctx.key_type(rows.type), "key") if cls is dict else row
        with ctx.inside(Block()) as body:
            if cls is dict:
                self.add(operator.getitem, (rows, key), row, effect=Effect.STATEFUL)
            self.read(cell, row, (), cell, item)
            self.add(stop_gradient, (item,), constant)
            put, place = (operator.setitem, [key]) if cls is dict else (APPEND, [])
            self.add(put, (made, *place, constant), None, effect=Effect.VISIBLE)
        ctx.block.body.append(Loop(rows, key, body, where=ctx.where))
        return made


def column_name(name: str, table: Table) -> str:
    """As in `mass_of[atom]`."""
    return f"{name}_of" if table.classes else plural(name)


def plural(name: str) -> str:
    return f"all_{name}" if name.endswith("s") else f"{name}s"
