"""Write `np.array([da, db])` for the adjoint of `a, b = x`, in place of zeros and stores."""

from __future__ import annotations

import operator

import numpy as np

from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Const, Dim, Op, Pack, Stmt, Value, Var

STORES = (operator.setitem, *syntax.ADDITIONS)
LONGEST = 24


def write_out_vectors(block: Block, lengths: dict[Dim, int]) -> None:
    for zeros in [stmt for stmt in block.body if isinstance(stmt, Op)]:
        vector = zeros.result
        if not (zeros.function is np.zeros and zeros.generated and isinstance(vector, Var)):
            continue
        length = lengths.get(vector.shape[0], 0) if vector.shape and not vector.shape[1:] else 0
        if not (0 < length <= LONGEST and is_double(vector)):
            continue
        stores = first_stores(vector, block.body[block.body.index(zeros) + 1 :], length)
        if len(stores) > length / 2:
            last, made = list(stores.values())[-1], list[Stmt]()
            items = (entry(stores.get(place), made) for place in range(length))
            zeros.function, zeros.args, zeros.kwargs = np.array, (Pack(list, (*items,)),), {}
            gone = {zeros, *stores.values()}
            parts = ([*made, zeros] if x is last else [x] * (x not in gone) for x in block.body)
            block.body = [stmt for part in parts for stmt in part]


def is_double(value: Value) -> bool:
    number = walk.numeric(value)
    return bool(number and number.dtypes == {"float64"} and not walk.is_tensor(value))


def first_stores(vector: Var, later: list[Stmt], length: int) -> dict[int, Op]:
    """By position, the stores of numbers that come before any other use of a vector."""
    stores: dict[int, Op] = {}
    for stmt in later:
        if not isinstance(stmt, Op):
            break
        if vector not in walk.reads(stmt):
            continue
        if stmt.function not in STORES or stmt.args[0] is not vector:
            break
        _, index, value = stmt.args
        place = index.value if isinstance(index, Const) else None
        is_number = is_double(value) and getattr(walk.numeric(value), "is_scalar", False)
        if not (is_number and type(place) is int and 0 <= place < length) or place in stores:
            break
        stores[place] = stmt
    return stores


def entry(store: Op | None, made: list[Stmt]) -> Value:
    """What a store leaves in a zero. Any operation for that goes into `made`."""
    if store is None:
        return Const(0.0)
    value = store.args[2]
    if store.function is operator.setitem or store.function is syntax.ADD_INTO:
        return value
    negated = Var(getattr(value, "type"))  # noqa: B009
    made.append(Op(operator.neg, (value,), result=negated, comment=store.comment, generated=True))
    return negated
