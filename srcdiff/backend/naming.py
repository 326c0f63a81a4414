"""Give each variable a name: the user's own where the lifetimes allow it.

The variables that a branch or loop passes to one another share a name if they are never alive
together, and then no assignment is needed between them.
"""

from __future__ import annotations

import builtins
import keyword
import unicodedata
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from itertools import chain, count, repeat, takewhile

from srcdiff.analysis.lists import APPEND
from srcdiff.backend.folding import leaves
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Branch, Function, Loop, Op, Recursion, Value, Var

Interval = tuple[int, int]
#: How many numbered variants of a name are tried again before a new one is made.
RETRIES = 8


class Liveness:
    """The stretches of the text in which each variable holds a value that may still be read."""

    def __init__(self, function: Function, folded: dict[Var, Op]) -> None:
        self.folded = folded
        self.intervals: dict[Var, list[Interval]] = defaultdict(list)
        #: The assignments that would vanish if both sides had one name.
        self.moves: list[tuple[Var, Value]] = []
        # The walk runs backwards. For each live variable, this has where its stretch ends.
        self.open: dict[Var, int] = {}
        self.clock = 0
        self.use(walk.variables(*function.block.yields))
        self.visit(function.block)
        self.define([*function.params, *self.open])

    def use(self, variables: list[Var]) -> None:
        self.clock -= 1
        for var in leaves(variables, self.folded):
            self.open.setdefault(var, self.clock)

    def define(self, variables: list[Var]) -> None:
        self.clock -= 1
        for var in dict.fromkeys(variables):
            self.intervals[var].append((self.clock, self.open.pop(var, self.clock)))

    def assign(self, targets: list[Var], values: list[Value]) -> None:
        self.moves += zip(targets, values, strict=True)
        self.define(targets)
        self.use(walk.variables(*values))

    def visit(self, block: Block) -> None:
        for stmt in reversed(block.body):
            if isinstance(stmt, Branch):
                self.branch(stmt)
            elif isinstance(stmt, Loop):
                self.loop(stmt)
            elif isinstance(stmt, Recursion):
                self.recursion(stmt)
            elif isinstance(stmt, Op) and stmt.result not in self.folded:
                self.define(walk.results(stmt))
                self.use(walk.reads(stmt))

    def branch(self, stmt: Branch) -> None:
        end = self.clock
        self.assign(stmt.results, stmt.otherwise.yields)
        self.visit(stmt.otherwise)
        self.define(walk.bound_inside(stmt))
        # What only the second side reads is dead in the first, unless that one may fall into it.
        only_here = list(takewhile(lambda var: self.open[var] < end, reversed(self.open)))
        self.define([] if stmt.error else only_here)
        self.assign(stmt.results, stmt.then.yields)
        self.visit(stmt.then)
        self.use([*only_here, *walk.reads(stmt)])

    def loop(self, stmt: Loop) -> None:
        bound = walk.bound_inside(stmt)
        stop = walk.variables(stmt.stop)
        outer = walk.free_variables(Block(stmt.block.body, [*stmt.block.yields, *stop]))
        # Nothing inside takes the name of the loop's own variable, or of what it runs over.
        test = [] if stmt.iterable else walk.variables(stmt.target)
        self.use([*(var for var in outer if var not in bound), *stmt.params, *stop, *test])
        self.use([var for var in walk.variables(stmt.target, stmt.iterable) if not var.named])
        self.assign(stmt.params, stmt.block.yields)
        self.visit(stmt.block)
        self.define([var for var in bound if var not in stmt.params])
        self.use([*stmt.params, *walk.variables(stmt.iterable), *test])
        self.assign(stmt.params, stmt.inits)

    def recursion(self, stmt: Recursion) -> None:
        """In its own scope, the function may reuse the names that only its first call reads."""
        self.use([stmt.callee])
        self.define(stmt.results)
        outer = (var for var in walk.free_variables(stmt.block) if var not in stmt.params)
        self.use([*outer, *walk.variables(*stmt.block.yields)])
        self.visit(stmt.block)
        self.define(stmt.params)
        self.use(walk.reads(stmt))
        self.define([stmt.callee])


def overlaps(taken: list[Interval], wanted: Iterable[Interval]) -> bool:
    for start, end in wanted:
        position = bisect_left(taken, (end + 1, end + 1))
        if position and taken[position - 1][1] >= start:
            return True
    return False


def identifier(hint: str) -> str:
    name = unicodedata.normalize("NFKC", hint)
    if not name.isidentifier() or name.startswith("__"):
        return "value"
    return f"{name}_" if keyword.iskeyword(name) else name


def numba_kind(var: Var) -> Hashable:
    """Equal for two variables only if Numba gives them one type."""
    number = walk.numeric(var)
    return (number.is_scalar, number.rank, number.dtypes) if number else var


class Groups:
    """The sets of variables that share a name."""

    def __init__(self, function: Function, liveness: Liveness) -> None:
        self.of = {var: [var] for var in liveness.intervals}
        self.spans = {id(group): sorted(liveness.intervals[var]) for var, group in self.of.items()}
        self.params = set(function.params)

    def merge(self, one: Var, other: Var) -> None:
        """Unless they are alive together, or the user has called them different things."""
        first, second, spans = self.of[one], self.of[other], self.spans
        hints = {var.hint for var in (*first, *second) if var.named or var in self.params}
        if first is second or len(hints) > 1 or overlaps(spans[id(first)], spans[id(second)]):
            return
        spans[id(first)] = sorted(spans[id(first)] + spans.pop(id(second)))
        first += second
        self.of.update(dict.fromkeys(second, first))

    def leader(self, group: list[Var]) -> Var:
        """The member that gives the name."""
        return max(group, key=lambda var: (var in self.params, var.claim))

    def in_order(self) -> list[list[Var]]:
        """Parameters choose first, then the user's variables, and last what is named after them."""

        def priority(group: list[Var]) -> tuple[bool, bool, bool, Interval]:
            leader = self.leader(group)
            follows = self.of.get(leader.named_after, group) is not group  # type: ignore[arg-type]
            return leader not in self.params, follows, not leader.named, self.spans[id(group)][0]

        return sorted({id(group): group for group in self.of.values()}.values(), key=priority)


def preferences(leader: Var, names: dict[Var, str], is_common: bool) -> list[str]:
    """The names for a variable, best first. Failing these, the first gets a number."""
    own = [leader.alias, leader.hint] if is_common else [leader.hint, leader.alias]
    origin, prefix = leader, ""
    while origin.named_after and origin.hint.endswith(origin.named_after.hint):
        prefix += origin.hint.removesuffix(origin.named_after.hint)
        origin = origin.named_after
        if known := names.get(origin):
            other = f"new_{prefix}{known}" if leader.named else f"{prefix}{known}_share"
            return [prefix + known, other if prefix else f"saved_{known}"]
    return [name for name in own if name] or ["value"]


def choose_names(
    function: Function, folded: dict[Var, Op], reserved: set[str], one_type_a_name: bool
) -> dict[Var, str]:
    liveness = Liveness(function, folded)
    groups = Groups(function, liveness)
    branches = (stmt for stmt in walk.statements(function.block.body) if isinstance(stmt, Branch))
    errors = {stmt.error for stmt in branches}
    for target, source in liveness.moves:
        if isinstance(source, Var) and source not in errors:
            groups.merge(target, source)
    # What comes off a stack, or is computed again, has the name that it had.
    for var in () if one_type_a_name else liveness.intervals:
        if (original := var.named_after) in groups.of and original and original.hint == var.hint:
            groups.merge(original, var)

    names: dict[Var, str] = {}
    taken: dict[str, list[Interval]] = defaultdict(list)
    kinds: dict[str, Hashable] = {}
    counts: dict[str, int] = defaultdict(int)
    # Filling a list, as `a, *_ = x` does, is no use of it.
    filled = (op.args[0] for op in walk.operations(function.block.body) if op.function == APPEND)
    uses = walk.count_uses(function.block) - Counter(walk.variables(*filled))
    ordered = groups.in_order()
    leaders = list(map(groups.leader, ordered))
    aliases = Counter(hint for hint, _ in {(var.hint, var.alias) for var in leaders if var.alias})

    for group, leader in zip(ordered, leaders, strict=True):
        is_users, spans = leader.named or leader in groups.params, groups.spans[id(group)]
        is_common = leader.weight == 0 and aliases[leader.hint] > 1 and leader not in groups.params
        options = list(map(identifier, preferences(leader, names, is_common)))
        options = [f"{x}_value" if x in vars(builtins) and not is_users else x for x in options]
        if leader not in groups.params and any(map(uses.get, group)):
            # `_` says that a value is not needed, but the derivative needs this one.
            options = [x for x in options if x != "_"] or ["value"]
        stem = options[0]
        # Python deletes the name of a caught exception when its handler ends.
        kind = leader if leader in errors else numba_kind(leader) if one_type_a_name else None
        numbers = count(max(2, counts[stem] - RETRIES))
        for name, number in chain(zip(options, repeat(1)), ((f"{stem}_{n}", n) for n in numbers)):
            if name not in reserved and not overlaps(taken[name], spans):
                if kinds.setdefault(name, kind) == kind:
                    counts[stem] = max(counts[stem], number)
                    break
        for interval in spans:
            insort(taken[name], interval)
        names.update(dict.fromkeys(group, name))
    return names
