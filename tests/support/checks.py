"""One check per mode. Each raises AssertionError on a wrong answer.

Unless a case is `opaque`, they pass `engine="source"`, so that no fallback hides a hole in the
compiler.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import srcdiff
from support.case import Case
from support.oracle import direction, dot, leaves, slope

Args = tuple[Any, ...]


class NotANumber(AssertionError):
    """The answer is NaN where a number exists."""


def points(case: Case) -> Iterator[tuple[Args, Args, np.random.Generator]]:
    """All arguments, those in `wrt`, and a generator: two draws from each maker of inputs."""
    for make in case.inputs:
        for seed in (1, 2):
            args = tuple(make(np.random.default_rng(seed)))
            yield args, tuple(args[i] for i in case.wrt), np.random.default_rng(seed + 100)


def varying(function: Callable[..., Any], case: Case, args: Args) -> Callable[[Args], Any]:
    """`function` as a function of the `wrt` arguments alone, called on fresh copies."""

    def call(active: Args) -> Any:
        chosen = dict(zip(case.wrt, active, strict=True))
        return function(*copy.deepcopy([chosen.get(i, arg) for i, arg in enumerate(args)]))

    return call


def agree(got: float, want: float, error: float, active: Args, what: str) -> None:
    single = any(np.finfo(np.asarray(x).dtype).bits < 64 for (x,) in leaves(active))
    allowed = 2e-3 * max(abs(want), 0.1) if single else 2e-6 * abs(want) + error
    if np.isnan(got):
        raise NotANumber(f"{what} is NaN, should be {want!r}")
    assert abs(got - want) <= allowed, f"{what} is {got!r}, should be {want!r}"


def expected_slope(case: Case, args: Args, active: Args, along: Args) -> tuple[float, float]:
    if case.expect is not None:
        return dot(active, case.expect, along), 1e-12
    return slope(varying(case.function, case, args), active, along)


def check_gradient(case: Case, gradient_of: Callable[..., Any]) -> None:
    for args, active, rng in points(case):
        before = copy.deepcopy(args)
        gradient = gradient_of(*args)
        for was, now in leaves(before, args):
            assert np.array_equal(was, now, equal_nan=True), "an argument was modified"
        for index, (x, g) in enumerate(leaves(active, gradient)):
            assert g is not None and np.shape(g) == np.shape(x), f"leaf {index} has the wrong shape"
            assert np.asarray(g).dtype == np.asarray(x).dtype, f"leaf {index} has the wrong dtype"
            along = direction(active, rng, only=index)
            want, error = expected_slope(case, args, active, along)
            agree(dot(active, gradient, along), want, error, active, f"slope along leaf {index}")


def options(case: Case, **extra: Any) -> dict[str, Any]:
    return {"wrt": case.wrt, "engine": "auto" if case.opaque else "source", **extra}


@contextmanager
def refusal_allowed(case: Case) -> Iterator[None]:
    """Accept the refusal that the case names, and NaN if it allows that. All else still fails."""
    try:
        yield
    except srcdiff.InternalError:
        raise
    except srcdiff.SrcdiffError as error:
        if not (case.refusal and re.search(case.refusal, error.cause)):
            raise
    except NotANumber:
        if not case.may_be_nan:
            raise


def well_posed(case: Case) -> None:
    """The case itself: a real scalar result, and finite differences that settle."""
    for args, active, rng in points(case):
        value = case.function(*copy.deepcopy(args))
        assert np.ndim(value) == 0 and np.isrealobj(value), "the result is not a real scalar"
        assert leaves(active), "nothing to differentiate with respect to"
        for index in range(len(leaves(active))):
            expected_slope(case, args, active, direction(active, rng, only=index))


def reverse(case: Case, **extra: Any) -> None:
    check_gradient(case, srcdiff.grad(case.function, **options(case, **extra)))


def jit(case: Case) -> None:
    reverse(case, jit=True, engine="auto")


def forward(case: Case, **extra: Any) -> None:
    tangent = srcdiff.tangent(case.function, **options(case, **extra))
    for args, active, rng in points(case):
        along = direction(active, rng)
        want, error = expected_slope(case, args, active, along)
        agree(float(tangent(*args, *copy.deepcopy(along))), want, error, active, "tangent")


def second(case: Case, **extra: Any) -> None:
    """Forward-over-reverse and reverse-over-reverse, against differences of the gradient."""
    gradient = srcdiff.grad(case.function, **options(case, **extra))
    check_gradient(case, gradient)
    pushed = srcdiff.tangent(gradient, **options(case, **extra))
    pulled = srcdiff.vjp(gradient, **options(case, **extra))
    for args, active, rng in points(case):
        u, v = direction(active, rng), direction(active, rng)
        at = varying(gradient, case, args)
        want, error = slope(lambda p, at=at, u=u: dot(p, at(p), u), active, v)
        got = pushed(*args, *copy.deepcopy(v))
        agree(dot(active, got, u), want, error, active, "forward-over-reverse")
        got = pulled(*args)[1](copy.deepcopy(u))
        agree(dot(active, got, v), want, error, active, "reverse-over-reverse")
