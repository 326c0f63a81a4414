"""Give one outer loop to nests that each finish a row before the next needs it.

A reduction along rows keeps `fusion.py` from merging the nests before and after it, as in a softmax
or a nearest neighbour. Taken a row at a time they work in the cache, and an array that only they
use shrinks to one row.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from math import prod

import numpy as np

from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Loop, Op, Pack, Stmt, Value, Var
from srcdiff.native.formulas import Affine
from srcdiff.native.formulas.dependence import Overlaps
from srcdiff.native.formulas.elements import AXES, Access, Nest
from srcdiff.native.loops.fusion import Group, Queue

#: Smaller nests fit the cache anyway, and shorter rows vectorise better across rows.
FEWEST_ELEMENTS, SHORTEST_ROW = 2**15, 32
MOST_NESTS = 12
INDEXING = (operator.getitem, operator.setitem, *syntax.ADDITIONS)
#: How large a length is expected to be. None if it may be anything.
Guess = Callable[[Affine], int | None]


def group_rows(block: Block, overlaps: Overlaps, guess: Guess) -> None:
    """Put such nests side by side, and mark all but the first as `shares_rows`."""
    body: list[Stmt] = []
    queue = Queue(overlaps)
    for stmt in block.body:
        for inner in walk.blocks(stmt):
            group_rows(inner, overlaps, guess)
        held, new = queue.held, Group(stmt) if isinstance(stmt, Nest) else None
        if new is None:
            is_needed = any(queue.is_needed_by(group, stmt) for group in held)
        else:
            is_needed = any(queue.depends(group, new) for group in held)
            is_wanted = is_needed or is_large(new.nest, guess)
            if held and is_wanted and can_follow(held, new, overlaps):
                held.append(new)
                continue
        starts = new is not None and is_large(new.nest, guess) and is_divisible(new)
        if is_needed or starts:
            body += marked(held)
            queue.held = []
        if new and starts:
            queue.held.append(new)
        else:
            body.append(stmt)
    block.body = body + marked(queue.held)


def is_large(nest: Nest, guess: Guess) -> bool:
    rows, *others = (guess(extent) or FEWEST_ELEMENTS for extent in nest.extents or [Affine(1)])
    return prod(others) >= SHORTEST_ROW and rows > 1 and rows * prod(others) >= FEWEST_ELEMENTS


def is_in_row(access: Access) -> bool:
    return access.index[:1] == AXES[:1]


def is_divisible(group: Group) -> bool:
    """One nest that threads cannot share would keep them from all the others."""
    return all(is_in_row(place) or place in group.sums for place in group.writes)


def can_follow(held: list[Group], new: Group, overlaps: Overlaps) -> bool:
    if len(held) >= MOST_NESTS or held[0].nest.extents[:1] != new.nest.extents[:1]:
        return False

    def meet_in_rows(a: Access, b: Access) -> bool:
        return overlaps.are_apart(a, b) or (a.buffer is b.buffer and is_in_row(a) and is_in_row(b))

    return is_divisible(new) and all(
        group.results.isdisjoint(new.variables)
        and all(meet_in_rows(a, b) for a, b, _ in group.pairs(new))
        for group in held
    )


def marked(held: list[Group]) -> list[Stmt]:
    tables = ({x.buffer for x in group.reads | group.writes if x.index[1:]} for group in held)
    if max(Counter(buffer for each in tables for buffer in each).values(), default=0) > 1:
        for group in held:
            group.nest.is_flat, group.nest.shares_rows = False, group is not held[0]
    return [group.nest for group in held]


def join_loops(body: list[Stmt], new: list[Stmt]) -> Loop:
    """Add the statements of a nest to `body`, with its outer loop merged into the last there."""
    place, loop = [(i, each) for i, each in enumerate(body) if isinstance(each, Loop)][-1]
    ((own_place, own),) = ((i, each) for i, each in enumerate(new) if isinstance(each, Loop))
    assert isinstance(own.target, Var) and loop.target
    walk.substitute(own.block, {own.target: loop.target})
    for stmt in own.block.body[:1]:
        stmt.comment = own.comment
    loop.block.body += own.block.body
    loop.block.yields += own.block.yields
    loop.params += own.params
    loop.inits += own.inits
    loop.results += own.results
    body[place:place] = new[:own_place]
    body += new[own_place + 1 :]
    return loop


def shrink_to_rows(block: Block, loop: Loop, uses: Counter[Var]) -> None:
    """Move into a loop, as one row, each new array of which its trips use only their own."""
    accesses: dict[Value, list[Op]] = {}
    for op in walk.operations(loop.block.body):
        index = op.args[1] if op.function in INDEXING else None
        if isinstance(index, Pack) and index.items[1:] and index.items[0] is loop.target:
            accesses.setdefault(op.args[0], []).append(op)
    for made in [op for op in block.body if isinstance(op, Op) and op.function is np.empty]:
        array, shape = made.result, made.args[0]
        own = accesses.get(array, []) if array else []
        if not (isinstance(array, Var) and isinstance(shape, Pack) and 0 < len(own) == uses[array]):
            continue
        array.type, array.shape = replace(array.type, rank=len(shape.items) - 1), None  # type: ignore[type-var]
        made.args = without_first(shape), *made.args[1:]
        for op in own:
            op.args = array, without_first(op.args[1]), *op.args[2:]
        block.body.remove(made)
        loop.block.body.insert(0, made)


def without_first(index: Value) -> Value:
    assert isinstance(index, Pack)
    return walk.pack(*index.items[1:]) if index.items[2:] else index.items[1]
