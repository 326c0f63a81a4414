"""Which statements and variables something depends on."""

from __future__ import annotations

import operator
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from srcdiff.analysis import aliases
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Branch, Effect, Loop, Op, Recursion, Role, Stmt, Var
from srcdiff.ir.types import NO_REGIONS, SHARED, UNKNOWN, Numeric, Region, Regions
from srcdiff.ops import library, record_of
from srcdiff.runtime import language

STORES = (*syntax.ADDITIONS, *library.STORES, np.add.at)


def is_store(op: Op) -> bool:
    """Whether all that an operation does is to change its first operand, an array."""
    return bool(op.writes) and op.function in STORES and bool(walk.numeric(op.args[0]))


def read_regions(op: Op) -> Regions:
    """The memory whose contents an operation depends on."""
    every = walk.regions(*op.args, *op.kwargs.values())
    if every and (is_store(op) or (record_of(op.function).reads_only and walk.numeric(op.args[0]))):
        return walk.regions(*op.args[1:], *op.kwargs.values())
    return every


def notices_failures(manager: Op) -> bool:
    """Whether a context manager may swallow an exception, or keeps a list of the warnings."""
    is_recording = manager.function is warnings.catch_warnings and "record" in manager.kwargs
    return is_recording or manager.function is language.Unwinding


class Demand:
    """What must run for the `wanted` variables, and for all effects.

    A store counts only if its memory is read, or is `visible` outside. Operations for which
    `removable` is false count in any case.
    """

    def __init__(
        self,
        block: Block,
        wanted: Iterable[Var],
        visible: Regions,
        removable: Callable[[Op], bool] = lambda op: True,
    ) -> None:
        self.statements: set[Stmt] = set()
        self.variables: set[Var] = set()
        self.regions: set[Region] = set()
        self.parents: dict[Stmt, Stmt | None] = {}
        self.definers: dict[Var, tuple[Stmt, int]] = {}
        self.stores: dict[Region, list[Op]] = defaultdict(list)
        #: The values that each parameter and result of a recursion may take.
        self.passed: dict[Var, list[Var]] = defaultdict(list)
        self.pending: list[Var | Stmt] = list(wanted)
        self.removable = removable
        outputs = walk.regions(*(var for var in self.pending if isinstance(var, Var)))
        self.index(block, None, attempted=False)
        self.read(visible | outputs)
        while self.pending:
            item = self.pending.pop()
            if isinstance(item, Var):
                self.need_variable(item)
            elif item not in self.statements:
                self.need_statement(item)

    def index(self, block: Block, parent: Stmt | None, attempted: bool) -> None:
        entered: list[bool] = []
        for stmt in block.body:
            if isinstance(stmt, Op) and stmt.function is syntax.ENTER_WITH:
                entered.append(attempted)
                maker = getattr(stmt.args[0], "origin", None)
                attempted |= maker is not None and notices_failures(maker)
            elif isinstance(stmt, Op) and stmt.function is syntax.EXIT_WITH and entered:
                attempted = entered.pop()
            self.parents[stmt] = parent
            for group in (walk.results(stmt), walk.bound_inside(stmt)):
                self.definers.update({var: (stmt, i) for i, var in enumerate(group)})
            for target, value in walk.edges(stmt) if isinstance(stmt, Recursion) else ():
                self.passed[target] += walk.variables(value)
            if not isinstance(stmt, Op):
                tried = stmt.then if isinstance(stmt, Branch) and stmt.error else None
                for inner in walk.blocks(stmt):
                    self.index(inner, stmt, attempted or inner is tried)
            elif not self.removable(stmt) or (attempted and not stmt.generated):
                # Inside a `try`, even a pure operation matters, since it may raise.
                self.pending.append(stmt)
            elif stmt.role is Role.RECURSIVE:
                # It runs if anything in its function has to.
                pass
            elif is_store(stmt):
                for region in stmt.writes:
                    self.stores[region].append(stmt)
            elif stmt.effect is Effect.VISIBLE:
                self.pending.append(stmt)

    def read(self, regions: Regions) -> None:
        for region in regions - self.regions:
            self.regions.add(region)
            self.pending += self.stores[region]

    def need_variable(self, var: Var) -> None:
        if var in self.variables:
            return
        self.variables.add(var)
        stmt, i = self.definers.get(var, (None, 0))
        self.pending += [stmt, *self.passed.get(var, ())] if stmt else []
        if isinstance(stmt, Branch) and var is not stmt.error:
            self.pending += walk.variables(stmt.then.yields[i], stmt.otherwise.yields[i])
        elif isinstance(stmt, Loop) and i < len(stmt.params):
            self.pending += walk.variables(stmt.params[i], stmt.inits[i], stmt.block.yields[i])

    def need_statement(self, stmt: Stmt) -> None:
        self.statements.add(stmt)
        if parent := self.parents[stmt]:
            self.pending.append(parent)
        if isinstance(stmt, Op):
            self.pending += () if stmt.role is Role.RECURSIVE else walk.reads(stmt)
            self.read(read_regions(stmt))
        elif isinstance(stmt, Recursion):
            self.pending += walk.calls(stmt)
        elif isinstance(stmt, Branch):
            self.pending += walk.reads(stmt)
        elif isinstance(stmt, Loop):
            self.pending += walk.variables(stmt.iterable or stmt.target, stmt.stop)


def contents_read(op: Op) -> Regions:
    """The memory whose contents an operation's result depends on. A view depends on none."""
    memory = read_regions(op)
    if memory and isinstance(op.result, Var) and aliases.is_view(op, op.result):
        return NO_REGIONS
    return memory


def retained(block: Block) -> Regions:
    """The memory that some container, or the heap, may keep a reference to."""
    impure = (op for op in walk.operations(block.body) if op.effect is not Effect.PURE)
    keeping = (op for op in impure if not is_store(op) and op.function is not np.copy)
    return NO_REGIONS.union(*(walk.regions(*walk.reads(op)) for op in keeping))


def with_identity(block: Block) -> Regions:
    """The memory for which it matters which array is which, and not only what it holds."""
    asked = (walk.regions(*op.args) for op in walk.operations(block.body) if asks_identity(op))
    changed = walk.written(block.body)
    return retained(block).union(changed, walk.regions(*block.yields), {SHARED}, *asked)


def asks_identity(op: Op) -> bool:
    """Whether the user's code asks which object an array is, as in `a is b` or `id(a)`."""
    if op.generated or not any(op.function is each for each in (operator.is_, operator.is_not, id)):
        return False
    types = [getattr(arg, "type", None) for arg in op.args]
    return all(x is UNKNOWN or (isinstance(x, Numeric) and not x.is_scalar) for x in types)


def distinct_views(block: Block) -> Regions:
    """The memory of which two equal views may be told apart, as `copy.deepcopy` does."""
    ops = walk.operations(block.body)
    may_tell = any(asks_identity(op) or op.function is syntax.CALL for op in ops)
    return with_identity(block) if may_tell else NO_REGIONS
