"""Dense Jacobians and Hessians."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from srcdiff.driver.derivative import BothModes, Transformed
from srcdiff.driver.pipeline import Version
from srcdiff.errors import ForwardNotImplementedError, ReverseNotImplementedError, SrcdiffError
from srcdiff.matrices.choosing import FEW, in_order, is_native
from srcdiff.matrices.cores import MOST_SHAPES, Core
from srcdiff.matrices.layouts import Array, Seeds
from srcdiff.matrices.sweeps import CHUNK, Args, Point, Sweep, staged_options
from srcdiff.options import Options
from srcdiff.runtime import jacobians
from srcdiff.runtime.memory import require_room
from srcdiff.runtime.tensors import Tensor
from srcdiff.tape import engine

#: A function with effects cannot be tried for the size of its result. Up to so many inputs, it is
#: taken in forward mode.
FEW_INPUTS = 256


@dataclass
class Stage:
    """How to make one call by a core, so that `vmap` can batch it further."""

    core: Core
    operands: list[Any]
    #: Takes the core's result, whose arrays have these further axes first, and gives the call's.
    finish: Callable[[Any, tuple[int, ...]], Any]
    #: Whether the ordinary call would mend a NaN.
    may_mend: bool
    version: Version
    is_strict: bool = False


def unit_seeds(count: int) -> Seeds:
    return few_unit_seeds(count) if count <= 256 else Seeds(np.arange(count))


@lru_cache(maxsize=16)
def few_unit_seeds(count: int) -> Seeds:
    return Seeds(np.arange(count))


class Jacobian(Transformed):
    """Its `args` are those of `jacobians.jacobian`, ahead of the user's."""

    @cached_property
    def staged(self) -> dict[bool, Options]:
        return staged_options(self.args[0])

    @cached_property
    def forward_by_shapes(self) -> dict[Hashable, bool]:
        return {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            point = self.point(args, kwargs)
            if point is None:
                return self.func(*self.args, *args, **kwargs)
            value, blocks = self.at(point)
        except SrcdiffError as error:
            raise self.located(error) from None
        return (value, blocks) if self.args[2] else blocks

    def point(self, args: Args, kwargs: dict[str, Any]) -> Point | None:
        """None if the definition in plain Python has to take the call."""
        modes: BothModes = self.args[0]
        if engine.sees_watched(modes.pull.function, args, kwargs):
            return None
        point = Point(modes, self.staged, args, kwargs)
        leaves = jacobians.arrays_in(point.inputs.tree) if Tensor.library else []
        has_tensors = any(isinstance(leaf, Tensor) for leaf in leaves)
        return point if point.inputs.size and not has_tensors else None

    def at(self, point: Point) -> tuple[Any, Any]:
        sweep = self.sweep(point)
        try:
            matrix = dense(sweep)
        except (ForwardNotImplementedError, ReverseNotImplementedError):
            if point.modes.mode != "auto" or not point.is_pure(not sweep.forward):
                raise
            matrix = dense(sweep := point.sweep((not sweep.forward,), self.args[2]))
        blocks = assembled(sweep, [matrix.T if sweep.forward else matrix], self.args[1])
        return sweep.value, blocks

    def sweep(self, point: Point) -> Sweep:
        mode, wants_value = point.modes.mode, self.args[2]
        if mode != "auto":
            is_acting = mode == "forward" and point.bound(True) and not point.is_pure(True)
            return point.sweep((True, False) if is_acting else (mode == "forward",), wants_value)
        size, known = point.inputs.size, self.forward_by_shapes
        key = size, *[each.shape for each in point.args if type(each) is np.ndarray]
        if key not in known:
            if len(known) >= MOST_SHAPES:
                known.clear()
            if point.is_pure(True):
                known[key] = size == 1 or size <= point.sweep((True,), True).outputs.size
            else:
                known[key] = point.bound(True) is not None and size <= FEW_INPUTS
        forward = known.get(key, True)
        return point.sweep((forward, not forward), wants_value)

    def stage(self, args: Args, kwargs: dict[str, Any]) -> Stage | None:
        """None unless a core takes all the seeds at once."""
        point = self.point(args, kwargs)
        if point is None or not (
            point.is_pure(point.modes.mode != "reverse") or point.is_pure(False)
        ):
            return None
        sweep, (_, several, wants_value, _) = self.sweep(point), self.args
        like = sweep.seeds_like
        if like.dtype.kind == "c" or not 0 < like.size**2 <= CHUNK:
            return None
        core, count = sweep.whole if wants_value else sweep.whole.only(1), like.size
        sweep.core = core if sweep.core else None
        choice = next((each for each in sweep.choices(count) if each[1] >= count), None)
        if choice is None:
            return None
        # The result's layout is taken now, from the first member.
        batch, _ = choice[0], sweep.outputs
        operands = sweep.seeded(
            like.split(unit_seeds(count).rows(0, count, batch.axis), batch.axis)
        )

        def finish(result: Any, lead: tuple[int, ...]) -> Any:
            pieces = sweep.images_like.pieces(result[1], count, batch.axis, lead)
            blocks = assembled(sweep, pieces, several)
            return (result[0], blocks) if wants_value else blocks

        facts = sweep.may_mend, sweep.version, batch.outcome.is_strict
        return Stage(batch.core, [*operands, count], finish, *facts)

    def versions(self, args: Args, kwargs: dict[str, Any]) -> list[Version] | None:
        """The batched versions that such a call may run. Nothing runs now."""
        point = self.point(args, kwargs) if args else None
        mode = self.args[0].mode
        found = []
        for forward in {"forward": [True], "reverse": [False]}.get(mode, [True, False]):
            if not (point and point.is_pure(forward) and (bound := point.bound(forward))):
                return None
            sweep = Sweep(point, forward, bound, self.args[2])
            assert sweep.core
            version = likeliest(sweep.core, sweep.places, False, bound.prepared.version)
            if version is None:
                return None
            found.append(version)
        return found


def likeliest(
    core: Core, places: tuple[int, ...], is_whole: bool, staged: Version
) -> Version | None:
    """The batched version that runs for small arrays and more than a few members."""
    vectorised = core.vectorised(places, is_whole)
    prefers_loop = core.options.jit and (is_whole or not (vectorised and is_native(vectorised)))
    for batch, _ in in_order(core, places, is_whole, FEW, -FEW if prefers_loop else FEW):
        if not isinstance(built := batch.core.built, Exception):
            run, module = built
            return replace(staged, function=run, text=module.text, in_python=module.in_python)
    return None


def assembled(sweep: Sweep, pieces: list[Array], several: bool) -> Any:
    """The blocks, from the rows for all seeds, in one piece or in one for each leaf of an image."""
    inputs, outputs = sweep.point.inputs, sweep.outputs
    turned = [piece.swapaxes(-1, -2) if sweep.forward else piece for piece in pieces]
    arrays = [outputs.tree, *inputs.tree]
    kinds = {each.dtype.char if type(each) is np.ndarray else "" for each in (*arrays, *pieces)}
    if kinds in ({"d"}, {"f"}) and len(pieces) == len(inputs.tree):
        if all(x.ndim for x in inputs.tree):
            # The usual case needs no copy.
            pairs = zip(turned, inputs.tree, strict=True)
            shapes = ((piece, piece.shape[:-2] + arrays[0].shape + x.shape) for piece, x in pairs)
            found = tuple([np.ascontiguousarray(piece).reshape(shape) for piece, shape in shapes])
            return found if several else found[0]
    matrix = np.concatenate(turned, -2 if sweep.forward else -1) if turned[1:] else turned[0]
    return jacobians.blocks(matrix, outputs.tree, inputs.tree, several)


def dense(sweep: Sweep) -> Array:
    """A row for each number of the result, and a column for each of the inputs."""
    count = sweep.seeds_like.size
    if count * count > CHUNK or not sweep.forward:
        require_room(sweep.outputs.size, sweep.point.inputs.size)
    matrix = np.zeros((count, sweep.images_like.size)) if count == 0 else None
    for start, rows in sweep.images(unit_seeds(count), CHUNK // max(count, 1)):
        if len(rows) == count:
            return rows.T if sweep.forward else rows
        if matrix is None:
            require_room(rows.shape[1], count)
            matrix = np.empty((count, rows.shape[1]), rows.dtype, "F" if sweep.forward else "C")
        matrix[start : start + len(rows)] = rows
    assert matrix is not None
    return matrix.T if sweep.forward else matrix
