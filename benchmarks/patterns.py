"""What it costs to find and colour a sparsity pattern, at 100,000 unknowns and at a million."""

import math
import multiprocessing
import resource
import sys
import time

import numpy as np

import srcdiff

SIZES = 100_000, 1_000_000


def stencil(size):
    def f(u):
        p = np.pad(u, 1)
        return p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] - 4 * u + np.exp(u)

    return f, (np.zeros((math.isqrt(size),) * 2),)


def network(size):
    def f(v, starts, ends):
        flow = np.tanh(v[starts] - v[ends])
        return np.bincount(starts, flow, len(v)) - np.bincount(ends, flow, len(v))

    return f, (np.zeros(size), *np.random.default_rng(0).integers(size, size=(2, size)))


def loop(size):
    def f(x):
        r = np.zeros(len(x))
        for i in range(1, len(x) - 1):
            r[i] = x[i - 1] * x[i + 1] - x[i]
        return r

    return f, (np.ones(size),)


def chain(size):
    def f(x):
        return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (x[0] - x[1:]) ** 4)

    return f, (np.ones(size),)


PROBLEMS = dict.fromkeys((stencil, network, loop), srcdiff.jacobian) | {chain: srcdiff.hessian}


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def measure(problem, size):
    f, small = problem(100)
    derivative = PROBLEMS[problem](f, sparse=True)
    derivative(*small)
    args, before, seconds = problem(size)[1], peak_bytes(), []
    for _ in range(2):
        start = time.process_time()
        nonzeros = derivative(*args).nnz
        seconds.append(time.process_time() - start)
    first, later = seconds
    print(
        f"{problem.__name__:8}{args[0].size:>10,}{nonzeros:>11,}{first:>10.2f}{later:>10.3f}"
        f"{(first - later) / nonzeros * 1e6:>12.2f}{(peak_bytes() - before) / 1e6:>9.0f}"
    )


if __name__ == "__main__":
    print("          unknowns   nonzeros  first, s  later, s  µs/nonzero  peak MB", flush=True)
    for problem in PROBLEMS:
        for size in SIZES:
            # A process has only one peak.
            process = multiprocessing.get_context("spawn").Process(
                None, measure, args=(problem, size)
            )
            process.start()
            process.join()
