"""Decide which cells get rows. Doubt pins a cell, which leaves its derivatives in the heap."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Protocol

import numpy as np

from srcdiff.analysis.lifetimes import later_writes
from srcdiff.analysis.lists import plain_lists
from srcdiff.building.emitter import Emitter
from srcdiff.externals.paths import Path
from srcdiff.ir import types as t, unions, walk
from srcdiff.ir.nodes import Block, Op, Role, Stmt, Var
from srcdiff.runtime.checkpoints import checkpointed
from srcdiff.runtime.stack import Stack
from srcdiff.transform import columns, lists
from srcdiff.transform.rows.cells import (
    COMPARED,
    EDITED,
    IN_LOOP,
    ITEMS,
    KEYS,
    PINNED,
    UNBOXED,
    Cell,
    Cells,
    class_of,
    has_fields,
    is_container,
    leaves_of,
    sequences_of,
    shown_by,
)

#: Containers that hold each other more deeply are taken to do so without end.
DEEPEST = 6
#: The array in it may be written while it is there, so its derivative must stay in the heap.
CHANGING = "changing"
SLOTS = (MemberDescriptorType, GetSetDescriptorType)


class Outside(Protocol):
    """What the specialiser knows of the objects from outside."""

    def may_pack(self, cls: type, site: Path, is_edited: bool) -> bool:
        """Whether a copy that is made on entry can stand for the object."""

    def has_field(self, site: Path, name: str) -> bool:
        """Whether all the objects at a path have an attribute when the function starts."""

    def is_stored_to(self, cls: type) -> bool:
        """Whether the function sets an attribute of any such object."""


@dataclass
class Table:
    #: The classes of its objects. With none, a row is a number or a tuple in a container.
    classes: list[type]
    #: Each column's cell, by the attribute's name and the place in a tuple.
    columns: dict[tuple[Hashable, ...], Cell] = field(default_factory=dict)


def paths_of(cell: Cell) -> list[tuple[t.Ref, Path]]:
    return [(x, site) for x in cell.references for site in x.sites if isinstance(site, Path)]


def number_in(cell: Cell) -> t.Numeric | None:
    type_ = t.UNKNOWN if cell.found.tuples else t.join_all(cell.found.types)
    return type_ if isinstance(type_, t.Numeric) else None


def is_object_cell(cell: Cell) -> bool:
    return bool(cell.references) and has_fields(cell.references[0].cls)


def has_items(cell: Cell) -> bool:
    return bool(cell.references) and is_container(cell.references[0].cls)


class Plan:
    def __init__(self, ctx: Emitter, block: Block, outside: Outside) -> None:
        self.ctx, self.block, self.outside = ctx, block, outside
        self.cells = cells = Cells(block, may_copy=ctx.is_native)
        self.merge_aliases()
        self.every = cells.every()
        self.note_changing_arrays()
        self.spare_plain_lists()
        doubtful = [*self.uninitialised(block.body), *self.doubtful_uses()]
        doubtful += [cell for cell in self.every if not self.is_regular(cell)]
        ops = walk.operations(block.body)
        if any(op.function is checkpointed or op.role is Role.INSERTED for op in ops):
            # A trip that is run again would add its rows again, and a block expects the heap.
            doubtful = self.every
        seen = [inner for cell in self.every if PINNED in cell.marks for inner in cell.within()]
        #: The cells whose values may be looked at in any way.
        self.exposed = set(seen)
        for cell in (*seen, *(inner for each in doubtful for inner in each.within())):
            cell.mark(PINNED)
        self.tables: dict[Cell, Table] = {}
        for cell in (each for each in self.every if PINNED not in each.marks):
            if is_object_cell(cell) and self.gains(cell):
                self.add_objects(cell)
            elif has_items(cell) and ITEMS in cell.parts:
                self.add_items(cell.part(ITEMS))
        #: A kernel holds no list in a list, so it gets the inner ones from outside as arrays.
        self.arrays: dict[Cell, t.Numeric] = {}
        for cell in (x for x in self.every if ctx.is_native and PINNED not in x.marks):
            for _, leaf in (pair for part in cell.parts.values() for pair in leaves_of(part)):
                if type_ := self.as_array(leaf):
                    self.arrays[leaf] = type_

    def merge_aliases(self) -> None:
        """Two paths may lead to one object, so a write by either must be to the same row."""
        first: dict[type, Cell] = {}
        for cell in self.cells.every():
            for reference, _ in paths_of(cell):
                if has_fields(reference.cls) and self.outside.is_stored_to(reference.cls):
                    first.setdefault(reference.cls, cell).merge(cell)

    def note_changing_arrays(self) -> None:
        later, written = later_writes(self.block), walk.written(self.block.body)

        def note(cell: Cell, memory: t.Regions) -> None:
            for _, leaf in leaves_of(cell):
                number = number_in(leaf)
                if number and not number.regions.isdisjoint(memory | {t.SHARED, t.EXTERNAL}):
                    leaf.mark(CHANGING)

        for op, cell in self.cells.puts.items():
            note(cell, later[op] & walk.regions(*op.args) if op in later else written)
        for op, name in self.cells.fields.items():
            if op.args[2:]:
                note(self.owner(op).part(name), later[op] & walk.regions(op.args[2]))
        for cell in (each for each in self.every if paths_of(each)):
            for part in cell.parts.values():
                note(part, frozenset(region for region in written if isinstance(region, Path)))

    def owner(self, op: Op) -> Cell:
        return self.cells.of(walk.variables(op.args[0])[0])

    def spare_plain_lists(self) -> None:
        """A list that has a plain derivative as it is would only get slower."""
        ctx, block = self.ctx, self.block
        plain = plain_lists(block, lists.candidates(ctx, block), ctx.active)
        stacks = (var for var in self.cells.cells if class_of(var) is Stack)
        for var in (*plain, *columns.splittable(ctx, block), *stacks):
            items = self.cells.of(var).part(ITEMS)
            for cell in (items, *(leaf for _, leaf in leaves_of(items))):
                cell.mark(UNBOXED)

    def uninitialised(self, body: list[Stmt]) -> Iterator[Cell]:
        """The cells of objects that may be asked for a field which they lack, and must raise."""
        read: dict[t.Site, set[str]] = {}
        for op, name in self.cells.fields.items():
            for reference in self.references(op.args[0]) if op.result else ():
                for site in reference.sites:
                    read.setdefault(site, set()).add(name)
        blocks = [body, *(x.body for stmt in walk.statements(body) for x in walk.blocks(stmt))]
        makings = self.cells.makings
        for statements in blocks:
            for position, stmt in enumerate(statements):
                if isinstance(stmt, Op) and stmt in makings and isinstance(stmt.result, Var):
                    sites = self.references(stmt.result)[0].sites
                    wanted = set[str]().union(*(read.get(site, ()) for site in sites))
                    if not wanted <= self.set_at_once(stmt.result, statements[position + 1 :]):
                        yield self.cells.of(stmt.result)

    def references(self, value: object) -> list[t.Ref]:
        options = unions.options_of(getattr(value, "type", t.NEVER))
        return [option for option in options if isinstance(option, t.Ref)]

    def set_at_once(self, made: Var, following: list[Stmt]) -> set[str]:
        """The fields that a new object certainly has before any other use of it."""
        found: set[str] = set()
        for stmt in following:
            name = self.cells.fields.get(stmt) if isinstance(stmt, Op) else None
            if name and isinstance(stmt, Op) and stmt.args[0] is made:
                if made in walk.reads(stmt)[1:] or (stmt.result and name not in found):
                    break
                found.add(name)
            elif made in walk.count_uses(Block([stmt])):
                break
        return found

    def doubtful_uses(self) -> Iterator[Cell]:
        cells = self.cells
        for op, name in cells.fields.items():
            for reference in self.references(op.args[0]):
                member = getattr(reference.cls, name, None)
                is_computed = hasattr(member, "__get__") and type(member) not in SLOTS
                paths = (site for site in reference.sites if isinstance(site, Path) and op.result)
                if (
                    is_computed
                    or name.startswith("__")
                    or not all(self.outside.has_field(path, name) for path in paths)
                ):
                    yield self.owner(op)
        for op in cells.tests:
            classes = [each.cls for each in self.references(op.args[0]) if op.function is bool]
            if any(hasattr(cls, "__len__") or hasattr(cls, "__bool__") for cls in classes):
                yield self.owner(op)
        copied = [*map(sequences_of, cells.views), *map(shown_by, cells.reports)]
        for cell in map(cells.of, chain(*copied)):
            if not number_in(cell.part(ITEMS)):
                yield cell
        for cell in self.every:
            yield from (cell.part(KEYS) for key in list(cell.parts) if key == KEYS)

    def is_regular(self, cell: Cell) -> bool:
        """Whether a cell holds one kind of thing, in a way that rows can stand for."""
        options = [option for option in cell.options if option != t.NONE]
        if cell.tuples:
            return len(cell.tuples) == 1 and not cell.types
        if not cell.references:
            return bool(number_in(cell)) or not cell.parts
        if len(cell.references) < len(options) or depth(cell) > DEEPEST:
            return False
        classes = {reference.cls for reference in cell.references}
        if is_object_cell(cell):
            is_alike = all(has_fields(cls) and not hasattr(cls, "__del__") for cls in classes)
            is_alike &= len({cls.__name__ for cls in classes}) == len(classes)
        else:
            has_union = any(isinstance(type_, t.Either) for type_ in cell.types)
            is_alike = all(map(is_container, classes)) and not has_union
        return is_alike and (not paths_of(cell) or self.is_packable(cell, classes))

    def is_packable(self, cell: Cell, classes: set[type]) -> bool:
        inside = cell.within()
        is_active = any((number := number_in(each)) and number.active for each in inside)
        if not (is_active or any(IN_LOOP in each.marks for each in inside)):
            # Packing would cost more than the few look-ups that it replaces.
            return False
        if not is_object_cell(cell):
            # A tuple's entries are told apart by where it is, and a kernel has no dicts.
            fits = classes in ({list}, {dict} if is_active else {tuple})
            is_boxed = UNBOXED not in cell.part(ITEMS).marks or not (
                is_active or cell.part(ITEMS).tuples
            )
            if not (fits and is_boxed) or not cell.marks.isdisjoint((EDITED, COMPARED)):
                return False
        is_edited = EDITED in cell.marks
        return all(self.outside.may_pack(x.cls, site, is_edited) for x, site in paths_of(cell))

    def is_plain(self, cell: Cell) -> bool:
        """Whether a cell holds active numbers whose list would have a plain derivative."""
        number = number_in(cell)
        is_free = cell.found.marks.isdisjoint((PINNED, CHANGING))
        return bool(number and number.active and is_free and lists.is_plain_item(number))

    def gains(self, cell: Cell) -> bool:
        return self.ctx.is_native or any(map(self.is_plain, cell.within()))

    def add_objects(self, cell: Cell) -> None:
        classes = sorted({reference.cls for reference in cell.references}, key=repr)
        table = self.tables[cell] = Table(classes)
        for name, part in cell.parts.items():
            table.columns |= {(name, *place): leaf for place, leaf in leaves_of(part)}

    def add_items(self, cell: Cell) -> None:
        """A number or a tuple in a container gets a row of its own each time that it goes in."""
        leaves = dict(leaves_of(cell))
        if PINNED in cell.marks or cell in self.tables:
            return
        if UNBOXED in cell.marks:
            for part in list(cell.parts.values()) if cell.tuples else ():
                self.add_items(part.found)
        elif any(map(self.is_plain, leaves.values())) or (cell.tuples and self.ctx.is_native):
            self.tables[cell] = Table([], dict(leaves.items()))

    def as_array(self, cell: Cell) -> t.Numeric | None:
        sites = [site for reference in cell.references for site in reference.sites]
        is_given = has_items(cell) and len(paths_of(cell)) == len(sites) and ITEMS in cell.parts
        if not is_given or PINNED in cell.marks or t.NONE in cell.options:
            return None
        item = t.INT if cell.part(ITEMS) in self.tables else number_in(cell.part(ITEMS))
        if not item or item.active or item.optional or not item.is_scalar:
            return None
        dtype = np.result_type(*item.dtypes)
        is_list = cell.references[0].cls is list and (len(item.dtypes) == 1 or dtype.kind == "f")
        return t.numpy_number(t.Form.ARRAY, dtype, 1) if is_list else None

    def classes_with(self, cell: Cell, key: tuple[Hashable, ...]) -> set[type]:
        """The classes of a table's objects from which the function reads a field."""
        ops = (op for op, name in self.cells.fields.items() if (name,) == key and op.result)
        return {x.cls for op in ops if self.owner(op) is cell for x in self.references(op.args[0])}

    def changes(self, cell: Cell) -> bool:
        """Whether the values of a cell, or any that they hold, become something else."""
        return any(each in self.tables or each in self.arrays for each in cell.within())

    def serves(self, cell: Cell) -> bool:
        """Whether every active number that objects from outside hold is in a column."""
        held = [leaf for part in cell.parts.values() for _, leaf in leaves_of(part)]
        numbers = [leaf for leaf in held if any(map(may_be_active, leaf.options))]
        columns = {leaf for table in self.tables.values() for leaf in table.columns.values()}
        if cell in self.exposed or (EDITED in cell.marks and cell not in self.tables):
            return False
        return all(leaf in columns and self.is_plain(leaf) for leaf in numbers)


def may_be_active(type_: t.Type) -> bool:
    if isinstance(type_, t.TupleOf):
        return any(may_be_active(x) for item in type_.items for x in unions.options_of(item))
    return type_ is t.UNKNOWN or (isinstance(type_, t.Numeric) and type_.active)


def depth(cell: Cell, above: int = 0) -> int:
    """How deep containers and tuples are nested in a cell, as far as `DEEPEST` can tell."""
    if is_object_cell(cell.found) or above > DEEPEST:
        return above
    return max((depth(part, above + 1) for part in cell.found.parts.values()), default=above)
