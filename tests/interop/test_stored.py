"""What users have stored still loads and is still right, and new pickles name nothing internal.

In `stored`, `format_1` has what srcdiff 0.1.0 wrote, and `format_2` what `picklable.py` did, both
under CPython 3.11. Never write them again to make a test pass.
"""

import pickle
import pickletools
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import srcdiff

STORED = Path(__file__).parent / "stored"
with pytest.MonkeyPatch.context() as patch:
    # The pickles name the modules in that folder, which stay loaded.
    patch.syspath_prepend(STORED)
    import models
    import picklable

X, V = np.array([1.0, 2.0]), np.array([0.5, -1.0])
WAVES = np.array([[np.cos(1) + np.sin(1), 0], [np.sin(2), np.cos(2)]])
SIN_SIN = np.cos(np.sin(0.5)) * np.cos(0.5)
#: Two steps of x + x**2 / 10, from 1.
GROWTH = 1.2 * 1.22

FORMAT_1 = {
    "grad.pickle": ((X,), 3 * X**2),
    "tangent.pickle": ((X, V), WAVES @ V),
    "jacobian.pickle": ((X,), WAVES),
    "hessian.pickle": ((X,), np.diag(6 * X)),
    "hvp.pickle": ((X, V), 6 * X * V),
    "jit.pickle": ((1.0, 2), GROWTH),
    "with_registry.pickle": ((1.2,), 3.0),
    "checkpoint.pickle": ((0.5,), SIN_SIN),
    "decorated.pickle": ((2.0,), 32.0),
    "traced.pickle": ((X,), 3 * X**2),
    "ode_jac.pickle": ((0.0, X), np.diag(-2 * X)),
    "curve_fit_jac.pickle": ((X, 1.0, 0.0), [[1, 1], [2, 1]]),
    "lambda.cloudpickle": ((X,), 5 * X),
    "second_order.cloudpickle": ((2.0,), 48.0),
    "own_rule.cloudpickle": ((1.0,), 8.0),
    "checkpoint.cloudpickle": ((0.5,), SIN_SIN),
    "stop_gradient.cloudpickle": ((3.0,), 3.0),
}
EXPORTS = {
    "exported_grad": ("grad_growth", (1.0, 2), GROWTH),
    "exported_jacobian": ("jacobian_waves", (X,), WAVES),
    "exported_hvp": ("hvp_cubic", (X, V), 6 * X * V),
}


def load(version, name):
    if name.endswith(".cloudpickle") and sys.version_info[:2] != (3, 11):
        pytest.skip("cloudpickle stores bytecode, which only the same Python can run")
    return pickle.loads((STORED / f"format_{version}" / name).read_bytes())


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * ("jit" in name)) for name in FORMAT_1]
)
def test_format_1(name):
    args, expected = FORMAT_1[name]
    assert_allclose(load(1, name)(*args), expected)


def test_format_1_with_aux():
    (value, aux), (dx, dscale) = load(1, "has_aux.pickle")(X, 2.0)
    assert (value, aux, dscale) == (10.0, {"largest": 2.0}, 5.0)
    assert_allclose(dx, 4 * X)


def test_format_1_registry():
    assert srcdiff.grad(models.quantised, rules=load(1, "bare_registry.pickle"))(1.2) == 3.0


@pytest.mark.parametrize("name", EXPORTS)
def test_export_runs_without_srcdiff(name, monkeypatch):
    function, args, expected = EXPORTS[name]
    monkeypatch.setitem(sys.modules, "srcdiff", None)
    module = runpy.run_path(str(STORED / "format_1" / f"{name}.py"))
    assert_allclose(module[function](*args), expected)


@pytest.mark.parametrize("name", picklable.SAMPLES)
def test_format_2(name):
    _, ask, expected = picklable.SAMPLES[name]
    np.testing.assert_equal(ask(load(2, name)), expected)


def modules_named(data):
    words = (word for _, word, _ in pickletools.genops(data) if type(word) is str)
    return {word for word in words if word.startswith("srcdiff.")}


@pytest.mark.parametrize("name", picklable.SAMPLES)
def test_new_pickles_name_only_the_entry_point_and_public_modules(name):
    _, ask, expected = picklable.SAMPLES[name]
    data = picklable.dumped(name)
    allowed = {"srcdiff.driver.pickling"}
    # The closure that `flatten` gives names the class of an error.
    assert modules_named(data) <= allowed | ({"srcdiff.errors"} if "unflatten" in name else set())
    assert b"state_matrix" not in data and b"parameter_columns" not in data
    np.testing.assert_equal(ask(pickle.loads(data)), expected)


@pytest.mark.parametrize("name", srcdiff.__all__)
def test_public_names_pickle_as_themselves(name):
    value = getattr(srcdiff, name)
    data = pickle.dumps(value)
    assert pickle.loads(data) is value
    assert modules_named(data) <= {"srcdiff.driver.pickling", "srcdiff.errors"}
