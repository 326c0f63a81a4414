"""Whether a function can run a second time unnoticed, as its careful derivative must.

Random draws are repeated from the same state. Printing, logging and what is stored outside are
left out of the second run, which is right only if the result does not depend on them. Failing
that, a global that is assigned to is wound back, as a generator is.
"""

from __future__ import annotations

import operator
import random
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from srcdiff.analysis.activity import is_active
from srcdiff.analysis.demand import Demand, is_store, read_regions
from srcdiff.analysis.flow import Flow
from srcdiff.callables import inner_function
from srcdiff.driver.stages.repeatability import is_private
from srcdiff.errors import ORIGINS
from srcdiff.externals.paths import Path, Step
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Branch, Const, Effect, Method, Op, Role, Value, Var
from srcdiff.ops import library, record_of
from srcdiff.rules.registry import RULES, Linear, Mode
from srcdiff.runtime import language
from srcdiff.runtime.mending import Binding
from srcdiff.runtime.origins import is_own_module
from srcdiff.specialize import stdlib
from srcdiff.specialize.state import Context

GENERATORS = (*library.GENERATORS, random.Random)
#: Calls that must run in their place, and yet do the same each time.
REPEATABLE = (
    *(np.errstate, np.seterr, np.geterr, np.load, np.loadtxt, np.genfromtxt, vars),
    *(language.catches, language.half_done, syntax.ENTER_WITH, syntax.EXIT_WITH, syntax.identity),
)
SEEDED = (np.random.default_rng, np.random.RandomState, random.Random)
MAKERS = (np.zeros, np.ones, np.empty, np.full, np.zeros_like, np.empty_like, np.copy, np.array)
EDITS = (setattr, object.__setattr__, operator.setitem, operator.delitem, next)
#: These have finite slopes wherever their operands are finite.
TAME = (operator.add, operator.sub, operator.neg, operator.getitem, np.add, np.subtract, np.where)
MILD = (operator.mul, np.multiply, np.square, np.sin, np.cos, np.tanh, abs, np.abs, np.maximum)


@dataclass
class Rerun:
    """What a second run needs."""

    generators: list[Path] = field(default_factory=list)
    #: In a call that is bound at run time, what it writes to. The caller must have made all that.
    targets: list[Path] = field(default_factory=list)
    left_out: set[Op] = field(default_factory=set)


def may_need_care(block: Block, drops: bool) -> bool:
    """Whether a derivative may be NaN at a point where the function is smooth.

    `drops` says that the caller may drop entries of the result, as a seed's zeros do.
    """
    curved: list[Var] = []
    dropped: list[Var] = []
    for stmt in walk.statements(block.body):
        if not isinstance(stmt, Op):
            drops |= isinstance(stmt, Branch)
        elif stmt.role is Role.DYNAMIC:
            return True
        elif stmt.role is Role.RULE:
            rule = RULES.rule(stmt.function, Mode.FORWARD)
            is_power = stmt.function is operator.pow and walk.constant(stmt.args[1]) in ((2,), (3,))
            is_scaling = stmt.function is operator.truediv and not is_active(stmt.args[1])
            is_mild = is_power or is_scaling or stmt.function in MILD
            if not (is_mild or stmt.function in TAME or isinstance(rule, Linear)):
                return True
            if is_mild or (isinstance(rule, Linear) and rule.separately):
                curved += walk.results(stmt)
            if stmt.function in (operator.getitem, np.where, np.maximum):
                dropped += walk.reads(stmt)
        else:
            drops |= stmt.role in (Role.STORE, Role.PUBLISH)
    if not (curved and dropped) or drops:
        return bool(curved) and drops
    # What an index takes from an argument, as in `x[1:] ** 2`, has met no slope yet.
    return not Flow(block, lambda op: True).targets(curved).isdisjoint(dropped)


def plan_rerun(ctx: Context, result: Value | None, visible: t.Regions) -> Rerun | None:
    """None if a second run would repeat an effect, or see what the first one has changed."""
    plan, is_generated = Rerun(), is_derivative(ctx.externals.call.callee)
    is_bound, ops = ctx.bound_at_run_time, list(walk.operations(ctx.block.body))
    for op in (each for each in ops if each.effect is Effect.VISIBLE):
        if op.role is Role.INSERTED:
            return None
        if is_private(op, visible) or op.role is Role.DYNAMIC or is_repeatable(op):
            continue
        if is_draw(op):
            generators = generators_of(ctx, op)
            if generators is None or (is_bound and generators):
                return None
            plan.generators += [path for path in generators if path not in plan.generators]
        elif is_generated:
            # The function is itself a derivative, whose effects were checked when it compiled.
            continue
        elif (paths := owners(ctx, op)) is not None and all(map(is_argument, paths)):
            # A derivative works on copies of its arguments, so the second run starts afresh.
            plan.targets += paths if is_bound else ()
        else:
            plan.left_out.add(op)
    if can_leave_out(ctx, plan.left_out, result):
        return plan
    bindings = {op: found for op in plan.left_out if not is_bound and (found := binding_of(op))}
    plan.left_out -= bindings.keys()
    plan.generators += map(Path.of, bindings.values())
    return plan if bindings and can_leave_out(ctx, plan.left_out, result) else None


def binding_of(op: Op) -> Binding | None:
    """The global that an operation assigns to, such as a flag for having warned once."""
    known = [walk.constant(arg) for arg in op.args[:2]] if op.function is operator.setitem else []
    match known:
        case [(dict() as namespace,), (str() as name,)] if "__name__" in namespace:
            return Binding(namespace, name)
    return None


def is_derivative(callee: Any) -> bool:
    return ORIGINS in getattr(inner_function(callee), "__globals__", ())


def is_argument(path: Path) -> bool:
    return path.root.step is Step.ARGUMENT


def is_repeatable(op: Op) -> bool:
    if op.function in SEEDED:
        return bool(op.args) and not walk.is_none(op.args[0])
    is_mover = record_of(op.function).handles == "moves"
    is_ours = is_own_module(library.module_of(op.function)) and not is_store(op)
    return op.function in REPEATABLE or (is_mover and is_ours)


def is_draw(op: Op) -> bool:
    is_standard = library.name_of(op.function) in stdlib.DRAWS
    is_standard &= library.module_of(op.function) in ("random", "_random", "builtins")
    return is_standard or (library.is_random(op.function) and library.is_numerical(op.function))


def generators_of(ctx: Context, op: Op) -> list[Path] | None:
    """The generators from outside that a draw advances. None if they cannot be found."""
    if isinstance(own := getattr(op.function, "__self__", None), GENERATORS):
        return [Path.of(own)]
    for operand in (*op.args, *op.kwargs.values()):
        if isinstance(operand, Const) and isinstance(operand.value, GENERATORS):
            return [Path.of(operand.value)]
        if isinstance(operand, Var) and ctx.class_of(operand) in GENERATORS:
            if operand.origin and operand.origin.function in SEEDED:
                return []
            return [path for path, var in ctx.externals.values.items() if var is operand] or None
    return None


def owners(ctx: Context, op: Op) -> list[Path] | None:
    """The objects or arrays from outside that an operation stores into, if that is all it does."""
    if is_store(op):
        array: Value = op.args[0]
        while isinstance(array, Var) and array.origin and array.origin.function is operator.getitem:
            array = array.origin.args[0]
        if paths := [path for path, var in ctx.externals.values.items() if var is array]:
            return paths
        made = walk.origin(array)
        return [] if made and makes_array(made) else ctx.externals.arrays()
    is_edit = isinstance(op.function, Method) or op.function in EDITS
    type_ = op.args[0].type if is_edit and isinstance(op.args[0], Var) else None
    if not isinstance(type_, t.Ref):
        return None
    return [site for site in type_.sites if isinstance(site, Path)]


def makes_array(op: Op) -> bool:
    return library.is_elementwise(op.function) or op.function in MAKERS


def can_leave_out(ctx: Context, left_out: set[Op], result: Value | None) -> bool:
    if not left_out:
        return True
    saved = {op: (op.effect, op.writes) for op in left_out}
    for op in left_out:
        op.effect, op.writes = Effect.STATEFUL, t.NO_REGIONS
    needed = Demand(ctx.block, walk.variables(result), t.NO_REGIONS).statements
    for op in left_out:
        op.effect, op.writes = saved[op]
    kept = [op for op in needed if isinstance(op, Op)]
    written = t.NO_REGIONS.union(*(op.writes for op in left_out))
    if not left_out.isdisjoint(kept) or any(written & read_regions(op) for op in kept):
        return False
    stores = [op for op in left_out if is_edit_of_state(op)]
    changed = {place for op in stores for place in places(ctx, op)}
    has_callees = ctx.bound_at_run_time or any(op.role is Role.DYNAMIC for op in kept)
    if has_callees and (stores or written):
        # Code that is out of sight may read them.
        return False
    looks = (op for op in kept if op.effect is not Effect.PURE and op.args)
    return not any(
        (owner, name) in changed
        or (owner, None) in changed
        or (name is None and owner in dict(changed))
        for op in looks
        for owner, name in places(ctx, op)
    )


def is_edit_of_state(op: Op) -> bool:
    is_report = record_of(op.function).handles == "reports"
    return not (is_report or is_store(op))


def places(ctx: Context, op: Op) -> list[tuple[int, Any]]:
    """The identities of the objects that an operation reads or edits, each with the name if any."""
    first = op.args[0] if op.args else None
    name = op.args[1].value if op.args[1:] and isinstance(op.args[1], Const) else None
    name = name if isinstance(name, str) and not isinstance(op.function, Method) else None
    if isinstance(first, Const):
        return [(0 if isinstance(first.value, type) else id(first.value), name)]
    sites = first.type.sites if isinstance(first, Var) and isinstance(first.type, t.Ref) else ()
    found = (x for site in sites if isinstance(site, Path) for x in ctx.externals.found(site))
    is_attribute = bool(name) and op.function is getattr
    return [(id(each), name) for each in found] + [(0, name)] * is_attribute


def leave_out(block: Block, plan: Rerun) -> None:
    """Make the operations that the second run must not repeat into dead code."""
    for op in plan.left_out:
        op.effect, op.writes, op.role = Effect.STATEFUL, t.NO_REGIONS, Role.PLAIN
    walk.remove_operations(block, lambda op: op in plan.left_out and op.result is None)
