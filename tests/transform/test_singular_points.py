"""Zeros beside infinities, kinks and curvature, beyond the samples in `cases/singular.py`."""

import dataclasses
import math
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from scipy.spatial import distance

import srcdiff
from srcdiff import nn
from support.exports import exported

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

DATA = np.array([1.0, np.nan, 2.0])
SEEN = ~np.isnan(DATA)
X = np.array([0.5, 0.2, 0.1])
MASKED = np.array([-1.0, 0.0, -3.8])


def masked(x):
    return np.sum(((x - DATA) ** 2)[SEEN])


def by_tangents(f, x):
    seeds = np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([srcdiff.tangent(f)(x, seed) for seed in seeds], x.shape)


def differences(f, x, step=1e-6):
    steps = step * np.eye(x.size).reshape(-1, *x.shape)
    return np.array([(f(x + each) - f(x - each)) / (2 * step) for each in steps])


def diagonal_is_overwritten(p):
    squares = np.sum((p[:, None] - p[None]) ** 2, axis=-1)
    inverse = squares**-0.5
    np.fill_diagonal(inverse, 0.0)
    return inverse.sum()


def diagonal_is_left_out(p):
    squares = np.sum((p[:, None] - p[None]) ** 2, axis=-1)
    return np.sum((1 / np.sqrt(squares))[np.triu_indices(len(p), 1)])


def all_pairs_in_loops(p):
    total = 0.0
    for i in range(len(p)):
        for j in range(len(p)):
            total -= math.sqrt((p[i, 0] - p[j, 0]) ** 2 + (p[i, 1] - p[j, 1]) ** 2)
    return total


def rough_kernel(p):
    return np.sum(np.exp(-(np.abs(p[:, None, 0] - p[None, :, 0]) ** 0.5) / p[0, 1] ** 2))


def matern_kernel(p):
    r = distance.cdist(p / p[0, 1], p / p[0, 1])
    return np.sum((1 + r) * np.exp(-r))


def updated_in_a_loop(x):
    total = np.zeros(3)
    for _ in range(20):
        total -= np.log(x * DATA)
    return total[0] + total[2]


def in_a_list(x):
    terms = []
    for i in range(len(x)):
        terms.append((x[i] - DATA[i]) ** 2)
    return sum(term for term in terms if not math.isnan(term))


@dataclasses.dataclass
class Node:
    value: float
    rest: object


def in_linked_objects(x):
    def last(node):
        return node.value if node.rest is None else last(node.rest)

    chain = None
    for i in range(len(x)):
        chain = Node(np.sqrt(x[i] * DATA[i]), chain)
    return last(chain)


POINTS = np.array([[0.0, 0.5], [3.0, 4.0], [1.0, -1.0]])
ROWS = np.array([[1.0, 2.0, 0.5], [np.nan, 1.0, 0.0], [0.0, 3.0, 1.0]])
SMOOTH = {
    "overwritten": (diagonal_is_overwritten, POINTS),
    "left out": (diagonal_is_left_out, POINTS),
    "loops": (all_pairs_in_loops, POINTS),
    "rough": (rough_kernel, POINTS),
    "matern": (matern_kernel, POINTS),
    "updated": (updated_in_a_loop, X),
    "list": (in_a_list, X),
    "linked": (in_linked_objects, X),
    "rows of a norm": (lambda x: np.linalg.norm(ROWS * x, axis=1)[SEEN].sum(), X),
    "rows of a softmax": (lambda x: special.softmax(ROWS * x, axis=1)[SEEN, 0].sum(), X),
    "rows of a variance": (lambda x: np.nanmean(np.var(ROWS * x, axis=1)), X),
    "einsum": (lambda x: np.nansum(np.tanh(np.einsum("ij,j->i", ROWS, x))), X),
    "cumulative": (lambda x: np.cumsum(np.sin(x * DATA))[0] + x[2], X),
    "zero weight": (
        lambda x: np.arange(3.0) @ np.cbrt(x - 0.5),
        X,
    ),
    "zero row": (lambda x: np.sum(np.sqrt(np.tril(np.ones((3, 3)), -1) @ x)), X),
    "two zero factors": (lambda x: np.sum(np.cbrt(x[0] * (x[1] * np.arange(3.0)))), X),
    "squared logistic": (lambda x: np.sum(1 / (1 + np.exp(4000 * x)) ** 2 + x), X),
    "complex": (lambda x: np.sum(np.abs(np.exp(1j * x * DATA) + 1)[SEEN]), X),
    "over a zero dose": (lambda x: np.sum(1 / (1 + (x[0] / np.arange(3.0)) ** (1 + x[1]))), X),
    "zero temperature": (lambda x: np.sum(np.exp(-x[0] / (x[1] * np.arange(3.0)))), X),
    "negative power of zero": (lambda x: np.sum(1 / (1 + np.arange(3.0) ** -x[0])), X),
    "infinite edges": (lambda x: special.expit(np.array([-np.inf, 1, np.inf]) / x[0]) @ x, X),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_first_derivative(name):
    f, x = SMOOTH[name]
    want = differences(f, x).reshape(x.shape)
    assert np.isfinite(want).all()
    assert_allclose(srcdiff.grad(f)(x), want, rtol=1e-5, atol=1e-8)
    assert_allclose(by_tangents(f, x), want, rtol=1e-5, atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("name", SMOOTH)
def test_second_derivative(name):
    f, x = SMOOTH[name]
    want = differences(srcdiff.grad(f), x).reshape(x.shape * 2)
    assert_allclose(srcdiff.hessian(f)(x), want, rtol=1e-5, atol=1e-7)
    assert_allclose(srcdiff.jacobian(srcdiff.grad(f), mode="reverse")(x), want, 1e-5, 1e-7)


GENUINE = [
    (lambda x: np.cosh(np.sqrt(x)), 0.0, 0.5),
    (lambda x: np.exp(np.sqrt(x)) + np.exp(-np.sqrt(x)), 0.0, 1.0),
    (lambda x: (1 + np.sqrt(x)) * (1 - np.sqrt(x)), 0.0, -1.0),
    (lambda x: np.sqrt(x) * np.sqrt(x), 0.0, 1.0),
    (lambda x: np.cbrt(x * x * x), 0.0, 1.0),
    (lambda x: np.cbrt(np.prod(np.full(3, x))), 0.0, 1.0),
    (lambda x: np.sqrt(np.full(2, x)) @ np.sqrt(np.full(2, x)), 0.0, 2.0),
    (lambda x: np.cbrt(6 * (x - np.sin(x))), 0.0, 1.0),
    (lambda x: 1 / (1 / np.float64(x)), 0.0, 1.0),
    (lambda x: np.log1p(np.exp(x)), 800.0, 1.0),
]


@pytest.mark.parametrize("f, x, slope", GENUINE)
def test_zero_by_accident_is_right_or_nan(f, x, slope):
    x = np.float64(x)
    found = srcdiff.grad(f)(x), srcdiff.tangent(f)(x, 1.0), srcdiff.vjp(f)(x)[1](1.0)
    assert all(np.isnan(each) or each == pytest.approx(slope) for each in found), found


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_jacobian_keeps_nan_to_its_own_row(mode):
    found = srcdiff.jacobian(lambda x: (x - DATA) ** 2, mode=mode)(X)
    assert_allclose(found[SEEN], np.diag(MASKED)[SEEN])


def test_every_kind_of_result_is_mended():
    @dataclasses.dataclass
    class Model:
        x: np.ndarray
        label: str

    value, gradient = srcdiff.value_and_grad(lambda model: masked(model.x))(Model(X, "a"))
    assert (value, gradient.label) == (masked(X), None)
    assert_allclose(gradient.x, MASKED)
    gradient, aux = srcdiff.grad(lambda *, p: (masked(p["x"]), DATA), "p", has_aux=True)(p={"x": X})
    assert_allclose([gradient["x"], aux], [MASKED, DATA])
    assert srcdiff.grad(masked)(X.astype(np.float32)).dtype == np.float32
    assert_allclose(srcdiff.grad(masked, check_finite=True)(X), MASKED)


def test_gradient_inside_a_function_is_mended():
    found = srcdiff.grad(lambda x: np.sum(srcdiff.grad(masked)(x) ** 2))(X)
    assert_allclose(found, 4 * MASKED)


def test_no_effect_is_repeated(capsys):
    class Fit:
        def __init__(self):
            self.calls, self.history, self.last = 0, [], np.zeros(3)

        def loss(self, x):
            self.calls += 1
            self.history.append(masked(x))
            self.last[:] = x
            print("call", self.calls)
            return masked(x)

    fit = Fit()
    for calls in (1, 2):
        assert_allclose(srcdiff.grad(fit.loss)(X), MASKED)
        assert (fit.calls, len(fit.history)) == (calls, calls)
    assert capsys.readouterr().out == "call 1\ncall 2\n"


@pytest.mark.parametrize(
    "make, draw",
    [
        (np.random.default_rng, lambda rng: rng.normal()),
        (lambda seed: np.random.seed(seed), lambda rng: np.random.normal()),
        (random.Random, lambda rng: rng.random()),
        (lambda seed: seed, lambda seed: np.random.default_rng(seed).normal()),
    ],
)
def test_draws_are_the_same_and_happen_once(make, draw):
    rng = make(0)
    want = [draw(rng) for _ in range(3)]
    rng, df = make(0), srcdiff.grad(lambda x, rng: draw(rng) * masked(x))
    assert_allclose([df(X, rng), df(X, rng)], np.outer(want[:2], MASKED))
    assert draw(rng) == want[2]


def test_function_that_reads_what_it_stores_runs_once():
    state = {"scale": 1.0}

    def deep_down(depth):
        if depth:
            return deep_down(depth - 1)
        state["scale"] *= 2
        return state["scale"]

    for double in (lambda: deep_down(0), lambda: deep_down(3)):
        state["scale"] = 1.0
        found = srcdiff.grad(lambda x, double=double: double() * masked(x))(X)
        assert state["scale"] == 2.0
        assert_allclose(np.where(np.isnan(found), 0.0, found), 2 * MASKED)


def test_pullback_after_the_argument_has_changed():
    x = X.copy()
    pullback = srcdiff.vjp(masked)(x)[1]
    x[:] = 7.0
    assert_allclose(pullback(1.0), MASKED)


def noisy(x, rng):
    return rng.normal() * masked(x)


@pytest.mark.slow
def test_kernel_reports_its_nan_at_every_call():
    df = srcdiff.grad(lambda x, k: k * masked(x), wrt=(0, 1), jit=True)
    for _ in range(300):
        assert_allclose(df(X, 1.0)[0], MASKED)


def test_slices_of_an_argument_need_no_care():
    df = srcdiff.grad(lambda x: np.sum((x[1:] - x[:-1] ** 2) ** 2))
    assert "careful" not in srcdiff.export(df, X)


def test_exported_modules_mend_too():
    hessian = np.diag([2.0, 0.0, 2.0])
    assert_allclose(exported(srcdiff.hessian(masked), X)(X), hessian)
    assert_allclose(exported(srcdiff.jacobian(masked), X)(X), MASKED)
    assert_allclose(exported(srcdiff.value_and_grad(masked), X)(X)[1], MASKED)
    df = exported(srcdiff.grad(noisy), X, np.random.default_rng(0))
    assert_allclose(df(X, np.random.default_rng(0)), np.random.default_rng(0).normal() * MASKED)


def logistic_by_branch(x):
    e = math.exp(-abs(x[0]))
    return 1 / (1 + e) if x[0] > 0 else e / (1 + e)


def stable_tanh(x):
    e = np.exp(-2 * np.abs(x[0]))
    return np.sign(x[0]) * (1 - e) / (1 + e)


def softplus(x):
    return np.log1p(np.exp(-np.abs(x[0])))


def log_of_sum(a, b, larger, smaller):
    return larger(a, b) + np.log1p(np.exp(smaller(a, b) - larger(a, b)))


def zeroed_in_place(x):
    positive = x.copy()
    positive[positive < 0] = 0
    return positive


WIDTH = -2.0
#: Each with its first and second derivatives at 0.
KINKS = [
    (logistic_by_branch, 0.25, 0.0),
    (stable_tanh, 1.0, 0.0),
    (lambda x: nn.relu(x[0]) + softplus(x), 0.5, 0.25),
    (lambda x: np.clip(x[0], 0, None) - 0.3 * x[0] + softplus(x), 0.2, 0.25),
    (lambda x: min(x[0], 0) - softplus(x), 0.5, -0.25),
    (lambda x: np.minimum(0, x[0]) - softplus(x), 0.5, -0.25),
    (lambda x: (np.maximum(-x[0], 0) + softplus(x)) ** 2, -math.log(2), 0.5 + math.log(2) / 2),
    (lambda x: np.where(x[0] < 0, 0, x[0]) + softplus(x), 0.5, 0.25),
    (lambda x: np.abs(x[0]) + np.log1p(np.exp(-2 * np.abs(x[0]))), 0.0, 1.0),
    (lambda x: np.maximum(x[0], 2 * x[0]) + np.log1p(np.exp(-abs(x[0] - 2 * x[0]))), 1.5, 0.25),
    (lambda x: np.where(x[0] >= 0, np.abs(x[0]), -np.abs(x[0])), 1.0, 0.0),
    (lambda x: np.copysign(np.tanh(np.abs(x[0])), x[0]), 1.0, 0.0),
    (lambda x: np.abs(x[0]) * np.abs(x[0]), 0.0, 2.0),
    (lambda x: np.where(x[0] > 0, x[0], np.expm1(np.minimum(x[0], 0))), 1.0, 1.0),
    (lambda x: np.where(x[0] > 0, x[0], np.sin(np.clip(x[0], a_min=-1, a_max=0))), 1.0, 0.0),
    (lambda x: np.where(x >= 0, np.exp(x.clip(0, 9)), np.exp(np.minimum(x, 0)))[0], 1.0, 1.0),
    (lambda x: np.maximum(x[0], 0) ** 2 + np.minimum(x[0], 0) ** 2, 0.0, 2.0),
    (lambda x: log_of_sum(x[0], 0.0, np.maximum, np.minimum), 0.5, 0.25),
    (lambda x: log_of_sum(x[0], 0.0, max, min), 0.5, 0.25),
    (lambda x: log_of_sum(x[0], -x[0], max, min), 0.0, 1.0),
    (lambda x: max(x[0], 0) + min(x[0], 0), 1.0, 0.0),
    (lambda x: x[0] * np.heaviside(x[0], 1) + softplus(x), 0.5, 0.25),
    (lambda x: zeroed_in_place(x)[0] + softplus(x), 0.5, 0.25),
    (lambda x: max(x[0], 0) + np.log1p(np.exp(-np.abs(x)))[0], 0.5, 0.25),
    (lambda x: np.where(x < 0, 0, x)[0] + softplus(x), 0.5, 0.25),
    (lambda x: max(x[0], 0) + np.log1p(np.exp(-abs(x[0] / WIDTH))) * abs(WIDTH), 0.5, 0.125),
    # These do not cancel, and keep the usual conventions.
    (lambda x: np.abs(x[0]) + np.maximum(x[0], 0), 0.5, 0.0),
    (lambda x: np.abs(x[0]) + (x[0] if x[0] > 0 else 0.0), 0.0, 0.0),
]


@pytest.mark.parametrize("f, slope, curvature", KINKS)
def test_kinks(f, slope, curvature):
    x = np.zeros(1)
    assert_allclose([srcdiff.grad(f)(x), by_tangents(f, x)], [[slope], [slope]], atol=1e-15)
    assert_allclose(srcdiff.hessian(f)(x), [[curvature]], atol=1e-15)


def test_taking_a_side_leaves_the_source_as_it_was_written():
    text = srcdiff.source(srcdiff.grad(logistic_by_branch), np.zeros(1))
    assert "abs(x" in text
    assert "abs_from" not in text


POWER = 2.0
#: Each with its Hessian at 0, as a multiple of the identity.
SQUARES = [
    (lambda x: 0.5 * np.linalg.norm(x) * np.linalg.norm(x), 1.0),
    (lambda x: np.exp(-np.square(np.linalg.norm(x) / 2)), -0.5),
    (lambda x: np.exp(-np.linalg.norm(x) * np.linalg.norm(x) / 2), -1.0),
    (lambda x: np.linalg.norm(x) / 4 * np.linalg.norm(x), 0.5),
    (lambda x: np.linalg.norm(x) ** POWER, 2.0),
    (lambda x: np.linalg.norm(x) ** 3 + np.linalg.norm(x) ** 4, 0.0),
    (lambda x: np.linalg.norm(np.stack([x, 2 * x]), axis=1)[1] ** 2, 8.0),
    (lambda x: np.linalg.norm(np.outer(x, [1.0, 1.0]), "fro") ** 2, 4.0),
    (lambda x: np.linalg.vector_norm(x, ord=2) ** 2, 2.0),
    (lambda x: np.sqrt(np.mean(x**2)) ** 2, 1.0),
    (lambda x: math.hypot(x[0], x[1]) ** 2, 2.0),
    (lambda x: math.dist(x, [0.0, 0.0]) ** 2, 2.0),
    (lambda x: np.sum(np.abs(np.fft.fft(x)) ** 2), 4.0),
    (lambda x: np.linalg.norm(np.abs(np.fft.fft(x))) ** 2, 4.0),
    (lambda x: np.std(np.concatenate([x, -x])) ** 2, 1.0),
    (lambda x: np.sum(distance.cdist(x[None], np.zeros((2, 2))) ** 2), 4.0),
    (lambda x: distance.euclidean(x, np.zeros(2)) ** 2, 2.0),
    (lambda x: np.sum(distance.pdist(np.stack([x, 0 * x])) ** 2), 2.0),
]


@pytest.mark.parametrize("f, curvature", SQUARES)
def test_curvature_of_a_squared_norm(f, curvature):
    x = np.zeros(2)
    assert_allclose(srcdiff.hessian(f)(x), curvature * np.eye(2), atol=1e-15)


@pytest.mark.parametrize("norm", [np.linalg.norm, np.std, lambda x: abs(x[0] + 1j * x[1])])
def test_other_curvature_of_a_norm_is_nan(norm):
    assert np.isnan(srcdiff.hessian(lambda x: np.cos(norm(x)))(np.zeros(2))).any()
