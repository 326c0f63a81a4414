"""Give each variable a name: the user's own where the lifetimes allow it.

The variables that a branch or loop passes to one another share a name if they are never alive
together, and then no assignment is needed between them.
"""

from __future__ import annotations

import builtins
import keyword
import re
import unicodedata
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from itertools import takewhile

from srcdiff.backend.folding import leaves
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Branch, Function, Loop, Method, Op, Recursion, Value, Var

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
        self.use([*(var for var in outer if var not in bound), *stmt.params, *stop])
        self.assign(stmt.params, stmt.block.yields)
        self.visit(stmt.block)
        self.define([var for var in bound if var not in stmt.params])
        self.use([*stmt.params, *walk.variables(stmt.iterable)])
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


def pushed_originals(block: Block) -> dict[Var, Var]:
    """For each popped variable that could be mistaken for another, the one that was pushed."""
    ops = [op for op in walk.operations(block.body) if op.generated]
    pushes = {op.args[0]: op.args[1] for op in ops if op.function == Method("push")}
    found: dict[Var, Var] = {}
    for op in ops:
        if op.function == Method("pop") and op.args[0] in pushes:
            pairs = zip(walk.leaves(op.result), walk.leaves(pushes[op.args[0]]), strict=False)
            found |= {a: b for a, b in pairs if isinstance(a, Var) and isinstance(b, Var)}
    hints = Counter(var.hint for var in found)
    return {popped: original for popped, original in found.items() if hints[popped.hint] > 1}


def choose_names(
    function: Function, folded: dict[Var, Op], reserved: set[str], one_type_a_name: bool
) -> dict[Var, str]:
    liveness = Liveness(function, folded)
    groups = {var: [var] for var in liveness.intervals}
    spans = {id(group): sorted(liveness.intervals[var]) for var, group in groups.items()}
    errors = {
        stmt.error for stmt in walk.statements(function.block.body) if isinstance(stmt, Branch)
    }
    for target, source in liveness.moves:
        if not isinstance(source, Var) or source in errors or groups[source] is groups[target]:
            continue
        first, second = groups[target], groups[source]
        hints = {var.hint for var in (*first, *second) if var.named or var in function.params}
        if len(hints) <= 1 and not overlaps(spans[id(first)], spans[id(second)]):
            spans[id(first)] = sorted(spans[id(first)] + spans.pop(id(second)))
            first += second
            groups.update(dict.fromkeys(second, first))
    names: dict[Var, str] = {}
    pushed = pushed_originals(function.block)
    taken: dict[str, list[Interval]] = defaultdict(list)
    kinds: dict[str, Hashable] = {}
    counts: dict[str, int] = defaultdict(int)
    unique = {id(group): group for group in groups.values()}.values()
    is_param = set(function.params).__contains__

    def priority(group: list[Var]) -> tuple[bool, bool, Interval]:
        """Parameters choose first, then the user's other variables, each in order of appearance."""
        return not any(map(is_param, group)), not any(v.named for v in group), spans[id(group)][0]

    for group in sorted(unique, key=priority):
        leader = max(group, key=lambda var: (var.named, bool(var.hint)))
        stem = identifier(leader.hint or "value")
        is_users = any(var.named or is_param(var) for var in group)
        stem = f"{stem}_value" if stem in vars(builtins) and not is_users else stem
        # What comes off a stack takes the name under which it went on, if that is free.
        earlier = next((names[pushed[var]] for var in group if pushed.get(var) in names), "")
        number = 0
        while True:
            number = max(number + 1, counts[stem] - RETRIES) if number else 1
            name = stem if number == 1 else f"{stem}_{number}"
            if re.fullmatch(rf"{stem}(_\d+)?", earlier):
                name, number, earlier = earlier, 0, ""
            # Python deletes the name of a caught exception when its handler ends.
            kind = leader if leader in errors else numba_kind(leader) if one_type_a_name else None
            if name not in reserved and not overlaps(taken[name], spans[id(group)]):
                if kinds.setdefault(name, kind) == kind:
                    break
        counts[stem] = max(counts[stem], number)
        for interval in spans[id(group)]:
            insort(taken[name], interval)
        names.update(dict.fromkeys(group, name))
    return names
