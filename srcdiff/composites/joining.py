"""Blocks and the `r_` and `c_` notations, as concatenations."""

from typing import Any

import numpy as np

from srcdiff.composites.views import with_rank
from srcdiff.errors import UnsupportedError
from srcdiff.rules.registry import composite


@composite(np.block)
def block(arrays):
    if not isinstance(arrays, list):
        return np.array(arrays)
    return assembled(arrays, depth(arrays))


def depth(blocks):
    return 1 + depth(blocks[0]) if isinstance(blocks, list) else 0


def assembled(blocks, levels):
    """Lists nested `levels` deep, joined along the last `levels` axes."""
    if not isinstance(blocks, list):
        return np.asarray(blocks)
    parts = [assembled(each, levels - 1) for each in blocks]
    rank = max([levels, *[np.ndim(part) for part in parts]])
    return np.concatenate([with_rank(part, rank) for part in parts], -levels)


@composite(type(np.r_).__getitem__)
def index_notation(notation, key):
    parts = []
    for item in key if isinstance(key, tuple) else (key,):
        if isinstance(item, str):
            raise UnsupportedError(
                "A string in `np.r_[...]` or `np.c_[...]` has no derivative rule.",
                "Use `np.concatenate` or `np.stack` instead.",
            )
        parts.append(spaced(item) if isinstance(item, slice) else item)
    parts = [with_rank(part, 1) for part in narrowed(parts)]
    if isinstance(notation, type(np.c_)):
        return np.concatenate([np.expand_dims(a, 1) if np.ndim(a) == 1 else a for a in parts], -1)
    return np.concatenate(parts)


def narrowed(parts):
    """Arrays of one dtype, which Python's numbers among them do not widen."""
    probe: Any = False
    for part in parts:
        probe = probe + (part if np.isscalar(part) else np.zeros((), np.asarray(part).dtype))
    return [np.asarray(part, np.result_type(probe)) for part in parts]


def spaced(bounds):
    start = 0 if bounds.start is None else bounds.start
    if isinstance(bounds.step, (complex, np.complexfloating)):
        return np.linspace(start, bounds.stop, int(np.abs(bounds.step)))
    return np.arange(start, bounds.stop, 1 if bounds.step is None else bounds.step)


if "row_stack" in vars(np):  # NumPy has deprecated it.

    @composite(vars(np)["row_stack"])
    def row_stack(tup):
        return np.vstack(tup)
