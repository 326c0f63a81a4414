"""Programs with solvers inside, as users write them. Each maps a vector to a real number."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import integrate, interpolate, linalg, optimize, sparse, stats
from scipy.optimize import elementwise
from scipy.sparse import linalg as splinalg

import srcdiff

PROGRAMS = {}
TIGHT = {"rtol": 1e-11, "atol": 1e-13}
TIMES = np.linspace(0.25, 2.0, 6)


def at(*point):
    def enrol(function):
        PROGRAMS[function.__name__] = function, np.array(point, float)
        return function

    return enrol


def score(a):
    return np.sum(np.sin(1.0 + np.arange(np.size(a))) * np.ravel(a) ** 2)


# Roots.


def cubic(x, a, b):
    return x**3 + b * x - a


@at(2.0, 0.7)
def each_bracketing_method(p):
    total = optimize.brenth(cubic, 0, 3, (p[0], p[1]), 1e-14)
    total += optimize.bisect(partial(cubic, a=p[0], b=1.0), 0, 3, xtol=1e-14)
    total += optimize.ridder(cubic, 0, 3, args=(1.0, p[1]), xtol=1e-14)
    x, report = optimize.toms748(cubic, 0, 3, tuple(p), xtol=1e-14, full_output=True)
    return total * x + report.root if report.converged and report.iterations else 0.0


@at(10.0, 100.0)
def implied_volatility(p):
    def price(vol):
        d1 = np.log(p[1] / 100) / vol + vol / 2
        return p[1] * stats.norm.cdf(d1) - 100 * stats.norm.cdf(d1 - vol)

    return optimize.root_scalar(lambda v: price(v) - p[0], x0=0.2, x1=0.3, xtol=1e-14).root


@at(1.5, 0.4)
def parameters_that_change_after_each_solve(p):
    k, y, total = p.copy(), 1.0, 0.0
    for step in range(4):
        y = optimize.brentq(lambda z: z - y + k[0] * z**3 / (1 + step), 0, 2, xtol=1e-15)  # noqa: B023
        k[0] = k[0] * k[1] + y
        total += y
    return total


class Cell:
    def __init__(self):
        self.current, self.calls = 1.0, 0

    def balance(self, v):
        self.calls += 1
        return self.current - 1e-3 * math.expm1(v / 0.1) - v / self.resistance


@at(1.2, 5.0)
def state_of_an_object_from_outside(p, cell=Cell()):  # noqa: B008
    cell.current, cell.resistance = p
    return optimize.brentq(cell.balance, 0, 2, xtol=1e-15)


@at(0.5, 0.2, 0.1)
def list_that_a_loop_has_built(p):
    flows = []
    for each in p:
        flows.append(each * each)

    def present_value(rate):
        return sum(flow / (1 + rate) ** (i + 1) for i, flow in enumerate(flows)) - 0.2

    return optimize.brentq(present_value, 0, 5, xtol=1e-15)


@at(1.0, 0.5)
def complex_newton(p):
    z = optimize.newton(lambda z: z * z + p[0] + 1j * p[1], 0.1 + 1j, lambda z: 2 * z, tol=1e-14)
    return z.real * z.imag


@at(1.0, 0.5)
def system_that_returns_a_list(p):
    def equations(v, a, b):
        x, y = v
        return [x**3 + y - a, y**3 - x * b + y]

    x, _, status, message = optimize.fsolve(equations, (1, 0), (*p,), full_output=True, xtol=1e-13)
    if status != 1:
        raise RuntimeError(message)
    return score(x)


@at(1.0, 0.5)
def system_with_its_jacobian(p):
    def both(x):
        return x**3 + p[1] * x[::-1] - p[0] * np.array([1, 2]), np.diag(3 * x**2) + p[1] * np.eye(
            2
        )[::-1]

    return score(optimize.root(both, np.ones(2), jac=True, method="lm", tol=1e-14)["x"])


@at(0.5, 0.3)
def fixed_point_of_a_vector(p):
    return score(optimize.fixed_point(lambda x: p * np.cos(x[::-1]), [0.5, 0.5], xtol=1e-14))


@at(2.0, 3.0, 5.0)
def many_roots_at_once(p):
    found = elementwise.find_root(cubic, (0.0, 3.0), args=(p, 0.5 * p[0]))
    return score(found.x) if np.all(found.success) else 0.0


@srcdiff.implicit(lambda x, a, b: a @ x + x**3 - b)
def iterated(a, b):
    x = np.zeros(len(b))
    for _ in range(30):
        x -= np.linalg.solve(a + np.diag(3 * x * x), a @ x + x**3 - b)
    return x


@at(3.0, 1.0)
def own_solver(p):
    return score(iterated(np.array([[p[0], 1.0], [-1.0, 2.0]]), p))


# Optima.

X = np.linspace(0.0, 2.0, 9)
Y = 2.0 * np.exp(-1.3 * X) + 0.05 * np.sin(7 * X)


@at(1.0, 3.0)
def unconstrained(p):
    def cost(x, a, b):
        return (a - x[0]) ** 2 + b * (x[1] - x[0] ** 2) ** 2 + np.cosh(x[1])

    def slope(x, a, b):
        gap = 2 * b * (x[1] - x[0] ** 2)
        return np.array([2 * (x[0] - a) - 2 * x[0] * gap, gap + np.sinh(x[1])])

    best = optimize.minimize(cost, [0, 0], (p[0], p[1]), "BFGS", slope, tol=1e-13)
    return best.fun


@at(0.4, 2.0)
def bound_that_moves(p):
    def cost(x):
        return np.sum((x - p[1]) ** 2) + x[0] * x[1], 2 * (x - p[1]) + x[::-1]

    best = optimize.minimize(cost, [0, 0], jac=True, bounds=[(None, p[0]), (0, None)], tol=1e-15)
    return np.sum(best.x) + best.fun


@at(1.0, 0.5)
def inequalities(p):
    def cost(x):
        return (x[0] - 2) ** 2 + (x[1] - p[1]) ** 2

    constraints = [
        {"type": "ineq", "fun": lambda x, r: r - x @ x, "args": (p[0],)},
        {"type": "ineq", "fun": lambda x: 5 - x[0]},
    ]
    return optimize.minimize(cost, [0.1, 0.1], constraints=constraints, tol=1e-14).fun


@at(1.0, 0.3)
def constraint_objects(p):
    constraints = (
        optimize.LinearConstraint(np.ones(3), p[0], p[0]),
        optimize.LinearConstraint([[1, 0, 0]], -5, 5),
        optimize.NonlinearConstraint(lambda x: x[0] * x[1], -np.inf, 0.1 * p[1]),
    )
    return optimize.minimize(
        lambda x: np.sum((x - np.array([1.0, 0.6, p[1]])) ** 2),
        np.zeros(3),
        method="SLSQP",
        bounds=optimize.Bounds(-3, 3),
        constraints=constraints,
        tol=1e-15,
    ).fun


@at(2.0, 0.5)
def bounded_scalar(p):
    options = {"xatol": 1e-10}
    return (
        optimize.minimize_scalar(
            lambda x: np.exp(x) - p[0] * x, bounds=(-1, 2), options=options
        ).fun
        * p[1]
    )


def decay(x, height, rate):
    return height * np.exp(-rate * x)


@at(*Y)
def fitted_curve(y):
    best, _ = optimize.curve_fit(
        decay, X, y, sigma=1 + X, jac=slopes_of_decay, xtol=1e-15, ftol=1e-15
    )
    return best[0] + best[1]


def slopes_of_decay(x, height, rate):
    return np.stack([np.exp(-rate * x), -x * decay(x, height, rate)], axis=1)


@at(0.05, 1.1)
def robust_fit(p):
    fit = optimize.least_squares(
        lambda q: decay(X, *q) - Y,
        [1.0, 1.0],
        lambda q: slopes_of_decay(X, *q),
        (0, [5, p[1]]),
        loss="soft_l1",
        f_scale=p[0],
        xtol=1e-15,
        ftol=1e-15,
        gtol=1e-15,
    )
    return fit.cost


@at(1.0, 2.0, -1.0)
def nonnegative_fit(b):
    x, norm = optimize.nnls(np.array([[1.0, 0.2], [b[0], 0.0], [0.3, 1.0]]), b)
    return score(x) + norm


# Integrals.


@at(0.7, 0.3)
def infinite_and_singular(p):
    first = integrate.quad(lambda x: math.exp(-p[0] * x * x), -np.inf, p[1], epsabs=1e-13)[0]
    return first * integrate.quad(lambda x, k: np.cos(k * x) / np.sqrt(x), 0, 1, p[0])[0]


@at(0.7, 0.3)
def weighted_and_complex(p):
    wave, _ = integrate.quad(lambda x: np.exp(-p[0] * x), 0, 4, weight="sin", wvar=9)
    z, _ = integrate.quad(lambda x: np.exp(1j * p[1] * x * x), p[0], 2, complex_func=True)
    return wave + abs(z)


@at(0.7, 0.3)
def volume(p):
    return integrate.nquad(lambda y, x: np.exp(p[1] * x * y), [lambda x: (0, p[0] * x), (0, p[0])])[
        0
    ]


CURVE = interpolate.CubicSpline(X, Y)


@at(0.7, 1.3)
def matrix_of_integrals(p):
    total, _ = integrate.quad_vec(
        lambda t: np.outer(p, np.sin(p * t)) * CURVE(t), 0, p[1], epsrel=1e-12
    )
    return score(total)


@at(0.7, 0.3)
def quantile_by_integration(p):
    def mass(x):
        return integrate.quad(lambda t: np.exp(-p[0] * t**4), 0, x, epsabs=1e-13)[0] - p[1]

    return optimize.brentq(mass, 0, 2, xtol=1e-14)


# Differential equations.


@dataclass
class Pendulum:
    length: float
    drag: float

    def __call__(self, t, y):
        return [y[1], np.cos(t) - np.sin(y[0]) / self.length - self.drag * y[1]]


@at(1.1, 0.3, 0.2)
def every_time_moves(p):
    times = p[2] + p[0] * TIMES
    path = integrate.solve_ivp(Pendulum(p[0], p[1]), (p[2], 3.0), [1, 0], "DOP853", times, **TIGHT)
    return score(path.y) + score(path.t)


@at(1.1, 0.3)
def stiff_with_a_jacobian(p):
    def jacobian(t, y, k):
        return [[-k[0], 0], [200 * k[1], -400 * y[1]]]

    def rates(t, y, k):
        return np.array([-k[0] * y[0], 200 * (k[1] * y[0] - y[1] ** 2)])

    path = integrate.solve_ivp(
        rates, (0, 2), [1, p[0]], "LSODA", TIMES, args=(p,), jac=jacobian, **TIGHT
    )
    assert path.success, path.message
    return score(path.y)


@at(1.1, 0.3)
def complex_states(p):
    hamiltonian = np.array([[p[0], p[1] * 1j], [-p[1] * 1j, -1.0]])
    start = np.array([1.0, p[1] + 0j])
    path = integrate.solve_ivp(
        lambda t, y: -1j * hamiltonian @ y, (0, p[0]), start, "DOP853", **TIGHT
    )
    return abs(path.y[0, -1]) ** 2 + path.y[1, -1].real


def apex(t, y, drag):
    return y[1]


def ground(t, y, drag):
    return y[0]


ground.terminal, ground.direction = True, -1


@at(3.0, 0.3)
def bouncing(p):
    t, y, total = 0.0, np.array([1.0, p[0]]), 0.0
    for _ in range(2):
        path = integrate.solve_ivp(
            lambda t, y, drag: (y[1], -9.8 - drag * y[1]),
            (t, 9),
            y,
            "DOP853",
            events=[apex, ground],
            args=(p[1],),
            **TIGHT,
        )
        t, y = path.t[-1], np.array([1e-9, -0.8 * path.y[1, -1]])
        total += path.y_events[0][0, 0] * path.t_events[0][0]
    return total + t


@at(1.1, 0.3)
def shooting(p):
    def miss(speed):
        return (
            integrate.odeint(lambda y, t: Pendulum(*p)(t, y), [0, speed], [0, 1], **TIGHT)[-1, 0]
            - 0.5
        )

    return optimize.brentq(miss, -2, 2, xtol=1e-14)


@at(1.1, 0.3)
def dense_output_in_a_root(p):
    path = integrate.solve_ivp(Pendulum(*p), (0, 2), [0, 0], "DOP853", dense_output=True, **TIGHT)
    return optimize.brentq(lambda t: path.sol(t)[0] - 0.2, 0, 1.5, xtol=1e-14) + score(
        path.sol(TIMES)
    )


@at(0.5, 0.8)
def doses_at_fixed_times(p):
    def rates(y, t):
        return (p[1] if t < 1 else 0.0) - p[0] * y[0]

    return score(integrate.odeint(rates, 0.0, np.append(0, TIMES), rtol=1e-13, atol=1e-14))


# Linear algebra.


def chain(k):
    return sparse.diags_array([-k[1:-1], k[:-1] + k[1:], -k[1:-1]], offsets=[-1, 0, 1]).tocsr()


SPRINGS = (1.0, 1.5, 0.8, 1.2, 2.0, 0.9, 1.1)
RIGID = splinalg.aslinearoperator(chain(np.array(SPRINGS)))


@at(*SPRINGS)
def each_krylov_method(k):
    a, b = chain(k), np.arange(6.0) * k[0]
    skewed = a + sparse.eye_array(6, k=1) * k[1] / 4
    x = splinalg.bicgstab(skewed, b, rtol=1e-14, M=sparse.diags_array(1 / a.diagonal()))[0]
    x = splinalg.minres(a.toarray(), x, shift=0.1 * k[2], rtol=1e-15)[0]
    return score(splinalg.cg(RIGID, x, rtol=1e-14)[0])


@at(0.3, 1.0)
def complex_system(p):
    a = np.eye(3) * (2 + 1j * p[0]) + np.eye(3, k=1) * p[1]
    return np.sum(np.abs(splinalg.gmres(a, np.arange(3) + 1j * p[1], rtol=1e-14)[0]) ** 2)


@at(*SPRINGS)
def tall_and_wide(k):
    a, options = chain(k), {"atol": 1e-15, "btol": 1e-15}
    tall = splinalg.lsqr(a[:, :4], np.ones(6), 0.1 * k[0], **options)
    return score(tall[0]) + tall[3] + score(splinalg.lsqr(a[:3], k[:3], **options)[0])


@at(*SPRINGS)
def modes_with_masses(k):
    values, vectors = splinalg.eigsh(chain(k), 2, sparse.diags_array(k[1:]), sigma=0, v0=np.ones(6))
    return (
        score(values)
        + score(vectors)
        + np.sum(splinalg.eigsh(chain(k), 2, return_eigenvectors=False))
    )


@at(*SPRINGS)
def singular_vectors(k):
    u, s, vh = splinalg.svds(chain(k)[:, :5], 2, v0=np.ones(5))
    return score((u * s) @ vh)


@at(*SPRINGS)
def diffusion(k):
    path = splinalg.expm_multiply(-chain(k), k[1:], 0, k[0], 3)
    return score(path) + score(splinalg.expm_multiply(-chain(k), np.eye(6, 2)))


@at(0.9, 0.5, 0.3)
def discrete_regulator(p):
    a, b = np.array([[p[0], 1], [0, p[2]]]), np.array([[0.0], [1.0]])
    return score(linalg.solve_discrete_are(a, b, np.diag(p[:2]), p[1]))
