"""Exchange the numbers and arrays that a call can reach, in the very objects that hold them."""

from __future__ import annotations

import gc
import operator
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from srcdiff.errors import UnsupportedError, running_location
from srcdiff.externals.taping import is_installed, is_installed_file
from srcdiff.frontend.source import nested_codes
from srcdiff.ops import overrides
from srcdiff.runtime import reach, trees
from srcdiff.runtime.origins import is_library_function, is_library_module, origin_of
from srcdiff.runtime.sharing import held_parts
from srcdiff.tape.watched.memory import is_followed
from srcdiff.tape.watched.nesting import LEAVES
from srcdiff.tape.watched.values import WATCHED, Tagged, WatchedSubclass

INERT = frozenset({int, bool, str, bytes, type(None), range, slice, CodeType, np.ufunc})
INERT |= {type(len), type(np.sum), np.random.Generator}
FOLLOWING: ContextVar[tuple[Exchange, ...]] = ContextVar("following", default=())


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> tuple[str, ...]:
    return tuple({name: None for each in (code, *nested_codes(code)) for name in each.co_names})


@lru_cache(maxsize=256)
def sealed_members(cls: type) -> dict[str, Any]:
    """The methods and properties that are installed, and hold nothing but their class."""

    def is_sealed(member: Any) -> bool:
        if type(member) is property:
            return all(map(is_sealed, filter(None, (member.fget, member.fset, member.fdel))))
        member = member.__func__ if type(member) in (classmethod, staticmethod) else member
        code = member.__code__ if type(member) is FunctionType else None
        return bool(code and is_installed(code) and code.co_freevars in ((), ("__class__",)))

    return {name: member for name, member in vars(cls).items() if is_sealed(member)}


def has_only_plain_leaves(items: Any) -> bool:
    return LEAVES.issuperset(map(type, items))


def note_running(function: FunctionType) -> None:
    """An installed function is about to run on the tape."""
    for exchange in FOLLOWING.get():
        if function.__code__ not in exchange.ran:
            exchange.ran[function.__code__] = function
            if exchange.convert is not unchanged:
                exchange.enter_globals(function)
                exchange.run(None)


def unchanged(leaf: Any) -> Any:
    return leaf


class Exchange:
    """Puts `convert(leaf)` in place of each floating leaf that some objects lead to.

    They lead on through containers, attributes, closures and the globals that a function names.
    An installed package's functions would lead through all of it, so their globals count only once
    they have run.
    """

    def __init__(
        self,
        convert: Callable[[Any], Any],
        skips: Callable[[Any], bool] = has_only_plain_leaves,
        held: list[Any] | None = None,
    ) -> None:
        #: `skips` is a quick test that nothing in a list, which may be long, would change.
        self.convert, self.skips = convert, skips
        #: By identity, each object that was met, and what takes its place.
        self.seen: dict[int, tuple[Any, Any]] = {}
        self.pending: list[tuple[Any, bool]] = []
        self.entered: list[tuple[Any, bool]] = []
        #: If a list is given, it gets the leaves that are met but cannot be exchanged: those in
        #: libraries' objects among the globals, and those behind weak references.
        self.held = held
        self.searched: dict[int, Any] = {}
        self.names: set[str] = set()
        #: The user's modules that were met, each with the names that were looked up in it.
        self.modules: dict[ModuleType, set[str]] = {}
        #: By their code, the installed functions that have run while this was `following`.
        self.ran: dict[CodeType, FunctionType] = {}

    @contextmanager
    def following(self) -> Iterator[None]:
        token = FOLLOWING.set((*FOLLOWING.get(), self))
        try:
            yield
        finally:
            FOLLOWING.reset(token)

    def run_after(self, earlier: Exchange, root: Any) -> Any:
        """Also go through all that `earlier` met, which `root` may no longer lead to."""
        for function in earlier.ran.values():
            self.enter_globals(function)
        for node, is_global in earlier.entered:
            self.visit(node, is_global)
        return self.run(root)

    def run(self, root: Any) -> Any:
        new = self.visit(root, is_global=False)
        self.enter_modules()
        while self.pending:
            self.entered.append(self.pending.pop())
            self.enter(*self.entered[-1])
            if not self.pending:
                self.enter_modules()
        return new

    def search(self, holder: Any) -> None:
        """Go on to the user's objects in something that is left as it is, and list its leaves."""
        if self.held is None:
            return
        for part in reach.reachable(holder, self.unsearched_parts):
            if trees.is_plain_class(type(part)):
                self.visit(part, is_global=True)
            elif type(part) not in WATCHED and trees.is_inexact(part):
                self.held.append(part)

    def unsearched_parts(self, node: Any) -> list[Any]:
        is_new, self.searched[id(node)] = id(node) not in self.searched, node
        return library_parts(node) if is_new else []

    def enter_modules(self) -> None:
        for module, done in self.modules.items():
            if len(done) < len(self.names):
                self.update(vars(module), (self.names - done) & vars(module).keys(), is_global=True)
                done |= self.names

    def visit(self, node: Any, is_global: bool) -> Any:
        cls = type(node)
        if cls in INERT:
            return node
        if cls is ModuleType and is_library_module(node.__name__):
            return node
        if cls is WatchedSubclass:
            return self.visit_subclass(node, is_global)
        if reach.is_weak(cls):
            for target in reach.behind(node):
                if type(target) in WATCHED or trees.is_inexact(target):
                    self.search(node)
                else:
                    self.visit(target, is_global)
            return node
        if cls in WATCHED or cls is Tagged or trees.is_inexact(node):
            return self.convert(node)
        if cls is FunctionType and not node.__closure__ and is_installed(node.__code__):
            return node
        if id(node) in self.seen:
            return self.seen[id(node)][1]
        new = node
        if isinstance(node, tuple):
            items = [self.visit(item, is_global) for item in node]
            new = node if all(map(operator.is_, items, node)) else tuple.__new__(cls, items)
            if attributes := getattr(node, "__dict__", None):
                # Such as SciPy's results. The two tuples share them.
                object.__setattr__(new, "__dict__", self.visit(attributes, is_global))
        elif cls is MethodType:
            owner = self.visit(node.__self__, is_global)
            self.visit(node.__func__, is_global)
            new = node if owner is node.__self__ else MethodType(node.__func__, owner)
        else:
            self.pending.append((node, is_global))
        self.seen[id(node)] = node, new
        return new

    def visit_subclass(self, proxy: Any, is_global: bool) -> Any:
        if is_followed(proxy.watched):
            raise UnsupportedError(
                f"A `{proxy.__class__.__name__}` that needs a derivative leaves a taped call.",
                'Convert it with np.asarray there, or use engine="tape".',
                running_location(),
            )
        self.visit(getattr(proxy.twin, "__dict__", None), is_global)
        return proxy if self.convert(proxy.watched) is proxy.watched else proxy.twin

    def update(self, container: Any, keys: Any, is_global: bool) -> None:
        for key in list(keys):
            old = container.get(key) if isinstance(container, dict) else container[key]
            if (new := self.visit(old, is_global)) is not old:
                container[key] = new

    def enter(self, node: Any, is_global: bool) -> None:
        cls: Any = type(node)
        if cls is FunctionType:
            self.enter_function(node, is_global)
        elif isinstance(node, (list, deque)):
            self.update(node, () if self.skips(node) else range(len(node)), is_global)
        elif isinstance(node, dict):
            self.update(node, node, is_global)
        elif isinstance(node, (type, ModuleType)):
            self.enter_namespace(node)
        elif isinstance(node, partial):
            state = node.func, node.args, node.keywords, vars(node)
            if (new := self.visit(state[:3], is_global))[1] is not node.args:
                node.__setstate__((*new, state[3]))  # type: ignore[attr-defined]
        elif cls is CellType or trees.is_plain_class(cls):
            for name, old in slots_of(node):
                if (new := self.visit(old, is_global)) is not old:
                    object.__setattr__(node, name, new)
        elif hasattr(cls, "get_call_template"):
            # A function of Numba's. The tape runs its Python, and has no use for its machine code.
            self.visit(getattr(node, "py_func", None), is_global)
        elif scalar := overrides.scalar_function(node):
            self.visit(scalar, is_global)
        elif cls in (property, staticmethod, classmethod) or not is_global:
            self.enter_foreign(node)
        else:
            self.search(node)
        if cls not in (list, dict, FunctionType, CellType, ModuleType, type):
            self.visit(cls, is_global=True)

    def enter_namespace(self, node: type | ModuleType) -> None:
        if isinstance(node, ModuleType):
            self.modules[node] = set()
        elif isinstance(node.__module__, str) and not is_library_module(node.__module__):
            self.visit(node.__bases__, is_global=True)
            is_theirs = is_installed_file(
                getattr(sys.modules.get(node.__module__), "__file__", None) or ""
            )
            sealed = sealed_members(node) if is_theirs else {}
            for name, old in [x for x in vars(node).items() if sealed.get(x[0]) is not x[1]]:
                is_own = not name.startswith("__") or callable(old)
                if is_own and (new := self.visit(old, is_global=True)) is not old:
                    setattr(node, name, new)

    def enter_function(self, function: FunctionType, is_global: bool) -> None:
        for part in filter(None, (function.__closure__, function.__kwdefaults__)):
            self.visit(part, is_global)
        if attributes := vars(function):
            self.visit(attributes, is_global=True)
        if (old := function.__defaults__) and (new := self.visit(old, is_global)) is not old:
            function.__defaults__ = new
        if not (is_library_function(function) or is_installed(function.__code__)):
            self.enter_globals(function)

    def enter_globals(self, function: FunctionType) -> None:
        self.names.update(names := names_in(function.__code__))
        self.update(function.__globals__, function.__globals__.keys() & names, is_global=True)

    def enter_foreign(self, node: Any) -> None:
        """An object whose references can be seen but not changed, such as a generator."""
        for old in list(node.flat) if is_object_array(node) else gc.get_referents(node):
            if not is_globals(old) and self.visit(old, is_global=False) is not old:
                raise UnsupportedError(
                    f"A {type(node).__name__} holds a value that needs a derivative, and passes "
                    "between compiled code and a taped call.",
                    "Pass a list instead, or wrap the function that both makes and uses it in "
                    "srcdiff.trace.",
                    running_location(),
                )


def library_parts(node: Any) -> list[Any]:
    """The data in a library's object or a container, as far as the user's objects and our own."""
    cls = type(node)
    is_end = trees.is_plain_class(cls) or origin_of(cls.__module__) == "machinery"
    return [] if is_end else list(filter(is_data, held_parts(node)))


def is_data(node: Any) -> bool:
    return type(node) not in INERT and not issubclass(type(node), type) and not is_globals(node)


def is_globals(node: Any) -> bool:
    return type(node) is dict and "__builtins__" in node


def is_object_array(node: Any) -> bool:
    return isinstance(node, np.ndarray) and node.dtype == object


def slots_of(node: Any) -> Iterator[tuple[str, Any]]:
    if type(node) is not CellType:
        yield from trees.attributes(node).items()
    elif gc.get_referents(node):
        yield "cell_contents", node.cell_contents
