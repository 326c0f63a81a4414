"""A search is refused at its test, and whatever is right along the path taken stays right."""

import pytest

import srcdiff
from srcdiff import grad
from support import searches
from support.searches import LOOKALIKES, SEARCHES

A = 2.137
MISSED_BY_THE_TAPE = [
    searches.finer_grids,
    searches.count_below,
    searches.limit_set_by_its_start,
]
REFUSAL = r"(?s)searches.py:\d+.*This test steers a search.*@srcdiff.implicit\(residual\)"


def slope(f):
    return pytest.approx((f(A + 1e-5) - f(A - 1e-5)) / 2e-5, rel=1e-6)


@pytest.mark.parametrize("f", [*SEARCHES, *MISSED_BY_THE_TAPE])
def test_search_is_refused(f):
    with pytest.raises(srcdiff.UnsupportedError, match=REFUSAL):
        grad(f)(A)


@pytest.mark.parametrize("f", LOOKALIKES)
def test_lookalike_is_right(f):
    assert grad(f)(A) == slope(f)


@pytest.mark.slow
@pytest.mark.parametrize("f", LOOKALIKES)
def test_lookalike_is_right_in_forward_mode(f):
    assert srcdiff.tangent(f)(A, 1.0) == slope(f)


@pytest.mark.parametrize("f", [searches.fixed_bracket, searches.in_a_comprehension])
@pytest.mark.parametrize(
    "compile_",
    [
        lambda f: srcdiff.export(grad(f), A),
        lambda f: srcdiff.source(srcdiff.tangent(f, optimize=False), A),
        lambda f: grad(f, jit=True)(A),
    ],
)
def test_refusal_comes_at_compile_time(compile_, f):
    with pytest.raises(srcdiff.UnsupportedError, match=r"if function\(middle\) > 0:"):
        compile_(f)


@pytest.mark.parametrize(
    "f",
    [
        searches.two_newton_steps,
        searches.newton_loop,
        searches.stopped_answer,
        searches.many_fixed_point_steps,
    ],
)
def test_second_order_is_right(f):
    assert srcdiff.hessian(f)(A) == slope(grad(f))


@pytest.mark.parametrize("f", [searches.newton_step, searches.value_of_a_minimum])
def test_second_order_is_refused_where_only_the_first_is_right(f):
    with pytest.raises(srcdiff.UnsupportedError, match=REFUSAL):
        srcdiff.hessian(f)(A)


def test_stopping_a_constant_leaves_no_trace():
    def f(x, c):
        scale = srcdiff.stop_gradient(2 * c)
        return scale * x * x

    text = srcdiff.source(grad(f), 1.0, 2.0)
    assert "scale = 2 * c\n" in text


def test_recursion_that_never_ends_fails():
    with pytest.raises(RecursionError):
        grad(lambda a: a * round(searches.descend(lambda x: x - a, 0.0, 5.0, -1)))(A)
