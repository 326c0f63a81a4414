"""Symbolic shapes, which prove where nothing is broadcast.

A result gets the lengths of its operands where that is certain, and new symbols elsewhere. Two
lengths that are known not to be 1 must be equal if an elementwise operation on them succeeds.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from srcdiff.ir import walk
from srcdiff.ir.nodes import Const, Dim, Op, Pack, Shape, Value, Var
from srcdiff.ops import library
from srcdiff.ops.records import record_of
from srcdiff.runtime.numerics import contractions

ONE = Dim(1, True)


def unknown(rank: int, unit: bool | None = None) -> Shape:
    return tuple(Dim(object(), unit) for _ in range(rank))


def shape_of(value: Value) -> Shape | None:
    type_ = walk.numeric(value)
    if type_ is None or type_.rank is None:
        return None
    return value.shape if isinstance(value, Var) and type_.rank else ()


def length(value: Value) -> Dim:
    """The dimension that an integer stands for."""
    if isinstance(value, Const) and isinstance(value.value, int) and value.value >= 0:
        return Dim(int(value.value), value.value == 1)
    if isinstance(value, Var) and value.length_of:
        return value.length_of
    return Dim(value if isinstance(value, Var) else object())


def broadcast(shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes), default=0)
    columns = zip(*((ONE,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(broadcast_axis(column) for column in columns)


def broadcast_axis(dims: Sequence[Dim]) -> Dim:
    longer = list(dict.fromkeys(dim for dim in dims if not dim.unit))
    for dim in longer:
        if dim.unit is False or len(longer) == 1:
            return dim
    return Dim(frozenset(longer)) if longer else ONE


def fills(part: Dim, whole: Dim) -> bool:
    """Whether `part`, which broadcasts to `whole`, is certainly as long."""
    return part == whole or part.unit is False or bool(whole.unit)


def fills_shape(part: Shape | None, whole: Shape | None) -> bool:
    if part is None or whole is None or len(part) != len(whole):
        return False
    return all(map(fills, part, whole))


def merged(left: Dim, right: Dim) -> Dim:
    return left if left == right else Dim(object(), left.unit if left.unit == right.unit else None)


def result_shape(op: Op, rank: int) -> Shape:
    shape = known_shape(op)
    return shape if shape is not None and len(shape) == rank else unknown(rank)


def known_shape(op: Op) -> Shape | None:
    function, args = op.function, op.args
    if isinstance(rule := record_of(function).shape, int) and len(args) > rule:
        given = args[rule]
        sizes = given.items if isinstance(given, Pack) else (given,)
        if function is np.reshape and not all(map(is_length, sizes)):
            return tuple(length(size) if is_length(size) else Dim(object()) for size in sizes)
        return tuple(map(length, sizes)) if all(shape_of(size) == () for size in sizes) else None
    if function in (np.eye, np.identity, np.arange) and len(args) == 1 and not op.kwargs:
        return (length(args[0]),) * (1 if function is np.arange else 2)
    if function in (np.stack, np.concatenate) and args and isinstance(args[0], Pack):
        return joined([shape_of(part) for part in args[0].items], op)
    if function in (np.array, np.asarray) and isinstance(
        display := args[0] if args else None, Pack
    ):
        are_numbers = display.cls in (list, tuple) and all(shape_of(x) == () for x in display.items)
        return (length(Const(len(display.items))),) if are_numbers else None
    shapes = [shape_of(arg) for arg in args]
    if function is np.einsum and isinstance(args[0], Const) and isinstance(args[0].value, str):
        return contracted(args[0].value, [shape for shape in shapes[1:] if shape is not None])
    if not shapes or (first := shapes[0]) is None:
        return None
    if rule == "same" and "shape" not in op.kwargs:
        return first
    if function is operator.getitem:
        return indexed(first, args[1])
    if rule == "reduced":
        return reduced(first, op)
    if rule == "rearranged":
        return rearranged(first, op)
    complete = [shape for shape in shapes if shape is not None]
    if len(complete) < len(shapes) or op.kwargs:
        return None
    if library.is_elementwise(function) or function is np.linalg.cross:
        return broadcast(complete) if function is not np.where or len(args) == 3 else None
    return product_shape(function, *complete) if len(complete) == 2 else None


def rearranged(shape: Shape, op: Op) -> Shape | None:
    """Follow the axes through a trial on an array whose lengths all differ."""
    rest: Any = walk.constant(Pack(tuple, op.args[1:]))
    named: Any = walk.constant(Pack(dict, tuple(op.kwargs.values()), tuple(op.kwargs)))
    if not (rest and named):
        return None
    is_every_axis = all(each is None for each in (*rest[0], *named[0].values()))
    if op.function is np.squeeze and is_every_axis and None in (dim.unit for dim in shape):
        return None
    probe = [1 if dim.unit else axis + 2 for axis, dim in enumerate(shape)]
    try:
        moved = op.function(np.broadcast_to(0, probe), *rest[0], **named[0])
    except (TypeError, ValueError):
        return None
    return tuple(ONE if n == 1 else shape[n - 2] for n in moved.shape)


def joined(parts: list[Shape | None], op: Op) -> Shape | None:
    axis = walk.constant(op.args[1] if len(op.args) > 1 else op.kwargs.get("axis", Const(0)))
    known = [part for part in parts if part is not None]
    if not axis or type(axis[0]) is not int or len(known) < len(parts):
        return None
    if len(set(map(len, known))) != 1 or not (known[0] or op.function is np.stack):
        return None
    columns = list(zip(*known, strict=True))
    dims = [next((d for d in column if d.unit is not None), column[0]) for column in columns]
    if op.function is np.stack:
        dims.insert(axis[0] % (len(dims) + 1), length(Const(len(parts))))
    else:
        position = axis[0] % len(dims)
        dims[position] = total(columns[position])
    return tuple(dims)


def total(parts: Sequence[Dim]) -> Dim:
    fixed = [dim.symbol for dim in parts if isinstance(dim.symbol, int)]
    if len(fixed) == len(parts):
        return length(Const(sum(fixed)))
    is_not_one = sum(fixed) > 1 or all(dim.unit is False for dim in parts)
    # The same lengths have the same sum in any order.
    return Dim(("sum", frozenset(Counter(parts).items())), False if is_not_one else None)


def is_length(size: Value) -> bool:
    """Whether an integer is certainly not the -1 that `reshape` fills in."""
    if isinstance(size, Const):
        return isinstance(size.value, int) and size.value >= 0
    return isinstance(size, Var) and size.length_of is not None


def product_shape(function: Any, a: Shape, b: Shape) -> Shape | None:
    if function is np.outer and len(a) == len(b) == 1:
        return a + b
    matrices = 1 <= len(a) <= 2 and 1 <= len(b) <= 2
    if function is np.linalg.solve and matrices:
        return b
    if function in (operator.matmul, np.matmul) or (function is np.dot and matrices):
        columns = b[-1:] if len(b) > 1 else ()
        return (*broadcast([a[:-2], b[:-2]]), *a[-2:-1], *columns)
    return None


def contracted(subscripts: str, shapes: list[Shape]) -> Shape | None:
    try:
        terms, output = contractions.label_axes(subscripts, tuple(map(len, shapes)))
        axes = list(zip("".join(terms), (dim for shape in shapes for dim in shape), strict=True))
    except ValueError:
        return None
    return tuple(broadcast_axis([dim for each, dim in axes if each == label]) for label in output)


def reduced(shape: Shape, op: Op) -> Shape | None:
    axis = walk.constant(op.args[1] if len(op.args) > 1 else op.kwargs.get("axis", Const(None)))
    keepdims = walk.constant(op.kwargs.get("keepdims", Const(False)))
    if axis is None or keepdims is None or len(op.args) > 2 or not shape:
        return None
    given: Any = range(len(shape)) if axis[0] is None else axis[0]
    gone = {each % len(shape) for each in (given if isinstance(given, Sequence) else [given])}
    if keepdims[0]:
        return tuple(ONE if i in gone else dim for i, dim in enumerate(shape))
    return tuple(dim for i, dim in enumerate(shape) if i not in gone)


def indexed(shape: Shape, index: Value) -> Shape | None:
    items = index.items if isinstance(index, Pack) and index.cls is tuple else (index,)
    picked = [
        shape_of(item) for item in items if (n := walk.numeric(item)) and n.kinds <= {"i", "u"}
    ]
    if len(picked) == len(items) and None not in picked:
        return (*broadcast([each or () for each in picked]), *shape[len(items) :])
    remaining, result = list(shape), []
    for position, item in enumerate(items):
        type_ = walk.numeric(item)
        if isinstance(item, Const) and item.value is None:
            result.append(ONE)
        elif isinstance(item, Const) and item.value is Ellipsis:
            after = sum(not walk.is_none(later) for later in items[position + 1 :])
            while len(remaining) > after:
                result.append(remaining.pop(0))
        elif not remaining:
            return None
        elif isinstance(item, Pack) and item.cls is slice:
            result.append(sliced(remaining.pop(0), item))
        elif type_ and type_.kinds <= {"i", "u"} and type_.rank == 0:
            remaining.pop(0)
        elif type_ and type_.rank == 1 and len(items) == 1 and type_.kinds == {"b"}:
            # A mask may be written between two uses, so each use has a length of its own.
            remaining.pop(0)
            result.append(Dim(object()))
        else:
            return None
    return (*result, *remaining)


def sliced(dim: Dim, bounds: Pack) -> Dim:
    fixed = walk.constant(bounds)
    if fixed is None:
        return Dim((dim, walk.fingerprint(bounds)))
    piece: Any = fixed[0]
    start, stop = piece.start or 0, piece.stop or 0
    if piece.step in (None, 1) and start >= 0 >= stop and piece.stop != 0:
        # `x[1:]` and `x[:-1]` have the same length, so only the count that is cut matters.
        return Dim((dim, start - stop)) if start - stop else dim
    return dim if piece == slice(None, None, -1) else Dim((dim, walk.fingerprint(bounds)))
