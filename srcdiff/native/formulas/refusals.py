"""What no kernel can take. These errors leave a statement to Python, and tell the user why."""

from __future__ import annotations

from srcdiff.errors import Location, UnsupportedError, describe
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Method, Op, Stmt, Var
from srcdiff.native.formulas import crossing
from srcdiff.native.formulas.codes import Codes
from srcdiff.ops.samples import may_turn_complex
from srcdiff.runtime import language
from srcdiff.transform.reverse.replay import TABLES


def refusal(cause: str, advice: str, where: Location | None) -> UnsupportedError:
    return UnsupportedError(f"No machine code is made for {cause}.", advice, where)


def cannot_compile(op: Op) -> UnsupportedError:
    if is_dynamic(op):
        cause = "a call that needs the tape, or whose callee or types only the run knows"
        return refusal(cause, "Call it by name, on numbers and arrays.", op.where)
    if uses_heap(op):
        cause = "a list, dict or object that holds differentiated values and changes at run time"
        return refusal(cause, "Keep the values in an array.", op.where)
    if meets_real_or_complex(op):
        cause = "values that may be real or complex, as those of `eig` may"
        return refusal(cause, "Take their real part, or make them complex.", op.where)
    if op.function is language.catches:
        return refusal("`except`", "Test for the condition with `if`.", op.where)
    for var in (*walk.reads(op), *walk.results(op)):
        # What only moves a value has no name that would tell the user more.
        is_vague = var.type is t.UNKNOWN and op.function is not syntax.identity
        if not (crossing.is_native(var) or is_vague or var.type == t.Opaque(Codes)):
            return cannot_hold(var, op)
    name = f".{op.function.name}()" if isinstance(op.function, Method) else describe(op.function)
    name = "this call" if isinstance(op.function, syntax.Statement) else f"this call of `{name}`"
    return refusal(name, "Move it out of the loop.", op.where)


def cannot_hold(var: Var, stmt: Stmt) -> UnsupportedError:
    name, type_ = f"`{var.hint}`" if var.named else "a value", var.type
    advice = "Use numbers and arrays here."
    if isinstance(type_, t.Numeric) and type_.rank is None:
        what = "may be a number or an array, or has a number of axes that varies"
        advice = "Start it as an array of its final shape."
    elif isinstance(type_, t.Numeric):
        what = "may be None" if type_.optional else f"has the dtype {min(type_.dtypes)}"
    elif isinstance(type_, (t.Ref, t.Opaque)):
        what = f"is a Python {type_.cls.__name__}"
    else:
        what = "has a type that is not known before the call"
    return refusal(f"this line, in which {name} {what}", advice, stmt.where)


def cannot_loop(loop: Stmt) -> UnsupportedError:
    cause = "a loop over an iterator, or over a container that Python holds and the loop may edit"
    return refusal(cause, "Put the values in an array.", loop.where)


def refuse_other_dtypes(block: Block) -> None:
    for op in walk.operations(block.body):
        for var in () if op.boundary else (*walk.reads(op), *walk.results(op)):
            if (number := walk.numeric(var)) and not number.dtypes <= crossing.DTYPES:
                cause = f"numbers of dtype {min(number.dtypes - crossing.DTYPES)}"
                raise refusal(cause, "Convert them to float32 or float64.", op.where)


def is_dynamic(op: Op) -> bool:
    return isinstance(op.function, language.Binder)


def uses_heap(op: Op) -> bool:
    return any(var.type in TABLES for var in (*walk.reads(op), *walk.results(op)))


def meets_real_or_complex(op: Op) -> bool:
    numbers = filter(None, map(walk.numeric, (*walk.reads(op), *walk.results(op))))
    return any(number.may_be_complex and "f" in number.kinds for number in numbers)


def decides_kind(op: Op) -> bool:
    """Whether a result is real or complex by its values. A kernel would always make it complex."""
    return may_turn_complex(op.function) and meets_real_or_complex(op)


def refuse_dynamic_code(block: Block) -> None:
    for op in walk.operations(block.body):
        if is_dynamic(op) or uses_heap(op) or decides_kind(op):
            raise cannot_compile(op)
