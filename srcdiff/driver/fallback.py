"""Under `engine="auto"`, leave to the tape the smallest call around each refusal.

A refusal may lie on a path that is never taken. If the function has no effects, it waits
until a run reaches it, and that call starts again. Otherwise its function is taped from the outset,
since effects must happen once.
"""

from __future__ import annotations

import ast
import inspect
import operator
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from types import CodeType
from typing import TypeVar

from srcdiff.driver.stages.repeatability import is_private
from srcdiff.errors import InternalError, Location, SrcdiffError, UnsupportedError
from srcdiff.externals.calls import Call
from srcdiff.externals.taping import Taping, is_installed, is_installed_file
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Block, Const, Effect, Method, Op, Role, Stmt
from srcdiff.ops import library
from srcdiff.runtime import language

T = TypeVar("T")
#: The operations that raise their refusals themselves.
RAISING = (language.refuse, language.half_done)
#: The most operations that installed packages may add to one function.
MOST_OPERATIONS = 2000
OF_HANDLERS = (language.half_done, language.catches)


def until_compiled(call: Call, attempt: Callable[[], T]) -> T:
    """Compile again and again, while each failure teaches what to tape."""
    taping = call.taping
    while True:
        known = len(taping.functions) + len(taping.calls)
        taping.sizes.clear()
        try:
            return attempt()
        except SrcdiffError as error:
            if isinstance(error, InternalError) and call.may_tape:
                tape_around(taping, error, is_anywhere=True)
            elif not isinstance(error, MustTape):
                raise
            if known == len(taping.functions) + len(taping.calls):
                raise


class MustTape(UnsupportedError):
    """Ends an attempt that has found more to tape."""


def review_constructs(call: Call, block: Block, visible: t.Regions) -> None:
    """Decide on each refusal in the specialised function."""
    taping, ops = call.taping, list(walk.operations(block.body))
    refusals = [(op, error) for op in ops if call.may_tape and (error := refusal_in(op))]
    acts = (op for op in ops if op.effect is Effect.VISIBLE and op.function not in OF_HANDLERS)
    can_wait = refusals and taping.can_restart and all(is_private(op, visible) for op in acts)
    must_tape = call.may_tape and tape_largest(taping, ops)
    for op, error in refusals:
        if can_wait and error.where and op not in block.body and op.function in RAISING:
            taping.waiting[error.where] = error
        else:
            must_tape |= tape_around(taping, error)
    if must_tape:
        raise MustTape("More is left to the tape.")


def tape_largest(taping: Taping, ops: list[Op]) -> bool:
    """Each operation takes the later stages a millisecond or two, however short its source."""
    sizes: Counter[Location] = Counter()
    for op in ops if len(ops) > MOST_OPERATIONS else ():
        places = op.where.outwards() if op.where else ()
        sizes.update([each for each in places if is_installed_file(each.filename)][-1:])
    by_callee: Counter[CodeType | None] = Counter()
    for where, size in sizes.items():
        by_callee[taping.code_at(where)] += size
    code = max(by_callee, key=by_callee.__getitem__, default=None)
    if code is None or code in taping.functions or by_callee.total() <= MOST_OPERATIONS:
        return False
    error = UnsupportedError(f"`{code.co_name}` is too large to compile promptly.")
    if taping.meets_objects():
        return tape_around(taping, error, is_anywhere=True)
    taping.functions[code] = error
    return True


def refusal_in(op: Op) -> SrcdiffError | None:
    """The error that an operation may raise, if the tape could do better."""
    error = None
    if op.function is language.refuse and isinstance(op.args[0], Const):
        error = op.args[0].value
    elif op.function is language.half_done:
        error = UnsupportedError("A statement in a `try` may stop half-way.", "", op.where)
    elif op.role is Role.DYNAMIC and fills_object_array(op):
        cause = "A value that needs a derivative is stored in an array of dtype `object`."
        made = walk.origin(op.args[1])
        error = UnsupportedError(cause, "", made.where if made else None)
    elif masked := masked_operand(op):
        error = UnsupportedError("It computes with a masked array.", "", masked.where)
    elif op.function == Method("view") and op.role is Role.RULE and not walk.numeric(op.result):
        error = UnsupportedError("An array is viewed as one of another class.", "", op.where)
    return error if type(error) is UnsupportedError and not error.is_final else None


def masked_operand(op: Op) -> Op | None:
    """The call of `numpy.ma` whose result meets a value that may need a derivative in `op`."""
    callees = [each.value for each in op.args[:2] if isinstance(each, Const)]
    if op.role is not Role.DYNAMIC or not callees or type(callees[0]) is Method:
        return None
    if isinstance(callees[0], language.Taped):
        return op if callees[1:] and is_of_masks(callees[1]) else None
    makers = () if callees[0] is getattr else filter(None, map(walk.origin, op.args[1:]))
    return next((maker for maker in makers if is_of_masks(maker.function)), None)


def is_of_masks(function: object) -> bool:
    return library.module_of(function).split(".")[:2] == ["numpy", "ma"]


def fills_object_array(op: Op) -> bool:
    if walk.constant(op.args[0]) != (operator.setitem,) or not (made := walk.origin(op.args[1])):
        return False
    options = (walk.constant(each) for each in (*made.args[1:], *made.kwargs.values()))
    is_of_objects = any(each and each[0] in (object, "O", "object") for each in options)
    return is_of_objects and any(
        not isinstance(x.type, t.Opaque) for x in walk.variables(op.args[3])
    )


def review_rules(call: Call, statements: list[Stmt]) -> None:
    """Tape the library's functions whose missing rule the finished derivative still asks for."""
    ops = (op for op in walk.operations(statements) if op.function is language.refuse)
    errors = (op.args[0].value for op in ops if isinstance(op.args[0], Const))
    needed = {error.where for error in errors} & call.taping.offered - call.taping.calls
    if needed and call.may_tape:
        call.taping.calls |= needed
        raise MustTape("More is left to the tape.")


def reached(taping: Taping, error: BaseException) -> bool:
    """Whether a run has ended at a refusal that was waiting, which is taped from now on."""
    if type(error) is not UnsupportedError or error.where not in taping.waiting:
        return False
    return tape_around(taping, taping.waiting[error.where])


def tape_around(taping: Taping, error: SrcdiffError, is_anywhere: bool = False) -> bool:
    """Choose the function to tape for an error, and say whether that is news."""
    code = None if is_anywhere else next(enclosing(taping, error), None)
    code = code or next(iter(taping.inlined), None)
    if code is None or code in taping.functions:
        return False
    taping.functions[code] = error
    return True


def enclosing(taping: Taping, error: SrcdiffError) -> Iterator[CodeType]:
    """The functions around an error that are likely to keep to themselves what was refused.

    Only numbers, arrays and plain objects can return from the tape to compiled code. A package
    hands its objects on freely, so for those it takes the user's own function to be sure.
    """
    places = list(error.where.outwards()) if error.where else []
    for where, code in zip(places, map(taping.code_at, places), strict=True):
        if code and not is_installed(code) and not hands_on(code, where):
            yield code


def hands_on(code: CodeType, where: Location) -> bool:
    """Whether the value of the expression at `where` is returned, or stored in something."""
    try:
        lines, first = inspect.getsourcelines(code)
        tree = ast.parse(textwrap.dedent("".join(lines)))
    except (OSError, SyntaxError):
        return False
    margin = len(lines[0]) - len(lines[0].lstrip())
    spot = where.line - first + 1, where.column - margin, (where.end_column or 0) - margin
    names: set[str] = set()

    def is_held(node: ast.expr | None) -> bool:
        if isinstance(node, (ast.Tuple, ast.List)):
            return any(map(is_held, node.elts))
        if isinstance(node, ast.Call):
            return (node.lineno, node.col_offset, node.end_col_offset) == spot
        return isinstance(node, ast.Name) and node.id in names

    statements = (node for node in ast.walk(tree) if isinstance(node, (ast.Assign, ast.Return)))
    for stmt in sorted(statements, key=lambda node: node.lineno):
        if is_held(stmt.value):
            if isinstance(stmt, ast.Return) or not isinstance(stmt.targets[0], ast.Name):
                return True
            names.add(stmt.targets[0].id)
    return False
