"""Choose, among equivalent spellings, the one that is shortest to read and quickest to run."""

from __future__ import annotations

import itertools
import operator
from dataclasses import replace
from itertools import pairwise, takewhile

import numpy as np

from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Const, Effect, Loop, Method, Op, Pack, Stmt, Value, Var
from srcdiff.ops import record_of, shapes
from srcdiff.ops.library import name_of
from srcdiff.runtime import arrays

WITH_AXIS = (np.sum, np.mean, np.max, np.min, np.prod, np.var, np.std, np.cumsum, np.cumprod)
FULL_SLICE = Pack(slice, (Const(None),) * 3)


def respell(block: Block, keeps_value: bool = True) -> None:
    """With `keeps_value`, the user's own sums keep their order, and so their exact rounding."""
    if not keeps_value:
        sum_rows_of_squares(block, walk.count_uses(block))
    mapping: dict[Var, Value] = {}
    visit(block, mapping, walk.count_uses(block))
    walk.substitute(block, mapping)


def visit(block: Block, mapping: dict[Var, Value], uses: dict[Var, int]) -> None:
    body: list[Stmt] = []
    for stmt in block.body:
        if isinstance(stmt, Loop):
            unpack_in_header(stmt, uses)
            update_last(stmt, uses)
            count_upwards(stmt, body, uses)
        for inner in walk.blocks(stmt):
            visit(inner, mapping, uses)
        if isinstance(stmt, Op):
            source, result = stmt.args[0] if stmt.args else None, stmt.result
            is_move = stmt.function is syntax.identity
            if is_move and isinstance(source, Var) and isinstance(result, Var):
                source.type, source.shape = result.type, result.shape
                if result.claim > source.claim and not source.named:
                    source.take_name(result)
                mapping[result] = source
                continue
            stmt.args = tuple(whole_shape(arg, stmt, body, uses) for arg in stmt.args)
            sum_of_products(stmt, body, uses)
            respell_operation(stmt)
        body.append(stmt)
    block.body = body


def unpack_in_header(loop: Loop, uses: dict[Var, int]) -> None:
    """Write `for a, b in pairs`."""
    targets = [var for var in walk.variables(loop.target) if uses[var] == 1 and loop.iterable]
    for first in loop.block.body[:3]:
        if not isinstance(first, Op):
            return
        is_unpacking = first.function is syntax.identity and isinstance(first.result, Pack)
        if is_unpacking and first.result and first.args[0] in targets:
            loop.target = walk.replaced(loop.target, {first.args[0]: first.result})
            loop.block.body.remove(first)
        elif first.effect is Effect.VISIBLE and not first.generated:
            return


def update_last(loop: Loop, uses: dict[Var, int]) -> None:
    """Put `x = f(x)` after the tangent's statements that still read the old `x`."""
    body = loop.block.body
    for last in loop.block.yields:
        op = last.origin if isinstance(last, Var) and uses[last] == 1 else None
        if op is None or op.effect is not Effect.PURE or op.generated or op not in body:
            continue
        start = body.index(op)
        passed = list(takewhile(is_pure_derivative, body[start + 1 :]))
        if op.result is last:
            body.insert(start + len(passed), body.pop(start))


def count_upwards(loop: Loop, before: list[Stmt], uses: dict[Var, int]) -> None:
    """`range(n)` for `range(n - 1, -1, -1)`, if the counter is not read."""
    source = loop.iterable
    if not isinstance(loop.target, Var) or uses[loop.target]:
        return
    if isinstance(source, Const) and type(source.value) is range:
        loop.iterable = Const(range(len(source.value)))
    counter = walk.origin(source, range)
    if counter and walk.constant(walk.pack(*counter.args[1:])) == ((-1, -1),):
        last = walk.origin(counter.args[0], operator.sub)
        if last and walk.constant(last.args[1]) == (1,):
            if not isinstance(count := last.args[0], Var) or count in uses:
                loop.iterable = Var(t.Opaque(range), "indices")
                before.append(Op(range, (count,), {}, loop.iterable, generated=True))


def is_pure_derivative(stmt: Stmt) -> bool:
    return isinstance(stmt, Op) and stmt.generated and stmt.effect is Effect.PURE


def whole_shape(value: Value, user: Op, before: list[Stmt], uses: dict[Var, int]) -> Value:
    """`x.shape` in place of a tuple of all its lengths."""
    if not (isinstance(value, Pack) and value.cls is tuple and value.items):
        return value
    origins = [walk.origin(item, syntax.dimension) for item in value.items]
    array = origins[0].args[0] if origins[0] else None
    number = walk.numeric(array)
    # Lengths that were passed in may have been read in another function.
    if array is None or array not in uses or number is None or number.rank != len(origins):
        return value
    for axis, op in enumerate(origins):
        if not (op and op.args[0] is array and walk.constant(op.args[1]) == (axis,)):
            return value
    if user.function in (operator.getitem, operator.setitem):
        return value
    shape = Var(t.TupleOf(tuple, (t.INT,) * len(origins)), "shape")
    read = Op(getattr, (array, Const("shape")), {}, shape, generated=True)
    before.append(replace(read, where=user.where, comment=user.comment))
    return shape


def sum_of_products(op: Op, before: list[Stmt], uses: dict[Var, int]) -> None:
    """`np.vdot(a, b)` for `np.sum(a * b)` in derivative code, which makes no temporary."""
    if not (op.generated and op.function is np.sum and len(op.args) == 1 and not op.kwargs):
        return
    quiet = takewhile(lambda stmt: isinstance(stmt, Op) and not stmt.writes, reversed(before))
    inner = next((each for each in quiet if op.args[0] in walk.results(each)), None)
    if not (isinstance(inner, Op) and isinstance(inner.result, Var)):
        return
    whole, shape = walk.numeric(inner.result), inner.result.shape
    is_spare_product = inner.function is operator.mul and uses[inner.result] == 1
    if is_spare_product and whole and whole.kinds == {"f"}:
        if whole.rank and all(shapes.fills_shape(shapes.shape_of(a), shape) for a in inner.args):
            op.function, op.args = operator.matmul if whole.rank == 1 else np.vdot, inner.args
            before.remove(inner)


def sum_rows_of_squares(block: Block, uses: dict[Var, int]) -> None:
    """`np.vecdot(a, a)` for `(a ** 2).sum(axis=-1)`, which is several times as quick."""
    spare: set[Stmt] = set()
    for square, op in pairwise(walk.statements(block.body)):
        if not (isinstance(square, Op) and isinstance(op, Op) and op.function is np.sum):
            continue
        base = walk.numeric(square.args[0]) if square.function is operator.pow else None
        if not (base and base.is_array and base.dtype == "float64" and (base.rank or 0) > 1):
            continue
        axis = walk.constant(op.kwargs["axis"]) if op.kwargs.keys() == {"axis"} else None
        is_square = walk.constant(square.args[1]) == (2,) and op.args == (square.result,)
        is_last_axis = axis in ((-1,), ((base.rank or 0) - 1,))
        if is_square and is_last_axis and uses[walk.results(square)[0]] == 1:
            op.function, op.args, op.kwargs = np.vecdot, square.args[:1] * 2, {}
            spare.add(square)
    walk.remove_operations(block, spare.__contains__)


def drop_defaults(op: Op) -> None:
    """Write `np.sum(a)` for `np.sum(a, None, keepdims=False)`, as templates pass them on."""
    while len(op.args) > 1 and walk.constant(op.args[-1]) == (None,):
        op.args = op.args[:-1]
    for name, default in (("keepdims", False), ("where", True), ("axis", None)):
        if isinstance(given := op.kwargs.get(name), Const) and given.value is default:
            op.kwargs = {key: value for key, value in op.kwargs.items() if key != name}


def respell_operation(op: Op) -> None:
    receiver, name = getattr(op.args[0], "type", None) if op.args else None, name_of(op.function)
    if isinstance(receiver, t.Opaque) and getattr(receiver.cls, name, None) is op.function:
        op.function = Method(name)
    if op.function is enumerate and walk.constant(op.args[-1]) == (0,):
        op.args = op.args[:1]
    if op.function is itertools.product and walk.constant(op.kwargs.get("repeat")) == (1,):
        op.kwargs = {}
    number = walk.numeric(op.args[0]) if op.args else None
    if number is None:
        return
    if op.function is arrays.keep:
        is_scalar = all((each := walk.numeric(arg)) and each.is_scalar for arg in op.args)
        op.function, op.args = syntax.select if is_scalar else np.where, (*op.args, Const(0.0))
    result = walk.numeric(op.result)
    spreads_number = op.function is np.broadcast_to and number.is_scalar
    if op.generated and spreads_number and result and result.rank == 1:
        # A real vector is quicker to make than a view, and to multiply by.
        length = op.args[1].items[0] if isinstance(op.args[1], Pack) else op.args[1]
        op.function, op.args = np.full, (length, op.args[0])
    if op.generated and op.function is np.full and isinstance(one := op.args[-1], Const):
        if len(op.args) == 2 and type(one.value) is float and one.value == 1:
            op.function, op.args = np.ones, op.args[:1]
    record = record_of(op.function)
    if op.function in WITH_AXIS:
        drop_defaults(op)
    if not number.is_array or number.optional:
        return
    if record.prints_as_method and not {"a", "shape", "newshape"} & op.kwargs.keys():
        op.function = Method(op.function.__name__)
    elif record.attribute not in ("", "ndim", "dtype") and len(op.args) == 1 and not op.kwargs:
        name = "T" if op.function is np.matrix_transpose and number.rank == 2 else record.attribute
        op.function, op.args = getattr, (op.args[0], Const(name))
    elif op.function is np.expand_dims and number.rank is not None and len(op.args) == 2:
        if isinstance(axis := op.args[1], Const) and -number.rank - 1 <= axis.value <= number.rank:
            index = (*[FULL_SLICE] * (axis.value % (number.rank + 1)), Const(None))
            subscript = walk.pack(*index) if index[1:] else index[0]
            op.function, op.args = operator.getitem, (op.args[0], subscript)
