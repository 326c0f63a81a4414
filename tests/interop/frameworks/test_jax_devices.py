"""Wrapped functions on several devices, against the same functions in JAX's own operations."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P
from jax.sharding import AxisType, NamedSharding

from srcdiff.interop.jax import wrap

pytestmark = pytest.mark.frameworks
W, X = np.array([1.0, 2.0], "f4"), np.arange(8, dtype="f4").reshape(4, 2) / 4
AUTO = jax.make_mesh((2, 2), ("i", "j"), (AxisType.Auto,) * 2)
EXPLICIT = jax.make_mesh((2, 2), ("i", "j"), (AxisType.Explicit,) * 2)


def model(w, x):
    return w**2 * x**3


def sharded(f, w=P(), x=P("i"), out=P("i"), **options):  # noqa: B008
    return jax.shard_map(f, mesh=AUTO, in_specs=(w, x), out_specs=out, **options)


def in_scan(f):
    return lambda w, x: jax.lax.scan(lambda x, _: (f(w, x) / 9, None), x, length=2)[0]


def with_inner_gradient(f):
    def gradient(w, x):
        return jax.grad(lambda w: jax.lax.psum(f(w, x).sum(), "i"))(w)

    return sharded(gradient, out=P())


def on_explicit_mesh(f):
    return lambda w, x: f(jax.reshard(w, P("j")), jax.reshard(x, P("i", "j")))


def constrained(f):
    return lambda w, x: f(w, jax.lax.with_sharding_constraint(x, NamedSharding(AUTO, P("i"))))


PLACEMENTS = {
    "shared parameter": sharded,
    "unchecked": partial(sharded, check_vma=False),
    "an axis each": partial(sharded, w=P("j"), x=P("i", "j"), out=P("i", "j")),
    "all shared": partial(sharded, x=P(), out=P()),
    "some axes manual": partial(sharded, axis_names={"i"}),
    "mean inside": lambda f: sharded(lambda w, x: jax.lax.pmean(f(w, x), "i"), out=P()),
    "gradient inside": with_inner_gradient,
    "vmap inside": lambda f: sharded(jax.vmap(f, (None, 0))),
    "vmap outside": lambda f: lambda w, x: jax.vmap(sharded(f), (0, None))(jnp.stack([w, -w]), x),
    "scan inside": lambda f: sharded(in_scan(f)),
    "remat inside": lambda f: sharded(jax.checkpoint(f)),
    "constant operand": lambda f: sharded(lambda w, x: f(jnp.ones(2), x) * f(w, 2.0)),
    "pmap": lambda f: jax.pmap(f, in_axes=(None, 0)),
    "automatic": constrained,
    "explicit": on_explicit_mesh,
    "explicit vmap": lambda f: lambda w, x: jax.vmap(f, (None, 0))(w, jax.reshard(x, P("i"))),
    "explicit shard_map": lambda f: on_explicit_mesh(jax.shard_map(f, out_specs=P("i", "j"))),
}


def derivatives(f, w, x):
    def total(w, x):
        return jnp.sum(f(w, x) ** 2)

    gradient = jax.value_and_grad(total, (0, 1))
    return jax.jvp(gradient, (w, x), (w, x))


def assert_close(found, expected):
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-5, strict=True), found, expected)


@pytest.mark.parametrize("name", PLACEMENTS)
def test_placements(name):
    def run(f):
        return jax.jit(partial(derivatives, PLACEMENTS[name](f)))(W, X)

    with jax.set_mesh(EXPLICIT if "explicit" in name else None):
        assert_close(run(wrap(model)), run(model))


@pytest.mark.parametrize("name", ["shared parameter", "pmap", "explicit", "explicit vmap"])
def test_without_jit(name):
    def run(f):
        return jax.value_and_grad(lambda w: PLACEMENTS[name](f)(w, jnp.array(X)).sum())(
            jnp.array(W)
        )

    with jax.set_mesh(EXPLICIT if "explicit" in name else None):
        assert_close(run(wrap(model)), run(model))


@pytest.mark.parametrize("staged", [lambda f: f, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("mesh", [AUTO, EXPLICIT], ids=["automatic", "explicit"])
def test_the_function_sees_all_of_a_sharded_array(mesh, staged):
    x = jax.device_put(X, NamedSharding(mesh, P("i", "j")))
    with jax.set_mesh(mesh):
        gradient = staged(jax.grad(lambda x: jnp.sum(x * wrap(np.sum)(x))))(x)
    assert_close(gradient, np.full_like(X, 2 * X.sum()))
