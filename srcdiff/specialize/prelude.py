"""Built-in and standard functions, written in Python so that they compile like a user's code.

They are only ever inlined. A default of `ABSENT` tells an omitted argument from `None`.
"""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import itertools
import math
import operator
from collections import Counter, deque
from typing import Any

import numpy as np

from srcdiff.composites.iterables import prod
from srcdiff.ops import declare
from srcdiff.runtime import arrays, copying, heap, language, leftovers, stack
from srcdiff.runtime.language import UNEQUAL_LENGTHS, WRONG_COUNT

__origin__ = "definition"


class ABSENT:
    pass


def defines(*functions: Any) -> Any:
    def register(definition: Any) -> Any:
        declare(*functions, definition=definition)
        return definition

    return register


@defines(sum)
def sum_(items, /, start=0):
    total = start
    for item in items:
        total = total + item
    return total


defines(math.prod)(prod)


def extreme(better, args, key, default):
    items = args if len(args) > 1 else args[0]
    if not isinstance(items, (tuple, list, np.ndarray)):
        items = list(items)
    if len(items) == 0:
        if default is ABSENT:
            raise ValueError("arg is an empty sequence")
        return default
    winner = items[0]
    if key is None:
        for item in items[1:]:
            winner = item if better(item, winner) else winner
        return winner
    winner_key = key(winner)
    for item in items[1:]:
        item_key = key(item)
        if better(item_key, winner_key):
            winner, winner_key = item, item_key
    return winner


@defines(min)
def min_(*args, key=None, default=ABSENT):
    return extreme(operator.lt, args, key, default)


@defines(max)
def max_(*args, key=None, default=ABSENT):
    return extreme(operator.gt, args, key, default)


@defines(sorted)
def sorted_(items, /, *, key=None, reverse=False):
    items = list(items)
    keys = items if key is None else [key(item) for item in items]
    return [items[position] for position in language.sorting_order(keys, reverse)]


@defines(list.sort)
def sort(items, /, *, key=None, reverse=False):
    items[:] = sorted_(items, key=key, reverse=reverse)


@defines(map)
def map_(function, *iterables, strict=False):
    if len(iterables) == 1:
        return (function(item) for item in iterables[0])
    return (function(*args) for args in zip(*iterables, strict=strict))


@defines(filter)
def filter_(test, items):
    return (item for item in items if (item if test is None else test(item)))


@defines(itertools.starmap)
def starmap(function, items):
    return (function(*args) for args in items)


@defines(itertools.chain.from_iterable)
def flattened(groups):
    return (item for group in groups for item in group)


@defines(itertools.accumulate)
def accumulate(iterable, func=None, *, initial=None):
    has_begun = False
    for item in iterable if initial is None else itertools.chain([initial], iterable):
        total = (func or operator.add)(total, item) if has_begun else item  # noqa: F821
        has_begun = True
        yield total


@defines(functools.reduce)
def reduce(function, items, initial=ABSENT):
    if initial is ABSENT:
        if not isinstance(items, (tuple, list, np.ndarray)):
            items = list(items)
        if len(items) == 0:
            raise TypeError("reduce() of empty iterable with no initial value")
        initial, items = items[0], items[1:]
    total = initial
    for item in items:
        total = function(total, item)
    return total


@defines(arrays.spread)
def spread(value, shape):
    return np.broadcast_to(value, shape)


@defines(stack.push)
def push(stack, value):
    stack.append(value)


@defines(stack.pop)
def pop(stack):
    return stack.pop()


@defines(divmod)
def divmod_(a, b):
    return a // b, a % b


@defines(operator.itemgetter)
def itemgetter(*keys):
    return lambda owner: owner[keys[0]] if len(keys) == 1 else tuple([owner[key] for key in keys])


@defines(operator.attrgetter)
def attrgetter(*names):
    def follow(owner, name):
        for part in name.split("."):
            owner = getattr(owner, part)
        return owner

    return lambda x: (
        follow(x, names[0]) if len(names) == 1 else tuple([follow(x, n) for n in names])
    )


@defines(type(np.s_).__getitem__)
def index_expression(notation, item):
    return (item,) if notation.maketuple and not isinstance(item, tuple) else item


@defines(operator.methodcaller)
def methodcaller(name, /, *args, **kwargs):
    return lambda owner: getattr(owner, name)(*args, **kwargs)


@defines(dict.fromkeys)
def from_keys(keys, value=None, /):
    return {key: value for key in keys}  # noqa: C420 - this defines `fromkeys`


@defines(Counter.__missing__)
def no_count(counter, key):
    return 0


@defines(contextlib.nullcontext)
def nullcontext(enter_result=None):
    return language.NullContext(enter_result)


@defines(functools.wraps)
def wraps(wrapped, assigned=None, updated=None):
    return lambda wrapper: wrapper


@defines(dataclasses.replace)
def replace(instance, /, **changes):
    for name in language.init_fields(type(instance)):
        if name not in changes:
            changes[name] = getattr(instance, name)
    return type(instance)(**changes)


def replace_any(instance, /, **changes):
    if isinstance(instance, tuple) and hasattr(instance, "_fields"):
        return instance._replace(**changes)
    if hasattr(type(instance), "__dataclass_fields__"):
        return replace(instance, **changes)
    return instance.__replace__(**changes)


def batched(iterable, n, *, strict=False):
    items = iterable if isinstance(iterable, (list, tuple, np.ndarray)) else list(iterable)
    if n < 1 or (strict and len(items) % n):
        raise ValueError("batched(): incomplete batch" if n > 0 else "n must be at least one")
    for start in range(0, len(items), n):
        yield tuple(items[start : start + n])


# These are new since Python 3.11.
for owner, name, definition in ((copy, "replace", replace_any), (itertools, "batched", batched)):
    if hasattr(owner, name):
        declare(getattr(owner, name), definition=definition)


@defines(copy.copy)
def shallow_copy(x):
    if isinstance(x, np.ndarray):
        return np.copy(x)
    if type(x) in (list, dict):
        return x.copy()
    if isinstance(x, (int, float, complex, np.generic, str)) or type(x) is tuple:
        return x
    return copying.shallow_copy(x)


@defines(copy.deepcopy)
def deep_copy(x, memo=None):
    if isinstance(x, np.ndarray) and memo is None:
        return np.copy(x)
    return copying.deep_copy(x, {} if memo is None else memo)


def power_is_complex(base, exponent):
    return base < 0 and exponent != exponent // 1 and not isinstance(base + exponent, np.generic)


def complex_power(base, exponent):
    return complex(base) ** exponent


def spend(operand, outcome, result):
    """Put in an operand what the library leaves there, and give the call's result."""
    left, is_result, is_changed = outcome
    if result is not None and np.ndim(result) == np.ndim(operand) and is_result:
        operand[...] = result
        return operand
    if is_changed:
        operand[...] = leftovers.scrambled(left, operand)
    return result


def has_computed(owner, name):
    try:
        getattr(owner, name)
    except AttributeError:
        return False
    return True


def computed_or(owner, name, default):
    try:
        return getattr(owner, name)
    except AttributeError:
        return default


def require_equal_lengths(strict, first, *others):
    for other in others:
        if strict and other != first:
            raise ValueError(UNEQUAL_LENGTHS)


def by_next(iterator):
    while True:
        try:
            item = iterator.__next__()
        except StopIteration:
            return
        yield item


def by_getitem(sequence):
    for position in itertools.count():
        try:
            item = sequence[position]
        except IndexError:
            return
        yield item


def counting(number=0, step=1):
    while True:
        yield number
        number += step


def until(function, sentinel):
    while not (item := function()) == sentinel:  # noqa: SIM201
        yield item


def numbered(items, number):
    for item in items:
        yield number, item
        number += 1


def numbered_up_to(items, count, is_asked_first, strict):
    """As `zip` takes them beside `count` others, which may cost one more item than it gives."""
    position, asks_again = 0, is_asked_first or strict
    if asks_again or count > 0:
        for item in items:
            if asks_again and position >= count:
                require_equal_lengths(strict, count, count + 1)
                return
            yield position, item
            position += 1
            if not asks_again and position >= count:
                return
    require_equal_lengths(strict, count, position)


def neighbours(array):
    if len(array):
        previous = array[0]
        for position in range(1, len(array)):
            item = array[position]
            yield previous, item
            previous = item


def sliced(items, bounds):
    start, step, position = bounds.start or 0, bounds.step or 1, 0
    if bounds.stop is None or bounds.stop > 0:
        for item in items:
            if position >= start and (step == 1 or (position - start) % step == 0):
                yield item
            position += 1
            if bounds.stop is not None and position >= bounds.stop:
                return


def first(items, default=ABSENT):
    for item in items:
        return item
    if default is ABSENT:
        raise StopIteration
    return default


def any_(items):
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def all_(items):
    return not any_(not item for item in items)


def is_among(wanted, items):
    return any_(item == wanted for item in items)


def next_or(iterator, default=ABSENT):
    if default is ABSENT:
        return iterator.__next__()
    try:
        return iterator.__next__()
    except StopIteration:
        return default


def unpack(items, before, starred, after):
    if len(items) < before + after if starred else len(items) != before + after:
        raise ValueError(f"{WRONG_COUNT} (expected {before + after})")


def require_count(count, wanted):
    if count != wanted:
        raise TypeError(f"the call needs {wanted} starred arguments")


# These go past the methods of a subclass, as Python's own do.


def extend(target, items=()):
    for item in list(items) if items is target else items:
        list.append(target, item)


@defines(deque.extendleft)
def extend_left(target, items, /):
    for item in list(items):
        deque.appendleft(target, item)


def update(target, source=ABSENT, /, **named):
    if isinstance(source, dict):
        for key, value in source.items():
            dict.__setitem__(target, key, value)
    elif source is not ABSENT:
        for key, value in source:
            dict.__setitem__(target, key, value)
    for key, value in named.items():
        dict.__setitem__(target, key, value)


def get(table, key, default=None, /):
    return dict.__getitem__(table, key) if key in table else default


def setdefault(table, key, default=None, /):
    if key not in table:
        dict.__setitem__(table, key, default)
    return dict.__getitem__(table, key)


def pop_key(table, key, default=ABSENT, /):
    if default is not ABSENT and key not in table:
        return default
    value = dict.__getitem__(table, key)
    dict.__delitem__(table, key)
    return value


def with_factory(table, key):
    """An item of a `defaultdict`."""
    if key not in table and table.default_factory is not None:
        table[key] = table.default_factory()
    return dict.__getitem__(table, key)


def or_missing(table, key):
    """An item of a `Counter`, or of another dict that has `__missing__`."""
    return dict.__getitem__(table, key) if key in table else table.__missing__(key)


def cached_property(instance, name, compute):
    if not language.has_own(instance, name):
        object.__setattr__(instance, name, compute(instance))
    return language.get_own(instance, name)


def distinct_items(items):
    return [heap.distinct(item) for item in items]
