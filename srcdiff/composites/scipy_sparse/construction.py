"""Constructors, and the functions that build sparse matrices from arrays or from each other."""

import numpy as np
import scipy.sparse

from srcdiff.composites.scipy_sparse.arithmetic import SPARSE, is_sparse
from srcdiff.composites.scipy_sparse.matrices import (
    CLASSES,
    FORMATS,
    Banded,
    Sparse,
    as_sparse,
    stand_in,
)
from srcdiff.ops import declare
from srcdiff.ops.models import Model, model
from srcdiff.rules.registry import composite, no_rule_for
from srcdiff.runtime.numerics import sparse


def traits(matrix):
    return matrix.dtype if matrix.ndim == 2 else None


def example(cls, dtype, length):
    return cls(np.eye(length, dtype=dtype))


class SparseMatrix:
    """The class that the compiler's types give any sparse matrix, since SciPy's base is private."""

    def copy(self):
        """Having this method tells the backward pass how to keep a matrix that will be written."""


model(
    Model(SparseMatrix, traits, example, stand_in, mixes=True),
    *(cls for pair in CLASSES for cls in pair),
)


def product(a, x):
    return a @ x


declare(sparse.sparse_product, with_stand_ins=product)


@composite(sparse.unpacked)
def unpacked(matrix):
    return matrix.pattern, matrix.entries


@composite(scipy.sparse.issparse)
def issparse(x):
    return is_sparse(x)


def finished(made, format, is_matrix, dtype=None):
    """A new matrix in the format, class and dtype that were asked for."""
    made.is_matrix = is_matrix
    return (made if dtype is None else made.shared(dtype)).asformat(format)


def from_parts(parts, shape, format):
    if len(parts) == 3 and format in ("csr", "csc"):
        data, indices, indptr = parts
        pattern = sparse.compressed_positions(indices, indptr, shape, format == "csc")
        return Sparse(pattern, np.asarray(data), format, False, as_stored=True)
    if len(parts) == 2 and np.isscalar(parts[0]):
        return Sparse(sparse.positions((), (), parts), np.zeros(0), "coo", False, True, True)
    if len(parts) == 2 and format == "dia":
        pattern, slots = sparse.banded_by_columns(np.shape(parts[0]), parts[1], shape)
        return Banded(pattern, np.atleast_2d(parts[0]), slots)
    if len(parts) != 2 or len(parts[1]) != 2 or format not in ("csr", "csc", "coo"):
        no_rule_for(SPARSE, "this way of making one")
    data, (rows, columns) = parts
    pattern = sparse.positions(rows, columns, shape)
    return Sparse(pattern, np.asarray(data), "coo", False, as_stored=True)


def constructed(source, shape, dtype, copy, format, is_matrix):
    if isinstance(source, tuple):
        made = from_parts(source, shape, format)
        if len(made.entries) != made.pattern.nnz:
            raise ValueError("all index and data arrays must have the same length")
    elif is_sparse(source) or is_matrix or np.ndim(source) == 2:
        given = as_sparse(source)
        made = given.shared()
        # It shares its entries only with a matrix of the same format.
        made.format = made.format if format in FORMATS[:4] else "coo"
    else:
        no_rule_for(SPARSE, "other than two dimensions")
    return finished(made.copy() if copy else made, format, is_matrix, dtype)


def constructor(cls):
    # The compiler treats the closure's `cls` as a constant, so the format is known as it compiles.
    @composite(cls)
    def construct(arg1, shape=None, dtype=None, copy=False):
        is_matrix = issubclass(cls, scipy.sparse.spmatrix)
        return constructed(arg1, shape, dtype, copy, cls.__name__[:3], is_matrix)


for _pair in CLASSES:
    constructor(_pair[0])
    constructor(_pair[1])


def diagonals_of(diagonals, offsets, shape):
    if np.ndim(offsets) == 0 and (isinstance(diagonals, np.ndarray) or np.ndim(diagonals[0]) == 0):
        diagonals = [diagonals]
    parts = [np.ravel(each) for each in diagonals]
    pattern, slots = sparse.banded([len(each) for each in parts], offsets, shape)
    return Sparse(pattern, np.concatenate(parts)[slots], "dia", False, distinct=True)


@composite(scipy.sparse.diags)
def diags(diagonals, offsets=0, shape=None, format=None, dtype=None):
    return finished(diagonals_of(diagonals, offsets, shape), format, True, dtype)


@composite(scipy.sparse.diags_array)
def diags_array(diagonals, *, offsets=0, shape=None, format=None, dtype=None):
    return finished(diagonals_of(diagonals, offsets, shape), format, False, dtype)


@composite(scipy.sparse.spdiags)
def spdiags(data, diags, m=None, n=None, format=None):
    data = np.asarray(data)
    shape = (data.shape[-1], data.shape[-1]) if m is None else m if n is None else (m, n)
    return finished(from_parts((data, diags), shape, "dia"), format, True)


def unit_diagonal(m, n, k, dtype):
    shape = m, m if n is None else n
    return diagonals_of(np.ones(1, dtype), k, shape)


@composite(scipy.sparse.eye)
def eye(m, n=None, k=0, dtype=float, format=None):
    return finished(unit_diagonal(m, n, k, dtype), format, True)


@composite(scipy.sparse.eye_array)
def eye_array(m, n=None, *, k=0, dtype=float, format=None):
    return finished(unit_diagonal(m, n, k, dtype), format, False)


@composite(scipy.sparse.identity)
def identity(n, dtype="d", format=None):
    return finished(unit_diagonal(n, n, 0, dtype), format, True)


def is_array_class(block):
    return not block.is_matrix if isinstance(block, Sparse) else isinstance(block, SPARSE)


def all_matrices(blocks):
    """SciPy gives an `spmatrix` unless one of the operands is of the newer classes."""
    found = True
    for block in blocks:
        found = found and not is_array_class(block)
    return found


@composite(scipy.sparse.kron)
def kron(A, B, format=None):
    first, second = as_sparse(A), as_sparse(B)
    pattern = sparse.kronecker_positions(first.pattern, second.pattern)
    entries = np.ravel(np.outer(first.entries, second.entries))
    return finished(Sparse(pattern, entries, "coo", False), format, all_matrices((A, B)))


def from_grid(grid, format, is_matrix, dtype):
    blocks = [[None if x is None else as_sparse(x).without_repeats() for x in row] for row in grid]
    pattern, slots = sparse.tiled(
        [[None if x is None else x.pattern for x in row] for row in blocks]
    )
    entries = np.concatenate([x.entries for row in blocks for x in row if x is not None])
    return finished(Sparse(pattern, entries[slots], "coo", False, True), format, is_matrix, dtype)


@composite(scipy.sparse.block_array)
def block_array(blocks, *, format=None, dtype=None):
    return from_grid(blocks, format, False, dtype)


@composite(scipy.sparse.bmat)
def bmat(blocks, format=None, dtype=None):
    return from_grid(blocks, format, all_matrices([x for row in blocks for x in row]), dtype)


@composite(scipy.sparse.hstack)
def hstack(blocks, format=None, dtype=None):
    return from_grid([blocks], format, all_matrices(blocks), dtype)


@composite(scipy.sparse.vstack)
def vstack(blocks, format=None, dtype=None):
    return from_grid([[block] for block in blocks], format, all_matrices(blocks), dtype)


@composite(scipy.sparse.block_diag)
def block_diag(mats, format=None, dtype=None):
    blocks = [as_sparse(each) for each in mats]
    pattern = sparse.along_diagonal([block.pattern for block in blocks])
    entries = np.concatenate([block.entries for block in blocks])
    return finished(Sparse(pattern, entries, "coo", False), format, all_matrices(mats), dtype)


def triangle(function, matrix, k, format):
    whole = as_sparse(matrix).without_repeats()
    made = whole.gathered(*sparse.rearranged(function, whole.pattern, k))
    made.format = "coo"
    return finished(made, format, all_matrices((matrix,)))


@composite(scipy.sparse.tril)
def tril(A, k=0, format=None):
    return triangle(scipy.sparse.tril, A, k, format)


@composite(scipy.sparse.triu)
def triu(A, k=0, format=None):
    return triangle(scipy.sparse.triu, A, k, format)
