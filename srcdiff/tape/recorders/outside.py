"""Operations that ran outside the tape, and bring their own backward function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from srcdiff.errors import ArgumentError, SrcdiffError
from srcdiff.rules.registry import Mode
from srcdiff.runtime import trees
from srcdiff.runtime.arguments import conform_leaf
from srcdiff.tape.recorders.recorder import is_watchable
from srcdiff.tape.recorders.rules import Rule
from srcdiff.tape.watched import dispatch, memory, nesting
from srcdiff.tape.watched.values import WATCHED, Path, plain, users_location


class OutsideRule(Rule):
    def __init__(
        self,
        name: str,
        backward: Callable[..., Any],
        paths: list[Path],
        count: int,
        is_single: bool,
    ) -> None:
        super().__init__(name, Mode.REVERSE)
        self.backward, self.where = backward, users_location()
        #: Where each leaf is among the `count` inputs, and whether there is one bare output.
        self.paths, self.count, self.is_single = paths, count, is_single

    def refusal(self, detail: str = "") -> SrcdiffError:
        return Mode.FORWARD.error(
            f"The recorded operation `{self.function}` has only a backward function.",
            "For forward mode, make it a function and give that a template with @srcdiff.tangent_.",
            self.where,
        )


class Curvature(Rule):
    """The derivative of a backward function, which computes on plain values."""

    def __init__(self, operation: OutsideRule) -> None:
        super().__init__(operation.function, Mode.REVERSE)
        self.where = operation.where

    def refusal(self, detail: str = "") -> SrcdiffError:
        return Mode.REVERSE.error(
            f"The recorded operation `{self.function}` has no second derivative.",
            "Make it a function, and give that a template with @srcdiff.adjoint.",
            self.where,
        )


class OutsidePlan:
    """Like an `AdjointPlan`, but it calls the operation's backward function."""

    lacking, elementwise, selects, reads_result = "", False, False, False

    def __init__(self, operation: OutsideRule, flows: tuple[int, ...]) -> None:
        self.operation, self.flows = operation, flows
        self.reads = frozenset(range(len(operation.paths)))

    def narrowed(self, flows: tuple[int, ...]) -> OutsidePlan:
        return OutsidePlan(self.operation, flows)

    def shares(self, seed: Any, result: Any, row: Sequence[Any], is_watched: bool) -> list[Any]:
        operation, name = self.operation, self.operation.function
        # The sweep conjugates complex adjoints around a template. A user's function needs none.
        given = trees.tree_map(conjugated, dispatch.stop(seed))
        found = dispatch.stop(operation.backward(*([given] if operation.is_single else given)))
        gradients = found if isinstance(found, (tuple, list)) else (found,)
        if len(gradients) != operation.count:
            raise ArgumentError(
                f"The backward function of `{name}` returned {len(gradients)} gradients for "
                f"{operation.count} inputs.",
                "Return one gradient, or None, for each input.",
                operation.where,
            )
        shares = [nesting.part_at(gradients, operation.paths[i]) for i in self.flows]
        what = f"gradient that `{name}` returned"
        shares = [
            share if share is None else conjugated(conform_leaf(share, plain(row[i]), what))
            for i, share in zip(self.flows, shares, strict=True)
        ]
        return noted(Curvature(operation), (seed, row), shares) if is_watched else shares


def conjugated(leaf: Any) -> Any:
    return np.array(leaf.conjugate()) if isinstance(leaf, np.ndarray) else leaf.conjugate()


def record(name: str, inputs: Any, outputs: Any, backward: Callable[..., Any]) -> Any:
    if not callable(backward):
        raise ArgumentError(f"The backward function of `{name}` is {backward!r:.60}.")
    inputs = inputs if isinstance(inputs, (tuple, list)) else (inputs,)
    paths = [path for path, _ in nesting.leaves(inputs)]
    is_single = not isinstance(outputs, (tuple, list))
    operation = OutsideRule(name, backward, paths, len(inputs), is_single)
    return noted(operation, inputs, dispatch.stop(outputs))


def noted(rule: Rule, inputs: Any, outputs: Any) -> Any:
    """Plain `outputs`, watched by each recorder that follows one of the `inputs`."""
    row = [leaf for _, leaf in nesting.leaves(inputs)]
    tags = (memory.current(leaf).tags for leaf in row if type(leaf) in WATCHED)
    keys = {key for each in tags for key in each if key.recording}
    parts = {p: dispatch.fresh(leaf) for p, leaf in nesting.leaves(outputs) if is_watchable(leaf)}
    for key in sorted(keys, key=memory.BY_ORDER):
        key.recorder.note_parts(rule, row, outputs, parts)
    return nesting.replaced(outputs, parts)
