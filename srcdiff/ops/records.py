"""One record for each operation. Passes ask it, and keep no lists of functions of their own.

Every default is the safe answer, so a function without a record costs speed and not correctness.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

from srcdiff.ir.types import Type


class Operation:
    """The class holds the defaults, and an instance only what has been declared."""

    #: It touches nothing but its operands, so it may be tried on samples, merged and moved.
    is_pure: bool = False
    #: For a function that takes any objects. It only looks at them, or does so and must run even
    #: if its result is unused, or keeps and rearranges references without computing from them.
    handles: Literal["reads", "reports", "moves"] | None = None
    #: The compiler runs it itself when all its operands are constants.
    folds: bool = False
    #: Its results must stay separate objects, even when they are equal.
    is_distinct: bool = False
    #: It cuts its operand off from its derivative.
    stops: bool = False

    #: When the result is a view of the first operand. Either way it holds that operand's entries.
    view: Literal["always", "if an array", "by layout", "by index"] | None = None
    is_read_only: bool = False
    #: All that it reads of the first operand: the shape and dtype, or the strides too.
    reads_only: Literal["shape", "layout"] | None = None
    #: The result's order in memory: by rows, or by rows if the operand is, as a copy or a view.
    order: Literal["rows", "copied", "viewed"] | None = None

    #: How the result's shape follows from the operands'. A number is the position of the shape.
    shape: Literal["same", "broadcast", "rearranged", "reduced"] | int | None = None
    #: The positions of the operands that can only be integers.
    integers: tuple[int, ...] = ()
    #: For where samples cannot tell the result's type: that type, an example of the result, or
    #: another function whose results have the same types.
    result: Type | None = None
    example: Any = None
    tried_instead: Callable[..., Any] | None = None

    #: The usual spelling of the same arithmetic, such as `operator.mul` for `np.multiply`.
    means: Any = None
    #: For an operator that works in place, the one that does not.
    updates_by: Any = None
    #: It gives zero if its first operand is zero.
    keeps_zero: bool = False
    #: It converts a sequence to an array itself, so its template takes the sequence.
    converts: bool = False
    is_absolute_value: bool = False
    #: For a test of `a` against `b`, the sign of `a - b` that a tie is treated as.
    tie: int = 0
    #: The position of the operand whose sign it takes.
    sign_of: int | None = None

    #: The attribute and the methods of an array that mean this function.
    attribute: str = ""
    methods: tuple[str, ...] = ()
    #: The method also takes the items of its tuple one by one, as in `a.reshape(2, 3)`.
    takes_loose_items: bool = False
    #: Generated code prefers the method.
    prints_as_method: bool = False

    #: Python that is inlined in place of a built-in function.
    definition: Callable[..., Any] | None = None
    #: A template's helper that reads better as one call. Kernels and higher orders still inline it.
    is_kept_whole: bool = False
    #: Python that takes its place when an operand is a stand-in for a library's object.
    with_stand_ins: Callable[..., Any] | None = None
    #: Its composite gives only the derivative, and the library's own call gives the value.
    is_restated: bool = False

    @property
    def is_mirrorable(self) -> bool:
        """Whether arrays with equal strides give the same writable view, or the same copy."""
        return bool(self.view) and not self.is_read_only


UNDECLARED = Operation()
_records: dict[Any, Operation] = {}


def record_of(function: Any) -> Operation:
    try:
        return _records.get(function, UNDECLARED)
    except TypeError:
        return UNDECLARED


def declare(*functions: Any, **facts: Any) -> None:
    """Add facts to the record of each function."""
    for function in functions:
        record = _records.setdefault(function, Operation())
        for name, fact in facts.items():
            # Otherwise the answer would depend on the order of imports.
            assert getattr(record, name) in (getattr(Operation, name), fact), (function, name)
            setattr(record, name, fact)


def having(fact: str) -> dict[Any, Any]:
    """The functions of the catalogue for which a fact is declared, each with its value."""
    return {function: vars(each)[fact] for function, each in _records.items() if fact in vars(each)}


def spellings(*functions: Any) -> tuple[Any, ...]:
    """The functions, and all that mean the same."""
    return *functions, *(each for each, meant in having("means").items() if meant in functions)
