"""How a kernel says that its result holds a NaN. Looking from Python would cost more than it."""

from __future__ import annotations

#: How many calls have found one, in all threads. A caller that sees it change looks for itself.
#: One byte that wraps round is enough for that, and the quickest to read.
COUNT = bytearray(1)


def note_nan(is_found: bool) -> None:
    COUNT[0] = (COUNT[0] + bool(is_found)) % 256
