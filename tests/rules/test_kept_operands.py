"""A library's object sees later writes to its operands just where it does without srcdiff."""

import numpy as np
import pytest
from scipy import integrate, interpolate, linalg, optimize, sparse, spatial, stats
from scipy.spatial.transform import Rotation

import srcdiff

POINTS = np.array([0.6, 2.3, 3.1])
KNOTS = np.array([0, 0, 0, 0, 2, 4, 4, 4, 4.0])
PLACES = (np.array([0, 0, 1, 1, 2]), np.array([0, 1, 1, 2, 2]))
#: Each makes an object and says how to use it. It is given active nodes, values and a matrix, and
#: constant nodes and values.
MAKERS = {
    "cubic": lambda t, y, m, c, k: (interpolate.CubicSpline(t, y), lambda s: s(POINTS)),
    "cubic_c": lambda t, y, m, c, k: (interpolate.CubicSpline(c, y), lambda s: s(POINTS)),
    "cubic_k": lambda t, y, m, c, k: (interpolate.CubicSpline(t, k), lambda s: s(POINTS)),
    "cubic_ck": lambda t, y, m, c, k: (interpolate.CubicSpline(c, k), lambda s: s(POINTS * y[0])),
    "cubic_int": lambda t, y, m, c, k: (
        interpolate.CubicSpline(t, y),
        lambda s: s.integrate(0.5, 3.2) + s.derivative()(POINTS),
    ),
    "pchip": lambda t, y, m, c, k: (interpolate.PchipInterpolator(t, y), lambda s: s(POINTS)),
    "akima": lambda t, y, m, c, k: (interpolate.Akima1DInterpolator(t, y), lambda s: s(POINTS)),
    "hermite": lambda t, y, m, c, k: (interpolate.CubicHermiteSpline(t, k, y), lambda s: s(POINTS)),
    "mis3": lambda t, y, m, c, k: (interpolate.make_interp_spline(t, y), lambda s: s(POINTS)),
    "mis1": lambda t, y, m, c, k: (interpolate.make_interp_spline(t, y, k=1), lambda s: s(POINTS)),
    "i1d": lambda t, y, m, c, k: (interpolate.interp1d(t, y), lambda s: s(POINTS)),
    "i1d_sorted": lambda t, y, m, c, k: (
        interpolate.interp1d(t, y, assume_sorted=True),
        lambda s: s(POINTS),
    ),
    "i1d_cubic": lambda t, y, m, c, k: (interpolate.interp1d(t, y, "cubic"), lambda s: s(POINTS)),
    "bspline": lambda t, y, m, c, k: (interpolate.BSpline(KNOTS, y, 3), lambda s: s(POINTS)),
    "bspline_d": lambda t, y, m, c, k: (
        interpolate.BSpline(KNOTS, y, 3).derivative(),
        lambda s: s(POINTS),
    ),
    "grid": lambda t, y, m, c, k: (
        interpolate.RegularGridInterpolator((t,), y),
        lambda s: s(POINTS),
    ),
    "grid_c": lambda t, y, m, c, k: (
        interpolate.RegularGridInterpolator((c,), y),
        lambda s: s(POINTS),
    ),
    "norm": lambda t, y, m, c, k: (stats.norm(t, y), lambda s: s.logpdf(1.0)),
    "gamma": lambda t, y, m, c, k: (stats.gamma(y, scale=k), lambda s: s.logpdf(1.0) + s.mean()),
    "mvn": lambda t, y, m, c, k: (stats.multivariate_normal(y[:3], m), lambda s: s.logpdf(POINTS)),
    "mvt": lambda t, y, m, c, k: (stats.multivariate_t(y[:3], m, df=4), lambda s: s.logpdf(POINTS)),
    "wishart": lambda t, y, m, c, k: (stats.wishart(5, m), lambda s: s.logpdf(np.eye(3))),
    "invwishart": lambda t, y, m, c, k: (stats.invwishart(5, m), lambda s: s.logpdf(np.eye(3))),
    "newnormal": lambda t, y, m, c, k: (stats.Normal(mu=t, sigma=y), lambda s: s.logpdf(1.0)),
    "hermite2": lambda t, y, m, c, k: (
        interpolate.CubicHermiteSpline(t, y, k),
        lambda s: s(POINTS),
    ),
    "normc": lambda t, y, m, c, k: (stats.norm(c, k), lambda s: s.logpdf(y)),
    "i1dc": lambda t, y, m, c, k: (interpolate.interp1d(c, k), lambda s: s(y[:3])),
    "dirichlet": lambda t, y, m, c, k: (
        stats.dirichlet(y[:3]),
        lambda s: s.logpdf([0.2, 0.3, 0.5]),
    ),
    "kde": lambda t, y, m, c, k: (stats.gaussian_kde(y), lambda s: s(POINTS)),
    "kde_w": lambda t, y, m, c, k: (stats.gaussian_kde(t, weights=y), lambda s: s.logpdf(POINTS)),
    "tree": lambda t, y, m, c, k: (spatial.KDTree(m, copy_data=True), lambda s: s.query(POINTS)[0]),
    "ctree": lambda t, y, m, c, k: (
        spatial.cKDTree(y[:, None], copy_data=True),
        lambda s: s.query(POINTS[:, None])[0],
    ),
    "rot": lambda t, y, m, c, k: (Rotation.from_quat(y[:4]), lambda s: s.apply(POINTS)),
    "rotvec": lambda t, y, m, c, k: (Rotation.from_rotvec(y[:3]), lambda s: s.apply(POINTS)),
    "poly1d": lambda t, y, m, c, k: (np.poly1d(y), lambda s: s(POINTS)),
    "coo": lambda t, y, m, c, k: (sparse.coo_matrix((y, PLACES)), lambda s: s @ POINTS),
    "csr": lambda t, y, m, c, k: (sparse.csr_matrix((y, PLACES)), lambda s: s @ POINTS),
    "csr3": lambda t, y, m, c, k: (
        sparse.csr_array((y, PLACES[1], np.array([0, 2, 4, 5]))),
        lambda s: s @ POINTS,
    ),
    "csr_dense": lambda t, y, m, c, k: (sparse.csr_array(m), lambda s: s @ POINTS),
    "diags": lambda t, y, m, c, k: (sparse.diags(y[:3]), lambda s: s @ POINTS),
    "dia": lambda t, y, m, c, k: (
        sparse.dia_array((m, [0, 1, -1]), shape=(3, 3)),
        lambda s: s @ POINTS,
    ),
    "spdiags": lambda t, y, m, c, k: (sparse.spdiags(m, [0, 1, -1], 3, 3), lambda s: s @ POINTS),
    "splu": lambda t, y, m, c, k: (
        sparse.linalg.splu(sparse.csc_array((y, PLACES[1], np.array([0, 2, 4, 5])))),
        lambda s: s.solve(POINTS),
    ),
    "aslin": lambda t, y, m, c, k: (sparse.linalg.aslinearoperator(m), lambda s: s @ POINTS),
    "cho": lambda t, y, m, c, k: (linalg.cho_factor(m), lambda s: linalg.cho_solve(s, POINTS)),
    "dense_out": lambda t, y, m, c, k: (
        integrate.solve_ivp(
            lambda s, u: -m @ u, (0, 1), y[:3], dense_output=True, rtol=1e-10, atol=1e-12
        ),
        lambda s: s.sol(0.5) + s.y[:, 0],
    ),
    "bounds": lambda t, y, m, c, k: (
        optimize.Bounds(y, t + 9),
        lambda s: optimize.minimize(lambda z: z @ z, np.ones(5) * 3, bounds=s, tol=1e-13).x,
    ),
}


def rewriting(make):
    def f(x):
        t, y = np.arange(5.0) + 0.1 * x - 0.1, x * x + 0.2
        m = np.outer(x[:3], x[:3]) + 2 * np.eye(3)
        c, k = np.arange(5.0), np.array([1.0, 3, 2, 5, 4])
        made, use = make(t, y, m, c, k)
        t[2] += 0.1 * x[3]
        y[1] *= x[4]
        m[1, 1] += 0.1 * x[0]
        c[2], k[2] = 2.2, 2.5
        return np.sum(use(made) ** 2)

    return f


@pytest.mark.filterwarnings("ignore::srcdiff.TapeFallbackWarning")
@pytest.mark.parametrize("engine", ["auto", pytest.param("tape", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", MAKERS)
def test_operands_are_written_after_it_is_made(name, engine):
    f, x = rewriting(MAKERS[name]), np.array([0.7, 1.3, 0.4, 1.9, 1.1])
    value, gradient = srcdiff.value_and_grad(f, engine=engine)(x)
    slopes = [(f(x + step) - f(x - step)) / 2e-5 for step in 1e-5 * np.eye(5)]
    np.testing.assert_allclose(value, f(x), rtol=1e-7)
    np.testing.assert_allclose(gradient, slopes, rtol=1e-5, atol=1e-6)
