"""Sparse Jacobians and Hessians. This imports SciPy."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from srcdiff.errors import ArgumentError, Location, SrcdiffError, UnsupportedError
from srcdiff.ir.nodes import Function
from srcdiff.matrices import colouring
from srcdiff.matrices.cores import Core, gave_way
from srcdiff.matrices.dense import Jacobian, dense
from srcdiff.matrices.layouts import Array, Layout, Seeds
from srcdiff.matrices.sweeps import CHUNK, Args, Point, Sweep
from srcdiff.runtime import jacobians
from srcdiff.runtime.sparsity.tracing import Tracer
from srcdiff.transform.sparsity.marking import UnknownPattern, marked
from srcdiff.transform.sparsity.witness import witnessed

#: A core keeps the plans for so many patterns.
MOST_PLANS = 4
#: Where no pattern can be found, a matrix with up to so many entries is taken for dense.
LARGEST_DENSE = 1 << 22


@dataclass
class Plan:
    """A pattern, and the seeds that give its entries."""

    pattern: Any
    parts: list[colouring.Part]
    is_symmetric: bool = False
    is_checked: bool = False
    #: All of the pattern in forward mode, once a higher order has asked for that.
    forward: list[colouring.Part] | None = None


def as_pattern(given: Any) -> Any:
    """Every entry that a sparse matrix stores counts, and each nonzero of an array."""
    try:
        matrix = given if sparse.issparse(given) else np.asarray(given)
    except ValueError:
        matrix = np.empty(0)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biufc":
        raise ArgumentError(
            f"`sparse` is True, False or a pattern with two axes, not {given!r:.60}.",
            "A pattern is a matrix with a nonzero wherever the result may have one.",
        )
    listed = sparse.coo_array(matrix)
    return sparse.csr_array((np.ones(listed.nnz, bool), listed.coords), listed.shape)


class SparseJacobian(Jacobian):
    #: The pattern that the user gave, if any, and the plans for it by whether they start forward.
    given: Any
    plans: dict[bool, Plan]
    is_hessian: bool

    def stage(self, args: Args, kwargs: dict[str, Any]) -> None:
        return None

    def at(self, point: Point) -> tuple[Any, Any]:
        mode, wants_value = point.modes.mode, self.args[2]
        sweep = point.sweep((False,) if mode == "reverse" else (True, False), wants_value)
        try:
            matrix = self.matrix(sweep)
        except NotImplementedError:
            if mode != "auto" or not (sweep.forward and point.is_pure(False)):
                raise
            matrix = self.matrix(sweep := point.sweep((False,), wants_value))
        _, several, _, assemble = self.args
        value = sweep.value
        return value, assemble(matrix, value, point.inputs.tree, several) if several else matrix

    def matrix(self, sweep: Sweep) -> Any:
        try:
            plan = self.plan(sweep)
        except UnknownPattern as unknown:
            return as_if_dense(sweep, unknown.where)
        matrix = self.filled(plan, sweep)
        plan.is_checked |= self.given is None and not plan.is_symmetric
        if not plan.is_checked:
            row = lacking_row(matrix, sweep)
            if row is not None and plan.is_symmetric:
                # A rule of the user's, or a block in the backward pass, has broken the symmetry.
                plan.parts, plan.is_symmetric = self.parts(plan.pattern, sweep), False
                return self.matrix(sweep)
            if row is not None:
                kind = "row" if sweep.forward else "column"
                raise ArgumentError(
                    f"The pattern in `sparse` lacks an entry in {kind} {row}.",
                    "Add the entry, or pass sparse=True to have the pattern found.",
                )
            plan.is_checked = True
        return matrix

    def filled(self, plan: Plan, sweep: Sweep) -> Any:
        # SciPy's constructor would check the indices again, which takes longer than all the rest.
        matrix = copy.copy(plan.pattern)
        matrix.data = self.entries(plan, sweep)
        # These come last, to take the memory that the images have left.
        matrix.indices, matrix.indptr = matrix.indices.copy(), matrix.indptr.copy()
        return matrix

    def entries(self, plan: Plan, sweep: Sweep) -> Array:
        point, shape, entries = sweep.point, plan.pattern.shape, None
        for part in plan.parts:
            own = sweep if part.forward == sweep.forward else point.sweep((part.forward,), False)
            if not own.forward:
                require_shape(shape, own)
            part.seeds.room = room = max(CHUNK, 4 * len(plan.pattern.indices))
            for start, images in own.images(part.seeds, room // max(shape)):
                if entries is None:
                    require_shape(shape, own)
                    entries = np.empty(plan.pattern.nnz, dtype_for(own))
                part.read(start, images, entries)
        if entries is None:
            require_shape(shape, sweep)
            entries = np.zeros(0, dtype_for(sweep))
        return entries

    def plan(self, sweep: Sweep) -> Plan:
        return self.found_plan(sweep) if self.given is None else self.given_plan(sweep)

    def compression(self, args: Args, kwargs: dict[str, Any]) -> Any:
        """What `blocks.jacobian` needs to take one tangent for each colour, if it can."""
        point = self.point(args, kwargs)
        if point is None or point.modes.mode == "reverse" or not point.is_pure(True):
            return None
        sweep = point.sweep((True,), False)
        try:
            plan = self.plan(sweep)
            if not plan.is_checked:
                self.matrix(sweep)
        except (UnknownPattern, NotImplementedError):
            return None
        except SrcdiffError as error:
            raise self.located(error) from None
        if plan.forward is None:
            is_forward = all(part.forward for part in plan.parts)
            alone = (
                plan.parts
                if is_forward
                else colouring.parts_for(plan.pattern, lambda _: False, True)
            )
            plan.forward = alone
        if not plan.forward or point.inputs.dtype.kind == "c":
            return None
        (part,), pattern = plan.forward, plan.pattern
        rows = (part.seeds.rows(colour, colour + 1, None) for colour in range(part.seeds.count))
        seeds = [point.inputs.split(row, None) for row in rows]
        layout = pattern.indices.copy(), pattern.indptr.copy(), pattern.shape
        return (
            point.inputs.tree,
            point.modes.push,
            seeds,
            part.positions(pattern.shape[0], True),
            layout,
        )

    def given_plan(self, sweep: Sweep) -> Plan:
        if sweep.forward not in self.plans or self.given.shape[1] != sweep.point.inputs.size:
            require_shape(self.given.shape, sweep)
            self.plans[sweep.forward] = self.planned(self.given, sweep)
        return self.plans[sweep.forward]

    def found_plan(self, sweep: Sweep) -> Plan:
        core, places = sweep.core, sweep.places
        if core is None:
            raise UnknownPattern(None)
        core = core if sweep.has_acted else sweep.whole.only(1)
        tracing = core.kept(("tracing", places), lambda function: traced(core, function, places))
        witness = isinstance(tracing, Core) and core.aside(witnessed, places, may_compile=True)
        if not (witness and isinstance(tracing, Core)):
            raise UnknownPattern(getattr(tracing, "where", None))
        known = core.made.setdefault(("plans", sweep.point.modes.mode, self.is_hessian), [])
        try:
            with np.errstate(all="ignore"):
                trail = witness.run_simply(*sweep.seeded(sweep.seeds_like.tree))
                for earlier, plan in known:
                    if earlier == trail:
                        return plan  # type: ignore[no-any-return]
                pattern = pattern_of(sweep, tracing)
        except MemoryError:
            raise UnsupportedError(
                "The matrix has too many nonzeros for memory: most results depend on most inputs.",
                "If they all depend on one sum, such as a mean, make that an unknown of its own. "
                "For products with the matrix, use srcdiff.tangent, srcdiff.vjp or srcdiff.hvp.",
            ) from None
        except NotImplementedError:
            raise
        except Exception as error:
            gave_way(error)
            raise UnknownPattern(error.where if isinstance(error, SrcdiffError) else None) from None
        alike = (plan for _, plan in known if is_same(plan.pattern, pattern))
        plan = next(alike, None) or self.planned(pattern, sweep)
        known[:] = [(trail, plan), *known[: MOST_PLANS - 1]]
        return plan

    def planned(self, pattern: Any, sweep: Sweep) -> Plan:
        pattern.has_canonical_format = True
        if self.is_hessian and pattern.nnz and is_same(pattern, pattern.T.tocsr()):
            if sweep.point.inputs.dtype.kind == "f":
                return Plan(pattern, [colouring.symmetric_part(pattern, sweep.forward)], True)
        return Plan(pattern, self.parts(pattern, sweep))

    def parts(self, pattern: Any, sweep: Sweep) -> list[colouring.Part]:
        def allows(forward: bool) -> bool:
            may_choose = sweep.point.modes.mode == "auto" or self.is_hessian
            return may_choose and sweep.point.is_pure(forward)

        return colouring.parts_for(pattern, allows, sweep.forward)


def traced(core: Core, function: Function, places: tuple[int, ...]) -> Core | UnknownPattern:
    try:
        marked(function, places)
    except UnknownPattern as unknown:
        return unknown.with_traceback(None)
    return Core(function, core.quietly)


def pattern_of(sweep: Sweep, tracing: Core) -> Any:
    like = sweep.seeds_like
    tracer = Tracer(like.size)
    doubles = Layout(jacobians.map_arrays(as_doubles, like.tree))
    _, nodes = tracing.run(*sweep.seeded(doubles.split(tracer.seed()[None], None)), tracer)
    (outputs,) = sweep.images_like.joined(nodes, 1, None)
    indptr, indices = tracer.pattern(np.real(outputs))
    dtype = sparse.get_index_dtype(maxval=max(len(indices), len(outputs), like.size))
    layout = np.ones(len(indices), bool), indices.astype(dtype), indptr.astype(dtype)
    pattern = sparse.csr_array(layout, (len(outputs), like.size))
    return pattern if sweep.forward else pattern.T.tocsr()


def as_doubles(leaf: Any) -> Any:
    if isinstance(leaf, (list, tuple)):
        return list(map(as_doubles, leaf))
    return np.zeros(leaf.shape) if isinstance(leaf, np.ndarray) else np.float64(0)


def is_same(first: Any, second: Any) -> bool:
    arrays = ((getattr(each, name) for each in (first, second)) for name in ("indptr", "indices"))
    return first.shape == second.shape and all(np.array_equal(*pair) for pair in arrays)


def dtype_for(sweep: Sweep) -> np.dtype[Any]:
    outputs, inputs = sweep.outputs.dtype, sweep.point.inputs.dtype
    jacobians.require_one_real(outputs.kind == "c", inputs.kind == "c")
    return np.promote_types(outputs, inputs)


def require_shape(shape: tuple[int, int], sweep: Sweep) -> None:
    if shape != (wanted := (sweep.outputs.size, sweep.point.inputs.size)):
        raise ArgumentError(
            f"The pattern in `sparse` has the shape {shape}, but the matrix has {wanted}.",
            "Give it a row for each number of the result, and a column for each in `wrt`.",
        )


def lacking_row(matrix: Any, sweep: Sweep) -> int | None:
    """Where the matrix times a random direction is not the derivative along that direction."""
    matrix = matrix if sweep.forward else matrix.T
    generator, count = np.random.default_rng(0), matrix.shape[1]
    weights = generator.uniform(1, 2, count) * generator.choice([-1, 1], count)
    if not count:
        return None

    def along(direction: Array) -> Array:
        ((_, images),) = sweep.images(Seeds(np.zeros(count, int), direction), 1)
        return images.ravel()

    with np.errstate(all="ignore"):
        image, sizes = along(weights), abs(matrix) @ abs(weights)
        rounding = np.finfo(sweep.point.inputs.dtype).eps + np.finfo(sweep.outputs.dtype).eps
        largest = np.max(sizes, initial=0, where=np.isfinite(sizes))
        errors = abs(matrix @ weights - image)
        is_off = errors > rounding**0.5 * sizes + 100 * rounding * largest
        # A row that is tiny beside the others may be all rounding error, or just have other units.
        # Rounding error does not grow in proportion to the direction.
        if not is_off.any() and (is_doubtful := errors > 0.01 * sizes).any():
            drift = abs(along(np.pi * weights) - np.pi * image)
            is_off = is_doubtful & (drift < 100 * rounding * abs(image))
    return int(is_off.argmax()) if is_off.any() else None


def as_if_dense(sweep: Sweep, where: Location | None) -> Any:
    shape = sweep.outputs.size, sweep.point.inputs.size
    if shape[0] * shape[1] > LARGEST_DENSE:
        raise UnsupportedError(
            f"The pattern of this {shape[0]:,} x {shape[1]:,} matrix cannot be found, since a part "
            "of the function is taped or bound at run time, or has effects inside a loop.",
            "Give the pattern as sparse=pattern. srcdiff.explain shows how each call is treated.",
            where,
        )
    entries = dense(sweep).astype(dtype_for(sweep)).ravel()
    indices, indptr = np.tile(np.arange(shape[1]), shape[0]), np.arange(shape[0] + 1) * shape[1]
    return sparse.csr_array((entries, indices, indptr), shape)
