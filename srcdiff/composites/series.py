"""The series of `np.polynomial`, whose coefficients start with the lowest degree.

Every family has a recurrence `B[k + 1] = a * B[k] - b * B[k - 1]`, with `B[0] = 1`.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Polynomial, polynomial

from srcdiff.adjoints.polynomials import FAMILIES
from srcdiff.composites.polynomials import fit, from_roots, untrimmed
from srcdiff.rules.registry import composite, restated

#: For each family, `a` and `b` as functions of `k` and `x`.
RECURRENCES = {
    "poly": lambda k, x: (x, 0),
    "cheb": lambda k, x: (min(k + 1, 2) * x, 1),
    "leg": lambda k, x: ((2 * k + 1) / (k + 1) * x, k / (k + 1)),
    "lag": lambda k, x: ((2 * k + 1 - x) / (k + 1), k / (k + 1)),
    "herm": lambda k, x: (2 * x, 2 * k),
    "herme": lambda k, x: (x, k),
}


def lined_up(c, x, tensor):
    """Coefficients whose later axes are separate series, with room for the axes of `x`."""
    c = np.asarray(c) + 0.0
    c = np.ravel(c) if c.ndim == 0 else c
    return np.reshape(c, c.shape + (1,) * x.ndim) if tensor and c.ndim > 1 else c


def horner(x, c, tensor=True):
    x = np.asarray(x)
    c = lined_up(c, x, tensor)
    total = c[-1] + x * 0
    for k in range(len(c) - 2, -1, -1):
        total = c[k] + total * x
    return total


def define_family(module, prefix, recurrence):
    def clenshaw(x, c, tensor=True):
        x = np.asarray(x)
        c = lined_up(c, x, tensor)
        total = c[-1] + np.zeros_like(x)
        later = np.zeros_like(total)
        for k in range(len(c) - 2, -1, -1):
            total, later = (
                c[k] + recurrence(k, x)[0] * total - recurrence(k + 1, x)[1] * later,
                total,
            )
        return total

    val = horner if module is polynomial else clenshaw

    def vander(x, deg):
        x = np.atleast_1d(np.asarray(x)) + 0.0
        basis = np.ones((deg + 1, *x.shape), x.dtype)
        for k in range(deg):
            a, b = recurrence(k, x)
            basis[k + 1] = a * basis[k] - b * basis[k - 1] if k else a
        return np.moveaxis(basis, 0, -1)

    def least_squares(x, y, deg, rcond=None, full=False, w=None):
        if np.ndim(deg) == 0:
            c, report, _, _ = fit(vander(x, deg), y, rcond, w, full, True)
        else:
            chosen, report, _, _ = fit(
                vander(x, max(deg))[:, np.sort(deg)], y, rcond, w, full, True
            )
            c = np.zeros((max(deg) + 1, *chosen.shape[1:]), chosen.dtype)
            c[np.sort(deg)] = chosen
        return (c, report) if full else c

    definitions: dict[str, Callable[..., object]] = {
        "val": val,
        "val2d": lambda x, y, c: val(y, val(x, c), False),
        "val3d": lambda x, y, z, c: val(z, val(y, val(x, c), False), False),
        "grid2d": lambda x, y, c: val(y, val(x, c)),
        "grid3d": lambda x, y, z, c: val(z, val(y, val(x, c))),
        "vander": vander,
        "fit": least_squares,
    }
    for suffix, definition in definitions.items():
        is_numpys_own = definition is horner or definition is least_squares
        (composite if is_numpys_own else restated)(getattr(module, prefix + suffix))(definition)


for prefix, module in FAMILIES.items():
    define_family(module, prefix, RECURRENCES[prefix])


@composite(Polynomial.__call__)
def evaluate(self, arg):
    """Every family's class inherits this method."""
    offset, scale = self.mapparms()
    return self._val(offset + scale * np.asarray(arg), self.coef)


@composite(polynomial.polyadd)
def polyadd(c1, c2):
    return untrimmed(np.polyadd(untrimmed(c1, -1)[::-1], untrimmed(c2, -1)[::-1])[::-1], -1)


@composite(polynomial.polysub)
def polysub(c1, c2):
    return polyadd(c1, -np.asarray(c2))


@composite(polynomial.polymul)
def polymul(c1, c2):
    return untrimmed(np.convolve(untrimmed(c1, -1), untrimmed(c2, -1)), -1)


@restated(polynomial.polyfromroots)
def polyfromroots(roots):
    roots = np.asarray(roots)
    return from_roots(roots.astype(np.result_type(roots, np.float64)))[::-1]


@composite(polynomial.polyvalfromroots)
def polyvalfromroots(x, r, tensor=True):
    x, r = np.asarray(x), np.atleast_1d(np.asarray(r))
    return np.prod(x - (np.reshape(r, r.shape + (1,) * x.ndim) if tensor else r), axis=0)
