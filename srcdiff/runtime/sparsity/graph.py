"""A record of which entries each derivative depends on.

In place of a derivative, an array holds the number of a node, as a float. Node 0 depends on
nothing, and the next ones are the seed's entries. So `np.zeros`, indexing, views, stores and lists
all do the right thing as they are, and only arithmetic has to make new nodes.
"""

from __future__ import annotations

from array import array
from typing import Any

import numpy as np

from srcdiff.runtime.memory import fits_in_memory

Array = np.ndarray[Any, Any]
#: With more runs of independent nodes than this, it pays to sort the nodes by their depth.
FEW_RUNS = 200
#: What each candidate for a nonzero takes while a set is being worked out.
BYTES_AN_ENTRY = 64


class Graph:
    def __init__(self, inputs: int) -> None:
        self.inputs, self.count = inputs, inputs + 1
        #: Each node, once for each of its parents. Those of single numbers are kept in pairs.
        self.children: list[Array] = []
        self.parents: list[Array] = []
        self.pairs = array("d")

    def seed(self) -> Array:
        return np.arange(1.0, self.inputs + 1)

    def add(self, left: Any, right: Any) -> Any:
        """The node for the sum of two numbers."""
        if left == right or not right:
            return left
        if not left:
            return right
        node = float(self.count)
        self.count += 1
        self.pairs.extend((node, left, node, right))
        return node

    def union(self, left: Any, right: Any) -> Array:
        """A new array of the nodes for the sum of two arrays."""
        left, right = np.broadcast_arrays(left, right)
        result = np.array(np.maximum(left, right), float)
        both = (left != right) & (left != 0) & (right != 0)
        if count := int(np.count_nonzero(both)):
            result[both] = nodes = self.new(count)
            self.children += (nodes, nodes)
            self.parents += (left[both].astype(np.intp), right[both].astype(np.intp))
        return result

    def collect(self, groups: Array, parents: Array, count: int) -> Array:
        """For each of `count` groups, a node that depends on all the `parents` in it."""
        groups, parents = (each.ravel() for each in np.broadcast_arrays(groups, parents))
        groups, parents = groups[parents != 0], parents[parents != 0]
        nodes, result = self.new(count), np.zeros(count)
        self.children.append(chosen := nodes[groups])
        self.parents.append(parents.astype(np.intp))
        result[groups] = chosen
        return result

    def new(self, count: int) -> Array:
        self.count += count
        return np.arange(self.count - count, self.count)

    def pattern(self, outputs: Array) -> tuple[Array, Array]:
        """The inputs that each output depends on, as the `indptr` and `indices` of a CSR matrix."""
        first = self.count
        self.collect(np.arange(len(outputs)), outputs, len(outputs))
        pairs = np.array(self.pairs).astype(np.intp)
        children = np.concatenate([*self.children, pairs[::2]])
        parents = np.concatenate([*self.parents, pairs[1::2]])
        self.children, self.parents = [], []
        while True:
            before = len(children)
            children, parents = self.flattened(children, parents, first)
            if len(children) >= 0.99 * before:
                wanted = np.arange(first, self.count)
                return Sets(self.inputs, self.count).of(children, parents, wanted)

    def flattened(self, children: Array, parents: Array, first_output: int) -> tuple[Array, Array]:
        """Merge each node that has one child into it, and sort the edges.

        A running total then costs as much as its terms, and not the square of that.
        """
        uses = np.bincount(parents, minlength=self.count)
        uses[: self.inputs + 1] = uses[first_output:] = 2
        heir, is_only = np.arange(self.count), uses[parents] == 1
        pending = parents[is_only]
        heir[pending] = children[is_only]
        while len(pending := pending[uses[heir[pending]] == 1]):
            heir[pending] = heir[heir[pending]]
        children, parents = heir[children[~is_only]], parents[~is_only]
        is_used = uses[children] > 0
        return distinct_pairs(children[is_used], parents[is_used], self.count)


def distinct_pairs(major: Array, minor: Array, limit: int) -> tuple[Array, Array]:
    """The pairs in order, without repeats. Each `minor` is below the limit."""
    shift = limit.bit_length()
    keys = major.astype(np.int64) << shift
    keys |= minor
    keys.sort()
    keys = keys[np.concatenate([[True], keys[1:] != keys[:-1]])] if len(keys) else keys
    return keys >> shift, keys & ((1 << shift) - 1)


def ranges(starts: Array, lengths: Array) -> Array:
    """The integers of many ranges, end to end."""
    ends = np.cumsum(lengths)
    if len(ends) and not fits_in_memory(BYTES_AN_ENTRY * int(ends[-1])):
        raise MemoryError
    found: Array = np.repeat(starts - ends + lengths, lengths)
    found += np.arange(len(found))
    return found


class Sets:
    """The inputs behind each node, as stretches of one growing array."""

    def __init__(self, inputs: int, count: int) -> None:
        self.inputs, self.used = inputs, inputs
        self.members = np.arange(inputs)
        self.starts, self.lengths = np.arange(-1, count - 1), np.zeros(count, np.intp)
        self.lengths[1 : inputs + 1] = 1

    def of(self, children: Array, parents: Array, wanted: Array) -> tuple[Array, Array]:
        """Takes edges in order."""
        for edges in self.independent_groups(children, parents):
            self.extend(children[edges], parents[edges])
        lengths = self.lengths[wanted]
        indptr = np.concatenate([[0], np.cumsum(lengths)])
        return indptr, self.members[ranges(self.starts[wanted], lengths)]

    def independent_groups(self, children: Array, parents: Array) -> list[Any]:
        """Groups of edges such that the parents in each are complete after the earlier ones."""
        latest, start = np.maximum.accumulate(parents), 0
        runs: list[slice] = []
        while start < len(children) and len(runs) <= FEW_RUNS:
            stop = int(np.searchsorted(latest, children[start]))
            stop = int(np.searchsorted(children, children[stop])) if stop < len(children) else stop
            runs.append(slice(start, stop))
            start = stop
        if start == len(children):
            return runs
        depths = [0] * len(self.starts)
        for child, parent in zip(children.data, parents.data, strict=True):
            if depths[child] <= depths[parent]:
                depths[child] = depths[parent] + 1
        levels = np.array(depths)[children]
        return np.split(np.argsort(levels, kind="stable"), np.cumsum(np.bincount(levels))[1:-1])

    def extend(self, children: Array, parents: Array) -> None:
        lengths = self.lengths[parents]
        found = self.members[ranges(self.starts[parents], lengths)]
        nodes, members = distinct_pairs(np.repeat(children, lengths), found, self.inputs)
        if not len(nodes):
            return
        if (needed := self.used + len(members)) > len(self.members):
            if not fits_in_memory(BYTES_AN_ENTRY * needed):
                raise MemoryError
            self.members = np.concatenate([self.members[: self.used], np.empty(needed, np.intp)])
        self.members[self.used : needed] = members
        firsts = np.flatnonzero(np.concatenate([[True], nodes[1:] != nodes[:-1]]))
        self.starts[nodes[firsts]] = self.used + firsts
        self.lengths[nodes[firsts]] = np.diff(firsts, append=len(nodes))
        self.used = needed
