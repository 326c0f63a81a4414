"""A wave on 192 x 192 cells for 900 steps, reversed from 30 snapshots."""

import numpy as np

import srcdiff

from ._shared import gradient_in_jax, has_the_slope_of

N, STEPS = 192, 900
PULSE = np.exp(-np.sum((np.indices((N, N)) - 60.0) ** 2, axis=0) / 30)


def inputs():
    return (np.random.default_rng(0).uniform(0.2, 0.3, (N - 2, N - 2)),)


def curvature(u):
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]


def f(speed):
    u, v, heard = PULSE.copy(), np.zeros((N - 2, N - 2)), 0.0
    for _ in srcdiff.checkpointed(range(STEPS), snapshots=30):
        v += speed * curvature(u)
        u[1:-1, 1:-1] += v
        heard += np.sum(u[150] ** 2)
    return heard


def for_srcdiff(**options):
    return srcdiff.grad(f, (0,), **options)


def reference(*args):
    return has_the_slope_of(f, *args)


def for_jax():
    import jax
    import jax.numpy as jnp

    def port(speed):
        def step(state, _):
            u, v = state
            v = v + speed * curvature(u)
            u = u + jnp.pad(v, 1)
            return (u, v), jnp.sum(u[150] ** 2)

        stretch = jax.checkpoint(lambda state, _: jax.lax.scan(step, state, length=30))
        return jax.lax.scan(stretch, (PULSE, jnp.zeros_like(speed)), length=30)[1].sum()

    return gradient_in_jax(port)
