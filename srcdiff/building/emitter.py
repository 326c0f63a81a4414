"""All that a transform or a pass may ask of the specialiser."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any

from srcdiff.building.builder import Builder
from srcdiff.ir import syntax, types as t
from srcdiff.ir.nodes import Const, Dim, Keywords, Value, Var
from srcdiff.ops import shapes
from srcdiff.rules.registry import Mode, Template


class Emitter(Builder, ABC):
    """A builder that can also work out what a call means, and the type of its result."""

    #: Whether the result will be machine code, and whether the function's caller is generated code.
    is_native: bool
    bound_at_run_time: bool

    def __init__(self, sites: dict[Hashable, int], mode: Mode) -> None:
        super().__init__(sites)
        self.mode = mode
        #: Whether the derivative is a careful one, and whether it is to be differentiated again.
        self.is_careful = self.is_inner = False
        #: The memory that is written, so that what was read from it may be out of date.
        self.changing: set[t.Region] = set()
        #: For each length, an array and an axis from which to read it.
        self.witnesses: dict[Dim, tuple[Var, int]] = {}
        #: Whether a template may use `math` for floats, because the function itself did.
        self.scalar_math = False
        #: The active lists that are made on entry and have plain derivatives, with their items.
        self.given_columns: dict[Var, t.Numeric] = {}

    def dimension(self, array: Value, axis: int) -> Value:
        """Emit `array.shape[axis]`."""
        shape = shapes.shape_of(array)
        assert shape
        dim = shape[axis]
        if isinstance(dim.symbol, int):
            return Const(dim.symbol)
        source, position = self.witnesses.get(dim, (array, axis))
        length = self.define(syntax.dimension, (source, Const(position)), t.INT)
        length.length_of = dim
        return length

    @abstractmethod
    def for_derivatives(self) -> Emitter:
        """A fresh emitter with an empty block, for which nothing is active."""

    @abstractmethod
    def apply(self, function: Any, /, *args: Value, **kwargs: Value) -> Value:
        """Emit a call, as if the user had written it."""

    @abstractmethod
    def compute(self, function: Any, *args: Value) -> Value:
        """Emit a pure function of constants as one operation, without simplifying it."""

    @abstractmethod
    def inline(self, function: Any, *args: Value) -> Value:
        """`apply`, for a Python function that has loops or containers of its own."""

    @abstractmethod
    def expand(
        self, template: Template, values: Keywords, known: Keywords, wanted: Keywords
    ) -> Keywords:
        """Each `d[name]` that is `wanted`, given the parameters' `values` and the `known` ones."""

    @abstractmethod
    def set_item(self, array: Value, index: Value, value: Value, how: Any = None) -> None:
        """Emit `array[index] = value`, or the in-place addition that `how` names."""

    @abstractmethod
    def for_each(self, source: Value, body: Callable[[Value], object]) -> None:
        """Emit a loop over a sequence."""

    @abstractmethod
    def zeros(self, like: Value | None) -> Value:
        """Emit a zero derivative for `like`."""

    @abstractmethod
    def container(self, cls: type, item: t.Type) -> t.Ref:
        """The type of a new container that holds such items."""

    @abstractmethod
    def item_type(self, owner: t.Type) -> t.Type:
        """The type of what a container may hold."""

    @abstractmethod
    def key_type(self, owner: t.Type) -> t.Type:
        """The same for the keys of a dict."""

    @abstractmethod
    def items(self, value: Value) -> list[Value] | None:
        """The items of a sequence, if they are known one by one."""

    @abstractmethod
    def type_of(self, value: Value) -> t.Type: ...

    @abstractmethod
    def class_of(self, value: Value) -> type | None:
        """The exact class of a value that is not a number or an array, if it is known."""

    @abstractmethod
    def active(self, *values: Value) -> bool:
        """Whether any of the values may be, or may hold, an active one."""

    @abstractmethod
    def is_unchanging(self, container: Var) -> bool:
        """Whether a container is from outside, and keeps its items while the function runs."""
