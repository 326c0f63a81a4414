"""Operators, and other functions of one entry at a time. Ufuncs say so themselves."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from srcdiff.ir import syntax
from srcdiff.ops.records import declare
from srcdiff.runtime import arrays, care
from srcdiff.runtime.numerics import kinks, slopes


def operators(pairs: str) -> frozenset[Any]:
    """Declare each operator's ufunc, and its form that works in place."""
    found = []
    for name, _, ufunc in (pair.partition(":") for pair in pairs.split()):
        found.append(function := getattr(operator, name))
        declare(*[getattr(np, ufunc)] if ufunc else (), means=function)
        if in_place := getattr(operator, f"i{name.rstrip('_')}", None):
            declare(in_place, updates_by=function)
    return frozenset(found)


ARITHMETIC = operators("add:add sub:subtract mul:multiply truediv:divide floordiv:floor_divide")
ARITHMETIC |= operators("mod:remainder pow:power neg:negative pos:positive abs")
COMPARISONS = operators("lt:less le:less_equal gt:greater ge:greater_equal eq:equal ne:not_equal")
BITWISE = operators("and_:bitwise_and or_:bitwise_or xor:bitwise_xor invert:invert")
BITWISE |= operators("lshift:left_shift rshift:right_shift")
operators("matmul")
for name in [
    "getitem",
    "setitem",
    "neg",
    "pos",
    "abs",
    "iadd",
    "isub",
    "imul",
    "itruediv",
    "ifloordiv",
    "imod",
    "ipow",
    "imatmul",
]:
    declare(getattr(operator, name), methods=(f"__{name}__",))

declare(arrays.divide, syntax.float_divide, means=operator.truediv)
declare(np.float_power, arrays.power, pow, math.pow, means=operator.pow)
for name in ("fmod", "cbrt", "exp2"):
    declare(getattr(math, name), means=getattr(np, name))

declare(*ARITHMETIC, *COMPARISONS, *BITWISE, abs, np.where, np.clip, shape="broadcast")
declare(np.real, shape="broadcast", keeps_zero=True, attribute="real")
declare(np.imag, shape="broadcast", keeps_zero=True, attribute="imag")
declare(np.conj, keeps_zero=True, methods=("conj", "conjugate"))
declare(operator.neg, operator.truediv, arrays.divide, keeps_zero=True)

# Kinks, and the tests that take a side at them.
declare(abs, np.abs, np.fabs, math.fabs, is_absolute_value=True)
declare(operator.ge, operator.lt, np.greater_equal, np.less, tie=1)
declare(operator.gt, operator.le, np.greater, np.less_equal, tie=-1)
declare(np.sign, np.signbit, np.heaviside, sign_of=0)
declare(np.copysign, math.copysign, sign_of=1)

# The helpers of generated code.
declare(
    *(arrays.keep, arrays.divide, arrays.power, arrays.real_power),
    *(care.is_live, care.spared, care.tracer, care.still, care.finite_part),
    *(kinks.abs_from_above, kinks.abs_from_below, kinks.divisor, kinks.root_of_squares),
    *(kinks.maximum_or_first, kinks.minimum_or_first),
    *(slopes.tanh_slope, slopes.expit_slope, slopes.over_squares),
    shape="broadcast",
)
