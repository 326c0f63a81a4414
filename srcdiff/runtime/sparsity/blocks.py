"""Sparse Jacobians in plain Python, so that they can be differentiated. This imports SciPy."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from srcdiff.runtime import jacobians
from srcdiff.runtime.jacobians import Modes, as_vector


def jacobian(
    modes: Modes, several: bool, with_value: bool, assemble: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """Like `jacobians.jacobian`, with a tangent for each colour where a pattern is known."""
    compression = jacobians.compression(modes, args, kwargs)
    if compression is None:
        return jacobians.jacobian(modes, several, with_value, assemble, *args, **kwargs)
    inputs, push, seeds, positions, (indices, indptr, shape) = compression
    value, images = None, []
    for seed in seeds:
        value, tangent = push(*args, *seed, **kwargs)
        images.append(as_vector(tangent))
    matrix = sparse.csr_array((np.concatenate(images)[positions], indices, indptr), shape)
    found = assemble(matrix, value, inputs, several) if several else matrix
    return (value, found) if with_value else found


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
