"""Stand-ins for the statements and expressions that the core spells as operations.

The printer turns each back into Python syntax. Those that compute a value also run, so that
type inference can try them on samples.
"""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Statement:
    """A piece of syntax that is printed and never called."""

    name: str


#: `raise exception from cause`, where the cause is optional.
RAISE = Statement("raise")
#: `with manager as result:`, which lasts until the next `EXIT_WITH` of the same block.
ENTER_WITH = Statement("with")
EXIT_WITH = Statement("end with")
#: `array[index] += value` and `array[index] -= value`.
ADD_INTO = Statement("+=")
SUBTRACT_FROM = Statement("-=")
ADDITIONS = (ADD_INTO, SUBTRACT_FROM)
AS_UPDATE = {operator.add: ADD_INTO, operator.sub: SUBTRACT_FROM}
AS_OPERATOR = {update: function for function, update in AS_UPDATE.items()}
#: Does nothing in the function itself; see `Role.PUBLISH` and `Role.REQUIRE_CONSTANT`.
MARKER = Statement("marker")
#: Stands between the forward and backward passes. Its operand is what the first one returns.
TURN = Statement("turn")
#: `callee(*args, **kwargs)`, where the callee is the first operand.
CALL = Statement("call")
#: Finds the derivative of a callee at run time. The driver puts its binder in this one's place.
BIND = Statement("bind")


def identity(value: Any) -> Any:
    """The operand itself, which builds a pack, or unpacks a sequence."""
    return value


def dimension(array: Any, axis: int) -> int:
    """`array.shape[axis]`."""
    return int(array.shape[axis])


def select(condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen if condition else other`."""
    return chosen if condition else other


def float_divide(a: float, b: float) -> float:
    """Division of Python floats that gives infinity or NaN where `/` would raise."""
    return a / b if b else a * math.inf
