"""Put a `while` loop's test back in its header.

The core works the test out twice, before the loop and at the end of each trip, and carries the
answer in a flag.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from srcdiff.ir import walk
from srcdiff.ir.nodes import Const, Effect, Loop, Op, Stmt, Value, Var
from srcdiff.ops import COMPARISONS


def restore_test(loop: Loop, before: list[Stmt], uses: Counter[Var]) -> dict[Var, Op]:
    """Returns the operations of the header. They begin the body, and must be folded."""
    if loop.iterable or not isinstance(loop.target, Var) or uses[loop.target] != 1:
        return {}
    place = loop.params.index(loop.target)
    if uses[loop.results[place]]:
        return {}
    test = Test(loop, before, uses)
    found = test.unified(loop.inits[place], loop.block.yields[place])
    if not (isinstance(found, Var) and found in test.header):
        return {}
    walk.keep_variables(loop, [param is not loop.target for param in loop.params])
    loop.target = found
    before[:] = [stmt for stmt in before if stmt not in test.replaced]
    rest = [stmt for stmt in loop.block.body if stmt not in test.replaced]
    loop.block.body = [*test.header.values(), *rest]
    return test.header


def last_operations(body: list[Stmt]) -> dict[Value | None, Op]:
    """By result, those that would give the same at the end of a block."""
    found: dict[Value | None, Op] = {}
    for stmt in reversed(body):
        is_push = isinstance(stmt, Op) and getattr(stmt.function, "name", "") == "push"
        if not isinstance(stmt, Op) or stmt.writes:
            break
        if stmt.effect is Effect.VISIBLE and not (is_push and stmt.generated):
            break
        found[stmt.result] = stmt
    return found


class Test:
    def __init__(self, loop: Loop, before: list[Stmt], uses: Counter[Var]) -> None:
        self.loop, self.uses = loop, uses
        self.first, self.last = last_operations(before), last_operations(loop.block.body)
        self.local = {*walk.definitions(loop.block.body), *loop.params}
        self.header: dict[Var, Op] = {}
        self.replaced: set[Stmt] = set()

    def unified(self, first: Value, last: Value) -> Value | None:
        """An expression that is `first` before the loop, and `last` after each trip."""
        loop = self.loop
        for param, init, end in zip(loop.params, loop.inits, loop.block.yields, strict=True):
            if param is not loop.target and walk.same(init, first) and walk.same(end, last):
                return param
        if walk.same(first, last) and self.local.isdisjoint(walk.variables(last)):
            return last
        op, twin = self.last.get(last), self.first.get(first)
        if not (op and isinstance(last, Var) and self.uses[last] == 1) or op.kwargs or last.named:
            return None
        starts = twin.args if twin and twin.function == op.function else self.constants(op, first)
        if len(starts) != len(op.args) or (twin and twin.kwargs):
            return None
        args = tuple(filter(None, map(self.unified, starts, op.args)))
        if len(args) < len(op.args):
            return None
        self.replaced.add(op)
        if twin and isinstance(first, Var) and self.uses[first] == 1:
            self.replaced.add(twin)
        made = replace(last)
        self.header[made] = replace(op, args=args, result=made)
        return made

    def constants(self, op: Op, outcome: Value) -> tuple[Value, ...]:
        """The operands of a first comparison that the compiler has made itself."""
        starts = dict(zip(self.loop.block.yields, self.loop.inits, strict=True))
        given = tuple(starts.get(arg, arg) for arg in op.args)
        known = [each.value for each in given if isinstance(each, Const) and walk.numeric(each)]
        is_comparison = op.function in COMPARISONS and len(known) == 2
        return given if is_comparison and walk.constant(outcome) == (op.function(*known),) else ()
