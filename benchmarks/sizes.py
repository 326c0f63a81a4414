"""Cost against size: of compiling, of running, of repeating, and of being refused.

python benchmarks/sizes.py [PART ...]
"""

import gc
import multiprocessing
import resource
import sys
import tempfile
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import process_time

import numpy as np

import srcdiff

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import large

#: What one compilation may take before its process is stopped.
SECONDS, BYTES = 120, 4 << 30
PAST_THE_LIMITS = [(large.statements, 50_000), (large.helpers, 5000), (large.loops_around, 20)]


def timed(action, *args):
    start = process_time()
    return action(*args), process_time() - start


def peak(action, *args):
    tracemalloc.start()
    action(*args)
    gc.collect()
    kept, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return kept, most


def compile_under_caps(shape, n):
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
    with tempfile.TemporaryDirectory() as folder:
        gradient = srcdiff.grad(large.define(shape(n), Path(folder)))
        start, before = process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        try:
            gradient(0.7)
            outcome = srcdiff.source(gradient, 0.7).count("\n")
        except srcdiff.SrcdiffError as error:
            outcome = type(error).__name__
    megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    print(f"{shape.__name__:18}{n:6}{process_time() - start:9.2f}{megabytes:6.0f}  {outcome}")


def compile_each(trials):
    print(f"{'':18}{'n':>6}{'seconds':>9}{'MB':>6}  lines", flush=True)
    for trial in trials:
        process = multiprocessing.get_context("fork").Process(target=compile_under_caps, args=trial)
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(f"{trial[0].__name__} at {trial[1]} failed, or ran into a cap")


def compiling():
    compile_each((shape, n) for shape, full in large.PROMISED.items() for n in (full // 10, full))


def refusing():
    compile_each(PAST_THE_LIMITS)


def sweep(x, trips):
    for i in range(trips):
        x[i % len(x)] *= np.cos(x[i % len(x) - 1])
    return np.sum(x)


def diffuse(x, trips):
    for _ in range(trips):
        x[1:-1] += 0.25 * (x[2:] - 2 * x[1:-1] + x[:-2])
    return np.sum(x * x)


def running():
    print("          elements   trips  grad / f  peak, kB")
    for f, usual in ((sweep, 10_000), (diffuse, 1000)):
        gradient = srcdiff.grad(f)
        gradient(np.ones(3), 1)
        for elements, trips in ((1000, usual), (10_000, usual), (1000, 10 * usual)):
            mine, plain = (
                min(timed(each, np.ones(elements), trips)[1] for _ in range(3))
                for each in (gradient, f)
            )
            most = peak(gradient, np.ones(elements), trips)[1]
            print(f"{f.__name__:10}{elements:8}{trips:8}{mine / plain:10.1f}{most / 1000:10.0f}")


def scaled(k):
    return lambda x: k * np.sum(x * x)


def repeating():
    def calls(count):
        for _ in range(count):
            gradient(np.ones(3))

    def closures(count):
        for k in range(count):
            srcdiff.grad(scaled(float(k)))(np.ones(3))

    gradient = srcdiff.grad(scaled(1.0))
    gradient(np.ones(3))
    for action, count in ((calls, 2000), (calls, 20_000), (closures, 100), (closures, 1000)):
        seconds = timed(action, count)[1]
        print(f"{count} {action.__name__}: {seconds:.3f} s, {peak(action, count)[0]} bytes kept")


def racing():
    def first_call(threads):
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(threads) as pool:
            gradient = srcdiff.grad(large.define(large.statements(100), Path(folder)))
            barrier = threading.Barrier(threads)

            def call(x):
                barrier.wait()
                return gradient(x)

            found, seconds = timed(lambda: set(pool.map(call, [0.7] * threads)))
        assert len(found) == 1
        return seconds

    alone = min(first_call(1) for _ in range(3))
    for threads in (8, 80):
        ratio = min(first_call(threads) for _ in range(3)) / alone
        print(f"first call from {threads} threads at once: {ratio:.2f} times that from one")


PARTS = {part.__name__: part for part in (compiling, refusing, running, repeating, racing)}

if __name__ == "__main__":
    srcdiff.grad(np.sin)(1.0)
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
        print(flush=True)
