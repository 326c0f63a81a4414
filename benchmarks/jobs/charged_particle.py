"""Where a particle lands, when its force is itself a gradient: a derivative inside a loop."""

import numpy as np

import srcdiff

from ._shared import from_jax, has_the_slope_of

DT = 0.1


def inputs():
    return (np.array([0.2]),)


def potential(x, w):
    moving, fixed = np.array([10.0, 10.0 - w[0]]), np.array([10.0, 0.0])
    return 1.0 / np.linalg.norm(x - moving) + 1.0 / np.linalg.norm(x - fixed)


def field_by_hand(x, w):
    a, b = x - np.array([10.0, 10.0 - w[0]]), x - np.array([10.0, 0.0])
    return -a / np.linalg.norm(a) ** 3 - b / np.linalg.norm(b) ** 3


def miss(w, field):
    x, velocity = np.array([0.0, 8.0]), np.array([0.75, 0.0])
    while x[1] + DT * velocity[1] > 0.0:
        x, velocity = x + DT * velocity, velocity - DT * field(x, w)
    return (x[0] - x[1] / velocity[1] * velocity[0]) ** 2


FIELD = srcdiff.grad(potential)


def f(w):
    return miss(w, FIELD)


def for_srcdiff(**options):
    return srcdiff.grad(f, (0,), **options)


def reference(w):
    return has_the_slope_of(lambda w: miss(w, field_by_hand), w)


def for_jax():
    """JAX cannot reverse a while loop, so the outer derivative is taken forwards."""
    import jax
    import jax.numpy as jnp

    def energy(x, w):
        return jnp.sum(1.0 / jnp.linalg.norm(x - jnp.array([[10, 10 - w[0]], [10, 0]]), axis=1))

    def port(w):
        x, velocity = jax.lax.while_loop(
            lambda s: s[0][1] + DT * s[1][1] > 0.0,
            lambda s: (s[0] + DT * s[1], s[1] - DT * jax.grad(energy)(s[0], w)),
            (jnp.array([0.0, 8.0]), jnp.array([0.75, 0.0])),
        )
        return (x[0] - x[1] / velocity[1] * velocity[0]) ** 2

    return from_jax(jax.jacfwd(port, (0,)))
