"""Sparse matrices, taken apart into a pattern and a vector of entries.

A pattern is a `coo_array` of which only the positions count. These helpers work out patterns, and
which entry goes where. What happens to the entries is then plain indexing and arithmetic.
"""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

Array = np.ndarray[Any, Any]
Pattern = Any
Shape = tuple[int, int]
Cell = tuple[int, int]
#: The latest results of `remembered`, of those whose numbers of entries are between these.
RECENT: deque[Any] = deque(maxlen=8)
SMALL, LARGE = 1000, 200_000


def positions(rows: Any, columns: Any, shape: Shape | None) -> Pattern:
    return sparse.coo_array((np.ones(len(rows), bool), (rows, columns)), shape=shape)


def compressed_positions(indices: Any, indptr: Any, shape: Any, by_columns: bool) -> Pattern:
    cls = sparse.csc_array if by_columns else sparse.csr_array
    return cls((np.ones(len(indices), bool), indices, indptr), shape=shape).tocoo()


def all_positions(shape: Shape) -> Pattern:
    return sparse.coo_array(np.ones(shape, bool))


def remembered(function: Callable[..., Any], *operands: Any) -> Any:
    """A pattern and slots, worked out once for a problem that is solved again and again."""
    key = function, *(spelled(each) if sparse.issparse(each) else each for each in operands)
    found = next((found for known, found in RECENT.copy() if known == key), None)
    if found is None:
        found = function(*operands)
        if not SMALL < found[1].size < LARGE:
            return found
        RECENT.append((key, found))
    pattern = copy.copy(found[0])
    pattern.coords = pattern.row.copy(), pattern.col.copy()
    return pattern, *map(np.copy, found[1:])


def spelled(pattern: Pattern) -> Any:
    return pattern.shape, pattern.row.dtype, pattern.row.tobytes(), pattern.col.tobytes()


def unpacked(matrix: Any) -> tuple[Pattern, Array]:
    """A matrix's pattern, and a copy of its entries."""
    listed = matrix.tocoo(copy=True)
    if isinstance(listed, sparse.coo_array):
        return filled(listed, np.ones(len(listed.data), bool)), listed.data
    return positions(listed.row, listed.col, listed.shape), listed.data


def filled(pattern: Pattern, entries: Array) -> Any:
    matrix = copy.copy(pattern)
    matrix.data = entries
    return matrix


def rebuilt(pattern: Pattern, entries: Array, format: str, is_matrix: bool) -> Any:
    cls = sparse.coo_matrix if is_matrix else sparse.coo_array
    return cls(filled(pattern, entries), copy=True).asformat(format)


def sparse_product(a: Any, x: Any, entries: Array | None = None) -> Any:
    """`a @ x` for a dense `x`. With `entries`, `a` is only the pattern."""
    product = (a if entries is None else filled(a, entries)) @ x
    # A `coo_array` of one row gives a scalar.
    return product if product.ndim else product.reshape(1)


def flat_positions(pattern: Pattern) -> Array:
    flat: Array = pattern.row.astype(np.intp) * pattern.shape[1] + pattern.col
    return flat


def merged(pattern: Pattern, by_columns: bool = False) -> tuple[Pattern, Array]:
    """The pattern in order and without repeats, and the slot in it of each entry."""
    return remembered(sorted_positions, pattern, by_columns)  # type: ignore[no-any-return]


def sorted_positions(pattern: Pattern, by_columns: bool) -> tuple[Pattern, Array]:
    if by_columns:
        transposed, slots = sorted_positions(pattern.T, False)
        return transposed.T, slots
    flat, slots = np.unique(flat_positions(pattern), return_inverse=True)
    rows, columns = np.divmod(flat, max(pattern.shape[1], 1))
    return positions(rows, columns, pattern.shape), slots


def is_in_order(pattern: Pattern, by_columns: bool) -> bool:
    """Whether `merged` would change nothing."""
    flat = flat_positions(pattern.T if by_columns else pattern)
    return bool(np.all(flat[1:] > flat[:-1]))


def joined(first: Pattern, second: Pattern) -> Pattern:
    if first.shape != second.shape:
        raise ValueError("inconsistent shapes")
    rows, columns = np.concatenate([first.coords, second.coords], axis=1)
    return positions(rows, columns, first.shape)


def shared_slots(first: Pattern, second: Pattern) -> tuple[Pattern, Array, Array]:
    """The positions that two patterns without repeats have in common, and their slots in each."""
    flat = flat_positions(first), flat_positions(second)
    _, left, right = np.intersect1d(*flat, assume_unique=True, return_indices=True)
    return positions(first.row[left], first.col[left], first.shape), left, right


def product_terms(first: Pattern, second: Pattern) -> tuple[Pattern, Array, Array]:
    """The position of each term of a matrix product, and the slots of its two factors."""
    return remembered(paired_positions, first, second)  # type: ignore[no-any-return]


def paired_positions(first: Pattern, second: Pattern) -> tuple[Pattern, Array, Array]:
    if first.shape[1] != second.shape[0]:
        raise ValueError(f"matmul: dimension mismatch of {first.shape} and {second.shape}")
    lengths = np.bincount(second.row, minlength=second.shape[0])
    counts = lengths[first.col]
    left = np.repeat(np.arange(first.nnz), counts)
    shifts = np.cumsum(lengths)[first.col] - np.cumsum(counts)
    right = np.argsort(second.row, kind="stable")[np.arange(len(left)) + shifts[left]]
    shape = first.shape[0], second.shape[1]
    return positions(first.row[left], second.col[right], shape), left, right


def kronecker_positions(first: Pattern, second: Pattern) -> Pattern:
    """Where the outer product of the two vectors of entries goes."""
    height, width = second.shape
    rows = np.add.outer(first.row.astype(np.intp) * height, second.row)
    columns = np.add.outer(first.col.astype(np.intp) * width, second.col)
    shape = first.shape[0] * height, first.shape[1] * width
    return positions(rows.ravel(), columns.ravel(), shape)


# SciPy's own functions rearrange entries that are labelled from 1, and the labels are read back.


def labelled(pattern: Pattern, start: int = 0) -> Any:
    return filled(pattern, np.arange(start + 1, start + pattern.nnz + 1))


def traced(labels: Any) -> tuple[Pattern, Array]:
    """The pattern of a matrix of labels, and the slot that each entry comes from."""
    listed = sparse.coo_array(labels if sparse.issparse(labels) else np.atleast_2d(labels))
    listed.eliminate_zeros()
    return positions(listed.row, listed.col, listed.shape), listed.data.astype(np.intp) - 1


def selected(pattern: Pattern, index: Any) -> tuple[Pattern, Array]:
    return traced(sparse.csr_matrix(labelled(pattern))[index])


def rearranged(function: Callable[..., Any], pattern: Pattern, *args: Any) -> tuple[Pattern, Array]:
    return traced(function(labelled(pattern), *args))


def diagonal_slots(pattern: Pattern, offset: int) -> tuple[Array, Array, int]:
    """The slots of the entries on a diagonal, their places along it, and its length."""
    (slots,) = np.nonzero(pattern.col - pattern.row == offset)
    height, width = pattern.shape
    length = max(min(height + min(offset, 0), width - max(offset, 0)), 0)
    return slots, np.minimum(pattern.row[slots], pattern.col[slots]).astype(np.intp), length


def tiled(grid: list[list[Pattern | None]]) -> tuple[Pattern, Array]:
    """Blocks put together, with slots into their entries laid end to end."""
    labels, start = np.full((len(grid), len(grid[0])), None), 0
    for i, row in enumerate(grid):
        for j, block in enumerate(row):
            if block is not None:
                labels[i, j] = labelled(block, start)
                start += block.nnz
    return traced(sparse.block_array(labels))


def along_diagonal(blocks: list[Pattern]) -> Pattern:
    return sparse.coo_array(sparse.block_diag(blocks, format="coo"))


def banded(sizes: list[int], offsets: Any, shape: Any) -> tuple[Pattern, Array]:
    """`diags` for diagonals of these sizes, with slots into them laid end to end."""
    listed = (None if x is None else np.ravel(x).tolist() for x in (sizes, offsets, shape))
    return remembered(banded_positions, *listed)  # type: ignore[no-any-return]


def banded_positions(sizes: list[int], offsets: list[int], shape: Any) -> tuple[Pattern, Array]:
    labels = np.split(np.arange(1.0, sum(sizes) + 1), np.cumsum(sizes)[:-1])
    return traced(sparse.diags_array(labels, offsets=offsets, shape=shape and tuple(shape)))


def banded_by_columns(size: Any, offsets: Any, shape: Any) -> tuple[Pattern, Array]:
    """`dia_array` for data of this shape, with slots into it as a flat vector."""
    labels = np.arange(1, np.prod(size) + 1).reshape(size)
    return traced(sparse.dia_array((labels, offsets), shape=shape))


# Stores.


def addressed(shape: Shape, index: Any) -> tuple[Array, Array]:
    """The row and column of each element that a subscript names, laid out as its result is."""
    parts = index if isinstance(index, tuple) else (index, slice(None))
    rows, columns = map(picked, shape, parts)
    if any(isinstance(part, slice) for part in parts):
        rows, columns = rows.reshape(-1, 1), columns.reshape(1, -1)
    rows, columns = np.broadcast_arrays(*np.atleast_2d(rows, columns))
    return rows, columns


def picked(length: int, part: Any) -> Array:
    if isinstance(part, slice):
        return np.arange(*part.indices(length))
    return np.asarray(np.arange(length)[part])


def stored_at(shape: Shape, index: Any, given: tuple[int, ...]) -> tuple[Pattern, Array]:
    """Where a store goes, and the flat place of each value in an array of shape `given`."""
    rows, columns = addressed(shape, index)
    places = np.arange(np.prod(given, dtype=np.intp)).reshape(given)
    if places.squeeze().shape != rows.squeeze().shape:
        places = np.broadcast_to(places, rows.shape)
    return positions(rows.ravel(), columns.ravel(), shape), places.ravel()


def extended(pattern: Pattern, wanted: Pattern) -> tuple[Pattern, Array]:
    """A pattern without repeats, followed by the wanted positions that it lacks; their slots."""
    flat = flat_positions(joined(pattern, wanted))
    _, firsts, groups = np.unique(flat, return_index=True, return_inverse=True)
    kept = np.sort(firsts)
    rows, columns = np.divmod(flat[kept], max(pattern.shape[1], 1))
    return positions(rows, columns, pattern.shape), np.searchsorted(
        kept, firsts[groups[pattern.nnz :]]
    )


def cells_of(pattern: Pattern) -> list[Cell]:
    return list(zip(pattern.row.tolist(), pattern.col.tolist(), strict=True))


def pattern_of(cells: dict[Cell, Any], shape: Shape) -> Pattern:
    rows, columns = np.array(list(cells), np.intp).reshape(-1, 2).T
    return positions(rows, columns, shape)


def block_of(cells: dict[Cell, Any], shape: Shape, index: Any) -> tuple[Pattern, list[Cell]]:
    """The pattern of a subscript's result and its cells, at the cost of the block or the matrix."""
    rows, columns = addressed(shape, index)
    if rows.size > len(cells):
        pattern, slots = selected(pattern_of(cells, shape), index)
        keys = list(cells)
        return pattern, [keys[slot] for slot in slots]
    keys = list(zip(rows.ravel().tolist(), columns.ravel().tolist(), strict=True))
    present = np.array([key in cells for key in keys], bool).reshape(rows.shape)
    down, across = np.nonzero(present)
    return positions(down, across, rows.shape), [key for key in keys if key in cells]
