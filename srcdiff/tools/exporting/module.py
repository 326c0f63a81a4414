"""Put an exported module together."""

from __future__ import annotations

import ast
import builtins
import inspect
import re
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import MethodType
from typing import Any

from srcdiff.backend.expressions import is_name
from srcdiff.backend.lines import as_comment
from srcdiff.callables import location_of
from srcdiff.driver.derivative import (
    BothModes,
    Derivative,
    Transformed,
    bind_example,
    completed_example,
)
from srcdiff.errors import ORIGINS, ArgumentError, Location, SrcdiffError, UnsupportedError
from srcdiff.externals.calls import AnyReal
from srcdiff.externals.paths import Path
from srcdiff.options import STANDALONE
from srcdiff.runtime import jacobians, mapping, tensors
from srcdiff.runtime.arguments import as_floating
from srcdiff.runtime.mending import with_care
from srcdiff.signatures import signature_of
from srcdiff.specialize.library.assumptions import unexportable
from srcdiff.tape.hooks import interception
from srcdiff.tools.exporting import literals, standalone
from srcdiff.tools.exporting.careful import CarefulTwin
from srcdiff.tools.exporting.kind_checks import KindChecks, nested
from srcdiff.tools.exporting.layers import Layer
from srcdiff.tools.exporting.preamble import NeedsSrcdiff, NotImportable, Preamble
from srcdiff.tools.exporting.rehearsal import refusal_of_example

Args = tuple[Any, ...]
Keywords = dict[str, Any]
#: A derivative, and the places of the operands and the body of a function that calls it.
Wrapping = tuple["Exporter", list[int], list[str]]
#: A linter's directive in a quoted line of the user's, which must not apply to generated code.
USERS_DIRECTIVE = re.compile(r"(?m)^( *# Grad of: .*?) *# *(noqa|ruff|type:|fmt:|isort).*")
#: Generated code follows the user's names and control flow, so it cannot promise to keep these
#: rules of Ruff's style. Each is waived only in a module that has the construct.
STYLE_RULES = {
    # A recursion inside a loop is called at once, so it may read the loop's variables.
    r"(?m)^ {8,}def ": ("B023",),
    r"(?m)^ +if ": ("PLR1730", "SIM102", "SIM114"),
    r"(?m)^ +for ": ("B020", "PIE808", "PLR1704"),
    r" if .+ else ": ("FURB136",),
    r"except BaseException": ("BLE001",),
    r"\b[lIO]\b": ("E741",),
    r"\" % ": ("UP031",),
    r"\"\.format\(": ("UP030", "UP032"),
    r"\b(\w+) [!=]= \1\b": ("PLR0124",),
}


def export(df: Any, /, *args: Any, **kwargs: Any) -> str:
    """The text of a module that defines `df` for such arguments, and runs without srcdiff.

    With no arguments it is the general version, for floats and float arrays of any shape.

    >>> def cube(x):
    ...     return x**3
    >>> module = {}
    >>> exec(export(srcdiff.grad(cube), 2.0), module)
    >>> module["grad_cube"](2.0)
    12.0
    """
    if isinstance(df, MethodType):
        return export(df.__func__, df.__self__, *args, **kwargs)
    if getattr(df, "whole", None):
        cause = "A derivative with `only` calls that function each time, so it cannot be exported."
        raise UnsupportedError(cause, "Pass the constants in an argument that is not in `wrt`.")
    try:
        return export_as_it_runs(df, args, kwargs)
    except UnsupportedError:
        # The tape may stand ready for a path that these arguments never take, and what is bound
        # at run time may only ever meet constants.
        for engine in ("source", STANDALONE) * (df.recipe[2].get("engine") != "tape"):
            with suppress(SrcdiffError):
                return export_as_it_runs(with_engine(df, engine), args, kwargs)
        raise


def with_engine(df: Transformed, engine: str) -> Any:
    transform, function, keywords = df.recipe
    if isinstance(function, Transformed):
        function = with_engine(function, engine)
    takes_engine = df.func not in (mapping.mapped, interception.call_traced)
    return transform(function, **keywords | {"engine": engine} if takes_engine else keywords)


def export_as_it_runs(df: Any, args: Args, kwargs: Keywords) -> str:
    if isinstance(df, Derivative):
        return Exporter(df, args, kwargs, df.__name__).text(df)
    exporter, places, body = wrapping(df, args, kwargs, getattr(df, "__name__", ""))
    return exporter.text(df, exporter.wrapper(df, places, body))


def wrapping(df: Any, args: Args, kwargs: Keywords, public: str) -> Wrapping:
    if isinstance(df, Derivative):
        exporter = Exporter(df, args, kwargs, public)
        places = exporter.positional
        return exporter, places, [f"return {exporter.name}({exporter.arguments(places)})"]
    if isinstance(df, Transformed) and df.func is mapping.mapped:
        return wrapping_vmap(df, args, kwargs, public)
    if isinstance(df, Transformed) and isinstance(df.args[0], BothModes):
        return wrapping_jacobian(df, args, kwargs, public)
    if isinstance(df, Transformed) and df.func is jacobians.with_vectors_last:
        return wrapping_hvp(df, args, kwargs, public)
    raise ArgumentError(f"{df!r:.60} is not a derivative.", "Pass what srcdiff.grad returns.")


def wrapping_vmap(df: Transformed, args: Args, kwargs: Keywords, public: str) -> Wrapping:
    function, example = df.inner_example(args) or (None, ())
    exporter, places, body = wrapping(function, example, kwargs, public)
    preamble, names = exporter.preamble, ", ".join(exporter.names[place] for place in places)
    inner, axes = preamble.fresh("for_one"), ", ".join(map(repr, df.args[1:]))
    call = f"return {preamble.expression(mapping.mapped)}({inner}, {axes}, {names})"
    return exporter, places, [f"def {inner}({names}):", *(f"    {line}" for line in body), "", call]


def wrapping_jacobian(df: Transformed, args: Args, kwargs: Keywords, public: str) -> Wrapping:
    modes, several, with_value, assemble = df.args
    forward = modes.mode == "forward"
    if forward:
        exporter = Exporter(modes.push, with_tangents(modes.push, args), kwargs, public)
        # Only reverse mode is right for a function that must run once.
        forward = not exporter.layer.layers[0].bound.version.has_effects
    if not forward:
        exporter = Exporter(modes.pull, args, kwargs, public)
    derivative = exporter.layer.derivative
    preamble, names = exporter.preamble, exporter.public_names
    tangents = exporter.positional[len(exporter.positional) - derivative.options.extras :]
    places = [place for place in exporter.positional if place not in tangents]
    floating = preamble.expression(as_floating)
    inputs = "".join(f"{floating}({names[place]}), " for place in exporter.layer.differentiated)
    chosen = f"{exporter.name}, ({inputs[:-1]}), forward={forward}"
    modes_name = preamble.fresh("modes")
    body = [
        f"{modes_name} = {preamble.expression(standalone.OneMode)}({chosen})",
        f"return {preamble.expression(jacobians.jacobian)}"
        f"({modes_name}, {several}, {with_value}, {preamble.expression(assemble)}, "
        f"{exporter.arguments(places)})",
    ]
    return exporter, places, body


def wrapping_hvp(df: Transformed, args: Args, kwargs: Keywords, public: str) -> Wrapping:
    pushed, vectors = df.args
    rest = tuple(arg for place, arg in enumerate(args) if place not in vectors)
    exporter = Exporter(pushed, with_tangents(pushed, rest), kwargs, public)
    count = len(exporter.positional) - len(vectors)
    places = exporter.positional[:count]
    for position, place in sorted(zip(vectors, exporter.positional[count:], strict=True)):
        places.insert(position, place)
    call = f"return {exporter.name}({exporter.arguments(exporter.positional)})"
    return exporter, places, [call]


def with_tangents(derivative: Derivative, args: Args) -> Args:
    return (*args, *[None] * derivative.options.extras) if args else ()


class Exporter:
    """Edits the generated function so that it checks its arguments and fetches its globals."""

    def __init__(self, derivative: Derivative, args: Args, kwargs: Keywords, public: str) -> None:
        bind_example(derivative, args, kwargs)
        args, kwargs = completed_example(derivative, args, kwargs)
        self.layer = Layer.of(derivative, args, kwargs)
        self.version, lowest = self.layer.bound.version, self.layer.layers[0]
        self.where = location_of(lowest.callee)
        if lowest.bound.version.always_raises:
            last = re.findall(r"(?m)^ *raise (.*)", lowest.bound.version.text)[-1:]
            cause = " ".join(["For such arguments the function always raises", *last])
            raise ArgumentError(f"{cause}.", "Give an example that it accepts.", self.where)
        if self.version.has_tensors:
            raise tensors.refusal("`export`").at(self.where)
        self.main = self.layer.functions[0]
        self.names = [arg.arg for arg in self.main.args.args][: len(self.layer.bound.operands)]
        first = lowest.operand(lowest.bound.version.count)
        self.keywords = dict(enumerate(lowest.bound.version.keywords, first))
        self.positional = [i for i in range(len(self.names)) if i not in self.keywords]
        used = {each.name for each in self.layer.functions}
        used |= {node.id for node in self.layer.name_nodes}
        self.twin = CarefulTwin.of(self.layer, args, kwargs, used)
        used |= self.twin.names if self.twin else set()
        taken = {*used, *self.names, *self.keywords.values(), *self.version.lifted, public}
        self.preamble = Preamble(taken, self.layer.globals)
        self.public_names = [self.keywords.get(i, name) for i, name in enumerate(self.names)]
        if not all(map(is_name, self.keywords.values())):
            cause = "An exported function can take only keywords that are plain names."
            raise ArgumentError(cause, "Pass the others in a dict.", self.where)
        self.name = public if public == derivative.__name__ else self.main.name
        # If a keyword was renamed to avoid a global, a wrapper takes it under its real name.
        if self.public_names != self.names and self.name == public:
            self.name = self.preamble.fresh(f"_{public}")

    def text(self, df: Transformed, *wrappers: str) -> str:
        for name, value in self.layer.globals.items():
            with self.refusing(name, self.first_use(name)):
                self.preamble.define(name, value)
        with self.refusing("an argument", self.where):
            checker, start = self.checker()
        for name, path in self.version.lifted.items():
            with self.refusing(name, self.first_use(name)):
                start += self.fetch(self.layer, name, path)
        if self.name != df.__name__ and not wrappers:
            call = f"return {self.name}({self.arguments(self.positional)})"
            wrappers = (self.wrapper(df, self.positional, [call]),)
        lines, doc = self.version.text.splitlines(), self.main.body[0]
        heading = f"def {self.name}({self.parameters(self.positional, self.names)}):"
        opening = nested(heading, [lines[doc.lineno - 1].strip(), *start])
        main = "\n".join([opening, *[""] * bool(start), *lines[doc.end_lineno :]])
        main = USERS_DIRECTIVE.sub(r"\1", main)
        preamble = self.preamble
        careful, wrapping = self.careful_twin()
        parts = [*wrappers, main, checker, careful, *preamble.helpers]
        parts += ["\n".join(preamble.constants), *preamble.transcripts, wrapping]
        code = "\n\n\n".join(filter(None, parts))
        if refusal := refusal_of_example(self.layer, code):
            raise refusal.at(self.where)
        note = "Generated by srcdiff. Export it again after changing a function that it came from."
        head = [
            f'"""{docstring(df)}\n\n{note}\n"""',
            *waivers("\n".join([main, careful, *preamble.transcripts])),
            *preamble.import_sections(),
        ]
        return "\n\n".join(head) + f"\n\n\n{code}\n"

    def careful_twin(self) -> tuple[str, str]:
        """The careful functions, and the statement that has the main one turn to them."""
        if not self.twin:
            return "", ""
        twin, preamble, start = self.twin, self.preamble, self.conversions()
        for name, value in twin.layer.globals.items():
            with self.refusing(name, self.where):
                twin.renamed[name] = preamble.constant(value)
        for name, path in twin.layer.bound.version.lifted.items():
            with self.refusing(name, self.where):
                start += self.fetch(twin.layer, twin.renamed.get(name, name), path)
        parameters = self.parameters(self.positional, self.names)
        with self.refusing("a generator or a global that it changes", self.where):
            options = twin.options(preamble, self.layer, self.names, parameters)
        call = f"{preamble.expression(with_care)}({', '.join([self.name, twin.name, *options])})"
        return twin.text(parameters, self.names, start), f"{self.name} = {call}"

    def conversions(self) -> list[str]:
        """The statements that make floats of whole numbers in `wrt`."""
        start = []
        given = ChainMap(*(layer.differentiated for layer in self.layer.layers))
        for place in sorted(given):
            example, name = given[place], self.names[place]
            if isinstance(example, AnyReal) or as_floating(example) is not example:
                start.append(f"{name} = {self.preamble.expression(as_floating)}({name})")
        return start

    def parameters(self, places: list[int], names: list[str]) -> str:
        """A signature, with the defaults of the user's function where they can be written."""
        signature = signature_of(self.layer.layers[0].callee) or inspect.Signature()
        own = list(signature.parameters.values())

        def spelled(place: int, parameter: inspect.Parameter | None) -> str:
            if parameter is None or not literals.is_atom(parameter.default):
                return names[place]
            return f"{names[place]}={self.preamble.literal(parameter.default)}"

        positional = [names[place] for place in places]
        for position in reversed(range(len(places))):
            place = places[position]
            is_own = place < min(self.layer.layers[0].bound.version.count, len(own))
            positional[position] = spelled(place, own[place] if is_own else None)
            if positional[position] == names[place]:
                break
        named = [spelled(i, signature.parameters.get(name)) for i, name in self.keywords.items()]
        return ", ".join([*positional, *["*"] * bool(named), *named])

    def arguments(self, places: list[int]) -> str:
        """The arguments with which a wrapper calls the main function."""
        named = [f"{self.names[place]}={name}" for place, name in self.keywords.items()]
        return ", ".join([*(self.names[place] for place in places), *named])

    def wrapper(self, df: Transformed, places: list[int], body: list[str]) -> str:
        heading = f"def {df.__name__}({self.parameters(places, self.public_names)}):"
        return nested(heading, [f'"""{docstring(df)}"""', *body])

    def checker(self) -> tuple[str, list[str]]:
        """The function that checks the arguments, and the statements that lead up to its call."""
        start = self.conversions()
        names = [self.preamble.fresh(n) if hasattr(builtins, n) else n for n in self.names]
        printers = (KindChecks(layer, names, self.preamble) for layer in self.layer.layers)
        checks = dict.fromkeys(line for each in printers for line in each.statements())
        if not checks:
            return "", start
        checker = self.preamble.fresh("check_kinds")
        doc = '"""Reject a call that the derivative was not made for."""'
        definition = nested(f"def {checker}({', '.join(names)}):", [doc, *checks])
        return definition, [*start, f"{checker}({', '.join(self.names)})"]

    def fetch(self, layer: Layer, name: str, path: Path) -> list[str]:
        """The statement, if one is needed, that gives a parameter its value from outside."""
        text = layer.reach(path, self.preamble)
        if text is not None:
            return [f"{name} = {text}"] * (name != text)
        (value,) = layer.values(path)
        may_change = self.layer.layers[0].bound.version.has_effects and not literals.is_atom(value)
        if may_change or not literals.is_data(value):
            raise NotImportable
        is_assigned = layer is not self.layer or any(
            isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
            for node in ast.walk(self.main)
        )
        constant = self.preamble.fresh(name.upper()) if is_assigned else name
        note = "# Its value when this module was made, since no module offers it."
        self.preamble.constants.append(f"{note}\n{constant} = {self.preamble.literal(value)}")
        return [f"{name} = {constant}"] * is_assigned

    def first_use(self, name: str) -> Location | None:
        origins: dict[int, Location] = self.version.function.__globals__[ORIGINS]
        lines = origins.keys() & {node.lineno for node in self.layer.name_nodes if node.id == name}
        return origins[min(lines)] if lines and not self.layer.inner else self.where

    @contextmanager
    def refusing(self, name: str, where: Location | None) -> Iterator[None]:
        """Turn a failure to spell the object called `name` into an error for the user."""
        try:
            yield
        except NeedsSrcdiff:
            raise unexportable(where) from None
        except NotImportable:
            label = name if " " in name else f"`{re.sub(r'_[0-9]+$', '', name)}`"
            raise UnsupportedError(
                f"The derivative cannot be exported, since {label} stands for an object that no "
                "other module can import.",
                "Define it at the top level of a module other than the main script, or pass data "
                "as an argument.",
                where,
            ) from None


def waivers(code: str) -> list[str]:
    rules = [rule for mark, rules in STYLE_RULES.items() if re.search(mark, code) for rule in rules]
    # RUF100 would report each of these waivers that turns out not to be needed.
    return [f"# ruff: noqa: {', '.join(sorted(rules))}, RUF100"] * bool(rules)


def docstring(df: Transformed) -> str:
    return as_comment(df.__doc__ or "").replace("\\", "\\\\").replace('"', '\\"')
