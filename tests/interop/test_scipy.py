"""SciPy's solvers, driven by srcdiff's derivatives."""

import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, optimize
from scipy.linalg import expm
from scipy.sparse.linalg import LinearOperator

import srcdiff
from srcdiff.interop.scipy import curve_fit_jac, objective, ode_jac

TIMES = np.linspace(0.0, 4.0, 30)
FINE = {"rtol": 1e-8, "atol": 1e-10}


def rosenbrock(x, steepness=100.0):
    total = 0.0
    for i in range(len(x) - 1):
        total += steepness * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2
    return total


def decay(t, amplitude, rate, offset):
    return amplitude * np.exp(-rate * t) + offset


def robertson(t, y, fast):
    slow, back = 0.04 * y[0], 1e4 * y[1] * y[2]
    return [back - slow, slow - back - fast * y[1] ** 2, fast * y[1] ** 2]


@pytest.mark.parametrize(("method", "hessp"), [("L-BFGS-B", False), ("trust-ncg", True)])
def test_minimize(method, hessp):
    keywords = objective(rosenbrock, hessp=hessp)
    found = optimize.minimize(**keywords, x0=[-1, 1, 0, 2], args=(10.0,), method=method, tol=1e-12)
    np.testing.assert_allclose(found.x, 1.0, atol=1e-5)


def test_objective_matches_scipys_own_derivatives():
    keywords, x, v = objective(rosenbrock, hessp=True), np.array([0.5, -1.0, 2.0]), np.arange(3.0)
    np.testing.assert_allclose(keywords["fun"](x)[1], optimize.rosen_der(x))
    np.testing.assert_allclose(keywords["hessp"](x, v), optimize.rosen_hess_prod(x, v))


def test_least_squares():
    observed = decay(TIMES, 2.0, 1.3, 0.5)

    def residuals(p):
        return decay(TIMES, p[0], p[1], p[2]) - observed

    found = optimize.least_squares(residuals, [1.0, 1.0, 0.0], jac=srcdiff.jacobian(residuals))
    np.testing.assert_allclose(found.x, [2.0, 1.3, 0.5], rtol=1e-6)


@pytest.mark.parametrize("method", ["lm", "trf"])
def test_curve_fit(method):
    observed = decay(TIMES, 2.0, 1.3, 0.5)
    found, _ = optimize.curve_fit(decay, TIMES, observed, jac=curve_fit_jac(decay), method=method)
    np.testing.assert_allclose(found, [2.0, 1.3, 0.5], rtol=1e-6)


def test_curve_fit_jac_takes_any_number_of_parameters():
    def polynomial(x, *coefficients):
        return sum(c * x**power for power, c in enumerate(coefficients))

    jac = curve_fit_jac(polynomial)
    for count in (1, 3):
        expected = np.vander(TIMES, count, increasing=True)
        np.testing.assert_allclose(jac(TIMES, *[1.0] * count), expected)


@pytest.mark.parametrize("method", ["Radau", "BDF", "LSODA"])
def test_stiff_solve_ivp(method):
    found = integrate.solve_ivp(
        robertson,
        (0, 40),
        [1, 0, 0],
        method,
        args=(3e7,),
        jac=ode_jac(robertson),
        rtol=1e-7,
        atol=1e-11,
    )
    assert found.njev > 0
    np.testing.assert_allclose(found.y[:, -1], [0.7158271, 9.185535e-6, 0.2841637], rtol=1e-5)


@pytest.mark.parametrize(
    ("rhs", "expected"),
    [
        (lambda t, y: np.array([y[1], -t * y[0]]), [[0, 1], [-2, 0]]),
        (lambda t, y: (y[0] * y[1], 1), [[4, 3], [0, 0]]),
        (lambda t, y: [0, y[0] * y[1]], [[0, 0], [4, 3]]),
        (lambda t, y: -(y[0] ** 2), [[-6]]),
    ],
)
def test_ode_jac_takes_what_solve_ivp_does(rhs, expected):
    y = np.array([3.0, 4.0])[: len(expected)]
    np.testing.assert_array_equal(ode_jac(rhs)(2.0, y), np.array(expected, float), strict=True)


def test_adapters_pickle():
    fit, ode = pickle.loads(pickle.dumps((curve_fit_jac(decay), ode_jac(robertson))))
    np.testing.assert_allclose(fit(np.zeros(1), 2.0, 1.0, 0.0), [[1.0, 0.0, 1.0]])
    assert ode(0.0, np.ones(3), 5.0)[2, 1] == 10.0


def test_bad_keyword_is_refused_at_once():
    for adapter in (objective, curve_fit_jac, ode_jac):
        with pytest.raises(srcdiff.ArgumentError, match="gpu"):
            adapter(decay, gpu=True)


MISSING = """\
import sys
import srcdiff

names = ["jax", "scipy", "tensorflow", "torch"]
assert not set(names) & set(sys.modules)
for name in names:
    sys.modules[name] = None
    try:
        getattr(srcdiff.interop, name)
    except srcdiff.SrcdiffError as error:
        assert isinstance(error, ImportError)
        print(error)
"""


def test_frameworks_are_imported_on_use_and_a_missing_one_names_its_extra():
    root = Path(srcdiff.__file__).parents[1]
    output = subprocess.check_output([sys.executable, "-c", MISSING], cwd=root, text=True)
    for name in ("jax", "scipy", "tensorflow", "torch"):
        assert f"srcdiff[{name}]" in output


@pytest.mark.parametrize(
    "f",
    [
        lambda x: (x - 3) ** 2,
        lambda x: [(x[0] - 3) ** 2],
        lambda x: ((x[0] - 3) ** 2,),
        lambda x: np.outer(x - 3, x - 3),
        lambda x: np.array((x[0] - 3) ** 2),
        lambda x: (x - 3) ** 2 if x[0] < 2.9 else (x[0] - 3) ** 2,
        lambda x: (x[x > -9] - 3) ** 2,
    ],
)
def test_objective_of_size_one(f):
    keywords = objective(f, hessp=True, engine="source")
    np.testing.assert_equal(keywords["fun"](np.zeros(1)), (9.0, [-6.0]))
    np.testing.assert_allclose(optimize.minimize(**keywords, x0=0, method="trust-ncg").x, 3)


@pytest.mark.parametrize("method", ["Newton-CG", "trust-krylov", "trust-constr"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, int])
def test_every_method_that_takes_hessian_products(method, dtype):
    keywords = objective(lambda x, at: np.sum((x - at) ** 2), hessp=True)
    found = optimize.minimize(**keywords, x0=np.zeros(2, dtype), args=3.0, method=method)
    np.testing.assert_allclose(found.x, 3, rtol=1e-6)


def test_hessian_product_of_a_column():
    hessp = objective(lambda x: np.sum(x**3), hessp=True)["hessp"]
    operator = LinearOperator((2, 2), lambda vector: hessp(np.array([1.0, 2.0]), vector))
    np.testing.assert_array_equal(operator @ np.eye(2), np.diag([6.0, 12.0]))


def test_objective_of_another_size_is_refused_at_the_users_line():
    with pytest.raises(srcdiff.ArgumentError, match=r"(?s)^test_scipy\.py.*`decay`.*real scalar"):
        objective(decay)["fun"](TIMES, 1.0, 1.0, 1.0)
    with pytest.raises(srcdiff.ArgumentError, match="returns a tuple"):
        objective(lambda x: (x @ x, 2 * x))["fun"](TIMES)


@pytest.mark.parametrize("method", ["lm", "trf"])
@pytest.mark.parametrize(
    ("model", "x", "expected"),
    [
        (lambda x, a: a, TIMES, 2.0),
        (lambda x, a: np.array([a]), TIMES, 2.0),
        (lambda x, a: a, [TIMES, TIMES], 2.0),
        (lambda x, a: tuple(a * t for t in x), TIMES, 1.0),
        (lambda x, a: [0, *(a * t for t in x[1:])], TIMES, 1.0),
        (lambda x, a: a * x["times"], {"times": TIMES}, 1.0),
        (lambda x, a: a * TIMES, None, 1.0),
    ],
)
def test_curve_fit_jac_takes_what_curve_fit_does(model, x, expected, method):
    jac = curve_fit_jac(model, engine="source")
    found, _ = optimize.curve_fit(model, x, TIMES, [0.5], jac=jac, method=method)
    np.testing.assert_allclose(found, expected)


RATES = np.array([1.0, 50.0])


@pytest.mark.parametrize(
    ("rhs", "vectorized", "start", "expected"),
    [
        (lambda t, y: np.vstack([y[1, :], -9 * y[0, :]]), True, [1, 0], [[0, 1], [-9, 0]]),
        (lambda t, y: [y[1, :], -9 * y[0, :]], True, [1, 0], [[0, 1], [-9, 0]]),
        (lambda t, y: -RATES[:, None] * y, True, [1, 1], -np.diag(RATES)),
        (lambda t, y: -RATES * y, False, [1, 1], -np.diag(RATES)),
        (lambda t, y: -y[0], False, [1, 1], [[-1, 0], [-1, 0]]),
        (lambda t, y: [0, 0], False, [1, 1], np.zeros((2, 2))),
        (lambda t, y: -1j * RATES * y, False, [1j, 1], -1j * np.diag(RATES)),
    ],
)
def test_ode_jac_of_linear_systems(rhs, vectorized, start, expected):
    jac = ode_jac(rhs, engine="source")
    np.testing.assert_array_equal(jac(0.0, start), expected)
    found = integrate.solve_ivp(
        rhs, (0, 0.01), start, "BDF", vectorized=vectorized, jac=jac, **FINE
    )
    np.testing.assert_allclose(found.y[:, -1], expm(0.01 * np.array(expected)) @ start, atol=1e-6)


def test_ode_jac_is_told_of_columns_where_both_shapes_fit():
    def rhs(t, y):
        return y / np.sum(y, axis=-1, keepdims=True)

    np.testing.assert_array_equal(ode_jac(rhs, vectorized=True)(0.0, np.ones(2)), np.zeros((2, 2)))


def test_an_exception_of_the_right_side_passes_through():
    with pytest.raises(IndexError):
        ode_jac(lambda t, y: y[2] * y)(0.0, np.ones(2))


def test_adapters_take_any_callable():
    y = np.array([1.0, 2.0])
    force = srcdiff.grad(lambda t, y: np.sum(y**3), 1)
    np.testing.assert_array_equal(ode_jac(force)(0.0, y), np.diag(6 * y))
    np.testing.assert_array_equal(ode_jac(np.multiply)(3.0, y), 3 * np.eye(2))
    np.testing.assert_array_equal(curve_fit_jac(np.multiply)(y, 3.0), y[:, None])
    np.testing.assert_equal(objective(partial(np.dot, y))["fun"](y), (5.0, y))


@pytest.mark.parametrize(
    "keywords", [{"engine": "tape"}, pytest.param({"jit": True}, marks=pytest.mark.slow)], ids=str
)
def test_keywords_pass_through(keywords):
    x, v = np.array([0.5, -1.0, 2.0]), np.arange(3.0)
    made = objective(rosenbrock, hessp=True, **keywords)
    np.testing.assert_allclose(made["fun"](x)[1], optimize.rosen_der(x))
    np.testing.assert_allclose(made["hessp"](x, v), optimize.rosen_hess_prod(x, v))
    np.testing.assert_allclose(curve_fit_jac(decay, **keywords)(np.zeros(1), 2, 1, 0), [[1, 0, 1]])
    assert ode_jac(robertson, **keywords)(0.0, np.ones(3), 5.0)[2, 1] == 10.0
