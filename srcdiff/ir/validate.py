"""Check the invariants of the core. The tests run this on every function that is printed."""

from __future__ import annotations

from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Branch, Const, Function, Loop, Op, Var


def validate(function: Function) -> None:
    """Raise AssertionError unless each variable is defined once, and before it is read.

    A variable of a branch counts as defined after it: the backward pass reads such variables
    under the same condition.
    """
    seen = set(function.params)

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
                for operand in (*stmt.args, *stmt.kwargs.values()):
                    assert all(isinstance(leaf, (Var, Const)) for leaf in walk.leaves(operand))
            inside = set(visible) if isinstance(stmt, Loop) else visible
            define(walk.bound_inside(stmt), inside)
            for inner in walk.blocks(stmt):
                assert isinstance(stmt, (Branch, Loop))
                assert len(inner.yields) == len(stmt.results)
                check(inner, inside)
                require(walk.reads_at_end(stmt, inner), inside)
            define(walk.results(stmt), visible)

    outermost = set(function.params)
    check(function.block, outermost)
    require(walk.variables(*function.block.yields), outermost)
