"""Solve with a Cholesky factor by substitution, where NumPy would factorise it once more."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Op, Value
from srcdiff.runtime.numerics.matrices import solve_lower, solve_upper


def substitute_in_solves(block: Block, with_loops: bool = True) -> None:
    makers = {op.result: op for op in walk.operations(block.body)}
    written = walk.written(block.body)

    def is_lower(matrix: Value) -> bool | None:
        """None if the matrix is not known to be triangular."""
        op = makers.get(matrix)
        if op is None or op.kwargs or op.args[1:] or not written.isdisjoint(walk.regions(matrix)):
            return None
        if op.function in (np.transpose, np.matrix_transpose):
            return None if (found := is_lower(op.args[0])) is None else not found
        return True if op.function is np.linalg.cholesky else None

    body: Iterable[object] = walk.operations(block.body) if with_loops else block.body
    for op in body:
        if isinstance(op, Op) and op.function is np.linalg.solve and not op.kwargs:
            ranks = [getattr(walk.numeric(each), "rank", None) for each in op.args]
            if ranks in ([2, 1], [2, 2]) and (lower := is_lower(op.args[0])) is not None:
                op.function = solve_lower if lower else solve_upper
