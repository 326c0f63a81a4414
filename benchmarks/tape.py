"""Time the tape against Autograd, and check that its cost is linear and its memory is freed.

    python benchmarks/tape.py [WORKLOAD ...]

The tape runs each workload's `f` unedited. Autograd runs its port, which for `rnn` batches the
products that do not recur. Times are CPU time, the median of interleaved rounds.
"""

import gc
import importlib
import sys
import tracemalloc
from collections.abc import Callable
from functools import partial
from time import process_time

import run  # It limits NumPy to one thread, so it comes first.

# isort: split
import autograd
import numpy as np

import srcdiff

NAMES = ["rosenbrock", "mlp_small", "rnn"]
LENGTHS = (25_000, 100_000, 400_000)
ROUNDS = 61


def rounds_of(calls: list[Callable[[], object]], rounds: int) -> np.ndarray:
    """Seconds for one call, with a row for each round."""

    def timed(call: Callable[[], object], count: int) -> float:
        start = process_time()
        for _ in range(count):
            call()
        return (process_time() - start) / count

    counts = [max(1, int(run.BATCH_SECONDS / max(timed(call, 1), 1e-6))) for call in calls]
    return np.array([list(map(timed, calls, counts)) for _ in range(rounds)])


def against_autograd(name: str) -> bool:
    workload = importlib.import_module(f"workloads.{name}")
    gradients = (
        srcdiff.grad(workload.f, workload.WRT, engine="tape"),
        autograd.grad(workload.for_autograd(), workload.WRT),
    )
    calls = [partial(gradient, *workload.inputs()) for gradient in gradients]
    if not all(run.agrees(call(), workload.by_hand(*workload.inputs())) for call in calls):
        print(f"{name:14} WRONG")
        return False
    times = rounds_of(calls, ROUNDS)
    (tape, peer), ratio = np.median(times, axis=0), np.median(times[:, 0] / times[:, 1])
    print(f"{name:14}{tape * 1e6:12.0f}{peer * 1e6:14.0f}{ratio:16.2f}")
    return True


def chain(x: float, length: int) -> float:
    for _ in range(length // 2):
        x = np.sin(x) + 0.1
    return x


def fill(x: np.ndarray, length: int) -> float:
    a = np.zeros(length // 3)
    for i in range(1, length // 3):
        a[i] = a[i - 1] * x[0]
    return np.sum(a)


def growth(function: Callable[..., float], x: object) -> None:
    gradient = srcdiff.grad(function, engine="tape")
    times = rounds_of([partial(gradient, x, n) for n in LENGTHS], rounds=1)[0] / LENGTHS
    costs = ", ".join(f"{t * 1e6:.1f} µs at {n:,}" for t, n in zip(times, LENGTHS, strict=True))
    print(f"{function.__name__}, for each operation: {costs}")


def memory() -> None:
    """The watched result stays alive, and no collection of cycles helps."""
    gc.disable()
    tracemalloc.start()
    with srcdiff.Tape() as tape:
        y = chain(tape.watch(np.ones(10_000)), 1000)
    held = tracemalloc.get_traced_memory()[0]
    del tape
    left = tracemalloc.get_traced_memory()[0] - y.nbytes
    tracemalloc.stop()
    gc.enable()
    print(f"a tape held {held / 1e6:.1f} MB, and {left / 1e6:.2f} MB once it was dropped")


def main() -> int:
    print(f"{'workload':14}{'tape, µs':>12}{'Autograd, µs':>14}{'tape / Autograd':>16}")
    are_right = [against_autograd(name) for name in sys.argv[1:] or NAMES]
    growth(chain, 0.5)
    growth(fill, np.array([0.5]))
    memory()
    return 0 if all(are_right) else 1


if __name__ == "__main__":
    sys.exit(main())
