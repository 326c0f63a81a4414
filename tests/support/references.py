"""Each elementwise function in mpmath, and the values at which to compare its slopes."""

from __future__ import annotations

import cmath
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import mpmath as mp
import numpy as np
from scipy import special

from srcdiff import nn
from srcdiff.ir.nodes import Method
from srcdiff.runtime.numerics import special as own_special

#: Draws one operand, given the largest exponent of ten that the dtype holds.
Draw = Callable[[np.random.Generator, float], Any]


def anywhere(r: np.random.Generator, top: float) -> float:
    """Of any size, ordinary, where exponentials saturate or overflow, or close to 1."""
    sizes = (
        10 ** r.uniform(-top, top),
        10 ** r.uniform(-top, top),
        10 ** r.uniform(-top / 16, top / 16),
        10 ** r.uniform(-2, 2),
        r.uniform(0, 2.4 * top),
        r.uniform(0, top / 8),
        1 + r.choice([-1, 1]) * 10 ** r.uniform(-top / 19, 0),
    )
    return r.choice([-1, 1]) * r.choice(sizes)


def positive(r: np.random.Generator, top: float) -> float:
    return abs(anywhere(r, top))


def fraction(r: np.random.Generator, top: float) -> float:
    size = positive(r, top)
    return min(size, 1 / size)


def within(limit: float, draw: Draw = anywhere) -> Draw:
    """For a function that mpmath takes too long over, further out."""

    def limited(r: np.random.Generator, top: float) -> float:
        while abs(found := draw(r, top)) > limit:
            pass
        return found

    return limited


def moderate(r: np.random.Generator, top: float) -> float:
    return 10 ** r.uniform(-1.5, 1.5)


@dataclass(frozen=True)
class Fixed:
    """An operand without a derivative, such as an order."""

    draw: Draw


def one_of(*choices: Any) -> Fixed:
    return Fixed(lambda r, top: r.choice(choices))


@dataclass(frozen=True)
class Reference:
    exact: Callable[..., Any]
    operands: tuple[Draw | Fixed, ...]
    #: Whether to try complex operands too.
    complex: bool
    #: How many points to try for each operand with a derivative.
    count: int = 60


REFERENCES: dict[Any, Reference] = {}
ORDER, DEGREE, SHAPE = one_of(0, 0.5, 1, 2.25, 7), one_of(0, 1, 2, 5), Fixed(moderate)
#: Rules that pass a derivative on or drop it. srcdiff's own helpers are exempt too, since the
#: references of their callers cover them.
EXEMPT = {
    *(operator.pos, np.positive, float, np.float64, np.float32, np.float16),
    *(complex, np.complex128, np.complex64, np.real, np.imag, np.conj, np.real_if_close),
    *(np.where, np.heaviside, np.clip, Method("clip"), nn.relu),
    *(np.maximum, np.minimum, np.fmax, np.fmin, np.nextafter, math.nextafter),
}


def refer(names: str, exact: Any, *operands: Draw | Fixed, complex: bool = False) -> None:
    """The names hold for each module that has them."""
    for name in names.split():
        for module in (operator, np, np.emath, math, cmath, special, own_special, nn):
            if function := getattr(module, name, None):
                REFERENCES[function] = Reference(exact, operands or (anywhere,), complex)


def inverse(function: Any, guess: Any) -> Any:
    """The inverse in the last operand, by secant steps from the library's own answer."""

    def solve(*operands: Any) -> Any:
        *fixed, target = operands
        start = mp.mpf(guess(*map(float, operands)))
        before, after = start * (1 - mp.mpf(2) ** -70), start
        miss_before = function(*fixed, before) - target
        for _ in range(20):
            miss = function(*fixed, after) - target
            if isinstance(miss, mp.mpc) or abs(start) < 1e-300 or start == 1:
                # The library's answer is too close to an end of the range to start from.
                return mp.nan
            if miss == miss_before or abs(after - before) <= 16 * mp.eps * abs(after):
                break
            step = miss * (after - before) / (miss - miss_before)
            before, after, miss_before = after, after - step, miss
        return after

    return solve


def spherical(function: Any) -> Any:
    return lambda n, z: mp.sqrt(mp.pi / (2 * z)) * function(n + mp.mpf(0.5), z)


def log_ndtr(x: Any) -> Any:
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


def faddeeva(z: Any) -> Any:
    return mp.exp(-z * z) * mp.erfc(-1j * z)


def voigt(x: Any, sigma: Any, gamma: Any) -> Any:
    return mp.re(faddeeva((x + 1j * gamma) / (mp.sqrt(2) * sigma))) / (mp.sqrt(2 * mp.pi) * sigma)


def student(df: Any, t: Any) -> Any:
    tail = mp.betainc(df / 2, 0.5, 0, df / (df + t * t), regularized=True) / 2
    return tail if t < 0 else 1 - tail


def owens_t(h: Any, a: Any) -> Any:
    """By its series in `a`, after a reflection if that is large."""
    if abs(a) > 1:
        first, second = mp.ncdf(-abs(h)), mp.ncdf(-abs(a * h))
        return mp.sign(a) * ((first + second) / 2 - first * second - owens_t(a * h, 1 / abs(a)))
    half, share = h * h / 2, a * a / (1 + a * a)
    total, weight, term, partial = 0, 1, 1, 1
    for k in range(1, 10**4):
        total += weight * partial
        term *= half * (1 + a * a) / k
        partial += term
        weight *= share * 2 * k / (2 * k + 1)
        if weight * partial < mp.eps * total:
            break
    return total * a / (1 + a * a) * mp.exp(-half * (1 + a * a)) / (2 * mp.pi)


def lower_gamma(a: Any, x: Any) -> Any:
    return mp.gammainc(a, 0, x, regularized=True)


def upper_gamma(a: Any, x: Any) -> Any:
    return mp.gammainc(a, x, regularized=True)


def lower_beta(a: Any, b: Any, x: Any) -> Any:
    return mp.betainc(a, b, 0, x, regularized=True)


def upper_beta(a: Any, b: Any, x: Any) -> Any:
    return lower_beta(b, a, 1 - x) if x > 0.5 else 1 - lower_beta(a, b, x)


def gegenbauer(n: Any, alpha: Any, x: Any) -> Any:
    return mp.fsum(
        (-1) ** k
        * mp.rf(alpha, n - k)
        * (2 * x) ** int(n - 2 * k)
        / (mp.fac(k) * mp.fac(n - 2 * k))
        for k in range(int(n) // 2 + 1)
    )


def laguerre(n: Any, alpha: Any, x: Any) -> Any:
    return mp.fsum(mp.binomial(n + alpha, n - k) * (-x) ** k / mp.fac(k) for k in range(int(n) + 1))


def boxcox(logarithm: Any, power: Any) -> Any:
    return mp.expm1(power * logarithm) / power


TWO = anywhere, anywhere
LARGE, POSITIVE = within(1e15), within(1e15, positive)

refer("add", operator.add, *TWO)
refer("sub subtract", operator.sub, *TWO)
refer("mul multiply", operator.mul, *TWO)
refer("truediv divide div_no_nan", operator.truediv, *TWO)
refer("neg negative", operator.neg)
refer("pow power float_power", operator.pow, positive, within(1e3))
refer("mod remainder", lambda x, y: x - y * mp.floor(x / y), LARGE, moderate)
refer("fmod", lambda x, y: x - y * int(x / y), LARGE, moderate)
REFERENCES[math.remainder] = Reference(
    lambda x, y: x - y * mp.nint(x / y), (LARGE, moderate), False
)
refer("copysign", lambda x, y: abs(x) * mp.sign(y), *TWO)
refer("ldexp", lambda x, n: mp.ldexp(x, int(n)), anywhere, one_of(-100, 3, 100))
refer("fma", lambda x, y, z: x * y + z, *TWO, anywhere)
refer("abs fabs", abs)
REFERENCES[abs] = REFERENCES[np.abs]
# A real result is compared with the real part, so this can have a complex derivative.
refer("angle phase", lambda z: -1j * mp.log(z), complex=True)
refer("rect", mp.rect, anywhere, LARGE)

for _name in ("exp", "expm1", "log", "log10", "log1p", "sqrt"):
    refer(_name, getattr(mp, _name), complex=True)
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    refer(_name, getattr(mp, _name), complex=True)
    refer(f"a{_name} arc{_name}", getattr(mp, f"a{_name}"), complex=True)
refer("exp2", lambda x: 2**x)
refer("log2", lambda x: mp.log(x, 2), complex=True)
refer("logaddexp", lambda x, y: max(x, y) + mp.log1p(mp.exp(-abs(x - y))), *TWO)
refer("logaddexp2", lambda x, y: max(x, y) + mp.log1p(2 ** -abs(x - y)) / mp.ln2, *TWO)
refer("cbrt", lambda x: mp.sign(x) * mp.cbrt(abs(x)))
refer("square", lambda x: x * x, complex=True)
refer("reciprocal", lambda x: 1 / x, complex=True)
refer("atan2 arctan2", mp.atan2, *TWO)
refer("deg2rad radians", mp.radians)
refer("rad2deg degrees", mp.degrees)
refer("hypot", mp.hypot, *TWO)
refer("sinc", mp.sincpi)
refer("sindg", lambda x: mp.sinpi(x / 180))
refer("cosdg", lambda x: mp.cospi(x / 180))

refer("expit", lambda x: 1 / (1 + mp.exp(-x)))
refer("log_expit", lambda x: -mp.log1p(mp.exp(-x)))
refer("logit", lambda p: mp.log(p / (1 - p)), fraction)
refer("exprel", lambda x: mp.expm1(x) / x)
refer("xlogy", lambda x, y: x * mp.log(y), anywhere, positive)
refer("xlog1py", lambda x, y: x * mp.log1p(y), *TWO)
refer("entr", lambda x: -x * mp.log(x), positive)
refer("rel_entr", lambda x, y: x * mp.log(x / y), positive, positive)
refer("kl_div", lambda x, y: x * mp.log(x / y) - x + y, positive, positive)
refer("huber", lambda c, r: r * r / 2 if abs(r) <= c else c * (abs(r) - c / 2), positive, anywhere)
refer("pseudo_huber", lambda c, r: c * r * r / (mp.hypot(c, r) + c), positive, anywhere)
refer("boxcox", lambda x, p: boxcox(mp.log(x), p), positive, within(1e3))
refer("boxcox1p", lambda x, p: boxcox(mp.log1p(x), p), anywhere, within(1e3))
refer("inv_boxcox", lambda y, p: mp.exp(mp.log1p(p * y) / p), anywhere, within(1e3))
refer("inv_boxcox1p", lambda y, p: mp.expm1(mp.log1p(p * y) / p), anywhere, within(1e3))

refer("gamma", mp.gamma)
refer("rgamma", mp.rgamma, LARGE)
refer("lgamma gammaln loggamma", lambda x: mp.re(mp.loggamma(x)))
refer("digamma", mp.digamma, positive)
refer("polygamma", lambda n, x: mp.psi(int(n), x), one_of(0, 1, 3), positive)
refer("zeta", mp.zeta, one_of(2, 3), positive)
refer("beta", mp.beta, POSITIVE, POSITIVE)
refer("betaln", lambda a, b: mp.log(mp.beta(a, b)), positive, positive)
refer("poch", mp.rf, positive, within(1e2))
refer("binom", mp.binomial, positive, within(1e2))
refer("gammainc", lower_gamma, SHAPE, positive)
refer("gammaincc", upper_gamma, SHAPE, positive)
refer("gammaincinv", inverse(lower_gamma, special.gammaincinv), SHAPE, fraction)
refer("gammainccinv", inverse(upper_gamma, special.gammainccinv), SHAPE, fraction)
refer("betainc", lower_beta, SHAPE, SHAPE, fraction)
refer("betaincc", upper_beta, SHAPE, SHAPE, fraction)
refer("betaincinv", inverse(lower_beta, special.betaincinv), SHAPE, SHAPE, fraction)
refer("betainccinv", inverse(upper_beta, special.betainccinv), SHAPE, SHAPE, fraction)
refer("stdtr", student, SHAPE, anywhere)
refer("stdtrit", inverse(student, special.stdtrit), SHAPE, fraction)
refer("erf", mp.erf, LARGE)
refer("erfc", mp.erfc, LARGE)
refer("erfi", mp.erfi, LARGE)
refer("erfcx", lambda x: mp.exp(x * x) * mp.erfc(x), within(1e150))
refer("erfinv", inverse(mp.erf, special.erfinv))
refer("erfcinv", inverse(mp.erfc, special.erfcinv), fraction)
refer("dawsn", lambda x: mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x), LARGE)
refer("wofz", faddeeva, within(1e9), complex=True)
refer("voigt_profile", voigt, within(1e6), moderate, moderate)
refer("ndtr", mp.ncdf, LARGE)
refer("log_ndtr", log_ndtr, within(1e150))
refer("ndtri", inverse(mp.ncdf, special.ndtri), fraction)
refer("ndtri_exp", inverse(log_ndtr, special.ndtri_exp), within(1e150))
refer("owens_t", owens_t, within(6), within(3))

BESSEL = {"j": mp.besselj, "y": mp.bessely, "i": mp.besseli, "k": mp.besselk}
for _kind, _exact in BESSEL.items():
    refer(f"{_kind}0", lambda x, f=_exact: f(0, x), LARGE)
    refer(f"{_kind}1", lambda x, f=_exact: f(1, x), LARGE)
    refer(f"{_kind}v", _exact, ORDER, POSITIVE)
    refer(f"spherical_{_kind}n", spherical(_exact), DEGREE, POSITIVE)
refer("yn", mp.bessely, DEGREE, POSITIVE)
refer("kn", mp.besselk, DEGREE, POSITIVE)
refer("bessel_i", mp.besseli, one_of(1, 2), LARGE)
refer("hankel1", mp.hankel1, ORDER, POSITIVE)
refer("hankel2", mp.hankel2, ORDER, POSITIVE)
refer("sph_harm_y", mp.spherharm, one_of(2, 3, 5), one_of(-2, 0, 1), moderate, moderate)
refer("i0e", lambda x: mp.besseli(0, x) * mp.exp(-abs(x)))
refer("i1e", lambda x: mp.besseli(1, x) * mp.exp(-abs(x)))
refer("ive", lambda v, x: mp.besseli(v, x) * mp.exp(-x), ORDER, positive)
refer("k0e", lambda x: mp.besselk(0, x) * mp.exp(x), positive)
refer("k1e", lambda x: mp.besselk(1, x) * mp.exp(x), positive)
refer("kve", lambda v, x: mp.besselk(v, x) * mp.exp(x), ORDER, positive)
refer("exp1", mp.e1, POSITIVE)
refer("expi", mp.ei, LARGE)
refer("expn", mp.expint, DEGREE, POSITIVE)
refer("lambertw", mp.lambertw)
refer("ellipk", mp.ellipk)
refer("ellipe", mp.ellipe)
refer("hyp1f1", mp.hyp1f1, one_of(-2, 0.5, 3), one_of(1.5, 4), within(1e6))
refer("hyp2f1", mp.hyp2f1, one_of(-2, 0.5), one_of(0.75, 3.25), one_of(1.625), LARGE)
refer("eval_legendre", lambda n, x: gegenbauer(n, 0.5, x), DEGREE, anywhere)
refer("eval_gegenbauer", gegenbauer, DEGREE, SHAPE, anywhere)
refer(
    "eval_chebyt", lambda n, x: gegenbauer(n, 1, x) - x * gegenbauer(n - 1, 1, x), DEGREE, anywhere
)
refer("eval_hermite", mp.hermite, DEGREE, anywhere)
refer(
    "eval_hermitenorm", lambda n, x: mp.hermite(n, x / mp.sqrt(2)) / 2 ** (n / 2), DEGREE, anywhere
)
refer("eval_laguerre", lambda n, x: laguerre(n, 0, x), DEGREE, anywhere)
refer("eval_genlaguerre", laguerre, DEGREE, SHAPE, anywhere)

#: mpmath takes long over these.
SLOW = """y0 y1 k0 k1 k0e k1e yn kn yv kv kve hankel1 hankel2 eval_gegenbauer eval_genlaguerre
expn binom poch beta betaln stdtr stdtrit owens_t
gammaincc gammainccinv betaincc betaincinv betainccinv voigt_profile"""
for _function in (getattr(special, name) for name in SLOW.split()):
    REFERENCES[_function] = replace(REFERENCES[_function], count=20)
