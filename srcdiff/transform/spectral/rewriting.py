"""Follow each recognised product with a branch, which takes a second form if values are close.

The user's own operations stay, and give the value on both sides.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from srcdiff.adjoints.linalg import from_triangle
from srcdiff.analysis.activity import activate, is_active
from srcdiff.building.emitter import Emitter
from srcdiff.composites import spectral as forms
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import FALSE, NOTHING, TRUE, Block, Branch, Const, Op, Role, Value, Var
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.numerics import repeats
from srcdiff.runtime.numerics.matrix_functions import with_change
from srcdiff.runtime.own_values import tied
from srcdiff.transform.spectral.axes import rank_of
from srcdiff.transform.spectral.decompositions import Decomposition
from srcdiff.transform.spectral.editing import Edits
from srcdiff.transform.spectral.facts import (
    AS_MADE,
    ONES,
    VALUES,
    Formula,
    MatrixProduct,
    Picks,
    operands,
    product_of,
)
from srcdiff.transform.spectral.recognition import Recognition
from srcdiff.transform.spectral.tables import NoSlope, Slopes


class Rewriting:
    def __init__(self, ctx: Emitter, block: Block, found: Recognition, order: int) -> None:
        self.ctx, self.block, self.found, self.order = ctx, block, found, order
        self.edits = Edits(ctx)
        #: The products that have a second form.
        self.originals: list[Op] = []
        #: For each decomposition, whether closeness alone decides the form of all its products.
        self.is_unconditional: dict[Decomposition, bool] = {}
        self.closeness: dict[Decomposition, Value] = {}
        self.copies: dict[Var, Value] = {}

    def run(self) -> list[Op]:
        joins = []
        for op in self.found.signs:
            with self.edits.before(op):
                op.args, op.role = (self.ctx.apply(stop_gradient, op.args[0]),), Role.PLAIN
        for op, product in self.found.products.items():
            with suppress(NoSlope), self.edits.after(op):
                joins.append(self.add_form(op, product))
        self.edits.apply(self.block)
        return joins

    def add_form(self, op: Op, product: MatrixProduct) -> Op:
        ctx, source, result = self.ctx, product.left.source, op.result
        assert isinstance(result, Var)
        form = SecondForm(self, product)
        tests = form.tests()
        if source not in self.closeness:
            with self.edits.after(source.op):
                self.closeness[source] = self.are_close(source, source.values)
        is_close = self.closeness[source]
        if tests:
            with ctx.inside(Block()) as tested:
                tested.yields = [reduce(partial(ctx.apply, operator.and_), (x() for x in tests))]
            both = Var(t.BOOL, "has_repeats", named=True)
            branch = Branch(is_close, tested, Block([], [FALSE]), [both], where=op.where)
            ctx.block.body.append(branch)
            is_close = both
        own = replace(result)
        with ctx.inside(Block()) as careful:
            careful.yields = [joined := form.emit(own)]
        ctx.block.body.append(Branch(is_close, careful, Block([], [own]), [result], where=op.where))
        op.result, result.origin = own, None
        self.originals.append(op)
        self.is_unconditional[source] = self.is_unconditional.get(source, True) and not tests
        assert joined.origin
        return joined.origin

    def are_close(self, source: Decomposition, values: Value) -> Value:
        with_zero = [TRUE] * (source.kind == "singular")
        found = self.ctx.emit(repeats.are_close, (values, Const(self.order), *with_zero), t.BOOL)
        walk.variables(found)[0].hint = "has_repeats"
        return found

    def as_made(self, var: Var) -> Value:
        """A variable, or a copy from before anything wrote to it."""
        if var not in self.copies and var.origin and self.found.written & walk.regions(var):
            with self.edits.after(var.origin):
                self.copies[var] = self.held(var)
        return self.copies.get(var, var)

    def held(self, value: Value) -> Value:
        number = walk.numeric(value)
        assert number and isinstance(value, Var)
        type_ = replace(number, regions=frozenset({self.ctx.site()}), active=False)
        copy = self.ctx.define(repeats.held, (value, Const(self.order - 1)), type_)
        copy.shape, copy.hint = value.shape, f"held_{value.hint}"
        return copy

    def hold_factors(self, is_used: Callable[[Var], bool]) -> None:
        """Cut off a decomposition whenever the second forms are all that follow it.

        Otherwise its rule still runs, on zeros, and the next order multiplies those by NaN.
        """
        for source, is_unconditional in self.is_unconditional.items():
            op, results = source.op, walk.results(source.op)
            if not is_unconditional or any(map(is_used, results)) or not op.result:
                continue
            own = {var: replace(var, named=False) for var in results}
            op.result = walk.replaced(op.result, own)
            with self.edits.after(op):
                is_close = self.are_close(source, own[source.values])
                with self.ctx.inside(Block()) as cut:
                    cut.yields = [self.held(var) for var in own.values()]
                for var, copy in zip(results, walk.variables(*cut.yields), strict=True):
                    var.origin, copy.type = None, var.type
                branch = Branch(is_close, cut, Block([], [*own.values()]), results, where=op.where)
                self.ctx.block.body.append(branch)
        self.edits.apply(self.block)


class SecondForm:
    def __init__(self, rewriting: Rewriting, product: MatrixProduct) -> None:
        self.rewriting, self.ctx, self.source = rewriting, rewriting.ctx, product.left.source
        # A form has its conjugates on the right, so the other way round is its transpose.
        self.is_transposed = product.left.is_conjugated and not product.right.is_conjugated
        sides = product.left, product.right
        self.left, self.right = sides[::-1] if self.is_transposed else sides
        self.is_trace = product.is_trace
        #: A projector may take in the extra vectors of a full SVD, as 1 less that on the others.
        weighted = (x.weights or any(map(is_active, operands(x.outer, set()))) for x in sides)
        is_one_sided = self.source.kind == "singular" and self.left.sign == self.right.sign
        self.is_complemented = is_one_sided and not any(weighted)
        self.made: dict[Formula, Value] = {}
        self.values: Value = self.source.values

    def positions(self, sign: int, picks: Picks) -> Value:
        """Which vectors some picks leave on one side, or which values for a `sign` of 0."""
        var = self.source.vectors[sign < 0] if sign else self.source.values
        axis = (rank_of(var) or 0) + self.source.axis_of(var)
        found = self.ctx.apply(np.arange, self.ctx.dimension(var, axis))
        return reduce(partial(self.ctx.apply, operator.getitem), picks, found)

    def tests(self) -> list[Callable[[], Value]]:
        """Code for what only a run can tell about whether this is a function of the matrix."""
        sides, ctx = (self.left, self.right), self.ctx
        matrices = [matrix for side in sides for matrix in side.diagonals]
        tests: list[Callable[[], Value]] = [
            partial(ctx.emit, repeats.is_diagonal, (matrix,), t.BOOL) for matrix in matrices
        ]
        read = [(0, picks) for side in sides for picks in side.read]
        chosen = [*((side.sign, side.picks) for side in sides), *read]
        is_alike = len({walk.fingerprint(walk.pack(*picks)) for _, picks in chosen}) == 1
        # The product of all the values, or of both kinds of vectors, has room for no extra vectors.
        is_thin = not self.left.picks and (read or self.left.sign != self.right.sign)

        def agree() -> Value:
            found = (self.positions(*each) for each in chosen)
            whole = self.positions(self.left.sign if self.is_complemented else 0, ())
            return ctx.emit(repeats.are_same_positions, (self.source.values, whole, *found), t.BOOL)

        is_certain = is_alike and (is_thin or self.source.kind != "singular")
        return tests if is_certain else [*tests, agree]

    def emit(self, own: Var) -> Var:
        """A copy of the user's `own` product, with the derivatives of this form."""
        ctx, source, rewriting = self.ctx, self.source, self.rewriting
        factors = {
            var: rewriting.held(var) if (copy := rewriting.as_made(var)) is var else copy
            for var in walk.results(source.op)
        }
        self.values, matrix = factors[source.values], source.matrix
        sides: Value = NOTHING
        before, after = (self.value(side.outer or NOTHING) for side in (self.left, self.right))
        if (rank_of(after) or 0) > 1:
            after = ctx.apply(np.matrix_transpose, after)
        if source.kind == "singular":
            sides = walk.literal((self.left.sign, self.right.sign))
        else:
            matrix = ctx.inline(from_triangle, matrix, Const(source.kind == "upper"))
        given = walk.pack(*factors.values()), self.tables(), sides, before, after
        is_first = rewriting.order == 1
        form = ctx.inline(forms.series, matrix, *given, Const(0 if is_first else rewriting.order))
        for op in walk.operations(ctx.block.body):
            op.role = Role.PLAIN if op.function is repeats.held else op.role
        if is_first:
            form = self.passed_on(with_change, form, form, matrix, *given)
        if self.is_trace:
            form = ctx.apply(np.trace, form, Const(0), Const(-2), Const(-1))
        if self.is_transposed and all(rank_of(each) != 1 for each in (before, after)):
            form = ctx.apply(np.matrix_transpose, form)
        return self.passed_on(tied, own, own, form)

    def passed_on(self, function: object, like: Value, *args: Value) -> Var:
        """Emit a function with a rule, whose result is like one of its operands."""
        assert isinstance(like, Var) and isinstance(like.type, t.Numeric)
        result = replace(like, type=replace(like.type, active=True), hint="product")
        result.origin = Op(function, args, {}, result, role=Role.RULE, where=self.ctx.where)
        self.ctx.block.body.append(result.origin)
        return result

    def tables(self) -> Value:
        """The weights and their derivatives at all the values, to one order more than is needed."""
        ctx, picks, order = self.ctx, self.left.picks, self.rewriting.order
        if self.is_complemented:
            positions = self.positions(self.left.sign, picks)
            chosen = ctx.inline(forms.membership, self.values, positions)
            return walk.pack(chosen, *[Const(0.0)] * (order + 1))
        # The slopes come from the rules, and then count as a part of the function.
        inner = self.ctx = ctx.for_derivatives()
        try:
            ones = inner.apply(np.broadcast_to, Const(1.0), inner.apply(np.shape, self.values))
            tables = [self.value(product_of(self.left.weights, self.right.weights) or Const(1.0))]
        finally:
            self.ctx = ctx
        for _ in range(order + 1):
            slopes = Slopes(inner, self.values, ones)
            slopes.extend(inner.block)
            tables.append(inner.operand(slopes.of(tables[-1])))
        for op in walk.operations(inner.block.body):
            op.generated = False
        activate(inner.block, filter(is_active, walk.free_variables(inner.block)), ctx.mode)
        ctx.block.body += inner.block.body
        if picks:
            positions = self.positions(self.left.sign, picks)
            tables = [ctx.inline(forms.at_positions, x, self.values, positions) for x in tables]
        return walk.pack(*tables)

    def value(self, formula: Formula | Value) -> Value:
        if not isinstance(formula, Formula):
            return formula
        if formula not in self.made:
            self.made[formula] = self.applied(formula.function, *map(self.value, formula.args))
        return self.made[formula]

    def applied(self, function: object, *args: Value) -> Value:
        if function is VALUES:
            return self.values
        if function is AS_MADE:
            return self.rewriting.as_made(*walk.variables(*args))
        if function is ONES:
            sign: int = args[0].value  # type: ignore[attr-defined]
            count = self.ctx.apply(len, self.positions(sign, args[1:]))
            return self.ctx.apply(np.ones, count, self.ctx.apply(np.result_type, self.values))
        return self.ctx.apply(function, *args)
