"""NumPy functions among JAX's transformations."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

import srcdiff
from interop.frameworks import functions as fn
from srcdiff.interop.jax import wrap

pytestmark = pytest.mark.frameworks
diffuse, reference = wrap(fn.diffuse), partial(fn.diffuse_in, jnp)
Shape = jax.ShapeDtypeStruct


@pytest.fixture
def double():
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)


def assert_close(found, expected):
    jax.tree.map(
        partial(np.testing.assert_allclose, rtol=1e-10, atol=1e-12, strict=True), found, expected
    )


def total(f):
    return lambda *args: jnp.sum(f(*args) ** 2)


def over_rates(f):
    return lambda u, rate: jax.vmap(f, (None, 0))(u, rate * jnp.arange(3.0))


def over_columns(f):
    return lambda u, rate: jax.vmap(f, (1, None))(jnp.outer(u, u[:2]), rate)


def in_scan(f):
    return lambda u, rate: jax.lax.scan(lambda u, _: (f(u, rate), None), u, length=2)[0]


def both(transform):
    return partial(transform, argnums=(0, 1))


TRANSFORMS = {
    "plain": lambda f: f,
    "grad": lambda f: both(jax.grad)(total(f)),
    "jacfwd": both(jax.jacfwd),
    "jacrev": both(jax.jacrev),
    "hessian": lambda f: both(jax.hessian)(total(f)),
    "reverse twice": lambda f: both(jax.jacrev)(both(jax.grad)(total(f))),
    "reverse of forward": lambda f: both(jax.jacrev)(both(jax.jacfwd)(f)),
    "forward twice": lambda f: jax.jacfwd(jax.jacfwd(f, 1)),
    "vmap of grad": lambda f: over_columns(jax.grad(total(f))),
    "grad of two vmaps": lambda f: both(jax.grad)(total(over_columns(over_rates(f)))),
    "empty batch": lambda f: lambda u, rate: jax.vmap(f, (None, 0))(u, jnp.zeros(0)),
    "grad of scan": lambda f: both(jax.grad)(total(in_scan(f))),
    "grad of cond": lambda f: both(jax.grad)(
        lambda u, rate: jax.lax.cond(rate > 0, total(f), lambda u, rate: rate, u, rate)
    ),
    "linearize": lambda f: lambda u, rate: jax.linearize(f, u, rate)[1](-u, rate),
    "grad of remat": lambda f: both(jax.grad)(total(jax.checkpoint(f))),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transformations(double, name):
    args, transform = (jnp.array(fn.U), jnp.array(0.2)), TRANSFORMS[name]
    expected = jax.jit(transform(reference))(*args)
    assert_close(transform(diffuse)(*args), expected)
    assert_close(jax.jit(transform(diffuse))(*args), expected)


def test_complex(double):
    z, r = jnp.array([1 + 2j, 0.5 - 1j]), jnp.array(0.7)
    check_grads(wrap(fn.spiral), (z, r), order=2)
    found, expected = (
        jax.vjp(f, z, r)[1](z) for f in (wrap(fn.spiral), lambda z, r: z * z * r + z.conj())
    )
    assert_close(found, expected)


def test_nested_values_and_integers(double):
    def loss(x, index, unused, gain):
        state = {"x": x, "weights": [x[:3], 0.5]}
        result = wrap(fn.nested)(state, index, unused, settings=fn.Settings(gain))
        return result["y"].sum(), result["peak"]

    gradient = jax.jit(jax.grad(loss, (0, 1, 2, 3), has_aux=True, allow_int=True))
    (dx, dindex, dunused, dgain), peak = gradient(fn.U, jnp.array([0, 0, 2]), jnp.ones(2), 2.0)
    a, b, c, _ = fn.U
    assert_close(dx, 2 * np.array([2 * a + b, a, 2 * c, 0]))
    assert_close((dunused, dgain), (np.zeros(2), np.array(a * a + a * b + c * c)))
    assert dindex.dtype == jax.float0 and peak == 3


def test_out_spares_the_trial_call():
    def head(x, count):
        assert count > 0
        return {"head": x[:count].astype(np.float64), "size": len(x)}

    with pytest.raises(srcdiff.SrcdiffError, match="Pass `out`"):
        jax.jit(wrap(head))(jnp.ones(4), 2)
    out = {"size": Shape((), jnp.float32), "head": Shape((2,), jnp.float16)}
    for given in (out, lambda x, count: out):
        result = jax.jit(wrap(head, given))(jnp.ones(4), 2)
        assert jax.tree.map(lambda x: Shape(x.shape, x.dtype), result) == out
    tangents = jax.jvp(lambda x: wrap(head, out)(x, 2), (jnp.ones(4),), (jnp.ones(4),))[1]
    assert tangents["size"] == 0 and tangents["head"].tolist() == [1, 1]


def test_a_result_that_does_not_match_raises():
    wrong = wrap(np.sin, out=Shape((3,), jnp.float32))
    with pytest.raises(srcdiff.ArgumentError, match=r"shape \(4,\)"):
        wrong(jnp.ones(4))
    with pytest.raises(Exception, match=r"shape \(4,\), where float32"):
        jax.jit(wrong)(jnp.ones(4)).block_until_ready()


def test_reverse_mode_needs_no_forward_rule():
    function = wrap(fn.black_box, engine="source")
    assert jax.jit(jax.grad(function))(2.0) == 12.0
    with pytest.raises(srcdiff.ForwardNotImplementedError):
        jax.jvp(function, (2.0,), (1.0,))


@pytest.mark.parametrize("staged", [lambda f: f, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float8_e4m3fn, jnp.float16])
def test_short_floats(dtype, staged):
    x, square = jnp.array([1.0, 2.0], dtype), wrap(lambda x: np.sum(x * x))
    value, gradient = staged(jax.value_and_grad(square))(x)
    assert (value.dtype, gradient.dtype, float(value), gradient.tolist()) == (
        dtype,
        dtype,
        5,
        [2, 4],
    )
    assert staged(wrap(np.square, out=x))(jnp.ones(2)).dtype == dtype


def test_a_random_key_is_refused_but_its_data_is_a_seed():
    noisy, key = wrap(lambda x, seed: x * np.random.default_rng(seed).random()), jax.random.key(0)
    with pytest.raises(srcdiff.ArgumentError, match="takes no random key"):
        noisy(1.0, key)
    value, slope = jax.jit(jax.value_and_grad(noisy))(1.0, jax.random.key_data(key))
    assert value == slope == np.float32(np.random.default_rng([0, 0]).random())


def test_jit_reads_globals_at_each_call():
    factor = [1.0]
    scaled = wrap(lambda x: factor[0] * np.sum(x))
    compiled = jax.jit(lambda: jax.value_and_grad(scaled)(jnp.ones(1)))
    for factor[0] in 1.0, 5.0:
        assert compiled() == (factor[0], factor[0])


def test_no_leak():
    u, gradient = jnp.array(fn.U), jax.grad(lambda u: diffuse(u, 0.2, 1)[0])
    compiled = jax.jit(gradient)
    assert fn.growth(lambda: compiled(u).block_until_ready(), 2000) < 100
    assert fn.growth(lambda: gradient(u), 500) < 100


def test_docstring():
    fn.check_docstring(srcdiff.interop.jax)
