"""Molecular dynamics in a periodic box, with cell lists, a thermostat and a pair histogram."""

import itertools
from types import SimpleNamespace

import numpy as np

BOX, CUTOFF, SKIN = 4.5, 1.3, 0.2


def nearest_image(r):
    return r - BOX * np.round(r / BOX)


def neighbour_list(positions):
    count = int(BOX // (CUTOFF + SKIN))
    cells = {}
    for atom, position in enumerate(positions):
        key = tuple((position % BOX / BOX * count).astype(int))
        cells.setdefault(key, []).append(atom)
    pairs = set()
    for (cx, cy), atoms in cells.items():
        for dx, dy in itertools.product((-1, 0, 1), repeat=2):
            for i in atoms:
                for j in cells.get(((cx + dx) % count, (cy + dy) % count), ()):
                    gap = np.linalg.norm(nearest_image(positions[i] - positions[j]))
                    if i < j and gap < CUTOFF + SKIN:
                        pairs.add((i, j))
    return np.array(sorted(pairs)).T


def forces(positions, pairs, epsilon, sigma):
    i, j = pairs
    r = nearest_image(positions[i] - positions[j])
    r2 = np.einsum("pk,pk->p", r, r)
    s6 = (sigma**2 / r2) ** 3
    strength = 24 * epsilon * (2 * s6**2 - s6) / r2 * (1 - r2 / CUTOFF**2) ** 2
    strength[r2 > CUTOFF**2] = 0
    total = np.zeros_like(positions)
    np.add.at(total, i, strength[:, np.newaxis] * r)
    np.subtract.at(total, j, strength[:, np.newaxis] * r)
    return total, np.sqrt(r2)


def loss(potential, positions, seed, steps=12, dt=0.02):
    rng = np.random.default_rng(seed)
    state = SimpleNamespace(x=positions, v=rng.normal(size=positions.shape), built_at=None)
    state.v -= state.v.mean(axis=0)
    centres, density = np.linspace(0.8, CUTOFF, 5), 0
    for step in range(steps):
        if state.built_at is None or np.abs(state.x - state.built_at).max() > SKIN / 2:
            pairs, state.built_at = neighbour_list(state.x), state.x.copy()
        force, distances = forces(state.x, pairs, **potential)
        state.v += dt * force
        state.x += dt * state.v
        if step % 4 == 3:
            state.v *= np.sqrt(1 + 0.3 * (1.0 / np.mean(state.v**2) - 1))
            density += np.exp(-(((distances[:, None] - centres) / 0.1) ** 2)).sum(0)
    return np.sum((density / density.sum() - 0.2) ** 2) + 0.01 * np.sum(state.v**2)


WRT = (0, 1)


def inputs(rng):
    lattice = (np.indices((4, 4)).reshape(2, -1).T + 0.5) * BOX / 4
    return {"epsilon": 1.0, "sigma": 0.95}, lattice + rng.uniform(-0.05, 0.05, lattice.shape), 3
