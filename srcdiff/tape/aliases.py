"""Arguments that a function also reaches by another way, such as a global.

A transform gives the function copies of its arguments. Called plainly, it would see through either
name what it wrote through the other. So if a copy and its original end up different, and the
function can reach the original, the result may not be the function's own.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from srcdiff.errors import UnsupportedError
from srcdiff.runtime import trees
from srcdiff.runtime.arguments import overlap
from srcdiff.runtime.reach import reachable
from srcdiff.tape.watched.nesting import SCALARS
from srcdiff.tape.watched.values import plain

#: Up to this many bytes, comparing two copies is quicker than NumPy's comparison in place.
SMALL = 1 << 16


def require_unshared(function: Any, originals: Sequence[Any], copies: Sequence[Any]) -> None:
    seen: set[int] = set()
    written: dict[int, Any] = {}
    for original, copy in zip(originals, copies, strict=True):
        is_small = type(original) is np.ndarray and original.nbytes <= SMALL
        if not (is_small and original.tobytes() == plain(copy).tobytes()):
            written |= {id(part): part for part in differing(original, copy, seen)}
    if not written:
        return
    arrays = [part for part in written.values() if type(part) is np.ndarray]
    for node in map(plain, reachable(function)):
        if id(node) in written or any(overlap(node, array) for array in arrays):
            raise UnsupportedError(
                "An argument is also a global, an attribute or a closure's variable of the "
                "function, which writes to it. A derivative works on a copy of each argument, "
                "so the two names would no longer agree.",
                "Use one name for it, or pass a copy.",
            )


def differing(original: Any, copy: Any, seen: set[int]) -> Iterator[Any]:
    """The arrays and containers of `original` whose contents are not those of their copies."""
    if original is copy or type(original) in SCALARS:
        return
    if type(original) is np.ndarray:
        if not are_equal(original, plain(copy)):
            yield original
    elif id(original) not in seen and (parts := trees.children(original)) is not None:
        seen.add(id(original))
        twins = trees.children(copy) or {}
        # An object may gain an attribute, such as a cache, that the other name never reads.
        if isinstance(original, (list, dict)) and parts.keys() != twins.keys():
            yield original
        for key in parts.keys() & twins.keys():
            part, twin = plain(parts[key]), plain(twins[key])
            is_whole = type(part) is type(twin) and type(part) not in SCALARS
            if is_whole and (type(part) is np.ndarray or trees.children(part)):
                found = list(differing(part, twin, seen))
                yield from found
                # One array may have been put in the place of another.
                yield from [original] * bool(found and type(part) is np.ndarray)
            elif not are_equal(part, twin):
                yield original


def are_equal(left: Any, right: Any) -> bool:
    if type(left) is np.ndarray is type(right):
        if left.shape != right.shape or left.dtype != right.dtype:
            return False
        is_large = left.nbytes > SMALL and left.dtype.kind in "biufc"
        return bool(is_large and (left == right).all()) or left.tobytes() == right.tobytes()
    if isinstance(left, (int, float, complex, str, np.generic)):
        return type(left) is type(right) and (left == right or (left != left and right != right))
    return type(left) is type(right) and not trees.children(right)
