"""Emit the primitives of `runtime/solvers`, and answer what `rules/callbacks.py` asks.

None of them may be tried on samples, so each result's type comes from an operand or a callback.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from inspect import CO_VARARGS, signature
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from srcdiff.adjoints.solvers import conformed
from srcdiff.driver.callbacks import accelerating, lifting  # noqa: F401 - registers its intrinsic
from srcdiff.driver.callbacks.compiled import Callback, Typed, callback_behind
from srcdiff.errors import UnsupportedError
from srcdiff.externals.paths import Path, Step
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import (
    NOTHING,
    Args,
    Const,
    Dim,
    Effect,
    Keywords,
    Pack,
    Role,
    Value,
    Var,
    Zero,
)
from srcdiff.ops import shapes
from srcdiff.options import Product
from srcdiff.rules import callbacks
from srcdiff.runtime.solvers import calls, roots
from srcdiff.runtime.solvers.adjoints import flow_adjoint
from srcdiff.runtime.solvers.flows import flow
from srcdiff.runtime.solvers.integrals import integral
from srcdiff.runtime.solvers.krylov import constant_product
from srcdiff.runtime.trees import cast_like
from srcdiff.specialize.control import sequences
from srcdiff.specialize.data import functions, objects
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import ITEM, Context, externals as ext, intrinsic, values as v

RESULT = t.Opaque(object)
PRIMITIVES = (
    *(calls.evaluate, calls.underived, roots.root, roots.stationary, roots.inverse),
    *(integral, flow, flow_adjoint),
)
#: The operands of those, beside `args` and `limits`, that derivatives pass through.
CARRIERS = ("b", "start", "seeds")
HINTS: dict[Any, str] = {calls.plainly: "result", roots.root: "solution"}
#: A solution whose type only the run can tell.
ANY_SOLUTION = replace(t.ANY_REAL, variants=t.ANY_REAL.variants | {(t.Form.SCALAR, "float64")})


def callback_in(ctx: Context, value: Value) -> Callback | None:
    """A higher order finds the callbacks of the order below among its globals."""
    if (path := ext.single_path(value)) and ctx.class_of(value) is FunctionType:
        return callback_behind(ctx.externals.example(path))
    return callback_behind(value.value) if isinstance(value, Const) else None


def required(ctx: Context, value: Value) -> Callback:
    cause = "A solver's callback has been stored where the compiler cannot follow it."
    return callback_in(ctx, value) or ctx.refuse(UnsupportedError(cause, "Use srcdiff.trace."))


def as_operand(ctx: Context, value: Value) -> Value:
    def leaf(part: Value) -> Value:
        return Const(found.function) if (found := callback_in(ctx, part)) else part

    return walk.map_leaves(ctx.operand(value), leaf)


def positions(value: Value) -> tuple[int, ...]:
    found: Any = walk.constant(value)
    return tuple(found[0])


def items(ctx: Context, value: Value) -> list[Value]:
    found = sequences.static_items(ctx, value)
    assert found is not None
    return found


def emit(
    ctx: Context, function: Any, args: Args, likes: Value, kwargs: Keywords, **options: Any
) -> Value:
    """Add an operation whose results are new values of the types and shapes of `likes`."""

    def type_of(like: Value) -> t.Type:
        if isinstance(like, Pack):
            return t.TupleOf(tuple, tuple(map(type_of, like.items)))
        if not (number := walk.numeric(like)):
            return ctx.load(t.UNKNOWN, ITEM) if primitives.is_unknown(like) else ctx.type_of(like)
        return ctx.fresh_array(replace(number, active=options.get("role") is Role.RULE))

    options.setdefault("effect", Effect.STATEFUL)
    result = ctx.emit(
        function, args, None if likes is NOTHING else type_of(likes), kwargs, **options
    )
    for var, like in zip(walk.leaves(result), walk.leaves(likes), strict=True):
        if isinstance(var, Var):
            var.shape, var.hint = shapes.shape_of(like), HINTS.get(function, "")
    return result


def results_of(callback: Callback, args: Args) -> Pack:
    """What a callback returns, with the lengths of the last of its arguments."""
    lengths: dict[Hashable, Dim] = {}
    for param, arg in zip(callback.params[::-1], args[::-1], strict=False):
        pairs = zip(param.shape or (), shapes.shape_of(arg) or (), strict=False)
        lengths |= {own.symbol: dim for own, dim in pairs if dim.unit == own.unit}

    def length(dim: Dim) -> Dim:
        new = dim if isinstance(dim.symbol, int) else Dim(object(), dim.unit)
        return lengths.setdefault(dim.symbol, new)

    def like(result: Typed) -> Var:
        return Var(result.type, shape=result.shape and tuple(map(length, result.shape)))

    return walk.pack(*map(like, callback.results))


@intrinsic(*PRIMITIVES, pass_function=True)
def primitive(ctx: Context, function: Any, *given: Value) -> Value:
    named = dict(zip(signature(function).parameters, given, strict=True))
    named = {name: as_operand(ctx, value) for name, value in named.items()}
    args, first = tuple(items(ctx, named["args"])), next(iter(named.values()))
    varying = [*args, *items(ctx, named.get("limits", walk.pack()))]
    moving = tuple(i for i, each in enumerate(varying) if walk.numeric(each) and ctx.active(each))
    named["moving"] = walk.literal(moving)
    is_active = bool(moving) or ctx.active(*(named.get(name, NOTHING) for name in CARRIERS))
    carried = (*varying[len(args) :], *(named[name] for name in CARRIERS if name in named))
    if not all(map(walk.numeric, carried)):
        cause = "The type of a limit or of a start is known only at run time."
        ctx.refuse(UnsupportedError(cause, "Pass it through `float` or `np.asarray`."))
    if function is not calls.underived:
        callback = required(ctx, first if function is calls.evaluate else given[1])
        if is_active and callback.obstacle:
            ctx.refuse(callback.obstacle)
    if held := tuple(x for x in walk.variables(*args) if not walk.numeric(x) and ctx.active(x)):
        cause = "The solver's callback holds a container of values that need a derivative."
        primitives.require_constant(ctx, held, UnsupportedError(cause, "Put them in one array."))
    if ctx.is_native and (inlined := accelerating.inlined_primitive(ctx, function, named)):
        return inlined
    if ctx.compiles_solvers:
        named = accelerating.with_kernels(function, named)
    likes = first
    if function in (calls.evaluate, integral):
        likes = results_of(callback, args)
    elif function is flow_adjoint:
        likes = walk.pack(named["start"], *(args[i] for i in positions(named["wrt"])))
    elif function is flow and walk.is_none(first):
        lengths = (shapes.shape_of(named[name]) or shapes.unknown(1) for name in ("start", "times"))
        likes = Var(t.numpy_number(t.Form.ARRAY, np.dtype(float), 2), shape=sum(lengths, ()))
    role = Role.RULE if is_active else Role.PLAIN
    return emit(ctx, function, tuple(named.values()), likes, {}, role=role)


@intrinsic(constant_product)
def product(ctx: Context, operator: Value, x: Value, is_adjoint: Value, like: Value) -> Value:
    role = Role.RULE if ctx.active(x) else Role.PLAIN
    return emit(ctx, constant_product, (operator, x, is_adjoint, like), like, {}, role=role)


@intrinsic(calls.plainly, calls.checking, roots.run_solver, pass_function=True)
def call_on_constants(ctx: Context, function: Any, /, *args: Value, **kwargs: Value) -> Value:
    if any(primitives.is_stand_in(ctx, each) for each in (*args, *kwargs.values())):
        cause = "This argument of a solver holds values that need a derivative, and has no rule."
        ctx.refuse(UnsupportedError(cause, "Make it from srcdiff.stop_gradient of them."))
    operands = [ctx.operand(each) for each in (*args, *kwargs.values())]
    effect, writes = Effect.VISIBLE if function is calls.checking else Effect.STATEFUL, t.NO_REGIONS
    like: Value = NOTHING if function is calls.checking else Var(RESULT)
    for bound in bound_in(walk.pack(*operands)):
        callback, captured = required(ctx, bound.items[0]), items(ctx, bound.items[1])
        if callback.has_effects:
            effect, constants = Effect.VISIBLE, [x for x in captured if not ctx.active(x)]
            writes |= walk.regions(*constants) if walk.written(callback.operations) else set()
            # Only the order that lifted it has seen what it stores.
            for value in () if isinstance(bound.items[0], Const) else captured:
                if not walk.numeric(value):
                    ctx.escape(value)
        if function is roots.run_solver:
            number = walk.numeric(like := results_of(callback, tuple(captured)).items[0])
            is_known = number and number.kinds == {"f"} and not number.optional
            like = like if is_known else Var(ANY_SOLUTION)
    operands = [as_operand(ctx, each) for each in operands]
    given = tuple(operands[: len(args)])
    named = dict(zip(kwargs, operands[len(args) :], strict=True))
    if ctx.compiles_solvers and function is calls.plainly:
        if ctx.is_native and (inlined := accelerating.inlined_solver(ctx, given, named)):
            return inlined
        given = accelerating.with_stepper(given, named)
    return emit(ctx, function, given, like, named, effect=effect, writes=writes)


def bound_in(value: Value) -> list[Pack]:
    if not isinstance(value, Pack):
        return []
    return [value] if value.cls is calls.Bound else [x for y in value.items for x in bound_in(y)]


@intrinsic(calls.field)
def field(ctx: Context, result: Value, key: Value, *form: Value) -> Value:
    like, ndim = (*form, NOTHING, NOTHING)[:2]
    if isinstance(result, v.Virtual) and isinstance(key, Const):
        return objects.get_attribute(ctx, result, key.value)
    if walk.numeric(result) and walk.is_none(key) and walk.is_none(ndim):
        return conform(ctx, result, like)
    made: Value = Var(t.UNKNOWN) if walk.is_none(like) else ctx.operand(like)
    if isinstance(like, Pack) and like.cls is calls.Bound:
        made = results_of(required(ctx, like.items[0]), tuple(items(ctx, like.items[1]))).items[0]
    if (number := walk.numeric(like)) and isinstance(ndim, Const) and ndim.value is not None:
        variants = frozenset((t.Form.ARRAY, dtype) for dtype in number.dtypes)
        made = Var(t.Numeric(variants, ndim.value), shape=shapes.unknown(ndim.value))
    return emit(ctx, calls.field, (result, key, *(as_operand(ctx, x) for x in form)), made, {})


@intrinsic(callbacks.tangent_of, callbacks.adjoint_of, pass_function=True)
def derivative(ctx: Context, which: Any, function: Value, wrt: Value) -> Value:
    callback = required(ctx, function)
    if callback.obstacle:
        ctx.refuse(callback.obstacle)
    product = Product.TANGENT if which is callbacks.tangent_of else Product.GRADIENT
    return Const(callback.derivative(ctx, product, positions(wrt)).function)


@intrinsic(callbacks.moving_in)
def moving_in(ctx: Context, args: Value) -> Value:
    """Each primitive works this out itself, so that a higher order does so again."""
    return walk.pack()


@intrinsic(callbacks.may_move)
def may_move(ctx: Context, value: Value) -> Value:
    # Only a derivative that is not differentiated again may inline others.
    if ctx.active(value) or ctx.externals.call.inner:
        return Const(ctx.active(value))
    values, written = ctx.externals.values.items(), walk.written(ctx.block.body)
    outside = {x for path, x in values if path.root.step is not Step.ARGUMENT}
    pending, seen = walk.variables(ctx.operand(value)), set[Var]()
    while pending:
        var, number = pending[-1], walk.numeric(pending.pop())
        if var in seen or (number and not number.may_be_inexact):
            continue
        seen.add(var)
        is_given = var in outside and not ctx.bound_at_run_time
        is_computed = var.origin and var.origin.effect is Effect.PURE
        # What an enclosing block has written is out of sight.
        may_be_written = written & walk.regions(var) or (ctx.depth and walk.regions(var))
        if not (is_given or (is_computed and not may_be_written)):
            return Const(True)
        pending += walk.reads(var.origin) if var.origin else []
    return Const(False)


@intrinsic(callbacks.may_jump, callbacks.may_bend, pass_function=True)
def may_jump(ctx: Context, which: Any, function: Value) -> Value:
    callback = required(ctx, function)
    return Const(callback.jumps or (which is callbacks.may_bend and callback.bends))


@intrinsic(callbacks.kept)
def kept(ctx: Context, values: Value) -> Value:
    def one(value: Value) -> Value:
        if number := walk.numeric(value):
            return value if number.is_scalar else ctx.apply(np.copy, value)
        if not isinstance(value, Var) or callback_in(ctx, value):
            return value
        return ctx.emit(calls.detached, (value,), value.type, effect=Effect.STATEFUL)

    return walk.pack(*map(one, items(ctx, values)))


@intrinsic(callbacks.require_constant)
def require_constant(ctx: Context, value: Value, cause: Const, advice: Const) -> Value:
    ctx.leak_group(ext.OUTSIDE)
    if ctx.unknown_is_active:
        primitives.require_constant(ctx, (value,), UnsupportedError(cause.value, advice.value))
    return NOTHING


@intrinsic(callbacks.picked)
def picked(ctx: Context, values: Value, chosen: Value) -> Value:
    if isinstance(values, Zero) and isinstance(values.like, Pack):
        values = values.like.mapped(Zero)
    return walk.pack(*(items(ctx, values)[i] for i in positions(chosen)))


@intrinsic(callbacks.spread)
def spread(ctx: Context, values: Value, chosen: Value, count: Const) -> Value:
    given = dict(zip(positions(chosen), items(ctx, values), strict=True))
    return walk.pack(*(given.get(i, Zero()) for i in range(count.value)))


@intrinsic(conformed)
def conform(ctx: Context, value: Value, like: Value) -> Value:
    value = ctx.operand(Zero(like)) if isinstance(value, Zero) else value
    given, wanted = walk.numeric(value), walk.numeric(like)
    if given and wanted and given.rank == wanted.rank is not None and given.dtypes <= wanted.dtypes:
        if (given.is_scalar and wanted.is_scalar) or (given.is_array and wanted.is_array):
            return value
    return emit_cast(ctx, value, like)


def emit_cast(ctx: Context, value: Value, like: Value) -> Value:
    made = ctx.apply(cast_like, value, like)
    if isinstance(made, Var) and made is not value and made.shape is not None:
        made.shape = shapes.shape_of(like)
    return made


@intrinsic(callbacks.parameters_of)
def parameters_of(ctx: Context, function: Value) -> Value:
    is_bound = isinstance(function, Pack) and function.cls is v.Bound
    function = function.items[0] if isinstance(function, Pack) and is_bound else function
    found: Any = function.value if isinstance(function, Const) else function
    if path := ext.single_path(function):
        if isinstance(ctx.externals.example(path), MethodType):
            path, is_bound = path.attribute("__func__"), True
        found = ctx.externals.example(path)
    code = getattr(found, "code" if isinstance(found, v.Closure) else "__code__", None)
    if code is None or code.co_flags & CO_VARARGS:
        return NOTHING
    return walk.literal(code.co_varnames[is_bound : code.co_argcount])


@intrinsic(callbacks.attribute_of)
def attribute_of(ctx: Context, function: Value, name: Const, default: Value) -> Value:
    if isinstance(function, Pack) and function.cls in (v.Bound, v.Partial):
        is_method = function.cls is v.Bound
        return attribute_of(ctx, function.items[0], name, default) if is_method else default
    if isinstance(function, v.Closure):
        return functions.attribute(ctx, function, name.value) or default
    path, type_ = ext.single_path(function), getattr(function, "type", None)
    if path and isinstance(type_, t.Ref) and ctx.is_stable(type_, path, name.value):
        return ctx.externals.fetch(path.attribute(name.value), name.value) or default
    return ctx.apply(calls.plainly, Const(getattr), function, name, default)


@intrinsic(callbacks.is_opaque)
def is_opaque(ctx: Context, value: Value) -> Value:
    return Const(isinstance(value, Var) and (value.type is t.UNKNOWN or value.type == RESULT))


@intrinsic(callbacks.setting)
def setting(ctx: Context, value: Value) -> Value:
    paths = (path for path, fetched in ctx.externals.values.items() if fetched is value)
    if isinstance(value, Var) and value.type == t.BOOL and (path := next(paths, None)):
        return Const(ctx.externals.example(Path(path, Step.VALUE)).value)
    return ctx.externals.as_option(value)
