"""Hooked code does what the original does, whatever Python it is made of."""

import contextlib
import dataclasses
import difflib
import dis
import functools
import math
import traceback
import types

import numpy as np
import pytest

import srcdiff
from srcdiff.frontend.source import nested_codes
from srcdiff.tape import bytecode
from srcdiff.tape.hooks.interception import HOOKS, hooked

COUNT = 0
GRAVITY = np.array([0.0, 2.0])


def calls(*rest, **named):
    def spread(a, b=1, *more, c=3, **others):
        return a, b, more, c, others

    return spread(1), spread(*rest), spread(0, c=2), spread(*rest, **named), "-".join("ab").upper()


def handlers():
    log = []
    for value in (0, 1, "x", None):
        try:
            with contextlib.suppress(ZeroDivisionError), contextlib.nullcontext(value) as divisor:
                log.append(1 / divisor)
        except TypeError as error:
            log.append(type(error).__name__)
            if value is None:
                break
            continue
        finally:
            log.append(len(log))
    try:
        raise ExceptionGroup("both", [KeyError(1), OSError(2)])
    except* (KeyError, OSError) as group:
        log.append(len(group.exceptions))
    return log


def generators():
    def inner():
        try:
            yield (yield 1) * 2
        except KeyError:
            yield "caught"

    def outer():
        yield from inner()

    running = outer()
    found = [next(running), running.send(4), running.throw(KeyError())]
    return found, {k: [abs(v) for v in range(-k, 0)] for k in range(3)}, sum(i * i for i in (1, 2))


def definitions():
    @dataclasses.dataclass
    @functools.total_ordering
    class Base:
        size: int

        def __lt__(self, other):
            return self.size < other.size

        def scaled(self, by):
            return self.size * by

        @property
        def missing(self):
            raise AttributeError

        def __getattr__(self, name):
            return name

        def __radd__(self, other):
            return other + self.size

    class Derived(Base):
        def scaled(self, by):
            return super().scaled(by=by) + 1

        @staticmethod
        @functools.cache
        def twice(x):
            return 2 * x

    match Derived(2):
        case Base(size=size) if size > 1:
            return Derived(size).scaled(3), Derived.twice(4), Base(1).missing, 5 + Base(1)


def variables():
    global COUNT
    COUNT, total = 5, 0

    def add(x):
        nonlocal total
        total += x

    add(COUNT)
    table = types.SimpleNamespace(items=[1, 2])
    table.items[0] += total
    return total, table.items[:1], f"{total!r:>{len('abc')}}", sorted(locals())[:2]


@pytest.mark.parametrize("function", [handlers, generators, definitions, variables])
def test_the_result_is_the_same(function):
    assert hooked(function)() == function()


def test_each_form_of_call():
    assert hooked(calls)(1, 2, 3, z=0) == calls(1, 2, 3, z=0)


class Angle:
    def __init__(self, size):
        self.size = size

    def __neg__(self):
        return math.sin(-self.size)

    def __getitem__(self, span):
        return math.sin(self.size) * span.stop


def pulled(force, x):
    force += x * x
    return force[1] * force[0]


@pytest.mark.parametrize(
    ("f", "slope"),
    [
        (lambda x: functools.partial(math.sin, x)(), math.cos(0.5)),
        (lambda x: -Angle(x), -math.cos(0.5)),
        (lambda x: Angle(x)[COUNT : len("ab")], 2 * math.cos(0.5)),
        (lambda x: pulled(-GRAVITY, x), -1.5),
        (lambda x: pulled(np.float32(2) * GRAVITY, x), 4.5),
    ],
)
def test_the_hooks_reach_the_same_code_on_every_version(f, slope):
    assert srcdiff.grad(f, engine="tape")(0.5) == pytest.approx(slope)


def test_a_jump_that_outgrows_its_byte():
    namespace = {}
    body = "        total += abs(i)\n" * 300
    exec(f"def f():\n    total = 0\n    for i in range(3):\n{body}    return total", namespace)
    assert hooked(namespace["f"])() == 900


def test_a_traceback_points_at_the_same_place():
    def failing(items):
        return len(items) + items.pop()[3]

    def place(function):
        with pytest.raises(IndexError) as caught:
            function([()])
        frames = traceback.extract_tb(caught.tb)
        return [(f.lineno, f.colno, f.end_colno) for f in frames if f.name == "failing"]

    assert place(hooked(failing)) == place(failing)


@pytest.mark.parametrize(
    "module", [pytest.param(difflib, marks=pytest.mark.slow), contextlib], ids=lambda m: m.__name__
)
def test_code_that_is_taken_apart_goes_back_together(module):
    for code in nested_codes(module.__loader__.get_code(module.__name__)):
        again = bytecode.assembled(code, list(bytecode.decoded(code)))
        assert (again.co_code, again.co_exceptiontable) == (code.co_code, code.co_exceptiontable)
        assert list(again.co_positions()) == list(code.co_positions())
        assert list(dis.get_instructions(bytecode.hooked(code, HOOKS)))


def test_an_unknown_python_is_refused(monkeypatch):
    monkeypatch.setattr(bytecode, "IS_KNOWN", False)
    for start in (srcdiff.Tape, lambda: srcdiff.grad(srcdiff.trace(math.sin))(0.0)):
        with pytest.raises(srcdiff.UnsupportedError, match=r"works on CPython 3\.11 to"):
            start()
    assert srcdiff.grad(lambda x: math.sin(x))(0.0) == 1.0
