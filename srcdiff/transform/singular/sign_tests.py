"""Which kink a test such as `x >= 0` looks at, and which side it takes at a tie."""

from __future__ import annotations

import operator
from collections import Counter, defaultdict

import numpy as np

from srcdiff import nn
from srcdiff.analysis.activity import is_active
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Branch, Const, Method, Op, Value, Var
from srcdiff.ops import record_of
from srcdiff.transform.singular.editing import pure_origin
from srcdiff.transform.singular.squares import PRODUCTS, QUOTIENTS, structure

OTHER_TIE = {operator.gt: operator.ge, operator.lt: operator.le}
OTHER_TIE |= {weak: strict for strict, weak in OTHER_TIE.items()}
COPIES = (np.copy, np.array, np.asarray, Method("copy"), Method("astype"), float)
#: A difference whose zero is a kink, and whether some value is that difference (1) or minus it.
Kink = tuple[object, int]


def kink_of(value: Value, other: Value = Const(0)) -> Kink:  # noqa: B008
    """The kink at which `value - other` is zero."""
    if walk.constant(value) == (0,) and walk.constant(other) != (0,):
        key, sign = kink_of(other)
        return key, -sign
    if walk.constant(other) != (0,):
        pair = structure(value), structure(other)
        return frozenset(pair), 1 if hash(pair[0]) < hash(pair[1]) else -1
    origin = pure_origin(value, frozenset())
    function, args = (origin.function, origin.args) if origin else (None, ())
    if function in (operator.sub, np.subtract):
        return kink_of(*args)
    if function in COPIES and args:
        return kink_of(args[0])
    if function in (operator.neg, np.negative):
        return kink_of(Const(0), args[0])
    for place in range(2 if function in PRODUCTS else function in QUOTIENTS):
        factor = args[1 - place]
        if isinstance(factor, Const) and np.isreal(factor.value) and factor.value:
            key, sign = kink_of(args[place])
            return key, sign if factor.value > 0 else -sign
    return structure(value), 1


def kink_of_whole(operands: tuple[Value, ...]) -> Kink | None:
    """For the kink of `x[i]` at 0, that of `x`."""
    varying = [each for each in operands if walk.constant(each) != (0,)]
    origin = pure_origin(varying[0], frozenset()) if len(varying) == 1 else None
    if not (origin and origin.function is operator.getitem and walk.numeric(origin.args[0])):
        return None
    return kink_of(*(origin.args[0] if each is varying[0] else each for each in operands))


def side_of_test(op: Op) -> tuple[tuple[Value, ...], int] | None:
    """The operands of a test of a sign, and the sign that it takes their zero difference for."""
    function, args = op.function, op.args
    tie = record_of(function).tie
    is_test = tie or function in (nn.relu, np.heaviside, np.signbit)
    if not (is_test and any(map(is_active, args))):
        return None
    if function is np.heaviside:
        at_zero = walk.constant(args[1])
        return (args[:1], 1 if at_zero == (1,) else -1) if at_zero in ((0,), (1,)) else None
    if tie:
        return args[:2], tie
    return args[:1], 1 if function is np.signbit else -1


def sides_of_tests(block: Block) -> dict[object, set[int]]:
    """The sides that the tests take at each kink, after bringing them into line where possible.

    At a tie, Python's `max(a, b)` and `min(a, b)` both give `a`, as if it were larger and smaller
    at once. Such a test only picks one of two equal numbers, so it may as well pick the other.
    """
    groups: dict[object, dict[Op, int]] = defaultdict(dict)
    of_items: dict[Op, Kink] = {}
    for op in walk.operations(block.body):
        if found := side_of_test(op):
            key, sign = kink_of(*found[0])
            groups[key][op] = sign * found[1]
            if whole := kink_of_whole(found[0]):
                of_items[op] = whole[0], whole[1] * sign
    divided = [group for group in groups.values() if len({*group.values()}) > 1]
    free = only_picking(block) if divided else set()
    for group in divided:
        fixed = {side for op, side in group.items() if op not in free}
        if len(fixed) < 2:
            (wanted,) = fixed or [next(iter(group.values()))]
            for op in (each for each, side in group.items() if side != wanted):
                op.function, group[op] = OTHER_TIE[op.function], wanted
    tested = {key: {*group.values()} for key, group in groups.items()}
    # Where an array has no test of its own, those of its entries stand in.
    for op, side in (item for group in groups.values() for item in group.items()):
        if op in of_items and of_items[op][0] not in groups:
            tested.setdefault(of_items[op][0], set()).add(side * of_items[op][1])
    return tested


def only_picking(block: Block) -> set[Op]:
    """The comparisons that do nothing but choose between their own two operands."""
    uses: Counter[Var] = Counter(walk.variables(*block.yields))
    picking: list[Op] = []
    for stmt in walk.statements(block.body):
        uses.update(walk.reads(stmt))
        for inner in walk.blocks(stmt):
            uses.update(walk.reads_at_end(stmt, inner))
        if isinstance(stmt, Branch) and not (stmt.then.body or stmt.otherwise.body):
            test = pure_origin(stmt.condition, frozenset())
            chosen = [*stmt.then.yields, *stmt.otherwise.yields]
            if test and test.function in OTHER_TIE and len(chosen) == 2:
                is_own = {*map(structure, chosen)} == {*map(structure, test.args)}
                picking += [test] * is_own
    return {test for test in picking if uses[test.result] == 1}  # type: ignore[index]
