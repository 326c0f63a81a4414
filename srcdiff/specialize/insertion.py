"""`with insert_grad_of(x) as dx:` leaves a marker, which reverse mode turns into a call."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import NoReturn

from srcdiff.errors import UnsupportedError
from srcdiff.frontend import surface as s
from srcdiff.frontend.inserted_blocks import BackwardBlock
from srcdiff.ir import walk
from srcdiff.ir.nodes import NOTHING, TRUE, UNBOUND, Const, Effect, Pack, Role, Value, Var
from srcdiff.ir.syntax import MARKER
from srcdiff.rules.registry import Mode
from srcdiff.runtime import heap
from srcdiff.runtime.insertion import insert_grad_of, is_compiled
from srcdiff.runtime.portable import portable
from srcdiff.specialize.control import sequences, variables
from srcdiff.specialize.state import Context, externals as ext, intrinsic

USAGE = "Write `with insert_grad_of(x) as dx:`, where the variable `x` holds floats or arrays."
SHARED_WITH = "`insert_grad_of` shares its `with` with another kind of context manager."


@intrinsic(portable)
def same_closure(ctx: Context, closure: Value) -> Value:
    """The copy differs only in how it is pickled."""
    return closure


@intrinsic(is_compiled)
def compiled(ctx: Context) -> Value:
    return TRUE


@intrinsic(insert_grad_of)
def manager_of(ctx: Context, x: Value) -> Value:
    return Pack(insert_grad_of, (x,))


def is_insertion(manager: Value) -> bool:
    return isinstance(manager, Pack) and manager.cls is insert_grad_of


def insert(ctx: Context, stmt: s.With, manager: Value, evaluate: Callable[[s.Expr], Value]) -> None:
    """Emit the marker, of the block's function, the adjoints' values, and what else it reads."""
    if ctx.mode is Mode.FORWARD or ctx.generated:
        return
    frame = ctx.frames[-1]
    assert stmt.where
    block = BackwardBlock.at(stmt.where, frame.code, frame.globals)
    adjoints, values = [], []
    for position, item in enumerate(block.node.items):
        if position:
            inner = stmt.body[0] if stmt.body else None
            if not (isinstance(inner, s.With) and inner.where is stmt.where):
                refuse(ctx, SHARED_WITH)
            stmt, manager = inner, evaluate(inner.manager)
        if not (isinstance(manager, Pack) and is_insertion(manager)):
            refuse(ctx, SHARED_WITH)
        if not isinstance(stmt.target, (s.Name, type(None))):
            refuse(ctx, "The adjoint of `insert_grad_of` needs a plain name.")
        adjoints.append(stmt.target.id if stmt.target else f"adjoint_{position}")
        values.append((item.context_expr, manager.items[0]))
    followed = [renamed(ctx, call, value) for call, value in values]
    if not ctx.active(*followed):
        return
    names = [name for name in block.names(ast.Load, ast.Store) if name not in adjoints]
    found = {name: variable(ctx, name, name in block.names(ast.Store)) for name in names}
    read = {name: value for name, value in found.items() if value}
    function = block.function(adjoints, list(read), frame.globals)
    others = [value if walk.numeric(value) else ctx.escape(value) for value in read.values()]
    operands = Const(function), walk.pack(*followed), walk.pack(*others)
    ctx.emit(MARKER, operands, effect=Effect.VISIBLE, role=Role.INSERTED)


def refuse(ctx: Context, cause: str) -> NoReturn:
    ctx.refuse(UnsupportedError(cause, USAGE))


def renamed(ctx: Context, call: ast.expr, value: Value) -> Value:
    """Give the variable a value of its own, whose adjoint comes from the later uses alone."""
    code, number = ctx.frames[-1].code, walk.numeric(value)
    name = call.args[0] if isinstance(call, ast.Call) and call.args else None
    if not (isinstance(name, ast.Name) and name.id in (*code.co_varnames, *code.co_cellvars)):
        refuse(ctx, "`insert_grad_of` needs a local variable.")
    if not number or number.optional or not (number.is_array or number.is_scalar):
        return taken_apart(ctx, value)
    if not ctx.active(value):
        return value
    assert isinstance(value, Var)
    # An array gets a view, since a write through either name must reach the other.
    function = operator.getitem if number.is_array else heap.distinct
    rest = [Const(...)] * number.is_array
    fresh = ctx.define(function, (value, *rest), number, effect=Effect.STATEFUL, role=Role.RULE)
    fresh.shape, fresh.hint, fresh.named = value.shape, name.id, True
    variables.store(ctx, s.Name(name.id), fresh)
    return fresh


def taken_apart(ctx: Context, value: Value) -> Value:
    """The numbers in nested tuples, lists and dicts, with `None` for each constant."""
    if (entries := sequences.static_entries(ctx, value)) is not None:
        return walk.mapping({key: taken_apart(ctx, part) for key, part in entries.items()})
    if (items := sequences.static_items(ctx, value)) is not None:
        cls = value.cls if isinstance(value, Pack) else list
        return Pack(cls, tuple(taken_apart(ctx, item) for item in items))
    number = walk.numeric(value)
    # A number that is also reached at run time has part of its adjoint in the heap.
    is_divided = number and not number.is_array and ext.HEAP_ENTRY in ctx.facts.flags
    if number and number.may_be_inexact and not (number.optional or is_divided):
        return value
    if ctx.active(value):
        refuse(ctx, "What `insert_grad_of` is given has no fixed layout of floats and arrays.")
    return NOTHING


def variable(ctx: Context, name: str, is_assigned: bool) -> Value | None:
    """What the enclosing function has under a name that the block uses, unless it is a global."""
    frame = ctx.frames[-1]
    if name in frame.code.co_freevars:
        if is_assigned:
            refuse(ctx, f"A block of `insert_grad_of` cannot assign to the nonlocal `{name}`.")
        return variables.load(ctx, s.Name(name, s.Scope.FREE))
    is_local = name in (*frame.code.co_varnames, *frame.code.co_cellvars)
    is_bound = name in frame.cells or ctx.env.get((frame.key, name), UNBOUND) is not UNBOUND
    return variables.load(ctx, s.Name(name)) if is_local and (is_bound or not is_assigned) else None
