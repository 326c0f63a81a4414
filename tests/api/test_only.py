"""`only=` says which floating leaves are differentiated."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest

import srcdiff


@dataclass
class Layer:
    w: np.ndarray
    eps: float


@dataclass
class Model:
    layers: list


def loss(model):
    return sum(np.sum(layer.w**2) * layer.eps for layer in model.layers)


def trainable(path, leaf):
    return not path.endswith("eps")


MODEL = Model([Layer(np.array([1.0, 2.0]), 0.5), Layer(np.array([3.0]), 2.0)])


def assert_is_gradient(found):
    assert [layer.eps for layer in found.layers] == [None, None]
    assert [list(layer.w) for layer in found.layers] == [[1, 2], [12]]


@pytest.mark.parametrize("engine", ["source", "tape"])
def test_the_other_leaves_have_no_slot(engine):
    options = {"only": trainable, "engine": engine}
    assert_is_gradient(srcdiff.grad(loss, **options)(MODEL))
    assert_is_gradient(srcdiff.value_and_grad(loss, (0,), **options)(MODEL)[1][0])
    assert_is_gradient(srcdiff.vjp(loss, **options)(MODEL)[1](1.0))
    # Whether the other slots of a tangent hold None or a number, they count for nothing.
    along = Model([Layer(np.ones(2), None), Layer(np.ones(1), 7.0)])
    assert srcdiff.tangent(loss, **options)(MODEL, along) == 15


def test_paths_are_spelled_as_in_python():
    paths = []
    srcdiff.flatten({"net": MODEL}, only=lambda path, leaf: paths.append(path))
    srcdiff.flatten(MODEL, only=lambda path, leaf: paths.append(path))
    assert (paths[0], paths[-1]) == ("['net'].layers[0].w", "layers[1].eps")


def test_flatten_keeps_the_others_as_they_are():
    vector, unflatten = srcdiff.flatten(MODEL, only=trainable)
    assert list(vector) == [1, 2, 3]
    stepped = unflatten(vector - srcdiff.flatten(srcdiff.grad(loss, only=trainable)(MODEL))[0])
    assert (stepped.layers[1].w, stepped.layers[1].eps) == ([-9], 2.0)


@pytest.mark.parametrize("engine", ["source", "tape"])
def test_a_leaf_that_is_left_out_needs_no_rule(engine):
    def f(p):
        return p["w"] * np.frombuffer(p["table"])[0]

    df = srcdiff.grad(f, only=lambda path, leaf: np.ndim(leaf) == 0, engine=engine)
    assert df({"w": 1.0, "table": np.array([4.0])}) == {"w": 4.0, "table": None}


@pytest.mark.slow
def test_every_transform_takes_it():
    def f(p):
        return p["w"] ** 3 * p["eps"]

    p, options = {"w": 2.0, "eps": 0.5}, {"only": lambda path, leaf: "eps" not in path}
    assert srcdiff.jacobian(f, **options)(p) == {"w": 6, "eps": None}
    assert srcdiff.hessian(f, **options)(p) == {"w": {"w": 6, "eps": None}, "eps": None}
    assert srcdiff.hvp(f, **options)(p, {"w": 1.0, "eps": 1.0}) == {"w": 6, "eps": None}
    inner = srcdiff.grad(f, **options)
    assert srcdiff.grad(lambda p: inner(p)["w"])(p) == {"w": 6, "eps": 12}
    batch = srcdiff.vmap(inner)({"w": np.array([1.0, 2.0]), "eps": np.ones(2)})
    assert (list(batch["w"]), batch["eps"]) == ([3, 12], None)
    assert_is_gradient(pickle.loads(pickle.dumps(srcdiff.grad(loss, only=trainable)))(MODEL))
    assert "def grad_f" in srcdiff.source(inner, p)


def test_it_must_be_a_function():
    with pytest.raises(srcdiff.ArgumentError, match="`only` is None or a function"):
        srcdiff.grad(loss, only=["w"])
