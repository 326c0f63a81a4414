"""Threads share a kernel's long loops, and change nothing but the time."""

import math
import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba import prange

import srcdiff
from srcdiff.runtime import threads
from support.jit import assert_same, private_cache  # noqa: F401

slow = pytest.mark.slow
RNG = np.random.default_rng(0)
POINTS, GRID, LINE = RNG.normal(size=(300, 3)), RNG.normal(size=(400, 300)), RNG.random(200_000)
PLACES = RNG.integers(0, 50, len(LINE))


@pytest.fixture(autouse=True)
def four_cores(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4), raising=False)


def pair_potential(x):
    energy = 0.0
    for i in prange(len(x)):
        for j in range(i):
            gap = x[i] - x[j]
            energy += np.exp(-gap @ gap)
    return energy / len(x)


def diffusion(u):
    for _ in range(3):
        curve = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        u[1:-1, 1:-1] += 0.1 * np.tanh(curve)
    return np.sum(u**2) + np.max(u) + np.sum(np.sum(u, axis=0) ** 2) / 1e3


def swapped(c):
    u, before = c.copy(), np.zeros(c.shape)
    for _ in range(3):
        new = np.zeros_like(u)
        for i in prange(1, len(u) - 1):
            for j in range(1, u.shape[1] - 1):
                curve = u[i + 1, j] + u[i - 1, j] + u[i, j + 1] + u[i, j - 1] - 4 * u[i, j]
                new[i, j] = 2 * u[i, j] - before[i, j] + 0.1 * c[i, j] * curve
        u, before = new, u
    return np.sum(u**2)


def scattered(x):
    totals = np.zeros(50)
    np.add.at(totals, PLACES, np.sin(x))
    return np.sum(np.sin(totals[PLACES] * x / 1e3))


def chained(x):
    y = x.copy()
    for i in prange(1, len(x)):
        y[i] = 0.5 * y[i - 1] + math.sin(x[i])
    last = 0.0
    for i in prange(len(x)):
        last = 0.5 * last + y[i]
    return np.sum(y * y) + last


@slow
@pytest.mark.parametrize(
    ("f", "x"),
    [
        (pair_potential, POINTS),
        (diffusion, GRID),
        (swapped, GRID[:150]),
        (scattered, LINE),
        (chained, LINE),
    ],
)
def test_same_bits_for_any_number_of_threads(f, x) -> None:
    first, *others = (srcdiff.value_and_grad(f, jit=True, threads=n) for n in (1, 2, 3))
    assert "in_parts" in srcdiff.source(first, x)
    value, gradient = first(x)
    np.testing.assert_allclose(value, f(x.copy()), rtol=1e-11)
    np.testing.assert_allclose(gradient, srcdiff.grad(f)(x), rtol=1e-9, atol=1e-11)
    for other in others * 3:
        assert other(x)[0] == value and np.array_equal(other(x)[1], gradient)


@slow
def test_independent_trips_save_nothing() -> None:
    df = srcdiff.value_and_grad(pair_potential, jit=True)
    assert "on each trip" not in srcdiff.explain(df, POINTS).partition("for j")[0]
    assert srcdiff.source(df, POINTS).count('"c"') == 1


@slow
def test_small_first_call_then_other_sizes() -> None:
    df = srcdiff.grad(pair_potential, jit=True, threads=4)
    for x in POINTS[:12], POINTS[:9, :2], POINTS[:150], POINTS[:12]:
        assert_same(df(x), srcdiff.grad(pair_potential)(x))


def logarithms(x):
    total = 0.0
    for i in prange(len(x)):
        if x[i] > 5:
            raise KeyError(f"too large at {i}")
        total += math.log(x[i])
    return total


@slow
def test_exception_in_any_thread_stops_the_call() -> None:
    df = srcdiff.value_and_grad(logarithms, jit=True, threads=4)
    assert "in_parts(part, " in srcdiff.source(df, LINE)
    for place in 0, 70_000, len(LINE) - 1:
        for value, error, message in (-1, ValueError, "domain|positive"), (9, KeyError, str(place)):
            (x := LINE.copy())[place] = value
            with pytest.raises(error, match=message):
                df(x)
    assert_same(df(LINE)[1], 1 / LINE)


@slow
@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer's signal")
def test_signal_stops_all_threads() -> None:
    def f(x, n):
        total = 0.0
        for i in prange(len(x)):
            for j in range(n):
                total += math.sin(x[i] * j)
        return total

    df = srcdiff.grad(f, jit=True, threads=4)
    wanted, handler = df(LINE, 3), signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
            df(LINE, 10**12)
    finally:
        signal.signal(signal.SIGVTALRM, handler)
    assert np.array_equal(df(LINE, 3), wanted)


def gradient_of_diffusion(scale):
    return srcdiff.grad(diffusion, jit=True, threads=2)(scale * GRID)


@slow
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_several_callers_and_fork() -> None:
    wanted = list(map(gradient_of_diffusion, range(6)))
    with ThreadPoolExecutor(3) as pool:
        assert np.array_equal(list(pool.map(gradient_of_diffusion, range(6))), wanted)
    with multiprocessing.get_context("fork").Pool(2) as children:
        assert np.array_equal(children.map(gradient_of_diffusion, range(6)), wanted)


def test_prange_without_jit_is_range() -> None:
    text = srcdiff.source(srcdiff.grad(pair_potential), POINTS)
    assert "for i in range(" in text and "bind(" not in text


def test_limits(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("OMP_NUM_THREADS", "3,1")
    monkeypatch.setenv("NUMBA_NUM_THREADS", "8")
    sizes = [threads.limited(limit, False, threads.team_size) for limit in (1, 2, 9)]
    assert [threads.team_size(), *sizes] == ([3, 1, 2, 4] if os.name == "posix" else [1] * 4)
    for count in 0, 1.5, True:
        with pytest.raises(srcdiff.ArgumentError, match="positive integer"):
            srcdiff.grad(np.sum, jit=True, threads=count)
