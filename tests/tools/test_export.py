"""Exported modules: right, independent of srcdiff, tidy, and strict about their arguments."""

import ast
import math
import subprocess
import sys
import textwrap
from collections import namedtuple
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import srcdiff
from support.collect import all_cases
from support.exports import exported, imports_of, ruff_findings

X = np.array([0.5, 1.0, 2.0])
WEIGHTS = np.array([1.0, 2.0, 3.0])
DAMPING = None
LATEST = 0.0
Pair = namedtuple("Pair", "a b")


@dataclass
class Spring:
    stiffness: float
    rest: np.ndarray

    def energy(self, x):
        return self.stiffness * np.sum((x - self.rest) ** 2)


SPRING = Spring(2.0, np.ones(3))


def assert_same(got, expected):
    assert type(got) is type(expected)
    np.testing.assert_array_equal(srcdiff.flatten(got)[0], srcdiff.flatten(expected)[0])


def recurrence(x, rate=0.5, *, steps=3):
    for _ in range(steps):
        x = np.sin(x) * rate + x[::-1]
    return np.sum(x**2)


def test_runs_in_a_process_that_cannot_import_srcdiff(tmp_path):
    df = srcdiff.grad(recurrence)
    (tmp_path / "derivative.py").write_text(srcdiff.export(df, X), encoding="utf-8")
    program = f"""
        import sys
        sys.modules["srcdiff"] = None
        import numpy as np
        from derivative import grad_recurrence
        print(grad_recurrence(np.array({X.tolist()})).tolist())
    """
    command = [sys.executable, "-c", textwrap.dedent(program)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert ast.literal_eval(done.stdout) == df(X).tolist()
    assert ruff_findings(tmp_path) == ""


@pytest.mark.parametrize(
    ("df", "args"),
    [
        (srcdiff.value_and_grad(recurrence, wrt=(0, 1)), (X, 0.25)),
        (srcdiff.grad(recurrence, wrt="rate"), (X,)),
        (srcdiff.tangent(recurrence), (X, WEIGHTS)),
        (srcdiff.value_and_tangent(recurrence, wrt=(1, 0)), (X, 0.25, 1.0, WEIGHTS)),
        (srcdiff.tangent(srcdiff.grad(recurrence)), (X, WEIGHTS)),
        (srcdiff.hvp(recurrence), (X, WEIGHTS, 0.25)),
        (srcdiff.hessian(recurrence), (X,)),
        (srcdiff.jacobian(lambda x: np.sin(x) * x[0]), (X,)),
        (srcdiff.jacobian(lambda x, y: x * y, wrt=(0, 1), mode="forward"), (X, 2)),
        (srcdiff.grad(srcdiff.grad(lambda x: x**3 * WEIGHTS[1])), (2,)),
        (srcdiff.grad(SPRING.energy), (X,)),
        (srcdiff.grad(Spring.energy), (SPRING, X)),
        (srcdiff.grad(lambda p: p.a * p.b["k"][0]), (Pair(2.0, {"k": [3.0, 4.0], "n": 1}),)),
        (srcdiff.grad(lambda x, f: np.sum(f(x))), (X, np.sin)),
        (srcdiff.grad(lambda x, f: f(x)), (X, recurrence)),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_agrees_with_the_derivative(df, args, tmp_path):
    assert_same(exported(df, *args)(*args), df(*args))
    (tmp_path / "derivative.py").write_text(srcdiff.export(df, *args), encoding="utf-8")
    assert ruff_findings(tmp_path) == ""


def test_pullback_can_be_called_twice():
    _, pullback = exported(srcdiff.vjp(recurrence), X)(X)
    assert_same(pullback(1.0), srcdiff.grad(recurrence)(X))
    assert_same(pullback(1.0), srcdiff.grad(recurrence)(X))


def test_general_version_takes_any_shape():
    def f(x, scale=2.0):
        return np.sum(np.sin(x) * scale)

    df = exported(srcdiff.grad(f))
    for x in (0.5, 1, X, X[:1], np.outer(X, X)):
        np.testing.assert_allclose(df(x), 2 * np.cos(x))
    np.testing.assert_allclose(df(X, 3.0), 3 * np.cos(X))
    with pytest.raises(TypeError, match="`x` is a float or an array of float64"):
        df(X.astype(np.float32))


def test_keywords_keep_their_names_and_defaults():
    df = exported(srcdiff.grad(recurrence), X, steps=5)
    assert_same(df(X, steps=2), srcdiff.grad(recurrence)(X, steps=2))
    assert_same(df(X), srcdiff.grad(recurrence)(X))
    with pytest.raises(TypeError):
        df(X, 0.25)


def test_names_that_the_module_also_needs():
    def f(type, check_kinds, *, np=2.0, len=3.0):
        return math.sin(type.sum() * check_kinds) * np * len * type.size

    df = srcdiff.grad(f)
    assert_same(exported(df, X, 2.0, np=1.0, len=2.0)(X, 0.5, len=4.0), df(X, 0.5, len=4.0))


@pytest.mark.parametrize(
    "x", [X.astype(np.float32), X[:, None], X[:1], X.tolist(), 1.0, X + 0j, np.ma.array(X), None]
)
def test_rejects_another_kind_of_array(x):
    with pytest.raises(TypeError, match="`x` is a 1-D array of float64"):
        exported(srcdiff.grad(recurrence), X)(x)


def test_rejects_another_structure():
    def f(p):
        return sum(np.sum(layer["w"] ** 2) for layer in p)

    df = exported(srcdiff.grad(f), [{"w": X}])
    for other in ([{"w": X, "b": X}], [{"w": 1.0}], ({"w": X},)):
        with pytest.raises(TypeError, match="was made for"):
            df(other)


def test_rejects_another_function_or_a_key_that_was_absent():
    def f(x, activation, options):
        return activation(x) * options.get("gain", 1.0)

    df = exported(srcdiff.grad(f), 1.0, np.sin, {})
    assert df(0.0, np.sin, {}) == 1.0
    for args in ((np.cos, {}), (np.sin, {"gain": X})):
        with pytest.raises(TypeError, match="was made for"):
            df(0.0, *args)


def test_leaves_arguments_alone_and_rejects_overlap():
    def f(a, b):
        a *= b
        return np.sum(a * b)

    df, a = exported(srcdiff.grad(f), X, WEIGHTS), X.copy()
    np.testing.assert_array_equal(df(a, WEIGHTS), WEIGHTS**2)
    np.testing.assert_array_equal(a, X)
    with pytest.raises(TypeError, match="shares no memory"):
        df(a, a)


def test_reads_and_checks_globals_at_each_call(monkeypatch):
    def f(x):
        return np.sum(WEIGHTS * x) if DAMPING is None else np.sum(DAMPING * x)

    df, module = exported(srcdiff.grad(f), X), sys.modules[__name__]
    monkeypatch.setattr(module, "WEIGHTS", X)
    np.testing.assert_array_equal(df(X), X)
    monkeypatch.setattr(module, "DAMPING", 0.5)
    with pytest.raises(TypeError, match="DAMPING` is None"):
        df(X)


def test_a_global_may_take_the_kind_that_the_function_gives_it(monkeypatch):
    def f(x):
        global LATEST
        LATEST = np.sum(x * x)
        return LATEST * 2

    monkeypatch.setattr(sys.modules[__name__], "LATEST", 0.0)
    df = exported(srcdiff.grad(f), X)
    for _ in range(2):
        np.testing.assert_array_equal(df(X), 4 * X)
    assert LATEST == 5.25


@pytest.mark.parametrize(
    "data",
    [
        np.linspace(-1, 1, 60).reshape(20, 3) / 3,
        np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3) / 7),
        np.array([np.inf, -np.inf, np.nan]),
        np.zeros((0, 3)),
        np.array([True, False, True]),
        np.float32(0.1),
        -0.0,
    ],
)
def test_data_of_a_closure_is_written_out_exactly(data):
    held = np.copy(data) if isinstance(data, np.ndarray) else data
    df = srcdiff.grad(lambda x: np.sum(held * x))
    with np.errstate(invalid="ignore"):
        assert_same(exported(df, X)(X), df(X))


def test_awkward_text_stays_text():
    key = '"""\n\\ # noqa: \' {x} \u202e'

    def f(p):
        '''A """docstring""".'''
        return p[key] * p['"""\n'] ** 2  # noqa: RUF100

    f.__name__ = 'f"""\nimport os'
    p = {key: 2.0, '"""\n': 3.0}
    assert exported(srcdiff.grad(f), p)(p) == {key: 9.0, '"""\n': 12.0}


def test_holds_a_function_with_a_rule_whose_module_imports_srcdiff():
    table = np.array([2.0, 3.0, 4.0])

    def double(x):
        return x * table[0]

    def scale(x: "Unknown", by=table, *, times=1):  # noqa: F821
        return double(x) * by**times

    @srcdiff.adjoint(scale)
    def scale_adjoint(y, x):
        srcdiff.d[x] = scale(srcdiff.d[y])

    df = srcdiff.grad(lambda x: np.sum(scale(x) ** 2))
    assert imports_of(srcdiff.export(df, X)) <= {"numpy", "collections.abc"}.union(
        sys.stdlib_module_names
    )
    np.testing.assert_allclose(exported(df, X)(X), 8 * table**2 * X)


def test_a_copied_function_keeps_the_meaning_of_each_name():
    slope, bits = -3.0, 2

    def scale(x):
        match x:
            case float(WEIGHTS):
                rising = (lambda slope=slope: slope**2)() * WEIGHTS
                return rising * sum(bits for bits in [bits.bit_length()])

    @srcdiff.adjoint(scale)
    def scale_adjoint(y, x):
        srcdiff.d[x] = scale(1.0) * srcdiff.d[y]

    def signed(x):
        return slope**2 * x

    @srcdiff.adjoint(signed)
    def signed_adjoint(y, x):
        srcdiff.d[x] = 9 * srcdiff.d[y]

    assert exported(srcdiff.value_and_grad(lambda x: scale(x) + signed(x)), 1.0)(1.0) == (27, 27)


def power(x, n, finish=float):
    """Each call gets another function, so the recursion has no fixed types."""
    return power(x, n - 1, lambda y: x * finish(y)) if n else finish(1.0)


def test_refuses_a_call_that_is_bound_at_run_time():
    with pytest.raises(srcdiff.UnsupportedError, match=r"(?s)power\(x, n - 1.*bound at run time"):
        srcdiff.export(srcdiff.grad(power), 2.0, 3)


def test_refuses_an_object_that_cannot_be_imported():
    rng = np.random.default_rng(0)
    with pytest.raises(srcdiff.UnsupportedError, match="`rng` stands for an object"):
        srcdiff.export(srcdiff.grad(lambda x: x * rng.random()), 2.0)


@pytest.mark.filterwarnings("ignore::srcdiff.TapeFallbackWarning")
def test_refuses_a_callee_without_source_in_a_loop():
    square = eval("lambda y: y * y")

    def twice(x, n):
        for _ in range(n):
            x = square(x)
        return x

    with pytest.raises(srcdiff.UnsupportedError, match="cannot be exported"):
        srcdiff.export(srcdiff.grad(twice), 2.0, 2)


def test_an_attribute_whose_name_is_an_argument():
    def wall(x, side):
        return getattr(SimpleNamespace(left=x * x, right=3 * x), side)

    slope = srcdiff.grad(wall)
    assert (slope(2.0, "left"), slope(2.0, "right")) == (4.0, 3.0)
    assert exported(slope, 2.0, "left")(5.0, "left") == 10.0
    with pytest.raises(TypeError, match="side"):
        exported(slope, 2.0, "left")(5.0, "right")


def test_refuses_what_is_not_a_derivative():
    with pytest.raises(srcdiff.ArgumentError, match="not a derivative"):
        srcdiff.export(recurrence, X)


@pytest.mark.slow
def test_every_case_passes_ruff(tmp_path: Path):
    cases = all_cases()
    for case in cases:
        df = srcdiff.grad(case.function, wrt=case.wrt)
        try:
            text = srcdiff.export(df, *case.inputs[0](np.random.default_rng(0)))
        except srcdiff.InternalError:
            raise
        except srcdiff.SrcdiffError:
            continue
        (tmp_path / f"{case.name.replace('.', '_')}.py").write_text(text, encoding="utf-8")
    assert len(list(tmp_path.iterdir())) >= 0.85 * len(cases)
    assert ruff_findings(tmp_path) == ""
