"""Turn each recursion into one loop over a state machine, whose frames are on stacks.

A kernel is a single function, and this way no depth of calls can overflow the machine's stack. The
body is cut into *states* at its calls. Each trip runs one state and names the next. The variables
that one state leaves for another are *registers*, which the loop carries.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import (
    TRUE,
    UNBOUND,
    Block,
    Branch,
    Const,
    Effect,
    Loop,
    Method,
    Op,
    Recursion,
    Role,
    Stmt,
    Value,
    Var,
)
from srcdiff.ops import shapes
from srcdiff.optimize.trivial_variables import remove_trivial_variables
from srcdiff.runtime.stack import Stack
from srcdiff.transform.reverse.saving import STACK, generated

Moves = dict[Var, Value]
#: The number that follows the last state.
DONE = Const(-1)

#: A recursion that never ends must still fail.
DEEPEST = 100_000


@dataclass(eq=False)
class State:
    code: Code = field(init=False)
    #: The recursion's variables that hold something that will be read, when the state begins.
    live: dict[Var, None] = field(default_factory=dict)
    #: The call that it goes on from, if any.
    resumes: Call | None = None


@dataclass
class Jump:
    target: State
    moves: Moves


@dataclass
class Fork:
    condition: Value
    sides: tuple[Code, Code]


@dataclass(eq=False)
class Call:
    entry: Jump
    after: State
    #: The register that each result comes back in.
    results: Moves
    stack: Var = field(default_factory=lambda: Var(STACK, "frames", named=True))

    @property
    def saved(self) -> list[Var]:
        return [var for var in self.after.live if var not in self.results]


@dataclass
class Return:
    moves: Moves


@dataclass
class Code:
    """Statements that make no call, and where to go after them."""

    body: list[Stmt]
    end: Jump | Fork | Call | Return


def unwind_recursions(block: Block) -> None:
    body: list[Stmt] = []
    for stmt in block.body:
        if isinstance(stmt, Recursion):
            body += Machine(States(stmt)).statements()
            continue
        for inner in walk.blocks(stmt):
            unwind_recursions(inner)
        body.append(stmt)
    block.body = body


def makes_calls(stmt: Stmt) -> bool:
    every = walk.statements([stmt])
    return any(
        isinstance(s, Recursion) or getattr(s, "role", None) is Role.RECURSIVE for s in every
    )


def moves(targets: Sequence[Var], values: Sequence[Value]) -> Moves:
    return dict(zip(targets, values, strict=True))


def computed(body: list[Stmt], type_: t.Type, function: object, *args: Value) -> Var:
    result = Var(type_)
    result.origin = generated(function, args, result, Effect.PURE)
    body.append(result.origin)
    return result


def like(var: Var) -> Var:
    """A variable for the values of several calls, whose lengths need not agree."""
    shape = var.shape and shapes.unknown(len(var.shape))
    return replace(var, shape=shape, length_of=None, origin=None)


def bounds_of(source: Value | None) -> tuple[Value, Value, int] | None:
    """The start, stop and step of a range of Python's integers, if its step is known."""
    if not (op := walk.origin(source, range)) or any(walk.numeric(x) != t.INT for x in op.args):
        return None
    start, stop, step = (*[Const(0)] * (len(op.args) == 1), *op.args, Const(1))[:3]
    return (start, stop, step.value) if isinstance(step, Const) and step.value else None


class States:
    """A recursion and those nested in it, cut into states. Each comes after the one that calls."""

    def __init__(self, stmt: Recursion) -> None:
        self.stmt, self.local = stmt, walk.definitions([stmt])
        self.states: list[State] = []
        #: By callee, a function's first state, its parameters, and the registers of its results.
        self.functions: dict[Value, tuple[State, list[Var], list[Var]]] = {}
        self.add_function(stmt)
        sizes = None
        while sizes != (sizes := [len(state.live) for state in self.states]):
            for state in reversed(self.states):
                state.live |= dict.fromkeys(x for x in self.reads(state.code) if x in self.local)

    def add_function(self, stmt: Recursion) -> None:
        entry, returned = State(), list(map(like, stmt.results))
        self.functions[stmt.callee] = entry, stmt.params, returned
        self.fill(entry, stmt.block.body, lambda: Return(moves(returned, stmt.block.yields)))

    def fill(self, state: State, body: list[Stmt], end: Ending) -> None:
        self.states.append(state)
        state.code = self.cut(body, end)

    def cut(self, body: list[Stmt], end: Ending) -> Code:
        position = next((i for i, stmt in enumerate(body) if makes_calls(stmt)), None)
        if position is None:
            return Code(list(body), end())
        stmt, after = body[position], State()
        code = Code(body[:position], Return({}))
        if isinstance(stmt, Branch):
            code.end = self.branch(stmt, after)
        elif isinstance(stmt, Loop):
            code.end = self.loop(stmt, after)
        else:
            code.end = after.resumes = self.call(stmt, after)
        self.fill(after, body[position + 1 :], end)
        return code

    def call(self, stmt: Stmt, after: State) -> Call:
        assert isinstance(stmt, (Op, Recursion))
        if isinstance(stmt, Recursion):
            self.add_function(stmt)
        callee, *operands = stmt.args if isinstance(stmt, Op) else (stmt.callee, *stmt.inits)
        entry, params, returned = self.functions[callee]
        return Call(
            Jump(entry, moves(params, operands)), after, moves(walk.results(stmt), returned)
        )

    def branch(self, stmt: Branch, after: State) -> Fork:
        first, second = (
            self.cut(side.body, partial(Jump, after, moves(stmt.results, side.yields)))
            for side in walk.blocks(stmt)
        )
        return Fork(stmt.condition, (first, second))

    def loop(self, stmt: Loop, after: State) -> Jump:
        """A `for` loop goes by position, since an iterator cannot be put on a stack."""
        head, position = State(), Var(t.INT, "position", named=True)
        self.states.append(head)
        testing: list[Stmt] = []
        body: list[Stmt] = []
        test, following = stmt.target, position
        first: Value = Const(0)
        if counted := bounds_of(stmt.iterable):
            # The counter itself is the position, which keeps the frames small.
            first, stop, step = counted
            test = computed(
                testing, t.BOOL, operator.lt if step > 0 else operator.gt, position, stop
            )
            body.append(generated(syntax.identity, (position,), stmt.target, Effect.PURE))
            following = computed(body, t.INT, operator.add, position, Const(step))
        elif stmt.iterable:
            test = computed(
                testing, t.BOOL, operator.lt, position, computed(testing, t.INT, len, stmt.iterable)
            )
            body.append(
                generated(operator.getitem, (stmt.iterable, position), stmt.target, Effect.STATEFUL)
            )
            following = computed(body, t.INT, operator.add, position, Const(1))
        self.local |= {position, following}

        def end_of_trip() -> Jump | Fork:
            again = Jump(head, moves(stmt.params, stmt.block.yields) | {position: following})
            leave = Jump(after, moves(stmt.results, stmt.block.yields))
            return Fork(stmt.stop, (Code([], leave), Code([], again))) if stmt.stop else again

        trip = self.cut([*body, *stmt.block.body], end_of_trip)
        finished = Code([], Jump(after, moves(stmt.results, stmt.params)))
        head.code = Code(testing, Fork(test, (trip, finished)))
        return Jump(head, moves(stmt.params, stmt.inits) | {position: first})

    def reads(self, code: Code) -> list[Var]:
        """What some code, or what follows it, reads before defining it."""
        later: list[Value] = []
        end = code.end
        if isinstance(end, Call):
            later, end = list(end.saved), end.entry
        if isinstance(end, Jump):
            later += [end.moves.get(var, var) for var in end.target.live]
        elif isinstance(end, Fork):
            later += [end.condition, *self.reads(end.sides[0]), *self.reads(end.sides[1])]
        else:
            later += end.moves.values()
        return walk.free_variables(Block(code.body, later))


Ending = Callable[[], Jump | Fork | Return]


class Machine:
    """Writes the loop. Its variables are the next state, the depth of calls, and the registers."""

    def __init__(self, states: States) -> None:
        self.stmt, self.states, self.functions = states.stmt, states.states, states.functions
        self.next, self.depth = Var(t.INT, "state", named=True), Var(t.INT, "depth", named=True)
        #: For each call that is under way, the state to go on with.
        self.returns = Var(STACK, "returns", named=True)
        passed = (var for state in self.states if not state.resumes for var in state.live)
        returned = (var for _, _, registers in self.functions.values() for var in registers)
        self.params = {var: like(var) for var in (self.next, self.depth, *passed, *returned)}

    def statements(self) -> list[Stmt]:
        stmt, (_, _, returned) = self.stmt, self.functions[self.stmt.callee]
        calls = [state.resumes for state in self.states if state.resumes]
        stacks = self.returns, *(call.stack for call in calls if call.saved)
        before: list[Stmt] = [generated(Stack, (), stack, Effect.STATEFUL) for stack in stacks]
        before.append(generated(Method("push"), (self.returns, DONE)))
        first = {self.next: Const(0), self.depth: Const(0), **moves(stmt.params, stmt.inits)}
        last = dict(zip(returned, stmt.results, strict=True))
        block = self.choose(0)
        loop = Loop(None, TRUE, block, list(self.params.values()), where=stmt.where)
        loop.inits = [first.get(var, UNBOUND) for var in self.params]
        loop.results = [last.get(var) or like(var) for var in self.params]
        loop.stop = computed(block.body, t.BOOL, operator.eq, block.yields[0], DONE)
        remove_trivial_variables(block)
        return [*before, loop]

    def choose(self, number: int) -> Block:
        """Run the state that is next, which is this one or a later one."""
        chosen = self.state(self.states[number])
        if number == len(self.states) - 1:
            return chosen
        body: list[Stmt] = []
        test = computed(body, t.BOOL, operator.eq, self.params[self.next], Const(number))
        return self.either(body, test, chosen, self.choose(number + 1))

    def either(self, body: list[Stmt], test: Value, first: Block, second: Block) -> Block:
        branch = Branch(test, first, second, list(map(like, self.params)), where=self.stmt.where)
        return Block([*body, branch], list(branch.results))

    def state(self, state: State) -> Block:
        values: Moves = dict(self.params)
        body: list[Stmt] = []
        if call := state.resumes:
            values |= {var: walk.replaced(each, values) for var, each in call.results.items()}
            values |= (restored := {var: like(var) for var in call.saved})
            if popped := walk.one_or_many(list(restored.values())):
                body.append(generated(Method("pop"), (call.stack,), popped))
        return self.code(body, state.code, values)

    def code(self, start: list[Stmt], code: Code, before: Moves) -> Block:
        """`before` has what stands for each variable that earlier code has left."""
        own, end = Block(code.body), code.end
        defined = walk.definitions(code.body)
        values = {var: value for var, value in before.items() if var not in defined}
        walk.substitute(own, values)
        body, now = [*start, *own.body], partial(walk.replaced, mapping=values)
        if isinstance(end, Fork):
            first, second = (self.code([], side, values) for side in end.sides)
            return self.either(body, now(end.condition), first, second)
        changed: Moves = {}
        if isinstance(end, Call):
            if saved := walk.one_or_many(end.saved):
                body.append(generated(Method("push"), (end.stack, now(saved))))
            body.append(generated(Method("push"), (self.returns, self.number(end.after))))
            changed[self.depth], end = self.deeper(body), end.entry
        if isinstance(end, Jump):
            changed[self.next] = self.number(end.target)
        else:
            changed[self.next] = following = like(self.next)
            body.append(generated(Method("pop"), (self.returns,), following))
            changed[self.depth] = computed(body, t.INT, operator.sub, now(self.depth), Const(1))
        changed |= end.moves
        return Block(body, [now(changed.get(var, var)) for var in self.params])

    def number(self, state: State) -> Const:
        return Const(self.states.index(state))

    def deeper(self, body: list[Stmt]) -> Var:
        """A recursion that never ends must fail before it fills the memory."""
        depth, where = self.params[self.depth], self.stmt.where
        error, message = Var(t.Opaque(RecursionError)), Const("maximum recursion depth exceeded")
        failing = Block([Op(RecursionError, (message,), {}, error, Effect.STATEFUL, where=where)])
        failing.body.append(Op(syntax.RAISE, (error,), effect=Effect.VISIBLE, where=where))
        is_too_deep = computed(body, t.BOOL, operator.ge, depth, Const(DEEPEST))
        body.append(Branch(is_too_deep, failing, Block(), where=where))
        return computed(body, t.INT, operator.add, depth, Const(1))
