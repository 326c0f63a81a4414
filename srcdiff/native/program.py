"""Print a derivative's kernels with the Python round them, and compile the kernels."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import Any

from numba.core.errors import NumbaError

from srcdiff.backend import loader, printer
from srcdiff.backend.naming import identifier
from srcdiff.errors import GaveUp, PythonLine, UnsupportedError
from srcdiff.ir import walk
from srcdiff.ir.nodes import Branch, Const, Function, Loop, Op, Value
from srcdiff.native import examples, kernel, python_lines, uncompiled
from srcdiff.native.identities import ask_identities_first
from srcdiff.native.installation import NumbaUnusable, using_internals
from srcdiff.native.interrupts import deferring_interrupt
from srcdiff.native.kernel import Freedoms, Split
from srcdiff.native.late_failures import GaveUpAtOnce, check_trips_first
from srcdiff.native.machine import checks
from srcdiff.native.machine.compiler import compile_kernel
from srcdiff.native.machine.parts import expect_short
from srcdiff.native.objects.optionals import split_optionals
from srcdiff.native.progress import showing_progress
from srcdiff.native.sections.cutting import Section
from srcdiff.native.sections.planning import take_out_sections
from srcdiff.native.uncompiled import NoKernel, standing_for
from srcdiff.runtime.stack import Stack

Run = Callable[..., Any]
EXPECTING = checks.expect_equal, checks.expect_length, expect_short


class Linked:
    """A module of Python functions and compiled kernels.

    `sources` has, for each stack or list that a kernel takes, the result of the one that filled it.
    """

    def __init__(
        self, python: list[Function], splits: list[Split], sources: dict[Any, Any]
    ) -> None:
        parts = (
            each
            for split in splits
            for each in (split.host, split.kernel, *split.parts, *split.helpers)
        )
        self.splits, functions = splits, [*python, *parts]
        self.module = printer.print_module(functions, one_type_a_name=True)
        self.namespace = namespace = loader.load(self.module, functions[0].name)
        #: The line of the module at which each kernel starts.
        self.starts = {s.host: namespace[s.kernel.name].__code__.co_firstlineno for s in splits}
        returned: dict[Value, Any] = {}
        for split in splits:
            pairs = zip(split.signature, split.operands, strict=True)
            signature = tuple(
                returned[sources[x]] if type_ is None else type_ for type_, x in pairs
            )
            result = self.compile(split, signature)
            returned |= zip(split.results, getattr(result, "types", [result]), strict=False)
        for split in filter(lambda split: only_forwards(split.host), splits):
            name = split.host.name
            namespace[name] = standing_for(namespace[name], namespace[split.kernel.name])
        self.run: Run = namespace[functions[0].name]

    def compile(self, split: Split, signature: tuple[Any, ...]) -> Any:
        """Put a kernel's machine code in its place, and return the type of its result."""
        functions = [self.namespace[each.name] for each in (split.kernel, *split.parts)]
        try:
            with using_internals():
                compiled = compile_kernel(functions, signature, is_brief(split))
                self.namespace[split.kernel.name] = compiled.entry_point
                return compiled.signature.return_type
        except NumbaError as error:
            where = self.module.origins.get(getattr(error.loc, "line", 0))
            cause = f"Numba could not compile this line: {reason(error)}"
            raise NoKernel([PythonLine(where, cause, warns=True)]) from error

    def refusal(self, error: GaveUp, host: Function) -> UnsupportedError:
        start = self.starts.get(host, 0)
        return error.refusal(self.module.origins.get(start + error.line) or host.where)

    def without_restart(self, host: Function) -> Run:
        """A function for which it is too late to start again as Python, whenever it gives up."""
        inner = self.namespace[host.name]

        def run_or_refuse(*args: Any) -> Any:
            try:
                return inner(*args)
            except GaveUpAtOnce:
                raise
            except GaveUp as error:
                raise self.refusal(error, host) from None

        self.namespace[host.name] = run = standing_for(inner, run_or_refuse)
        return run


def namer() -> Callable[[str], str]:
    counts: Counter[str] = Counter()

    def fresh_name(stem: str) -> str:
        counts[stem] += 1
        return identifier(stem if counts[stem] == 1 else f"{stem}_{counts[stem]}")

    return fresh_name


def build_program(functions: list[Function], has_effects: bool) -> tuple[Run, printer.Module]:
    for function in functions:
        ask_identities_first(function)
    split_optionals(functions)
    if has_effects:
        check_trips_first(functions[0])
    try:
        return build_whole(uncompiled.copies(functions), has_effects)
    except NumbaUnusable:
        raise
    except UnsupportedError:
        return build_sections(functions, has_effects)


def build_whole(functions: list[Function], has_effects: bool) -> tuple[Run, printer.Module]:
    """One kernel for each function."""
    kernel.prepare(functions, has_effects)
    hopes = Freedoms(not has_effects, not has_effects, may_outgrow=not has_effects)
    linked = hopeful = link_whole(functions, hopes)
    first, lock, sizes = hopeful.splits[0], threading.Lock(), examples.current()
    lines = python_lines.called_by_kernel(functions[0].block, first.called)
    module = replace(hopeful.module, in_python=python_lines.distinct(lines))
    ops = (op for f in (first.kernel, *first.parts) for op in walk.operations(f.block.body))
    if not (has_effects or any(op.function in EXPECTING for op in ops)):
        return hopeful.run, module

    def run_or_restart(*args: Any) -> Any:
        """A call that has had no effect can start again, in code that assumes less."""
        nonlocal linked, hopes
        try:
            return linked.run(*args)
        except checks.Stretched:
            # One more compilation is enough, so this one allows for larger calls.
            lost = {"is_optimistic": False, "may_outgrow": False}
        except checks.Outgrown:
            lost = {"is_sized": False}
        except GaveUp as error:
            is_late = error.has_acted or first.acts_first
            if has_effects and is_late and not isinstance(error, GaveUpAtOnce):
                raise hopeful.refusal(error, first.host) from None
            raise
        with lock, deferring_interrupt(), showing_progress(first.host.name), examples.using(sizes):
            if (fewer := replace(hopes, **lost)) != hopes:
                linked, hopes = link_whole(functions, fewer), fewer
        return run_or_restart(*args)

    return standing_for(hopeful.run, run_or_restart), module


def link_whole(functions: list[Function], hopes: Freedoms) -> Linked:
    fresh_name, sure = namer(), replace(hopes, is_optimistic=False, may_outgrow=False)
    splits = [kernel.split(f, hopes if f is functions[0] else sure, fresh_name) for f in functions]
    sources: dict[Any, Any] = {}
    for op in walk.operations(splits[0].host.block.body):
        wrapped = getattr(op.args[0], "value", None) if op.function is partial else None
        if len(functions) > 1 and wrapped is functions[1]:
            sources = dict(zip(functions[1].params, op.args[1:], strict=False))
            op.args = Const(splits[1].host), *op.args[1:]
    linked = Linked([], splits, sources)
    for split in splits[1:]:
        # A pullback cannot start again, since Python cannot read what the forward kernel saved.
        linked.without_restart(split.host)
    return linked


def build_sections(functions: list[Function], has_effects: bool) -> tuple[Run, printer.Module]:
    """Python, which calls a kernel for each part that compiles."""
    every = chain.from_iterable(walk.statements(function.block.body) for function in functions)
    # A handler has to see the very error that Python would raise.
    has_handlers = any(isinstance(stmt, Branch) and stmt.error for stmt in every)
    can_restart = not (has_effects or has_handlers or functions[1:])
    freedoms = Freedoms(False, can_restart, is_section=True)
    sections, lines = take_out_sections(functions, freedoms)
    if not sections:
        raise NoKernel(python_lines.distinct(lines))
    fresh_name, splits = namer(), []
    filled: dict[Any, Any] = {}
    sources: dict[Any, Any] = {}
    for section in sections:
        section.function.name = fresh_name(section.function.name)
        (own,) = uncompiled.copies([section.function])
        kernel.prepare([own], has_effects=True)
        splits.append(split := kernel.split(own, freedoms, fresh_name))
        lines += python_lines.called_by_kernel(own.block, split.called)
        section.call.function = split.host
        # Stacks come last, among the parameters and among the results.
        filled |= zip(reversed(section.gives), reversed(split.results), strict=False)
        taken = (filled[stack] for stack in reversed(section.takes))
        sources |= zip(reversed(own.params), taken, strict=False)
    for function in functions:
        uncompiled.finish(function)
    linked = Linked(functions, splits, sources)
    for section, split in () if can_restart else zip(sections, splits, strict=True):
        linked.namespace[split.host.name] = with_understudy(linked, section, split.host)
    for function in functions[1:]:
        linked.without_restart(function)
    run = linked.without_restart(functions[0]) if has_effects else linked.run
    return run, replace(linked.module, in_python=python_lines.distinct(lines))


def with_understudy(linked: Linked, section: Section, host: Function) -> Run:
    """A section runs as Python if its kernel gives up in time, and then so does its reversal."""
    compiled = linked.namespace[host.name]
    as_python = cache(partial(uncompiled.load_as_python, section.function))
    count = len(section.function.params) - len(section.takes)

    def run(*args: Any) -> Any:
        unsealed = [isinstance(stack, Stack) for stack in args[count:]]
        try:
            if not any(unsealed):
                return compiled(*args)
        except GaveUp as error:
            if error.has_acted or unsealed:
                error.where = linked.refusal(error, host).where
                raise
        if not all(unsealed):
            raise GaveUp("Only a part of what this reverses has run as Python.", "", host.where)
        return as_python()(*args)

    return run


def only_forwards(host: Function) -> bool:
    """Whether a host is just `return kernel(*params)`, so that a call can skip it."""
    first, *others = host.block.body
    if others or not isinstance(first, Op):
        return False
    return list(first.args) == host.params and host.block.yields == [first.result]


def is_brief(split: Split) -> bool:
    """Whether a kernel runs straight through, on numbers alone."""
    body = list(walk.statements(s for f in (split.kernel, *split.parts) for s in f.block.body))
    return not any(isinstance(stmt, Loop) or walk.regions(*walk.reads(stmt)) for stmt in body)


def reason(error: NumbaError) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return " ".join([line for line in lines if not line.startswith("Failed in")][:2])
