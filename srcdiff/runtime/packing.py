"""Turn objects from outside into rows and columns; see `transform/rows`.

Generated code describes the tables by a literal, such as `{"Atom": {"mass": float}}`. A table is
named after the classes of its objects, joined by `|`. One whose rows are the numbers or tuples in a
container has no such name, and a number in brackets tells equal names apart. A column's key is an
attribute, written `Sphere.radius` if only some classes have it, or the steps into a tuple. Its
*form* says what stands for each value:

    None                              the value itself
    float                             the value itself, which is a number
    2, or ... for any rank            the value itself, which is an array of that rank
    "Atom"                            its row in that table
    (list, form)                      a list, tuple or dict, with its items in that form
    (np.int64, form)                  an array of that type, in place of a list
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterable
from itertools import chain, compress, count, islice, repeat
from operator import attrgetter, is_not, itemgetter
from typing import Any

import numpy as np

from srcdiff.runtime.trees import children, is_inexact, matching_children
from srcdiff.runtime.twins import Field, Places, Shares, Twins

#: The row that stands for None, and the key of the column that gives each row's class.
NO_ROW, CLASS = -1, "__class__"
NUMBERS = frozenset({float, int, bool, np.float64, np.int64})


def class_name(value: Any) -> str:
    """An exported module can tell classes apart by this without importing them."""
    return type(value).__name__


def is_number(value: Any, rank: int | None) -> bool:
    if isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind not in "biufc":
        return False
    is_numeric = value is None or hasattr(value, "__neg__")
    return is_numeric and rank in (None, getattr(value, "ndim", 0))


class Column:
    def __init__(self, key: Any, form: Any, classes: list[str]) -> None:
        first, *rest = key if type(key) is tuple and key else (key,)
        holders, _, name = first.rpartition(".") if classes else ("", "", first)
        self.key = () if key == () else (name, *rest)
        self.form, self.classes = form, classes
        self.holders = holders.split("|") if holders else classes
        self.entries: list[Any] = []
        #: The places of the first entries, which are those that have a derivative.
        self.fields: list[Field] = []
        #: The rows whose entries only stand in for parts that are no such numbers.
        self.fillers: set[int] = set()

    def parts_of(self, values: list[Any]) -> list[Any]:
        """A part that the function never reads may be absent, or be of any other kind."""
        if self.key == (CLASS,):
            return list(map(self.classes.index, map(class_name, values)))
        if len(self.key) == 1 and self.holders is self.classes:
            try:
                if self.classes or set(map(type, values)) == {tuple}:
                    getter = attrgetter if self.classes else itemgetter
                    return list(map(getter(self.key[0]), values))
            except (AttributeError, IndexError):
                pass
        return list(map(self.part_of, values)) if self.key else values

    def part_of(self, value: Any) -> Any:
        for step in self.key:
            if type(step) is str:
                value = getattr(value, step, None) if class_name(value) in self.holders else None
            else:
                value = value[step] if isinstance(value, tuple) and step < len(value) else None
        return value


class Table:
    def __init__(self, name: str, columns: dict[Any, Any]) -> None:
        self.classes = [each for each in name.partition("[")[0].split("|") if each]
        self.columns = [Column(key, form, self.classes) for key, form in columns.items()]
        self.length = 0
        self.rows: dict[int, int] = {}

    def add(self, values: list[Any]) -> tuple[list[int], list[Any]]:
        """Each value's row, and the values that are new. Only an object can be met again."""
        found, fresh = list(range(self.length, self.length + len(values))), values
        if self.classes:
            rows, new = self.rows, dict(zip(map(id, values), found, strict=True))
            are_own = all(cls.__name__ in self.classes for cls in set(map(type, values)))
            if are_own and len(new) == len(values) and rows.keys().isdisjoint(new.keys()):
                rows.update(new)
            else:
                objects = dict(zip(map(id, values), values, strict=True))
                fresh = [x for key, x in objects.items() if key not in rows]
                fresh = [x for x in fresh if class_name(x) in self.classes]
                rows.update(zip(map(id, fresh), found, strict=False))
                found = list(map(rows.get, map(id, values), repeat(NO_ROW)))
        self.length += len(fresh)
        return found, fresh


class Packed:
    """The roots in their new forms as `roots`, and the entries of all the tables as `columns`.

    Each root comes with its form. Only those in `wrt` hold values that have derivatives.
    """

    def __init__(self, tables: dict[str, Any], wrt: Any = (), others: Any = ()) -> None:
        self.tables = {name: Table(name, columns) for name, columns in tables.items()}
        self.pending: deque[tuple[Table, list[Any], Places | None]] = deque()
        self.roots: list[Any] = []
        #: A number for each place that `repacking` has asked about.
        self.slots: dict[Hashable, int] = {}
        for roots, is_differentiated in ((wrt, True), (others, False)):
            for table in self.tables.values():
                table.rows = {}
            for root, form in roots:
                self.roots += self.converted(form, [root], lambda: [None])
            while self.pending:
                table, values, own = self.pending.popleft()
                for column in table.columns:
                    field = Field(values, column.key, own)
                    new = self.converted(column.form, parts := column.parts_of(values), field)
                    if new is not parts and type(column.form) not in (str, tuple):
                        rows = count(len(column.entries))
                        column.fillers.update(compress(rows, map(is_not, new, parts)))
                    column.entries += new
                    column.fields += [field] * is_differentiated
        self.described = [column for table in self.tables.values() for column in table.columns]
        self.columns = [column.entries for column in self.described]

    def converted(self, form: Any, values: list[Any], places: Places) -> list[Any]:
        if form is None or (form is float and NUMBERS.issuperset(map(type, values))):
            return values
        if type(form) is tuple and issubclass(form[0], np.generic):
            return [np.array(x or (), form[0]) for x in self.containers(list, form[1], values)]
        if type(form) is tuple:
            return self.containers(form[0], form[1], values)
        if type(form) is str:
            table = self.tables[form]
            rows, fresh = table.add(values)
            self.pending += [(table, fresh, None if table.classes else places)] if fresh else []
            return rows
        rank = 0 if form is float else None if form is ... else form
        filler = np.zeros((0,) * rank) if rank else 0
        return [value if is_number(value, rank) else filler for value in values]

    def containers(self, cls: Any, form: Any, values: list[Any]) -> list[Any]:
        holders = [value for value in values if type(value) is cls]
        items = list(chain.from_iterable(map(dict.values, holders) if cls is dict else holders))

        def places() -> Iterable[Hashable]:
            keys = holders if cls is dict else map(range, map(len, holders))
            return chain.from_iterable(map(zip, map(repeat, map(id, holders)), keys))

        new = iter(self.converted(form, items, places))

        def remade(value: Any) -> Any:
            return cls(zip(value, new, strict=False) if cls is dict else islice(new, len(value)))

        return [remade(value) if type(value) is cls else None for value in values]

    def gradients(self, arguments: Any, columns: list[Any], others: Any = ()) -> Any:
        """Trees like the `arguments`, given each column's derivatives or None.

        `others` are for leaves that were read directly: a holder, the keys in it, and a derivative.
        """
        batches = []
        for column, derivatives in zip(self.described, columns, strict=True):
            rest, fields = iter(derivatives or ()), column.fields if derivatives else []
            batches += [(field, list(islice(rest, len(field.holders)))) for field in fields]
        for holder, keys, derivative in others:
            batches.append((one_place(holder, keys), [derivative]))
        shares = Shares(batches)
        return tuple(Twins(shares).of(tree, (None, i)) for i, tree in enumerate(arguments))

    def tangents(self, arguments: Any, given: Any, positions: Any, zero: float) -> list[Any]:
        """The tangents of the columns at some positions, from trees that fit the `arguments`."""
        known = tangents_by_place(arguments, given)

        def tangent_of(entry: Any, place: Hashable) -> Any:
            found, shape = known.get(place), getattr(entry, "shape", ())
            if found is not None and getattr(found, "shape", ()) == shape:
                return found
            return np.full(shape, zero) if isinstance(entry, np.ndarray) else zero

        def tangents_of(column: Column) -> list[Any]:
            places = chain(*(field() for field in column.fields), repeat(None))
            return list(map(tangent_of, column.entries, places))

        return [tangents_of(self.described[position]) for position in positions]


def one_place(holder: Any, keys: tuple[Any, ...]) -> Field:
    """With no holder, the first key is the position of an argument."""
    return Field([holder], keys, (lambda: [None]) if holder is None else None)


def in_pieces(column: list[Any], dtype: Any, rank: int) -> tuple[Any, Any]:
    """All the entries of a column of arrays in one vector, and the shape of each."""
    shapes = np.array([entry.shape for entry in column], np.int64).reshape(len(column), rank)
    data = np.concatenate(column, axis=None) if column else ()
    return np.asarray(data).astype(dtype, copy=False), shapes


def tangents_by_place(arguments: Any, given: Any) -> dict[Hashable, Any]:
    known: dict[Hashable, Any] = {}
    seen: set[Hashable] = set()
    pairs = enumerate(zip(arguments, given, strict=True))
    pending: list[tuple[Hashable, Any, Any]] = [((None, i), *pair) for i, pair in pairs]
    while pending:
        place, node, tangent = pending.pop()
        holder = place if isinstance(node, tuple) else id(node)
        if is_inexact(node):
            known[place] = tangent
        elif holder not in seen and (parts := children(node)):
            seen.add(holder)
            theirs = matching_children(parts, node, tangent)
            pending += [((holder, key), part, theirs[key]) for key, part in parts.items()]
    return known
