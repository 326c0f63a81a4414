"""`np.empty` inside the kernel itself, so that running out of memory releases the other arrays."""

from __future__ import annotations

import mmap
from collections.abc import Callable
from mmap import PAGESIZE
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.np.arrayobj import populate_array

from srcdiff.native.machine.checks import set_error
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
#: Just under the largest block from which glibc learns how much freed memory to keep.
KEPT = 31 * 2**20


def keep_freed_memory() -> None:
    """Otherwise each call gives its stacks back to the system, and pays for fresh pages again.

    glibc keeps up to twice the largest block that has been freed, as after any large array.
    """
    np.empty(KEPT, np.uint8)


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
    with cgutils.if_unlikely(builder, builder.icmp_signed(">=", size, INT64(LARGE))):
        address = builder.ptrtoint(data, INT64)
        start = builder.and_(builder.add(address, INT64(PAGESIZE - 1)), INT64(-PAGESIZE))
        length = builder.sub(size, builder.sub(start, address))
        call_symbol(builder, "madvise", INT32, start, length, INT32(HUGE_PAGES))


def define_allocation(context: Any, builder: Any, alignment: int) -> None:
    """A function of the factors of a size in bytes. It gives null if it has set an exception."""

    def fail_if(failed: Any, error: type[Exception], message: str) -> None:
        with cgutils.if_unlikely(builder, failed):
            set_error(context, builder, error, message, size)
            builder.ret(POINTER(None))

    (size, *lengths), is_bad = builder.function.args, cgutils.false_bit
    for length in reversed(lengths):
        size, overflows = cgutils.unpack_tuple(builder, builder.smul_with_overflow(size, length), 2)
        is_bad = builder.or_(is_bad, builder.or_(overflows, cgutils.is_neg_int(builder, length)))
    fail_if(is_bad, ValueError, "array is too big")
    memory = context.nrt.meminfo_alloc_aligned_unchecked(builder, size, alignment)
    fail_if(cgutils.is_null(builder, memory), MemoryError, "Unable to allocate %lld bytes")
    if HUGE_PAGES:
        ask_for_huge_pages(builder, context.nrt.meminfo_data(builder, memory), size)
    builder.ret(memory)


def on_heap(context: Any, builder: Any, dtype: Any, factors: list[Any]) -> tuple[Any, Any]:
    """The work is in a function of its own, since LLVM's time grows faster than a kernel's size."""
    name, params = f"srcdiff_allocate_{len(factors)}", [INT64] * len(factors)
    function, inner = subroutine(builder.module, name, POINTER, *params, is_cold=False)
    if inner:
        define_allocation(context, inner, context.get_preferred_array_alignment(dtype))
    memory = builder.call(function, factors)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, memory)):
        context.call_conv.return_exc(builder)
    return data_of(builder, memory), memory


def in_frame(context: Any, builder: Any, dtype: Any, factors: list[Any]) -> tuple[Any, Any]:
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
            strides = [INT64(context.get_abi_sizeof(item))]
            for length in reversed(lengths):
                strides.insert(0, builder.mul(strides[0], length))
            data, memory = find_memory(context, builder, result.dtype, [strides[-1], *lengths])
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
