"""Functions of one element, with NumPy's dtypes where Numba would choose others."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Const, Method
from srcdiff.native.arrays.registry import LOWERINGS, literal, lowers, named, require
from srcdiff.native.formulas import ZERO, Affine, ArrayBuilder, elements as e
from srcdiff.native.formulas.elements import (
    STABLE,
    Apply,
    Array,
    Element,
    apply,
    cast,
    holds,
    kind,
    number,
)
from srcdiff.native.machine import checks, exits, integers, scalars
from srcdiff.native.machine.elementary import (
    vector_exp,
    vector_expm1,
    vector_log,
    vector_log1p,
    vector_power,
    vector_tanh,
)
from srcdiff.native.machine.special import polygamma
from srcdiff.ops import COMPARISONS, record_of, spellings
from srcdiff.runtime import arrays
from srcdiff.runtime.numerics import kinks, repeats, slopes

Formula = Callable[..., Any]
LARGEST_UNROLLED_POWER = 16


REAL_ONLY = (
    *named(np, "arctan2 hypot copysign fmod fmax fmin logaddexp logaddexp2 cbrt fabs deg2rad"),
    *named(np, "rad2deg degrees radians nextafter"),
    *named(math, "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp expm1"),
    *named(math, "log1p log2 log10 sqrt erf erfc gamma lgamma fabs copysign degrees radians"),
)
ANY_INEXACT = (
    *named(np, "sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh exp"),
    *named(np, "exp2 expm1 log log1p log2 log10 sqrt"),
)
VECTORISABLE = {np.exp: vector_exp, np.log: vector_log, np.tanh: vector_tanh}
VECTORISABLE |= {np.expm1: vector_expm1, np.log1p: vector_log1p}
LOGICAL = {np.logical_and: operator.and_, np.logical_or: operator.or_, np.logical_xor: operator.xor}


def mapped(b: ArrayBuilder, formula: Formula, *operands: Any) -> Any:
    """The array that a formula for one element makes of the broadcast operands."""
    shape, elements = b.broadcast(operands)
    return b.formula(shape, cast(formula(b, *elements), b.dtype))


def combined(b: ArrayBuilder, function: Any, *operands: Any) -> Any:
    """`function(*operands)`, element by element, in the dtype of the operation's result."""
    return mapped(b, lambda b, *elements: compute(function, b.dtype, *elements), *operands)


def elementwise(*functions: Any, count: int | None = None) -> Callable[[Formula], Formula]:
    """Register a formula that takes the builder and one element of each operand."""

    def register(formula: Formula) -> Formula:
        def lower(b: ArrayBuilder, *operands: Any) -> Any:
            wanted = getattr(b.op.function, "nin", count)
            require(wanted in (None, len(operands)))
            return mapped(b, formula, *operands)

        lowers(*functions)(lower)
        return formula

    return register


def function_of(b: ArrayBuilder) -> Any:
    return record_of(b.op.function).means or b.op.function


def compute(function: Any, dtype: str, *operands: Element) -> Any:
    """A function of operands that are first given the dtype of its result."""
    args = [cast(each, dtype) for each in operands]
    if dtype == "int64" and function in (operator.add, operator.sub, operator.neg):
        return function(*args)
    if dtype == "int64" and function is operator.mul:
        for factor, other in args, args[::-1]:
            if factor.fixed is not None:
                return other * factor.fixed
    if kind(dtype) == "c" and function is operator.truediv:
        # Numba's own operator raises for a complex zero.
        return Apply(np.divide, (*args,), dtype)
    if dtype == "bool" and function in (operator.add, operator.mul):
        return Apply(operator.or_ if function is operator.add else operator.and_, (*args,), dtype)
    if dtype in STABLE or dtype == "bool":
        return apply(function, dtype, *args)
    return cast(Apply(function, tuple(args), "uint64"), dtype)


@elementwise(*spellings(*named(operator, "add sub mul truediv neg and_ or_ xor invert")))
def arithmetic(b: ArrayBuilder, *operands: Element) -> Any:
    function, result = function_of(b), walk.numeric(b.op.result)
    if b.dtype == "int64" and not (result and result.is_python):
        function = integers.WRAPPING.get(function, function)
    return compute(function, b.dtype, *operands)


@elementwise(*spellings(operator.lshift, operator.rshift))
def shifted(b: ArrayBuilder, x: Element, count: Element) -> Any:
    function = integers.shift_left if function_of(b) is operator.lshift else integers.shift_right
    return apply(function, b.dtype, cast(x, b.dtype), cast(count, b.dtype))


@elementwise(*spellings(operator.floordiv, operator.mod))
def quotient(b: ArrayBuilder, x: Element, y: Element) -> Any:
    function, result = function_of(b), walk.numeric(b.op.result)
    if not (result and result.is_python and b.dtype == "int64"):
        plain = compute(function, b.dtype, x, y)
        is_natural = isinstance(y, Affine) and b.is_natural(y)
        if function is operator.mod or b.dtype != "int64" or is_natural:
            return plain
        # For the lowest integer over -1, NumPy wraps and Numba gives 0.
        return where(b, holds(operator.eq, y, Affine(-1)), -cast(x, "int64"), plain)
    divisor = cast(y, "int64")
    if not divisor.fixed:
        check = checks.check_modulus if function is operator.mod else checks.check_divisor
        b.check(check, divisor, ZERO)
    found = b.settled(compute(function, b.dtype, x, y))
    if b.is_natural(divisor) and function is operator.mod:
        b.bounds.note(found.atom, [ZERO], [divisor - 1])
    elif b.is_natural(divisor) and b.is_natural(dividend := cast(x, "int64")):
        b.bounds.note(found.atom, [ZERO], [dividend])
    return found


@elementwise(*spellings(operator.pow), count=2)
def power(b: ArrayBuilder, base: Element, exponent: Element) -> Any:
    known, is_inexact, base = e.known(exponent), kind(b.dtype) in "fc", cast(base, b.dtype)
    if known is not None and b.dtype in STABLE:
        if known in range(1, LARGEST_UNROLLED_POWER + 1):
            return apply(scalars.raised, b.dtype, base, Affine(int(known.real)))
        if is_inexact and -known in range(1, LARGEST_UNROLLED_POWER + 1):
            return reciprocal(b, power(b, base, Affine(-int(known.real))))
        if is_inexact and known == 0.5 and b.op.function is not math.pow:
            return compute(np.sqrt, b.dtype, base)
    result = walk.numeric(b.op.result)
    if kind(b.dtype) == kind(exponent) == "f" and result and result.rank:
        if known is not None and abs(known) - 0.5 in range(3):
            return half_power(b, base, known)
        # Only C's `pow` is exact where it can be, which a constant like `10.0**digits` may need.
        if result.active or b.op.generated or (known is not None and known % 1):
            return compute(vector_power, b.dtype, base, exponent)
    if is_inexact:
        return compute(np.power, b.dtype, base, exponent)
    if kind(exponent) == "i" and (known is None or known < 0):
        exponent = apply(integers.checked_exponent, "int64", cast(exponent, "int64"))
    return cast(Apply(integers.wrapped_power, (base, exponent), "uint64"), b.dtype)


def half_power(b: ArrayBuilder, base: Element, exponent: float) -> Any:
    """`base ** -1.5` and its kin by a square root, which is quicker than a logarithm."""
    size = compute(abs, b.dtype, base)
    root = compute(np.sqrt, b.dtype, size)
    root = reciprocal(b, root) if exponent < 0 else root
    # Minus infinity has the power of infinity.
    tests = (holds(operator.eq, size, each) for each in (base, number(math.inf, b.dtype)))
    is_real = holds(operator.or_, *tests)
    return where(b, is_real, power(b, root, Affine(int(2 * abs(exponent)))), Const(math.nan))


@elementwise(np.square)
def square(b: ArrayBuilder, x: Element) -> Any:
    return power(b, x, Affine(2))


@elementwise(np.reciprocal)
def reciprocal(b: ArrayBuilder, x: Element) -> Any:
    require(kind(b.dtype) in "fc")
    return compute(operator.truediv, b.dtype, Const(1.0), x)


@elementwise(*spellings(*REAL_ONLY), *ANY_INEXACT)
def elementary(b: ArrayBuilder, *operands: Element) -> Any:
    require(kind(b.dtype) in "fc")
    function, result = function_of(b), walk.numeric(b.op.result)
    if result and result.rank and kind(b.dtype) == "f":
        function = VECTORISABLE.get(function, function)
    return compute(function, b.dtype, *operands)


@elementwise(slopes.tanh_slope, slopes.expit_slope, count=2)
def logistic_slope(b: ArrayBuilder, x: Element, y: Element) -> Any:
    """From `x` alone, since a test of `y` would keep the loop from being vectorised."""
    require(kind(b.dtype) == "f")
    rate = 2.0 if b.op.function is slopes.tanh_slope else 1.0
    size = compute(abs, b.dtype, x)
    small = compute(vector_exp, b.dtype, compute(operator.mul, b.dtype, Const(-rate), size))
    below = square(b, compute(operator.add, b.dtype, Const(1.0), small))
    above = compute(operator.mul, b.dtype, Const(rate * rate), small)
    return compute(operator.truediv, b.dtype, above, below)


@elementwise(slopes.over_squares, count=3)
def over_squares(b: ArrayBuilder, x: Element, y: Element, squares: Element) -> Any:
    limit, factor = (1e30, 2.0**80) if b.dtype == "float32" else (1e300, 2.0**600)
    scale: Element = Const(1.0)
    for test, bound, chosen in (operator.gt, limit, 1 / factor), (operator.lt, 1 / limit, factor):
        is_out = holds(test, cast(squares, b.dtype), number(bound, b.dtype))
        scale = where(b, is_out, Const(chosen), scale)
    x, y = (compute(operator.mul, b.dtype, each, scale) for each in (x, y))
    squares = compute(operator.add, b.dtype, square(b, x), square(b, y))
    return compute(operator.mul, b.dtype, compute(operator.truediv, b.dtype, x, squares), scale)


@elementwise(repeats.in_use, count=2)
def marked(b: ArrayBuilder, x: Element, marks: Element) -> Any:
    return x


@elementwise(math.log)
def logarithm(b: ArrayBuilder, *operands: Element) -> Any:
    logs = [compute(math.log, b.dtype, each) for each in operands]
    return compute(operator.truediv, b.dtype, *logs) if logs[1:] else logs[0]


@elementwise(math.hypot)
def hypot(b: ArrayBuilder, *operands: Element) -> Any:
    require(len(operands) > 1)
    return reduce(lambda x, y: compute(math.hypot, b.dtype, x, y), operands)


@lowers(*spellings(*COMPARISONS))
def compare(b: ArrayBuilder, x: Any, y: Any, /) -> Any:
    """Tuples, such as shapes, compare as wholes, unless an array is on the other side."""
    result = walk.numeric(b.op.result)
    if not (result and result.is_python and any(isinstance(z, (tuple, list)) for z in (x, y))):
        return mapped(b, comparison, x, y)
    require(type(x) is type(y) and b.op.function in (operator.eq, operator.ne))
    require(all(isinstance(item, Affine) for item in (*x, *y)))
    pairs = [(Affine(len(x)), Affine(len(y))), *zip(x, y, strict=False)]
    join = operator.and_ if b.op.function is operator.eq else operator.or_
    tests = [holds(b.op.function, *pair) for pair in pairs]
    return reduce(lambda first, second: compute(join, "bool", first, second), tests)


def comparison(b: ArrayBuilder, x: Element, y: Element) -> Any:
    types = map(walk.numeric, b.op.args)
    # A Python number takes the dtype of the other side.
    sides = [
        np.dtype(e.dtype_of(each)).type(0).item() if type_ and type_.is_python else e.dtype_of(each)
        for each, type_ in zip((x, y), types, strict=True)
    ]
    common = np.result_type(*sides)
    require(common.kind != "c" or function_of(b) in (operator.eq, operator.ne))
    if common.kind in "fc":
        x, y = cast(x, common.name), cast(y, common.name)
    return holds(function_of(b), x, y)


@elementwise(*LOGICAL, np.logical_not, operator.not_)
def logical(b: ArrayBuilder, *operands: Element) -> Any:
    require(b.op.function is not operator.not_ or not walk.regions(*b.op.args))
    return compute(LOGICAL.get(b.op.function, operator.not_), "bool", *operands)


@elementwise(*named(np, "isnan isinf isfinite signbit"), *named(math, "isnan isinf isfinite"))
def predicate(b: ArrayBuilder, x: Element) -> Any:
    return holds(b.op.function, x if kind(x) in "fc" else cast(x, "float64"))


@elementwise(np.floor, np.ceil, np.trunc, np.rint, np.fix, np.round, np.around, count=1)
def rounded(b: ArrayBuilder, x: Element) -> Any:
    require(kind(x) != "c")
    function = {np.fix: np.trunc, np.round: np.rint, np.around: np.rint}.get(b.op.function)
    return compute(function or b.op.function, b.dtype, x) if kind(x) == "f" else x


@lowers(int, round, math.floor, math.ceil, math.trunc)
def whole(b: ArrayBuilder, x: Any) -> Any:
    x = only_element(b, x)
    if kind(x) != "f":
        return cast(x, "int64")
    function = {round: np.rint, math.floor: np.floor, math.ceil: np.ceil}.get(b.op.function)
    x = cast(x, "float64")
    return apply(exits.whole, "int64", Apply(function, (x,), "float64") if function else x)


def only_element(b: ArrayBuilder, value: Any) -> Any:
    array = b.array(value)
    require(not array.rank)
    return array.element()


@lowers(float, bool, operator.truth, operator.index, Method("item"))
def converted(b: ArrayBuilder, x: Any) -> Any:
    return cast(only_element(b, x), b.dtype)


@lowers(complex)
def make_complex(b: ArrayBuilder, real: Any, imag: Any = None) -> Any:
    if imag is None:
        return converted(b, real)
    parts = [only_element(b, each) for each in (real, imag)]
    require("c" not in map(kind, parts))
    return apply(complex, b.dtype, *(cast(each, "float64") for each in parts))


@elementwise(*spellings(operator.pos), *{np.dtype(code).type for code in "?bBhHiIlLqQfdFD"})
def same(b: ArrayBuilder, x: Element) -> Any:
    return x


@elementwise(abs, operator.abs, np.abs)
def absolute(b: ArrayBuilder, x: Element) -> Any:
    return apply(abs, b.dtype, x) if kind(x) in "ifc" else x


@elementwise(np.sign)
def sign(b: ArrayBuilder, x: Element) -> Any:
    require(kind(x) != "c")
    return cast(x, "bool") if kind(x) == "u" else compute(np.sign, b.dtype, x)


@elementwise(np.conj)
def conjugate(b: ArrayBuilder, x: Element) -> Any:
    return Apply(Method("conjugate"), (x,), b.dtype) if kind(x) == "c" else x


@lowers(np.real, np.imag)
def part(b: ArrayBuilder, value: Any) -> Any:
    array, name = b.array(value), b.op.function.__name__
    if kind(array.dtype) != "c":
        return array if name == "real" else b.formula(array.shape, number(0, b.dtype))
    require(b.op not in b.aliasing)
    return b.formula(array.shape, Apply(getattr, (array.element(), Const(name)), b.dtype))


@elementwise(np.angle, count=1)
def angle(b: ArrayBuilder, z: Element) -> Any:
    z = cast(z, np.result_type(b.dtype, 1j).name)
    parts = (Apply(getattr, (z, Const(name)), b.dtype) for name in ("imag", "real"))
    return compute(np.arctan2, b.dtype, *parts)


@elementwise(np.maximum, np.minimum)
def extreme(b: ArrayBuilder, x: Element, y: Element) -> Any:
    require(kind(b.dtype) != "c")
    function = scalars.larger if b.op.function is np.maximum else scalars.smaller
    return apply(function, b.dtype, cast(x, b.dtype), cast(y, b.dtype))


@lowers(max, min)
def builtin_extreme(b: ArrayBuilder, *operands: Any) -> Any:
    if len(operands) == 1 and isinstance(operands[0], Array) and operands[0].rank == 1:
        require(kind(b.dtype) in "iub")
        return LOWERINGS[np.max if b.op.function is max else np.min](b, operands[0])
    operands = tuple(operands[0]) if isinstance(operands[0], (tuple, list)) else operands
    require(len(operands) > 1)
    best, *others = (b.settled(cast(only_element(b, each), b.dtype)) for each in operands)
    for other in others:
        if b.dtype == "int64" and b.op.function is min:
            best = b.least(best, other)
        elif b.dtype == "int64":
            pair = best, other
            best = b.invariant(scalars.larger, *pair)
            b.bounds.note(best.atom, pair)
        else:
            wins = holds(operator.gt if b.op.function is max else operator.lt, other, best)
            best = b.settled(where(b, wins, other, best))
    return best


@elementwise(np.where, syntax.select, count=3)
def where(b: ArrayBuilder, condition: Element, chosen: Element, other: Element) -> Any:
    sides = cast(chosen, b.dtype), cast(other, b.dtype)
    return apply(scalars.choose, b.dtype, cast(condition, "bool"), *sides)


@elementwise(arrays.keep)
def keep(b: ArrayBuilder, mask: Element, value: Element) -> Any:
    return where(b, mask, value, ZERO)


@elementwise(kinks.divisor)
def divisor(b: ArrayBuilder, norm: Element) -> Any:
    return where(b, norm, norm, number(math.inf, b.dtype))


def closeness(b: ArrayBuilder, test: Any, *operands: Any) -> Any:
    given = [Const(each) if isinstance(each, float) else each for each in operands]
    require(all(np.result_type(b.array(each).dtype, 0.0) == np.float64 for each in given))
    shape, elements = b.broadcast(given)
    return b.formula(shape, holds(test, *(cast(x, "float64") for x in elements)))


@lowers(math.isclose)
def mutually_close(
    b: ArrayBuilder, x: Any, y: Any, /, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0
) -> Any:
    return closeness(b, scalars.close_to_each_other, x, y, rel_tol, abs_tol)


@lowers(np.isclose)
def close(b: ArrayBuilder, x: Any, y: Any, /, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return closeness(b, scalars.close_to_second, x, y, rtol, atol)


@elementwise(polygamma, count=2)
def slope_of_lgamma(b: ArrayBuilder, order: Element, x: Element) -> Any:
    return Apply(polygamma, (cast(order, "int64"), cast(x, "float64")), "float64")


@lowers(np.clip)
def clip(b: ArrayBuilder, a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    require(kind(b.dtype) != "c")
    limits = {scalars.larger: a_min, scalars.smaller: a_max}
    limits = {function: limit for function, limit in limits.items() if limit is not None}

    def formula(b: ArrayBuilder, x: Element, *bounds: Element) -> Any:
        for function, bound in zip(limits, bounds, strict=True):
            x = apply(function, b.dtype, cast(x, b.dtype), cast(bound, b.dtype))
        return x

    return mapped(b, formula, a, *limits.values())


@lowers(arrays.astype, np.astype, Method("astype"))
def astype(b: ArrayBuilder, value: Any, dtype: Any, *, copy: Any = True) -> Any:
    array = b.array(value)
    may_stay = b.op.function is arrays.astype or not literal(copy)
    return b.as_dtype(array, b.dtype) if may_stay else b.copy(array, b.dtype)
