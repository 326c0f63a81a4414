"""What the registry covers, name by name: the table behind `srcdiff rules` and the manual."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from srcdiff.rules.coverage import public_functions
from srcdiff.rules.policy import Treatment, by_rule
from srcdiff.rules.registry import RULES, Mode

MODULES = ("math", "cmath", "numpy", "numpy.fft", "numpy.linalg", "numpy.random")


class Status(StrEnum):
    RULE = "rule"
    CONSTANT = "constant"
    MISSING = "missing"


@dataclass(frozen=True)
class Row:
    """One public name of a module. Aliases, such as `abs` and `absolute`, have a row each."""

    module: str
    name: str
    function: Any
    reverse: Status
    forward: Status


def status(function: Any, mode: Mode) -> Status:
    others = {Treatment.CONSTANT: Status.CONSTANT, Treatment.REFUSE: Status.MISSING}
    return others.get(by_rule(function, mode), Status.RULE)


def coverage_table(modules: Iterable[str] = MODULES) -> list[Row]:
    """A row for each public function of the named modules, which this imports.

    >>> {row.name: str(row.reverse) for row in coverage_table(["math"])}["floor"]
    'constant'
    """
    return [row for module in modules for row in rows_of(module)]


def rows_of(module_name: str) -> Iterator[Row]:
    module = importlib.import_module(module_name)
    RULES.load()
    public = {id(function) for function in public_functions(module)}
    for name, member in sorted(vars(module).items()):
        if id(member) in public and not name.startswith("_"):
            statuses = status(member, Mode.REVERSE), status(member, Mode.FORWARD)
            yield Row(module_name, name, member, *statuses)
