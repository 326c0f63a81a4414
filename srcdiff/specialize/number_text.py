"""Keep the text of an active number from coming back as a constant, as in `float(str(x))`.

Where such text may reach a call that gives numbers, the calls on its way report to
`runtime/number_text.py`. Text that is only printed, logged or raised is left alone.
"""

from __future__ import annotations

import os
from dataclasses import replace

import numpy as np

from srcdiff.analysis.flow import Flow
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Const, Effect, Op, Role, Stmt, Value, Var
from srcdiff.ops import library, record_of
from srcdiff.runtime import language
from srcdiff.runtime.number_text import Spelled, SpelledBytes, Spills, parsing_error, text_of
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import Context

SAVERS = (np.save, np.savez, np.savez_compressed, np.savetxt)


def follow_spellings(ctx: Context, result: Value | None) -> None:
    """Edit the finished function in place."""
    ops = list(walk.operations(ctx.block.body))
    births = {op for op in ops if makes_text(op) and ctx.active(*walk.reads(op))}
    saves = {op for op in ops if op.function in SAVERS and ctx.active(*walk.reads(op))}
    seeds = [var for op in births for var in walk.results(op)] + given_spellings(ctx)
    if not (seeds or saves):
        return
    flow = Flow(ctx.block, passes_text)
    texts = {var for var in flow.targets(seeds) if not walk.numeric(var)}
    handling = {op for op in ops if not is_report(op) and not texts.isdisjoint(walk.reads(op))}
    if saves or any(map(is_unknown_call, handling)):
        # The text may be in a file by now, which any such call may read.
        handling.update(filter(is_unknown_call, ops))
        made = (var for op in handling for var in walk.results(op) if not walk.numeric(var))
        texts = {var for var in flow.targets([*texts, *made]) if not walk.numeric(var)}
        handling |= {op for op in ops if not is_report(op) and not texts.isdisjoint(walk.reads(op))}
    returned = set(walk.variables(result))
    useful = Flow(ctx.block, lambda op: not is_report(op)).sources(returned)
    # A number that is parsed only to be printed does no harm.
    handling = {op for op in handling if not walk.numeric(op.result) or op.result in useful}
    is_parsed = any(may_give_numbers(op) and useful & {*walk.results(op)} for op in handling)
    is_handed_on = ctx.bound_at_run_time and not returned.isdisjoint(texts)
    if is_handed_on or is_parsed or any(map(starts_program, ops)):
        spills = Var(t.Opaque(Spills), "spills", named=True)
        instrument(ctx, ctx.block, spills, births, saves, handling)
        ctx.block.body.insert(0, Op(Spills, (), {}, spills, Effect.STATEFUL))


def given_spellings(ctx: Context) -> list[Var]:
    """In a call that is bound at run time, the text that the caller may have spelled."""
    kinds = (kind.target for kinds in ctx.externals.guards.values() for kind in kinds)
    if not any(cls is Spelled or cls is SpelledBytes for cls in kinds):
        return []
    return [var for var in walk.free_variables(ctx.block) if not walk.numeric(var)]


def makes_text(op: Op) -> bool:
    is_text = isinstance(op.result, Var) and op.result.type == t.TEXT
    return is_text and op.role is not Role.LOAD


def is_report(op: Op) -> bool:
    type_ = op.result.type if isinstance(op.result, Var) else None
    is_error = isinstance(type_, t.Opaque) and issubclass(type_.cls, BaseException)
    is_listed = record_of(op.function).handles == "reports"
    return is_error or is_listed or op.function in (syntax.RAISE, syntax.MARKER)


def passes_text(op: Op) -> bool:
    return not is_report(op) and not walk.numeric(op.result)


def is_unknown_call(op: Op) -> bool:
    is_open = isinstance(op.result, Var) and op.result.type is t.UNKNOWN
    return is_open and op.effect is Effect.VISIBLE and op.role is not Role.LOAD


def may_give_numbers(op: Op) -> bool:
    return op.role is not Role.LOAD and any(
        number.may_be_inexact if (number := walk.numeric(var)) else var.type is t.UNKNOWN
        for var in walk.results(op)
    )


def starts_program(op: Op) -> bool:
    callee = op.args[0] if op.function is syntax.CALL else Const(op.function)
    if not isinstance(callee, Const):
        return False
    is_shell = callee.value is os.system or callee.value is os.popen
    return is_shell or library.module_of(callee.value) == "subprocess"


def is_certainly_spelled(ctx: Context, value: Value) -> bool:
    origin = walk.origin(value)
    if origin is None or not makes_text(origin):
        return False
    operands = walk.reads(origin)
    is_source = primitives.certainly_active(ctx, *operands)
    return is_source or any(is_certainly_spelled(ctx, each) for each in operands)


def instrument(
    ctx: Context, block: Block, spills: Var, births: set[Op], saves: set[Op], handling: set[Op]
) -> None:
    body: list[Stmt] = []

    def add(function: object, *args: Value, result: Var | None = None) -> None:
        body.append(Op(function, args, {}, result, Effect.VISIBLE, where=stmt.where))

    for stmt in block.body:
        for inner in walk.blocks(stmt):
            instrument(ctx, inner, spills, births, saves, handling)
        if not isinstance(stmt, Op):
            body.append(stmt)
            continue
        operands, result = walk.pack(*stmt.args, *stmt.kwargs.values()), stmt.result
        if starts_program(stmt):
            add(Spills.before_program, spills, operands)
        if stmt in handling and stmt.function is float and is_certainly_spelled(ctx, stmt.args[0]):
            add(language.refuse, Const(parsing_error(stmt.where)))
        body.append(stmt)
        if stmt in saves:
            add(Spills.written, spills, operands.items[0])
        if not isinstance(result, Var) or stmt.role not in (Role.PLAIN, Role.DYNAMIC):
            continue
        may_parse = Const(stmt.role is Role.PLAIN and not is_rearranging(stmt))
        if stmt in handling and result.type not in (t.TEXT, t.UNKNOWN):
            if walk.numeric(result) and may_give_numbers(stmt):
                add(Spills.result, spills, result, operands, may_parse)
            elif library.module_of(stmt.function) == "builtins" and stmt.function is not iter:
                stmt.result = raw = replace(result, hint="")
                add(text_of, raw, operands, result=result)
        elif stmt in births or stmt in handling:
            stmt.result = raw = replace(result, hint="")
            if stmt in births:
                add(text_of, raw, operands, result=result)
            else:
                add(Spills.result, spills, raw, operands, may_parse, result=result)
    block.body = body


def is_rearranging(op: Op) -> bool:
    """Whether an operation only moves references, so that the numbers in its result are not new."""
    is_mover = record_of(op.function).handles == "moves"
    return is_mover or op.function in (syntax.identity, syntax.ENTER_WITH, getattr)
