"""Write a function that ends by calling itself as a loop, if it could be a search.

Of a loop the compiler can tell how many trips it makes, and so whether a bisection closes.
"""

from __future__ import annotations

import inspect
import operator
from types import CodeType
from typing import Any

import gast

from srcdiff.frontend import surface as s
from srcdiff.runtime import language

DEPTH = s.Name("$depth")
#: A recursion that never ends must still fail.
DEEPEST = 100_000
UNSUITED = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR


def may_loop(node: Any, code: CodeType) -> bool:
    """Whether a function could be a search, and calls itself only in its `return` statements."""
    # A closure captures the variables of one call, whereas all trips of a loop share theirs.
    if code.co_flags & UNSUITED or code.co_cellvars:
        return False
    if code.co_name not in (*code.co_names, *code.co_freevars):
        return False
    nodes = list(gast.walk(node))
    returned = [each.value for each in nodes if isinstance(each, gast.Return)]
    for value in returned:
        returned += [value.body, value.orelse] if isinstance(value, gast.IfExp) else []
    last = [each.func for each in returned if isinstance(each, gast.Call) and has_no_stars(each)]
    own = [each for each in nodes if isinstance(each, gast.Name) and each.id == code.co_name]
    tests = [each for each in nodes if isinstance(each, (gast.If, gast.IfExp))]
    # A search has one test to end it and one to choose a side.
    return bool(own) and set(own) <= set(last) and len(tests) > 1


def has_no_stars(call: Any) -> bool:
    starred = any(isinstance(each, gast.Starred) for each in call.args)
    return not starred and all(each.arg for each in call.keywords)


def parameters(code: CodeType) -> tuple[str, ...]:
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def as_loop(body: list[s.Stmt], code: CodeType) -> list[s.Stmt]:
    error = s.call(RecursionError, s.Literal("maximum recursion depth exceeded"))
    trip = [
        s.Assign([DEPTH], s.call(operator.add, DEPTH, s.Literal(1))),
        s.If(s.call(operator.eq, DEPTH, s.Literal(DEEPEST)), [s.Raise(error)]),
        *continued(body, code),
        s.Return(s.Literal(None)),
    ]
    return [s.Assign([DEPTH], s.Literal(0)), s.Loop(None, s.Literal(True), trip)]


def continued(body: list[s.Stmt], code: CodeType) -> list[s.Stmt]:
    """A block in which each call that a `return` makes of the function starts another trip."""
    made: list[s.Stmt] = []
    for stmt in body:
        where = stmt.where
        match stmt:
            case s.If(test, then, otherwise):
                made += [s.If(test, continued(then, code), continued(otherwise, code), where=where)]
            case s.Return(s.Choice(test, first, second)):
                sides = (continued([s.Return(each, where=where)], code) for each in (first, second))
                made += [s.If(test, *sides, where=where)]
            case s.Return(s.Apply(s.Name(code.co_name) as callee, args, keywords)):
                again = s.Literal(language.next_arguments)
                passed = s.Apply(again, [callee, *args], keywords, where=where)
                names = s.Display(tuple, list(map(s.Name, parameters(code))))
                made += [s.Assign([names], passed, where=where), s.Continue(where=where)]
            case _:
                made.append(stmt)
    return made
