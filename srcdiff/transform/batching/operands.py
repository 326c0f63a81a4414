"""What batching rules work with. A value that varies has the batch as its last axis.

That leaves positive axes, most indices and NumPy's broadcasting as they are, and gives the
innermost loop a useful length even where the function's own arrays are tiny.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from srcdiff.building.builder import Builder
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import UNBOUND, Const, Dim, Effect, Op, Pack, Value, Var
from srcdiff.ops import is_basic, library, record_of
from srcdiff.runtime import arrays
from srcdiff.transform.batching.edges import array_type, ranked, widest_dtype
from srcdiff.transform.batching.variation import Variation

F = TypeVar("F", bound=Callable[..., Value | None])
#: For each function or `full_name`, its rule, and how many of the first operands may vary.
RULES: dict[Any, tuple[Callable[..., Value | None], int]] = {}
#: Besides those whose record says so, these may give their operand itself or a view of it.
SHARING = (
    *(np.asarray, np.asanyarray, np.real, np.imag, np.einsum, np.diff),
    *(syntax.identity, arrays.unbroadcast, arrays.astype, arrays.stop_gradient),
)
WHOLE_AXIS, NONE, LAST = walk.literal(slice(None)), Const(None), Const(-1)


class NoRule(Exception):
    """A rule does not know this way of calling its function, which then gets a loop."""


def batches(*functions: Any, data: int = 1) -> Callable[[F], F]:
    """A rule takes the `Operands`, then the function's own parameters, and gives the result."""

    def register(rule: F) -> F:
        assert RULES.keys().isdisjoint(functions)
        RULES.update(dict.fromkeys(functions, (rule, data)))
        return rule

    return register


def full_name(function: Any) -> str:
    """Stands for a function that needs SciPy, which may not have been imported."""
    return ".".join([*library.module_of(function).split(".")[:2], library.name_of(function)])


def require(condition: object) -> None:
    if not condition:
        raise NoRule


def fixed(value: Value) -> Any:
    """The Python value of an operand that has to be known while compiling."""
    found = walk.constant(value)
    if found is None:
        raise NoRule
    return found[0]


def from_start(axis: Value, rank: int) -> Value:
    """An axis or a tuple of them, counted from the start. None stands for all."""
    given = fixed(axis)
    axes = range(rank) if given is None else given if isinstance(given, tuple | list) else [given]
    require(all(-rank <= each < rank for each in axes))
    counted = tuple(int(each % rank) for each in axes)
    return walk.literal(counted[0] if len(counted) == 1 else counted)


class Operands(Builder):
    generated = True
    #: The operation that is being batched.
    op: Op
    #: The operations whose result may share memory with an operand, for one member.
    views: set[Op]
    #: For each operation, the memory that may be written once it has run.
    later: dict[Op, t.Regions]

    def __init__(self, variation: Variation, count: Var, dim: Dim) -> None:
        super().__init__({})
        self.variation, self.count, self.dim = variation, count, dim
        #: The type that each variable that varies had for one member.
        self.before: dict[Value, t.Numeric] = {}

    def is_written_through(self, op: Op) -> bool:
        """Whether a result may be a view of memory that changes afterwards."""
        return op in self.views and not self.later[op].isdisjoint(walk.regions(op.result))

    def varies(self, value: Value | None) -> bool:
        return value in self.variation

    def rank(self, value: Value | None) -> int:
        """The rank for one member of the batch."""
        number = walk.numeric(value)
        if number is None or number.rank is None:
            raise NoRule
        return number.rank - self.varies(value)

    def dtype(self, value: Value | None) -> str:
        number = walk.numeric(value)
        if number is None:
            raise NoRule
        return widest_dtype(number)

    def call(
        self, function: Any, *args: Value, rank: int | None = None, like: Any = None, **named: Value
    ) -> Var:
        """Emit a call. By default its result has the rank and dtype of the operation's own."""
        own = self.op.result
        rank = self.rank(own) + 1 if rank is None else rank
        view = record_of(function).view
        shares = function in SHARING or (is_basic(args[1]) if view == "by index" else view)
        operands = args[function is np.einsum :][:1] if shares else ()
        type_ = array_type(self.dtype(like or own), rank, walk.regions(*operands))
        is_steady = all(not isinstance(var.type, t.Ref) for var in walk.variables(*args))
        effect = Effect.PURE if is_steady else Effect.STATEFUL
        return self.define(function, args, type_, named, effect=effect)

    def moved(self, array: Var, source: int, destination: int) -> Var:
        rank = ranked(array)[1]
        if source % rank == destination % rank:
            return array
        places = Const(source), Const(destination)
        return self.call(np.moveaxis, array, *places, rank=rank, like=array)

    def reshaped(self, array: Value, *lengths: Value) -> Var:
        return self.call(np.reshape, array, walk.pack(*lengths), rank=len(lengths), like=array)

    def array(self, value: Value) -> Value:
        """An operand as a number or an array, if it is written out as a list or a tuple."""
        if not isinstance(value, Pack):
            return value
        require(issubclass(value.cls, (list, tuple)) and value.items)
        items = [self.array(item) for item in value.items]
        varies, rank = any(map(self.varies, items)), self.rank(items[0]) + 1
        like = Const(np.result_type(*map(self.dtype, items)).type(0))
        listed = Pack(list, tuple(map(self.lifted, items) if varies else items))
        made = self.call(np.array, listed, rank=rank + varies, like=like)
        self.variation.varying.update([made] if varies else [])
        return made

    def aligned(self, value: Value) -> Value:
        """An operand that broadcasts against those that vary."""
        value = self.array(value)
        if self.varies(value):
            self.rank(value)
        elif not walk.is_none(value) and (rank := self.rank(value)):
            require(not ranked(value)[0].optional)
            index = walk.pack(Const(...), NONE)
            return self.call(operator.getitem, value, index, rank=rank + 1, like=value)
        return value

    def lifted(self, value: Value, like: Value | None = None) -> Value:
        """A value with the batch axis, as a new array if it had none. A pack stays a pack."""
        if isinstance(value, Pack):
            return value.mapped(lambda item: self.lifted(item, like))
        if self.varies(value) or value is UNBOUND:
            return value
        lengths = [self.length(value, axis) for axis in range(ranked(value)[1])]
        is_zero = walk.constant(value) == (0,) or self.is_zeros(value)
        fill = [] if is_zero else [self.aligned(value)]
        return self.filled(np.zeros if is_zero else np.full, lengths, fill, like or value)

    def is_zeros(self, value: Value) -> bool:
        is_intact = self.variation.written.isdisjoint(walk.regions(value))
        return is_intact and bool(walk.origin(value, np.zeros, np.zeros_like))

    def filled(self, maker: Any, lengths: list[Value], fill: list[Value], like: Value) -> Var:
        dtype = np.dtype(self.dtype(like))
        is_implied = dtype.name == "float64" and all(self.dtype(each) == "float64" for each in fill)
        operands = *fill, *([] if is_implied else [Const(dtype.type)])
        shape = walk.pack(*lengths, self.count) if lengths else self.count
        made = self.call(maker, shape, *operands, rank=len(lengths) + 1, like=like)
        self.variation.varying.add(made)
        return made

    def length(self, array: Value, axis: int) -> Value:
        assert isinstance(array, Var)
        dim = array.shape[axis] if array.shape else None
        if dim and isinstance(dim.symbol, int):
            return Const(dim.symbol)
        length = self.define(syntax.dimension, (array, Const(axis)), t.INT)
        length.length_of = dim
        return length

    def lengths(self, shape: Value, rank: int) -> list[Value]:
        """The integers of a shape, however it is given."""
        if isinstance(shape, Pack):
            return list(shape.items)
        if isinstance(shape, Const) and isinstance(shape.value, tuple):
            return list(map(Const, shape.value))
        if (number := walk.numeric(shape)) and number.rank == 0:
            return [shape]
        places = (Const(place) for place in range(rank))
        effect = Effect.STATEFUL
        return [self.emit(operator.getitem, (shape, at), t.INT, effect=effect) for at in places]

    def lengths_like(self, like: Value) -> list[Value]:
        """The shape of the result, which is given as a shape or as a value that has it."""
        if walk.numeric(like):
            return [self.length(like, axis) for axis in range(self.rank(like))]
        require(isinstance(like, Pack) or isinstance(getattr(like, "type", None), t.TupleOf))
        return self.lengths(like, self.rank(self.op.result))
