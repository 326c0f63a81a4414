"""Give each assignment of a variable a name of its own, so that each can have its own type.

Numba's pass for this goes through the whole function once for each variable, and a kernel has a few
for each loop. This one goes through it once. Where paths meet, each copies into a common name.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from numba.core import ir, ir_utils, postproc


def rename_assignments(function: Any) -> None:
    blocks, graph = function.blocks, function.variable_lifetime.cfg
    scope = blocks[graph.entry_point()].scope
    repeated = repeated_assignments(blocks)
    meetings = find_meetings(function, repeated)
    children = graph.dominator_tree()
    pending: list[tuple[int, dict[str, Any]]] = [(graph.entry_point(), {})]
    while pending:
        label, above = pending.pop()
        block, live = blocks[label], function.variable_lifetime.livemap[label]
        current = {name: above[name] for name in live & above.keys()} | meetings[label]
        for stmt in block.body:
            if isinstance(stmt, ir.Assign):
                stmt.value = ir_utils.visit_vars_inner(stmt.value, renamed, current)
                if (name := stmt.target.name) in repeated:
                    stmt.target = current[name] = scope.redefine(name, stmt.loc)
            else:
                ir_utils.visit_vars_stmt(stmt, renamed, current)
        block.body[-1:-1] = [
            ir.Assign(current[name], common, block.terminator.loc)
            for following in block.terminator.get_targets()
            for name, common in meetings[following].items()
            if current.get(name, common) is not common
        ]
        pending += [(child, current) for child in sorted(children[label])]
    function._definitions = ir_utils.build_definitions(blocks)
    function.variable_lifetime = postproc.VariableLifetime(blocks)


def renamed(var: Any, current: dict[str, Any]) -> Any:
    return current.get(var.name, var)


def repeated_assignments(blocks: dict[int, Any]) -> dict[str, list[int]]:
    """The block of each. Numba's own map of definitions leaves out those such as `x = f(x)`."""
    labels: dict[str, list[int]] = defaultdict(list)
    for label, block in blocks.items():
        for stmt in block.find_insts(ir.Assign):
            labels[stmt.target.name].append(label)
    return {name: found for name, found in labels.items() if found[1:]}


def find_meetings(function: Any, repeated: dict[str, list[int]]) -> dict[int, dict[str, Any]]:
    """For each block, the new name of each variable that may arrive from several assignments."""
    lifetime = function.variable_lifetime
    frontiers = lifetime.cfg.dominance_frontier()
    meetings: dict[int, dict[str, Any]] = defaultdict(dict)
    for name, labels in repeated.items():
        reached, pending = set[int](), list(labels)
        while pending:
            for label in frontiers[pending.pop()] - reached:
                reached.add(label)
                pending.append(label)
        for label in sorted(each for each in reached if name in lifetime.livemap[each]):
            block = function.blocks[label]
            meetings[label][name] = block.scope.redefine(name, block.loc)
    return meetings
