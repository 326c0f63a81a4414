"""Decide what a call means: an intrinsic, a rule, an inlined body, or a call left to run time."""

from __future__ import annotations

import contextlib
import inspect
import operator
import typing
from collections import deque
from dataclasses import replace
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from srcdiff.composites import handing_over
from srcdiff.errors import SrcdiffError, UnsupportedError
from srcdiff.externals.paths import CONTAINERS, Path, is_transparent
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import NOTHING, Args, Const, Effect, Keywords, Method, Pack, Value, Var, Zero
from srcdiff.ops import library, overrides, record_of
from srcdiff.rules import policy
from srcdiff.rules.policy import Treatment
from srcdiff.rules.registry import RULES
from srcdiff.runtime import heap, language, trees
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.origins import origin_in
from srcdiff.specialize import stdlib
from srcdiff.specialize.calls import derivatives, families, inlining, sizes, with_rules
from srcdiff.specialize.control import choices, sequences
from srcdiff.specialize.data import (
    arrays,
    copies,  # noqa: F401 - registers its intrinsic
    instances,
    library_objects,
    objects,
    presence,  # noqa: F401 - registers its intrinsics
    reflection,
)
from srcdiff.specialize.iterators import combinatorics  # noqa: F401 - registers its intrinsics
from srcdiff.specialize.library import out_arguments, overwriting, primitives
from srcdiff.specialize.state import ITEM, Context, externals as ext, intrinsic, values as v
from srcdiff.specialize.state.intrinsics import EXTENSIONS, try_intrinsic

#: These take a union as it is: to test its class, and to put it into their first operand.
TESTS = (isinstance, operator.is_, operator.is_not)
STORING = (list.append, deque.append, dict.__setitem__, object.__setattr__)


def call(ctx: Context, callee: Value, args: Args, kwargs: Keywords) -> Value:
    if isinstance(callee, Const):
        return call_known(ctx, callee.value, args, kwargs)
    if choices.has_union(callee):
        return choices.by_option(ctx, (callee,), lambda one: call(ctx, one[0], args, kwargs))
    if functions := choices.candidates(ctx, callee):
        return choices.by_identity(ctx, callee, functions, lambda f: call(ctx, f, args, kwargs))
    if isinstance(callee, v.Closure):
        treat_generator(ctx, callee.code, callee.definer.globals, (callee, *args, *kwargs.values()))
        inlined = inlining.inline_closure(ctx, callee, args, kwargs)
        return inlined or primitives.call_dynamic(ctx, callee, args, kwargs)
    if isinstance(callee, Pack) and callee.cls is v.Bound:
        return call(ctx, callee.items[0], (callee.items[1], *args), kwargs)
    if isinstance(callee, Pack) and callee.cls is v.Partial:
        function, first, named = callee.items
        assert isinstance(first, Pack) and isinstance(named, Pack)
        args = language.fill_placeholders(first.items, args, ctx.class_of)
        return call(ctx, function, args, walk.entries(named) | kwargs)
    if library_objects.type_of(callee):
        return ctx.apply(Method("__call__"), callee, *args, **kwargs)
    cls, path = ctx.class_of(callee), ext.single_path(callee)
    if path and (result := call_external(ctx, callee, path, args, kwargs)):
        return result
    method = objects.find_member(cls.__mro__, "__call__")[1] if cls else None
    if cls and (RULES.knows(method) or (isinstance(method, FunctionType) and is_transparent(cls))):
        return ctx.apply(Method("__call__"), callee, *args, **kwargs)
    if with_rules.is_root(ctx):
        error = primitives.no_rule(ctx, ctx.externals.call.callee)
        return call_refusing(ctx, callee, args, kwargs, error)
    inlined = families.inline(ctx, callee, args, kwargs)
    inlined = inlined or (None if kwargs else derivatives.inline(ctx, callee, args))
    return inlined or primitives.call_dynamic(ctx, callee, args, kwargs)


def call_external(
    ctx: Context, callee: Value, path: Path, args: Args, kwargs: Keywords
) -> Value | None:
    """A function, bound method or partial from outside."""
    example = ctx.externals.example(path)

    def part(name: str) -> Value:
        return ctx.externals.fetch(path.attribute(name), name.strip("_")) or NOTHING

    if isinstance(example, FunctionType):
        reflection.require_no_named_locals(ctx, example, (*args, *kwargs.values()))
        treat_generator(
            ctx, own_code(example), example.__globals__, (callee, *args, *kwargs.values())
        )
        inlined = instances.call_generated(ctx, example, args, kwargs)
        if not inlined and is_better_bound_later(ctx, example, (*args, *kwargs.values())):
            return primitives.call_dynamic(ctx, callee, args, kwargs)
        inlined = inlined or inlining.inline_external(ctx, example, path, args, kwargs)
        return inlined or not_inlined(ctx, callee, example, args, kwargs)
    if isinstance(example, MethodType):
        return call(ctx, part("__func__"), (part("__self__"), *args), kwargs)
    if type(example) is partial:
        first = sequences.static_items(ctx, part("args"))
        keywords = path.attribute("keywords")
        names = ctx.externals.layout(keywords)
        named = {name: ctx.externals.fetch(keywords.item(name), name) or NOTHING for name in names}
        if first is not None:
            args = language.fill_placeholders(first, args, ctx.class_of)
            return call(ctx, part("func"), args, named | kwargs)
    return None


def is_better_bound_later(ctx: Context, function: FunctionType, operands: Args) -> bool:
    """Binding one call at run time is quicker than binding each operation on an unknown value."""
    if ctx.externals.call.must_stand_alone:
        return False
    if sizes.is_deferred(ctx, function):
        return True
    if not (ctx.frames and ctx.unknown_is_active and any(map(primitives.is_unknown, operands))):
        return False
    treatment, _ = policy.by_source(function, False, ctx.facts.taped.get(function.__code__))
    are_plain = (primitives.is_data(ctx, each) or isinstance(each, Var) for each in operands)
    return treatment is Treatment.INLINE and all(are_plain)


def not_inlined(
    ctx: Context, callee: Value, function: FunctionType, args: Args, kwargs: Keywords
) -> Value:
    """A function that recurses with no fixed types, is inlined too often, or is unreadable."""
    learnt = ctx.facts.taped.get(function.__code__)
    may_flow = bool(learnt) or not ctx.frames or ctx.active(callee, *args, *kwargs.values())
    treatment, error = policy.by_source(function, ctx.externals.call.may_tape and may_flow, learnt)
    if error is None or ctx.generated:
        return primitives.call_dynamic(ctx, callee, args, kwargs)
    if treatment is Treatment.TAPE:
        site = ctx.where or (None if with_rules.is_root(ctx) else error.where)
        taped = language.Taped(error, site)
        return primitives.call_dynamic(ctx, Const(taped), (callee, *args), kwargs)
    if ctx.where:
        error = type(error)(error.cause, error.advice, ctx.where)
    return call_refusing(ctx, callee, args, kwargs, error)


def own_code(function: FunctionType) -> CodeType:
    """A function's code, or that of the generator which `contextmanager` made it from."""
    is_wrapper = function.__globals__ is vars(contextlib)
    return getattr(function, "__wrapped__", function).__code__ if is_wrapper else function.__code__


def treat_generator(ctx: Context, code: CodeType, scope: dict[str, Any], operands: Args) -> None:
    """A generator computes as it is used. Unless it can be inlined, the tape takes its caller."""
    if not code.co_flags & inspect.CO_GENERATOR or origin_in(scope) == "definition":
        return
    callers = [frame.code for frame in ctx.frames if not frame.internal]
    if not (callers and ctx.active(*operands)):
        return
    if origin_in(scope) == "user" and code not in callers and policy.yields_once(code, scope):
        ctx.externals.call.taping.generators.add(code)
    elif ctx.externals.call.may_tape and callers[-1] not in ctx.facts.taped:
        cause = f"It gives a value that needs a derivative to the generator `{code.co_name}`."
        ctx.facts.restart_taping(callers[-1], UnsupportedError(cause, "", ctx.where))


def call_refusing(
    ctx: Context, callee: Value, args: Args, kwargs: Keywords, error: SrcdiffError
) -> Value:
    """A plain call of the user's code, which must not be given anything active."""
    ctx.leak_group(ext.OUTSIDE)
    operands = (callee, *args, *kwargs.values())
    if ctx.active(*operands) or ctx.unknown_is_active:
        primitives.require_constant(ctx, operands, error)
    args = tuple(primitives.original(ctx, arg) for arg in args)
    return primitives.call_opaque(ctx, syntax.CALL, (callee, *args), kwargs)


def looked_at(function: Any, args: Args, kwargs: Keywords) -> Args:
    """The operands whose classes must be known before a call can be emitted."""
    if any(function is each for each in TESTS):
        return ()
    if isinstance(function, Method) or any(function is each for each in STORING):
        return args[:1]
    if function is operator.setitem:
        return args if walk.numeric(args[0]) else args[:2]
    is_python = isinstance(function, FunctionType) and policy.is_readable(function)
    is_inlined = is_python or (isinstance(function, type) and is_transparent(function))
    is_inlined = is_inlined and not (RULES.knows(function) or function in CONTAINERS)
    return () if is_inlined else (*args, *kwargs.values())


def call_known(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value:
    if function is None:
        ctx.throw(TypeError, "'NoneType' object is not callable")
    function, operands = overrides.without_call(function), (*args, *kwargs.values())
    if choices.has_union(*operands) and choices.has_union(*looked_at(function, args, kwargs)):
        count = len(looked_at(function, args, kwargs))

        def with_known(known: Args) -> Value:
            every = (*known, *operands[count:])
            named = dict(zip(kwargs, every[len(args) :], strict=True))
            return call_known(ctx, function, every[: len(args)], named)

        return choices.by_option(ctx, operands[:count], with_known)
    return call_on_known_classes(ctx, function, args, kwargs)


def call_on_known_classes(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value:
    if isinstance(function, language.Taped):
        return primitives.call_dynamic(ctx, Const(function), args, kwargs)
    for special in (*(each.call for each in EXTENSIONS), library_objects.call):
        if result := special(ctx, function, args, kwargs):
            return result
    if isinstance(origin := typing.get_origin(function), type):
        return call_known(ctx, origin, args, kwargs)
    if isinstance(function, Method):
        return call_method(ctx, function, args, kwargs)
    if getattr(function, "__objclass__", None) is np.ndarray and args and walk.numeric(args[0]):
        return call_method(ctx, Method(function.__name__), args, kwargs)
    if simplified := ctx.simplify(function, args, kwargs):
        return simplified
    if result := try_intrinsic(ctx, function, args, kwargs):
        return result
    if result := stdlib.call_standard(ctx, function, args, kwargs):
        return result
    numerical = library.is_numerical(function)
    operands = (*args, *kwargs.values())
    if definition := record_of(function).definition:
        is_class = isinstance(function, type)
        is_arithmetic = numerical and not is_class and all(map(walk.numeric, operands))
        if not is_arithmetic or ctx.active(*operands):
            return call_known(ctx, definition, args, kwargs)
    if numerical and not policy.is_definition(function):
        if result := overwriting.call(ctx, function, args, kwargs):
            return result
        args, kwargs, out = out_arguments.split_out(function, args, kwargs)
        if out:
            return out_arguments.call_with_out(ctx, function, args, kwargs, out)
        # Given a count, `fromiter` must not make the later items.
        if not (function is np.fromiter and len(operands) > 2 and ctx.active(*operands)):
            args = tuple(ctx.externals.as_option(stdlib.as_sequence(ctx, arg)) for arg in args)
        kwargs = {name: ctx.externals.as_option(value) for name, value in kwargs.items()}
    if RULES.knows(function):
        if result := call_registered(ctx, function, args, kwargs):
            return result
    if isinstance(function, type) and (made := instances.instantiate(ctx, function, args, kwargs)):
        return made
    if isinstance(function, np.vectorize) and ctx.active(*operands):
        return call_known(ctx, np.vectorize.__call__, (Const(function), *args), kwargs)
    if (scalar := overrides.scalar_function(function)) and ctx.active(*operands) and not kwargs:
        if all(getattr(walk.numeric(arg), "rank", None) == 0 for arg in args):
            return call_known(ctx, scalar, args, {})
        return ctx.apply(handing_over.to_scalar_function, Const(scalar), *args)
    if isinstance(function, MethodType):
        return call_known(ctx, function.__func__, (Const(function.__self__), *args), kwargs)
    if isinstance(function, FunctionType) or hasattr(function, "py_func"):
        return call_python(ctx, function, args, kwargs)
    return primitives.call_library(ctx, function, args, kwargs)


def call_registered(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value | None:
    """A function that has a rule, or needs none. None if it is as good as any other here."""
    operands, numerical = (*args, *kwargs.values()), library.is_numerical(function)
    if RULES.is_constant(function) and numerical:
        return primitives.emit_numerical(ctx, function, args, kwargs)
    if RULES.is_constant(function) or (ctx.generated and not numerical):
        result = with_rules.emit_users_call(ctx, function, args, kwargs)
        # It may return its own operand, whose derivative the heap would find by identity.
        return result if ctx.generated else ctx.apply(stop_gradient, result)
    takes_code = not all(primitives.is_data(ctx, each) for each in operands)
    takes_code |= primitives.will_be_active(ctx)
    if ctx.active(*operands) or (takes_code and RULES.composite(function, ctx.mode)):
        return with_rules.call_with_rule(ctx, function, args, kwargs)
    return primitives.call_library(ctx, function, args, kwargs) if numerical else None


def call_python(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value:
    active = ctx.active(*args, *kwargs.values())
    if not isinstance(function, FunctionType):
        # Numba's own machine code is the faster way to run what needs no derivative.
        if not active:
            return primitives.call_opaque(ctx, function, args, kwargs)
        function = function.py_func
    if not policy.is_definition(function):
        reflection.require_no_named_locals(ctx, function, (*args, *kwargs.values()))
        treat_generator(ctx, own_code(function), function.__globals__, (*args, *kwargs.values()))
    if result := instances.call_generated(ctx, function, args, kwargs):
        return result
    is_final = not (ctx.is_native or ctx.is_inner or ctx.externals.call.is_staged)
    if record_of(function).is_kept_whole and ctx.generated and is_final:
        return primitives.emit_numerical(ctx, function, args, kwargs)
    is_helper = origin_in(function.__globals__) == "helper"
    if not policy.is_readable(function) or (is_helper and ctx.generated):
        return primitives.call_library(ctx, function, args, kwargs)
    if is_helper:
        # A helper has a branch for each kind of value, so wait until the kind is known.
        is_general = function is trees.map_leaves or any(map(primitives.is_unknown, args))
        if is_general and not with_rules.is_root(ctx):
            return primitives.call_dynamic(ctx, Const(function), args, kwargs)
    if sizes.is_deferred(ctx, function):
        return primitives.call_dynamic(ctx, Const(function), args, kwargs)
    inlined = inlining.inline_object(ctx, function, args, kwargs)
    return inlined or not_inlined(ctx, Const(function), function, args, kwargs)


def call_method(ctx: Context, method: Method, args: Args, kwargs: Keywords) -> Value:
    owner, *rest = args
    if isinstance(owner, v.Sink):
        owner.take(rest[0])
        return NOTHING
    if isinstance(owner, Zero):
        owner = ctx.operand(owner)
    if isinstance(owner, Var) and owner.type is t.UNKNOWN:
        return primitives.call_dynamic(ctx, Const(method), args, kwargs)
    if not walk.numeric(owner) or not callable(getattr(np.ndarray, method.name, len)):
        return call(ctx, objects.get_attribute(ctx, owner, method.name), tuple(rest), kwargs)
    args, number = (owner, *rest), walk.numeric(owner)
    if method.name in ("conj", "conjugate") and number and not (number.may_be_complex or rest):
        # Unlike NumPy's function, the method gives a real array itself.
        ctx.taken_for_real += walk.variables(owner)
        return owner
    if method.name == "__array__":
        return ctx.apply(np.asarray, *args, **kwargs)
    if method.name in library.ENCODERS and ctx.active(owner):
        ctx.refuse(primitives.no_rule(ctx, method))
    if method.name == "resize":
        cause = "`.resize()` changes an array's layout in place."
        ctx.refuse(UnsupportedError(cause, "Use `np.pad` or a slice instead."))
    if same := arrays.as_function(ctx, method.name, args):
        return call_known(ctx, same[0], same[1], kwargs)
    args, kwargs, out = out_arguments.split_out(method, args, kwargs)
    if out:
        return out_arguments.call_with_out(ctx, method, args, kwargs, out)
    if ctx.active(*args, *kwargs.values()) and RULES.knows(method):
        return with_rules.call_with_rule(ctx, method, args, kwargs)
    return primitives.call_library(ctx, method, args, kwargs)


@intrinsic(operator.call)
def call_operator(ctx: Context, function: Value, /, *args: Value, **kwargs: Value) -> Value:
    return call(ctx, function, args, kwargs)


@intrinsic(stop_gradient, heap.constant_copy)
def stop(ctx: Context, x: Value) -> Value:
    if isinstance(x, Pack):
        return x.mapped(lambda item: stop(ctx, item))
    if not (ctx.active(x) or primitives.is_unknown(x) or may_vary_later(ctx, x)):
        if isinstance(x, v.Virtual) and x.cls in (list, dict) and ctx.speculates:
            held = ctx.contents(x)
            items = tuple(stop(ctx, item) if walk.numeric(item) else item for item in held.items)
            if items != held.items:
                ctx.edit(x, Pack(held.cls, items, held.keys))
        number = walk.numeric(x)
        if ctx.generated or not (isinstance(x, Var) and number and number.may_be_inexact):
            return x
        # It may be a search's answer. `driver/stages/searches.py` reads this mark and removes it.
        marked = ctx.define(stop_gradient, (x,), number)
        marked.shape = x.shape
        return marked
    if number := walk.numeric(x):
        type_ = ctx.fresh_array(replace(number, active=False))
        return ctx.emit(heap.constant_copy, (x,), type_, effect=Effect.STATEFUL)
    return ctx.emit(heap.constant_copy, (x,), ctx.load(t.UNKNOWN, ITEM), effect=Effect.STATEFUL)


def may_vary_later(ctx: Context, x: Value) -> bool:
    """Whether the next order may differentiate in a value that is constant at this one."""
    if not ctx.is_inner or isinstance(x, Const):
        return False
    if isinstance(x, v.Virtual):
        return any(may_vary_later(ctx, item) for item in walk.leaves(ctx.contents(x)))
    if number := walk.numeric(x):
        return number.may_be_inexact
    return isinstance(x, Var) and isinstance(x.type, (t.Ref, t.TupleOf, t.Either))


@intrinsic(language.splat)
def splat(ctx: Context, function: Value, args: Value, kwargs: Value) -> Value:
    items, named = sequences.static_items(ctx, args), sequences.static_entries(ctx, kwargs)
    if items is not None and named is not None:
        return call(ctx, function, tuple(items), named)
    if isinstance(function, Const) and ctx.active(args, kwargs):
        primitives.tape_maker_of_subclass(ctx, function.value)
    if isinstance(function, Const) and library.is_numerical(function.value):
        if not ctx.active(args, kwargs):
            return ctx.emit_opaque(language.splat, (function, args, kwargs), effect=Effect.VISIBLE)
    return primitives.call_dynamic(ctx, Const(language.splat), (function, args, kwargs), {})
