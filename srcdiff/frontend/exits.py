"""Replace `return`, `break`, `continue` and caught exceptions with flags and branches.

No statement is duplicated: the code after an exit moves into the other branch, or under a test of
the flags. Afterwards every block is left only at its end, or by an exception that nobody catches.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace

from srcdiff.frontend import surface as s

RETURNED = "$returned"
#: Past this depth, the code after an exit is guarded in flat stretches instead of nested.
NESTING_LIMIT = 12


@dataclass(frozen=True)
class Targets:
    """The flags that each kind of exit sets at some place in the code."""

    broke: str = ""
    continued: str = ""
    #: The flag and the exception's variable of the innermost `try`.
    failed: tuple[str, str] | None = None
    depth: int = 0


@dataclass
class Lowered:
    body: list[s.Stmt]
    #: The flags that the code may set, in a stable order.
    flags: tuple[str, ...] = ()


def remove_exits(body: list[s.Stmt], numbers: Iterator[int]) -> list[s.Stmt]:
    ending = [] if always_exits(body) else [s.Return(s.Literal(None))]
    lowered = ExitRemover(numbers).block([*body, *ending], Targets())
    return [set_flag(RETURNED, False), *lowered.body]


def remove_loop_exits(body: list[s.Stmt], numbers: Iterator[int]) -> list[s.Stmt]:
    """The same for the loops of a comprehension, which never return."""
    return ExitRemover(numbers).block(body, Targets()).body


def set_flag(name: str, value: bool) -> s.Stmt:
    return s.assign(name, s.Literal(value))


def any_of(flags: tuple[str, ...]) -> s.Expr:
    test: s.Expr = s.Name(flags[0])
    for flag in flags[1:]:
        test = s.call(operator.or_, test, s.Name(flag))
    return test


def union(*groups: tuple[str, ...], without: tuple[str, ...] = ()) -> tuple[str, ...]:
    return tuple(dict.fromkeys(flag for group in groups for flag in group if flag not in without))


def unless(flags: tuple[str, ...], body: list[s.Stmt]) -> list[s.Stmt]:
    return [s.If(any_of(flags), [], body)] if flags and body else body


def always_exits(body: list[s.Stmt]) -> bool:
    for stmt in body:
        if isinstance(stmt, (s.Return, s.Break, s.Continue, s.Raise)):
            return True
        if isinstance(stmt, s.If) and always_exits(stmt.then) and always_exits(stmt.otherwise):
            return True
        if isinstance(stmt, (s.With, s.Finally)) and always_exits(stmt.body):
            return True
        if isinstance(stmt, s.Catch) and always_exits(stmt.handler):
            if always_exits([*stmt.body, *stmt.otherwise]):
                return True
        elif isinstance(stmt, s.Loop) and runs_forever(stmt):
            return True
    return False


def runs_forever(loop: s.Loop) -> bool:
    """Whether this is a `while True` with no `break` of its own."""
    endless = loop.target is None and isinstance(loop.source, s.Literal) and loop.source.value
    return bool(endless) and not breaks(loop.body)


def breaks(body: list[s.Stmt]) -> bool:
    for stmt in body:
        nested = [part for part in vars(stmt).values() if isinstance(part, list)]
        # A `break` in the body of an inner loop belongs to that loop.
        nested = [stmt.otherwise] if isinstance(stmt, s.Loop) else nested
        if isinstance(stmt, s.Break) or any(map(breaks, nested)):
            return True
    return False


class ExitRemover:
    def __init__(self, numbers: Iterator[int]) -> None:
        self.numbers = numbers

    def fresh(self, stem: str) -> str:
        return f"${stem}.{next(self.numbers)}"

    def block(self, body: list[s.Stmt], targets: Targets) -> Lowered:
        deeper = replace(targets, depth=targets.depth + 1)
        may_nest = targets.depth < NESTING_LIMIT
        done = Lowered([])
        stretch: list[s.Stmt] = []
        for position, stmt in enumerate(body):
            finished = always_exits([stmt])
            rest = [] if finished else body[position + 1 :]
            if isinstance(stmt, s.If) and rest and may_nest:
                stmt, finished = absorb(stmt, rest)
            lowered = self.statement(stmt, deeper)
            if lowered.flags and rest and may_nest and not finished:
                after = self.block(rest, deeper)
                guarded = unless(lowered.flags, after.body)
                lowered = Lowered([*lowered.body, *guarded], union(lowered.flags, after.flags))
                finished = True
            stretch += lowered.body
            if lowered.flags:
                done.body += unless(done.flags, stretch)
                done.flags, stretch = union(done.flags, lowered.flags), []
            if finished:
                break
        done.body += unless(done.flags, stretch)
        return done

    def statement(self, stmt: s.Stmt, targets: Targets) -> Lowered:
        if targets.failed and isinstance(stmt, s.Loop) and (same := self.guardable(stmt)):
            return self.block(same, targets)
        if targets.failed and (header := self.split_header(stmt)):
            name, value, rest = header
            first = self.statement(s.Assign([name], value, where=stmt.where), targets)
            second = self.compound(rest, targets)
            # If the expression raises, an earlier trip's value must not be kept in its place.
            body = [s.Forget(name), *first.body, *unless(first.flags, second.body)]
            return Lowered(body, union(first.flags, second.flags))
        return self.compound(stmt, targets)

    def guardable(self, loop: s.Loop) -> list[s.Stmt] | None:
        """The loop, with what each trip tests or unpacks as a statement that a `try` can guard."""
        name = s.Name(self.fresh("value"))
        if loop.target and not isinstance(loop.target, s.Name):
            unpacking = s.Assign([loop.target], name, where=loop.where)
            return [replace(loop, target=name, body=[unpacking, *loop.body])]
        if loop.target or isinstance(loop.source, s.Literal):
            return None
        test = s.If(loop.source, [], [set_flag(name.id, True), s.Break()], where=loop.where)
        endless = s.Loop(None, s.Literal(True), [test, *loop.body], where=loop.where)
        return [set_flag(name.id, False), endless, s.If(name, loop.otherwise, where=loop.where)]

    def split_header(self, stmt: s.Stmt) -> tuple[s.Name, s.Expr, s.Stmt] | None:
        """A variable, the statement's own expression, and the statement that reads the variable."""
        name = s.Name(self.fresh("value"))
        match stmt:
            case s.If():
                return name, s.call(bool, stmt.test), replace(stmt, test=name)
            case s.Return():
                return name, stmt.value, replace(stmt, value=name)
            case s.With():
                return name, stmt.manager, replace(stmt, manager=name)
            case s.Loop() if stmt.target:
                return name, stmt.source, replace(stmt, source=name)
        return None

    def compound(self, stmt: s.Stmt, targets: Targets) -> Lowered:
        match stmt:
            case s.Return():
                result = s.Assign([s.Name(s.RESULT)], stmt.value, where=stmt.where)
                return Lowered([result, set_flag(RETURNED, True)], (RETURNED,))
            case s.Break():
                return Lowered([set_flag(targets.broke, True)], (targets.broke,))
            case s.Continue():
                return Lowered([set_flag(targets.continued, True)], (targets.continued,))
            case s.If():
                then, other = self.block(stmt.then, targets), self.block(stmt.otherwise, targets)
                branch = replace(stmt, then=then.body, otherwise=other.body)
                return Lowered([branch], union(then.flags, other.flags))
            case s.With():
                inner = self.block(stmt.body, targets)
                return Lowered([replace(stmt, body=inner.body)], inner.flags)
            case s.Loop():
                return self.loop(stmt, targets)
            case s.Catch():
                return self.catch(stmt, targets)
            case s.Finally():
                return self.cleanup(stmt, targets)
        if targets.failed:
            flag, error = targets.failed
            return Lowered([s.Attempt(stmt, error, flag, where=stmt.where)], (flag,))
        return Lowered([stmt])

    def loop(self, stmt: s.Loop, targets: Targets) -> Lowered:
        broke, continued = self.fresh("stop"), self.fresh("skip")
        inner = self.block(stmt.body, replace(targets, broke=broke, continued=continued))
        stops = union(inner.flags, without=(continued,))
        # A trip starts only while no flag is set; saying so lets the flags fold away.
        body = [*(set_flag(flag, False) for flag in inner.flags), *inner.body]
        stop = any_of(stops) if stops else None
        loop = s.Loop(stmt.target, stmt.source, body, stop=stop, where=stmt.where)
        guarded: s.Stmt = loop
        if targets.failed and stmt.target:
            # Making an item may raise too.
            flag, error = targets.failed
            guarded, stops = s.Attempt(loop, error, flag, where=stmt.where), union(stops, (flag,))
        after = self.block(stmt.otherwise, targets)
        lowered = [set_flag(broke, False), guarded, *unless(stops, after.body)]
        return Lowered(lowered, union(stops, after.flags, without=(broke,)))

    def catch(self, stmt: s.Catch, targets: Targets) -> Lowered:
        failed = self.fresh("failed")
        body = self.block(stmt.body, replace(targets, failed=(failed, stmt.error)))
        handler, after = self.block(stmt.handler, targets), self.block(stmt.otherwise, targets)
        exits = union(body.flags, without=(failed,))
        outcome = s.If(s.Name(failed), handler.body, unless(exits, after.body), where=stmt.where)
        lowered = [set_flag(failed, False), *body.body, outcome]
        return Lowered(lowered, union(exits, handler.flags, after.flags))

    def cleanup(self, stmt: s.Finally, targets: Targets) -> Lowered:
        failed, error = self.fresh("failed"), self.fresh("error")
        body = self.block(stmt.body, replace(targets, failed=(failed, error)))
        exits = union(body.flags, without=(failed,))
        # The cleanup runs whatever is pending, and an exit of its own overrides that.
        pending = {flag: self.fresh("pending") for flag in exits}
        cleanup = self.block(stmt.cleanup, targets)
        again = self.compound(s.Raise(s.Name(error), where=stmt.where), targets)
        resume: list[s.Stmt] = [s.assign(flag, s.Name(held)) for flag, held in pending.items()]
        lowered = [
            set_flag(failed, False),
            *body.body,
            *(s.assign(held, s.Name(flag)) for flag, held in pending.items()),
            *(set_flag(flag, False) for flag in exits),
            *cleanup.body,
            *unless(cleanup.flags, [*resume, s.If(s.Name(failed), again.body)]),
        ]
        return Lowered(lowered, union(exits, cleanup.flags, again.flags))


def absorb(branch: s.If, rest: list[s.Stmt]) -> tuple[s.If, bool]:
    """Move the statements after a branch into its only side that can reach them, if any."""
    raises = any(isinstance(stmt, s.Raise) for stmt in (*branch.then, *branch.otherwise))
    if always_exits(branch.then) and not raises:
        return replace(branch, otherwise=[*branch.otherwise, *rest]), True
    if always_exits(branch.otherwise) and not raises:
        return replace(branch, then=[*branch.then, *rest]), True
    return branch, False
