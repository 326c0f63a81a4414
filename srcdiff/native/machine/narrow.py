"""Matrix products with only a few columns, such as a table of points times a small matrix.

BLAS would spend most of its time packing the operands. Here a few rows of the result at a time
stay in registers.
"""

from __future__ import annotations

from itertools import product
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from srcdiff.native.machine.blas import Matrix, emit_product
from srcdiff.native.machine.codegen import INT32, INT64, VOID, call_symbol, subroutine
from srcdiff.native.machine.polling import spend

MOST_COLUMNS = 16
#: With fewer multiplications this is not worth compiling. With more, BLAS's threads may win.
LEAST_WORK, MOST_WORK = 2**12, 2**22
#: AVX2 has sixteen registers of this many bytes, and the operands need four.
REGISTER, SPARE_REGISTERS, MOST_ROWS = 32, 12, 6


def pieces_of(columns: int, size: int) -> tuple[int, list[int]]:
    """The length of the vectors that cover a row, and their starts. The last two may overlap."""
    lanes = min(REGISTER // size, 1 << columns.bit_length() - 1)
    return lanes, [min(start, columns - lanes) for start in range(0, columns, lanes)]


def multiply_rows(
    builder: Any, matrices: list[Matrix], vector: Any, starts: list[int], count: int
) -> None:
    """Take `count` rows at a time. Here too the last two blocks may overlap."""
    a, b, out = matrices

    def piece(matrix: Matrix, row: Any, start: int) -> Any:
        address = builder.gep(matrix.at(row, INT64(0)), [INT64(start)])
        return builder.bitcast(address, vector.as_pointer())

    totals = {key: cgutils.alloca_once(builder, vector) for key in product(range(count), starts)}
    name = f"llvm.fmuladd.v{vector.count}{vector.element.intrinsic_name}"
    spread, last = ir.VectorType(INT32, vector.count)(None), builder.sub(a.shape[0], INT64(count))
    with cgutils.for_range_slice(builder, INT64(0), a.shape[0], INT64(count)) as (block, _):
        first = builder.select(builder.icmp_signed("<", block, last), block, last)
        rows = [builder.add(first, INT64(offset)) for offset in range(count)]
        for total in totals.values():
            builder.store(vector(None), total)
        with cgutils.for_range(builder, a.shape[1]) as inner:
            right = [builder.load(piece(b, inner.index, start), align=1) for start in starts]
            for offset, row in enumerate(rows):
                factor = builder.load(a.at(row, inner.index), align=1)
                left = builder.insert_element(vector(ir.Undefined), factor, INT32(0))
                left = builder.shuffle_vector(left, left, spread)
                for start, factors in zip(starts, right, strict=True):
                    total = totals[offset, start]
                    added = call_symbol(builder, name, vector, left, factors, builder.load(total))
                    builder.store(added, total)
        for (offset, start), total in totals.items():
            builder.store(builder.load(total), piece(out, rows[offset], start), align=1)


@intrinsic(prefer_literal=True)
def multiply_narrow(typing: Any, a: Any, b: Any, out: Any, columns: Any) -> Any:
    """`multiply_into`, with code of its own for a result that has this many columns."""
    if not isinstance(columns, types.IntegerLiteral):
        return None
    width = columns.literal_value
    lanes, starts = pieces_of(width, a.dtype.bitwidth // 8)
    count = min(SPARE_REGISTERS // len(starts), MOST_ROWS)

    def matrices(context: Any, builder: Any, values: Any) -> list[Matrix]:
        return [Matrix(context, builder, *pair) for pair in zip((a, b, out), values, strict=False)]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        name, params = f"srcdiff_multiply_{a.dtype}_by_{width}", (arg.type for arg in args[:3])
        function, inner = subroutine(builder.module, name, VOID, *params, is_cold=False)
        if inner:
            vector = ir.VectorType(context.get_value_type(a.dtype), lanes)
            multiply_rows(inner, matrices(context, inner, function.args), vector, starts, count)
            inner.ret_void()
        left, right, _ = matrices(context, builder, args)
        fits = builder.icmp_unsigned("<=", builder.mul(*left.shape), INT64(MOST_WORK // width))
        for relation, value, bound in (
            ("==", right.shape[1], INT64(width)),
            ("==", right.strides[1], right.size),
            (">=", left.shape[0], INT64(count)),
        ):
            fits = builder.and_(fits, builder.icmp_signed(relation, value, bound))
        with builder.if_else(fits) as (then, otherwise):
            with then:
                spend(context, builder, *left.shape, right.shape[1])
                builder.call(function, args[:3])
            with otherwise:
                emit_product(context, builder, types.none(a, b, out), args[:3])

    return types.none(a, b, out, columns), generate
