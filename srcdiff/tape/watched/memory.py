"""Loads from watched arrays, and stores into them.

A store happens in place, so every view shows it, and gives the whole memory a new value. A view
that is used afterwards takes its elements from that value, at the positions that its address and
strides tell. So it does not matter which function made the view.
"""

from __future__ import annotations

from operator import attrgetter
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.lib.array_utils import byte_bounds

from srcdiff.errors import UnsupportedError
from srcdiff.runtime.heap import address
from srcdiff.tape.watched.values import (
    OPEN,
    WATCHED,
    Array,
    ArrayMemory,
    Key,
    Tagged,
    Watched,
    WatchedArray,
    WatchedNumber,
    buffer,
    is_open_here,
    replica,
    users_location,
)

BASIC = (int, slice, np.integer, type(None), type(...))
BY_ORDER = attrgetter("order")


def current(item: Watched) -> Tagged:
    """Its contents, loaded again if its memory has been written since."""
    memory = item.memory
    if memory is not None and item.stamp is not memory.whole:
        item.contents = memory.whole if item.raw is memory.array else gathered(memory, item.raw)
        item.stamp = memory.whole
    return item.contents


def is_followed(item: Any) -> bool:
    """Whether making `item` plain would cut a derivative that is being recorded."""
    if type(item) not in WATCHED:
        return False
    is_stale = item.memory is not None and item.stamp is not item.memory.whole
    tags = (item.memory.whole if is_stale else item.contents).tags
    return any(key.recording or (key.has_lapsed and is_open_here()) for key in tags)


def left_over() -> UnsupportedError:
    return UnsupportedError(
        "This value comes from an earlier taped call, by way of a library's object, such as a "
        "queue, through which its derivative cannot be followed.",
        "Keep it in a list, a dict or an attribute of your own.",
        users_location(),
    )


def open_keys(value: Tagged) -> list[Key]:
    """Paused recorders count, so that a store while paused keeps the other entries' derivatives."""
    return sorted((key for key in value.tags if key.recorder is not None), key=BY_ORDER)


def gathered(memory: ArrayMemory, view: Array, index: Any = ...) -> Tagged:
    """The value of `view[index]`, as a load from the whole memory."""
    result = Tagged(view if index is ... else view[index], {})
    if keys := open_keys(memory.whole):
        index = locate(memory, view, index)
        for key in keys:
            key.recorder.note_load(memory.whole, index, may_repeat(index), result)
    return result


def locate(memory: ArrayMemory, view: Array, index: Any) -> Any:
    """The index into the whole memory that means `view[index]`."""
    array = memory.array
    low, high = byte_bounds(array)

    def positions_of(part: Array) -> Array:
        assert memory.positions is not None
        steps = (address(part) - low, *part.strides)
        if part.dtype != array.dtype or any(step % array.itemsize for step in steps):
            raise UnsupportedError(
                f"An array of {array.dtype} is written while it has a view of another type, such "
                "as `.real`, and the tape cannot follow a derivative between the two.",
                "Copy the view, or assign whole elements.",
                users_location(),
            )
        offset, *strides = (step // array.itemsize * memory.positions.itemsize for step in steps)
        return np.ndarray(part.shape, np.intp, memory.positions, offset, strides)

    if memory.positions is None:
        memory.positions = np.empty((high - low) // array.itemsize, np.intp)
        positions_of(array)[...] = np.arange(array.size).reshape(array.shape)
    positions = (positions_of(view) if view.size else np.zeros(view.shape, np.intp))[index]
    return positions if array.ndim == 1 else np.unravel_index(positions, array.shape)


def may_repeat(index: Any) -> bool:
    """Whether an index may name an element twice."""
    items = index if type(index) is tuple else (index,)
    return not all(isinstance(i, BASIC) or getattr(i, "dtype", None) == np.bool_ for i in items)


def is_basic(index: Any) -> bool:
    if type(index) is tuple:
        return all(isinstance(item, BASIC) and type(item) is not bool for item in index)
    return isinstance(index, BASIC) and type(index) is not bool


def kept_index(index: Any) -> Any:
    """An index that later writes to its arrays and lists do not reach."""
    if isinstance(index, tuple):
        return tuple(map(kept_index, index))
    if isinstance(index, (list, np.ndarray)):
        return np.array(index, int if type(index) is list and not index else None)
    return index


def memory_of(item: Watched) -> ArrayMemory:
    if item.memory is None:
        array, whole = item.raw, item.contents
        if not array.ndim:
            # `locate` indexes the whole memory, which therefore needs an axis.
            array = array[None]
            whole = Tagged(array, {})
            for key in open_keys(item.contents):
                key.recorder.note_load(item.contents, None, False, whole)
        item.memory, item.stamp = ArrayMemory(array, whole), whole
        if item.contents.saved:
            item.memory.saved.append(item.contents)
    return item.memory


def view_of(source: Watched, value: Tagged) -> Watched:
    view = WatchedArray(value.raw, value)
    view.memory = memory = memory_of(source)
    view.stamp = memory.whole
    view.viewed = source if source.raw is memory.array else getattr(source, "viewed", source)
    return view


def save(item: Watched) -> Tagged:
    """Keep an up-to-date item's contents for a backward pass. A later write copies them first."""
    value = item.contents
    if item.memory is not None and item.memory.is_exposed:
        return Tagged(replica(item.raw), value.tags)
    if not value.saved:
        value.saved = True
        if item.memory is not None:
            item.memory.saved.append(value)
    return value


def detach(memory: ArrayMemory) -> None:
    """Give each saved value data of its own."""
    for value in memory.saved:
        value.raw = replica(value.raw)
    memory.saved.clear()


def detach_all(array: Watched) -> None:
    detach(memory_of(array))


def expose(array: Watched) -> None:
    """Treat a constant array like a plain one from now on, which may change at any time."""
    detach_all(array)
    memory = memory_of(array)
    memory.is_exposed, memory.whole = True, Tagged(memory.array, memory.whole.tags)


def load(array: Watched, index: Any) -> Any:
    data, memory, basic = array.raw, array.memory, is_basic(index)
    if memory is not None and array.stamp is not memory.whole and data is not memory.array:
        # Only the elements that are asked for, so that a loop over a view stays linear.
        result = gathered(memory, data, index)
        result.tags = {key: tag for key, tag in result.tags.items() if key.recording}
    else:
        source, result = current(array), Tagged(data[index], {})
        if source.tags:
            index = index if basic else kept_index(index)
            repeats = not basic and may_repeat(index)
            for key in source.tags if len(source.tags) == 1 else open_keys(source):
                if key.recording:
                    key.recorder.note_load(source, index, repeats, result)
                elif key.has_lapsed:
                    raise left_over()
    piece = result.raw
    if type(piece) is not np.ndarray:
        return WatchedNumber(piece, result) if result.tags else piece
    if basic:
        return view_of(array, result)
    return WatchedArray(piece, result) if result.tags or is_open_here() else piece


def store(array: Watched, index: Any, item: Any, add: bool = False) -> None:
    """`array[index] = item`, or with `add`, `np.add.at(array, index, item)`."""
    new = current(item) if type(item) in WATCHED else None
    memory = memory_of(array)
    old, keys = memory.whole, open_keys(memory.whole)
    if new is not None:
        keys += [key for key in new.tags if key.recording and key not in keys]
        keys.sort(key=BY_ORDER)
    where = index
    if keys:
        refuse_loans(memory)
        is_whole = array.raw is memory.array
        where = kept_index(index) if is_whole else locate(memory, array.raw, index)
    detach(memory)
    if add:
        np.add.at(array.raw, index, item.raw if new else item)
    else:
        array.raw[index] = item.raw if new else item
    memory.whole = result = Tagged(memory.array, {})
    for key in keys:
        followed = new if new and key.recording and key in new.tags else None
        key.recorder.note_store(old, where, may_repeat(index), followed, add, result)


def overwrite(array: Watched, fresh: Any) -> None:
    """`array[...] = fresh`, where nothing else refers to `fresh`."""
    memory, data = memory_of(array), array.raw
    are_whole = type(fresh) is WatchedArray and fresh.memory is None and data is memory.array
    if not are_whole or fresh.raw.shape != data.shape or fresh.raw.dtype != data.dtype:
        store(array, ..., fresh)
    else:
        if fresh.contents.tags:
            refuse_loans(memory)
        detach(memory)
        data[...] = fresh.raw
        memory.whole = Tagged(data, dict(fresh.contents.tags))


def prepare_plain_write(array: Watched) -> None:
    """Get ready for a library function to write constants into a constant array."""
    memory = memory_of(array)
    if open_keys(memory.whole):
        store(array, ..., array.raw.copy())
    else:
        detach(memory)
        memory.whole = Tagged(memory.array, {})


class Loan:
    """The base of a plain view of a constant array. It lives as long as any view of that view."""

    def __init__(self, array: Array) -> None:
        self.array = array
        interface = array.__array_interface__
        self.__array_interface__ = interface | {"data": (interface["data"][0], True)}


def lend(array: Watched) -> Array:
    """A plain, read-only view, for code that cannot take a watched array."""
    memory, loan = memory_of(array), Loan(array.raw)
    if memory.loans is None:
        memory.loans = WeakSet()
    memory.loans.add(loan)
    for key in tuple(OPEN):
        key.has_lent = True
    return np.asarray(loan)


def refuse_loans(memory: ArrayMemory) -> None:
    if memory.loans or memory.is_exposed:
        raise UnsupportedError(
            "A watched value is stored in an array of which a plain view exists, made by "
            "`np.asarray` or by a library, and that view would lose the derivative.",
            "Take a copy there instead of a view.",
            users_location(),
        )


def writable(array: Any, item: Any) -> Any:
    """`array`, which is a derivative, in a form that `item` can be stored in."""
    return buffer(array) if type(item) in WATCHED and type(array) is np.ndarray else array
