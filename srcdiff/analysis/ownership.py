"""Which arrays are the only name for their memory, so that their last use may overwrite them."""

from __future__ import annotations

from collections import Counter

from srcdiff.analysis import aliases
from srcdiff.analysis.demand import is_store
from srcdiff.analysis.lifetimes import Lifetimes
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Effect, Loop, Method, Op, Recursion, Var
from srcdiff.ops import ARITHMETIC, record_of


def makes_new_array(op: Op) -> bool:
    if op.function in list(ARITHMETIC) and op.effect is Effect.PURE:
        return True
    fresh = walk.regions(op.result).isdisjoint(walk.regions(*walk.reads(op)))
    is_view = record_of(op.function).view == "always"
    is_known = op.effect is Effect.PURE and not (op.boundary or is_view)
    return fresh and (is_known or op.function == Method("take"))


def sole_owners(block: Block) -> set[Var]:
    lifetimes = Lifetimes(block)
    owners: set[Var] = set()
    shared: set[Var] = set()
    passed: list[tuple[Var, Var]] = []
    for stmt in walk.statements(block.body):
        if isinstance(stmt, Op):
            is_new = makes_new_array(stmt)
            owners.update(walk.results(stmt) if is_new else ())
            if stmt.effect is not Effect.PURE and not is_store(stmt):
                shared.update(walk.reads(stmt))
            elif not is_new:
                shared.update(v for r in walk.results(stmt) for v in aliases.viewed(stmt, r))
            continue
        if isinstance(stmt, Recursion):
            shared.update(walk.passed_by_calls([stmt]))
            continue
        for group in (*(inner.yields for inner in walk.blocks(stmt)), getattr(stmt, "inits", ())):
            shared.update(var for var, n in Counter(walk.variables(*group)).items() if n > 1)
        for target, value in walk.edges(stmt):
            owners.add(target)
            passed += [(target, var) for var in walk.variables(value)]
            shared.update([] if isinstance(value, Var) else [target, *walk.variables(value)])
        end = max((lifetimes.defined[var] for var in walk.results(stmt)), default=0)
        for var in walk.variables(*(y for inner in walk.blocks(stmt) for y in inner.yields)):
            is_outer = lifetimes.defined.get(var, -1) <= lifetimes.position[stmt]
            if is_outer and (isinstance(stmt, Loop) or lifetimes.last_use[var] > end):
                shared.add(var)
        inits = walk.variables(*stmt.inits) if isinstance(stmt, Loop) else ()
        shared.update(var for var in inits if lifetimes.is_live_after(var, stmt))
    owners -= shared
    while lost := {var for pair in passed if not owners.issuperset(pair) for var in pair} & owners:
        owners -= lost
    return owners
