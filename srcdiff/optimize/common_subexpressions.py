"""Compute a pure operation once, if its operands have not been written in between."""

from __future__ import annotations

import operator
from collections import ChainMap, Counter
from collections.abc import Hashable

from srcdiff.analysis import aliases
from srcdiff.analysis.demand import contents_read, distinct_views, read_regions, with_identity
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Effect, Op, Repeated, Value, Var
from srcdiff.ir.types import Region, Regions
from srcdiff.ops import library


def merge_repeated_reads(block: Block) -> None:
    """Before differentiating: an element or slice that is read twice then has one adjoint."""
    merge_common_subexpressions(block, only_reads=True)


def merge_common_subexpressions(block: Block, only_reads: bool = False) -> None:
    separate, views = with_identity(block), distinct_views(block)
    #: How often each region has been written so far.
    versions: Counter[Region] = Counter()
    mapping: dict[Var, Value] = {}

    def key_of(op: Op) -> Hashable | None:
        """Operations with equal keys give the same value. None if this one must not be merged."""
        if op.effect is not Effect.PURE or op.result is None or (only_reads and not is_read(op)):
            return None
        if not library.is_hashable(op.function) or not may_share_results(op, separate):
            return None
        if not (op.generated or views.isdisjoint(walk.regions(op.result))):
            return None
        operands: Hashable = tuple(map(walk.fingerprint, op.args))
        if op.function in (operator.add, operator.mul) and all(map(walk.numeric, op.args)):
            operands = frozenset(map(walk.fingerprint, op.args))
        # A view that outlives a write would need its derivative to be a view as well.
        memory = read_regions(op) if only_reads else contents_read(op)
        keywords = tuple((name, walk.fingerprint(value)) for name, value in op.kwargs.items())
        return op.function, operands, keywords, sum(versions[r] for r in memory)

    def visit(current: Block, known: ChainMap[Hashable, Op]) -> None:
        body = []
        for stmt in current.body:
            walk.replace_reads(stmt, mapping)
            if isinstance(stmt, Op):
                key = key_of(stmt)
                if key is not None and (first := known.setdefault(key, stmt)) is not stmt:
                    for old, new in zip(walk.results(stmt), walk.results(first), strict=True):
                        mapping[old] = new
                        if old.named and not new.named and first.generated >= stmt.generated:
                            new.take_name(old)
                    continue
                versions.update(stmt.writes)
            elif isinstance(stmt, Repeated):
                # From its second trip on, the whole body comes after the loop's writes.
                versions.update(walk.written([stmt]))
            body.append(stmt)
            for inner in walk.blocks(stmt):
                visit(inner, ChainMap() if only_reads else known.new_child())
        current.body = body

    visit(block, ChainMap())
    walk.substitute(block, mapping)
    pairs = ((walk.regions(old), walk.regions(new)) for old, new in mapping.items())
    walk.widen_regions(block.body, {r: new for old, new in pairs if old != new for r in old})


def may_share_results(op: Op, separate: Regions) -> bool:
    """Whether one run can stand for several. Not if it makes an array whose identity matters."""
    results = walk.results(op)
    return all(separate.isdisjoint(walk.regions(r)) or aliases.is_view(op, r) for r in results)


def is_read(op: Op) -> bool:
    """Indexing, or the arithmetic of an index."""
    result = walk.numeric(op.result)
    return op.function is operator.getitem or bool(result and not result.may_be_inexact)
