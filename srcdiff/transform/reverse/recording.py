"""The forward pass of reverse mode: the function itself, and what its reversal will need."""

from __future__ import annotations

import operator
from dataclasses import replace

from srcdiff.analysis import aliases
from srcdiff.analysis.homes import Home
from srcdiff.analysis.lifetimes import later_writes
from srcdiff.building.emitter import Emitter
from srcdiff.externals.paths import Path
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import (
    Block,
    Branch,
    Const,
    Effect,
    Loop,
    Method,
    Op,
    Recursion,
    Role,
    Value,
    Var,
)
from srcdiff.ir.types import Regions
from srcdiff.optimize.result_names import joined, subject
from srcdiff.runtime import heap
from srcdiff.runtime.arguments import require_constant
from srcdiff.transform.common import Transform

#: Operations that change only their first operand, and those that change nothing.
EDITS = (operator.setitem, setattr, object.__setattr__, *syntax.ADDITIONS)
HARMLESS = (syntax.MARKER, syntax.RAISE)


class Recording(Transform):
    """Edits the function in place. What turns out not to be read is dropped as dead code."""

    def __init__(
        self,
        function: Emitter,
        ctx: Emitter,
        block: Block,
        checks_finite: bool,
        changed_later: Regions,
    ) -> None:
        super().__init__(function, ctx, block, checks_finite)
        self.later = later_writes(block, changed_later)
        self.marks = Var(t.Opaque(heap.Marks), "marks", named=True)
        asks = (op.role in (Role.DYNAMIC, Role.REQUIRE_CONSTANT) for op in self.later)
        self.keeps_marks = ctx.bound_at_run_time or any(asks)
        self.mirrors: dict[Value, Value] = {}
        #: For each operation, the copy that its adjoint reads in place of an overwritten value.
        self.copies: dict[Op, dict[Var, Value]] = {}
        #: For each operation, a shallow copy of each container. It keeps the very items that the
        #: operation saw, under whose identities the heap collects their adjoints.
        self.frozen: dict[Op, dict[Var, Value]] = {}
        self.pullbacks: dict[Op, Value] = {}
        self.trips: dict[Loop, Var] = {}
        #: The original of each copy that was made for the backward pass.
        self.originals: dict[Var, Value] = {}

    def record(self, block: Block) -> None:
        """Emit a block's statements into the current one."""
        for stmt in block.body:
            with self.working_on(stmt, "record"):
                if isinstance(stmt, Op):
                    self.record_operation(stmt)
                elif isinstance(stmt, Branch):
                    self.record_branch(stmt)
                elif isinstance(stmt, Loop):
                    self.record_loop(stmt)
                elif isinstance(stmt, Recursion):
                    self.record_recursion(stmt)

    def enter(self, var: Var) -> None:
        """Prepare for an array or number that is not computed here."""
        if self.homes.of(var) is Home.MIRROR:
            self.mirrors[var] = self.new_mirror(var)

    def mark(self, value: Value, method: str = "mark") -> None:
        if self.keeps_marks:
            self.ctx.emit(Method(method), (self.marks, value), effect=Effect.VISIBLE)

    def record_operation(self, op: Op) -> None:
        ctx, results = self.ctx, walk.results(op)
        if op.role is Role.REQUIRE_CONSTANT:
            operands = self.marks, walk.pack(*op.args), Const(op.refusal)
            ctx.emit(require_constant, operands, effect=Effect.VISIBLE)
            return
        if op.role is Role.DYNAMIC:
            bound = self.bind(self.marks, op)
            self.pullbacks[op] = Var(t.UNKNOWN, "pullback")
            op.args, op.kwargs = (bound,), {}
            op.result = walk.pack(op.result or Var(t.UNKNOWN), self.pullbacks[op])
        if op.role is Role.INSERTED:
            self.preserve(op, list(filter(walk.numeric, walk.variables(op.args[2]))))
        is_needed = op.role is Role.RULE and any(map(self.is_needed, results))
        reversed_ = is_needed or op.role is Role.STORE
        if reversed_:
            is_indexing = op.role is Role.STORE or op.function is operator.getitem
            self.preserve(op, walk.variables(op.args[1]) if is_indexing else walk.reads(op))
        ctx.block.body.append(op)
        if reversed_ and op.function is not operator.getitem:
            self.preserve(op, results)
        # Callees learn from marks what is active: a heap array once written, others once stored.
        if op.role in (Role.PUBLISH, Role.STORE):
            if (self.homes.of(op.args[0]) is Home.HEAP) == (op.role is Role.STORE):
                self.mark(op.args[0])
        for var in results:
            if op.role is Role.RULE and var in self.in_heap:
                self.mark(var, "mark_all")
            elif op.role is Role.RULE and self.homes.of(var) is Home.HEAP:
                if not self.is_heap_view(op):
                    self.mark(var)
            elif self.homes.of(var) is Home.MIRROR and aliases.viewed(op, var):
                self.mirrors[var] = self.same_view(op, self.mirror(op.args[0]))
            else:
                self.enter(var)

    def preserve(self, op: Op, values: list[Var]) -> None:
        """Copy whatever may change before the operation is reversed."""
        later, copies = self.later[op] | op.writes, self.copies.setdefault(op, {})
        self.frozen.setdefault(op, {})
        for var in dict.fromkeys(values):
            if copy := self.copy_for(op, var, later):
                copies[var] = copy

    def copy_for(self, op: Op, var: Var, later: Regions) -> Value | None:
        """None if the original will do, although the regions `later` are written."""
        ctx, type_ = self.ctx, var.type

        def emit(function: object, result: t.Type = type_) -> Value:
            return ctx.emit(function, (var,), result, effect=Effect.STATEFUL)

        if isinstance(type_, (t.Numeric, t.Foreign)) and later.isdisjoint(type_.regions):
            return None
        if isinstance(type_, t.Numeric):
            copy = Method("copy") if type_.is_array and not type_.optional else heap.distinct
            kept = ctx.define(copy, (var,), ctx.fresh_array(type_))
            kept.shape = var.shape
            kept.name_after(var, "saved_")
            self.originals[kept] = var
            return kept
        if var in self.lists:
            return None if var is op.result else emit(Method("copy"))
        if isinstance(type_, t.Foreign) and hasattr(type_.cls, "copy"):
            return emit(Method("copy"), replace(type_, regions=frozenset({ctx.site()})))
        is_container = isinstance(type_, t.Ref) and not callable_class(type_.cls)
        if not (is_container or type_ is t.UNKNOWN) or (not later and ctx.is_unchanging(var)):
            return None
        frozen = self.frozen[op][var] = emit(heap.frozen)
        self.in_heap.update(walk.variables(frozen) if var in self.in_heap else ())
        item = ctx.item_type(type_)
        is_intact = not later or (isinstance(item, t.Numeric) and later.isdisjoint(item.regions))
        return frozen if is_intact else emit(heap.snapshot)

    def mirror(self, value: Value) -> Value:
        return self.mirrors.get(value) or self.new_mirror(value)

    def mirrored(self, variables: list[Var]) -> list[int]:
        return [i for i, var in enumerate(variables) if self.homes.of(var) is Home.MIRROR]

    def record_branch(self, stmt: Branch) -> None:
        chosen, count = self.mirrored(stmt.results), len(stmt.results)
        for side in walk.blocks(stmt):
            with self.ctx.inside(Block()) as block:
                self.record(side)
                side.yields += [self.mirror(side.yields[i]) for i in chosen]
            side.body = block.body
        for place, i in enumerate(chosen, count):
            var = stmt.results[i]
            merged = self.merged([side.yields[place] for side in walk.blocks(stmt)], var)
            self.mirrors[var] = merged
            stmt.results.append(merged)
        self.ctx.block.body.append(stmt)

    def record_recursion(self, stmt: Recursion) -> None:
        """No mirror is passed, since an array that would need one has its home in the heap."""
        with self.ctx.inside(Block()) as block:
            self.record(stmt.block)
        stmt.block.body = block.body
        self.ctx.block.body.append(stmt)

    def keeps_length(self, items: Value, body: Block) -> bool:
        """Whether a loop goes through a list or a tuple that nothing in it can change."""
        type_ = items.type if isinstance(items, Var) else None
        if not (isinstance(type_, t.Ref) and type_.cls in (list, tuple)):
            return False

        def may_change_it(op: Op) -> bool:
            is_known = op.function in EDITS or op.function == Method("append")
            if op.effect is not Effect.VISIBLE or op.function in HARMLESS:
                return False
            owner = self.ctx.type_of(op.args[0]) if is_known and op.args else t.UNKNOWN
            if not isinstance(owner, t.Ref):
                return not isinstance(owner, t.Numeric)
            are_outside = (any(isinstance(x, Path) for x in each.sites) for each in (owner, type_))
            return all(are_outside) or not owner.sites.isdisjoint(type_.sites)

        assert isinstance(items, Var)
        is_fixed = type_.cls is tuple or self.ctx.is_unchanging(items)
        return is_fixed or not any(map(may_change_it, walk.operations(body.body)))

    def record_loop(self, stmt: Loop) -> None:
        ctx, chosen = self.ctx, self.mirrored(stmt.params)
        pending = [ctx.site() for _ in chosen]
        for i, region in zip(chosen, pending, strict=True):
            init, like = self.mirror(stmt.inits[i]), walk.numeric(stmt.params[i])
            assert like
            type_ = replace(like, regions=walk.regions(init) | {region}, active=False)
            param = Var(type_, f"d{stmt.params[i].hint}", True, stmt.params[i].shape)
            result = replace(param, shape=stmt.results[i].shape)
            self.mirrors[stmt.params[i]], self.mirrors[stmt.results[i]] = param, result
            ctx.changing.add(region)
            stmt.params.append(param)
            stmt.inits.append(init)
            stmt.results.append(result)
        if stmt.iterable and not stmt.stop and self.keeps_length(stmt.iterable, stmt.block):
            length = ctx.emit(len, (stmt.iterable,), t.INT, effect=Effect.STATEFUL)
            assert isinstance(length, Var)
            self.trips[stmt] = length
        with ctx.inside(Block()) as block:
            counted = []
            is_range = stmt.iterable and ctx.class_of(stmt.iterable) is range
            if stmt not in self.trips and (stmt.stop or not is_range):
                before = Var(t.INT, "trips", True, alias=joined(subject(stmt), "count"))
                self.trips[stmt] = replace(before)
                counted = [ctx.emit(operator.add, (before, Const(1)), t.INT)]
                stmt.params.append(before)
                stmt.inits.append(Const(0))
                stmt.results.append(self.trips[stmt])
            self.record(stmt.block)
            mirrors = [self.mirror(stmt.block.yields[i]) for i in chosen]
        stmt.block.body = block.body
        stmt.block.yields += [*mirrors, *counted]
        walk.widen_regions([stmt], dict(zip(pending, map(walk.regions, mirrors), strict=True)))
        ctx.block.body.append(stmt)


def callable_class(cls: type) -> bool:
    return cls.__module__ in ("builtins", "functools") and "__call__" in vars(cls)
