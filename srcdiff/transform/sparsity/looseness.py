"""Which shapes and integers of a function may depend on its floating values. Those are *loose*."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterable

import numpy as np

from srcdiff.analysis.flow import closure
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Branch, Effect, Loop, Method, Op, Role, Stmt, Value, Var
from srcdiff.ops import library, record_of
from srcdiff.transform.batching.index_rules import items_of
from srcdiff.transform.batching.looping import homes
from srcdiff.transform.batching.variation import Variation, contents, is_on_stack

#: What is asked of a variable: all of it, its shape, or where it is not zero. The shape of a
#: container is its length and the shapes of its items.
VALUE, SHAPE, ZEROS = "value", "shape", "zeros"
Fact = tuple[str, Var]


def is_discrete(value: Value) -> bool:
    return bool((number := walk.numeric(value)) and not number.may_be_inexact)


def is_floating(value: Value) -> bool:
    return bool((number := walk.numeric(value)) and number.kinds <= {"f", "c"})


def has_shape(value: Value) -> bool:
    return getattr(walk.numeric(value), "rank", None) != 0


def is_list(value: Value) -> bool:
    return getattr(getattr(value, "type", None), "cls", None) in (list, tuple)


def controls(stmt: Stmt) -> list[Fact]:
    """What decides which of a statement's blocks run, and how often."""
    if not isinstance(stmt, Loop):
        return facts(VALUE, walk.variables(stmt.condition if isinstance(stmt, Branch) else None))
    found = facts(VALUE, walk.variables(stmt.stop))
    if stmt.iterable:
        is_counted = isinstance(stmt.iterable, Var) and is_list(stmt.iterable)
        return found + facts(SHAPE if is_counted else VALUE, walk.variables(stmt.iterable))
    tests = [value for target, value in walk.edges(stmt) if target is stmt.target] or [stmt.target]
    return found + facts(VALUE, walk.variables(*tests[:2]))


def facts(kind: str, variables: Iterable[Var]) -> list[Fact]:
    return [(kind, var) for var in variables if kind == VALUE or has_shape(var)]


def steering(op: Op) -> list[Var]:
    """The operands whose values may decide the shape of the result."""
    results = walk.results(op)
    is_move = is_on_stack(op) or op.function in (syntax.identity, Method("pop"))
    if is_move or not any(map(has_shape, results)):
        return []
    if library.is_elementwise(op.function) and (op.function is not np.where or op.args[1:]):
        return []
    if record_of(op.function).shape == "reduced":
        return walk.variables(*op.args[1:], *op.kwargs.values())
    if op.function is operator.getitem and is_list(op.args[0]):
        return walk.variables(op.args[1])
    if op.function is operator.getitem and walk.numeric(op.args[0]):
        numbers = ((item, walk.numeric(item)) for item in items_of(op.args[1]))
        return walk.variables(*(x for x, n in numbers if not (n and n.kinds <= {"i", "u"})))
    is_known = op.generated or op.role is Role.RULE or record_of(op.function).shape is not None
    if not (is_known and all(map(is_floating, results))) or op.function is np.arange:
        return contents(op)
    return [x for x in contents(op) if not (is_floating(x) or isinstance(x.type, t.Foreign))]


def deciding_integers(block: Block, given: list[Var], varying: Variation) -> list[Var]:
    """The integers and masks that come in, apart from those that are only computed with."""
    earlier: dict[Hashable, list[Hashable]] = {}
    deciding: list[Var] = []
    for stmt in walk.statements(block.body):
        deciding += (var for _, var in controls(stmt))
        deciding += (var for _, value in walk.edges(stmt) for var in walk.variables(value))
        if isinstance(stmt, Op):
            is_structural = varying.touches(stmt) and not library.is_elementwise(stmt.function)
            is_stored = stmt.effect is Effect.VISIBLE
            deciding += walk.reads(stmt) if is_structural or is_stored else steering(stmt)
            earlier |= {var: list(walk.reads(stmt)) for var in walk.results(stmt)}
    found = closure(earlier, deciding, is_discrete)
    return [var for var in given if var in found]


class Looseness:
    """All about the `given` variables is loose, apart from what is `known`.

    The facts that are `settled` steer blocks, and are compared anyway before those run.
    """

    def __init__(
        self, block: Block, given: list[Var], known: set[Fact], settled: set[Fact]
    ) -> None:
        self.given, self.settled = set(given), settled
        self.links: dict[Hashable, list[Hashable]] = {}
        every = (*facts(VALUE, given), *facts(SHAPE, given))
        self.pending: list[Hashable] = [fact for fact in every if fact not in known]
        self.visit(block, [])
        for var in walk.all_variables(block):
            self.link([(VALUE, region) for region in walk.regions(var)], [(VALUE, var)])
            for home in homes([var]) if isinstance(var.type, t.Ref) else ():
                for kind in VALUE, SHAPE:
                    self.link([(kind, var), (kind, home)], [(kind, var), (kind, home)])
        self.loose: set[Hashable] = set()
        while self.pending:
            if (node := self.pending.pop()) not in self.loose:
                self.loose.add(node)
                self.pending += self.links.get(node, ())

    def __contains__(self, fact: Fact) -> bool:
        kind, var = fact
        return (SHAPE, var) in self.loose or (kind != SHAPE and (VALUE, var) in self.loose)

    def link(self, sources: Iterable[Hashable], targets: Iterable[Hashable]) -> None:
        targets = list(targets)
        for source in sources:
            self.links.setdefault(source, []).extend(targets)

    def visit(self, block: Block, control: list[Fact]) -> None:
        for stmt in block.body:
            if isinstance(stmt, Op):
                self.operation(stmt, control)
                continue
            own = [fact for fact in controls(stmt) if fact not in self.settled]
            pairs = [([target], walk.variables(value)) for target, value in walk.edges(stmt)]
            if isinstance(stmt, Loop) and stmt.iterable and (own or is_list(stmt.iterable)):
                pairs.append((walk.variables(stmt.target), walk.variables(stmt.iterable)))
            for targets, sources in pairs:
                for kind in VALUE, SHAPE:
                    self.link(own + facts(kind, sources), facts(kind, targets))
            if isinstance(stmt, Branch) and stmt.error:
                self.pending += facts(VALUE, stmt.results) + facts(SHAPE, stmt.results)
            for inner in walk.blocks(stmt):
                self.visit(inner, control + own)

    def operation(self, op: Op, control: list[Fact]) -> None:
        results = [var for var in walk.results(op) if var not in self.given]
        sizes = facts(SHAPE, walk.reads(op)) + facts(VALUE, steering(op))
        values = sizes + facts(VALUE, contents(op))
        self.link(values, facts(VALUE, results))
        self.link(sizes, facts(SHAPE, results))
        self.link(control + values, ((VALUE, region) for region in op.writes))
        if op.effect is Effect.VISIBLE and op.args and not walk.numeric(op.args[0]):
            edited = walk.variables(op.args[0])
            self.link(control + values, facts(VALUE, edited))
            self.link(control + sizes, facts(SHAPE, edited))
        is_own = op.function is syntax.identity or (op.args and is_list(op.args[0]))
        if op.effect is not Effect.PURE and not (op.generated or is_own):
            # It reads something that no operand stands for, such as an attribute.
            self.pending += facts(VALUE, results) + facts(SHAPE, results)
        elif is_on_stack(op):
            # A stack has several names, so all stacks count as one.
            for kind in VALUE, SHAPE:
                self.link(facts(kind, walk.variables(op.args[0])), [(kind, "stacks")])
                self.link([(kind, "stacks")], facts(kind, results))
