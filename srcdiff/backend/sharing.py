"""Write a helper that was inlined in several places as one function again, and its reversal too.

Inlining comes first, since each call then gets only the work that it needs. Where calls still have
the same statements after that, and those take far longer than a call does, they share them.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, compress, count, takewhile

from srcdiff.backend.naming import identifier
from srcdiff.errors import Location
from srcdiff.ir import syntax, walk
from srcdiff.ir.cloning import clone
from srcdiff.ir.nodes import (
    Block,
    Branch,
    Const,
    Effect,
    Function,
    Loop,
    Op,
    Pack,
    Role,
    Stmt,
    Value,
    Var,
)
from srcdiff.ops import record_of

#: With fewer operations on arrays, the call would cost more than a few percent.
FEWEST_OPERATIONS = 8
#: With more parameters and results, the call is no easier to read than the statements.
MOST_VALUES = 14
#: Each statement is compared with no more than so many of its kind.
MOST_PLACES = 50
UNMOVABLE = (syntax.TURN, syntax.ENTER_WITH, syntax.EXIT_WITH)


@dataclass(eq=False)
class Stretch:
    block: Block
    start: int
    length: int = 0

    @property
    def body(self) -> list[Stmt]:
        return self.block.body[self.start : self.start + self.length]


def share_helpers(function: Function, owners: set[Var], taken: set[str]) -> list[Function]:
    """Returns the helpers. `owners`, the arrays that may be updated in place, gains theirs."""
    root = function.where.function if function.where else ""
    ops = (op for op in walk.operations(function.block.body) if op.where and is_heavy(op))
    counts = Counter(
        (op.where, id(op.function)) for op in ops if op.where and op.where.function != root
    )
    if sum(times > 1 for times in counts.values()) < FEWEST_OPERATIONS:
        return []
    return list(Sharing(function, owners, root).helpers(taken))


def is_heavy(op: Op) -> bool:
    numbers = map(walk.numeric, (*op.args, op.result))
    return (
        any(each and each.rank != 0 for each in numbers) and not record_of(op.function).reads_only
    )


def calls_to(stmt: Stmt) -> list[Location]:
    """The calls through which a statement was inlined, outermost first."""
    return list(stmt.where.outwards())[:0:-1] if stmt.where else []


def mentions(stmt: Stmt) -> Iterator[Var]:
    for each in walk.statements([stmt]):
        yield from (*walk.reads(each), *walk.bound_inside(each), *walk.results(each))
        for inner in walk.blocks(each):
            yield from walk.reads_at_end(each, inner)
        yield from walk.variables(each.target) if isinstance(each, Loop) else ()


class Sharing:
    def __init__(self, function: Function, owners: set[Var], root: str) -> None:
        self.owners, self.uses = owners, walk.count_uses(function.block)
        self.shared: set[Stmt] = set()
        self.forms: dict[Stmt, Hashable] = {}
        self.places: dict[Hashable, list[Stretch]] = defaultdict(list)
        every = walk.statements(function.block.body)
        for block in (function.block, *(inner for stmt in every for inner in walk.blocks(stmt))):
            for position, stmt in enumerate(block.body):
                if (not stmt.where or stmt.where.function != root) and self.can_move(stmt):
                    self.forms[stmt] = form = self.form_of(stmt)
                    self.places[form] += [Stretch(block, position)] * bool(stmt.where)

    def can_move(self, stmt: Stmt) -> bool:
        """The backward pass may read what a branch has assigned, though it is no result."""
        every = list(walk.statements([stmt]))
        for each in every:
            if isinstance(each, Op):
                if each.function in UNMOVABLE or each.role is Role.RECURSIVE:
                    return False
            elif not isinstance(each, (Branch, Loop)) or getattr(each, "error", None):
                return False
        inner = walk.definitions([stmt]).difference(walk.results(stmt)) if every[1:] else ()
        uses = walk.count_uses(Block([stmt])) if inner else self.uses
        return all(uses[var] == self.uses[var] for var in inner)

    def form_of(self, stmt: Stmt) -> Hashable:
        """Equal for statements that differ in nothing but their variables."""

        def form(value: Value | None) -> Hashable:
            if isinstance(value, Pack):
                return value.cls, value.keys, tuple(map(form, value.items))
            if number := isinstance(value, Var) and walk.numeric(value):
                return number.variants, number.rank, value in self.owners
            return walk.fingerprint(value) if isinstance(value, Const) else value is None

        if isinstance(stmt, Op):
            operands = walk.pack(*stmt.args, walk.mapping(stmt.kwargs))
            callee = getattr(stmt.function, "name", None) or id(stmt.function)
            return stmt.where, id(type(stmt.function)), callee, form(operands), form(stmt.result)
        heads = [stmt.condition] if isinstance(stmt, Branch) else []
        if isinstance(stmt, Loop):
            heads = [stmt.iterable, stmt.target, stmt.stop, *stmt.inits]  # type: ignore[list-item]
        sides = [(*map(self.form_of, b.body), *map(form, b.yields)) for b in walk.blocks(stmt)]
        return stmt.where, *map(form, heads), *sides

    def common_length(self, first: Stretch, second: Stretch) -> int:
        """How many statements of two calls agree, if the variables of one are renamed."""
        numbers: tuple[dict[Var, int], dict[Var, int]] = {}, {}
        room = abs(second.start - first.start) if first.block is second.block else None

        starts = [calls_to(each.block.body[each.start]) for each in (first, second)]
        depth = 1 + sum(1 for _ in takewhile(bool, map(operator.eq, *starts)))

        def agree(pair: tuple[Stmt, Stmt]) -> bool:
            for stmt, start in zip(pair, starts, strict=True):
                if stmt.where and calls_to(stmt)[:depth] != start[:depth]:
                    return False
            if pair[0] not in self.forms or self.forms[pair[0]] != self.forms.get(pair[1]):
                return False
            one, other = (
                [known.setdefault(var, len(known)) for var in mentions(stmt)]
                for stmt, known in zip(pair, numbers, strict=True)
            )
            return one == other

        rests = (each.block.body[each.start :][:room] for each in (first, second))
        return sum(1 for _ in takewhile(agree, zip(*rests, strict=False)))

    def helpers(self, taken: set[str]) -> Iterator[Function]:
        calls: list[tuple[Stretch, Op]] = []
        for first, *others in (each[:MOST_PLACES] for each in self.places.values() if each[1:]):
            lengths = [self.common_length(first, other) for other in others]
            first.length = max(lengths, key=lambda n: n * sum(m >= n for m in lengths))
            stretches, seen = [], set[Stmt]()
            for each in (first, *compress(others, (n >= first.length for n in lengths))):
                each.length = first.length
                if seen.isdisjoint(each.body):
                    stretches.append(each)
                    seen.update(each.body)
            if sum(map(is_heavy, walk.operations(first.body))) < FEWEST_OPERATIONS:
                continue
            if made := stretches[1:] and self.outlined(stretches, taken):
                self.shared.update(walk.statements(seen))
                calls += zip(stretches, made[1], strict=True)
                yield made[0]
        for stretch, call in sorted(calls, key=lambda pair: -pair[0].start):
            stretch.block.body[stretch.start : stretch.start + stretch.length] = [call]

    def outlined(
        self, stretches: list[Stretch], taken: set[str]
    ) -> tuple[Function, list[Op]] | None:
        """The function, and a call of it for each stretch."""
        bodies = [each.body for each in stretches]
        if not self.shared.isdisjoint(walk.statements(chain(*bodies))):
            return None
        given = [walk.free_variables(Block(body)) for body in bodies]
        made = [[var for stmt in body for var in walk.results(stmt)] for body in bodies]
        inside = [walk.count_uses(Block(body)) for body in bodies]
        rows = [[self.uses[x] > n[x] for x in own] for own, n in zip(made, inside, strict=True)]
        is_result = list(map(any, zip(*rows, strict=True)))
        if len(given[0]) + sum(is_result) > MOST_VALUES:
            return None
        mapping: dict[Var, Value] = {var: replace(var, origin=None) for var in given[0]}
        results = [walk.one_or_many(list(compress(own, is_result))) for own in made]
        block = clone(Block(bodies[0], [results[0] or Const(None)]), mapping)
        # The caller may still need an array that it passes, so no parameter is updated in place.
        own = self.owners.difference(given[0])
        self.owners.update(walk.variables(*(new for old, new in mapping.items() if old in own)))
        params = walk.variables(*map(mapping.get, given[0]))
        helper = Function(name_for(bodies[0], taken), params, block, where=bodies[0][0].where)
        calls = []
        for body, args, result in zip(bodies, given, results, strict=True):
            call = Op(helper, tuple(args), {}, result, Effect.VISIBLE, writes=walk.written(body))
            calls.append(replace(call, where=body[0].where, comment=body[0].comment))
        return helper, calls


def name_for(body: list[Stmt], taken: set[str]) -> str:
    ops = list(walk.operations(body))
    ((helper, _),) = Counter(op.where.function for op in ops if op.where).most_common(1)
    is_forward = 2 * sum(op.generated for op in ops) < len(ops)
    prefix = "backward_" if any(op.comment for op in ops) else "" if is_forward else "tangent_"
    stem = identifier(prefix + helper.strip("_<>"))
    name = next(x for x in chain([stem], (f"{stem}_{n}" for n in count(2))) if x not in taken)
    taken.add(name)
    return name
