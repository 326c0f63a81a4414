"""Emit a use of a union once for each option, and a call once for each function that it may be.

That this keeps every type is a guess. If a call is left to run time all the same, the function is
specialised again without unions, since the branches would only make it longer.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

from srcdiff.externals.paths import Path
from srcdiff.ir import syntax, types as t, unions, walk
from srcdiff.ir.nodes import NOTHING, Args, Const, Method, Op, Role, Value, Var
from srcdiff.ops import library
from srcdiff.specialize.control import merging, narrowing
from srcdiff.specialize.state import Context, externals as ext
from srcdiff.specialize.state.facts import UNIONS, WrongGuess


def test_for(options: frozenset[t.Type]) -> tuple[Callable[..., bool], object]:
    """A test that holds for just one option. Numbers have many classes, so they are left last."""
    known = [option.value for option in options if isinstance(option, t.Known)]
    if known:
        return operator.is_, min(known, key=lambda value: library.name_of(value))
    objects = (option for option in options if not isinstance(option, t.Numeric))
    classes = sorted({cls for each in objects for cls in unions.classes_of(each)}, key=repr)
    others = ((cls, [other for other in classes if other is not cls]) for cls in classes)
    return isinstance, next(
        cls for cls, rest in others if not any(issubclass(x, cls) for x in rest)
    )


def by_option(ctx: Context, operands: Args, use: Callable[[Args], Value | None]) -> Value:
    """Emit `use(operands)`, with no union left among them."""
    operands = tuple(narrowing.narrowest(ctx, each) for each in operands)
    var = next((each for each in operands if unions.union_in(each)), None)
    if var is None:
        return use(operands) or NOTHING
    assert isinstance(var, Var) and isinstance(var.type, t.Either)
    function, wanted = test_for(var.type.options)
    again = partial(by_option, ctx, operands, use)
    return merging.branch(ctx, ctx.emit(function, (var, Const(wanted)), t.BOOL), again, again)


def has_union(*values: Value) -> bool:
    return any(map(unions.union_in, values))


def candidates(ctx: Context, callee: Value) -> list[Value]:
    """The functions from outside, one of which a callee must be. Empty if there is no such few."""
    type_ = getattr(callee, "type", None)
    if not (isinstance(type_, t.Ref) and type_.cls in ext.CALLBACKS and ctx.makes_unions):
        return []
    paths = [path for path in ctx.externals.guards if path in type_.sites and path.is_single]
    if len(paths) < len(type_.sites) or len(paths) + type_.optional < 2:
        return []
    ctx.facts.guesses.add(UNIONS)
    found = [ctx.externals.fetch(path, hint_for(ctx, path)) or NOTHING for path in paths]
    return [NOTHING] * type_.optional + found


def hint_for(ctx: Context, path: Path) -> str:
    name = library.name_of(ctx.externals.example(path))
    return name if name.isidentifier() else "function"


def by_identity(
    ctx: Context, callee: Value, functions: list[Value], use: Callable[[Value], Value]
) -> Value:
    first, *others = functions
    if not others:
        return use(first)
    test = ctx.emit(operator.is_, (callee, first), t.BOOL)
    rest = partial(by_identity, ctx, callee, others, use)
    return merging.branch(ctx, test, partial(use, first), rest)


def computes(op: Op) -> bool:
    is_pythons = library.module_of(op.function) in ("builtins", "_operator", syntax.__name__)
    is_library = library.is_numerical(op.function) and not is_pythons
    return op.role in (Role.RULE, Role.STORE) or (
        is_library and not isinstance(op.function, Method)
    )


def review(ctx: Context, has_gaps: bool) -> None:
    """At the end of a pass. A library may have been given a union inside a tuple or a list."""
    ops = (op for op in walk.operations(ctx.block.body) if computes(op))
    if UNIONS in ctx.facts.guesses and (has_gaps or any(has_union(*walk.reads(x)) for x in ops)):
        raise WrongGuess(UNIONS)
