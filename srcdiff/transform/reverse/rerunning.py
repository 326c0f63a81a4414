"""Reverse a loop whose trips are independent by running each again, just before its reversal.

Nothing then passes from the forward loop to the backward one. So neither needs memory for all the
trips, threads can share both, and the forward one is dead code unless its result is read.
"""

from __future__ import annotations

from collections.abc import Container

from srcdiff.analysis.demand import is_store, read_regions
from srcdiff.analysis.lifetimes import later_writes
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.cloning import clone
from srcdiff.ir.nodes import Block, Branch, Effect, Loop, Op, Recursion, Stmt, Value, Var
from srcdiff.optimize.dead_code import remove_dead_code
from srcdiff.runtime.stack import Stack
from srcdiff.transform.reverse.replay import TABLES, is_push


def is_worth_it(forward: Loop, whole: Block, is_needed: bool) -> bool:
    """Whether what is gained makes up for computing a needed loop twice."""
    ops = list(walk.operations(forward.block.body))
    has_matrices = any((n := walk.numeric(op.result)) and n.rank not in (0, 1) for op in ops)
    is_nest = any(isinstance(stmt, Loop) for stmt in walk.statements(forward.block.body))
    return not is_needed or (not has_matrices and (is_nest or forward in whole.body))


def can_repeat(forward: Loop, whole: Block) -> bool:
    """Whether a trip has no effect but its stores, and reads no container that changes later."""
    every = list(walk.statements(whole.body))
    if forward.iterable is None or forward.stop:
        return False
    later = [stmt for stmt in every[every.index(forward) :] if isinstance(stmt, Op)]
    acting = (op for op in later if op.effect is Effect.VISIBLE)
    edited = {site for op in acting for x in op.args[:1] for site in sites_of(x)}
    if any(var.type in TABLES or t.SHARED in op.writes for op in later for var in walk.reads(op)):
        return False
    for stmt in walk.statements(forward.block.body):
        if isinstance(stmt, Recursion) or (isinstance(stmt, Branch) and stmt.error):
            return False
        if not isinstance(stmt, Op) or is_store(stmt) or is_push(stmt):
            continue
        if stmt.effect is Effect.VISIBLE and stmt.function is not syntax.RAISE:
            return False
        for var in walk.reads(stmt) if stmt.effect is Effect.STATEFUL else ():
            if var.type is t.UNKNOWN or not edited.isdisjoint(sites_of(var)):
                return False
    return True


def sites_of(value: Value) -> frozenset[t.Site]:
    return (
        value.type.sites
        if isinstance(value, Var) and isinstance(value.type, t.Ref)
        else frozenset()
    )


def rerun_trips(backward: Loop, needs: list[Var], whole: Block, needed: Container[Stmt]) -> bool:
    """Put at the start of `backward` what computes its `needs`. False if that cannot be done."""
    forward = backward.reverses
    if not (
        forward and is_worth_it(forward, whole, forward in needed) and can_repeat(forward, whole)
    ):
        return False
    mapping: dict[Var, Value] = (
        {backward.counts_for: backward.target} if backward.counts_for else {}
    )
    trip = clone(Block(forward.block.body, list(needs)), mapping)
    remove_dead_code(trip, t.NO_REGIONS)
    outer = walk.free_variables(trip)
    if not set(walk.bound_inside(forward)).isdisjoint(outer):
        return False
    ops, later = list(walk.operations([forward])), later_writes(whole)
    changed = walk.written(ops).union(*(later[op] for op in ops))
    touched = (read_regions(op) | op.writes for op in walk.operations(trip.body))
    # A list's arrays are not among the trip's variables from outside, but it did not make them.
    taken = (op.result for op in walk.operations(trip.body) if any(map(sites_of, op.args)))
    if changed & walk.regions(*outer, *taken, *forward.results) & t.NO_REGIONS.union(*touched):
        return False
    # The stacks of inner loops now last for one trip.
    stacks = {op.args[0] for op in ops if is_push(op)}
    making = [
        op for op in walk.operations(whole.body) if op.function is Stack and op.result in stacks
    ]
    walk.remove_operations(whole, making.__contains__)
    walk.remove_operations(forward.block, is_push)
    walk.substitute(backward.block, mapping)
    backward.block.body[:0] = [*making, *trip.body]
    backward.reverses = backward.counts_for = None
    return True
