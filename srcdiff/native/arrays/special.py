"""The functions of `scipy.special`, which are known by name so that SciPy need not be imported."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from srcdiff.ir.nodes import Const
from srcdiff.native.arrays.elementwise import combined, compute, mapped, reciprocal, where
from srcdiff.native.arrays.reductions import largest, total
from srcdiff.native.arrays.registry import axes_of, literal, require
from srcdiff.native.arrays.shapes import squeeze
from srcdiff.native.formulas import ZERO, ArrayBuilder
from srcdiff.native.formulas.elements import Apply, Array, Element, cast, holds, kind
from srcdiff.native.machine.elementary import vector_exp, vector_log
from srcdiff.native.machine.special import polygamma, special_function


def special_lowering(function: Any) -> Callable[..., Any] | None:
    name = getattr(function, "__name__", None)
    if not isinstance(name, str):
        return None
    if getattr(sys.modules.get("scipy.special"), name, None) is not function:
        return None
    return BY_NAME.get(name, in_c if isinstance(function, np.ufunc) else None)


def in_c(b: ArrayBuilder, *operands: Any) -> Any:
    ufunc = b.op.function
    routine = special_function(ufunc.__name__, ufunc.nin)
    require(routine and kind(b.dtype) == "f" and (len(operands), 1) == (ufunc.nin, ufunc.nout))
    require(all(kind(b.array(each).dtype) != "c" for each in operands))

    def formula(b: ArrayBuilder, *elements: Element) -> Element:
        return Apply(routine, tuple(cast(each, "float64") for each in elements), "float64")

    return mapped(b, formula, *operands)


def zeta(b: ArrayBuilder, x: Any, q: Any) -> Any:
    """At a whole `x` above 1, this is a multiple of a derivative of `lgamma`."""
    order = literal(x)
    require(type(order) is int and order > 1 and kind(b.dtype) == "f")
    factor = Const((-1.0) ** order / math.factorial(order - 1))

    def formula(b: ArrayBuilder, q: Element) -> Any:
        slope = Apply(polygamma, (cast(Const(order - 1), "int64"), cast(q, "float64")), "float64")
        return compute(operator.mul, "float64", factor, slope)

    return mapped(b, formula, q)


def expit(b: ArrayBuilder, x: Any) -> Any:
    def formula(b: ArrayBuilder, x: Element) -> Any:
        small = compute(vector_exp, b.dtype, compute(operator.neg, b.dtype, x))
        return reciprocal(b, compute(operator.add, b.dtype, Const(1.0), small))

    require(kind(b.dtype) == "f")
    return mapped(b, formula, x)


def shifted(b: ArrayBuilder, x: Any, axis: Any, spares_infinity: bool) -> tuple[Array, Array]:
    """The operand less its maximum, and that maximum. `spares_infinity` takes 0 if not finite."""
    require(kind(b.dtype) == "f" and b.array(x).rank)
    array = b.reusable(x)
    array = array if array.dtype == b.dtype else b.reusable(b.copy(array, b.dtype))
    top = b.reusable(largest(b, array, axis, keepdims=True))
    if spares_infinity:
        is_finite = holds(np.isfinite, top.element())
        top = b.reusable(b.formula(top.shape, where(b, is_finite, top.element(), ZERO)))
    return combined(b, operator.sub, array, top), top


def log_of_sum(b: ArrayBuilder, gaps: Array, axis: Any) -> Any:
    return combined(b, vector_log, total(b, combined(b, vector_exp, gaps), axis, keepdims=True))


def logsumexp(b: ArrayBuilder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Array:
    gaps, top = shifted(b, a, axis, spares_infinity=True)
    result: Array = combined(b, operator.add, log_of_sum(b, gaps, axis), top)
    return result if literal(keepdims) else squeeze(b, result, tuple(axes_of(axis, result.rank)))


def softmax(b: ArrayBuilder, x: Any, axis: Any = None) -> Any:
    weights = b.reusable(combined(b, vector_exp, shifted(b, x, axis, spares_infinity=False)[0]))
    return combined(b, operator.truediv, weights, total(b, weights, axis, keepdims=True))


def log_softmax(b: ArrayBuilder, x: Any, axis: Any = None) -> Any:
    gaps = b.reusable(shifted(b, x, axis, spares_infinity=True)[0])
    return combined(b, operator.sub, gaps, log_of_sum(b, gaps, axis))


BY_NAME: dict[str, Callable[..., Any]] = {
    each.__name__: each for each in (expit, zeta, logsumexp, softmax, log_softmax)
}
