"""Rid a function of `try` and `with`, where that changes nothing, and find views that matter."""

from __future__ import annotations

import operator
from collections import defaultdict

import numpy as np

from srcdiff.analysis.lifetimes import Lifetimes, later_writes
from srcdiff.errors import Location, UnsupportedError
from srcdiff.infer import library
from srcdiff.ir import syntax, walk
from srcdiff.ir import types as t
from srcdiff.ir.nodes import Block, Branch, Const, Method, Op, Stmt, Value, Var
from srcdiff.optimize.dead_code import remove_dead_code
from srcdiff.optimize.trivial_variables import remove_trivial_variables
from srcdiff.runtime import language

#: Functions that give a view or a copy, or a view that no formula stands for.
MAY_VIEW = (np.reshape, np.ravel, np.ascontiguousarray, np.real, np.imag)
LAYOUT_WORDS = ("a", "k", "flags", "strides")
ALWAYS_BY_ROWS = (np.zeros, np.ones, np.empty, np.full, np.eye, Method("copy"), operator.matmul)
KEEP_ORDER = (np.copy, np.array, np.zeros_like, np.ones_like, np.empty_like, np.full_like)


def refusal(cause: str, advice: str, where: Location | None) -> UnsupportedError:
    return UnsupportedError(f"jit=True cannot compile {cause}.", f"{advice}pass jit=False.", where)


def remove_handlers(block: Block, has_effects: bool) -> None:
    """An exception leaves a kernel at once, which is right if nothing would have seen it."""
    for op in walk.operations(block.body):
        is_unwinding = op.function is language.half_done and has_effects
        if op.function is language.catches or is_unwinding:
            raise refusal("`except`", "Test for the condition with `if`, or ", op.where)
    while True:
        mapping: dict[Var, Value] = {}
        if not flatten(block, mapping, has_effects):
            return
        walk.substitute(block, mapping)
        remove_trivial_variables(block)
        remove_dead_code(block, walk.written(block.body), lambda op: False)


def flatten(block: Block, mapping: dict[Var, Value], has_effects: bool) -> bool:
    """Replace each attempt, and each branch on a constant, by the side that runs."""
    body: list[Stmt] = []
    changed = False
    for stmt in block.body:
        for inner in walk.blocks(stmt):
            changed |= flatten(inner, mapping, has_effects)
        if isinstance(stmt, Branch) and (stmt.error or isinstance(stmt.condition, Const)):
            if stmt.error and has_effects:
                cause = "`try` or `with` in a function that prints or changes outside state"
                raise refusal(cause, "Move it out of the function, or ", stmt.where)
            runs_first = stmt.error or getattr(stmt.condition, "value", None)
            side = stmt.then if runs_first else stmt.otherwise
            mapping.update(zip(stmt.results, side.yields, strict=True))
            body += side.body
            changed = True
        elif not (isinstance(stmt, Op) and only_silences(stmt)):
            body.append(stmt)
    block.body = body
    return changed


def only_silences(op: Op) -> bool:
    """Whether an operation is part of an `np.errstate` that raises nothing. Kernels never warn."""
    if op.function is np.errstate:
        return all(walk.constant(x) in (("ignore",), ("warn",)) for x in op.kwargs.values())
    if op.function is syntax.ENTER_WITH:
        manager = op.args[0].origin if isinstance(op.args[0], Var) else None
        if not (manager and only_silences(manager)):
            raise refusal("this `with`", "Move it out of the function, or ", op.where)
    return op.function in (syntax.ENTER_WITH, syntax.EXIT_WITH)


def aliasing_operations(block: Block) -> set[Op]:
    """The operations for which it makes a difference whether the result is a view or a copy."""
    candidates = [op for op in walk.operations(block.body) if op.function in MAY_VIEW]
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
    return is_array and (op.function is np.isfortran or (asks and op.function not in KEEP_ORDER))


def row_order_sources(value: Value, makers: dict[Var, Op]) -> set[Var] | None:
    """The inputs on whose being in C order it follows that NumPy has a value in C order."""
    type_ = walk.numeric(value)
    if not isinstance(value, Var) or not type_ or not type_.rank:
        return set()
    if (op := makers.get(value)) is None:
        return {value}
    is_fresh = walk.regions(value).isdisjoint(walk.regions(*walk.reads(op)))
    if "order" in op.kwargs or any(isinstance(getattr(x, "value", 0), str) for x in op.args):
        return None
    if (type_.rank == 1 and is_fresh) or op.function in (*ALWAYS_BY_ROWS, np.ravel):
        return set()
    is_view = op.function in (operator.getitem, np.reshape, syntax.identity, np.expand_dims)
    is_picked = op.function is operator.getitem and is_fresh
    if is_picked or not (
        is_view or op.function in KEEP_ORDER or library.is_elementwise(op.function)
    ):
        return None
    found = [row_order_sources(var, makers) for var in walk.reads(op)]
    return None if None in found else set().union(*filter(None, found))
