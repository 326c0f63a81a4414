"""Cases that show the core before and after one pass. A `.test` file holds several:

    [case equal_calls_are_made_once]
    def f(x):
        return np.sin(x) * np.sin(x)
    [args] 0.5
    [pass] merge_common_subexpressions, alone
    [before]
    ...
    [after]
    ...

A hazard, which the pass must leave as it is, has one dump under `[unchanged]` instead. Where the
core is long, `[diff]` shows only the lines that change. After the pass's name comes its setting:

- `alone`: `f` is specialised with nothing active, and only this pass runs. The core must give the
  results, writes and output of `f` itself, both before and after.
- `alone on derivative code`: the same, but the operations of `f` count as generated.
- `in reverse`, `in forward`, `in second` or `in jit`: that check of `support.checks` compares
  derivatives with finite differences. The case shows the first run of the pass that changes
  anything. The code may set `WRT`, and `REFUSAL` to a part of the error that the check must raise.
"""

from __future__ import annotations

import copy
import difflib
import io
import linecache
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import srcdiff
from srcdiff.driver.stages import passes
from srcdiff.ir import walk
from srcdiff.ir.dump import dump
from srcdiff.ir.nodes import Block
from srcdiff.ir.validate import validate
from support import checks
from support.case import Case
from support.core import Core

CASE = re.compile(
    r"(?s)(?P<head>\[case (?P<name>\w+)\]\n(?P<code>.*)\[args\] (?P<args>.*)\n"
    r"\[pass\] (?P<step>\w+), (?P<setting>[a-z ]+)\n)(?P<text>.*)"
)
ALONE = ("alone", "alone on derivative code")
#: The dumps before and after one run of a pass.
Dumps = tuple[str, str]


@dataclass
class PassCase:
    path: Path
    #: All that comes before the dumps.
    head: str
    name: str
    code: str
    args: str
    step: str
    setting: str
    text: str

    def namespace(self) -> dict[str, Any]:
        """What the code defines, and the arguments as `ARGS`."""
        namespace = {"__name__": "case", "np": np, "math": math, "srcdiff": srcdiff}
        filename = f"<{self.path.stem} {self.name}>"
        linecache.cache[filename] = 0, None, self.code.splitlines(keepends=True), filename
        exec(compile(self.code, filename, "exec"), namespace)
        namespace["ARGS"] = eval(f"({self.args},)", namespace)
        return namespace

    def shown(self, before: str, after: str) -> str:
        """The text for these dumps. A refresh cannot turn a hazard into a change, or back."""
        if self.text.startswith("[unchanged]"):
            assert after == before, "the pass must leave this alone"
            return f"[unchanged]\n{before}"
        assert after != before, "the pass changed nothing"
        if self.text.startswith("[diff]"):
            lines = difflib.unified_diff(before.splitlines(True), after.splitlines(True), n=1)
            hunks = ("...\n" if line.startswith("@@") else line for line in list(lines)[2:])
            return "".join(["[diff]\n", *hunks])
        return f"[before]\n{before}[after]\n{after}"

    def refresh(self, text: str) -> None:
        cases = read_cases(self.path)
        texts = (each.head + (text if each.name == self.name else each.text) for each in cases)
        self.path.write_text("\n".join(texts), "utf-8")


def read_cases(path: Path) -> list[PassCase]:
    cases = []
    for text in re.split(r"\n+(?=\[case )", path.read_text("utf-8").rstrip()):
        parts = CASE.fullmatch(f"{text}\n")
        assert parts, f"{path.name} has a malformed case:\n{text}"
        cases.append(PassCase(path, **parts.groupdict()))
    assert len({case.name for case in cases}) == len(cases), f"{path.name} repeats a name"
    return cases


def outcome(function: Callable[..., Any], args: tuple) -> tuple[list[Any], str]:
    """The results with the arguments as they are left, and what is printed."""
    args = copy.deepcopy(args)
    with redirect_stdout(io.StringIO()) as printed:
        result = function(*args)
    return [*(result if type(result) is tuple else [result]), *args], printed.getvalue()


def check_meaning(core: Core, function: Callable[..., Any], args: tuple) -> None:
    validate(core.block, core.params)
    (got, printed), (want, expected) = outcome(core, args), outcome(function, args)
    assert printed == expected
    for each, wanted in zip(got, want, strict=True):
        np.testing.assert_allclose(each, wanted, rtol=1e-12, strict=True)
    # A caller can tell one array from two equal ones, by writing to it.
    assert sharing(got) == sharing(want), "other arrays share memory"


def sharing(values: list[Any]) -> list[bool]:
    return [np.shares_memory(a, b) for i, a in enumerate(values) for b in values[:i]]


def run_alone(case: PassCase, step: Callable[[Core], object]) -> Dumps:
    namespace, names = case.namespace(), {}
    f, args = namespace["f"], namespace["ARGS"]
    core = Core(f, args)
    for op in walk.operations(core.block.body):
        op.generated = case.setting == "alone on derivative code"
    check_meaning(core, f, args)
    before = dump(core.block, names)
    step(core)
    check_meaning(core, f, args)
    return before, dump(core.block, names)


@contextmanager
def watching(step: str) -> Iterator[list[Dumps]]:
    """Collect the dumps around each run of a pass in the pipeline."""
    runs: list[Dumps] = []
    latest: dict[Block, tuple[str, dict]] = {}

    def observe(name: str, block: Block) -> None:
        if name == step:
            before, names = latest[block]
            runs.append((before, dump(block, names)))
        names = {}
        latest[block] = dump(block, names), names

    passes.OBSERVERS.append(observe)
    try:
        yield runs
    finally:
        passes.OBSERVERS.remove(observe)


def run_in_pipeline(case: PassCase) -> Dumps:
    namespace = case.namespace()
    check = getattr(checks, case.setting.removeprefix("in "))
    inputs, refusal = (lambda rng: namespace["ARGS"],), namespace.get("REFUSAL")
    expectation = pytest.raises(srcdiff.SrcdiffError, match=refusal) if refusal else nullcontext()
    # At a singular point, the run before the careful one divides by zero.
    with watching(case.step) as runs, expectation, np.errstate(all="ignore"):
        check(Case(case.name, namespace["f"], inputs, namespace.get("WRT", (0,))))
    assert runs, "the pipeline did not run the pass"
    return next((run for run in runs if run[0] != run[1]), runs[0])
