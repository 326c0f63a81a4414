"""Infer the type of a numerical call by trying it on tiny arguments of the same types.

That keeps promotion, ranks and result layouts true to the installed NumPy, with no table to
maintain. Several sizes and values are tried and the results joined, so what depends on them comes
out unknown. If no sample works, nothing is known.
"""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from itertools import islice, product
from typing import Any

import numpy as np

from srcdiff.ir import types as t
from srcdiff.ir.nodes import Const, Pack, Value, Var
from srcdiff.ir.types import Form, Numeric, Type
from srcdiff.ops import library, models
from srcdiff.ops.records import record_of
from srcdiff.quiet import ignoring_warnings
from srcdiff.runtime.heap import is_view
from srcdiff.runtime.reach import reachable

#: Each trial's array length, integer and float.
TRIALS = ((2, 1, 0.5), (1, 0, 0.5), (1, 1, 1.5), (2, 2, 1.5), (3, 0, 0.5), (3, 2, 0.5))
#: Tried if those fail. In these, arrays of integers hold zeros, which are always valid indices.
ROOMY_TRIALS = tuple((size, 2, 0.5) for size in (2, 4, 5, 8, 12, 20))
MOST_COMBINATIONS = 256
#: Larger constants are shrunk, so that no sample allocates much.
LARGEST_CONSTANT = 24
#: Whether these give real or complex numbers depends on the values.
MAYBE_COMPLEX = ("eig", "eigvals", "roots", "real_if_close", "sqrtm", "logm", "poly", "polyroots")
#: Stands among a result's regions if it may be a view of an operand.
VIEW = "view"
#: An array of Python objects, which derivatives do not follow.
OBJECTS = t.Opaque(np.ndarray)


@dataclass(frozen=True)
class Many(Type):
    """A sequence of unknown length."""

    cls: type
    item: Type


@dataclass(frozen=True)
class Exactly(Type):
    """A constant operand. Its class is part of the key, since `1 == 1.0 == True`."""

    cls: type
    value: Hashable


@dataclass(frozen=True)
class OneOf(Type):
    options: tuple[Hashable, ...]


class NoSample(Exception):
    """An operand is of a kind for which there are no samples."""


ItemType = Callable[[t.Ref], Type]


def result_type(
    function: Any, args: tuple[Value, ...], kwargs: dict[str, Value], item_type: ItemType
) -> Type:
    """The type of a call's result. `item_type` tells what a list holds."""
    try:
        if (record := record_of(function)).example is not None:
            return type_of_result(record.example, [])
        if not (function is getattr or library.is_numerical(function)):
            return t.UNKNOWN
        specs = tuple(specify(value, item_type) for value in (*args, *kwargs.values()))
        return infer(record.tried_instead or function, specs, tuple(kwargs))
    except (NoSample, TypeError):
        return t.UNKNOWN


def specify(value: Value, item_type: ItemType) -> Type:
    if isinstance(value, Pack):
        if value.keys is not None:
            raise NoSample
        return t.TupleOf(value.cls, tuple(specify(item, item_type) for item in value.items))
    if isinstance(value, Const):
        known = value.value
        if callable(known) and not library.is_harmless_callback(known):
            # The object of a library's method is data, even if it can be called too.
            if hasattr(known, "__name__"):
                raise NoSample
        if type(known) in (int, float) and np.isfinite(float(known)):
            if abs(known) > LARGEST_CONSTANT:
                known = type(known)(2 if known > 0 else -2)
            elif type(known) is float and known and abs(known) < 1 / LARGEST_CONSTANT:
                known = 0.5 if known > 0 else -0.5
        return Exactly(type(known), known)
    assert isinstance(value, Var)
    origin = value.origin
    if origin and origin.function is np.result_type:
        sources = [getattr(arg, "type", None) for arg in origin.args]
        if len(sources) == 1 and isinstance(sources[0], Numeric):
            return OneOf(tuple(map(np.dtype, sorted(sources[0].dtypes))))
    return specify_type(value.type, item_type, 0)


def specify_type(type_: Type, item_type: ItemType, depth: int) -> Type:
    match type_:
        case Numeric() if Form.TENSOR not in type_.forms:
            return Numeric(type_.variants, type_.rank, most_rank=type_.most_rank)
        case t.TupleOf():
            items = (specify_type(item, item_type, depth + 1) for item in type_.items)
            return t.TupleOf(type_.cls, tuple(items))
        case t.Ref() if type_.cls in (list, tuple, deque) and depth < 8:
            item = item_type(type_)
            item = t.FLOAT if item is t.NEVER else item
            return Many(type_.cls, specify_type(item, item_type, depth + 1))
        case t.Foreign():
            return replace(type_, regions=t.NO_REGIONS)
        case t.Opaque() if type_.cls in (range, *library.GENERATORS):
            return type_
    raise NoSample


def choices(spec: Type) -> list[Type]:
    """The spec with each of its variants and ranks in turn."""
    match spec:
        case Numeric():
            return [
                Numeric(frozenset({variant}), rank)
                for variant in sorted(spec.variants)
                for rank in ranks(spec, variant[0])
            ]
        case t.Foreign():
            return [t.Foreign(spec.cls, frozenset({v})) for v in sorted(spec.variants, key=repr)]
        case OneOf():
            return [Exactly(type(option), option) for option in spec.options]
        case t.TupleOf():
            return [t.TupleOf(spec.cls, items) for items in combinations(spec.items)]
        case Many():
            # The shape `()` may give a number, where any other gives an array.
            empty = [t.TupleOf(tuple, ())] if spec.cls is tuple and may_be_shape(spec) else []
            return [*(Many(spec.cls, item) for item in choices(spec.item)), *empty]
    return [spec]


def ranks(spec: Numeric, form: Form) -> tuple[int, ...]:
    if form is not Form.ARRAY:
        return (0,)
    most = t.MOST_BOUNDED_RANK if spec.most_rank is None else spec.most_rank
    return tuple(range(most + 1)) if spec.rank is None else (spec.rank,)


def combinations(specs: tuple[Type, ...]) -> list[tuple[Type, ...]]:
    options = [choices(spec) for spec in specs]
    every = list(islice(product(*options), MOST_COMBINATIONS + 1))
    if len(every) <= MOST_COMBINATIONS:
        return every
    # Too many: let operands with the same options vary together.
    groups = list(dict.fromkeys(map(tuple, options)))
    picks = list(islice(product(*groups), MOST_COMBINATIONS + 1))
    if len(picks) > MOST_COMBINATIONS:
        raise NoSample
    return [tuple(pick[groups.index(tuple(each))] for each in options) for pick in picks]


def sample(spec: Type, trial: tuple[int, int, float]) -> Any:
    size, whole, fraction = trial
    match spec:
        case Exactly():
            return spec.value
        case t.TupleOf():
            items = [sample(item, trial) for item in spec.items]
            return spec.cls(items) if spec.cls in (tuple, list, set) else spec.cls(*items)
        case Many():
            return spec.cls(sample(spec.item, trial) for _ in range(size))
        case t.Foreign():
            ((cls, traits),) = spec.variants
            return models.MODELS[cls].example(cls, traits, size)
        case t.Opaque():
            return range(size) if spec.cls is range else spec.cls(np.random.PCG64(0))
    assert isinstance(spec, Numeric)
    ((form, name),) = spec.variants
    dtype = np.dtype(name)
    value = fraction if dtype.kind in "fc" else whole
    if form is not Form.ARRAY:
        scalar = dtype.type(value)
        return None if form is Form.NONE else scalar.item() if form is Form.PYTHON else scalar
    rank = spec.rank or 0
    if dtype.kind in "iu" and rank:
        # These may be indices, which LAPACK's wrappers follow unchecked.
        value = 0 if trial in ROOMY_TRIALS else min(whole, size - 1)
    array = np.full((size if rank <= 4 else min(size, 2),) * rank, value, dtype)
    if dtype.kind in "fc" and rank:
        # Increasing vectors and positive definite matrices suit the most functions.
        array += np.arange(array.shape[-1]) / 32 if rank == 1 else np.eye(array.shape[-1]) / 4
    return array


@lru_cache(maxsize=8192)
def infer(function: Any, specs: tuple[Type, ...], keywords: tuple[str, ...]) -> Type:
    if isinstance(getattr(function, "__self__", None), library.GENERATORS):
        function = getattr(type(function.__self__)(np.random.PCG64(0)), function.__name__)
    result: Type = t.NEVER
    if library.name_of(function) == "rvs":
        function = partial(draw_privately, function)
    with np.errstate(all="ignore"), ignoring_warnings():
        for chosen in combinations(specs):
            for found in outcomes(function, chosen, keywords):
                result = join(result, found)
    if result is t.NEVER:
        return t.UNKNOWN
    # Every rank up to a bound has been tried, and broadcasting depends on nothing else.
    are_tried = library.is_elementwise(function) and not keywords and all(map(is_bounded, specs))
    if any(map(has_unknown_rank, specs)) and not are_tried:
        result = map_numeric(result, forget_rank)
    if may_turn_complex(function):
        result = map_numeric(result, real_or_complex)
    if function in (operator.pow, pow) and result == t.INT and not isinstance(specs[1], Exactly):
        return t.join(t.INT, t.FLOAT)
    return result


def may_turn_complex(function: Any) -> bool:
    return library.name_of(function) in MAYBE_COMPLEX or "scimath" in library.module_of(function)


def draw_privately(rvs: Any, /, *args: Any, **kwargs: Any) -> Any:
    """SciPy's distributions would draw from a generator that the user's code shares."""
    return rvs(*args, **kwargs | {"random_state": np.random.default_rng(0)})


def outcomes(function: Any, specs: tuple[Type, ...], keywords: tuple[str, ...]) -> Iterator[Type]:
    one_is_enough = library.is_elementwise(function) and not keywords
    # The length of a shape or a list of axes may set the rank, which one length cannot show.
    wanted = 2 if not one_is_enough and any(map(may_be_shape, specs[1:])) else 1
    sizes, found = set[int](), []
    for trial in (*TRIALS, *ROOMY_TRIALS):
        if len(sizes) >= wanted and (one_is_enough or trial in ROOMY_TRIALS):
            break
        values = [sample(spec, trial) for spec in specs]
        count = len(values) - len(keywords)
        try:
            result = function(*values[:count], **dict(zip(keywords, values[count:], strict=True)))
        except Exception:
            continue
        sizes.add(trial[0])
        arrays = [v for v in reachable(values) if isinstance(v, np.ndarray)]
        found.append(type_of_result(result, arrays))
    for type_ in found:
        yield type_ if len(sizes) >= wanted else map_numeric(type_, forget_rank)


def may_be_shape(spec: Type) -> bool:
    if isinstance(spec, Many):
        return isinstance(item := spec.item, Numeric) and item.kinds <= {"i", "u"}
    return isinstance(spec, Numeric) and spec.rank == 1 and spec.kinds <= {"i", "u"}


def type_of_result(result: Any, operands: list[Any]) -> Type:
    if number := t.numeric_type(result):
        shares = number.is_array and any(is_view(result, operand) for operand in operands)
        return replace(number, regions=frozenset({VIEW})) if shares else number
    if isinstance(result, (tuple, list)):
        items = tuple(type_of_result(item, operands) for item in result)
        if type(result) is tuple or hasattr(result, "_fields"):
            return t.TupleOf(type(result), items)
        return Many(type(result), reduce(join, items, t.NEVER))
    if foreign := models.foreign_type(result, t.NO_REGIONS):
        held = [each for each in reachable(result) if isinstance(each, np.ndarray)]
        shares = any(np.may_share_memory(a, b) for a in held for b in operands)
        return replace(foreign, regions=frozenset({VIEW})) if shares else foreign
    if isinstance(result, type):
        return t.Known(result)
    if type(result) is np.ndarray and result.dtype.kind == "O":
        return OBJECTS
    if result is None:
        return t.NONE
    inert = isinstance(result, (str, range, np.dtype, np.finfo, np.iinfo, *library.GENERATORS))
    return t.Opaque(type(result)) if inert else t.UNKNOWN


def join(left: Type, right: Type) -> Type:
    """Like `types.join`, but tuples of different lengths make a sequence."""
    if not (isinstance(left, (t.TupleOf, Many)) and isinstance(right, (t.TupleOf, Many))):
        return t.join(left, right)
    if left.cls is not right.cls:
        return t.UNKNOWN
    if isinstance(left, t.TupleOf) and isinstance(right, t.TupleOf):
        if len(left.items) == len(right.items):
            return t.TupleOf(left.cls, tuple(map(join, left.items, right.items)))
    parts = [each.items if isinstance(each, t.TupleOf) else (each.item,) for each in (left, right)]
    return Many(left.cls, reduce(join, (*parts[0], *parts[1]), t.NEVER))


def is_bounded(spec: Type) -> bool:
    return not has_unknown_rank(spec) or (isinstance(spec, Numeric) and spec.most_rank is not None)


def has_unknown_rank(spec: Type) -> bool:
    if isinstance(spec, t.TupleOf):
        return any(map(has_unknown_rank, spec.items))
    if isinstance(spec, Many):
        return has_unknown_rank(spec.item)
    return isinstance(spec, Numeric) and spec.rank is None


def map_numeric(type_: Type, change: Callable[[Any], Type], kind: type = Numeric) -> Type:
    if isinstance(type_, t.TupleOf):
        return t.TupleOf(type_.cls, tuple(map_numeric(item, change, kind) for item in type_.items))
    if isinstance(type_, Many):
        return Many(type_.cls, map_numeric(type_.item, change, kind))
    return change(type_) if isinstance(type_, kind) else type_


def forget_rank(type_: Numeric) -> Numeric:
    """Ranks above those that were tried may give other ranks."""
    return type_ if type_.is_scalar else replace(type_, rank=None, most_rank=None)


def real_or_complex(type_: Numeric) -> Numeric:
    variants = set(type_.variants)
    for form, name in type_.variants:
        if np.dtype(name).kind in "fc":
            variants |= {(form, np.finfo(name).dtype.name), (form, np.result_type(name, 1j).name)}
    return replace(type_, variants=frozenset(variants))
