"""Find the products of vectors and weights that are functions of a matrix, however spelled.

Each operation on arrays with known facts may give a fact about its result. A fact lasts until
something that it describes, or that it would read, is written.
"""

from __future__ import annotations

import operator
from dataclasses import replace

import numpy as np

from srcdiff.composites.spectral import overwritten, placed
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Branch, Const, Op, Repeated, Role, Value, Var
from srcdiff.rules.registry import RULES, Mode
from srcdiff.runtime.numerics import repeats
from srcdiff.runtime.own_values import tied
from srcdiff.transform.common import is_whole
from srcdiff.transform.expansion import may_be_complex
from srcdiff.transform.spectral import axes
from srcdiff.transform.spectral.axes import rank_of
from srcdiff.transform.spectral.decompositions import decomposition
from srcdiff.transform.spectral.facts import (
    AS_MADE,
    ONES,
    VALUES,
    Diagonal,
    Fact,
    Formula,
    MatrixProduct,
    Vectors,
    Weights,
    operands,
)
from srcdiff.transform.spectral.operations import COPIES, TIMES, Operations, is_aligned


class Recognition(Operations):
    def __init__(self, mode: Mode, order: int, block: Block) -> None:
        super().__init__(order, block)
        self.mode, self.current = mode, block
        self.run(block)

    def run(self, block: Block) -> None:
        for stmt in block.body:
            self.current = block
            if isinstance(stmt, Op):
                self.operation(stmt)
                continue
            if isinstance(stmt, Repeated) and self.facts and walk.written([stmt]):
                # A trip may rely only on what the one before it leaves true.
                self.through(stmt.block)
            before, kept, yielded = self.facts, [], []
            for inner in walk.blocks(stmt):
                self.facts = before
                yielded.append(self.through(inner))
                kept.append(self.facts)
            self.facts = {var: fact for var, fact in kept[0].items() if var in kept[-1]}
            if isinstance(stmt, Branch) and not stmt.error:
                for var, *sides in zip(stmt.results, *yielded, strict=True):
                    if any(sides) and (fact := chosen(stmt, *sides)) and rank_of(var):
                        self.facts[var] = fact

    def through(self, block: Block) -> list[Fact | None]:
        """Keep the facts that a block leaves true, and return those about its yields."""
        before, self.facts = self.facts, dict(self.facts)
        self.run(block)
        yielded = [self.facts.get(value) for value in block.yields]
        self.facts = {var: fact for var, fact in before.items() if self.facts.get(var) is fact}
        return yielded

    def operation(self, op: Op) -> None:
        self.products.pop(op, None)
        self.signs.discard(op)
        if op.writes:
            self.store(op)
        elif (source := decomposition(op)) and source.kind and rank_of(source.values):
            self.facts[source.values] = Weights(Formula(VALUES), source, picks=((),))
            for var, sign in zip(source.vectors, (1, -1), strict=False):
                self.define(var, Vectors(source, sign, source.axis_of(var), sign < 0), True)
        elif op.role is Role.RULE and isinstance(op.result, Var) and rank_of(op.result) is not None:
            if op.function is np.linalg.det and self.is_orthogonal(op.args[0]):
                self.signs.add(op)
            elif op.function is np.diag and self.is_steady(op.args[0]) and self.is_diag(op):
                self.facts[op.result] = Diagonal(Weights(op.args[0]))
            elif not self.facts.keys().isdisjoint(walk.reads(op)) and not op.refusal:
                found = None if (op.function, self.mode) in RULES.user_defined else self.result(op)
                if isinstance(found, MatrixProduct):
                    self.products[op] = found
                elif found:
                    self.define(op.result, found, op.function in (*COPIES, tied))

    def define(self, var: Var, fact: Fact, is_new: bool) -> None:
        stores = (op for op in self.stores if op.writes & walk.regions(var))
        is_flipped = any(op.role is Role.STORE and not is_whole(op.args[1]) for op in stores)
        if is_new and isinstance(fact, Vectors) and fact.is_plain and is_flipped:
            # Flips of sign are common, often under a test. Their outcome can be read off later.
            before = Formula(AS_MADE, (var,))
            weights = Formula(repeats.column_scales, (var, before, Const(fact.axis)))
            fact = replace(fact, weights=weights)
        self.facts[var] = fact

    # Writes

    def store(self, op: Op) -> None:
        fact, is_flip = None, False
        if op.role is Role.STORE and op.args[0] in self.facts:
            is_flip = self.is_flip(op)
        if op.role is Role.STORE:
            fact = self.stored(op)

        def survives(var: Value, each: Fact) -> bool:
            if op.writes & walk.regions(var):
                return is_flip and isinstance(each, Vectors) and self.reads_flips(each, op.writes)
            return op.writes.isdisjoint(walk.regions(*operands(each, set())))

        self.facts = {var: each for var, each in self.facts.items() if survives(var, each)}
        if fact and op.writes.isdisjoint(walk.regions(*operands(fact, set()))):
            self.facts[op.args[0]] = fact

    def reads_flips(self, fact: Vectors, regions: t.Regions) -> bool:
        return not regions.isdisjoint(walk.regions(*operands(fact.weights, set())))

    def is_flip(self, op: Op) -> bool:
        """Whether a store multiplies whole vectors by a constant."""
        target, index, value = op.args
        fact, rank = self.facts[target], rank_of(target) or 0
        scaling = walk.origin(value)
        if not (isinstance(fact, Vectors) and scaling and op.function is operator.setitem):
            return False
        found = axes.along(index, rank, fact.axis)
        if scaling.function not in (*TIMES, operator.neg) or not found:
            return False
        moving = [x for x in scaling.args if isinstance(x, Var) and not self.is_steady(x)]
        if len(moving) != 1 or self.written & walk.regions(value):
            return False
        piece, others = moving[0], [x for x in scaling.args if x is not moving[0]]
        if piece is target:
            return is_whole(index) and all(axes.is_unit(x, -3 - fact.axis) for x in others)
        load = piece.origin
        is_same = load and load.function is operator.getitem and load.args[0] is target
        # One vector from each matrix of a stack may have a factor for each matrix.
        is_scalar = rank_of(found[0]) == 0
        is_even = all(axes.is_unit(x, -1) if is_scalar else not rank_of(x) for x in others)
        return bool(load and is_same and walk.same(load.args[1], index) and is_even)

    def stored(self, op: Op) -> Fact | None:
        """The fact about an array after a store to it."""
        target, index, value = op.args
        fact, new = self.facts.get(target), self.facts.get(value)
        if may_be_complex(value) and not may_be_complex(target):
            return None
        if op.function is operator.setitem and is_whole(index):
            return new if fact and rank_of(value) == rank_of(target) else None
        if op.function is operator.setitem and isinstance(new, Weights) and rank_of(target) == 1:
            return self.filled(op, fact, new)
        if not isinstance(fact, Weights):
            return None
        if op.function in syntax.AS_OPERATOR and is_whole(index):
            return self.combined(syntax.AS_OPERATOR[op.function], (target, value))
        if op.function is operator.setitem and rank_of(value) == 0:
            return replace(fact, formula=Formula(overwritten, (fact.formula, index, value)))
        return None

    def filled(self, op: Op, old: Fact | None, new: Weights) -> Weights | None:
        """The fact after a store such as `g[kept] = 1 / w[kept]`."""
        target, index, value = op.args
        if not old and (maker := walk.origin(target, np.zeros, np.zeros_like)):
            is_only = sum(bool(each.writes & op.writes) for each in self.stores) == 1
            # A store in a loop might meet what an earlier trip has left.
            is_new = is_only and maker in self.current.body
            old = replace(new, formula=Const(0.0), picks=(new.picks[0][:-1],)) if is_new else None
        if not (isinstance(old, Weights) and is_aligned(old, new) and rank_of(value) == 1):
            return None
        chains = (*new.picks, *((*picks, index) for picks in old.picks))
        if len({walk.fingerprint(walk.pack(*picks)) for picks in chains}) > 1:
            return None
        length = Formula(ONES, (Const(0), *old.picks[0]))
        return replace(old, formula=Formula(placed, (old.formula, index, new.formula, length)))


def chosen(branch: Branch, then: Fact | None, otherwise: Fact | None) -> Weights | None:
    """The weights that a branch gives, if both of its sides could be computed again after it."""
    if not (isinstance(then, Weights) and isinstance(otherwise, Weights)):
        return None
    formula = Formula(np.where, (branch.condition, then.formula, otherwise.formula))
    merged = replace(then, formula=formula, picks=then.picks + otherwise.picks)
    read = walk.variables(*operands((merged, otherwise), set()))
    inside = walk.definitions([branch])
    sources = (each.source.values for each in (then, otherwise) if each.source)
    is_outside = inside.isdisjoint((*read, *sources))
    is_intact = walk.written([branch]).isdisjoint(walk.regions(*read))
    is_flag = rank_of(branch.condition) == 0
    return merged if is_aligned(then, otherwise) and is_outside and is_intact and is_flag else None
