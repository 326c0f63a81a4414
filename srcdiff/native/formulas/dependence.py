"""Whether two accesses may touch one element. In doubt they may, which costs a copy or a loop."""

from __future__ import annotations

from collections.abc import Iterable

from srcdiff.ir import walk
from srcdiff.ir.nodes import Var
from srcdiff.native.formulas.affine import Affine
from srcdiff.native.formulas.elements import AXIS_NUMBERS, Access, axes_in, loads


class Overlaps:
    def __init__(self) -> None:
        self.order: dict[Var, int] = {}
        #: The buffers that the kernel allocates.
        self.fresh: set[Var] = set()

    def declare(self, variables: Iterable[Var]) -> None:
        for var in variables:
            self.order.setdefault(var, len(self.order))

    def may_share(self, left: Var, right: Var) -> bool:
        """A new buffer shares nothing with those that were there before it."""
        later = max(left, right, key=lambda var: self.order.get(var, -1))
        may_meet = not walk.regions(left).isdisjoint(walk.regions(right))
        return left is right or (may_meet and later not in self.fresh)

    def are_apart(self, left: Access, right: Access) -> bool:
        """Whether two accesses never meet, whatever the indices of their loops."""
        if left.buffer is not right.buffer:
            return not self.may_share(left.buffer, right.buffer)
        pairs = zip(left.index, right.index, strict=True)
        return any((a - b).fixed and is_steady(a) for a, b in pairs)

    def meet_only_in_step(
        self, written: Access, other: Access, extents: tuple[Affine, ...]
    ) -> bool:
        """Whether an element is touched by both accesses only in one trip of the loops."""
        if self.are_apart(written, other):
            return True
        pairs = zip(written.index, other.index, strict=False)
        fixed = {only_axis(a) for a, b in pairs if a == b and written.buffer is other.buffer}
        needed = {axis for axis, extent in enumerate(extents) if extent != 1}
        return written.buffer is other.buffer and needed <= fixed


def is_steady(index: Affine) -> bool:
    """Whether an index is the same in every trip of a nest."""
    return not axes_in(index) and not loads(index)


def only_axis(index: Affine) -> int | None:
    """The one loop of the nest that an index moves with, as `2 * i + n` does with `i`."""
    moving = [atom for atom in index.terms if not is_steady(Affine.of(atom))]
    return AXIS_NUMBERS.get(moving[0]) if len(moving) == 1 else None
