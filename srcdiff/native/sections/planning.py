"""Find the sections of a function: the longest runs of statements that are worth a kernel.

Every statement starts with the hope that it compiles. Where a run does not, one statement is blamed
and left to Python, which splits the run and opens the statement's own blocks to the search.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from srcdiff.errors import PythonLine, UnsupportedError
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Branch, Effect, Function, Op, Repeated, Stmt, Var
from srcdiff.native import kernel, python_lines, snapshots
from srcdiff.native.examples import size_of
from srcdiff.native.formulas import crossing, list_types, refusals
from srcdiff.native.lowering import outlining
from srcdiff.native.lowering.operations import lowering_for
from srcdiff.native.sections.cutting import Section, cut
from srcdiff.native.sections.hazards import Blame, Hazards
from srcdiff.native.stacks import Stacks
from srcdiff.runtime import language
from srcdiff.runtime.stack import Stack
from srcdiff.transform.reverse.saving import STACK

#: A run with no loop needs this many operations on arrays this large, to repay its compilation.
FEWEST_OPERATIONS, LEAST_SIZE = 8, 2048
ON_LISTS = (*list_types.WHOLE, *list_types.PUTTING, *list_types.TAKING, *list_types.MAKING)


@dataclass(eq=False)
class Run:
    block: Block
    body: list[Stmt]
    #: Whether a handler may see what it leaves behind, and whether it is part of a pullback.
    is_tried: bool
    may_repeat: bool


def is_worth_a_kernel(body: list[Stmt]) -> bool:
    if any(isinstance(stmt, Repeated) for stmt in walk.statements(body)):
        return True
    ops = (op for op in walk.operations(body) if lowering_for(op))
    made = (op.result for op in ops if walk.regions(op.result) - walk.regions(*op.args))
    return (
        sum(isinstance(var, Var) and size_of(var) >= LEAST_SIZE for var in made)
        >= FEWEST_OPERATIONS
    )


def is_on_stack(op: Op) -> bool:
    return op.function is Stack or any(var.type == STACK for var in walk.variables(*op.args[:1]))


class Planner:
    def __init__(self, functions: list[Function], freedoms: kernel.Freedoms) -> None:
        self.functions, self.freedoms = functions, freedoms
        self.hazards, self.stacks = Hazards(functions), Stacks(functions)
        #: The statements that stay Python. Those with an error have a cause of their own.
        self.left: dict[Stmt, UnsupportedError | None] = {}
        for function in functions:
            for stmt in walk.statements(function.block.body):
                self.screen(stmt)

    def screen(self, stmt: Stmt) -> None:
        """Leave to Python what plainly belongs there, without trying to lower it."""
        if isinstance(stmt, Op):
            is_barred = refusals.is_dynamic(stmt) or refusals.uses_heap(stmt)
            is_barred |= stmt.function is language.catches
            is_barred |= self.hazards.has_open_kinds and refusals.meets_real_or_complex(stmt)
            if is_barred or self.hazards.moves_followed_value(stmt):
                self.left |= dict.fromkeys(self.stacks.around[stmt])
                self.left[stmt] = refusals.cannot_compile(stmt)
            elif not self.may_join(stmt):
                is_idle = is_on_stack(stmt) or stmt.function in python_lines.ENDING
                is_idle |= isinstance(stmt.function, type) and issubclass(stmt.function, Exception)
                self.left[stmt] = None if is_idle else refusals.cannot_compile(stmt)
        elif isinstance(stmt, Branch) and stmt.error:
            self.left |= dict.fromkeys([*self.stacks.around[stmt], stmt])
        elif self.hazards.is_strict:
            cause = "a function that turns NumPy's warnings into errors"
            self.left[stmt] = refusals.refusal(cause, "Test the result instead.", stmt.where)

    def may_join(self, op: Op) -> bool:
        """Whether an operation belongs in a kernel for its own sake, and not only its loop's."""
        if op.function is syntax.TURN or op.function is Stack or snapshots.is_bookkeeping(op):
            return True
        if op.boundary or is_on_stack(op) or self.hazards.is_strict:
            return False
        values = (*walk.reads(op), *walk.results(op))
        if not crossing.is_all_native(op):
            are_own = (crossing.is_native(x) or list_types.is_own_sequence(x) for x in values)
            return all(are_own) and bool(op.function in ON_LISTS or lowering_for(op))
        is_routine = op.effect is Effect.PURE and outlining.is_routine([op], in_loop=False)
        return bool(lowering_for(op) or is_routine)

    def runs(self, block: Block, is_tried: bool, may_repeat: bool) -> Iterator[Run]:
        body: list[Stmt] = []
        for stmt in (*block.body, None):
            if stmt and stmt not in self.left:
                # A stack is made in Python, ahead of the section.
                body += [stmt] * (getattr(stmt, "function", None) is not Stack)
                continue
            if is_worth_a_kernel(body):
                yield Run(block, body, is_tried, may_repeat)
            body = []
            is_tried |= getattr(stmt, "function", None) is language.Unwinding
            for inner in walk.blocks(stmt) if stmt else ():
                is_attempt = isinstance(stmt, Branch) and stmt.error and inner is stmt.then
                yield from self.runs(inner, is_tried or bool(is_attempt), may_repeat)

    def plan(self) -> list[Run]:
        """The checks come in the order of their cost."""
        passed: set[tuple[Stmt, ...]] = set()
        while True:
            first, *others = self.functions
            runs = [*self.runs(first.block, False, False)]
            runs += (run for each in others for run in self.runs(each.block, False, True))
            new = [run for run in runs if tuple(run.body) not in passed]
            found: dict[Stmt, UnsupportedError | None] = {}
            for run in new:
                around = self.stacks.around[run.body[0]]
                found.update(self.hazards.blames(run.body, run.is_tried, around))
            sections = {stmt: run for run in runs for stmt in run.body}
            found = found or dict.fromkeys(self.stacks.misfits(sections))
            for run in () if found else new:
                if blame := self.try_lowering(run):
                    found.update([blame])
                    break
                passed.add(tuple(run.body))
            if not found:
                return runs
            self.left |= found

    def section(self, run: Run) -> Section:
        return cut(run.body, self.hazards, self.stacks, run.may_repeat)

    def try_lowering(self, run: Run) -> Blame | None:
        function = self.section(run).function
        try:
            kernel.prepare([function], has_effects=True)
            kernel.split(function, self.freedoms, str)
        except UnsupportedError as error:
            places = ((s, {each.where for each in walk.statements([s])}) for s in run.body)
            suspects = [stmt for stmt, own in places if error.where in own] or run.body
            # A loop is dearer to lose than the operations that start it.
            ops = (stmt for stmt in suspects if isinstance(stmt, Op))
            return next(ops, suspects[0]), error
        return None

    def lines(self, runs: list[Run]) -> list[PythonLine]:
        compiled = {stmt for run in runs for stmt in walk.statements(run.body)}
        reasons = {stmt: why for stmt, why in self.left.items() if why and stmt not in compiled}
        blocks = (function.block for function in self.functions)
        return [line for block in blocks for line in python_lines.left_to_python(block, reasons)]


def take_out_sections(
    functions: list[Function], freedoms: kernel.Freedoms
) -> tuple[list[Section], list[PythonLine]]:
    """Replace each section by its call. Also gives what is left to Python inside loops."""
    planner = Planner(functions, freedoms)
    runs = planner.plan()
    sections, lines = list(map(planner.section, runs)), planner.lines(runs)
    for run, section in zip(runs, sections, strict=True):
        body = run.block.body
        start, stop = body.index(run.body[0]), body.index(run.body[-1]) + 1
        stacks = [stmt for stmt in body[start:stop] if stmt not in run.body]
        body[start:stop] = [*stacks, *section.statements]
        for var in walk.results(section.call):
            var.origin = section.call
    return sections, lines
