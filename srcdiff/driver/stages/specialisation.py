"""Specialise a call again and again, until a pass learns nothing new."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from types import CodeType
from typing import Any

from srcdiff.building.builder import Builder
from srcdiff.driver.stages.repeatability import can_start_again
from srcdiff.driver.stages.routes import review_routes
from srcdiff.errors import ArgumentError, UnsupportedError
from srcdiff.externals.calls import Call
from srcdiff.externals.paths import Match, Path, Step
from srcdiff.ir import walk
from srcdiff.ir.nodes import NOTHING, Const, Method, Value
from srcdiff.ir.types import EXTERNAL, FOREIGN, SHARED
from srcdiff.options import Options
from srcdiff.runtime.arguments import any_overlap, overlap
from srcdiff.runtime.heap import owner
from srcdiff.signatures import positional_names, signature_of
from srcdiff.specialize import dispatch, number_text
from srcdiff.specialize.calls import recursion
from srcdiff.specialize.control import choices
from srcdiff.specialize.data import powers
from srcdiff.specialize.emitters import Specialiser
from srcdiff.specialize.iterators import lookahead, tables
from srcdiff.specialize.library import overwriting, primitives
from srcdiff.specialize.state import Unreachable, externals as ext
from srcdiff.specialize.state.facts import NUMBERS, UNIONS, Facts, Restart, WrongGuess

Finish = Callable[[Specialiser, Value], Value]
CALLEE = Path(None, Step.CALLEE)
#: Functions whose second argument names an attribute, and so is specialised on.
BY_NAME = (getattr, hasattr, setattr, delattr, object.__setattr__)


def argument(position: int) -> Path:
    return Path(None, Step.ARGUMENT, position)


@dataclass
class Specialised:
    ctx: Specialiser
    #: Arrays from outside that are written, and the others, with which they must share nothing.
    written: list[Path]
    unwritten: list[Path]
    #: A library's objects, and the written state that none of them may hold.
    routes: tuple[list[Path], list[Path]]

    @property
    def result(self) -> Value | None:
        """None if the function always raises."""
        return next(iter(self.ctx.block.yields), None)


def specialise(
    call: Call,
    options: Options,
    finish: Finish,
    progress: list[Builder],
    facts: Facts | None = None,
) -> Specialised:
    """`finish` puts the result in the core's form. `progress` gets the pass that is running."""
    facts = facts or Facts()
    while True:
        try:
            return to_fixed_point(call, options, facts, finish, progress)
        except WrongGuess as wrong:
            # With no recursion to stop at, a method would be inlined in every order of the classes.
            recurses = any(isinstance(guess, CodeType) for guess in wrong.guesses)
            facts = Facts(facts.wrong_guesses.union(wrong.guesses, [UNIONS] * recurses))
        except UnsupportedError:
            if not facts.guesses:
                raise
            facts = Facts(facts.wrong_guesses | facts.guesses)


def to_fixed_point(
    call: Call, options: Options, facts: Facts, finish: Finish, progress: list[Builder]
) -> Specialised:
    while True:
        facts.changed = False
        ctx, result = Specialiser(call, facts, options.product.mode), None
        ctx.is_inner = options.is_inner
        progress[:] = [ctx]
        try:
            with suppress(Unreachable):
                result = finish(ctx, run(ctx, call))
            recursion.review(ctx)
            tables.review(ctx)
            choices.review(ctx, primitives.has_gaps(ctx.block))
            overwriting.review(ctx, result)
            lookahead.review(ctx)
        except Restart:
            continue
        if NUMBERS in facts.guesses and not can_start_again(ctx):
            raise WrongGuess(NUMBERS)
        written, unwritten = review_writes(ctx)
        powers.review(ctx, result)
        routes = ([], []) if facts.changed else review_routes(ctx)
        if not facts.changed:
            number_text.follow_spellings(ctx, result)
            ctx.block.yields = [result] if result else []
            return Specialised(ctx, written, unwritten, routes)


def has_tensors(ctx: Specialiser) -> bool:
    made = walk.definitions(ctx.block.body)
    return any(map(walk.is_tensor, (*ctx.externals.holders.values(), *made)))


def argument_names(call: Call) -> list[str]:
    count = len(call.args) - len(call.keywords)
    names = positional_names(signature_of(call.callee))[:count]
    return [*names, *(f"arg_{i}" for i in range(len(names), count)), *call.keywords]


def run(ctx: Specialiser, call: Call) -> Value:
    externals, values = ctx.externals, []
    for position, name in enumerate(argument_names(call)):
        holder = externals.holder(argument(position), name)
        holder.named = True
        values.append(externals.fetch(argument(position), name) or NOTHING)
    if any(call.callee is each for each in BY_NAME) and isinstance(call.args[1], str):
        externals.guard(Path(argument(1), Step.VALUE))
        values[1] = Const(call.args[1])
    is_method = isinstance(call.callee, Method)
    callee = Const(call.callee) if is_method else externals.fetch(CALLEE, "function")
    count = len(values) - len(call.keywords)
    keywords = dict(zip(call.keywords, values[count:], strict=True))
    return dispatch.call(ctx, callee or NOTHING, tuple(values[:count]), keywords)


def review_writes(ctx: Specialiser) -> tuple[list[Path], list[Path]]:
    """Note what the writes to arrays from outside demand of the entry."""
    facts, externals = ctx.facts, ctx.externals
    if externals.bound_at_run_time or ext.ENTANGLED in facts.flags:
        return [], []
    regions = walk.written(ctx.block.body)
    given = (kinds for path, kinds in externals.guards.items() if path.root.step is Step.ARGUMENT)
    has_object = any(kind.match is Match.TRAITS for kinds in given for kind in kinds)
    if has_object and ctx.canonical(FOREIGN) in regions:
        facts.flags.add(ext.COPY_ARGUMENTS)
    written: list[Path] = []
    unwritten: list[Path] = []
    for path in externals.arrays():
        region, is_argument = ctx.canonical(path), path.root.step is Step.ARGUMENT
        if is_argument and region in regions and (region == SHARED or not ctx.is_private(path)):
            facts.flags.add(ext.COPY_ARGUMENTS)
        (written if region in regions and region != SHARED else unwritten).append(path)

    def found(paths: list[Path], of_arguments: bool | None = None) -> list[Any]:
        chosen = (p for p in paths if of_arguments in (None, p.root.step is Step.ARGUMENT))
        return [value for path in chosen for value in externals.found(path)]

    if any_overlap(found(written), found(unwritten)):
        for side in (True, False):
            others = found(written + unwritten, not side)
            if any(any_overlap([each], others) for each in found(written, side)):
                raise ArgumentError(
                    "An argument shares memory with a global or attribute, and one is written.",
                    "Pass a copy of the argument.",
                )
        pairs = itertools.product(found(written), found(written + unwritten))
        if any(overlap(a, b) and owner(a) is not owner(b) for a, b in pairs):
            raise UnsupportedError(
                "Two arrays are made from one buffer, and the function writes to one of them.",
                "Make one array from the buffer, and take views of that.",
            )
        facts.flags |= {ext.ENTANGLED, ext.COPY_ARGUMENTS, ext.HEAP_ENTRY}
        facts.active_regions.add(EXTERNAL)
        facts.changed = True
    return written, unwritten if written else []
