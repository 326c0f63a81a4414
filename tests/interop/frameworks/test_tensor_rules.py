"""Derivatives of functions of TensorFlow's tensors, against `tf.GradientTape`."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
import tensorflow as tf

import srcdiff
import srcdiff.interop.tensorflow
from srcdiff import d
from srcdiff.rules.registry import RULES, Mode
from srcdiff.runtime.tensors import name_of

pytestmark = pytest.mark.frameworks
RNG = np.random.default_rng(0)
SOURCE = {"engine": "source"}


def tensor(*shape, low=0.2, high=0.9):
    return tf.constant(RNG.uniform(low, high, shape))


def signed(*shape):
    return tensor(*shape, low=-2.0, high=2.0)


def random_like(tree):
    return tf.nest.map_structure(lambda x: tf.cast(signed(*x.shape), x.dtype), tree)


def assert_close(found, expected):
    tf.nest.assert_same_structure(found, expected)
    for ours, theirs in zip(*map(tf.nest.flatten, (found, expected)), strict=True):
        assert isinstance(ours, tf.Tensor)
        tolerance = 1e-9 if ours.dtype == tf.float64 else 1e-5
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), tolerance, tolerance, strict=True)


def taped(f, args, seed=None):
    with tf.GradientTape() as tape:
        tape.watch(args)
        value = f(*args)
    found = tape.gradient(value, args, seed, unconnected_gradients="zero")
    return tf.nest.map_structure(tf.convert_to_tensor, found)


def dot(left, right):
    pairs = zip(tf.nest.flatten(left), tf.nest.flatten(right), strict=True)
    return sum(np.vdot(a, b) for a, b in pairs)


def check(f, *args, **options):
    """Reverse mode equals the tape's, and forward mode is its transpose."""
    wrt, options = tuple(range(len(args))), SOURCE | options
    value, pullback = srcdiff.vjp(f, wrt, **options)(*args)
    assert_close(value, f(*args))
    seed, directions = random_like(value), random_like(args)
    expected = taped(f, args, seed)
    assert_close(pullback(seed), expected)
    tangent = srcdiff.tangent(f, wrt, **options)(*args, *directions)
    assert (tangent.shape, tangent.dtype) == (value.shape, value.dtype)
    tolerance = 1e-9 if value.dtype == args_dtype(args) == tf.float64 else 1e-4
    assert dot(tangent, seed) == pytest.approx(dot(directions, expected), tolerance, tolerance)


def args_dtype(args):
    return tf.nest.flatten(args)[0].dtype


def named(names):
    return [eval(f"tf.{name}") for name in names.split()]


UNARY = named(
    """negative square sqrt math.rsqrt math.reciprocal exp math.expm1 math.log math.log1p sin cos
    tan asin acos atan sinh cosh tanh asinh atanh sigmoid math.log_sigmoid math.erf math.erfc
    math.lgamma identity convert_to_tensor"""
)
KINKED = named("abs nn.softplus nn.relu nn.relu6 nn.elu nn.leaky_relu nn.softmax nn.log_softmax")
BINARY = named(
    """add subtract multiply divide truediv realdiv pow atan2 maximum minimum math.divide_no_nan
    math.floormod math.squared_difference"""
)
REDUCTIONS = named("reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_logsumexp")
IMAGES, KERNEL = signed(2, 5, 6, 3), signed(3, 2, 3, 4)
LABELS, WITH_ZEROS = tf.constant([2, 0]), tf.constant(np.array([[0, 2, 3], [0, 0, 1], [4, 4, 1.0]]))
#: For each function, its calls: the differentiated arguments by position, and the keywords.
CALLS = {
    **{f: [([tensor(2, 3)], {})] for f in UNARY},
    **{f: [([tensor(4, 3, low=-8, high=8)], {})] for f in KINKED},
    **{f: [([tensor(2, 1, 3), tensor(4, 1)], {})] for f in BINARY},
    **{
        f: [
            ([signed(2, 3)], {}),
            ([signed(2, 3, 2)], {"axis": (0, -1)}),
            ([WITH_ZEROS + 1], {"axis": 1, "keepdims": True}),
        ]
        for f in REDUCTIONS
    },
    tf.acosh: [([1 + tensor(3)], {})],
    tf.cast: [([signed(3)], {"dtype": tf.float32})],
    tf.clip_by_value: [([signed(4, 3), -tensor(3), tensor()], {})],
    tf.cumsum: [([signed(2, 3)], {"axis": 1, "exclusive": True})],
    tf.matmul: [
        ([signed(2, 3, 4), signed(4, 5)], {}),
        ([signed(4, 3), signed(4, 5)], {"transpose_a": True}),
        ([signed(3, 4), signed(5, 4)], {"transpose_b": True}),
        ([signed(4, 3), signed(5, 4)], {"adjoint_a": True, "transpose_b": True}),
    ],
    tf.reshape: [([signed(2, 3)], {"shape": [-1, 2]})],
    tf.expand_dims: [([signed(2, 3)], {"axis": 1})],
    tf.squeeze: [([signed(2, 1, 3)], {})],
    tf.broadcast_to: [([signed(2, 1)], {"shape": (3, 2, 4)})],
    tf.transpose: [([signed(2, 3)], {}), ([signed(2, 3, 4)], {"perm": [1, 2, 0]})],
    tf.reverse: [([signed(2, 3)], {"axis": [1]})],
    tf.gather: [([signed(2, 3)], {"indices": [2, 0, 2], "axis": 1})],
    tf.tile: [([signed(2, 3)], {"multiples": [2, 2]})],
    tf.concat: [([[signed(2, 3), signed(2, 1)]], {"axis": -1})],
    tf.stack: [([[signed(2, 3), signed(2, 3)]], {"axis": 1})],
    tf.add_n: [([[signed(3), signed(3)]], {})],
    tf.nn.bias_add: [([signed(2, 3), signed(3)], {})],
    tf.nn.sigmoid_cross_entropy_with_logits: [([tensor(2, 3), signed(2, 3)], {})],
    tf.nn.softmax_cross_entropy_with_logits: [
        ([tf.nn.softmax(signed(2, 3)), signed(2, 3)], {}),
        ([tf.nn.softmax(signed(2, 3), 0), signed(2, 3)], {"axis": 0}),
    ],
    tf.nn.conv2d: [
        ([IMAGES, KERNEL], {"strides": 1, "padding": "VALID"}),
        ([IMAGES, KERNEL], {"strides": [2, 1], "padding": "SAME"}),
        ([IMAGES, KERNEL], {"strides": [1, 2, 2, 1], "padding": [[0, 0], [1, 0], [0, 2], [0, 0]]}),
    ],
    **{
        f: [
            ([IMAGES], {"ksize": 2, "strides": 2, "padding": "VALID"}),
            ([IMAGES], {"ksize": [3, 2], "strides": [1, 2, 1, 1], "padding": "SAME"}),
        ]
        for f in named("nn.avg_pool nn.avg_pool2d nn.max_pool nn.max_pool2d")
    },
}


def masked(x, y):
    return tf.where(x > y, x, y * y)


def classified(logits):
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=LABELS, logits=logits)


@pytest.mark.parametrize("function", CALLS, ids=name_of)
def test_rule(function):
    for args, keywords in CALLS[function]:
        check(partial(function, **keywords), *args)


def test_every_rule_is_checked():
    ruled = {f for f in RULES.templates[Mode.REVERSE] if (name_of(f) or "").startswith("tf.")}
    assert ruled - CALLS.keys() == {tf.where, tf.nn.sparse_softmax_cross_entropy_with_logits}


def operators(x, y):
    return -(x**2) / (1 + abs(y)) - 2.0**x * y + x % 0.3 + x**y + (x @ tf.transpose(x))[0, 1]


def recurrent(w, xs):
    h, total = tf.zeros([1, 3], xs.dtype), 0.0
    for x in xs:
        h = tf.tanh(h @ w + x)
        total += tf.reduce_sum(h * h)
        if total > 3:
            break
    return total / xs.shape[0]


def collected(x):
    states = [x]
    for _ in range(int(tf.shape(x)[0]) + 1):
        states.append(tf.sin(states[-1]) * states[0])
    return tf.stack(states) + tf.add_n(states)


def layers(parameters, x):
    for w, b in parameters["layers"]:
        x = tf.nn.relu(x @ w + b)
    return tf.reduce_mean(x * parameters["gain"], axis=0)


def recursive(x, n=3):
    return x if n == 0 else tf.cos(x) * recursive(x, n - 1)


def rebinding(x):
    alias = x
    x *= x
    a, b = x
    return a * alias[1:, None] + b + tf.stop_gradient(x) + tf.cast(tf.cast(x, tf.int32), x.dtype)


SCALE, OFFSETS = tf.Variable(np.float64(1.5)), np.array([0.1, 0.2, 0.3])


def with_constants(x, unused):
    shifts = [1.0, 2.0, 3.0]
    return tf.maximum(OFFSETS * x * SCALE, 0.2) + shifts + tf.math.digamma(SCALE)


def network(kernel, w, images):
    h = tf.nn.max_pool(tf.nn.relu(tf.nn.conv2d(images, kernel, 1, "SAME")), 2, 2, "VALID")
    h = tf.nn.avg_pool(h, 2, 1, "VALID")
    return tf.reduce_mean(classified(tf.reshape(h, [tf.shape(h)[0], -1]) @ w))


PROGRAMS = {
    masked: [signed(2, 3), signed(3)],
    classified: [signed(2, 3)],
    operators: [tensor(2, 3), tensor(3)],
    recurrent: [signed(3, 3), signed(4, 3)],
    collected: [signed(2)],
    layers: [
        {"layers": [(signed(3, 4), tensor(4)), (tensor(4, 2), tensor(2))], "gain": tensor()},
        signed(5, 3),
    ],
    recursive: [signed(3)],
    rebinding: [signed(2)],
    with_constants: [tensor(2, 3), tensor(2)],
    network: [KERNEL, signed(8, 3) / 8, IMAGES],
}


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda f: f.__name__)
def test_program(function):
    check(function, *PROGRAMS[function])


@pytest.mark.parametrize("function", [operators, recurrent, network], ids=lambda f: f.__name__)
def test_float32_and_without_optimising(function):
    check(function, *(tf.cast(x, tf.float32) for x in PROGRAMS[function]), optimize=False)


@pytest.mark.parametrize(
    "function", [operators, recurrent, collected, network], ids=lambda f: f.__name__
)
def test_second_order(function):
    x, *rest = PROGRAMS[function]

    def loss(x):
        return tf.reduce_sum(function(x, *rest) ** 2)

    v, step = random_like(x), 1e-6
    expected = (taped(loss, [x + step * v])[0] - taped(loss, [x - step * v])[0]) / (2 * step)
    gradient = srcdiff.grad(loss, **SOURCE)
    for found in (srcdiff.hvp(loss, **SOURCE)(x, v), srcdiff.vjp(gradient, **SOURCE)(x)[1](v)):
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


def test_special_points():
    check(partial(tf.reduce_prod, axis=1), WITH_ZEROS)
    check(tf.math.divide_no_nan, signed(3, 3), WITH_ZEROS)
    check(tf.maximum, WITH_ZEROS, tf.transpose(WITH_ZEROS))
    powers = srcdiff.grad(lambda x: tf.reduce_sum(x ** tf.constant([0, 1, 2], x.dtype)))
    assert_close(powers(tf.zeros(3)), tf.constant([0.0, 1.0, 0.0]))


def test_labels_need_not_sum_to_one():
    labels, logits = tensor(3), signed(3)
    found = srcdiff.grad(tf.nn.softmax_cross_entropy_with_logits, 1)(labels, logits)
    assert_close(found, taped(lambda z: -tf.reduce_sum(labels * tf.nn.log_softmax(z)), [logits])[0])


def test_each_gradient_is_like_its_argument():
    @dataclass
    class Model:
        weights: tf.Variable
        counts: tf.Tensor
        rate: float
        shift: np.ndarray

    def loss(model):
        counts = tf.cast(model.counts, tf.float32)
        return tf.reduce_sum(
            tf.maximum(model.weights * counts, model.rate) * model.rate + model.shift
        )

    model = Model(tf.Variable([1.0, -2.0]), tf.constant([3, 4]), 0.5, np.zeros((3, 1)))
    found = srcdiff.grad(loss)(model)
    assert_close(found.weights, tf.constant([4.5, 0.0]))
    assert found.counts is None
    assert type(found.rate) is float and found.rate == 12.0
    np.testing.assert_array_equal(found.shift, np.full((3, 1), 2.0), strict=True)
    direction = Model(tf.ones(2), None, 1.0, np.ones((3, 1)))
    assert_close(srcdiff.tangent(loss)(model, direction), tf.constant(22.5))


def test_a_random_draw_is_made_once():
    def noisy(x):
        total = 0.0
        for _ in range(3):
            total += tf.reduce_sum(x * tf.random.normal([2]))
        return total

    value, gradient = srcdiff.value_and_grad(noisy)(tf.ones(2))
    assert_close(value, tf.reduce_sum(gradient))


def test_reporting_a_value_is_allowed(capsys):
    def chatty(x):
        y = tf.reduce_sum(x * x)
        print(y.numpy(), float(y), np.sum(x))
        return y

    assert_close(srcdiff.grad(chatty)(tf.ones(2)), tf.constant([2.0, 2.0]))
    assert capsys.readouterr().out == "2.0 2.0 2.0\n"


def test_the_source_is_tensorflow():
    def loss(w, x):
        return tf.reduce_sum(tf.tanh(x @ w))

    text = srcdiff.source(srcdiff.grad(loss), signed(3, 2), signed(4, 3))
    assert "tf.matmul(x, " in text and "transpose_a=True" in text and "np." not in text


def test_coverage():
    for missing in (tf.linalg.det, tf.image.resize, tf.nn.conv3d, tf.math.digamma, tf.einsum):
        assert missing in srcdiff.UNIMPLEMENTED_ADJOINTS
        assert missing in srcdiff.UNIMPLEMENTED_TANGENTS
    for present in (*CALLS, tf.shape):
        assert present not in srcdiff.UNIMPLEMENTED_ADJOINTS
        assert present not in srcdiff.UNIMPLEMENTED_TANGENTS
    with pytest.raises(srcdiff.ReverseNotImplementedError, match=r"tf\.linalg\.det"):
        srcdiff.grad(lambda x: tf.linalg.det(x))(signed(2, 2))
    with pytest.raises(srcdiff.ForwardNotImplementedError, match=r"tf\.linalg\.det"):
        srcdiff.tangent(lambda x: tf.linalg.det(x))(signed(2, 2), signed(2, 2))


def through_numpy(x):
    array, total = np.zeros(2), np.ones(2)
    array[:] = x
    alias = total
    total += x
    return array @ x.numpy() + np.sum(np.array([x, x])) + np.sum(total * alias) + math.sin(x[0])


def test_numpy_on_tensors():
    x, v = signed(2), signed(2)
    expected = 2 * x + 3 + [math.cos(x[0]), 0]
    assert_close(srcdiff.grad(through_numpy, **SOURCE)(x), expected)
    assert srcdiff.tangent(through_numpy, **SOURCE)(x, v) == pytest.approx(dot(expected, v))


def needs_the_tape(x):
    class Local:
        pass

    return tf.reduce_sum(x * x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: srcdiff.grad(tf.sin)(x), r"shape \(2,\)"),
        (lambda x: srcdiff.grad(tf.reduce_sum)(tf.constant([1, 2])), "no derivative"),
        (lambda x: srcdiff.grad(tf.abs)(tf.constant(1j)), "no derivative"),
        (lambda x: srcdiff.tangent(tf.sin)(x, tf.ones(3)), "shape"),
        (
            lambda x: srcdiff.grad(lambda x: tf.reduce_sum(tf.constant(x)))(x),
            "`tf.constant`",
        ),
        (lambda x: srcdiff.grad(lambda x: SCALE.assign(x[0]))(x), "assign"),
        (lambda x: srcdiff.grad(tf.function(tf.reduce_sum))(x), "no derivative rule"),
        (lambda x: srcdiff.grad(needs_the_tape)(x), "differentiate `needs_the_tape`"),
        (lambda x: srcdiff.grad(tf.reduce_sum, engine="tape")(x), "EagerTensor"),
        (lambda x: srcdiff.export(srcdiff.grad(lambda x: x * x), x[0]), "no tensors"),
        (lambda x: srcdiff.check_grad(tf.reduce_sum, x), "no tensors"),
    ],
)
@pytest.mark.filterwarnings("ignore::srcdiff.TapeFallbackWarning")
def test_refusals(call, message):
    with pytest.raises(srcdiff.SrcdiffError, match=message):
        call(signed(2))


def test_a_users_rule_for_an_operation():
    rules = srcdiff.Registry()

    @rules.adjoint(tf.linalg.det)
    def det(y, input, name=None):
        d[input] = d[y] * y * tf.transpose(tf.linalg.inv(input))

    @rules.tangent_(tf.linalg.det)
    def det_tangent(y, input, name=None):
        d[y] = y * tf.linalg.trace(tf.linalg.solve(input, d[input]))

    check(lambda x: tf.sin(tf.linalg.det(x * x)) * x, signed(2, 2), rules=rules)


def cube(x):
    return x**3


@srcdiff.adjoint(cube)
def cube_adjoint(y, x):
    d[x] = 3 * tf.square(x) * d[y]


@srcdiff.tangent_(cube)
def cube_tangent(y, x):
    d[y] = 3 * tf.square(x) * d[x]


def test_a_users_rule_for_a_function():
    check(lambda x: tf.sin(cube(x)), signed(2, 2))
