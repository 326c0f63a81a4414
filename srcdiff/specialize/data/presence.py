"""`hasattr`, and `getattr` with a default: whether an attribute is there."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from types import FunctionType, MemberDescriptorType, ModuleType

from srcdiff.externals.paths import Path
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import FALSE, TRUE, Block, Const, Effect, Pack, Value
from srcdiff.ir.unions import classes_of
from srcdiff.runtime.trees import is_plain_class
from srcdiff.specialize import prelude
from srcdiff.specialize.calls import with_rules
from srcdiff.specialize.control import merging, sequences, variables
from srcdiff.specialize.data.objects import (
    by_computed_name,
    find_member,
    get_attribute,
    is_users_namespace,
    lookup,
)
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import Context, Unreachable, intrinsic, values as v
from srcdiff.specialize.state.externals import OUTSIDE


@intrinsic(getattr)
def getattr_(ctx: Context, owner: Value, name: Value, /, *default: Value) -> Value:
    if not isinstance(name, Const):
        return by_computed_name(ctx, getattr, owner, name, *default)
    if not default:
        return get_attribute(ctx, owner, name.value)
    if is_computed(ctx, owner, name.value) and may_be_absent(ctx, owner, name.value):
        return ctx.apply(prelude.computed_or, owner, name, *default)
    present = hasattr_(ctx, owner, name)
    read = partial(get_attribute, ctx, owner, name.value)
    return merging.branch(ctx, present, read, lambda: default[0])


@intrinsic(hasattr)
def hasattr_(ctx: Context, owner: Value, name: Value, /) -> Value:
    if isinstance(name, Const) and (answer := known_presence(ctx, owner, name.value)):
        return answer
    if primitives.is_unknown(owner) and ctx.active(owner) and not with_rules.is_root(ctx):
        return ctx.apply(bool, by_computed_name(ctx, hasattr, owner, name))
    return ctx.emit(hasattr, (owner, name), t.BOOL, effect=Effect.STATEFUL)


def known_presence(ctx: Context, owner: Value, name: str) -> Value | None:
    """Whether an object has an attribute. None leaves that to Python's own `hasattr`."""
    cls, stored = ctx.class_of(owner), variables.stored_fields(ctx)
    if number := walk.numeric(owner):
        answers = {instances_have(each, name) for each in classes_of(number)}
        return Const(answers.pop()) if len(answers) == 1 else None
    if isinstance(owner, Const):
        holder = vars(owner.value) if cls is ModuleType else owner.value
        if is_users_namespace(owner.value) and not name.startswith("__"):
            if (variables.holder_key(holder), name) in stored or OUTSIDE in ctx.facts.leaked:
                return None
            ctx.externals.guard(Path.of(owner.value).attribute(name))
        return Const(hasattr(owner.value, name))
    if is_computed(ctx, owner, name):
        if may_be_absent(ctx, owner, name):
            return ctx.apply(prelude.has_computed, owner, Const(name))
        # What the property changes, or caches, must be followed too.
        get_attribute(ctx, owner, name)
        return TRUE
    if not (cls and isinstance(owner, (v.Virtual, Pack))) or (type, name) in stored:
        return None
    if isinstance(owner, v.Virtual) and is_plain_class(cls):
        if name in (ctx.contents(owner).keys or ()):
            return TRUE
        if isinstance(getattr(cls, name, None), MemberDescriptorType):
            return FALSE
    return Const(instances_have(cls, name))


def instances_have(cls: type, name: str) -> bool:
    """Unlike `hasattr(cls, name)`, this does not see the metaclass, with its `__call__`."""
    return find_member(cls.__mro__, name)[0] is not None


def is_computed(ctx: Context, owner: Value, name: str) -> bool:
    """Whether reading an attribute may run the user's code."""
    cls = None if isinstance(owner, Const) else ctx.class_of(owner)
    if cls is None or not is_users_namespace(cls):
        return False
    holder, member = find_member(cls.__mro__, name)
    if holder is None:
        return sequences.overrides(cls, "__getattr__")
    getter = getattr(type(member), "__get__", None)
    return isinstance(member, property) or isinstance(getter, FunctionType)


def may_be_absent(ctx: Context, owner: Value, name: str) -> bool:
    """Whether the code that computes an attribute may raise `AttributeError`."""
    env, ctx.env = ctx.env, dict(ctx.env)
    found = None
    with ctx.inside(Block()) as block, ctx.at(ctx.site()), suppress(Unreachable):
        found = lookup(ctx, owner, name)
    ctx.env = env
    risky = (syntax.RAISE, syntax.CALL, getattr)
    return found is None or any(op.function in risky for op in walk.operations(block.body))
