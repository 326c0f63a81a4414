"""Find the cases: every module in `tests/cases` enrols its own when it is imported."""

from __future__ import annotations

import importlib
from collections import Counter
from pathlib import Path

import cases
from support.case import CASES, Case


def all_cases() -> list[Case]:
    """The cases of every topic, sorted by topic, whatever was imported first."""
    found = []
    for path in sorted(Path(cases.__file__).parent.glob("[!_]*.py")):
        importlib.import_module(f"cases.{path.stem}")
        found += [case for case in CASES if case.name.startswith(f"{path.stem}.")]
    repeated = [name for name, count in Counter(c.name for c in found).items() if count > 1]
    assert not repeated, f"cases share a name: {repeated}"
    return found
