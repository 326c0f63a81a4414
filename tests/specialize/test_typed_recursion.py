"""A function that calls itself becomes a nested function of the derivative, with typed calls."""

import gc
import weakref

import numpy as np
import pytest

import srcdiff
from support import recursions
from support.exports import exported, ruff_findings
from support.recursions import NUMERIC, TYPED, Node, Pair

X = np.array([0.7, 0.4, 0.9, 0.55])


def differences(f, x=X, step=1e-6):
    return np.array([(f(x + step * e) - f(x - step * e)) / (2 * step) for e in np.eye(len(x))])


def assert_close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("f", TYPED)
def test_both_modes_bind_nothing_and_export(f):
    want, gradient, tangent = differences(f), srcdiff.grad(f), srcdiff.tangent(f)
    assert_close(gradient(X), want)
    assert_close(tangent(X, X), want @ X)
    assert "bind(" not in srcdiff.source(gradient, X) + srcdiff.source(tangent, X, X)
    assert_close(exported(gradient, X)(X), want)


@pytest.mark.slow
@pytest.mark.parametrize("f", TYPED)
def test_second_order_and_a_pullback_that_runs_twice(f):
    gradient = srcdiff.grad(f)
    want = differences(gradient) @ X
    assert_close(srcdiff.hvp(f)(X, X), want)
    assert_close(srcdiff.vjp(gradient)(X)[1](X), want)
    pullback = srcdiff.vjp(f)(X)[1]
    for seed in (2.0, -0.5):
        assert_close(pullback(seed), seed * gradient(X))


@pytest.mark.slow
@pytest.mark.parametrize("f", NUMERIC)
def test_in_a_kernel(f):
    pytest.importorskip("numba")
    want = differences(f)
    assert_close(srcdiff.grad(f, jit=True)(X), want)
    assert_close(srcdiff.tangent(f, jit=True)(X, X), want @ X)


@pytest.mark.slow
def test_exported_modules_pass_ruff(tmp_path):
    for f in TYPED:
        text = srcdiff.export(srcdiff.grad(f), X)
        (tmp_path / f"{f.__name__}.py").write_text(text, encoding="utf-8")
    assert ruff_findings(tmp_path) == ""


def test_the_source_shows_the_function_and_its_twin():
    text = srcdiff.source(srcdiff.grad(recursions.determinant), X)
    assert "def minor(row, columns):" in text
    assert "def backward_minor(" in text
    assert "heap" not in text


def test_nothing_waits_for_the_collector_of_cycles():
    gradient, x = srcdiff.grad(recursions.bezier), X.copy()
    gradient(X)
    held = weakref.ref(x)
    gc.disable()
    try:
        gradient(x)
        del x
        assert held() is None
    finally:
        gc.enable()


def random_tree(rng, depth):
    count = rng.integers(2, 4) if depth else 0
    return Node(int(rng.integers(4)), [random_tree(rng, rng.integers(depth)) for _ in range(count)])


def test_one_version_serves_trees_of_every_shape(capsys):
    def f(x, tree):
        return np.sum(tree.message(x))

    gradient, rng = srcdiff.grad(f, verbose=True), np.random.default_rng(0)
    for tree in (random_tree(rng, 5) for _ in range(6)):
        assert_close(gradient(X, tree), differences(lambda x, tree=tree: f(x, tree)))
    assert capsys.readouterr().out.count("def grad_f") == 1


def chain(length, weight):
    return Pair(weight) if length == 1 else Pair(0.9, chain(length - 1, weight))


def test_a_deep_node_of_another_kind_gets_another_version():
    def f(x, tree):
        return np.sum(recursions.fold(tree, x))

    gradient = srcdiff.grad(f)
    standalone = exported(gradient, X, chain(3, 0.5))
    assert_close(standalone(X, chain(30, 0.5)), gradient(X, chain(30, 0.5)))
    odd = chain(30, np.array([0.5, 1.5]))
    assert_close(gradient(X, odd), differences(lambda x: f(x, odd)))
    with pytest.raises(TypeError, match=r"a node of tree\).weight"):
        standalone(X, odd)


def test_a_tree_in_wrt_that_shares_a_child():
    def f(tree):
        return recursions.fold(tree, X)

    def shared(weights):
        child = Pair(weights[0], Pair(weights[1]))
        return Pair(weights[2], child, child)

    found = srcdiff.grad(f)(shared(X))
    assert found.left is found.right
    got = [found.left.weight, found.left.left.weight, found.weight]
    assert_close(got, differences(lambda weights: f(shared(weights)), X[:3]))


def around(node, x, steps):
    return x if steps == 0 else node.weight * around(node.left, x * x, steps - 1)


def test_a_cycle():
    ring = Pair(2.0, Pair(3.0))
    ring.left.left = ring
    assert srcdiff.grad(around, wrt=1)(ring, 1.0, 3) == 2 * 3 * 2 * 8


def endless(x):
    return x if x < 0 else 0.5 * endless(x + 1)


@pytest.mark.parametrize("jit", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_recursion_that_never_ends_raises(jit):
    pytest.importorskip("numba" if jit else "numpy")
    gradient = srcdiff.grad(endless, jit=jit)
    assert gradient(-1.0) == 1.0
    with pytest.raises(RecursionError):
        gradient(1.0)


def composed(x, n, finish=np.sum):
    return composed(x * x, n - 1, lambda y: x[0] * finish(y)) if n else finish(x)


def caught(x, n):
    try:
        factor = x[n]
    except IndexError:
        return x[0] ** 2
    return np.sin(factor * caught(x, n + 1))


def nested(items):
    return np.sin(sum(map(nested, items))) if isinstance(items, list) else items**2


@pytest.mark.parametrize(
    "f",
    [
        lambda x: composed(x, 2),
        lambda x: caught(x, 1),
        lambda x: nested([x[0], [x[1], [x[2]]], x[3]]),
    ],
    ids=["functions", "exceptions", "nested lists"],
)
def test_what_cannot_be_typed_is_bound_at_run_time(f):
    assert_close(srcdiff.grad(f)(X), differences(f))


def test_a_checkpoint_round_a_recursion_is_refused():
    with pytest.raises(srcdiff.UnsupportedError, match="Leave out the checkpoint"):
        srcdiff.grad(lambda x: srcdiff.checkpoint(recursions.pairwise)(x))(X)


def halving(a, low, high, n):
    if n == 0:
        return low
    middle = 0.5 * (low + high)
    low, high = (middle, high) if middle * middle < a else (low, middle)
    found = halving(a, low, high, n - 1)
    return found


def test_a_search_is_still_refused():
    with pytest.raises(srcdiff.SrcdiffError, match="implicit"):
        srcdiff.grad(lambda a: halving(a, 0.0, 2.0, 50))(2.0)
