"""Differentiate a program in every way, and compare each with finite differences."""

from __future__ import annotations

import copy
import itertools
import linecache
import operator
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

import srcdiff
from fuzz.grammar import PREAMBLE
from fuzz.programs import Program
from support.checks import NotANumber
from support.jit import eager_threads
from support.oracle import Unstable, direction, dot, leaves, slope

#: Past this, rounding hides a wrong slope.
LARGEST = 1e3
SERIALS = itertools.count()


class Unusable(Exception):
    """The program raises, blows up or sits on a kink, so it says nothing about srcdiff."""


@contextmanager
def loaded(text: str) -> Iterator[ModuleType]:
    module = ModuleType(f"random_program_{next(SERIALS)}")
    filename = f"<{module.__name__}>"
    linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    sys.modules[module.__name__] = module
    try:
        # The shrinker's cuts leave things such as `2[0]`.
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            exec(compile(text, filename, "exec", dont_inherit=True), vars(module))
        yield module
    finally:
        del sys.modules[module.__name__], linecache.cache[filename]


def argument(kind: str, module: ModuleType, rng: np.random.Generator) -> Any:
    def s() -> float:
        return float(rng.uniform(-1, 1))

    def v() -> Any:
        return rng.uniform(-1, 1, 4)

    makers: dict[str, Callable[[], Any]] = {
        "s": s,
        "v": v,
        "z": lambda: np.zeros(4),
        "m": lambda: rng.uniform(-1, 1, (4, 4)),
        "i": lambda: int(rng.integers(4)),
        "l": lambda: [s(), s(), s()],
        "r": lambda: [v(), v()],
        "d": lambda: {"s": s(), "v": v()},
        "o": lambda: module.Box(s(), v()),
        # Longer than the lists that are taken apart.
        "c": lambda: [(module.Box, module.Tin)[k % 3 == 1](s(), v()) for k in range(17)],
        "t": lambda: [(s(), v()) for _ in range(17)],
        "p": lambda: module.Pair(s(), v()),
    }
    return makers[kind]()


@dataclass
class Point:
    """Arguments, a direction, and the value and slope that `f` has there."""

    f: Callable[..., Any]
    wrt: tuple[int, ...]
    args: tuple[Any, ...]
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.active = tuple(self.args[i] for i in self.wrt)
        self.along = direction(self.active, self.rng)
        try:
            self.value = self.at(self.f, self.active)
            self.slope, self.error = self.differences(lambda p: float(self.at(self.f, p)))
        except Exception as error:
            raise Unusable(repr(error)) from error

    def at(self, function: Callable[..., Any], active: tuple[Any, ...]) -> Any:
        chosen = dict(zip(self.wrt, active, strict=True))
        return function(*copy.deepcopy([chosen.get(i, arg) for i, arg in enumerate(self.args)]))

    def differences(self, function: Callable[[Any], float]) -> tuple[float, float]:
        try:
            found, error = slope(function, self.active, self.along)
        except Unstable as unstable:
            raise Unusable(str(unstable)) from unstable
        if not abs(found) + abs(function(self.active)) < LARGEST:
            raise Unusable("too large")
        return found, error + 1e-8

    def run(self, derivative: Callable[..., Any], *tangents: Any) -> Any:
        args = copy.deepcopy(self.args)
        result = derivative(*args, *copy.deepcopy(tangents))
        for was, now in leaves(self.args, args):
            assert np.array_equal(was, now), "an argument was modified"
        return result

    def expect(self, value: Any, slope_: float) -> None:
        assert abs(value - self.value) <= 1e-9, f"wrong value: {value!r} for {self.value!r}"
        assert_close(slope_, self.slope, self.error)

    def project(self, gradient: Any) -> float:
        for x, dx in leaves(self.active, gradient):
            assert dx is not None and np.shape(dx) == np.shape(x), "wrong shape"
        return dot(self.active, gradient, self.along)


def assert_close(got: float, want: float, error: float) -> None:
    if np.isnan(got):
        raise NotANumber(f"NaN slope: for {want!r}")
    assert abs(got - want) <= 2e-6 * abs(want) + error, f"wrong slope: {got!r} for {want!r}"


def derivative(transform: Any, points: list[Point], **options: Any) -> Any:
    return transform(points[0].f, points[0].wrt, **{"engine": "source", **options})


def check_gradients(points: list[Point], value_and_grad: Any) -> None:
    for point in points:
        value, gradient = point.run(value_and_grad)
        point.expect(value, point.project(gradient))


def reverse(points: list[Point], **options: Any) -> None:
    check_gradients(points, derivative(srcdiff.value_and_grad, points, **options))


def gradient_alone(points: list[Point]) -> None:
    """Without the value, much of the forward pass is dropped."""
    grad = derivative(srcdiff.grad, points)
    for point in points:
        point.expect(point.value, point.project(point.run(grad)))


def forward(points: list[Point], **options: Any) -> None:
    value_and_tangent = derivative(srcdiff.value_and_tangent, points, **options)
    for point in points:
        point.expect(*point.run(value_and_tangent, *point.along))


def pullback_twice(points: list[Point]) -> None:
    vjp = derivative(srcdiff.vjp, points)
    for point in points:
        value, pullback = point.run(vjp)
        for seed in (2.0, -0.5):
            point.expect(value, point.project(pullback(seed)) / seed)


def exported(points: list[Point]) -> None:
    value_and_grad = derivative(srcdiff.value_and_grad, points)
    with loaded(srcdiff.export(value_and_grad, *points[0].args)) as module:
        check_gradients(points, getattr(module, value_and_grad.__name__))


def second_order(points: list[Point]) -> None:
    point, grad = points[0], derivative(srcdiff.grad, points)
    u = direction(point.active, point.rng)
    want, error = point.differences(lambda p: dot(p, point.at(grad, p), u))
    pushed = point.run(srcdiff.tangent(grad, point.wrt, engine="source"), *point.along)
    assert_close(dot(point.active, pushed, u), want, error)
    _, pullback = point.run(srcdiff.vjp(grad, point.wrt, engine="source"))
    assert_close(point.project(pullback(u)), want, error)


def in_threads(points: list[Point]) -> None:
    """However short they are, all loops that may be shared are, and no bit changes."""
    with eager_threads():
        one, two = (derivative(srcdiff.value_and_grad, points, jit=True, threads=n) for n in (1, 2))
        check_gradients(points, two)
        for point in points:
            pairs = leaves(point.run(one), point.run(two))
            assert all(np.array_equal(*pair) for pair in pairs), "wrong bits"


def sparse(points: list[Point]) -> None:
    """One Hessian serves both points, so its pattern has to follow the paths."""
    grad, hessian = (
        derivative(srcdiff.grad, points),
        derivative(srcdiff.hessian, points, sparse=True),
    )
    pushed = srcdiff.tangent(grad, points[0].wrt, engine="source")
    for point in points:
        matrix = np.block([[block.toarray() for block in row] for row in point.run(hessian)])
        want = srcdiff.flatten(point.run(pushed, *point.along))[0]
        assert np.allclose(matrix @ srcdiff.flatten(point.along)[0], want), "wrong Hessian"


def mapped(points: list[Point]) -> None:
    """Over the first floating argument, with enough members for them to be vectorised."""
    point, both = points[0], derivative(srcdiff.value_and_grad, points)
    place = next((i for i, x in enumerate(point.args) if isinstance(x, float | np.ndarray)), None)
    if place is None:
        return
    batch = np.array([each.args[place] for each in points] * 3)
    axes = tuple(0 if i == place else None for i in range(len(point.args)))
    before, after = point.args[:place], point.args[place + 1 :]
    try:
        singles = [srcdiff.flatten(both(*before, member, *after))[0] for member in batch[:2]]
    except (ArithmeticError, LookupError, ValueError) as error:
        raise Unusable(repr(error)) from error
    found = srcdiff.vmap(both, axes)(*before, batch, *after)
    for index, want in enumerate(singles):
        got = srcdiff.flatten(srcdiff.tree_map(operator.itemgetter(index), found))[0]
        assert np.allclose(got, want, equal_nan=True), "wrong member"


CHECKS: dict[str, Callable[[list[Point]], None]] = {
    "reverse": reverse,
    "forward": forward,
    "grad": gradient_alone,
    "vjp": pullback_twice,
    "unoptimised": lambda points: reverse(points, optimize=False),
    "tape": lambda points: reverse(points, engine="tape"),
    "export": exported,
    "second": second_order,
    "sparse": sparse,
    "vmap": mapped,
    "jit": lambda points: reverse(points, jit=True),
    "threads": in_threads,
}
#: These cover only part of the language, so a `SrcdiffError` is a fair answer.
MAY_DECLINE = frozenset({"tape", "export"})


@contextmanager
def points_of(program: Program) -> Iterator[list[Point]]:
    """Two sets of arguments, so that one version meets different paths."""
    with loaded(f"{PREAMBLE}\n\n{program.text}") as module, np.errstate(all="ignore"):
        points = []
        for rng in map(np.random.default_rng, range(2)):
            args = tuple(argument(name[0], module, rng) for name in program.parameters)
            points.append(Point(module.f, program.wrt, args, rng))
        yield points


def compare(points: list[Point], check: str) -> bool:
    """Whether the check gave an answer. It raises if that is wrong or cannot be judged."""
    try:
        with warnings.catch_warnings(action="error"):
            warnings.simplefilter("ignore", srcdiff.JitFallbackWarning)
            CHECKS[check](points)
    except srcdiff.InternalError:
        raise
    except NotANumber:
        # The tape has no careful second run.
        if check != "tape":
            raise
        return False
    except srcdiff.SrcdiffError:
        if check not in MAY_DECLINE:
            raise
        return False
    return True
