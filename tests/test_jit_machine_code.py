"""What kernels compile to, and the cache that keeps it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import srcdiff
from srcdiff.native.machine import cache, compiler
from support.jit import private_cache  # noqa: F401

X = np.linspace(0.1, 1, 40)


def kernel_text(f, *args) -> str:
    return srcdiff.source(srcdiff.grad(f, jit=True), *args).partition("def kernel")[2]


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

    _, _, loop = kernel_text(f, X.reshape(10, 4)).rpartition("for i in range(")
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


def run_script(folder: Path, place: Path, factor: int = 2) -> list[str]:
    script = folder / "model.py"
    script.write_text(SCRIPT.format(factor=factor))
    root = str(Path(srcdiff.__file__).parents[1])
    environment = os.environ | {"SRCDIFF_CACHE_DIR": str(place), "PYTHONPATH": root}
    command = [sys.executable, str(script)]
    return subprocess.check_output(command, env=environment, text=True).split()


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
    assert run_script(tmp_path, place, factor=3) == ["compiled", "compiled", "9.0"]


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
