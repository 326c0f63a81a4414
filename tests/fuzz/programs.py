"""A Hypothesis strategy for the text of a module that defines a valid function `f`."""

from __future__ import annotations

import itertools
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from hypothesis import strategies as st

from fuzz import grammar

EXPRESSIONS = {kind.lower(): grammar.phrases(text) for kind, text in grammar.EXPRESSIONS.items()}
STATEMENTS, LOOPS = grammar.phrases(grammar.STATEMENTS), grammar.phrases(grammar.LOOPS)
SLOT = re.compile(r"\{(?:(to|new|same)_)?([A-Za-z])\}")
#: The kinds that a program may use. Those of arrays alone are the ones that Numba can take.
PALETTES = (
    "si",
    "svi",
    "svhmi",
    "svhmi",
    "svilr",
    "svhido",
    "svif",
    "svia",
    "sviyz",
    "svhmilyz",
    "svhmiaq",
    "svhmilrdopfaq",
)
RECORD_PALETTES = ("svic", "svico", "svicot", "svit", "svmicotl")
PARAMETER_KINDS = "svmilrdopct"
DEEPEST_BLOCK = 3


@dataclass(frozen=True)
class Program:
    """The first letter of each of `f`'s parameters is its kind."""

    text: str
    parameters: tuple[str, ...]
    wrt: tuple[int, ...]


@dataclass
class Scope:
    #: The variables that are certainly bound.
    names: list[str]
    returns: str = "s"
    depth: int = 0
    in_loop: bool = False

    def nested(self, **changes: Any) -> Scope:
        return replace(self, names=list(self.names), depth=self.depth + 1, **changes)

    def of(self, kind: str) -> list[str]:
        return [name for name in self.names if name[0] == kind]


class Writer:
    palettes: tuple[str, ...] = PALETTES

    def __init__(self, below: Callable[[int], int]) -> None:
        #: Chooses a number below the one it is given. 0 is always the simplest choice.
        self.below = below
        self.kinds = self.pick(self.palettes) + "b"
        self.serials = itertools.count()
        #: For each helper, its name and the kinds of its result and its parameters.
        self.helpers: list[tuple[str, str, str]] = []

    def pick(self, options: Any) -> Any:
        return options[self.below(len(options))]

    def fresh(self, kind: str) -> str:
        return f"{kind}{next(self.serials)}"

    def usable(self, phrases: list[str], scope: Scope) -> list[str]:
        """The phrases that stay in the palette, and for which there are variables."""

        def fits(how: str, letter: str) -> bool:
            needs_variable = letter.islower() and not how
            return letter.lower() in self.kinds and (not needs_variable or bool(scope.of(letter)))

        return [phrase for phrase in phrases if all(fits(*slot) for slot in SLOT.findall(phrase))]

    def fill(self, phrase: str, scope: Scope, depth: int, binds: Scope | None = None) -> str:
        bound: list[str] = []
        last: dict[str, str] = {}

        def slot(match: re.Match[str]) -> str:
            how, letter = match.groups()
            if letter.isupper():
                return self.expression(letter.lower(), scope, depth)
            if how == "same":
                return last[letter]
            if how == "new" or (how == "to" and (not scope.of(letter) or self.below(2))):
                bound.append(self.fresh(letter))
                return bound[-1]
            last[letter] = self.pick(scope.of(letter))
            return last[letter]

        text = SLOT.sub(slot, phrase)
        (binds or scope).names += bound
        return text

    def expression(self, kind: str, scope: Scope, depth: int) -> str:
        names = scope.of(kind)
        if names and (depth <= 0 or self.below(5) < 2):
            return self.pick(names)
        options = self.usable(EXPRESSIONS[kind], scope) if depth >= 0 else []
        if depth > 0 and options:
            options += 4 * [self.call(helper) for helper in self.helpers if helper[1] == kind]
        return self.fill(self.pick(options) if options else EXPRESSIONS[kind][0], scope, depth - 1)

    def call(self, helper: tuple[str, str, str]) -> str:
        return f"{helper[0]}({', '.join(f'{{{kind.upper()}}}' for kind in helper[2])})"

    def block(self, scope: Scope, most: int) -> list[str]:
        lines: list[str] = []
        # A flag before each statement lets the shrinker delete any one of them.
        for _ in range(most):
            if lines and not self.below(most + 1):
                break
            lines += self.statement(scope)
        return [f"    {line}" for line in lines]

    def statement(self, scope: Scope) -> list[str]:
        forms = [self.simple] * 12 + [self.helper_call] * 2
        if scope.depth < DEEPEST_BLOCK:
            forms += [self.branch, self.branch, self.for_loop, self.for_loop, self.while_loop]
            forms += [self.closure] * 2 * ("f" in self.kinds) + [self.attempt] * ("o" in self.kinds)
        forms += [self.leave] * 2 * (scope.depth > 0)
        return self.pick(forms)(scope)

    def simple(self, scope: Scope) -> list[str]:
        return [self.fill(self.pick(self.usable(STATEMENTS, scope)), scope, self.below(3))]

    def helper_call(self, scope: Scope) -> list[str]:
        if not self.helpers:
            return self.simple(scope)
        helper = self.pick(self.helpers)
        return [self.fill(self.pick(("", f"{{to_{helper[1]}}} = ")) + self.call(helper), scope, 1)]

    def condition(self, scope: Scope) -> str:
        return self.expression("b", scope, 1)

    def branch(self, scope: Scope) -> list[str]:
        lines = [f"if {self.condition(scope)}:", *self.block(scope.nested(), 3)]
        return [*lines, "else:", *self.block(scope.nested(), 2)] if self.below(2) else lines

    def loop_body(self, scope: Scope, inner: Scope) -> list[str]:
        lines = self.block(inner, 4)
        return [*lines, "else:", *self.block(scope.nested(), 1)] if self.below(6) == 5 else lines

    def for_loop(self, scope: Scope) -> list[str]:
        inner = scope.nested(in_loop=True)
        header = self.fill(self.pick(self.usable(LOOPS, scope)), scope, 1, binds=inner)
        return [header, *self.loop_body(scope, inner)]

    def while_loop(self, scope: Scope) -> list[str]:
        counter = self.fresh("n")
        test = f"{counter} < 3" + (f" and {self.condition(scope)}" if self.below(2) else "")
        body = self.loop_body(scope, scope.nested(in_loop=True))
        endless = ["while True:", f"    if not ({test}):", "        break"]
        header = self.pick(([f"while {test}:"], endless))
        return [f"{counter} = 0", *header, f"    {counter} += 1", *body]

    def leave(self, scope: Scope) -> list[str]:
        way = self.pick(("return", "break", "continue", "break")) if scope.in_loop else "return"
        line = f"return {self.result(scope)}" if way == "return" else way
        return [f"if {self.condition(scope)}:", f"    {line}"]

    def attempt(self, scope: Scope) -> list[str]:
        inner = scope.nested()
        body = [*self.block(inner, 2), f"    if {self.condition(inner)}:", "        raise KeyError"]
        lines = ["try:", *body, *self.block(inner, 1), "except KeyError:"]
        lines += self.block(scope.nested(), 1)
        if self.below(2):
            lines += ["finally:", f"    {self.simple(scope.nested())[0]}"]
        return lines

    def closure(self, scope: Scope) -> list[str]:
        """It sees no other function, so that no rebinding can make it call itself."""
        name, parameter = self.fresh("f"), self.fresh("s")
        seen = [each for each in scope.names if each[0] != "f"]
        inner = Scope([*seen, parameter], depth=scope.depth + 1)
        body = [*self.block(inner, 2), f"    return {self.expression('s', inner, 2)}"]
        scope.names.append(name)
        return [f"def {name}({parameter}):", f"    nonlocal {', '.join(seen)}", *body]

    def result(self, scope: Scope) -> str:
        if scope.returns != "s":
            return self.expression(scope.returns, scope, 1)
        readable = [name for name in scope.names if name[0] in grammar.READINGS]
        terms = [grammar.READINGS[name[0]].format(name) for name in readable if self.below(3)]
        return " + ".join([self.expression("s", scope, 1), *terms])

    def parameters(self) -> list[str]:
        kinds = [kind for kind in PARAMETER_KINDS if kind in self.kinds]
        chosen = [self.pick(kinds) for _ in range(self.below(4))]
        return [self.fresh(kind) for kind in ("s", *(k for k in "vz" if k in self.kinds), *chosen)]

    def helper(self) -> list[str]:
        name, parameters = self.fresh("helper"), self.parameters()
        scope = Scope(list(parameters), self.pick([k for k in "svhmlrdofaq" if k in self.kinds]), 1)
        body = self.block(scope, 4)
        signature = ", ".join(parameters)
        if self.below(5) == 4:
            again = ", ".join(self.expression(each[0], scope, 0) for each in parameters)
            signature += ", depth=2"
            target = self.fill(f"{{to_{scope.returns}}}", scope.nested(), 0)
            body += ["    if depth:", f"        {target} = {name}({again}, depth - 1)"]
        lines = [f"def {name}({signature}):", *body, f"    return {self.result(scope)}", "", ""]
        self.helpers.append((name, scope.returns, "".join(each[0] for each in parameters)))
        return lines

    def program(self) -> Program:
        lines = [line for _ in range(self.below(3)) for line in self.helper()]
        parameters = self.parameters()
        scope = Scope(list(parameters))
        lines += [f"def f({', '.join(parameters)}):", *self.block(scope, 8)]
        lines.append(f"    return {self.result(scope)}")
        wrt = [i for i, name in enumerate(parameters) if name[0] != "i" and self.below(4)]
        return Program("\n".join(lines) + "\n", tuple(parameters), tuple(wrt) or (0,))


class RecursiveWriter(Writer):
    """Every helper calls itself, from any place, and so may a nested function or two."""

    def __init__(self, below: Callable[[int], int]) -> None:
        super().__init__(below)
        #: The name, kind of result and parameters of each function that is being written.
        self.running: list[tuple[str, str, list[str]]] = []

    def statement(self, scope: Scope) -> list[str]:
        if self.running and not self.below(4):
            return self.recurse(scope)
        if len(self.running) < 2 and scope.depth < 2 and not self.below(7):
            name, returns, parameters, lines = self.function(scope.names)
            call = self.call((name, returns, "".join(each[0] for each in parameters)))
            return [*lines, self.fill(f"{{to_{returns}}} = {call}", scope, 1)]
        return super().statement(scope)

    def recurse(self, scope: Scope) -> list[str]:
        name, returns, parameters = self.pick(self.running)
        again = (x if self.below(2) else self.expression(x[0], scope, 1) for x in parameters)
        target = self.pick(scope.of(returns) or ["_"])
        return ["if depth > 0:", f"    {target} = {name}({', '.join(again)}, depth - 1)"]

    def function(self, outer: list[str]) -> tuple[str, str, list[str], list[str]]:
        """Its `depth` starts from that of the function around it, so that every recursion ends."""
        name, parameters = self.fresh("helper"), self.parameters()
        returns = self.pick([kind for kind in "svhmlrdopaq" if kind in self.kinds])
        seen = [each for each in outer if each[0] != "f"]
        scope, start = Scope([*seen, *parameters], returns, 1), "depth" if self.running else "2"
        lines = [f"def {name}({', '.join(parameters)}, depth={start}):"]
        lines += [f"    nonlocal {', '.join(seen)}"] * bool(seen)
        self.running.append((name, returns, parameters))
        lines += [*self.block(scope, 2), *(f"    {line}" for line in self.recurse(scope))]
        lines += [*self.block(scope, 2), f"    return {self.result(scope)}"]
        self.running.pop()
        return name, returns, parameters, lines

    def helper(self) -> list[str]:
        name, returns, parameters, lines = self.function([])
        self.helpers.append((name, returns, "".join(each[0] for each in parameters)))
        return [*lines, "", ""]


class RecordWriter(Writer):
    """Every function takes a list of objects or of tuples."""

    palettes = RECORD_PALETTES

    def parameters(self) -> list[str]:
        return [*super().parameters(), self.fresh(self.pick([k for k in "ct" if k in self.kinds]))]


@st.composite
def programs(draw: Any) -> Program:
    return Writer(lambda count: draw(st.integers(0, count - 1))).program()


def numbered(seed: int, writer: type[Writer] = Writer) -> Program:
    """For long runs, in which Hypothesis would spend most trials on near copies of earlier ones."""
    return writer(random.Random(seed).randrange).program()


def with_records(seed: int) -> Program:
    return numbered(seed, RecordWriter)


def recursive(seed: int) -> Program:
    """A numbered program that calls one of its recursive functions."""
    for attempt in itertools.count():
        program = numbered(1000 * seed + attempt, RecursiveWriter)
        if "helper" in program.text.rpartition("def f(")[2] and len(program.text) < 1500:
            return program
    raise AssertionError
