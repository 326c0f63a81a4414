"""Tell someone who is watching that a long compilation is under way."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

#: The seconds that pass before the message.
PATIENCE = 2.0


def is_watched() -> bool:
    """Whether errors go to a terminal or a notebook, as opposed to a file or a pipe."""
    with suppress(AttributeError, OSError, ValueError):
        return sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")
    return False


@contextmanager
def showing_progress(name: str) -> Iterator[None]:
    """The message is wiped when the block ends."""
    if not is_watched():
        yield
        return
    stream, message, is_shown = sys.stderr, f"srcdiff is compiling {name} ...", threading.Event()

    def write(text: str) -> None:
        is_shown.set()
        with suppress(OSError, ValueError):
            print(text, end="", file=stream, flush=True)

    timer = threading.Timer(PATIENCE, write, [message])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        if is_shown.is_set():
            write(f"\r{' ' * len(message)}\r")
