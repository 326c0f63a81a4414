"""Cut a derivative down to the decisions on which its sparsity pattern depends.

Those are its shapes, its indices and the paths that it takes. Most follow from the shapes and the
integers that come in, and then only these are noted, which costs next to nothing. The others depend
on floating values, and are computed and noted on every call.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

from srcdiff.analysis.demand import Demand, is_store
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import (
    Block,
    Const,
    Effect,
    Function,
    Method,
    Op,
    Pack,
    Repeated,
    Role,
    Stmt,
    Value,
    Var,
)
from srcdiff.ops import library, record_of, shapes
from srcdiff.optimize.dead_code import remove_dead_code
from srcdiff.runtime.sparsity.tracing import structure
from srcdiff.transform.batching.edges import array_type
from srcdiff.transform.batching.looping import homes, is_unpacking
from srcdiff.transform.batching.variation import HEAP, is_on_stack
from srcdiff.transform.reverse.saving import STACK
from srcdiff.transform.sparsity.looseness import (
    SHAPE,
    VALUE,
    ZEROS,
    Fact,
    Looseness,
    controls,
    deciding_integers,
    facts,
    has_shape,
    is_discrete,
    is_floating,
    is_list,
)
from srcdiff.transform.sparsity.marking import Marker

BY_POSITION = (
    *(operator.getitem, operator.setitem, getattr, len, list, tuple, syntax.identity, syntax.RAISE),
    *map(Method, ("append", "extend", "pop")),
)


def witnessed(function: Function, places: tuple[int, ...]) -> None:
    """The function gives a list, which is equal for two calls only if their patterns are."""
    Witness(function, places).run()


class Witness:
    def __init__(self, function: Function, places: tuple[int, ...]) -> None:
        self.function, self.block = function, function.block
        self.marker = Marker(function, places)
        self.varying = self.marker.variation
        self.trail = Var(t.Ref(list, frozenset({object()})), "trail", named=True)
        #: The numbers that loops note have a list of their own, which a kernel can hold.
        self.numbers = Var(t.Ref(list, frozenset({object()})), "numbers", named=True)
        #: The facts to note where each variable is made, and before each statement.
        self.once: dict[Var, dict[Fact, None]] = defaultdict(dict)
        self.each_time: dict[Stmt, list[Fact]] = defaultdict(list)
        #: The heap goes by identity, which depends on all that moves references about.
        self.has_heap = any(var.type == HEAP for var in self.varying.varying)
        #: The variables that hold notes.
        self.notes = {self.trail, self.numbers}

    def run(self) -> None:
        block, params = self.block, self.function.params
        if self.has_heap and not all(map(is_transparent, walk.operations(block.body))):
            # Nothing equals a new object, so the pattern is found on every call.
            block.body = [Op(object, (), {}, self.trail, Effect.STATEFUL)]
            block.yields = [self.trail]
            return
        unpacked = (var for op in filter(is_unpacking, block.body) for var in walk.results(op))
        given = [*params, *unpacked]
        needs = {
            stmt: list(dict.fromkeys(self.needs(stmt))) for stmt in walk.statements(block.body)
        }
        shaped = [var for var in given if isinstance(var.type, t.Numeric | t.Foreign)]
        known = facts(SHAPE, shaped) + facts(VALUE, deciding_integers(block, given, self.varying))
        settled = {fact for stmt in needs if not isinstance(stmt, Op) for fact in needs[stmt]}
        loose = Looseness(block, given, set(known), settled)
        for fact in known:
            self.once[fact[1]][fact] = None
        for stmt in needs:
            for fact in filter(loose.__contains__, needs[stmt]):
                if self.may_change(fact):
                    self.each_time[stmt].append(fact)
                else:
                    self.once[fact[1]][fact] = None
        self.insert(block, params, False)
        if walk.count_uses(block)[self.numbers]:
            table = Var(array_type("float64", 1), shape=shapes.unknown(1))
            block.body.append(Op(np.array, (self.numbers,), {}, table, Effect.STATEFUL))
            block.body += self.noting([(VALUE, table)], False)
        for trail in self.numbers, self.trail:
            block.body.insert(0, Op(syntax.identity, (Pack(list, ()),), {}, trail, Effect.STATEFUL))
        block.yields = [self.trail]
        self.drop_the_rest()

    def may_change(self, fact: Fact) -> bool:
        kind, var = fact
        if isinstance(var.type, t.Numeric | t.Foreign):
            return kind != SHAPE and not self.varying.written.isdisjoint(walk.regions(var))
        return var.type != t.Opaque(range)

    def needs(self, stmt: Stmt) -> Iterator[Fact]:
        """What a statement's part in the pattern depends on."""
        if not isinstance(stmt, Op):
            inside = self.has_heap or any(map(self.varying.touches, walk.operations([stmt])))
            if inside or walk.pack(*walk.definitions([stmt])) in self.varying:
                yield from controls(stmt)
        elif self.has_heap and moves_references(stmt):
            yield from facts(VALUE, filter(is_discrete, walk.reads(stmt)))
        elif self.varying.touches(stmt) and not (is_on_stack(stmt) or stmt.boundary):
            yield from ((ZEROS, var) for var in walk.variables(self.marker.constant_factor(stmt)))
            is_entrywise = library.is_elementwise(stmt.function)
            takes_keys = bool(stmt.args) and getattr(stmt.args[0], "type", None) == HEAP
            for var in walk.reads(stmt)[stmt.role is Role.RECURSIVE :]:
                if var in self.varying:
                    continue
                if is_floating(var) or ((is_entrywise or takes_keys) and walk.numeric(var)):
                    yield from facts(SHAPE, [var])
                elif takes_keys:
                    yield from facts(SHAPE, [var] * is_list(var))
                else:
                    yield VALUE, var

    def insert(self, block: Block, bound: list[Var], in_loop: bool) -> None:
        body = self.noting([fact for var in bound for fact in self.once[var]], in_loop)
        for stmt in block.body:
            for inner in walk.blocks(stmt):
                self.insert(inner, walk.bound_inside(stmt), in_loop or isinstance(stmt, Repeated))
            made = [fact for var in walk.results(stmt) for fact in self.once[var]]
            body += [*self.noting(self.each_time[stmt], in_loop), stmt, *self.noting(made, in_loop)]
        block.body = body

    def noting(self, wanted: list[Fact], in_loop: bool) -> list[Stmt]:
        body: list[Stmt] = []

        def call(function: object, *args: Value, type_: t.Type = t.UNKNOWN) -> Var:
            self.notes.add(result := Var(type_))
            effect = Effect.STATEFUL if type_ is t.UNKNOWN else Effect.PURE
            body.append(Op(function, args, {}, result, effect, generated=True))
            return result

        def append(trail: Var, value: Value) -> None:
            body.append(Op(Method("append"), (trail, value), effect=Effect.VISIBLE, generated=True))

        for kind, var in wanted:
            counter = walk.origin(var, range)
            if in_loop and kind == VALUE and (counter or not has_shape(var)):
                for number in walk.variables(*counter.args) if counter else [var]:
                    append(self.numbers, call(float, number, type_=t.FLOAT))
            elif kind == SHAPE:
                append(self.trail, call(len if is_list(var) else np.shape, var))
            elif has_shape(var) or walk.regions(var) & self.varying.written:
                noted = call(np.not_equal, var, Const(0)) if kind == ZEROS else var
                append(self.trail, call(structure, noted))
            else:
                append(self.trail, var)
        return body

    def drop_the_rest(self) -> None:
        """Checks go, and an edit of a container stays only if something that stays reads that."""
        block, kept = self.block, (syntax.ENTER_WITH, syntax.EXIT_WITH)
        if any(getattr(stmt, "error", None) for stmt in walk.statements(block.body)):
            return
        dropped = [
            op
            for op in walk.operations(block.body)
            if op.effect is Effect.VISIBLE and op.role is not Role.RECURSIVE
            if not (is_store(op) or self.notes.intersection(op.args[:1]) or op.function in kept)
        ]
        for op in dropped:
            op.effect = Effect.STATEFUL
        while True:
            demand = Demand(block, [self.trail], t.NO_REGIONS)
            reached = set().union(*map(container_of, demand.variables - self.notes))
            edited = ((op, container_of(op.args[0]) if op.args else set()) for op in dropped)
            needed = [
                op
                for op, own in edited
                if op.writes & demand.regions or own & reached or (own and t.UNKNOWN in reached)
            ]
            if not needed:
                break
            for op in needed:
                op.effect = Effect.VISIBLE
            dropped = [op for op in dropped if op.effect is not Effect.VISIBLE]
        remove_dead_code(block, t.NO_REGIONS)


def moves_references(op: Op) -> bool:
    is_view = bool(record_of(op.function).view) and bool(walk.variables(op.args[0]))
    return not op.generated and (is_view or (bool(op.args) and is_list(op.args[0])))


def is_transparent(op: Op) -> bool:
    """Whether any references that an operation moves go where integers alone decide."""
    if op.generated or op.boundary or all(map(walk.numeric, walk.reads(op))):
        return True
    others = op.args[1:2] if op.function in (operator.getitem, operator.setitem) else ()
    is_by_position = all(map(is_discrete, walk.variables(*others)))
    return op.role is Role.RULE or (op.function in BY_POSITION and is_by_position)


def container_of(value: Value) -> set[Hashable]:
    """What stands for a mutable object. Stacks are not told apart."""
    if not isinstance(value, Var) or isinstance(value.type, t.Numeric | t.TupleOf):
        return set()
    if not isinstance(value.type, t.Ref | t.Opaque):
        return {t.UNKNOWN} if value.origin and not value.origin.boundary else set()
    return {STACK} if value.type == STACK else homes([value])
