"""Functions that make, view, measure and reduce arrays."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from srcdiff.ir import syntax
from srcdiff.ir.nodes import Method
from srcdiff.ops.records import declare
from srcdiff.runtime import arrays, care, heap
from srcdiff.runtime.numerics import layouts, matrices, repeats


def declare_methods(names: str, **facts: Any) -> None:
    """Declare NumPy's functions that arrays also have as methods."""
    for name in names.split():
        declare(getattr(np, name), methods=(name,), **facts)


# Views.
declare(operator.getitem, view="by index", order="viewed", integers=(1,))
declare(np.moveaxis, np.fliplr, np.flipud, np.rot90, view="always", shape="rearranged")
declare(np.matrix_transpose, view="always", shape="rearranged", attribute="mT")
declare(np.expand_dims, view="if an array", shape="rearranged", order="viewed")
declare(np.flip, view="if an array", shape="same")
declare(np.broadcast_to, view="always", is_read_only=True, shape=1, integers=(1,))
declare(np.lib.stride_tricks.sliding_window_view, view="always", is_read_only=True)
declare_methods("diagonal", view="always", is_read_only=True)
declare_methods("swapaxes", view="always", shape="rearranged")
declare_methods("squeeze", view="if an array", shape="rearranged")
declare_methods("ravel", view="by layout", order="rows", prints_as_method=True)
declare_methods(
    "transpose", view="always", shape="rearranged", attribute="T", takes_loose_items=True
)
declare_methods(
    "reshape",
    view="by layout",
    order="viewed",
    shape=1,
    integers=(1,),
    takes_loose_items=True,
    prints_as_method=True,
)
declare(syntax.identity, order="viewed")

# Measures.
declare(syntax.dimension, len, np.iscomplexobj, reads_only="shape")
declare(np.result_type, reads_only="shape", attribute="dtype")
for name in ("shape", "ndim", "size"):
    declare(getattr(np, name), reads_only="shape", attribute=name)
declare(layouts.fixed_order, layouts.reading_order, reads_only="layout")

# New arrays.
declare(np.zeros, np.ones, np.empty, np.full, shape=0, integers=(0,), order="rows")
declare(np.eye, integers=(0,), order="rows")
declare(np.zeros_like, np.ones_like, np.empty_like, reads_only="layout")
declare(np.zeros_like, np.ones_like, np.empty_like, np.full_like, shape="same", order="copied")
declare(np.copy, np.array, shape="same", order="copied")
declare(np.array, np.asarray, np.asanyarray, converts=True)
declare(Method("copy"), order="rows")
declare(np.asarray, np.ascontiguousarray, np.astype, np.tril, np.triu, np.sort, shape="same")
declare(np.linalg.inv, np.linalg.cholesky, shape="same")
declare(np.roll, shape="same", integers=(1,))
declare_methods("repeat", integers=(1,))
declare_methods("dot take choose put trace round nonzero searchsorted argsort argpartition")

# Reductions and running totals.
declare_methods("sum mean max min prod", shape="reduced", prints_as_method=True)
declare_methods("any all", shape="reduced")
declare_methods("cumsum", shape="same", prints_as_method=True)
declare_methods("cumprod", shape="same")
declare_methods("argmax", prints_as_method=True)
declare_methods("argmin var std")

declare(operator.setitem, *syntax.ADDITIONS, np.add.at, integers=(1,))
declare(range, integers=(0, 1, 2))

# The helpers of generated code.
declare(care.dead_zeros, shape=0)
declare(arrays.unbroadcast, shape=1, keeps_zero=True)
declare(arrays.scatter, shape=2)
declare(arrays.astype, shape="same", keeps_zero=True)
declare(matrices.lower_half, matrices.lower_inverse, matrices.cholesky_adjoint, shape="same")
declare(repeats.held, repeats.in_use, shape="same")
declare(heap.constant_copy, heap.distinct, heap.snapshot, shape="same", is_distinct=True)
declare(heap.frozen, is_distinct=True)
declare(arrays.stop_gradient, heap.constant_copy, stops=True)
