"""How many threads a call of a kernel may use."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

MOST_THREADS = 64
LIMIT: ContextVar[int | None] = ContextVar("threads", default=None)


def team_size() -> int:
    """A kernel asks once it has done enough work, so the answer may change from call to call."""
    if os.name != "posix":
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # OpenMP takes a list, of which the first is for the outermost level.
    settings = (os.environ.get(f"{name}_NUM_THREADS", "") for name in ("NUMBA", "OMP"))
    words = (setting.partition(",")[0].strip() for setting in settings)
    limits = [int(word) for word in words if word.isdecimal() and int(word)]
    return min(cores or 1, MOST_THREADS, *([given] if (given := LIMIT.get()) else limits))


def limited(threads: int, has_pullback: bool, run: Callable[..., Any], /, *args: Any) -> Any:
    token = LIMIT.set(threads)
    try:
        result = run(*args)
    finally:
        LIMIT.reset(token)
    return (result[0], partial(limited, threads, False, result[1])) if has_pullback else result
