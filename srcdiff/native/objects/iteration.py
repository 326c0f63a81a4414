"""Make a loop over a container count its trips, and read its items from lists or arrays."""

from __future__ import annotations

import operator
from abc import abstractmethod
from collections import Counter, deque

import numpy as np

from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import NOTHING, Block, Branch, Const, Effect, Loop, Op, Pack, Stmt, Value, Var
from srcdiff.native.formulas import codes, crossing, refusals
from srcdiff.native.formulas.elements import RANGE, array_type
from srcdiff.native.objects.containers import ZERO, Containers
from srcdiff.native.objects.ownership import ITEMS, VALUES, KeyForm, is_object
from srcdiff.native.objects.steadiness import Changes

#: Going through one of these has an end, and no effect.
FINITE = (list, tuple, dict, set, frozenset, deque, str)


def dtype_of(leaf: Value) -> str | None:
    """None unless it is one number. Anything else gets a code."""
    held = crossing.held_as(getattr(leaf, "type", t.UNKNOWN))
    return held.dtype if held and not held.is_array else None


def forms_of(pattern: Value) -> Value:
    if isinstance(pattern, Pack):
        return walk.pack(*map(forms_of, pattern.items))
    return Const(np.dtype(dtype).type) if (dtype := dtype_of(pattern)) else NOTHING


def column_for(leaf: Var) -> Var:
    return Var(array_type(dtype_of(leaf) or "int64", 1, frozenset({object()})), f"{leaf.hint}_of")


class Iteration(Containers):
    uses: Counter[Var]
    #: The column and the place in it from which each item's code was read.
    rows: dict[Value, tuple[Var, Value]]

    @abstractmethod
    def in_python(self, ops: list[Op]) -> None:
        """Emit operations of which only the last has results that others read."""

    def over_items(self, loop: Loop) -> None:
        views = self.families.all_views(loop.iterable)
        root = views[0].args[0] if views else loop.iterable
        family = self.families.held(root)
        if family and family.cls is list:
            loop.target = self.receive(loop.target, family.has_codes) or loop.target
            return
        if not (family or self.is_fixed(loop, views)):
            raise refusals.cannot_loop(loop)
        pattern, index = self.pattern_of(loop), Var(t.INT, "index")
        if family and isinstance(root, Var):
            count, reading = self.from_lists(loop, root, views, pattern, index)
        else:
            columns = self.columns_of(views, loop.iterable or NOTHING, pattern)
            count = self.integer(len, columns[0], hint="count")
            reading = self.read_row(columns, index, pattern)
        loop.iterable, loop.target = self.add(range, [count], Var(RANGE)), index
        loop.block.body[:0] = reading

    def pattern_of(self, loop: Loop) -> Value:
        """The variables that an item is unpacked into, in place of the operation that does so."""
        (target,) = walk.variables(loop.target)
        for op in loop.block.body if self.uses[target] == 1 else ():
            if isinstance(op, Op) and op.function is syntax.identity and op.args[0] is target:
                loop.block.body.remove(op)
                return op.result or target
        return target

    def is_fixed(self, loop: Loop, views: list[Op]) -> bool:
        """Whether all the items can be fetched before the first trip."""
        sources = walk.free_variables(Block(list(views), [loop.iterable or NOTHING]))
        changes = Changes([loop], self.families)

        def is_steady(var: Var) -> bool:
            is_finite = issubclass(getattr(var.type, "cls", object), FINITE)
            is_count = var.type == RANGE or bool((x := walk.numeric(var)) and x.is_scalar)
            return is_count or (is_finite and changes.spare(var))

        # A strict `zip` raises only once the loop gets to its end.
        return all(map(is_steady, sources)) and not (loop.stop and any(op.kwargs for op in views))

    def columns_of(self, views: list[Op], source: Value, pattern: Value) -> list[Var]:
        """Have Python put all the items in arrays, one for each variable of the pattern."""
        columns = list(map(column_for, walk.variables(pattern)))
        operands = self.table, source, forms_of(pattern)
        fetching = Op(codes.as_columns, operands, {}, walk.pack(*columns), Effect.STATEFUL)
        fetching.where = self.current.where
        self.in_python([*views, fetching])
        return columns

    def read_row(self, columns: list[Var], index: Value, pattern: Value) -> list[Stmt]:
        """Statements that are yet to be rewritten, with the rest of the loop's body."""
        with self.inside(Block()) as reading:
            for leaf, column in zip(walk.variables(pattern), columns, strict=True):
                is_array = not (dtype_of(leaf) or is_object(leaf))
                held = Var(t.UNKNOWN, leaf.hint) if is_array else leaf
                self.load(column, index, held, is_code=not dtype_of(leaf))
                self.rows[held] = column, index
                if is_array:
                    self.add(syntax.identity, [held], leaf)
        return reading.body

    def from_lists(
        self, loop: Loop, root: Var, views: list[Op], pattern: Value, index: Var
    ) -> tuple[Var, list[Stmt]]:
        family, functions = self.families.held(root), [op.function for op in views]
        assert family
        if family.cls is deque:
            items, limits = self.parts[root]
            count = self.count_items(items, limits)
            start = self.integer(operator.getitem, limits, ZERO, hint="start")
        else:
            _, keys, items = self.parts[root]
            count = self.count_keys(keys, family.key)
            self.forbid_new_keys(loop, keys)
        with self.inside(Block()) as reading:
            place = self.integer(operator.add, start, index) if family.cls is deque else index
            item: Value = Var(t.UNKNOWN if family.has_codes else family.number or t.INT)
            self.load(items, place, item, family.has_codes)
            if family.cls is not deque and VALUES not in functions:
                key = self.key_at(keys, index, family.key)
                item = walk.pack(key, item) if ITEMS in functions else key
            if enumerate in functions:
                (first,) = [*views[-1].args[1:], *views[-1].kwargs.values()] or [ZERO]
                item = walk.pack(self.integer(operator.add, index, first), item)
            self.unpack(pattern, item)
        return count, reading.body

    def key_at(self, keys: Var, index: Var, form: KeyForm) -> Value:
        flags = form if isinstance(form, tuple) else (form,)
        first = self.integer(operator.mul, index, Const(len(flags)))
        parts = [Var(t.UNKNOWN if is_code else t.INT, "key") for is_code in flags]
        for offset, (part, is_code) in enumerate(zip(parts, flags, strict=True)):
            self.load(keys, self.integer(operator.add, first, Const(offset)), part, is_code)
        return walk.pack(*parts) if isinstance(form, tuple) else parts[0]

    def unpack(self, pattern: Value, item: Value) -> None:
        if isinstance(pattern, Pack) and isinstance(item, Pack):
            for pair in zip(pattern.items, item.items, strict=True):
                self.unpack(*pair)
        else:
            self.add(syntax.identity, [item], pattern)

    def forbid_new_keys(self, loop: Loop, keys: Var) -> None:
        if not any(op.function is operator.setitem for op in walk.operations([loop])):
            return
        before = self.integer(len, keys)
        with self.inside(Block()) as failing:
            self.fail(RuntimeError, Const("dictionary changed size during iteration"))
        with self.inside(Block()) as check:
            grew = self.add(operator.ne, (self.integer(len, keys), before), Var(t.BOOL))
            self.body.append(Branch(grew, failing, Block(), where=loop.where))
        last = [Branch(loop.stop, Block(), check, where=loop.where)] if loop.stop else check.body
        loop.block.body += last
