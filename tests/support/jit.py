"""What the tests of `jit=True` share."""

from __future__ import annotations

import copy
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import srcdiff
from support.oracle import direction


@pytest.fixture(autouse=True, scope="module")
def private_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SRCDIFF_CACHE_DIR", str(tmp_path_factory.mktemp("kernels")))
        yield


@contextmanager
def eager_threads() -> Iterator[None]:
    """Compile kernels that cut the shortest loop into chunks, and start threads at once."""
    from srcdiff.native.loops import dividing
    from srcdiff.native.machine import compiler, parts

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SRCDIFF_CACHE_DIR", "")
        patch.setattr(compiler, "_loaded", {})
        for name in "LEAST_WORK", "FEWEST_TRIPS":
            patch.setattr(dividing, name, 2)
        for name in "LEAST_WORK", "GRAIN", "WORK_A_COPY", "WORTH_A_TEAM":
            patch.setattr(parts, name, 1)
        yield


def printed_by(folder: Path, text: str, **environment: str) -> list[str]:
    """The words that a script prints in a process of its own."""
    (script := folder / "model.py").write_text(text)
    variables = os.environ | {"PYTHONPATH": str(Path(srcdiff.__file__).parents[1])} | environment
    command = [sys.executable, str(script)]
    return subprocess.check_output(command, env=variables, text=True, timeout=300).split()


def assert_same(got: Any, want: Any) -> None:
    """The same structure, classes, shapes and dtypes, and the same values up to rounding."""
    assert type(got) is type(want)
    if isinstance(want, dict):
        assert_same(list(got.items()), list(want.items()))
    elif isinstance(want, (tuple, list)):
        for pair in zip(got, want, strict=True):
            assert_same(*pair)
    elif want is None or np.asarray(want).dtype.kind not in "fc":
        np.testing.assert_array_equal(got, want, strict=True)
    else:
        tolerance = 1000 * np.finfo(np.result_type(want)).eps
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, strict=True)


def assert_agrees(f: Callable[..., Any], *calls: tuple[Any, ...], wrt: Any = 0) -> None:
    """Compiled code gives the value that `f` gives, and the pullback of the Python back end."""
    native, plain = (srcdiff.vjp(f, wrt, jit=jit, engine="source") for jit in (True, False))
    for args in calls:
        value, pullback = native(*args)
        assert_same(value, f(*copy.deepcopy(args)))
        seed = direction(value, np.random.default_rng(1))
        wanted = plain(*args)[1](seed)
        for _ in range(2):
            assert_same(pullback(seed), wanted)
