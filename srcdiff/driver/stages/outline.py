"""What the compiler did with each call of the user's, and what it saves, for `explain`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import partial
from types import CodeType
from typing import Any

from srcdiff.errors import Location
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Const, Method, Op, Repeated, Role, Value, Var
from srcdiff.ops import library
from srcdiff.rules.registry import RULES
from srcdiff.runtime import heap, language
from srcdiff.specialize.state import Context
from srcdiff.tape.hooks.interception import call_traced
from srcdiff.transform.monitoring import spelled
from srcdiff.transform.reverse.saving import STACK, turning_point


class Outcome(Enum):
    RULE = "rule"
    USERS_RULE = "your rule"
    COMPILED = "compiled"
    RUN_TIME = "bound at run time"
    TAPED = "taped"
    REFUSED = "refused"
    BLOCK = "runs in the backward pass"


@dataclass(frozen=True)
class TreatedCall:
    where: Location
    name: str
    outcome: Outcome
    reason: str = ""


@dataclass(frozen=True)
class Saved:
    """The values that a loop keeps on each trip, or with no loop, those that are copied once."""

    loop: Location | None
    values: tuple[str, ...]


def treated_calls(ctx: Context) -> list[TreatedCall]:
    """Expects the specialised function, before it is differentiated."""
    found = []
    for where, callee in ctx.calls:
        if where and isinstance(callee, CodeType):
            name = callee.co_qualname.rpartition("<locals>.")[2]
            found.append(TreatedCall(where, name, Outcome.COMPILED))
        elif where and library.module_of(callee) != "_operator" and RULES.knows(callee):
            is_users = (callee, ctx.mode) in RULES.user_defined
            has_rule = RULES.rule(callee, ctx.mode) or RULES.composite(callee, ctx.mode)
            outcome = Outcome.USERS_RULE if is_users else Outcome.RULE
            found += [TreatedCall(where, spelled(callee), outcome)] * bool(has_rule)
    found += filter(None, (left_to_run_time(ctx, op) for op in walk.operations(ctx.block.body)))
    return list(dict.fromkeys(found))


def left_to_run_time(ctx: Context, op: Op) -> TreatedCall | None:
    if op.where is None:
        return None
    if op.role is Role.INSERTED:
        return TreatedCall(op.where, "insert_grad_of", Outcome.BLOCK)
    if op.role is Role.DYNAMIC:
        callee = found_at(ctx, op.args[0])
        if isinstance(callee, language.Taped):
            reason = callee.reason.cause if callee.reason else ""
            return TreatedCall(op.where, label(ctx, op.args[1]), Outcome.TAPED, reason)
        is_traced = isinstance(callee, partial) and callee.func is call_traced
        outcome = Outcome.TAPED if is_traced else Outcome.RUN_TIME
        return TreatedCall(op.where, label(ctx, op.args[0]), outcome)
    if op.function is language.refuse and isinstance(error := op.args[0], Const):
        return TreatedCall(op.where, "", Outcome.REFUSED, error.value.cause)
    return None


def found_at(ctx: Context, callee: Value) -> Any:
    """The object that is called, if it is a constant or comes from outside."""
    if isinstance(callee, Const):
        return callee.value
    paths = (path for path, var in ctx.externals.holders.items() if var is callee)
    return next((ctx.externals.found(path)[0] for path in paths), None)


def label(ctx: Context, callee: Value) -> str:
    found = found_at(ctx, callee)
    return spelled(found) if callable(found) else getattr(callee, "hint", "")


def saved_values(block: Block) -> list[Saved]:
    """Expects both passes in one block, once the stacks are in place."""
    turn = turning_point(block)
    forward, read = block.body[:turn], walk.count_uses(Block(block.body[turn:], block.yields))
    made = (op for op in walk.operations(forward) if op.function in (Method("copy"), heap.snapshot))
    copies = [described(x) for op in made if op.generated for x in walk.results(op) if read[x]]
    loops = [stmt for stmt in walk.statements(forward) if isinstance(stmt, Repeated) and stmt.where]
    by_loop = [Saved(loop.where, tuple(map(described, pushed(loop.block)))) for loop in loops]
    return [*dict.fromkeys(by_loop), *[Saved(None, tuple(copies))] * bool(copies)]


def pushed(block: Block) -> Iterator[Var]:
    """What a block pushes, apart from the loops in it."""
    for stmt in block.body:
        if isinstance(stmt, Op) and stmt.generated and stmt.function == Method("push"):
            yield from (var for var in walk.variables(*stmt.args[1:]) if var.type != STACK)
        for inner in () if isinstance(stmt, Repeated) else walk.blocks(stmt):
            yield from pushed(inner)


def described(var: Var) -> str:
    origin: Any = var.origin
    is_copy = origin and origin.generated and origin.function == Method("copy")
    source: Value = origin.args[0] if is_copy else var
    name = source.hint or "a value" if isinstance(source, Var) else "a value"
    number = walk.numeric(var)
    if number is None or number.is_scalar:
        return name
    rank = "" if number.rank is None else f"{number.rank}-D "
    return f"{name} ({'a copy of ' * bool(is_copy)}a {rank}array)"
