"""Paths to the values that a function finds outside itself, and the kinds of those values.

A version of a derivative is valid while every path that it followed leads to the same kinds. For
`model.weights[0]`, the path is argument 0, attribute `weights`, item 0, and the kind might be a
2-D array of float64.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property, partial
from itertools import chain, repeat
from operator import getitem
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, cast

import numpy as np

from srcdiff.ir import types as t
from srcdiff.ops import models
from srcdiff.rules.registry import RULES, DerivativeOf
from srcdiff.runtime import tensors
from srcdiff.runtime.links import Link, linked_nodes
from srcdiff.runtime.origins import is_library_function, is_library_module
from srcdiff.runtime.trees import attributes, is_plain_class

#: Longer tuples are not taken apart at compile time.
LONGEST_TUPLE = 32
#: What a path leads to if the attribute or item is absent.
MISSING = type("Missing", (), {})()
#: Marks the globals of an unpickled function. Each load makes new globals for the same code.
UNPICKLED = "__unpickled__"


class Step(Enum):
    __hash__ = object.__hash__

    #: The roots: an argument by position, the function itself, and a fixed object.
    ARGUMENT = auto()
    CALLEE = auto()
    OBJECT = auto()
    ATTRIBUTE = auto()
    ITEM = auto()
    #: Every item of a sequence or value of a dict, and every key of a dict.
    EACH = auto()
    KEYS = auto()
    #: A value, and all others of its class that it leads to by the links in the key.
    NODES = auto()
    #: The value itself, if it has just the class in the key, or is a function with that code.
    INSTANCES = auto()
    #: The length of a sequence, or the keys of a dict or object, as one value.
    LAYOUT = auto()
    #: A literal, which must stay equal and not only keep its type.
    VALUE = auto()
    #: An object that must stay the very same.
    IDENTITY = auto()
    #: How many names a class defines itself, which tells if it has gained or lost a method.
    MEMBERS = auto()


@dataclass(frozen=True)
class Path:
    parent: Path | None
    step: Step
    key: Any = None
    #: For `Step.OBJECT`, whose key is this object's identity.
    target: Any = field(default=None, compare=False)

    def __hash__(self) -> int:
        return self.hashed

    @cached_property
    def hashed(self) -> int:
        """Paths are the keys of most tables, and the hash of each takes in all its ancestors."""
        return hash((self.parent, self.step, self.key))

    @staticmethod
    def of(target: Any) -> Path:
        return Path(None, Step.OBJECT, id(target), target)

    def attribute(self, name: str) -> Path:
        return Path(self, Step.ATTRIBUTE, name)

    def item(self, key: Hashable) -> Path:
        return Path(self, Step.ITEM, key)

    @cached_property
    def root(self) -> Path:
        return self.parent.root if self.parent else self

    @cached_property
    def is_single(self) -> bool:
        """Whether the path leads to one value."""
        many = self.step in (Step.EACH, Step.KEYS, Step.NODES, Step.INSTANCES)
        return not many and (self.parent is None or self.parent.is_single)

    @cached_property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    def steps(self) -> list[Path]:
        """This path and each of its ancestors."""
        return [self, *self.parent.steps()] if self.parent else [self]

    def follow(self, callee: Any, args: tuple[Any, ...]) -> list[Any]:
        if self.parent is None:
            if self.step is Step.ARGUMENT:
                assert isinstance(self.key, int)
                return [args[self.key]]
            return [callee if self.step is Step.CALLEE else self.target]
        return self.take_all(self.parent.follow(callee, args))

    def take_all(self, values: list[Any]) -> list[Any]:
        """The last step from each of some values. Guards take it on every call, for long lists."""
        if self.step is Step.ATTRIBUTE and len(values) > 1:
            with suppress(AttributeError, LookupError, TypeError, ValueError):
                return list(map(getattr, values, repeat(self.key)))
        if self.step in (Step.ITEM, Step.EACH) and len(values) > 1:
            classes = set(map(type, values))
            if self.step is Step.ITEM and classes <= {dict, defaultdict}:
                return list(map(dict.get, values, repeat(self.key), repeat(MISSING)))
            if all(issubclass(cls, (list, tuple)) for cls in classes):
                if self.step is Step.EACH:
                    return list(chain.from_iterable(values))
                with suppress(AttributeError, LookupError, TypeError, ValueError):
                    return list(map(getitem, values, repeat(self.key)))
        if self.step is Step.INSTANCES:
            mark = code_of if type(self.key) is CodeType else type
            return [value for value in values if mark(value) is self.key]
        return list(chain.from_iterable(map(self.take, values)))

    def take(self, value: Any) -> list[Any]:
        """Take the last step, from a value at the parent path."""
        try:
            match self.step:
                case Step.ATTRIBUTE:
                    return [getattr(value, str(self.key))]
                case Step.ITEM:
                    # A lookup must not fill in a `defaultdict`.
                    absent = isinstance(value, dict) and self.key not in value
                    return [MISSING if absent else value[self.key]]
                case Step.LAYOUT:
                    return [Property(layout_of(value))]
                case Step.VALUE:
                    return [Property(value)]
                case Step.IDENTITY:
                    return [Property(id(value))]
                case Step.MEMBERS:
                    return [Property(len(vars(value)))]
                case Step.INSTANCES:
                    return self.take_all([value])
                case Step.NODES:
                    return linked_nodes(value, cast("frozenset[Link]", self.key))
                case Step.EACH if isinstance(value, dict):
                    return list(value.values())
            return list(value) if isinstance(value, CONTAINERS) else []
        except (AttributeError, LookupError, TypeError, ValueError):
            return [MISSING]


def link_to(site: Hashable, root: Path) -> Link | None:
    """The steps to a site from the root or from any of its nodes, if it lies beyond them."""
    if not (isinstance(site, Path) and root in (paths := site.steps())):
        return None
    beyond = paths[: paths.index(root)][::-1]
    link = tuple((path.step.name, path.key) for path in beyond if path.step is not Step.NODES)
    return link if all(step in ("ATTRIBUTE", "ITEM", "EACH") for step, _ in link) else None


CONTAINERS = (list, tuple, dict, deque, set, frozenset)


@dataclass(frozen=True)
class Property:
    """A fact about a value, such as its length, that a guard compares by equality."""

    value: Hashable


def code_of(value: Any) -> CodeType | None:
    return value.__code__ if type(value) is FunctionType else None


def telling_attribute(codes: list[CodeType]) -> str | None:
    """What tells some code objects apart. A name is best, since it survives edits to the file."""
    names = ("co_qualname", "co_firstlineno")
    return next((x for x in names if len({getattr(code, x) for code in codes}) == len(codes)), None)


def layout_of(value: Any) -> Hashable:
    if isinstance(value, (list, tuple, deque)):
        return len(value)
    return tuple(value if isinstance(value, dict) else attributes(value))


class Match(Enum):
    """What two values of one kind have in common."""

    IDENTITY = auto()
    CODE = auto()
    CLASS = auto()
    #: Dtype, rank, and which axes have length 1.
    ARRAY = auto()
    #: Class and dtype.
    TENSOR = auto()
    #: Class and length.
    TUPLE = auto()
    #: Class, and the traits that its model names.
    TRAITS = auto()
    PROPERTY = auto()


@dataclass(frozen=True)
class Kind:
    match: Match
    #: What `match` compares, in the order given there.
    key: Any
    #: The object, code or class; `key` holds only its identity.
    target: Any = field(default=None, compare=False)
    active: bool = False


def is_fixed(value: Any) -> bool:
    """Whether the compiler takes `value` as a constant of the program."""
    if value is None or value is MISSING or value is Ellipsis or value is NotImplemented:
        return True
    if isinstance(value, (ModuleType, type, CodeType, np.ufunc, np.dtype, DerivativeOf)):
        return True
    if tensors.name_of(value):
        return True
    if not callable(value):
        return False
    if RULES.knows(value) and not isinstance(value, MethodType):
        return True
    if isinstance(value, FunctionType):
        return is_library_function(value) and "<locals>" not in value.__code__.co_qualname
    owner = getattr(value, "__self__", None)
    if value is object.__new__:
        return True
    if owner is not None:
        return isinstance(owner, (ModuleType, np.ufunc)) or owner is np.random.mtrand._rand
    named = hasattr(value, "__name__") and not isinstance(value, partial)
    return named and is_library_module(type(value).__module__)


def is_remade(value: Any) -> bool:
    """A ufunc's method, such as `np.add.at`, is a new object each time that it is named."""
    return isinstance(getattr(value, "__self__", None), np.ufunc)


def kind_of(value: Any, is_active: Callable[[Any], bool] | None = None) -> Kind:
    cls = type(value)
    if cls is np.ndarray:
        active = bool(is_active and t.numeric_type(value) and is_active(value))
        return Kind(Match.ARRAY, (value.dtype, tuple(n == 1 for n in value.shape)), cls, active)
    if t.numeric_type(value):
        active = bool(is_active and is_active(value))
        if isinstance(value, tensors.Tensor):
            return Kind(Match.TENSOR, (id(cls), value.dtype), cls, active)
        return Kind(Match.CLASS, id(cls), cls, active)
    if cls is Property:
        return Kind(Match.PROPERTY, value.value)
    if is_fixed(value):
        return Kind(Match.IDENTITY, value if is_remade(value) else id(value), value)
    if cls in models.MODELS:
        return Kind(Match.TRAITS, (id(cls), models.traits_of(value)), cls)
    if cls is FunctionType:
        return Kind(Match.CODE, id(value.__code__), value.__code__)
    if (cls is tuple and len(value) <= LONGEST_TUPLE) or (
        isinstance(value, tuple) and hasattr(cls, "_fields")
    ):
        return Kind(Match.TUPLE, (id(cls), len(value)), cls)
    return Kind(Match.CLASS, id(cls), cls)


def is_transparent(cls: type) -> bool:
    """Whether the compiler looks inside objects of this class."""
    if cls in (FunctionType, MethodType, CellType, partial):
        return True
    return issubclass(cls, CONTAINERS) or is_plain_class(cls)
