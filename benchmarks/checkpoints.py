"""The time and peak memory of two gradients with checkpoints, over those without."""

import tracemalloc
from time import process_time

import numpy as np
from common import show, table
from jobs import wave_grid

import srcdiff


def cost(f, x, jit):
    gradient = srcdiff.grad(f, jit=jit, threads=1)
    gradient(x)
    start = process_time()
    gradient(x)
    seconds = process_time() - start
    tracemalloc.start()
    gradient(x)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, most])


def step(u):
    u[1:-1] += 0.1 * np.tanh(u[2:] - 2 * u[1:-1] + u[:-2])


def plain_line(u):
    for _ in range(1000):
        step(u)
    return u @ u


def line(u):
    for _ in srcdiff.checkpointed(range(1000), snapshots=10):
        step(u)
    return u @ u


def plain_wave(speed):
    u, v, heard = wave_grid.PULSE.copy(), np.zeros(speed.shape), 0.0
    for _ in range(wave_grid.STEPS):
        v += speed * wave_grid.curvature(u)
        u[1:-1, 1:-1] += v
        heard += np.sum(u[150] ** 2)
    return heard


LOOPS = {
    "line": (line, plain_line, np.linspace(0, 1, 10_000)),
    "wave_grid": (wave_grid.f, plain_wave, *wave_grid.inputs()),
}

if __name__ == "__main__":
    rows = [["", "time", "peak memory"]]
    for name, (f, plain, x) in LOOPS.items():
        for jit in False, True:
            ratios = cost(f, x, jit) / cost(plain, x, jit)
            rows.append([f"{name}{' jit' * jit}", *map(show, ratios)])
    table("With checkpoints, over without", rows)
