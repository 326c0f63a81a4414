"""Solve with a linear function of real vectors, at a cost that follows its structure."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np

from srcdiff.runtime.solvers.calls import Array
from srcdiff.runtime.solvers.probing import SMALL, Linear, dense_matrix, sparse_matrix

#: The largest dense matrix that is formed when nothing else has worked.
LARGEST_DENSE = 4000
#: A matrix is singular if its condition number, with rows and columns scaled, exceeds this.
WORST_CONDITION = 1e14


class Operator:
    """A square matrix that is known by its products. It is what a user's `solve=` gets."""

    def __init__(self, apply: Linear, size: int, dtype: Any, flipped: Linear | None = None) -> None:
        self.apply, self.flipped = apply, flipped
        self.shape, self.dtype = (size, size), np.dtype(dtype)

    def matvec(self, vector: Any) -> Array:
        if np.ndim(vector) == 2:
            return np.stack([self.apply(column) for column in np.transpose(vector)], axis=1)
        return self.apply(np.asarray(vector, self.dtype))

    __call__ = __matmul__ = matvec

    def rmatvec(self, vector: Any) -> Array:
        return self.T.matvec(vector)

    @cached_property
    def T(self) -> Operator:
        flipped = self.flipped or self.matrix.T.__matmul__
        return Operator(flipped, self.shape[0], self.dtype, self.apply)

    @cached_property
    def matrix(self) -> Any:
        """Sparse, if it is large and that can be found."""
        if self.shape[0] > SMALL and find_spec("scipy"):
            found, lacking = sparse_matrix(self.apply, self.shape[0])
            if not lacking.any():
                return found
        return dense_matrix(self.apply, self.shape[0])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        is_dense = isinstance(self.matrix, np.ndarray)
        return np.array(self.matrix if is_dense else self.matrix.toarray(), dtype)


def inverted(matrix: Array) -> Array | None:
    """None if it is singular. Neither the unknowns nor the equations need be scaled alike."""
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        rows = np.abs(matrix).max(axis=1, keepdims=True)
        columns = np.abs(matrix / rows).max(axis=0, keepdims=True)
        scaled = matrix / rows / columns
        inverse = np.linalg.inv(scaled)
        if np.linalg.norm(scaled, 1) * np.linalg.norm(inverse, 1) < WORST_CONDITION:
            return np.asarray(inverse / columns.T / rows.T)
    return None


def iterated(
    apply: Linear, b: Array, precondition: Linear, steps: int, cycles: int, tolerance: float
) -> Array | None:
    """GMRES, with the preconditioner on the right so that the residual is the true one."""
    from scipy.sparse.linalg import LinearOperator, gmres

    shape = len(b), len(b)
    operator = LinearOperator(shape, lambda x: apply(precondition(x)), dtype=float)
    with np.errstate(all="ignore"):
        x, status = gmres(operator, b, rtol=tolerance, restart=steps, maxiter=cycles)
    return None if status else precondition(x)


def factorised(apply: Linear, size: int) -> tuple[Any, Callable[[Array], Array]] | None:
    """As much of the matrix as probing finds, and a solve with that."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    matrix, lacking = sparse_matrix(apply, size)
    # An incomplete row is left to the iteration.
    matrix = sparse.diags_array(1.0 - lacking) @ matrix + sparse.diags_array(1.0 * lacking)
    with suppress(RuntimeError):
        return (None if lacking.any() else matrix), splu(sparse.csc_array(matrix)).solve
    return None


def large_solution(apply: Linear, b: Array, tolerance: float) -> Array | None:
    """None if no method converges. No dense matrix is formed unless all the others fail."""
    if (x := iterated(apply, b, np.asarray, 25, 1, tolerance)) is not None:
        return x
    if factors := factorised(apply, len(b)):
        matrix, solve = factors
        if matrix is not None:
            # The residual of an ill-conditioned system stays large, so judge by the correction.
            x = solve(b)
            correction = solve(b - apply(x))
            is_settled = np.linalg.norm(correction) <= 1e-4 * np.linalg.norm(x)
            return x + correction if is_settled else None
        if (x := iterated(apply, b, solve, 50, 4, 100 * tolerance)) is not None:
            return x
    if len(b) > LARGEST_DENSE:
        return iterated(apply, b, np.asarray, 200, 25, 100 * tolerance)
    inverse = inverted(dense_matrix(apply, len(b)))
    return None if inverse is None else inverse @ b
