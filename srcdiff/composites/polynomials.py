"""`np.polyval` and its kin, whose coefficients start with the highest power."""

import warnings

import numpy as np

from srcdiff.errors import UnsupportedError
from srcdiff.ops import declare
from srcdiff.ops.models import StandIn
from srcdiff.rules.registry import composite, no_rule_for, restated
from srcdiff.runtime.arrays import stop_gradient


@composite(np.polyval)
def polyval(p, x):
    x = np.asarray(x)
    y = np.zeros_like(x)
    for coefficient in np.asarray(p):
        y = y * x + coefficient
    return y


class Polynomial(StandIn):
    description = "a `poly1d`"
    __array_ufunc__ = None

    def __init__(self, coefficients):
        #: Unlike NumPy's, these keep their leading zeros, which have derivatives too.
        self.terms = as_vector(coefficients)

    @property
    def coeffs(self):
        return untrimmed(self.terms, 0)

    coef = coefficients = c = coeffs

    def original(self):
        return np.poly1d(stop_gradient(self.terms))

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        no_rule_for(np.poly1d, "this attribute")

    def __call__(self, val):
        return np.polyval(self.terms, val)

    def __getitem__(self, power):
        return self.terms[-1 - power] if 0 <= power < len(self.terms) else 0.0

    def __neg__(self):
        return Polynomial(-self.terms)

    def __add__(self, other):
        return Polynomial(np.polyadd(self.terms, coefficients_of(other)))

    def __sub__(self, other):
        return Polynomial(np.polysub(self.terms, coefficients_of(other)))

    def __radd__(self, other):
        return self + left_operand(other)

    def __rsub__(self, other):
        return -self + left_operand(other)

    def __rmul__(self, other):
        return self * left_operand(other)

    def __mul__(self, other):
        return Polynomial(np.convolve(self.terms, coefficients_of(other)))

    def __truediv__(self, other):
        if isinstance(other, (Polynomial, np.poly1d)) or np.ndim(other) > 0:
            no_rule_for(np.poly1d, "a division by a polynomial")
        if other == 0:
            no_rule_for(np.poly1d, "a division by zero")
        return Polynomial(self.terms / other)

    def unsupported(self, *others):
        no_rule_for(np.poly1d, "this operation")

    __len__ = __iter__ = __pos__ = __pow__ = __rtruediv__ = __setitem__ = __eq__ = unsupported

    def deriv(self, m=1):
        return Polynomial(np.polyder(self.terms, m))

    def integ(self, m=1, k=0):
        return Polynomial(np.polyint(self.terms, m, k))


def left_operand(other):
    if isinstance(other, (np.ndarray, np.generic)):
        no_rule_for(np.poly1d, "NumPy's operators, which take it for an array")
    return other


def coefficients_of(other):
    return (
        other.terms if isinstance(other, Polynomial) else as_vector(getattr(other, "coeffs", other))
    )


def as_vector(coefficients):
    coefficients = np.atleast_1d(coefficients)
    if coefficients.ndim > 1 or len(coefficients) == 0:
        no_rule_for(np.poly1d, "coefficients that are empty, or of several dimensions")
    return coefficients


@composite(np.poly1d)
def poly1d(c_or_r, r=False):
    return Polynomial(np.poly(c_or_r) if r else c_or_r)


@composite(np.poly1d.__call__)
def evaluate(self, val):
    return np.polyval(coefficients_of(self), val)


@composite(np.poly1d.__add__)
def plus(self, other):
    return Polynomial(coefficients_of(self)) + other


@composite(np.poly1d.__sub__)
def minus(self, other):
    return Polynomial(coefficients_of(self)) - other


@composite(np.poly1d.__mul__)
def times(self, other):
    return Polynomial(coefficients_of(self)) * other


declare(np.poly1d.__add__, with_stand_ins=plus)
declare(np.poly1d.__sub__, with_stand_ins=minus)
declare(np.poly1d.__mul__, with_stand_ins=times)


@composite(np.polyder)
def polyder(p, m=1):
    if m < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    p = np.asarray(p)
    for _ in range(int(m)):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@composite(np.polyint)
def polyint(p, m=1, k=None):
    if m < 0:
        raise ValueError("Order of integral must be positive (see polyder)")
    p, constants = np.asarray(p), np.zeros(1) if k is None else np.atleast_1d(k)
    if len(constants) != 1 and len(constants) < m:
        raise ValueError("k must be a scalar or a rank-1 array of length 1 or >m.")
    for step in range(int(m)):
        constant = constants if len(constants) == 1 else constants[step : step + 1]
        p = np.concatenate((p / np.arange(len(p), 0, -1), constant))
    return p


def padded(p, other):
    if np.ndim(p) > 1:
        no_rule_for(np.polyadd, "coefficients of several dimensions")
    p = np.ravel(np.asarray(p))
    return np.concatenate((np.zeros(max(np.size(other) - len(p), 0), p.dtype), p))


@composite(np.polyadd)
def polyadd(a1, a2):
    return padded(a1, a2) + padded(a2, a1)


@composite(np.polysub)
def polysub(a1, a2):
    return padded(a1, a2) - padded(a2, a1)


def untrimmed(coefficients, highest):
    """Coefficients from which NumPy would drop no zero, and with it a derivative."""
    coefficients = as_vector(coefficients)
    if len(coefficients) > 1 and coefficients[highest] == 0:
        raise UnsupportedError(
            "NumPy drops a polynomial's highest coefficient when it is 0, so the length of the "
            "result jumps here.",
            "Multiply polynomials with np.convolve, and add them as arrays of equal length.",
        )
    return coefficients


@composite(np.polymul)
def polymul(a1, a2):
    return np.convolve(untrimmed(a1, 0), untrimmed(a2, 0))


@restated(np.polydiv)
def polydiv(u, v):
    v = as_vector(v) + 0.0
    remainder = as_vector(u) + 0 * v[0]
    quotient = np.zeros(max(len(remainder) - len(v) + 1, 1), remainder.dtype)
    for k in range(len(remainder) - len(v) + 1):
        quotient[k] = remainder[k] / v[0]
        remainder[k : k + len(v)] -= quotient[k] * v
    while len(remainder) > 1 and abs(remainder[0]) <= 1e-8:
        remainder = remainder[1:]
    return quotient, remainder


def from_roots(roots):
    """The monic polynomial with these roots."""
    p = np.zeros(len(roots) + 1, np.result_type(roots))
    p[0] = 1
    for root in roots:
        p[1:] = p[1:] - root * p[:-1]
    return p


@restated(np.poly)
def poly(seq_of_zeros):
    given = np.asarray(seq_of_zeros)
    roots = np.linalg.eigvals(given) if given.ndim == 2 else as_vector(given)
    p = from_roots(roots)
    if np.iscomplexobj(p) and np.all(np.sort(roots) == np.sort(np.conj(roots))):
        return np.real(p)
    return p


def fit(basis, y, rcond, w, full, spares_zeros=False):
    """Weighted least squares, with the columns scaled to length 1 as NumPy scales them."""
    y = np.asarray(y) + 0.0
    if basis.ndim != 2 or len(basis) == 0 or not 1 <= y.ndim <= 2 or len(y) != len(basis):
        raise TypeError("expected a vector x that is not empty, and y of the same length")
    if w is not None:
        w = np.asarray(w)
        if w.ndim != 1 or len(w) != len(y):
            raise TypeError("expected a vector w of the same length as y")
        basis, y = basis * w[:, None], y * (w if y.ndim == 1 else w[:, None])
    scale = np.linalg.norm(basis, axis=0)
    scale = scale + (scale == 0) if spares_zeros else scale
    scaled = basis / scale
    if rcond is None:
        rcond = len(basis) * np.finfo(basis.dtype).eps
    solution, residuals, rank, values = np.linalg.lstsq(scaled, y, rcond)
    if not full and rank != len(scale):
        warnings.warn("The fit may be poorly conditioned", np.exceptions.RankWarning, stacklevel=1)
    return (solution.T / scale).T, [residuals, rank, values, rcond], scaled, scale


@composite(np.polyfit)
def polyfit(x, y, deg, rcond=None, full=False, w=None, cov=False):
    x = np.asarray(x) + 0.0
    # The basis is in double precision, but NumPy's cutoff goes by that of `x`.
    rcond = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    basis = np.vander(x, int(deg) + 1)
    p, report, scaled, scale = fit(basis, y, rcond, w, full)
    if full:
        return (p, *report)
    if not cov:
        return p
    covariance = np.linalg.inv(scaled.T @ scaled) / np.outer(scale, scale)
    freedom = len(basis) - len(scale)
    if cov != "unscaled" and freedom <= 0:
        raise ValueError("the number of data points must exceed order to scale the covariance")
    variance = 1.0 if cov == "unscaled" else report[0] / freedom
    return p, (covariance if p.ndim == 1 else covariance[:, :, None]) * variance
