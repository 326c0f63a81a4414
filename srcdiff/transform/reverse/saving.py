"""Carry what the backward pass reads out of the loops that computed it.

A value is recomputed if that is cheap, or if the forward pass has no other use for it. Otherwise it
goes on a stack: each block of a loop has its own, and pushes one tuple each time that it runs.
Each call of a recursion counts as a trip.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace

from srcdiff.analysis import aliases
from srcdiff.analysis.demand import Demand, contents_read, is_store
from srcdiff.analysis.lifetimes import later_writes
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import (
    Block,
    Branch,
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
    twin,
)
from srcdiff.ops import COMPARISONS, is_basic, record_of
from srcdiff.optimize.result_names import joined, subject
from srcdiff.runtime.stack import Stack
from srcdiff.transform.reverse.replay import Replay, is_checkpointed, is_push
from srcdiff.transform.reverse.rerunning import rerun_trips

STACK = t.Opaque(Stack)
CHEAP = frozenset({operator.add, operator.sub, operator.mul, operator.neg, *COMPARISONS})


@dataclass(frozen=True)
class Budget:
    """How many cheap operations are worth one saved number, and one saved array."""

    scalar: int
    array: int


#: Machine code recomputes in a fused loop, with no temporaries.
PYTHON_BUDGET, NATIVE_BUDGET = Budget(1, 3), Budget(8, 16)


def turning_point(block: Block) -> int:
    """The position of the marker between the two passes."""
    return [getattr(stmt, "function", None) for stmt in block.body].index(syntax.TURN)


def pairs(forward: Block, backward: Block) -> Iterator[tuple[Block, Block]]:
    """Two blocks that reverse each other, and those of the branches in them."""
    yield forward, backward
    for stmt in backward.body:
        if isinstance(stmt, Branch) and stmt.reverses:
            for pair in zip(walk.blocks(stmt.reverses), walk.blocks(stmt), strict=True):
                yield from pairs(*pair)


def counters(backward: Repeated) -> dict[Var, Value]:
    """The forward loop's counter, if that of its reversal can stand for it."""
    if isinstance(backward, Loop) and backward.counts_for:
        return {backward.counts_for: backward.target}
    return {}


def own_definitions(block: Block) -> list[Var]:
    return [var for stmt in block.body for var in walk.results(stmt)]


def is_single(loop: Loop) -> bool:
    """Whether a checkpointed loop keeps no state but its first, as that of `checkpoint(f)`."""
    origin = walk.origin(loop.iterable)
    return bool(origin and walk.constant(origin.args[1]) == (1,))


def is_plain(var: Var) -> bool:
    return isinstance(var.type, (t.Numeric, t.TupleOf)) or var.type == t.Opaque(range)


class Saving:
    """With no budget, everything is saved."""

    def __init__(self, block: Block, visible: t.Regions, budget: Budget | None) -> None:
        self.block, self.budget = block, budget or Budget(0, 0)
        self.turn = block.body[turning_point(block)]
        forward, backward = self.passes()
        # Inner loops come first, since what they read may have to be saved by the outer ones.
        loops = (stmt for stmt in walk.statements(backward.body) if isinstance(stmt, Repeated))
        self.loops = [loop for loop in loops if loop.reverses][::-1]
        for loop in self.loops:
            assert loop.reverses
            move_shape_reads(loop.reverses, loop.block)
        self.anchors: dict[int, tuple[Block, Stmt]] = {}
        self.tried: set[int] = set()
        #: A word for each loop's block, after which its stack is named.
        self.subjects: dict[int, str] = {}
        #: The stacks that have been made so far.
        self.made: set[Var] = set()
        for stmt in forward.body:
            self.find_anchors(stmt, (block, stmt))
        self.recomputable = {} if budget is None else recomputable(block, backward)
        spare = {var for loop in self.loops for var in self.computable(loop)}
        wanted = [var for var in walk.free_variables(backward) if var not in spare]
        self.running = Demand(forward, wanted, visible).statements
        #: What would still have to run if no loop saved anything.
        self.needed: set[Stmt] = set()
        if budget is NATIVE_BUDGET and self.loops:
            inside = {var for loop in self.loops for var in self.needs(loop)[1]}
            self.needed = Demand(forward, set(wanted) - inside, visible).statements

    def passes(self) -> tuple[Block, Block]:
        turn = self.block.body.index(self.turn) + 1
        return Block(self.block.body[:turn]), Block(self.block.body[turn:], self.block.yields)

    def find_anchors(self, stmt: Stmt, anchor: tuple[Block, Stmt]) -> None:
        """Note where each block's stack is made. A `try` has its own, to drop if it fails.

        So has a trip that will be run again.
        """
        for block in walk.blocks(stmt):
            self.anchors[id(block)] = anchor
            self.subjects[id(block)] = subject(stmt) if isinstance(stmt, Loop) else ""
            is_tried = isinstance(stmt, Branch) and stmt.error and block is stmt.then
            self.tried.update([id(block)] if is_tried else [])
            for inner in block.body:
                has_own = is_tried or is_checkpointed(stmt)
                self.find_anchors(inner, (block, inner) if has_own else anchor)

    def run(self, separate: bool) -> None:
        """If the passes will be `separate` functions, branches outside loops need stacks too."""
        self.is_separate = separate
        for loop in self.loops:
            self.carry_loop(loop)
        for stmt in self.passes()[1].body:
            if isinstance(stmt, Branch) and stmt.reverses and self.can_wait(stmt.reverses, stmt):
                for forward, backward in list(pairs(Block(), Block([stmt])))[1:]:
                    backward.body[:0] = [op for op in forward.body if isinstance(op, Op)]
                    forward.body = []
        for stmt in walk.statements(self.block.body):
            if isinstance(stmt, Loop) and is_checkpointed(stmt):
                stmt.iterable = stmt.iterable.origin.args[0]  # type: ignore[union-attr]
        if separate:
            needs = set(walk.free_variables(self.passes()[1]))
            for forward, backward in reversed(list(pairs(*self.passes()))[1:]):
                needs.update(self.made)
                saved = [var for var in own_definitions(forward) if var in needs]
                walk.substitute(backward, self.restore(forward, backward, saved, []))

    def can_wait(self, forward: Stmt, backward: Branch) -> bool:
        """Whether a branch only computes what its reversal reads, and could do so there."""
        reversed_ = {s.reverses for s in walk.statements([backward]) if isinstance(s, Branch)}
        return all(
            stmt in reversed_ and not walk.results(stmt)
            if not isinstance(stmt, Op)
            else stmt.result in self.recomputable
            for stmt in walk.statements([forward])
        )

    def needs(self, loop: Repeated) -> tuple[list[Var], set[Var]]:
        """The values of a trip that its reversal reads, and all those that it lacks."""
        assert loop.reverses
        local = walk.definitions([loop.reverses]) - {*loop.reverses.results, *counters(loop)}
        needs = [var for var in walk.free_variables(loop.block) if var in local]
        # A view keeps the whole of a saved copy alive anyway.
        for op in filter(None, map(self.recomputable.get, list(needs))):
            if isinstance(op.result, Var) and aliases.is_view(op, op.result):
                copies = (var for var in walk.reads(op) if var.origin and var.origin.generated)
                needs += [var for var in copies if var in local and var not in needs]
        return needs, local

    def computable(self, loop: Repeated) -> list[Var]:
        needs, local = self.needs(loop)
        lacking = local.difference(needs)
        return [var for var in needs if self.recipe(var, lacking) is not None]

    def recipe(self, var: Var, lacking: set[Var]) -> list[Op] | None:
        """The operations that compute a value again from those that are at hand."""
        found: dict[Op, None] = {}
        pending = [var]
        while pending:
            op = self.recomputable.get(pending.pop())
            if op is None:
                return None
            if op not in found:
                found[op] = None
                pending += lacking.intersection(walk.reads(op))
        return list(found)

    def cost(self, op: Op) -> float:
        numbers = map(walk.numeric, walk.results(op))
        is_whole = all(each and each.is_scalar and not each.may_be_inexact for each in numbers)
        if op not in self.running or record_of(op.function).reads_only or op.function is range:
            return 0
        if op.function is operator.getitem:
            return 0 if is_basic(op.args[1]) else math.inf
        is_square = op.function is operator.pow and walk.constant(op.args[1]) == (2,)
        if record_of(op.function).view == "always":
            return 0
        return int(not is_whole) if op.function in CHEAP or is_square else math.inf

    def carry_loop(self, loop: Repeated) -> None:
        forward = loop.reverses
        assert forward
        needs, local = self.needs(loop)
        if needs and is_checkpointed(forward):
            assert isinstance(forward, Loop) and isinstance(loop, Loop)
            self.replay(forward, loop)
            return
        lacking = local.difference(needs)
        again: set[Op] = set()
        saved = set()
        for var in needs:
            recipe = self.recipe(var, lacking)
            budget = self.budget.array if walk.regions(var) else self.budget.scalar
            if recipe and sum(self.cost(op) for op in recipe if op not in again) <= budget:
                again.update(recipe)
            else:
                saved.add(var)
        is_saving = saved or any(map(is_push, walk.operations([forward])))
        if self.budget is NATIVE_BUDGET and is_saving and isinstance(loop, Loop):
            if rerun_trips(loop, needs, self.block, self.needed):
                return
        mapping = counters(loop)
        # Inner blocks come first, since a `try` must save the stacks that they make in it.
        for source, block in reversed(list(pairs(forward.block, loop.block))):
            saved.update(self.made.intersection(own_definitions(source)) - local)
            bound = walk.bound_inside(forward) if source is forward.block else []
            defined = bound + own_definitions(source)
            ops = [op for op in source.body if isinstance(op, Op) and op in again]
            mapping |= self.restore(source, block, [var for var in defined if var in saved], ops)
        walk.substitute(loop.block, mapping)
        loop.reverses = None
        if isinstance(loop, Loop):
            loop.counts_for = None

    def replay(self, forward: Loop, backward: Loop) -> None:
        ops = walk.operations(self.passes()[0].body)
        changing = t.NO_REGIONS.union(*(op.writes for op in ops if not op.generated))
        replay = Replay(forward, backward, changing, self.may_lead(forward, backward))
        replay.run()
        inner = (block for stmt in walk.statements(self.block.body) for block in walk.blocks(stmt))
        for block in (self.block, *inner):
            for loop, start in ((forward, replay.before), (backward, replay.ahead)):
                if loop in block.body:
                    position = block.body.index(loop)
                    block.body[position:position] = start
        backward.reverses = backward.counts_for = None

    def may_lead(self, forward: Loop, backward: Loop) -> bool:
        """Whether snapshots can wait from a loop to its reversal, with only arithmetic between.

        Another loop's would then be held at the same time, and a pullback could not use them twice.
        """
        body = self.block.body
        if self.is_separate or forward not in body or backward not in body:
            return False
        between = list(walk.statements(body[body.index(forward) + 1 : body.index(backward)]))
        ops = (op for op in between if isinstance(op, Op) and op is not self.turn)
        return not (is_single(forward) or any(map(is_checkpointed, between))) and all(
            is_store(op) or (op.effect is Effect.PURE and all(map(is_plain, walk.reads(op))))
            for op in ops
        )

    def restore(
        self, forward: Block, backward: Block, saved: list[Var], ops: list[Op]
    ) -> dict[Var, Value]:
        """Begin `backward` by popping and recomputing, and return the new name of each value."""
        mapping: dict[Var, Value] = {var: twin(var) for var in saved}
        start: list[Stmt] = []
        if saved:
            users = (var.hint for var in saved if var.named and var.weight < 0)
            topic = self.subjects.get(id(forward)) or next(users, saved[0].hint)
            stack = Var(STACK, "stack", named=True, alias=joined(topic, "stack"))
            self.made.add(stack)
            holder, anchor = self.anchors[id(forward)]
            making = generated(Stack, (), stack, Effect.STATEFUL)
            holder.body.insert(holder.body.index(anchor), making)
            packed = Pack(tuple, tuple(saved)) if len(saved) > 1 else saved[0]
            push = generated(Method("push"), (stack, packed))
            forward.body.insert(self.push_position(forward, saved), push)
            start.append(generated(Method("pop"), (stack,), walk.replaced(packed, mapping)))
        for op in ops:
            clone = replace(op, generated=True)
            fresh: dict[Var, Value] = {var: twin(var, clone) for var in walk.results(op)}
            clone.result = op.result and walk.replaced(op.result, fresh)
            mapping = fresh | mapping
            start.append(clone)
        backward.body[:0] = start
        return mapping

    def push_position(self, block: Block, saved: list[Var]) -> int:
        """As early as possible, so that the names are free again, but last in a `try`.

        A recursive call pushes on the same stack, and its reversal comes after this block's pop.
        """
        if id(block) in self.tried:
            return len(block.body)

        def must_precede(stmt: Stmt) -> bool:
            recurses = any(op.role is Role.RECURSIVE for op in walk.operations([stmt]))
            return recurses or not set(saved).isdisjoint(walk.results(stmt))

        return max((i for i, stmt in enumerate(block.body, 1) if must_precede(stmt)), default=0)


def generated(
    function: object,
    args: tuple[Value, ...],
    result: Value | None = None,
    effect: Effect = Effect.VISIBLE,
) -> Op:
    return Op(function, args, {}, result, effect, generated=True)


def recomputable(block: Block, backward: Block) -> dict[Var, Op]:
    """The operations that would give the same value in the backward pass, by result."""
    # The heap looks derivatives up by identity, so its keys cannot be recomputed.
    calls = (op for op in walk.operations(backward.body) if isinstance(op.function, Method))
    keys = {
        x for op in calls if not walk.numeric(op.args[0]) for x in walk.variables(*op.args[1:2])
    }
    found = {}
    for op, later in later_writes(block).items():
        results = walk.results(op)
        made = walk.regions(*results) - walk.regions(*op.args)
        is_intact = later.isdisjoint(contents_read(op) | made)
        if op.effect is Effect.PURE and is_intact and keys.isdisjoint(results):
            found.update(dict.fromkeys(results, op))
    return found


def move_shape_reads(forward: Repeated, backward: Block) -> None:
    """Take the lengths of an array in the forward pass, if nothing else of it is read."""
    reads: dict[Var, list[Op]] = {}
    for op in walk.operations(backward.body):
        if record_of(op.function).reads_only == "shape" and isinstance(op.args[0], Var):
            reads.setdefault(op.args[0], []).append(op)
    uses = walk.count_uses(backward)
    moved: set[Stmt] = set()
    for source, _ in pairs(forward.block, backward):
        bound = walk.bound_inside(forward) if source is forward.block else []
        body: list[Stmt] = []
        for stmt in (None, *source.body):
            body += [stmt] if stmt else []
            for var in walk.results(stmt) if stmt else bound:
                if len(reads.get(var, ())) == uses[var] and walk.numeric(var):
                    body += reads.get(var, ())
                    moved.update(reads.get(var, ()))
        source.body = body
    for stmt in moved:
        stmt.comment = ""
    walk.remove_operations(backward, moved.__contains__)
