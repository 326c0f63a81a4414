"""Write a version's guards as a function that raises, and that a person can read.

The checks are looser than the dispatcher's, since inlined functions are part of the exported text.
Outside the arguments they cover only data, and the name of a function or class in a variable.
"""

from __future__ import annotations

import ast
import operator
from collections import defaultdict
from functools import partial
from itertools import groupby
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from srcdiff.driver.guards import GuardPrinter, step_from
from srcdiff.errors import describe
from srcdiff.externals.calls import AnyReal
from srcdiff.externals.paths import MISSING, Kind, Match, Path, Step, kind_of, telling_attribute
from srcdiff.ir import types as t
from srcdiff.ops.models import MODELS
from srcdiff.runtime import arguments, sharing, trees
from srcdiff.runtime.links import linked_nodes
from srcdiff.runtime.origins import is_library_module
from srcdiff.specialize.state import ITEM, KEY
from srcdiff.specialize.state.storage import family
from srcdiff.tools.exporting import locating, standalone
from srcdiff.tools.exporting.layers import Layer
from srcdiff.tools.exporting.literals import WIDTH
from srcdiff.tools.exporting.preamble import NotImportable, Preamble

INDENT = "    "
#: Attributes that belong to a function's definition.
DEFINING = ("__code__", "__defaults__", "__kwdefaults__")
#: Tests that must all hold, and what they demand in words.
Demand = tuple[list[str], str]
ANYTHING: Demand = [], ""
OPPOSITES: dict[type, str] = {ast.Is: "is not", ast.Eq: "!=", ast.In: "not in"}


class KindChecks(GuardPrinter):
    """`names` are the variables that hold the operands."""

    def __init__(self, layer: Layer, names: list[str], preamble: Preamble) -> None:
        version, self.layer, self.preamble = layer.bound.version, layer, preamble
        positions = range(version.count + len(version.keywords))
        roots = {Path(None, Step.ARGUMENT, i): names[layer.operand(i)] for i in positions}
        super().__init__(version, preamble.expression, roots)
        self.checked = dict.fromkeys(filter(self.is_checked, version.guards))
        #: The tree of the checked paths and their ancestors, with the roots under None.
        self.children: dict[Path | None, dict[Path, None]] = defaultdict(dict)
        for path in self.checked:
            for step in path.steps():
                self.children[step.parent][step] = None

    def is_given(self, path: Path) -> bool:
        """Whether the value is in an argument, or the generated function takes it as one."""
        return path.root.step is Step.ARGUMENT or path in self.version.lifted.values()

    def is_checked(self, path: Path) -> bool:
        if path.step is Step.IDENTITY:
            # An address means nothing in another process.
            return False
        if self.is_given(path):
            return True
        if any(step.key in DEFINING and step.step is Step.ATTRIBUTE for step in path.steps()):
            return False
        if path.parent is None:
            return False
        if all(map(is_data, self.version.guards[path])):
            return True
        # A function counts too if a container or an object holds it, and not a module or class.
        holders = self.layer.values(path.parent)
        return path.parent in self.version.guards and not all(map(is_namespace, holders))

    def is_exact(self, path: Path, kind: Kind) -> bool:
        """Whether to compare the object itself. Its name is enough where that saves an import."""
        is_lambda = kind.match is Match.CODE and kind.target.co_name == "<lambda>"
        is_reached = is_lambda and path.root.step is not Step.ARGUMENT
        return (self.is_given(path) and not is_reached) or is_data(kind)

    def statements(self) -> list[str]:
        found = [each for root in self.children[None] for each in self.from_root(root)]
        return found + self.aliases() + self.lengths() + self.overlap() + self.routes()

    def aliases(self) -> list[str]:
        """Checks of globals such as `ACTIVATION = np.tanh`, made only if their module is loaded."""
        found = []
        for path in self.version.guards:
            if path in self.checked or path.parent is None or not path.is_single:
                continue
            (holder,), (value,) = self.layer.values(path.parent), self.layer.values(path)
            is_module = isinstance(holder, ModuleType)
            module = holder if is_module else locating.module_of_globals(holder)
            if not module or is_library_module(module.__name__):
                continue
            name = standalone.name_of(value) if not isinstance(value, ModuleType) else None
            if isinstance(name, str) and name != path.key:
                operands = self.preamble.literal((module.__name__, path.key, name))
                test = self.constant(standalone.has_changed) + operands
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
            check = self.constant(standalone.require_same_length)
            operands = f"{first}, {second}, {self.preamble.literal(f'{one} and {other}')}"
            found.append(call_statement(check, operands))
        return found

    def from_root(self, path: Path) -> list[str]:
        """The checks at and below a path, from the first values there that the module can reach."""
        if path.step is Step.ARGUMENT:
            return self.visit(path, self.value(path))
        is_named = path in self.checked and path.step in (Step.ATTRIBUTE, Step.ITEM)
        # A function is checked where data holds it, but is no reason to import anything.
        is_wanted = is_named and all(self.is_exact(path, k) for k in self.version.guards[path])
        if is_wanted and (text := self.layer.reach(path, self.preamble)):
            self.variables[path] = text
            return self.visit(path, text)
        single = (each for each in self.children[path] if each.is_single)
        return [statement for each in single for statement in self.from_root(each)]

    def visit(self, path: Path, label: str) -> list[str]:
        """The checks of a value, which messages call `label`, and of its parts."""
        found = []
        if path in self.checked:
            kinds = (kind for kind in self.version.guards[path] if kind.target is not MISSING)
            every = sorted(self.demand(path, kind) for kind in kinds)
            demands = [demand for demand, _ in groupby(every)] + self.stored(path)
            if ANYTHING in demands:
                return []
            found.append(self.require(demands, label))
        found += self.family_checks(path, label)
        for child in sorted(self.children[path], key=lambda each: each.step is not Step.LAYOUT):
            found += self.visit_part(child, label)
        return found

    def visit_part(self, path: Path, holder_label: str) -> list[str]:
        assert path.parent
        holder = self.value(path.parent)
        if path.step in (Step.LAYOUT, Step.VALUE):
            self.variables[path] = holder
            return self.visit(path, holder_label)
        if path.step is Step.INSTANCES:
            self.variables[path] = holder
            checks = self.visit(path, holder_label)
            return [nested(f"if {self.instance_test(holder, path)}:", checks)] if checks else []
        if path.step is Step.NODES:
            nodes, self.variables[path] = self.nodes(holder, path), self.preamble.fresh("node")
            checks = self.visit(path, f"(a node of {holder_label})")
            return [nested(f"for {self.variables[path]} in {nodes}:", checks)] if checks else []
        are_dicts = {isinstance(each, dict) for each in self.layer.values(path.parent)}
        if path.step in (Step.EACH, Step.KEYS):
            if path.step is Step.EACH and True in are_dicts:
                either = f"{holder}.values() if isinstance({holder}, dict) else {holder}"
                holder = either if False in are_dicts else f"{holder}.values()"
            item = self.preamble.fresh("key" if path.step is Step.KEYS else "item")
            self.variables[path] = item
            return [nested(f"for {item} in {holder}:", self.visit(path, f"{holder_label}[...]"))]
        label = step_from(holder_label, path, self.constant)
        kinds = self.version.guards.get(path, frozenset())
        if not any(kind.target is MISSING for kind in kinds):
            return self.visit(path, label)
        key = self.constant(path.key)
        if path.step is Step.ATTRIBUTE:
            exists = f"hasattr({holder}, {key})"
        elif False in are_dicts:
            exists = f"-len({holder}) <= {key} < len({holder})"
        else:
            exists = f"{key} in {holder}"
        may_exist = len(kinds) > 1 or self.stored(path)
        body = self.visit(path, label) if may_exist else [self.rejection(label, "is absent")]
        return [nested(f"if {exists}:", body)] if body else []

    def instance_test(self, text: str, path: Path) -> str:
        if isinstance(path.key, type):
            return f"type({text}).__qualname__ == {self.constant(path.key.__qualname__)}"
        assert path.parent
        mark = telling_attribute(self.families(path.parent)) or ""
        return f"{text}.__code__.{mark} == {self.constant(getattr(path.key, mark))}"

    def families(self, path: Path) -> list[CodeType]:
        """The pieces of code that the derivative chooses among, for the functions at a path."""
        return [each.key for each in self.children[path] if isinstance(each.key, CodeType)]

    def family_checks(self, path: Path, label: str) -> list[str]:
        """The last branch of such a choice takes whatever is left, so nothing else may be."""
        codes = self.families(path)
        if len(codes) < 2:
            return []
        marks = dict.fromkeys(("co_qualname", telling_attribute(codes) or ""))
        found = ", ".join(f"{self.value(path)}.__code__.{mark}" for mark in marks)
        known = sorted(map(operator.attrgetter(*marks), codes))
        test = f"{f'({found})' if len(marks) > 1 else found} in {self.preamble.literal(known)}"
        return [self.require([([test], "is defined where it was")], label)]

    def nodes(self, root: str, path: Path) -> str:
        assert isinstance(path.key, frozenset)
        links = self.preamble.literal(tuple(sorted(path.key, key=repr)))
        return f"{self.constant(linked_nodes)}({root}, {links})"

    def require(self, demands: list[Demand], label: str) -> str:
        """A statement that raises unless one of the demands is met."""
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
        error = self.constant(standalone.wrong_kind)
        operands = self.preamble.literal((label, words))[1:-1]
        return call_statement(f"raise {error}", operands)

    def demand(self, path: Path, kind: Kind) -> Demand:
        """The dispatcher's tests, or others where those need srcdiff or would be hard to read."""
        constant, text, target = self.constant, self.value(path), kind.target
        match kind.match:
            case Match.PROPERTY:
                return self.property_demand(path, kind, text)
            case Match.CODE | Match.IDENTITY if not self.is_exact(path, kind):
                # A decorator may have given a function another name than its code has.
                values = (x for x in self.layer.values(path) if getattr(x, "__code__", x) is target)
                name = standalone.name_of(next(values, target))
                return [f"{constant(standalone.name_of)}({text}) == {constant(name)}"], f"is {name}"
            case Match.CODE:
                test = f'getattr({text}, "__code__", None) is {constant(target)}'
                return [test], f"is the function {target.co_name}"
            case Match.IDENTITY:
                name = target if isinstance(target, np.dtype) else target and describe(target)
                return self.kind_tests(path, kind), f"is {name}"
            case Match.TUPLE if target is tuple:
                return self.kind_tests(path, kind), f"is a tuple of {kind.key[1]}"
            case Match.ARRAY:
                return self.array(text, *kind.key)
            case Match.CLASS if target is AnyReal:
                return self.any_real(path, text)
        tests, words = [self.class_test(path, target)], f"has type {describe(target)}"
        if kind.match is Match.TRAITS:
            traits = MODELS[target].exported_traits or MODELS[target].traits
            example = next(x for x in self.layer.values(path) if kind_of(x).key == kind.key)
            tests.append(f"{constant(traits)}({text}) == {constant(traits(example))}")
            words += ", and is of the same kind as the example"
        return tests, words

    def class_test(self, path: Path, cls: type) -> str:
        try:
            return super().class_test(path, cls)
        except NotImportable:
            return f"type({self.value(path)}).__qualname__ == {self.constant(cls.__qualname__)}"

    def property_demand(self, path: Path, kind: Kind, text: str) -> Demand:
        assert path.parent
        key = kind.key
        if path.step is Step.VALUE:
            return self.kind_tests(path, kind), f"is {key!r}"
        if isinstance(key, int):
            return self.kind_tests(path, kind), f"has length {key}"
        example = self.layer.values(path.parent)[0]
        if isinstance(example, dict):
            return [f"tuple({text}) == {self.constant(key)}"], f"has the keys {list(key)}"
        is_plain = hasattr(example, "__dict__") and tuple(vars(example)) == key
        names = f"{'vars' if is_plain else self.constant(trees.attributes)}({text})"
        return [f"tuple({names}) == {self.constant(key)}"], f"has the attributes {list(key)}"

    def array(self, text: str, dtype: np.dtype[Any], length_one: tuple[bool, ...]) -> Demand:
        constant, ndim = self.constant, len(length_one)
        spelled = constant(dtype.type if dtype.kind in "biufc" and dtype.isnative else dtype.str)
        test = f"{constant(standalone.is_array)}({text}, {spelled}, ndim={ndim}"
        words = f"is a {ndim}-D array of {dtype}"
        if axes := tuple(axis for axis, is_one in enumerate(length_one) if is_one):
            words += f" whose axes of length 1 are {list(axes)}"
            return [f"{test}, length_one={axes})"], words
        return [f"{test})"], words + " with no axis of length 1" * bool(ndim)

    def stored(self, path: Path) -> list[Demand]:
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
        numpy, text = self.constant(np), self.value(path)
        dtypes = self.preamble.literal(tuple(sorted(type_.dtypes)))
        tests = [f"{numpy}.asarray({text}).dtype.name in {dtypes}"]
        tests += [f"{numpy}.ndim({text}) == {type_.rank}"] * (type_.rank is not None)
        number: Demand = tests, "is what the function stores"
        return [number, ([f"{text} is None"], "is None")] if type_.optional else [number]

    def any_real(self, path: Path, text: str) -> Demand:
        numpy = self.constant(np)
        is_constant = self.layer.operand(path.key) not in self.layer.differentiated
        scalars = f"type({text}) in ({'int, ' * is_constant}float, {numpy}.float64)"
        arrays = f"type({text}) is {numpy}.ndarray and {text}.dtype == {numpy}.float64"
        words = f"is {'an int, ' * is_constant}a float or an array of float64"
        return [f"{scalars} or ({arrays})"], words

    def overlap(self) -> list[str]:
        written = list(filter(None, map(self.gathered, self.version.written)))
        unwritten = list(filter(None, map(self.gathered, self.version.unwritten)))
        if not written or (len(written + unwritten) == 1 and not written[0].startswith("*")):
            return []
        test = self.constant(arguments.any_overlap)
        heading = f"if {test}([{', '.join(written)}], [{', '.join(unwritten)}]):"
        label = ", ".join(written)
        return [nested(heading, [self.rejection(label, "shares no memory with another array")])]

    def routes(self) -> list[str]:
        holders, states = (
            ", ".join(filter(None, map(self.gathered, paths))) for paths in self.version.routes
        )
        if not (holders and states):
            return []
        heading = f"if {self.constant(sharing.shared_with)}([{holders}], [{states}]):"
        return [nested(heading, [self.rejection(states, "is held by no library's object")])]

    def gathered(self, path: Path) -> str | None:
        """The values at a path as part of a list, such as `p.w` or `*items_of(p.layers)`."""
        if path.is_single:
            is_argument = path.root.step is Step.ARGUMENT
            return self.value(path) if is_argument else self.layer.reach(path, self.preamble)
        assert path.parent
        if (parent := self.gathered(path.parent)) is None:
            return None
        if path.step in (Step.EACH, Step.KEYS):
            return f"*{self.constant(standalone.items_of)}({parent})"
        if path.step is Step.INSTANCES:
            return f"*(each for each in [{parent}] if {self.instance_test('each', path)})"
        if path.step is Step.NODES:
            return f"*(node for each in [{parent}] for node in {self.nodes('each', path)})"
        return f"*({step_from('each', path, self.constant)} for each in [{parent}])"


def is_data(kind: Kind) -> bool:
    """False for functions, classes, modules and what only wraps them."""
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
    return f"{left} {OPPOSITES[type(node.ops[0])]} {right}"


def nested(heading: str, body: list[str]) -> str:
    return "\n".join([heading, *(INDENT + line for each in body for line in each.split("\n"))])
