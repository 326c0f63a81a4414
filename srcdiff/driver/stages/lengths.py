"""Which lengths of arrays from outside an operation needs to be equal.

Shapes are inferred on the assumption that each operation succeeds. If one is then dropped as dead
code, a guard must notice that it would have failed.
"""

from __future__ import annotations

from typing import Any

from srcdiff.externals.paths import Path
from srcdiff.ir.nodes import Block, Dim, Op
from srcdiff.ops import library, shapes
from srcdiff.specialize.state.externals import Externals

#: An array from outside, and one of its axes.
Axis = tuple[Path, int]


def are_equal(externals: Externals, pair: tuple[Axis, Axis]) -> bool:
    return len({externals.found(path)[0].shape[axis] for path, axis in pair}) == 1


def is_axis(symbol: object) -> bool:
    return isinstance(symbol, tuple) and isinstance(symbol[0], Path)


def guarded_lengths(block: Block) -> dict[Op, list[tuple[Axis, Axis]]]:
    """For the operations that certainly run, the pairs of axes."""
    found: dict[Op, list[tuple[Axis, Axis]]] = {}
    for op in (stmt for stmt in block.body if isinstance(stmt, Op)):
        known = [shape for shape in map(shapes.shape_of, op.args) if shape]
        columns: list[list[Dim]] = []
        if library.is_elementwise(op.function):
            depths = range(1, max(map(len, known), default=0) + 1)
            columns = [[each[-depth] for each in known if len(each) >= depth] for depth in depths]
        elif library.name_of(op.function) in ("matmul", "dot") and len(known) == 2:
            columns = [[known[0][-1], known[1][max(len(known[1]) - 2, 0)]]]
        for column in columns:
            axes: list[Any] = [*dict.fromkeys(dim.symbol for dim in column if is_axis(dim.symbol))]
            found.setdefault(op, []).extend((axes[0], other) for other in axes[1:])
    return found
