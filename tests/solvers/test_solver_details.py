"""What a callback holds, where a problem is split, and operators: against finite differences."""

import numpy as np
import pytest
from scipy import integrate, interpolate, optimize, sparse, stats
from scipy.sparse import linalg

import srcdiff

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::srcdiff.TapeFallbackWarning")]
TIGHT = {"rtol": 1e-10, "atol": 1e-12}
POINT, ALONG = np.array([1.0, 0.3]), np.array([0.5, -0.2])
X = np.linspace(0.0, 2.0, 9)
CHAIN = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(9, 9)).tocsc()
RIGID = linalg.aslinearoperator(CHAIN)


def spline_made_before(p):
    curve = interpolate.CubicSpline(X, p[0] * X + p[1] * X**3)
    return optimize.brentq(lambda x: curve(x) - 2, 0, 2, xtol=1e-14)


def distribution_made_before(p):
    normal = stats.norm(p[0], p[1])
    return integrate.quad(lambda x: x * x * normal.pdf(x), -3, 4)[0]


class Tank:
    inflow = drain = 0.0


TANK = Tank()


def object_with_constants_too(p):
    TANK.drain, level = p[0], p[1]
    for TANK.inflow in (1.0, 2.0):
        level = optimize.brentq(lambda y: y + TANK.drain * y**3 - TANK.inflow - level, 0, 9)  # noqa: B023
    return level


def dense_output_read_after_writes(p):
    k, start = p.copy(), p.copy()
    flow = integrate.solve_ivp(lambda t, y: -k * y * y, (0, 1), start, dense_output=True, **TIGHT)
    k[:], start[:] = 5.0, 7.0
    return np.sum(flow.sol(0.5))


def integral_split_at_its_jump(p):
    def integrand(x):
        return x * p[1] if x < p[0] else np.exp(x)

    return integrate.quad(integrand, 0, p[0])[0] + 2 * integrate.quad(integrand, p[0], 2)[0]


def flow_split_at_its_jump(p):
    def rates(t, y):
        return -y * p[1] if t < p[0] else y

    middle = integrate.solve_ivp(rates, (0, p[0]), [1.0], **TIGHT).y[:, -1]
    return integrate.solve_ivp(rates, (p[0], 2), middle, **TIGHT).y[0, -1]


def value_at_a_kink_that_stays(p):
    return optimize.minimize_scalar(lambda x: (x - p[1]) ** 2 + p[0] * abs(x), tol=1e-12).fun


class Shifted(linalg.LinearOperator):
    def __init__(self, shift):
        super().__init__(float, CHAIN.shape)
        self.shift = shift

    def _matvec(self, x):
        return CHAIN @ x + self.shift * x


def subclass_of_operator(p):
    return np.sum(linalg.cg(Shifted(p[0]), X * p[1], rtol=1e-13)[0])


def algebra_of_operators(p):
    a = linalg.aslinearoperator(CHAIN * p[0])
    return np.sum(linalg.lgmres(a.T @ a * p[1] - a / 3 + RIGID, X, rtol=1e-13)[0])


def incomplete_factors(p):
    a = CHAIN * p[0] + sparse.eye_array(9, format="csc") * p[1]
    preconditioner = linalg.LinearOperator(a.shape, linalg.spilu(a).solve)
    return np.sum(linalg.cgs(a, X, M=preconditioner, rtol=1e-12)[0] ** 2)


def hermitian_ground_state(p):
    hops = sparse.eye_array(9, k=1) * 1j * p[1]
    return linalg.eigsh(sparse.diags_array(X * p[0]) + hops + hops.conj().T, 1, which="SA")[0][0]


def by_newton_krylov(p):
    return np.sum(optimize.newton_krylov(lambda u: CHAIN @ u + p[1] * u**3 - p[0], X, f_tol=1e-11))


def slope_of(f, step=1e-3):
    a, b, c, d = (f(POINT + k * step * ALONG) for k in (1, -1, 2, -2))
    return pytest.approx((8 * (a - b) - (c - d)) / (12 * step), rel=2e-4)


@pytest.mark.parametrize(
    "f",
    [
        *(spline_made_before, distribution_made_before, object_with_constants_too),
        *(dense_output_read_after_writes, integral_split_at_its_jump, flow_split_at_its_jump),
        *(value_at_a_kink_that_stays, subclass_of_operator, algebra_of_operators),
        *(incomplete_factors, hermitian_ground_state, by_newton_krylov),
    ],
)
def test_in_both_modes(f):
    expected = slope_of(f)
    assert srcdiff.grad(f, engine="source")(POINT) @ ALONG == expected
    assert srcdiff.tangent(f, engine="source")(POINT, ALONG) == expected


def test_a_model_that_the_compiler_cannot_follow_is_no_constant():
    def fitted(p):
        def model(x, *k):
            return k[0] * np.exp(-k[1] * x)

        data = p[0] * np.exp(-X) + p[1]
        return optimize.curve_fit(model, X, data, [1, 1], xtol=1e-14, ftol=1e-14)[0][1]

    assert srcdiff.grad(fitted)(POINT) @ ALONG == slope_of(fitted)
    with pytest.raises(srcdiff.UnsupportedError, match="cannot follow"):
        srcdiff.grad(fitted, engine="source")(POINT)
