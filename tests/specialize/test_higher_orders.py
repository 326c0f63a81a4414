"""A higher order keeps the types that the order below has found."""

import numpy as np
import pytest

import srcdiff
from srcdiff.driver.dispatcher import CalleeBinder


def relax(params, steps):
    """The history goes through the heap, and so the parameters are copied by untyped code."""
    history, level = {}, np.ones(3)
    for step in range(steps):
        level = level + params["rate"] * np.sin(params["target"] - level)
        history[step % 2] = level
    return np.sum(history[0] * history[1])


def test_calls_bound_at_run_time_do_not_grow_with_the_work(monkeypatch):
    calls, bind = [], CalleeBinder.__call__
    monkeypatch.setattr(CalleeBinder, "__call__", lambda *a, **k: calls.append(1) or bind(*a, **k))
    params = {"rate": 0.3, "target": np.array([0.5, 1.5, 2.0])}
    counts = []
    for steps in (4, 40):
        calls.clear()
        srcdiff.hvp(relax)(params, params, steps)
        counts.append(len(calls))
    assert counts[0] == counts[1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_both_ways_of_nesting_agree_with_differences(dtype):
    params = {"rate": dtype(0.3), "target": np.array([0.5, 1.5, 2.0], dtype)}
    gradient = srcdiff.grad(relax)

    def slope(rate):
        return gradient({"rate": rate, "target": params["target"].astype(float)}, 5)["rate"]

    expected = pytest.approx((slope(0.3 + 1e-6) - slope(0.3 - 1e-6)) / 2e-6, rel=1e-4)
    direction = {"rate": 1.0, "target": np.zeros(3)}
    assert srcdiff.hvp(relax)(params, direction, 5)["rate"] == expected
    assert srcdiff.vjp(gradient)(params, 5)[1](direction)["rate"] == expected
