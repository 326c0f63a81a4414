"""A version's core, and the functions that are made from it: batched, cut down, or tracing."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from srcdiff.backend.printer import Module
from srcdiff.driver.dispatcher import COMPILING, Prepared
from srcdiff.driver.jitting import warn_and_run
from srcdiff.driver.pipeline import compiling
from srcdiff.driver.stages import passes
from srcdiff.driver.stages.repeatability import is_private
from srcdiff.errors import GaveUp, InternalError, PythonLine
from srcdiff.externals.paths import Path, Step
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import NOTHING, Block, Effect, Function, Op, Pack, Repeated, Stmt
from srcdiff.ir.validate import validate
from srcdiff.native.examples import sizes_of_operands
from srcdiff.ops import record_of
from srcdiff.optimize.common_subexpressions import merge_common_subexpressions
from srcdiff.optimize.copy_elision import elide_copies
from srcdiff.optimize.dead_code import remove_dead_code
from srcdiff.options import Options, Product
from srcdiff.runtime import language
from srcdiff.transform.batching import edges, looping
from srcdiff.transform.batching.edges import Unbatchable
from srcdiff.transform.batching.vectorising import Outcome, vectorised

T = TypeVar("T")
Places = tuple[int, ...]
#: Each is told of any exception after which a slower way is taken. The tests watch from here.
OBSERVERS: list[Callable[[Exception], object]] = []
#: A core remembers what it has decided for so many shapes.
MOST_SHAPES = 64


def gave_way(error: Exception) -> None:
    for observer in OBSERVERS:
        observer(error)


def outside(block: Block) -> t.Regions:
    """The written memory that others may read afterwards."""
    return frozenset(
        region
        for region in walk.written(block.body)
        if isinstance(region, str)
        or (isinstance(region, Path) and region.root.step is not Step.ARGUMENT)
    )


def effects(body: list[Stmt], visible: t.Regions) -> list[Op]:
    """The operations that must not run twice."""

    def is_harmless(op: Op) -> bool:
        if op.function in (np.errstate, syntax.EXIT_WITH, language.catches):
            return True
        if op.function is syntax.ENTER_WITH:
            return bool(walk.origin(op.args[0], np.errstate))
        return (op.generated and op.function is not syntax.CALL) or is_private(op, visible)

    calls = (op for op in walk.operations(body) if op.effect is Effect.VISIBLE or is_binding(op))
    return [op for op in calls if is_binding(op) or not is_harmless(op)]


def is_binding(op: Op) -> bool:
    return isinstance(op.function, language.Binder)


def may_give_up(op: Op) -> bool:
    """Whether an operation may raise where the ordinary derivative would go on."""
    return op.function is language.refuse or op.function is np.linalg.cross


class Core:
    """A function of the core. It is never edited, and all that is made from it is kept."""

    def __init__(self, function: Function, options: Options, runs_once: bool = False) -> None:
        self.function, self.options, self.runs_once = function, options, runs_once
        self.made: dict[Hashable, Any] = {}
        self.by_shapes: dict[Hashable, Any] = {}

    @staticmethod
    def of(prepared: Prepared, options: Options) -> Core | None:
        """That of a staged version. A pullback is joined to its function, and takes a seed last."""
        version = prepared.version
        staged = version.function
        if not isinstance(staged, passes.Staged) or version.has_tensors or version.always_raises:
            return None
        if staged.made is None:
            with COMPILING, compiling([], staged.functions[0].where):
                # Where lengths disagree, the function's own operations must stay, and raise.
                optimize = options.optimize and version.lengths_agree
                own = replace(options, staged=False, jit=version.is_native, optimize=optimize)
                staged.made = staged.made or Core.opened(staged.functions, own)
        core: Core = staged.made
        return core

    @staticmethod
    def opened(functions: list[Function], options: Options) -> Core:
        def make(function: Function) -> Core:
            edges.trust_caller(function)
            if options.optimize and functions[1:]:
                # A pullback has copies of all that its caller could change before it runs.
                elide_copies(function.block)
            return Core(function, options).swept()

        if not functions[1:]:
            return make(edges.copied(functions[0]))
        core = make(edges.joined(functions[0], functions[1], True))
        # The value is needed before there is a seed, and sweeping would leave some of its uses.
        core.made["only", 0] = make(edges.joined(functions[0], functions[1], False))
        return core

    @cached_property
    def has_effects(self) -> bool:
        """Whether anything outside the function may tell that it has run."""
        return bool(effects(self.function.block.body, outside(self.function.block)))

    def swept(self) -> Core:
        block, optimize = self.function.block, self.options.optimize
        remove_dead_code(block, outside(block), lambda op: optimize or op.generated)
        return self

    def kept(self, key: Hashable, make: Callable[[Function], T]) -> T | None:
        """What `make` gives for a copy of the function, or None if it cannot."""
        if key not in self.made:
            with COMPILING:
                if key not in self.made:
                    self.made[key] = self.attempt(make)
        found: T | None = self.made[key]
        return found

    def attempt(self, make: Callable[[Function], T]) -> T | None:
        try:
            with compiling([], self.function.where):
                try:
                    return make(edges.copied(self.function))
                except Unbatchable:
                    return None
        except InternalError as error:
            gave_way(error)
            return None

    def remembered(self, key: Hashable, operands: list[Any], decide: Callable[[], T]) -> T:
        """What `decide` gave for operands of these shapes."""
        key = key, *[each.shape for each in operands if type(each) is np.ndarray]
        found: T | None = self.by_shapes.get(key)
        if found is None:
            if len(self.by_shapes) >= MOST_SHAPES:
                self.by_shapes.clear()
            found = self.by_shapes[key] = decide()
        return found

    @cached_property
    def built(self) -> tuple[Callable[..., Any], Module] | Exception:
        """A failure is kept too, since it took time."""
        try:
            with COMPILING, compiling([], self.function.where):
                validate(self.function.block, self.function.params)
                built = passes.build([edges.copied(self.function)], self.options, self.runs_once)
        except Exception as error:
            return error
        if self.options.verbose:
            print(built[1].text)
        return built

    @property
    def run(self) -> Callable[..., Any]:
        if isinstance(built := self.built, Exception):
            raise built.with_traceback(None)
        return built[0]

    def built_for(self, operands: list[Any]) -> Callable[..., Any]:
        """The same. If it has yet to be compiled, that is for operands of these sizes."""
        if "built" in vars(self):
            return self.run
        with sizes_of_operands(self.function.params, operands):
            return self.run

    @cached_property
    def slow_lines(self) -> list[PythonLine]:
        """What `jit=True` leaves to Python in loops."""
        built = self.built
        lines = getattr(built, "lines", ()) if isinstance(built, Exception) else built[1].in_python
        return [line for line in lines if line.warns]

    @cached_property
    def in_python(self) -> Core:
        return Core(self.function, replace(self.options, jit=False)) if self.options.jit else self

    @property
    def quietly(self) -> Options:
        return replace(self.options, jit=False, verbose=False)

    def run_simply(self, *operands: Any) -> Any:
        """For a core that is a small part of the work, and so is compiled only if it has loops."""
        if self.has_kernel:
            with suppress(GaveUp):
                return self.run(*operands)
        return self.in_python.run(*operands)

    @cached_property
    def has_kernel(self) -> bool:
        has_loops = any(
            isinstance(stmt, Repeated) for stmt in walk.statements(self.function.block.body)
        )
        return self.options.jit and has_loops and not isinstance(self.built, Exception)

    def aside(
        self, edit: Callable[[Function, Places], object], places: Places, may_compile: bool = False
    ) -> Core | None:
        """An edited copy that only serves to find something out."""

        def make(function: Function) -> Core:
            edit(function, places)
            return Core(function, replace(self.quietly, jit=may_compile and self.options.jit))

        return self.kept((edit, places), make)

    @property
    def result(self) -> Pack:
        """For a derivative that gives a value too, that pair."""
        (pair,) = self.function.block.yields
        assert isinstance(pair, Pack)
        return pair

    def only(self, place: int) -> Core:
        """The core that gives one item of its pair, and None for the other."""

        def make(function: Function) -> Core:
            items = Core(function, self.options).result.items
            kept = (item if i == place else NOTHING for i, item in enumerate(items))
            function.block.yields = [walk.pack(*kept)]
            return Core(function, self.options).swept()

        return self.kept(("only", place), make) or self

    def looped(self, places: Places, is_whole: bool) -> Batch | None:
        def make(function: Function) -> Batch:
            looping.in_a_loop(function, places, is_whole)
            return Batch(self.as_batch(function), 0, Outcome())

        return self.kept(("looped", places, is_whole), make)

    def vectorised(self, places: Places, is_whole: bool) -> Batch | None:
        def make(function: Function) -> Batch:
            outcome = vectorised(function, places, is_whole)
            if self.options.optimize:
                merge_common_subexpressions(function.block)
            return Batch(self.as_batch(function), -1, outcome)

        return self.kept(("vectorised", places, is_whole), make)

    def as_batch(self, function: Function) -> Core:
        function.name = f"{function.name}_batched"
        function.doc = (
            f"{function.doc.removesuffix('.')}, for `{function.params[-1].hint}` at once."
        )
        return Core(function, self.options).swept()

    def halves(self, places: Places) -> tuple[Core, Core] | None:
        """A core with all the effects, and one without, which takes the seeds at `places` last.

        The first gives the value, and the other operands of the second.
        """
        return self.kept(("halves", places), partial(self.in_halves, places))

    def in_halves(self, places: Places, function: Function) -> tuple[Core, Core]:
        seeds = [function.params[place] for place in places]
        value, derivative = Core(function, self.options).result.items
        visible = outside(function.block)
        if any(map(may_give_up, walk.operations(function.block.body))):
            raise Unbatchable
        early, late = looping.parted(function, seeds)
        reports = effects(late, visible)
        if any(op.result or record_of(op.function).handles != "reports" for op in reports):
            raise Unbatchable
        rest = Block(late, [walk.pack(NOTHING, derivative)])
        saved = [var for var in walk.free_variables(rest) if var not in seeds]
        # The first half runs the second's statements too, if they report or compute the value.
        is_early = not reports and walk.definitions(late).isdisjoint(walk.variables(value))
        if not is_early and self.options.product is Product.VJP:
            raise Unbatchable
        body = early if is_early else function.block.body
        first = edges.copied(
            replace(function, block=Block(body, [walk.pack(value, walk.pack(*saved))]))
        )
        walk.remove_operations(rest, reports.__contains__)
        second = edges.copied(replace(function, params=[*saved, *seeds], block=rest))
        # Only Python can hand over lists and stacks.
        is_plain = all(not isinstance(var.type, t.Ref | t.Opaque) for var in saved)
        options = self.options if is_plain else replace(self.options, jit=False)
        return Core(first, options, True).swept(), Core(second, options).swept()


@dataclass(frozen=True)
class Batch:
    """A core that takes some operands, and gives its results, with one more axis."""

    core: Core
    #: Whether that axis is the first or the last.
    axis: int
    outcome: Outcome
    #: A core that could not be compiled, and for which this one runs as Python.
    replaces: Core | None = None

    def __call__(self, operands: list[Any], count: int) -> Any:
        run = self.core.built_for([*operands, count])
        if slow := (self.replaces or self.core).slow_lines:
            run = partial(warn_and_run, slow, (self.core.options, slow[0].where), run)
        if not self.outcome.is_strict:
            return run(*operands, count)
        with np.errstate(divide="raise", over="raise", invalid="raise"):
            return run(*operands, count)
