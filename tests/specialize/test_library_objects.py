"""A library's object that is made from active values keeps their derivatives, or is refused."""

import numpy as np
import pytest
from scipy import interpolate, sparse, stats

import srcdiff
from support import rule_checks as checks
from support.rule_checks import Point
from support.samples import define

pytestmark = pytest.mark.filterwarnings(
    "ignore:the matrix subclass", "ignore:`kronsum` is switching to the sparse array interface"
)

POINT = np.array([0.61, 1.43, 1.07, 0.83])
SCOPE = {"interpolate": interpolate, "sparse": sparse, "stats": stats}
REFUSED = [
    "interpolate.UnivariateSpline(np.arange(4), x)(1.5)",
    "sparse.kronsum(x.reshape(2, 2), np.eye(2)).sum()",
    "np.matrix(x)[0, 1]",
    "np.bmat([[x.reshape(2, 2)]]).sum()",
    "x.view(np.matrix).sum()",
    "np.asarray(np.poly1d(x * 2))[0]",
    "np.polyder(np.poly1d(x * 2))(0.5)",
    "(x[0] * np.poly1d(x))[0]",
    "(np.poly1d(x) ** 2)(0.5)",
    "(sparse.csr_array(x[None]) > 1).sum() * x[0]",
    "(sparse.csr_matrix(x).todense() == 1).sum() * x[0]",
]


def function_of(expression):
    return define(["x"], [f"return {expression}"], dict(SCOPE))


@pytest.mark.parametrize("engine", ["source", "tape"])
@pytest.mark.parametrize("expression", REFUSED)
def test_what_has_no_rule_is_no_silent_zero(expression, engine):
    function = function_of(expression)
    with pytest.raises(srcdiff.SrcdiffError, match=r"no .*rule|cannot hold"):
        srcdiff.grad(function, engine=engine)(POINT)
    with pytest.raises(srcdiff.SrcdiffError, match=r"no .*rule|cannot hold"):
        srcdiff.tangent(function, engine=engine)(POINT, POINT)


def test_a_constant_makes_such_an_object():
    def scaled(x):
        curve = interpolate.PchipInterpolator(np.arange(4), srcdiff.stop_gradient(x))
        return x[0] * curve(1.0)

    np.testing.assert_allclose(srcdiff.grad(scaled)(POINT), [POINT[1], 0, 0, 0])


def test_the_advice_for_a_method_names_no_decorator():
    with pytest.raises(srcdiff.SrcdiffError, match=r"`\.hex\(\)` has no") as caught:
        srcdiff.grad(function_of("float.fromhex(x[0].hex())"))(POINT)
    assert "@" not in caught.value.advice


@pytest.mark.parametrize("engine", ["source", "tape"])
@pytest.mark.parametrize(
    ("made", "used"),
    [
        ("sparse.csr_array((b, np.arange(4), np.arange(5)))", "kept.sum()"),
        ("interpolate.BSpline(np.arange(6.0), b, 1)", "kept(2.3)"),
        ("stats.norm(b)", "kept.pdf(0.5).sum()"),
        ("np.broadcast(b, 1)", "next(kept)[0]"),
        ("np.broadcast(b, 1)", "sum(first for first, _ in kept)"),
    ],
)
def test_a_store_into_an_array_that_an_object_keeps_is_not_missed(made, used, engine):
    lines = ["b = np.ones(4)", f"kept = {made}", "b *= x", f"return {used}"]
    function = define(["x"], lines, dict(SCOPE))
    if engine == "tape" or "broadcast" in made:
        with pytest.raises(srcdiff.SrcdiffError):
            srcdiff.grad(function, engine=engine)(POINT)
    else:
        checks.both_modes(Point(function, (POINT,), (0,)))
