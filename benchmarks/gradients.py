"""Check and time the gradient of a workload, against a manually derived one and the peers."""

import gc
import importlib
import math
import sys
import tracemalloc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from statistics import geometric_mean
from time import process_time
from types import ModuleType
from typing import Any

import numpy as np
from common import Args, Cell, show, table

NAMES = ["black_scholes", "pendulum", "rosenbrock", "mlp_small", "rnn", "mlp_large"]
NAMES += ["gmm", "gp", "heat", "gauss_seidel", "lennard_jones", "soft_dtw"]
#: Run only on request. No pass was tuned on these, and they have no ports.
UNTUNED = ["springs", "hmm", "outbreak", "wave"]
PEERS = ["autograd", "torch", "jax"]
OWN = ["primal", "primal+numba", "hand", "hand+numba", "srcdiff", "srcdiff jit"]
COMPILED = ["hand+numba", "srcdiff", "srcdiff jit", "jax"]
TRACED = ["hand", "srcdiff"]
RATIOS = [("hand", "primal"), ("hand", "hand+numba"), *((p, "hand") for p in PEERS)]
HEADLINES = [("srcdiff", "hand"), ("srcdiff jit", "hand+numba")]
RATIOS += [("jax", "hand+numba"), *HEADLINES]
ROUNDS, BATCH_SECONDS = 9, 0.015


@dataclass
class Contender:
    call: Callable[..., Any]
    convert: Callable[[int, Any], Any] = lambda _, value: value

    def fresh(self, args: Args) -> Args:
        copies = (a.copy() if isinstance(a, np.ndarray) else a for a in args)
        return tuple(self.convert(i, a) for i, a in enumerate(copies))


def build(name: str, w: ModuleType, args: Args) -> Contender | str:
    if name in ("primal", "hand"):
        return Contender(w.f if name == "primal" else w.by_hand)
    package = name.split("+")[-1].split()[0]
    if package != "srcdiff" and not hasattr(w, f"for_{package}"):
        return "-"
    if not find_spec(package) or (name == "srcdiff jit" and not find_spec("numba")):
        return "absent"
    lib = importlib.import_module(package)
    if package == "srcdiff":
        options = {"jit": True} if name == "srcdiff jit" else {}
        return Contender(lib.grad(w.f, wrt=w.WRT, **options))
    port = getattr(w, f"for_{package}")()
    if package == "numba":
        return Contender(port[name == "hand+numba"])
    if package == "autograd":
        return Contender(lib.grad(port, w.WRT))

    def is_data(i: int, a: Any) -> bool:
        return i in w.WRT or isinstance(a, np.ndarray)

    if package == "torch":
        return Contender(
            lambda *a: lib.autograd.grad(port(*a), [a[i] for i in w.WRT]),
            lambda i, a: lib.tensor(a, requires_grad=i in w.WRT) if is_data(i, a) else a,
        )
    static = [i for i, a in enumerate(args) if not is_data(i, a)]
    jitted = lib.jit(lib.grad(port, w.WRT), static_argnums=static)
    return Contender(
        lambda *a: [g.block_until_ready() for g in jitted(*a)],
        lambda i, a: lib.device_put(np.asarray(a)) if is_data(i, a) else a,
    )


def agrees(got: Any, want: Any) -> bool:
    if isinstance(want, tuple):
        paired = isinstance(got, tuple | list) and len(got) == len(want)
        return paired and all(map(agrees, got, want))
    got, limit = np.asarray(got), 1e-8 * np.max(np.abs(want))
    return got.shape == np.shape(want) and bool(np.max(np.abs(got - want)) <= limit)


def matches_differences(w: ModuleType, gradient: Args) -> bool:
    """Compare with central differences along one random direction per argument."""
    rng, step = np.random.default_rng(1), 1e-6
    for i, g in zip(w.WRT, gradient, strict=True):
        direction = rng.normal(size=np.shape(g))
        direction /= np.linalg.norm(direction)
        up, down = list(w.inputs()), list(w.inputs())
        up[i], down[i] = up[i] + step * direction, down[i] - step * direction
        slope = (w.f(*up) - w.f(*down)) / (2.0 * step)
        if not math.isclose(slope, np.sum(g * direction), rel_tol=1e-4):
            return False
    return True


def seconds_per_call(c: Contender, args: Args, count: int, mutates: bool) -> float:
    batch = [c.fresh(args) for _ in range(count)] if mutates else [c.fresh(args)] * count
    call = c.call
    gc.disable()
    try:
        begin = process_time()
        for a in batch:
            call(*a)
        return (process_time() - begin) / count
    finally:
        gc.enable()


def peak_bytes(c: Contender, args: Args) -> int:
    """The most that a call holds at once, beyond its arguments."""
    fresh = c.fresh(args)
    tracemalloc.start()
    c.call(*fresh)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def measure(w: ModuleType, names: Sequence[str]) -> dict[str, Any]:
    args, used = w.inputs(), w.inputs()
    value, gradient = w.f(*used), w.by_hand(*w.inputs())
    mutates = not all(map(np.array_equal, args, used))
    times: dict[str, Cell] = dict.fromkeys(OWN + PEERS, "-")
    first: dict[str, Cell] = dict.fromkeys(COMPILED, "-")
    ready: dict[str, tuple[Contender, int]] = {}
    for name in reversed(names):  # Gradients first: they pay for shared helpers.
        try:
            begin = process_time()
            c = build(name, w, args)
            if isinstance(c, str):
                times[name] = c
                continue
            results = [c.call(*c.fresh(args))]
            if name in first:
                first[name] = process_time() - begin
            results.append(c.call(*c.fresh(args)))
            want = value if name.startswith("primal") else gradient
            right = all(agrees(r, want) for r in results)
            if not right or (name == "hand" and not matches_differences(w, gradient)):
                times[name] = "WRONG"
                continue
            count = 1
            while (t := seconds_per_call(c, args, count, mutates)) * count < 0.002:
                count *= 4
            ready[name] = c, math.ceil(BATCH_SECONDS / t)
        except Exception as error:  # One failure must not end the run.
            print(f"{w.__name__}, {name}: {error!r:.300}", file=sys.stderr)
            times[name] = "error"
    rounds = [
        {n: seconds_per_call(c, args, count, mutates) for n, (c, count) in ready.items()}
        for _ in range(ROUNDS)
    ]
    times.update({n: min(r[n] for r in rounds) for n in ready})
    peaks = {n: peak_bytes(ready[n][0], args) if n in ready else "-" for n in TRACED}
    return {"group": w.GROUP, "seconds": times, "first_call_seconds": first, "peak_bytes": peaks}


def ratio(members: list[dict[str, Any]], top: str, bottom: str) -> Cell:
    """Geometric mean, given only when every member has both times."""
    pairs = [(r["seconds"][top], r["seconds"][bottom]) for r in members]
    if not pairs or any(isinstance(t, str) for pair in pairs for t in pair):
        return "-"
    return geometric_mean(a / b for a, b in pairs)


def report(results: dict[str, dict[str, Any]]) -> None:
    rows = [["", *OWN, *PEERS, "|", *COMPILED, "|", *TRACED]]
    for name, r in results.items():
        times = [show(t, 1e6) for t in r["seconds"].values()]
        first = [show(t, 1e3) for t in r["first_call_seconds"].values()]
        peaks = [show(size, 1e-3) for size in r["peak_bytes"].values()]
        rows.append([name, *times, "|", *first, "|", *peaks])
    table("CPU microseconds per call | first call, with compilation, in ms | peak kB", rows)
    sets = {name: [r] for name, r in results.items()}
    for r in results.values():
        sets.setdefault(f"[{r['group']}]", []).append(r)
    rows = [["", *(a for a, _ in RATIOS)], ["", *(f"/ {b}" for _, b in RATIOS)]]
    rows += [[k, *(show(ratio(rs, *p)) for p in RATIOS)] for k, rs in sets.items()]
    table("Ratios of times, then [geometric mean of each group]", rows)
    rows = []
    for top, bottom in HEADLINES:
        members = [r for r in results.values() if r["seconds"][bottom] != "-"]
        rows.append([f"{top} / {bottom} ({len(members)})", show(ratio(members, top, bottom))])
    table("Overall geometric means (workloads that have the reference)", rows)
