"""Views as arrays of their own, for where the compiler cannot fold them into an index."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import extents_may_overlap, get_array_memory_extents, populate_array


def new_view(
    context: Any, builder: Any, result: Any, base: Any, data: Any, shape: Any, strides: Any
) -> Any:
    view = context.make_array(result)(context, builder)
    populate_array(view, data, shape, strides, base.itemsize, base.meminfo)
    context.nrt.incref(builder, result, view._getvalue())
    return view._getvalue()


def integers(count: int) -> Any:
    return types.UniTuple(types.intp, count) if count else types.Tuple(())


@intrinsic
def strided(typing: Any, array: Any, start: Any, shape: Any, steps: Any) -> Any:
    """The view that begins at the index `start`. Its axis `k` moves the index by `steps[k]`."""
    result, index = array.copy(ndim=len(shape), layout="A"), integers(array.ndim)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        base = context.make_array(array)(context, builder, args[0])
        strides = cgutils.unpack_tuple(builder, base.strides, array.ndim)

        def in_bytes(moves: Any) -> Any:
            terms = map(builder.mul, cgutils.unpack_tuple(builder, moves, array.ndim), strides)
            return reduce(builder.add, terms, cgutils.intp_t(0))

        data = cgutils.pointer_add(builder, base.data, in_bytes(args[1]))
        lengths, moves = (cgutils.unpack_tuple(builder, each, result.ndim) for each in args[2:])
        return new_view(context, builder, result, base, data, lengths, list(map(in_bytes, moves)))

    return result(array, index, integers(len(shape)), types.Tuple([index] * len(shape))), generate


@intrinsic
def block(typing: Any, array: Any, offset: Any, shape: Any) -> Any:
    """Consecutive entries of a contiguous array, from the one at `offset`, in the given shape."""
    result = array.copy(ndim=len(shape), layout="C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        base = context.make_array(array)(context, builder, args[0])
        lengths, strides = cgutils.unpack_tuple(builder, args[2], result.ndim), [base.itemsize]
        for length in reversed(lengths):
            strides.insert(0, builder.mul(strides[0], length))
        data = builder.gep(base.data, [args[1]])
        return new_view(context, builder, result, base, data, lengths, strides[1:])

    return result(array, types.intp, integers(len(shape))), generate


def do_overlap(context: Any, builder: Any, arrays: Iterable[tuple[Any, Any]]) -> Any:
    """Whether two arrays, each with its type, lie in one stretch of memory."""
    ends = []
    for type_, value in arrays:
        array = context.make_array(type_)(context, builder, value)
        shape, strides = (cgutils.unpack_tuple(builder, x) for x in (array.shape, array.strides))
        ends += get_array_memory_extents(context, builder, type_, array, shape, strides, array.data)
    return extents_may_overlap(context, builder, *ends)


@intrinsic
def overlap(typing: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return do_overlap(context, builder, zip(signature.args, args, strict=True))

    return types.boolean(first, second), generate


@intrinsic
def flat(typing: Any, array: Any) -> Any:
    """A contiguous array as a vector."""
    result = array.copy(ndim=1, layout="C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        base = context.make_array(array)(context, builder, args[0])
        return new_view(context, builder, result, base, base.data, [base.nitems], [base.itemsize])

    return result(array), generate
