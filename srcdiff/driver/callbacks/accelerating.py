"""Under `jit=True`, replace a solver's Python by machine code in which its callback is inlined.

A root of one variable is inlined where it is, since it is typically in a loop. An ODE's stepper is
a kernel of its own. Each function here gives None to leave an operation as it is.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from srcdiff.composites.solvers import kernels
from srcdiff.driver.callbacks.compiled import Callback, Typed, callback_behind, compile_entry
from srcdiff.driver.stages.repeatability import HARMLESS
from srcdiff.errors import GaveUp, SrcdiffError, describe
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Args, Const, Dim, Keywords, Op, Pack, Value
from srcdiff.options import Options, Product
from srcdiff.rules import callbacks
from srcdiff.rules.registry import IN_USE
from srcdiff.runtime.solvers import calls, flows, roots
from srcdiff.runtime.solvers.accelerated import Accelerated
from srcdiff.runtime.solvers.adjoints import FEW_STATES, flow_adjoint
from srcdiff.specialize.calls import inlining
from srcdiff.specialize.state import Context, intrinsic

STEPPING = {"method", "t_eval", "dense_output", "events", "keeps", "rtol", "atol", "max_step"}


def compiles(function: Value) -> Callback | None:
    """The callback, if all of it has machine code."""
    from srcdiff.native.lowering.operations import lowering_for

    def is_native(op: Op) -> bool:
        is_error = isinstance(op.function, type) and issubclass(op.function, BaseException)
        is_text = getattr(op.result, "type", None) == t.TEXT
        return bool(is_error or is_text or op.function in HARMLESS or lowering_for(op))

    callback = callback_behind(getattr(function, "value", None))
    if not callback or callback.has_effects or callback.obstacle:
        return None
    are_numbers = all(isinstance(each.type, t.Numeric) for each in callback.params)
    return callback if are_numbers and all(map(is_native, callback.operations)) else None


@intrinsic(callbacks.fastest)
def fastest(ctx: Context, solver: Value) -> Value:
    if ctx.compiles_solvers and isinstance(solver, Const) and solver.value.__name__ == "cg":
        from srcdiff.native.krylov import cg

        return Const(cg)
    return solver


def is_real(value: Value) -> bool:
    number = walk.numeric(value)
    return bool(number and number.is_scalar and not (number.may_be_complex or number.optional))


def inlined_primitive(ctx: Context, function: Any, named: Keywords) -> Value | None:
    first, second, *_ = named.values()
    args = named["args"]
    if function is calls.evaluate and (callback := compiles(first)):
        assert isinstance(args, Pack)
        return inlining.inline_object(ctx, callback.function, args.items, {})
    if function in (roots.root, roots.inverse) and is_real(first) and compiles(second):
        if function is roots.inverse:
            return ctx.apply(kernels.scalar_inverse, first, second, args)
        return ctx.apply(kernels.scalar_root, first, second, args) if ctx.active(args) else first
    return None


def inlined_solver(ctx: Context, args: Args, kwargs: Keywords) -> Value | None:
    if not (isinstance(args[0], Const) and len(args) == 4 and isinstance(args[1], Pack)):
        return None
    is_brent = describe(args[0].value) == "scipy.optimize.brentq"
    is_plain = all(map(is_real, (*args[2:], *kwargs.values())))
    if is_brent and is_plain and kwargs.keys() <= {"xtol", "rtol", "maxiter"}:
        if compiles(args[1].items[0]):
            return ctx.apply(kernels.brent, *args[1].items, *args[2:], **kwargs)
    return None


def with_stepper(args: Args, kwargs: Keywords) -> Args:
    """The operands of `plainly`, with a kernel for RK45 if this is a solve that it can do."""
    if walk.constant(args[0]) != (flows.solve_with_path,) or not kwargs.keys() <= STEPPING:
        return args
    rates, y0 = args[1], walk.numeric(args[3])
    assert isinstance(rates, Pack) and y0
    is_rk45 = walk.constant(kwargs["method"]) == ("RK45",) and walk.is_none(kwargs["events"])
    is_plain = walk.constant(kwargs["dense_output"]) == (False,) and not y0.may_be_complex
    if not (is_rk45 and is_plain and (callback := compiles(rates.items[0]))):
        return args
    state = callback.params[0]
    own = state, array(1), array(1), REAL, state, REAL, array(2), array(2), Typed("", t.INT, ())
    steps = kernel(kernels.dormand_prince, callback, own, callback.params[2:])
    fast = Const(Accelerated(callback.function, steps))
    return Const(flows.solve_by_kernel), fast, rates.items[1], *args[2:]


def with_kernels(function: Any, named: Keywords) -> Keywords:
    """The operands of a primitive, with kernels beside the callback of `flow_adjoint`."""
    if function is not flow_adjoint or not (callback := compiles(named["adjoint"])):
        return named
    (state, _, *captured, _), how = callback.params, named["how"]
    assert isinstance(how, Pack) and state.shape
    if any(isinstance(each.type, t.Numeric) and each.type.may_be_complex for each in captured):
        return named
    method, length = walk.constant(how.items[1]), state.shape[0].symbol
    steps = sensitivities = None
    if method is None or method[0] not in flows.IMPLICIT:
        own = state, array(1), array(3), array(1), array(2), REAL, array(1), REAL, array(2)
        steps = kernel(kernels.adjoint_steps, callback, own, captured)
    is_large = isinstance(length, int) and length > FEW_STATES
    if not (is_large or (method and method[0] in flows.EXPLICIT)):
        sensitivities = kernel(
            kernels.sensitivity_rates, callback, (state, REAL, array(2)), captured
        )
    return named | {"adjoint": Const(Accelerated(callback.function, steps, sensitivities))}


REAL = Typed("", t.numpy_number(t.Form.SCALAR, np.dtype(float), 0), ())


def array(rank: int) -> Typed:
    type_ = t.numpy_number(t.Form.ARRAY, np.dtype(float), rank)
    return Typed("", type_, tuple(Dim(object()) for _ in range(rank)))


def kernel(
    definition: Any, callback: Callback, own: tuple[Typed, ...], captured: Any
) -> Callable[..., Any] | None:
    """`definition(callback, captured, *own)` as machine code, which takes `(*own, *captured)`.

    The compiler makes only derivatives, so this is the extra result of a gradient of nothing.
    """
    from srcdiff.native import NoKernel

    key = definition, IN_USE.get()
    if key not in callback.kernels:
        names = [f"x{i}" for i in range(len(own))], [f"p{i}" for i in range(len(captured))]
        call = f"method(f, ({''.join(f'{x}, ' for x in names[1])}), {', '.join(names[0])})"
        params = dict(zip(["unused", *names[0], *names[1]], (REAL, *own, *captured), strict=True))
        options = Options(Product.GRADIENT, 0, True, "source", jit=True, rules=IN_USE.get())
        scope = {"method": definition, "f": callback.function}
        callback.kernels[key] = None
        with suppress(NoKernel, SrcdiffError):
            lines = [f"return 0.0, {call}"]
            entry, version = compile_entry(callback, params, lines, scope, options, (0,))
            held = tuple(path.follow(entry, ())[0] for path in version.lifted.values())
            if not version.in_python:
                callback.kernels[key] = partial(run, version.function, held)
    return callback.kernels[key]


def run(function: Callable[..., Any], held: tuple[Any, ...], *args: Any) -> Any:
    try:
        return function(0.0, *args, *held)[1]
    except GaveUp:
        return None
