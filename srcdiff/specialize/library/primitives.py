"""Calls that are not inlined: those with a rule, library calls, and calls to unknown code."""

from __future__ import annotations

import math
from collections import deque
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from random import Random
from types import FunctionType
from typing import Any

import numpy as np

from srcdiff.errors import SrcdiffError, UnsupportedError
from srcdiff.externals.paths import Path, is_transparent
from srcdiff.externals.taping import is_installed
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Args, Block, Const, Effect, Keywords, Method, Pack, Role, Value, Var
from srcdiff.ir.types import SHARED, Numeric, Type
from srcdiff.ops import ARITHMETIC, library, models, record_of, samples, writes
from srcdiff.rules import libraries, refusals
from srcdiff.rules.coverage import is_covered
from srcdiff.rules.registry import RULES
from srcdiff.runtime import arrays, language
from srcdiff.runtime.origins import is_library_function
from srcdiff.specialize.library import assumptions
from srcdiff.specialize.state import ITEM, Context, externals as ext, values as v
from srcdiff.specialize.state.intrinsics import EXTENSIONS
from srcdiff.specialize.state.storage import INERT, has_unknown

JOINERS = (np.concatenate, np.append, np.hstack, np.insert, np.union1d, np.pad, np.resize)


def no_rule(ctx: Context, function: Any, detail: str = "") -> SrcdiffError:
    if detail or RULES.knows(function) or library.is_numerical(function):
        return refusals.no_rule(function, ctx.mode, detail, ctx.where)
    error = ctx.mode.error if is_covered(function) else UnsupportedError
    return refusals.opaque_call(function, ctx.where, ctx.mode, error)


def is_unknown(value: Value) -> bool:
    return any(var.type is t.UNKNOWN for var in walk.variables(value))


def holds_unknown(ctx: Context, *values: Value) -> bool:
    """Whether any of the values, or an item of a list among them, is of unknown type."""
    leaves = list(walk.leaves(walk.pack(*values)))
    lists = (ctx.contents(x) for x in leaves if isinstance(x, v.Virtual) and x.cls is list)
    return any(map(is_unknown, leaves)) or any(holds_unknown(ctx, x) for x in lists)


def has_gaps(block: Block) -> bool:
    """Whether a block leaves a derivative to run time, or refuses one."""
    ops = walk.operations(block.body)
    return any(
        op.role is Role.DYNAMIC or op.refusal or op.function is language.refuse for op in ops
    )


def certainly_active(ctx: Context, *values: Value) -> bool:
    """Memory that unknown code can reach counts as active just in case, which is not enough."""
    numbers = filter(walk.numeric, walk.variables(*values))
    return any(ctx.active(var) and SHARED not in walk.regions(var) for var in numbers)


def is_data(ctx: Context, value: Value) -> bool:
    """Whether a value is numbers, text or containers of these, and runs no user's code."""
    if isinstance(value, v.Virtual):
        return value.cls in (list, dict) and is_data(ctx, ctx.contents(value))
    if isinstance(value, Pack):
        return value.cls not in (v.Bound, v.Partial) and all(is_data(ctx, i) for i in value.items)
    if isinstance(value, Var) and isinstance(value.type, t.Ref):
        return issubclass(value.type.cls, (list, tuple, dict))
    if isinstance(value, Const) and callable(value.value) and hasattr(value.value, "__name__"):
        return library.is_harmless_callback(value.value)
    return not isinstance(value, v.Closure)


def infer(ctx: Context, function: Any, args: Args, kwargs: Keywords, active: bool) -> Type:
    """The type of a numerical call's result, with its regions and activity."""
    if record_of(function).shape == 1 and len(args) >= 2:
        # A sample would not fit the real shape. Only the rank matters, so try all ones.
        sizes = args[1].items if isinstance(args[1], Pack) else (args[1],)
        if all((size := walk.numeric(each)) and size.rank == 0 for each in sizes):
            args = args[0], walk.pack(*[Const(1)] * len(sizes)), *args[2:]
    if function is arrays.scatter and len(args) == 3 and isinstance(args[2], Pack):
        # Sample indices may be out of range for sample lengths, so work the type out.
        values = walk.numeric(args[0])
        if values and not values.optional:
            variants = frozenset((t.Form.ARRAY, dtype) for dtype in values.dtypes)
            return Numeric(variants, len(args[2].items), frozenset({ctx.site()}), active)
    if function in (min, max) and args[1:] and walk.regions(*args) and all(map(walk.numeric, args)):
        # The result is either operand, whereas samples would show only one of the two types.
        return t.join_all(map(ctx.type_of, args))
    tried = args
    if function in JOINERS:
        tried = tuple(walk.map_leaves(arg, partial(as_joined, ctx)) for arg in args)
    extended = next(filter(None, (each.result_type(function, tried) for each in EXTENSIONS)), None)
    found = extended or samples.result_type(function, tried, kwargs, ctx.item_type)
    viewed, source = walk.regions(*args, *kwargs.values()), walk.numeric(args[0] if args else None)

    def place(type_: Numeric) -> Numeric:
        if record_of(function).view == "always" and source and source.is_array:
            return replace(type_, regions=viewed, active=active)
        regions = (viewed if type_.regions else t.NO_REGIONS) | {ctx.site()}
        return replace(type_, regions=regions, active=active)

    def place_object(type_: t.Foreign) -> t.Foreign:
        regions = viewed if type_.regions else t.NO_REGIONS
        takes_writes = models.MODELS[next(iter(type_.variants))[0]].takes_writes
        return replace(type_, regions=regions | {made_here(ctx)} if takes_writes else regions)

    return samples.map_numeric(samples.map_numeric(found, place), place_object, t.Foreign)


def as_joined(ctx: Context, part: Value) -> Value:
    """NumPy makes floats of an empty list, and so of whatever integers it is joined with."""
    origin = walk.origin(part, np.array, np.asarray)
    is_converted = origin and not origin.kwargs
    source = origin.args[0] if origin and is_converted and len(origin.args) == 1 else part
    if isinstance(source, Var) and ctx.class_of(source) in (list, tuple, deque):
        item = ctx.load(source.type, ITEM)
        if isinstance(item, Numeric) and item.is_scalar and not item.may_be_inexact:
            names = {*item.dtypes, "float64"}
            return Var(Numeric(frozenset((t.Form.ARRAY, name) for name in names), 1))
    return part


def made_here(ctx: Context) -> t.Region:
    """The region of the `Foreign` object that the current call makes."""
    return ctx.number((ctx.position, t.Foreign))


def will_be_active(ctx: Context) -> bool:
    """Whether active values are written into that object later on."""
    return made_here(ctx) in ctx.active_regions


def require_intact(ctx: Context, operands: Args) -> None:
    """Refuse a `Foreign` object that holds active values, before it is taken for a constant."""
    for var in walk.variables(*operands):
        if isinstance(var.type, t.Foreign) and (found := var.type.regions & ctx.active_regions):
            error = UnsupportedError(
                "Values that need a derivative are written into a library's object, such as a "
                "sparse matrix, that was made outside this function.",
                "Write into a copy that is made here, or build a new one from the values.",
            )
            if found != {SHARED}:
                ctx.refuse(error)
            require_constant(ctx, (var,), error)


def is_stand_in(ctx: Context, value: Value) -> bool:
    return issubclass(ctx.class_of(value) or object, models.StandIn)


def original(ctx: Context, value: Value) -> Value:
    """What a library's code should get: its own object, in place of one that stands in for it."""
    return ctx.apply(Method("original"), value) if is_stand_in(ctx, value) else value


def purity(function: Any, operands: Args) -> Effect:
    if library.is_random(function):
        return Effect.VISIBLE
    stable = all(walk.numeric(var) or is_inert(var.type) for var in walk.variables(*operands))
    return Effect.PURE if stable and not record_of(function).is_distinct else Effect.STATEFUL


def written(function: Any, args: Args, kwargs: Keywords) -> list[Value]:
    """The operands that a library call changes."""
    operands = writes.written(function, args, kwargs)
    return [each for each in operands if not (isinstance(each, Const) or is_setting(each))]


def is_setting(value: Value) -> bool:
    """A dtype or a generator, which may stand beside or in place of an array to write to."""
    type_ = value.type if isinstance(value, Var) else None
    return isinstance(type_, t.Opaque) and issubclass(type_.cls, (np.dtype, *library.GENERATORS))


def encodes(function: Any, options: Args, result: Type) -> bool:
    """Whether a call gives an array that holds all of a float, and yet is not of floats."""
    if function == Method("view"):
        return isinstance(result, Numeric) and not result.may_be_inexact
    for option in (each.value for each in options if isinstance(each, Const)):
        if library.name_of(function) in ("astype", "array", "asarray") and option is not None:
            with suppress(TypeError):
                return np.dtype(option).kind in "SUTV"
    return False


def holds_object(type_: Type) -> bool:
    return samples.map_numeric(type_, lambda _: t.NEVER, t.Foreign) != type_


def emit_numerical(
    ctx: Context,
    function: Any,
    args: Args,
    kwargs: Keywords,
    role: Role = Role.PLAIN,
    refusal: SrcdiffError | None = None,
) -> Value:
    """Emit a library function that only computes its result from its operands."""
    args, kwargs = tuple(map(ctx.operand, args)), {k: ctx.operand(x) for k, x in kwargs.items()}
    operands = (*args, *kwargs.values())
    require_intact(ctx, operands)
    type_ = infer(ctx, function, args, kwargs, active=role is Role.RULE)
    if type_ == samples.OBJECTS:
        if role is Role.RULE:
            cause = "This puts values that need a derivative into an array of dtype `object`."
            error = UnsupportedError(cause, "Use a list, or an array of floats.", ctx.where)
            require_constant(ctx, operands, error)
        type_, role = t.UNKNOWN, Role.PLAIN
    if role is Role.RULE and encodes(function, (*args[1:], *kwargs.values()), type_):
        cause = "This turns values that need a derivative into text or bits, which have none."
        advice = "Pass srcdiff.stop_gradient(...) of them if the result is meant to be a constant."
        require_constant(ctx, operands, UnsupportedError(cause, advice, ctx.where))
    if role is Role.RULE and holds_object(type_):
        # Refuse now. Refusing when the derivative is read would never happen for an object.
        require_constant(ctx, operands, refusal or no_rule(ctx, function, "this kind of result"))
        role, refusal = Role.PLAIN, None
    targets = written(function, args, kwargs)
    effect = Effect.VISIBLE if targets else purity(function, operands)
    for target in targets:
        if not walk.numeric(target):
            ctx.leak(ctx.type_of(ctx.reify(target)))
    if has_unknown(type_) or isinstance(type_, samples.Many):
        effect = Effect.STATEFUL if effect is Effect.PURE else effect
    if has_unknown(type_):
        ctx.load(t.UNKNOWN, ITEM)
        if role is Role.RULE:
            ctx.facts.note(ctx.facts.active_regions, SHARED)
        # A result of unknown type may be a view of any operand.
        for var in () if RULES.is_constant(function) else walk.variables(*operands):
            if isinstance(var.type, Numeric) and function not in ARITHMETIC:
                ctx.leak(var.type)
    options = {"effect": effect, "role": role, "writes": walk.regions(*targets), "refusal": refusal}
    return ctx.emit(function, args, type_, kwargs, **options)  # type: ignore[arg-type]


def call_library(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value:
    """A function that has no rule and is not inlined."""
    operands = (*args, *kwargs.values())
    if replaced := [ctx.class_of(each) for each in operands if is_stand_in(ctx, each)]:
        error = no_rule(ctx, function, getattr(replaced[0], "description", ""))
        if ctx.active(*operands):
            require_constant(ctx, operands, error)
        args = tuple(original(ctx, arg) for arg in args)
        kwargs = {name: original(ctx, each) for name, each in kwargs.items()}
        if any(is_stand_in(ctx, each) for each in (*args, *kwargs.values())):
            # `original` could not prove that the stand-in's parts are constant, so it did not turn
            # it back into the library's object. The library must never be given a stand-in.
            ctx.refuse(error)
        return call_library(ctx, function, args, kwargs)
    if ctx.frames and library.module_of(function).startswith(("scipy.", "pandas")):
        if any(map(is_unknown, operands)) and ctx.active(*operands) and not ctx.generated:
            # An operand may turn out to be a stand-in.
            return call_dynamic(ctx, Const(function), args, kwargs)
    numerical = library.is_numerical(function) and all(is_data(ctx, each) for each in operands)
    numerical = numerical and not may_call_back(ctx, function, operands)
    if ctx.active(*operands):
        error = no_rule(ctx, function)
        may_tape, taping = libraries.is_worth_taping(function), ctx.externals.call.taping
        if numerical and not written(function, args, kwargs):
            shown = tuple(map(ctx.operand, args)), {k: ctx.operand(x) for k, x in kwargs.items()}
            type_ = infer(ctx, function, *shown, active=False)
            if not has_unknown(type_) and not (may_tape and holds_object(type_)):
                if ctx.where in taping.calls:
                    return call_taped(ctx, function, args, kwargs, type_)
                taping.offered.update([ctx.where] * may_tape)
                return emit_numerical(ctx, function, args, kwargs, Role.RULE, error)
        if may_tape and ctx.externals.call.may_tape:
            return call_taped(ctx, function, args, kwargs)
        require_constant(ctx, operands, error)
    if numerical and not is_plain_record(function):
        return emit_numerical(ctx, function, args, kwargs)
    if may_read_active_globals(ctx, function, operands):
        require_constant(ctx, (Const(function), *operands), no_rule(ctx, function))
    return call_opaque(ctx, function, args, kwargs)


def may_call_back(ctx: Context, function: Any, operands: Args) -> bool:
    """Whether a function that takes callbacks is given a value that may be one."""
    return library.takes_callbacks(function) and holds_unknown(ctx, *operands)


def call_taped(
    ctx: Context, function: Any, args: Args, kwargs: Keywords, type_: Type = t.UNKNOWN
) -> Value:
    """Leave to the tape a call that has no rule. `type_` is that of its result."""
    name, is_certain = library.name_for(function), certainly_active(ctx, *args, *kwargs.values())
    reason = UnsupportedError(f"`{name}` has no rule, and is not compiled.", "", ctx.where)
    tape_maker_of_subclass(ctx, function)
    if isinstance(function, type) and is_certain and ctx.frames:
        tape_maker(ctx, reason)
    taped = language.Taped(reason, ctx.where, only_if_active=not is_certain)
    result = call_dynamic(ctx, Const(taped), (Const(function), *args), kwargs)
    return ctx.narrowed(result, type_) if isinstance(type_, Numeric) else result


def tape_maker_of_subclass(ctx: Context, cls: Any) -> None:
    if isinstance(cls, type) and issubclass(cls, np.ndarray) and ctx.frames:
        cause = f"`{cls.__name__}` is a subclass of `ndarray`, and is not compiled."
        tape_maker(ctx, UnsupportedError(cause, "", ctx.where))


def tape_maker(ctx: Context, reason: UnsupportedError) -> None:
    """Compiled code would take a new object for a constant, so the tape must take its user too."""
    own = [x.code for x in ctx.frames if not (x.internal or is_installed(x.code))]
    if ctx.externals.call.may_tape and own and is_installed(ctx.frames[-1].code):
        if own[-1] not in ctx.facts.taped:
            # A later pass may leave this call to run time, when it would be too late.
            ctx.facts.restart_taping(own[-1], reason)
    ctx.refuse(reason)


def wraps_users_code(function: Any) -> bool:
    """Whether a library's callable, such as a cache, runs a Python function of the user's."""
    wrapped = getattr(function, "pyfunc", None) or getattr(function, "__wrapped__", None)
    is_compiled = hasattr(function, "py_func")
    is_users = isinstance(wrapped, FunctionType) and not is_library_function(wrapped)
    return is_users and not is_compiled


def may_read_active_globals(ctx: Context, function: Any, operands: Args) -> bool:
    """Whether a library runs the user's code after something active was stored outside."""
    runs_code = wraps_users_code(function) or not all(is_data(ctx, each) for each in operands)
    return runs_code and ctx.is_active(t.Ref(FunctionType, frozenset({Path.of(function)})))


def require_constant(ctx: Context, operands: Args, error: SrcdiffError) -> None:
    """Refuse if anything active is among the operands, at run time if that is not yet known."""
    if certainly_active(ctx, *operands):
        ctx.refuse(error)
    held = tuple(map(ctx.reify, operands))
    for var in walk.variables(*held):
        ctx.finds_leaves_of(var.type)
    role, error = Role.REQUIRE_CONSTANT, error.at(ctx.where)
    ctx.emit(syntax.MARKER, held, effect=Effect.VISIBLE, role=role, refusal=error)


def call_opaque(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value:
    """A plain call of code that may keep or change whatever it is given."""
    args, kwargs = tuple(map(ctx.escape, args)), {k: ctx.escape(x) for k, x in kwargs.items()}
    operands = walk.variables(*args, *kwargs.values())
    reaches_arrays = any(not is_inert(var.type) for var in operands)
    if wraps_users_code(function) or any(var.type is t.UNKNOWN for var in operands):
        ctx.leak_group(ext.OUTSIDE)
    foreign = isinstance(function, type) and not is_transparent(function)
    type_ = t.Opaque(function) if foreign and is_final(function) else ctx.load(t.UNKNOWN, ITEM)
    may_write = reaches_arrays or ext.OUTSIDE in ctx.facts.leaked
    changed = frozenset({SHARED}) if may_write else t.NO_REGIONS
    return ctx.emit(function, args, type_, kwargs, effect=Effect.VISIBLE, writes=changed)


def is_final(cls: type) -> bool:
    """Whether calling a library's class certainly gives an instance of just that class."""
    others = np.errstate, *library.GENERATORS, Random, Fraction
    return issubclass(cls, BaseException) or cls in others or is_plain_record(cls)


def is_plain_record(cls: Any) -> bool:
    """Whether it is a class that composites read and nothing runs, as a solver's bounds are."""
    if not isinstance(cls, type) or cls in models.MODELS or cls not in RULES.composites:
        return False
    return not {"__call__", "__iter__"}.intersection(dir(cls))


def is_inert(type_: Type) -> bool:
    if isinstance(type_, Numeric):
        return type_.is_scalar
    return isinstance(type_, t.Opaque) and issubclass(type_.cls, INERT)


def call_dynamic(ctx: Context, callee: Value, args: Args, kwargs: Keywords) -> Value:
    """A call that is bound at run time: to its derivative, if anything may be active."""
    if ctx.externals.call.must_stand_alone and not ctx.generated:
        if assumed := call_assuming(ctx, callee, args, kwargs):
            return assumed
    if not kwargs and (typed := assumptions.on_expected_numbers(ctx, callee, args)):
        return typed
    ctx.leak_group(ext.OUTSIDE)
    operands = tuple(map(ctx.escape, (callee, *args)))
    kwargs = {name: ctx.escape(value) for name, value in kwargs.items()}
    role = Role.DYNAMIC if ctx.unknown_is_active else Role.PLAIN
    changed = t.NO_REGIONS if ctx.generated else frozenset({SHARED})
    type_ = ctx.load(t.UNKNOWN, ITEM)
    result = ctx.emit(
        syntax.CALL, operands, type_, kwargs, effect=Effect.VISIBLE, role=role, writes=changed
    )
    if isinstance(callee, Const) and gives_float(callee.value, len(args)) and not kwargs:
        type_ = replace(t.FLOAT, active=role is Role.DYNAMIC)
        return ctx.emit_load(syntax.identity, (result,), type_)
    return result


def call_assuming(ctx: Context, callee: Value, args: Args, kwargs: Keywords) -> Value | None:
    """See `assumptions.py`. None if the call cannot do without being bound at run time."""
    operands = (callee, *args, *kwargs.values())
    if isinstance(callee, Const) and assumptions.is_arithmetic(callee.value):
        if ctx.active(*operands) and holds_unknown(ctx, *operands):
            return assumptions.on_real_numbers(ctx, callee, args, kwargs)
    if certainly_active(ctx, *operands):
        return None
    ctx.leak_group(ext.OUTSIDE)
    if ctx.unknown_is_active or ctx.active(*operands):
        require_constant(ctx, operands, assumptions.unexportable(ctx.where))
    if isinstance(callee, Const) and isinstance(callee.value, Method):
        return call_opaque(ctx, callee.value, args, kwargs)
    return call_opaque(ctx, syntax.CALL, (callee, *args), kwargs)


def gives_float(function: Any, count: int) -> bool:
    """Whether the result is a float whatever the operands, so that doubt about them ends here."""
    if function is not float and (library.module_of(function) != "math" or function is math.prod):
        return False
    found = samples.result_type(function, (Var(t.FLOAT),) * count, {}, lambda owner: t.NEVER)
    return found == t.FLOAT


def call_on_unknown(ctx: Context, function: Any, *args: Value) -> Value:
    """An operator or lookup on a value of unknown type, which is assumed to have no effects."""
    if ctx.active(*args):
        return call_dynamic(ctx, Const(function), args, {})
    return ctx.emit_opaque(function, args)
