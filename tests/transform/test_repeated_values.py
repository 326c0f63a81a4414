"""Functions of a matrix at repeated eigenvalues and singular values, in many spellings.

Each is smooth there, so finite differences of the function itself give the right values.
"""

import itertools
import warnings

import mpmath as mp
import numpy as np
import pytest
from numpy.linalg import det, eigh, svd
from scipy import linalg

import srcdiff

RNG = np.random.default_rng(0)
Q, P, TALL = (np.linalg.qr(RNG.normal(size=(n, 3)))[0] for n in (3, 3, 5))
UNITARY = np.linalg.qr(RNG.normal(size=(3, 3)) + 1j * RNG.normal(size=(3, 3)))[0]
B, X = RNG.normal(size=3), RNG.normal(size=(4, 3))


def made_of(values, left=Q, right=Q):
    return (left * values) @ right.conj().T


PAIRED = [np.diag([2.0, 2, 1]), made_of([2, 2, 1]), made_of([2, 2 + 1e-11, 1])]
SYMMETRIC = [np.eye(3), *PAIRED[1:], made_of([1 + 3e-6, 1, 1 + 2e-4]), made_of([1, 2, 3])]
SQUARE = [np.eye(3), Q @ P + 1e-14 * X[:3], made_of([2, 2, 1], Q, P), made_of([3, 2, 1], Q, P)]
OBLONG = [made_of([2, 2, 1], TALL, P), TALL, TALL.T.copy()]
COVARIANCES = [SQUARE[2], -SQUARE[2], made_of([1, 1, 0], Q, P), np.diag([1.0, 1, 0]), np.eye(3)]
HERMITIAN = [np.eye(3) + 0j, made_of([2, 2, 1], UNITARY, UNITARY)]
STACKS = [np.stack(SYMMETRIC)]
SPELLINGS = []


def at(points, quick=False, curved=True):
    """Enrol a spelling. Unless it is `curved`, its second derivative may be NaN."""

    def enrol(function):
        SPELLINGS.append((function, points, quick, curved))
        return function

    return enrol


@at(SYMMETRIC, quick=True)
def logarithm(a):
    w, v = eigh((a + a.T) / 2)
    return (v * np.log(w)) @ v.T


@at(SYMMETRIC, quick=True)
def with_a_diagonal(a):
    w, v = linalg.eigh(a, lower=False)
    return np.dot(v, np.dot(np.diag(w**-0.5), v.T))


@at(SYMMETRIC)
def with_multi_dot(a):
    w, v = eigh(a, "U")
    return np.linalg.multi_dot([v, np.diag(np.exp(w)), v.T])


@at(SYMMETRIC)
def from_two_halves(a):
    w, v = eigh(a)
    half = v / np.sqrt(w)
    return half @ half.T


@at(SYMMETRIC)
def with_scaled_rows(a):
    w, v = eigh(a)
    return v @ (np.tanh(w)[:, None] * v.T)


@at(SYMMETRIC)
def with_a_parameter(a):
    w, v = eigh(a)
    return (v * w ** a[0, 2]) @ v.T + (v * np.exp(-a[0, 1] * w)) @ v.T


@at(SYMMETRIC)
def thermal_state(a):
    w, v = eigh(a)
    p = np.exp(-w)
    return (v * (p / p.sum())) @ v.T


@at(SYMMETRIC, quick=True)
def applied_to_a_vector(a):
    w, v = eigh(a)
    return v @ ((v.T @ (B * (1 + a[0, 1]))) / w)


@at(SYMMETRIC)
def whitening(a):
    w, v = eigh(a)
    return ((X * (1 + a[0, 2])) @ v / np.sqrt(w + 1e-3)) @ v.T


@at(SYMMETRIC)
def sorted_downwards(a):
    w, v = eigh(a)
    order = np.argsort(w)[::-1]
    w, v = w[order], v[:, order]
    return (v * np.log(w)) @ v.T


@at(SYMMETRIC)
def clipped_in_place(a):
    w, v = eigh(a)
    w[w < 0.1] = 0.1
    w += 1
    return v @ np.diag(np.log(w)) @ np.linalg.inv(v)


@at(SYMMETRIC)
def in_a_loop(a):
    w, v = eigh(a)
    for t in range(len(a)):
        w_t = np.exp(-t * w)
        x = (v * w_t) @ v.T
    return x


@at(SYMMETRIC, quick=True)
def of_the_values_alone(a):
    return np.sum(np.log(np.linalg.eigvalsh(a)) ** 2)


@at(SYMMETRIC)
def likelihood(a):
    w, v = eigh(a)
    turned = v.T @ B
    return np.sum(turned**2 / w) + np.sum(np.log(w)) + np.square(turned) @ w


@at(SYMMETRIC)
def one_entry(a):
    w, v = eigh(a)
    return np.sum(v[0] * np.log(w) * v[1])


@at(SYMMETRIC)
def with_other_diagonals(a):
    w, v = eigh(a)
    return v @ np.sqrt(np.diag(w)) @ (np.eye(3) * w) @ (np.exp(w).reshape(-1, 1) * v.T)


@at(SYMMETRIC)
def deviatoric_strain(a):
    w, v = eigh(a)
    scaled, strains = v.copy(), np.log(w)
    scaled *= strains - strains.mean()
    return scaled @ v.T


@at([*SYMMETRIC, made_of([-1, 2, 2])])
def inverse_after_a_test(a):
    w, v = eigh(a)
    if w[0] < 0:
        w = np.maximum(w, 0)
    inverted, kept = np.zeros(3), w > 0.1
    inverted[kept] = 1 / w[kept]
    return (v * inverted) @ v.T


@at(PAIRED, quick=True)
def projector(a):
    v = eigh(a)[1]
    return v[:, 1:] @ v[:, 1:].T


@at(PAIRED)
def masked_inverse(a):
    w, v = eigh(a)
    kept = v[:, w > 1.5]
    return kept @ np.diag(1 / w[w > 1.5]) @ kept.T


@at([np.diag([-1.0, -1, 2]), made_of([-1, 2, 2])])
def root_of_the_positive_part(a):
    w, v = eigh(a)
    return (v * np.sqrt(np.maximum(w, 0))) @ v.T


@at([np.zeros((3, 3)), 1e-15 * X[:3], 1e-9 * X[:3], PAIRED[1]])
def evolution(a):
    w, v = eigh(a)
    return np.abs(v @ (np.exp(-0.7j * w) * (v.conj().T @ B))) ** 2


@at(HERMITIAN)
def propagator(a):
    w, v = eigh(a)
    return (v * np.exp(1j * w)) @ v.conj().T + np.conj(v) @ np.diag(np.log(w)) @ v.T


@at(STACKS)
def of_a_stack(a):
    w, v = eigh(a)
    return (v * np.log(w)[..., None, :]) @ v.swapaxes(-1, -2)


@at(STACKS, quick=True)
def with_einsum(a):
    w, v = eigh(a)
    return np.einsum("...ij,...j,...kj->...ik", v, np.sqrt(w), v)


@at([*SQUARE, *OBLONG], quick=True)
def polar_factor(a):
    u, _, vt = linalg.svd(a, full_matrices=False)
    return u @ vt


@at([UNITARY, made_of([2, 2, 1], UNITARY), TALL @ UNITARY])
def complex_singular_values(a):
    u, s, vt = svd(a, full_matrices=False)
    return u @ np.diag(np.exp(1j * s)) @ vt


@at([*SQUARE, *OBLONG])
def stretches(a):
    u, s, vt = svd(a, full_matrices=False)
    return np.sum((vt.T * np.log(s)) @ vt) + np.sin((u * s**2) @ u.T)


@at(SQUARE)
def corotated_energy(a):
    u, s, vt = svd(a)
    return u @ vt + np.sum((s - 1) ** 2)


@at([np.stack(COVARIANCES[:2])], curved=False)
def kabsch_on_a_stack(a):
    u, _, vt = svd(a)
    u[:, :, -1] *= np.sign(det(a))[:, None]
    return u @ vt


@at(COVARIANCES, quick=True)
def kabsch(a):
    u, _, vt = svd(a)
    return vt.T @ np.diag([1, 1, det(vt.T @ u.T)]) @ u.T


@at(COVARIANCES)
def kabsch_with_a_store(a):
    u, _, vt = svd(a)
    signs = np.eye(3)
    signs[2, 2] = det(u) * det(vt)
    return u @ signs @ vt


@at(COVARIANCES)
def kabsch_with_a_flip(a):
    u, _, vt = svd(a)
    rotation = vt.T @ u.T
    if det(rotation) < 0:
        vt[-1, :] *= -1
        rotation = vt.T @ u.T
    return rotation


@at([*COVARIANCES[:2], np.eye(3)], curved=False)
def umeyama(a):
    u, s, vt = svd(a)
    signs = np.ones(3)
    if det(a) < 0:
        signs[-1] = -1
    return (s @ signs) * (u @ np.diag(signs) @ vt)


@at([SQUARE[2], OBLONG[0], made_of([2, 2, 0], TALL, P)])
def truncation(a):
    u, s, vt = svd(a)
    return u[:, :2] @ np.diag(s[:2]) @ vt[:2]


@at([np.diag([3.0, 0, 0]), made_of([2, 0, 0], TALL, P)])
def shrinkage(a):
    u, s, vt = svd(a, full_matrices=False)
    return (u * np.maximum(s - 1, 0)) @ vt


@at([np.zeros((3, 3)), np.outer(B, B), made_of([2, 0, 0], TALL, P)], curved=False)
def ridge(a):
    u, s, vt = svd(a, full_matrices=False)
    return vt.T @ (s / (s * s + 0.5) * (u.T @ np.ones(len(a))))


@at([np.eye(2, 4), TALL.T.copy()])
def null_space(a):
    null = svd(a)[2][len(a) :]
    return null.T @ null


def loss_of(function):
    def loss(a):
        entries = np.ravel(function(a))
        total = np.sum(entries * np.cos(np.arange(len(entries)) + 1.0))
        return np.real(total) + 0.3 * np.imag(total) + 0.1 * np.real(total) ** 2

    return loss


def slope(function, a, along, step=1e-3):
    near, far = (function(a + h * along) - function(a - h * along) for h in (step, 2 * step))
    return (8 * near - far) / (12 * step)


def direction(a, seed):
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *a.shape))
    return real + 1j * imaginary if np.iscomplexobj(a) else real


def is_close(got, want, may_be_nan=False):
    return abs(got - want) < 2e-7 * max(1, abs(want)) or (may_be_nan and np.isnan(got))


def each_spelling(all_slow):
    slow = pytest.mark.slow
    rows = [
        pytest.param(f, points, curved, id=f.__name__, marks=() if quick and not all_slow else slow)
        for f, points, quick, curved in SPELLINGS
    ]
    return pytest.mark.parametrize(("function", "points", "curved"), rows)


@pytest.mark.filterwarnings("ignore:divide by zero", "ignore:invalid value")
@each_spelling(all_slow=False)
def test_first_order(function, points, curved):
    loss = loss_of(function)
    for a in points:
        u = direction(a, 1)
        want = slope(loss, a, u)
        assert is_close(np.vdot(srcdiff.grad(loss, engine="source")(a), u).real, want)
        assert is_close(srcdiff.tangent(loss, engine="source")(a, u), want)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@each_spelling(all_slow=True)
def test_second_order(function, points, curved):
    gradient = srcdiff.grad(loss_of(function), engine="source")
    for a in points:
        u, v = direction(a, 1), direction(a, 2)
        want = np.vdot(slope(gradient, a, v), u).real
        pushed, pulled = srcdiff.tangent(gradient)(a, v), srcdiff.vjp(gradient)(a)[1](v)
        assert is_close(np.vdot(pushed, u).real, want, not curved)
        assert is_close(np.vdot(pulled, u).real, want, not curved)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"jit": True}, {"optimize": False}, {"check_finite": True}])
@pytest.mark.parametrize("function", [logarithm, kabsch])
def test_other_options(function, options):
    loss, a = loss_of(function), np.eye(3)
    value, gradient = srcdiff.value_and_grad(loss, **options)(a)
    assert value == pytest.approx(loss(a), abs=1e-15)
    assert is_close(np.vdot(gradient, X[:3]), slope(loss, a, X[:3]))


@pytest.mark.slow
def test_third_order():
    second = srcdiff.tangent(srcdiff.grad(loss_of(logarithm)))
    for a in SYMMETRIC:
        u, v = direction(a, 1), direction(a, 2)
        want = slope(lambda a, v=v: second(a, v), a, u)
        np.testing.assert_allclose(srcdiff.tangent(second)(a, v, u), want, rtol=1e-5, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("transform", [srcdiff.grad, srcdiff.hessian])
def test_an_exported_module(transform):
    derivative, module = transform(loss_of(logarithm)), {}
    exec(srcdiff.export(derivative, np.eye(3)), module)
    np.testing.assert_allclose(module[derivative.__name__](np.eye(3)), derivative(np.eye(3)))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["log", "exp", "sqrt", "cos", "tanh"])
def test_digits_survive_every_gap_and_scale(name):
    function, exact = getattr(np, name), getattr(mp, name)

    def entry(a):
        w, v = eigh(a)
        return np.sum(X[:3] * ((v * function(w)) @ v.T))

    def exact_entry(w, first, second):
        with mp.workdps(70):
            values, vectors = mp.eigsy(mp.diag(w) + first * mp.matrix(u) + second * mp.matrix(v))
            whole = vectors * mp.diag(list(map(exact, values))) * vectors.T
            return mp.fsum(X[i, j] * whole[i, j] for i in range(3) for j in range(3))

    u, v = (each + each.T for each in (direction(Q, 1), direction(Q, 2)))
    gradient, h = srcdiff.grad(entry), mp.mpf(2) ** -80
    sizes = [1e-6, 1e-2, 1, 30]
    for size, other, gap in itertools.product(sizes, sizes, 10.0 ** np.arange(-16, 0)):
        w = [size, size * (1 + gap), other * 1.7]
        with mp.workdps(70):
            corners = [exact_entry(w, i * h, j * h) for i in (1, -1) for j in (1, -1)]
            first = float((corners[0] + corners[1] - corners[2] - corners[3]) / (4 * h))
            second = float((corners[0] - corners[1] - corners[2] + corners[3]) / (4 * h * h))
        a = np.diag(w)
        assert np.vdot(gradient(a), u) == pytest.approx(first, rel=1e-8, abs=1e-9), w
        curvature = np.vdot(srcdiff.tangent(gradient)(a, v), u)
        assert curvature == pytest.approx(second, rel=2e-6, abs=1e-6), w


def test_single_precision():
    gradient, a = srcdiff.grad(loss_of(logarithm)), made_of([2, 2 + 1e-5, 1])
    np.testing.assert_allclose(gradient(a.astype(np.float32)), gradient(a), atol=1e-5)


def corner_of_a_logarithm(a):
    w, v = eigh(a)
    total = 0.0
    for i in range(len(w)):
        total += np.log(w[i]) * v[0, i] * v[1, i]
    return total


def unequal_weights(a):
    w, v = eigh(a)
    return ((v * (np.log(w) * B)) @ v.T)[0, 1]


def half_of_a_repeat(a):
    v = eigh(a)[1]
    return np.sum(X[:3] * (v[:, :1] @ v[:, :1].T))


@pytest.mark.parametrize("function", [corner_of_a_logarithm, unequal_weights, half_of_a_repeat])
@pytest.mark.parametrize("engine", ["source", "tape"])
def test_what_has_no_second_form_is_nan_even_if_its_adjoints_are_zero(function, engine):
    with warnings.catch_warnings(action="ignore"):
        assert np.isnan(srcdiff.grad(function, engine=engine)(np.eye(3))[1, 0])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("size", [0, 1])
def test_any_other_spelling_is_right_or_nan_at_every_gap(size):
    def product(a):
        w, v = eigh(a)
        return np.sum(X[:3] * ((v * np.exp(w)) @ v.T))

    def broadcast(a):
        w, v = eigh(a)
        return np.sum(X[:3] * np.sum(np.exp(w) * v[:, None] * v, axis=-1))

    for transform in (srcdiff.grad, srcdiff.hessian):
        for gap in 10.0 ** np.arange(-15, -2):
            a = made_of([size, size + gap, 2])
            assert not np.any(np.abs(transform(broadcast)(a) - transform(product)(a)) > 2e-6)


@pytest.mark.slow
def test_a_kernel_takes_marked_values_in_a_loop():
    got, want = (
        srcdiff.grad(corner_of_a_logarithm, jit=jit)(SYMMETRIC[-1]) for jit in (True, False)
    )
    np.testing.assert_allclose(got, want, atol=1e-14)


def test_repeats_that_the_result_does_not_read_do_no_harm():
    def ground_state(a):
        w, v = eigh(a)
        return w[0] / np.sum(w) + v[1, 0] * v[0, 0]

    a = np.diag([1.0, 3.0, 3.0])
    assert is_close(np.vdot(srcdiff.grad(ground_state)(a), X[:3]), slope(ground_state, a, X[:3]))


def test_a_second_order_on_the_tape_is_nan():
    gradient, a = srcdiff.grad(loss_of(logarithm)), np.eye(3)
    with warnings.catch_warnings(action="ignore"), srcdiff.ForwardAccumulator() as forward:
        found = gradient(forward.watch(a, X[:3]))
    assert np.isnan(forward.tangent(found)).any()
