"""What a tape and an accumulator have in common."""

from __future__ import annotations

import sys
from functools import cache
from types import CodeType, FrameType
from typing import Any, Self

import numpy as np

from srcdiff.errors import ArgumentError, SrcdiffError, UnsupportedError
from srcdiff.rules.registry import RULES, Mode, Registry, check_registry
from srcdiff.runtime import finite, trees
from srcdiff.runtime.arrays import UNWATCH
from srcdiff.tape import bytecode
from srcdiff.tape.bytecode import NEWEST, VERSION
from srcdiff.tape.hooks import gates, interception, protocols
from srcdiff.tape.recorders import kinks, searches
from srcdiff.tape.recorders.rules import RuleBook
from srcdiff.tape.watched import memory, outcomes, refusals
from srcdiff.tape.watched.dispatch import NOTICED, NUMBERS, fresh, stop_if_followed
from srcdiff.tape.watched.values import (
    WATCHED,
    Key,
    Tagged,
    Watched,
    WatchedSubclass,
    users_frame,
    users_location,
)


@cache
def set_up() -> None:
    """Connect the lower layers to the code above them, before there is any watched value."""
    protocols.install()
    interception.PROXIES.install()
    UNWATCH.append(stop_if_followed)
    NOTICED.update(dict.fromkeys(map(id, outcomes.NOTED), outcomes.note))
    NOTICED.update(dict.fromkeys(map(id, kinks.ABSOLUTE), kinks.absolute))
    NOTICED.update(dict.fromkeys(map(id, kinks.COPYSIGN), kinks.copysign))


def require_known_python() -> None:
    if not bytecode.IS_KNOWN:
        raise UnsupportedError(
            f"This needs the tape, which works on CPython 3.11 to {NEWEST[0]}.{NEWEST[1]} and not "
            f"on {sys.implementation.name} {VERSION[0]}.{VERSION[1]}.",
            'Upgrade srcdiff, or use one of those versions. With engine="source", an error says '
            "what keeps a function from being compiled.",
            users_location(),
        )


class Recorder:
    """A recorder tags the results of the operations that it is told about.

    It is told by `note_call` and `note_parts` for a function with one result or several, and
    `note_load` and `note_store` for subscripts.
    """

    def __init__(self, mode: Mode, rules: Registry | None) -> None:
        require_known_python()
        set_up()
        RULES.load()
        check_registry(rules)
        self.key, self.mode, self.rules = Key(), mode, rules
        #: The code and line of the `with` statement that opened it.
        self.block: tuple[CodeType, int] | None = None
        self.checks_finite = finite.CURRENT.get(None) is not None
        self.rule_for = RuleBook(rules, mode).rule_for
        self.sides, self.searches = kinks.Sides(), searches.Searches()

    def __enter__(self) -> Self:
        return self.enter(next(Key.serials))

    def enter(self, order: int) -> Self:
        self.open(order)
        frame = users_frame()
        self.block = frame and (frame.f_code, frame.f_lineno)
        return self

    def open(self, order: int, is_hooked: bool = False) -> None:
        """`is_hooked` says that what will be recorded is a taped function."""
        if self.key.recorder is not None:
            cause = f"This {type(self).__name__} is open already."
            raise UnsupportedError(cause, "Nest a new one.", users_location())
        self.key.open(self, order)
        gates.install(self.rules, is_hooked)

    def close(self) -> None:
        if self.key.recorder is not None:
            self.key.close()
            gates.remove_if_unused()

    def __exit__(self, cls: object, error: BaseException | None, traceback: object) -> None:
        self.close()
        if refusal := refusals.refusal_behind(error):
            raise refusal from None

    def require_open(self, method: str) -> None:
        if self.key.recorder is None:
            raise UnsupportedError(
                f"`{method}` was called on a {type(self).__name__} that is not recording.",
                "Call it inside the `with` block, before asking for a result.",
                users_location(),
            )

    def note_test(self, test: outcomes.Test, frame: FrameType) -> None:
        self.sides.note(self, test)
        self.searches.note(self, test, frame)

    def note_load(self, array: Tagged, index: Any, repeats: bool, result: Tagged) -> None:
        raise NotImplementedError

    def note_refusal(self, error: SrcdiffError, sources: list[Any], result: Tagged) -> None:
        """`result` depends on the values with these tags, but asking how raises `error`."""
        raise NotImplementedError

    def tag_of(self, leaf: Any) -> Any:
        """This recorder's tag for a result. A view catches up with stores, even after closing."""
        if type(leaf) is WatchedSubclass:
            cause = f"A result is a `{leaf.__class__.__name__}`, which cannot carry a derivative."
            raise ArgumentError(cause, "Return `np.asarray` of it.", users_location())
        if type(leaf) not in WATCHED:
            return None
        value, shared = memory.current(leaf), leaf.memory
        if self.key not in value.tags and shared is not None and self.key in shared.whole.tags:
            index = memory.locate(shared, leaf.raw, ...)
            self.note_load(shared.whole, index, memory.may_repeat(index), value)
        return value.tags.get(self.key)

    def operate(self, function: Any, operands: Any, first: Any, second: Any) -> Any:
        """Apply and note an operator, given its operands' tags. None leaves it to `call`."""
        return None

    def tagged(self, leaf: Any, tag: Any) -> Watched:
        """A watched leaf with this recorder's tag. A plain array or a view is copied first."""
        if type(leaf) in WATCHED and leaf.memory is None and not leaf.contents.saved:
            leaf.contents = Tagged(leaf.raw, {**leaf.contents.tags, self.key: tag})
            return leaf  # type: ignore[no-any-return]
        shared = leaf.memory if type(leaf) in WATCHED else None
        if type(leaf) not in WATCHED or (shared is not None and leaf.raw is not shared.array):
            leaf, shared = fresh(leaf), None
        value = Tagged(leaf.raw, {**memory.current(leaf).tags, self.key: tag})
        if shared is None and leaf.contents.saved and type(leaf.raw) is np.ndarray:
            leaf.contents.raw = leaf.raw.copy("K")
        leaf.contents = value
        if shared is not None:
            leaf.stamp = shared.whole = value
        return leaf  # type: ignore[no-any-return]


def is_watchable(leaf: Any) -> bool:
    """Whether a leaf is floating. A subclass, such as a masked array, is refused."""
    if type(leaf) in WATCHED or type(leaf) in NUMBERS:
        return True
    if type(leaf) is np.ndarray or not trees.is_inexact(leaf):
        return type(leaf) is np.ndarray and leaf.dtype.kind in "fc"
    cause = f"A {type(leaf).__name__} cannot be watched."
    raise ArgumentError(cause, "Use floats and plain NumPy arrays.", users_location())
