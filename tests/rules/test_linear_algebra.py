"""The edge points of factorisations, polynomials and draws, where differences are no oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

import srcdiff

WEIGHTS = np.array([[1.0, 2.0, -1.0], [2.0, 0.5, 3.0], [-1.0, 3.0, 2.0]])


def test_eigenvalues_alone_ignore_repeats() -> None:
    gradient = srcdiff.grad(lambda a: np.sum(np.linalg.eigh(a)[0] ** 2))(np.eye(3))
    assert_allclose(gradient, 2 * np.eye(3))


def test_an_eigenvector_ignores_repeats_among_the_others() -> None:
    def ground_state(a):
        v = np.linalg.eigh(a)[1][:, 0]
        return v @ WEIGHTS @ v

    a = np.diag([1.0, 3.0, 3.0])
    assert_allclose(srcdiff.grad(ground_state)(a), [[0, 0, 0], [-2, 0, 0], [1, 0, 0]])
    assert srcdiff.tangent(ground_state)(a, np.ones((3, 3))) == pytest.approx(-1)


def test_the_vectors_of_a_repeated_eigenvalue_give_nan_and_not_a_guess() -> None:
    def one_of_them(a):
        v = np.linalg.eigh(a)[1][:, 0]
        return v @ WEIGHTS @ v

    with pytest.warns(RuntimeWarning, match="repeated eigenvalue"):
        assert np.isnan(srcdiff.grad(one_of_them)(np.eye(3))).any()
    assert np.isnan(srcdiff.tangent(one_of_them)(np.eye(3), WEIGHTS))


def logarithm(a, eigh=np.linalg.eigh):
    w, v = eigh(a)
    return np.sum(WEIGHTS * ((v * np.log(w)) @ v.T))


def put_together(a):
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return np.sum(WEIGHTS[:, : len(s)] * ((u * s) @ vh))


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (logarithm, (np.eye(3),)),
        (logarithm, (np.eye(3), linalg.eigh)),
        (put_together, (np.eye(3),)),
        (put_together, (np.array([[1.0, 0], [2, 0], [3, 0]]),)),
    ],
)
def test_the_tape_does_not_take_zero_over_a_gap_of_zero_for_zero(function, args) -> None:
    with pytest.warns(RuntimeWarning, match="repeated eigenvalue"):
        gradient = srcdiff.grad(function, engine="tape")(*args)
    assert np.isnan(gradient[np.tril_indices_from(gradient)]).all()


@pytest.mark.parametrize("engine", ["source", "tape"])
def test_the_nearest_rotation_has_a_gradient_at_the_identity(engine) -> None:
    def corner(a):
        u, _, vh = np.linalg.svd(a)
        return (u @ vh)[0, 1]

    assert_allclose(srcdiff.grad(corner, engine=engine)(np.eye(2)), [[0, 0.5], [-0.5, 0]])


def test_complete_qr_of_a_matrix_that_is_already_triangular() -> None:
    def off_the_columns(a):
        rest = np.linalg.qr(a, "complete").Q[:, 2:]
        return np.sum(WEIGHTS * (rest @ rest.T))

    a, want = np.eye(3, 2), [[0, 0], [0, 0], [2, -6]]
    assert_allclose(srcdiff.grad(off_the_columns)(a), want)
    assert_allclose(srcdiff.jacobian(off_the_columns, mode="forward")(a), want)


@pytest.mark.parametrize("shape", [(5, 2), (6, 4)])
def test_the_extra_vectors_of_a_full_svd_turn_as_lapack_turns_them(shape) -> None:
    a = np.random.default_rng(0).normal(size=shape)
    assert srcdiff.check_grad(lambda a: np.linalg.svd(a).U[2, -1] ** 2, a)


@pytest.mark.slow
def test_a_curvature_that_depends_on_the_extra_vectors_is_refused() -> None:
    a = np.random.default_rng(0).normal(size=(5, 2))
    with pytest.raises(srcdiff.ReverseNotImplementedError, match="full_matrices=False"):
        srcdiff.hessian(lambda a: np.linalg.svd(a).U[2, 3] ** 2)(a)


@pytest.mark.parametrize(
    "a", [np.zeros((3, 3)), np.ones((3, 3)), np.arange(9.0).reshape(3, 3) / 7, WEIGHTS]
)
def test_a_determinant_has_a_curvature_at_every_rank(a) -> None:
    signs = np.cross(np.eye(3)[:, None], np.eye(3))
    want = np.einsum("ikm,jln,mn->ijkl", signs, signs, a)
    assert_allclose(srcdiff.hessian(np.linalg.det)(a), want, atol=1e-13)


def test_a_highest_coefficient_of_zero_is_refused() -> None:
    with pytest.raises(srcdiff.UnsupportedError, match="highest coefficient"):
        srcdiff.grad(lambda p: np.sum(np.polymul(p, [1.0, 2.0])))(np.array([0.0, 1.0]))


def test_a_negative_scale_raises_as_in_numpy() -> None:
    with pytest.raises(ValueError, match="scale < 0"):
        srcdiff.grad(lambda s: np.random.default_rng(0).normal(0.0, s))(-1.0)


def test_a_draw_of_scale_zero_has_the_slope_of_its_noise() -> None:
    slope = srcdiff.grad(lambda s, rng: rng.normal(1.0, s))(0.0, np.random.default_rng(0))
    assert slope == np.random.default_rng(0).standard_normal()


def test_a_pullback_through_a_view_runs_twice() -> None:
    def f(v):
        head = v[:2]
        v[0] = 2 * v[1]
        return head @ head + v @ v

    _, pullback = srcdiff.vjp(f)(np.array([1.0, 2.0, 3.0]))
    for _ in range(2):
        assert_allclose(pullback(1.0), [0, 40, 6])


def test_a_pullback_through_a_constant_argument_runs_twice() -> None:
    def f(s, v):
        head = v[:2]
        head[1] += s
        return v @ v

    _, pullback = srcdiff.vjp(f)(0.5, np.ones(3))
    assert [pullback(1.0), pullback(1.0)] == [3, 3]
