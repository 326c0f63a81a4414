"""Where the order of an array in memory shows, and whether NumPy would have it in C order.

A kernel makes every array in C order, whereas NumPy's result may follow its operands. Where the
difference could be seen, doubt leaves it to Python.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from typing import Any

import numpy as np

from srcdiff.analysis.lifetimes import Lifetimes, later_writes
from srcdiff.errors import GaveUp, Location
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Block, Const, Op, Value, Var
from srcdiff.ops import library, record_of

#: These give a view that no formula stands for.
HIDDEN_VIEWS = (np.ascontiguousarray, np.real, np.imag)
LAYOUT_WORDS = ("a", "k", "flags", "strides")


def aliasing_operations(block: Block) -> set[Op]:
    """The operations for which it makes a difference whether the result is a view or a copy."""
    candidates = [
        op
        for op in walk.operations(block.body)
        if record_of(op.function).view == "by layout" or op.function in HIDDEN_VIEWS
    ]
    if not candidates:
        return set()
    later, lifetimes = later_writes(block), Lifetimes(block)
    sharing: dict[t.Region, list[Var]] = defaultdict(list)
    outside = walk.free_variables(block)
    for var in (*outside, *walk.definitions(block.body)):
        for region in walk.regions(var):
            sharing[region].append(var)
    return {
        op
        for op in candidates
        for region in walk.regions(op.args[0]) & later[op]
        if any(var in outside or lifetimes.is_live_after(var, op) for var in sharing[region])
    }


def reads_order(op: Op) -> bool:
    """Whether an operation's value depends on how its first operand lies in memory."""
    words = [x.value for x in (*op.args, *op.kwargs.values()) if isinstance(x, Const)]
    asks = any(isinstance(word, str) and word.lower() in LAYOUT_WORDS for word in words)
    is_array = bool(op.args) and bool(walk.regions(op.args[0]))
    is_copy = record_of(op.function).order == "copied"
    return is_array and (op.function is np.isfortran or (asks and not is_copy))


def row_order_sources(value: Value, makers: dict[Var, Op]) -> set[Var] | None:
    """The inputs that must be in C order for NumPy to have the value so. None if none will do."""
    type_ = walk.numeric(value)
    if not isinstance(value, Var) or not type_ or not type_.rank:
        return set()
    if (op := makers.get(value)) is None:
        return {value}
    is_fresh = walk.regions(value).isdisjoint(walk.regions(*walk.reads(op)))
    if "order" in op.kwargs or any(isinstance(getattr(x, "value", 0), str) for x in op.args):
        return None
    order = record_of(op.function).order
    # With several batch axes, a product keeps the order that its operands have them in.
    is_product = op.function is operator.matmul and type_.rank <= 3
    if (type_.rank == 1 and is_fresh) or is_product or order == "rows":
        return set()
    is_picked = op.function is operator.getitem and is_fresh
    if is_picked or not (order or library.is_elementwise(op.function)):
        return None
    found = [row_order_sources(var, makers) for var in walk.reads(op)]
    return None if None in found else set().union(*filter(None, found))


def in_row_order(array: Any, where: Location | None) -> None:
    if not array.flags.c_contiguous:
        raise order_error(where)


def order_error(where: Location | None) -> GaveUp:
    return GaveUp(
        "What this does depends on the order of the array in memory, which jit=True can follow "
        "only for a contiguous array in C order.",
        "Call .copy() on the array first, or pass jit=False.",
        where,
    )
