"""A derivative that the function calls is inlined, and what it assumes stays guarded."""

import numpy as np
import pytest

import srcdiff
from support.exports import exported

X = np.array([0.7, 0.4])
CENTRE = np.array([2.0, -1.0])


def potential(x, w):
    return w[0] / np.linalg.norm(x - CENTRE) + w[1] * np.sum(x**4)


def field(x, w):
    return -w[0] * (x - CENTRE) / np.linalg.norm(x - CENTRE) ** 3 + 4 * w[1] * x**3


def fall(w, force):
    x = np.array([0.5, 1.0])
    for _ in range(5):
        x = x - 0.1 * force(x, w)
    return x[0] * x[1]


@pytest.mark.parametrize("jit", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_nothing_is_bound_at_run_time(jit):
    pytest.importorskip("numba" if jit else "numpy")
    force, gradient = srcdiff.grad(potential), srcdiff.grad(fall, jit=jit)
    np.testing.assert_allclose(gradient(X, force), srcdiff.grad(fall)(X, field))
    np.testing.assert_allclose(srcdiff.tangent(fall, jit=jit)(X, force, X), gradient(X, force) @ X)
    assert "bind(" not in srcdiff.source(gradient, X, force)


def test_second_order():
    got = srcdiff.hessian(fall)(X, srcdiff.grad(potential))
    np.testing.assert_allclose(got, srcdiff.hessian(fall)(X, field))


def test_another_function_or_option_gets_another_version():
    def scaled(k):
        return lambda x, w: k * np.sum(w * w * x**3)

    gradient = srcdiff.grad(fall)
    for force, same in (
        (srcdiff.grad(scaled(1.0)), lambda x, w: 3 * w * w * x**2),
        (srcdiff.grad(scaled(2.0)), lambda x, w: 6 * w * w * x**2),
        (srcdiff.grad(scaled(2.0), wrt=1), lambda x, w: 4 * w * x**3),
        (srcdiff.grad(lambda x, w: np.sum(w * x)), lambda x, w: w),
    ):
        np.testing.assert_allclose(gradient(X, force), gradient(X, same))


def test_a_global_that_changes_between_calls(monkeypatch):
    force, gradient = srcdiff.grad(potential), srcdiff.grad(fall)
    for centre in (CENTRE, CENTRE + 1, 3.0):
        monkeypatch.setitem(globals(), "CENTRE", centre)
        np.testing.assert_allclose(gradient(X, force), gradient(X, field))


def test_a_global_that_the_function_sets(monkeypatch):
    def moving(w, force):
        global CENTRE
        CENTRE = 3 * w
        return fall(w, force)

    monkeypatch.setitem(globals(), "CENTRE", CENTRE)
    gradient = srcdiff.grad(moving)
    np.testing.assert_allclose(gradient(X, srcdiff.grad(potential)), gradient(X, field))


def own_slope(x):
    return x**3 if x > 1 else x * SLOPE(x + 1)


SLOPE = srcdiff.grad(own_slope)


def test_a_function_that_calls_its_own_derivative():
    assert SLOPE(0.5) == pytest.approx(3 * 1.5**2 + 0.5 * 6 * 1.5)


def test_export():
    force = srcdiff.grad(potential)
    standalone = exported(srcdiff.grad(lambda w: fall(w, force)), X)
    np.testing.assert_allclose(standalone(X), srcdiff.grad(fall)(X, field))


def made_from_a_global(w):
    return fall(w, srcdiff.grad(potential))


def made_from_a_closure(w):
    return fall(w, lambda x, _: srcdiff.grad(lambda y: potential(y, w))(x))


def made_by_a_decorator(w):
    @srcdiff.value_and_grad
    def both(x):
        return potential(x, w)

    return fall(w, lambda x, _: both(x)[1])


def made_from_tangents(w):
    def force(x, w):
        along = srcdiff.tangent(potential, wrt=(0,))
        return np.array([along(x, w, np.array([1.0, 0.0])), along(x, w, np.array([0.0, 1.0]))])

    return fall(w, force)


@pytest.mark.parametrize(
    "f", [made_from_a_global, made_from_a_closure, made_by_a_decorator, made_from_tangents]
)
def test_one_that_is_made_on_the_spot_is_inlined_too(f):
    gradient, want = srcdiff.grad(f), srcdiff.grad(fall)(X, field)
    np.testing.assert_allclose(gradient(X), want)
    np.testing.assert_allclose(srcdiff.tangent(f)(X, X), want @ X)
    np.testing.assert_allclose(exported(gradient, X)(X), want)


def test_perturbations_are_not_confused():
    def f(x):
        return x * srcdiff.grad(lambda y: x + y)(x)

    def g(x):
        return x * srcdiff.grad(lambda y: x * y * y)(x)

    assert (srcdiff.grad(f)(3.0), srcdiff.grad(g)(3.0)) == (1.0, 54.0)


def test_one_made_on_the_spot_keeps_rules_and_stops():
    def cube(x):
        return x**3

    @srcdiff.adjoint(cube)
    def _(y, x):
        srcdiff.d[x] = 10 * x * srcdiff.d[y]

    def f(x):
        return srcdiff.grad(lambda y: cube(y) + y * srcdiff.stop_gradient(y * x))(2.0) * x

    assert srcdiff.value_and_grad(f)(3.0) == (78.0, 26.0)


def test_one_that_is_more_than_called_is_built():
    calls = []

    def noted(y):
        calls.append(1)
        return y**3

    def f(x):
        slope = srcdiff.grad(noted)
        return slope(x) * len(slope.__name__) + srcdiff.grad(srcdiff.grad(lambda y: y**4))(x)

    assert srcdiff.grad(f)(2.0) == 12.0 * len("grad_noted") + 48.0
    assert calls == [1]


def stops_a_product(x, a):
    return np.sum(x**2 * srcdiff.stop_gradient(a * a))


def stops_a_list(x, a):
    first, second = srcdiff.stop_gradient([a, 1.0 * a])
    return np.sum(x**2 * first * second)


def stops_a_dict(x, a):
    held = {}
    for name in sorted(["first", "second"], key=len):
        held[name] = 1.0 * a
    held = srcdiff.stop_gradient(held)
    return np.sum(x**2 * held["first"] * held["second"])


@srcdiff.non_differentiable
def squared_constant(a):
    return a * a


def calls_a_constant(x, a):
    return np.sum(x**2 * squared_constant(a))


@pytest.mark.parametrize("engine", ["source", "tape"])
@pytest.mark.parametrize("f", [stops_a_product, stops_a_list, stops_a_dict, calls_a_constant])
def test_a_stop_holds_for_what_only_the_outer_order_varies(f, engine):
    x, a, inner = np.array([1.0, 2.0]), np.array([3.0, 4.0]), srcdiff.grad(f, engine=engine)

    def outer(a):
        return np.sum(inner(x, a) * a)

    np.testing.assert_allclose(srcdiff.grad(outer, engine=engine)(a), 2 * x * a * a)
    np.testing.assert_array_equal(srcdiff.tangent(inner, wrt=1, engine=engine)(x, a, a), [0, 0])


def test_a_stop_holds_at_third_order():
    def f(x, a, b):
        return x * b * a * srcdiff.stop_gradient(a * x)

    third = srcdiff.grad(srcdiff.grad(srcdiff.grad(f), wrt=2), wrt=1)
    assert third(2.0, 3.0, 1.0) == 6.0
