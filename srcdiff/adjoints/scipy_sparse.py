"""Products with sparse matrices, and the types of the helpers that work out their patterns."""

import numpy as np

from srcdiff.ops import declare
from srcdiff.rules.registry import adjoint, constant, d
from srcdiff.runtime.numerics import sparse
from srcdiff.runtime.numerics.sparse import sparse_product

PATTERN, SLOTS, CELLS = sparse.all_positions((1, 1)), np.zeros(1, np.intp), [(0, 0)]
STRUCTURAL: dict[object, object] = {
    **dict.fromkeys((sparse.positions, sparse.compressed_positions, sparse.joined), PATTERN),
    **dict.fromkeys((sparse.all_positions, sparse.kronecker_positions, sparse.pattern_of), PATTERN),
    **dict.fromkeys((sparse.merged, sparse.selected, sparse.rearranged), (PATTERN, SLOTS)),
    **dict.fromkeys((sparse.tiled, sparse.banded, sparse.banded_by_columns), (PATTERN, SLOTS)),
    **dict.fromkeys((sparse.stored_at, sparse.extended), (PATTERN, SLOTS)),
    **dict.fromkeys((sparse.shared_slots, sparse.product_terms), (PATTERN, SLOTS, SLOTS)),
    sparse.along_diagonal: PATTERN,
    sparse.diagonal_slots: (SLOTS, SLOTS, 0),
    sparse.is_in_order: True,
    sparse.cells_of: CELLS,
    sparse.block_of: (PATTERN, CELLS),
}
for function, example in STRUCTURAL.items():
    declare(function, example=example)
constant(*STRUCTURAL, sparse.rebuilt)


def sampled_product(pattern, left, right):
    """The entries of `left @ right.T` at the pattern's positions, without forming it."""
    terms = left[pattern.row] * right[pattern.col]
    return terms if np.ndim(right) == 1 else np.sum(terms, axis=1)


@adjoint(sparse_product)
def product(y, a, x, entries=None):
    d[x] = sparse_product(a.T, d[y]) if entries is None else sparse_product(a.T, d[y], entries)
    d[entries] = sampled_product(a, d[y], x)
