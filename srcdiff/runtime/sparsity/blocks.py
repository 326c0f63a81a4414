"""Sparse matrices for the entries of `wrt`, from the one for all of them. This imports SciPy."""

from __future__ import annotations

from typing import Any

from scipy import sparse

from srcdiff.runtime.jacobians import as_vector


def stretches(inputs: tuple[Any, ...]) -> list[slice]:
    found, start = [], 0
    for each in inputs:
        found.append(slice(start, start := start + len(as_vector(each))))
    return found


def by_columns(matrix: Any, value: Any, inputs: tuple[Any, ...], several: bool) -> Any:
    """For a Jacobian."""
    found = tuple([sparse.csr_array(matrix[:, columns]) for columns in stretches(inputs)])
    return found if several else found[0]


def by_rows_and_columns(matrix: Any, value: Any, inputs: tuple[Any, ...], several: bool) -> Any:
    """For a Hessian."""
    found = tuple([by_columns(matrix[rows], value, inputs, several) for rows in stretches(inputs)])
    return found if several else found[0]
