"""The first call and the later calls of a gradient, for the tested calls of published packages.

Run it with the Python that the task `test-packages` sets up. Each call has a process of its own.
"""

import gc
import multiprocessing
import pkgutil
import statistics
import sys
import time
import timeit
import warnings
from pathlib import Path

import numpy as np

import srcdiff

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from packages import calls
from support.collect import cases_of

warnings.simplefilter("ignore")
NAMES = [each.name for each in pkgutil.iter_modules(calls.__path__)]
CASES = cases_of(f"{calls.__name__}.{x}" for x in NAMES if x not in ("pandas_", "models_on_tables"))


def seconds(function, args):
    timer, count = timeit.Timer(lambda: function(*args), timer=time.process_time), 1
    while timer.timeit(count) < 0.02:
        count *= 2
    return min(timer.repeat(2, count)) / count


def measure(position):
    case = CASES[position]
    args = case.inputs[0](np.random.default_rng(1))
    own, gradient = seconds(case.function, args), srcdiff.grad(case.function, case.wrt)
    start = time.process_time()
    gradient(*args)
    return time.process_time() - start, seconds(gradient, args) / own


def main():
    # Loading the rules is no part of any one call.
    srcdiff.grad(np.sin)(1.0)
    gc.freeze()
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        ratios = []
        for case, (first, ratio) in zip(CASES, pool.imap(measure, range(len(CASES))), strict=True):
            print(f"{case.name:40}{first:6.1f} s {ratio:8.1f} times the function", flush=True)
            ratios.append(ratio)
    print(f"median {statistics.median(ratios):.1f}")


if __name__ == "__main__":
    main()
