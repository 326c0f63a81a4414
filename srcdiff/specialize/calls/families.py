"""Inline a call of any one of many functions, such as an item of a list of closures.

However many they are, they share a few pieces of code. Each piece is inlined once, and reads the
cells and defaults of the function at hand as it would an object's attributes. The functions may
come from outside, or be made by the function that is being compiled.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

from srcdiff.externals.paths import UNPICKLED, Match, Path, Step, telling_attribute
from srcdiff.ir import syntax, types as t, unions, walk
from srcdiff.ir.nodes import Args, Const, Keywords, Pack, Value, Var
from srcdiff.runtime.origins import is_library_function
from srcdiff.specialize.calls import inlining
from srcdiff.specialize.control import merging, variables
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import Context, values as v
from srcdiff.specialize.state.facts import UNIONS


@dataclass
class Family:
    """The functions that share one piece of code."""

    globals: dict[str, Any]
    #: What they are made from, unless they come from outside.
    template: Any = None
    sites: set[t.Site] = field(default_factory=set)


def inline(ctx: Context, callee: Value, args: Args, kwargs: Keywords) -> Value | None:
    """None unless the callee is such a function or method, and its code can be told."""
    type_ = callee.type if isinstance(callee, Var) else None
    if not (isinstance(type_, t.Ref) and ctx.makes_unions) or type_.optional:
        return None
    if any(map(ctx.has_leaked, type_.sites)):
        return None
    if type_.cls is MethodType and not all(isinstance(site, Path) for site in type_.sites):
        function, owner = (variables.load_field(ctx, callee, x) for x in ("__func__", "__self__"))
        return ctx.call(function, owner, *args, **kwargs)
    families = families_of(ctx, type_) if type_.cls is FunctionType else None
    if not families or len(families) > unions.MOST_OPTIONS:
        return None
    if not all(can_run(ctx, code) for code in families):
        return None
    ctx.facts.guesses.add(UNIONS)

    def with_code(code: CodeType) -> Value:
        members = t.Ref(FunctionType, frozenset(families[code].sites))
        member = ctx.emit_load(syntax.identity, (callee,), members)
        closure = as_closure(ctx, member, code, families[code].globals)
        inlined = closure and inlining.inline_closure(ctx, closure, args, kwargs)
        return inlined or primitives.call_dynamic(ctx, callee, args, kwargs)

    in_order = sorted(families.items(), key=lambda x: (x[0].co_firstlineno, x[0].co_qualname))
    return by_code(ctx, callee, in_order, telling_attribute(list(families)) or "", with_code)


def families_of(ctx: Context, type_: t.Ref) -> dict[CodeType, Family] | None:
    """None unless all are made here, or all come by one path."""
    (path, *others) = type_.sites
    if isinstance(path, Path):
        return None if others or path.is_single else families_from_outside(ctx, path)
    found: dict[CodeType, Family] = {}
    for site in type_.sites:
        template = ctx.facts.functions.get(site)
        if template is None:
            return None
        family = found.setdefault(template.__code__, Family(template.__globals__, template))
        if family.template is not template:
            return None
        family.sites.add(site)
    return found


def families_from_outside(ctx: Context, path: Path) -> dict[CodeType, Family] | None:
    """None unless all are the user's, and generated code can tell them apart."""
    codes = [kind.target for kind in ctx.externals.guard(path) if kind.match is Match.CODE]
    found: dict[CodeType, Family] = {}
    for code in codes:
        members = Path(path, Step.INSTANCES, code)
        first, *_ = ctx.externals.found(members)
        namespaces = ctx.externals.guard(Path(members.attribute("__globals__"), Step.IDENTITY))
        if len(namespaces) > 1 or is_library_function(first) or UNPICKLED in first.__globals__:
            return None
        found[code] = Family(first.__globals__, None, {members})
    return found if telling_attribute(codes) else None


def can_run(ctx: Context, code: CodeType) -> bool:
    # One that calls another of its family would be inlined without end.
    is_running = any(frame.code is code for frame in ctx.frames)
    return not (is_running or code.co_flags & inspect.CO_GENERATOR)


def by_code(
    ctx: Context,
    callee: Value,
    families: list[tuple[CodeType, Family]],
    mark: str,
    use: Callable[[CodeType], Value],
) -> Value:
    (code, family), *others = families
    if not others:
        return use(code)

    def code_of(function: Value) -> Value:
        return ctx.emit(getattr, (function, Const("__code__")), t.Opaque(CodeType))

    if family.template:
        test = ctx.emit(operator.is_, (code_of(callee), code_of(Const(family.template))), t.BOOL)
    else:
        wanted = Const(getattr(code, mark))
        found = ctx.emit(getattr, (code_of(callee), Const(mark)), wanted.type)
        test = ctx.apply(operator.eq, found, wanted)
    rest = partial(by_code, ctx, callee, others, mark, use)
    return merging.branch(ctx, test, partial(use, code), rest)


def as_closure(
    ctx: Context, function: Value, code: CodeType, namespace: dict[str, Any]
) -> v.Closure | None:
    cells, defaults, by_name = (
        variables.load_field(ctx, function, name)
        for name in ("__closure__", "__defaults__", "__kwdefaults__")
    )
    cells, defaults = (walk.pack() if walk.is_none(each) else each for each in (cells, defaults))
    if not (isinstance(cells, Pack) and isinstance(defaults, Pack) and walk.is_none(by_name)):
        return None
    site = ctx.site()
    ctx.env[site] = walk.pack(defaults, walk.mapping({}))
    pairs = list(zip(code.co_freevars, cells.items, strict=True))
    for name, cell in pairs:
        variables.suggest_name(cell, f"{name}_cell", named=True)
    captures = {name: partial(syntax.identity, cell) for name, cell in pairs}
    return v.Closure(site, code, v.Frame(site, code, namespace), dict(captures))
