"""The transforms' own contract: arguments, results, options and higher orders."""

import inspect
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

import srcdiff
from srcdiff.runtime import trees


def logistic(r, x, steps=3):
    for _ in range(steps):
        x = r * x * (1 - x)
    return x


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def rosenbrock_hessian(x):
    diagonal = np.zeros(len(x))
    diagonal[:-1] += 1200 * x[:-1] ** 2 - 400 * x[1:] + 2
    diagonal[1:] += 200
    return np.diag(diagonal) + np.diag(-400 * x[:-1], 1) + np.diag(-400 * x[:-1], -1)


X = np.array([0.5, -1.0, 2.0])
MATRIX = np.arange(6.0).reshape(2, 3)
each_mode = pytest.mark.parametrize("mode", ["auto", "forward", "reverse"])


def test_wrt_by_position_name_and_tuple():
    by_position = srcdiff.grad(logistic, 1)(2.5, 0.3)
    assert srcdiff.grad(logistic, "x")(2.5, 0.3) == by_position
    assert srcdiff.grad(logistic, "x")(x=0.3, r=2.5) == by_position
    assert srcdiff.grad(logistic, ("x",))(2.5, 0.3) == (by_position,)


def test_decorator_with_keywords_binds_as_a_method():
    class Spring:
        stiffness = 3.0

        @srcdiff.grad(wrt="x")
        def force(self, x):
            return -0.5 * self.stiffness * x * x

    assert Spring().force(2.0) == -6.0
    assert "def grad_force" in srcdiff.source(Spring().force, 2.0)


def test_name_docstring_and_signature():
    pushed = srcdiff.tangent(logistic, "x")
    assert pushed.__name__ == "tangent_logistic"
    assert "logistic" in pushed.__doc__
    assert list(inspect.signature(pushed).parameters) == ["r", "x", "steps", "dx"]
    assert list(inspect.signature(srcdiff.hvp(logistic)).parameters) == ["r", "dr", "x", "steps"]


def test_aux_is_passed_through():
    def loss(x):
        return np.sum(x * x), {"largest": x.max(), "note": "fine"}

    (value, aux), gradient = srcdiff.value_and_grad(loss, has_aux=True)(X)
    assert (value, aux) == loss(X)
    assert_allclose(gradient, 2 * X)


def test_pullback_runs_again_after_the_caller_changes_everything():
    def smooth(x):
        y = x.copy()
        for i in range(1, len(y)):
            y[i] *= y[i - 1]
        return y

    x = X.copy()
    value, pullback = srcdiff.vjp(smooth)(x)
    x[:], value[:] = 0, 0
    for _ in range(2):
        assert_allclose(pullback(np.array([0.0, 0.0, 1.0])), [-2.0, 1.0, -0.5])


def test_whole_numbers_are_taken_as_floats():
    assert srcdiff.grad(lambda x: x / 2)(3) == 0.5
    assert_allclose(srcdiff.grad(lambda x: np.sum(x * x))(np.arange(3)), [0, 2, 4])
    assert srcdiff.grad(lambda x: x[0] * x[1])([2, 3]) == [3.0, 2.0]


@each_mode
def test_jacobian_shape(mode):
    found = srcdiff.jacobian(lambda x: np.tanh(MATRIX * x), mode=mode)(X)
    assert_allclose(found, (MATRIX / np.cosh(MATRIX * X) ** 2)[..., None] * np.eye(3))


@each_mode
def test_jacobian_of_nested_values(mode):
    @dataclass
    class Line:
        slope: np.ndarray
        name: str

    def predict(line, x):
        return {"y": line.slope * x, "count": 3}

    found = srcdiff.jacobian(predict, (0, 1), mode)(Line(X, "fit"), 2.0)
    assert found["count"] is None and found["y"][0].name is None
    assert_allclose(found["y"][0].slope, 2 * np.eye(3))
    assert_allclose(found["y"][1], X)


@each_mode
def test_jacobian_with_one_complex_side(mode):
    assert_allclose(
        srcdiff.jacobian(lambda x: np.exp(1j * x), mode=mode)(X), np.diag(1j * np.exp(1j * X))
    )
    assert_allclose(
        srcdiff.jacobian(lambda z: np.abs(z) ** 2, mode=mode)(X + 1j), np.diag(2 * (X + 1j))
    )


@each_mode
def test_jacobian_draws_once(mode):
    found = srcdiff.jacobian(lambda x, rng: x * rng.normal(), mode=mode)(
        X, np.random.default_rng(0)
    )
    assert_allclose(found, np.random.default_rng(0).normal() * np.eye(3))


def test_hessian_and_its_product():
    assert_allclose(srcdiff.hessian(rosenbrock)(X), rosenbrock_hessian(X))
    assert_allclose(srcdiff.hvp(rosenbrock)(X, X[::-1]), rosenbrock_hessian(X) @ X[::-1])


def test_each_vector_follows_its_argument():
    product = srcdiff.hvp(lambda a, k, b: k * a * a * b, wrt=(2, 0))
    assert product(2.0, 1.0, 10.0, 3.0, 0.5) == (40.0, 80.0)


def test_jacobian_can_be_differentiated():
    third = srcdiff.jacobian(srcdiff.hessian(lambda x: np.sum(x**4)))(X[:2])
    assert_allclose([third[0, 0, 0], third[1, 1, 1], third[0, 1, 1]], [12.0, -24.0, 0.0])


def test_fifth_derivative_in_mixed_modes():
    derivative = np.sin
    for order in range(5):
        derivative = srcdiff.jacobian(derivative) if order == 4 else srcdiff.grad(derivative)
    assert derivative(0.3) == pytest.approx(np.cos(0.3))


def test_perturbations_do_not_mix():
    def outer(x):
        return x * srcdiff.grad(lambda y: x + y)(1.0) + srcdiff.grad(lambda y: x * y * y)(x)

    assert srcdiff.grad(outer)(3.0) == 13.0
    assert srcdiff.tangent(outer)(3.0, 1.0) == 13.0


def test_general_version_runs_on_any_shape():
    def total(w, x):
        return np.sum(np.sin(w * x))

    scope = {"np": np, "unbroadcast": srcdiff.unbroadcast, **vars(trees)}
    exec(srcdiff.source(srcdiff.grad(total)), scope)
    for w in (X, 0.5):
        assert_allclose(scope["grad_total"](w, MATRIX), srcdiff.grad(total)(w, MATRIX))


def test_general_version_of_a_dict_asks_for_an_example():
    with pytest.raises(srcdiff.ArgumentError, match="example"):
        srcdiff.source(srcdiff.grad(lambda p: p["w"] ** 2))


def test_verbose_prints_the_source(capsys):
    derivative = srcdiff.grad(logistic, verbose=True)
    derivative(2.5, 0.3)
    assert capsys.readouterr().out.strip() == srcdiff.source(derivative, 2.5, 0.3).strip()


def test_every_public_name_imports_by_itself():
    """Names load on first use, so none may rely on another having been imported."""
    script = "import sys, srcdiff; assert 'srcdiff.api' not in sys.modules; "
    script += "[getattr(srcdiff, name) for name in reversed(dir(srcdiff))]"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_name_that_comes_to_hide_another(monkeypatch):
    class Model:
        def scaled(self, x):
            return 2 * x

    def f(x, model):
        return model.scaled(abs(x)) * getattr(Model, "factor", 1)

    gradient, model = srcdiff.grad(f), Model()
    assert gradient(3.0, model) == 2
    model.scaled = lambda x: 5 * x
    assert gradient(3.0, model) == 5
    Model.factor = 10
    assert gradient(3.0, model) == 50
    monkeypatch.setitem(globals(), "abs", lambda x: x * x)
    assert gradient(3.0, model) == 300
