"""Composites that take their value from the library, and those that once were another function."""

import math
import re
import statistics

import numpy as np
import pytest
from scipy import interpolate, linalg, ndimage, signal, sparse, stats
from scipy.spatial import distance

import srcdiff
from srcdiff.ops.records import record_of
from srcdiff.rules.registry import RULES
from support import rule_checks as checks
from support.rule_checks import Point
from support.samples import all_samples, define

RANDOM = np.random.default_rng(0)
X, M = np.array([0.3, 1.2, 0.7, 2.1]), RANDOM.normal(size=(3, 4))
SCOPE = {"M": M, "math": math, "statistics": statistics, "distance": distance, "stats": stats}
SCOPE |= {
    each.__name__.split(".")[1]: each for each in (interpolate, linalg, ndimage, signal, sparse)
}
ENGINES = pytest.mark.parametrize("engine", ["source", "tape"])
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def function(text):
    *lines, result = text.split("; ")
    return define(["x"], [*lines, f"return {result}"], SCOPE)


@ENGINES
@pytest.mark.parametrize(
    "text",
    [
        "np.gradient(x * np.array([1, np.nan, 1, 1]))",
        "stats.t.ppf(x * np.array([0, 0.5, 1, 0.1]), 3.0)",
        "stats.geom.logsf(400, x / 2.2)",
        "stats.zscore(x[:3] * 0 + 0.1)",
        "statistics.fmean([x[0] * 1e20, x[1], -x[0] * 1e20])",
        "ndimage.gaussian_filter(M * x, (1.0, 2.0))",
    ],
)
def test_the_value_is_the_librarys_to_the_bit(text, engine):
    f = function(text)
    np.testing.assert_array_equal(srcdiff.vjp(f, engine=engine)(X)[0], f(X), strict=True)


@ENGINES
@pytest.mark.parametrize(
    "text",
    [
        "distance.cdist(M * x, M[::-1], distance.minkowski, p=1)",
        "distance.minkowski(x, M[1], np.inf, np.array([0, 1.0, 0.5, 0]))",
        "interpolate.interp1d([0, 1, 1, 2.0], x)(np.array([0.5, 1.5]))",
        "y = x * x; s = interpolate.make_interp_spline([0, 1, 2, 4], y, 1); y[0] *= 3; s(0.5)",
        "np.poly1d(x - np.array([0.3, 0, 0, 0]))(2.0)",
        "ndimage.rotate(M[:1] * x, 30.0, order=1)",
        "d = x * x; m = sparse.spdiags(d, 0, 4, 4); d[0] *= 10; m @ x",
        "d = x * x; m = sparse.dia_array((d, 0), shape=(4, 4)); m *= 2; m.setdiag(x[:2]); d",
        "d = x * x; m = sparse.dia_array(sparse.spdiags(d, 0, 4, 4)).real; d[0] *= 10; m @ x",
        "d = x * x; m = sparse.csr_array((d, [0, 1, 2, 3], [0, 4]), dtype=float); d[0] = 1; m @ x",
        "m = sparse.csr_array(M * x); n = sparse.coo_array(m); m *= 2; n @ x",
    ],
)
def test_the_slope_is_of_the_librarys_function(text, engine):
    checks.both_modes(Point(function(text), (X,), (0,), engine))


@ENGINES
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("math.dist(x * 1e-200, [0, 0, 0, 0])", "out of range"),
        ("interpolate.interp1d([0, 1, 1, 2.0], x)(1.0)", "repeated node"),
        ("np.poly1d(x - 0.3).coeffs[0]", "highest coefficient"),
        ("sparse.csr_array(np.diag(x)).power(-1).toarray()", "may not store"),
        ("sparse.csr_array(np.diag(x)) @ np.array([np.inf, 1, 1, 1])", "may not store"),
        ("x * len(str(sparse.csr_array(np.diag(x))))", "the text of"),
        ("np.var(x, where=[2, 1, 0, 1])", "other than 0 and 1"),
        ("np.std(x, where=[2, 1, 0, 1])", "other than 0 and 1"),
    ],
)
def test_where_it_would_be_another_function_it_is_refused(text, message, engine):
    with pytest.raises(srcdiff.SrcdiffError, match=message):
        srcdiff.jacobian(function(text), engine=engine)(X)


@ENGINES
@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("interpolate.interp1d([0, 1, 2], x)(1.5)", ValueError),
        ("stats.multivariate_normal.logpdf(x[:2], x[2:], 1e-13 * np.eye(2) + 1)", ValueError),
        ("ndimage.gaussian_filter(M * x, (1.0, 2.0, 3.0))", RuntimeError),
        ("distance.cdist(M * x, M, 'euclidean', p=1)", TypeError),
        # Before 1.18, SciPy drops the zero, which is refused.
        ("signal.lfilter_zi(x, np.array([0, 1, 0.5]))", (ValueError, srcdiff.SrcdiffError)),
    ],
)
def test_what_the_library_rejects_is_rejected(text, error, engine):
    with pytest.raises(error):
        srcdiff.vjp(function(text), engine=engine)(X)


@ENGINES
@pytest.mark.parametrize(
    "made",
    [
        "np.poly1d(x)",
        "sparse.csr_matrix((x, ([0, 1, 1, 0], [1, 0, 2, 1])))",
        "sparse.coo_matrix((x, ([0, 1, 1, 0], [1, 0, 2, 1]))).todense()",
    ],
)
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # of np.matrix
def test_the_text_of_a_stand_in_is_the_librarys(made, engine, capsys):
    f = function(f"p = {made}; print(p, repr(p), f'{{p}}', [p], format(p)); np.sum(x)")
    f(X)
    want = capsys.readouterr().out
    srcdiff.grad(f, engine=engine)(X)
    assert capsys.readouterr().out == want


def test_a_call_whose_value_nothing_reads_is_dropped():
    f = function("np.sum(stats.laplace.logpdf(M, x))")
    assert ".logpdf(" in srcdiff.source(srcdiff.value_and_grad(f), X).split("# Grad of")[0]
    assert ".logpdf(" not in srcdiff.source(srcdiff.grad(f), X).split("# Grad of")[0]


CURVED = (
    "s = interpolate.CubicSpline(np.arange(4), x); np.sum(s(np.gradient(x)) * stats.t.logcdf(x, 3))"
)


@pytest.mark.parametrize("text", [CURVED, "stats.dirichlet.logpdf(x / np.sum(x), x)"])
def test_an_exported_module_calls_the_library(text):
    derivative, module = srcdiff.value_and_grad(function(text)), {}
    exec(srcdiff.export(derivative, X), module)
    np.testing.assert_equal(module[derivative.__name__](X), derivative(X))


@pytest.mark.slow
def test_a_kernel_keeps_a_formula_that_compiles():
    f = function("sum(stats.t.logcdf(each, 3) ** 2 for each in np.gradient(x))")
    derivative = srcdiff.value_and_grad(f, jit=True)
    assert not re.search(r"in_python\(call_(?!raise)", srcdiff.source(derivative, X))
    assert derivative(X)[0] == pytest.approx(f(X))


def restated_samples():
    samples = all_samples()
    RULES.load()
    families = ("scipy_interpolate", "scipy_spatial", "scipy_stats.cdf", "scipy_stats.pmf")
    chosen = [
        s for s in samples if record_of(s.function).is_restated or s.name.startswith(families)
    ]
    chosen = [s for s in chosen if s.smooth and s.function in RULES.composites]
    return {RULES.composites[s.function].__code__: s for s in reversed(chosen)}


@pytest.mark.slow
@pytest.mark.parametrize("sample", restated_samples().values(), ids=lambda sample: sample.name)
def test_second_order(sample):
    checks.second_order(Point.of(sample))
