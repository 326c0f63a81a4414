"""`with insert_grad_of(x) as dx:` leaves a marker, which reverse mode turns into a call."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import NoReturn

from srcdiff.errors import UnsupportedError
from srcdiff.frontend import surface as s
from srcdiff.frontend.blocks import BackwardBlock
from srcdiff.ir import walk
from srcdiff.ir.nodes import UNBOUND, Const, Effect, Pack, Role, Value, Var
from srcdiff.ir.syntax import MARKER
from srcdiff.rules.registry import Mode
from srcdiff.runtime import heap
from srcdiff.runtime.insertion import insert_grad_of, is_compiled
from srcdiff.specialize import values as v
from srcdiff.specialize import variables
from srcdiff.specialize.context import Context
from srcdiff.specialize.intrinsics import intrinsic

USAGE = "Write `with insert_grad_of(x) as dx:`, where the variable `x` holds a float or an array."
SHARED_WITH = "`insert_grad_of` shares its `with` with another kind of context manager."


@intrinsic(is_compiled)
def compiled(ctx: Context) -> Value:
    return v.TRUE


@intrinsic(insert_grad_of)
def manager_of(ctx: Context, x: Value) -> Value:
    return Pack(insert_grad_of, (x,))


def is_insertion(manager: Value) -> bool:
    return isinstance(manager, Pack) and manager.cls is insert_grad_of


def insert(ctx: Context, stmt: s.With, manager: Value, evaluate: Callable[[s.Expr], Value]) -> None:
    """Emit the marker, of the block's function, the adjoints' values, and what else it reads."""
    if ctx.mode is Mode.FORWARD or ctx.plain:
        return
    frame = ctx.frames[-1]
    assert stmt.where
    block = BackwardBlock.at(stmt.where, frame.code, frame.globals)
    if block.node.items[0].context_expr.col_offset != getattr(stmt.manager.where, "column", None):
        refuse(ctx, SHARED_WITH)
    adjoints, values = [], []
    for position in range(len(block.node.items)):
        if position:
            inner = stmt.body[0]
            assert isinstance(inner, s.With)
            stmt, manager = inner, evaluate(inner.manager)
        if not is_insertion(manager):
            refuse(ctx, SHARED_WITH)
        assert isinstance(manager, Pack)
        if not isinstance(stmt.target, (s.Name, type(None))):
            refuse(ctx, "The adjoint of `insert_grad_of` needs a plain name.")
        adjoints.append(stmt.target.id if stmt.target else f"adjoint_{position}")
        values.append(renamed(ctx, stmt.manager, manager.items[0]))
    if not ctx.active(*values):
        return
    names = [name for name in block.names(ast.Load, ast.Store) if name not in adjoints]
    found = {name: variable(ctx, name, name in block.names(ast.Store)) for name in names}
    read = {name: value for name, value in found.items() if value}
    function = block.function(adjoints, list(read), frame.globals)
    others = [value if walk.numeric(value) else ctx.escape(value) for value in read.values()]
    operands = Const(function), v.pack(*values), v.pack(*others)
    ctx.emit(MARKER, operands, effect=Effect.VISIBLE, role=Role.INSERTED)


def refuse(ctx: Context, cause: str) -> NoReturn:
    ctx.refuse(UnsupportedError(cause, USAGE))


def renamed(ctx: Context, call: s.Expr, value: Value) -> Value:
    """Give the variable a value of its own, whose adjoint comes from the later uses alone."""
    name = call.args[0] if isinstance(call, s.Apply) and call.args else None
    number = walk.numeric(value)
    is_local = isinstance(name, s.Name) and name.scope is s.Scope.LOCAL
    if not is_local or number is None or number.optional:
        refuse(ctx, "`insert_grad_of` needs a local variable that is known to hold numbers.")
    if not ctx.active(value) or not (number.is_array or number.is_scalar):
        return value
    assert isinstance(value, Var) and isinstance(name, s.Name)
    # An array gets a view, since a write through either name must reach the other.
    function = operator.getitem if number.is_array else heap.distinct
    rest = [Const(...)] * number.is_array
    fresh = ctx.emit(function, (value, *rest), number, effect=Effect.STATEFUL, role=Role.RULE)
    assert isinstance(fresh, Var)
    fresh.shape, fresh.hint, fresh.named = value.shape, name.id, True
    variables.store(ctx, name, fresh)
    return fresh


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
