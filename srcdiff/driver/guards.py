"""Write the tests that tell whether a version fits a call, as Python text."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, cast

import numpy as np

from srcdiff.backend.expressions import is_name
from srcdiff.driver.pipeline import Version
from srcdiff.externals.paths import MISSING, Kind, Match, Path, Step, is_remade, kind_of, layout_of
from srcdiff.ops.models import traits_of
from srcdiff.runtime.arguments import any_overlap
from srcdiff.runtime.sharing import shared_with
from srcdiff.runtime.trees import INEXACT

PLAIN = frozenset({float, int, str, bool, np.float64})


def has_kinds(
    path: Path, kinds: frozenset[Kind], callee: Any, args: tuple[Any, ...], is_active: Any
) -> bool:
    # Numbers and strings of one class are all of one kind, apart from their activity.
    examples = {
        (type(value), is_active and is_active(value)) if type(value) in PLAIN else id(value): value
        for value in path.follow(callee, args)
    }
    return all(kind_of(value, is_active) in kinds for value in examples.values())


def gather(paths: list[Path], callee: Any, args: tuple[Any, ...]) -> list[Any]:
    return [value for path in paths for value in path.follow(callee, args)]


def item(container: Any, key: Any) -> Any:
    """A lookup that does not fill in a `defaultdict`."""
    return MISSING if isinstance(container, dict) and key not in container else container[key]


class GuardWriter:
    """`constant` names an object. `marks` names the marks of a call bound at run time."""

    def __init__(
        self, version: Version, constant: Callable[[Any], str], arguments: list[str], marks: str
    ) -> None:
        self.version, self.constant, self.arguments, self.marks = (
            version,
            constant,
            arguments,
            marks,
        )
        self.variables: dict[Path, str] = {}

    def tests(self) -> list[str]:
        """Expressions that are all true if the version fits. They may raise if it does not."""
        version, every = self.version, f"callee, ({''.join(f'{a}, ' for a in self.arguments)})"
        tests = []
        for path, kinds in sorted(version.guards.items(), key=lambda guard: guard[0].depth):
            kind = next(iter(kinds)) if path.is_single and len(kinds) == 1 else None
            if kind and kind.target is not MISSING:
                tests += self.test(path, kind)
            elif kind and path.parent and path.step is Step.ITEM and isinstance(path.key, str):
                tests.append(f"{path.key!r} not in {self.value(path.parent)}")
            else:
                holds = f"{self.marks}.holds" if self.marks else None
                operands = f"{self.constant(path)}, {self.constant(kinds)}, {every}, {holds}"
                tests.append(f"{self.constant(has_kinds)}({operands})")
        tests += [
            f"{self.value(path)} is not ..."
            for path in version.lifted.values()
            if path not in self.variables
        ]
        if version.lengths:
            sides = (
                [f"{self.value(path)}.shape[{axis}]" for path, axis in pair]
                for pair in version.lengths
            )
            equal = " and ".join(map(" == ".join, sides))
            tests.append(equal if version.lengths_agree else f"not ({equal})")
        if len(version.written) + len(version.unwritten) > 1:
            groups = [
                f"({''.join(f'{self.value(path)}, ' for path in paths)})"
                if all(path.is_single for path in paths)
                else f"{self.constant(gather)}({self.constant(paths)}, {every})"
                for paths in (version.written, version.unwritten)
            ]
            tests.append(f"not {self.constant(any_overlap)}({', '.join(groups)})")
        if version.routes[0]:
            find = self.constant(gather)
            groups = [f"{find}({self.constant(paths)}, {every})" for paths in version.routes]
            tests.append(f"not {self.constant(shared_with)}({', '.join(groups)})")
        return tests

    def value(self, path: Path) -> str:
        """An expression for what a path leads to, which is evaluated only the first time."""
        if path.parent is None:
            if path.step is Step.ARGUMENT:
                return self.arguments[cast(int, path.key)]
            return "callee" if path.step is Step.CALLEE else self.constant(path.target)
        if path in self.variables:
            return self.variables[path]
        parent = self.value(path.parent)
        if path.step is Step.ATTRIBUTE:
            text = (
                f"{parent}.{path.key}"
                if is_name(path.key)
                else f"getattr({parent}, {self.constant(path.key)})"
            )
        elif any(
            hasattr(kind.target, "__missing__") for kind in self.version.guards.get(path.parent, ())
        ):
            text = f"{self.constant(item)}({parent}, {self.constant(path.key)})"
        else:
            key = repr(path.key) if type(path.key) in (int, str) else self.constant(path.key)
            text = f"{parent}[{key}]"
        self.variables[path] = name = f"v{len(self.variables)}"
        return f"({name} := {text})"

    def test(self, path: Path, kind: Kind) -> list[str]:
        constant = self.constant
        if kind.match is Match.LAYOUT and path.parent:
            if path.step is Step.MEMBERS:
                return [f"len({constant(vars(path.parent.target))}) == {kind.key}"]
            found = self.value(path.parent)
            if path.step is Step.IDENTITY:
                return [f"id({found}) == {kind.key}"]
            if path.step is Step.LAYOUT:
                found = (
                    f"len({found})"
                    if isinstance(kind.key, int)
                    else f"{constant(layout_of)}({found})"
                )
                return [f"{found} == {constant(kind.key)}"]
            return [
                f"type({found}) is {constant(type(kind.key))}",
                f"{self.value(path.parent)} == {constant(kind.key)}",
            ]
        first, value = self.value(path), self.value(path)
        if kind.match is Match.IDENTITY:
            same = "==" if isinstance(kind.target, np.dtype) or is_remade(kind.target) else "is"
            return [f"{first} {same} {constant(kind.target)}"]
        if kind.match is Match.CODE:
            return [
                f"type({first}) is {constant(FunctionType)}",
                f"{value}.__code__ is {constant(kind.target)}",
            ]
        cls = np.ndarray if kind.match is Match.ARRAY else kind.target
        tests = [f"type({first}) is {constant(cls)}"]
        if kind.match is Match.TUPLE and isinstance(kind.key, tuple):
            tests.append(f"len({value}) == {kind.key[1]}")
        elif kind.match is Match.TENSOR and isinstance(kind.key, tuple):
            tests.append(f"{value}.dtype == {constant(kind.key[1])}")
        elif kind.match is Match.TRAITS and isinstance(kind.key, tuple):
            tests.append(f"{constant(traits_of)}({value}) == {constant(kind.key[1])}")
        elif kind.match is Match.ARRAY and isinstance(kind.key, tuple):
            dtype, units = kind.key
            same = f"({value}.dtype is {constant(dtype)} or {value}.dtype == {constant(dtype)})"
            tests += [same, f"{value}.ndim == {len(units)}"]
            if len(units) == 1:
                tests.append(f"len({value}) {'==' if units[0] else '!='} 1")
            elif any(units):
                tests += [
                    f"{value}.shape[{axis}] {'==' if unit else '!='} 1"
                    for axis, unit in enumerate(units)
                ]
            else:
                tests.append(f"1 not in {value}.shape")
        if self.marks and issubclass(cls, float):
            tests.append(f"id({value}) {'' if kind.active else 'not '}in {self.marks}.marked")
        elif self.marks and issubclass(cls, (*INEXACT, np.ndarray)):
            tests.append(f"{'' if kind.active else 'not '}{self.marks}.holds({value})")
        return tests
