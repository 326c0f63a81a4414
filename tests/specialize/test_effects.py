"""Compiling has no effect that the user can see, and a derivative has each of the function's."""

import os
import sys
import threading
import warnings
from contextlib import suppress

import numpy as np
import pytest
from scipy import cluster, linalg, optimize, sparse, stats

import srcdiff
from srcdiff.specialize import dispatch


def test_compiling_does_not_overwrite_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("table.npy", np.arange(1000.0))

    def loss(x):
        if not os.path.exists("table.npy"):
            np.lib.format.open_memmap("table.npy", mode="w+", dtype=float, shape=(1000,))
            np.ones(2).tofile("other.bin")
            sparse.save_npz("other.npz", sparse.eye_array(2))
        return x * np.load("table.npy").sum()

    assert srcdiff.grad(loss)(1.0) == 499500.0
    assert (np.load("table.npy").shape, os.listdir()) == ((1000,), ["table.npy"])


POINTS = np.linspace(0, 1, 12).reshape(6, 2) ** 2
DRAWS = {
    "sparse": lambda: sparse.random(5, 5, density=0.5).sum(),
    "rvs": lambda: stats.skewnorm.rvs(2.0),
    "frozen": lambda: stats.norm(1.0, 2.0).rvs(),
    "group": lambda: stats.ortho_group.rvs(3)[0, 0],
    "sketch": lambda: linalg.clarkson_woodruff_transform(POINTS, 2)[0, 0],
    "clusters": lambda: cluster.vq.kmeans2(POINTS, 2, iter=1, minit="points")[0][0, 0],
    "alias": lambda: np.random.ranf(),
    "callback": lambda: np.apply_along_axis(np.random.permutation, 0, POINTS)[0, 0],
}


@pytest.mark.parametrize("name", DRAWS)
def test_first_call_takes_the_same_draws(name):
    draw = DRAWS[name]

    def f(x):
        draw()
        return x * (draw() + 2 * draw())

    np.random.seed(0)
    want, following = f(1.0), np.random.rand()
    np.random.seed(0)
    assert (srcdiff.grad(f)(1.0), np.random.rand()) == (pytest.approx(want), following)


def test_compiling_prints_nothing(capsys):
    def f(x):
        if x > 5:
            np.info(np.ones(2))
            optimize.fmin(np.square, 1.0)
        return x

    assert (srcdiff.grad(f)(1.0), capsys.readouterr().out) == (1.0, "")


def test_library_callback_that_writes():
    def f(x):
        table = np.array([[3.0, 1.0, 2.0]])
        first = table * x
        np.apply_along_axis(np.ndarray.sort, 1, table)
        return first[0, 0] + 10 * (table * x)[0, 0]

    assert srcdiff.grad(f)(1.0) == 13.0


def test_compiling_leaves_other_threads_their_warnings():
    def f(x):
        return np.sum(np.linalg.solve(np.outer(x, x) + np.eye(len(x)), np.sin(x)) * np.cumsum(x))

    lost, interval = 0, sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    with warnings.catch_warnings(action="error", category=UserWarning):
        filters = list(warnings.filters)
        (thread := threading.Thread(target=srcdiff.grad(f), args=(np.ones(3),))).start()
        while thread.is_alive():
            with suppress(UserWarning):
                warnings.warn("mine", stacklevel=1)
                lost += 1
        assert warnings.filters == filters
    sys.setswitchinterval(interval)
    assert lost == 0


def test_crash_is_no_refusal(monkeypatch):
    def crash(*args):
        raise KeyError("lost")

    def loop(ctx, callee, args, kwargs):
        return ctx.call(callee, *args)

    for fault in (crash, loop):
        monkeypatch.setattr(dispatch, "call", fault)
        with pytest.raises(srcdiff.InternalError, match="a fault of its own"):
            srcdiff.grad(lambda x: x)(1.0)
