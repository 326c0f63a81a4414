"""A report on how a derivative treats each call, and on what it saves."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from typing import Any

from srcdiff.backend.loader import users_location
from srcdiff.driver.derivative import Transformed, example_versions
from srcdiff.driver.pipeline import Version
from srcdiff.driver.stages.outline import Saved, TreatedCall
from srcdiff.errors import Location


class Explanation(str):
    """Text that shows as itself at a prompt."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def __reduce__(self) -> Any:
        return str, (str(self),)


def explain(df: Any, /, *args: Any, **kwargs: Any) -> str:
    """Which calls use a rule, are compiled or are taped, and what is saved. Nothing is run.

    >>> def orbit(x, steps):
    ...     for _ in range(steps):
    ...         x = np.sin(x)
    ...     return x
    >>> print(explain(srcdiff.grad(orbit), 1.0, 10))
    Gradient of orbit with respect to x.
    <BLANKLINE>
    Calls
      ...:3  np.sin  rule
    <BLANKLINE>
    Saved for the backward pass
      ...:2  for _ in range(steps):  x, on each trip
    """
    if isinstance(df, Transformed) and df.recipe[2].get("engine") == "tape":
        return Explanation(f'{df.__doc__}\n\nEvery call is taped, since engine="tape".')
    versions = example_versions(df, args, kwargs)
    calls = [call for version in versions for call in version.calls]
    sections = [df.__doc__, table("Calls", call_rows(calls), "Only operators are differentiated.")]
    sections += map(saving_section, versions)
    sections += map(python_section, versions)
    return Explanation("\n\n".join(filter(None, sections)))


def place(where: Location) -> str:
    where = users_location(where)
    return f"{os.path.basename(where.filename)}:{where.line}"


def call_rows(calls: list[TreatedCall]) -> list[list[str]]:
    def position(call: TreatedCall) -> tuple[str, int, int]:
        where = users_location(call.where)
        return where.filename, where.line, where.column

    names: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for call in sorted(calls, key=position):
        outcome = ": ".join(filter(None, (call.outcome.value, call.reason)))
        names[place(call.where), outcome][call.name or "a call"] = None
    return [[line, ", ".join(found), outcome] for (line, outcome), found in names.items()]


def saving_section(version: Version) -> str:
    if version.saved is None:
        return ""
    rows = list(map(saved_row, version.saved))
    return table("Saved for the backward pass", rows, "Nothing is copied or stacked.")


def python_section(version: Version) -> str:
    rows = [[place(line.where) if line.where else "", line.reason] for line in version.in_python]
    return table("Runs as Python in a loop", rows) if rows else ""


def saved_row(saved: Saved) -> list[str]:
    values = ", ".join(f"{n} x " * (n > 1) + value for value, n in Counter(saved.values).items())
    if saved.loop is None:
        return ["", "outside loops", values]
    statement = users_location(saved.loop).statement
    return [place(saved.loop), statement, f"{values}, on each trip" if values else "nothing"]


def table(title: str, rows: list[list[str]], if_empty: str = "") -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n  ".join([title, *(lines or [if_empty])])
