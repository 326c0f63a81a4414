"""Which variables differ from one member of a batch to the next."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import numpy as np

from srcdiff.analysis.flow import closure
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Block, Effect, Loop, Method, Op, Role, Value, Var
from srcdiff.ops import record_of
from srcdiff.runtime import arrays, heap, trees
from srcdiff.runtime.arguments import require_scalar
from srcdiff.runtime.numerics.networks import window_counts
from srcdiff.transform.reverse.saving import STACK

HEAP = t.Opaque(heap.Heap)
PUSH, POP = Method("push"), Method("pop")
#: The position of the operand that gives only a shape or a dtype.
MODELS: dict[object, int] = {
    **dict.fromkeys((arrays.unbroadcast, arrays.unreduce, arrays.astype, trees.cast_like), 1),
    **dict.fromkeys((np.full_like, require_scalar, window_counts), 0),
}


def measured(op: Op) -> range:
    """The positions of the operands whose contents an operation does not read."""
    if op.function is np.result_type:
        return range(len(op.args))
    if op.args and record_of(op.function).reads_only:
        return range(op.function is len or bool(walk.numeric(op.args[0])))
    if op.function is bool and op.args and isinstance(getattr(op.args[0], "type", None), t.Ref):
        return range(1)
    place = next((MODELS[each] for each in MODELS if op.function is each), len(op.args))
    return range(place, place + 1) if place < len(op.args) else range(0)


def contents(op: Op) -> list[Var]:
    """The operands whose contents an operation reads."""
    skipped = measured(op)
    read = (arg for place, arg in enumerate(op.args) if place not in skipped)
    return walk.variables(*read, *op.kwargs.values())


def is_on_stack(op: Op) -> bool:
    return bool(op.args) and getattr(op.args[0], "type", None) == STACK


def stacked(op: Op) -> list[Value]:
    """What an operation on a stack pushes or pops."""
    moved = op.args[1] if op.function == PUSH else op.result if op.function == POP else None
    return list(walk.leaves(moved))


class Variation:
    """All that the `sources` reach. An array or a list varies from its birth if it ever does.

    The places of a stack's tuples are told apart, since it holds values beside derivatives.
    """

    def __init__(self, block: Block, sources: Iterable[Var]) -> None:
        self.links: dict[Hashable, list[Hashable]] = {}
        self.twins: dict[Value, Value] = {}
        self.find_twins(block)
        for stmt in walk.statements(block.body):
            for target, value in walk.edges(stmt):
                self.link(walk.variables(value), [target])
                self.link([] if walk.numeric(value) else [target], walk.variables(value))
            if isinstance(stmt, Loop):
                self.link(walk.variables(stmt.iterable), walk.variables(stmt.target))
            elif isinstance(stmt, Op):
                self.operation(stmt)
        self.written = written = walk.written(block.body)
        for var in walk.all_variables(block):
            sites = var.type.sites if isinstance(var.type, t.Ref) else ()
            homes: list[Hashable] = [("site", site) for site in sites]
            homes += (("memory", each) for each in walk.regions(var) & written if walk.numeric(var))
            homes += [("memory", t.SHADOWS)] * (var.type == HEAP)
            self.link([var], homes)
            self.link(homes, [var])
        self.varying = closure(self.links, sources, bool)

    def __contains__(self, value: Value | None) -> bool:
        return not self.varying.isdisjoint(walk.variables(value))

    def touches(self, op: Op) -> bool:
        """Whether an operation reads or makes anything that varies."""
        return not self.varying.isdisjoint((*walk.reads(op), *walk.results(op)))

    def link(self, sources: Iterable[Hashable], targets: Iterable[Hashable]) -> None:
        targets = list(targets)
        for source in sources:
            self.links.setdefault(source, []).extend(targets)

    def operation(self, op: Op) -> None:
        if is_on_stack(op):
            for place, value in enumerate(stacked(op)):
                slot = [(self.original(op.args[0]), place)]
                self.link(walk.variables(value), slot)
                self.link(slot, walk.variables(value))
        elif op.role is not Role.RECURSIVE:
            edits = op.effect is Effect.VISIBLE and op.args and not walk.numeric(op.args[0])
            is_method = isinstance(op.function, Method) or op.result is None
            edited = walk.variables(op.args[0]) if edits and is_method else []
            memory = [("memory", region) for region in op.writes]
            self.link(contents(op), [*walk.results(op), *edited, *memory])

    def original(self, stack: Value) -> Value:
        while stack in self.twins:
            stack = self.twins[stack]
        return stack

    def find_twins(self, block: Block) -> None:
        """Note the variables for one stack: its copies, and what comes off another stack."""
        ops = [op for op in walk.operations(block.body) if is_on_stack(op)]
        pairs: list[tuple[Value, Value]] = [
            (op.result, op.args[0]) for op in ops if op.function not in (PUSH, POP) and op.result
        ]
        edges = (edge for stmt in walk.statements(block.body) for edge in walk.edges(stmt))
        pairs += (edge for edge in edges if edge[0].type == STACK and isinstance(edge[1], Var))
        while pairs:
            for one, other in pairs:
                if self.original(one) is not self.original(other):
                    self.twins[self.original(one)] = self.original(other)
            held: dict[Hashable, Value] = {}
            pairs = []
            for op in ops:
                for place, value in enumerate(stacked(op)):
                    if getattr(value, "type", None) == STACK:
                        first = held.setdefault((self.original(op.args[0]), place), value)
                        is_new = self.original(first) is not self.original(value)
                        pairs += [(first, value)] * is_new
