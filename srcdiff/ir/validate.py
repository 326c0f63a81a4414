"""Check the invariants of the core: before printing, and in the tests after every pass."""

from __future__ import annotations

from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Const, Loop, Op, Recursion, Repeated, Var


def validate(block: Block, params: list[Var] | None = None) -> None:
    """Raise AssertionError unless each variable is defined once, and before it is read.

    A variable of a branch counts as defined after it: the backward pass reads such variables
    under the same condition. Without `params` the function is unfinished. It may then read what
    no statement defines, and a loop's reversal may read the loop's own variables.
    """
    is_finished = params is not None
    if params is None:
        params = [var for var in walk.free_variables(block) if var.origin is None]
    seen = set(params)

    def define(new: list[Var], visible: set[Var]) -> None:
        assert seen.isdisjoint(new), f"defined twice: {new}"
        seen.update(new)
        visible.update(new)

    def require(used: list[Var], visible: set[Var]) -> None:
        assert visible.issuperset(used), f"undefined: {[v for v in used if v not in visible]}"

    def check(block: Block, visible: set[Var]) -> None:
        for stmt in block.body:
            require(walk.reads(stmt), visible)
            if isinstance(stmt, Op):
                leaves = walk.leaves(walk.pack(*stmt.args, *stmt.kwargs.values()))
                assert all(isinstance(leaf, (Var, Const)) for leaf in leaves), "not an operand"
            inside = set(visible) if isinstance(stmt, Repeated) else visible
            define(walk.bound_inside(stmt), inside)
            if isinstance(stmt, Repeated) and stmt.reverses and not is_finished:
                inside |= walk.definitions([stmt.reverses])
            if isinstance(stmt, Recursion):
                # The pairs are strict, so every call has the right number of operands and results.
                list(walk.edges(stmt))
            elif isinstance(stmt, Loop):
                assert len(stmt.params) == len(stmt.inits) == len(stmt.results), "wrong parameters"
                require(walk.variables(stmt.target), inside)
            for inner in walk.blocks(stmt):
                assert len(inner.yields) == len(walk.results(stmt)), "wrong number of yields"
                check(inner, inside)
                require(walk.reads_at_end(stmt, inner), inside)
            define(walk.results(stmt), visible)

    outermost = set(params)
    check(block, outermost)
    require(walk.variables(*block.yields), outermost)
