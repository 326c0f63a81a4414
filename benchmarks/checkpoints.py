"""The time and peak memory of a gradient through 1,000 steps, with and without checkpoints."""

import tracemalloc
from time import process_time

import numpy as np

import srcdiff


def cost(f):
    gradient, u = srcdiff.grad(f), np.linspace(0, 1, 10_000)
    gradient(u)
    start = process_time()
    gradient(u)
    seconds = process_time() - start
    tracemalloc.start()
    gradient(u)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, most])


def step(u):
    u[1:-1] += 0.1 * np.tanh(u[2:] - 2 * u[1:-1] + u[:-2])


def plain(u):
    for _ in range(1000):
        step(u)
    return u @ u


def with_checkpoints(u):
    for _ in srcdiff.checkpointed(range(1000), snapshots=10):
        step(u)
    return u @ u


if __name__ == "__main__":
    time, memory = cost(with_checkpoints) / cost(plain)
    print(f"10 snapshots take {memory:.1%} of the plain memory, and {time:.1f} times the time")
