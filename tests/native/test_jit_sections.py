"""What no kernel can hold runs as Python, around kernels for the rest."""

import inspect
import logging
import math
import sys
import warnings

import numpy as np
import pytest
import scipy.sparse

import srcdiff
from support.jit import assert_agrees, assert_same, private_cache  # noqa: F401

slow = pytest.mark.slow
X = np.array([0.3, -1.2, 0.7, 2.0])
LOG = logging.getLogger(__name__)


def relax(x, n):
    for _ in range(n):
        x = x + 0.1 * np.sin(x) * x[::-1]
    return x


@srcdiff.trace
def taped(y):
    return np.sum(y**3)


def with_a_mesh(x, n):
    LOG.debug("starting with %d steps", n)
    edges = {}
    for i in range(len(x)):
        edges[i, (i + 1) % len(x)] = len(edges)
    pairs = np.array(sorted(edges))
    y = relax(x, n) * ("numpy" in sys.modules)
    return np.sum(y[pairs[:, 0]] * y[pairs[:, 1]])


def then_taped(x, n):
    return taped(np.cos(relax(x, n)))


def state_taped(x, n):
    return taped(relax(x, n)) + x[0]


def written_then_taped(x, n):
    for _ in range(n):
        x[1:] += 0.1 * np.sin(x[:-1])
    return taped(x)


def then_sparse(x, n):
    matrix = scipy.sparse.diags([1.0, -2.0], [0, 1], shape=(4, 4), format="csr")
    return np.sum((matrix @ relax(x, n)) ** 2)


def then_caught(x, n):
    y = relax(x, n)
    try:
        return y[n] ** 2
    except IndexError:
        return y[0]


def all_tried(x, n):
    try:
        return relax(x, n)[n]
    except IndexError:
        return x[0]


def in_a_dict(x, n):
    found = {}
    found[n] = y = relax(x, n)
    found[n + 1] = y[1:]
    return np.sum(found[n]) * np.sum(found[n + 1] ** 2)


def view_written_later(x, n):
    y = np.sin(x)
    part = y[::2]
    for _ in range(n):
        part = part[::-1]
    z = taped(relax(x, n)[0])
    part[0] = z
    return np.sum(y * x)


def has_kernel_with_a_loop(df, *args):
    return any("for " in text for text in srcdiff.source(df, *args).split("def kernel")[1:])


@pytest.mark.parametrize(
    "f",
    [
        then_taped,
        *(
            pytest.param(f, marks=slow)
            for f in (
                with_a_mesh,
                state_taped,
                written_then_taped,
                then_sparse,
                then_caught,
                all_tried,
                in_a_dict,
            )
        ),
    ],
)
def test_python_around_a_loop_gives_no_warning(f) -> None:
    df = srcdiff.value_and_grad(f, jit=True)
    for n in 3, 0, 5:
        assert_same(df(X, n), srcdiff.value_and_grad(f)(X, n))
    assert has_kernel_with_a_loop(df, X, 3)


@slow
def test_a_view_from_a_kernel_is_still_one() -> None:
    for n in 2, 3:
        want = srcdiff.value_and_grad(view_written_later)(X, n)
        with warnings.catch_warnings(action="ignore", category=srcdiff.JitFallbackWarning):
            assert_same(srcdiff.value_and_grad(view_written_later, jit=True)(X, n), want)


def recursive(x, n, finish=np.sum):
    return recursive(x * x, n - 1, lambda y: 2 * finish(y)) if n else finish(x)


def half_precision(x, n):
    return np.sum(np.sin(x.astype(np.float16)))


@pytest.mark.parametrize("f", [recursive, half_precision])
def test_function_with_nothing_to_compile(f) -> None:
    assert srcdiff.source(srcdiff.grad(f, jit=True), X, 2) == srcdiff.source(srcdiff.grad(f), X, 2)
    assert_same(srcdiff.grad(f, jit=True)(X, 2), srcdiff.grad(f)(X, 2))


def varying_rank(x, n):
    total = 0.0
    for i in range(n):  # slow
        if x[i] > 0:
            total = total + x * i
    return np.sum(total)


def python_call(x, n):
    total = 0.0
    for i in range(n):
        total += x[i] * math.comb(n, i)  # slow
    return total


def growing_dict(x, n):
    seen = {}
    for i in range(n):
        seen[i / 2] = x[i] ** 2  # slow
    return seen[0.0]


def taped_steps(x, n):
    penalty = 0.0
    for _ in range(n):
        x = relax(x, n)
        penalty += taped(x[0])  # slow
    return penalty + x[1]


@pytest.mark.parametrize(
    "f", [growing_dict, *(pytest.param(f, marks=slow) for f in (python_call, taped_steps))]
)
def test_python_on_each_trip_warns_once_at_its_line(f) -> None:
    lines, first = inspect.getsourcelines(f)
    marked = next(i for i, line in enumerate(lines, first) if "# slow" in line)
    df = srcdiff.grad(f, jit=True)
    assert f"sections.py:{marked} " in srcdiff.explain(df, X, 2).partition("Runs as Python")[2]
    with pytest.warns(srcdiff.JitFallbackWarning) as caught:
        for n in 2, 3:
            assert_same(df(X, n), srcdiff.grad(f)(X, n))
    assert [(each.filename, each.lineno) for each in caught] == [(__file__, marked)]
    assert has_kernel_with_a_loop(df, X, 2)


@slow
@pytest.mark.filterwarnings("ignore::srcdiff.JitFallbackWarning")
@pytest.mark.parametrize("f", [taped_steps, varying_rank])
def test_pullback_forward_mode_and_second_order(f) -> None:
    assert_agrees(f, (X, 3), (X, 0))
    assert_same(srcdiff.tangent(f, jit=True)(X, 3, X), srcdiff.tangent(f)(X, 3, X))
    assert_same(srcdiff.hvp(f, jit=True)(X, X, 3), srcdiff.hvp(f)(X, X, 3))


@slow
def test_section_that_gives_up_runs_as_python_and_effects_run_once(capsys) -> None:
    def f(x, n):
        print("once")
        factorial = 1
        for k in range(1, n):
            factorial *= k
            x = x + np.sin(x) / factorial
        return taped(np.sum(x))

    for n in 5, 30:
        assert_same(srcdiff.grad(f, jit=True)(X, n), srcdiff.grad(f)(X, n))
    assert capsys.readouterr().out == "once\n" * 4


@slow
def test_effects_beside_a_growing_integer_or_a_loop_without_trips(capsys) -> None:
    def growing(x, n):
        factorial = 1
        for k in range(1, n):
            print(k)
            factorial *= k
            x = x + x / factorial
        return np.sum(x)

    def summing(x, n):
        print("once")
        total = 0.0
        for k in range(1, n + 1):
            total = total + np.sin(k * x)
        return np.sum(total)

    def observed(f, n, jit):
        return srcdiff.grad(f, jit=jit)(X, n), capsys.readouterr().out

    with pytest.warns(srcdiff.JitFallbackWarning, match="64 bits"):
        assert_same(observed(growing, 30, True), observed(growing, 30, False))
    for n in 3, 0:
        assert_same(observed(summing, n, True), observed(summing, n, False))


@slow
def test_arrays_that_python_keeps_are_not_reused() -> None:
    def f(x, kept):
        steps = np.arange(4.0)
        for i in range(3):
            kept.append(steps * i)
            x = np.sin(x) * x[::-1] + 1
        return np.sum(x)

    class Recorder:
        append = (rows := []).append

    srcdiff.grad(f, jit=True)(X, Recorder())
    assert_same(Recorder.rows, [np.arange(4.0) * i for i in range(3)])


@slow
def test_range_that_is_made_in_one_section_and_used_in_a_later_one() -> None:
    def f(x, n):
        for _ in range(n + 1):
            x = np.sin(x)
        trips = range(n - 1)
        scale = taped(x)
        y = X.copy()
        for _ in trips:
            y = np.sin(y) * x[::-1]
        return scale * np.sum(y)

    df = srcdiff.grad(f, jit=True)
    assert_same(df(X, 3), srcdiff.grad(f)(X, 3))


@slow
def test_result_that_may_be_real_or_complex_keeps_its_kind() -> None:
    def f(x, n):
        return np.sum(np.linalg.eigvals(relax(x, n).reshape(2, 2)) ** 2)

    native, plain = (srcdiff.vjp(f, jit=jit) for jit in (True, False))
    for x in X[::-1] * [1, 1, -1, 1], X * [1, 3, 1, 0]:
        assert_same(native(x, 2)[0], value := plain(x, 2)[0])
        assert_same(native(x, 2)[1](value), plain(x, 2)[1](value))


@slow
def test_checkpoints_beside_python() -> None:
    def f(x, n, snapshots):
        LOG.debug("starting with %d steps", n)
        for _ in srcdiff.checkpointed(range(2 * n), snapshots):
            x = x + 0.1 * np.sin(x) * x[::-1]
        return taped(np.cos(x))

    df = srcdiff.grad(f, jit=True)
    assert_same(df(X, 5, 3), srcdiff.grad(f)(X, 5, 3))
    assert "drops_snapshot" in srcdiff.source(df, X, 5, 3)
