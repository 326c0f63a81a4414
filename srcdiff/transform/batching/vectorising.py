"""Batch a function with no loop over the members: each operation takes them all at once."""

from __future__ import annotations

import inspect
import operator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from srcdiff.analysis import aliases
from srcdiff.analysis.lifetimes import later_writes
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import (
    Block,
    Branch,
    Const,
    Effect,
    Function,
    Loop,
    Method,
    Op,
    Pack,
    Stmt,
    Value,
    Var,
)
from srcdiff.ops import COMPARISONS, library, record_of, shapes
from srcdiff.runtime import batches, heap, language
from srcdiff.runtime.arguments import require_constant
from srcdiff.transform.batching.array_rules import elementwise
from srcdiff.transform.batching.edges import (
    Ending,
    Unbatchable,
    array_type,
    new_count,
    ranked,
    widest_dtype,
)
from srcdiff.transform.batching.operands import RULES, NoRule, Operands, full_name, require
from srcdiff.transform.batching.variation import HEAP, Variation, contents, is_on_stack, measured

signature_of = cache(inspect.signature)
#: On Python's floats, these raise nothing, as NumPy's do not.
SILENT = (
    *(operator.add, operator.sub, operator.mul, operator.neg, operator.getitem, *COMPARISONS),
    *(abs, float, bool, syntax.identity, Method("pop")),
)
#: With these a Python integer may outgrow 64 bits.
GROWING = (operator.mul, operator.pow, operator.lshift, pow)
#: The operations on lists that only move items, and those whose last operand is or holds new ones.
TAKING = (operator.getitem, getattr, operator.delitem, *map(Method, ("pop", "copy", "reverse")))
PUTTING = (
    *(syntax.identity, list, tuple, operator.setitem, operator.iadd),
    *map(Method, ("append", "insert", "extend")),
)
LAYOUT_WORDS = ("a", "k", "flags", "strides", "base", "data", "ctypes")
AS_FUNCTIONS = {syntax.ADD_INTO: batches.add_into, syntax.SUBTRACT_FROM: batches.subtract_from}


@dataclass
class Outcome:
    #: Some operation has no rule, and so has a loop of its own, in Python.
    has_loops: bool = False
    #: NumPy stands in for arithmetic on Python's floats, which raises where NumPy only warns.
    is_strict: bool = False


def vectorised(function: Function, places: tuple[int, ...], is_whole: bool) -> Outcome:
    """Give the parameters at `places`, and the results, a last axis."""
    ending = Ending(function, is_whole)
    sources = [function.params[place] for place in places]
    vectoriser = Vectoriser(function, sources)
    vectoriser.run(function.block, ending)
    is_muffled = any(op.function is np.errstate for op in walk.operations(function.block.body))
    if is_muffled and vectoriser.outcome.is_strict:
        raise Unbatchable
    return vectoriser.outcome


class Vectoriser(Operands):
    def __init__(self, function: Function, sources: list[Var]) -> None:
        variation = Variation(function.block, sources)
        if any(param in variation for param in function.params if param not in sources):
            raise Unbatchable
        super().__init__(variation, *new_count(function))
        self.outcome, self.level = Outcome(), Const(len(function.params))
        self.later = later_writes(function.block)
        ops = [op for op in walk.operations(function.block.body) if variation.touches(op)]
        self.views = {op for op in ops if any(map(is_view_in(op), walk.results(op)))}
        self.makers = {op.result: replace(op) for op in ops}
        if any(op.function is language.Unwinding for op in walk.operations(function.block.body)):
            require_derivatives_only(ops)
        for var in filter(walk.numeric, variation.varying):
            number, rank = ranked(var)
            self.before[var] = number
            var.type = array_type(widest_dtype(number), rank + 1, number.regions)
            var.shape, var.length_of = (*(var.shape or shapes.unknown(rank)), self.dim), None

    def run(self, block: Block, ending: Ending) -> None:
        self.visit(block)
        with self.inside(block):
            self.op = Op(syntax.identity, ())
            result = ending.finish(self.lifted, self.shared, self.varies, self.count, -1)
        block.body += ending.statements
        block.yields = [result]
        # What were numbers are arrays now, and so may be views of whatever they come from.
        passed: dict[t.Region, t.Regions] = {}
        for stmt in walk.statements(block.body):
            for target, value in walk.edges(stmt):
                if target in self.before and not self.before[target].regions:
                    (own,) = walk.regions(target)
                    passed[own] = passed.get(own, t.NO_REGIONS) | walk.regions(value)
        walk.widen_regions(block.body, passed)

    def shared(self, value: Value) -> Value:
        if self.varies(value):
            raise Unbatchable
        return value

    def visit(self, block: Block) -> None:
        body, block.body = block.body, []
        with self.inside(block):
            for stmt in body:
                start, self.where = len(block.body), stmt.where
                self.operation(stmt) if isinstance(stmt, Op) else self.control(stmt)
                for made in block.body[start:]:
                    made.comment = stmt.comment

    def control(self, stmt: Stmt) -> None:
        if isinstance(stmt, Branch):
            self.shared(stmt.condition)
            if stmt.error:
                require_derivatives_only(
                    list(filter(self.variation.touches, walk.operations([stmt])))
                )
        elif isinstance(stmt, Loop):
            self.shared(
                walk.pack(*walk.variables(stmt.stop, None if stmt.iterable else stmt.target))
            )
            if self.varies(stmt.iterable) and getattr(stmt.iterable, "type", 0) is t.UNKNOWN:
                raise Unbatchable
            if self.varies(stmt.iterable) and not isinstance(stmt.iterable, Var):
                raise Unbatchable
            stmt.inits = self.passed(stmt.inits, stmt.params)
        else:
            self.shared(walk.pack(*walk.all_variables(Block([stmt]))))
        for inner in walk.blocks(stmt):
            self.visit(inner)
            with self.inside(inner):
                inner.yields = self.passed(inner.yields, walk.results(stmt))
        self.block.body.append(stmt)

    def passed(self, values: list[Value], targets: list[Var]) -> list[Value]:
        self.op = Op(syntax.identity, ())
        return [
            self.lifted(value, target if walk.numeric(target) else None)
            if self.varies(target)
            else value
            for value, target in zip(values, targets, strict=True)
        ]

    def operation(self, op: Op) -> None:
        self.op, results = op, walk.results(op)
        if is_on_stack(op) or not self.variation.touches(op):
            self.block.body.append(op)
            return
        if reads_layout(op) and self.varies(op.args[0]):
            raise Unbatchable
        self.measure_one_member(op)
        read = [var for var in contents(op) if self.varies(var)]
        if (not read and not self.varies(op.result)) or self.on_containers(op):
            self.block.body.append(op)
        elif not all(map(walk.numeric, results)):
            raise Unbatchable
        elif not read:
            self.allocate(op)
        else:
            self.note_python_numbers(op)
            start = len(self.block.body)
            try:
                self.conclude(op, self.by_rule(op), start)
            except NoRule:
                del self.block.body[start:]
                self.one_by_one(op)

    def measure_one_member(self, op: Op) -> None:
        args = list(op.args)
        if op.function is syntax.dimension and (axis := walk.constant(args[1])):
            op.args = args[0], Const(axis[0] % self.rank(args[0]))  # type: ignore[operator]
            return
        for place in () if op.function in (len, bool) else measured(op):
            args[place] = walk.map_leaves(args[place], self.first_member)
        op.args = tuple(args)

    def first_member(self, value: Value) -> Value:
        if not self.varies(value):
            return value
        index, rank = walk.literal((..., 0)), ranked(value)[1] - 1
        return self.call(operator.getitem, value, index, rank=rank, like=value)

    def on_containers(self, op: Op) -> bool:
        """Edit an operation on a list or the heap, in which every number has the batch axis."""
        first = op.args[0] if op.args else None
        if op.function is heap.Heap:
            op.function, op.args = batches.HeapOfBatches, (self.count,)
        elif getattr(first, "type", None) == HEAP:
            if not (isinstance(op.function, Method) or op.function is require_constant):
                raise Unbatchable
            # The heap goes by identity, which the members of a batch do not have.
            self.shared(op.args[1])
            if isinstance(op.function, Method):
                op.args = *op.args[:2], *map(self.lifted, op.args[2:])
        elif is_list(op.result) and op.function in (list, Method("tolist")) and walk.numeric(first):
            if not (first and self.varies(first) and self.rank(first) == 1):
                raise Unbatchable
            op.function, op.args = list, (self.call(np.copy, first, rank=2, like=first),)
        elif not first or walk.numeric(first) or (op.result and not self.varies(op.result)):
            return False
        elif op.function in TAKING and isinstance(first, Var) and self.varies(first):
            self.shared(walk.pack(*op.args[1:]))
        elif op.function in PUTTING and (is_list(first) or is_list(op.result)):
            self.shared(walk.pack(*op.args[1:-1]))
            op.args = *op.args[:-1], self.lifted(op.args[-1])
        elif op.function is operator.add and is_list(op.result):
            op.args = tuple(map(self.lifted, op.args))
        elif op.function is operator.mul and is_list(op.result):
            op.args = self.lifted(first), self.shared(op.args[1])
        elif self.varies(first) and isinstance(first, Var) and op.effect is Effect.VISIBLE:
            raise Unbatchable
        else:
            return False
        return True

    def allocate(self, op: Op) -> None:
        """An array that is the same for all members at first, and is then written to."""
        result, start = op.result, len(self.block.body)
        if not isinstance(result, Var):
            raise Unbatchable
        if op.function in (np.zeros, np.ones, np.empty) and "shape" not in op.kwargs:
            lengths = self.lengths(op.args[0], self.rank(result))
            self.conclude(op, self.filled(op.function, lengths, [], result), start)
            return
        type_ = replace(self.before[result], regions=frozenset({object()}))
        op.result = plain = Var(type_, shape=(result.shape or ())[:-1], origin=op)
        self.block.body.append(op)
        self.conclude(replace(op, result=result), self.lifted(plain), start)

    def note_python_numbers(self, op: Op) -> None:
        for number in (self.before[var] for var in walk.results(op) if not op.generated):
            if number.variants >= t.INT.variants and op.function in GROWING:
                raise Unbatchable
            if t.Form.PYTHON in number.forms and op.function not in SILENT:
                self.outcome.is_strict = True

    def by_rule(self, op: Op) -> Value | None:
        require(library.is_hashable(op.function))
        found = RULES.get(op.function) or RULES.get(full_name(op.function))
        if found is None:
            require(library.is_elementwise(op.function))
            found = elementwise, len(op.args)
        rule, data = found
        require(not any(map(self.varies, (*op.args[data:], *op.kwargs.values()))))
        try:
            signature_of(rule).bind(self, *op.args, **op.kwargs)
        except TypeError:
            raise NoRule from None
        if record_of(op.function).view == "by layout" and self.is_written_through(op):
            # Whether this is a view depends on the layout, which a batch need not have alike.
            if not self.is_in_row_order(op.args[0]):
                raise Unbatchable
        return rule(self, *op.args, **op.kwargs)

    def is_in_row_order(self, array: Value) -> bool:
        maker = self.makers.get(array)
        if self.rank(array) <= 1 or maker is None:
            return self.rank(array) <= 1
        is_plain = len(maker.args) == 1 and "order" not in maker.kwargs
        return is_plain and maker.function in (np.zeros, np.ones, np.empty, Method("copy"))

    def conclude(self, op: Op, value: Value | None, start: int) -> None:
        """Give the operation's own variables what its rule has computed."""
        result = op.result
        if value is None or result is None:
            return
        if isinstance(result, Pack):
            assert isinstance(value, Pack)
            for item, part in zip(result.items, value.items, strict=True):
                self.conclude(replace(op, result=item), part, len(self.block.body))
            return
        assert isinstance(result, Var) and isinstance(result.type, t.Numeric)
        own, shared = walk.regions(result), walk.regions(value) & walk.regions(*walk.reads(op))
        later = self.later.get(op, self.variation.written)
        if shared and op not in self.views and not later.isdisjoint(own | shared):
            # One member's value was a number or a copy, which later writes do not reach.
            value, shared = self.call(Method("copy"), value, like=result), t.NO_REGIONS
        result.type = replace(result.type, regions=own | shared)
        made = self.block.body[start:]
        fresh = walk.regions(value) - shared
        for var in (var for stmt in made for var in walk.results(stmt)):
            if isinstance(var.type, t.Numeric) and fresh and var.type.regions == fresh:
                var.type = replace(var.type, regions=own)
        if not (made and isinstance(last := made[-1], Op) and last.result is value):
            self.block.body.append(last := Op(syntax.identity, (value,), where=op.where))
        last.result, last.generated, result.origin = result, op.generated, last

    def one_by_one(self, op: Op) -> None:
        if self.is_written_through(op) or op.function is syntax.RAISE:
            raise Unbatchable
        function: Any = op.function
        if isinstance(function, syntax.Statement):
            if function not in AS_FUNCTIONS:
                raise Unbatchable
            function = AS_FUNCTIONS[function]
        if op.writes and not (self.varies(op.args[0]) and ranked(op.args[0])[1] > 1):
            raise Unbatchable

        def mark(leaf: Value) -> Value:
            return Pack(batches.Varying, (leaf, self.level)) if self.varies(leaf) else leaf

        marked = (walk.map_leaves(arg, mark) for arg in op.args)
        op.function, op.args = batches.each, (Const(function), self.count, self.level, *marked)
        op.kwargs = {name: walk.map_leaves(arg, mark) for name, arg in op.kwargs.items()}
        op.boundary, self.outcome.has_loops = False, True
        self.block.body.append(op)


def is_view_in(op: Op) -> Any:
    def is_view(result: Var) -> bool:
        number = walk.numeric(result)
        sources = [walk.numeric(var) for var in aliases.viewed(op, result)]
        return bool(number and not number.is_scalar and any(x and not x.is_scalar for x in sources))

    return is_view


def reads_layout(op: Op) -> bool:
    """Whether an operation's value may depend on how its first operand lies in memory."""
    words = (getattr(each, "value", None) for each in (*op.args[1:], *op.kwargs.values()))
    asks = any(isinstance(word, str) and word.lower() in LAYOUT_WORDS for word in words)
    record = record_of(op.function)
    is_reader = record.reads_only == "layout" or op.function is np.isfortran
    return (asks or is_reader) and record.order != "copied"


def is_list(value: Value | None) -> bool:
    type_ = getattr(value, "type", None)
    return isinstance(type_, t.Ref) and type_.cls in (list, tuple)


def require_derivatives_only(ops: list[Op]) -> None:
    """An exception that is caught would have to be caught for its own member alone."""
    if not all(op.generated for op in ops):
        raise Unbatchable
