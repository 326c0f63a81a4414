"""Conjugate gradients in machine code, for a real sparse matrix without a preconditioner."""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from scipy import sparse
from scipy.sparse import linalg

compiled: Any = numba.njit(fastmath={"reassoc", "contract"}, error_model="numpy", nogil=True)


def cg(A: Any, b: Any, x0: Any = None, M: Any = None, callback: Any = None, **options: Any) -> Any:
    """`scipy.sparse.linalg.cg`, which takes over whatever is unusual or does not converge."""
    is_plain = M is None and callback is None and x0 is None and sparse.issparse(A)
    is_real = is_plain and A.dtype == b.dtype == np.float64 and A.shape == (len(b), len(b))
    limits = options.get("rtol", 1e-5), options.get("atol", 0.0)
    is_valid = all(isinstance(each, (int, float)) and each >= 0 for each in limits)
    if is_real and is_valid and options.keys() <= {"rtol", "atol", "maxiter"}:
        # Diagonals are read from either form, which saves converting a `csc` matrix.
        matrix, most = A if A.format == "csc" else A.tocsr(), options.get("maxiter")
        diagonals = diagonals_of(matrix.indptr, matrix.indices, matrix.data, matrix.format == "csc")
        matrix = matrix if len(diagonals[0]) else matrix.tocsr()
        stored = matrix.indptr, matrix.indices, matrix.data
        enough = float(max(limits[0] * np.linalg.norm(b), limits[1]))
        most = 10 * len(b) if most is None else most
        x, has_converged = iterate(*stored, *diagonals, b.copy(), enough, most)
        if has_converged:
            return x, 0
    return linalg.cg(A, b, x0, M=M, callback=callback, **options)


@compiled  # type: ignore[untyped-decorator]
def diagonals_of(starts: Any, columns: Any, entries: Any, is_transposed: bool) -> Any:
    """The offsets and the entries of a matrix that has few diagonals, as a grid's has. Or none."""
    n, count = len(starts) - 1, 0
    places, offsets = np.zeros(2 * n, np.int64), np.zeros(2 * n, np.int64)
    for i in range(n):
        for k in range(starts[i], starts[i + 1]):
            if not places[columns[k] - i + n]:
                offsets[count] = columns[k] - i
                count += 1
                places[columns[k] - i + n] = count
    count = count if count * n <= 2 * len(entries) else 0
    bands = np.zeros((count, n))
    for i in range(n if count else 0):
        for k in range(starts[i], starts[i + 1]):
            bands[places[columns[k] - i + n] - 1, columns[k] if is_transposed else i] += entries[k]
    return offsets[:count] * (-1 if is_transposed else 1), bands


@compiled  # type: ignore[untyped-decorator]
def iterate(
    starts: Any,
    columns: Any,
    entries: Any,
    offsets: Any,
    bands: Any,
    r: Any,
    enough: Any,
    most: Any,
) -> Any:
    n = len(r)
    x, q, padded = np.zeros(n), np.zeros(n), np.zeros(3 * n)
    p, size, last = padded[n : 2 * n], 0.0, np.inf
    for i in range(n):
        size += r[i] * r[i]
    for _ in range(most):
        if not np.sqrt(size) >= enough or size == 0:
            return x, size == size
        ratio = size / last
        for i in range(n):
            p[i] = r[i] + ratio * p[i]
            q[i] = 0.0
        for k in range(len(offsets)):
            band, shifted = bands[k], padded[n + offsets[k] :]
            for i in range(n):
                q[i] += band[i] * shifted[i]
        for i in range(0 if len(offsets) else n):
            total = 0.0
            for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                total += entries[k] * p[np.uint64(columns[k])]
            q[i] = total
        bend = 0.0
        for i in range(n):
            bend += p[i] * q[i]
        step, last, size = size / bend, size, 0.0
        for i in range(n):
            x[i] += step * p[i]
            r[i] -= step * q[i]
            size += r[i] * r[i]
    return x, False
