"""Tell whether it matters that an iterator's items were made before they were asked for.

An iterator that must be a real object, and whose items take compiled code to make, gets a snapshot
of them all. That is the same only if making them ends and has no effects, and if nothing changes
what they were made from while the iterator is in use. Doubt leaves the function to the tape.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from srcdiff.analysis.demand import contents_read
from srcdiff.errors import UnsupportedError
from srcdiff.externals.paths import Path
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Const, Effect, Loop, Method, Op, Role, Stmt, Value
from srcdiff.runtime import language
from srcdiff.specialize.state import Context
from srcdiff.specialize.state.facts import CHANGE, Snapshot

ENDLESS = (itertools.count, itertools.cycle, itertools.repeat)
#: A longer range is taken for one that is meant never to run out.
MOST_ITEMS = 100_000
#: Stands for the state of everything that is neither an array nor one of the program's objects.
WORLD = "world"


@contextmanager
def watching(ctx: Context) -> Iterator[Snapshot]:
    """Record what the code emitted meanwhile reads and changes."""
    callers = [frame.code for frame in ctx.frames if not frame.internal]
    snapshot, start = Snapshot(callers, ctx.where, set(ctx.env)), len(ctx.block.body)
    ctx.taking.append(snapshot)
    try:
        yield snapshot
    finally:
        ctx.taking.pop()
    if callers and ctx.speculates:
        snapshot.body = ctx.block.body[start:]
        ctx.snapshots.append(snapshot)
        ctx.depended_on |= snapshot.reads


def review(ctx: Context) -> None:
    """At the end of a pass, start again without a snapshot that may be wrong."""
    if not ctx.snapshots:
        return
    order = {stmt: place for place, stmt in enumerate(walk.statements(ctx.block.body))}
    # A loop's body is emitted several times, and only the last one counts.
    for snapshot in (each for each in ctx.snapshots if each.body[-1] in order):
        span = span_of_use(snapshot, order)
        later = list(order)[order[snapshot.body[-1]] + 1 :]
        for cause in hazards(ctx, snapshot, span, later):
            give_up(ctx, snapshot, span, cause)
    walk.remove_operations(ctx.block, lambda op: op.function is CHANGE)


def span_of_use(snapshot: Snapshot, order: dict[Stmt, int]) -> list[Stmt]:
    """The statements that may run between a snapshot and the last demand for one of its items."""

    def after(stmt: Stmt) -> int:
        return order[stmt] + len(list(walk.statements([stmt])))

    statements = list(order)
    start = end = after(snapshot.body[-1])
    holders = set(walk.variables(snapshot.items))
    for stmt in statements[start:]:
        if holders.isdisjoint(walk.reads(stmt)):
            continue
        end = max(end, after(stmt))
        if isinstance(stmt, Op) and stmt.function is not next:
            holders.update(walk.results(stmt))
            end = len(statements) if stmt.effect is Effect.VISIBLE else end
    for stmt in statements:
        if any(value in holders for _, value in walk.edges(stmt)):
            return statements[min(start, order[stmt]) :]
    # If items are drawn inside a loop, its whole body runs between two draws.
    loops = (stmt for stmt in statements[start:end] if isinstance(stmt, Loop))
    return statements[start : max([end, *map(after, loops)])]


def hazards(ctx: Context, snapshot: Snapshot, span: list[Stmt], later: list[Stmt]) -> Iterator[str]:
    inside = list(walk.statements(snapshot.body))
    ops = [stmt for stmt in inside if isinstance(stmt, Op)]
    outside = walk.free_variables(Block(snapshot.body))
    given = state_of(ctx, *outside) | {WORLD}
    loaded = (var for op in ops if op.role is Role.LOAD for var in walk.results(op))
    given |= state_of(ctx, *loaded, *(arg for op in ops for arg in op.args if is_namespace(arg)))
    if snapshot.has_effects or any(not given.isdisjoint(changed_by(ctx, op)) for op in ops):
        yield "making an item changes something"
    taping = ctx.externals.call.taping
    for stmt in (stmt for stmt in inside if isinstance(stmt, Loop)):
        is_generator = stmt.where and taping.code_at(stmt.where) in taping.generators
        fixed = stmt.iterable.value if isinstance(stmt.iterable, Const) else None
        is_open = not stmt.iterable or walk.origin(stmt.iterable, range)
        if (is_generator and is_open) or (isinstance(fixed, range) and fixed[MOST_ITEMS:]):
            yield "it may have no end"
    for loop in (stmt for stmt in inside if isinstance(stmt, Loop) and stmt.iterable):
        cls = loop.iterable and ctx.class_of(loop.iterable)
        if cls in ENDLESS and not loop.stop:
            yield "it may have no end"
        others = set(later).difference(inside) if hasattr(cls, "__next__") else ()
        if any(loop.iterable in walk.reads(each) for each in others):
            yield "it shares another iterator"
    read = given & set().union(*(read_by(ctx, stmt) for stmt in inside))
    for op in (stmt for stmt in span if isinstance(stmt, Op)):
        if op.function is CHANGE and (key := op.args[0].value) in snapshot.reads:  # type: ignore[attr-defined]
            if isinstance(key, int):
                # Python's own iterator follows the edits of a real list.
                ctx.facts.restart_with(ctx.facts.real, key)
            yield "a variable that it reads is assigned meanwhile"
        elif not read.isdisjoint(changed_by(ctx, op)):
            yield "what it reads may be changed meanwhile"


def is_namespace(value: Value) -> bool:
    return isinstance(value, Const) and type(value.value) in (dict, type)


def state_of(ctx: Context, *values: Value) -> set[Hashable]:
    """The array memory and the objects that values refer to. Those from outside may be one."""
    found: set[Hashable] = set(walk.regions(*values))
    found.update(id(value.value) for value in values if is_namespace(value))  # type: ignore[attr-defined]
    for var in walk.variables(*values):
        for site in var.type.sites if isinstance(var.type, t.Ref) else ():
            found.add(Path if isinstance(site, Path) else site)
            found.update([t.SHARED] if ctx.has_leaked(site) else [])
    return found


def read_by(ctx: Context, stmt: Stmt) -> set[Hashable]:
    """What a statement looks into. Passing on a reference, or making a view, does not count."""
    if not isinstance(stmt, Op):
        return state_of(ctx, stmt.iterable) if isinstance(stmt, Loop) and stmt.iterable else set()
    if stmt.function in (syntax.identity, syntax.MARKER, Method("append")):
        return set()
    others = (each for each in walk.leaves(walk.pack(*stmt.args)) if not walk.numeric(each))
    return {*contents_read(stmt), *state_of(ctx, *others)}


def changed_by(ctx: Context, op: Op) -> set[Hashable]:
    is_harmless = op.function in (syntax.MARKER, syntax.RAISE, language.refuse)
    if op.writes or is_harmless or op.effect is not Effect.VISIBLE or op.role is Role.RULE:
        return set(op.writes)
    owner = op.args[0] if op.args else None
    return (state_of(ctx, owner) if owner and not walk.numeric(owner) else set()) or {WORLD}


def give_up(ctx: Context, snapshot: Snapshot, span: list[Stmt], cause: str) -> None:
    error = UnsupportedError(
        f"The compiler can only make all the items of this iterator at once, but {cause}.",
        "Loop over it directly, or make a list of it.",
        snapshot.where,
    )
    # The tape must take in the iterator's last use too.
    last = next((stmt.where for stmt in reversed(span) if stmt.where), None)
    users = [code for code in snapshot.callers if last and code.co_name == last.function]
    ctx.facts.restart_taping(users[-1] if users else snapshot.callers[0], error)
