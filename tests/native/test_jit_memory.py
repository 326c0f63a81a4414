"""Kernels that keep less: checkpoints, small arrays, products, and factorisations in loops."""

import numpy as np
import pytest

import srcdiff
from support.jit import assert_agrees, assert_same, private_cache  # noqa: F401

pytestmark = pytest.mark.slow
RNG = np.random.default_rng(0)
X, A = np.array([0.3, -1.2, 0.7, 2.0, 0.5]), RNG.normal(size=(5, 5))


def is_all_native(df, *args):
    text = srcdiff.source(df, *args)
    return "def kernel" in text and "def section" not in text and "def call_" not in text


def string(speed, steps, snapshots):
    u, v, heard = np.sin(np.arange(7.0)), np.zeros(5), 0.0
    for t in srcdiff.checkpointed(range(2, 2 * steps + 2, 2), snapshots):
        v += 0.1 * speed * (u[:-2] + u[2:] - 2 * u[1:-1])
        u[1:-1] += v
        heard = 0.9 * heard + u[t % 7] ** 2
    return heard + np.sum(u**2)


def test_checkpointed_loop() -> None:
    calls = [(X, 0, 1), (X, 1, 3), (X, 9, 1), (X, 40, 3), (X, 12, 50)]
    assert_agrees(string, *calls)
    df = srcdiff.grad(string, jit=True)
    assert_same(df(X, 40, 3), srcdiff.grad(string)(X, 40, 3))
    assert_same(df(X, 0, 3), np.zeros(5))
    assert "drops_snapshot" in srcdiff.source(df, X, 40, 3)
    with pytest.raises(srcdiff.ArgumentError, match="positive count"):
        df(X, 4, 0)


def test_checkpointed_function_in_a_loop() -> None:
    layer = srcdiff.checkpoint(lambda x: np.tanh(np.sin(x) * x[::-1]))

    def f(x, n):
        for _ in range(n):
            x = x + layer(x)
        return x

    assert_agrees(f, (X, 3), (X, 0))


def orbit(k, n):
    x, v = np.array([1.0, 0.0]), np.array([0.0, k])
    for _ in range(n):
        pull = (
            np.array([[0.0, -1.0], [1.0, 0.1]]) @ x if x[0] > 0.9 else -x / np.linalg.norm(x) ** 3
        )
        x, v = x + 0.1 * v, v + 0.1 * pull
    return x @ v


def test_small_arrays_are_not_allocated() -> None:
    df = srcdiff.value_and_grad(orbit, jit=True)
    for n in 0, 20:
        assert_same(df(0.8, n), srcdiff.value_and_grad(orbit)(0.8, n))
    assert "np.empty" not in srcdiff.source(df, 0.8, 20)


@pytest.mark.parametrize("grows", [False, True])
def test_list_of_small_arrays(grows) -> None:
    def f(k, n):
        path = [np.array([1.0, k])]
        for _ in range(n):
            path.append(np.sin(path[-1])[::-1] * path[0][0])
        total = np.sum(np.stack(path) ** 2)
        if grows:
            path.append(np.concatenate([path[0], path[-1]]))
        return total + np.sum(path.pop() ** 3)

    for n in 0, 3:
        assert_same(srcdiff.value_and_grad(f, jit=True)(0.8, n), srcdiff.value_and_grad(f)(0.8, n))


def factorising(a):
    total, p = 0.0, a @ a.T + np.eye(len(a))
    for _ in range(2):
        sign, size = np.linalg.slogdet(a)
        total += sign * size + np.sum(np.linalg.solve(a, p)[0] * np.linalg.solve(a.T, p[1]))
        a = a + np.linalg.inv(p) + 0.1 * np.tril(a)
    return total


def test_solves_in_a_loop() -> None:
    assert_agrees(factorising, (A,), (A[:2, :2],))
    df = srcdiff.value_and_grad(factorising, jit=True)
    assert is_all_native(df, A)
    for matrix, message in (np.zeros((3, 3)), "Singular"), (A[:2], "square"):
        with pytest.raises(np.linalg.LinAlgError, match=message):
            df(matrix)


def test_determinant_and_cholesky_in_a_loop() -> None:
    def f(x, a):
        for shift in range(2):
            x = x * np.linalg.det(a - shift) + np.linalg.cholesky(a + shift)[-1, 1]
        return x

    df, a = srcdiff.value_and_grad(f, jit=True), np.tril(A @ A.T) + np.triu(A, 1)
    assert_same(df(0.5, a), srcdiff.value_and_grad(f)(0.5, a))
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        df(0.5, -a)


@pytest.mark.parametrize(
    "f",
    [
        lambda a: np.sum(a[:20] @ a @ a.T[:, :9]) + np.sum(np.sin(np.sum(a @ a, axis=0))),
        lambda a: np.sum(np.sin(a[::2, ::2] @ a[::-2, 1::2])),
        lambda a: np.sum(np.sin(a.reshape(3, 10, 30) @ a)) + np.sum(a.reshape(3, 10, 30) @ a[0]),
        lambda a: np.sum(
            np.sin(np.tensordot(a.reshape(5, 6, 30), a.reshape(6, 30, 5), [(2, 0), (1, 2)]))
        ),
        lambda a: np.sum(
            np.sin(np.einsum("ibj,kjb->kbi", a.reshape(30, 2, 15), a.reshape(30, 15, 2)))
        ),
        lambda a: np.sum(
            np.sin(np.einsum("ijk,klj->li", a.reshape(30, 5, 6), a.reshape(6, 30, 5)))
        ),
        lambda a: np.sum(np.min(np.vecdot(a[:, None] - a[:4], a[:, None] + a[:4]), axis=1)),
    ],
)
def test_products(f) -> None:
    df, a = srcdiff.value_and_grad(f, jit=True), RNG.normal(size=(30, 30)) / 5
    assert_same(df(a), srcdiff.value_and_grad(f)(a))
    assert is_all_native(df, a)


def test_large_matrix_gets_its_outer_products_at_once() -> None:
    def f(w, xs):
        h = np.zeros(len(w))
        for x in xs:
            h = np.tanh(w @ h + x)
        return h @ h

    df, w, xs = srcdiff.grad(f, jit=True), RNG.normal(size=(70, 70)) / 9, RNG.normal(size=(4, 70))
    for count in 4, 0:
        assert_same(df(w, xs[:count]), srcdiff.grad(f)(w, xs[:count]))
    assert "h_rows" in srcdiff.source(df, w, xs)


def test_searchsorted() -> None:
    def f(x, table, values):
        return x * np.searchsorted(table, values), x * np.searchsorted(table, values, "right")

    values = np.array([[-np.inf, 0, 1, 1.5], [2, 7, np.inf, np.nan]])
    tables = [], [1, 2], [0, 1, 1, 1, 2, np.inf, np.nan, np.nan]
    assert_agrees(f, *((1.0, np.array(table, float), values) for table in tables))
