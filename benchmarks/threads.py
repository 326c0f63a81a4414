"""The wall-clock time of three gradients under `jit`, on one thread and on more.

Unlike CPU time, this needs a machine that is otherwise idle.
"""

import argparse
import os
from functools import partial
from time import perf_counter

# Read when NumPy loads. BLAS has threads of its own, which are not what is measured.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from common import show, table
from jobs import limited_diffusion, wave_grid

import srcdiff

ROUNDS, SECONDS = 7, 0.2


def pair_potential(x):
    energy = 0.0
    for i in range(len(x)):
        for j in range(i):
            gap = x[i] - x[j]
            inverse = 1.0 / (gap @ gap) ** 3
            energy += 4.0 * inverse * (inverse - 1.0)
    return energy


def atoms():
    lattice = np.indices((20, 10, 10)).reshape(3, -1).T
    return (1.1 * lattice + np.random.default_rng(0).normal(0.0, 0.05, lattice.shape),)


JOBS = {
    "wave_grid": (wave_grid.for_srcdiff, wave_grid.inputs),
    "limited_diffusion": (limited_diffusion.for_srcdiff, limited_diffusion.inputs),
    "pair_potential": (partial(srcdiff.grad, pair_potential, (0,)), atoms),
}


def seconds_per_call(call, args):
    start, count = perf_counter(), 0
    while (spent := perf_counter() - start) < SECONDS:
        call(*args)
        count += 1
    return spent / count


def measure(make, args, threads):
    calls = [make(jit=True, threads=count) for count in (1, threads)]
    for pair in zip(*(call(*args) for call in calls), strict=True):
        np.testing.assert_array_equal(*pair)
    rounds = [[seconds_per_call(call, args) for call in calls] for _ in range(ROUNDS)]
    one, several = np.min(rounds, axis=0)
    return show(one, 1e3), show(several, 1e3), show(one / several)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    count = parser.parse_args().threads
    rows = [[name, *measure(make, inputs(), count)] for name, (make, inputs) in JOBS.items()]
    table("Milliseconds per call", [["", "1 thread", f"{count} threads", "times as fast"], *rows])
