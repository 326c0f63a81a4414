"""Write a version's guards as a function that raises, and that a person can read.

Functions that were inlined are part of the exported text. Outside the arguments, only data is
checked, and which function or class a variable chooses.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from srcdiff.errors import describe
from srcdiff.externals.calls import AnyReal
from srcdiff.externals.paths import MISSING, Kind, Match, Path, Step, kind_of
from srcdiff.ir import types as t
from srcdiff.ops.models import MODELS
from srcdiff.runtime import arguments, sharing, trees
from srcdiff.runtime.origins import is_library_module
from srcdiff.specialize.state.facts import ITEM, KEY
from srcdiff.specialize.state.storage import family
from srcdiff.tools.exporting import locating, standalone
from srcdiff.tools.exporting.layers import Layer, step_from
from srcdiff.tools.exporting.preamble import NotImportable, Preamble

INDENT, WIDTH = "    ", 100
#: Attributes that belong to a function's definition.
DEFINING = ("__code__", "__defaults__", "__kwdefaults__")
#: Tests that must all hold, and what they demand in words.
Demand = tuple[list[str], str]
ANYTHING: Demand = [], ""


class KindChecks:
    """`names` are the variables that hold the operands."""

    def __init__(self, layer: Layer, names: list[str], preamble: Preamble) -> None:
        self.layer, self.names, self.preamble = layer, names, preamble
        self.version = layer.bound.version
        self.children: dict[Path | None, dict[Path, None]] = defaultdict(dict)
        self.checked = set(filter(self.matters, self.version.guards))
        for guarded in filter(self.checked.__contains__, self.version.guards):
            path: Path | None = guarded
            while path:
                self.children[path.parent][path] = None
                path = path.parent

    def matters(self, path: Path) -> bool:
        if path.root.step is Step.ARGUMENT or path in self.version.lifted.values():
            return True
        step: Path | None = path
        while step:
            if step.key in DEFINING and step.step is Step.ATTRIBUTE:
                return False
            step = step.parent
        if path.parent is None or path.step is Step.IDENTITY:
            return False
        return all(map(is_data, self.version.guards[path])) or self.is_in_data(path)

    def is_in_data(self, path: Path) -> bool:
        """Whether a container or an object holds the value, and not a module, class or function."""
        holders = self.layer.values(path.parent) if path.parent else []
        return any(path.parent in self.version.guards and not is_namespace(x) for x in holders)

    def statements(self) -> list[str]:
        found = [each for root in self.children[None] for each in self.from_root(root)]
        return found + self.aliases() + self.lengths() + self.overlap() + self.routes()

    def aliases(self) -> list[str]:
        """For globals such as `ACTIVATION = np.tanh`, which alone do not justify an import."""
        found = []
        for path in self.version.guards:
            if path in self.checked or path.parent is None or not path.is_single:
                continue
            (holder,), (value,) = self.layer.values(path.parent), self.layer.values(path)
            module = (
                holder if isinstance(holder, ModuleType) else locating.module_of_globals(holder)
            )
            if not module or is_library_module(module.__name__):
                continue
            name = standalone.name_of(value) if not isinstance(value, ModuleType) else None
            if isinstance(name, str) and name != path.key:
                operands = self.preamble.literal((module.__name__, path.key, name))
                test = self.preamble.expression(standalone.has_changed) + operands
                label = f"{module.__name__}.{path.key}"
                found.append(nested(f"if {test}:", [self.rejection(label, f"is {name}")]))
        return found

    def lengths(self) -> list[str]:
        def length(path: Path, axis: int) -> tuple[str, str]:
            if text := self.gathered(path):
                return f"{text}.shape[{axis}]", f"axis {axis} of `{text}`"
            # Nothing can reach the array, so the module stands for its present value.
            return str(self.layer.values(path)[0].shape[axis]), "a constant array"

        found = []
        # If the example's lengths disagree, every operation has been kept, and checks for itself.
        for pair in self.version.lengths if self.version.lengths_agree else ():
            (first, one), (second, other) = (length(*side) for side in pair)
            check = self.preamble.expression(standalone.require_same_length)
            operands = f"{first}, {second}, {self.preamble.literal(f'{one} and {other}')}"
            found.append(call_statement(check, operands))
        return found

    def from_root(self, path: Path) -> list[str]:
        if path.step is Step.ARGUMENT:
            name = self.names[self.layer.operand(path.key)]
            return self.visit(path, name, name)
        is_named = path in self.checked and path.step in (Step.ATTRIBUTE, Step.ITEM)
        # A function is checked where data holds it, but is no reason to import anything.
        is_wanted = is_named and all(self.is_exact(path, k) for k in self.version.guards[path])
        if is_wanted and (text := self.layer.reach(path, self.preamble)):
            return self.visit(path, text, text)
        single = (each for each in self.children[path] if each.is_single)
        return [statement for each in single for statement in self.from_root(each)]

    def visit(self, path: Path, text: str, label: str) -> list[str]:
        """The checks of a value, which `text` gives and messages call `label`, and of its parts."""
        found = []
        if path in self.checked:
            kinds = (kind for kind in self.version.guards[path] if kind.target is not MISSING)
            demands = sorted(self.demand(path, kind, text) for kind in kinds)
            demands += self.stored(path, text)
            if ANYTHING in demands:
                return []
            found.append(self.require(demands, label))
        for child in sorted(self.children[path], key=lambda each: each.step is not Step.LAYOUT):
            found += self.visit_part(child, text, label)
        return found

    def visit_part(self, path: Path, parent: str, label: str) -> list[str]:
        assert path.parent
        if path.step in (Step.LAYOUT, Step.VALUE):
            return self.visit(path, parent, label)
        if path.step in (Step.EACH, Step.KEYS):
            are_dicts = {isinstance(each, dict) for each in self.layer.values(path.parent)}
            if path.step is Step.EACH and True in are_dicts:
                either = f"{parent}.values() if isinstance({parent}, dict) else {parent}"
                parent = either if False in are_dicts else f"{parent}.values()"
            item = self.preamble.fresh("key" if path.step is Step.KEYS else "item")
            return [nested(f"for {item} in {parent}:", self.visit(path, item, f"{label}[...]"))]
        text, own = (step_from(each, path, self.preamble) for each in (parent, label))
        kinds = self.version.guards.get(path, frozenset())
        if not any(kind.target is MISSING for kind in kinds):
            return self.visit(path, text, own)
        key = self.preamble.expression(path.key)
        if path.step is Step.ATTRIBUTE:
            exists = f"hasattr({parent}, {key})"
        elif all(isinstance(each, dict) for each in self.layer.values(path.parent)):
            exists = f"{key} in {parent}"
        else:
            exists = f"-len({parent}) <= {key} < len({parent})"
        may_exist = len(kinds) > 1 or self.stored(path, text)
        body = self.visit(path, text, own) if may_exist else [self.rejection(own, "is absent")]
        return [nested(f"if {exists}:", body)] if body else []

    def require(self, demands: list[Demand], label: str) -> str:
        if not demands:
            return self.rejection(label, "is absent")
        options = [" and ".join(tests) for tests, _ in demands]
        test = " or ".join(f"({o})" if len(options) > 1 and " and " in o else o for o in options)
        heading = f"if not ({test}):"
        if len(demands) == len(demands[0][0]) == 1:
            heading = f"if {negated(test)}:"
        elif len(heading) + len(INDENT) > WIDTH:
            word, parts = ("or", options) if len(options) > 1 else ("and", demands[0][0])
            heading = "if not (\n" + INDENT + f"\n{INDENT}{word} ".join(parts) + "\n):"
        return nested(heading, [self.rejection(label, " or ".join(words for _, words in demands))])

    def rejection(self, label: str, words: str) -> str:
        error = self.preamble.expression(standalone.wrong_kind)
        operands = self.preamble.literal((label, words))[1:-1]
        return call_statement(f"raise {error}", operands)

    def demand(self, path: Path, kind: Kind, text: str) -> Demand:
        expression, target = self.preamble.expression, kind.target
        if kind.match is Match.LAYOUT:
            return self.layout(path, kind.key, text)
        if kind.match is Match.ARRAY:
            assert isinstance(kind.key, tuple)
            return self.array(text, *kind.key)
        if kind.match in (Match.CODE, Match.IDENTITY) and not self.is_exact(path, kind):
            # A decorator may have given a function another name than its code has.
            values = (x for x in self.layer.values(path) if getattr(x, "__code__", x) is target)
            name = standalone.name_of(next(values, target))
            test = f"{expression(standalone.name_of)}({text}) == {expression(name)}"
            return [test], f"is {name}"
        if kind.match is Match.CODE:
            test = f'getattr({text}, "__code__", None) is {expression(target)}'
            return [test], f"is the function {target.co_name}"
        if kind.match is Match.IDENTITY and isinstance(target, np.dtype):
            return [f"{text} == {expression(target)}"], f"is {target}"
        if kind.match is Match.IDENTITY:
            return [f"{text} is {expression(target)}"], f"is {target and describe(target)}"
        if target is AnyReal:
            return self.any_real(path, text)
        try:
            tests = [f"type({text}) is {expression(target)}"]
        except NotImportable:
            tests = [f"type({text}).__qualname__ == {expression(target.__qualname__)}"]
        if kind.match is Match.TUPLE and target is tuple:
            assert isinstance(kind.key, tuple)
            return [*tests, f"len({text}) == {kind.key[1]}"], f"is a tuple of {kind.key[1]}"
        if kind.match is Match.TRAITS:
            traits = MODELS[target].exported_traits or MODELS[target].traits
            example = next(x for x in self.layer.values(path) if kind_of(x).key == kind.key)
            tests.append(f"{expression(traits)}({text}) == {expression(traits(example))}")
            return tests, f"has type {describe(target)}, and is of the same kind as the example"
        return tests, f"has type {describe(target)}"

    def is_exact(self, path: Path, kind: Kind) -> bool:
        """Whether to ask for the very object. A helper of the user's need not be importable."""
        is_given = path.root.step is Step.ARGUMENT or path in self.version.lifted.values()
        return is_given or is_data(kind)

    def array(self, text: str, dtype: np.dtype[Any], units: tuple[bool, ...]) -> Demand:
        expression = self.preamble.expression
        spelled = expression(dtype.type if dtype.kind in "biufc" and dtype.isnative else dtype.str)
        test = f"{expression(standalone.is_array)}({text}, {spelled}, ndim={len(units)}"
        words = f"is a {len(units)}-D array of {dtype}"
        if axes := tuple(axis for axis, unit in enumerate(units) if unit):
            return [
                f"{test}, length_one={axes})"
            ], f"{words} whose axes of length 1 are {list(axes)}"
        return [f"{test})"], words + " with no axis of length 1" * bool(units)

    def stored(self, path: Path, text: str) -> list[Demand]:
        """What the function itself may leave at a path, which the next call then finds there."""
        if path.parent is None or path.root.step is Step.ARGUMENT:
            return []
        field = {Step.EACH: ITEM, Step.KEYS: KEY}.get(path.step, path.key)
        holders = self.layer.values(path.parent)
        owners = (owner for each in holders for owner in (id(each), type, family(type(each))))
        keys = [(owner, field) for owner in owners]
        type_ = t.join_all(self.version.stored.get(key, t.NEVER) for key in keys)
        if type_ is t.NEVER:
            return []
        if not isinstance(type_, t.Numeric):
            return [ANYTHING]
        numpy = self.preamble.expression(np)
        dtypes = self.preamble.literal(tuple(sorted(type_.dtypes)))
        tests = [f"{numpy}.asarray({text}).dtype.name in {dtypes}"]
        tests += [f"{numpy}.ndim({text}) == {type_.rank}"] * (type_.rank is not None)
        return [
            (tests, "is what the function stores"),
            *[([f"{text} is None"], "is None")] * type_.optional,
        ]

    def any_real(self, path: Path, text: str) -> Demand:
        numpy = self.preamble.expression(np)
        is_constant = self.layer.operand(path.key) not in self.layer.differentiated
        scalars = f"type({text}) in ({'int, ' * is_constant}float, {numpy}.float64)"
        arrays = f"type({text}) is {numpy}.ndarray and {text}.dtype == {numpy}.float64"
        words = f"is {'an int, ' * is_constant}a float or an array of float64"
        return [f"{scalars} or ({arrays})"], words

    def layout(self, path: Path, key: Any, text: str) -> Demand:
        assert path.parent
        expression = self.preamble.expression
        if path.step is Step.VALUE:
            tests = [f"type({text}) is {expression(type(key))}", f"{text} == {expression(key)}"]
            return tests, f"is {key!r}"
        if isinstance(key, int):
            return [f"len({text}) == {key}"], f"has length {key}"
        example = self.layer.values(path.parent)[0]
        if isinstance(example, dict):
            return [f"tuple({text}) == {expression(key)}"], f"has the keys {list(key)}"
        is_plain = tuple(getattr(example, "__dict__", ())) == key and hasattr(example, "__dict__")
        names = f"{'vars' if is_plain else expression(trees.attributes)}({text})"
        return [f"tuple({names}) == {expression(key)}"], f"has the attributes {list(key)}"

    def overlap(self) -> list[str]:
        written, unwritten = (
            [text for path in paths if (text := self.gathered(path))]
            for paths in (self.version.written, self.version.unwritten)
        )
        if not written or (len(written + unwritten) == 1 and not written[0].startswith("*")):
            return []
        test = self.preamble.expression(arguments.any_overlap)
        heading = f"if {test}([{', '.join(written)}], [{', '.join(unwritten)}]):"
        label = ", ".join(written)
        return [nested(heading, [self.rejection(label, "shares no memory with another array")])]

    def routes(self) -> list[str]:
        holders, states = (
            ", ".join(filter(None, map(self.gathered, paths))) for paths in self.version.routes
        )
        if not (holders and states):
            return []
        heading = f"if {self.preamble.expression(sharing.shared_with)}([{holders}], [{states}]):"
        return [nested(heading, [self.rejection(states, "is held by no library's object")])]

    def gathered(self, path: Path) -> str | None:
        """An item of a list that holds the values at a path."""
        if path.step is Step.ARGUMENT:
            return self.names[self.layer.operand(path.key)]
        if path.is_single and path.root.step is not Step.ARGUMENT:
            return self.layer.reach(path, self.preamble)
        assert path.parent
        if (parent := self.gathered(path.parent)) is None:
            return None
        if path.is_single:
            return step_from(parent, path, self.preamble)
        if path.step in (Step.EACH, Step.KEYS):
            return f"*{self.preamble.expression(standalone.items_of)}({parent})"
        return f"*({step_from('each', path, self.preamble)} for each in [{parent}])"


def is_data(kind: Kind) -> bool:
    if kind.match is Match.IDENTITY:
        return kind.target is None
    return kind.match is not Match.CODE and kind.target not in (CellType, MethodType, partial)


def is_namespace(holder: Any) -> bool:
    is_globals = type(holder) is dict and "__name__" in holder
    return is_globals or isinstance(holder, (ModuleType, type, FunctionType, CellType))


def call_statement(function: str, operands: str) -> str:
    is_long = len(function) + len(operands) > WIDTH - 10
    return f"{function}(\n{INDENT}{operands}\n)" if is_long else f"{function}({operands})"


def negated(test: str) -> str:
    """The opposite of one comparison, or of any other test."""
    node = ast.parse(test, mode="eval").body
    if not isinstance(node, ast.Compare):
        return f"not {test}" if isinstance(node, ast.Call) else f"not ({test})"
    left, right = (ast.get_source_segment(test, side) for side in (node.left, *node.comparators))
    return f"{left} {'is not' if isinstance(node.ops[0], ast.Is) else '!='} {right}"


def nested(heading: str, body: list[str]) -> str:
    return "\n".join([heading, *(INDENT + line for each in body for line in each.split("\n"))])
