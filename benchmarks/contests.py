"""Check and time a job that needs more than a plain gradient, each contender in its own process."""

import gc
import math
import multiprocessing
import resource
import signal
import sys
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from itertools import cycle, islice
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any

import numpy as np
from common import Args, Cell, load, show, table
from scipy import sparse

GROUPS = {
    "calls": "minors charged_particle molecule_hvp",
    "matrices": "brusselator minimal_surface power_flow kinetics_fit glm_hessian per_example "
    "hand_pose observations",
    "solvers": "epidemic_ode stiff_ode implied_vols poisson_cg",
    "arrays": "chained_products two_projections batched_rows limited_diffusion shortest_paths "
    "radial_profile clusters small_solves wave_grid",
    "long": "transformer n_body",
}
NAMES = " ".join(GROUPS.values()).split()
BACK_ENDS = ["srcdiff", "srcdiff jit"]
ON_JAX = ["jax", "asdex", "diffrax", "optimistix"]
PEERS = [*ON_JAX, "torch", "casadi"]
OWN, OTHERS = ["primal", *BACK_ENDS], [*PEERS, "differences"]
ROUNDS, BATCH_SECONDS, ENOUGH_SECONDS, LIMIT_SECONDS = 9, 0.03, 3.0, 60.0
TIGHT, LOOSE = 1e-8, 1e-3

Case = tuple[Args, Any]  # Arguments, and the right answer for them.


def cpu_seconds() -> float:
    """Not `time.process_time`, which Linux rounds to whole ticks while a CPU timer is set."""
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime


def needs(name: str) -> list[str]:
    if name in ON_JAX:
        return ["jax", name]
    known = {"primal": [], "differences": [], "srcdiff jit": ["srcdiff", "numba"]}
    return known.get(name, [name])


def build(name: str, job: ModuleType) -> Any:
    if name in BACK_ENDS:
        return job.for_srcdiff(**({"jit": True} if name == "srcdiff jit" else {}))
    return getattr(job, name, job.f) if name == "primal" else getattr(job, f"for_{name}")()


def moved(value: Any, rng: np.random.Generator) -> Any:
    """A second point, so that a remembered answer is a wrong one."""
    if isinstance(value, tuple):
        return tuple(moved(v, rng) for v in value)
    if value.dtype.kind != "f":
        return value
    return value * rng.uniform(0.99, 1.01, value.shape)


def agrees(got: Any, want: Any, tolerance: float) -> bool:
    """The type and shape must match, and the error be small beside the largest entry."""
    if callable(want):
        return want(got)
    if isinstance(want, tuple):
        paired = isinstance(got, tuple) and len(got) == len(want)
        return paired and all(agrees(g, w, tolerance) for g, w in zip(got, want, strict=True))
    if not isinstance(got, sparse.csr_array if sparse.issparse(want) else np.ndarray):
        return False
    return got.shape == want.shape and bool(abs(got - want).max() <= tolerance * abs(want).max())


def seconds_per_call(call: Callable[..., Any], cases: Sequence[Case], count: int) -> float:
    batch = [args for args, _ in islice(cycle(cases), count)]
    gc.disable()
    try:
        begin = cpu_seconds()
        for args in batch:
            call(*args)
        return (cpu_seconds() - begin) / count
    finally:
        gc.enable()


def serve(name: str, job: ModuleType, cases: Sequence[Case], pipe: Connection) -> None:
    """Check one contender, then time a batch whenever asked. Runs in a process of its own."""
    try:
        load(needs(name))
        signal.setitimer(signal.ITIMER_PROF, LIMIT_SECONDS)  # Ends this process, even inside C.
        begin = cpu_seconds()
        call = build(name, job)
        results = [call(*cases[0][0])]
        middle = cpu_seconds()
        results.append(call(*cases[1][0]))
        first, second = middle - begin, cpu_seconds() - middle
        tolerance = LOOSE if name == "differences" else getattr(job, "TOLERANCE", TIGHT)
        checks = (agrees(r, want, tolerance) for r, (_, want) in zip(results, cases, strict=True))
        if name != "primal" and not all(checks):
            pipe.send("WRONG")
            return
        pipe.send((first, second))
        seconds = second
        while pipe.poll(10 * LIMIT_SECONDS) and pipe.recv():
            signal.setitimer(signal.ITIMER_PROF, LIMIT_SECONDS)
            seconds = seconds_per_call(call, cases, math.ceil(BATCH_SECONDS / seconds))
            pipe.send(seconds)
    except Exception as error:  # One failure must not end the run.
        print(f"{job.__name__}, {name}: {error!r:.300}", file=sys.stderr)
        pipe.send("error")


class Worker:
    """A contender's process. It sleeps between its turns, so only one runs at a time."""

    def __init__(self, name: str, job: ModuleType, cases: Sequence[Case]) -> None:
        context = multiprocessing.get_context("fork")
        self.pipe, far = context.Pipe()
        self.process = context.Process(target=serve, args=(name, job, cases, far), daemon=True)
        self.process.start()
        far.close()

    def answer(self) -> Any:
        try:
            return self.pipe.recv() if self.pipe.poll(10 * LIMIT_SECONDS) else "too slow"
        except EOFError:
            self.process.join()
            return "too slow" if self.process.exitcode == -signal.SIGPROF else "error"

    def time_batch(self) -> Any:
        try:
            self.pipe.send(True)
        except BrokenPipeError:
            return "error"
        return self.answer()

    def stop(self) -> None:
        self.process.kill()
        self.process.join()


def measure(job: ModuleType, names: Sequence[str]) -> dict[str, dict[str, Cell]]:
    points = job.inputs(), moved(job.inputs(), np.random.default_rng(1))
    cases = [(args, job.reference(*args)) for args in points]
    times: dict[str, Cell] = dict.fromkeys(OWN + OTHERS, "-")
    first = dict(times)
    workers: dict[str, Worker] = {}
    for name in names:
        if name in OTHERS and not hasattr(job, f"for_{name}"):
            continue
        if not all(map(find_spec, needs(name))):
            times[name] = first[name] = "absent"
            continue
        workers[name] = Worker(name, job, cases)
        answer = workers[name].answer()
        first[name], times[name] = (answer, answer) if isinstance(answer, str) else answer
    for done in range(ROUNDS):
        for name, worker in workers.items():
            best = times[name]
            if isinstance(best, float) and (done + 1) * best < ENOUGH_SECONDS:
                answer = worker.time_batch()
                times[name] = answer if isinstance(answer, str) else min(best, answer)
    for worker in workers.values():
        worker.stop()
    return {"seconds": times, "first_call_seconds": first}


def fastest(times: dict[str, Cell], names: Sequence[str]) -> str:
    """The name with the least time, or a dash if none of them has one."""
    timed = {n: t for n in names if isinstance(t := times[n], float)}
    return min(timed, key=timed.__getitem__, default="-")


def ratio(times: dict[str, Cell], top: str, bottom: str) -> str:
    a, b = times.get(top), times.get(bottom)
    return show(a / b) if isinstance(a, float) and isinstance(b, float) else "-"


def report(results: dict[str, dict[str, dict[str, Cell]]]) -> None:
    columns = [c for c in OWN + OTHERS if any(r["seconds"][c] != "-" for r in results.values())]
    for key, title in [
        ("first_call_seconds", "First call, with set-up and compilation, in CPU milliseconds"),
        ("seconds", "CPU milliseconds per call"),
    ]:
        rows = [[name, *(show(r[key][c], 1e3) for c in columns)] for name, r in results.items()]
        table(title, [["", *columns], *rows])
    rows = [["", "fastest peer", *(f"{b} / primal" for b in BACK_ENDS), "better / fastest peer"]]
    for name, r in results.items():
        times = r["seconds"]
        own, peer = fastest(times, BACK_ENDS), fastest(times, PEERS)
        to_primal = [ratio(times, b, "primal") for b in BACK_ENDS]
        rows.append([name, peer, *to_primal, ratio(times, own, peer)])
    table("Ratios of times", rows)
