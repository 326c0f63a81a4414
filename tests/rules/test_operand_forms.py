"""A rule takes whatever its function takes: lists, tuples and ranges, and NumPy's odd cases."""

import math

import numpy as np
import pytest
from scipy import integrate, special, stats
from scipy.spatial import distance

import srcdiff
from support import rule_checks as checks
from support.rule_checks import Point
from support.samples import define

POINT = np.array([0.61, 1.43, 1.07, 0.83])
SCOPE = {"math": math, "special": special, "stats": stats}
SCOPE |= {
    "integrate": integrate,
    "distance": distance,
    "Z": np.array([0, 1 + 1j, 2 + 0.5j, 3 - 1j]),
}
RIGHT = [
    "np.unique_counts(list(x)).values",
    "np.unique_inverse([x[0], 2, x[1]]).values",
    "np.histogramdd(list(x), 2)[1][0]",
    "np.expand_dims(x, [0, 2])",
    "np.correlate(range(6), x)",
    "special.multigammaln(tuple(x), 2)",
    "special.gammainc((2, 3, 4, 5), x)",
    "math.sin(x[0] + 1j * x[1])",
    "stats.multivariate_normal.logpdf(x, Z)",
    "integrate.trapezoid(x * Z, Z)",
]
REFUSED = [
    "np.polyadd(x.reshape(2, 2), [1, 2]).sum()",
    "stats.norm(x[0] + 1j).pdf(0.3)",
    "abs(integrate.trapezoid(x, Z))",
    "abs(integrate.simpson(x, x=Z))",
    "abs(distance.sqeuclidean(x, 2 * x, Z))",
]


def point(expression, engine):
    return Point(define(["x"], [f"return {expression}"], dict(SCOPE)), (POINT,), (0,), engine)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("engine", ["source", "tape"])
@pytest.mark.parametrize("expression", RIGHT)
def test_the_derivative_is_right(expression, engine):
    checks.both_modes(point(expression, engine))


@pytest.mark.parametrize("engine", ["source", "tape"])
@pytest.mark.parametrize("expression", REFUSED)
@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")  # SciPy's own
def test_the_call_is_refused(expression, engine):
    with pytest.raises(srcdiff.SrcdiffError, match="rule for"):
        point(expression, engine).derivative(srcdiff.grad)(POINT)
