"""`np.empty` inside the kernel itself, so that running out of memory releases the other arrays."""

from __future__ import annotations

import mmap
from collections.abc import Callable
from mmap import PAGESIZE
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.np.arrayobj import populate_array

from srcdiff.native.machine.checks import fail_if
from srcdiff.native.machine.codegen import (
    INT32,
    INT64,
    POINTER,
    VOID,
    call_symbol,
    named_intrinsic,
    subroutine,
)
from srcdiff.native.machine.views import integers

#: The advice for `madvise`, where the system has it, and the bytes from which it is given.
HUGE_PAGES, LARGE = getattr(mmap, "MADV_HUGEPAGE", 0), 2**22
MOST_IN_FRAME = 32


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


def ask_for_huge_pages(builder: Any, data: Any, size: Any) -> None:
    """As NumPy does. A page fault costs more than the arithmetic on the page."""
    function, inner = subroutine(builder.module, "srcdiff_huge_pages", VOID, POINTER, INT64)
    if inner:
        address, length = inner.ptrtoint(function.args[0], INT64), function.args[1]
        start = inner.and_(inner.add(address, INT64(PAGESIZE - 1)), INT64(-PAGESIZE))
        length = inner.sub(length, inner.sub(start, address))
        call_symbol(inner, "madvise", INT32, start, length, INT32(HUGE_PAGES))
        inner.ret_void()
    with cgutils.if_unlikely(builder, builder.icmp_signed(">=", size, INT64(LARGE))):
        builder.call(function, [data, size])


def on_heap(context: Any, builder: Any, dtype: Any, size: Any) -> tuple[Any, Any]:
    alignment = context.get_preferred_array_alignment(dtype)
    memory = context.nrt.meminfo_alloc_aligned_unchecked(builder, size, alignment)
    is_missing, message = cgutils.is_null(builder, memory), "Unable to allocate %lld bytes"
    fail_if(context, builder, is_missing, MemoryError, message, size)
    data = data_of(builder, memory)
    if HUGE_PAGES:
        ask_for_huge_pages(builder, data, size)
    return data, memory


def in_frame(context: Any, builder: Any, dtype: Any, size: Any) -> tuple[Any, Any]:
    with builder.goto_entry_block():
        return builder.alloca(ir.ArrayType(context.get_data_type(dtype), MOST_IN_FRAME)), None


def allocator(name: str, find_memory: Callable[..., tuple[Any, Any]]) -> Any:
    def typer(typing: Any, *operands: Any) -> Any:
        """Takes a length or a shape, and perhaps a dtype."""
        shape, *dtype = operands
        rank = 1 if isinstance(shape, types.Integer) else len(shape)
        result = types.Array(dtype[0].instance_type if dtype else types.float64, rank, "C")

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            given = builder.extract_value(args[0], 0)
            lengths = [given] if given.type == INT64 else cgutils.unpack_tuple(builder, given, rank)
            item = context.get_data_type(result.dtype)
            strides, is_bad = [INT64(context.get_abi_sizeof(item))], cgutils.false_bit
            for length in reversed(lengths):
                product = builder.smul_with_overflow(strides[0], length)
                strides.insert(0, builder.extract_value(product, 0))
                is_bad = builder.or_(is_bad, builder.extract_value(product, 1))
                is_bad = builder.or_(is_bad, cgutils.is_neg_int(builder, length))
            fail_if(context, builder, is_bad, ValueError, "array is too big")
            data, memory = find_memory(context, builder, result.dtype, strides[0])
            array = context.make_array(result)(context, builder)
            data = builder.bitcast(data, item.as_pointer())
            populate_array(array, data, lengths, strides[1:], strides[-1], memory)
            return array._getvalue()

        wanted = types.intp if isinstance(shape, types.Integer) else integers(rank)
        return result(types.StarArgTuple.from_types([wanted, *dtype])), generate

    return named_intrinsic(name, typer)


allocate = allocator("allocate", on_heap)
#: For an array of at most `MOST_IN_FRAME` elements, to which nothing refers once it is made again.
scratch = allocator("scratch", in_frame)
