"""Whether a call can stop anywhere and start again, with nobody the wiser.

Only such a call may take a value of unknown type for a number, and so go on as typed code. If the
value is something else, the call starts again with every operation on it bound at run time.
"""

from __future__ import annotations

import functools
import operator

from srcdiff.analysis.demand import is_store
from srcdiff.externals.paths import Path, Step
from srcdiff.ir import syntax, types as t, unions, walk
from srcdiff.ir.nodes import Const, Effect, Loop, Method, Op, Role, Stmt, Var
from srcdiff.ops import ARITHMETIC, COMPARISONS, library
from srcdiff.runtime import language
from srcdiff.runtime.arguments import require_scalar
from srcdiff.runtime.checkpoints import checkpointed
from srcdiff.runtime.expectations import expect_number
from srcdiff.specialize.state import Context

#: Operations that must run, and yet leave no trace if the function returns.
HARMLESS = (
    syntax.RAISE,
    syntax.MARKER,
    language.refuse,
    require_scalar,
    checkpointed,
    expect_number,
)
#: None of these takes an item from an iterator that it is given.
LOOKING = (getattr, isinstance, type, len, bool, int, float, abs, syntax.select)
PUTTING = (Method("append"), Method("appendleft"))
OPERATORS = (
    *ARITHMETIC,
    *COMPARISONS,
    operator.getitem,
    operator.is_,
    operator.is_not,
    operator.not_,
)
CACHED = type(functools.cache(len))


def visible_regions(ctx: Context) -> t.Regions:
    """Whatever is not a private copy of an argument may be read by others afterwards."""
    outside = (path for path in ctx.externals.guards if path.root.step is not Step.ARGUMENT)
    return frozenset({t.SHARED, t.EXTERNAL, t.SHADOWS, *outside})


def has_effects(ctx: Context, visible: t.Regions) -> bool:
    """Whether anything outside the function may tell that it has run."""
    ops = walk.operations(ctx.block.body)
    return not all(is_private(op, visible) for op in ops if op.effect is Effect.VISIBLE)


def is_private(op: Op, visible: t.Regions) -> bool:
    if op.role in (Role.RULE, Role.RECURSIVE) or op.function in HARMLESS:
        return True
    if is_store(op):
        return visible.isdisjoint(op.writes)
    owner = op.args[0].type if op.args and isinstance(op.args[0], Var) else None
    is_edit = isinstance(op.function, Method) or op.function in (setattr, operator.setitem)
    return (
        is_edit and isinstance(owner, t.Ref) and not any(isinstance(s, Path) for s in owner.sites)
    )


def can_start_again(ctx: Context) -> bool:
    """For the user's own call, each callee that it binds at run time is asked the same in turn."""
    visible = visible_regions(ctx)
    if ctx.bound_at_run_time:
        # Such a callee works on its arguments themselves.
        visible |= {t.FOREIGN, *ctx.externals.guards}
    for stmt in walk.statements(ctx.block.body):
        if isinstance(stmt, Op) and stmt.role is Role.DYNAMIC:
            callee = stmt.args[0]
            is_taped = isinstance(callee, Const) and isinstance(callee.value, language.Taped)
            if ctx.bound_at_run_time or is_taped:
                return False
        elif may_use_up(stmt) or (isinstance(stmt, Op) and may_act(stmt, visible)):
            return False
    return True


def may_act(op: Op, visible: t.Regions) -> bool:
    """A cached function runs or not as the cache sees fit, so nothing can depend on its effects."""
    is_cached = type(op.function) is CACHED
    return op.effect is Effect.VISIBLE and not (is_cached or is_private(op, visible))


def may_use_up(stmt: Stmt) -> bool:
    """Whether a statement may take items from an iterator that is older than the call."""
    if not isinstance(stmt, Op):
        return isinstance(stmt, Loop) and any(map(may_be_iterator, walk.variables(stmt.iterable)))
    function = stmt.function
    # What is unpacked into parts of known types is a tuple.
    is_typed = isinstance(stmt.result, Var) or any(map(walk.numeric, walk.results(stmt)))
    is_move = function is syntax.identity and is_typed
    computes = library.is_scalar_math(function) or library.is_elementwise(function)
    is_looking = is_move or computes or function in (*LOOKING, *PUTTING, *OPERATORS, *HARMLESS)
    return not is_looking and any(map(may_be_iterator, walk.reads(stmt)))


def may_be_iterator(var: Var) -> bool:
    is_made_here = var.origin and var.origin.function in (iter, enumerate, zip, reversed)
    return not is_made_here and any(
        option is t.UNKNOWN or hasattr(getattr(option, "cls", None), "__next__")
        for option in unions.options_of(var.type)
    )
