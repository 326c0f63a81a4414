"""Refuse a search whose answer needs a derivative, before the function is differentiated."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import chain

from srcdiff.analysis.searches.consequences import Consequences
from srcdiff.analysis.searches.graph import Graph
from srcdiff.analysis.searches.recognition import find_searches
from srcdiff.analysis.searches.terms import TESTS
from srcdiff.backend.loader import users_location
from srcdiff.callables import inner_function
from srcdiff.driver.stages.specialisation import argument, argument_names
from srcdiff.errors import search_refusal
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Const, Effect, Op, Repeated, Role, Value, Var
from srcdiff.ops import library
from srcdiff.runtime import heap, language
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.specialize.state import Context, externals as ext


def refuse_searches(ctx: Context, block: Block) -> None:
    """The block yields the function's result."""
    stops = [op for op in walk.operations(block.body) if op.function is stop_gradient]
    answers: list[Op] = []
    if may_search(ctx, block):
        graph = Graph(block, ctx.active, partial(passed_to_itself, ctx))
        searches = list(find_searches(graph))
        for search in searches:
            where = search.test.where and users_location(search.test.where)
            refusal = Op(language.refuse, (Const(search_refusal(where)),), effect=Effect.VISIBLE)
            for refused in Consequences(graph, search, searches).blocks(where != search.test.where):
                statement = replace(refusal, where=search.test.where)
                outside_loops(block, refused).body.insert(0, statement)
        found = graph.descendants(point for search in searches for point in search.points)
        answers = [op for op in stops if graph.of_op[op].args[0] in found]
    settle_stops(block, stops, answers)


def outside_loops(function: Block, inner: Block) -> Block:
    """The outermost block that only loops lie between. A refusal there may be one of every call."""
    for block in (function, *chain(*map(walk.blocks, walk.statements(function.body)))):
        if any(isinstance(stmt, Repeated) and stmt.block is inner for stmt in block.body):
            return outside_loops(function, block)
    return inner


def may_search(ctx: Context, block: Block) -> bool:
    """A quick test that most functions fail."""
    loops = [stmt for stmt in walk.statements(block.body) if isinstance(stmt, Repeated)]
    for op in walk.operations(block.body if ctx.bound_at_run_time else loops):
        is_test = library.is_hashable(op.function) and op.function in TESTS
        if (is_test or op.function is syntax.CALL) and ctx.active(*op.args):
            return True
    return False


def passed_to_itself(ctx: Context, op: Op) -> Mapping[Var, Value] | None:
    """If a function that is bound at run time calls itself here, each parameter's new value."""
    externals = ctx.externals
    if op.role is not Role.DYNAMIC or not externals.bound_at_run_time:
        return None
    callee, *args = op.args
    path = ext.single_path(callee)
    called = callee.value if isinstance(callee, Const) else path and externals.found(path)[0]
    functions = map(inner_function, (called, externals.call.callee))
    codes = [getattr(each, "__code__", None) for each in functions]
    if codes[0] is None or codes[0] is not codes[1]:
        return None
    names = argument_names(externals.call)
    passed = dict(zip(names, args, strict=False)) | op.kwargs
    holders = {name: externals.values.get(argument(i)) for i, name in enumerate(names)}
    pairs = ((holders[name], passed[name]) for name in holders if name in passed)
    return {var: x for var, x in pairs if isinstance(var, Var) and var.type is not t.UNKNOWN}


def settle_stops(block: Block, stops: list[Op], answers: list[Op]) -> None:
    """Remove `stop_gradient` of what has no derivative anyway.

    That of a search's answer stays, so that a higher order sees it too.
    """
    originals: dict[Var, Value] = {}
    for op in stops:
        original = op.args[0]
        assert isinstance(op.result, Var) and isinstance(original, Var)
        if op in answers:
            op.function, op.effect = heap.constant_copy, Effect.STATEFUL
            continue
        originals[op.result] = original
        if op.result.named and not original.named:
            original.hint, original.named = op.result.hint, True
    if originals:
        walk.remove_operations(block, lambda op: op.function is stop_gradient)
        walk.substitute(block, originals)
