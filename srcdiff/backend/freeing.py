"""Find where to `del` arrays that are no longer needed, so that peak memory stays low."""

from __future__ import annotations

from srcdiff.analysis import aliases
from srcdiff.backend.folding import leaves
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Branch, Function, Loop, Op, Stmt, Var

#: A `del` is written only once this many arrays are dead, so short functions get none.
WORTH_A_LINE = 4


def deletions(
    function: Function, folded: dict[Var, Op], names: dict[Var, str]
) -> dict[Stmt, list[str]]:
    """The names to delete before some of a function's outermost statements."""
    lines = [s for s in function.block.body if not (isinstance(s, Op) and s.result in folded)]
    last_mention: dict[str, int] = {}
    for position, line in enumerate(lines):
        for stmt in walk.statements([line]):
            ends = (var for inner in walk.blocks(stmt) for var in walk.reads_at_end(stmt, inner))
            mentioned = [*walk.reads(stmt), *ends, *walk.results(stmt), *walk.bound_inside(stmt)]
            last_mention |= {names[v]: position for v in leaves(mentioned, folded) if v in names}
    # Linters take a nested function's name for undefined if it is deleted anywhere.
    captured = walk.free_variables(Block([*walk.recursions(function.block.body)]))
    for var in leaves([*walk.variables(*function.block.yields), *captured], folded):
        last_mention[names[var]] = len(lines)
    last_allocation = max((i for i, line in enumerate(lines) if allocates(line)), default=0)
    found: dict[Stmt, list[str]] = {}
    holding: dict[str, bool] = {}
    uses = walk.count_uses(function.block)
    for position, line in enumerate(lines[: last_allocation + 1]):
        dead = [name for name in holding if last_mention[name] < position]
        if sum(holding[name] for name in dead) >= WORTH_A_LINE and allocates(line):
            found[line] = dead
            holding = {name: owns for name, owns in holding.items() if name not in dead}
        for var in line.params if isinstance(line, Loop) else walk.results(line):
            holding.pop(names.get(var, ""), None)
            is_named = not isinstance(line, Op) or line.result is var
            is_bound = is_named and (uses[var] or isinstance(line, (Branch, Loop)))
            if is_array(var) and var in names and is_bound:
                holding[names[var]] = is_bulky(var, line)
    return found


def is_array(var: Var) -> bool:
    number = walk.numeric(var)
    return bool(number and number.rank != 0)


def allocates(stmt: Stmt) -> bool:
    return any(is_array(var) for op in walk.operations([stmt]) for var in walk.results(op))


def is_bulky(var: Var, maker: Stmt) -> bool:
    """Whether an array is worth freeing. A view, a mask, or a single row or column is not."""
    number = walk.numeric(var)
    if isinstance(maker, Op) and aliases.is_view(maker, var):
        return False
    return bool(number and number.may_be_inexact) and not any(dim.unit for dim in var.shape or ())
