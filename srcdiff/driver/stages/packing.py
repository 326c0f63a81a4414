"""Give objects rows, and make the entry pack those from outside; see `transform/rows`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import count, repeat
from types import CellType
from typing import Any

import numpy as np

from srcdiff.building.emitter import Emitter
from srcdiff.composites.columns import from_pieces
from srcdiff.driver.stages.boundary import Entry, at_boundary
from srcdiff.driver.stages.specialisation import Specialised
from srcdiff.externals.paths import MISSING, Path, Step
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import NOTHING, Block, Const, Effect, Method, Op, Pack, Stmt, Value, Var, Zero
from srcdiff.runtime import repacking
from srcdiff.runtime.packing import Packed, in_pieces
from srcdiff.specialize.higher_orders import spelled_kind
from srcdiff.specialize.state import ITEM, Context, externals as ext
from srcdiff.specialize.state.facts import Facts
from srcdiff.specialize.state.storage import family
from srcdiff.transform.common import Transform
from srcdiff.transform.rows.cells import ITEMS, Cell, leaves_of
from srcdiff.transform.rows.planning import CHANGING, Plan, has_items, number_in, paths_of
from srcdiff.transform.rows.rewriting import CLASS, Key, Rewriter


class Outside:
    def __init__(self, ctx: Context, may_pack: bool) -> None:
        self.ctx, self.externals = ctx, ctx.externals
        self.stored: dict[Any, t.Type] = ctx.facts.fields.get(ext.STORED, {})
        # A callee that is bound at run time exchanges derivatives through the heap alone.
        self.is_possible = may_pack and not ctx.bound_at_run_time

    def may_pack(self, cls: type, site: Path, is_edited: bool) -> bool:
        by_heap = self.externals.in_wrt(site) and self.externals.enters_by_heap
        may_change = self.ctx.has_leaked(site) or (family(cls), ITEM) in self.stored
        # An argument is copied if it is edited, so nobody can tell where the edits go.
        is_seen = is_edited and site.root.step is not Step.ARGUMENT
        return self.is_possible and not (by_heap or may_change or is_seen or cls is CellType)

    def has_field(self, site: Path, name: str) -> bool:
        kinds = self.externals.guards.get(site.attribute(name), ())
        return (type, name) not in self.stored and not any(x.target is MISSING for x in kinds)

    def is_stored_to(self, cls: type) -> bool:
        return any(key[0] is cls for key in self.stored)


def plan_rows(ctx: Context, is_inner: bool) -> Plan | None:
    """None if no real object or container is used."""
    made = (*ctx.externals.holders.values(), *walk.definitions(ctx.block.body))
    used = walk.count_uses(ctx.block)
    if not any(isinstance(var.type, t.Ref) and used[var] for var in made):
        return None
    plan = Plan(ctx, ctx.block, Outside(ctx, may_pack=True))
    if is_inner and not all(map(is_simple, filter(paths_of, plan.every), repeat(plan))):
        return Plan(ctx, ctx.block, Outside(ctx, may_pack=False))
    return plan


def is_simple(cell: Cell, plan: Plan) -> bool:
    """Whether the next order can be told the types that an object from outside is packed into."""
    if not plan.changes(cell):
        return True
    if has_items(cell) and t.NONE in cell.options:
        return False
    leaves = [leaf for part in cell.parts.values() for _, leaf in leaves_of(part)]
    kept = (leaf for leaf in leaves if not (plan.changes(leaf) or number_in(leaf)))
    return all(set(leaf.options) - {t.NONE} == {t.TEXT} for leaf in kept)


def specialise(
    run: Callable[[Facts], Specialised], is_inner: bool
) -> tuple[Specialised, Plan | None]:
    """Specialise in the hope that columns will serve, and again for the heap if they do not."""
    facts = Facts()
    while True:
        specialised = run(facts)
        plan, facts = plan_rows(specialised.ctx, is_inner), specialised.ctx.facts
        if serves_gradient(specialised.ctx, plan):
            return specialised, plan if plan and (plan.tables or plan.arrays) else None
        facts.flags |= {ext.HEAP_ENTRY, ext.COPY_ARGUMENTS}


def serves_gradient(ctx: Context, plan: Plan | None) -> bool:
    """Whether the columns hold all the leaves in `wrt` that the function finds at run time."""
    if ext.FOUND_LEAVES not in ctx.facts.flags or ctx.externals.enters_by_heap:
        return True
    cells = plan.every if plan else []
    given = [x for x in cells if any(ctx.externals.in_wrt(site) for _, site in paths_of(x))]
    return bool(plan and all(map(plan.serves, given)))


class Packing:
    """Edits the function as planned, and then knows the columns that come from outside."""

    def __init__(self, ctx: Context, plan: Plan, is_inner: bool) -> None:
        self.ctx, self.plan, self.is_inner, block = ctx, plan, is_inner, ctx.block
        self.packed = Var(t.Opaque(Packed), "packed", named=True)
        paths = {var: path for path, var in ctx.externals.holders.items()}
        cells = plan.cells.cells
        roots = [x for x in walk.free_variables(block) if x in cells and plan.changes(cells[x])]
        self.given = [var for var in roots if ctx.externals.in_wrt(paths[var])]
        others = [var for var in roots if var not in self.given]
        rows = {var: replace(var) for var in (*self.given, *others)}
        cells.update({row: cells.pop(var) for var, row in rows.items()})
        walk.substitute(block, rows)
        with ctx.at("rows"):
            self.rewriter = Rewriter(plan)
            #: The tables that come from outside, by name.
            self.names: dict[Cell, str] = {}
            forms = {var: self.form(plan.cells.of(row)) for var, row in rows.items()}
            layout: dict[str, Value] = {}
            while len(layout) < len(self.names):
                cell, name = list(self.names.items())[len(layout)]
                layout[name] = self.layout_of(cell)
            self.rewriter.run(block)
        self.columns = [x for cell in self.names for x in self.rewriter.columns[cell].values()]
        made = [x for each in self.rewriter.columns.values() for x in each.values()]
        block.body[:0] = [new_list(column) for column in made if column not in self.columns]
        for cell in self.names:
            for key, leaf in plan.tables[cell].columns.items():
                if plan.is_plain(leaf) and (number := number_in(leaf)):
                    ctx.given_columns[self.rewriter.columns[cell][key]] = number
        #: The lists that the entry makes, and whose arrays no one writes to.
        self.lists = [row for row in rows.values() if ctx.class_of(row) is list]
        for cell in self.names:
            leaves = plan.tables[cell].columns
            for key, column in self.rewriter.columns[cell].items():
                self.lists += [column] * (key == CLASS or CHANGING not in leaves[key].marks)
        if rows:
            groups = {"wrt": self.given, "others": others}
            named: dict[str, Value] = {
                name: Pack(list, tuple(walk.pack(var, forms[var]) for var in group))
                for name, group in groups.items()
                if group
            }
            ctx.externals.prologue.append(Op(Packed, (walk.mapping(layout),), named, self.packed))
            ctx.externals.prologue += self.unpacking(list(rows.values()))

    def unpacking(self, roots: list[Var]) -> list[Op]:
        if self.is_inner:
            operands = self.packed, self.kinds(var.type for var in (*roots, *self.columns))
            return [Op(repacking.unpacked, operands, result=walk.pack(*roots, *self.columns))]
        groups = ("roots", roots), ("columns", self.columns)
        return [Op(getattr, (self.packed, Const(name)), result=walk.pack(*x)) for name, x in groups]

    def kinds(self, types: Iterable[t.Type]) -> Value:
        return walk.literal(tuple(spelled_kind(each, self.ctx.item_type) for each in types))

    def form(self, cell: Cell, is_item: bool = False) -> Value:
        cell, table = cell.found, self.plan.tables.get(cell.found)
        if table and (table.classes or is_item):
            stem = "|".join(cls.__name__ for cls in table.classes)
            is_free = stem and stem not in self.names.values()
            return Const(
                self.names.setdefault(cell, stem if is_free else f"{stem}[{len(self.names)}]")
            )
        if has_items(cell) and self.plan.changes(cell):
            array = self.plan.arrays.get(cell)
            cls = np.dtype(array.dtype).type if array else cell.references[0].cls
            return walk.pack(Const(cls), self.form(cell.part(ITEMS), True))
        number = None if is_item else number_in(cell)
        return Const(number and {0: float, None: ...}.get(number.rank, number.rank))

    def layout_of(self, cell: Cell) -> Value:
        table = self.plan.tables[cell]

        def spelled(key: Key) -> Hashable:
            holders = [x for x in table.classes if x in self.plan.classes_with(cell, key[:1])]
            if holders != table.classes and key != CLASS:
                # With no holder, the column is only written.
                key = f"{'|'.join(cls.__name__ for cls in holders) or '?'}.{key[0]}", *key[1:]
            return key[0] if len(key) == 1 else key

        forms = {key: self.form(leaf) for key, leaf in table.columns.items()}
        return walk.mapping(
            {spelled(x): forms.get(x, NOTHING) for x in self.rewriter.columns[cell]}
        )

    def active_columns(self) -> Iterator[tuple[int, Var]]:
        return ((i, x) for i, x in enumerate(self.columns) if x in self.ctx.given_columns)

    def trees(self, entry: Entry) -> list[int]:
        """The positions in `wrt` of the arguments that are not just a number or an array."""
        wrt = self.ctx.externals.call.wrt
        return [position for position in wrt if not walk.numeric(entry.holders[position])]

    def gradients(
        self, entry: Entry, transform: Transform, take: Callable[[Var], Value]
    ) -> dict[int, Value]:
        """By position, the gradients of those arguments. `take` gives a variable's adjoint."""
        positions, ctx = self.trees(entry), transform.ctx
        adjoints = [take(x) if x in self.ctx.given_columns else Zero() for x in self.columns]
        others = [
            walk.pack(*self.place_of(path, place), take(var), *[var] * self.is_inner)
            for place, position in enumerate(positions)
            for path, var in entry.leaves(position).items()
            if (number := walk.numeric(var)) and number.may_be_inexact
        ]
        function: Any = Method("gradients")
        columns = Pack(list, tuple(NOTHING if isinstance(x, Zero) else x for x in adjoints))
        if self.is_inner:
            rows = zip(map(Const, count()), self.columns, adjoints, strict=False)
            function = repacking.gradients
            columns = walk.pack(*(walk.pack(*row) for row in rows if not isinstance(row[2], Zero)))
        arguments = walk.pack(*(entry.holders[position] for position in positions))
        operands = self.packed, arguments, columns, *[walk.pack(*others)] * bool(others)
        type_ = t.TupleOf(tuple, (t.UNKNOWN,) * len(positions))
        with at_boundary(ctx):
            found = ctx.emit(function, operands, type_, effect=Effect.STATEFUL)
        gradients = dict(zip(positions, walk.leaves(found), strict=True))
        return {i: transform.name(each, entry.holders[i]) for i, each in gradients.items()}

    def place_of(self, path: Path, place: int) -> tuple[Value, Value]:
        """The nearest holder of a leaf that is no tuple, and the keys from there."""
        externals, keys = self.ctx.externals, [path.key]
        while path.parent and isinstance(externals.found(path.parent)[0], tuple):
            path = path.parent
            keys.insert(0, path.key if path.parent else place)
        holder = externals.holder(path.parent, "") if path.parent else NOTHING
        return holder, walk.literal(tuple(keys))

    def tangents(self, entry: Entry, transform: Transform, given: list[Value]) -> dict[Var, Value]:
        """The tangent of each active column, from those `given` for the arguments in `trees`."""
        ctx, active = transform.ctx, dict(self.active_columns())
        types = [ctx.container(list, transform.lists.item_type(x)) for x in active.values()]
        arguments = walk.pack(*(entry.holders[i] for i in self.trees(entry)))
        operands = arguments, walk.pack(*given), walk.literal(tuple(active)), transform.zero
        type_ = t.TupleOf(tuple, tuple(types))
        function: Any = repacking.tangents if self.is_inner else Method("tangents")
        first = self.packed, *[self.kinds(types)] * self.is_inner
        with at_boundary(ctx):
            made = ctx.emit(function, (*first, *operands), type_, effect=Effect.STATEFUL)
        pairs = zip(active.values(), walk.leaves(made), strict=True)
        self.lists += walk.variables(made)
        return {column: transform.name(tangent, column) for column, tangent in pairs}

    def bring_into_kernel(self, ctx: Emitter, block: Block) -> None:
        """A list from Python enters a kernel as an array, and is made again inside."""
        used, copies = walk.count_uses(block), {}

        def with_copies(op: Op) -> list[Stmt]:
            with ctx.inside(Block([op])) as more:
                for var in (each for each in walk.results(op) if each in self.lists and used[each]):
                    with ctx.at("column", var):
                        given = replace(var)
                        op.result = op.result and walk.replaced(op.result, {var: given})
                        copies[var] = remade(ctx, given)
            return more.body

        walk.rewrite(block, with_copies)
        walk.substitute(block, copies)


def remade(ctx: Emitter, given: Var) -> Value:
    item = ctx.item_type(given.type)
    if not isinstance(item, t.Numeric) or item.optional or not (item.rank or item.is_scalar):
        return given
    dtype = np.result_type(*item.dtypes)

    def array(name: str, rank: int) -> t.Numeric:
        return ctx.fresh_array(t.numpy_number(t.Form.ARRAY, np.dtype(name), rank))

    if item.rank:
        types = t.TupleOf(tuple, (array(dtype.name, 1), array("int64", 2)))
        with at_boundary(ctx):
            operands = given, Const(dtype.type), Const(item.rank)
            pieces = ctx.emit(in_pieces, operands, types, effect=Effect.STATEFUL)
        made = ctx.inline(from_pieces, *walk.leaves(pieces), Const(item.rank))
    else:
        with at_boundary(ctx):
            table = ctx.emit(
                np.array, (given, Const(dtype.type)), array(dtype.name, 1), effect=Effect.STATEFUL
            )
        function = Method("tolist") if item.is_python else list
        made = ctx.emit(function, (table,), given.type, effect=Effect.STATEFUL)
    assert isinstance(made, Var) and isinstance(given.type, t.Ref)
    made.hint, made.named, made.type = given.hint, True, given.type
    # Only the copy is the kernel's own.
    given.type = t.UNKNOWN
    return made


def new_list(column: Var) -> Op:
    column.origin = Op(syntax.identity, (Pack(list, ()),), {}, column, Effect.STATEFUL)
    return column.origin
