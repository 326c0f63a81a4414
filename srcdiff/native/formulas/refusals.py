"""What no kernel can take, and the errors that say so at the user's line."""

from __future__ import annotations

from srcdiff.errors import Location, UnsupportedError, describe
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Const, Method, Op, Stmt, Var
from srcdiff.native.formulas import crossing
from srcdiff.runtime import heap, language


def refusal(cause: str, advice: str, where: Location | None) -> UnsupportedError:
    return UnsupportedError(f"jit=True cannot compile {cause}.", f"{advice}pass jit=False.", where)


def cannot_compile(op: Op, in_loop: bool) -> UnsupportedError:
    for var in (*walk.reads(op), *walk.results(op)):
        if not crossing.is_native(var) and var.type is not t.UNKNOWN:
            return cannot_hold(var, op)
    name = f".{op.function.name}()" if isinstance(op.function, Method) else describe(op.function)
    advice = "Call it once on a whole array" if in_loop else "Call it outside the function"
    return refusal(f"this call of `{name}`{' in a loop' * in_loop}", f"{advice}, or ", op.where)


def cannot_hold(var: Var, stmt: Stmt) -> UnsupportedError:
    name, type_ = f"`{var.hint}`" if var.named else "a value", var.type
    advice = "Use numbers and arrays here, or "
    if isinstance(type_, t.Numeric) and type_.rank is None:
        what = "may be a number or an array, or has a number of axes that varies"
        advice = "Start it as an array of its final shape, or "
    elif isinstance(type_, t.Numeric):
        what = "may be None"
    elif isinstance(type_, (t.Ref, t.Opaque)):
        what = f"is a Python {type_.cls.__name__}"
    else:
        what = "has a type that is not known before the call"
    return refusal(f"this line, in which {name} {what}", advice, stmt.where)


def refuse_other_dtypes(block: Block) -> None:
    for op in walk.operations(block.body):
        for var in () if op.boundary else (*walk.reads(op), *walk.results(op)):
            if (number := walk.numeric(var)) and not number.dtypes <= crossing.DTYPES:
                cause = f"numbers of dtype {min(number.dtypes - crossing.DTYPES)}"
                raise refusal(cause, "Convert them to float32 or float64, or ", op.where)


def refuse_dynamic_code(block: Block) -> None:
    """Name the line that needs the heap or a callee that is bound at run time."""
    ops = list(walk.operations(block.body))
    for op in ops:
        callee = op.args[0] if op.function is syntax.CALL else Const(op.function)
        if not isinstance(callee, Const) or isinstance(callee.value, language.Binder):
            cause = "a call that needs the tape, or whose callee or types only the run knows"
            raise refusal(cause, "Call it by name, on numbers and arrays, or ", op.where)
    tables = t.Opaque(heap.Heap), t.Opaque(heap.Marks)
    users = [op for op in ops if any(var.type in tables for var in walk.reads(op))]
    if users:
        cause = "a list, dict or object that holds differentiated values and changes at run time"
        where = next((op.where for op in users if op.where and op.where.statement), users[0].where)
        raise refusal(cause, "Keep the values in an array, or ", where)
