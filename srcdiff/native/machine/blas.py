"""Matrix products, by the BLAS that SciPy ships, or by loops where a call would cost more."""

from __future__ import annotations

import re
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import get_cython_function_address, intrinsic

from srcdiff.native.machine.codegen import INT32, INT64, POINTER, VOID, call_symbol, subroutine
from srcdiff.native.machine.polling import spend

DTYPES = ("float32", "float64")
PREFIXES = {types.float32: "s", types.float64: "d"}
#: With fewer multiplications than this, plain loops finish before BLAS has started.
FEW = 96
#: With this many, an operand that BLAS cannot read is copied first.
MANY = 2048
MODULE, ROUTINES = "scipy.linalg.cython_blas", ("sgemm", "dgemm", "sgemv", "dgemv")
#: BLAS takes integers by reference, of 32 bits or in an ILP64 build of 64. Where the low bytes come
#: first, it reads the same small number from 64 bits either way, so cached code suits both builds.
PASSED = INT64 if sys.byteorder == "little" else INT32


def takes_our_integers(capsule: object) -> bool:
    """Whether a routine takes `PASSED` integers, by the C signature that names its capsule."""
    found = re.search(r'"void \((?:char \*, )+([\w ]+) \*', repr(capsule))
    size = found[1] if found else ""
    return size == "int" or (PASSED == INT64 and ("int" in size or "long" in size))


@cache
def link() -> bool:
    """Make the routines known to LLVM by name, so that cached code holds no address."""
    if not find_spec("scipy"):
        return False
    exported = import_module(MODULE).__pyx_capi__
    if not all(takes_our_integers(exported.get(name)) for name in ROUTINES):
        return False
    for name in ROUTINES:
        binding.add_symbol(f"srcdiff_{name}", get_cython_function_address(MODULE, name))
    return True


class Matrix:
    """An array inside LLVM code. A vector counts as a column, or `as_row`."""

    def __init__(
        self, context: Any, builder: Any, type_: Any, value: Any, as_row: bool = False
    ) -> None:
        array = context.make_array(type_)(context, builder, value)
        self.builder, self.data, self.size = builder, array.data, INT64(type_.dtype.bitwidth // 8)
        self.shape = cgutils.unpack_tuple(builder, array.shape)
        self.strides = cgutils.unpack_tuple(builder, array.strides)
        if type_.ndim == 1:
            self.shape.insert(not as_row, INT64(1))
            self.strides.insert(not as_row, self.size)
        #: The strides in items, which mean something only if the matrix `fits`.
        self.steps = [builder.sdiv(stride, self.size) for stride in self.strides]

    def at(self, row: Any, column: Any) -> Any:
        offsets = map(self.builder.mul, (row, column), self.strides)
        start = self.builder.bitcast(self.data, POINTER)
        place = self.builder.gep(start, [self.builder.add(*offsets)])
        return self.builder.bitcast(place, self.data.type)

    def runs_along(self, axis: int) -> Any:
        """Whether the entries along an axis are adjacent, and the lines do not overlap."""
        compare = self.builder.icmp_signed
        is_apart = compare(">=", self.steps[1 - axis], self.shape[axis])
        return self.builder.and_(compare("==", self.steps[axis], INT64(1)), is_apart)

    def fits(self) -> Any:
        """Whether BLAS can take the matrix as it lies in memory."""
        builder, limit = self.builder, INT64(2**31)
        fits = builder.or_(self.runs_along(0), self.runs_along(1))
        for number in (*self.shape, *self.steps):
            fits = builder.and_(fits, builder.icmp_unsigned("<", number, limit))
        # A field of a record array may start, or advance, by part of an item.
        for count in (builder.ptrtoint(self.data, INT64), *self.strides):
            fits = builder.and_(fits, cgutils.is_null(builder, builder.urem(count, self.size)))
        return fits

    def leading(self) -> Any:
        return self.builder.select(self.runs_along(1), *self.steps)

    def flag(self, by_rows: str, by_columns: str) -> Any:
        letters = (cgutils.int8_t(ord(letter)) for letter in (by_rows, by_columns))
        return self.builder.select(self.runs_along(1), *letters)


def call_fortran(builder: Any, name: str, *args: Any) -> None:
    def by_reference(value: Any) -> Any:
        if not isinstance(value.type, ir.PointerType):
            value = builder.trunc(value, PASSED) if value.type == INT64 else value
            value = cgutils.alloca_once_value(builder, value)
        return builder.bitcast(value, POINTER)

    call_symbol(builder, f"srcdiff_{name}", VOID, *map(by_reference, args))


def by_blas(builder: Any, signature: Any, a: Matrix, b: Matrix, out: Matrix, number: Any) -> None:
    prefix, one, zero = PREFIXES[signature.args[0].dtype], number(1), number(0)
    if signature.args[2].ndim == 2:
        # BLAS sees an array that is stored by rows as its transpose.
        flags, sizes = (b.flag("N", "T"), a.flag("N", "T")), (b.shape[1], *a.shape)
        factors = b.data, b.leading(), a.data, a.leading()
        result = out.data, out.steps[0]
        call_fortran(builder, f"{prefix}gemm", *flags, *sizes, one, *factors, zero, *result)
        return
    on_left = signature.args[0].ndim == 2
    matrix, vector, step = (a, b, b.steps[0]) if on_left else (b, a, a.steps[1])
    shape, by_rows = matrix.shape, matrix.runs_along(1)
    sizes = builder.select(by_rows, *shape[::-1]), builder.select(by_rows, *shape)
    flag = matrix.flag(*("TN" if on_left else "NT"))
    factors = matrix.data, matrix.leading(), vector.data, step
    call_fortran(builder, f"{prefix}gemv", flag, *sizes, one, *factors, zero, out.data, INT64(1))


def by_loops(builder: Any, a: Matrix, b: Matrix, out: Matrix, number: Any) -> None:
    total = cgutils.alloca_once(builder, number)
    with cgutils.loop_nest(builder, (a.shape[0], b.shape[1]), INT64) as (row, column):
        builder.store(number(0), total)
        with cgutils.for_range(builder, a.shape[1]) as inner:
            places = a.at(row, inner.index), b.at(inner.index, column)
            factors = (builder.load(place, align=1) for place in places)
            builder.store(builder.fadd(builder.load(total), builder.fmul(*factors)), total)
        builder.store(builder.load(total), out.at(row, column))


def with_copy(context: Any, builder: Any, type_: Any, matrix: Matrix, place: int) -> None:
    """Call the current function on a contiguous copy of one operand and return, if that helps."""
    args = list(builder.function.args)
    array, (rows, columns) = context.make_array(type_)(context, builder, args[place]), matrix.shape
    is_short = builder.icmp_unsigned("<", builder.or_(rows, columns), INT64(2**31))
    with builder.if_then(is_short):
        size = builder.mul(builder.mul(rows, columns), matrix.size)
        memory = call_symbol(builder, "PyMem_RawMalloc", POINTER, size)
        with builder.if_then(cgutils.is_not_null(builder, memory)):
            array.data = data = builder.bitcast(memory, matrix.data.type)
            with cgutils.loop_nest(builder, (rows, columns), INT64) as (row, column):
                target = builder.gep(data, [builder.add(builder.mul(row, columns), column)])
                builder.store(builder.load(matrix.at(row, column), align=1), target)
            strides = [builder.mul(columns, matrix.size), matrix.size][-type_.ndim :]
            array.strides = cgutils.pack_array(builder, strides)
            args[place] = array._getvalue()
            builder.call(builder.function, args)
            call_symbol(builder, "PyMem_RawFree", VOID, memory)
            builder.ret_void()


def define_product(context: Any, builder: Any, signature: Any) -> None:
    a = signature.args[0]
    rows = (True, False, a.ndim == 1)
    left, right, result = (
        Matrix(context, builder, *each)
        for each in zip(signature.args, builder.function.args, rows, strict=True)
    )
    number, work = context.get_value_type(a.dtype), builder.mul(*left.shape)
    is_worth = builder.icmp_signed(">=", builder.mul(work, right.shape[1]), INT64(FEW))
    is_large = builder.icmp_signed(">=", builder.mul(work, right.shape[1]), INT64(MANY))
    for place, (matrix, axis) in enumerate(((left, 1), (right, 0))):
        is_forward = builder.icmp_signed(">", matrix.steps[axis], INT64(0))
        is_worth = builder.and_(is_worth, fits := builder.and_(matrix.fits(), is_forward))
        # A copy is worth it if the product uses each element many times.
        if signature.args[1 - place].ndim == 2 and signature.args[place].layout != "C":
            with builder.if_then(builder.and_(is_large, builder.not_(fits))):
                with_copy(context, builder, signature.args[place], matrix, place)
    with builder.if_else(is_worth) as (then, otherwise):
        with then:
            by_blas(builder, signature, left, right, result, number)
        with otherwise:
            by_loops(builder, left, right, result, number)
    builder.ret_void()


def emit_product(context: Any, builder: Any, signature: Any, args: Any) -> None:
    a, b, _ = signature.args
    name, params = f"srcdiff_multiply_{a.dtype}_{a.ndim}_{b.ndim}", (arg.type for arg in args)
    function, inner = subroutine(builder.module, name, VOID, *params, is_cold=False)
    if inner:
        define_product(context, inner, signature)
    first, second = (
        Matrix(context, builder, type_, arg) for type_, arg in zip((a, b), args, strict=False)
    )
    spend(context, builder, *first.shape, second.shape[1])
    builder.call(function, args)


@intrinsic
def multiply_into(typing: Any, a: Any, b: Any, out: Any) -> Any:
    """`out[...] = a @ b`, where `out` is contiguous and the shapes have been checked."""
    return types.none(a, b, out), emit_product
