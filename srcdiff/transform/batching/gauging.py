"""Make a function measure the memory that each member of a batch would need."""

from __future__ import annotations

from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Effect, Function, Method, Op, Stmt, Var
from srcdiff.runtime.batches import Gauge
from srcdiff.transform.batching.variation import PUSH, Variation


def gauged(function: Function, places: tuple[int, ...]) -> None:
    """The function takes a `Gauge` last."""
    variation = Variation(function.block, (function.params[place] for place in places))
    function.params.append(gauge := Var(t.Opaque(Gauge), "gauge", named=True))

    def with_notes(op: Op) -> list[Stmt]:
        made = (var for var in walk.results(op) if getattr(walk.numeric(var), "rank", 0) != 0)
        kept = walk.variables(*op.args[1:]) if op.function in (PUSH, Method("append")) else []
        notes = [*(("note", var) for var in made), *(("keep", var) for var in kept)]
        return [op] + [
            Op(Method(name), (gauge, var), effect=Effect.VISIBLE, generated=True)
            for name, var in notes
            if var in variation
        ]

    walk.rewrite(function.block, with_notes)
