"""Derivatives of values that live in containers, or in memory that has several names.

They are found by the identity of the value: a float by its object, and an array by its address.
So code that only moves references about, such as a list's methods, a closure or an attribute,
needs no derivative of its own, and any two views of one buffer agree without being told.
"""

from __future__ import annotations

import math
from collections import deque
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from srcdiff.runtime.reach import reachable
from srcdiff.runtime.tensors import Tensor
from srcdiff.runtime.trees import INEXACT, cast_like, is_inexact, map_leaves

Array = np.ndarray[Any, Any]
SEQUENCES = (list, tuple, deque)
LEAVES = (float, np.ndarray, int)


def owner(array: Array) -> Array:
    """The array whose memory `array` is a view of."""
    base: Any = array.base
    while base is not None:
        if isinstance(base, np.ndarray):
            array = base
        is_lent = type(base) is memoryview and isinstance(base.obj, np.ndarray)
        base = base.obj if is_lent else getattr(base, "base", None)
    return array


def is_view(result: Any, source: Any) -> bool:
    arrays = isinstance(result, np.ndarray) and isinstance(source, np.ndarray)
    return arrays and owner(result) is owner(source)


def address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def may_repeat_elements(array: Array) -> bool:
    """Whether this may be a broadcast or a sliding window. The shadow of one is not read-only."""
    if array.base is None or array.flags.forc:
        return False
    reach = 0
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride <= reach:
            return True
        reach += stride * (length - 1)
    return False


def strided_zeros(like: Array, zero: float) -> Array:
    if like.flags.c_contiguous:
        zeros = np.zeros(like.shape, like.dtype)
    else:
        low, high = byte_bounds(like)
        memory = np.zeros(high - low, np.uint8)
        zeros = np.ndarray(like.shape, like.dtype, memory, address(like) - low, like.strides)
    if math.copysign(1.0, zero) < 0:
        zeros[...] = zero
    return zeros


def first_visits(positions: Array) -> Array:
    """Which entries are the first with their value."""
    found = np.zeros(positions.size, bool)
    found[np.unique(positions, return_index=True)[1]] = True
    return found.reshape(positions.shape)


def distinct(value: Any) -> Any:
    """A leaf equal to `value` that shares neither identity nor memory with it."""
    if isinstance(value, np.ndarray):
        return value.copy(order="K")
    if is_inexact(value):
        return -(-value)  # noqa: B002
    return value


def snapshot(value: Any) -> Any:
    """A deep copy that later writes to `value` do not reach."""
    return map_leaves(distinct, value)


def constant_copy(value: Any) -> Any:
    """`stop_gradient` as generated code runs it: a copy that no order of derivative follows."""
    return snapshot(value)


def frozen(value: Any) -> Any:
    """New containers around the very same leaves, which later edits to `value` do not reach."""
    if type(value) is list and all(isinstance(item, LEAVES) for item in value):
        return value.copy()
    return map_leaves(lambda leaf: leaf, value)


class Marks:
    """The values that may depend on an argument in `wrt`."""

    def __init__(self) -> None:
        # Holding each value keeps its identity from being reused.
        self.marked: dict[int, Any] = {}

    def mark(self, value: Any) -> None:
        if isinstance(value, float):
            self.marked[id(value)] = value
        elif is_inexact(value):
            key = owner(value) if isinstance(value, np.ndarray) else value
            self.marked[id(key)] = key

    def mark_all(self, tree: Any) -> None:
        map_leaves(self.mark, tree)

    def holds(self, value: Any) -> bool:
        return id(owner(value) if isinstance(value, np.ndarray) else value) in self.marked

    def reaches(self, value: Any) -> bool:
        return any(map(self.holds, reachable(value)))


class Heap(Marks):
    """A derivative for each value. Those of arrays are shadows with the same memory layout."""

    def __init__(self, zero: float = 0.0) -> None:
        super().__init__()
        #: What a derivative starts from. A careful one's is -0.0; see `care.py`.
        self.zero = zero
        self.scalars: dict[int, Any] = {}
        self.shadows: dict[int, Array] = {}

    def shadow(self, array: Array) -> Array:
        """The derivative of `array`, to be read or updated in place."""
        whole = owner(array)
        shadow = self.shadows.get(id(whole))
        if shadow is None:
            shadow = self.shadows[id(whole)] = strided_zeros(whole, self.zero)
            self.marked[id(whole)] = whole
        if array is whole:
            return shadow
        if not array.size:
            return np.zeros_like(array)
        start = address(whole) if shadow.base is None else byte_bounds(whole)[0]
        offset = address(array) - start
        return np.ndarray(array.shape, array.dtype, owner(shadow), offset, array.strides)

    def has_shadow(self, array: Array) -> bool:
        return id(owner(array)) in self.shadows

    def release(self, array: Array) -> Array:
        """The derivative of an array that owns its memory, which is then forgotten."""
        shadow = self.shadow(array)
        del self.shadows[id(array)]
        return shadow

    def writable(self, value: Any) -> Any:
        is_array = isinstance(value, np.ndarray) and is_inexact(value)
        return self.shadow(value) if is_array else self.get(value)

    def get(self, value: Any) -> Any:
        """The derivative of a number, an array, or nested sequences of these."""
        if isinstance(value, np.ndarray):
            # Only writing a derivative makes an array active.
            if self.has_shadow(value):
                return self.shadow(value)
            return np.full(value.shape, self.zero, value.dtype if is_inexact(value) else float)
        if isinstance(value, SEQUENCES):
            return [self.get(item) for item in value]
        found = self.scalars.get(id(value), self.zero)
        return cast_like(found, value) if Tensor.library and isinstance(value, Tensor) else found

    def set(self, value: Any, derivative: Any) -> None:
        if isinstance(value, SEQUENCES):
            for position in range(len(value)):
                self.set(value[position], derivative[position])
        elif isinstance(value, INEXACT):
            self.marked[id(value)] = value
            is_array = isinstance(derivative, np.ndarray)
            self.scalars[id(value)] = derivative[()] if is_array else derivative
        elif is_inexact(value):
            self.shadow(value)[...] = derivative

    def add(self, value: Any, derivative: Any) -> None:
        if isinstance(value, float) and isinstance(derivative, float):
            self.marked[id(value)] = value
            self.scalars[id(value)] = self.scalars.get(id(value), self.zero) + derivative
        elif isinstance(value, np.ndarray):
            if is_inexact(value):
                self.add_to_array(value, derivative if value.dtype.kind == "c" else derivative.real)
        elif isinstance(value, SEQUENCES):
            for position in range(len(value)):
                self.add(value[position], derivative[position])
        elif isinstance(value, INEXACT):
            if not isinstance(value, (complex, np.complexfloating, Tensor)):
                derivative = derivative.real
            self.set(value, self.get(value) + derivative)

    def add_to_array(self, array: Array, derivative: Any) -> None:
        if may_repeat_elements(array):
            memory, positions = self.elements(array)
            np.add.at(memory, positions, derivative)
        else:
            shadow = self.shadow(array)
            shadow += derivative

    def elements(self, array: Array) -> tuple[Array, Array]:
        """The memory of a shadow as a vector, and the position in it of each element."""
        shadow = self.shadow(array)
        memory = owner(shadow).reshape(-1)
        offsets = address(shadow) - address(memory) + np.zeros(array.shape, np.intp)
        grids: tuple[Array, ...] = np.indices(array.shape, sparse=True)
        for grid, stride in zip(grids, array.strides, strict=True):
            offsets += grid * stride
        return memory.view(array.dtype), offsets // array.itemsize

    def take(self, value: Any) -> Any:
        """The derivative of `value`, which is reset to zero."""
        if isinstance(value, float) or not isinstance(value, (np.ndarray, *SEQUENCES)):
            return self.scalars.pop(id(value), self.zero)
        if isinstance(value, SEQUENCES):
            return [self.take(item) for item in value]
        if id(value) in self.shadows:
            return self.release(value)
        shadow = self.get(value)
        taken = shadow.copy()
        if may_repeat_elements(value):
            taken *= first_visits(self.elements(value)[1])
        shadow[...] = self.zero
        return taken

    def read_tree(self, tree: Any) -> Any:
        """The derivative of a nested value, with `None` for each constant leaf."""

        def read(leaf: Any) -> Any:
            return cast_like(self.get(leaf), leaf) if is_inexact(leaf) else None

        return map_leaves(read, tree)

    def set_tree(self, tree: Any, derivatives: Any) -> None:
        map_leaves(lambda leaf, derivative: self.set(leaf, derivative), tree, derivatives)

    def add_tree(self, tree: Any, derivatives: Any) -> None:
        map_leaves(lambda leaf, derivative: self.add(leaf, derivative), tree, derivatives)
