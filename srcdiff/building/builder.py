"""Append typed operations to the core."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar

from srcdiff.errors import Location, SrcdiffError
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import NOTHING, Args, Block, Const, Dim, Effect, Op, Pack, Role, Value, Var
from srcdiff.ir.types import Numeric, Regions, Type
from srcdiff.ops import shapes

NO_KEYWORDS: Mapping[str, Value] = {}


class Builder:
    """The caller gives each result's type, and the builder works out its symbolic shape."""

    #: Whether its operations are part of a derivative, rather than of the user's function.
    generated: ClassVar[bool] = False

    def __init__(self, sites: dict[Hashable, int]) -> None:
        """All the builders of one function share `sites`, so that no number is given twice."""
        self.sites = sites
        self.block = Block()
        self.where: Location | None = None
        #: How many blocks enclose the current one.
        self.depth = 0
        #: What is being worked on, such as an inlined call and a node in it, and a count within.
        self.position: tuple[Hashable, Hashable] = (None, None)
        self.ordinal = 0

    def site(self) -> int:
        """A new name for this place in the program, which is the same if it is emitted again."""
        self.ordinal += 1
        return self.number((self.position, self.ordinal))

    def number(self, key: Hashable) -> int:
        return self.sites.setdefault(key, len(self.sites))

    @contextmanager
    def at(self, scope: Hashable, node: Hashable = None) -> Iterator[None]:
        before = self.position, self.ordinal
        self.position, self.ordinal = (scope, node), 0
        try:
            yield
        finally:
            self.position, self.ordinal = before

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        before, self.block = self.block, block
        self.depth += 1
        try:
            yield block
        finally:
            self.block = before
            self.depth -= 1

    def variable(self, type_: Type, hint: str = "") -> Var:
        type_ = self.settle(type_)
        if isinstance(type_, Numeric) and type_.units:
            shape = tuple(shapes.ONE if unit else Dim(object(), unit) for unit in type_.units)
            return Var(replace(type_, units=()), hint, shape=shape)
        rank = type_.rank if isinstance(type_, Numeric) else None
        return Var(type_, hint, shape=None if rank is None else shapes.unknown(rank))

    def emit(
        self,
        function: Any,
        args: tuple[Value, ...],
        type_: Type | None = None,
        kwargs: Mapping[str, Value] = NO_KEYWORDS,
        *,
        effect: Effect = Effect.PURE,
        role: Role = Role.PLAIN,
        writes: Regions = t.NO_REGIONS,
        refusal: SrcdiffError | None = None,
    ) -> Value:
        """Add an operation whose result has this type, and return the result."""
        operands = tuple(map(self.operand, args))
        keywords = {name: self.operand(value) for name, value in kwargs.items()}
        op = Op(function, operands, keywords, None, effect, role, writes, refusal, where=self.where)
        self.block.body.append(op)
        op.generated = self.generated
        if type_ is None:
            return NOTHING
        op.result = self.result_of(op, type_)
        if isinstance(op.result, Var) and op.result.shape and not getattr(type_, "units", ()):
            op.result.shape = shapes.result_shape(op, len(op.result.shape))
        return walk.map_leaves(op.result, folded)

    def define(self, function: Any, args: Args, type_: Type, *rest: Any, **options: Any) -> Var:
        """`emit`, for an operation whose result is certainly one variable."""
        result = self.emit(function, args, type_, *rest, **options)
        assert isinstance(result, Var)
        return result

    def result_of(self, op: Op, type_: Type) -> Value:
        if isinstance(type_, t.TupleOf):
            return Pack(type_.cls, tuple(Builder.result_of(self, op, x) for x in type_.items))
        var = self.variable(type_)
        var.origin = op
        return var

    def fresh_array(self, type_: Numeric, *viewed: Value) -> Numeric:
        """The type of a new array, or of one that may also be a view of some others."""
        return replace(type_, regions=walk.regions(*viewed) | {self.site()})

    def operand(self, value: Value) -> Value:
        """The form in which a value stands in a statement."""
        return value

    def settle(self, type_: Type) -> Type:
        """A type, corrected by what is known of the whole program."""
        return type_


def folded(value: Value) -> Value:
    type_ = value.type if isinstance(value, Var) else None
    return Const(type_.value) if isinstance(type_, t.Known) else value
