"""An exported module cannot bind a call at run time, so it assumes the usual case, and checks it.

Arithmetic takes an unknown value for real numbers, and any other call is taken to need no
derivative. `tools/exporting/rehearsal.py` tries both on the examples.
"""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np

from srcdiff.errors import Location, UnsupportedError
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Args, Const, Effect, Keywords, Pack, Value, Var
from srcdiff.ops import library, record_of
from srcdiff.rules.registry import RULES
from srcdiff.runtime.arguments import require_real
from srcdiff.specialize.state import Context, values as v
from srcdiff.specialize.state.externals import CALLBACKS

HANDED_ON = ("args", "kwargs")
FORMS, DTYPES = (t.Form.PYTHON, t.Form.SCALAR, t.Form.ARRAY), ("float64", "int64", "bool")
#: What `require_real` lets through.
REAL = t.Numeric(frozenset(product(FORMS, DTYPES)), rank=None)


def is_arithmetic(function: Any) -> bool:
    function = record_of(function).updates_by or function
    is_indexing = function in library.STORES or library.name_of(function) == "getitem"
    return library.is_numerical(function) and RULES.knows(function) and not is_indexing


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
