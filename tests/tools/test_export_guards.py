"""What makes a derivative compile again, or raise, makes its exported module raise."""

import importlib
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import interpolate, sparse, stats

import srcdiff
from support.exports import exported, ruff_findings

THREE, FOUR = np.arange(1.0, 4.0), np.arange(1.0, 5.0)
OFFSET = THREE
ACTIVATION = np.tanh
PRECISION = np.float64
LAYERS = [np.sin, np.tanh]
OPTIONS = {"other": 1.0}
MODULE = sys.modules[__name__]


def softsign(x):
    return x / (1 + np.abs(x))


def cube(x):
    return x**3


OWN_ACTIVATION = softsign
MODEL = SimpleNamespace(activation=softsign, dtype=np.dtype(float), scaled=partial(np.multiply, 2))


def total(x, y):
    return np.sum(x + y)


@pytest.mark.parametrize(
    ("df", "example", "call", "message"),
    [
        (srcdiff.grad(total), (THREE, THREE), (THREE, FOUR), "axis 0 of `x` and axis 0 of `y`"),
        (srcdiff.tangent(total), (THREE,) * 3, (THREE, FOUR, THREE), "`y`"),
        (srcdiff.hessian(total), (THREE, THREE), (THREE, FOUR), "`y`"),
        (
            srcdiff.grad(lambda p: total(p["x"], p["rest"][0])),
            ({"x": THREE, "rest": (THREE,)},),
            ({"x": THREE, "rest": (FOUR,)},),
            r"`p\[.rest.\]\[0\]`",
        ),
        (
            srcdiff.grad(lambda s, a, b: s + np.sum(a @ b)),
            (1.0, np.eye(3), THREE),
            (1.0, np.eye(3), FOUR),
            "axis 1 of `a` and axis 0 of `b`",
        ),
        (srcdiff.grad(lambda x: total(x, OFFSET)), (THREE,), (FOUR,), "OFFSET"),
        (srcdiff.grad(partial(total, y=np.ones(3))), (THREE,), (FOUR,), "axis 0 of `x`"),
    ],
)
def test_lengths_that_only_dead_code_compares(df, example, call, message, tmp_path):
    made = exported(df, *example)
    np.testing.assert_equal(made(*example), df(*example))
    with pytest.raises(ValueError, match=r"broadcast|mismatch"):
        df(*call)
    with pytest.raises(ValueError, match=message):
        made(*call)
    (tmp_path / "derivative.py").write_text(srcdiff.export(df, *example), encoding="utf-8")
    assert ruff_findings(tmp_path) == ""


def test_lengths_may_change_together():
    made = exported(srcdiff.grad(total), THREE, THREE)
    np.testing.assert_array_equal(made(FOUR, FOUR), np.ones(4))


@pytest.mark.parametrize(
    ("f", "owner", "key", "new"),
    [
        (lambda x: ACTIVATION(x), vars(MODULE), "ACTIVATION", np.sin),
        (lambda x: OWN_ACTIVATION(x), vars(MODULE), "OWN_ACTIVATION", cube),
        (lambda x: x * np.ones(3, PRECISION), vars(MODULE), "PRECISION", np.float32),
        (lambda x: MODEL.activation(x), vars(MODEL), "activation", cube),
        (lambda x: x * np.ones(3, MODEL.dtype), vars(MODEL), "dtype", np.dtype("f4")),
        (lambda x: MODEL.scaled(x), vars(MODEL), "scaled", partial(np.add, 2)),
        (lambda x: LAYERS[1](x), vars(MODULE), "LAYERS", [np.sin, np.cos]),
        (lambda x: x * OPTIONS.get("gain", 1.0), OPTIONS, "gain", 2.0),
        (lambda x: x * getattr(MODEL, "gain", 1.0), vars(MODEL), "gain", 2.0),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_a_global_chooses(f, owner, key, new, monkeypatch):
    df = srcdiff.grad(lambda x: np.sum(f(x)))
    made = exported(df, THREE)
    np.testing.assert_array_equal(made(THREE), df(THREE))
    monkeypatch.setitem(owner, key, new)
    with pytest.raises(TypeError, match=f"was made for calls in which `.*({key}|MODEL|OPTIONS)"):
        made(THREE)


def test_a_key_that_the_function_adds_itself(monkeypatch):
    def f(x):
        if "gain" not in OPTIONS:
            OPTIONS["gain"] = 2.0
        return x * OPTIONS["gain"]

    monkeypatch.setattr(MODULE, "OPTIONS", {"other": 1.0})
    made = exported(srcdiff.grad(f), 1.0)
    assert made(1.0) == made(1.0) == 2.0


def test_a_function_under_another_name_does_not_import_its_module(monkeypatch):
    df = srcdiff.grad(partial(lambda x, f: ACTIVATION(x) + OWN_ACTIVATION(x) + f(x), f=cube))
    text = srcdiff.export(df, 0.0)
    monkeypatch.setitem(sys.modules, __name__, None)
    exec(text, namespace := {})
    assert namespace[df.__name__](0.0) == 2.0


@pytest.mark.parametrize(
    ("f", "example", "alike", "other"),
    [
        (
            lambda x, law: np.sum(law.logpdf(x)),
            stats.norm(0.0, 2.0),
            stats.norm(1.0, 3.0),
            stats.laplace(0.0, 2.0),
        ),
        (
            lambda x, a: np.sum(a @ x),
            sparse.csr_array(np.eye(3)),
            sparse.csr_array(np.tri(3)),
            sparse.csr_array(1j * np.eye(3)),
        ),
        (
            lambda x, curve: np.sum(curve(x)),
            interpolate.CubicSpline(FOUR, FOUR**2),
            interpolate.CubicSpline(FOUR, FOUR**3),
            interpolate.CubicSpline(FOUR, np.outer(FOUR, THREE)),
        ),
    ],
    ids=["distribution", "sparse", "spline"],
)
def test_another_kind_of_a_librarys_object(f, example, alike, other):
    made = exported(df := srcdiff.grad(f), THREE, example)
    np.testing.assert_array_equal(made(THREE, alike), df(THREE, alike))
    with pytest.raises(TypeError, match=r"was made for calls in which `\w+` has type"):
        made(THREE, other)


def test_a_librarys_object_that_holds_a_written_array(tmp_path):
    def f(x, buffer, law):
        buffer[:] = x
        return np.sum(law.logpdf(THREE) * buffer)

    df, buffer = srcdiff.grad(f), np.zeros(3)
    apart = THREE, buffer, stats.norm(np.zeros(3))
    made = exported(df, *apart)
    np.testing.assert_array_equal(made(*apart), df(*apart))
    with pytest.raises(TypeError, match="`buffer` is held by no library's object"):
        made(THREE, buffer, stats.norm(buffer))
    (tmp_path / "derivative.py").write_text(srcdiff.export(df, *apart), encoding="utf-8")
    assert ruff_findings(tmp_path) == ""


def test_checkpoints():
    block = srcdiff.checkpoint(cube)
    df = srcdiff.grad(lambda x: block(x) + srcdiff.checkpoint(cube)(x))
    assert exported(df, 1.0)(1.0) == 6.0


def test_an_example_that_the_derivative_refuses(capsys):
    def f(x):
        return np.frombuffer(x * THREE)[0] if x > 0 else x * x

    def loud(x):
        print("ran")
        return f(x)

    with pytest.raises(srcdiff.ReverseNotImplementedError, match=r"adjoint\(np\.frombuffer\)"):
        srcdiff.export(srcdiff.grad(f), 1.0)
    made = exported(srcdiff.grad(f), -1.0)
    assert made(-2.0) == -4.0
    with pytest.raises(NotImplementedError, match=r"adjoint\(np\.frombuffer\)"):
        made(1.0)
    srcdiff.export(srcdiff.grad(loud), 1.0)
    assert not capsys.readouterr().out


def test_a_method_of_a_ufunc_as_an_argument():
    """Each mention of `np.add.reduce` is a new object, so identity cannot tell it."""
    df = srcdiff.grad(lambda x, reduction: reduction(x * x))
    made = exported(df, THREE, np.add.reduce)
    np.testing.assert_array_equal(made(THREE, np.add.reduce), 2 * THREE)
    with pytest.raises(TypeError, match="`reduction`"):
        made(THREE, np.multiply.reduce)


FACTORIES = """
import math
def waving(c):
    return lambda u: math.sin(c * u)
def square(c):
    return lambda u: c * u * u
def either(c):
    if c > 2:
        return lambda u: math.sin(c * u)
    return lambda u: c * u * u
BY_NAME = [(waving if k % 2 else square)(k / 10) for k in range(40)]
BY_LINE = [either(k / 10) for k in range(40)]
def total(x, terms):
    return sum(term(x) for term in terms)
"""


def test_closures_are_told_apart_after_their_file_gains_a_line(tmp_path, monkeypatch):
    (tmp_path / "factories.py").write_text(FACTORIES, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("factories")
    monkeypatch.setitem(sys.modules, "factories", module)
    df = srcdiff.grad(module.total)
    texts = {key: srcdiff.export(df, 0.3, vars(module)[key]) for key in ("BY_NAME", "BY_LINE")}

    def run(key):
        namespace = {}
        exec(texts[key], namespace)
        return namespace["grad_total"](0.3, vars(module)[key])

    expected = {key: df(0.3, vars(module)[key]) for key in texts}
    assert {key: run(key) for key in texts} == expected
    exec("\n" + FACTORIES, vars(module))
    assert run("BY_NAME") == expected["BY_NAME"]
    with pytest.raises(TypeError, match="is defined where it was"):
        run("BY_LINE")
