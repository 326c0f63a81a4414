"""What the compiler and the tape both ask of a callable and its arguments."""

from __future__ import annotations

import inspect
import sys
import weakref
from functools import partial
from types import FrameType, FunctionType
from typing import Any

import numpy as np

from srcdiff.errors import ORIGINS, ArgumentError, Location, running_location
from srcdiff.externals.calls import AnyReal
from srcdiff.ir.types import numeric_type
from srcdiff.ops import library
from srcdiff.ops.models import MODELS
from srcdiff.runtime import trees
from srcdiff.runtime.origins import origin_in


def inner_function(callee: Any) -> Any:
    """The Python function at the heart of a callable, if there is one."""
    while inner := getattr(callee, "func" if isinstance(callee, partial) else "__func__", None):
        callee = inner
    return getattr(callee, "py_func", callee)


def name_of(callee: Any) -> str:
    name = getattr(callee, "__name__", None) or library.name_of(inner_function(callee))
    name = (name or type(callee).__name__).strip("<>")
    return name if name.isidentifier() else "function"


def wraps_no_function(wrapper: Any) -> bool:
    return type(wrapper.__wrapped__) is not FunctionType


def location_of(callee: Any) -> Location | None:
    function = inner_function(callee)
    if isinstance(function, FunctionType):
        function = inspect.unwrap(function, stop=wraps_no_function)
    code = getattr(function, "__code__", None)
    return code and Location(code.co_filename, code.co_firstlineno, code.co_name)


def calling_line(callee: Any) -> Location | None:
    """The line of the user's that is calling what was made from `callee`, directly or not."""
    frame: FrameType | None = sys._getframe(1)
    while frame and origin_in(frame.f_globals) != "user":
        frame = frame.f_back
    if frame is None or ORIGINS in frame.f_globals:
        return running_location() or location_of(callee)
    return Location(frame.f_code.co_filename, frame.f_lineno, name_of(callee))


def require_differentiable(callee: Any, value: Any) -> None:
    """Refuse an argument in `wrt` that has no derivative, or holds numbers in an unknown form."""

    def check(leaf: Any) -> None:
        if leaf is value:
            is_fine = isinstance(leaf, AnyReal) or (trees.is_inexact(leaf) and numeric_type(leaf))
        else:
            is_fine = numeric_type(leaf) or not (
                trees.is_inexact(leaf) or hasattr(leaf, "__array__")
            )
            is_fine = is_fine or bool(type(leaf) in MODELS and MODELS[type(leaf)].as_argument)
            is_fine = is_fine or (
                isinstance(leaf, (np.ndarray, np.generic)) and leaf.dtype.kind in "US"
            )
        if not is_fine:
            kind = (
                f"an array of {leaf.dtype}"
                if type(leaf) is np.ndarray
                else f"a {type(leaf).__name__}"
            )
            advice = "Use floats and plain NumPy arrays, in any nesting of containers and objects."
            package = type(leaf).__module__.partition(".")[0].removesuffix("lib")
            if package in ("jax", "tensorflow", "torch"):
                advice += f" For the tensors of {package}, see srcdiff.interop.{package}."
            verb = "is" if leaf is value else "holds"
            raise ArgumentError(
                f"An argument in `wrt` {verb} {kind}, which has no derivative.",
                advice,
                location_of(callee),
            )

    containers = trees.containers(value)
    held = (part for each in containers.values() for part in (trees.children(each) or {}).values())
    for leaf in (value, *held):
        if id(leaf) not in containers:
            check(leaf)
    for container in containers.values():
        if lost := unfollowed_part(container):
            cause = f"An argument in `wrt` holds a {type(container).__name__} with {lost}."
            advice = "Keep floating values in the items of containers or the attributes of objects."
            raise ArgumentError(cause, advice, location_of(callee))


def unfollowed_part(container: Any) -> str | None:
    """A way from a container to floating values, of which its gradient would show nothing."""
    own = getattr(container, "__dict__", {}) if isinstance(container, (dict, list, tuple)) else {}
    for name, held in own.items() if own is not container else ():
        if len(trees.flatten(held)[0]):
            return f"floating values in the attribute `{name}`, beside its items"
    for part in (trees.children(container) or {}).values():
        target = part() if type(part) is weakref.ref else None
        if type(part) in weakref.ProxyTypes or trees.children(target) is not None:
            return "a weak reference, which may lead back into the argument"
    return None
