"""What batched code calls. An array that varies has the batch as its last axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.lib.array_utils import byte_bounds

from srcdiff.runtime import trees
from srcdiff.runtime.heap import Array, Heap, address, owner


class Varying(NamedTuple):
    """Marks an operand of `each`. The level tells the batches of nested calls apart."""

    value: Any
    level: int


def each(function: Callable[..., Any], count: int, level: int, /, *args: Any, **kwargs: Any) -> Any:
    """Call a function for each member, and stack what it gives."""

    def picked(value: Any, place: int, varies: bool = False) -> Any:
        if type(value) is Varying and value.level == level:
            return picked(value.value, place, True)
        if varies and isinstance(value, np.ndarray):
            return value[..., place] if value.ndim > 1 else value[place]
        if type(value) is slice:
            return slice(*picked((value.start, value.stop, value.step), place, varies))
        if type(value) is dict:
            return {key: picked(item, place, varies) for key, item in value.items()}
        if isinstance(value, (tuple, list)):
            items = [picked(item, place, varies) for item in value]
            return items if isinstance(value, list) else tuple.__new__(type(value), items)
        return value

    results = [function(*picked(args, place), **picked(kwargs, place)) for place in range(count)]
    if isinstance(results[0], (tuple, list)):
        return tuple(np.stack(parts, -1) for parts in zip(*results, strict=True))
    return None if results[0] is None else np.stack(results, -1)


def add_into(array: Array, index: Any, value: Any) -> None:
    array[index] += value


def subtract_from(array: Array, index: Any, value: Any) -> None:
    array[index] -= value


def sparing_last(index: Any) -> tuple[Any, ...]:
    """The same index, for an array that has one more axis at the end."""
    return (*np.index_exp[index], slice(None))


def repeated(tree: Any, count: int, axis: int) -> Any:
    return trees.tree_map(lambda leaf: np.repeat(np.expand_dims(leaf, axis), count, axis), tree)


class HeapOfBatches(Heap):
    """Holds a batch of derivatives for each value. A shadow has the members side by side."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count
        self.zero: Any = np.zeros(count)
        self.widths: dict[int, int] = {}

    def shadow(self, array: Array) -> Array:
        whole, count = owner(array), self.count
        low, high = byte_bounds(whole)
        if id(whole) not in self.shadows:
            self.shadows[id(whole)] = np.zeros((high - low) * count, np.uint8)
            self.marked[id(whole)] = whole
        if not array.size:
            return np.zeros((*array.shape, count), array.dtype)
        # The members lie a whole element apart, also for a view of the real or imaginary parts.
        width = self.widths.setdefault(id(whole), max(whole.itemsize, array.itemsize))
        elements, part = divmod(address(array) - low, width)
        if part + array.itemsize > width or any(stride % width for stride in array.strides):
            raise NotImplementedError("a view of another dtype takes one seed at a time")
        offset = elements * width * count + part
        strides = (*(stride * count for stride in array.strides), width)
        memory = self.shadows[id(whole)]
        return np.ndarray((*array.shape, count), array.dtype, memory, offset, strides)

    def get(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) and not self.has_shadow(value):
            dtype = value.dtype if trees.is_inexact(value) else float
            return np.zeros((*value.shape, self.count), dtype)
        return super().get(value)

    def elements(self, array: Array) -> NoReturn:
        raise NotImplementedError("a view that repeats elements takes one seed at a time")

    def read_tree(self, tree: Any) -> Any:
        def read(leaf: Any) -> Any:
            return np.array(self.get(leaf)) if trees.is_inexact(leaf) else None

        return trees.map_leaves(read, tree)


class Gauge:
    """Measures, in elements, what one member of a batch needs."""

    def __init__(self, most_trips: float) -> None:
        """It raises `StopIteration` after so many trips of all loops together."""
        self.most_trips, self.trips = most_trips, 0
        #: The largest array, all that lists and stacks keep, and all that shared matrices hold.
        self.largest, self.kept, self.shared = 1, 0, 0
        #: How many numbers or arrays have been made, and their elements together.
        self.values, self.elements = 1, 1

    def trip(self, numbers: int) -> None:
        self.trips += 1
        self.values += numbers
        self.elements += numbers
        if self.trips > self.most_trips:
            raise StopIteration

    def make(self, array: Any) -> None:
        self.largest = max(self.largest, size := np.size(array))
        self.values += 1
        self.elements += size

    def keep(self, value: Any) -> None:
        self.kept += getattr(value, "size", 1)

    def share(self, matrix: Any) -> None:
        self.shared += np.size(matrix)
