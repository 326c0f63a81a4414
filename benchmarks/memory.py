"""Peak memory of each gradient beside the manually derived one's, and what checkpoints save."""

import importlib
import tracemalloc

import numpy as np

import srcdiff

ARRAY_WORKLOADS = ["rosenbrock", "mlp_small", "rnn", "mlp_large", "gmm", "gp", "heat"]


def peak(function, inputs):
    """The most bytes that a call holds at once, beyond its arguments."""
    function(*inputs())
    args = inputs()
    tracemalloc.start()
    function(*args)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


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


def main():
    print(f"{'peak kB':12}{'hand':>10}{'srcdiff':>10}{'ratio':>7}")
    for name in ARRAY_WORKLOADS:
        w = importlib.import_module(f"workloads.{name}")
        hand, ours = (peak(f, w.inputs) for f in (w.by_hand, srcdiff.grad(w.f, w.WRT)))
        print(f"{name:12}{hand / 1e3:10.1f}{ours / 1e3:10.1f}{ours / hand:7.2f}")
    every, few = (
        peak(srcdiff.grad(f), lambda: (np.linspace(0, 1, 10_000),))
        for f in (plain, with_checkpoints)
    )
    print(f"\n1,000 steps with 10 snapshots take {few / every:.1%} of the plain memory")


if __name__ == "__main__":
    main()
