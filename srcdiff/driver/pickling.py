"""Send srcdiff's objects to another process, which makes them again from what the user gave.

Pickles outlive releases. Besides public names they hold only names from this module, which must
stay here, and `restore` must open every older format. `tests/interop/stored` has samples of each.
"""

from __future__ import annotations

import copyreg
import dataclasses
import gc
import hashlib
import os
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, reduce
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from srcdiff.errors import Location, SourceUnavailableError, SrcdiffError, UnsupportedError
from srcdiff.externals.paths import UNPICKLED
from srcdiff.frontend import source
from srcdiff.ops import library
from srcdiff.rules import coverage, registry
from srcdiff.rules.registry import RULES, Template
from srcdiff.runtime import reach
from srcdiff.runtime.insertion import is_compiled
from srcdiff.runtime.origins import is_library_module
from srcdiff.runtime.portable import publish
from srcdiff.runtime.trees import cast_like

FORMAT = 2
#: A public function, the user's function that it was given, and its keywords.
Recipe = tuple[Callable[..., Any], Any, Mapping[str, Any]]
#: A function, and the name, template and keywords of the decorator that gave it a rule.
Registration = tuple[Any, str, Any, dict[str, Any]]
#: The names and texts of files.
Sources = tuple[tuple[str, str], ...]
#: Where to find the dataclasses that users get from srcdiff, by the names that pickles give them.
RECORDS = {
    "Comparison": "srcdiff.tools.grad_report",
    "GradReport": "srcdiff.tools.grad_report",
    "Location": "srcdiff.errors",
}
#: Where to find what srcdiff's own closures call. Cloudpickle copies those closures, and looks for
#: these here once they are published, so their parameters are part of the format.
HELPERS = {
    "call_solver": "srcdiff.solvers",
    "cast_like": "srcdiff.runtime.trees",
    "is_compiled": "srcdiff.runtime.insertion",
    "solve_and_linearise": "srcdiff.solvers",
}
publish(cast_like, __name__)
publish(is_compiled, __name__)


def __getattr__(name: str) -> Any:
    if name not in HELPERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{HELPERS[name]}:{name}")


def describe_for_pickle(derivative: Any) -> tuple[Any, ...]:
    """What `__reduce__` returns for a callable that has a `recipe`."""
    # A decorator leaves the derivative under the function's name, so only it can be looked up.
    place = place_of(derivative)
    if place and not (in_cloudpickle() and is_unimportable(place[0])):
        return restore, (FORMAT, {"name": ":".join(place)})
    transform, function, options = derivative.recipe
    contents = {"transform": public_name(transform), "function": function, "options": dict(options)}
    if own := contents["options"].pop("rules", None):
        contents["registry"] = overrides_of(own)
    if entry := getattr(derivative, "entry", None):
        contents["entry"] = entry
    return with_what_travels(contents)


def describe_registry(own: registry.Registry) -> tuple[Any, ...]:
    return with_what_travels({"registry": overrides_of(own)})


def describe_constant(value: object) -> tuple[Any, ...]:
    """For an object of which there is only one, such as `d`."""
    homes = vars(registry) | vars(coverage)
    # A `d` from a pickle of format 1 is a second instance.
    name = next((name for name, held in homes.items() if held is value), "d")
    return restore, (FORMAT, {"name": f"srcdiff:{name}"})


def describe_record(record: Any) -> tuple[Any, ...]:
    fields = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    return restore, (FORMAT, {"record": type(record).__name__, "fields": fields})


def describe_error(error: SrcdiffError) -> tuple[Any, ...]:
    """An internal class of error gives way to its nearest public base."""
    cls: Any = type(error)
    if cls.__module__.partition(".")[0] == "srcdiff":
        cls = next(filter(None, map(public_name, cls.__mro__)))
    return restore, (FORMAT, {"error": cls, "args": error.args}), vars(error)


def public_name(definition: Any) -> str | None:
    """The name under which `restore` finds one of srcdiff's functions or classes, if it has any."""
    name, home = definition.__name__, definition.__module__
    if getattr(sys.modules["srcdiff"], name, None) is definition:
        return f"srcdiff:{name}"
    inner = home.removeprefix("srcdiff.")
    return f"srcdiff:{inner}.{name}" if inner.startswith("interop") else None


def with_what_travels(contents: dict[str, Any]) -> tuple[Any, ...]:
    """Cloudpickle copies some functions, and they need their rules and their source."""
    if in_cloudpickle():
        contents["rules"] = list(rules_for(list(travelling(contents))))
        contents["sources"] = sources_of(travelling(contents))
    return restore, (FORMAT, contents)


def restore(version: int, contents: dict[str, Any]) -> Any:
    if version > FORMAT:
        raise UnsupportedError(
            f"This was pickled in format {version}, and this srcdiff reads up to {FORMAT}.",
            "Upgrade srcdiff in the process that loads it.",
        )
    match contents:
        case {"name": name}:
            return pkgutil.resolve_name(name)
        case {"record": name, "fields": fields}:
            return pkgutil.resolve_name(f"{RECORDS[name]}:{name}")(**fields)
        case {"error": cls, "args": args}:
            cls = pkgutil.resolve_name(cls) if isinstance(cls, str) else cls
            return cls.__new__(cls, *args)
    if "sources" in contents:
        attach_sources(travelling(contents), contents["sources"])
    register(registry, contents.get("rules", []))
    options = dict(contents.get("options", {}))
    if "registry" in contents:
        options["rules"] = registry.Registry()
        register(options["rules"], contents["registry"])
    if "transform" not in contents:
        return options["rules"]
    made = pkgutil.resolve_name(contents["transform"])(contents["function"], **options)
    return made[contents["entry"]] if "entry" in contents else made


def overrides_of(own: registry.Registry) -> list[Registration]:
    return [registration(f, mode, rule) for (f, mode), rule in own.overrides.items()]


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
        modules = [vars(value) for value in used if reach.is_module(value)]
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
    copied = ((f.__code__, f.__globals__.get("__name__")) for f in copied_functions(reached))
    found = (source_of(code, code.co_filename, module) for code, module in copied)
    return tuple(dict.fromkeys(filter(None, found)))


def copied_functions(reached: Iterator[Any]) -> list[FunctionType]:
    return [node for node in reached if isinstance(node, FunctionType) and travels_by_value(node)]


@lru_cache(maxsize=1024)
def source_of(code: CodeType, filename: str, module: str | None) -> tuple[str, str] | None:
    """`filename` is part of the key, since equal code objects may come from different files."""
    with suppress(SourceUnavailableError):
        namespace = getattr(sys.modules.get(module or ""), "__dict__", None)
        return filename, source.read(code, namespace)[1].text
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
            source.remember(name, text)
            return refiled(code, name)
    return code


def refiled(code: CodeType, filename: str) -> CodeType:
    constants = (refiled(c, filename) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_filename=filename, co_consts=tuple(constants))


# These classes lie below this module in the order of imports, and cannot call it themselves.
copyreg.pickle(registry.Registry, describe_registry)
copyreg.pickle(registry.DerivativeOf, describe_constant)
copyreg.pickle(coverage.Unimplemented, describe_constant)
copyreg.pickle(Location, describe_record)
