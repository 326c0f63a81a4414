"""The routines of SciPy's LAPACK that a loop may call on small matrices, where Python would cost
more than they do. Matrices are contiguous, and LAPACK sees each as its transpose.
"""

from __future__ import annotations

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from llvmlite import binding
from numba.core import cgutils, types
from numba.extending import get_cython_function_address

from srcdiff.native.machine.blas import call_fortran
from srcdiff.native.machine.codegen import INT32, INT64, intrinsic_for
from srcdiff.native.machine.exits import stop_if
from srcdiff.native.machine.polling import spend

MODULE, ROUTINES = "scipy.linalg.cython_lapack", ("dgetrf", "dgetrs", "dpotrf")
MATRIX, PIVOTS = types.Array(types.float64, 2, "C"), types.Array(types.int32, 1, "C")


@cache
def link() -> bool:
    """Make the routines known to LLVM by name. The pivots are read, so they must have 32 bits."""
    if not find_spec("scipy") or "(int *, " not in repr(
        import_module(MODULE).__pyx_capi__["dgetrf"]
    ):
        return False
    for name in ROUTINES:
        binding.add_symbol(f"srcdiff_{name}", get_cython_function_address(MODULE, name))
    return True


def not_square() -> None:
    raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")


def singular() -> None:
    raise np.linalg.LinAlgError("Singular matrix")


def not_positive() -> None:
    raise np.linalg.LinAlgError("Matrix is not positive definite")


@intrinsic_for(types.void(types.int64, types.int64))
def check_square(context: Any, builder: Any, rows: Any, columns: Any) -> None:
    stop_if(context, builder, builder.icmp_signed("!=", rows, columns), f"{__name__}.not_square")


def parts_of(context: Any, builder: Any, matrix: Any) -> tuple[Any, Any, Any, Any]:
    """The data, the rows, the columns, and the leading dimension, which may not be zero."""
    array = context.make_array(MATRIX)(context, builder, matrix)
    rows, columns = cgutils.unpack_tuple(builder, array.shape)
    spend(context, builder, rows, columns, columns)
    leading = builder.select(cgutils.is_null(builder, columns), INT64(1), columns)
    return array.data, *(builder.trunc(each, INT32) for each in (rows, columns, leading))


def has_failed(builder: Any, name: str, *args: Any) -> Any:
    call_fortran(builder, name, *args, info := cgutils.alloca_once_value(builder, INT32(0)))
    return cgutils.is_not_null(builder, builder.load(info))


@intrinsic_for(types.boolean(MATRIX, PIVOTS))
def lu_in_place(context: Any, builder: Any, matrix: Any, pivots: Any) -> Any:
    """Gives whether the matrix is singular."""
    data, order, _, leading = parts_of(context, builder, matrix)
    swaps = context.make_array(PIVOTS)(context, builder, pivots).data
    return has_failed(builder, "dgetrf", order, order, data, leading, swaps)


@intrinsic_for(types.void(MATRIX, PIVOTS, MATRIX))
def solve_in_place(context: Any, builder: Any, factors: Any, pivots: Any, sides: Any) -> None:
    """Each row of `sides` is a right-hand side."""
    data, order, _, leading = parts_of(context, builder, factors)
    given, count, _, _ = parts_of(context, builder, sides)
    swaps, plain = (
        context.make_array(PIVOTS)(context, builder, pivots).data,
        cgutils.int8_t(ord("N")),
    )
    has_failed(builder, "dgetrs", plain, order, count, data, leading, swaps, given, leading)


@intrinsic_for(types.boolean(MATRIX))
def cholesky_in_place(context: Any, builder: Any, matrix: Any) -> Any:
    """Gives whether the matrix is not positive definite."""
    data, order, _, leading = parts_of(context, builder, matrix)
    return has_failed(builder, "dpotrf", cgutils.int8_t(ord("L")), order, data, leading)
