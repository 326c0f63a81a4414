"""Syntax and standard functions that are newer than the oldest Python that srcdiff runs on."""

import sys
from textwrap import dedent

import numpy as np
import pytest

from support import large
from support import rule_checks as checks
from support.rule_checks import Point

IMPORTS = "import copy, dataclasses, functools, heapq, itertools, operator, typing\n"
#: By name, the minor version that a module needs, and its text.
MODULES = {
    "type parameters": (
        12,
        """
        class Box[T]:
            def __init__(self, value: T):
                self.__value = value
            def scaled[U](self, factor: U) -> T:
                return self.__value * factor
        def f[T, *Ts, **P](x: T):
            def inner[U: float](a: U, b: U = 2.0) -> U:
                return a * b * x[3]
            return Box(x[0]).scaled(x[1]) * inner(Box[float](x[2]).scaled(2))
        """,
    ),
    "type statement": (
        12,
        """
        def f(x):
            type Pair[T] = tuple[T, Later]
            pair: Pair = typing.cast(Pair[float], (x[0], x[1]))
            return pair[0] * pair[1]
        """,
    ),
    "nested quotes": (
        12,
        r"""
        def f(x):
            table = {"a": x[0]}
            return x[0] ** 2 * len(f"{table["a"]:>{10}.2f}{"\n".join(["a", "b"])}")
        """,
    ),
    "inlined comprehensions": (
        12,
        """
        shadowed = 3.0
        def f(x):
            item = x[0]
            squares = [item * item for item in x]
            readers = [lambda k=k: k * item for k in squares]
            return readers[1]() + item * [shadowed for shadowed in x][2] * shadowed
        """,
    ),
    "batched, sumprod and slices as keys": (
        12,
        """
        def f(x):
            pairs = sum(a * b for a, b in itertools.batched(x, 2))
            return {slice(1, 2): pairs}[slice(1, 2)] * math.sumprod(x, x[::-1])
        """,
    ),
    "defaults of type parameters, replace and fma": (
        13,
        """
        @dataclasses.dataclass(frozen=True, slots=True)
        class State[T = float]:
            a: T
            b: float = 2.0
        class Row(typing.NamedTuple):
            a: float
            b: float
        def f(x):
            state, row = copy.replace(State(x[0]), b=x[1]), copy.replace(Row(x[0], x[1]), a=x[2])
            return math.fma(state.a * state.b, row.a, row.b)
        """,
    ),
    "template strings": (
        14,
        """
        def f(x):
            text = t"product {x[0] * x[1]:.2f} of {x[2]!r}"
            return text.values[0] ** 2 * len(text.interpolations[0].format_spec)
        """,
    ),
    "deferred annotations and bare exception lists": (
        14,
        """
        def f(x: Undefined):
            def root(a: Missing) -> Absent:
                return math.sqrt(a)
            try:
                return root(x[1])
            except ValueError, TypeError:
                return x[0] ** 2
        """,
    ),
    "placeholders and other functions": (
        14,
        """
        third = functools.partial(lambda a, b, c: a / b * c, functools.Placeholder, 3.0)
        def f(x):
            ratio = functools.partial(operator.truediv, functools.Placeholder, x[0])
            heap = list(map(operator.mul, x, x, strict=True))
            heapq.heapify_max(heap)
            return third(ratio(x[1]), x[2]) * heapq.heappop_max(heap)
        """,
    ),
}


@pytest.mark.parametrize("engine", ["source", "tape"])
@pytest.mark.parametrize("name", MODULES)
def test_both_modes(name, engine, tmp_path):
    minor, text = MODULES[name]
    if sys.version_info < (3, minor):
        pytest.skip(f"needs Python 3.{minor}")
    f = large.define(IMPORTS + dedent(text), tmp_path)
    checks.both_modes(Point(f, (np.array([0.7, -0.4, 1.3, 0.9]),), (0,), engine))
