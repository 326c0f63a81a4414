"""Finite differences, quadrature and interpolation."""

import numpy as np

from support.samples import deprecated, normal, sample

MATRIX = normal((3, 4))


def on_a_grid(r):
    return r.normal(size=(4, 3)), np.cumsum(r.uniform(0.5, 1, size=4))


def table(r):
    """Two of the points lie outside the knots."""
    knots = np.arange(4.0) + r.uniform(-0.1, 0.1, size=4)
    return np.array([1.5, -1.0, 0.4, 4.0, 1.3]), knots, r.normal(size=4)


sample(np.diff, MATRIX, keywords={"n": 2, "axis": 0}, complex=True)
sample(
    np.diff,
    normal((3, 4), None),
    call=lambda a, b: np.diff(a, prepend=b, append=a[:, :1]),
    wrt=(0, 1),
)
sample(np.ediff1d, normal((2, 2), None, 2), wrt=(0, 1, 2))
sample(np.gradient, MATRIX, complex=True)
sample(np.gradient, normal(4, None), keywords={"edge_order": 2}, wrt=(0, 1))
sample(np.gradient, on_a_grid, keywords={"axis": 0, "edge_order": 2}, wrt=(0, 1))
sample(np.gradient, on_a_grid, call=lambda f, x: np.gradient(f, x, 0.5), wrt=(0, 1))
sample(np.trapezoid, on_a_grid, keywords={"axis": 0}, wrt=(0, 1), complex=True)
sample(np.trapezoid, normal(4, None), call=lambda y, h: np.trapezoid(y, dx=h), wrt=(0, 1))
if "trapz" in vars(np):
    sample(np.trapz, normal(4), call=deprecated(np.trapz))

sample(np.interp, table, wrt=(0, 1, 2))
sample(np.interp, table, wrt=(2,), complex=True)
sample(np.interp, table, keywords={"period": 2.7}, wrt=(0, 1, 2))
sample(np.interp, lambda r: (*table(r), 0.5, -0.5), wrt=(0, 1, 2, 3, 4))
sample(np.interp, lambda r: (1.4, [0, 1, 2], [3.0, 1.0, 2.0]), wrt=(0, 2), single=False)
sample(np.unwrap, normal(6, None), call=lambda p, h: np.unwrap(5 * p, period=2 + h), wrt=(0, 1))
