"""Built-in and standard functions that only look at their operands, or only move references."""

from __future__ import annotations

import bisect
import collections
import contextlib
import copy
import functools
import heapq
import importlib
import importlib.util
import inspect
import io
import sys
import typing
from abc import ABCMeta
from dataclasses import dataclass
from random import Random
from types import MethodType
from typing import Any

import numpy as np

from srcdiff.building.algebra import fold
from srcdiff.composites import flat
from srcdiff.externals.paths import Path, Step
from srcdiff.ir import types as t, unions, walk
from srcdiff.ir.nodes import NOTHING, Args, Const, Effect, Keywords, Pack, Value, Var
from srcdiff.ops import library, record_of
from srcdiff.ops.catalogue.objects import IMPORTS
from srcdiff.rules.registry import RULES
from srcdiff.runtime import copying, language
from srcdiff.runtime.checkpoints import checkpointed
from srcdiff.runtime.origins import is_library_module
from srcdiff.specialize.control import sequences
from srcdiff.specialize.data import library_objects, operators
from srcdiff.specialize.iterators import iteration
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import ITEM, Context, intrinsic, values as v

#: What the methods of a `random.Random` give for Python's real numbers.
DRAWS: dict[str, t.Type] = {
    **dict.fromkeys(("random", "uniform", "gauss", "normalvariate", "lognormvariate"), t.FLOAT),
    **dict.fromkeys(("expovariate", "gammavariate", "betavariate", "weibullvariate"), t.FLOAT),
    **dict.fromkeys(("randint", "randrange", "getrandbits"), t.INT),
}
HEAP_EDITS = [getattr(heapq, name) for name in vars(heapq) if name.startswith("heap")]


def draw(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value | None:
    """A draw from the standard library's generator that needs no derivative."""
    name = library.name_of(function)
    if name not in DRAWS:
        return None
    if inspect.isbuiltin(function) and type(function.__self__) is Random:
        parameters = args
    elif function is getattr(Random, name) and args and ctx.class_of(args[0]) is Random:
        parameters = args[1:]
    else:
        return None
    numbers = map(walk.numeric, (*parameters, *kwargs.values()))
    are_real = all(each and each.is_python and not each.may_be_complex for each in numbers)
    if not are_real or ctx.active(*parameters, *kwargs.values()):
        return None
    return ctx.emit(function, args, DRAWS[name], kwargs, effect=Effect.VISIBLE)


@intrinsic(collections.namedtuple)
def named_tuple(ctx: Context, name: Value, fields: Value) -> Value | None:
    """A new class at each call would need new versions of all that is bound at run time."""
    items = None if isinstance(fields, Const) else sequences.static_items(ctx, fields)
    known: Any = walk.constant(walk.pack(name, fields if items is None else walk.pack(*items)))
    module = ctx.frames and ctx.frames[-1].globals.get("__name__")
    try:
        return Const(tuple_class(module, *known[0])) if known and module else None
    except (TypeError, ValueError):
        return None


@functools.lru_cache(maxsize=256)
def tuple_class(module: str, name: str, fields: Any) -> type:
    return collections.namedtuple(name, fields, module=module)


def call_standard(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value | None:
    """None if the function is none of those above."""
    if drawn := draw(ctx, function, args, kwargs):
        return drawn
    record, on_text = record_of(function), getattr(function, "__objclass__", None) is str
    known: Any = walk.constant(walk.pack(*args)) if not kwargs else None
    if function in IMPORTS and not (known and may_import_now(ctx, function, known[0])):
        return primitives.call_opaque(ctx, function, args, kwargs)
    if known and (record.folds or on_text):
        try:
            result = function(*known[0])
        except Exception as error:
            return sequences.raise_like(ctx, error)
        if function in IMPORTS:
            RULES.load()
        is_list = type(result) is list
        return sequences.new_list(ctx, [*map(Const, result)]) if is_list else walk.literal(result)
    if record.handles == "reports" or is_assertion(function):
        return ctx.emit(function, args, record.result, kwargs, effect=Effect.VISIBLE)
    if record.handles == "reads" or on_text:
        args = tuple(map(ctx.reify, args)) if function is id else args
        args = tuple(as_sequence(ctx, arg) for arg in args)
        type_ = text_result(ctx, function.__name__) if on_text else record.result
        return ctx.emit(function, args, type_, kwargs, effect=Effect.STATEFUL)
    if record.handles == "moves" or isinstance(function, language.Binder):
        return ctx.emit_opaque(function, args, kwargs, Effect.VISIBLE)
    if isinstance(function, type) and issubclass(function, BaseException):
        # What an exception holds is out of sight only if the function may go on to read it.
        args = tuple(map(ctx.reify if ctx.is_leaving else ctx.escape, args))
        return ctx.emit(function, args, t.Opaque(function), kwargs, effect=Effect.STATEFUL)
    return None


def may_import_now(ctx: Context, function: Any, args: tuple[Any, ...]) -> bool:
    """Importing runs a module's code, so compiling does it only where the function surely would."""
    name = args[0]
    if function is not __import__ and args[1:] and args[1]:
        name = importlib.util.resolve_name(name, args[1])
    if name in sys.modules or is_library_module(name):
        return True
    # The function may be about to make the module, or to put its folder on the path.
    has_acted = any(op.effect is Effect.VISIBLE for op in walk.operations(ctx.block.body))
    if ctx.depth or has_acted or not importlib.util.find_spec(name.partition(".")[0]):
        # Once it has been imported, the next call gets a version that knows the module.
        ctx.externals.guard(Path.of(sys.modules).item(name))
        return False
    return True


@intrinsic(copying.library_copy)
def library_copy(ctx: Context, x: Value, *memo: Value) -> Value:
    if ctx.active(x):
        primitives.require_constant(ctx, (x,), primitives.no_rule(ctx, copy.deepcopy))
    return ctx.emit_opaque(copying.library_copy, (x, *memo), effect=Effect.VISIBLE)


def is_assertion(function: Any) -> bool:
    compares = library.name_of(function).endswith(("close", "equal", "less"))
    return compares and library.module_of(function).startswith("numpy.testing")


def as_sequence(ctx: Context, value: Value) -> Value:
    """A list in place of an iterator or a view that exists only at compile time."""
    if ctx.class_of(value) is flat.Flat:
        return ctx.apply(flat.Flat.copy, value)
    is_view = isinstance(value, v.Virtual) and value.cls in sequences.DICT_VIEWS.values()
    return ctx.apply(list, value) if is_view or iteration.is_lazy(value) else value


def text_result(ctx: Context, method: str) -> t.Type:
    if "split" in method or "partition" in method:
        return ctx.container(list if "split" in method else tuple, t.TEXT)
    if method.startswith(("is", "starts", "ends")):
        return t.BOOL
    if method.lstrip("r") in ("find", "index", "count"):
        return t.INT
    return t.UNKNOWN if method in ("encode", "maketrans") or method.startswith("_") else t.TEXT


@intrinsic(language.sorting_order)
def sorting_order(ctx: Context, keys: Value, reverse: Value) -> Value:
    order = ctx.container(list, t.INT)
    return ctx.emit(language.sorting_order, (keys, reverse), order, effect=Effect.STATEFUL)


@intrinsic(*HEAP_EDITS, bisect.insort_left, bisect.insort_right, pass_function=True)
def keep_ordered(ctx: Context, function: Any, items: Value, /, *new: Value) -> Value | None:
    if len(new) > 1:
        return None
    operands = tuple(map(ctx.reify, (items, *new)))
    owner = ctx.type_of(operands[0])
    ctx.store(owner, ITEM, ctx.type_of(operands[1]) if new else t.NEVER)
    if "pop" in function.__name__ or "replace" in function.__name__:
        return ctx.emit_load(function, operands, ctx.load(owner, ITEM), Effect.VISIBLE)
    return ctx.emit(function, operands, effect=Effect.VISIBLE)


@intrinsic(len)
def length(ctx: Context, value: Value, /) -> Value:
    if (number := walk.numeric(value)) and number.rank and number.is_array:
        return ctx.dimension(value, 0)
    if result := operators.special_method(ctx, "__len__", value):
        return result
    if isinstance(value, Const) and isinstance(value.value, (str, range)):
        return Const(len(value.value))
    for parts in (sequences.static_items(ctx, value), sequences.static_entries(ctx, value)):
        if parts is not None:
            return Const(len(parts))
    return ctx.emit(len, (value,), t.INT, effect=primitives.purity(len, (ctx.operand(value),)))


@intrinsic(range)
def range_(ctx: Context, *bounds: Value) -> Value | None:
    return None if walk.constant(walk.pack(*bounds)) else ctx.emit(range, bounds, t.Opaque(range))


@intrinsic(slice)
def slice_(ctx: Context, *bounds: Value) -> Value:
    return Pack(slice, (*(bounds if len(bounds) > 1 else (NOTHING, *bounds)), NOTHING)[:3])


def possible_classes(ctx: Context, value: Value) -> set[type] | None:
    if number := walk.numeric(value):
        return unions.classes_of(number)
    if union := unions.union_in(value):
        return {cls for option in union.options for cls in unions.classes_of(option)}
    if modelled := library_objects.type_of(value):
        return {cls for cls, _ in modelled.variants}
    cls = ctx.class_of(value)
    # For dtypes, files and iterators, the recorded class is only a base of the real one.
    if cls is None or cls in (np.dtype, io.TextIOBase, type(iter([]))):
        return None
    return {cls, type(None)} if getattr(getattr(value, "type", None), "optional", False) else {cls}


@intrinsic(issubclass)
def issubclass_(ctx: Context, cls: Value, classes: Value, /) -> None:
    """The general case folds it."""
    known: Any = walk.constant(walk.pack(cls, classes))
    if known and isinstance(known[0][0], type):
        guard_registration(ctx, *known[0])


@intrinsic(isinstance)
def isinstance_(ctx: Context, value: Value, classes: Value, /) -> Value:
    wanted: Any = walk.constant(classes)
    if wanted == (complex,):
        ctx.taken_for_real += walk.variables(value)
    if wanted and (options := possible_classes(ctx, value)):
        with contextlib.suppress(TypeError):
            if len(answers := {issubclass(cls, wanted[0]) for cls in options}) == 1:
                for cls in () if True in answers else options:
                    guard_registration(ctx, cls, wanted[0])
                return Const(answers.pop())
    return ctx.emit(isinstance, (value, classes), t.BOOL)


@dataclass(frozen=True)
class Relation:
    """A question about classes, for a guard to ask again."""

    cls: type
    bases: Any

    @property
    def holds(self) -> bool:
        return issubclass(self.cls, self.bases)


#: Each pass must find the same object, since a path starts from its identity.
relation = functools.lru_cache(maxsize=1024)(Relation)


def guard_registration(ctx: Context, cls: type, bases: Any) -> None:
    """A class may yet be registered with an abstract one, if either is the user's."""
    abstract = [each for each in flattened(bases) if isinstance(each, ABCMeta)]
    for base in abstract:
        if not (is_library_module(cls.__module__) and is_library_module(base.__module__)):
            ctx.externals.guard(Path(Path.of(relation(cls, base)).attribute("holds"), Step.VALUE))


def flattened(classes: Any) -> list[Any]:
    parts = classes if isinstance(classes, tuple) else typing.get_args(classes)
    return [each for part in parts for each in flattened(part)] if parts else [classes]


@intrinsic(type)
def type_(ctx: Context, value: Value, /) -> Value:
    options = possible_classes(ctx, value)
    if options and len(options) == 1:
        return Const(options.pop())
    return ctx.emit(type, (value,), t.UNKNOWN)


@intrinsic(np.isscalar)
def is_scalar(ctx: Context, value: Value, /) -> Value:
    return isinstance_(ctx, value, walk.literal((int, float, complex, str, bytes, np.generic)))


@intrinsic(int, round, pass_function=True)
def whole_number(ctx: Context, function: Any, value: Value, /) -> Value | None:
    if ctx.type_of(value) == t.INT if isinstance(value, Var) else False:
        return value
    result = fold(function, value)
    result = result or operators.special_method(ctx, f"__{function.__name__}__", value)
    return result or ctx.emit(function, (value,), t.INT, effect=primitives.purity(int, (value,)))


@intrinsic(float)
def float_(ctx: Context, value: Value, /) -> Value | None:
    number = walk.numeric(value)
    if number and number.variants == t.FLOAT.variants:
        return value
    if ctx.class_of(value) is str or (primitives.is_unknown(value) and not ctx.active(value)):
        return fold(float, value) or ctx.emit(float, (value,), t.FLOAT, effect=Effect.STATEFUL)
    return operators.special_method(ctx, "__float__", value)


@intrinsic(functools.partial)
def partial(ctx: Context, function: Value, /, *args: Value, **kwargs: Value) -> Value:
    return Pack(v.Partial, (function, walk.pack(*args), walk.mapping(kwargs)))


@intrinsic(MethodType)
def method(ctx: Context, function: Value, owner: Value, /) -> Value:
    return v.bound(function, owner)


@intrinsic(typing.cast)
def cast(ctx: Context, annotation: Value, value: Value) -> Value:
    return value


@intrinsic(checkpointed)
def checkpointed_(ctx: Context, steps: Value, snapshots: Value) -> Value:
    count = snapshots.value if isinstance(snapshots, Const) else None
    is_valid = ctx.class_of(steps) is range and type(count) is int and count > 0
    effect = Effect.PURE if is_valid else Effect.VISIBLE
    return ctx.emit(checkpointed, (steps, snapshots), t.Opaque(range), effect=effect)


@intrinsic(callable)
def callable_(ctx: Context, value: Value, /) -> Value | None:
    cls = ctx.class_of(value)
    if isinstance(value, Const) and not walk.numeric(value):
        return Const(callable(value.value))
    if cls is None or cls is object or isinstance(getattr(value, "type", None), t.Foreign):
        return Const(False) if walk.numeric(value) else None
    return Const(any("__call__" in vars(base) for base in cls.__mro__))
