"""Write docs/coverage.md from the registry. Run it as a module to refresh the page."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from srcdiff.rules.registry import Mode
from srcdiff.rules.table import MODULES, Row, Status, coverage_table, status
from support.samples import all_reasons

PAGE = Path(__file__).parents[2] / "docs" / "coverage.md"
#: Only some of the supported versions of Python and NumPy have these, so the page omits them.
NOT_EVERYWHERE = {"sumprod", "fma", "trapz", "in1d", "row_stack"}
NEW_IN_MATH = {"fmax", "fmin", "isnormal", "issubnormal", "signbit"}
UFUNC_METHODS = ("reduce", "accumulate", "reduceat", "outer", "at")

INTRODUCTION = """\
# Coverage

A function with a *rule* is differentiated in both modes. A *constant* one has derivative zero. One
that is *left out* runs as usual on values that need no derivative, and raises
`ReverseNotImplementedError` or `ForwardNotImplementedError` on the others. So does a keyword that a
rule does not handle. You can [write a rule](rules.md) for either.

This page is generated from the registry. `srcdiff rules` lists the same for what is installed.
[SciPy](scipy.md) has a page of its own, and so have [kinks and ties](singular-points.md).
"""
METHODS = """\
## Methods of arrays and ufuncs

An array's method has the rule of the function with its name. Ufuncs take `dtype=`, and `out=` with
or without `where=`. These also have `reduce`, `accumulate`, `reduceat`, `outer` and `at`:
"""


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def paragraph(title: str, names: list[str]) -> Iterator[str]:
    if names:
        yield textwrap.fill(f"**{title}.** {listed(names)}", 100) + "\n"


def having(rows: list[Row], wanted: Status) -> list[str]:
    return [row.name for row in rows if row.reverse is row.forward is wanted]


def left_out(rows: list[Row]) -> list[Row]:
    return [row for row in rows if Status.MISSING in (row.reverse, row.forward)]


def summary(tables: dict[str, list[Row]]) -> str:
    lines = ["| Module | Rule | Constant | Left out |", "| --- | ---: | ---: | ---: |"]
    for module, rows in tables.items():
        groups = having(rows, Status.RULE), having(rows, Status.CONSTANT), left_out(rows)
        counts = " | ".join(str(len(group)) for group in groups)
        lines.append(f"| [`{module}`](#{module.replace('.', '')}) | {counts} |")
    return "\n".join(lines) + "\n"


def section(module: str, rows: list[Row]) -> Iterator[str]:
    yield f"## `{module}`\n"
    yield from paragraph("Rule", having(rows, Status.RULE))
    yield from paragraph("Constant", having(rows, Status.CONSTANT))
    reasons, by_reason = all_reasons(), defaultdict(list)
    for row in left_out(rows):
        by_reason[reasons[row.function]].append(row.name)
    if by_reason:
        lines = [f"| {listed(names)} | {reason} |" for reason, names in by_reason.items()]
        yield "\n".join(["| Left out | Why |", "| --- | --- |", *lines]) + "\n"


def has_methods(function: object) -> bool:
    return isinstance(function, np.ufunc) and all(
        status(getattr(function, name), Mode.REVERSE) is Status.RULE for name in UFUNC_METHODS
    )


def page() -> str:
    tables = {
        module: [
            row
            for row in coverage_table([module])
            if row.name not in NOT_EVERYWHERE and not (module == "math" and row.name in NEW_IN_MATH)
        ]
        for module in MODULES
    }
    parts = [INTRODUCTION, summary(tables)]
    for module, rows in tables.items():
        parts += section(module, rows)
    ufuncs = [row.name for row in tables["numpy"] if has_methods(row.function)]
    return "\n".join([*parts, METHODS, textwrap.fill(listed(ufuncs), 100) + "\n"])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
