"""Repeat an iterative solve of SciPy's with another right side, for its derivative."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from srcdiff.runtime.solvers.calls import Array
from srcdiff.runtime.solvers.linear import Operator


class Krylov(NamedTuple):
    method: Any
    #: None if there is only an operator, which the callback then stands in for.
    matrix: Any
    preconditioner: Any
    #: The system's own right side, by which an absolute tolerance is made a relative one.
    b: Array
    options: dict[str, Any]

    def __call__(self, apply: Callable[[Array], Array], b: Array, transposed: bool) -> Array | None:
        """None if it fails. `apply` is already transposed."""
        from scipy.sparse import linalg

        options = dict(self.options)
        size = np.linalg.norm(self.b)
        relative = min(options.pop("atol", 0.0) / size, 1e-3) if size else 0.0
        options["rtol"] = max(options.get("rtol", 1e-5), relative) or 1e-10
        matrix, preconditioner = self.matrix, self.preconditioner
        # These two are for Hermitian matrices. The adjoint of another `M` may not be defined.
        flips = transposed and self.method.__name__ not in ("cg", "minres")
        if matrix is None:
            matrix = linalg.LinearOperator(
                (len(b), len(b)), lambda u: apply(np.ravel(u)), dtype=b.dtype
            )
            options.pop("shift", None)
        elif flips:
            matrix = linalg.aslinearoperator(matrix).H
        if flips and preconditioner is not None:
            preconditioner = adjoint_if_any(preconditioner, b)
        # Some methods test for a breakdown against absolute numbers.
        scale = np.linalg.norm(b)
        x, status = self.method(matrix, b / scale, M=preconditioner, **options)
        # `minres` also reports success for the nearest miss of a singular system.
        is_solved = np.linalg.norm(apply(x) - b / scale) <= max(100 * options["rtol"], 1e-6)
        return np.asarray(x * scale) if is_solved and not status else None


def adjoint_if_any(operator: Any, b: Array) -> Any:
    from scipy.sparse.linalg import aslinearoperator

    with suppress(NotImplementedError, TypeError):
        flipped = aslinearoperator(operator).H
        flipped.matvec(b)
        return flipped
    return None


def constant_product(operator: Any, x: Array, is_adjoint: bool, like: Array) -> Array:
    """The product with a `LinearOperator` that holds only constants, or with its adjoint."""
    product = adjoint_if_any(operator, x) if is_adjoint else operator
    if product is None:
        # Without `rmatvec`, the matrix itself is needed.
        product = Operator(operator.matvec, len(x), x.dtype).matrix.conj().T
    return np.array(product @ x, like.dtype)


def eigsh(matrix: Any, k: int, has_vectors: bool, **options: Any) -> tuple[Array, Array]:
    """Values and vectors. Without its vectors, SciPy gives the values in another order."""
    from scipy.sparse import linalg

    w, v = linalg.eigsh(matrix, k, **options)
    if has_vectors:
        return w, v
    own = linalg.eigsh(matrix, k, return_eigenvectors=False, **options)
    return own, v[:, np.argsort(w)[np.argsort(np.argsort(own))]]


def operator_of(shape: tuple[int, int], matvec: Any, rmatvec: Any, dtype: Any) -> Any:
    from scipy.sparse.linalg import LinearOperator

    return LinearOperator(shape, matvec, rmatvec, dtype=dtype)
