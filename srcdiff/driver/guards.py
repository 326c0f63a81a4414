"""Write guards as Python text: the tests that tell whether a version fits a call.

`GuardPrinter` spells paths and the tests for kinds. `InlineGuards` joins them into one expression
for the dispatcher, and `tools/exporting/kind_checks.py` into statements that raise.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta
from itertools import compress, repeat
from operator import attrgetter, is_
from types import FunctionType
from typing import Any

import numpy as np

from srcdiff.backend.expressions import is_name
from srcdiff.driver.pipeline import Version
from srcdiff.externals.paths import (
    MISSING,
    Kind,
    Match,
    Path,
    Property,
    Step,
    is_remade,
    kind_of,
    layout_of,
)
from srcdiff.ops.models import MODELS, traits_of
from srcdiff.runtime.arguments import any_overlap
from srcdiff.runtime.sharing import shared_with
from srcdiff.runtime.trees import INEXACT, is_plain_class, remembered

#: Gives the text that stands for an object.
Constant = Callable[[Any], str]
SCALARS = frozenset({float, int, str, bool, np.float64})
DATA = SCALARS | {list, dict, defaultdict, deque, set, date, datetime, timedelta}


class GuardPrinter:
    """`variables` holds the text for the paths that have one already, such as the arguments."""

    def __init__(self, version: Version, constant: Constant, variables: dict[Path, str]) -> None:
        self.version, self.constant, self.variables = version, constant, variables

    def value(self, path: Path) -> str:
        if path in self.variables:
            return self.variables[path]
        if path.parent is None:
            return self.constant(path.target)
        return step_from(self.value(path.parent), path, self.constant)

    def kind_tests(self, path: Path, kind: Kind) -> list[str]:
        """Expressions that, taken in order, are all true if the value at a path is of a kind."""
        constant = self.constant
        if kind.match is Match.PROPERTY and path.parent:
            return self.property_tests(path.parent, path.step, kind.key)
        if kind.match is Match.IDENTITY:
            same = "==" if isinstance(kind.target, np.dtype) or is_remade(kind.target) else "is"
            return [f"{self.value(path)} {same} {constant(kind.target)}"]
        tests = [self.class_test(path, FunctionType if kind.match is Match.CODE else kind.target)]
        value = self.value(path)
        if kind.match is Match.CODE:
            tests.append(f"{value}.__code__ is {constant(kind.target)}")
        elif kind.match is Match.TUPLE:
            tests.append(f"len({value}) == {kind.key[1]}")
        elif kind.match is Match.TENSOR:
            tests.append(f"{value}.dtype == {constant(kind.key[1])}")
        elif kind.match is Match.TRAITS:
            tests.append(f"{constant(traits_of)}({value}) == {constant(kind.key[1])}")
        elif kind.match is Match.ARRAY:
            tests += array_tests(value, constant(kind.key[0]), kind.key[1])
        return tests

    def class_test(self, path: Path, cls: type) -> str:
        return f"type({self.value(path)}) is {self.constant(cls)}"

    def property_tests(self, owner: Path, step: Step, expected: Any) -> list[str]:
        constant = self.constant
        if step is Step.MEMBERS:
            return [f"len({constant(vars(owner.target))}) == {expected}"]
        if step is Step.VALUE:
            same_class = self.class_test(owner, type(expected))
            return [same_class, f"{self.value(owner)} == {constant(expected)}"]
        if isinstance(expected, int):
            return [
                f"{'id' if step is Step.IDENTITY else 'len'}({self.value(owner)}) == {expected}"
            ]
        return [f"{constant(layout_of)}({self.value(owner)}) == {constant(expected)}"]


class InlineGuards(GuardPrinter):
    """For a call bound at run time, `marks` is the variable that tells which values are active."""

    def __init__(
        self, version: Version, constant: Constant, arguments: list[str], marks: str
    ) -> None:
        roots = {Path(None, Step.ARGUMENT, i): name for i, name in enumerate(arguments)}
        super().__init__(version, constant, roots | {Path(None, Step.CALLEE): "callee"})
        self.marks, self.call = marks, f"callee, ({listed(arguments)})"

    def tests(self) -> list[str]:
        """Expressions that are all true if the version fits. They may raise if it does not."""
        version, tests = self.version, []
        for path, kinds in sorted(version.guards.items(), key=lambda guard: guard[0].depth):
            tests += self.guard_tests(path, kinds)
        # These always hold. They only assign the variables that the call passes on.
        unread = (path for path in version.lifted.values() if path not in self.variables)
        tests += [f"{self.value(path)} is not ..." for path in unread]
        if version.lengths:
            equal = " and ".join(
                " == ".join(f"{self.value(path)}.shape[{axis}]" for path, axis in pair)
                for pair in version.lengths
            )
            tests.append(equal if version.lengths_agree else f"not ({equal})")
        if len(version.written) + len(version.unwritten) > 1:
            groups = map(self.values, (version.written, version.unwritten))
            tests.append(f"not {self.constant(any_overlap)}({listed(groups)})")
        if version.routes[0]:
            groups = map(self.gathered, version.routes)
            tests.append(f"not {self.constant(shared_with)}({listed(groups)})")
        return tests

    def guard_tests(self, path: Path, kinds: frozenset[Kind]) -> list[str]:
        """Inline tests for one value of one kind, and otherwise a call of `has_kinds`."""
        kind = next(iter(kinds)) if path.is_single and len(kinds) == 1 else None
        if kind and kind.target is not MISSING:
            return self.kind_tests(path, kind) + self.activity_tests(path, kind)
        if kind and path.parent and path.step is Step.ITEM and isinstance(path.key, str):
            return [f"{path.key!r} not in {self.value(path.parent)}"]
        if not self.marks and all(map(is_told_by_class, kinds)) and (items := self.items(path)):
            classes = frozenset(kind.target for kind in kinds)
            return [f"{self.constant(classes)}.issuperset(map(type, {items}))"]
        is_active = f"{self.marks}.holds" if self.marks else None
        operands = f"{self.constant(path)}, {self.constant(kinds)}, {self.call}, {is_active}"
        return [f"{self.constant(has_kinds)}({operands})"]

    def items(self, path: Path) -> str | None:
        """The values at a path, if they are a list's items or their attributes."""
        if path in self.variables:
            return self.variables[path] if not path.is_single else None
        holders = self.version.guards.get(path.parent, ()) if path.parent else ()
        if path.is_single or not (path.parent and holders):
            return None
        if path.step is Step.EACH and path.parent.is_single:
            return self.value(path.parent) if [x.target for x in holders] == [list] else None
        is_field = path.step is Step.ATTRIBUTE and is_name(path.key)
        owners = is_field and all(map(is_told_by_class, holders)) and self.items(path.parent)
        if not owners:
            return None
        self.variables[path] = name = f"v{len(self.variables)}"
        return f"({name} := list(map({self.constant(attrgetter(path.key))}, {owners})))"

    def activity_tests(self, path: Path, kind: Kind) -> list[str]:
        if not self.marks or kind.match in (Match.PROPERTY, Match.IDENTITY, Match.CODE):
            return []
        value, negation = self.value(path), "" if kind.active else "not "
        if issubclass(kind.target, float):
            return [f"id({value}) {negation}in {self.marks}.marked"]
        if issubclass(kind.target, (*INEXACT, np.ndarray)):
            return [f"{negation}{self.marks}.holds({value})"]
        return []

    def value(self, path: Path) -> str:
        """The first use assigns a variable, as in `(v1 := p0.weights)`, and later ones read it."""
        if path in self.variables or path.parent is None:
            return super().value(path)
        holders = self.version.guards.get(path.parent, ())
        if path.step is Step.ITEM and any(hasattr(kind.target, "__missing__") for kind in holders):
            text = f"{self.constant(item)}({self.value(path.parent)}, {self.constant(path.key)})"
        else:
            text = super().value(path)
        self.variables[path] = name = f"v{len(self.variables)}"
        return f"({name} := {text})"

    def values(self, paths: list[Path]) -> str:
        is_inline = all(path.is_single for path in paths)
        return f"({listed(map(self.value, paths))})" if is_inline else self.gathered(paths)

    def gathered(self, paths: list[Path]) -> str:
        return f"{self.constant(gather)}({self.constant(paths)}, {self.call})"


def step_from(holder: str, path: Path, constant: Constant) -> str:
    """The text for an attribute or item, given that of its holder."""
    if path.step is Step.ITEM:
        return f"{holder}[{path.key if type(path.key) is int else constant(path.key)}]"
    if is_name(path.key):
        return f"{holder}.{path.key}"
    return f"getattr({holder}, {constant(path.key)})"


def array_tests(array: str, dtype: str, length_one: tuple[bool, ...]) -> list[str]:
    tests = [f"({array}.dtype is {dtype} or {array}.dtype == {dtype})"]
    tests.append(f"{array}.ndim == {len(length_one)}")
    comparisons = ["== 1" if is_one else "!= 1" for is_one in length_one]
    if len(length_one) == 1:
        return [*tests, f"len({array}) {comparisons[0]}"]
    if not any(length_one):
        return [*tests, f"1 not in {array}.shape"]
    return tests + [f"{array}.shape[{axis}] {each}" for axis, each in enumerate(comparisons)]


def listed(texts: Iterable[str]) -> str:
    """Each text with a comma after it, so that parentheses make a tuple of any number."""
    return "".join(f"{text}, " for text in texts)


def has_kinds(
    path: Path, kinds: frozenset[Kind], callee: Any, args: tuple[Any, ...], is_active: Any
) -> bool:
    values = path.follow(callee, args)
    classes = set(map(type, values))
    if not (is_active and classes & {float, np.float64}):
        # Such a class is all that there is to the kind of its instances, which are not callable.
        classes -= {kind.target for kind in kinds if is_told_by_class(kind)}
    for cls in classes:
        members = list(compress(values, map(is_, map(type, values), repeat(cls))))
        distinct = dict(zip(summaries(cls, members, is_active), members, strict=True))
        if not all(kind_of(value, is_active) in kinds for value in distinct.values()):
            return False
    return True


def is_told_by_class(kind: Kind) -> bool:
    return kind.match is Match.CLASS and not kind.active and is_uniform(kind.target)


@remembered
def is_uniform(cls: type) -> bool:
    is_data = cls in DATA or is_plain_class(cls)
    return is_data and cls not in MODELS and not any("__call__" in vars(x) for x in cls.__mro__)


def summaries(cls: type, members: list[Any], is_active: Any) -> Iterable[object]:
    """For values of one class, things that are quick to find and equal only within a kind."""
    if cls is np.ndarray:
        return ((x.dtype, x.shape, is_active and is_active(x)) for x in members)
    if cls in SCALARS:
        return map(is_active or type, members)
    if cls is Property:
        return map(attrgetter("value"), members)
    is_tuple = issubclass(cls, tuple) and cls not in MODELS and not callable(members[0])
    return map(len if is_tuple else id, members)


def gather(paths: list[Path], callee: Any, args: tuple[Any, ...]) -> list[Any]:
    return [value for path in paths for value in path.follow(callee, args)]


def item(container: Any, key: Any) -> Any:
    """A lookup that does not fill in a `defaultdict`."""
    return MISSING if isinstance(container, dict) and key not in container else container[key]
