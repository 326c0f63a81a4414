"""A solution that has no derivative raises at the user's line, in each engine and mode."""

import inspect

import numpy as np
import pytest
from scipy import integrate, optimize, sparse
from scipy.sparse.linalg import LinearOperator, cg, minres

import srcdiff

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
SLOW = pytest.mark.slow


def failed_root(a):
    return optimize.root_scalar(lambda x: x * x + a, x0=1.0, x1=2.0, maxiter=5).root


def failed_minimum(a):
    return optimize.minimize(lambda x: np.cosh(x[0] - a), [9.0], options={"maxiter": 1}).x[0]


def failed_flow(a):
    return integrate.solve_ivp(lambda t, y: a * y**2, (0, 5), [1.0]).y[0, -1]


def failed_iteration(a):
    return cg(sparse.diags_array(a * np.arange(1.0, 9.0)), np.ones(8), maxiter=2)[0][0]


def triple_root(a):
    return optimize.brentq(lambda x: x**3 - (a - 1), -1, 2, maxiter=500)


def dependent_equations(a):
    return optimize.fsolve(lambda x: [x[0] + x[1] - a, 2 * (x[0] + x[1] - a)], [0.5, 0.5])[0]


def jump_for_a_root(a):
    return optimize.brentq(lambda x: 0.1 * x + (1.0 if x > a else -1.0), 0, 3)


def flat_minimum(a):
    return optimize.minimize(lambda x: (x[0] + x[1] - a) ** 2, [0.0, 0.0]).x[0]


def grazing(a):
    def touch(t, y):
        return y[0] - a

    flow = integrate.solve_ivp(lambda t, y: [3 * (t - 1) ** 2], (0, 2), [0.0], events=touch)
    return flow.t_events[0][0]


def moving_jump(a):
    return integrate.quad(lambda x: x if x < a else 0.0, 0, 3)[0]


def moving_switch(a):
    return integrate.solve_ivp(lambda t, y: -y if t < a else y, (0, 2), [1.0]).y[0, -1]


def small_jump_for_a_root(a):
    return optimize.brentq(lambda x: x - 1.002 + (0.01 if x > a else -0.01), 0, 3)


def large_and_no_root(a):
    return optimize.root(lambda x: np.cosh(x - a), np.full(250, 2.0), method="lm").x[0]


def minimax_value(a):
    return optimize.minimize_scalar(lambda x: max((x - a) ** 2, 2 * (x + 1) ** 2)).fun


def held_by_a_kink(a):
    return optimize.minimize_scalar(lambda x: (x - a / 250) ** 2 + abs(x) / 50).x


def sign_as_a_ratio(a):
    return integrate.quad(lambda x: (x - a) / abs(x - a), 0, 2.3)[0]


def switch_where_the_state_is_zero(a):
    flow = integrate.solve_ivp(lambda t, y: -a if y[0] > 0 else -0.3, (0, 2), [1.0], rtol=1e-8)
    return flow.y[0, -1]


def switch_at_an_event(a):
    def empty(t, y):
        return y[0]

    empty.terminal = True
    flow = integrate.solve_ivp(lambda t, y: -a if y[0] > 0 else -0.3, (0, 2), [1.0], events=empty)
    return flow.t[-1]


STATE = {"shift": 1.0}
SHIFTED = LinearOperator((3, 3), lambda x: x * STATE["shift"])


def operator_made_elsewhere(a):
    STATE["shift"] = a
    return cg(SHIFTED, np.full(3, a))[0][0]


def stores_in_a_list(a):
    seen = []

    def excess(x):
        seen.append(a * x)
        return x - a

    return optimize.brentq(excess, 0, 3) + seen[-1]


def stores_in_an_array(a):
    last = np.zeros(1)

    def rates(t, y):
        last[0] = a * y[0]
        return -y

    return integrate.solve_ivp(rates, (0, 1), [a]).y[0, -1] + last[0]


def error_of_an_integral(a):
    return integrate.quad(lambda x: np.sin(a * x), 0, 1)[1]


def covariance(a):
    x = np.arange(4.0)
    return optimize.curve_fit(lambda x, k: k * x, x, a * x**2, [1.0])[1][0, 0]


def inverse_hessian(a):
    return optimize.minimize(lambda x: a * (x[0] - 1) ** 2, [0.0]).hess_inv[0, 0]


QUICK = failed_root, triple_root, stores_in_a_list, error_of_an_integral
OTHERS = failed_minimum, failed_flow, failed_iteration, dependent_equations, jump_for_a_root
OTHERS += flat_minimum, grazing, moving_jump, moving_switch, stores_in_an_array, covariance
OTHERS += inverse_hessian, small_jump_for_a_root, large_and_no_root, minimax_value, held_by_a_kink
OTHERS += sign_as_a_ratio, switch_where_the_state_is_zero, switch_at_an_event
OTHERS += (operator_made_elsewhere,)
WAYS = {
    "reverse": lambda f: srcdiff.grad(f, engine="source")(1.0),
    "forward": lambda f: srcdiff.tangent(f, engine="source")(1.0, 1.0),
    "tape": lambda f: srcdiff.grad(f, engine="tape")(1.0),
}


@pytest.mark.parametrize("way", ["reverse", *(pytest.param(x, marks=SLOW) for x in [*WAYS][1:])])
@pytest.mark.parametrize("f", [*QUICK, *(pytest.param(f, marks=SLOW) for f in OTHERS)])
def test_refused_at_the_users_line(f, way):
    f(1.0)
    with pytest.raises(srcdiff.SrcdiffError) as caught:
        WAYS[way](f)
    lines, first = inspect.getsourcelines(f)
    assert not isinstance(caught.value, srcdiff.InternalError)
    assert first <= caught.value.where.line < first + len(lines)


@SLOW
def test_a_second_order_names_the_users_line():
    def payoff(strike):
        return integrate.quad(lambda x: max(x - strike, 0.0), 0, 3)[0]

    with pytest.raises(srcdiff.UnsupportedError, match="jumps at 1") as caught:
        srcdiff.hvp(payoff, engine="source")(1.0, 1.0)
    assert caught.value.where.line == payoff.__code__.co_firstlineno + 1


@SLOW
def test_the_nearest_miss_of_a_singular_system_is_no_gradient():
    def first(a):
        return minres(a * (3 * np.eye(3) - 1), np.array([1.0, 0.0, -1.0]), rtol=1e-12)[0][0]

    with pytest.raises(srcdiff.UnsupportedError, match="singular"):
        srcdiff.grad(first, engine="source")(1.0)


def test_a_failed_solve_may_be_tried_again():
    def retried(a):
        found = optimize.root_scalar(lambda x: x**3 - a, x0=50.0, x1=60.0, maxiter=2)
        if not found.converged:
            found = optimize.root_scalar(lambda x: x**3 - a, bracket=(0, 3))
        return found.root

    assert srcdiff.grad(retried, engine="source")(8.0) == pytest.approx(1 / 12)


def test_a_callback_has_its_effects_once(capsys):
    def talking(a):
        def excess(x):
            print("at", x)
            return x * x - a

        return optimize.brentq(excess, 0, 3)

    talking(4.0)
    expected = capsys.readouterr().out
    assert srcdiff.grad(talking, engine="source")(4.0) == pytest.approx(0.25)
    assert capsys.readouterr().out == expected
