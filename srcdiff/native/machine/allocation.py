"""`np.empty` inside the kernel itself, so that running out of memory releases the other arrays."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from srcdiff.native.machine.checks import fail_if
from srcdiff.native.machine.codegen import POINTER, VOID, call_symbol
from srcdiff.native.machine.views import integers


def data_of(builder: Any, memory: Any) -> Any:
    """The address of new memory, in a form from which LLVM sees that no other array overlaps it.

    It would otherwise test that before each vectorised loop, and for rows that are taken from the
    last to the first, its test always fails.
    """
    data = call_symbol(builder, "NRT_MemInfo_data", POINTER, memory)
    data.callee.return_value.add_attribute("noalias")
    # The address has to escape, or LLVM could move an access past the call that frees it.
    builder.asm(ir.FunctionType(VOID, [POINTER]), "", "r", [data], side_effect=True)
    return data


@intrinsic
def allocate(typing: Any, *operands: Any) -> Any:
    """Takes a length or a shape, and perhaps a dtype."""
    shape, *dtype = operands
    rank = 1 if isinstance(shape, types.Integer) else len(shape)
    result = types.Array(dtype[0].instance_type if dtype else types.float64, rank, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        given = builder.extract_value(args[0], 0)
        lengths = (
            [given] if given.type == cgutils.intp_t else cgutils.unpack_tuple(builder, given, rank)
        )
        item = context.get_data_type(result.dtype)
        strides, is_bad = [cgutils.intp_t(context.get_abi_sizeof(item))], cgutils.false_bit
        for length in reversed(lengths):
            product = builder.smul_with_overflow(strides[0], length)
            strides.insert(0, builder.extract_value(product, 0))
            is_bad = builder.or_(is_bad, builder.extract_value(product, 1))
            is_bad = builder.or_(is_bad, cgutils.is_neg_int(builder, length))
        fail_if(context, builder, is_bad, ValueError, "array is too big")
        alignment = context.get_preferred_array_alignment(result.dtype)
        memory = context.nrt.meminfo_alloc_aligned_unchecked(builder, strides[0], alignment)
        is_missing, message = cgutils.is_null(builder, memory), "Unable to allocate %lld bytes"
        fail_if(context, builder, is_missing, MemoryError, message, strides[0])
        data = builder.bitcast(data_of(builder, memory), item.as_pointer())
        array = context.make_array(result)(context, builder)
        populate_array(array, data, lengths, strides[1:], strides[-1], memory)
        return array._getvalue()

    wanted = types.intp if isinstance(shape, types.Integer) else integers(rank)
    return result(types.StarArgTuple.from_types([wanted, *dtype])), generate
