"""Standard functions that pick among the items of an iterable, regroup them or multiply them."""

import heapq
import itertools
import math
import operator
from collections import Counter
from typing import Any

import numpy as np

from srcdiff.rules.registry import composite, no_rule_for


def in_order(function, iterable, key, reverse):
    """Sorting agrees with a heap unless there is a NaN, which has no place in the order."""

    def checked(item):
        rank = item if key is None else key(item)
        if isinstance(rank, (float, np.floating)) and rank != rank:
            no_rule_for(function, "a NaN")
        return rank

    return sorted(iterable, key=checked, reverse=reverse)


@composite(heapq.nsmallest)
def nsmallest(n, iterable, key=None):
    return in_order(heapq.nsmallest, iterable, key, False)[: max(n, 0)]


@composite(heapq.nlargest)
def nlargest(n, iterable, key=None):
    return in_order(heapq.nlargest, iterable, key, True)[: max(n, 0)]


@composite(Counter.most_common)
def most_common(self, n=None):
    return nlargest(len(self) if n is None else n, self.items(), operator.itemgetter(1))


@composite(itertools.compress)
def compress(data, selectors):
    return (item for item, chosen in zip(data, selectors, strict=False) if chosen)


@composite(itertools.filterfalse)
def filterfalse(predicate, iterable, /):
    return (item for item in iterable if not (item if predicate is None else predicate(item)))


@composite(itertools.takewhile)
def takewhile(predicate, iterable, /):
    for item in iterable:
        if not predicate(item):
            break
        yield item


@composite(itertools.dropwhile)
def dropwhile(predicate, iterable, /):
    has_begun = False
    for item in iterable:
        if has_begun or not predicate(item):
            has_begun = True
            yield item


@composite(itertools.zip_longest)
def zip_longest(*iterables, fillvalue=None):
    columns = [each if isinstance(each, (list, np.ndarray)) else list(each) for each in iterables]
    return (
        tuple([column[row] if row < len(column) else fillvalue for column in columns])
        for row in range(max([len(column) for column in columns]))
    )


@composite(itertools.groupby)
def groupby(iterable, key=None):
    labels: list[Any] = []
    groups: list[list[Any]] = []
    for item in iterable:
        label = item if key is None else key(item)
        if not groups or label != labels[-1]:
            labels.append(label)
            groups.append([])
        groups[-1].append(item)
    return ((labels[position], iter(group)) for position, group in enumerate(groups))


@composite(math.prod)
def prod(items, /, *, start=1):
    product = start
    for item in items:
        product = product * item
    return product
