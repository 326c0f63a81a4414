"""The slope of every elementwise rule against mpmath, over the whole range of both precisions.

A slope must be right wherever it is representable and the function's own value is right. It may be
off by what rounding the operands would change, since near a zero of the slope nothing does better.
"""

import cmath
import math
import warnings
import zlib

import mpmath as mp
import numpy as np
import pytest
from scipy import special

import srcdiff
from srcdiff.ops.library import module_of
from srcdiff.rules.registry import RULES, Mode
from support.references import EXEMPT, REFERENCES, Fixed
from support.samples import define, label

TOLERANCES = {"d": 1e-10, "f": 1e-4}
#: How many roundings of an operand a slope may be off by.
ROUNDINGS = 16
#: The step of a difference quotient, and the digits that it must keep, in bits.
STEP = 64
QUICK = "tanh", "expit", "arctan2"


def elementwise_rules():
    RULES.load()
    return [
        function
        for function, rule in RULES.templates[Mode.REVERSE].items()
        if rule.elementwise and rule.body.__module__.startswith("srcdiff.adjoints")
    ]


def takes_scalars(function):
    return getattr(function, "__self__", None) in (math, cmath) or function.__name__ == "polygamma"


def variants():
    for function in filter(REFERENCES.__contains__, elementwise_rules()):
        owner = getattr(function, "__self__", None)
        codes = "d" if takes_scalars(function) else "df"
        if REFERENCES[function].complex and owner is not math:
            codes += codes.upper()
        for code in codes:
            marks = () if label(function) in QUICK else pytest.mark.slow
            name = f"{label(function)}-{np.dtype(code)}"
            yield pytest.param(function, np.dtype(code), id=name, marks=marks)


def bits_for(point, reference):
    """Enough to add the operands without losing the smallest."""
    pairs = zip(point, reference.operands, strict=True)
    sizes = [mp.mag(x) for x, operand in pairs if not isinstance(operand, Fixed)]
    return 192 + max(sizes) - min(sizes)


def exact_slope(exact, point, position, smallest):
    """A difference quotient, with as many more digits as it takes to keep some."""
    for bits in (mp.mp.prec + more for more in (0, 320, 1100, 3300)):
        with mp.workprec(bits):
            x = point[position]
            # A step along the radius crosses no branch cut.
            step = x / max(abs(x), 1) / 2**STEP
            if abs(step) < mp.ldexp(abs(x), STEP - bits):
                continue
            above, below = (
                exact(*point[:position], x + each, *point[position + 1 :]) for each in (step, -step)
            )
            if mp.isnan(above - below):
                return mp.nan
            noise = mp.ldexp(abs(above), STEP - bits)
            if noise < abs(above - below) or noise < smallest * abs(step):
                return (above - below) / (2 * step)
    raise AssertionError("too few digits")


def distance(got, want):
    return abs(mp.mpmathify(got) - (want if isinstance(got, complex) else mp.re(want)))


def is_right(got, exact, point, position, dtype):
    info = np.finfo(dtype)
    smallest = mp.mpf(float(info.tiny))
    want = exact_slope(exact, point, position, smallest)
    if not abs(want) < float(info.max) / 4:
        return True
    miss = distance(got, want)
    allowed = TOLERANCES[dtype.char.lower()] * abs(want) + 4 * smallest
    for moved, x in enumerate(point):
        if miss <= allowed or mp.isnan(miss):
            break
        if not mp.isint(x) or abs(x) > 100:
            nearby = [*point[:moved], x * (1 - mp.mpf(float(info.eps))), *point[moved + 1 :]]
            allowed += ROUNDINGS * abs(exact_slope(exact, nearby, position, smallest) - want)
    return miss <= allowed


def has_right_value(function, exact, operands, point, dtype):
    try:
        got = np.asarray(function(*operands)).item()
    except (ValueError, ArithmeticError):
        return False
    if not cmath.isfinite(got):
        return False
    with mp.workprec(1280 if max(map(abs, point)) > 1e15 else 192):
        want = exact(*point)
    allowed = TOLERANCES[dtype.char.lower()] / 10 * abs(want) + float(np.finfo(dtype).tiny)
    return distance(got, want) <= allowed


def drawn(operand, rng, dtype):
    top = math.log10(np.finfo(dtype).max) - 1
    if isinstance(operand, Fixed):
        found = operand.draw(rng, top)
        return int(found) if isinstance(found, np.integer) else float(np.float32(found))
    parts = [operand(rng, top) for _ in range(1 + (dtype.kind == "c"))]
    return dtype.type(complex(*parts) if parts[1:] else parts[0]).item()


def test_every_elementwise_rule_has_a_reference():
    missing = set(elementwise_rules()) - set(REFERENCES) - EXEMPT
    helpers = "srcdiff.runtime", "srcdiff.ir"
    missing = [each for each in missing if not module_of(each).startswith(helpers)]
    assert not missing, f"no reference for {sorted(map(label, missing))}"


@pytest.mark.parametrize(("function", "dtype"), list(variants()))
def test_slopes_over_the_whole_range(function, dtype):
    reference = REFERENCES[function]
    rng = np.random.default_rng(zlib.crc32(f"{function.__name__} {dtype}".encode()))
    names = [f"a{i}" for i in range(len(reference.operands))]
    call = define(names, [f"return function({', '.join(names)})"], {"function": function})
    tangents = {
        position: srcdiff.tangent(call, wrt=position, engine="source")
        for position, operand in enumerate(reference.operands)
        if not isinstance(operand, Fixed)
    }
    wrong, compared = [], 0
    for _ in range(reference.count * len(tangents)):
        numbers = [drawn(operand, rng, dtype) for operand in reference.operands]
        operands = [
            x if takes_scalars(function) or type(x) is int else np.array([x], dtype)
            for x in numbers
        ]
        point = list(map(mp.mpmathify, numbers))
        with warnings.catch_warnings(action="ignore"):
            if not has_right_value(function, reference.exact, operands, point, dtype):
                continue
            compared += 1
            for position, tangent in tangents.items():
                got = np.asarray(tangent(*operands, operands[position] * 0 + 1)).item()
                with mp.workprec(bits_for(point, reference)):
                    if not is_right(got, reference.exact, point, position, dtype):
                        wrong.append(f"{got} in operand {position} at {numbers}")
    assert not wrong, f"{len(wrong)} wrong slopes: {wrong[:4]}"
    assert compared >= 5


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_kernels_keep_the_same_slopes(dtype):
    def far_out(x, radii):
        return np.sum(np.tanh(x) + special.expit(2 * x) + np.arctan2(radii, 2 * radii[::-1]))

    x, top = np.array([-30, -4, 0, 0.5, 12, 30], dtype), np.finfo(dtype).max
    radii = np.array([top**0.9, top**-0.9, 1, 3, top**-0.9, top**0.9], dtype)
    with np.errstate(all="ignore"):
        got, want = (srcdiff.grad(far_out, (0, 1), jit=jit)(x, radii) for jit in (True, False))
    np.testing.assert_allclose(got[0], want[0], rtol=TOLERANCES[x.dtype.char])
    np.testing.assert_allclose(got[1] * radii, want[1] * radii, atol=TOLERANCES[x.dtype.char])
