"""Sparse solves that factorise once, for the solution and for its derivatives."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from srcdiff.runtime.numerics.sparse import Array, filled


def factorise(a: Any, entries: Array | None = None, /, **options: Any) -> Any:
    """`splu`. With `entries`, `a` is only the pattern."""
    matrix = sparse.csc_array(a if entries is None else filled(a, entries), copy=True)
    matrix.eliminate_zeros()
    return linalg.splu(
        matrix.astype(np.result_type(matrix.dtype, np.float32), copy=False), **options
    )


class Factored:
    """The factors that `spsolve` would use. As there, a singular matrix warns and leads to NaN."""

    #: The last one made, for as long as a derivative holds on to it.
    latest: Callable[[], Factored | None] = staticmethod(lambda: None)

    def __init__(self, matrix: Any, order: str | None, by_rows: bool = False) -> None:
        """`order` is a `permc_spec`, or "triangular". `by_rows` factorises the transpose."""
        self.matrix, self.shape, self.method = matrix, matrix.shape, (order, by_rows)
        options: dict[str, Any] = {"permc_spec": order}
        if order == "triangular":
            # Without exchanges, solving is plain substitution.
            options = {"permc_spec": "NATURAL", "diag_pivot_thresh": 0}
        try:
            self.factors = factorise(matrix.T if by_rows else matrix, **options)
        except RuntimeError:
            warnings.warn("Matrix is exactly singular", linalg.MatrixRankWarning, stacklevel=3)
            self.factors = None

    def is_of(self, matrix: Any) -> bool:
        alike = self.shape == matrix.shape and self.matrix.dtype == matrix.dtype
        parts = "data", "indices", "indptr"
        return alike and all(
            np.array_equal(getattr(self.matrix, x), getattr(matrix, x)) for x in parts
        )

    def solve(self, rhs: Array, trans: str = "N") -> Any:
        if self.factors is None:
            return np.full(rhs.shape, np.nan, self.matrix.dtype)
        if self.method[1]:
            trans = {"N": "T", "T": "N"}[trans]
        return self.factors.solve(rhs, trans)


def factorise_for(
    b: Array, a: Any, entries: Array | None, order: str | None, by_rows: bool
) -> Factored:
    """A loop that solves with one matrix on every trip keeps one factorisation, not one a trip."""
    matrix = a if entries is None else filled(a, entries)
    matrix = sparse.csc_array(
        matrix, dtype=np.result_type(matrix.dtype, b.dtype, np.float32), copy=True
    )
    found = Factored.latest()
    if found is None or found.method != (order, by_rows) or not found.is_of(matrix):
        found = Factored(matrix, order, by_rows)
        Factored.latest = weakref.ref(found)
    return found


def dtype_of(factors: Any) -> np.dtype[Any]:
    """`SuperLU` has no such attribute, and `.L` would copy the factor."""
    dtype: np.dtype[Any] = factors.solve(np.zeros((factors.shape[0], 0), bool)).dtype
    return dtype


def sparse_solve(
    factors: Any, b: Array, trans: str = "N", a: Any = None, entries: Array | None = None
) -> Any:
    """Solve with the factors of `a`. It and `entries` only tell the rules what was factorised."""
    try:
        return factors.solve(b, trans)
    except TypeError:
        # An adjoint may be wider than the factors.
        dtype = dtype_of(factors)
        if np.iscomplexobj(b) and dtype.kind != "c":
            return sparse_solve(factors, b.real, trans) + 1j * sparse_solve(factors, b.imag, trans)
        return factors.solve(b.astype(dtype), trans)
