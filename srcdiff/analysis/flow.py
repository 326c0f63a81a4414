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
    """Values flow through branches, loops and memory, and the operations that `passes` accepts."""

    def __init__(self, block: Block, passes: Callable[[Op], bool]) -> None:
        self.after: dict[Hashable, list[Hashable]] = defaultdict(list)
        self.before: dict[Hashable, list[Hashable]] = defaultdict(list)
        for stmt in walk.statements(block.body):
            for result, value in walk.edges(stmt):
                self.link(walk.variables(value), [result])
            if isinstance(stmt, Loop):
                self.link(walk.variables(stmt.iterable), walk.variables(stmt.target))
            if isinstance(stmt, Op) and passes(stmt):
                self.link(walk.reads(stmt), outputs(stmt))
            if isinstance(stmt, Op) and stmt.role is Role.LOAD:
                self.link([CONTAINERS], walk.results(stmt))
        for var in (*walk.free_variables(block), *walk.definitions(block.body)):
            if walk.numeric(var):
                self.link([("memory", region) for region in walk.regions(var)], [var])

    def link(self, sources: Iterable[Hashable], targets: Sequence[Hashable]) -> None:
        for source in sources:
            self.after[source] += targets
            for target in targets:
                self.before[target].append(source)

    def targets(self, seeds: Iterable[Var]) -> set[Var]:
        """`seeds`, and all that they flow into."""
        return closure(self.after, seeds)

    def sources(self, seeds: Iterable[Var]) -> set[Var]:
        """`seeds`, and all that flows into them."""
        return closure(self.before, seeds)


def closure(links: dict[Hashable, list[Hashable]], seeds: Iterable[Var]) -> set[Var]:
    pending: list[Hashable] = list(seeds)
    found: set[Hashable] = set()
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += links.get(node, ())
    return {node for node in found if isinstance(node, Var)}


def outputs(op: Op) -> list[Hashable]:
    written: list[Hashable] = [("memory", region) for region in op.writes]
    edits = op.effect is Effect.VISIBLE and not (op.args and walk.numeric(op.args[0]))
    return [*walk.results(op), *written, *[CONTAINERS] * edits]
