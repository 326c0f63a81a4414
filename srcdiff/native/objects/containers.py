"""The lists that stand for a dict, a set or a deque, and each operation in terms of them."""

from __future__ import annotations

import operator
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import (
    NOTHING,
    Block,
    Branch,
    Const,
    Effect,
    Loop,
    Method,
    Op,
    Pack,
    Value,
    Var,
)
from srcdiff.native.formulas import codes
from srcdiff.native.formulas.elements import INDEX, RANGE, ListOf
from srcdiff.native.formulas.list_types import APPEND, POP
from srcdiff.native.machine.containers import (
    ABSENT,
    add_key,
    place_in_deque,
    place_of,
    step_back,
    trim_deque,
)
from srcdiff.native.objects.ownership import (
    ADD,
    APPEND_LEFT,
    POP_LEFT,
    Families,
    Family,
    KeyForm,
    deque_operands,
)
from srcdiff.native.objects.splitting import Splitter

INTEGERS = ListOf(INDEX)
ZERO, LAST = Const(0), Const(-1)


def lists_for(family: Family, name: str) -> list[Var]:
    items = ListOf(family.number or INDEX)
    if family.cls is deque:
        return [Var(items, name, named=True), Var(INTEGERS, f"{name}_limits", named=True)]
    types = {"slots": INTEGERS, "keys": INTEGERS} | ({} if family.cls is set else {"values": items})
    return [Var(type_, f"{name}_{part}", named=True) for part, type_ in types.items()]


class Containers(Splitter):
    table: Var
    families: Families

    @abstractmethod
    def code(self, value: Value) -> Value:
        """The integer that stands for an object."""

    @abstractmethod
    def receive(self, result: Value | None, is_code: bool) -> Value | None:
        """The variable that takes an item in place of `result`."""

    def do(self, function: Any, *args: Value, result: Value | None = None) -> None:
        self.add(function, args, result, Effect.VISIBLE)

    def make(self, *lists: Var, items: tuple[Value, ...] = ()) -> None:
        for made in lists:
            self.add(syntax.identity, [Pack(list, items)], made, Effect.STATEFUL)

    def item(self, family: Family, value: Value) -> Value:
        return self.code(value) if family.has_codes else value

    def load(self, items: Var, place: Value, result: Value | None, is_code: bool) -> None:
        self.add(operator.getitem, (items, place), self.receive(result, is_code), Effect.STATEFUL)

    @contextmanager
    def if_absent(self, place: Var, instead: Var | None = None) -> Iterator[Block]:
        """With `instead`, the block yields another place, and that variable has the one to use."""
        test = self.add(operator.eq, (place, Const(ABSENT)), Var(t.BOOL))
        with self.inside(Block()) as block:
            yield block
        results = walk.variables(instead)
        branch = Branch(test, block, Block([], [place] * len(results)), results)
        branch.where, branch.comment = self.current.where, self.current.comment
        self.body.append(branch)

    @contextmanager
    def only_if(self, test: Var) -> Iterator[None]:
        with self.inside(Block()) as block:
            yield
        self.body.append(Branch(test, block, Block(), where=self.current.where))

    def fail(self, error: type[Exception], detail: Value) -> None:
        self.do(syntax.RAISE, self.add(error, [detail], Var(t.Opaque(error)), Effect.STATEFUL))

    def key(self, given: Value, form: KeyForm) -> Pack:
        flags = form if isinstance(form, tuple) else (form,)
        pairs = zip(walk.leaves(given), flags, strict=True)
        return walk.pack(*(self.code(part) if is_code else part for part, is_code in pairs))

    def add_key(self, slots: Var, keys: Var, key: Pack) -> Var:
        self.do(add_key, slots, keys, key, result=(place := Var(t.INT, "place")))
        return place

    def on_keyed(self, op: Op, family: Family) -> None:
        if self.families.held(op.result):
            self.make(*self.bound(walk.results(op)))
            for key in getattr(op.args[0], "items", ()) if op.function is set and op.args else ():
                self.on_keyed(Op(ADD, (*walk.results(op), key)), family)
            return
        slots, keys, *values = self.parts[walk.variables(op.args[0])[0]]
        if op.function in (len, bool):
            self.answer(op, self.count_keys(keys, family.key))
            return
        key = self.key(op.args[1], family.key)
        place = self.integer(place_of, slots, keys, key, hint="place")
        if op.function is operator.contains:
            self.add(operator.ne, (place, Const(ABSENT)), op.result)
        elif op.function is operator.getitem:
            with self.if_absent(place):
                self.fail(KeyError, walk.map_leaves(op.args[1], self.whole))
            self.load(values[0], place, op.result, family.has_codes)
        else:
            value = NOTHING if op.function == ADD else self.item(family, op.args[2])
            with self.if_absent(place):
                self.add_key(slots, keys, key)
                for each in values:
                    self.do(APPEND, each, value)
            branch = self.body[-1]
            assert isinstance(branch, Branch)
            with self.inside(branch.otherwise):
                for each in values:
                    self.do(operator.setitem, each, place, value)

    def count_keys(self, keys: Var, form: KeyForm) -> Var:
        count = self.integer(len, keys, hint="count")
        is_wide = isinstance(form, tuple) and len(form) > 1
        return self.integer(operator.floordiv, count, Const(np.size(form))) if is_wide else count

    def answer(self, op: Op, count: Var) -> None:
        """Give `len` or `bool` its result."""
        self.add(bool if op.function is bool else syntax.identity, [count], op.result)

    def on_deque(self, op: Op, family: Family) -> None:
        if op.function is deque:
            items, limits = self.bound(walk.results(op))
            self.start_deque(items, limits, family, *deque_operands(op))
            return
        items, limits = self.parts[walk.variables(op.args[0])[0]]
        if op.function in (len, bool):
            self.answer(op, self.count_items(items, limits))
        elif op.function == APPEND:
            self.do(APPEND, items, self.item(family, op.args[1]))
            self.trim(items, limits)
        elif op.function == APPEND_LEFT:
            self.prepend(items, limits, self.item(family, op.args[1]))
        else:
            index = LAST if op.function == POP else ZERO if op.function == POP_LEFT else op.args[1]
            place = self.integer(
                place_in_deque, limits, self.integer(len, items), index, hint="place"
            )
            with self.if_absent(place):
                problem = "deque index out of range" if op.args[1:] else "pop from an empty deque"
                self.fail(IndexError, Const(problem))
            if op.function is operator.setitem:
                self.do(operator.setitem, items, place, self.item(family, op.args[2]))
            elif op.result:
                self.load(items, place, op.result, family.has_codes)
            if op.function == POP:
                self.do(POP, items)
            elif op.function == POP_LEFT:
                self.do(operator.setitem, limits, ZERO, self.integer(operator.add, place, Const(1)))

    def start_deque(
        self, items: Var, limits: Var, family: Family, source: Value, most: Value
    ) -> None:
        if isinstance(source, Pack):
            self.make(items, items=tuple(self.item(family, each) for each in source.items))
        else:
            self.make(items)
            own = self.families.held(source)
            item = Var((own and own.number) or t.INT, "item")
            with self.inside(Block()) as copying:
                self.do(APPEND, items, item)
            self.body.append(Loop(source, item, copying, where=self.current.where))
        if walk.is_none(most):
            most = Const(np.iinfo(np.int64).max)
        elif not (isinstance(most, Const) and most.value >= 0):
            with self.if_absent(self.integer(max, most, Const(ABSENT))):
                self.fail(ValueError, Const("maxlen must be non-negative"))
        self.make(limits, items=(ZERO, most))
        self.trim(items, limits)

    def trim(self, items: Var, limits: Var) -> None:
        self.do(trim_deque, limits, self.integer(len, items), result=(count := Var(t.INT, "dead")))
        with self.only_if(count):
            self.do(operator.delitem, items, Pack(slice, (NOTHING, count, NOTHING)))

    def prepend(self, items: Var, limits: Var, item: Value) -> None:
        self.do(step_back, limits, self.integer(len, items), result=(room := Var(t.INT, "room")))
        with self.only_if(room):
            # A list grows only at its end.
            self.do(Method("reverse"), items)
            with self.inside(Block()) as padding:
                self.do(APPEND, items, item)
            trips = self.add(range, [room], Var(RANGE))
            self.body.append(Loop(trips, Var(t.INT), padding, where=self.current.where))
            self.do(Method("reverse"), items)
        start = self.integer(operator.getitem, limits, ZERO, hint="start")
        self.do(operator.setitem, items, start, item)
        sizes = self.count_items(items, limits), self.integer(operator.getitem, limits, LAST)
        with self.only_if(self.add(operator.gt, sizes, Var(t.BOOL))):
            self.do(POP, items)

    def count_items(self, items: Var, limits: Var) -> Var:
        start = self.integer(operator.getitem, limits, ZERO, hint="start")
        return self.integer(operator.sub, self.integer(len, items), start, hint="count")

    def copy_for_python(self, var: Var, family: Family) -> Value:
        def made(function: Any, cls: type, *args: Value) -> Var:
            copy: Var = self.add(function, args, Var(t.Opaque(cls), var.hint), Effect.STATEFUL)
            return copy

        def decoded(items: Var) -> Var:
            return made(codes.as_list, list, self.table, items) if family.has_codes else items

        if family.cls is list:
            return decoded(var)
        if family.cls is deque:
            items, limits = self.parts[var]
            return made(codes.as_deque, deque, decoded(items), limits)
        _, keys, values = self.parts[var]
        keys = made(codes.as_keys, list, self.table, keys, walk.literal(family.key))
        return made(codes.as_dict, dict, keys, decoded(values))

    def on_list(self, op: Op, family: Family, puts: bool, takes: bool) -> None:
        """A list of objects becomes one of their codes."""

        def coded(value: Value) -> Value:
            is_display = isinstance(value, Pack) and value.cls is not slice
            return value.mapped(self.code) if isinstance(value, Pack) and is_display else value

        args = [*map(coded, op.args[: len(op.args) - puts]), *map(self.code, op.args[-1:] * puts)]
        result = self.receive(op.result, True) if takes else op.result
        self.body.append(replace(op, args=tuple(args), result=result))
