"""`np.polyval` and its kin, and the series of `np.polynomial`."""

import operator

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial, polynomial

from srcdiff.adjoints.polynomials import FAMILIES
from support.matrices import matrices, normal
from support.samples import sample


def check(function, *shapes, call=None, **keywords):
    wrt = tuple(range(len(shapes)))
    sample(function, normal(*shapes), wrt=wrt, complex=True, call=call, keywords=keywords)


def points(r):
    return np.linspace(-1, 1, 6) + r.uniform(-0.1, 0.1, 6), r.normal(size=6), 1 + r.random(6)


check(np.polyval, (4,), (2, 3))
check(np.polyval, (), (), call=lambda a, x: np.polyval([a, 2, a * a], x))
check(np.polyder, (4,), m=2)
check(np.polyint, (3,), (2,), call=lambda p, k: np.polyint(p, 2, k))
for function in (np.polyadd, np.polysub, np.polymul):
    check(function, (2,), (4,))
for function in (polynomial.polyadd, polynomial.polysub, polynomial.polymul):
    check(function, (4,), (2,))
sample(np.polydiv, normal((5,), (3,)), wrt=(0, 1), single=False)
check(np.poly, (3,))
sample(np.poly, matrices((3, 3)))
sample(np.roots, lambda r: (np.array([2.0, -1.0, 3.0, 1.5]),))
sample(np.roots, lambda r: (np.array([1.0, -1.0, -6.0]),))
sample(polynomial.polyroots, lambda r: (np.array([-6.0, -1.0, 1.0]),))
check(polynomial.polyfromroots, (3,))
check(polynomial.polyvalfromroots, (2,), (3,))
sample(np.polyfit, points, wrt=(0, 1, 2), call=lambda x, y, w: np.polyfit(x, y, 2, w=w, cov=True))
sample(np.polyfit, normal((5,), (5, 2)), wrt=(0, 1), keywords={"deg": 1, "full": True})

CUBIC, SERIES = np.poly1d([1.0, -2.0, 0.5, 3.0]), Chebyshev([1.0, -2.0, 0.5], domain=[0, 4])
sample(
    np.poly1d,
    normal((3,), (2,)),
    wrt=(0, 1),
    call=lambda p, x: np.poly1d(p)(x) * np.poly1d(p, True).deriv()(x) + np.poly1d(p).integ().c[0],
    single=False,
)
sample(
    np.poly1d,
    normal((3,), (2,)),
    wrt=(0, 1),
    call=lambda p, q: (1 - 2 * np.poly1d(p) * np.poly1d(q) / q[0] + CUBIC)(0.4) * np.poly1d(p)[2],
    single=False,
)
for method, operation in (("add", operator.add), ("sub", operator.sub), ("mul", operator.mul)):
    sample(
        getattr(np.poly1d, f"__{method}__"),
        normal((2,)),
        call=lambda p, operation=operation: operation(CUBIC, np.poly1d(p))(0.4),
        single=False,
    )
sample(np.poly1d.__call__, normal((3,)), call=lambda x: CUBIC(x), single=False)
sample(Polynomial.__call__, normal((3,)), call=lambda x: SERIES(x), single=False)

for prefix, module in FAMILIES.items():
    named = {name.removeprefix(prefix): function for name, function in vars(module).items()}
    check(named["val"], (2,), (4, 2))
    check(named["vander"], (2,), deg=3)
    check(named["der"], (2, 4), m=2, scl=0.5, axis=1)
    check(named["int"], (3,), k=[1.0], lbnd=0.5)
    sample(named["fit"], normal((6,), (6,)), wrt=(0, 1), keywords={"deg": 2}, single=False)
    # The rest only call `val` again, so one operand shows them to be wired up.
    sample(named["val2d"], normal((2,), (2,), (3, 2)), smooth=False, single=False)
    sample(named["grid2d"], normal((2,), (3,), (3, 2)), smooth=False, single=False)
    sample(named["val3d"], normal((2,), (2,), (2,), (3, 2, 2)), smooth=False, single=False)
    sample(named["grid3d"], normal((2,), (), (3,), (3, 2, 2)), smooth=False, single=False)
sample(polynomial.polyfit, normal((6,), (6,)), wrt=(0, 1), keywords={"deg": [2, 0]}, single=False)
