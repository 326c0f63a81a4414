"""Whether an array could be filled. Allocating it proves nothing, since pages come on first use."""

from __future__ import annotations

import os
from functools import cache

from srcdiff.errors import UnsupportedError


@cache
def physical_memory() -> float:
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError, OSError):
        # Windows does not say, but there the allocation itself fails.
        return float("inf")


def fits_in_memory(size: int) -> bool:
    return size <= physical_memory()


def require_room(rows: int, columns: int) -> None:
    """Refuse a dense matrix of derivatives before any time is spent on it."""
    if not fits_in_memory(size := 8 * rows * columns):
        raise UnsupportedError(
            f"The dense {rows:,} x {columns:,} matrix would take {size / 1e9:,.0f} GB, which is "
            "more memory than there is.",
            "If most of it is zero, pass sparse=True. For products with it, use srcdiff.tangent, "
            "srcdiff.vjp or srcdiff.hvp.",
        )
