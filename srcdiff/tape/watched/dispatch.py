"""Run one operation on watched values: compute it on plain data, and tell each recorder."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from srcdiff.errors import UnsupportedError, describe
from srcdiff.ops import library, writes
from srcdiff.runtime import trees
from srcdiff.runtime.heap import distinct, owner
from srcdiff.runtime.reach import reachable
from srcdiff.tape.watched import memory, nesting, number_text, overwrites
from srcdiff.tape.watched.memory import current, is_followed
from srcdiff.tape.watched.nesting import CONTAINERS
from srcdiff.tape.watched.values import (
    OPEN,
    WATCHED,
    Key,
    Path,
    Tagged,
    Watched,
    WatchedArray,
    WatchedNumber,
    WatchedSubclass,
    buffer,
    is_open_here,
    plain,
    users_location,
    watched,
)

NUMBERS = frozenset({float, complex, np.float16, np.float32, np.float64, np.longdouble})
NUMBERS |= {np.complex64, np.complex128, np.clongdouble}
CONSTANTS = frozenset({int, float, np.float64, np.ndarray})
ABSENT = object()
NO_TAGS: dict[Key, Any] = {}
#: The commonest keywords, which give no place to write to.
WITHOUT_OUTPUT = frozenset({"axis", "keepdims", "dtype"})
#: By name, the functions that return their operand itself if it needs no converting.
CONVERSIONS = {"array", "asarray", "asanyarray", "ascontiguousarray", "asfortranarray", "astype"}
CONVERSIONS |= {"asarray_chkfinite", "atleast_1d", "atleast_2d", "atleast_3d", "real", "require"}
#: By a function's identity, a hook that sees each call first. Unless None, its result is used.
NOTICED: dict[int, Callable[..., Any]] = {}
#: Holds `subclasses.call`, which is above this module.
ON_SUBCLASSES: list[Callable[..., Any]] = []
#: Results that certainly have no derivative.
DISCRETE = (int, str, bytes, type, type(None), slice, range, np.dtype, np.generic, Enum)


def call(
    function: Any, operands: Sequence[Any], names: tuple[str, ...] = (), nested: Sequence[Any] = ()
) -> Any:
    """Call a function that is a composite or writes to nothing. The last operands have `names`.

    For a `Flattened` function, `nested` are the operands whose leaves these are.
    """
    data, keys = [], []
    for operand in operands:
        if type(operand) in WATCHED:
            data.append(operand.raw)
            for key in (operand.contents if operand.memory is None else current(operand)).tags:
                if key.recording and key not in keys:
                    keys.append(key)
                elif key.has_lapsed:
                    raise memory.left_over()
        elif isinstance(operand, CONTAINERS) and nesting.holds_watched(operand):
            return call(*nesting.flattened(function, operands, names), nested=operands)
        else:
            if type(operand) is not np.ndarray and isinstance(operand, np.ndarray):
                if (made := ON_SUBCLASSES[0](function, operands, names)) is not NotImplemented:
                    return made
            data.append(operand)
    if len(keys) > 1:
        keys.sort(key=memory.BY_ORDER)
    rules = []
    for key in keys:
        rule = key.recorder.rule_for(function, operands, names)
        if rule is not None:
            if rule.definition is not None:
                if nested:
                    # A definition gets the caller's own containers, since it may edit them.
                    rule = key.recorder.rule_for(function.function, nested, function.names)
                run = partial(rule.run_definition, nested or operands)
                return call_definition(function, operands, names, keys, run)
            rules.append((key.recorder, rule))
    result = nesting.apply(function, data, names) if names else function(*data)
    cls = type(result)
    if cls is np.ndarray and result.dtype.kind in "fc":
        if data and result is data[0] and is_handed_back(function, operands[0]):
            return operands[0]
        made = wrap_array(result, operands, bool(rules))
        if type(made) is not WatchedArray:
            return made
    elif cls in NUMBERS:
        if not rules:
            return result
        made = WatchedNumber(result, Tagged(result, {}))
    else:
        if keys:
            number_text.note_call(function.function if nested else function, operands, result)
        return wrap_parts(result, operands, rules)
    for recorder, rule in rules:
        recorder.note_call(rule, operands, made)
    return made if made.contents.tags or cls is np.ndarray else result


def is_handed_back(function: Any, operand: Any) -> bool:
    """Whether a conversion that had nothing to do can give the very same watched array."""
    if type(operand) is not WatchedArray or library.name_of(function) not in CONVERSIONS:
        return False
    is_paused = any(key.recorder and not key.recording for key in operand.contents.tags)
    return library.is_numerical(function) and not is_paused


def operate(function: Any, left: Any, right: Any = ABSENT) -> Any:
    """`call` for an operator or a ufunc, which is quicker where one tape follows real values."""
    operands, tags = (left,) if right is ABSENT else (left, right), NO_TAGS
    if type(left) in WATCHED:
        tags = (left.contents if left.memory is None else current(left)).tags
    elif type(left) not in CONSTANTS:
        return call(function, operands)
    others = NO_TAGS
    if type(right) in WATCHED:
        others = (right.contents if right.memory is None else current(right)).tags
    elif type(right) not in CONSTANTS and right is not ABSENT:
        return call(function, operands)
    if len(tags) <= 1 and len(others) <= 1:
        for key in tags or others:
            if key.recording and (not others or key in others):
                made = key.recorder.operate(function, operands, tags.get(key), others.get(key))
                if made is not None:
                    return made
    return call(function, operands)


def wrap_array(result: Any, operands: Sequence[Any], is_active: bool) -> Any:
    """A watched array with no tags yet, which knows whose view it is."""
    whole = result if result.base is None else owner(result)
    is_borrowed = whole.base is not None
    for operand in operands:
        array = operand.raw if type(operand) is WatchedArray else operand
        if array is whole or (
            result.base is not None
            and type(array) is np.ndarray
            and (owner(array) is whole or (is_borrowed and np.may_share_memory(array, result)))
        ):
            if array is not operand:
                return memory.view_of(operand, Tagged(result, {}))
            # The plain array may be written at any time, and would not show what is stored here.
            return buffer(result.copy("K")) if is_active else result
        if not is_active and type(array) not in nesting.LEAVES and is_lent_by(array, whole):
            return result
    return WatchedArray(result, Tagged(result, {})) if is_active or is_open_here() else result


def is_lent_by(operand: Any, whole: Any) -> bool:
    """Whether an array's memory is that of another kind of object, such as a `bytearray`."""
    if whole.base is operand or getattr(whole.base, "obj", ABSENT) is operand:
        return True
    is_array_like = hasattr(type(operand), "__array__") and not isinstance(operand, np.generic)
    return is_array_like and type(operand) not in WATCHED and holds_view(operand, whole)


def expose_kept(made: Any, operands: Sequence[Any]) -> None:
    """Expose each operand whose memory a library's object, such as a spline, may have kept."""
    is_opaque = not isinstance(made, np.ndarray) and not hasattr(made, "__dict__")
    for operand in operands:
        for _, leaf in nesting.leaves(operand):
            if type(leaf) is WatchedArray and (is_opaque or holds_view(made, leaf.raw)):
                memory.expose(leaf)


def holds_view(made: Any, array: Any) -> bool:
    held = (each.base if type(each) is np.flatiter else plain(each) for each in reachable(made))
    return any(isinstance(each, np.ndarray) and np.may_share_memory(each, array) for each in held)


def wrap_parts(result: Any, operands: Sequence[Any], rules: list[tuple[Any, Any]]) -> Any:
    """A result that is not one floating number or array."""
    for _, leaf in nesting.leaves(result) if rules else ():
        # It has come from a closure, and a watched number passes for one of NumPy's.
        if type(leaf) is WatchedNumber and is_followed(leaf):
            raise rules[0][1].cannot_return(leaf)
    if isinstance(result, DISCRETE):
        return result
    if type(result) is np.ndarray and result.dtype.kind in "biu":
        if result.base is not None:
            # It may be a view of a constant array's bits.
            expose_kept(result, operands)
        return result
    if not rules and not isinstance(result, CONTAINERS):
        expose_kept(result, operands)
    if type(result) is np.ndarray and result.dtype != object:
        return result
    parts: dict[Path, Any] = {}
    for path, leaf in nesting.leaves(result):
        if type(leaf) is np.ndarray and leaf.dtype.kind in "fc":
            parts[path] = wrap_array(leaf, operands, bool(rules))
        elif not rules or (isinstance(leaf, DISCRETE) and type(leaf) not in NUMBERS):
            continue
        elif type(leaf) in NUMBERS:
            parts[path] = watched(Tagged(leaf, {}))
        elif type(leaf) is not np.ndarray or leaf.dtype == object:
            raise rules[0][1].cannot_return(leaf)
    if not parts:
        return result
    for recorder, rule in rules:
        recorder.note_parts(rule, operands, result, parts)
    return nesting.replaced(result, parts)


def call_definition(
    function: Any,
    operands: Sequence[Any],
    names: tuple[str, ...],
    keys: list[Key],
    run: Callable[[], Any],
) -> Any:
    """Run a composite. A recorder that has a template for the function does not see inside."""
    rules = {key: key.recorder.rule_for(function, operands, names) for key in keys}
    others = {key: each for key, each in rules.items() if each is None or not each.definition}
    if not others:
        return run()
    for key in others:
        key.recording = False
    try:
        result = run()
    finally:
        for key in others:
            key.recording = True
    parts = {path: fresh(leaf) for path, leaf in nesting.leaves(result) if trees.is_inexact(leaf)}
    whole = nesting.mapped(plain, result)
    for key, each in others.items():
        if each is not None:
            key.recorder.note_parts(each, operands, whole, parts)
    return nesting.replaced(result, parts)


def fresh(leaf: Any) -> Watched:
    """A copy of a number or array, which can be given more tags."""
    data = plain(leaf)
    tags = current(leaf).tags if type(leaf) in WATCHED else {}
    return watched(Tagged(data.copy("K") if type(data) is np.ndarray else data, dict(tags)))


def invoke(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a library function, which may write to `out`."""
    if id(function) in NOTICED:
        if (made := NOTICED[id(function)](function, args, kwargs)) is not None:
            return made
    if type(function) is np.ufunc and not kwargs and len(args) == function.nin:
        return operate(function, *args) if len(args) <= 2 else call(function, args)
    if len(args) > 1 or not WITHOUT_OUTPUT.issuperset(kwargs):
        given = args, kwargs
        args, kwargs, out = writes.split_out(function, args, kwargs)
        is_shorter = len(args) + len(kwargs) + len(out) < len(given[0]) + len(given[1])
        if is_shorter and overwrites.is_permitted(function, *given):
            named = kwargs | {"out": out[0]} if out else kwargs
            return overwrites.call(function, *given, partial(invoke, function, *args, **named))
        out = out[0] if len(out) == 1 and type(out[0]) is tuple else out
        if out and any(target is not None for target in out):
            return call_with_out(function, args, kwargs, out)
    return call(function, (*args, *kwargs.values()), tuple(kwargs))


def mutate(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a library function that may write to some of its other operands."""
    operands, written = (*args, *kwargs.values()), writes.written(function, args, kwargs)
    targets = [each for each in written if type(each) is WatchedArray]
    if function in (np.add.at, np.subtract.at) and targets and len(args) == 3:
        item = stacked(args[2])
        return memory.store(args[0], args[1], item if function == np.add.at else -item, add=True)
    if not follows_any(operands):
        for target in targets:
            memory.prepare_plain_write(target)
    elif any(isinstance(each, np.ndarray) for each in written) and not is_store(function):
        raise UnsupportedError(
            f"`{describe(function)}` has no rule for writing to an array that it is given.",
            "Assign its result instead, as in `a[...] = f(x)`.",
            users_location(),
        )
    return call(function, operands, tuple(kwargs))


def is_store(function: Any) -> bool:
    """Whether a function's rule, if it has one, covers what it writes."""
    return library.is_mutator(function) or function is np.nan_to_num


def follows_any(tree: Any) -> bool:
    if type(tree) is tuple:
        return any(map(follows_any, tree))
    if type(tree) in WATCHED or type(tree) in nesting.LEAVES:
        return is_followed(tree)
    return any(is_followed(unwrapped(leaf)) for _, leaf in nesting.leaves(tree))


def unwrapped(leaf: Any) -> Any:
    return leaf.watched if type(leaf) is WatchedSubclass else leaf


def either(function: Any, *operands: Any) -> Any:
    """Call a function that NumPy does not dispatch, on operands that may be watched."""
    is_plain = WATCHED.isdisjoint(map(type, operands))
    return function(*operands) if is_plain else call(function, operands)


def settled(leaf: Any) -> Any:
    """A leaf as plain data, unless an open recorder still follows it."""
    return leaf.raw if type(leaf) in WATCHED and not memory.open_keys(current(leaf)) else leaf


def stop(x: Any) -> Any:
    """`stop_gradient`. What it gives is a copy, as in compiled code."""
    return nesting.mapped(stopped, x)


def stopped(leaf: Any) -> Any:
    if type(leaf) is WatchedSubclass:
        return leaf.twin.copy("K")
    return distinct(leaf.raw) if type(leaf) in WATCHED else leaf


def stop_if_followed(x: Any) -> Any:
    return stop(x) if OPEN and follows_any(x) else x


def caller_for(function: Any) -> Any:
    return mutate if writes.may_write(function) else invoke


def stacked(item: Any) -> Any:
    """What is stored in an array, with nested lists made one array."""
    if not isinstance(item, CONTAINERS):
        return unwrapped(item)
    return call(np.array, (nesting.mapped(unwrapped, item),))


def call_with_out(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], out: tuple[Any, ...]
) -> Any:
    """`out` has an array or None for each of the first results."""
    count = function.nout if isinstance(function, np.ufunc) else 1
    out += (None,) * (count - len(out))
    if not follows_any((args, kwargs, out)):
        for target in out:
            if type(target) is WatchedArray:
                memory.prepare_plain_write(target)
        operands = (*args, *kwargs.values(), out if count > 1 else out[0])
        result = call(function, operands, (*kwargs, "out"))
    else:
        mask = kwargs.pop("where", None) if writes.masks_out(function) else None
        if writes.is_sized_by_out(function):
            args, kwargs = writes.with_size(function, args, kwargs, np.shape(plain(out[0])))
        result = call(function, (*args, *kwargs.values()), tuple(kwargs))
        for target, value in zip(out, result if count > 1 else (result,), strict=True):
            if target is not None:
                update(target, value if mask is None else call(np.where, (mask, value, target)))
    if count == 1:
        return out[0]
    return tuple(new if old is None else old for old, new in zip(out, result, strict=True))


def update(target: Any, value: Any) -> None:
    """Write the result of an operation over an array, with the casts that a ufunc allows."""
    np.copyto(np.empty(0, target.dtype), np.empty(0, np.result_type(plain(value))))
    if type(target) is WatchedArray:
        memory.overwrite(target, value)
    elif is_followed(value):
        raise UnsupportedError(
            "A watched value is written into a plain array, which would lose its derivative.",
            "Write `a = a + x` for `a += x`, or make the array with np.zeros_like of a watched "
            "one. Inside srcdiff.trace(f), the arrays that `f` makes can hold watched values.",
            users_location(),
        )
    else:
        target[...] = plain(value)
