"""`checkpoint` and `checkpointed` change no derivative, and repeat no effect."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import srcdiff
from srcdiff import checkpoint, checkpointed
from srcdiff.runtime.checkpoints import Schedule
from support import checks
from support.case import Case

X = np.array([0.5, -0.3, 0.9, 0.2])


def rebinding(x):
    y, total = x, 0.0
    for t in checkpointed(range(2, 20, 2), snapshots=3):
        y = np.sin(y) * x + 0.1 * t
        if y[0] > 0.7:
            total += y[1] ** 2
    return total + np.sum(y)


def in_place(x):
    u, weights = x * x, x + 1.0
    inner = u[1:-1]
    for _ in checkpointed(range(7), snapshots=2):
        inner += 0.2 * (u[2:] - 2 * inner + u[:-2]) * inner
        for i in range(len(u)):
            u[i] = np.tanh(u[i] * weights[i]) + 0.5
    weights *= 2
    return u @ weights


def swapped_buffers(x):
    old, new = x.copy(), np.zeros(4)
    for _ in checkpointed(range(5), snapshots=1):
        new[:] = np.cos(old) * x
        old, new = new, old
    return old @ new


def with_draws(x):
    rng, losses = np.random.default_rng(0), []
    y = x
    for _ in checkpointed(range(6), snapshots=2):
        noise = rng.normal(size=4)
        noise *= y
        y = np.tanh(y + noise)
        losses.append(y @ y)
    return np.mean(losses)


@checkpoint
def block(y, x, depth=2):
    for _ in range(depth):
        y = np.tanh(y * x + 1)
    return y, y.sum()


def blocks_in_a_loop(x):
    y, total = x, 0.0
    for _ in range(3):
        y, part = block(y, x)
        total += part * checkpoint(lambda z: z @ x)(y)
    return total


def nested(x):
    y = x
    for _ in checkpointed(range(4), snapshots=2):
        y = block(y, x, depth=3)[0]
    return y @ y


@pytest.mark.parametrize("check", [checks.reverse, checks.forward])
@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    "f", [rebinding, in_place, swapped_buffers, with_draws, blocks_in_a_loop, nested]
)
def test_derivative(f, optimize, check):
    check(Case(f.__name__, f, (lambda rng: (X,),)), optimize=optimize)


@pytest.mark.slow
@pytest.mark.parametrize("f", [rebinding, swapped_buffers])
def test_second_order(f):
    checks.second(Case(f.__name__, f, (lambda rng: (X,),)))


def test_pullback_runs_again():
    x = X.copy()
    _, pullback = srcdiff.vjp(in_place)(x)
    x[:] = 0
    for _ in range(2):
        assert_allclose(pullback(1.0), srcdiff.grad(in_place)(X))


def test_effects_happen_once(capsys):
    def chatty(x, rng):
        for t in checkpointed(range(5), snapshots=2):
            print(t)
            x = np.sin(x * rng.normal())
        return x

    ours, theirs = np.random.default_rng(0), np.random.default_rng(0)
    srcdiff.grad(chatty)(1.0, ours)
    assert capsys.readouterr().out.split() == list("01234")
    chatty(1.0, theirs)
    assert ours.normal() == theirs.normal()


@cache
def fewest_repeats(steps, snapshots):
    if steps == 1 or snapshots == 1:
        return steps * (steps - 1) // 2
    return min(
        first + fewest_repeats(first, snapshots) + fewest_repeats(steps - first, snapshots - 1)
        for first in range(1, steps)
    )


@pytest.mark.parametrize("snapshots", [1, 2, 3, 5, 50])
def test_schedule_is_optimal_and_keeps_to_its_snapshots(snapshots):
    for steps in range(1, 40):
        schedule, repeats = Schedule(range(steps), snapshots, (0,), 0), 0
        for wanted in reversed(range(steps)):
            (state,) = schedule.restore()
            for _ in schedule.missing():
                state, repeats = state + 1, repeats + 1
                schedule.offer((state,))
            assert state == wanted and len(schedule.states) <= snapshots
        assert repeats == fewest_repeats(steps, snapshots)


@pytest.mark.parametrize("steps, snapshots", [([0, 1], 2), (range(3), 0), (range(3), 1.5)])
def test_bad_arguments(steps, snapshots):
    with pytest.raises(srcdiff.ArgumentError, match="range and a positive count"):
        checkpointed(steps, snapshots)


def test_leaving_early_is_refused():
    def early(x):
        for _ in checkpointed(range(9), snapshots=2):
            x = np.sin(x)
            if x < 0.5:
                break
        return x

    with pytest.raises(srcdiff.UnsupportedError, match="leaves early"):
        srcdiff.grad(early)(1.0)
