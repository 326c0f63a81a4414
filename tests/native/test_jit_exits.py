"""A kernel that is cut short, by an exception or by Ctrl-C, leaves nothing behind."""

import gc
import math
import signal
import sys
from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np
import pytest
from numba.core.runtime import _nrt_python, rtsys

import srcdiff
from support.jit import assert_same, private_cache  # noqa: F401

slow = pytest.mark.slow
X = np.linspace(0.5, 1.0, 30)


@pytest.fixture
def counting_allocations() -> Iterator[None]:
    _nrt_python.memsys_enable_stats()
    yield
    _nrt_python.memsys_disable_stats()


def blocks_in_use() -> int:
    gc.collect()
    counts = rtsys.get_allocation_stats()
    return counts.mi_alloc - counts.mi_free


def raises(x, n):
    y = np.cumsum(x) * x
    if n > 3:
        raise ValueError("infeasible")
    return np.sum(np.cumsum(y * y) * y)


def indexes_in_a_loop(x, n):
    old, new = x * 1.0, np.cos(x)
    for i in range(n):
        old, new = new, np.sin(old) * new[int(x[0] * 2 * i * i)]
    return np.sum(old * new)


def pops_too_much(x, n):
    rows = [x * 2.0, x * 3.0, np.sin(x)]
    for _ in range(n):
        x = x * rows.pop()
    return np.sum(x)


def leaves_the_domain(x, n):
    y = np.cumsum(x)
    for i in range(n):
        y = np.sin(y) * math.sqrt(3.0 - i)
    return np.sum(y)


def gives_up(x, n):
    y, power = np.cumsum(x), 1
    for _ in range(n):
        power *= 1000
        y = np.sin(y) / power
    return np.sum(y)


def fails_in_a_library(x, n):
    y = np.cumsum(x)
    return np.sum(np.linalg.solve(np.eye(len(x)) * (n < 4), y) * y)


def runs_out_of_memory(x, n):
    y = np.cumsum(x)
    return np.sum(np.cumsum(np.ones(n if n < 3 else 10**17))[-1] * y * y)


@pytest.mark.usefixtures("counting_allocations")
@pytest.mark.parametrize(
    "f",
    [
        raises,
        *(
            pytest.param(f, marks=slow)
            for f in (
                *(indexes_in_a_loop, pops_too_much, leaves_the_domain, gives_up),
                *(fails_in_a_library, runs_out_of_memory),
            )
        ),
    ],
)
def test_failing_kernel_frees_its_arrays(f) -> None:
    df, x = srcdiff.value_and_grad(f, jit=True), X.copy()
    df(x, 2)
    before = blocks_in_use(), sys.getrefcount(x)
    for _ in range(3):
        with (
            nullcontext() if f is gives_up else pytest.raises((ValueError, IndexError, MemoryError))
        ):
            df(x, 10)
    assert (blocks_in_use(), sys.getrefcount(x)) == before
    assert_same(df(x, 2), srcdiff.value_and_grad(f)(x, 2))


def never_converges(x, n):
    y = x[0]
    while abs(y - math.cos(y)) >= 1 - min(n, 1) * 1.0:
        y = math.cos(y)
    return y


def many_steps(x, n):
    y = x[0]
    for _ in range(10**15 * n):
        y = 0.5 * y + 1.0
    return y


def many_passes(x, n):
    for _ in range(10**15 * n):
        x = np.sin(x)
    return np.sum(x)


def all_triples(x, n):
    y, total = np.repeat(x, 10**4 * n), 0.0
    for a in y:
        for b in y:
            for c in y:
                total += a * b * c
    return total


def one_contraction(x, n):
    y = np.repeat(x, 10**4 * n)
    return np.einsum("i,j,k->", y, y, y)


class Pressed(BaseException):
    pass


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer's signal")
@pytest.mark.usefixtures("counting_allocations")
@slow
@pytest.mark.parametrize(
    "f", [never_converges, many_steps, many_passes, all_triples, one_contraction]
)
def test_signal_stops_a_kernel(f, monkeypatch: pytest.MonkeyPatch) -> None:
    """None of these would end by itself. The timer's handler stands for Ctrl-C's."""

    def press(*_):
        raise Pressed

    # The long call must not compile again, or the signal would come then and not in the kernel.
    monkeypatch.setattr("srcdiff.native.loops.dividing.Divider.is_long", lambda *_: True)
    df = srcdiff.value_and_tangent(f, jit=True)
    df(X, 0, X)
    before, handler = blocks_in_use(), signal.signal(signal.SIGVTALRM, press)
    try:
        with pytest.raises(Pressed):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            df(X, 1, X)
    finally:
        signal.signal(signal.SIGVTALRM, handler)
    assert blocks_in_use() == before
