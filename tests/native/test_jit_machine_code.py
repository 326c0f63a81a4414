"""What kernels compile to, the cache that keeps it, and compilations that are disturbed."""

import math
import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest

import srcdiff
from srcdiff.native.arrays.registry import lowers
from srcdiff.native.interrupts import deferring_interrupt
from srcdiff.native.machine import cache, compiler
from support.jit import printed_by, private_cache  # noqa: F401

X = np.linspace(0.1, 1, 40)


def kernel_text(f, *args) -> str:
    return srcdiff.source(srcdiff.grad(f, jit=True), *args).partition("def kernel")[2]


def test_a_function_cannot_get_a_second_lowering() -> None:
    with pytest.raises(AssertionError, match="sum"):
        lowers(np.sum)(lambda b, a: a)


def test_statements_fuse_into_one_loop_without_temporaries() -> None:
    def f(x, y):
        gap = x - y
        weight = np.exp(-gap * gap)
        return np.sum(weight * gap)

    text = kernel_text(f, X, X)
    assert (text.count("for "), text.count("np.empty")) == (1, 1)


def test_scratch_arrays_and_checks_leave_the_loop() -> None:
    def f(points):
        total = 0.0
        for i in range(1, len(points)):
            gap = points[i] - points[i - 1]
            total += np.sqrt(gap @ gap) * points[i, 0]
        return total

    before_looking_for_nan, _, _ = kernel_text(f, X.reshape(10, 4)).partition("any_value = False")
    _, _, loop = before_looking_for_nan.rpartition("for i in range(")
    assert "+=" in loop and "np.empty" not in loop and "check" not in loop


def stencil(u):
    return np.sum((u[2:, 1:-1] - u[:-2, 1:-1]) ** 2)


def softmax(u):
    return np.sum(np.log(np.sum(np.exp(u), axis=1)) * np.tanh(u[:, 0]))


def element_loop(u):
    total = 0.0
    for i in range(len(u)):
        for j in range(u.shape[1]):
            total += u[i, j] ** 3
    return total


@pytest.mark.slow
@pytest.mark.parametrize("f", [stencil, softmax, element_loop])
def test_llvm_vectorises(f, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(compiler, "_loaded", {})
    srcdiff.grad(f, jit=True)(X.reshape(5, 8))
    (compiled,) = compiler._loaded.values()
    code = compiled.library.get_llvm_str()
    assert re.search(r"(fmul|fdiv) <(vscale x )?\d+ x double>", code)
    assert not re.search(r"call .*@(llvm\.)?(exp|log|tanh)\b", code)


@pytest.mark.slow
def test_loop_with_checked_numbers_is_vectorised(monkeypatch: pytest.MonkeyPatch) -> None:
    def f(x, v, n):
        y = np.empty(len(v))
        for i in range(len(v)):
            y[i] = math.sqrt(v[i]) / (i * n - 1)
        return x * y

    monkeypatch.setattr(compiler, "_loaded", {})
    srcdiff.tangent(f, jit=True)(1.0, X, 2, 1.0)
    (compiled,) = compiler._loaded.values()
    assert re.search(r"fdiv <(vscale x )?\d+ x double>", compiled.library.get_llvm_str())


SCRIPT = """
import numpy as np, srcdiff
from srcdiff.native.machine import compiler
afresh = compiler.compile_afresh
compiler.compile_afresh = lambda *args: print("compiled") or afresh(*args)
def helper(x):
    return {factor} * x
def f(x):
    for _ in range(2):
        x = np.sort(helper(x) @ np.eye(12))
    return x
print(srcdiff.vjp(f, jit=True)(np.arange(12.0))[1](np.ones(12))[0])
"""


def run_script(folder: Path, place: Path, text: str = SCRIPT.format(factor=2)) -> list[str]:
    return printed_by(folder, text, SRCDIFF_CACHE_DIR=str(place))


@pytest.mark.slow
def test_second_process_reuses_the_code_unless_it_is_stale_or_damaged(tmp_path: Path) -> None:
    place = tmp_path / "cache"
    assert run_script(tmp_path, place) == ["compiled", "compiled", "4.0"]
    assert run_script(tmp_path, place) == ["4.0"]
    truncated, flipped = place.iterdir()
    truncated.write_bytes(truncated.read_bytes()[:500])
    contents = bytearray(flipped.read_bytes())
    contents[len(contents) // 2] ^= 1
    flipped.write_bytes(contents)
    assert run_script(tmp_path, place) == ["compiled", "compiled", "4.0"]
    assert run_script(tmp_path, place, SCRIPT.format(factor=3)) == ["compiled", "compiled", "9.0"]


def test_unusable_cache_only_costs_a_compilation(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    (tmp_path / "file").touch()
    monkeypatch.setenv("SRCDIFF_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert srcdiff.grad(lambda x: 7.5 * x * x, jit=True)(1.0) == 15.0


def test_cache_forgets_its_oldest_entries(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(cache, "MOST_ENTRIES", 4)
    for age in range(5):
        (path := tmp_path / f"{age}{cache.SUFFIX}").touch()
        os.utime(path, (1000 - age, 1000 - age))
    (tmp_path / "notes.txt").touch()
    cache.evict(tmp_path)
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["0", "1", "2", "notes"]


def test_failed_compilation_can_be_tried_again(monkeypatch: pytest.MonkeyPatch) -> None:
    df = srcdiff.grad(lambda x: 8.5 * x * x, jit=True, engine="source")
    with monkeypatch.context() as patch:
        patch.setattr(compiler.IndexFromStart, "run_pass", lambda self, state: 1 / 0)
        with pytest.raises(srcdiff.InternalError, match="division by zero"):
            df(1.0)
    assert df(1.0) == 17.0


@pytest.mark.parametrize("presses", [1, 3])
def test_only_the_first_interrupt_waits(presses: int) -> None:
    survived, before = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), deferring_interrupt():
            for press in range(presses):
                signal.raise_signal(signal.SIGINT)
                survived.append(press)
        assert (survived, signal.getsignal(signal.SIGINT)) == ([0], signal.default_int_handler)
    finally:
        signal.signal(signal.SIGINT, before)


INTERRUPTED = """
import signal, sys, numpy as np, srcdiff
class PressOnImport:
    def find_spec(self, name, *rest):
        if name == "numba.core.types.misc":
            signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, PressOnImport())
df = srcdiff.grad(lambda x: np.sum(x * x), jit=True)
try:
    df(np.ones(2))
except KeyboardInterrupt:
    print("interrupted")
print(*df(np.ones(2)))
"""


@pytest.mark.slow
def test_interrupt_while_numba_loads_breaks_nothing(tmp_path: Path) -> None:
    assert run_script(tmp_path, tmp_path / "cache", INTERRUPTED) == ["interrupted", "2.0", "2.0"]


THREADS = """
import sys, threading, numpy as np, srcdiff
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-4)
def stretched(x, n):
    return np.sum(x[:n] * x)
def cubes(x, n):
    return np.sum(x**3) * n
shared, start = srcdiff.grad(stretched, jit=True), threading.Barrier(8)
def work(number):
    df = shared if number % 2 else srcdiff.grad(cubes, jit=True)
    start.wait()
    return df(np.arange(1.0, 4.0), 1)[0]
print(*ThreadPoolExecutor(8).map(work, range(8)))
"""


@pytest.mark.slow
def test_threads_make_the_first_call_at_once(tmp_path: Path) -> None:
    """One of the functions also compiles again, to broadcast. That makes three kernels."""
    assert run_script(tmp_path, tmp_path / "cache", THREADS) == ["3.0", "7.0"] * 4
    assert len(list((tmp_path / "cache").iterdir())) == 3
