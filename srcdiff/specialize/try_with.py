"""The statements of `try` and `with`."""

from __future__ import annotations

import io
import operator
import warnings

import numpy as np

from srcdiff.frontend import surface as s
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import FALSE, NOTHING, TRUE, UNBOUND, Branch, Effect, Method, Role, Value, Var
from srcdiff.runtime import language
from srcdiff.runtime.trees import is_plain_class
from srcdiff.specialize import insertion
from srcdiff.specialize.control import merging, variables
from srcdiff.specialize.iterators import iteration
from srcdiff.specialize.state import ITEM, Context, values as v

#: Context managers that never swallow an exception, and whose `with` is kept as it is.
TRANSPARENT_MANAGERS = (np.errstate, warnings.catch_warnings, io.IOBase)
STORES = (setattr, object.__setattr__, operator.setitem, Method("append"), Method("pop"))


def attempt(ctx: Context, stmt: s.Attempt) -> None:
    """A statement whose results are dropped if it raises. See `language.half_done`."""
    frame, before, inner = ctx.frames[-1], ctx.env, stmt.statement
    if isinstance(inner, s.Loop) and not runs_code(ctx, ctx.evaluate(inner.source)):
        ctx.run([inner])
        return
    tried = merging.run_side(ctx, before, lambda: ctx.run([inner]))
    ops = list(walk.operations(tried.block.body))
    if not ops and tried.env is not None:
        ctx.block.body += tried.block.body
        ctx.env = tried.env
        return
    error, succeeded = Var(t.Opaque(BaseException), "error"), Var(t.BOOL, "succeeded")
    visible = (op for op in ops[:-1] if op.effect is Effect.VISIBLE)
    changes = [
        op for op in visible if op.role is not Role.PUBLISH and op.function is not syntax.RAISE
    ]
    earlier = (key for key in ctx.env if key in before and key not in frame.locals)
    edits = any(before[key] is not ctx.env[key] for key in earlier)
    writes = any(op.role is not Role.PLAIN or op.writes or op.function in STORES for op in changes)
    risky = edits or writes or isinstance(inner, s.Loop)

    def failure() -> None:
        noted: Value = error
        if risky:
            noted = ctx.emit(language.half_done, (error,), error.type, effect=Effect.VISIBLE)
        variables.store(ctx, s.Name(stmt.error), noted)
        variables.store(ctx, s.Name(stmt.failed), TRUE)

    failed = merging.run_side(ctx, before, failure)
    if tried.env is None:
        tried.env = (failed.env or {}) | {(frame.key, stmt.error): UNBOUND}
    branch = Branch(succeeded, tried.block, failed.block, [succeeded], error, where=ctx.where)
    tried.block.yields.append(TRUE)
    failed.block.yields.append(FALSE)
    ctx.block.body.append(branch)
    ctx.env = merging.BranchMerger(ctx, branch, (tried, failed)).merged()
    del ctx.env[merging.VALUE]


def runs_code(ctx: Context, source: Value) -> bool:
    """Whether iterating over a value may raise, which the statements of the body cannot catch."""
    if isinstance(source, v.Virtual) and source.cls in iteration.COMBINATORS:
        parts = ctx.contents(source).items
        is_strict = source.cls is zip and walk.constant(parts[0]) != (False,)
        return is_strict or any(runs_code(ctx, part) for part in parts)
    if walk.numeric(source):
        return False
    cls = ctx.class_of(source)
    return cls is None or hasattr(cls, "__next__") or is_plain_class(cls)


def managed(ctx: Context, stmt: s.With) -> None:
    manager = ctx.evaluate(stmt.manager)
    if insertion.is_insertion(manager):
        insertion.insert(ctx, stmt, manager, ctx.evaluate)
        return
    cls = ctx.class_of(manager)
    if cls and issubclass(cls, TRANSPARENT_MANAGERS):
        type_ = ctx.load(t.UNKNOWN, ITEM) if stmt.target else None
        entered = ctx.emit(syntax.ENTER_WITH, (manager,), type_, effect=Effect.VISIBLE)
    else:
        cls = None
        entered = ctx.apply(Method("__enter__"), manager)
        operands = (ctx.reify(manager),)
        guard = ctx.emit(language.Unwinding, operands, t.UNKNOWN, effect=Effect.STATEFUL)
        ctx.emit(syntax.ENTER_WITH, (guard,), effect=Effect.VISIBLE)
    where = ctx.where
    if stmt.target:
        ctx.assign(stmt.target, entered)
    ctx.run(stmt.body)
    ctx.where = where
    ctx.emit(syntax.EXIT_WITH, (), effect=Effect.VISIBLE)
    if cls is None:
        ctx.apply(Method("__exit__"), manager, NOTHING, NOTHING, NOTHING)
