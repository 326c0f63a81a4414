"""Group the places that hold the same values, and note what is done with them.

A *cell* stands for a variable, or for the items or a field of what another cell holds. Two cells
become one as soon as a value may pass between them. A cell is *pinned* if anything looks at its
values other than by the operations listed here, since they must then stay what they are.
"""

from __future__ import annotations

import operator
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from types import CellType, SimpleNamespace
from typing import Any

from srcdiff.ir import syntax, types as t, unions, walk
from srcdiff.ir.nodes import (
    UNBOUND,
    Block,
    Branch,
    Const,
    Effect,
    Loop,
    Method,
    Op,
    Pack,
    Repeated,
    Role,
    Stmt,
    Value,
    Var,
)
from srcdiff.ops import LOGGING, library
from srcdiff.optimize.result_names import is_telling
from srcdiff.runtime.stack import Stack
from srcdiff.runtime.trees import is_plain_class

#: The parts of a container's cell. Those of an object's are names, and of a tuple's positions.
ITEMS, KEYS = "[items]", "[keys]"
SEQUENCES = (list, tuple, deque, Stack)
DICTS = (dict, defaultdict, OrderedDict, Counter)
#: Each makes a container of the items of its operands.
COPYING = (*SEQUENCES, Method("copy"), Method("values"), operator.add, operator.mul)
PUTTING = tuple(map(Method, ("append", "appendleft", "insert")))
TAKING = (*map(Method, ("pop", "popleft")), next)
REARRANGING = (*map(Method, ("reverse", "clear", "rotate")), operator.delitem)


@dataclass(eq=False)
class Cell:
    parts: dict[Hashable, Cell] = field(default_factory=dict)
    #: The types of its values, and for tuples that are taken apart, their classes and lengths.
    types: set[t.Type] = field(default_factory=set)
    tuples: set[tuple[type, int]] = field(default_factory=set)
    #: What is so of any cell that was merged into this one.
    marks: set[str] = field(default_factory=set)
    hint: str = ""
    merged_into: Cell | None = None

    @property
    def found(self) -> Cell:
        cell = self
        while cell.merged_into:
            cell = cell.merged_into
        return cell

    def part(self, key: Hashable) -> Cell:
        hint = key if isinstance(key, str) and key.isidentifier() else ""
        if key in (ITEMS, "cell_contents") and (holder := self.found.hint.removesuffix("_cell")):
            hint = f"{holder}_item" if key == ITEMS else holder
        return self.found.parts.setdefault(key, Cell(hint=hint)).found

    def mark(self, mark: str) -> None:
        self.found.marks.add(mark)

    def merge(self, other: Cell) -> None:
        mine, theirs = self.found, other.found
        if mine is not theirs:
            theirs.merged_into, mine.hint = mine, mine.hint or theirs.hint
            mine.types |= theirs.types
            mine.tuples |= theirs.tuples
            mine.marks |= theirs.marks
            for key, part in theirs.parts.items():
                mine.found.parts.setdefault(key, part).merge(part)

    def within(self) -> list[Cell]:
        """This cell, and all that its values hold at any depth."""
        found = {self.found: None}
        pending = list(found)
        while pending:
            fresh = [x.found for x in pending.pop().parts.values() if x.found not in found]
            found |= dict.fromkeys(fresh)
            pending += fresh
        return list(found)

    @property
    def options(self) -> list[t.Type]:
        return [option for type_ in self.found.types for option in unions.options_of(type_)]

    @property
    def references(self) -> list[t.Ref]:
        return [option for option in self.options if isinstance(option, t.Ref)]


PINNED = "pinned"
#: Its values go into and out of containers as they are. `zip` makes such tuples.
UNBOXED = "unboxed"
EDITED, COMPARED, IN_LOOP = "edited", "compared", "in a loop"


def class_of(value: Value | None) -> type | None:
    type_ = value.type if isinstance(value, Var) else None
    return type_.cls if isinstance(type_, t.Ref) else None


def is_slice(index: Value) -> bool:
    return getattr(getattr(index, "type", index), "cls", None) is slice


def has_fields(cls: type) -> bool:
    """Python's cell, which holds a captured variable, is an object with one field."""
    return cls is CellType or is_plain_class(cls)


def is_object(value: Value) -> bool:
    """Whether a value is an instance of a plain class, or else None."""
    options = unions.options_of(value.type) if isinstance(value, Var) else []
    classes = [each.cls if isinstance(each, t.Ref) else None for each in options if each != t.NONE]
    return bool(classes) and all(cls and has_fields(cls) for cls in classes)


class Cells:
    def __init__(self, block: Block, may_copy: bool) -> None:
        """With `may_copy`, what is printed, logged or raised may be a copy of a container."""
        self.cells: dict[Var, Cell] = {}
        #: The operations that put their last operand, or all of a display, into such a cell.
        self.puts: dict[Op, Cell] = {}
        self.takes: dict[Op, Cell] = {}
        #: Those that make an object, that read or set a field, and that test an object.
        self.makings: set[Op] = set()
        self.fields: dict[Op, str] = {}
        self.tests: set[Op] = set()
        #: Those that compute from the numbers in some sequences.
        self.views: set[Op] = set()
        #: Those that only show the numbers in some lists or dicts.
        self.reports: set[Op] = set()
        self.reporting = set(reporting_operations(block) if may_copy else ())
        self.visit(block, in_loop=False, is_tried=False)
        self.pin(*block.yields)

    def of(self, var: Var) -> Cell:
        if var not in self.cells:
            self.cells[var] = Cell(hint=var.hint if is_telling(var) else "")
            self.cells[var].types.add(var.type)
        return self.cells[var].found

    def every(self) -> list[Cell]:
        return list(dict.fromkeys(each for cell in self.cells.values() for each in cell.within()))

    def pin(self, *values: Value | None) -> None:
        for var in walk.variables(*values):
            if not walk.numeric(var):
                self.of(var).mark(PINNED)

    def flow(self, cell: Cell, value: Value | None) -> None:
        """Note that a value goes into a cell, or comes out of it."""
        if isinstance(value, Pack) and issubclass(value.cls, tuple):
            cell.found.tuples.add((value.cls, len(value.items)))
            names = getattr(value.cls, "_fields", ())
            for position, item in enumerate(value.items):
                part = cell.part(position)
                part.hint = part.hint or "".join(names[position : position + 1])
                self.flow(part, item)
        elif isinstance(value, Pack):
            cell.found.types.add(t.UNKNOWN)
            self.pin(value)
        elif isinstance(value, Var) and not isinstance(value.type, (t.Numeric, t.Known)):
            cell.merge(self.of(value))
        elif isinstance(value, (Var, Const)) and value is not UNBOUND:
            cell.found.types.add(value.type)
            if isinstance(value, Var) and value.named:
                cell.found.hint = cell.found.hint or value.hint

    def visit(self, block: Block, in_loop: bool, is_tried: bool) -> None:
        for stmt in block.body:
            if isinstance(stmt, Op):
                # What a statement did before it raised is not reversed, so it must add no row.
                is_risky = is_tried and (stmt.effect is Effect.VISIBLE or is_making(stmt))
                if stmt.role is not Role.RECURSIVE and (is_risky or not self.follow(stmt)):
                    self.pin(*stmt.args, *stmt.kwargs.values(), stmt.result)
            else:
                self.follow_edges(stmt)
            for var in walk.reads(stmt) if in_loop or isinstance(stmt, Repeated) else ():
                if not walk.numeric(var):
                    self.of(var).mark(IN_LOOP)
            for inner in walk.blocks(stmt):
                tries = isinstance(stmt, Branch) and bool(stmt.error) and inner is stmt.then
                self.visit(inner, in_loop or isinstance(stmt, Repeated), is_tried or tries)

    def follow_edges(self, stmt: Stmt) -> None:
        for var, value in walk.edges(stmt):
            if not walk.numeric(var):
                self.flow(self.of(var), value)
        if isinstance(stmt, Loop) and stmt.iterable and isinstance(target := stmt.target, Var):
            source = self.elements(stmt.iterable)
            if walk.numeric(target):
                source.mark(UNBOXED)
            else:
                # It has no type, but is only read by the load that gives it one.
                self.cells[target] = source

    def elements(self, iterable: Value) -> Cell:
        """The cell of what a loop over a value gives."""
        cls = class_of(iterable)
        if isinstance(iterable, Var) and cls and is_container(cls):
            return self.of(iterable).part(KEYS if cls in DICTS else ITEMS)
        self.pin(iterable)
        return Cell(marks={PINNED})

    def follow(self, op: Op) -> bool:
        """False if an operation may do more with its operands than is known here."""
        if op.role in (Role.DYNAMIC, Role.REQUIRE_CONSTANT, Role.INSERTED):
            return False
        if op.function in (operator.is_, operator.is_not) and len(op.args) == 2:
            return self.follow_comparison(op)
        if op in self.reporting and (shown := shown_by(op)):
            self.reports.add(op)
            self.pin(
                *(each for each in op.args if each not in shown), *op.kwargs.values(), op.result
            )
            for var in shown:
                self.of(var).part(ITEMS)
            return True
        first = op.args[0] if op.args else None
        if is_making(op) and isinstance(op.result, Var):
            return self.follow_making(op, self.of(op.result))
        if op.function is syntax.identity and op.role is Role.LOAD and isinstance(first, Var):
            return self.take(op, self.of(first))
        if op.function in (zip, enumerate, iter, reversed) and isinstance(op.result, Var):
            return self.follow_iterator(op, self.of(op.result).part(ITEMS))
        if first and is_object(first) and isinstance(first, Var):
            return self.follow_object(op, self.of(first))
        if (cls := class_of(first)) and is_container(cls) and isinstance(first, Var):
            if self.follow_container(op, self.of(first), cls):
                return True
        return self.follow_view(op)

    def put(self, op: Op, cell: Cell, *values: Value) -> bool:
        self.puts[op] = cell
        for value in values:
            self.flow(cell, value)
        return True

    def take(self, op: Op, cell: Cell) -> bool:
        self.takes[op] = cell
        self.flow(cell, op.result)
        return op.role is Role.LOAD and op.result is not None

    def follow_comparison(self, op: Op) -> bool:
        others = [each for each in op.args if not walk.is_none(each)]
        if not all(isinstance(each, Var) and not walk.numeric(each) for each in others):
            return False
        cells = list(map(self.of, walk.variables(*others)))
        if len(cells) == 2:
            cells[0].merge(cells[1])
            cells[0].mark(COMPARED)
        self.tests.add(op)
        return True

    def follow_making(self, op: Op, made: Cell) -> bool:
        if op.function in (object.__new__, SimpleNamespace, CellType):
            self.makings.add(op)
        elif op.args and isinstance(display := op.args[0], Pack):
            self.pin(*op.args[1:], *op.kwargs.values())
            self.put(op, made.part(ITEMS), *display.items)
        else:
            self.pin(*op.args)
        return True

    def follow_iterator(self, op: Op, given: Cell) -> bool:
        sources = op.args if op.function is zip else op.args[:1]
        if op.function in (iter, reversed):
            given.merge(self.elements(op.args[0]))
            return len(op.args) == 1
        parts = [Cell(types={t.INT}, marks={PINNED})] * (op.function is enumerate)
        for position, part in enumerate([*parts, *map(self.elements, sources)]):
            given.part(position).merge(part)
        given.mark(UNBOXED)
        return True

    def follow_object(self, op: Op, cell: Cell) -> bool:
        name: Any = walk.constant(op.args[1]) if op.args[1:] else None
        if op.function is bool or (op.function is isinstance and name):
            self.tests.add(op)
            return True
        if op.function is getattr and name and len(op.args) == 2 and op.role is Role.LOAD:
            self.flow(cell.part(name[0]), op.result)
        elif op.function in (setattr, object.__setattr__) and name:
            self.flow(cell.part(name[0]), op.args[2])
            cell.mark(EDITED)
        else:
            return False
        self.fields[op] = name[0]
        return True

    def follow_container(self, op: Op, cell: Cell, cls: type) -> bool:
        function, items, rest = op.function, cell.part(ITEMS), op.args[1:]
        is_stretch = cls not in DICTS and bool(rest) and is_slice(rest[0])
        if function in (operator.setitem, *PUTTING, *TAKING, *REARRANGING):
            cell.mark(EDITED)
        if function in (len, bool, isinstance, *REARRANGING) or (
            cls in DICTS and function in (operator.contains, getattr)
        ):
            self.pin(*rest, op.result)
            return function is not getattr or walk.constant(rest[0]) == ("default_factory",)
        if function in (operator.setitem, *PUTTING) and not is_stretch:
            self.pin(*rest[:-1])
            return self.put(op, items, rest[-1])
        if function in (operator.getitem, *TAKING) and not is_stretch:
            self.pin(*rest)
            return not (function is next and rest) and self.take(op, items)
        if function is operator.setitem and isinstance(rest[1], Var):
            items.merge(self.elements(rest[1]))
            return True
        if not (isinstance(op.result, Var) and class_of(op.result)) or op.role is Role.RULE:
            return False
        made = self.of(op.result).part(ITEMS)
        if function in (Method("keys"), Method("items")):
            is_pair = function == Method("items")
            (made.part(0) if is_pair else made).mark(PINNED)
            made.mark(UNBOXED)
            if is_pair:
                made.part(1).merge(items)
            return True
        # The sum of two counters computes its items.
        if function not in (*COPYING, operator.getitem) or (cls, function) == (
            Counter,
            operator.add,
        ):
            return False
        is_listed = cls in DICTS and not isinstance(function, Method)
        made.merge(cell.part(KEYS) if is_listed else items)
        if function is operator.add:
            made.merge(self.elements(rest[0]))
        return True

    def follow_view(self, op: Op) -> bool:
        """A library's function of numbers can be given a list of them that is made for it."""
        operands = [each for each in op.args if not walk.numeric(each) and walk.variables(each)]
        sequences = sequences_of(op)
        computes = library.is_numerical(op.function) and op.effect is not Effect.VISIBLE
        if not (computes and sequences and all(map(walk.numeric, walk.leaves(op.result)))):
            return False
        self.views.add(op)
        self.pin(*(each for each in operands if each not in sequences), *op.kwargs.values())
        for var in sequences:
            self.of(var).part(ITEMS)
        return True


def sequences_of(op: Op) -> list[Var]:
    return [each for each in op.args if isinstance(each, Var) and class_of(each) in SEQUENCES]


def shown_by(op: Op) -> list[Var]:
    return [each for each in op.args if isinstance(each, Var) and class_of(each) in (list, dict)]


def reporting_operations(block: Block) -> Iterator[Op]:
    """Those that print or log, and those that make an error which the function cannot catch."""
    statements, uses = list(walk.statements(block.body)), walk.count_uses(block)
    has_handlers = any(isinstance(stmt, Branch) and stmt.error for stmt in statements)
    for op in (stmt for stmt in statements if isinstance(stmt, Op)):
        if op.function in (print, *LOGGING):
            yield op
        elif op.function is syntax.RAISE and not has_handlers:
            error = walk.origin(op.args[0])
            if error and isinstance(error.function, type) and uses[op.args[0]] == 1:  # type: ignore[index]
                yield error


def is_container(cls: type) -> bool:
    """Whether instances only pass their items on: no set, and nothing with the user's methods."""
    is_passing = cls.__module__ == "builtins" and not issubclass(cls, (set, frozenset))
    return cls in (*SEQUENCES, *DICTS) or (is_passing and hasattr(cls, "__iter__"))


def is_making(op: Op) -> bool:
    """Whether an operation makes an object with no fields, or a container from a display."""
    if op.role is not Role.PLAIN or not class_of(op.result):
        return False
    if op.function is object.__new__ or op.function is defaultdict:
        return True
    if op.function in (SimpleNamespace, CellType, OrderedDict, Counter, *SEQUENCES) and not op.args:
        return True
    is_display = bool(op.args) and isinstance(op.args[0], Pack)
    return is_display and op.function in (syntax.identity, *SEQUENCES)


def leaves_of(cell: Cell, place: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Cell]]:
    """The cells of a tuple's parts, at any depth and with their places. Any other is its own."""
    cell = cell.found
    if len(cell.tuples) != 1 or cell.types:
        yield place, cell
        return
    ((_, length),) = cell.tuples
    for position in range(length):
        yield from leaves_of(cell.part(position), (*place, position))
