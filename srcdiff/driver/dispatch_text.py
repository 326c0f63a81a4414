"""Write the functions that choose among a derivative's versions.

Every guard is written inline, since for a small function the choice would otherwise cost more than
the derivative.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from textwrap import indent
from typing import Any

from srcdiff.backend.loader import note_reversed_line
from srcdiff.driver.guards import InlineGuards, listed
from srcdiff.driver.mending import holds_nan
from srcdiff.driver.pipeline import Version
from srcdiff.driver.stages.singular_points import is_counted
from srcdiff.errors import GaveUp
from srcdiff.ir.types import Numeric
from srcdiff.options import Options, Product
from srcdiff.runtime.mending import has_nan, states_of
from srcdiff.runtime.nan_count import COUNT

#: The first arguments get a parameter each, `p0` to `p7`, which is quicker than `*args`.
SLOTS = 8
ABSENT = object()


class DispatchWriter:
    def __init__(self, options: Options, **fallbacks: Any) -> None:
        """The text calls the `fallbacks` by name, such as `miss`, `retry` and `recover`."""
        self.options = options
        self.namespace = {**fallbacks, "ABSENT": ABSENT, "given": given, "note": note_reversed_line}
        #: The names in `namespace` that the latest functions use.
        self.constants: set[str] = set()

    def functions(self, versions: list[Version], generation: int) -> list[Any]:
        """New `call` and `bind`. The last pair's constants stay, as a thread may still be in it."""
        for name in self.namespace.keys() - self.constants:
            if name.startswith("c_"):
                del self.namespace[name]
        earlier, self.constants = self.constants, set()
        try:
            return self.generate(versions, generation)
        except BaseException:
            self.constants |= earlier
            raise

    def constant(self, value: Any) -> str:
        if type(value) is str:
            return repr(value)
        name = f"c_{id(value):x}"
        self.namespace[name] = value
        self.constants.add(name)
        return name

    def generate(self, versions: list[Version], generation: int) -> list[Any]:
        cases = [self.case(version) for version in versions]
        slots = [f"p{i}" for i in range(SLOTS)]
        text = ""
        for position, (name, fallback) in enumerate((("call", "call_missed"), ("bind", "miss"))):
            body = "".join(test + indent(actions[position], " " * 8) for test, actions in cases)
            args = f"given({listed(slots)}*more)"
            body += f"return {fallback}(callee, {args}, kwargs, {generation})\n"
            header = "".join(f"{slot}=ABSENT, " for slot in slots)
            text += f"def {name}(callee, {header}/, *more, **kwargs):\n"
            text += f"    try:\n{indent(body, ' ' * 8)}"
            if self.options.jit:
                text += f"    except {self.constant(GaveUp)}:\n"
                text += f"        return as_python(callee, {args}, kwargs)\n"
            text += "    except Exception as error:\n"
            text += "        if not recover(error):\n            note(error)\n            raise\n"
            text += f"    return {fallback}(callee, {args}, kwargs, {generation})\n"
        made: dict[str, Any] = {}
        exec(compile(text, "<srcdiff dispatcher>", "exec"), self.namespace, made)
        return list(made.values())

    def case(self, version: Version) -> tuple[str, tuple[str, str]]:
        """The test for a version, and what `call` and `bind` each do if it passes."""
        count = version.count + self.options.extras
        positional = [f"p{i}" for i in range(count)]
        keywords = [f"k{i}" for i in range(len(version.keywords))]
        marks = positional[-1] if self.options.product.is_call else ""
        guards = InlineGuards(version, self.constant, positional[: version.count] + keywords, marks)
        arity = [f"p{count - 1} is not ABSENT"] if 0 < count <= SLOTS else []
        arity += [f"p{count} is ABSENT" if count < SLOTS else f"len(more) == {count - SLOTS}"]
        arity += [
            f"tuple(kwargs) == {self.constant(version.keywords)}" if keywords else "not kwargs"
        ]
        lines = [f"if {' and '.join(arity)}:"]
        lines += [f"    {listed(positional[SLOTS:])} = more"] if count > SLOTS else []
        lines += [f"    {listed(keywords)} = kwargs.values()"] if keywords else []
        lines += ["    try:", f"        fits = {' and '.join(guards.tests()) or True}"]
        lines += ["    except (AttributeError, LookupError, TypeError, ValueError):"]
        lines += ["        fits = False", "    if fits:"]
        operands = listed(positional + keywords)
        lifted = listed(map(guards.value, version.lifted.values()))
        generators = listed(map(guards.value, version.generators))
        function, own = self.constant(version.function), self.constant(version)
        if marks:
            calling = f"return {self.constant(partial)}({function}, {operands}{lifted})\n"
        elif version.rerun and not self.options.careful:
            named = f"dict(zip({self.constant(version.keywords)}, ({listed(keywords)})))"
            again = f"{own}, callee, ({listed(positional)}), {named}"
            calling = self.mending(version, f"{function}({operands}{lifted})", again, generators)
        else:
            calling = f"return {function}({operands}{lifted})\n"
        binding = f"return Prepared({own}, ({operands}), ({lifted}), ({generators}), recover)\n"
        return "".join(f"{line}\n" for line in lines), (calling, binding)

    def mending(self, version: Version, call: str, again: str, generators: str) -> str:
        """Statements that make a call, and pass `again` to `retry` if the result has a NaN."""
        start = f"states = {self.constant(states_of)}(({generators}))\n" if generators else ""
        parts, states = version.parts, "states" if generators else "[]"
        options = replace(self.options, jit=version.is_native)
        uncounted = [part for part in parts if not is_counted(parts[part], options)]
        tests = [self.nan_test(f"result{part}", parts[part]) for part in uncounted]
        if len(tests) < len(parts):
            # A kernel counts the NaNs in those parts itself.
            count = f"{self.constant(COUNT)}[0]"
            start, tests = f"{start}before = {count}\n", [f"{count} != before", *tests]
        test = "True" if self.options.product is Product.VJP else " or ".join(tests) or "False"
        return (
            f"{start}result = {call}\n"
            f"return retry({again}, {states}).finished(result) if {test} else result\n"
        )

    def nan_test(self, text: str, type_: Numeric | None) -> str:
        if not type_ or type_.optional:
            return f"{self.constant(holds_nan)}({text})"
        if type_.is_scalar:
            return f"(part := {text}) != part"
        general = f"{self.constant(has_nan)}({text})"
        # `argmax` stops at the first NaN, and is the quickest call for a small array.
        small = "(part := part.item(part.argmax())) != part"
        is_small = f"0 < (part := {text}).size < 2048"
        return f"({small} if {is_small} else {general})" if type_.rank else general


def given(*slots: Any) -> tuple[Any, ...]:
    return tuple(value for value in slots if value is not ABSENT)
