"""Which values may be computed from some others.

Order is ignored for memory: what is stored in an array or a container may reach every read of it.
So the answer errs towards "may".
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Effect, Loop, Op, Role, Var

#: Stands for the contents of all lists, dicts and objects.
CONTAINERS = "containers"


class Flow:
    """Values flow through branches, loops and memory, and from the operands that `passing` picks.

    That may also say True for all the operands, or False for none.
    """

    def __init__(self, block: Block, passing: Callable[[Op], bool | list[Var]]) -> None:
        self.after: dict[Hashable, list[Hashable]] = defaultdict(list)
        self.before: dict[Hashable, list[Hashable]] = defaultdict(list)
        for stmt in walk.statements(block.body):
            for result, value in walk.edges(stmt):
                self.link(walk.variables(value), [result])
            if isinstance(stmt, Loop):
                self.link(walk.variables(stmt.iterable), walk.variables(stmt.target))
            if isinstance(stmt, Op) and (picked := passing(stmt)):
                self.link(walk.reads(stmt) if picked is True else picked, outputs(stmt))
            if isinstance(stmt, Op) and stmt.role is Role.LOAD:
                self.link([CONTAINERS], walk.results(stmt))
        for var in walk.all_variables(block):
            if walk.numeric(var):
                self.link([("memory", region) for region in walk.regions(var)], [var])

    def link(self, sources: Iterable[Hashable], targets: Sequence[Hashable]) -> None:
        for source in sources:
            self.after[source] += targets
            for target in targets:
                self.before[target].append(source)

    def targets(self, seeds: Iterable[Var], admits: Callable[[Var], bool] = bool) -> set[Var]:
        """`seeds`, and all that they flow into by way of the variables that `admits` accepts."""
        return closure(self.after, seeds, admits)

    def sources(self, seeds: Iterable[Var]) -> set[Var]:
        """`seeds`, and all that flows into them."""
        return closure(self.before, seeds, bool)


def closure(
    links: dict[Hashable, list[Hashable]], seeds: Iterable[Var], admits: Callable[[Var], bool]
) -> set[Var]:
    pending: list[Hashable] = list(seeds)
    found: set[Hashable] = set()
    while pending:
        if (node := pending.pop()) not in found and (not isinstance(node, Var) or admits(node)):
            found.add(node)
            pending += links.get(node, ())
    return {node for node in found if isinstance(node, Var)}


def outputs(op: Op) -> list[Hashable]:
    written: list[Hashable] = [("memory", region) for region in op.writes]
    edits = op.effect is Effect.VISIBLE and not (op.args and walk.numeric(op.args[0]))
    return [*walk.results(op), *written, *[CONTAINERS] * edits]
