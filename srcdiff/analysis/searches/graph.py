"""Build the graph of terms of a function.

An array counts as one number, unless it is only ever read at constant places. Aliases that the
names do not show are missed, so the graph serves to recognise a pattern and never to change code.
"""

from __future__ import annotations

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from srcdiff.analysis.searches.terms import (
    CARRIED,
    CHOICES,
    CONSTANT,
    COUNTER,
    FINAL,
    INPUT,
    ITEMS,
    ORDERINGS,
    READS,
    STORED,
    WRITES,
    Cycle,
    Term,
    closure,
)
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import (
    UNBOUND,
    Block,
    Branch,
    Const,
    Loop,
    Method,
    Op,
    Pack,
    Recursion,
    Role,
    Stmt,
    Value,
    Var,
)
from srcdiff.ops import library, record_of
from srcdiff.rules.registry import RULES

#: A variable, or one constant index or attribute of it.
Place = tuple[Var, Hashable]
WHOLE: Hashable = None
#: For a call by which the function calls itself, what it passes for each of its parameters.
SelfCall = Callable[[Op], Mapping[Var, Value] | None]


class Graph:
    def __init__(self, block: Block, is_active: Callable[[Var], bool], self_call: SelfCall) -> None:
        self.is_active, self.self_call = is_active, self_call
        self.params = {stmt.callee: stmt.params for stmt in walk.recursions(block.body)}
        self.terms: list[Term] = []
        #: Each comes after those inside it.
        self.cycles: list[Cycle] = []
        #: The terms that bring in a dependence on `wrt`.
        self.sources: list[Term] = []
        self.of_op: dict[Op, Term] = {}
        self.inputs: dict[Place, Term] = {}
        self.held: dict[Place, Term] = {}
        self.views: dict[Var, Place] = {}
        self.pairs = find_pairs(block)
        self.slots = self.find_slots(block)
        self.add_function(block)
        self.results = [self.read(value) for value in block.yields]
        self.users: dict[Term, list[Term]] = defaultdict(list)
        for term in self.terms:
            for operand in term.flows:
                self.users[operand].append(term)

    def descendants(
        self, roots: Iterable[Term], within: Container[Term] | None = None
    ) -> set[Term]:
        """`roots`, and the terms that their small changes pass into."""
        return closure(roots, self.users.__getitem__, within)

    def add(self, function: Any, *args: Term, steering: int = 0, **details: Any) -> Term:
        """A new term, of whose operands the first `steering` only steer."""
        self.terms.append(Term(function, args, args[steering:], len(self.terms), **details))
        return self.terms[-1]

    def find_slots(self, block: Block) -> dict[Var, list[Hashable]]:
        """Note the views, and give the constant places of what is written and read only there."""
        indexes: dict[Var, dict[Hashable, None]] = defaultdict(dict)
        unslotted: set[Var] = set()
        written: set[Var] = set()
        for op in walk.operations(block.body):
            written.update(self.written_by(op))
            owner = self.owner(op.args[0]) if op.args else None
            if owner is None:
                continue
            slot = self.slot_in(op) if op.function in (*READS, *WRITES) else WHOLE
            is_direct = op.args[0] is owner
            if slot is not WHOLE and is_direct:
                indexes[owner][slot] = None
            elif op.function in READS:
                unslotted.add(owner)
            is_part = op.function in READS and not walk.numeric(op.result)
            if isinstance(op.result, Var) and not record_of(op.function).stops:
                if is_part or walk.regions(op.result) & walk.regions(op.args[0]):
                    self.views[op.result] = owner, slot if is_direct else WHOLE
        # A view of what never changes is a value like any other.
        self.views = {var: place for var, place in self.views.items() if place[0] in written}
        for var in self.pairs & written:
            # A bracket may be used only as a whole, or at an end that a test picks.
            indexes[var] = dict.fromkeys((0, 1))
            unslotted.discard(var)
        # A pair that a loop makes anew on each trip may be a bracket too.
        loops = [stmt for stmt in walk.statements(block.body) if isinstance(stmt, Loop)]
        written.update(var for x in loops for var in x.params if indexes[var].keys() == {0, 1})
        return {var: sorted(indexes[var], key=str) for var in written - unslotted if indexes[var]}

    def slot_in(self, op: Op) -> Hashable:
        """The constant place that an operation reads or writes."""
        slot = slot_of(op.args[1])
        is_pair = isinstance(op.args[0], Var) and op.args[0] in self.pairs
        return slot % 2 if is_pair and isinstance(slot, int) else slot

    def owner(self, value: Value) -> Var | None:
        """The array or container that a value is, or is a part of."""
        return self.views.get(value, (value,))[0] if isinstance(value, Var) else None

    def written_by(self, op: Op) -> list[Var]:
        is_edit = isinstance(op.function, Method) or op.function in WRITES
        if is_edit and not walk.numeric(op.args[0]):
            return list(filter(None, [self.owner(op.args[0])]))
        if not op.writes or op.function is syntax.CALL:
            return []
        if library.is_mutator(op.function) or op.function in syntax.ADDITIONS:
            return list(filter(None, [self.owner(op.args[0])]))
        targets = walk.variables(*op.kwargs.values()) or walk.reads(op)[-1:]
        return [self.owner(var) or var for var in targets if walk.regions(var) & op.writes]

    def places(self, var: Var) -> list[Place]:
        owner, slot = self.views.get(var, (var, WHOLE))
        slots = self.slots.get(owner, [WHOLE])
        return [(owner, each) for each in ([slot] if slot in slots else slots)]

    def at(self, place: Place) -> Term:
        if place not in self.held and place not in self.inputs:
            self.inputs[place] = self.add(INPUT, is_real=may_be_real(place[0]))
            self.sources += [self.inputs[place]] * self.is_active(place[0])
        return self.held.get(place) or self.inputs[place]

    def read(self, value: Value) -> Term:
        if isinstance(value, Pack):
            return self.add(ITEMS, *map(self.read, value.items))
        if not isinstance(value, Var):
            assert isinstance(value, Const)
            return self.add(CONSTANT, value=value.value)
        found = list(map(self.at, self.places(value)))
        return found[0] if len(found) == 1 else self.add(ITEMS, *found)

    def define(self, var: Var, term: Term) -> None:
        self.held.update((place, self.part(term, place)) for place in self.places(var))

    def part(self, term: Term, place: Place) -> Term:
        """What a place holds once its variable is set to `term`."""
        slot = None if place[1] is WHOLE else self.add(CONSTANT, value=place[1])
        return self.add(operator.getitem, term, slot) if slot else term

    def recursion(self, op: Op) -> Mapping[Var, Value] | None:
        if op.role is Role.RECURSIVE:
            return dict(zip(self.params[walk.reads(op)[0]], op.args[1:], strict=True))
        return self.self_call(op)

    def add_recursion(self, stmt: Recursion) -> None:
        """A function that calls itself is a loop that carries its parameters."""
        cycle, local = Cycle(None, stmt.block), walk.definitions([stmt])
        outer = [place for place in self.changed_in(stmt) if place[0] not in local]
        places = [*outer, *((var, CARRIED) for var in stmt.params)]
        inits = [*map(self.at, outer), *map(self.read, stmt.inits)]
        start = len(self.terms)
        starts = zip(inits, places, strict=True)
        cycle.carried = [self.add(CARRIED, x, is_real=may_be_real(at[0])) for x, at in starts]
        self.held.update(zip(places, cycle.carried, strict=True))
        for var in stmt.params:
            self.define(var, self.held[var, CARRIED])
        self.add_block(stmt.block)
        returned = list(map(self.read, stmt.block.yields))
        ops = walk.operations(stmt.block.body)
        calls = {self.of_op.get(op) for op in ops if op.role is Role.RECURSIVE}
        endings = [self.ending(term, calls, cycle) or term for term in returned]
        self.close(cycle, start, list(map(self.at, places)))
        for var, term in zip(stmt.results, endings, strict=True):
            self.define(var, term)

    def ending(self, term: Term, calls: Container[Term | None], cycle: Cycle) -> Term | None:
        """What the last call returns, if the others only pass it on. None for a call's result."""
        if term in calls or (term.function in READS and term.args[0] in calls):
            return None
        if term.function is not syntax.select or not term.sides:
            return term
        condition, *sides = term.args
        first, second = (self.ending(side, calls, cycle) for side in sides)
        if first is None or second is None:
            cycle.exits += [condition] * (first is not second)
            return first or second
        if [first, second] == sides:
            return term
        details = {"is_real": term.is_real, "sides": term.sides}
        return self.add(syntax.select, condition, first, second, steering=1, **details)

    def add_function(self, block: Block) -> None:
        """The same for a whole function that calls itself by way of run-time binding."""
        passed = (self.self_call(op) or () for op in walk.operations(block.body))
        params = list(dict.fromkeys(var for call in passed for var in call))
        cycle, inits = Cycle(None, block), list(map(self.read, params))
        start = len(self.terms)
        cycle.carried = [self.add(CARRIED, init, is_real=init.is_real) for init in inits]
        for var, carried in zip(params, cycle.carried, strict=True):
            self.define(var, carried)
            self.held[var, CARRIED] = carried
        self.add_block(block)
        if params:
            self.close(cycle, start, [self.held[var, CARRIED] for var in params])

    def add_block(self, block: Block) -> None:
        for stmt in block.body:
            if isinstance(stmt, Op):
                self.add_operation(stmt)
            elif isinstance(stmt, Branch):
                self.add_branch(stmt)
            elif isinstance(stmt, Loop):
                self.add_loop(stmt, block)
            elif isinstance(stmt, Recursion):
                self.add_recursion(stmt)

    def changed_in(self, stmt: Stmt) -> list[Place]:
        ops = list(walk.operations([stmt]))
        written = [place for op in ops for var in self.written_by(op) for place in self.places(var)]
        passed = [(var, CARRIED) for op in ops for var in self.recursion(op) or ()]
        return list(dict.fromkeys(written + passed))

    def add_branch(self, branch: Branch) -> None:
        condition, sides = self.read(branch.condition), walk.blocks(branch)
        before = {place: self.at(place) for place in self.changed_in(branch)}
        ends = []
        for side in sides:
            self.held |= before
            self.add_block(side)
            yields = [None if value is UNBOUND else self.read(value) for value in side.yields]
            ends.append([*map(self.at, before), *yields])

        def merged(first: Term | None, second: Term | None) -> Term:
            if first is None or second is None or first is second:
                return first or second or self.add(INPUT)
            is_real = first.is_real or second.is_real
            operands = condition, first, second
            return self.add(syntax.select, *operands, steering=1, is_real=is_real, sides=sides)

        terms = list(map(merged, *ends))
        self.held.update(zip(before, terms, strict=False))
        for var, term in zip(branch.results, terms[len(before) :], strict=True):
            self.define(var, term)

    def add_loop(self, loop: Loop, block: Block) -> None:
        if isinstance(loop.iterable, Var) and loop.iterable in self.pairs and is_innermost(loop):
            pair = self.read(loop.iterable)
            self.add_trips(loop, [self.part(pair, (loop.iterable, slot)) for slot in (0, 1)])
            return
        cycle, local = Cycle(loop, block), walk.definitions([loop])
        places = [place for place in self.changed_in(loop) if place[0] not in local]
        own = [place for var in loop.params for place in self.places(var)]

        def parts(values: Iterable[Value]) -> list[Term]:
            pairs = zip(loop.params, list(map(self.read, values)), strict=True)
            return [self.part(term, place) for var, term in pairs for place in self.places(var)]

        inits = [*map(self.at, places), *parts(loop.inits)]
        reals = [may_be_real(place[0]) for place in places + own]
        items = self.read(loop.iterable) if loop.iterable else None
        start = len(self.terms)
        starts = zip(inits, reals, strict=True)
        cycle.carried = [self.add(CARRIED, init, is_real=real) for init, real in starts]
        self.held.update(zip(places + own, cycle.carried, strict=True))
        if items:
            is_range = isinstance(items.value, range) or items.function is range
            cycle.counter = self.add(COUNTER, is_real=False)
            cycle.trips = len(items.value) if isinstance(items.value, range) else None
            item = cycle.counter if is_range else self.add(operator.getitem, items, cycle.counter)
            for var in walk.variables(loop.target):
                self.define(var, item)
        outer = len(self.cycles)
        self.add_block(loop.block)
        if cycle.trips:
            # A loop inside it is tried for one trip at a time.
            cycle.trips *= max((inner.trips or 1 for inner in self.cycles[outer:]), default=1)
        nexts = [*map(self.at, places), *parts(loop.block.yields)]
        cycle.exits = [self.read(loop.stop)] if loop.stop else []
        entered = self.add(CONSTANT, value=True)
        if isinstance(loop.target, Var) and not items:
            running = len(places) + own.index((loop.target, WHOLE))
            entered = inits[running]
            cycle.exits.append(nexts[running])
        self.close(cycle, start, nexts)
        finals = cycle.finals = [
            self.add(FINAL, entered, last, init, is_real=real)
            for last, init, real in zip(nexts, inits, reals, strict=True)
        ]
        for final in finals:
            final.flows = final.args[1:2] if final.is_real else ()
        self.held.update(zip(places + own, finals, strict=True))
        for var, param in zip(loop.results, loop.params, strict=True):
            self.define(var, self.read(param))

    def add_trips(self, loop: Loop, items: list[Term]) -> None:
        """A loop over the two ends of a bracket, as in `sum(bracket)`, is written out."""
        state = list(map(self.read, loop.inits))
        for item in items:
            for var, term in zip((loop.target, *loop.params), (item, *state), strict=True):
                if isinstance(var, Var):
                    self.define(var, term)
            self.add_block(loop.block)
            state = list(map(self.read, loop.block.yields))
        for var, term in zip(loop.results, state, strict=True):
            self.define(var, term)

    def close(self, cycle: Cycle, start: int, nexts: list[Term]) -> None:
        for carried, following in zip(cycle.carried, nexts, strict=True):
            carried.args += (following,)
            carried.flows = carried.args if carried.is_real else ()
        cycle.terms = self.terms[start:]
        self.cycles.append(cycle)

    def add_operation(self, op: Op) -> None:
        function, operands = op.function, op.args
        if function is syntax.MARKER:
            return
        if function is syntax.CALL and isinstance(operands[0], Const):
            function, operands = operands[0].value, operands[1:]
        function = function if library.is_hashable(function) else syntax.CALL
        for var, passed in (self.recursion(op) or {}).items():
            self.held[var, CARRIED] = self.read(passed)
        if targets := self.written_by(op):
            self.add_write(op, targets)
        results = walk.results(op)
        if not results:
            return
        owner = self.owner(operands[0]) if function in READS else None
        if owner and owner is op.args[0] and self.slot_in(op) in self.slots.get(owner, ()):
            term = self.at((owner, self.slot_in(op)))
        else:
            args = list(map(self.read, (*operands, *op.kwargs.values())))
            term = self.add(function, *args, is_real=any(map(may_be_real, results)), where=op.where)
            term.flows = flowing(term)
            is_opaque = op.role is Role.LOAD or not library.is_numerical(function)
            self.sources += [term] * (is_opaque and any(map(self.is_active, results)))
        self.of_op[op] = term
        if results[0] in self.views:
            return
        if len(results) == 1:
            self.define(results[0], term)
        else:
            for position, var in enumerate(results):
                index = self.add(CONSTANT, value=position)
                self.define(var, self.add(operator.getitem, term, index, is_real=may_be_real(var)))

    def add_write(self, op: Op, targets: list[Var]) -> None:
        args = list(map(self.read, (*op.args, *op.kwargs.values())))
        first = op.args[0]
        is_first = isinstance(first, Var) and self.owner(first) in targets
        places = self.places(first if isinstance(first, Var) and is_first else targets[0])
        slot = self.slot_in(op) if op.function in WRITES and first is targets[0] else WHOLE
        for place in [(targets[0], slot)] if (targets[0], slot) in places else places:
            old = self.at(place)
            index, new = self.stored(op, args, old)
            if index and slot is WHOLE and place[1] is not WHOLE and len(places) > 1:
                index = self.add(operator.eq, index, self.add(CONSTANT, value=place[1]), steering=2)
            is_replaced = slot is not WHOLE and place[1] == slot
            is_replaced |= op.function is operator.setitem and is_everything(op.args[1])
            if index is None or is_replaced:
                self.held[place] = new
            else:
                self.held[place] = self.add(STORED, index, new, old, steering=1)

    def stored(self, op: Op, args: list[Term], old: Term) -> tuple[Term | None, Term]:
        """Where an operation writes, if not everywhere, and what."""
        function = op.function
        mask = args[len(op.args) + list(op.kwargs).index("where")] if "where" in op.kwargs else None
        if function in WRITES or function in (np.putmask, np.place):
            return args[1], args[2]
        if function in syntax.ADDITIONS:
            combine = operator.add if function is syntax.ADD_INTO else operator.sub
            return args[1], self.add(combine, old, args[2])
        if function is np.copyto:
            return mask, args[1]
        if plain := record_of(function).updates_by:
            return None, self.add(plain, old, args[1])
        if isinstance(function, np.ufunc):
            return mask, self.add(function, *args[: function.nin])
        return None, self.add(ITEMS, old, *args[1:])


def find_pairs(block: Block) -> set[Var]:
    """The lists and arrays of two numbers that change only at a fixed end, or one a test picks."""
    pairs: set[Var] = set()
    branches = (stmt for stmt in walk.statements(block.body) if isinstance(stmt, Branch))
    picked = {var for branch in branches for var in branch.results}
    for op in walk.operations(block.body):
        first, name = op.args[0] if op.args else None, library.name_of(op.function)
        if isinstance(first, Pack) and name in ("identity", "list", "array", "asarray"):
            is_pair = len(first.items) == 2 and all(map(walk.numeric, first.items))
            pairs.update(walk.results(op) if is_pair else ())
        elif op.function in (int, bool, syntax.select, operator.not_, *ORDERINGS):
            picked.update(var for var in walk.results(op) if not walk.regions(var))
        elif isinstance(first, Var) and first in pairs:
            is_resized = isinstance(op.function, Method) and not walk.numeric(first)
            index = op.args[1] if op.function is operator.setitem else None
            is_picked = isinstance(index, Var) and index in picked
            if is_resized or (index and slot_of(index) is WHOLE and not is_picked):
                pairs.remove(first)
    return pairs


def is_innermost(loop: Loop) -> bool:
    return not any(isinstance(stmt, Loop) for stmt in walk.statements(loop.block.body))


def flowing(term: Term) -> tuple[Term, ...]:
    """The operands of an operation's term whose small changes pass into it."""
    function = term.function
    if function in (np.copysign, math.copysign, *READS):
        return term.args[:1] if term.is_real else ()
    if not term.is_real or term.is_test or record_of(function).stops or RULES.is_constant(function):
        return ()
    return () if record_of(function).reads_only else term.args[function in CHOICES :]


def may_be_real(var: Var) -> bool:
    number = walk.numeric(var)
    return number is None or number.may_be_inexact


def is_everything(index: Value) -> bool:
    return walk.constant(index) in ((...,), (slice(None),))


def slot_of(index: Value) -> Hashable:
    """The one integer or name by which a constant index picks a part, as in `a[:, 0]`."""
    items = index.items if isinstance(index, Pack) and index.cls is tuple else (index,)
    picks = [item for item in items if not is_everything(item)]
    if len(picks) == 1 and isinstance(picks[0], Const) and type(picks[0].value) in (int, str):
        return picks[0].value  # type: ignore[no-any-return]
    return WHOLE
