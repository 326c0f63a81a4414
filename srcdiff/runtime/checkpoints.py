"""Trade time for memory: run parts of the forward pass again instead of saving their values."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from srcdiff.errors import ArgumentError, running_location
from srcdiff.runtime.heap import Heap
from srcdiff.runtime.portable import portable

State = tuple[Any, ...]


def checkpointed(steps: range, snapshots: int) -> range:
    """`steps`, for a `for` loop that is reversed with only `snapshots` copies of its state.

    >>> def iterate(x):
    ...     for _ in checkpointed(range(1000), snapshots=10):
    ...         x = x + 0.001 * x
    ...     return x
    >>> round(srcdiff.grad(iterate)(1.0), 4)
    2.7169
    """
    if type(steps) is not range or not isinstance(snapshots, (int, np.integer)) or snapshots < 1:
        raise ArgumentError(
            "`checkpointed` takes a range and a positive count, "
            f"not {steps!r:.40} and {snapshots!r:.40}.",
            "Write `for t in checkpointed(range(n), snapshots=10):`.",
            running_location(),
        )
    return steps


def checkpoint(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, recomputed in the backward pass instead of saved. It also serves as a decorator.

    >>> @checkpoint
    ... def block(x):
    ...     return np.tanh(np.tanh(x))
    >>> srcdiff.grad(lambda x: block(block(x)))(0.0)
    1.0
    """
    if not callable(f):
        raise ArgumentError(f"Only a function can be checkpointed, not {f!r:.60}.")

    @functools.wraps(f)
    @portable
    def recomputed(*args: Any, **kwargs: Any) -> Any:
        for _ in checkpointed(range(1), snapshots=1):
            result = f(*args, **kwargs)
        return result

    return recomputed


def copy_state(state: State, written: int) -> State:
    """A state with copies of its first `written` values, which overlap as the originals do."""
    memory, copies = Heap(), list(state)
    for position in range(written):
        if isinstance(state[position], np.ndarray):
            copies[position] = memory.shadow(state[position])
            copies[position][...] = state[position]
    return tuple(copies)


def first_stride(steps: int, snapshots: int) -> int:
    """How far to go before the next snapshot, so that reversing `steps` repeats the fewest.

    With `s` snapshots and each step run at most `r` more times, C(s + r, s) steps can be reversed
    (Griewank and Walther, 2000).
    """
    # These are C(s + r, s) for r = repeats, and for the two before it.
    repeats, reach, previous, least = 0, 1, 0, 0
    while reach < steps:
        repeats += 1
        reach, previous, least = reach * (snapshots + repeats) // repeats, reach, previous
    return max(least, 1, steps - (reach - previous))


class Schedule:
    """Gives a loop's states, last first. For each, `restore` one and `offer` those that follow."""

    def __init__(self, steps: range, snapshots: int, start: State, written: int) -> None:
        self.steps, self.snapshots, self.written = steps, snapshots, written
        self.positions, self.states = [0], [start]
        #: The step to reverse next, and the one that the state at hand comes before.
        self.goal, self.reached = len(steps), 0

    def restore(self) -> State:
        self.goal -= 1
        if self.positions[-1] > self.goal:
            self.positions.pop()
            self.states.pop()
        self.reached = self.positions[-1]
        return copy_state(self.states[-1], self.written)

    def missing(self) -> range:
        """The steps that lead from the restored state to the wanted one."""
        return self.steps[self.reached : self.goal]

    def offer(self, state: State) -> None:
        self.reached += 1
        last, free = self.positions[-1], self.snapshots - len(self.states)
        if free and self.reached == last + first_stride(self.goal + 1 - last, free + 1) < self.goal:
            self.positions.append(self.reached)
            self.states.append(copy_state(state, self.written))
