"""Inline a call of any one of many functions from outside, such as a list of closures.

However many they are, they share a few pieces of code. Each piece is inlined once, and reads the
cells and defaults of the function at hand as it would an object's attributes.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from functools import partial
from types import CodeType, FunctionType

from srcdiff.externals.paths import UNPICKLED, Match, Path, Step
from srcdiff.ir import syntax, types as t, unions, walk
from srcdiff.ir.nodes import Args, Const, Keywords, Pack, Value, Var
from srcdiff.runtime.origins import is_library_function
from srcdiff.specialize.calls import inlining
from srcdiff.specialize.control import merging, variables
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import Context, values as v
from srcdiff.specialize.state.facts import UNIONS


def inline(ctx: Context, callee: Value, args: Args, kwargs: Keywords) -> Value | None:
    """None unless the callee is such a function, and the line that it starts on tells its code."""
    type_ = callee.type if isinstance(callee, Var) else None
    if not (isinstance(type_, t.Ref) and type_.cls is FunctionType and ctx.makes_unions):
        return None
    (path, *others) = type_.sites
    if others or type_.optional or not isinstance(path, Path) or path.is_single:
        return None
    kinds = ctx.externals.guard(path)
    codes = sorted((x.target for x in kinds if x.match is Match.CODE), key=first_line)
    are_told_apart = len(set(map(first_line, codes))) == len(codes) <= unions.MOST_OPTIONS
    if not (codes and are_told_apart and all(is_inlinable(ctx, path, code) for code in codes)):
        return None
    ctx.facts.guesses.add(UNIONS)

    def with_code(code: CodeType) -> Value:
        members = t.Ref(FunctionType, frozenset({Path(path, Step.INSTANCES, code)}))
        closure = as_closure(ctx, ctx.emit_load(syntax.identity, (callee,), members), path, code)
        inlined = closure and inlining.inline_closure(ctx, closure, args, kwargs)
        return inlined or primitives.call_dynamic(ctx, callee, args, kwargs)

    return by_first_line(ctx, callee, codes, with_code)


def first_line(code: CodeType) -> int:
    return code.co_firstlineno


def is_inlinable(ctx: Context, path: Path, code: CodeType) -> bool:
    members = Path(path, Step.INSTANCES, code)
    first, *_ = ctx.externals.found(members)
    namespaces = ctx.externals.guard(Path(members.attribute("__globals__"), Step.IDENTITY))
    # One that calls another of its family would be inlined without end.
    is_running = any(frame.code is code for frame in ctx.frames)
    is_users = not is_library_function(first) and UNPICKLED not in first.__globals__
    is_plain = not code.co_flags & inspect.CO_GENERATOR and not ctx.has_leaked(path)
    return len(namespaces) == 1 and is_users and is_plain and not is_running


def by_first_line(
    ctx: Context, callee: Value, codes: list[CodeType], use: Callable[[CodeType], Value]
) -> Value:
    first, *others = codes
    if not others:
        return use(first)
    code = ctx.emit(getattr, (callee, Const("__code__")), t.Opaque(CodeType))
    line = ctx.emit(getattr, (code, Const("co_firstlineno")), t.INT)
    test = ctx.apply(operator.eq, line, Const(first_line(first)))
    rest = partial(by_first_line, ctx, callee, others, use)
    return merging.branch(ctx, test, partial(use, first), rest)


def as_closure(ctx: Context, function: Value, path: Path, code: CodeType) -> v.Closure | None:
    cells, defaults, by_name = (
        variables.load_field(ctx, function, name)
        for name in ("__closure__", "__defaults__", "__kwdefaults__")
    )
    cells, defaults = (walk.pack() if walk.is_none(each) else each for each in (cells, defaults))
    if not (isinstance(cells, Pack) and isinstance(defaults, Pack) and walk.is_none(by_name)):
        return None
    site, example = ctx.site(), ctx.externals.found(Path(path, Step.INSTANCES, code))[0]
    ctx.env[site] = walk.pack(defaults, walk.mapping({}))
    pairs = zip(code.co_freevars, cells.items, strict=True)
    captures = {name: partial(syntax.identity, cell) for name, cell in pairs}
    return v.Closure(site, code, v.Frame(site, code, example.__globals__), dict(captures))
