"""Send a derivative to another process, which makes it again from its function and options.

Pickles outlive releases: they name `restore`, so it must stay here and open every older format.
"""

from __future__ import annotations

import gc
import hashlib
import io
import linecache
import os
import pkgutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, reduce
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from srcdiff.errors import SourceUnavailableError, UnsupportedError
from srcdiff.frontend import source
from srcdiff.infer import library
from srcdiff.rules import registry
from srcdiff.rules.registry import RULES, Template
from srcdiff.runtime import reach
from srcdiff.runtime.trees import is_library_module
from srcdiff.specialize.paths import UNPICKLED

FORMAT = 1
#: A function, and the name, template and keywords of the decorator that gave it a rule.
Registration = tuple[Any, str, Any, dict[str, Any]]
#: The names and texts of files.
Sources = tuple[tuple[str, str], ...]


def describe_for_pickle(derivative: Any) -> tuple[Any, ...]:
    """What `__reduce__` returns for a callable that has a `recipe`."""
    by_value = in_cloudpickle()
    # A decorator leaves the derivative under the function's name, so only it can be looked up.
    place = place_of(derivative)
    if place and not (by_value and is_unimportable(place[0])):
        return restore, (FORMAT, {"name": ":".join(place)})
    transform, function, options = derivative.recipe
    is_top_level = getattr(sys.modules["srcdiff"], transform.__name__, None) is transform
    name = f"{'srcdiff' if is_top_level else transform.__module__}:{transform.__name__}"
    contents = {"transform": name, "function": function, "options": dict(options)}
    if own := contents["options"].pop("rules", None):
        contents["registry"] = [
            registration(f, mode, rule) for (f, mode), rule in own.overrides.items()
        ]
    if by_value:
        contents["rules"] = list(rules_for(list(travelling(contents))))
        contents["sources"] = sources_of(travelling(contents))
    return restore, (FORMAT, contents)


def restore(version: int, contents: dict[str, Any]) -> Any:
    if version > FORMAT:
        raise UnsupportedError(
            f"This derivative was pickled in format {version}, and this srcdiff reads up to "
            f"{FORMAT}.",
            "Upgrade srcdiff in the process that loads it.",
        )
    if "name" in contents:
        return pkgutil.resolve_name(contents["name"])
    if "sources" in contents:
        attach_sources(travelling(contents), contents["sources"])
    register(registry, contents.get("rules", []))
    options = dict(contents["options"])
    if "registry" in contents:
        options["rules"] = registry.Registry()
        register(options["rules"], contents["registry"])
    return pkgutil.resolve_name(contents["transform"])(contents["function"], **options)


def registration(function: Any, mode: registry.Mode, rule: Template) -> Registration:
    keywords = {"sequences": rule.sequences, "constants": rule.constants}
    return function, mode.value, rule.body, keywords


def register(owner: Any, rules: list[Registration]) -> None:
    for function, decorator, template, keywords in rules:
        if template:
            getattr(owner, decorator)(function, **keywords)(template)
        elif not RULES.is_constant(function):
            registry.non_differentiable(function)


def in_cloudpickle() -> bool:
    """`__reduce__` is not told who asks, and joblib, Ray and Spark each have their own copy."""
    callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    return any("cloudpickle" in name.split(".") for name in callers)


def member(module: ModuleType | None, name: str) -> Any:
    return reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)


def place_of(derivative: Any) -> tuple[str, str] | None:
    """The module and name of the function, if they lead to the derivative instead."""
    function = derivative
    while hasattr(function, "recipe"):
        function = function.recipe[1]
    module, name = getattr(function, "__module__", ""), getattr(function, "__qualname__", "")
    return (module, name) if name and member(sys.modules.get(module), name) is derivative else None


def is_unimportable(module: str) -> bool:
    cloudpickle = sys.modules.get("cloudpickle")
    packages = {"__main__", *(cloudpickle.list_registry_pickle_by_value() if cloudpickle else ())}
    return module not in sys.modules or any(f"{module}.".startswith(f"{p}.") for p in packages)


def travels_by_value(definition: FunctionType | type) -> bool:
    module = definition.__module__
    found = member(sys.modules.get(module), definition.__qualname__)
    return found is not definition or is_unimportable(module)


def travelling(root: Any) -> Iterator[Any]:
    """What goes along with `root`, as far as the things that the other side will import."""
    return reach.reachable(root, parts)


def parts(node: Any) -> list[Any]:
    if isinstance(node, (FunctionType, type)) and not travels_by_value(node):
        return []
    if isinstance(node, FunctionType):
        codes = node.__code__, *source.nested_codes(node.__code__)
        names = {name: None for code in codes for name in code.co_names}
        used = [node.__globals__[name] for name in names if name in node.__globals__]
        modules = [vars(value) for value in used if isinstance(value, ModuleType)]
        used += [module[name] for module in modules for name in names if name in module]
        return [*used, node.__closure__, node.__defaults__, node.__kwdefaults__, vars(node)]
    if isinstance(node, type):
        return [*node.__bases__, *vars(node).values()]
    if isinstance(node, np.ndarray):
        return list(node.flat) if node.dtype == object else []
    if isinstance(node, (ModuleType, CodeType, FrameType)):
        return []
    # What has been compiled stays behind, by srcdiff and by Numba.
    for name in ("recipe", "py_func"):
        if callable(node) and name in getattr(node, "__dict__", ()):
            return [vars(node)[name]]
    return gc.get_referents(node)


def rules_for(reached: list[Any]) -> Iterator[Registration]:
    """The user's registrations for these functions that no import would repeat."""
    for function in filter(RULES.knows, filter(callable, reached)):
        is_copied = isinstance(function, FunctionType) and travels_by_value(function)
        for mode in registry.Mode:
            rule = RULES.rule(function, mode)
            if not isinstance(rule, Template) or (function, mode) not in RULES.user_defined:
                continue
            if is_copied or is_unimportable(rule.body.__module__):
                yield registration(function, mode, rule)
        if RULES.is_constant(function) and not is_library_module(library.module_of(function)):
            yield function, "non_differentiable", None, {}


def sources_of(reached: Iterator[Any]) -> Sources:
    """Whole files, since a function's text is checked by compiling the file around it."""
    found = (source_of(f.__code__, f.__code__.co_filename) for f in copied_functions(reached))
    return tuple(dict.fromkeys(filter(None, found)))


def copied_functions(reached: Iterator[Any]) -> list[FunctionType]:
    return [node for node in reached if isinstance(node, FunctionType) and travels_by_value(node)]


@lru_cache(maxsize=1024)
def source_of(code: CodeType, filename: str) -> tuple[str, str] | None:
    """`filename` is part of the key, since equal code objects may come from different files."""
    with suppress(SourceUnavailableError):
        return filename, "\n".join(source.read(code, None)[1].lines)
    return None


def attach_sources(reached: Iterator[Any], sources: Sources) -> None:
    """Copies of a function get one code object, and so share what is compiled from it."""
    for function in copied_functions(reached):
        namespace = function.__globals__
        module = sys.modules.get(namespace.get("__name__", ""))
        if module is None or vars(module) is not namespace:
            namespace[UNPICKLED] = True
            function.__code__ = with_source(function.__code__, sources)


@lru_cache(maxsize=4096)
def with_source(code: CodeType, sources: Sources) -> CodeType:
    """`code`, filed under the text that it came from. Cloudpickle may drop its file name."""
    for filename, text in sources:
        parsed = source.parse(text, filename)
        if parsed and source.find_definition(code, parsed):
            # A file of that name here, or in another pickle, may hold other code.
            digest = hashlib.sha256(text.encode()).hexdigest()[:12]
            name = f"<pickle {digest}>/{os.path.basename(filename)}"
            linecache.cache[name] = len(text), None, io.StringIO(text).readlines(), name
            return refiled(code, name)
    return code


def refiled(code: CodeType, filename: str) -> CodeType:
    constants = (refiled(c, filename) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_filename=filename, co_consts=tuple(constants))
