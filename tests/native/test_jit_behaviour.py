"""Compiled code behaves as Python does."""

import math
import threading
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import pytest

import srcdiff
from support.jit import assert_agrees, assert_same, private_cache  # noqa: F401

X = np.array([0.3, -1.2, 0.7, 2.0])
SCALE, TABLE, COUNTS, WEIGHTS = 2.0, np.ones(4), np.zeros(2), [1.0, 2.0, 3.0]
slow = pytest.mark.slow


def jit_grad(f, **options):
    return srcdiff.grad(f, jit=True, **options)


def test_indices_wrap_and_are_checked() -> None:
    def f(x, first, stop):
        total = x[first]
        for i in range(stop):
            total += x[i] ** 2
        return total

    df = jit_grad(f)
    assert_same(df(X, -1, 2), np.array([0.6, -2.4, 0, 1]))
    for first, stop in (4, 0), (-5, 0), (0, 5):
        with pytest.raises(IndexError, match="out of bounds for an axis with size 4"):
            df(X, first, stop)


@slow
def test_index_that_is_never_reached_does_not_raise() -> None:
    def f(x, n, stop):
        total = 0.0
        for _ in range(n):
            total += x[9]
        for i in range(100):
            total += x[i]
            if i == stop:
                break
        for i in range(99):
            if i < stop:
                total += x[i]
        return total

    assert_same(jit_grad(f)(X, 0, 2), np.array([2.0, 2, 1, 0]))


@slow
@pytest.mark.parametrize(
    ("f", "other", "error"),
    [
        (lambda x, y: np.sum(np.sin(x * y)), np.ones(3), ValueError),
        (lambda x, y: np.sum(np.sin(y @ x)), np.ones((2, 3)), ValueError),
        (lambda x, i: np.sum(x[i]), np.array([0, 4]), IndexError),
        (lambda x, mask: np.sum(x[mask] ** 2), np.ones(3, bool), IndexError),
        (lambda x, n: np.sum(x.reshape(n, -1) ** 2), 3, ValueError),
        (lambda x, n: np.sum(x[0] * x[:n] * x[1:]), 2, ValueError),
        (lambda x, n: x[n:].max() ** 2, 4, ValueError),
        (lambda x, n: x[3 // n], 0, ZeroDivisionError),
        (lambda x, y: x[int(y)], math.nan, ValueError),
        (lambda x, y: np.linalg.solve(y, x).sum(), np.zeros((4, 4)), np.linalg.LinAlgError),
    ],
)
def test_errors_are_those_of_python(f, other, error) -> None:
    for function in f, jit_grad(f):
        with pytest.raises(error):
            function(X, other)


@slow
def test_domain_errors_of_numpy_give_nan() -> None:
    f = srcdiff.value_and_grad(lambda x: np.log(x) + 1 / (x + 1), jit=True)
    assert math.isnan(f(np.float64(-1.0))[0])


def test_length_that_turns_out_to_be_one_is_broadcast() -> None:
    def f(x, n):
        return np.sum(np.sin(x[:n] * x))

    df = jit_grad(f)
    for n in 4, 1, 4:
        assert_same(df(X, n), srcdiff.grad(f)(X, n))


@slow
def test_effects_run_once_and_in_order(capsys: pytest.CaptureFixture[str]) -> None:
    def f(x, n, rng):
        for step in range(2):
            COUNTS[step] += 1
            x = x * rng.normal(size=4)
            print(f"step {step}: {x[0]:.3f}", COUNTS.sum())
        return np.sum(x[:n] * x)

    def observe(jit):
        COUNTS[:], rng = 0, np.random.default_rng(3)
        gradient = srcdiff.grad(f, jit=jit)(X, 1, rng)
        return gradient, COUNTS.copy(), rng.normal(), capsys.readouterr().out

    assert_same(observe(True), observe(False))


@slow
def test_users_exception_passes_through() -> None:
    def f(x):
        for value in x:
            if value < 0:
                raise KeyError(f"negative: {value!r}")
        return x.sum()

    with pytest.raises(KeyError, match=r"negative: np.float64\(-1.2\)"):
        jit_grad(f)(X)


def test_globals_are_read_at_each_call(monkeypatch: pytest.MonkeyPatch) -> None:
    def f(x):
        total = SCALE * np.sum(TABLE * x)
        for i in range(len(WEIGHTS)):
            total += WEIGHTS[i] * x[i]
        return total

    df = jit_grad(f)
    assert_same(df(X), np.array([3.0, 4, 5, 2]))
    for name, value in ("SCALE", 3.0), ("TABLE", np.arange(8.0)[::2]), ("WEIGHTS", [1.0]):
        monkeypatch.setitem(globals(), name, value)
    assert_same(df(X), np.array([1.0, 6, 12, 18]))


@slow
def test_arguments_in_any_layout_are_left_alone() -> None:
    def f(x):
        x[1:] *= x[:-1]
        return np.sum(x**2)

    df, frozen = jit_grad(f), np.broadcast_to(X, (3, 4))
    for x in frozen, frozen.T.copy(), np.asfortranarray(frozen), frozen.copy()[::-1, ::2]:
        before = x.copy()
        assert_same(df(x), srcdiff.grad(f)(x))
        assert_same(x, before)


def test_bytes_in_the_other_order() -> None:
    """As in data read from a FITS file."""

    def f(x, data):
        return np.sum(x * x * data)

    swapped = X.astype(X.dtype.newbyteorder())
    assert_same(jit_grad(f)(swapped, swapped), 2 * X * X)


@slow
def test_write_to_bytes_in_the_other_order() -> None:
    counts = np.zeros(2, X.dtype.newbyteorder())

    def f(x):
        counts[0] += 1.0
        return x * counts[0]

    assert (jit_grad(f)(1.0), counts[0]) == (1.0, 1.0)


@slow
def test_write_through_a_reshape_follows_the_order() -> None:
    def f(x):
        y = np.sin(x)
        y.ravel()[0] = 0.0
        return np.sum(y**2)

    df, x = jit_grad(f), X.reshape(2, 2)
    assert_same(df(x), srcdiff.grad(f)(x))
    assert_same(df(np.asfortranarray(x)), srcdiff.grad(f)(np.asfortranarray(x)))


@slow
def test_structured_arguments() -> None:
    @dataclass
    class Layer:
        w: np.ndarray
        gain: float

    def f(params, x):
        for layer in params["layers"]:
            x = np.tanh(layer.gain * x @ layer.w)
        return np.sum(x * params["head"][0]) + params["head"][1]

    params = {"layers": [Layer(np.outer(X, X), 0.5), Layer(np.eye(4), 2.0)], "head": (X, 1.0)}
    got, want = (srcdiff.flatten(srcdiff.grad(f, jit=jit)(params, X))[0] for jit in (True, False))
    assert_same(got, want)


@slow
def test_lists_that_grow() -> None:
    def f(x, n):
        path, norms = [x], []
        for _ in range(n):
            path.append(path[-1] + 0.1 * np.sin(path[-1]))
            norms.append(path[-1] @ path[0])
        return np.sum(np.stack(path) ** 2) + np.mean(norms) * norms[0]

    assert_same(jit_grad(f)(X, 3), srcdiff.grad(f)(X, 3))
    assert_same(srcdiff.tangent(f, jit=True)(X, 3, X), srcdiff.tangent(f)(X, 3, X))


@slow
@pytest.mark.parametrize("join", [np.stack, np.array])
def test_list_of_arrays_that_stays_empty(join) -> None:
    def f(x, n):
        rows = []
        for i in range(n):
            rows.append(x * i)
        return np.sum(join(rows))

    df = jit_grad(f)
    assert_same(df(X, 3), np.full(4, 3.0))
    with pytest.raises(ValueError, match="at least one") if join is np.stack else nullcontext():
        assert_same(df(X, 0), np.zeros(4))


def test_pullback_of_a_loop_runs_again() -> None:
    def f(x, n):
        for _ in range(n):
            x = np.sin(x) * x[::-1]
        return x

    assert_agrees(f, (X, 3), (X, 0))


@slow
def test_swapped_buffers_and_changing_shapes() -> None:
    def f(x, n):
        old, new = x * 1, np.zeros_like(x)
        for _ in range(n):
            new[1:] = np.sin(old[:-1]) * old[1:]
            old, new = new, old
        for _ in range(n):
            x = np.concatenate([x[1:] * x[:-1], x[:2]])
        return old, x

    assert_agrees(f, (X, 3), (X, 0))


@slow
def test_a_product_with_two_batch_axes_is_not_taken_to_be_in_row_order() -> None:
    def f(x):
        product = np.swapaxes(x, 0, 1) @ np.ones((2, 2))
        # For NumPy this is a copy, so the write does not reach the product.
        product.reshape(-1)[0] = 0.0
        return np.sum(product)

    np.testing.assert_array_equal(srcdiff.grad(f)(np.ones((2, 3, 2, 2))), 2.0)
    np.testing.assert_array_equal(jit_grad(f)(np.ones((2, 3, 2, 2))), 2.0)


@slow
def test_second_order() -> None:
    def f(x):
        return np.sum(np.sin(x[1:]) * x[0] * x[:-1] ** 2)

    assert_same(srcdiff.hvp(f, jit=True)(X, X), srcdiff.hvp(f)(X, X))
    assert_same(srcdiff.hessian(f, jit=True)(X), srcdiff.hessian(f)(X))


def test_integer_literal_beyond_64_bits() -> None:
    assert jit_grad(lambda x: x * 10**20)(1.0) == 1e20


@slow
def test_kernel_releases_the_gil() -> None:
    """The kernel ends early only if this thread gets to run while it does."""
    flags = np.zeros(2)

    def f(x, limit):
        flags[0], trips = 1.0, 0
        while trips < limit and flags[1] == 0:
            flags[0] += 1.0
            trips += 1
        return x * trips

    df, results = jit_grad(f), []
    df(1.0, 0)
    flags[0] = 0
    thread = threading.Thread(target=lambda: results.append(df(1.0, 10**10)))
    thread.start()
    while not flags[0]:
        pass
    flags[1] = 1
    thread.join()
    assert results[0] < 10**10


@pytest.mark.parametrize("other", [(2, 3), (4, 3)])
def test_shapes_compare_as_wholes(other):
    def weighted(a, b):
        return np.sum(a) * ((a.shape == b.shape) + 2 * (b.shape != (2, 3)) + 4 * (a.shape == (2,)))

    a, b = np.ones((2, 3)), np.ones(other)
    assert srcdiff.grad(weighted, jit=True)(a, b)[0, 0] == weighted(a, b) / a.size
