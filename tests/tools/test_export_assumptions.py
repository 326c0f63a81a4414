"""Exported modules of functions that use values whose classes are not known while compiling."""

import functools

import numpy as np
import pytest
from scipy import stats

import srcdiff
from cases import callables
from support.exports import exported

pd = pytest.importorskip("pandas")

X = np.array([0.5, 1.0, 2.0])
DATA = pd.DataFrame({"group": [0, 0, 1, 1], "y": [0.5, 1.0, 2.5, 3.0]})
SETTING = [2.0]


@functools.lru_cache
def weights(n):
    return np.hanning(n + 2)[1:-1]


def windowed(x):
    return np.sum(np.sin(weights(len(x)) * x))


def by_groups(x):
    total = 0.0
    for _, group in DATA.groupby("group"):
        total += stats.norm.logpdf(group.y, x[0] * group.y.max(), x[1]).sum()
    return total


@pytest.mark.parametrize("f", [windowed, by_groups])
def test_constants_from_unseen_code(f):
    for df, args in (
        (srcdiff.grad(f), (X,)),
        (srcdiff.tangent(f), (X, X)),
        (srcdiff.hvp(f), (X, X)),
    ):
        others = [1.5 * each for each in args]
        np.testing.assert_allclose(exported(df, *args)(*others), df(*others), rtol=1e-12)


@pytest.mark.parametrize(
    "f",
    [
        callables.basis_functions_in_a_list,
        callables.closures_of_two_kinds_in_one_list,
        callables.kept_closures_with_state,
        callables.bound_methods_in_a_list,
        callables.deep_copy_keeps_what_is_shared,
    ],
)
def test_kept_callables_and_deep_copies_are_compiled(f):
    x, df = np.array([0.7, 1.2, 0.9, 1.4]), srcdiff.grad(f)
    assert "bound at run time" not in str(srcdiff.explain(df, x))
    np.testing.assert_allclose(exported(df, x)(x[::-1]), df(x[::-1]), rtol=1e-12)


setting = eval("lambda: SETTING[0]")
unseen_square = eval("lambda box: box[0] ** 2")


def scaled(x):
    return np.sum(setting() * x)


@pytest.mark.parametrize("value", [1j, [1.0, 2.0, 3.0], pd.Series(X), np.ma.array(X, mask=X > 1)])
def test_an_assumption_that_fails_later_is_an_error(value, monkeypatch):
    df = exported(srcdiff.grad(scaled), X)
    np.testing.assert_array_equal(df(X), [2.0, 2.0, 2.0])
    monkeypatch.setitem(globals(), "SETTING", [value])
    with pytest.raises(Exception, match="can compute only with `float64` and `int64`"):
        df(X)


def through_a_list(x):
    return unseen_square([x[0]]) + x[1]


def through_a_global(x):
    SETTING[0] = x[0]
    return setting() * x[1]


def with_a_series(x):
    return (DATA.y * x[0]).sum()


@pytest.mark.filterwarnings("ignore::srcdiff.TapeFallbackWarning")
@pytest.mark.parametrize("f", [through_a_list, through_a_global, with_a_series])
def test_an_assumption_that_fails_on_the_example_is_refused(f, monkeypatch):
    monkeypatch.setitem(globals(), "SETTING", [2.0])
    with pytest.raises(srcdiff.UnsupportedError, match="cannot be exported"):
        srcdiff.export(srcdiff.grad(f), X)


def test_assumptions_need_an_example():
    with pytest.raises(srcdiff.UnsupportedError, match="cannot be exported"):
        srcdiff.export(srcdiff.grad(scaled))
