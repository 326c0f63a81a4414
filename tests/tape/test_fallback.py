"""Under `engine="auto"`, the tape takes what the compiler refuses, and SciPy's own source."""

import importlib
import inspect
import re
import sys
import warnings

import numpy as np
import pytest
from scipy import interpolate, optimize, signal, stats

import srcdiff
from srcdiff.rules import libraries
from srcdiff.specialize.calls import sizes

X = np.array([0.3, 1.2, 0.7, 2.0, 1.1, 0.4, 0.9, 1.6])


def taped_calls(derivative, *args):
    """The result, and the names of the calls that warned."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = derivative(*args)
    return result, [str(each.message).split("`")[1] for each in caught]


def rescaled(x):
    def scaled(k=1.0):
        return k

    scaled.__defaults__ = (x * x,)
    return scaled()


def test_only_the_smallest_call_is_taped_and_effects_happen_once():
    log = []

    def loss(x):
        log.append("ran")
        return 3 * rescaled(x) if x > 0 else x

    assert taped_calls(srcdiff.grad(loss), 2.0) == (12.0, ["rescaled"])
    assert log == ["ran"]
    assert taped_calls(srcdiff.grad(srcdiff.grad(loss)), 2.0)[0] == 6.0


@pytest.mark.parametrize("transform", [srcdiff.grad, srcdiff.tangent])
def test_a_refusal_costs_nothing_until_it_is_reached(transform):
    def loss(x):
        return rescaled(x) if x > 0 else 5 * x

    derivative, seed = transform(loss), (1.0,) * (transform is srcdiff.tangent)
    assert taped_calls(derivative, -1.0, *seed) == (5.0, [])
    assert "taped" not in inspect.getsource(derivative)
    assert taped_calls(derivative, 2.0, *seed)[0] == 4.0
    assert derivative(-1.0, *seed) == 5.0


def test_a_statement_that_stops_half_way_is_taped():
    def bump(y):
        y[0] *= 2.0
        return 1

    def loss(x):
        y = x.copy()
        try:
            y[1] = bump(y) / (len(x) - 8)
        except ZeroDivisionError:
            y[1] = 0.0
        return np.sum(y)

    gradient, names = taped_calls(srcdiff.grad(loss), X)
    assert (list(gradient), names) == ([2, 0, 1, 1, 1, 1, 1, 1], ["loss"])


def test_a_path_that_the_example_never_takes_does_not_stop_an_export():
    def loss(x):
        return stats.skew(x) if x[0] < 0 else np.sum(x * x)

    module = {}
    exec(srcdiff.export(srcdiff.grad(loss), X), module)
    np.testing.assert_allclose(module["grad_loss"](X), 2 * X)


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Makes a module among the installed ones."""

    def make(text):
        (folder := tmp_path / "site-packages").mkdir()
        (folder / "published.py").write_text(text)
        monkeypatch.syspath_prepend(folder)
        return importlib.import_module("published")

    yield make
    del sys.modules["published"]


def test_a_callee_that_is_too_large_is_taped(package, monkeypatch):
    monkeypatch.setattr(sizes, "LARGEST_INSTALLED", 20)
    published = package("def long(x):\n" + "    x = x + 1.0\n" * 30 + "    return x * x\n")

    def loss(x):
        return 2 * published.long(x)

    assert taped_calls(srcdiff.grad(loss), 1.0) == (124.0, ["long"])
    assert srcdiff.grad(loss, engine="source")(1.0) == 124.0


@pytest.mark.parametrize("engine", ["auto", "source", "tape"])
def test_an_error_in_a_package_shows_the_calls_from_the_users_line(package, engine):
    published = package(
        "import numpy as np\n"
        "def inner(x):\n    return np.frombuffer(x)\n"
        "def outer(x):\n    return inner(2 * x)\n"
    )

    def loss(x):
        return np.sum(published.outer(x))

    with pytest.raises(srcdiff.ReverseNotImplementedError) as caught:
        srcdiff.grad(loss, engine=engine)(X)
    links = re.findall(r'File "(.*)", line \d+, in (\w+)', str(caught.value))
    assert links == [(__file__, "loss"), *((published.__file__, f) for f in ("outer", "inner"))]


def test_advice_names_what_can_be_imported():
    with pytest.raises(srcdiff.SrcdiffError, match=r"adjoint\(scipy\.signal\.medfilt\)"):
        srcdiff.grad(lambda x: np.sum(signal.medfilt(x)), engine="source")(X)


FOLLOWED = {
    "rosen": optimize.rosen,
    "moments": lambda x: stats.kurtosis(x) + stats.iqr(x) + stats.hmean(x),
    "welch": lambda x: signal.welch(x, nperseg=4)[1][1],
    "butter": lambda x: np.sum(signal.lfilter(*signal.butter(3, x[0]), X)),
    "object": lambda x: interpolate.BarycentricInterpolator(np.arange(8.0), x)(2.5)[()],
}


@pytest.mark.filterwarnings("ignore::srcdiff.TapeFallbackWarning")
@pytest.mark.parametrize("name", FOLLOWED)
def test_scipys_source_is_followed(name):
    assert srcdiff.check_grad(FOLLOWED[name], X)


def test_a_statistic_that_is_only_printed_is_not_taped(capsys):
    def loss(x):
        print(stats.skew(x))
        return np.sum(x)

    assert taped_calls(srcdiff.grad(loss), X)[1] == []


@pytest.mark.filterwarnings("ignore::srcdiff.TapeFallbackWarning")
def test_an_object_that_compiled_code_fills_is_refused():
    def loss(x):
        return interpolate.RBFInterpolator(X[:, None], x)(np.ones((1, 1)))[0]

    with pytest.raises(srcdiff.SrcdiffError):
        srcdiff.grad(loss)(X)


def test_no_solver_is_followed():
    solvers = optimize.newton, optimize.fixed_point, optimize.golden, optimize.minimize
    assert not any(map(libraries.may_follow, solvers))
