"""Check one call, whatever the layout of its result, against finite differences."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import srcdiff
from support.oracle import direction, dot, is_inexact, leaves, mapped, slope, widened
from support.samples import Sample, define

Args = tuple[Any, ...]


@dataclass(frozen=True)
class Point:
    """A function, where to differentiate it, and with which engine."""

    function: Callable[..., Any]
    args: Args
    wrt: tuple[int, ...]
    engine: str = "source"
    unrounded: Callable[..., Any] | None = None

    @classmethod
    def of(cls, sample: Sample, literals: bool = True) -> Point:
        return cls(
            sample.spelled(literals), sample.arguments(), sample.wrt, unrounded=sample.unrounded
        )

    @property
    def active(self) -> Args:
        return tuple(self.args[position] for position in self.wrt)

    @property
    def is_single(self) -> bool:
        return any(np.finfo(np.result_type(x)).bits < 64 for (x,) in leaves(self.args))

    def derivative(self, transform: Callable[..., Any]) -> Callable[..., Any]:
        return transform(self.function, wrt=self.wrt, engine=self.engine)

    def value(self) -> Any:
        return self.function(*copy.deepcopy(self.args))

    def moved_to(self, active: Args) -> Point:
        chosen = dict(zip(self.wrt, active, strict=True))
        return replace(self, args=tuple(chosen.get(i, arg) for i, arg in enumerate(self.args)))

    def assert_slope(self, got: float, seed: Any, along: Args, what: str) -> None:
        """`got` is the derivative, along `along`, of the result's inner product with `seed`."""
        wide = replace(self, function=self.unrounded or self.function, args=widened(self.args))

        def projected(active: Args) -> float:
            value = wide.moved_to(active).value()
            return dot(value, value, seed)

        want, error = slope(projected, self.active, along)
        allowed = 2e-3 * max(abs(want), 0.1) if self.is_single else 2e-6 * abs(want) + error
        assert abs(got - want) <= allowed, f"{what} is {got!r}, should be {want!r}"


def assert_same_value(got: Any, want: Any) -> None:
    if isinstance(want, (tuple, list)):
        assert type(got) is type(want), f"a {type(got).__name__} for a {type(want).__name__}"
        for pair in zip(got, want, strict=True):
            assert_same_value(*pair)
    elif is_inexact(want):
        assert isinstance(got, np.ndarray) == isinstance(want, np.ndarray) or np.ndim(want) == 0
        tolerance = np.finfo(np.result_type(want)).eps ** 0.7
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, strict=True)
    else:
        np.testing.assert_array_equal(got, want, strict=True)


def assert_laid_out_like(primal: Any, derivative: Any) -> None:
    for index, (x, dx) in enumerate(leaves(primal, derivative)):
        assert dx is not None and np.shape(dx) == np.shape(x), f"leaf {index} has the wrong shape"
        assert np.result_type(dx) == np.result_type(x), f"leaf {index} has the wrong dtype"


def assert_untouched(before: Any, after: Any) -> None:
    for was, now in leaves(before, after):
        assert np.array_equal(was, now, equal_nan=True), "an argument was modified"


def reverse(point: Point) -> None:
    rng, want, args = np.random.default_rng(2), point.value(), copy.deepcopy(point.args)
    assert leaves(want), "the result has no floating part"
    value, pullback = point.derivative(srcdiff.vjp)(*args)
    assert_same_value(value, want)
    seed = direction(want, rng)
    gradient = pullback(copy.deepcopy(seed))
    assert_untouched(point.args, args)
    assert_laid_out_like(point.active, gradient)
    for index in range(len(leaves(point.active))):
        along = direction(point.active, rng, only=index)
        point.assert_slope(dot(point.active, gradient, along), seed, along, f"slope {index}")


def forward(point: Point) -> None:
    rng, want, args = np.random.default_rng(3), point.value(), copy.deepcopy(point.args)
    along = direction(point.active, rng)
    value, tangent = point.derivative(srcdiff.value_and_tangent)(*args, *copy.deepcopy(along))
    assert_same_value(value, want)
    assert_untouched(point.args, args)
    assert_laid_out_like(want, tangent)
    seed = direction(want, rng)
    point.assert_slope(dot(want, tangent, seed), seed, along, "tangent")


def both_modes(point: Point) -> None:
    reverse(point)
    forward(point)


def second_order(point: Point) -> None:
    """Each mode over the gradient of a scalar, and reverse mode over its tangent."""
    loss = as_scalar(point)
    both_modes(replace(loss, function=loss.derivative(srcdiff.grad)))
    along = direction(point.active, np.random.default_rng(4))
    reverse(replace(loss, function=loss.derivative(srcdiff.tangent), args=(*point.args, *along)))


def as_scalar(point: Point) -> Point:
    """A real function of the result. It is curved, so that linear rules meet an active adjoint."""
    rng, scope, terms = np.random.default_rng(5), {"inner": point.function}, []
    for index, (path, leaf) in enumerate(floating_parts(point.value(), "y")):
        scope[f"w{index}"] = direction(leaf, rng) / (1 + np.abs(leaf))
        terms.append(f"np.sum(np.sin(np.real(w{index} * {path})))")
    names = [f"a{position}" for position in range(len(point.args))]
    lines = [f"y = inner({', '.join(names)})", f"return {' + '.join(terms)}"]
    return replace(point, function=define(names, lines, scope))


def floating_parts(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if is_inexact(value):
        yield path, value
    elif isinstance(value, (tuple, list)):
        for position, item in enumerate(value):
            yield from floating_parts(item, f"{path}[{position}]")


def with_unknown_ranks(point: Point) -> Point:
    """The same call, after a branch that hides from the compiler each active array's rank."""
    names = [f"a{position}" for position in range(len(point.args))]
    arrays = [names[i] for i in point.wrt if isinstance(point.args[i], np.ndarray)]
    lines = [f"{name} = {name}[None] if never else {name}" for name in arrays]
    lines.append(f"return inner({', '.join(names)})")
    scope = {"inner": point.function, "never": np.False_}
    return replace(point, function=define(names, lines, scope))


def in_single_precision(point: Point) -> Point:
    def narrow(leaf: Any) -> Any:
        dtype = np.complex64 if np.iscomplexobj(leaf) else np.float32
        return leaf.astype(dtype) if isinstance(leaf, (np.ndarray, np.generic)) else leaf

    return replace(point, args=mapped(narrow, point.args))


def made_complex(point: Point, positions: tuple[int, ...]) -> Point:
    rng = np.random.default_rng(6)

    def shift(leaf: Any) -> Any:
        return leaf + 0.3j * direction(leaf, rng)

    args = (mapped(shift, arg) if i in positions else arg for i, arg in enumerate(point.args))
    return replace(point, args=tuple(args))
