"""Find the operation at which a derivative stopped being finite.

Under `check_finite`, generated code reports each derivative here. A NaN or an infinity is not yet
an error: `np.where` or an index may go on to discard it. So its birth is only remembered, and is
raised if the final derivative is not finite either.
"""

from __future__ import annotations

import cmath
from collections import deque
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from srcdiff.errors import Location, NonFiniteError
from srcdiff.runtime import trees

#: How many recent derivatives that are not finite can be traced to their birth.
REMEMBERED = 256
ADVICE = (
    "Keep the operands away from where the slope is infinite or undefined, say by adding a small "
    "constant, or select the safe entries first."
)


@dataclass(frozen=True, eq=False)
class Site:
    """An operation, with the names of its operands and the loops around it, outermost first."""

    function: str
    where: Location | None
    operands: tuple[str, ...]
    #: Each loop's line, and the name of its variable if that is a number.
    loops: tuple[tuple[int, str], ...]


@dataclass(eq=False)
class Birth:
    error: NonFiniteError
    is_discarded: bool = False


class Births:
    """What has gone wrong so far in one call."""

    def __init__(self) -> None:
        self.births: list[Birth] = []
        self.descendants: deque[tuple[Any, Birth]] = deque(maxlen=REMEMBERED)

    def birth_of(self, derivative: Any) -> Birth | None:
        return next((b for value, b in reversed(self.descendants) if value is derivative), None)

    def note(self, site: Site, given: Any, made: Any, operands: Any, trips: Any) -> None:
        bad_given, bad_made = non_finite(given), non_finite(made)
        parents = [birth for birth in map(self.birth_of, bad_given) if birth]
        for birth in parents:
            birth.is_discarded = not bad_made
        if bad_made and not bad_given:
            parents = [Birth(describe(site, bad_made[0], operands, trips))]
            kept = [birth for birth in self.births[1:] if not birth.is_discarded]
            self.births[1:] = kept[:REMEMBERED]
            self.births += parents
        self.descendants.extend((value, birth) for value in bad_made for birth in parents[:1])

    def require_finite(self, derivative: Any, where: Location | None) -> None:
        if not (bad := non_finite(derivative)):
            return
        if self.births:
            raise min(self.births, key=lambda birth: birth.is_discarded).error
        raise NonFiniteError(
            f"The derivative is {first_bad(bad[0])[1]}, though no compiled operation made it so. "
            "It came with a seed or a tangent, from a taped call, or from a sum that overflowed.",
            'Check those, and pass engine="source" to rule out the tape.',
            where,
        )


CURRENT: ContextVar[Births] = ContextVar("births")


def note_derivatives(site: Site, given: Any, made: Any, operands: Any, trips: Any) -> None:
    """Report that an operation turned the derivatives `given` into those `made`."""
    if births := CURRENT.get(None):
        births.note(site, given, made, operands, trips)


def non_finite(tree: Any) -> list[Any]:
    if isinstance(tree, (float, complex)):
        return [] if cmath.isfinite(tree) else [tree]
    if trees.is_inexact(tree):
        return [] if np.isfinite(tree).all() else [tree]
    if type(tree) is tuple:
        return [leaf for part in tree for leaf in non_finite(part)]
    leaves: list[Any] = []
    trees.tree_map(leaves.append, tree)
    return non_finite(tuple(leaves))


def first_bad(value: Any) -> tuple[tuple[int, ...], Any]:
    index = tuple(np.argwhere(~np.isfinite(np.atleast_1d(value)))[0].tolist())[: np.ndim(value)]
    return index, np.asarray(value)[index]


def describe(site: Site, derivative: Any, operands: Any, trips: Any) -> NonFiniteError:
    index, value = first_bad(derivative)
    entry = f"[{', '.join(map(str, index))}]" * bool(index)
    lines = [f"The derivative of `{site.function}` is {value}{entry and ' at entry '}{entry}."]
    for (line, name), (trip, item) in zip(site.loops, trips, strict=True):
        variable = f", where {name} = {item}" * bool(name)
        lines.append(f"It is in iteration {trip} (from 0) of the loop at line {line}{variable}.")
    lines += ["The operands are:"] * bool(operands)
    for name, operand in zip(site.operands, operands, strict=True):
        text = np.array2string(np.asarray(operand), threshold=8, separator=", ", prefix=" " * 6)
        lines.append(f"  {name} = {text if np.ndim(operand) else operand}")
        if index and np.shape(operand) == np.shape(derivative):
            lines[-1] += f", whose entry {entry} is {operand[index]}"
    return NonFiniteError("\n".join(lines), ADVICE, site.where)
