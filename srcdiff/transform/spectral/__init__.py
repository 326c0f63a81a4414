"""Make derivatives right or NaN at repeated eigenvalues and singular values.

The vectors of a repeated value have no derivative, so no rule for them alone can serve. Before
differentiation, `recognition` finds the products that are smooth all the same, `rewriting` gives
each a second form for when values are close, and `marking` sees to every other use.
"""

from __future__ import annotations

from srcdiff.building.emitter import Emitter
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Const, Op, Role
from srcdiff.optimize.trivial_variables import remove_trivial_variables
from srcdiff.rules.registry import Mode
from srcdiff.runtime.numerics.repeats import held
from srcdiff.transform.spectral.decompositions import decomposition
from srcdiff.transform.spectral.marking import Uses
from srcdiff.transform.spectral.recognition import Recognition
from srcdiff.transform.spectral.rewriting import Rewriting


class Spectral:
    """The pass, for code that will be differentiated `order` times, this one included."""

    def __init__(self, ctx: Emitter, order: int) -> None:
        self.ctx, self.order = ctx, order
        #: The operations that give a product's value the derivative of its second form.
        self.joins: list[Op] = []

    def add_second_forms(self, block: Block) -> None:
        ops = list(walk.operations(block.body))
        for op in ops:
            if op.function is held and isinstance(orders := op.args[1], Const) and orders.value:
                op.args, op.role = (op.args[0], Const(orders.value - 1)), Role.PLAIN
        if not any(map(decomposition, ops)):
            return
        remove_trivial_variables(block)
        found = Recognition(self.ctx.mode, self.order, block)
        rewriting = Rewriting(self.ctx, block, found, self.order)
        self.joins = rewriting.run()
        if not (self.order > 1 or self.ctx.mode is Mode.REVERSE):
            return
        uses = Uses(self.ctx, block, rewriting.originals)
        if self.order > 1:
            rewriting.hold_factors(uses.is_used)
        if self.ctx.mode is Mode.REVERSE:
            uses.mark()

    def drop_second_forms(self, block: Block) -> None:
        """After the last differentiation, only the value of each product is of any use."""
        if self.order == 1 and self.joins:
            walk.substitute(block, {walk.results(op)[0]: op.args[0] for op in self.joins})
