"""Hold Ctrl-C back while Numba is imported or compiles.

Numba fills its global tables once, as it goes. If that is cut short, it stays unusable for the rest
of the process, which in a notebook would cost the user all of their state.
"""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def deferring_interrupt() -> Iterator[None]:
    """The first interrupt takes effect when the block ends, and a second one at once."""
    handler = signal.getsignal(signal.SIGINT)
    # Python runs handlers only in the main thread.
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[FrameType | None] = []

    def hold(number: int, frame: FrameType | None) -> None:
        held.append(frame)
        signal.signal(signal.SIGINT, handler)

    signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(signal.SIGINT, held.pop())
