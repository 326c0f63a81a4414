"""What an operation makes of arrays about which facts are known."""

from __future__ import annotations

import operator
from dataclasses import replace

import numpy as np

from srcdiff.analysis.activity import is_active
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Const, Effect, Method, Op, Pack, Role, Value, Var
from srcdiff.ops import spellings
from srcdiff.rules.registry import RULES, Mode, Template
from srcdiff.runtime import heap
from srcdiff.runtime.numerics.contractions import label_axes
from srcdiff.runtime.own_values import tied
from srcdiff.transform.expansion import may_be_complex
from srcdiff.transform.spectral import axes
from srcdiff.transform.spectral.axes import rank_of
from srcdiff.transform.spectral.decompositions import Decomposition
from srcdiff.transform.spectral.facts import (
    ONES,
    Diagonal,
    Fact,
    Formula,
    MatrixProduct,
    Terms,
    Vectors,
    Weights,
    operands,
)

COPIES = (np.copy, np.array, np.asarray, np.ascontiguousarray, Method("copy"), heap.distinct)
PRODUCTS = (operator.matmul, np.matmul, np.dot, np.linalg.matmul)
TIMES, OVER = spellings(operator.mul), spellings(operator.truediv)


class Operations:
    def __init__(self, order: int, block: Block) -> None:
        self.order, self.written = order, walk.written(block.body)
        self.stores = [op for op in walk.operations(block.body) if op.writes]
        self.facts: dict[Value, Fact] = {}
        self.products: dict[Op, MatrixProduct] = {}
        #: The determinants of orthogonal matrices, which only look active.
        self.signs: set[Op] = set()

    # What does not follow the matrix

    def is_orthogonal(self, value: Value) -> bool:
        made = self.products.get(value.origin) if isinstance(value, Var) and value.origin else None
        if made and self.written & walk.regions(value):
            return False
        sides = (made.left, made.right) if made else (self.facts.get(value),)
        return not may_be_complex(value) and all(
            isinstance(side, Vectors)
            and not (side.outer or side.picks or side.read)
            and all(self.is_steady(x) for x in self.factors(side))
            for side in sides
        )

    def factors(self, side: Vectors) -> list[Value]:
        """The operands of the weights, apart from vectors whose flips are read."""
        found = operands(side.weights, set())
        return [x for x in found if not isinstance(self.facts.get(x), Vectors)]

    def is_steady(self, value: Value, depth: int = 8) -> bool:
        """Whether a value has derivative zero, being made of constants and signs."""
        for var in filter(is_active, walk.variables(value)):
            op = var.origin
            if not (op and depth and op.effect is Effect.PURE):
                return False
            sources = [] if op in self.signs else walk.reads(op)
            for store in self.stores:
                if store.writes & walk.regions(var):
                    sources += walk.variables(store.args[2] if store.role is Role.STORE else var)
            if not all(self.is_steady(source, depth - 1) for source in sources):
                return False
        return all(map(walk.numeric, walk.leaves(value)))

    def is_shared(self, value: Value, axis: int) -> bool:
        """Whether an operand leaves it one function for all the values, as the matrix changes."""
        return value not in self.facts and (axes.is_unit(value, axis) or self.is_steady(value))

    # Operations

    def result(self, op: Op) -> Fact | MatrixProduct | None:
        function, args = op.function, op.args
        if function is tied:
            return self.facts.get(args[1])
        if function is np.einsum:
            return None if op.kwargs.keys() - {"optimize"} else self.contraction(op)
        first = self.facts.get(args[0]) if args else None
        if any(isinstance(self.facts.get(x), Terms) for x in args):
            return None if op.kwargs else self.of_terms(op)
        if first and (index := axes.index_of(op)):
            return self.indexed(op, first, index)
        if isinstance(first, Weights) and function in (np.sum, np.mean) and self.order > 1:
            return trace(op, first)
        if op.kwargs:
            return None
        is_copy = function in COPIES or (function is np.real and not may_be_complex(*args))
        if is_copy and len(args) == 1:
            return first
        if function in PRODUCTS and len(args) == 2:
            is_stacked = max(rank_of(x) or 0 for x in args) > 2
            return None if function is np.dot and is_stacked else self.matrix_product(*args)
        if any(isinstance(self.facts.get(x), Vectors) for x in args):
            return self.of_vectors(op)
        if isinstance(first, Diagonal):
            return of_diagonal(op, first)
        if function in TIMES and (diagonal := self.times_identity(*args)):
            return diagonal
        if isinstance(first, Weights) and function is np.diag and self.is_diag(op):
            return Diagonal(first)
        rule = RULES.rule(function, Mode.FORWARD)
        is_built_in = (function, Mode.FORWARD) not in RULES.user_defined
        is_elementwise = isinstance(rule, Template) and rule.elementwise and is_built_in
        return self.combined(function, args) if is_elementwise else None

    def times_identity(self, *args: Value) -> Diagonal | None:
        for value, other in args, args[::-1]:
            fact, maker = self.facts.get(value), walk.origin(other)
            is_identity = maker and maker.function in (np.eye, np.identity) and len(maker.args) == 1
            if not (maker and is_identity and isinstance(fact, Weights)):
                continue
            if maker.kwargs.keys() <= {"dtype"} and not self.written & walk.regions(other):
                return Diagonal(weights) if (weights := on_last_axis(value, fact)) else None
        return None

    def of_terms(self, op: Op) -> Terms | MatrixProduct | None:
        """An operation that weighs the terms of a quadratic form, or adds them up."""
        position = int(not isinstance(self.facts.get(op.args[0]), Terms))
        terms = self.facts.get(op.args[position])
        if not isinstance(terms, Terms):
            return None
        if op.function is np.sum and len(op.args) == 1:
            return paired(terms.left, terms.right)
        if op.function in PRODUCTS and rank_of(op.result) == 0:
            factor = self.factor(op.args[1 - position], terms.left, False)
            return paired(terms.left.times(factor), terms.right) if factor else None
        left = self.scaled(op, position, terms.left)
        return replace(terms, left=left) if left else None

    def is_diag(self, op: Op) -> bool:
        return len(op.args) == 1 and not op.kwargs and rank_of(op.args[0]) == 1

    def combined(self, function: object, args: tuple[Value, ...]) -> Weights | None:
        parts = {x: fact for x in args if isinstance(fact := self.facts.get(x), Weights)}
        first = next(iter(parts.values()), None)
        if first is None or not all(
            is_aligned(parts[x], first)
            if x in parts
            else walk.is_none(x) or self.is_shared(x, first.axis)
            for x in args
        ):
            return None
        formula = Formula(function, tuple(parts[x].formula if x in parts else x for x in args))
        picks = {walk.fingerprint(walk.pack(*p)): p for each in parts.values() for p in each.picks}
        return replace(first, formula=formula, picks=tuple(picks.values()))

    def indexed(self, op: Op, fact: Fact, index: Value) -> Fact | None:
        if not isinstance(fact, (Weights, Vectors)):
            return None
        rank = rank_of(op.args[0]) or 0
        if isinstance(fact, Vectors) and (rank, rank_of(op.result)) == (2, 1) and not fact.outer:
            return one_row(fact, index)
        if not (found := axes.along(index, rank, fact.axis)):
            return None
        item, (axis, *new) = found
        is_slice = isinstance(item, Pack) and item.cls is slice
        if rank_of(op.result) != rank + len(new) or not (is_slice or rank_of(item) != 0):
            return None
        if isinstance(fact, Vectors):
            return None if new else fact if axes.is_every(item) else fact.picked(item)
        if new and (fact.is_padded or sorted([axis, *new]) != [-2, -1]):
            return None
        picks = fact.picks if axes.is_every(item) else tuple((*p, item) for p in fact.picks)
        formula = Formula(operator.getitem, (fact.formula, index))
        return Weights(formula, fact.source, axis, picks, fact.is_padded or bool(new))

    def of_vectors(self, op: Op) -> Vectors | Terms | None:
        """An operation that transposes, conjugates, scales, or multiplies two sets of entries."""
        position = int(not isinstance(self.facts.get(op.args[0]), Vectors))
        fact, function = self.facts.get(op.args[position]), op.function
        if not isinstance(fact, Vectors):
            return None
        if axes.swaps_last_two(op):
            return replace(fact, axis=-3 - fact.axis)
        if function is np.linalg.inv and fact.is_plain:
            return replace(fact.conjugated(), axis=-3 - fact.axis)
        if function is np.conj:
            return fact.conjugated()
        if function is operator.neg:
            return fact.times(Weights(Const(-1.0)))
        is_square = function is operator.pow and walk.constant(op.args[1]) == (2,)
        other = fact if is_square or function is np.square else self.facts.get(op.args[-1])
        if isinstance(other, Vectors) and not position and rank_of(op.result) == 1:
            is_product = is_square or function in (*TIMES, np.square)
            return Terms(fact, other) if is_product else None
        return self.scaled(op, position, fact)

    def scaled(self, op: Op, position: int, fact: Vectors) -> Vectors | None:
        function = op.function
        if function not in (TIMES if position else TIMES + OVER):
            return None
        is_matrix = rank_of(op.args[position]) != 1
        factor = self.factor(op.args[1 - position], fact, is_matrix)
        if factor and function in OVER:
            inverse = Formula(operator.truediv, (Const(1.0), factor.formula))
            factor = replace(factor, formula=inverse)
        return fact.times(factor) if factor else None

    def factor(self, value: Value, vectors: Vectors, is_matrix: bool) -> Weights | None:
        """An operand as one weight for each vector, on the last axis."""
        fact, rank, axis = self.facts.get(value), rank_of(value), vectors.axis
        if fact is None and self.is_shared(value, axis):
            fact = Weights(value, axis=axis, is_padded=True)
        if not isinstance(fact, Weights) or rank is None or fact.axis != axis:
            return None
        if not (belongs(fact, vectors) and (fact.is_padded or not is_matrix or not is_stack(fact))):
            return None
        return on_last_axis(value, fact) if is_matrix or rank < 2 else None

    def matrix_product(self, a: Value, b: Value) -> Vectors | MatrixProduct | None:
        left, right = self.facts.get(a), self.facts.get(b)
        if not (rank_of(a) and rank_of(b)):
            return None
        # Whether the product sums over the values, for each operand.
        inner = (
            isinstance(left, Vectors) and left.axis == -1,
            isinstance(right, Vectors) and (right.axis == -2 or rank_of(b) == 1),
        )
        if isinstance(left, Vectors) and isinstance(right, Vectors) and all(inner):
            return paired(left, right)
        for fact, other, is_inner, is_left in (
            (left, b, inner[0], True),
            (right, a, inner[1], False),
        ):
            if isinstance(fact, Vectors) and is_inner:
                return self.through_diagonal(fact, other)
            if isinstance(fact, Vectors) and not fact.outer:
                if rank_of(other) != 1:
                    outer = Formula(np.matrix_transpose, (other,)) if is_left else other
                    return replace(fact, outer=outer)
                if max(rank_of(a) or 0, rank_of(b) or 0) == 2:
                    return replace(fact, outer=other, axis=-1)
        return None

    def through_diagonal(self, vectors: Vectors, matrix: Value) -> Vectors | None:
        fact = self.facts.get(matrix)
        if isinstance(fact, Diagonal):
            return vectors.times(fact.weights) if belongs(fact.weights, vectors) else None
        if fact or rank_of(matrix) == 1 or not self.is_steady(matrix):
            return None
        diagonal = Formula(np.diagonal, (matrix, Const(0), Const(-2), Const(-1)))
        return replace(vectors.times(Weights(diagonal)), diagonals=(*vectors.diagonals, matrix))

    def contraction(self, op: Op) -> MatrixProduct | None:
        """An `einsum` of two sets of vectors and any weights, over the values alone."""
        subscripts, *arrays = op.args
        ranks = tuple(rank_of(x) or 0 for x in arrays)
        if not (isinstance(subscripts, Const) and isinstance(subscripts.value, str) and all(ranks)):
            return None
        try:
            terms, output = label_axes(subscripts.value, ranks)
        except ValueError:
            return None
        stack, rows = output[:-2], output[-2:]
        sides: dict[str, Vectors] = {}
        factors, summed = [], set()
        for array, term in zip(arrays, terms, strict=True):
            fact = self.facts.get(array) or (Weights(array) if self.is_shared(array, -1) else None)
            if isinstance(fact, Vectors) and len(term) > 1 and stack.endswith(term[:-2]):
                sides[term[-3 - fact.axis]] = fact
                summed.add(term[fact.axis])
            elif (
                isinstance(fact, Weights)
                and fact.axis == -1
                and not fact.is_padded
                and stack.endswith(term[:-1])
            ):
                factors.append(fact)
                summed.add(term[-1])
            else:
                return None
        if len(arrays) - len(factors) != 2 or sorted(sides) != sorted(rows) or len(rows) != 2:
            return None
        left, right = sides[rows[0]], sides[rows[1]]
        if len(summed) != 1 or summed & set(output) or not all(belongs(f, left) for f in factors):
            return None
        for each in factors:
            left = left.times(each)
        return paired(left, right)


def on_last_axis(value: Value, weights: Weights) -> Weights | None:
    """Weights that scale the rows or the columns of a matrix, without their axis of length 1."""
    if (rank_of(value) or 0) < 2:
        return weights if weights.axis == -1 or axes.is_unit(value, -1) else None
    if not axes.is_unit(value, -3 - weights.axis) or (is_stack(weights) and not weights.is_padded):
        return None
    index = walk.literal((..., 0, slice(None)) if weights.axis == -1 else (..., 0))
    return replace(weights, formula=Formula(operator.getitem, (weights.formula, index)))


def one_row(vectors: Vectors, index: Value) -> Vectors | None:
    """One entry of each vector, as the product with a row of the identity."""
    found = axes.along(index, 2, -3 - vectors.axis)
    if not (found and rank_of(found[0]) == 0):
        return None
    shape = Formula(np.shape, (vectors.source.matrix,))
    identity = Formula(np.eye, (Formula(operator.getitem, (shape, Const(int(vectors.sign < 0)))),))
    return replace(vectors, axis=-1, outer=Formula(operator.getitem, (identity, found[0])))


def of_diagonal(op: Op, diagonal: Diagonal) -> Diagonal | None:
    """An inverse, or a power that leaves the zeros as they are."""
    exponent = walk.constant(op.args[1]) if op.function is operator.pow else None
    is_power = exponent and isinstance(exponent[0], (int, float)) and exponent[0] > 0
    if not (is_power or op.function in (np.linalg.inv, np.sqrt)):
        return None
    function = np.reciprocal if op.function is np.linalg.inv else op.function
    formula = Formula(function, (diagonal.weights.formula, *op.args[1:]))
    return Diagonal(replace(diagonal.weights, formula=formula))


def trace(op: Op, weights: Weights) -> MatrixProduct | None:
    """A sum of weights. Its first derivative needs no vectors, but the next ones do."""
    source, given = weights.source, (*op.args[1:], *op.kwargs.values())
    is_last = len(given) == 1 and "keepdims" not in op.kwargs and walk.constant(given[0]) == (-1,)
    is_over_values = is_last or (not given and rank_of(op.args[0]) == 1)
    is_along_rows = weights.axis == -1 and not weights.is_padded
    if not (source and source.vectors and is_over_values and is_along_rows):
        return None
    if op.function is np.mean:
        count = Formula(len, (Formula(ONES, (Const(0), *weights.picks[0])),))
        weights = replace(weights, formula=Formula(operator.truediv, (weights.formula, count)))
    vectors = Vectors(source, 1, -1, False, weights.picks[0])
    return MatrixProduct(vectors.times(weights), vectors.conjugated(), is_trace=True)


def is_stack(weights: Weights) -> bool:
    return bool(weights.source and rank_of(weights.source.values) != 1)


def have_same_values(first: Decomposition | None, second: Decomposition | None) -> bool:
    return bool(first and second and first.matrix is second.matrix and first.kind == second.kind)


def is_aligned(first: Weights, second: Weights) -> bool:
    is_alike = first.is_padded == second.is_padded or not is_stack(first)
    return have_same_values(first.source, second.source) and first.axis == second.axis and is_alike


def belongs(weights: Weights, vectors: Vectors) -> bool:
    return weights.source is None or have_same_values(weights.source, vectors.source)


def paired(left: Vectors, right: Vectors) -> MatrixProduct | None:
    is_paired = left.is_conjugated != right.is_conjugated or not may_be_complex(left.source.matrix)
    return MatrixProduct(left, right) if left.source is right.source and is_paired else None
