"""100 bodies for 20 leapfrog steps, with a matrix for each coordinate: many small loop nests."""

import numpy as np

from ._shared import gradient_in_jax, has_the_slope_of

BODIES, STEPS, DT, SOFTENING = 100, 20, 0.01, 0.1


def inputs():
    rng = np.random.default_rng(0)
    return *rng.normal(size=(2, BODIES, 3)), rng.uniform(0.1, 0.3, (BODIES, 1))


def gaps(places):
    x, y, z = places[:, 0:1], places[:, 1:2], places[:, 2:3]
    return x.T - x, y.T - y, z.T - z


def acceleration(places, masses):
    dx, dy, dz = gaps(places)
    cubes = dx**2 + dy**2 + dz**2 + SOFTENING**2
    cubes[cubes > 0] = cubes[cubes > 0] ** -1.5
    return np.hstack(((dx * cubes) @ masses, (dy * cubes) @ masses, (dz * cubes) @ masses))


def energy(places, speeds, masses):
    dx, dy, dz = gaps(places)
    nearness = np.sqrt(dx**2 + dy**2 + dz**2 + SOFTENING**2)
    nearness[nearness > 0] = 1.0 / nearness[nearness > 0]
    return 0.5 * np.sum(masses * speeds**2) + np.sum(np.triu(masses * masses.T * nearness, 1))


def f(places, speeds, masses):
    places, speeds = places.copy(), speeds - np.mean(masses * speeds, axis=0) / np.mean(masses)
    pull, energies = acceleration(places, masses), np.empty(STEPS + 1)
    energies[0] = energy(places, speeds, masses)
    for step in range(STEPS):
        speeds += pull * DT / 2
        places += speeds * DT
        pull = acceleration(places, masses)
        speeds += pull * DT / 2
        energies[step + 1] = energy(places, speeds, masses)
    return np.sum(energies)


def for_srcdiff(**options):
    import srcdiff

    return srcdiff.grad(f, (0, 1, 2), **options)


def reference(*args):
    return has_the_slope_of(f, *args)


def for_jax():
    import jax
    import jax.numpy as jnp

    def port(places, speeds, masses):
        def measured(places, speeds):
            apart = gaps(places)
            nearness = jax.lax.rsqrt(sum(each**2 for each in apart) + SOFTENING**2)
            pull = jnp.hstack([(each * nearness**3) @ masses for each in apart])
            return pull, jnp.sum(jnp.triu(masses * masses.T * nearness, 1))

        def step(state, _):
            places, speeds, pull = state
            speeds = speeds + pull * DT / 2
            places = places + speeds * DT
            pull, held = measured(places, speeds)
            speeds = speeds + pull * DT / 2
            return (places, speeds, pull), held + 0.5 * jnp.sum(masses * speeds**2)

        speeds = speeds - jnp.mean(masses * speeds, axis=0) / jnp.mean(masses)
        pull, held = measured(places, speeds)
        later = jax.lax.scan(step, (places, speeds, pull), length=STEPS)[1]
        return held + 0.5 * jnp.sum(masses * speeds**2) + later.sum()

    return gradient_in_jax(port, 3)
