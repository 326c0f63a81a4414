"""The methods that make a watched value behave like the number or array it stands for.

They call `dispatch`, which itself makes watched values, so they cannot be in the classes' own
bodies. `install` copies them there when the first recorder is made.
"""

from __future__ import annotations

import dis
import math
import operator
import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType, FunctionType
from typing import Any

import numpy as np

from srcdiff.composites.flat import Flat
from srcdiff.errors import UnsupportedError
from srcdiff.ir.nodes import Method
from srcdiff.ops import library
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

OPERANDS = (int, float, complex, np.generic, np.ndarray, list, tuple, range)
ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
METADATA = ("shape", "ndim", "size", "dtype", "itemsize", "nbytes", "strides", "flags")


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
        "Make another array, as `astype` does.",
        users_location(),
    )


def set_shape(self: Any, shape: Any) -> None:
    """The array becomes a view of what it was."""
    if type(self) is not WatchedArray:
        raise AttributeError("attribute 'shape' of a number is not writable")
    if self.raw.size and not np.may_share_memory(self.raw.reshape(shape), self.raw):
        raise AttributeError("Incompatible shape for in-place modification.")
    memory.memory_of(self)
    before = WatchedArray(self.raw, self.contents)
    before.memory, before.stamp, before.viewed = self.memory, self.stamp, before
    view = call(np.reshape, (before, shape))
    self.raw, self.contents, self.stamp = view.raw, view.contents, view.stamp


def is_complex(self: Any) -> bool:
    return bool(np.iscomplexobj(self.raw))


def set_real(self: Any, item: Any) -> None:
    self[...] = item + 1j * np.imag(self) if is_complex(self) else item


def set_imag(self: Any, item: Any) -> None:
    self[...] = np.real(self) + 1j * item


def set_flat(self: Any, item: Any) -> None:
    Flat(self)[:] = item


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


def way_out() -> str:
    frame = users_frame()
    if frame and bytecode.is_hooked(frame.f_code):
        return "To store into an array from outside the taped call, make a copy of it inside."
    return "Or wrap the function in srcdiff.trace, where this keeps the derivative."


def unwatched(self: Any, what: str, advice: str) -> Any:
    """The plain data for the conversion `what`, which is refused if it would cut a derivative."""
    if is_followed(self):
        cause = f"{what} would lose the derivative of a watched value."
        advice += " For a constant, use srcdiff.stop_gradient."
        # Compiled code, such as `brentq`, may go on as if the conversion had worked.
        raise remembered(UnsupportedError(cause, advice, users_location()))
    return self.raw


def is_formatting(frame: FrameType) -> bool:
    """Whether a frame is at a `%`, which asks for a float only to put it in a text."""
    opcode, argument = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
    return (dis.opname[opcode], argument) == bytecode.last_of("a % b").key


class CommonMethods:
    __neg__, __pos__, __round__ = map(applying, (operator.neg, operator.pos, round))
    __lt__, __le__, __eq__ = map(outcomes.noting, (operator.lt, operator.le, operator.eq))
    __gt__, __ge__, __ne__ = map(outcomes.noting, (operator.gt, operator.ge, operator.ne))
    __bool__ = outcomes.noting(bool)
    __int__, __trunc__, __floor__, __ceil__ = map(on_data, (int, math.trunc, math.floor, math.ceil))
    __str__, __repr__, __format__ = map(spelled_by, (str, repr, format))
    T = property(partial(attribute, "T", applying(library.ARRAY_ATTRIBUTES["T"])))
    mT = property(partial(attribute, "mT", applying(library.ARRAY_ATTRIBUTES["mT"])))
    real = property(applying(np.real), set_real)
    imag = property(applying(np.imag), set_imag)
    flat = property(partial(attribute, "flat", Flat), set_flat)
    base = property(base_of)

    def __abs__(self: Any) -> Any:
        made = dispatch.NOTICED[id(abs)](abs, (self,), {})
        return operate(abs, self) if made is None else made

    def __dir__(self: Any) -> list[str]:
        return dir(self.raw)

    def __divmod__(self: Any, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self: Any, other: Any) -> Any:
        return other // self, other % self

    def __copy__(self: Any) -> Any:
        return call(Method("copy"), (self, "K")) if type(self) is WatchedArray else self

    def __deepcopy__(self: Any, memo: Any) -> Any:
        return self.__copy__()

    def __array_ufunc__(self: Any, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method == "__call__":
            return dispatch.invoke(ufunc, *inputs, **kwargs)
        function = getattr(ufunc, method)
        return dispatch.caller_for(function)(function, *inputs, **kwargs)

    def __array_function__(self: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return dispatch.caller_for(function)(function, *args, **kwargs)

    def __float__(self: Any) -> float:
        if is_formatting(sys._getframe(1)):
            number_text.note(self)
            return float(self.raw)
        what = "Making a plain float, as `float`, `math` and a store into a plain array do,"
        advice = "Use NumPy's functions, such as np.sin, and make arrays with "
        return float(unwatched(self, what, f"{advice}np.zeros_like(watched). {way_out()}"))

    def __complex__(self: Any) -> complex:
        what = "Making a plain complex number, as `complex` and `cmath` do,"
        return complex(unwatched(self, what, f"Use NumPy's functions, or `x + 0j`. {way_out()}"))

    def __array__(self: Any, dtype: Any = None, copy: bool | None = None) -> Any:
        if dtype is not None and np.dtype(dtype).kind in "iub":
            return np.array(self.raw, dtype)
        what = "Making a plain array, as np.array, np.asarray, SciPy and a store into one do,"
        advice = "Use the value as it is, np.stack for a list, or np.zeros_like(watched) for "
        data = unwatched(self, what, f"{advice}storage. {way_out()}")
        if copy or type(self) is WatchedNumber or memory.current(self).tags or not is_open_here():
            return np.array(data, dtype)
        return np.asarray(memory.lend(self), dtype)

    def __reduce_ex__(self: Any, protocol: Any) -> Any:
        data = unwatched(self, "Pickling, as sending to another process does,", "Use threads.")
        return operator.pos, (data,)


class ArrayMethods:
    __len__, __contains__ = map(on_data, (len, operator.contains))

    def __bytes__(self: Any) -> bytes:
        return bytes(unwatched(self, "`bytes`", "Keep it an array."))

    def __getitem__(self: Any, index: Any) -> Any:
        return memory.load(self, index)

    def __setitem__(self: Any, index: Any, item: Any) -> None:
        if SPELLED:
            number_text.require_unspelled(item)
        memory.store(self, index, dispatch.stacked(item))

    def __iter__(self: Any) -> Iterator[Any]:
        return map(partial(memory.load, self), range(len(self.raw)))


class NumberMethods:
    def __hash__(self: Any) -> int:
        what = "Hashing, as a dict's key or a cache does,"
        return hash(unwatched(self, what, "Key on something else."))


def install() -> None:
    classes = {Watched: CommonMethods, WatchedArray: ArrayMethods, WatchedNumber: NumberMethods}
    for cls, methods in classes.items():
        for name, method in vars(methods).items():
            if isinstance(method, (FunctionType, property)):
                setattr(cls, name, method)
    for name in ARITHMETIC:
        attach_arithmetic(name, getattr(operator, name))
    for name in METADATA:
        getter = operator.attrgetter(f"raw.{name}")
        setattr(Watched, name, property(getter, partial(refuse_assignment, name)))
    Watched.shape = property(operator.attrgetter("raw.shape"), set_shape)  # type: ignore[attr-defined]
    # With a `__getattr__` instead, Python would read every attribute the slow way.
    for name in {*dir(np.ndarray), *dir(np.float64), *dir(float)} - {*dir(Watched)}:
        if not name.startswith("_"):
            setattr(Watched, name, property(partial(member, name)))
