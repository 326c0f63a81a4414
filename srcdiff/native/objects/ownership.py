"""Which of the function's own containers a kernel can hold, and in what form.

Containers that may meet form a *family*. It is the kernel's only if each use of a member is known
here. Python may be given a copy to look at, but never one that it could edit or keep.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from srcdiff.externals.paths import Path
from srcdiff.ir import syntax, types as t, unions, walk
from srcdiff.ir.nodes import (
    NOTHING,
    UNBOUND,
    Block,
    Effect,
    Function,
    Loop,
    Method,
    Op,
    Pack,
    Value,
    Var,
)
from srcdiff.native.formulas import crossing, list_types
from srcdiff.native.formulas.list_types import APPEND, POP, is_stretch
from srcdiff.native.lowering import outlining
from srcdiff.runtime import language
from srcdiff.transform.reverse.saving import STACK

KEYS, VALUES, ITEMS, ADD = map(Method, ("keys", "values", "items", "add"))
APPEND_LEFT, POP_LEFT = Method("appendleft"), Method("popleft")
#: What changes the length of a deque, with the number of its operands.
RESIZING: dict[object, int] = {APPEND: 2, APPEND_LEFT: 2, POP: 1, POP_LEFT: 1}
KEYED = (dict, defaultdict, Counter, set)
#: These give a loop the items of their operands.
VIEWS: tuple[Any, ...] = (KEYS, VALUES, ITEMS, enumerate, zip, reversed, iter)
#: These make a container of their own, whose items are their operand's.
COPYING: tuple[Any, ...] = (list, tuple, set, frozenset, deque, Counter, language.sorting_order)
#: For a key, whether it is a code and not an integer. For a tuple, the same of each place.
KeyForm = bool | tuple[bool, ...]


def is_object(value: Value | None) -> bool:
    """Whether a variable is one Python object, for which a code may stand."""
    is_other = isinstance(value, Var) and not crossing.is_native(value)
    return is_other and not isinstance(getattr(value, "type", None), t.Numeric)


def is_atom(type_: t.Type) -> bool:
    """Whether values cannot change, and are equal only if they have the same code."""

    def is_plain_enum(cls: type) -> bool:
        return issubclass(cls, Enum) and cls.__eq__ is object.__eq__

    return all(
        option == t.NONE
        or (type(option) is t.Opaque and (option.cls in (str, bytes) or is_plain_enum(option.cls)))
        for option in unions.options_of(type_)
    )


def is_integer(value: Value) -> bool:
    number = walk.numeric(value)
    return bool(number and number.is_scalar and not number.optional and number.kinds == {"i"})


def key_form(key: Value) -> KeyForm | None:
    if isinstance(key, Pack):
        places = tuple(map(key_form, key.items))
        is_flat = key.cls is tuple and places and all(type(each) is bool for each in places)
        return tuple(map(bool, places)) if is_flat else None
    return False if is_integer(key) else True if is_atom(getattr(key, "type", t.UNKNOWN)) else None


@dataclass(eq=False)
class Family:
    cls: type
    is_pythons: bool = False
    keys: set[KeyForm | None] = field(default_factory=set)
    #: What goes in, and the types of what comes out.
    given: list[Value] = field(default_factory=list)
    taken: list[t.Type] = field(default_factory=list)

    @property
    def number(self) -> t.Numeric | None:
        """The type of its items, if they are numbers or arrays."""
        given = (getattr(each, "type", t.UNKNOWN) for each in self.given)
        return crossing.held_as(t.join_all([*given, *self.taken]))

    @property
    def has_codes(self) -> bool:
        is_text = (not isinstance(x, Pack) and not walk.numeric(x) for x in self.given)
        return bool(self.given) and all(is_text)

    @property
    def key(self) -> KeyForm:
        return next(iter(self.keys), None) or False

    @property
    def is_regular(self) -> bool:
        has_one_key = None not in self.keys and len(self.keys) <= 1
        return has_one_key and bool(self.number or self.has_codes or not (self.given or self.taken))


def is_own(value: Value | None) -> bool:
    type_ = value.type if isinstance(value, Var) else None
    if not (isinstance(type_, t.Ref) and type_.cls in (list, deque, *KEYED) and type_.sites):
        return False
    return not any(isinstance(site, Path) for site in type_.sites)


class Families:
    def __init__(self, function: Function) -> None:
        block = function.block
        self.members = [x for x in (*function.params, *walk.all_variables(block)) if is_own(x)]
        self.leaders: dict[t.Site, t.Site] = {}
        self.views = views_of_loops(block)
        statements = list(walk.statements(block.body))
        for var in self.members:
            self.link(var)
        for op in (each for each in walk.operations(block.body) if is_list_operation(each)):
            self.link(
                *op.args[: len(op.args) - puts_item(op)], None if takes_item(op) else op.result
            )
        for stmt in statements:
            for edge in walk.edges(stmt):
                self.link(*edge)
        self.families: dict[t.Site, Family] = {}
        #: The operations that have a form for a kernel's containers.
        self.known: set[Op] = set()
        #: Each deque that starts as a copy of a list, with that list.
        self.twins: list[tuple[Family, Family]] = []
        self.give_up(*function.params)
        self.give_up(*(x for x in self.members if getattr(x.type, "optional", False)))
        for stmt in statements:
            for var, value in walk.edges(stmt):
                if value is not UNBOUND and not (is_own(var) and is_own(value)):
                    self.give_up(var, value)
            if isinstance(stmt, Op):
                self.note(stmt)
            elif isinstance(stmt, Loop) and stmt.iterable:
                self.note_loop(stmt)
        edges = (op.args for op in walk.operations(block.body) if op.boundary)
        leaving = walk.variables(*block.yields, *(arg for args in edges for arg in args))
        self.give_up(*(x for x in leaving if (family := self.of(x)) and not is_plain(family)))
        for made, source in self.twins:
            made.given += source.given
            made.taken += source.taken
            made.is_pythons |= source.is_pythons or not source.is_regular
        for family in self.families.values():
            family.is_pythons |= not family.is_regular

    def leader(self, site: t.Site) -> t.Site:
        while (above := self.leaders.get(site, site)) != site:
            site = above
        return site

    def link(self, *values: Value | None) -> None:
        sites = [site for x in values if is_own(x) for site in x.type.sites]  # type: ignore[union-attr]
        self.leaders |= dict.fromkeys(
            leaders := list(map(self.leader, sites)), next(iter(leaders), 0)
        )

    def of(self, value: Value | None) -> Family | None:
        if not (is_own(value) and isinstance(type_ := getattr(value, "type", None), t.Ref)):
            return None
        site = self.leader(next(iter(type_.sites)))
        family = self.families.setdefault(site, Family(type_.cls))
        family.is_pythons |= family.cls is not type_.cls
        return family

    def held(self, value: Value | None) -> Family | None:
        """The family of a container that the kernel holds."""
        family = self.of(value)
        return None if not family or family.is_pythons else family

    def give_up(self, *values: Value | None) -> None:
        for family in filter(None, map(self.of, walk.variables(*values))):
            family.is_pythons = True

    def note(self, op: Op) -> None:
        if op.result in self.views or (op.generated and is_on_stack(op)):
            return
        family = self.of(op.args[0] if op.args else None)
        if not op.boundary and self.note_use(op, family, self.of(op.result)):
            self.known.add(op)
            return
        self.give_up(op.result)
        is_fresh = op.function in COPYING or not any(map(is_object, walk.results(op)))
        is_copied = op.effect is not Effect.VISIBLE and is_fresh and op.function not in IDENTITIES
        for family in filter(None, map(self.of, () if op.boundary else walk.reads(op))):
            may_show = outlining.only_shows(op) and family.cls in (dict, deque, list)
            family.is_pythons |= not (may_show or (is_copied and family.cls is list))

    def note_use(self, op: Op, family: Family | None, made: Family | None) -> bool:
        """False unless the kernel has a form for the operation."""
        function, rest = op.function, op.args[1:]
        if is_list_operation(op):
            family = family if family and family.cls is list else made
            assert family
            for display in (x for x in op.args[: len(op.args) - puts_item(op)] if is_display(x)):
                self.put(family, *getattr(display, "items", ()))
            if function in (list, list_types.TO_LIST) and op.args and walk.numeric(op.args[0]):
                family.taken.append(list_types.row_type(getattr(op.args[0], "type", t.UNKNOWN)))
        elif made and made.cls is deque and function is deque:
            return self.note_deque(op, made)
        elif made and function is set and op.args and is_display(op.args[0]):
            keys = getattr(op.args[0], "items", ())
            made.keys.update(map(key_form, keys))
            self.give_up(*keys)
            return True
        elif made and made.cls in KEYED:
            is_empty = function is syntax.identity and getattr(op.args[0], "items", None) == ()
            is_bare = function is made.cls and len(op.args) == (made.cls is defaultdict)
            return (is_empty or is_bare) and not op.kwargs
        elif not family or family.cls is list or op.kwargs or not is_known(op, family.cls):
            return False
        elif family.cls in KEYED and rest:
            family.keys.add(key_form(rest[0]))
            self.give_up(rest[0])
        if puts_item(op):
            self.put(family, op.args[-1])
        elif takes_item(op) and op.result:
            self.take(family, op.result)
        return True

    def note_deque(self, op: Op, made: Family) -> bool:
        source, most = deque_operands(op)
        if is_display(source):
            self.put(made, *getattr(source, "items", ()))
        elif (family := self.of(source)) and family.cls is list:
            self.twins.append((made, family))
        else:
            return False
        return walk.is_none(most) or is_integer(most)

    def put(self, family: Family, *values: Value) -> None:
        family.given += values
        self.give_up(*values)

    def take(self, family: Family, result: Value) -> None:
        family.taken.append(getattr(result, "type", t.UNKNOWN))
        family.is_pythons |= isinstance(result, Pack)
        self.give_up(result)

    def note_loop(self, loop: Loop) -> None:
        chain = list(self.chain(loop.iterable))
        family = self.of(root := chain[-1].args[0] if chain else loop.iterable)
        functions = [
            op.function for op in chain if op.function is not enumerate or op is not chain[0]
        ]
        if not family or functions not in ([], [KEYS], [VALUES], [ITEMS]):
            self.give_up(root, *(arg for op in self.all_views(loop.iterable) for arg in op.args))
        elif family.cls is list and not chain:
            self.take(family, loop.target)
        elif family.cls is deque:
            edits = (op for op in walk.operations([loop]) if op.function in [*RESIZING])
            family.is_pythons |= any(self.of(op.args[0]) is family for op in edits)
        else:
            # The order of a set is Python's own.
            family.is_pythons |= family.cls in (set, list)

    def chain(self, value: Value | None) -> Iterator[Op]:
        """The views between a loop and its container, the loop's own first."""
        while op := self.views.get(value):
            yield op
            value = op.args[0]

    def all_views(self, value: Value | None) -> list[Op]:
        """The same for all their operands, in the order in which they are made."""
        op = self.views.get(value)
        return [*(each for arg in op.args for each in self.all_views(arg)), op] if op else []


IDENTITIES = (operator.is_, operator.is_not, id)


def is_plain(family: Family) -> bool:
    """Whether it is of lists that a kernel holds without more ado."""
    return family.cls is list and not family.has_codes


def is_on_stack(op: Op) -> bool:
    return any(var.type == STACK for var in walk.variables(*op.args[:1]))


def is_display(value: Value) -> bool:
    return isinstance(value, Pack) and value.cls in (list, tuple)


def puts_item(op: Op) -> bool:
    return op.function in (*list_types.PUTTING, APPEND_LEFT) and not is_stretch(op)


def takes_item(op: Op) -> bool:
    return op.function in (*list_types.TAKING, POP_LEFT) and not is_stretch(op)


def is_list_operation(op: Op) -> bool:
    """Whether an operation only moves items, among lists of the function's own."""

    def is_own_list(value: Value | None) -> bool:
        return is_own(value) and getattr(getattr(value, "type", None), "cls", None) is list

    on_list = bool(op.args) and is_own_list(op.args[0]) and op.function not in IDENTITIES
    moves = on_list and op.function in (*list_types.WHOLE, *list_types.PUTTING, *list_types.TAKING)
    others = op.args[: len(op.args) - puts_item(op)]
    are_own = all(is_own_list(x) or not is_object(x) for x in others)
    is_making = is_own_list(op.result) and op.function in list_types.MAKING
    return (moves or is_making) and are_own and not op.boundary


def is_known(op: Op, cls: type) -> bool:
    function, count = op.function, len(op.args)
    if function in (len, bool):
        return True
    if cls is deque:
        is_access = function in (operator.getitem, operator.setitem) and is_integer(op.args[1])
        return is_access or (function, count) in [*RESIZING.items()]
    known = (ADD,) if cls is set else (operator.getitem, operator.setitem)
    return function in (operator.contains, *known)


def deque_operands(op: Op) -> tuple[Value, Value]:
    """What a new deque is made of, and its `maxlen`."""
    given = dict(zip(("iterable", "maxlen"), op.args, strict=False)) | op.kwargs
    return given.get("iterable", Pack(list, ())), given.get("maxlen", NOTHING)


def views_of_loops(block: Block) -> dict[Value | None, Op]:
    """By result, the operations such as `d.items()` that serve one loop in their own block."""
    uses, found = walk.count_uses(block), dict[Value | None, Op]()
    for each in (block, *(x for stmt in walk.statements(block.body) for x in walk.blocks(stmt))):
        makers = {op.result: op for op in each.body if isinstance(op, Op) and op.function in VIEWS}
        pending = [stmt.iterable for stmt in each.body if isinstance(stmt, Loop)]
        while pending:
            var = pending.pop()
            if isinstance(var, Var) and uses[var] == 1 and (op := makers.get(var)):
                found[var] = op
                pending += op.args
    return found
