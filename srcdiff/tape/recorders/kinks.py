"""Where a function tests the sign of `x`, `abs(x)` takes at 0 the side that the test takes.

The stable spellings of softplus and the logistic function are smooth only because both kinks
cancel. Of several tests of the same `x`, the nearest in the source counts. `np.maximum(x, 0)` is
one too, which takes the middle, as `abs` does on its own.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from srcdiff.errors import UnsupportedError
from srcdiff.nn import relu
from srcdiff.ops import having
from srcdiff.rules.registry import Mode
from srcdiff.runtime.numerics.kinks import sided_abs
from srcdiff.runtime.origins import is_own_module
from srcdiff.tape.recorders.slopes import inner, recent_entries, slopes_of
from srcdiff.tape.watched import dispatch, outcomes, refusals
from srcdiff.tape.watched.memory import BY_ORDER, current, is_followed
from srcdiff.tape.watched.outcomes import EXTREMES, ORDERINGS, SIGNS, Test, data_of, testing_frame
from srcdiff.tape.watched.values import WATCHED, Array, Key, Tagged, plain

ABSOLUTE = tuple(having("is_absolute_value"))
COPYSIGN = (np.copysign, math.copysign)
#: The side that each test puts 0 on. `sign(0)` is on neither, which no slope of `abs` matches.
SIDES = ORDERINGS | dict.fromkeys(EXTREMES, 0) | dict.fromkeys(SIGNS, math.nan) | {relu: -1}
#: How many tests and kinks are remembered, and how many operations back two values are compared.
REMEMBERED, DEPTH = 8, 32


@dataclass(eq=False)
class Kink:
    """A call of `abs` on something that has zeros."""

    call: Test
    zeros: Array
    side: float = 0
    #: How far away the test is that gave the side.
    distance: float = math.inf
    result: Tagged | None = None


class Sides:
    """The latest tests and kinks that one recorder has seen."""

    def __init__(self) -> None:
        self.tests: deque[Test] = deque(maxlen=REMEMBERED)
        self.kinks: deque[Kink] = deque(maxlen=REMEMBERED)

    def note(self, recorder: Any, test: Test) -> None:
        if test.function not in SIDES:
            return
        self.tests.appendleft(test)
        for kink in self.kinks:
            before = kink.side
            if follow(recorder, kink, test) and kink.side != before:
                revise(kink, test)


def absolute(function: Any, operands: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """`abs` of a watched real value that has zeros. None leaves any other to the usual rule."""
    if keywords.keys() - {"out"} or len(operands) != 1 or type(operands[0]) not in WATCHED:
        return None
    data = operands[0].raw
    has_zeros = np.count_nonzero(data) < data.size if type(data) is np.ndarray else not data
    if not has_zeros or np.iscomplexobj(data):
        return None
    value, frame = current(operands[0]), testing_frame()
    keys = sorted((key for key in value.tags if key.recording), key=BY_ORDER)
    if not (keys and frame) or any(has_users_rule(key, function) for key in keys):
        return None
    kink = Kink(Test(function, [value], {}, frame.f_code, frame.f_lasti), np.asarray(data == 0))
    for key in keys:
        for test in sorted(key.recorder.sides.tests, key=lambda each: distance(each, kink.call)):
            follow(key.recorder, kink, test)
        key.recorder.sides.kinks.append(kink)
    pushes_forward = any(key.recorder.mode is Mode.FORWARD for key in keys[1:])
    made = dispatch.call(sided_abs, (operands[0], slopes_at_zeros(kink), pushes_forward))
    if type(made) in WATCHED:
        # The four functions differ in the class of number that they give.
        made.raw = made.contents.raw = made.raw if np.ndim(data) else function(data)
        kink.result = made.contents
    target = keywords.get("out")
    target = target[0] if type(target) is tuple else target
    if target is None:
        return made
    dispatch.update(target, made)
    return target


def copysign(function: Any, operands: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Where a size and its sign are both 0, the size's own kink has no known side."""
    outcomes.note(function, operands, keywords)
    if keywords or len(operands) != 2 or not all(map(is_followed, operands)):
        return None
    size, sign = map(plain, operands)
    if np.shape(size) != np.shape(sign) or not np.any(zeros := (size == 0) & (sign == 0)):
        return None
    slopes = np.where(zeros, np.nan, 0).astype(np.result_type(size))[()]
    return dispatch.call(sided_abs, (operands[0], slopes)) * function(1, sign)


def has_users_rule(key: Key, function: Any) -> bool:
    rule = key.recorder.rule_for(function, [0.0], ())
    return rule is None or not is_own_module(rule.template.body.__module__)


def slopes_at_zeros(kink: Kink) -> Any:
    dtype = np.result_type(kink.call.operands[0].raw)
    return np.where(kink.zeros, kink.side, 0).astype(dtype)[()]


def distance(test: Test, call: Test) -> float:
    """In lines. Another function is further than any line."""
    return abs(test.where.line - call.where.line) if test.code is call.code else 1e9


def follow(recorder: Any, kink: Kink, test: Test) -> bool:
    """Give a kink the side of a test, if that is the nearest one so far of the same value."""
    apart = distance(test, kink.call)
    if apart >= kink.distance:
        return False
    pairs = test.difference, kink.call.difference
    ties = np.asarray(np.equal(*map(data_of, pairs[0])))
    if np.count_nonzero(ties) != np.count_nonzero(kink.zeros):
        return False
    # The two are the same up to a factor if their derivatives are.
    entries = recent_entries(recorder, [*pairs[0], *pairs[1]], DEPTH, 0)
    tested, taken = (
        slopes_of(recorder, pair, weights(mask), entries)
        for pair, mask in zip(pairs, (ties, kink.zeros), strict=True)
    )
    product, squares = inner(tested, taken), (inner(tested, tested), inner(taken, taken))
    lengths = math.prod(map(math.sqrt, squares))
    if not (0 < lengths < math.inf and math.isclose(abs(product), lengths, rel_tol=5e-6)):
        return False
    if test.code is not kink.call.code and not math.isclose(*squares, rel_tol=1e-5):
        return False
    kink.side, kink.distance = side_of(test) * math.copysign(1, product), apart
    return True


def side_of(test: Test) -> float:
    """The sign that a test treats 0 as."""
    first, *others = map(data_of, test.operands)
    if test.function is np.heaviside and np.ndim(others[0]) == 0:
        return float(2 * others[0] - 1)
    if test.function is np.signbit and not np.any(np.signbit(first) & (first == 0)):
        return 1
    return SIDES[test.function]


def weights(mask: Array) -> Array:
    """A different weight for each true entry, which depends only on its rank among them."""
    return np.where(mask, 2 + np.sin(np.cumsum(mask).reshape(mask.shape)), 0.0)


def revise(kink: Kink, test: Test) -> None:
    """Change the slope of an `abs` that came before its test. Only a tape has yet to use it."""
    for key, node in kink.result.tags.items() if kink.result else ():
        if hasattr(key.recorder, "entries"):
            key.recorder.entries[node].operands[1] = slopes_at_zeros(kink)
        elif key.recording:
            cause = (
                f"This tests the sign of a 0, whose `abs` at line {kink.call.where.line} must take "
                "the same side. In forward mode on the tape, its tangent is already in use."
            )
            advice = "Make the test before calling `abs`, or use reverse mode."
            raise refusals.remembered(UnsupportedError(cause, advice, test.where))
