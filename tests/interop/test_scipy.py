"""SciPy's solvers, driven by srcdiff's derivatives."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, optimize

import srcdiff
from srcdiff.interop.scipy import curve_fit_jac, objective, ode_jac

TIMES = np.linspace(0.0, 4.0, 30)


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
