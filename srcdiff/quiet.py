"""Ignore the warnings of one thread, while other threads keep theirs."""

from __future__ import annotations

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any


class InThisThread(threading.local):
    """Stands for a filter's pattern, and matches every message in the thread that asks it to."""

    # A built-in runs no bytecode, so threads cannot switch half-way through the list of filters.
    match: Callable[[str], object] = ().__contains__
    pattern = "(?!)"


@contextmanager
def ignoring_warnings() -> Iterator[None]:
    if getattr(sys.flags, "context_aware_warnings", False):
        with warnings.catch_warnings(action="ignore"):
            yield
        return
    # `catch_warnings` would replace the filters of the whole process.
    message = InThisThread()
    message.match = lambda text: True
    entry = "ignore", message, Warning, None, 0
    filters: Any = warnings.filters
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):
            filters.remove(entry)
