"""A solver under `implicit` has the derivatives of its equation's root."""

import pickle

import numpy as np
import pytest
from scipy.optimize import brentq, fsolve
from scipy.sparse.linalg import gmres

import srcdiff
from srcdiff import d, grad, implicit

MATRIX = np.array([[3.0, 1.0], [-1.0, 2.0]])
SLOW = pytest.mark.slow


def cubic(x, a):
    return x**3 + x - a


@implicit(cubic)
def bisected(a):
    low, high = 0.0, 5.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (low, middle) if cubic(middle, a) > 0 else (middle, high)
    return middle


@implicit(lambda x, guess, a: cubic(x, a))
def newton(x, a):
    while abs(cubic(x, a)) > 1e-14:
        x = x - cubic(x, a) / (3 * x * x + 1)
    return x


def from_the_answer(a):
    return newton(a / 2, a=a)


def in_a_closure(a):
    @implicit(lambda x: cubic(x, a))
    def solve():
        return brentq(lambda x: cubic(x, a), 0, 5, xtol=1e-15)

    return solve()


class Model:
    def __init__(self, a):
        self.a = a

    @implicit(lambda x, self: cubic(x, self.a))
    def solve(self):
        return brentq(cubic, 0, 5, (self.a,), xtol=1e-15)


def by_a_method(a):
    return Model(a).solve()


SOLVERS = [bisected, from_the_answer, in_a_closure, by_a_method]


@pytest.mark.parametrize("engine", ["auto", "tape"])
@pytest.mark.parametrize("f", SOLVERS)
def test_both_modes(f, engine):
    value, slope = srcdiff.value_and_grad(f, engine=engine)(2.0)
    assert value == f(2.0) and slope == pytest.approx(1 / 4, rel=1e-12)
    assert srcdiff.tangent(f, engine=engine)(2.0, 1.0) == pytest.approx(1 / 4, rel=1e-12)


@pytest.mark.parametrize("engine", [pytest.param("auto", marks=SLOW), "tape"])
@pytest.mark.parametrize("f", SOLVERS)
def test_second_order(f, engine):
    assert srcdiff.hessian(f, engine=engine)(2.0) == pytest.approx(-6 / 64, rel=1e-12)
    assert grad(grad(f, engine=engine), engine=engine)(2.0) == pytest.approx(-6 / 64, rel=1e-12)


@pytest.mark.parametrize("engine", [pytest.param("source", marks=SLOW), "tape"])
def test_third_order(engine):
    third = grad(grad(grad(bisected, engine=engine), engine=engine), engine=engine)
    assert third(2.0) == pytest.approx(3 * 6**2 / 4**5 - 6 / 4**4, rel=1e-12)


def test_directly_under_a_tape():
    with srcdiff.Tape() as tape:
        root = in_a_closure(a := tape.watch(2.0))
    assert tape.gradient(root, a) == pytest.approx(1 / 4, rel=1e-12)


def system(x, b):
    return MATRIX @ x + x**3 - b


@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.parametrize("solve", [None, lambda operator, b: gmres(operator, b, rtol=1e-13)])
def test_array_solution(solve, mode):
    solver = implicit(system, solve=solve)(lambda b: fsolve(system, np.zeros(2), (b,), xtol=1e-13))
    found = srcdiff.jacobian(solver, mode=mode)(np.array([5.0, 2.0]))
    np.testing.assert_allclose(found, np.linalg.inv(MATRIX + 3 * np.eye(2)), rtol=1e-10)


def test_the_solver_runs_once_and_a_plain_call_skips_the_residual():
    calls = []

    @implicit(lambda x, a: x * x - a)
    def root(a):
        calls.append(a)
        return a**0.5

    assert grad(root)(4.0) == 0.25 and calls == [4.0]
    assert implicit(lambda x, a: 1 / 0)(abs)(-3) == 3


def test_pickles():
    assert pickle.loads(pickle.dumps(grad(bisected)))(2.0) == pytest.approx(1 / 4)


def halved_in_place(a):
    a /= 2
    return a


@pytest.mark.parametrize(
    ("solver", "message"),
    [
        (implicit(lambda x, a: x**3 - (a - 1))(lambda a: np.cbrt(a - 1)), "Jacobian is singular"),
        (implicit(lambda x, a: np.sum(x - a))(lambda a: a), "2 entries, and its residual has 1"),
        (implicit(lambda x, a: x - a)(lambda a: (a, True)), "must return a real number or array"),
        (implicit(lambda x, a: 2 * x - a)(halved_in_place), "writes to an argument"),
        (implicit(lambda x, a: x - a, solve=lambda _, b: (b, 7))(lambda a: a), "with status 7"),
    ],
)
def test_refusals(solver, message):
    with pytest.raises(srcdiff.SrcdiffError, match=f"(?s)test_implicit.py.*{message}"):
        grad(lambda a: np.sum(solver(a)))(np.ones(2))


def test_takes_only_functions():
    with pytest.raises(srcdiff.ArgumentError, match="takes functions"):
        implicit(cubic, solve="gmres")


def cube(x):
    return x**3


@implicit(lambda x, a: cube(x) + x - a)
def root_of_a_helper(a):
    return brentq(cubic, 0.0, 5.0, (a,), xtol=1e-14)


@pytest.mark.parametrize("engine", ["auto", "tape"])
def test_jacobian_follows_local_rules(engine):
    """The true slope of the cube is 3 at the root. Each registry has another, in one mode only."""
    backward, forward = srcdiff.Registry(), srcdiff.Registry()

    @backward.adjoint(cube)
    def dcube(y, x):
        d[x] = 7 * x * d[y]

    @forward.tangent_(cube)
    def tcube(y, x):
        d[y] = 4 * x * d[x]

    assert grad(root_of_a_helper, rules=backward, engine=engine)(2.0) == pytest.approx(1 / 8)
    push = srcdiff.tangent(root_of_a_helper, rules=forward, engine=engine)
    assert push(2.0, 1.0) == pytest.approx(1 / 5)
    assert grad(root_of_a_helper, engine=engine)(2.0) == pytest.approx(1 / 4)
    curvature = srcdiff.hessian(root_of_a_helper, rules=srcdiff.Registry(), engine=engine)
    assert curvature(2.0) == pytest.approx(-6 / 4**3)
