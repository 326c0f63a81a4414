"""Dense Jacobians by batched seeds, and `vmap`."""

import math
import pickle
import re
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.optimize import root

import srcdiff
from srcdiff import nn
from srcdiff.matrices import choosing
from support.sparse_programs import PROGRAMS, N, slices

RNG = np.random.default_rng(0)
X, XS, W = RNG.uniform(0.5, 1.5, N), RNG.uniform(0.5, 1.5, (7, N)), RNG.normal(size=(N, 3))
Pair = namedtuple("Pair", "left right")


def assert_close(found, wanted):
    assert type(found) is type(wanted)
    srcdiff.tree_map(assert_leaf, wanted, found)


def assert_leaf(wanted, found):
    np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-12, strict=True)


def in_a_loop(f, *batches):
    results = [f(*members) for members in zip(*batches, strict=True)]
    return srcdiff.tree_map(lambda *leaves: np.array(leaves), *results)


@pytest.fixture(params=[3, -3], ids=["vectorised", "looped"])
def each_way(request, monkeypatch):
    """Both ways to batch, in chunks of three."""

    def choices(core, places, is_whole, count, example):
        width = request.param if is_whole or count > 8 else count * np.sign(request.param)
        return choosing.in_order(core, places, is_whole, count, width)

    for module in "sweeps", "mapped":
        monkeypatch.setattr(f"srcdiff.matrices.{module}.choices", choices)


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(name, each_way):
    f, _ = PROGRAMS[name]
    push = srcdiff.tangent(f)
    wanted = np.stack([push(X, seed) for seed in np.eye(N)], -1)
    for mode in "forward", "reverse":
        assert_close(srcdiff.jacobian(f, mode=mode)(X), wanted)
    assert_close(srcdiff.vmap(f)(XS), in_a_loop(f, XS))


def layer(x, w):
    hidden = np.tanh(x @ w)
    return hidden / np.sum(np.exp(hidden))


def loss(w, x, label):
    scores = x @ w
    return np.log(np.sum(np.exp(scores))) - scores[label]


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_value_and_jacobian(mode, each_way):
    value, (by_x, by_w) = srcdiff.value_and_jacobian(layer, (0, 1), mode)(X, W)
    np.testing.assert_array_equal(value, layer(X, W))
    assert_close((by_x, by_w), in_a_loop(srcdiff.vjp(layer, (0, 1))(X, W)[1], np.eye(3)))


def test_source_shows_the_batched_code():
    text = srcdiff.source(srcdiff.jacobian(layer, mode="forward"), X, W)
    assert "w.T @ dx" in text and "for " not in text.split('"""')[2]
    assert "count" in srcdiff.source(srcdiff.vmap(layer, (0, None)), XS, W)
    assert "np.tanh" in srcdiff.explain(srcdiff.vmap(srcdiff.jacobian(layer), (0, None)), XS, W)


def test_results_share_nothing(each_way):
    for f in srcdiff.jacobian(lambda x: x), srcdiff.vmap(lambda x: x):
        before = f(X).copy()
        f(X)[...] = 5
        np.testing.assert_array_equal(f(X), before)
    first, second = srcdiff.vmap(lambda x: (W, W))(X)
    assert first.flags.writeable and not np.shares_memory(first, second)


def test_zero_seeds_beside_infinite_slopes(each_way):
    x = np.arange(6.0)
    with np.errstate(all="ignore"):
        assert np.isfinite(srcdiff.jacobian(np.sqrt)(x)[:, 1:]).all()
        slopes = srcdiff.vmap(srcdiff.grad(lambda x: np.sum(np.sqrt(x)[1:])))(x.reshape(2, 3))
    assert slopes[0, 0] == 0


def test_wide_intermediates_go_in_narrow_chunks(monkeypatch):
    widths, original = [], choosing.width_for
    monkeypatch.setattr(choosing, "width_for", lambda *a: widths.append(original(*a)) or widths[-1])
    monkeypatch.setattr(choosing, "MEMORY", 8 * 40 * 40 * 20)
    srcdiff.jacobian(lambda x: np.sum(np.sin(x[:, None] - x), axis=1))(np.linspace(0, 1, 40))
    assert widths == [20]


def test_dense_result_too_large_for_memory():
    with pytest.raises(srcdiff.UnsupportedError, match=r"(?s)test_batching.py.*sparse=True"):
        srcdiff.jacobian(slices)(np.ones(2_000_000))


def test_root_takes_value_and_jacobian():
    found = root(srcdiff.value_and_jacobian(lambda x: slices(x) - 1), np.ones(N), jac=True)
    np.testing.assert_allclose(slices(found.x), 1)


def test_gradients_for_each_example(each_way):
    labels, gradient = np.arange(7) % 3, srcdiff.value_and_grad(loss)
    found = srcdiff.vmap(gradient, (None, 0, 0))(W, XS, labels)
    assert_close(found, in_a_loop(lambda x, label: gradient(W, x, label), XS, labels))


@dataclass
class Line:
    slope: float
    offset: np.ndarray
    unused: dict


def convolutional(kernel, image, label):
    features = nn.relu(nn.conv2d(image[None], kernel, padding="same"))
    pooled = nn.max_pool(features, 2) + nn.avg_pool(features, 3, 2, "same")
    return nn.sparse_softmax_cross_entropy(nn.conv2d(pooled, kernel[:2, :2].mT).ravel(), label)


def embedded(kernel, image, label):
    rows = np.argmax(image, axis=0)[:, 0]
    return np.sum(np.sin(kernel.reshape(-1, 2)[rows]) * image[label, :, :2])


def clipped_volume(kernel, image, label):
    a = image[:3, :3, 0] @ kernel[:, :, 0, 0]
    a[a > 1] = 1
    return np.linalg.det(a) + np.sum(np.linalg.cholesky(a @ a.T + np.eye(3)))


@pytest.mark.slow
@pytest.mark.parametrize("f", [convolutional, embedded, clipped_volume])
def test_no_operation_has_a_loop_of_its_own(f, each_way):
    kernel, images = RNG.normal(size=(3, 3, 3, 2)), RNG.normal(size=(7, 4, 4, 3))
    gradient, labels = srcdiff.grad(f, (0, 1)), RNG.integers(3, size=7)
    each = srcdiff.vmap(gradient, (None, 0, 0))
    wanted = in_a_loop(lambda *members: gradient(kernel, *members), images, labels)
    assert_close(each(kernel, images, labels), wanted)
    assert not re.search(r"for member|each\(", srcdiff.source(each, kernel, images, labels))


def test_masks_that_select_different_lengths(each_way):
    def f(x):
        return np.sum(x[x > 1] ** 2)

    assert_close(srcdiff.vmap(f)(XS), in_a_loop(f, XS))


def test_nested_values(each_way):
    def f(line, point):
        return np.sum(line.slope * point["x"] + line.offset) ** 2 * point["weight"]

    line, gradient = Line(2.0, X, {"a": 1.0}), srcdiff.grad(f)
    found = srcdiff.vmap(gradient, (None, 0))(line, {"x": XS, "weight": XS[:, 0]})
    assert_close(found, in_a_loop(lambda x: gradient(line, {"x": x, "weight": x[0]}), XS))
    assert_close(srcdiff.vmap(lambda x: Pair(x, [2.0]))(X), Pair(X, [np.full(N, 2.0)]))


def test_axes():
    def f(a, b, *, scale):
        return a * b * scale, np.sum(a)

    product, total = srcdiff.vmap(f, (-1, 0), (1, 0))(XS.T, XS, scale=2)
    assert_close((product, total), (2 * (XS * XS).T, XS.sum(1)))
    found = srcdiff.vmap(lambda p: p["a"] + p["b"], ({"a": 1, "b": None},))({"a": XS.T, "b": X})
    assert_close(found, XS + X)
    assert_close(srcdiff.vmap(srcdiff.grad(lambda x: x**2))([1, 2, 3]), np.array([2.0, 4.0, 6.0]))


def cubic(x):
    return np.sum(x[1:] * x[:-1] ** 2)


@pytest.mark.slow
@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("name", ["jacobian", "value_and_jacobian", "hessian", "hvp", "tangent"])
def test_over_each_transform(name, jit, each_way):
    derivative = getattr(srcdiff, name)(cubic if name[0] == "h" else slices)
    batches = (XS[:, :5], XS[:, 5:10]) if name in ("hvp", "tangent") else (XS[:, :5],)
    assert_close(srcdiff.vmap(derivative, jit=jit)(*batches), in_a_loop(derivative, *batches))


MAPPED = srcdiff.vmap(layer, (0, None))


def from_outside(w):
    return np.sum(MAPPED(XS, w) ** 2)


def made_inside(w):
    return np.sum(srcdiff.vmap(lambda x: layer(x, w))(XS) ** 2)


def by_a_loop(w):
    return sum(np.sum(layer(x, w) ** 2) for x in XS)


@pytest.mark.slow
@pytest.mark.parametrize("f", [from_outside, made_inside])
@pytest.mark.parametrize("keywords", [{"engine": "source"}, {"engine": "tape"}, {"jit": True}])
def test_inside_a_derivative(f, keywords):
    assert_close(srcdiff.grad(f, **keywords)(W), srcdiff.grad(by_a_loop)(W))
    if "engine" in keywords:
        assert_close(srcdiff.hvp(f, **keywords)(W, W), srcdiff.hvp(by_a_loop)(W, W))


def test_inside_a_derivative_there_is_no_loop():
    def f(w, xs, scales):
        each = srcdiff.vmap(lambda x, c: c * layer(x, w) * srcdiff.stop_gradient(w[0]))
        return np.sum(each(xs, scales))

    gradient = srcdiff.grad(f)
    assert not re.search(r"(?m)^ *for ", srcdiff.source(gradient, W, XS, X[:7]))
    assert_close(gradient(W, XS, X[:7]), srcdiff.grad(f, engine="tape")(W, XS, X[:7]))
    with pytest.raises(srcdiff.ArgumentError, match=r"(?s)each\(xs, scales\).*differ in length"):
        gradient(W, XS, X)


@pytest.mark.slow
def test_repeated_eigenvalues_inside_a_derivative():
    def root(a):
        w, v = np.linalg.eigh(a)
        return (v * np.sqrt(w)) @ v.T

    found = srcdiff.grad(lambda a: np.sum(srcdiff.vmap(root)(a)[:, 1, 0]))(
        np.array([np.eye(2)] * 2)
    )
    np.testing.assert_allclose(found, [[[0, 0], [0.5, 0]]] * 2, atol=1e-12)


@pytest.mark.slow
def test_inside_other_transforms():
    distances = srcdiff.vmap(srcdiff.vmap(lambda a, b: np.linalg.norm(a - b), (None, 0)), (0, None))
    assert_close(distances(XS, XS[:2]), np.linalg.norm(XS[:, None] - XS[:2], axis=2))
    wanted = np.diag(np.cos(X))
    assert_close(srcdiff.jacobian(srcdiff.vmap(np.sin))(X), wanted)
    assert_close(srcdiff.jacobian(srcdiff.vmap(np.sin), sparse=True)(X).toarray(), wanted)
    slopes = srcdiff.vmap(srcdiff.grad(lambda x: x**3))
    assert_close(srcdiff.grad(lambda x: np.sum(slopes(x)))(X), 6 * X)


def test_branches_effects_and_writes(capsys):
    def collatz(n):
        steps = 0
        while n != 1:
            n, steps = n // 2 if n % 2 == 0 else 3 * n + 1, steps + 1
        return steps

    np.testing.assert_array_equal(srcdiff.vmap(collatz)(np.arange(1, 8)), [0, 1, 7, 2, 5, 8, 16])
    srcdiff.vmap(lambda n: print(n) or n)(np.arange(6))
    assert capsys.readouterr().out.split() == list("012345")

    def doubled(x):
        first = x[0]
        x *= 2
        return x[1] + first

    before = XS.copy()
    assert_close(srcdiff.vmap(doubled)(XS), 2 * XS[:, 1] + XS[:, 0])
    np.testing.assert_array_equal(XS, before)


def test_layout_of_each_member():
    found = srcdiff.vmap(lambda x: x.reshape(3, 4).T.ravel("K"))(XS)
    np.testing.assert_array_equal(found, XS)


def test_python_numbers_still_raise(expects_detours):
    with pytest.raises(ValueError, match=r"domain|nonnegative"):
        srcdiff.vmap(lambda x: math.sqrt(x))(X - 1)
    with pytest.raises(ZeroDivisionError):
        srcdiff.vmap(lambda x: 1 / float(x))(np.arange(8.0))


@pytest.mark.parametrize(
    ("axes", "args", "message"),
    [
        (0, (XS, X), "7 in argument 0 and 12 in argument 1"),
        ((0,), (X, X), "1 entries"),
        (1, (X, X), "axis 1 of argument 0"),
        (0, (X, 2.0), "argument 1, which has no axes"),
        (None, (X, X), "No positional argument"),
        (0, (X[:0], X[:0]), "empty"),
        ("0", (X, X), "`in_axes` holds"),
    ],
)
def test_bad_axes(axes, args, message):
    with pytest.raises(srcdiff.ArgumentError, match=message) as caught:
        srcdiff.vmap(np.add, axes)(*args)
    assert "vmap(np.add, axes)" in caught.value.where.excerpt()


@pytest.mark.parametrize("axes", [2, (0,), (0, 0, 0), (0, None)])
def test_bad_axes_for_the_result(axes):
    with pytest.raises(srcdiff.ArgumentError, match="`out_axes`"):
        srcdiff.vmap(np.modf, out_axes=axes)(X * 3)


def test_results_that_differ_in_shape(expects_detours):
    with pytest.raises(srcdiff.ArgumentError, match="cannot stack"):
        srcdiff.vmap(lambda x: x[x > 1])(XS)


@pytest.mark.slow
def test_pickled_and_exported():
    for f in srcdiff.vmap(srcdiff.grad(cubic)), srcdiff.vmap(srcdiff.value_and_jacobian(slices)):
        assert_close(pickle.loads(pickle.dumps(f))(XS), f(XS))
        exec(srcdiff.export(f, XS), module := {})
        assert_close(module[f.__name__](XS), f(XS))


def scaled_real_parts(x):
    z = np.array([x[0] + 1j * x[1], x[2]])
    z.real *= x[3]
    z.imag[1] = x[4]
    return abs(z.prod())


def written_as_pairs_of_floats(x):
    z = x[:2] + 1j * x[2:4]
    z.view(float)[1:] *= x[4]
    return abs(z.prod())


@pytest.mark.parametrize("f", [scaled_real_parts, written_as_pairs_of_floats])
def test_a_complex_array_is_written_through_its_parts(f):
    x, df = np.array([0.7, 1.3, 0.4, 1.9, 1.1]), srcdiff.grad(f)
    rows = [(df(x + step) - df(x - step)) / 2e-6 for step in 1e-6 * np.eye(5)]
    np.testing.assert_allclose(srcdiff.hessian(f)(x), rows, atol=1e-7)
