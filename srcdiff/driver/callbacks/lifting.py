"""Closure conversion: make a function of the user's into a callback, and what that has captured.

The function is inlined into a block of its own. What the block reads from outside becomes its
parameters, so closures, objects, partials and globals need no cases here. A callback that has
effects gets a second form without them, since its derivative calls it many more times.
"""

from __future__ import annotations

import operator
from collections.abc import Container, Iterable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import takewhile
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from srcdiff.analysis.demand import is_store, read_regions
from srcdiff.backend.naming import identifier
from srcdiff.driver.callbacks.compiled import Callback, callback_behind, result_of, signature_of
from srcdiff.driver.stages.repeatability import HARMLESS
from srcdiff.errors import SrcdiffError, UnsupportedError
from srcdiff.externals.paths import Path
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.cloning import clone
from srcdiff.ir.nodes import (
    Block,
    Const,
    Effect,
    Function,
    Loop,
    Method,
    Op,
    Pack,
    Role,
    Value,
    Var,
)
from srcdiff.ops import library, record_of, shapes
from srcdiff.optimize.dead_code import remove_dead_code
from srcdiff.optimize.result_names import name_results
from srcdiff.optimize.ties import remove_ties
from srcdiff.optimize.trivial_variables import remove_trivial_variables
from srcdiff.rules import callbacks
from srcdiff.runtime import language
from srcdiff.runtime.solvers.calls import Bound
from srcdiff.specialize.control.merging import identical
from srcdiff.specialize.data import library_objects
from srcdiff.specialize.emitters import Specialiser
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import ITEM, Context, Unreachable, intrinsic
from srcdiff.specialize.state.facts import CHANGE
from srcdiff.specialize.state.values import Closure

EDITS = (setattr, object.__setattr__, delattr, operator.setitem, operator.delitem)
STRUCTURE = (*HARMLESS, syntax.ENTER_WITH, syntax.EXIT_WITH)
#: By name, what may make a function of active values discontinuous, and what may make its slope so.
JUMPS = """
    lt le gt ge less less_equal greater greater_equal sign signbit copysign heaviside floor ceil
    trunc rint round int floordiv floor_divide mod remainder fmod searchsorted digitize argmax
    argmin argsort arctan2 atan2 angle astype fix around divmod modf isclose unwrap
"""
BENDS = "abs absolute fabs min max minimum maximum fmin fmax clip interp sort median relu"
#: What has a branch cut, for complex values.
CUTS = "log log2 log10 log1p sqrt pow power"
DIVISIONS = "truediv divide true_divide"


class Constants(Specialiser):
    """Inlines code as if nothing needed a derivative. Types keep their marks, so leaks are seen."""

    def active(self, *values: Value, seen: object = None) -> bool:
        return False


def on_constants(ctx: Context) -> Context:
    inner = copy(ctx)
    if isinstance(ctx, Specialiser):
        inner.__class__ = Constants
    return inner


def may_be_active(ctx: Context, function: Value) -> bool:
    """Whether a call may meet an active value, if only in a global."""
    any_function = t.Ref(FunctionType, frozenset({Path.of(may_be_active)}))
    is_followed = not isinstance(ctx, Constants) and ctx.is_active(any_function)
    return is_followed or ctx.active(function)


@intrinsic(callbacks.lift)
def lift(ctx: Context, function: Value, inputs: Pack, use: Const) -> Value:
    is_smooth = use.value in ("unknown", "known")
    if is_smooth and (may_be_active(ctx, function) or ctx.active(inputs)):
        body = Body(ctx, ctx, function, inputs, [0] * (use.value == "unknown"))
        if ctx.active(inputs, *body.captured(body.block)) or body.is_open:
            return body.lifted(is_active=True)
    return Body(ctx, on_constants(ctx), function, inputs, ()).lifted(False, is_smooth)


def stand_in_name(ctx: Context, function: Value) -> str:
    """For a lambda, a name after the solver that it is given to."""
    if isinstance(function, Closure) and function.code.co_name.isidentifier():
        return function.code.co_name
    own = list(takewhile(lambda frame: frame.internal, reversed(ctx.frames)))
    return f"{own[-1].code.co_name}_function" if own else "callback"


class Body:
    """A function, inlined by `inner` into a block of its own. The `unknowns` count as active."""

    def __init__(
        self,
        ctx: Context,
        inner: Context,
        function: Value,
        inputs: Pack,
        unknowns: Container[object],
    ) -> None:
        self.ctx, inner, count = ctx, copy(inner), len(ctx.calls)
        inner.env, inner.witnesses = dict(ctx.env), {}
        inner.is_native = inner.compiles_solvers = inner.may_expect_numbers = False
        inner.depth = inner.loop_depth = inner.attempts = 0
        inner.snapshots, inner.taking = [], []
        with inner.at(ctx.site()), inner.inside(Block()) as self.block:
            self.inputs = [
                self.input(inner, each, inner.active(each) or place in unknowns)
                for place, each in enumerate(inputs.items)
            ]
            self.block.yields = [walk.pack(self.inputs[0] if self.inputs else Const(0.0))]
            self.returns = False
            with suppress(Unreachable):
                result = library_objects.for_caller(inner, inner.call(function, *self.inputs), True)
                self.block.yields = [walk.pack(inner.operand(result))]
                self.returns = True
        for key, value in ctx.env.items():
            # What it changes around itself must be a real object, since it runs many times.
            if key in inner.env and not identical(inner.env[key], value):
                ctx.facts.restart_with(ctx.facts.real, key)
        codes = (code for _, code in ctx.calls[count:] if isinstance(code, CodeType))
        names = (code.co_name for code in codes if code.co_name.isidentifier())
        self.name = identifier(next(names, "") or stand_in_name(ctx, function))
        self.has_snapshots = bool(inner.snapshots)
        ops = list(walk.operations(self.block.body))
        self.checks = [op for op in ops if op.role is Role.REQUIRE_CONSTANT]
        self.is_dynamic = any(op.role is Role.DYNAMIC for op in ops)
        #: Whether it may meet active values that it has not captured, since some code is unseen.
        refusals = (op for op in ops if op.function is language.refuse)
        self.is_open = self.is_dynamic or bool(self.checks)
        self.is_open |= any(isinstance(op.args[0], Const) for op in refusals)
        walk.remove_operations(self.block, lambda op: op.function in (syntax.MARKER, CHANGE))
        inside = set(walk.definitions(self.block.body))
        remove_ties(self.block, lambda call, _: reads_earlier_object(call, inside))
        self.effects = self.find_effects()
        self.hoist_loads()

    @staticmethod
    def input(ctx: Context, like: Value, is_active: bool) -> Var:
        number = signature_of([like])[0].either_class().type
        if not isinstance(number, t.Numeric):
            return Var(getattr(like, "type", t.UNKNOWN))
        type_ = ctx.settle(ctx.fresh_array(replace(number, active=is_active)))
        hint = like.hint if isinstance(like, Var) and like.named else ""
        return Var(type_, hint, shape=shapes.shape_of(like))

    def find_effects(self) -> list[Op]:
        """The operations that something outside the function may notice."""
        ops, captured = list(walk.operations(self.block.body)), self.captured(self.block)
        made = [var for op in ops if op.role is not Role.LOAD for var in walk.results(op)]
        own_sites = {site for var in made for site in getattr(var.type, "sites", ())}

        def is_effect(op: Op) -> bool:
            if op.function in STRUCTURE or op.role in (Role.RULE, Role.RECURSIVE):
                return False
            owner = op.args[0] if op.args else None
            if is_store(op):
                while (view := walk.origin(owner)) and record_of(view.function).view:
                    owner = view.args[0]
                if t.SHARED in op.writes:
                    return owner not in made and owner not in self.inputs
                is_outside = any(isinstance(region, (Path, str)) for region in op.writes)
                return is_outside or not op.writes.isdisjoint(walk.regions(*captured))
            sites = getattr(getattr(owner, "type", None), "sites", None)
            return not (is_edit(op) and sites and sites <= own_sites)

        return [op for op in ops if op.effect is Effect.VISIBLE and is_effect(op)]

    def captured(self, block: Block) -> list[Var]:
        return [var for var in walk.free_variables(block) if var not in self.inputs]

    def is_changed(self, load: Op) -> bool:
        """Whether one of the effects may change what an operation reads."""
        for op in self.effects:
            if is_store(op) and op.writes & read_regions(load) - {t.SHARED}:
                return True
            if op is not load and is_edit(op) and load.args and walk.same(op.args[0], load.args[0]):
                keys = [each.args[1] for each in (op, load) if each.args[1:]]
                are_names = all(type(getattr(key, "value", 0)) is str for key in keys)
                if isinstance(op.function, Method) or len(keys) < 2 or not are_names:
                    return True
                if walk.same(*keys):
                    return True
        return False

    def hoist_loads(self) -> None:
        """Read before the solve what lies in a module or a class, or may need a derivative."""
        inside, outermost = {*self.inputs, *walk.definitions(self.block.body)}, set(self.block.body)

        def hoisted(op: Op) -> bool:
            if op.role is not Role.LOAD or op.function not in (getattr, operator.getitem):
                return False
            if not inside.isdisjoint(walk.reads(op)) or self.is_changed(op):
                return False
            if isinstance(op.args[0], Var) and self.is_vector(op.args[0]):
                return False
            known = [var for var in walk.results(op) if var.type is not t.UNKNOWN]
            is_safe = op.function is getattr or op in outermost
            # An object that holds anything active cannot be captured whole.
            is_data = any(map(walk.numeric, known)) and self.ctx.active(op.args[0])
            is_needed = is_data or self.ctx.active(*known)
            if not (isinstance(op.args[0], Const) or (is_safe and is_needed)):
                return False
            inside.difference_update(walk.results(op))
            self.ctx.block.body.append(op)
            return True

        walk.remove_operations(self.block, hoisted)

    def obstacle(self, quiet: Block, is_active: bool) -> SrcdiffError | None:
        """Why the function has no derivative, given its form without effects."""
        ctx, where = self.ctx, self.ctx.where
        for op in self.effects:
            stored = [x for x in walk.variables(*op.args[1:]) if x.type is not t.UNKNOWN]
            if op.role is Role.STORE or (is_active and is_edit(op) and ctx.active(*stored)):
                return callbacks.writes_state(op.where)
        # What lies behind a refusal is not captured, and then no derivative would run to meet it.
        is_cut_short = not (self.returns and ctx.active(*self.captured(quiet)))
        for op in walk.operations(quiet.body):
            if library.is_random(op.function):
                cause = "The callback draws random numbers."
                return UnsupportedError(cause, "Draw them before the solve.", op.where).final()
            if self.is_changed(op):
                cause = "The callback's result depends on state that it changes itself."
                return UnsupportedError(cause, "Keep that in local variables.", op.where).final()
            error = getattr(op.args[0], "value", None) if op.function is language.refuse else None
            if is_active and type(error) is UnsupportedError and ctx.externals.call.may_tape:
                # Raised from the function itself, it sends the whole solve to the tape.
                return error if error.is_final else type(error)(error.cause, error.advice, where)
            if is_active and isinstance(error, SrcdiffError) and is_cut_short:
                return error
        if self.has_snapshots or not walk.numeric(result_of(quiet.yields)):
            cause = "The compiler cannot follow this callback, or cannot tell what it returns."
            advice = "Wrap the function that calls the solver in srcdiff.trace."
            return UnsupportedError(cause, advice, where)
        return next((op.refusal for op in self.checks), None)

    def lifted(self, is_active: bool, is_smooth: bool = True) -> Value:
        ctx, quiet = self.ctx, self.block
        if not is_active:
            # A store of constants may still overwrite what needs a derivative.
            written = walk.written(op for op in self.effects if is_store(op)) - {t.SHARED}
            if any(ctx.active(x) and written & walk.regions(x) for x in self.captured(quiet)):
                ctx.refuse(callbacks.writes_state(ctx.where))
        remove_dead_code(quiet, walk.written(self.effects))
        if self.effects and is_smooth:
            quiet = clone(self.block, {})
            both = (walk.operations(block.body) for block in (self.block, quiet))
            for old, new in zip(*both, strict=True):
                if old in self.effects:
                    new.effect, new.writes = Effect.STATEFUL, t.NO_REGIONS
            remove_dead_code(quiet, t.NO_REGIONS)
        obstacle = self.obstacle(quiet, is_active) if is_smooth else None
        if is_active:
            if obstacle:
                ctx.refuse(obstacle)
            self.require_constant_objects(quiet)
        if quiet is self.block:
            plain = self.callback(quiet, obstacle=obstacle, has_effects=bool(self.effects))
            return walk.pack(*plain.items, plain)
        pure = self.callback(quiet, obstacle=obstacle)
        return walk.pack(*pure.items, self.callback(self.block, has_effects=True))

    def require_constant_objects(self, block: Block) -> None:
        """Only numbers and arrays carry derivatives into a callback."""
        ctx = self.ctx
        error = UnsupportedError(
            "The callback reads values that need a derivative from a container, in a way that is "
            "known only at run time.",
            "Put them in one array, or wrap the function that calls the solver in srcdiff.trace.",
        )
        others = (x for x in self.captured(block) if not (walk.numeric(x) or self.is_vector(x)))
        objects: list[Value] = [var for var in others if ctx.active(var)]
        calls = (op for op in walk.operations(block.body) if op.role is Role.DYNAMIC)
        callees = (x for op in calls for x in op.args[:2] if isinstance(x, Const))
        objects += [each for each in callees if isinstance(each.value, FunctionType)]
        if objects and not ctx.unknown_is_active:
            ctx.refuse(error)
        if objects:
            primitives.require_constant(ctx, tuple(objects), error)

    def is_vector(self, var: Var) -> bool:
        """Whether it is a list of numbers that the function does not change."""
        if self.ctx.class_of(var) not in (list, tuple) or not isinstance(var.type, t.Ref):
            return False
        item = self.ctx.load(var.type, ITEM)
        is_edited = any(op.args and op.args[0] is var for op in self.effects)
        return isinstance(item, t.Numeric) and item.is_scalar and not (is_edited or item.optional)

    def callback(self, block: Block, **traits: Any) -> Pack:
        ctx, args = self.ctx, list[Value]()
        params = {var: replace(var) for var in self.inputs}
        for var in self.captured(block):
            is_alike = self.is_vector(var) and is_read_like_an_array(block, var)
            is_packed = is_alike or (self.is_vector(var) and ctx.active(var))
            args.append(arg := ctx.apply(np.asarray, var) if is_packed else var)
            assert isinstance(arg, Var)
            params[var] = replace(arg, hint=var.hint, origin=None)
            if is_packed and not is_alike:
                walk.substitute(block, {var: (listed := replace(var))})
                block.body.insert(0, Op(list, (var,), {}, listed, Effect.STATEFUL, where=ctx.where))
        walk.substitute(block, params)
        remove_trivial_variables(block)
        name_results(block)
        ops = list(walk.operations(block.body))
        for var in (var for op in ops if op.role is Role.LOAD for var in walk.results(op)):
            # The type of what a line assigns is recorded, and that of its container is lost.
            var.named, var.hint = True, var.hint or "item"
        moving = [op for op in ops if ctx.active(*walk.reads(op))]
        constants = (arg.value for op in ops for arg in op.args if isinstance(arg, Const))
        nested = list(filter(None, map(callback_behind, constants)))
        jumps = self.is_dynamic or any(map(may_jump, moving))
        traits["jumps"] = jumps or any(each.jumps for each in nested)
        traits["bends"] = uses(moving, BENDS) or any(each.bends for each in nested)
        function = Function(self.name, list(params.values()), block, where=ctx.where)
        return Pack(Bound, (Const(Callback.of(function, ops, **traits).function), walk.pack(*args)))


def uses(ops: Iterable[Op], names: str) -> bool:
    return not {library.name_of(op.function) for op in ops}.isdisjoint(names.split())


def may_jump(op: Op) -> bool:
    sources = list(filter(None, map(walk.origin, op.args)))
    if uses([op], DIVISIONS):
        # `x / abs(x)` is a sign.
        return uses(sources, "abs absolute fabs")
    if uses([op], "arctan atan"):
        return uses(sources, DIVISIONS)
    if uses([op], "interp"):
        # It jumps to the values that it is given for the outside.
        return len(op.args) + len(op.kwargs) > 3
    if uses([op], CUTS) and (number := walk.numeric(op.args[0])):
        return number.may_be_complex
    return uses([op], JUMPS)


def reads_earlier_object(call: Op, inside: set[Var]) -> bool:
    """Whether a library's call takes an object, such as a spline, that was made before the solve.

    That object is a constant. Only the composite's formula still reads what it was made of.
    """
    for var in (each for each in walk.reads(call) if each.type == t.Opaque(object)):
        made = var.origin if var in inside else None
        if not made or made.role is Role.LOAD or reads_earlier_object(made, inside):
            return True
    return False


def is_edit(op: Op) -> bool:
    is_method = isinstance(op.function, Method)
    return bool(op.args) and (op.function in EDITS or is_method or is_store(op))


def is_read_like_an_array(block: Block, var: Var) -> bool:
    """Whether an array could take the place of a list, at less cost and with a known type."""
    for stmt in (each for each in walk.statements(block.body) if var in walk.reads(each)):
        if isinstance(stmt, Op):
            is_item = stmt.function is operator.getitem and walk.numeric(stmt.args[1])
            is_numpys = library.module_of(stmt.function).startswith("numpy")
            if not (stmt.function is len or is_item or is_numpys):
                return False
        elif not (isinstance(stmt, Loop) and stmt.iterable is var):
            return False
    yielded = (x for s in walk.statements(block.body) for b in walk.blocks(s) for x in b.yields)
    return var not in walk.variables(*yielded, *block.yields)
