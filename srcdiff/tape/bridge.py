"""A taped call inside compiled code.

Compiled code keeps derivatives in a heap, by the identity of each number and the address of each
array. At the border, what the call can reach becomes watched, with its derivative taken from that
heap. Afterwards, what it can still reach becomes plain, and the derivatives go back.

At a higher order there are several heaps. Each is a `Level`, with a recorder of its own. The
derivatives of an inner level are ordinary values to the outer ones, and cross the same border.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from srcdiff.errors import (
    SrcdiffError,
    TapeFallbackWarning,
    UnsupportedError,
    describe,
    running_location,
)
from srcdiff.rules.registry import Mode, Registry
from srcdiff.runtime import trees
from srcdiff.runtime.heap import distinct, owner
from srcdiff.runtime.language import Taped
from srcdiff.runtime.origins import is_library_function
from srcdiff.tape.hooks.interception import call_traced
from srcdiff.tape.recorders import derivatives
from srcdiff.tape.recorders.forward import ForwardAccumulator, Tangent
from srcdiff.tape.recorders.reverse import Tape
from srcdiff.tape.references import Exchange
from srcdiff.tape.watched import memory, nesting, number_text
from srcdiff.tape.watched.memory import current
from srcdiff.tape.watched.values import (
    SPELLED,
    WATCHED,
    ArrayMemory,
    Key,
    Tagged,
    Watched,
    WatchedArray,
    watched,
)


@dataclass(frozen=True)
class Level:
    mode: Mode
    #: The heap in forward mode, and in reverse mode the marks on the values that are active.
    table: Any
    rules: Registry | None


class ForwardSide:
    """A level in forward mode, during one call."""

    def __init__(self, level: Level, border: Border) -> None:
        self.table, self.border = level.table, border
        self.recorder = ForwardAccumulator(level.rules)

    def admit(self, data: Any, value: Tagged) -> None:
        tangent = self.border.enter(self.table.get(data))
        # The heap's array is written when the call ends.
        is_array = isinstance(data, np.ndarray)
        tangent = tangent.copy() if is_array else tangent + derivatives.zeros(data)
        value.tags[self.recorder.key] = Tangent(self.border.bare(tangent), masked=True)

    def publish(self, data: Any, value: Tagged) -> None:
        tag = value.tags.get(self.recorder.key)
        if tag and tag.error:
            raise tag.error
        if isinstance(data, np.ndarray) and (tag or self.table.holds(data)):
            self.border.enter(self.table.shadow(data))[...] = tag.raw if tag else 0.0
        elif tag:
            self.table.set(data, self.border.leave(derivatives.finished(tag.raw, data)))

    def finish(self, result: Any) -> Any:
        return result


class ReverseSide:
    """A level in reverse mode, during one call. Afterwards it is the call's pullback."""

    def __init__(self, level: Level, border: Border) -> None:
        self.table, self.border = level.table, border
        self.recorder = Tape(persistent=True, rules=level.rules)
        self.inputs: list[tuple[Any, int]] = []
        #: An array that was overwritten with constants has no node, but its adjoint is still reset.
        self.outputs: list[tuple[Any, int | None]] = []
        #: By identity, each saved value beside the copy that this tape alone holds.
        self.saved: dict[int, tuple[Tagged, Tagged]] = {}

    def admit(self, data: Any, value: Tagged) -> None:
        value.tags[self.recorder.key] = node = next(self.recorder.nodes)
        self.recorder.has_complex |= derivatives.is_complex(data)
        self.inputs.append((data, node))

    def publish(self, data: Any, value: Tagged) -> None:
        node = value.tags.get(self.recorder.key)
        if node is not None or self.table.holds(data):
            self.outputs.append((data, node))
            self.table.mark(data)

    def kept(self, leaf: Any) -> Any:
        """Pass a saved value out over the border: to outer levels it is one more result."""
        if type(leaf) is not Tagged or not leaf.saved:
            return leaf
        if id(leaf) not in self.saved:
            data = self.border.leave(watched(Tagged(distinct(leaf.raw), leaf.tags)))
            self.saved[id(leaf)] = leaf, Tagged(data, {})
        return self.saved[id(leaf)][1]

    def finish(self, result: Any) -> Any:
        for entry in self.recorder.entries.values() if self.border.sides else ():
            entry.replace_values(self.kept)
        del self.border
        return result, TapedCall(self.pull)

    def pull(self, border: Border, heap: Any) -> None:
        for _, value in self.saved.values():
            entered = border.enter(value.raw)
            value.tags = current(entered).tags if type(entered) in WATCHED else {}
        seeds = []
        for data, node in self.outputs:
            if isinstance(data, np.ndarray):
                shadow = border.enter(heap.shadow(data))
                seed, shadow[...] = shadow.copy(), 0.0
            else:
                seed = border.enter(heap.take(data)) + derivatives.zeros(data)
            seeds += [] if node is None else [(node, border.bare(seed))]
        adjoints = self.recorder.pull(seeds, {node for _, node in self.inputs}, masked=True)
        for data, node in self.inputs:
            if node in adjoints and isinstance(data, np.ndarray):
                shadow = border.enter(heap.shadow(data))
                shadow += adjoints[node]
            elif node in adjoints:
                total = border.enter(heap.get(data)) + adjoints[node]
                heap.set(data, border.leave(total))


class Border:
    """Makes values watched for each level on the way in, and plain on the way out."""

    def __init__(self, levels: tuple[Level, ...]) -> None:
        #: The outermost first.
        self.sides = [
            (ReverseSide if x.mode is Mode.REVERSE else ForwardSide)(x, self) for x in levels
        ]
        #: By identity, each plain number or owner of memory, beside its watched form.
        self.entered: dict[int, tuple[Any, Watched]] = {}
        #: By identity, each watched number or array that has a plain form.
        self.known: dict[int, tuple[Watched, Any]] = {}
        #: The memory that compiled code can see, and its value when it last could.
        self.shared: dict[int, tuple[ArrayMemory, Tagged | None]] = {}

    def is_active(self, data: Any) -> bool:
        return any(side.table.holds(data) for side in self.sides)

    def are_constants(self, items: Any) -> bool:
        tables = (side.table.marked.keys() for side in self.sides)
        are_numbers = nesting.SCALARS.issuperset(map(type, items))
        return are_numbers and all(table.isdisjoint(map(id, items)) for table in tables)

    def bare(self, leaf: Any) -> Any:
        return leaf.raw if type(leaf) in WATCHED and not current(leaf).tags else leaf

    def enter(self, data: Any) -> Any:
        if id(data) in self.entered:
            return self.entered[id(data)][1]
        is_array = type(data) is np.ndarray
        if not (is_array or self.is_active(data)):
            return data
        if not is_array or data.base is None:
            made = self.admitted(data)
        else:
            whole = owner(data)
            entered = self.entered.get(id(whole))
            source = entered[1] if entered else self.admitted(whole, data)
            made = memory.view_of(source, Tagged(data, {})) if data is not whole else source
            made.stamp = made.stamp if made is source else None
        self.entered[id(data)], self.known[id(made)] = (data, made), (made, data)
        return made

    def admitted(self, whole: Any, view: Any = None) -> Watched:
        # The heap's own arrays are views of bytes.
        data = whole if trees.is_inexact(whole) else whole.reshape(-1).view(view.dtype)
        value = Tagged(data, {})
        for side in self.sides:
            if side.table.holds(data):
                side.admit(data, value)
        made = watched(value)
        self.entered[id(whole)], self.known[id(made)] = (whole, made), (made, data)
        if type(made) is WatchedArray:
            shared = memory.memory_of(made)
            self.shared[id(shared)] = shared, shared.whole
        return made

    def leave(self, leaf: Any) -> Any:
        if type(leaf) not in WATCHED:
            return leaf
        if id(leaf) not in self.known:
            data = leaf.raw if type(leaf) is WatchedArray else distinct(leaf.raw)
            self.known[id(leaf)] = leaf, data
            if type(leaf) is WatchedArray:
                shared = memory.memory_of(leaf)
                self.shared.setdefault(id(shared), (shared, None))
            for side in () if type(leaf) is WatchedArray else reversed(self.sides):
                side.publish(data, leaf.contents)
        return self.known[id(leaf)][1]

    def finish(self, result: Any) -> Any:
        """Close each level, the innermost first, since it gives the others more to follow."""
        for made, data in self.known.values():
            require_same_shape(made.raw, data)
        while self.sides:
            side = self.sides.pop()
            side.recorder.searches.require_none(side.recorder)
            for shared, before in list(self.shared.values()):
                memory.detach(shared)
                if shared.whole is not before:
                    side.publish(shared.array, shared.whole)
            side.recorder.close()
            side.recorder.key.has_lapsed = True
            result = side.finish(result)
        return result


@dataclass(frozen=True)
class TapedCall:
    """What compiled code calls in place of a derivative's forward or backward function."""

    body: Callable[..., Any]
    levels: tuple[Level, ...] = ()

    def __call__(self, *args: Any) -> Any:
        border = Border(self.levels)
        with ExitStack() as stack:
            for side in border.sides:
                side.recorder.open(next(Key.serials), is_hooked=True)
                stack.callback(side.recorder.close)
            return border.finish(self.body(border, *args))


def bound(
    callee: Taped | TapedCall, level: Level, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> TapedCall:
    """A call as `level` differentiates it, beside any levels that already do."""
    if isinstance(callee, Taped):
        return TapedCall(partial(call_across, callee, args, kwargs), (level,))
    return TapedCall(lambda border: callee.body(border, *args), (level, *callee.levels))


def call_across(how: Taped, args: tuple[Any, ...], kwargs: dict[str, Any], border: Border) -> Any:
    for arg in (*args, *kwargs.values()):
        if type(arg) is np.ndarray and trees.is_inexact(arg):
            border.enter(arg)

    strangers: set[int] = set()

    def inward(leaf: Any) -> Any:
        if type(leaf) in WATCHED:
            strangers.add(id(leaf))
            return refuse_followed(leaf)
        # A constant array is left alone in an object, which other threads may be using.
        is_shared = type(leaf) is np.ndarray and id(owner(leaf)) in border.entered
        return border.enter(leaf) if is_shared or border.is_active(leaf) else leaf

    def outward(leaf: Any) -> Any:
        if type(leaf) is Tagged:
            return None if any(side.recorder.key in leaf.tags for side in border.sides) else leaf
        return leaf if id(leaf) in strangers else border.leave(leaf)

    held: list[Any] = []
    before, result = Exchange(inward, border.are_constants, held), None
    try:
        (function, *operands), named = before.run((args, dict(kwargs)))
        is_active = any(current(each).tags for _, each in border.entered.values())
        keys = [side.recorder.key for side in border.sides]
        number_text.admit((*operands, *named.values()), keys)
        with before.following():
            result = call_traced(function, *operands, **named)
        require_constant(held, border)
        result = number_text.marked(result) if SPELLED else result
    except SrcdiffError as error:
        if how.reason and how.reason.cause not in error.cause + error.advice:
            error.advice += f"\nThis ran on the tape, for this reason: {how.reason.cause}"
        raise
    finally:
        result = Exchange(outward).run_after(before, result)
    if is_active:
        warn_once(how, function)
    return result


def require_constant(held: list[Any], border: Border) -> None:
    """What a library's object holds stays plain, so a read through it would count as a constant."""
    for leaf in held:
        entered = border.entered.get(id(owner(leaf))) if type(leaf) is np.ndarray else None
        if border.is_active(leaf) or (entered and current(entered[1]).tags):
            raise UnsupportedError(
                "A taped call can reach a value that needs a derivative through a library's "
                "object, and a derivative cannot follow it there.",
                "Make the object inside the function, after the write, or give it a copy.",
                running_location(),
            )


def require_same_shape(now: Any, before: Any) -> None:
    if now is not before and np.shape(now) != np.shape(before):
        raise UnsupportedError(
            "A taped call assigns to the `.shape` of an array that compiled code has given it.",
            'Write `a = a.reshape(shape)`, or use engine="tape".',
            running_location(),
        )


def refuse_followed(leaf: Any) -> Any:
    if memory.is_followed(leaf):
        raise UnsupportedError(
            "A compiled derivative reads a value that an open tape is watching.",
            'Pass the value as an argument, or give the derivative engine="tape".',
            running_location(),
        )
    return leaf


_warned: set[Any] = set()


def warn_once(how: Taped, function: Any) -> None:
    if how.reason is None:
        return
    where = how.site or running_location()
    if (key := (where, how.reason.cause, getattr(function, "__code__", None))) not in _warned:
        name = getattr(function, "__name__", "the call")
        name = describe(function) if is_library_function(function) else name
        message = f"`{name}` is differentiated by the tape, which is slower. {how.reason.cause} "
        message += f"To choose that, and silence this warning, write srcdiff.trace({name})."
        filename, line = (where.filename, where.line) if where else ("<unknown>", 0)
        warnings.warn_explicit(message, TapeFallbackWarning, filename, line)
        _warned.add(key)
