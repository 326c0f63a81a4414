"""Which values need a derivative: those that depend on `wrt`, and that the result depends on.

A value that only steers a branch or fills a message gets none, so it can neither be refused nor
bring in a NaN. Whatever enters shared memory is taken to be needed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable

from srcdiff.analysis.activity import differentiated, is_active
from srcdiff.analysis.homes import Home, Homes
from srcdiff.analysis.lists import POP, entering
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Op, Role, Stmt, Value, Var
from srcdiff.rules.registry import Mode


class Usefulness:
    def __init__(self, block: Block, homes: Homes, mode: Mode, lists: Container[Var]) -> None:
        """`lists` have derivatives of their own, as numbers and arrays do."""
        #: For each statement, pairs of a result and a value that its derivative depends on.
        self.flows: dict[Stmt, list[tuple[Var | None, Var]]] = {}
        sources: dict[Var | None, list[Var]] = defaultdict(list)
        callees = {call: stmt for stmt in walk.recursions(block.body) for call in walk.calls(stmt)}
        for stmt in walk.statements(block.body):
            pairs = flows(stmt, mode)
            if isinstance(stmt, Op) and stmt in callees:
                pairs = zip(callees[stmt].params, stmt.args[1:], strict=True)
            self.flows[stmt] = [
                (result if result and (walk.numeric(result) or result in lists) else None, source)
                for result, value in pairs
                for source in walk.variables(value)
                if is_active(source) or source in lists
            ]
            for result, source in self.flows[stmt]:
                sources[result].append(source)
        every = walk.all_variables(block)
        pending = [*sources[None], *walk.variables(*block.yields)]
        pending += [var for var in every if homes.of(var) is not Home.VALUE]
        self.needed: set[Var] = set()
        while pending:
            var = pending.pop()
            if var not in self.needed and (is_active(var) or var in lists):
                self.needed.add(var)
                pending += sources[var]

    def reached(self, body: Iterable[Stmt]) -> list[Var]:
        """The variables whose adjoints the reversal of some statements may change."""
        pairs = (pair for stmt in walk.statements(body) for pair in self.flows.get(stmt, ()))
        found = (source for result, source in pairs if result is None or result in self.needed)
        return list(dict.fromkeys(found))


def flows(stmt: Stmt, mode: Mode) -> Iterable[tuple[Var | None, Value]]:
    if not isinstance(stmt, Op):
        return walk.edges(stmt)
    if stmt.role is Role.RULE:
        operands = differentiated(stmt, mode)
        return [(result, operand) for result in walk.results(stmt) for operand in operands]
    if stmt.role is Role.LIST:
        (target,) = walk.results(stmt) or walk.variables(stmt.args[0])
        found = [(target, value) for value in (stmt.args[0], *entering(stmt))]
        # Taking an item off changes the list's derivative, whether or not the item has one.
        return found + [(var, var) for var in walk.variables(stmt.args[0]) if stmt.function == POP]
    if stmt.role is Role.STORE:
        (target,) = walk.variables(stmt.args[0])
        return [(target, target), (target, stmt.args[2])]
    if stmt.role is Role.INSERTED:
        return [(None, stmt.args[1])]
    return [(None, stmt.args[0])] if stmt.role is Role.PUBLISH else []
