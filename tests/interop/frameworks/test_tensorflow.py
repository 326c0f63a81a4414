"""NumPy functions as TensorFlow operations, eagerly and in graphs."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

import srcdiff
from interop.frameworks import functions as fn
from srcdiff.interop.tensorflow import wrap

pytestmark = pytest.mark.frameworks
diffuse, reference = (
    wrap(fn.diffuse),
    partial(fn.diffuse_in, SimpleNamespace(sin=tf.sin, stack=tf.stack)),
)
U = tf.constant(fn.U)
assert_close = partial(np.testing.assert_allclose, rtol=1e-10, atol=1e-12, strict=True)


def reverse(f):
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.reduce_sum(tf.abs(f(x)) ** 2)
        return tape.gradient(y, x)

    return gradient


def forward(f):
    def tangent(x):
        with tf.autodiff.ForwardAccumulator(x, x * x) as accumulator:
            y = f(x)
        return accumulator.jvp(y)

    return tangent


def jacobian(f):
    def matrix(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = f(x)
        return tape.jacobian(y, x)

    return matrix


@pytest.mark.parametrize(
    "transforms",
    [
        [],
        [tf.function],
        [reverse],
        [forward],
        [jacobian],
        [reverse, reverse],
        [reverse, forward],
        [forward, reverse],
        [reverse, tf.function],
        [reverse, reverse, tf.function],
        [tf.function, reverse, reverse],
        [tf.function, forward],
        [reverse, tf.function, forward],
        [reverse, tf.function, reverse],
        [tf.function, reverse, reverse, tf.function],
        [reverse, jacobian, tf.function],
        [jacobian, reverse, tf.function],
    ],
    ids=lambda transforms: "-".join(each.__name__ for each in transforms),
)
def test_against_tensorflows_own_operations(transforms):
    def found(u):
        return diffuse(u, u[2], tf.constant(2))

    def expected(u):
        return reference(u, u[2], 2)

    for transform in transforms:
        found = transform(found)
        expected = expected if transform is tf.function else transform(expected)
    assert_close(found(U).numpy(), expected(U).numpy())


def test_forward_mode_inside_a_graph_raises():
    cube = wrap(lambda x: x**3)
    with pytest.raises(srcdiff.ForwardNotImplementedError, match="eagerly"):
        tf.function(forward(cube), autograph=False)(U)
    with pytest.raises(srcdiff.ForwardNotImplementedError, match="no forward mode"):
        tf.function(forward(reverse(cube)))(U)


def test_complex():
    z = tf.constant([1 + 2j, 0.5 - 1j])
    found = reverse(lambda z: wrap(fn.spiral)(z, 0.7))(z)
    assert_close(found.numpy(), reverse(lambda z: z * z * 0.7 + tf.math.conj(z))(z).numpy())


@pytest.mark.parametrize("staged", [lambda f: f, tf.function], ids=["eager", "graph"])
def test_nested_values_variables_and_integers(staged):
    x, unused, gain = (
        tf.Variable(U),
        tf.Variable([1.0], dtype="float64"),
        tf.Variable(np.float64(2)),
    )

    @staged
    def step():
        with tf.GradientTape() as tape:
            state, index = {"x": x, "weights": [x[:3], 0.5]}, tf.constant([0, 0, 2])
            result = wrap(fn.nested)(state, index, unused, settings=fn.Settings(gain))
            # The gradient of a gather is sparse.
            loss = tf.gather(result["y"], [0, 2])
        return result["peak"], tape.gradient(loss, (x, unused, gain))

    peak, (dx, dunused, dgain) = step()
    a, _, c, _ = fn.U
    assert peak == 3 and peak.dtype.is_integer
    assert_close(dx.numpy(), np.array([4 * a, 0, 4 * c, 0]))
    assert_close(dunused.numpy(), np.zeros(1))
    assert_close(dgain.numpy(), a * a + c * c)


def test_lengths_that_the_graph_does_not_know():
    rows = wrap(lambda x: np.sum(x * x, axis=1, keepdims=True))
    signature = [tf.TensorSpec([None, 2], tf.float32)]
    shape = tf.function(rows).get_concrete_function(*signature).output_shapes
    assert shape.as_list() == [None, 1]
    gradient = tf.function(reverse(rows), input_signature=signature)
    for count in (1, 3):
        assert_close(gradient(tf.ones([count, 2])).numpy(), np.full((count, 2), 8, np.float32))
    with pytest.raises(srcdiff.ArgumentError, match="Pass `out`"):
        tf.function(rows, autograph=False).get_concrete_function(tf.TensorSpec(None))


def test_out():
    narrow = tf.function(wrap(np.sin, out=tf.TensorSpec([None], tf.float32)))
    assert narrow(U).dtype == tf.float32
    np.testing.assert_allclose(reverse(narrow)(U).numpy(), np.sin(2 * fn.U), rtol=1e-6, strict=True)
    wrong = wrap(np.sin, out=tf.TensorSpec([3], tf.float64))
    with pytest.raises(srcdiff.ArgumentError, match=r"shape \(4,\)"):
        wrong(U)
    with pytest.raises(tf.errors.OpError, match=r"shape \(4,\)"):
        tf.function(wrong)(U)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wrap(lambda x: tf.Variable(1.0))(U), "(?s)tf.Variable.*return NumPy arrays"),
        (lambda: wrap(len)(tf.constant(["a"])), "string"),
        (lambda: wrap(np.sin)(tf.sparse.from_dense(U)), "SparseTensor"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(srcdiff.SrcdiffError, match=message):
        call()


def test_a_graph_of_constants_reads_globals_at_each_call():
    factor = [1.0]
    scaled = wrap(lambda x: factor[0] * np.sum(x))
    graph = tf.function(lambda: (scaled(U), reverse(scaled)(U), scaled(2.0)), autograph=False)
    for factor[0] in 1.0, 5.0:
        value, gradient, of_number = graph()
        assert_close(value.numpy(), factor[0] * np.sum(fn.U))
        assert_close(gradient.numpy(), np.full(4, 2 * factor[0] * value))
        assert of_number == 2 * factor[0]


def in_loop(f):
    return lambda u: tf.while_loop(lambda i, u: i < 2, lambda i, u: (i + 1, f(u)), (0, u))[1]


@pytest.mark.parametrize(
    "transform",
    [
        in_loop,
        tf.recompute_grad,
        jacobian,
        lambda f: lambda u: tf.cond(u[0] > 0, lambda: f(u), lambda: u),
        lambda f: lambda u: tf.vectorized_map(f, tf.stack([u, -u])),
        lambda f: lambda u: tf.map_fn(f, tf.stack([u, -u])),
    ],
)
def test_control_flow_in_a_graph(transform):
    found, expected = (reverse(transform(lambda u, f=f: f(u, 0.2))) for f in (diffuse, reference))
    assert_close(tf.function(found, autograph=False)(U).numpy(), expected(U).numpy())


def test_xla_is_refused():
    with pytest.raises(srcdiff.UnsupportedError, match="graph that XLA compiles"):
        tf.function(lambda u: diffuse(u, 0.2), jit_compile=True)(U)


def test_a_result_with_no_tensors():
    assert tf.function(wrap(lambda u: None))(U) is None


@pytest.mark.parametrize("staged", [lambda f: f, tf.function], ids=["eager", "graph"])
def test_short_floats(staged):
    x, square = tf.constant([1.0, 2.0], tf.bfloat16), wrap(lambda x: x * x)
    value, gradient = staged(square)(x), staged(reverse(square))(x)
    assert value.dtype == gradient.dtype == tf.bfloat16
    assert (value.numpy().tolist(), gradient.numpy().tolist()) == ([1, 4], [4, 32])


def test_no_leak():
    gradient = reverse(lambda u: diffuse(u, 0.2, 1))
    compiled = tf.function(gradient)
    assert fn.growth(lambda: compiled(U), 2000) < 100
    assert fn.growth(lambda: gradient(U), 500) < 100


def test_docstring():
    fn.check_docstring(srcdiff.interop.tensorflow)
