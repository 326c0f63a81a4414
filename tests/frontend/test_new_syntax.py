"""Syntax and standard functions that are newer than the oldest Python that srcdiff runs on."""

import sys
from textwrap import dedent

import numpy as np
import pytest

import srcdiff
from support import large, rule_checks as checks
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
    "unpacking in comprehensions": (
        15,
        """
        def f(x):
            rows = [(x[0], x[1] * x[2]), (x[3] ** 2,)]
            flat = [*row for row in rows]
            merged = {**part for part in ({"a": x[0], "b": x[1]}, {"a": x[2]})}
            total = sum(*row for row in rows) * len({*range(n) for n in (2, 3)})
            return flat[1] * flat[2] + merged["a"] * merged["b"] + total * max(*r for r in rows)
        """,
    ),
    "lazy imports": (
        15,
        """
        lazy import numpy as late
        lazy from math import cos
        lazy import not_installed
        def f(x):
            if x[0] > 100:
                return not_installed.f(x)
            return late.sin(x[0]) * cos(x[1])
        """,
    ),
    "frozen dicts, sentinels and new functions of math": (
        15,
        """
        WEIGHTS, UNSET = frozendict(a=2.0, b=3.0), sentinel("UNSET")
        def f(x, scale=UNSET):
            scale = math.comb(4, 2) if scale is UNSET else scale
            sign = -1 if math.signbit(x[1]) and math.isnormal(x[1]) else 1
            return sign * scale * WEIGHTS["a"] * math.fmax(x[0], x[1]) * math.fmin(x[2], x[3])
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


@pytest.mark.skipif(sys.version_info < (3, 15), reason="needs Python 3.15")
def test_the_derivative_is_the_first_to_use_a_lazy_import(tmp_path):
    df = srcdiff.grad(large.define(dedent(MODULES["lazy imports"][1]), tmp_path), engine="source")
    assert df(np.zeros(2)).tolist() == [1.0, 0.0]
    with pytest.raises(ModuleNotFoundError, match="not_installed"):
        df(np.full(2, 200.0))
