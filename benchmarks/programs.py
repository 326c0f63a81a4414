"""Time each derivative against the function itself, on the realistic programs among the tests."""

import copy
import importlib
import os
import pkgutil
import sys
import timeit
import warnings
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from time import process_time

# Before NumPy loads. A library's idle threads spin, which would count as CPU time.
os.environ.update({f"{x}_NUM_THREADS": "1" for x in ("OMP", "OPENBLAS", "MKL", "NUMBA")})

import numpy as np

import srcdiff

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import programs

ROUNDS = 7
COLUMNS = ["grad", "tangent", "hvp", "jit"]


def seconds(function, args):
    fresh = copy.deepcopy(args)
    return timeit.timeit(lambda: function(*fresh), number=1, timer=process_time)


def measure(module, columns):
    """Each derivative's time over the function's, and the time of the gradient's first call."""
    x, *rest = args = module.inputs(np.random.default_rng(0))
    gradient = srcdiff.grad(module.loss)
    first_call = seconds(gradient, args)
    direction = gradient(*copy.deepcopy(args))
    calls = {
        "grad": (gradient, args),
        "tangent": (srcdiff.tangent(module.loss), (*args, direction)),
        "hvp": (srcdiff.hvp(module.loss), (x, direction, *rest)),
        "jit": (srcdiff.grad(module.loss, jit=True), args),
    }
    timed = [(module.loss, args), *(calls[name] for name in columns)]
    rounds = [[seconds(*call) for call in timed] for _ in range(ROUNDS)]
    own, *others = map(min, zip(*rounds, strict=True))
    return [time / own for time in others], first_call


@dataclass
class Particle:
    mass: float
    speed: float
    name: str = "a"


def kinetic_energy(particles):
    return sum(0.5 * p.mass * p.speed**2 for p in particles)


def many_objects():
    """The gradient's time over the function's, when it is a list of 1,000 objects."""
    args = ([Particle(1.0 + k, 0.1 * k) for k in range(1000)],)
    timed = kinetic_energy, srcdiff.grad(kinetic_energy)
    rounds = [[seconds(each, args) for each in timed] for _ in range(3 * ROUNDS)]
    own, gradient = map(min, zip(*rounds, strict=True))
    return gradient / own


def main():
    warnings.simplefilter("ignore", srcdiff.JitFallbackWarning)
    columns = sys.argv[1:] or COLUMNS
    print(f"{'':18}", *(f"{name + ' / f':>12}" for name in columns), "  first call, s")
    rows = []
    for found in pkgutil.iter_modules(programs.__path__):
        ratios, first_call = measure(importlib.import_module(f"programs.{found.name}"), columns)
        print(f"{found.name:18}", *(f"{ratio:12.1f}" for ratio in ratios), f"{first_call:15.2f}")
        rows.append(ratios)
    means = map(geometric_mean, zip(*rows, strict=True))
    print(f"{'geometric mean':18}", *(f"{mean:12.1f}" for mean in means))
    print(f"{'1,000 dataclasses':18} {many_objects():12.1f}")


if __name__ == "__main__":
    main()
