"""What `vmap` returns."""

from __future__ import annotations

import operator
from dataclasses import replace
from functools import partial
from types import MethodType
from typing import Any

import numpy as np

from srcdiff.driver.derivative import Derivative, Transformed
from srcdiff.driver.pipeline import Version
from srcdiff.errors import ArgumentError, SrcdiffError
from srcdiff.externals.paths import Step
from srcdiff.matrices import inlining  # noqa: F401 - registers its intrinsic
from srcdiff.matrices.choosing import choices
from srcdiff.matrices.cores import Batch, gave_way
from srcdiff.matrices.dense import Jacobian, Stage, likeliest
from srcdiff.matrices.layouts import Array
from srcdiff.matrices.sweeps import Args, Bound
from srcdiff.options import Options, Product, locate_wrt
from srcdiff.runtime import jacobians, mapping, trees
from srcdiff.runtime.arguments import as_floating, conform
from srcdiff.runtime.mending import has_nan
from srcdiff.tape import engine

UNDONE: Any = object()


def on_arrays(function: Any, tree: Any, *others: Any) -> Any:
    if type(tree) is np.ndarray:
        return function(tree, *others)
    return trees.map_leaves(
        lambda leaf, *rest: function(leaf, *rest) if type(leaf) is np.ndarray else leaf,
        tree,
        *others,
    )


def leaves_of(tree: Any) -> list[Any]:
    found: list[Any] = []
    trees.map_leaves(found.append, tree)
    return found


def is_numeric_array(leaf: Any) -> bool:
    return type(leaf) is np.ndarray and leaf.dtype.kind in "biufc"


class Mapped(Transformed):
    """Its `args` are those of `mapping.mapped`, ahead of the user's."""

    #: For a function that is no derivative, how to compile it, and whether that has failed.
    options: Options
    has_failed = False

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            function, in_axes, out_axes = self.args
            if engine.sees_watched(function, args, kwargs):
                return mapping.mapped(*self.args, *args, **kwargs)
            if (result := self.together(args, kwargs)) is not UNDONE:
                return result
            require_alike(results := mapping.each_result(function, in_axes, *args, **kwargs))
            return arranged(mapping.stacked(results, 0), out_axes)
        except SrcdiffError as error:
            raise self.located(error) from None

    def batches(self, args: Args) -> dict[int, Any] | None:
        """By position, with the batch axis first. None unless all their leaves are arrays."""
        in_axes, found = self.args[1], {}
        for place, arg in enumerate(args):
            if (axis := mapping.axis_for(in_axes, place)) is not None:
                arg = np.array(arg) if mapping.is_table(arg) else arg
                if type(axis) is not int or not all(map(is_numeric_array, leaves_of(arg))):
                    return None
                found[place] = on_arrays(partial(moved, axis, 0), arg)
        return found

    def staged(
        self, args: Args, kwargs: dict[str, Any], batches: dict[int, Any]
    ) -> tuple[Stage, dict[int, Any]] | None:
        """The stage for the first member, and by position among its operands, the batches."""
        members = member_of(args, batches, 0)
        mapped, count = [members[place] for place in batches], len(leaves_of(batches)[0])
        stage = self.stage_of(self.args[0], members, kwargs, mapped, count)
        if stage is None:
            return None
        positions = {id(operand): place for place, operand in enumerate(stage.operands)}
        missing = [place for place in batches if id(members[place]) not in positions]
        if not missing:
            return stage, {positions[id(members[place])]: batches[place] for place in batches}
        # Integers in `wrt` have been made floating.
        floated = {place: as_floating(batches[place]) for place in missing}
        is_new = all(floated[place] is not batches[place] for place in missing)
        return self.staged(args, kwargs, batches | floated) if is_new else None

    def stage_of(
        self, function: Any, args: Args, kwargs: dict[str, Any], mapped: list[Any], count: int
    ) -> Stage | None:
        if isinstance(function, MethodType) and isinstance(function.__func__, Transformed):
            return self.stage_of(
                function.__func__, (function.__self__, *args), kwargs, mapped, count
            )
        if isinstance(function, Jacobian):
            return function.stage(args, kwargs)
        if isinstance(function, Derivative):
            return derivative_stage(function, args, kwargs)
        if isinstance(function, Transformed) and function.func is jacobians.with_vectors_last:
            pushed, places = function.args
            reorder = partial(jacobians.with_vectors_last, lambda *reordered: reordered, places)
            return derivative_stage(pushed, reorder(*args), kwargs)
        if isinstance(function, Mapped):
            # The inner loop is compiled and the outer one batched, unless the inner is far longer.
            inner = mapping.batch_length(args, function.args[1])
            if inner > 4 * count and not self.options.jit:
                return None
            function, args = operator.call, (function, *args)
        bound = None if self.has_failed else Bound.of(function, self.options, args, kwargs)
        if not bound:
            self.has_failed = True
            return None
        own = {place for place, arg in enumerate(args) if any(arg is each for each in mapped)}
        roots = (path.root for path in bound.prepared.version.written)
        # In a loop, each call would see what the last one wrote to an argument that they share.
        if bound.has_effects or any(r.step is not Step.ARGUMENT or r.key not in own for r in roots):
            return None
        return Stage(
            bound.core.only(0), bound.operands, first_of_pair, False, bound.prepared.version
        )

    def together(self, args: Args, kwargs: dict[str, Any]) -> Any:
        """The result, unless it takes the loop in plain Python."""
        count = mapping.batch_length(args, self.args[1])
        batches = self.batches(args)
        staged = batches and self.staged(args, kwargs, batches)
        if not (batches and staged):
            return UNDONE
        stage, given = staged
        for batch, width in choices(stage.core, tuple(given), True, count, stage.operands):
            is_strict = batch.outcome.is_strict or stage.is_strict
            batch = replace(batch, outcome=replace(batch.outcome, is_strict=is_strict))
            try:
                starts = range(0, count, width)
                chunks = [chunk(batch, stage, given, i, min(i + width, count)) for i in starts]
                result = stage.finish(on_arrays(partial(in_one, batch.axis), *chunks), (count,))
            except Exception as error:
                # If the fault is the function's own, the loop raises it again.
                gave_way(error)
                continue
            if stage.may_mend:
                self.mend(result, args, kwargs, batches)
            return arranged(result, self.args[2])
        return UNDONE

    def mend(
        self, result: Any, args: Args, kwargs: dict[str, Any], batches: dict[int, Any]
    ) -> None:
        """Call the derivative itself for the members that have a NaN."""
        spoilt = [leaf for leaf in leaves_of(result) if trees.is_inexact(leaf) and has_nan(leaf)]
        rows = (np.isnan(leaf).reshape(len(leaf), -1).any(1) for leaf in spoilt)
        for index in sorted({int(index) for row in rows for index in np.flatnonzero(row)}):
            own = self.args[0](*member_of(args, batches, index), **kwargs)
            on_arrays(lambda leaf, better, at=index: leaf.__setitem__(at, better), result, own)

    def versions(self, args: Args, kwargs: dict[str, Any]) -> list[Version] | None:
        if not args:
            return None
        mapping.batch_length(args, self.args[1])
        batches = self.batches(args)
        staged = batches and self.staged(args, kwargs, batches)
        version = staged and likeliest(staged[0].core, tuple(staged[1]), True, staged[0].version)
        return [version] if version else None

    def inner_example(self, args: Args) -> tuple[Any, Args]:
        """The function, and the arguments of its first call."""
        function, in_axes, _ = self.args
        if args:
            mapping.batch_length(args, in_axes)
        axes = [mapping.axis_for(in_axes, place) for place in range(len(args))]
        pairs = zip(map(mapping.members_first, args, axes), axes, strict=True)
        return function, tuple(mapping.member(batch, axis, 0) for batch, axis in pairs)


def require_alike(results: list[Any]) -> None:
    """Refuse results that cannot be stacked."""

    def form(result: Any) -> str:
        if isinstance(result, mapping.NUMBERS):
            return f"the shape {np.shape(result)}"
        parts = trees.children(result)
        if parts is None and not (result is None or isinstance(result, str)):
            cause = f"`vmap` cannot stack results of the class {type(result).__name__}."
            raise ArgumentError(cause, "Return numbers and arrays, in any nesting of containers.")
        return repr(result) if parts is None else f"the entries {list(parts)}"

    forms = list(dict.fromkeys(map(form, results)))
    if len(forms) > 1:
        raise ArgumentError(
            f"`vmap` cannot stack a result with {forms[0]} and one with {forms[1]}.",
            "Give all results the same shape, say by np.where in place of a mask.",
        )
    if trees.children(results[0]):
        rows = [trees.children(result) or {} for result in results]
        for key in rows[0]:
            require_alike([row[key] for row in rows])


def moved(source: int, destination: int, array: Array) -> Array:
    return array if source == destination else np.moveaxis(array, source, destination)


def member_of(args: Args, batches: dict[int, Any], index: int) -> Args:
    pick = partial(on_arrays, lambda leaf: leaf[index])
    return tuple([pick(batches[i]) if i in batches else arg for i, arg in enumerate(args)])


def first_of_pair(result: Any, lead: tuple[int, ...]) -> Any:
    return result[0]


def derivative_stage(function: Derivative, args: Args, kwargs: dict[str, Any]) -> Stage | None:
    options, count = function.options, len(args) - function.options.extras
    if options.product is Product.VJP or count < 0:
        return None
    if options.extras:
        # A core takes its tangents on trust.
        named = dict(kwargs)
        places = locate_wrt(function.function, options.entries, count, named)
        likes = [as_floating([*args[:count], *named.values()][place]) for place in places]
        pairs = zip(args[count:], likes, strict=True)
        fitted = [conform(given, like, "tangent") for given, like in pairs]
        kept = (
            old if is_alike(old, new) else new
            for old, new in zip(args[count:], fitted, strict=True)
        )
        args = *args[:count], *kept
    bound = Bound.of(function.function, replace(options, staged=True), args, kwargs)
    if not bound or bound.has_effects:
        return None
    version = bound.prepared.version
    return Stage(bound.core, bound.operands, lambda result, _: result, bool(version.rerun), version)


def is_alike(given: Any, fitted: Any) -> bool:
    first, second = leaves_of(given), leaves_of(fitted)
    if type(given) is not type(fitted) and (first[1:] or second[1:] or np.ndim(fitted)):
        return False
    pairs = zip(map(np.asarray, first), map(np.asarray, second), strict=False)
    return len(first) == len(second) and all(a.dtype == b.dtype for a, b in pairs)


def chunk(batch: Batch, stage: Stage, given: dict[int, Any], start: int, stop: int) -> Any:
    def part(leaf: Array) -> Array:
        return np.ascontiguousarray(np.moveaxis(leaf[start:stop], 0, -1)) if batch.axis else leaf

    operands = stage.operands.copy()
    for place, whole in given.items():
        operands[place] = on_arrays(part, whole)
    return batch(operands, stop - start)


def in_one(axis: int, *chunks: Array) -> Array:
    """A new array with the batch axis first. A loop takes all members at once, into new arrays."""
    if not axis:
        return chunks[0]
    count = sum(each.shape[-1] for each in chunks)
    whole = np.empty((count, *chunks[0].shape[:-1]), chunks[0].dtype)
    return np.concatenate([np.moveaxis(each, -1, 0) for each in chunks], out=whole)


def arranged(result: Any, axis: Any) -> Any:
    """The result, with its batch axes where `out_axes` wants them."""
    if axis == 0 or result is None or isinstance(result, str):
        return result
    parts, own = trees.children(result), trees.children(axis)
    if parts is not None and (own is None or own.keys() == parts.keys()):
        return mapping.with_parts(result, lambda key, x: arranged(x, mapping.axis_for(axis, key)))
    if own is not None:
        raise ArgumentError(
            f"`out_axes` holds {axis!r:.60}, which is not laid out like the result."
        )
    if axis is None:
        if not np.array_equal(result, np.broadcast_to(result[0], result.shape), True):
            raise ArgumentError("`out_axes` is None for a result that differs within the batch.")
        return result[0]
    if not -result.ndim <= axis < result.ndim:
        raise ArgumentError(f"`out_axes` holds {axis}, for a result of the shape {result.shape}.")
    return np.moveaxis(result, 0, axis)
