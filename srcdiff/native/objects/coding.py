"""Give a kernel an integer, a *code*, for each object that its loops pass around.

What the object's own methods would answer, Python is asked once for each code, and the kernel
remembers. The table of codes keeps its objects alive, so what a trip makes for itself gets none.
"""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import (
    UNBOUND,
    Block,
    Branch,
    Const,
    Effect,
    Function,
    Loop,
    Op,
    Recursion,
    Stmt,
    Value,
    Var,
)
from srcdiff.native.formulas import codes, crossing, refusals
from srcdiff.native.formulas.elements import INDEX, ListOf
from srcdiff.native.formulas.list_types import APPEND
from srcdiff.native.machine.containers import place_of
from srcdiff.native.objects import ownership
from srcdiff.native.objects.containers import INTEGERS, lists_for
from srcdiff.native.objects.iteration import Iteration, column_for, dtype_of, forms_of
from srcdiff.native.objects.ownership import Families, is_atom, is_integer, is_object, is_plain
from srcdiff.native.objects.splitting import popped_variables
from srcdiff.native.objects.steadiness import Changes, is_repeatable, only_looked_at, only_shown

COMPARISONS = {operator.is_: operator.eq, operator.is_not: operator.ne}
EQUALITIES = (operator.eq, operator.ne)


def code_objects(function: Function) -> None:
    """Nothing changes unless a loop or a branch has an object to deal with."""
    nested = walk.statements(stmt for stmt in function.block.body if not isinstance(stmt, Op))
    if any(is_object(x) for stmt in nested for x in (*walk.reads(stmt), *walk.results(stmt))):
        Coder(function).run()


class Coder(Iteration):
    def __init__(self, function: Function) -> None:
        super().__init__(popped_variables([function]))
        self.function, self.families = function, Families(function)
        block = function.block
        self.table = Var(t.Opaque(codes.Codes), "codes", named=True)
        self.uses, self.written = walk.count_uses(block), walk.written(block.body)
        self.changes, self.looked_at = Changes((), self.families), only_looked_at(block)
        self.shown = only_shown(block)
        loops = (stmt for stmt in walk.statements(block.body) if isinstance(stmt, Loop))
        #: The variables of the loops that run to their end, also with a constant added.
        self.counters = {loop.target for loop in loops if loop.iterable and not loop.stop}
        for op in walk.operations(block.body):
            is_shift = op.function in (operator.add, operator.sub) and len(walk.reads(op)) == 1
            if is_shift and walk.reads(op)[0] in self.counters:
                self.counters.update(walk.results(op))
        #: The objects that Python has at hand everywhere, and those that it has just made.
        self.given, self.fresh = set(function.params), set[Var]()
        #: What goes at the function's start, and before the outermost loop.
        self.start: list[Stmt] = []
        self.ahead: list[Stmt] = []
        #: What the outermost loop reads from before it, while it is being written.
        self.invariant: set[Var] | None = None
        self.rows = {}
        #: The columns that are fetched before the outermost loop, by what they hold.
        self.columns: dict[object, list[Var]] = {}
        self.constants: dict[object, Var] = {}
        #: The codes that must turn out not to be needed, each with its object.
        self.forbidden: dict[Var, Var] = {}

    def run(self) -> None:
        block = self.function.block
        with self.inside(opening := Block()):
            self.add(codes.Codes, (), self.table, Effect.STATEFUL)
            self.encode(list(filter(self.needs_code, self.function.params)))
        self.start += opening.body
        with self.inside(block):
            for stmt in block.body:
                self.statement(stmt)
            block.yields = self.at_edge(block.yields)
        for op in walk.operations(self.start):
            op.boundary = True
        block.body[:0] = self.start
        for function in (codes.code_of, codes.Codes):
            uses = walk.count_uses(block)
            ops = walk.operations(block.body)
            idle = {op for op in ops if op.function is function and not uses[op.result]}  # type: ignore[index]
            walk.remove_operations(block, idle.__contains__)
        for code, var in self.forbidden.items():
            if uses[code] and code.origin:
                raise refusals.cannot_hold(var, code.origin)
        for var in [x for x in self.families.members if not self.families.held(x)]:
            var.type = t.Opaque(getattr(var.type, "cls", object))

    def needs_code(self, value: Value | None) -> bool:
        return is_object(value) and not self.families.held(value)

    def new_parts(self, var: Var) -> list[Var]:
        if family := self.families.held(var):
            return [] if family.cls is list else lists_for(family, var.hint or "table")
        return [Var(t.INT, var.hint, var.named)] if is_object(var) else []

    def split(self, value: Value, like: Var) -> list[Value]:
        if not self.families.held(like):
            return [self.code(value)]
        if isinstance(value, Var):
            return list(self.parts[value])
        return [UNBOUND] * len(self.new_parts(like))

    def code(self, value: Value) -> Value:
        if isinstance(value, Var) and value in self.parts:
            return self.parts[value][0]
        if isinstance(value, Var) and isinstance(value.type, t.Known):
            value = Const(value.type.value)
        if walk.is_none(value):
            return Const(codes.CODE_OF_NONE)
        if not isinstance(value, Const):
            like = next(iter(walk.variables(value)), Var(t.UNKNOWN))
            raise refusals.cannot_hold(replace(like, type=t.UNKNOWN), self.current)
        if (key := walk.fingerprint(value)) not in self.constants:
            made = self.constants[key] = Var(t.INT, f"code_{value.value}"[:24])
            self.start.append(Op(codes.code_of, (self.table, value), {}, made, Effect.STATEFUL))
        return self.constants[key]

    def encode(self, objects: list[Var]) -> list[Var]:
        return [self.integer_for(var, self.bound([var])[0]) for var in objects]

    def integer_for(self, var: Var, code: Var) -> Var:
        self.add(codes.code_of, (self.table, var), code, Effect.STATEFUL)
        return code

    def receive(self, result: Value | None, is_code: bool) -> Value | None:
        return self.bound([result])[0] if is_code and isinstance(result, Var) else result

    def whole(self, value: Value) -> Value:
        if not isinstance(value, Var) or value in self.given or value in self.fresh:
            return value
        if family := self.families.held(value):
            return self.copy_for_python(value, family)
        if value not in self.parts:
            return value
        type_ = t.Opaque(value.type.cls) if isinstance(value.type, t.Ref) else value.type
        made = Var(type_, value.hint, value.named)
        self.add(codes.object_for, (self.table, self.code(value)), made, Effect.STATEFUL)
        return made

    def at_edge(self, values: Any) -> list[Value]:
        """The same for what the host reads."""
        count, self.fresh = len(self.body), set()
        found = [walk.map_leaves(each, self.whole) for each in values]
        for op in walk.operations(self.body[count:]):
            op.boundary = True
        return found

    def truth(self, value: Value) -> Value:
        if not self.needs_code(value):
            return value
        answer = Var(t.BOOL)
        self.statement(Op(bool, (value,), {}, answer, Effect.STATEFUL, where=self.current.where))
        return answer

    def compound(self, stmt: Branch | Loop | Recursion) -> None:
        is_outermost, first = isinstance(stmt, Loop) and self.invariant is None, len(self.body)
        if is_outermost:
            invariant = {self.table, *walk.free_variables(Block([stmt]))}
            self.changes = Changes([stmt], self.families)
        if isinstance(stmt, Loop) and is_object(stmt.iterable):
            self.over_items(stmt)
        elif isinstance(stmt, Branch):
            stmt.condition = self.truth(stmt.condition)
        count = len(self.body)
        if is_outermost:
            self.invariant = invariant | walk.definitions(self.body[first:])
        self.fresh = set()
        super().compound(stmt)
        self.fresh = set()
        if is_outermost:
            self.body[count:count], self.ahead, self.invariant = self.ahead, [], None
            self.columns = {}

    def nested(self, stmt: Stmt, block: Block) -> None:
        self.fresh = set()
        super().nested(stmt, block)

    def as_it_is(self, value: Value, place: Var | None = None) -> Value:
        return value

    def operation(self, op: Op) -> None:
        families, first = self.families, op.args[0] if op.args else None
        if op.result in families.views and is_object(op.result):
            return
        family = families.held(first) if op.function is not deque else None
        family = family or families.held(op.result)
        is_own = family and not op.boundary and op in families.known
        if not (is_own or any(map(is_object, (*walk.reads(op), *walk.results(op))))):
            self.body.append(op)
        elif op.boundary:
            op.args = tuple(self.at_edge(op.args))
            op.kwargs = dict(zip(op.kwargs, self.at_edge(op.kwargs.values()), strict=True))
            self.body.append(op)
            self.given.update(made := list(filter(is_object, walk.results(op))))
            self.encode(made)
            return
        elif is_own and family:
            self.on_container(op, family)
        elif self.takes_each_item(op) and op.result:
            self.read_from_columns(op, op.result)
        elif self.takes_field(op) and op.result:
            self.read_field(op, op.result)
        elif not self.on_codes(op):
            self.in_python([op])
            return
        # Python would have to do this operation too, to keep them at hand.
        self.fresh = {var for var in self.fresh if not self.may_keep(var)}

    def may_keep(self, var: Var) -> bool:
        return self.invariant is None or is_atom(var.type)

    def on_container(self, op: Op, family: ownership.Family) -> None:
        if is_plain(family):
            self.body.append(op)
        elif family.cls is list:
            self.on_list(op, family, ownership.puts_item(op), ownership.takes_item(op))
        elif family.cls is deque:
            self.on_deque(op, family)
        else:
            self.on_keyed(op, family)

    def on_codes(self, op: Op) -> bool:
        """Emit a move or a comparison of objects. False for anything else."""
        sides = op.args[op.function is syntax.select :]
        is_coded = (
            self.needs_code(x) or (isinstance(x, Const) and not walk.numeric(x)) for x in sides
        )
        if not (all(is_coded) and isinstance(op.result, Var)) or not self.fresh.isdisjoint(sides):
            return False
        are_atoms = all(is_atom(getattr(each, "type", t.UNKNOWN)) for each in sides)
        if op.function in (syntax.identity, syntax.select) and self.needs_code(op.result):
            args = *map(self.truth, op.args[: -len(sides)]), *map(self.code, sides)
            self.add(op.function, args, self.bound([op.result])[0])
        elif op.function in COMPARISONS or (op.function in EQUALITIES and are_atoms):
            test = COMPARISONS.get(op.function, op.function)
            op.result.type = t.BOOL
            self.add(test, map(self.code, sides), op.result)
        else:
            return False
        return True

    def takes_each_item(self, op: Op) -> bool:
        """Whether a sequence that stays as it is is indexed, and worth fetching whole."""
        if op.function not in (operator.getitem, codes.optional_item) or not is_integer(op.args[1]):
            return False
        # What was packed for this call has cost a pass over its items already.
        is_packed = op.args[0] in self.given and op.args[0] not in self.function.params
        if not (is_packed or op.args[1] in self.counters):
            return False
        cls = getattr(getattr(op.args[0], "type", None), "cls", None)
        is_fixed = op.args[0] in (self.invariant or ()) and not self.families.held(op.args[0])
        return is_fixed and cls in (list, tuple, str) and self.changes.spare(op.args[0])

    def read_from_columns(self, op: Op, pattern: Value) -> None:
        source, views = op.args[0], []
        if op.function is codes.optional_item:
            source = Var(t.Opaque(list), "pairs")
            views = [Op(codes.optional_items, op.args[:1], {}, source, Effect.STATEFUL)]
        mark = op.args[0], op.function, walk.fingerprint(forms_of(pattern))
        if mark not in self.columns:
            with self.before_loop():
                self.columns[mark] = self.columns_of(views, source, pattern)
        for stmt in self.read_row(self.columns[mark], op.args[1], pattern):
            self.statement(stmt)

    @contextmanager
    def before_loop(self) -> Iterator[None]:
        inside, self.invariant, self.fresh = self.invariant, None, set()
        with self.inside(Block()) as block:
            yield
        self.ahead += block.body
        self.invariant = {*(inside or ()), *walk.definitions(block.body)}

    def takes_field(self, op: Op) -> bool:
        """Whether a field is read of each item of a column that was fetched before the loops."""
        is_field = op.function in (*codes.FIELD_LOADS, *codes.FIELD_QUESTIONS) and not op.kwargs
        if not (is_field and op.args and op.args[0] in self.rows):
            return False
        is_early = self.rows[op.args[0]][0] in (self.invariant or ())
        type_ = getattr(op.args[0], "type", None)
        is_record = isinstance(type_, t.Ref) or type_ == t.TEXT
        is_flat = all(dtype_of(var) or is_object(var) for var in walk.results(op))
        is_fixed = all(isinstance(key, Const) for key in op.args[1:])
        return is_early and is_record and is_flat and is_fixed and self.can_remember([op])

    def read_field(self, op: Op, pattern: Value) -> None:
        """One call of Python fetches the field of all the items, where each would cost a call."""
        (items, index), lacks = self.rows[op.args[0]], Var(t.BOOL, "lacking")
        operands = self.table, items, forms_of(pattern), Const(op.function), *op.args[1:]
        if (field := (items, *map(walk.fingerprint, operands[2:]))) not in self.columns:
            self.columns[field] = made = list(map(column_for, [lacks, *walk.variables(pattern)]))
            with self.before_loop():
                self.add(codes.field_columns, operands, walk.pack(*made), Effect.STATEFUL)
        columns = self.columns[field]
        self.load(columns[0], index, lacks, is_code=False)
        with self.only_if(lacks):
            # This raises what Python raises.
            self.call([replace(op, result=None, once_each=True)])
        for stmt in self.read_row(columns[1:], index, pattern):
            self.statement(stmt)

    def in_python(self, ops: list[Op]) -> None:
        if self.can_remember(ops):
            self.remember(ops)
            return
        made = list(filter(is_object, walk.results(ops[-1])))
        self.call(ops)
        self.fresh.update(made)
        for var, code in zip(made, self.encode(made), strict=True):
            if not self.may_keep(var):
                self.forbidden[code] = var

    def call(self, ops: list[Op]) -> None:
        own = walk.definitions(ops)
        for op in ops:
            walk.map_reads(op, lambda value: value if value in own else self.whole(value))
            self.body.append(op)

    def operands(self, ops: list[Op]) -> list[Var]:
        """Those that may differ from trip to trip."""
        free = walk.free_variables(Block(list(ops)))
        return [var for var in free if var not in (self.invariant or ())]

    def can_remember(self, ops: list[Op]) -> bool:
        if self.invariant is None or ops[-1] in self.shown:
            return False
        free = walk.free_variables(Block(list(ops)))
        if any(var in self.fresh or self.families.held(var) for var in free):
            return False
        objects = list(filter(is_object, self.operands(ops)))
        numbers = [var for var in self.operands(ops) if var not in objects]
        # The same two objects seldom meet again.
        is_keyed = len(objects) < 2 and all(is_integer(x) or x.type == t.BOOL for x in numbers)
        if ops[-1].function is codes.as_columns:
            read = (x for x in free if x is not self.table)
            return is_keyed and all(map(self.changes.spare, read))
        return is_keyed and is_repeatable(ops[0], self.changes, self.looked_at, self.written)

    def remember(self, ops: list[Op]) -> None:
        results = walk.results(ops[-1])
        name = results[0].hint or "answer"
        slots, keys = (Var(INTEGERS, f"{name}_{part}", named=True) for part in ("slots", "keys"))
        types = (crossing.held_as(var.type) or INDEX for var in results)
        answers = [Var(ListOf(type_), f"{name}_answers", named=True) for type_ in types]
        with self.inside(Block()) as making:
            self.make(slots, keys, *answers)
        self.ahead += making.body
        parts = [self.code(var) if is_object(var) else var for var in self.operands(ops)]
        key = walk.pack(*parts or [Const(0)])
        found, place = self.integer(place_of, slots, keys, key, hint="place"), Var(t.INT, "place")
        with self.if_absent(found, place) as asking:
            new = {var: replace(var, origin=ops[-1]) for var in results}
            ops[-1].result = walk.replaced(ops[-1].result or UNBOUND, new)
            ops[-1].once_each = True
            self.call(ops)
            given = [
                self.integer_for(x, Var(t.INT, "code")) if is_object(x) else x for x in new.values()
            ]
            for pair in zip(answers, given, strict=True):
                self.do(APPEND, *pair)
            asking.yields = [self.add_key(slots, keys, key)]
        for var, items in zip(results, answers, strict=True):
            self.load(items, place, var, is_object(var))
        self.fresh = set()
