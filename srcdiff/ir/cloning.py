"""Copy statements, with new variables for all that they define."""

from __future__ import annotations

from dataclasses import replace

from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Branch, Loop, Op, Recursion, Stmt, Value, Var


def clone(block: Block, mapping: dict[Var, Value]) -> Block:
    """`mapping` replaces what the block reads from outside, and gains the new variables."""
    fresh = {var: replace(var, origin=None) for var in walk.definitions(block.body)}
    mapping.update(fresh)

    def value(old: Value) -> Value:
        return walk.map_leaves(
            old, lambda leaf: mapping.get(leaf, leaf) if isinstance(leaf, Var) else leaf
        )

    def copy_block(old: Block) -> Block:
        return Block(list(map(copy, old.body)), list(map(value, old.yields)))

    def copy(old: Stmt) -> Stmt:
        if isinstance(old, Op):
            kwargs = {name: value(each) for name, each in old.kwargs.items()}
            op = replace(old, args=tuple(map(value, old.args)), kwargs=kwargs)
            op.result = old.result and value(old.result)
            for var in walk.results(op):
                var.origin = op
            return op
        results = [fresh[var] for var in walk.results(old)]
        if isinstance(old, Branch):
            sides, error = map(copy_block, walk.blocks(old)), old.error and fresh[old.error]
            branch = Branch(value(old.condition), next(sides), next(sides), results, error)
            return replace(branch, where=old.where, comment=old.comment)
        if isinstance(old, Recursion):
            params, inits = [fresh[var] for var in old.params], list(map(value, old.inits))
            made = Recursion(fresh[old.callee], copy_block(old.block), params, inits, results)
            return replace(made, where=old.where, comment=old.comment)
        assert isinstance(old, Loop)
        new = Loop(old.iterable and value(old.iterable), value(old.target), copy_block(old.block))
        new.params, new.inits = [fresh[var] for var in old.params], list(map(value, old.inits))
        new.results, new.stop, new.where = results, old.stop and value(old.stop), old.where
        return replace(new, comment=old.comment, over_items=old.over_items)

    return copy_block(block)
