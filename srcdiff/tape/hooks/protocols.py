"""The methods that make a watched value behave like the number or array it stands for.

They are attached here, not in the classes, because they need the code that operates on those.
"""

from __future__ import annotations

import dis
import math
import operator
import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType
from typing import Any, TypeVar

import numpy as np

from srcdiff.errors import UnsupportedError
from srcdiff.ir.nodes import Method
from srcdiff.ops import library
from srcdiff.runtime.flat import Flat
from srcdiff.tape import bytecode
from srcdiff.tape.hooks.interception import call_method
from srcdiff.tape.watched import dispatch, memory, number_text, outcomes
from srcdiff.tape.watched.dispatch import call, operate
from srcdiff.tape.watched.memory import is_followed
from srcdiff.tape.watched.refusals import remembered
from srcdiff.tape.watched.values import (
    SPELLED,
    WATCHED,
    Watched,
    WatchedArray,
    WatchedNumber,
    is_open_here,
    plain,
    users_frame,
    users_location,
)

F = TypeVar("F", bound=Callable[..., Any])
OPERANDS = (int, float, complex, np.generic, np.ndarray, list, tuple, range)
ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
METADATA = ("shape", "ndim", "size", "dtype", "itemsize", "nbytes", "strides", "flags")


def method_of(cls: type) -> Callable[[F], F]:
    def attach(function: F) -> F:
        setattr(cls, f"__{function.__name__.rstrip('_')}__", function)
        return function

    return attach


def attach_arithmetic(name: str, function: Any) -> None:
    def direct(self: Any, other: Any) -> Any:
        is_operand = type(other) in WATCHED or isinstance(other, OPERANDS)
        return operate(function, self, other) if is_operand else NotImplemented

    def reflected(self: Any, other: Any) -> Any:
        return operate(function, other, self) if isinstance(other, OPERANDS) else NotImplemented

    def in_place(self: Any, other: Any) -> Any:
        if (result := direct(self, other)) is NotImplemented:
            return result
        dispatch.update(self, result)
        return self

    setattr(Watched, f"__{name}__", direct)
    setattr(Watched, f"__r{name}__", reflected)
    setattr(WatchedArray, f"__i{name}__", in_place)


def on_data(function: Any) -> Callable[..., Any]:
    """A method whose result has no derivative."""
    return lambda self, *others: function(self.raw, *map(plain, others))


def applying(function: Any) -> Callable[..., Any]:
    return lambda *operands: call(function, operands)


def absolute(self: Any) -> Any:
    made = dispatch.NOTICED[id(abs)](abs, (self,), {})
    return operate(abs, self) if made is None else made


def spelled_by(function: Any) -> Callable[..., str]:
    return lambda *operands: number_text.spell(function, *operands)


def attribute(name: str, function: Any, self: Any) -> Any:
    # A float of Python's lacks some of the attributes that NumPy's has.
    getattr(self.raw, name)
    return function(self)


def base_of(self: Any) -> Any:
    base, viewed = self.raw.base, getattr(self, "viewed", self)
    if base is None or viewed.raw is base:
        return base if base is None else viewed
    if type(self) is WatchedArray and not is_followed(self):
        memory.expose(self)
    return unwatched(self, "`.base`", "Keep the array that the view was taken from.").base


def refuse_assignment(name: str, self: Any, new: Any) -> None:
    raise UnsupportedError(
        f"The tape cannot follow an assignment to an array's `.{name}`.",
        "Make another array, as in `a = a.reshape(shape)`.",
        users_location(),
    )


_function: Any
for _name in ARITHMETIC:
    attach_arithmetic(_name, getattr(operator, _name))
for _function in (operator.neg, operator.pos, round):
    setattr(Watched, f"__{_function.__name__}__", applying(_function))
for _function in (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne):
    setattr(Watched, f"__{_function.__name__}__", outcomes.noting(_function))
for _name, _function in {"bool": outcomes.noting(bool), "abs": absolute}.items():
    setattr(Watched, f"__{_name}__", _function)
for _function in (int, math.floor, math.ceil, math.trunc):
    setattr(Watched, f"__{_function.__name__}__", on_data(_function))
for _function in (str, repr, format):
    setattr(Watched, f"__{_function.__name__}__", spelled_by(_function))
for _function in (len, operator.contains):
    setattr(WatchedArray, f"__{_function.__name__}__", on_data(_function))
for _name in METADATA:
    _getter = operator.attrgetter(f"raw.{_name}")
    setattr(Watched, _name, property(_getter, partial(refuse_assignment, _name)))
for _name in ("T", "mT"):
    setattr(
        Watched,
        _name,
        property(partial(attribute, _name, applying(library.ARRAY_ATTRIBUTES[_name]))),
    )


def is_complex(self: Any) -> bool:
    return bool(np.iscomplexobj(self.raw))


def set_real(self: Any, item: Any) -> None:
    self[...] = item + 1j * np.imag(self) if is_complex(self) else item


def set_imag(self: Any, item: Any) -> None:
    self[...] = np.real(self) + 1j * item


def set_flat(self: Any, item: Any) -> None:
    Flat(self)[:] = item


for _name, _attribute in {
    "real": property(applying(np.real), set_real),
    "imag": property(applying(np.imag), set_imag),
    "flat": property(partial(attribute, "flat", Flat), set_flat),
    "base": property(base_of),
}.items():
    setattr(Watched, _name, _attribute)


def member(name: str, self: Any) -> Any:
    if name in ("conj", "conjugate") and not is_complex(self):
        # Unlike NumPy's function, the method gives a real array itself.
        return lambda *out: call_method(name, self, *out) if out else self
    if callable(getattr(self.raw, name)) and name not in library.ENCODERS:
        return partial(call_method, name, self)
    data = unwatched(self, f"`.{name}`", "Use indexing or NumPy's functions.")
    if name in ("ctypes", "data") and type(self) is WatchedArray:
        memory.expose(self)
    return getattr(data, name)


# With a `__getattr__` instead, Python would read every attribute the slow way.
for _name in {*dir(np.ndarray), *dir(np.float64), *dir(float)} - {*dir(Watched)}:
    if not _name.startswith("_"):
        setattr(Watched, _name, property(partial(member, _name)))


@method_of(WatchedArray)
def bytes_(self: Any) -> bytes:
    return bytes(unwatched(self, "`bytes`", "Keep it an array."))


@method_of(Watched)
def dir_(self: Any) -> list[str]:
    return dir(self.raw)


@method_of(Watched)
def divmod_(self: Any, other: Any) -> Any:
    return self // other, self % other


@method_of(Watched)
def rdivmod(self: Any, other: Any) -> Any:
    return other // self, other % self


@method_of(WatchedArray)
def getitem(self: Any, index: Any) -> Any:
    return memory.load(self, index)


@method_of(WatchedArray)
def setitem(self: Any, index: Any, item: Any) -> None:
    if SPELLED:
        number_text.require_unspelled(item)
    memory.store(self, index, dispatch.as_array(item))


@method_of(WatchedArray)
def iter_(self: Any) -> Iterator[Any]:
    return map(partial(memory.load, self), range(len(self.raw)))


@method_of(Watched)
def copy(self: Any, memo: Any = None) -> Any:
    return call(Method("copy"), (self, "K")) if type(self) is WatchedArray else self


@method_of(Watched)
def deepcopy(self: Any, memo: Any) -> Any:
    return copy(self)


@method_of(Watched)
def array_ufunc(self: Any, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
    if method == "__call__":
        return dispatch.invoke(ufunc, *inputs, **kwargs)
    function = getattr(ufunc, method)
    return dispatch.caller_for(function)(function, *inputs, **kwargs)


@method_of(Watched)
def array_function(self: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    return dispatch.caller_for(function)(function, *args, **kwargs)


def way_out() -> str:
    frame = users_frame()
    if frame and bytecode.is_hooked(frame.f_code):
        return "To store into an array from outside the taped call, make a copy of it inside."
    return "Or wrap the function in srcdiff.trace, where this keeps the derivative."


def unwatched(self: Any, what: str, advice: str) -> Any:
    if is_followed(self):
        cause = f"{what} would lose the derivative of a watched value."
        advice += " For a constant, use srcdiff.stop_gradient."
        # Compiled code, such as `brentq`, may go on as if the conversion had worked.
        raise remembered(UnsupportedError(cause, advice, users_location()))
    return self.raw


@method_of(Watched)
def float_(self: Any) -> float:
    if is_formatting(sys._getframe(1)):
        number_text.note(self)
        return float(self.raw)
    what = "Making a plain float, as `float`, `math` and a store into a plain array do,"
    advice = "Use NumPy's functions, such as np.sin, and make arrays with np.zeros_like(watched). "
    return float(unwatched(self, what, advice + way_out()))


def is_formatting(frame: FrameType) -> bool:
    """Whether a frame is at a `%`, which asks for a float only to put it in a text."""
    opcode, argument = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
    return (dis.opname[opcode], argument) == bytecode.last_of("a % b").key


@method_of(Watched)
def complex_(self: Any) -> complex:
    what = "Making a plain complex number, as `complex` and `cmath` do,"
    return complex(unwatched(self, what, f"Use NumPy's functions, or `x + 0j`. {way_out()}"))


@method_of(Watched)
def array(self: Any, dtype: Any = None, copy: bool | None = None) -> Any:
    if dtype is not None and np.dtype(dtype).kind in "iub":
        return np.array(self.raw, dtype)
    what = "Making a plain array, as np.array, np.asarray, SciPy and a store into one do,"
    advice = "Use the value as it is, np.stack for a list, or np.zeros_like(watched) for storage. "
    data = unwatched(self, what, advice + way_out())
    if copy or type(self) is WatchedNumber or memory.current(self).tags or not is_open_here():
        return np.array(data, dtype)
    return np.asarray(memory.lend(self), dtype)


@method_of(WatchedNumber)
def hash_(self: Any) -> int:
    return hash(
        unwatched(self, "Hashing, as a dict's key or a cache does,", "Key on something else.")
    )


@method_of(Watched)
def reduce_ex(self: Any, protocol: int) -> Any:
    data = unwatched(self, "Pickling, as sending to another process does,", "Use threads.")
    return operator.pos, (data,)


WatchedArray.__hash__ = None  # type: ignore[assignment]
