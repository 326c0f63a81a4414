"""The imports, helpers and constants that come before an exported derivative."""

from __future__ import annotations

import builtins
import os
import sys
from collections import defaultdict
from collections.abc import Hashable, Iterable
from enum import Enum
from functools import partial
from importlib import import_module
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from srcdiff import errors
from srcdiff.backend.lines import quoted
from srcdiff.backend.naming import identifier
from srcdiff.frontend.source import nested_codes
from srcdiff.runtime import language
from srcdiff.runtime.mending import Binding
from srcdiff.runtime.origins import is_library_module, is_own_module, origin_of
from srcdiff.tools.exporting import literals, locating, standalone
from srcdiff.tools.exporting.definitions import Definition, Import, definitions
from srcdiff.tools.exporting.transcribing import transcript


class NotImportable(Exception):
    """An object that the exported module has no way to get."""


class NeedsSrcdiff(Exception):
    """A helper that works only inside srcdiff."""


class Preamble:
    """Gives each object a name or an expression, and gathers the statements behind them."""

    def __init__(self, taken: Iterable[str], preferred: dict[str, Any]) -> None:
        """The `preferred` names are those that generated code already uses for objects."""
        self.taken = {*taken, *vars(builtins), "annotations"}
        self.preferred = {
            id(x): name for name, x in preferred.items() if name not in vars(builtins)
        }
        self.names: dict[Hashable, str] = {}
        self.imports: dict[Import, str] = {}
        self.helpers: list[str] = []
        self.constants: list[str] = []
        self.transcripts: list[str] = []

    def fresh(self, hint: str) -> str:
        stem = name = identifier(hint)
        number = 1
        while name in self.taken:
            number += 1
            name = f"{stem}_{number}"
        self.taken.add(name)
        return name

    def name_for(self, value: Any, hint: str) -> str:
        return self.preferred.pop(id(value), None) or self.fresh(hint)

    def define(self, name: str, value: Any) -> None:
        """Make a global of the generated code stand for its value."""
        if vars(builtins).get(name) is not value:
            text = self.constant(value)
            self.constants += [f"{name} = {text}"] * (text != name)

    def expression(self, value: Any) -> str:
        """Text that gives this very object, or an equal one if it cannot change."""
        if literals.is_atom(value):
            return self.literal(value)
        if type(value) is tuple:
            return f"({', '.join(map(self.expression, value))}{',' * (len(value) == 1)})"
        if isinstance(value, Enum) and value.name in type(value).__members__:
            return f"{self.expression(type(value))}.{value.name}"
        if isinstance(value, ModuleType) and locating.is_importable(value.__name__):
            return self.imported(Import(value.__name__))
        if module := locating.module_of_globals(value):
            return f"{self.expression(module)}.__dict__"
        if isinstance(value, errors.SrcdiffError):
            where = value.where and f"{os.path.basename(value.where.filename)}:{value.where.line}:"
            return self.expression(type(value)) + self.literal((value.cause, value.advice, where))
        if isinstance(value, CodeType):
            return self.code(value)
        if isinstance(value, Binding):
            return self.expression(Binding) + self.expression((value.namespace, value.name))
        if address := locating.address_of(value):
            return self.member(*address)
        owner = getattr(value, "__self__", None) or getattr(value, "__objclass__", None)
        name = getattr(value, "__name__", "")
        if owner is not None and getattr(owner, name, None) == value:
            return f"{self.expression(owner)}.{name}"
        if isinstance(value, FunctionType):
            return self.function(value)
        if is_own_module(type(value).__module__):
            raise NeedsSrcdiff
        raise NotImportable

    def literal(self, value: Any) -> str:
        return literals.literal(value, lambda: self.expression(np))

    def member(self, module: str, dotted: str) -> str:
        first, dot, rest = dotted.partition(".")
        value = locating.look_up(module, first)
        if is_own_module(module):
            return self.copied(module, first) + dot + rest
        if module == "builtins":
            return dotted
        by_module = module.partition(".")[0] in ("numpy", "math")
        # A user's variable may be assigned later, so it is read from its module each time.
        by_module |= getattr(value, "__name__", None) != first and module != "types"
        if by_module and id(value) not in self.preferred:
            top, _, inner = module.partition(".")
            if top == "numpy" and inner in ("linalg", "fft", "random"):
                return f"{self.expression(np)}.{inner}.{dotted}"
            return f"{self.imported(Import(module))}.{dotted}"
        return self.imported(Import(module, first)) + dot + rest

    def function(self, function: FunctionType) -> str:
        """A nested function, which generated code uses only as the template of new ones."""
        if any(cell != type(cell)() for cell in function.__closure__ or ()):
            raise NotImportable
        if function.__defaults__ or function.__kwdefaults__:
            raise NotImportable
        is_own = is_own_module(function.__module__)
        namespace = "globals()" if is_own else self.expression(function.__globals__)
        code = self.code(function.__code__)
        return f"{self.expression(language.function_template)}({code}, {namespace})"

    def constant(self, value: Any) -> str:
        """Like `expression`, but it may give a copy of a user's function or array."""
        if id(value) in self.names:
            return self.names[id(value)]
        if definition := transcript(value, self.constant):
            # A new global must not be shadowed by one of the function's own variables.
            for code in (value.__code__, *nested_codes(value.__code__)):
                self.taken.update(code.co_varnames, code.co_cellvars)
            self.names[id(value)] = name = self.name_for(value, definition.name)
            self.transcripts.append(definition.rewritten(name, partial(self.read_by, value)))
            return name
        try:
            return self.expression(value)
        except NotImportable:
            if type(value) is not np.ndarray or not literals.is_data(value):
                raise
        self.names[id(value)] = name = self.name_for(value, "DATA")
        self.constants.append(f"{name} = {self.literal(value)}")
        return name

    def read_by(self, function: FunctionType, name: str, attribute: str) -> tuple[str, bool]:
        """What a copied function's read of a global or a closure's variable becomes."""
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if name in cells:
            return self.variable(name, cells[name].cell_contents), False
        if name not in function.__globals__:
            return name, False
        value, module = function.__globals__[name], locating.module_of_globals(function.__globals__)
        if isinstance(value, ModuleType) and is_own_module(value.__name__):
            return self.expression(getattr(value, attribute, value)), True
        if module is None or callable(value) or isinstance(value, ModuleType):
            return self.variable(name, value), False
        return f"{self.expression(module)}.{name}", False

    def variable(self, name: str, value: Any) -> str:
        """Text that can replace a name. A number gets a global, since `-3.0 ** 2` would be -9."""
        if not literals.is_atom(value):
            return self.constant(value)
        text = self.literal(value)
        if (key := ("variable", name, text)) not in self.names:
            self.names[key] = self.fresh(name)
            self.constants.append(f"{self.names[key]} = {text}")
        return self.names[key]

    def code(self, code: CodeType) -> str:
        for module in locating.searched_modules():
            for function in locating.functions_in(vars(sys.modules[module])):
                if function.__code__.co_filename != code.co_filename:
                    continue
                steps = locating.nesting(function.__code__, code)
                if steps is not None and (address := locating.address_of(function)):
                    text = f"{self.member(*address)}.__code__"
                    for name, position in steps:
                        finder = self.expression(standalone.inner_code)
                        text = f"{finder}({text}, {quoted(name)}, {position})"
                    return text
        raise NotImportable

    def imported(self, what: Import) -> str:
        if is_own_module(what.module):
            raise NeedsSrcdiff
        if what not in self.imports:
            module = import_module(what.module)
            value = getattr(module, what.member) if what.member else module
            own = what.member or what.module.rpartition(".")[2]
            self.imports[what] = self.name_for(value, "np" if value is np else own)
        return self.imports[what]

    def copied(self, module: str, name: str) -> str:
        """Copy one of srcdiff's definitions, after all those that it depends on."""
        if module == errors.__name__ and name in definitions(standalone.__name__):
            module = standalone.__name__
        found = definitions(module).get(name)
        if isinstance(found, Import):
            is_own = is_own_module(found.module)
            return self.copied(found.module, found.member) if is_own else self.imported(found)
        if origin_of(module) == "machinery" or not isinstance(found, Definition):
            raise NeedsSrcdiff
        if (module, name) not in self.names:
            self.names[module, name] = new = self.name_for(locating.look_up(module, name), name)
            self.helpers.append(found.rewritten(new, partial(self.resolve, module)))
        return self.names[module, name]

    def resolve(self, module: str, name: str, attribute: str) -> tuple[str, bool]:
        """What a helper's read of a global becomes, and whether that includes the attribute."""
        namespace = vars(sys.modules[module])
        if name not in definitions(module):
            # Such as `__package__`, which would have another value in the exported module.
            return self.literal(namespace[name]) if name in namespace else name, False
        value = namespace.get(name)
        if isinstance(value, ModuleType) and value.__name__.startswith("srcdiff."):
            return self.copied(value.__name__, attribute), True
        return self.copied(module, name), False

    def import_sections(self) -> list[str]:
        """The import statements, in the order that isort and Ruff ask for."""
        groups: dict[tuple[int, str], list[Import]] = defaultdict(list)
        for what in self.imports:
            top = what.module.partition(".")[0]
            rank = 0 if top in sys.stdlib_module_names else 1 if is_library_module(top) else 2
            groups[rank, top * (rank == 2)].append(what)
        sections = ["from __future__ import annotations"] * bool(self.helpers)
        for (rank, _), group in sorted(groups.items()):
            # Whether one of the user's modules counts as first-party depends on where it lies.
            split = "# isort: split\n" * (rank == 2 and bool(sections))
            sections.append(split + "\n".join(self.import_lines(group)))
        return sections

    def import_lines(self, group: list[Import]) -> list[str]:
        plain: list[str] = []
        members: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for what in sorted(group, key=lambda what: what.module.lower()):
            name = self.imports[what]
            parent, _, last = what.module.rpartition(".")
            if what.member or parent:
                members[what.module if what.member else parent].append((what.member or last, name))
            else:
                plain.append(f"import {aliased(what.module, name)}")
        for module in sorted(members, key=str.lower):
            pairs = sorted(members[module], key=lambda pair: member_order(pair[0]))
            # Each renamed member gets a statement of its own.
            runs: dict[str, list[str]] = defaultdict(list)
            for member, name in pairs:
                runs[name * (member != name)].append(aliased(member, name))
            plain += [from_import(module, names) for names in runs.values()]
        return plain


def aliased(original: str, name: str) -> str:
    return original if name == original else f"{original} as {name}"


def member_order(name: str) -> tuple[bool, bool, str]:
    """Constants, then classes, then functions."""
    return not (name.isupper() and len(name) > 1), not name[0].isupper(), name.lower()


def from_import(module: str, names: list[str]) -> str:
    line = f"from {module} import {', '.join(names)}"
    if len(line) <= 88:
        return line
    return "\n".join([f"from {module} import (", *(f"    {name}," for name in names), ")"])
