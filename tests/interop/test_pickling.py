"""Derivatives go to other processes, with their source if the other side cannot import it."""

import copy
import multiprocessing
import os
import pickle
import pickletools
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cloudpickle
import numpy as np
import pytest

import srcdiff
from interop import models
from srcdiff.driver import pickling

W = np.array([0.5, -1.0, 2.0])
X, Y = models.shards()[0]
#: Made by the first release, from `grad(models.misfit, wrt="w", optimize=False)` and
#: `models.curvature`. Never regenerate them.
FORMAT_1 = (
    b"(csrcdiff.driver.pickling\nrestore\np0\n(I1\n(dp1\nVtransform\np2\nVsrcdiff:gra"
    b"d\np3\nsVfunction\np4\ncinterop.models\nmisfit\np5\nsVoptions\np6\n(dp7\nVwrt\np8\nV"
    b"w\np9\nsVhas_aux\np10\nI00\nsVoptimize\np11\nI00\nsstp12\nRp13\ng0\n(I1\n(dp14\nVname"
    b"\np15\nVinterop.models:curvature\np16\nstp17\nRp18\ntp19\n."
)


def travel(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize(
    ("transform", "extra"),
    [
        (srcdiff.grad, ()),
        (srcdiff.value_and_grad, ()),
        (srcdiff.tangent, (W,)),
        (srcdiff.value_and_tangent, (W,)),
        (srcdiff.jacobian, ()),
        (srcdiff.hessian, ()),
        (srcdiff.hvp, (W,)),
    ],
)
def test_each_transform(transform, extra):
    made = transform(partial(models.misfit, x=X, y=Y))
    expected = made(W, *extra)
    loaded = travel(made)
    assert loaded.__name__ == made.__name__
    np.testing.assert_equal(loaded(W, *extra), expected)


def test_options_travel():
    loaded = travel(srcdiff.vjp(models.misfit, wrt=("y", "w")))
    dy, dw = loaded(W, X, Y)[1](1.0)
    np.testing.assert_allclose(dy, 2 * (Y - X @ W))
    np.testing.assert_allclose(dw, models.misfit_gradient(W, X, Y))


def test_decorated_functions_and_methods():
    assert travel(models.curvature) is models.curvature
    assert travel(srcdiff.grad(models.curvature))(2.0) == 48.0
    assert travel(models.Spring(3.0).force)(2.0) == -6.0
    assert travel(srcdiff.grad(models.Spring(3.0).energy))(2.0) == 6.0


def test_deep_copy_has_its_own_object():
    spring = models.Spring(3.0)
    copied = copy.deepcopy(srcdiff.grad(spring.energy))
    spring.stiffness = 5.0
    assert copied(2.0) == 6.0


def test_fails_where_the_function_does():
    with pytest.raises((pickle.PicklingError, AttributeError), match="lambda"):
        pickle.dumps(srcdiff.grad(lambda x: x))


def test_holds_no_internals():
    made = srcdiff.grad(models.misfit)
    before = pickle.dumps(made)
    made(W, X, Y)
    assert pickle.dumps(made) == before
    words = {text for _, text, _ in pickletools.genops(before) if "srcdiff" in str(text)}
    assert words == {"srcdiff.driver.pickling", "srcdiff:grad"}


def test_format_1_still_opens():
    gradient, curvature = pickle.loads(FORMAT_1)
    np.testing.assert_allclose(gradient(W, X, Y), models.misfit_gradient(W, X, Y))
    assert curvature(2.0) == 48.0


def test_a_later_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pickling, "FORMAT", pickling.FORMAT + 1)
        later = pickle.dumps(srcdiff.grad(models.misfit))
    with pytest.raises(srcdiff.SrcdiffError, match="Upgrade"):
        pickle.loads(later)


def test_spawned_pool_sums_shards():
    shards, gradient = models.shards(), partial(srcdiff.grad(models.misfit), W)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        total = sum(pool.map(gradient, *zip(*shards, strict=True)))
    np.testing.assert_allclose(total, sum(models.misfit_gradient(W, *each) for each in shards))


SCRIPT = """\
import pickle, sys
import cloudpickle
import numpy as np
import srcdiff
from srcdiff import d

SCALE = 2.0


def helper(x):
    return SCALE * np.sin(x)


class Model:
    def __call__(self, x):
        return sum(helper(x) for _ in range(2))


def recursive(x, n=2):
    return x * recursive(x, n - 1) if n else (lambda: SCALE * x)()


def by_table(x):
    table = []
    for n in range(40):
        table.append(lambda y: SCALE * y)
    return table[-1](x)


def counting(x):
    global SCALE
    SCALE = SCALE + 1
    return SCALE * x


def applied(x, function):
    return function(x)


@srcdiff.grad
def decorated(x):
    return helper(x)


def rounded(x):
    return np.round(x)


@srcdiff.adjoint(rounded)
def _(y, x):
    d[x] = SCALE * d[y]


@srcdiff.non_differentiable
def _(x):
    return x


own = srcdiff.Registry()


@own.adjoint(np.floor)
def straight_through(y, x):
    d[x] = SCALE * d[y]


made = {}
for SCALE in (2.0, 3.0):
    derivatives = {
        "lambda": srcdiff.grad(lambda x: helper(x) + x, verbose=True),
        "object": srcdiff.grad(Model(), verbose=True),
        "recursive": srcdiff.grad(recursive),
        "table": srcdiff.grad(by_table),
        "counting": srcdiff.grad(counting),
        "argument": (srcdiff.grad(applied), helper, srcdiff.grad(helper)),
        "decorated": decorated,
        "registry": srcdiff.grad(lambda x: np.floor(x), rules=own),
        "rules": srcdiff.grad(lambda x: rounded(x) + _(x)),
    }
    for name, derivative in derivatives.items():
        made[name, SCALE] = cloudpickle.dumps(derivative)
sys.stdout.buffer.write(pickle.dumps(made))
"""


@pytest.fixture(scope="module")
def from_script(tmp_path_factory):
    """Pickles from a script whose file now holds other code."""
    script = tmp_path_factory.mktemp("script") / "fit.py"
    script.write_text(SCRIPT, encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": str(Path(srcdiff.__file__).parents[1])}
    output = subprocess.check_output([sys.executable, script], env=environment)
    script.write_text(SCRIPT.replace("np.sin", "np.cos"), encoding="utf-8")
    pickles = pickle.loads(output)
    return lambda name, scale: pickle.loads(pickles[name, scale])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("decorated", lambda scale: scale * np.cos(0.5)),
        ("recursive", lambda scale: 3 * scale * 0.25),
        ("table", lambda scale: scale),
        ("counting", lambda scale: scale + 1),
        ("rules", lambda scale: scale),
        ("registry", lambda scale: scale),
    ],
)
def test_each_copy_reads_its_own_globals(from_script, name, expected):
    for scale in (2.0, 3.0, 2.0):
        assert from_script(name, scale)(0.5) == pytest.approx(expected(scale))


def test_a_copy_passed_as_an_argument_reads_its_own_globals(from_script):
    for scale in (2.0, 3.0):
        derivative, helper, _ = from_script("argument", scale)
        assert derivative(0.5, helper) == pytest.approx(scale * np.cos(0.5))


@pytest.mark.parametrize(("name", "factor", "offset"), [("lambda", 1, 1), ("object", 2, 0)])
def test_copies_compile_once(from_script, capsys, name, factor, offset):
    for scale in (2.0, 3.0, 2.0):
        found = from_script(name, scale)(0.5)
        assert found == pytest.approx(factor * scale * np.cos(0.5) + offset)
    assert capsys.readouterr().out.count("def grad_") == 1


def test_source_travels_on(from_script):
    again = cloudpickle.dumps(from_script("decorated", 3.0))
    assert b"return SCALE * np.sin(x)" in again
    assert pickle.loads(again)(0.5) == pytest.approx(3 * np.cos(0.5))
