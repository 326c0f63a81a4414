"""NumPy functions in PyTorch's graph."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.func import grad, jacfwd, jacrev, vmap
from torch.testing import assert_close

import srcdiff
from interop.frameworks import functions as fn
from srcdiff.interop.torch import wrap

pytestmark = [
    pytest.mark.frameworks,
    # PyTorch calls it itself, when its forward mode is first used.
    pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated:DeprecationWarning"),
]
diffuse, reference = wrap(fn.diffuse), partial(fn.diffuse_in, torch)


def variable(values, dtype=None):
    return torch.tensor(np.array(values), dtype=dtype, requires_grad=True)


def nested_call(x, w, unused, gain):
    state = {"x": x, "weights": [w, 0.5]}
    return wrap(fn.nested)(state, torch.tensor([0, 0, 2]), unused, settings=fn.Settings(gain))


def nested_floats(*inputs):
    result = nested_call(*inputs)
    return result["y"], *result["rest"][:2]


CHECKED = {
    "loop": (lambda u, rate: diffuse(u, rate, torch.tensor(2)), [fn.U, 0.2]),
    "keywords": (lambda u, rate: diffuse(steps=2, rate=rate, u=u), [fn.U, 0.2]),
    "same tensor twice": (lambda x: wrap(lambda a, b: a * b * b)(x, x), [fn.U]),
    "nested": (nested_floats, [fn.U, fn.U[:3], [1.0, 2.0], 1.5]),
    "complex": (wrap(fn.spiral), [[1 + 2j, 0.5 - 1j], 0.7]),
}


@pytest.mark.parametrize("name", CHECKED)
def test_gradcheck(name):
    function, values = CHECKED[name]
    inputs = tuple(map(variable, values))
    assert gradcheck(function, inputs, check_forward_ad=True)
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True)


def test_arguments_are_left_alone():
    u = variable(fn.U)
    assert_close(diffuse(u, 0.2), reference(u, 0.2))
    assert_close(u.detach(), torch.tensor(fn.U))


def test_later_writes_do_not_reach_the_gradient():
    x, weights = variable(fn.U), np.ones(4)
    y = wrap(lambda x, w: x * w)(x, weights)
    weights[:] = 5.0
    y.mul_(2.0).sum().backward()
    assert_close(x.grad, torch.full_like(x, 2.0))


def test_integers_and_unused_inputs():
    inputs = tuple(map(variable, CHECKED["nested"][1]))
    result = nested_call(*inputs)
    assert result["peak"] == 3 and not result["peak"].requires_grad
    assert result["rest"][2] is None
    result["y"].sum().backward()
    assert_close(inputs[2].grad, torch.zeros_like(inputs[2]))


@pytest.mark.parametrize(
    "transform",
    [
        jacrev,
        jacfwd,
        lambda f: jacfwd(jacrev(f)),
        lambda f: jacrev(jacfwd(f)),
        lambda f: jacfwd(jacfwd(f)),
        lambda f: jacfwd(jacfwd(grad(lambda u: (f(u) ** 2).sum()))),
        lambda f: grad(lambda u: grad(lambda u: grad(lambda u: f(u)[0])(u)[0])(u)[1]),
        lambda f: lambda u: vmap(grad(lambda u: f(u)[0]), 1)(torch.outer(u, u[:2])),
    ],
)
def test_function_transforms(transform):
    u = torch.tensor(fn.U)
    found, expected = (transform(partial(f, rate=0.2))(u) for f in (diffuse, reference))
    assert_close(found, expected)


def test_dtypes():
    def widening(x):
        return x + np.zeros(4)

    x = variable(fn.U, torch.float32)
    assert wrap(widening)(x).dtype == torch.float32
    y = wrap(widening, out=torch.empty(4, dtype=torch.float64))(x)
    assert y.dtype == torch.float64
    y.sum().backward()
    assert_close(x.grad, torch.ones(4))


def test_jit():
    compiled, inputs = wrap(fn.diffuse, jit=True), (variable(fn.U), variable(0.2))
    assert_close(compiled(*inputs), reference(*inputs))
    assert gradcheck(compiled, inputs)


def test_as_a_method_and_in_a_saved_model():
    class Layer(torch.nn.Module):
        gain = 3.0

        @wrap
        def forward(self, x):
            return self.gain * x * x

    x = variable(2.0)
    assert torch.autograd.grad(Layer()(x), x) == (12.0,)
    for again in (pickle.loads(pickle.dumps(diffuse)), copy.deepcopy(diffuse)):
        assert_close(again(variable(fn.U), 0.2), reference(variable(fn.U), 0.2))


def test_a_mode_without_a_rule_raises():
    function, x = wrap(fn.black_box, engine="source"), variable(2.0)
    assert torch.autograd.grad(function(x), x) == (12.0,)
    with pytest.raises(srcdiff.ForwardNotImplementedError):
        jacfwd(function)(x)


PARAMETER = variable(1.0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: srcdiff.grad(np.sum)(x), "see srcdiff.interop.torch"),
        (lambda x: srcdiff.grad(lambda s: torch.nn.functional.relu(s * x))(1.0), "no .*rule"),
        (lambda x: wrap(3), "Only a function"),
        (lambda x: wrap(np.sin, wrt=1), "no keyword `wrt`"),
        (lambda x: wrap(np.sin)(x.view(torch.bits16)), "does not compute with bits16"),
        (lambda x: wrap(np.sin)(x.to_sparse()), "sparse"),
        (lambda x: wrap(lambda x: PARAMETER)(x), "Pass it as an argument"),
        (lambda x: wrap(lambda x: {x[0]})(x), "holds a set"),
        (lambda x: wrap(lambda x, rng: x)(x, np.random.default_rng()), "no generator"),
        (lambda x: wrap(fn.noisy)(x).sum().backward(), "same arguments differ"),
        (lambda x: wrap(np.sin, out=(4,))(x), "shape and a dtype"),
        (lambda x: wrap(np.sin, out=torch.empty(3))(x), r"shape \(4,\), where float32 of shape"),
        (lambda x: wrap(np.sin, out=torch.arange(4))(x), "where int64"),
        (lambda x: wrap(np.sin, out=(x, x))(x), "`out` has a tuple"),
        (lambda x: wrap(lambda x: (x, x), out=x)(x), "returns a tuple"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(srcdiff.SrcdiffError, match=message):
        call(variable(fn.U))


def test_no_leak():
    u = variable(fn.U)
    assert fn.growth(lambda: diffuse(u, 0.2, 1).sum().backward(), 10_000) < 100


def test_docstring():
    fn.check_docstring(srcdiff.interop.torch)
