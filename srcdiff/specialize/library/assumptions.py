"""Assume the usual case of a value whose type is not known, and check it.

An exported module cannot bind a call at run time. Its arithmetic takes an unknown value for real
numbers, and any other call is taken to need no derivative. `tools/exporting/rehearsal.py` tries
both on the examples. Other code expects only single numbers, and starts again if that was wrong.
"""

from __future__ import annotations

from itertools import pairwise, product
from typing import Any

import numpy as np

from srcdiff.errors import Location, UnsupportedError
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Args, Const, Effect, Keywords, Op, Pack, Value, Var
from srcdiff.ops import ARITHMETIC, library, record_of
from srcdiff.rules.registry import RULES
from srcdiff.runtime.arguments import require_real
from srcdiff.runtime.expectations import EXPECTED, expect_number
from srcdiff.specialize.state import Context, values as v
from srcdiff.specialize.state.externals import CALLBACKS
from srcdiff.specialize.state.facts import NUMBERS

HANDED_ON = ("args", "kwargs")
FORMS, DTYPES = (t.Form.PYTHON, t.Form.SCALAR, t.Form.ARRAY), ("float64", "int64", "bool")
#: What `require_real` lets through.
REAL = t.Numeric(frozenset(product(FORMS, DTYPES)), rank=None)
#: What `expect_number` lets through.
NUMBER = t.join_all(t.numeric_type(cls(1)) or t.NEVER for cls in EXPECTED)


def is_arithmetic(function: Any) -> bool:
    function = record_of(function).updates_by or function
    is_indexing = function in library.STORES or library.name_of(function) == "getitem"
    return library.is_numerical(function) and RULES.knows(function) and not is_indexing


def on_expected_numbers(ctx: Context, callee: Value, args: Args) -> Value | None:
    """Arithmetic in which a single number meets an unknown value. None for any other call."""
    may_guess = ctx.speculates and not ctx.generated and NUMBERS not in ctx.facts.wrong_guesses
    if not (may_guess and ctx.may_expect_numbers and isinstance(callee, Const)):
        return None
    function = record_of(callee.value).updates_by or callee.value
    unknown = [x for x in args if isinstance(x, Var) and x.type is t.UNKNOWN]
    numbers = [x for x in map(walk.numeric, args) if x and x.is_scalar]
    is_likely = library.is_scalar_math(function) or (numbers and function in ARITHMETIC)
    if not (unknown and is_likely and len(unknown) + len(numbers) == len(args)):
        return None
    if not ctx.active(*args):
        return None
    ctx.facts.guesses.add(NUMBERS)
    return ctx.call(callee, *(as_number(ctx, x) if x in unknown else x for x in args))


def as_number(ctx: Context, value: Value) -> Value:
    assert isinstance(value, Var) and isinstance(NUMBER, t.Numeric)
    ops = (stmt for stmt in ctx.block.body if isinstance(stmt, Op))
    for check, load in pairwise(ops):
        if check.function is expect_number and check.args[0] is value and load.result:
            return load.result
    ctx.emit(expect_number, (value,), effect=Effect.VISIBLE)
    number = ctx.narrowed(value, NUMBER)
    for var in walk.variables(number):
        var.hint, var.named = value.hint or "number", value.named
    return number


def on_real_numbers(ctx: Context, callee: Const, args: Args, kwargs: Keywords) -> Value:
    """SciPy makes an array of a series or a list, unless it only hands that to a callback."""
    function = callee.value
    converts = library.module_of(function).startswith("scipy") and not isinstance(
        function, np.ufunc
    )
    has_callback = any(ctx.class_of(arg) in CALLBACKS for arg in (*args, *kwargs.values()))
    args = tuple(as_real(ctx, arg, converts and not has_callback) for arg in args)
    named = {key: as_real(ctx, x, converts and key not in HANDED_ON) for key, x in kwargs.items()}
    return ctx.call(callee, *args, **named)


def as_real(ctx: Context, value: Value, converts: bool = False) -> Value:
    """The value, with a type for each unknown part."""
    if isinstance(value, v.Virtual) and value.cls is list:
        value = ctx.contents(value)
    if isinstance(value, Pack):
        return value.mapped(lambda part: as_real(ctx, part))
    if not (isinstance(value, Var) and value.type is t.UNKNOWN):
        return value
    hint = value.hint
    if converts and not ctx.active(value):
        value = ctx.emit_opaque(np.asarray, (value,))
    error = UnsupportedError(
        "An exported derivative can compute only with `float64` and `int64` where the class of a "
        "value is not known in advance.",
        "Convert it with `np.array(value, float)` or `float`.",
        ctx.where,
    )
    ctx.emit(require_real, (value, Const(error)), effect=Effect.VISIBLE)
    real = ctx.narrowed(value, REAL)
    for var in walk.variables(real):
        var.hint = hint
    return real


def unexportable(where: Location | None) -> UnsupportedError:
    return UnsupportedError(
        "This call is taped or bound at run time, so the derivative cannot be exported.",
        "Call a function that is known in advance, or give it a rule with "
        "@srcdiff.adjoint. srcdiff.explain lists all such calls.",
        where,
    )
