"""Find the cases: every module in `tests/cases` enrols its own when it is imported."""

from __future__ import annotations

import importlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import cases
from support.case import CASES, Case


def all_cases() -> list[Case]:
    """The cases of every topic, sorted by topic, whatever was imported first."""
    paths = sorted(Path(cases.__file__).parent.glob("[!_]*.py"))
    return cases_of(f"cases.{path.stem}" for path in paths)


def cases_of(modules: Iterable[str]) -> list[Case]:
    found = []
    for name in modules:
        importlib.import_module(name)
        found += [case for case in CASES if case.name.startswith(f"{name.rpartition('.')[2]}.")]
    repeated = [name for name, count in Counter(c.name for c in found).items() if count > 1]
    assert not repeated, f"cases share a name: {repeated}"
    return found
