"""Compile time and generated size against the size of the source, and the cost of repetition."""

import gc
import sys
import tempfile
import tracemalloc
from pathlib import Path
from time import process_time

import numpy as np

import srcdiff

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import large


def timed(action, *args):
    start = process_time()
    return action(*args), process_time() - start


def compilation(names):
    print(f"{'':18}{'n':>6}{'seconds':>9}{'lines':>8}")
    for shape, promised in large.PROMISED.items():
        for n in (max(promised // 10, 1), promised) if shape.__name__ in names or not names else ():
            with tempfile.TemporaryDirectory() as folder:
                gradient = srcdiff.grad(large.define(shape(n), Path(folder)))
                seconds = timed(gradient, 0.7)[1]
                lines = srcdiff.source(gradient, 0.7).count("\n")
            print(f"{shape.__name__:18}{n:6}{seconds:9.2f}{lines:8}", flush=True)


def sweep(x, trips):
    for i in range(trips):
        x[i % len(x)] *= np.cos(x[i % len(x) - 1])
    return np.sum(x)


def running():
    print("\nelements     trips  grad / f")
    gradient = srcdiff.grad(sweep)
    gradient(np.ones(2), 1)
    for elements, trips in ((1000, 10_000), (10_000, 10_000), (1000, 100_000)):
        times = [
            min(timed(f, np.ones(elements), trips)[1] for _ in range(3)) for f in (gradient, sweep)
        ]
        print(f"{elements:8}{trips:10}{times[0] / times[1]:10.1f}")


def repetition():
    def scaled(k):
        return lambda x: k * np.sum(x * x)

    def calls(count):
        for _ in range(count):
            gradient(np.ones(3))

    def closures(count):
        for k in range(count):
            srcdiff.grad(scaled(float(k)))(np.ones(3))

    gradient = srcdiff.grad(scaled(1.0))
    print()
    for action, count in ((calls, 20_000), (closures, 1000)):
        seconds = timed(action, count)[1]
        tracemalloc.start()
        action(count)
        gc.collect()
        kept = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        print(f"{count} {action.__name__}: {seconds:.2f} s, {kept} bytes kept")


if __name__ == "__main__":
    srcdiff.grad(np.sin)(1.0)
    compilation(sys.argv[1:])
    if not sys.argv[1:]:
        running()
        repetition()
