"""Each family of lowered operations gives what NumPy gives, and the same derivatives.

A function returns many results, since one large kernel compiles sooner than many small ones.
"""

import math
import runpy

import numpy as np
import pytest
from scipy import special

import srcdiff
from srcdiff.native.arrays import elementwise
from support.jit import assert_agrees, assert_same, private_cache  # noqa: F401

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::RuntimeWarning")]
RNG = np.random.default_rng(0)
X, Y, CUBE = RNG.normal(size=(4, 5)), RNG.normal(size=5), RNG.normal(size=(2, 3, 4))


def test_slices() -> None:
    def f(x, a, b, step):
        fixed = x[1:], x[:-1], x[-3:], x[2:9], x[::-1], x[::2], x[-2::-2], x[3:1], x[1:][1:-1]
        return fixed, x[a:b], x[a:], x[:b], x[a:b:step], x[::step], x[a : a + 2]

    calls = [(Y, a, b, step) for a in (-7, -2, 0, 3, 9) for b in (-9, -1, 2, 8) for step in (-2, 3)]
    assert_agrees(f, *calls, (Y[:2], 0, 1, 1), (Y[:0], 0, 1, 1))


def test_bounds_and_lengths_of_32_bits_that_change_in_a_loop() -> None:
    """As in the row pointers of a sparse matrix."""

    def f(x, starts):
        total = 0.0
        for i in range(len(starts) - 1):
            total += np.sum(x[starts[i] : starts[i + 1]]) ** 2
            total += np.sum(np.sin(np.ones(starts[i]) * total))
        return total

    assert_agrees(f, (Y, np.array([0, 2, 3, 5], np.int32)))


def test_views() -> None:
    def f(c):
        turned = c.T, np.moveaxis(c, 0, -1), np.swapaxes(c, 0, 1), c.transpose(1, 2, 0), c.mT
        shaped = c.reshape(-1, 4), c.T.reshape(6, 4), c[1].ravel(), c[:, 1].flatten()
        others = np.flip(c, 1), np.diagonal(c, 1, 1, 2), np.squeeze(c[:, None], 1), c[..., None, 2]
        return turned, shaped, others

    assert_agrees(f, (CUBE,), (np.asfortranarray(CUBE),), (CUBE[:, ::-1],))


def test_index_arrays_and_masks() -> None:
    def f(c, i, j):
        picked = c[i], c[:, j], c[i, j], c[i, :, j], c[1, :, j], c[:, j, 1], c[i[:, None], j]
        picked += (np.take_along_axis(c, j[None, :, None], 2),)
        return picked, c[c > 0], c[:, c[0, :, 0] > 0], c[[1, 0, 1], -1], np.take(c, j, axis=2)

    assert_agrees(f, (CUBE, np.array([1, -1, 0]), np.array([2, 0, -1], np.int32)))


def test_stores() -> None:
    def f(x, i):
        a, b, c, d = x * 1, x * 2, x * 3, x * 4
        a[1:] *= a[:-1]
        a[:, :4] = a[:, :4].T
        a[::-1] += a
        b[i] = x[1:] ** 2
        b[i, 0] += x[0, 0]
        b[b < 0] = 0.5
        c[c > 0] *= 2
        np.add.at(c, i, x[0])
        d[i[0]] -= d[i[1]] * d[0, 0]
        d[...] = d[0]
        return a, b, c, d

    assert_agrees(f, (X, np.array([2, 0, 2])), (X, np.array([1, 1, -1])))


def test_reductions() -> None:
    def f(c):
        sums = c.sum(), c.sum(0), c.sum(1, keepdims=True), c.sum((0, 2)), c.mean(-1), c.prod(1)
        extremes = c.max(1), c.min((0, 1), keepdims=True), c.argmax(1), c.argmin(), (c > 0).any(0)
        return sums, extremes, np.cumsum(c, 1), c.var(1), np.linalg.norm(c, axis=2), np.trace(c)

    assert_agrees(f, (CUBE,), (np.round(CUBE),))


def test_products() -> None:
    def f(x, y):
        plain = x @ y, y @ x.T, x.T @ x, x[::2] @ x[::-1].T, x[:, ::2] @ y[::2], y @ y, x @ y[::-1]
        summed = np.einsum("ij,j->i", x, y), np.einsum("ij,kj->ki", x, x), np.einsum("ij->j", x)
        return plain, summed, np.outer(y, x[:, 0]), np.vdot(x, x), x[:, :1] @ y[None]

    large = RNG.normal(size=(23, 17)), RNG.normal(size=17)
    assert_agrees(f, (X, Y), large, (X[:0], Y))


def test_inner_with_a_number_and_take_with_booleans() -> None:
    def f(y, x):
        return np.inner(y[0], x), np.inner(x, y[0]), np.inner(y, x), np.take(x[0], x[1] > 0) * y

    assert_agrees(f, (Y, X))


def test_construction() -> None:
    def f(x, y):
        joined = np.concatenate([x, y[None]]), np.stack([y, 2 * y], 1), np.array([[y[0], 1], y[:2]])
        masked = np.tril(x, 1), np.triu(x), np.diag(y, -1), np.diag(x), np.eye(4, 5, 1) * x
        moved = np.roll(x, -7, 1), np.roll(y, 2), np.diff(x, 2, 0), np.full((2, 5), y)
        return joined, masked, moved, np.arange(9, 0, -2) * y

    assert_agrees(f, (X, Y))


def test_rolled_rows_are_read_before_a_write() -> None:
    def f(x):
        u = x.copy()
        before = np.roll(u, -7, 0)
        u += np.roll(u, 1, 0)
        return u * before

    assert_agrees(f, (X,))


def test_elementary_functions_at_their_edges() -> None:
    def f(x):
        smooth = np.exp(x), np.log(x), np.tanh(x), np.sqrt(x), np.arctan2(x, 2), x**-2, x**2.5
        kinked = abs(x), np.maximum(x, 0), np.minimum(1, x), np.clip(x, -1, 1), x % 2, np.floor(x)
        return smooth, kinked, np.sign(x), special.erf(x), special.expit(x)

    edges = np.array([0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 5e-324, 709.7, 710, -746, 1e300])
    got, want = srcdiff.value_and_tangent(f, jit=True)(edges, np.ones(12))[0], f(edges)
    np.testing.assert_allclose(np.vstack([*got[0], *got[1]]), [*want[0], *want[1]], rtol=1e-14)
    assert_agrees(f, (Y,))


def test_numba_has_every_elementary_function(tmp_path) -> None:
    def spelled(function):
        name, module = function.__name__, "np" if isinstance(function, np.ufunc) else "math"
        is_binary = getattr(function, "nin", 1) == 2 or name in ("atan2", "copysign")
        return f"{module}.{name}({'1 / a' if name.endswith('cosh') else 'a'}{', 0.3' * is_binary})"

    calls = list(map(spelled, elementwise.REAL_ONLY + elementwise.ANY_INEXACT))
    calls += [f"np.{function.__name__}(z)" for function in elementwise.ANY_INEXACT]
    text = f"import math, numpy as np\ndef f(x, a, z):\n    return x, ({', '.join(calls)})\n"
    (path := tmp_path / "calls.py").write_text(text)
    f = runpy.run_path(str(path))["f"]
    args = 1.0, np.float64(0.7), np.complex128(0.3 - 0.4j)
    derivative = srcdiff.grad(f, jit=True, has_aux=True)
    assert_same(derivative(*args)[1], f(*args)[1])
    assert "in_python" not in srcdiff.source(derivative, *args)


def test_vectorised_functions_are_within_four_units_in_the_last_place() -> None:
    def f(a, b, c):
        return np.exp(a), np.log(b), np.tanh(c), np.expm1(c), np.log1p(b - 0.5), b**0.37, b**-0.5

    wide = RNG.uniform(-700, 700, 20_000)
    args = wide, np.r_[np.exp(wide), 1 + wide / 1500], np.r_[wide / 50, np.exp(wide / 20 - 29)]
    got, _ = srcdiff.value_and_tangent(f, jit=True)(*args, wide)
    (a, b, c), exact = args, np.vectorize
    wanted = exact(math.exp)(a), exact(math.log)(b), exact(math.tanh)(c), exact(math.expm1)(c)
    wanted += exact(math.log1p)(b - 0.5), exact(math.pow)(b, 0.37), exact(math.pow)(b, -0.5)
    for pair in zip(got, wanted, strict=True):
        np.testing.assert_array_max_ulp(*pair, 4)


def test_vectorised_powers_at_the_edges() -> None:
    def f(x, y):
        return x**y, x**-1.5, x**2.5, np.log1p(x), np.expm1(x)

    sizes = np.array([0, 5e-324, 1e-30, 0.5, 1, 1.3, 2, 3, 7.7, 709.5, 2e3, 1e300, np.inf, np.nan])
    x, y = np.meshgrid(*[np.r_[sizes, -sizes]] * 2)
    got = np.array(srcdiff.value_and_tangent(f, jit=True)(x, y, x)[0])
    want = np.array(f(x, y))
    np.testing.assert_allclose(got, want, rtol=5e-15, atol=1e-320)
    assert np.array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


def test_narrow_dtypes_stay_narrow() -> None:
    def f(x, small):
        total = x[0]
        for value in x:
            total = total * 0.1 + value**2 / 3
        return total, x * 0.1 + small, (x == 0.1) * x, x.sum(), small * small, small + 100, -small

    assert_agrees(f, (np.float32([0.1, 2, -3]), np.int8([100, -128, 3])))


@pytest.mark.parametrize("dtype", [bool, np.uint64, np.complex64])
def test_ufuncs_on_other_dtypes(dtype) -> None:
    def f(x, a, b):
        return x, (a + b, a * b, a / b, abs(a), a == b, np.sign(a * 1), np.where(a, b, a))

    args = 1.0, np.array([3, -2, 0, 1]).astype(dtype), np.array([2, 3, 1, 0]).astype(dtype)
    assert_same(srcdiff.grad(f, jit=True, has_aux=True)(*args)[1], f(*args)[1])


def test_long_sum_in_single_precision_is_accurate() -> None:
    value, _ = srcdiff.value_and_grad(lambda x: x.sum(), jit=True)(np.full(2**22, 0.1, np.float32))
    assert value == pytest.approx(2**22 * 0.1, rel=1e-6)


def test_complex_numbers() -> None:
    def f(z, x):
        return (
            z * x,
            np.exp(z) / z,
            abs(z),
            z.real * z.imag,
            z.conj() ** 3,
            np.vdot(z, x),
            z[0] * 1j,
        )

    assert_agrees(f, (Y + 1j * Y[::-1], Y), wrt=(0, 1))


def test_special_functions() -> None:
    def f(x):
        sums = special.logsumexp(x), special.logsumexp(x, 0), special.softmax(x, 1)
        total = 0.0
        for value in x[0]:
            total += special.gammaln(value) * special.xlogy(2, value**2)
        return sums, special.log_softmax(x, axis=1), special.ndtr(x), total

    assert_agrees(f, (X,), (X + np.array([[0], [800], [-800], [0]]),))


def test_stacks_of_matrices() -> None:
    def f(c, x):
        return c @ x, c.mT @ c, c @ x[:, 0], x[:3, 0] @ c, c[:, None] @ c.mT, np.repeat(c, 2, 1)

    assert_agrees(f, (CUBE, X), wrt=(0, 1))


def test_library_routines_run_in_numpy() -> None:
    def f(x, y):
        square = x @ x.T + np.eye(4)
        for _ in range(2):
            square = square + np.linalg.inv(square)
        return np.linalg.solve(square, y[:4]), np.sort(y), np.fft.rfft(y), special.j0(y)

    assert_agrees(f, (X, Y), wrt=(0, 1))
