"""`append` and `pop` for lists, which are most of what a loop over numbers does besides arithmetic.

Numba's own grow a list by a quarter, clear the new memory, and shrink it again as it empties.
"""

from __future__ import annotations

from typing import Any

from numba.core import cgutils, types
from numba.cpython.listobj import ListInstance, get_itemsize

from srcdiff.native.machine.codegen import INT64

#: A list doubles until it has this many bytes, and then grows by a quarter.
DOUBLING = 2**24


def holds_references(context: Any, type_: Any) -> bool:
    """Numba's other methods expect the unused places of such a list to be clear."""
    return bool(context.data_model_manager[type_.dtype].contains_nrt_meminfo())


def append(context: Any, builder: Any, type_: Any, value: Any, item: Any) -> Any:
    items, width = ListInstance(context, builder, type_, value), get_itemsize(context, type_)
    size, room = items.size, items._payload.allocated
    with cgutils.if_unlikely(builder, builder.icmp_signed(">=", size, room)):
        is_small = builder.icmp_signed("<", room, INT64(DOUBLING // max(width, 1)))
        more = builder.select(is_small, builder.add(room, INT64(16)), builder.ashr(room, INT64(2)))
        room = builder.add(room, more)
        header = context.get_abi_sizeof(context.get_data_type(types.ListPayload(type_)))
        length = builder.add(builder.mul(room, INT64(width)), INT64(header))
        memory = context.nrt.meminfo_varsize_realloc_unchecked(builder, items.meminfo, length)
        cgutils.guard_memory_error(context, builder, memory, "cannot resize list")
        items._payload.allocated = room
        if holds_references(context, type_):
            items.zfill(size, room)
    items.size = builder.add(size, INT64(1))
    items.inititem(size, item)
    return context.get_dummy_value()


def pop(context: Any, builder: Any, type_: Any, value: Any) -> Any:
    items = ListInstance(context, builder, type_, value)
    cgutils.guard_zero(context, builder, size := items.size, (IndexError, "pop from empty list"))
    items.size = last = builder.sub(size, INT64(1))
    item = items.getitem(last)
    if holds_references(context, type_):
        items.zfill(last, size)
    return item


#: By Numba's name for each method, and its count of arguments.
METHODS = {("list.append", 1): append, ("list.pop", 0): pop}
