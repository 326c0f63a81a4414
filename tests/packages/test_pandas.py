"""Tables on the tape, as arguments and as results, and what is refused."""

import numpy as np
import pandas as pd
import pytest

import srcdiff
from support import checks
from support.collect import cases_of

# These run twice: the pinned packages need pandas 2, and the slow tests have the latest.
pytestmark = [pytest.mark.packages, pytest.mark.slow]
both_engines = pytest.mark.parametrize("engine", ["source", "tape"])
WEIGHTS = pd.Series([1.0, 2.0], ["a", "b"], name="w")
FRAME = pd.DataFrame({"key": ["u", "v"], "x": [1.0, 2.0], "n": [3, 4]})


@pytest.mark.parametrize("case", cases_of(["packages.calls.pandas_"]), ids=lambda case: case.name)
def test_tape(case):
    checks.reverse(case, engine="tape")


@both_engines
def test_a_series_in_wrt(engine):
    def f(p):
        return p["w"]["a"] * p["w"]["b"] ** 2 * p["scale"]

    found = srcdiff.grad(f, engine=engine)({"w": WEIGHTS, "scale": 1.0})
    pd.testing.assert_series_equal(found["w"], pd.Series([4.0, 4.0], ["a", "b"], name="w"))
    assert found["scale"] == 4


@both_engines
def test_a_frame_in_wrt_has_slots_for_its_floats(engine):
    found = srcdiff.grad(lambda f: (f.x * f.n).sum(), engine=engine)(FRAME)
    assert found.to_dict("list") == {"key": [None, None], "x": [3, 4], "n": [None, None]}


def test_check_grad_moves_the_floats_of_tables():
    def f(frame, scale, held):
        return (frame.x**2 * frame.n).sum() * scale * held["w"]["b"]

    def wrong(frame):
        return frame.x[0] + frame.x[1] * srcdiff.stop_gradient(frame.x[1])

    assert srcdiff.check_grad(f, FRAME, 2.0, {"w": WEIGHTS}, wrt=(0, 1, 2), engine="tape")
    report = srcdiff.check_grad(wrong, FRAME, engine="tape")
    assert not report and report.worst.entry == "frame[1, 0]"


@both_engines
def test_a_tangent_is_aligned_by_its_labels(engine):
    along = pd.Series([0.0, 1.0], ["b", "a"])
    assert srcdiff.tangent(lambda w: 3 * w["a"] + w["b"], engine=engine)(WEIGHTS, along) == 3


@both_engines
def test_a_table_as_the_result_counts_as_its_numbers(engine):
    found = srcdiff.jacobian(lambda x: WEIGHTS * x, engine=engine)(np.ones(2))
    assert found.tolist() == [[1, 0], [0, 2]]


def as_index(x):
    return np.sum(pd.Series(x, index=x).index.to_numpy())


def as_default(x):
    return pd.Series(x).get(7, x[0])


def as_decay(x):
    return pd.Series(x).ewm(alpha=x[0]).mean().sum()


@both_engines
@pytest.mark.parametrize("f", [as_index, as_default, as_decay])
def test_labels_and_options_that_need_a_derivative_are_refused(f, engine):
    with pytest.raises(srcdiff.SrcdiffError, match="labels or options"):
        srcdiff.grad(f, engine=engine)(np.array([0.5, 0.7]))


def test_a_method_without_a_rule_gets_advice_that_can_be_followed():
    with pytest.raises(srcdiff.ReverseNotImplementedError, match=r"with NumPy, on `\.to_numpy"):
        srcdiff.grad(lambda x: pd.Series(x).kurt())(np.arange(5.0))


def squares(table):
    return (table * table).sum()


def test_source_and_explain_take_a_table_in_wrt():
    assert "def grad_squares(table):" in srcdiff.source(srcdiff.grad(squares), WEIGHTS)
    assert "def tangent_squares(" in srcdiff.source(srcdiff.tangent(squares), WEIGHTS)
    assert "Gradient of squares" in srcdiff.explain(srcdiff.grad(squares), WEIGHTS)


def test_a_table_in_wrt_is_not_exported():
    with pytest.raises(srcdiff.ArgumentError, match="pandas table"):
        srcdiff.export(srcdiff.grad(squares), WEIGHTS)
