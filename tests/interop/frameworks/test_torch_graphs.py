"""Wrapped functions where PyTorch records a graph, or batches tensors."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from torch.autograd import functional, gradcheck, gradgradcheck
from torch.func import grad, jacrev, linearize, vmap
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import srcdiff
from interop.frameworks import functions as fn
from srcdiff.interop.torch import wrap

pytestmark = [
    pytest.mark.frameworks,
    # PyTorch's compiler and tracers call what it has deprecated, and look at tensors' `.grad`.
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:The .grad attribute"),
]
diffuse, reference = wrap(fn.diffuse), partial(fn.diffuse_in, torch)
U = torch.tensor(fn.U)
whole_or_split = pytest.mark.parametrize("fullgraph", [False, True], ids=["split", "whole"])


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def compiled(function, fullgraph, backend="aot_eager", **options):
    return torch.compile(function, fullgraph=fullgraph, backend=backend, **options)


def value_and_gradient(function, x, *rest):
    x = x.clone().requires_grad_()
    y = function(x, *rest)
    return y, *torch.autograd.grad(y.sum(), x)


@whole_or_split
@pytest.mark.parametrize("backend", ["eager", "aot_eager", "inductor"])
def test_compile(backend, fullgraph):
    def model(layer, u, rate, steps):
        return 2 * layer(torch.sin(u), rate, steps=steps)

    found = compiled(partial(model, diffuse), fullgraph, backend)
    for args in (U, 0.2, 1), (U + 1, 0.2, 1), (U, 0.3, 2), (U, 0.4, 3):
        expected = value_and_gradient(partial(model, reference), *args)
        assert_close(value_and_gradient(found, *args), expected)


@whole_or_split
@pytest.mark.parametrize("dynamic", [None, True])
def test_compile_follows_lengths_functions_and_globals(fullgraph, dynamic):
    factor = [1.0]
    layers = {2: wrap(lambda x: factor[0] * x**2), 3: wrap(lambda x: factor[0] * x**3)}
    model = compiled(lambda x, layer: layer(x) + 0, fullgraph, dynamic=dynamic)
    for power, length, factor[0] in (2, 2, 1.0), (2, 2, 5.0), (3, 2, 5.0), (3, 3, 1.0), (3, 4, 1.0):
        x = U[:length]
        expected = factor[0] * x**power, factor[0] * power * x ** (power - 1)
        assert_close(value_and_gradient(model, x, layers[power]), expected)


@whole_or_split
def test_compile_the_function_itself(fullgraph):
    found = value_and_gradient(compiled(diffuse, fullgraph), U, 0.2)
    assert_close(found, value_and_gradient(reference, U, 0.2))


class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.gain = torch.nn.Parameter(U.clone()), 3.0

    @wrap
    def kernel(self, state):
        return {"y": self.gain * state["x"] * state["w"], "peak": np.argmax(state["x"])}

    def forward(self, x):
        result = self.kernel({"x": x, "w": self.weight})
        return result["y"] + result["peak"]


@whole_or_split
def test_compile_a_module_with_a_wrapped_method(fullgraph):
    model = compiled(layer := Layer(), fullgraph)
    for layer.gain in 3.0, 5.0:
        assert_close(value_and_gradient(model, U), (layer.gain * U * U + 3, layer.gain * U))
    assert_close(torch.autograd.grad(model(U).sum(), layer.weight), (5 * U,))


@whole_or_split
@pytest.mark.parametrize("transform", [jacrev, lambda f: lambda u: vmap(f)(torch.stack([u, -u]))])
def test_compile_a_function_transform(transform, fullgraph):
    found = compiled(transform(lambda u: diffuse(u, 0.2)), fullgraph)
    assert_close(found(U), transform(lambda u: reference(u, 0.2))(U))


def test_a_split_graph_takes_all_that_eager_mode_does():
    def step(x, table, settings):
        y = wrap(lambda x, table, s: s.gain * (x * table)[x > 0])(x, table, settings)
        y.sum().backward()
        return y

    model = compiled(step, False)
    for x in U.clone().requires_grad_(), (-U).requires_grad_():
        assert_close(model(x, np.full(4, 2.0), fn.Settings(3.0)), 6 * x[x > 0])
        assert_close(x.grad, 6.0 * (x > 0).double())


def test_a_whole_graph_checks_the_shapes_that_it_assumed():
    positive = wrap(lambda x: x[x > 0])
    with pytest.raises(srcdiff.ArgumentError, match=r"shape \(3,\), where float64 of shape \(4,\)"):
        compiled(lambda x: positive(x), True)(U)


@pytest.mark.parametrize(
    "record",
    [
        lambda module: make_fx(module)(U),
        lambda module: torch.export.export(module, (U,)).module(),
        lambda module: torch.export.export(module, (U,), strict=True).module(),
        lambda module: torch.jit.trace(module, U),
    ],
    ids=["make_fx", "export", "strict export", "jit.trace"],
)
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_recorded_graph_calls_the_function_again(record):
    class Model(torch.nn.Module):
        def forward(self, u):
            return 2 * diffuse(u, 0.2)

    graph = record(Model())
    expected = value_and_gradient(lambda u: 2 * reference(u, 0.2), U + 1)
    assert_close(value_and_gradient(graph, U + 1), expected)


@pytest.mark.filterwarnings("ignore:Attempted to insert a get_attr")
def test_linearize():
    found, expected = (linearize(partial(f, rate=0.2), U)[1] for f in (diffuse, reference))
    for tangent in U, U.flip(0):
        assert_close(found(tangent), expected(tangent))


def test_meta_tensors():
    y, gradient = value_and_gradient(wrap(np.outer), U.to("meta"), U[:2].to("meta"))
    assert (y.is_meta, y.shape, gradient.shape) == (True, (4, 2), (4,))


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoint(reentrant):
    u = U.clone().requires_grad_()
    checkpoint(diffuse, u, 0.2, use_reentrant=reentrant).sum().backward()
    assert_close(u.grad, value_and_gradient(reference, U, 0.2)[1])


def total(f):
    return lambda *args: torch.sum(f(*args) ** 2)


def through_jacobian(f, inputs):
    inputs = tuple(x.requires_grad_() for x in copy.deepcopy(inputs))
    matrix = functional.jacobian(f, inputs, create_graph=True, vectorize=True)[0]
    return torch.autograd.grad(torch.sum(matrix**2), inputs)


@pytest.mark.parametrize(
    "transform",
    [
        partial(functional.jacobian, vectorize=True),
        partial(functional.jacobian, vectorize=True, strategy="forward-mode"),
        lambda f, inputs: functional.hessian(total(f), inputs, vectorize=True),
        lambda f, inputs: functional.hessian(
            total(f), inputs, vectorize=True, outer_jacobian_strategy="forward-mode"
        ),
        through_jacobian,
    ],
)
def test_vectorised_jacobians(transform):
    inputs = U, torch.tensor(0.2, dtype=U.dtype)
    assert_close(transform(diffuse, inputs), transform(reference, inputs))


def test_batched_gradcheck():
    pair, u = wrap(lambda u: (u[:2] * u[2:], np.sum(u**3))), U.clone().requires_grad_()
    assert gradcheck(
        pair, u, check_batched_grad=True, check_forward_ad=True, check_batched_forward_grad=True
    )
    assert gradgradcheck(pair, u, check_batched_grad=True)


def test_empty_batch():
    f, rows = wrap(lambda x, w: (np.outer(x, w), np.argmax(x))), torch.zeros(3, 0)
    products, peaks = vmap(f, (1, None))(rows, U.float())
    assert_close((products, peaks), (torch.zeros(0, 3, 4), torch.zeros(0, dtype=torch.int64)))
    assert_close(grad(lambda w: vmap(f, (1, None))(rows, w)[0].sum())(U), 0 * U)
    assert vmap(grad(lambda x: f(x, U)[0].sum()))(rows.T).shape == (0, 3)
    assert vmap(vmap(wrap(np.sum)))(torch.zeros(0, 2, 3)).shape == (0, 2)
    assert vmap(vmap(wrap(np.sum)))(torch.zeros(2, 0, 3)).shape == (2, 0)


def test_short_floats():
    square, x = wrap(lambda x, by=1: by * x * x), torch.tensor([1.0, 3.0], dtype=torch.bfloat16)
    assert_close(value_and_gradient(square, x), (x * x, 2 * x))
    assert square(x, torch.ones(2)).dtype == torch.float32
    assert square(x.to(torch.float8_e4m3fn)).dtype == torch.float8_e4m3fn
    assert_close(wrap(np.square, out=x)(x.double()), x * x)
    with torch.autocast("cpu"):
        assert_close(square(torch.eye(2) @ x.float()), x * x)
