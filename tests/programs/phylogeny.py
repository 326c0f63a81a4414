"""The likelihood of DNA on a tree by Felsenstein's pruning, with a prior on its shape."""

from __future__ import annotations

import functools
import operator
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

BASES = "ACGT"


@dataclass
class Node:
    length: float
    name: str | None = None
    children: list[Node] = field(default_factory=list)

    @property
    def is_leaf(self):
        return not self.children

    def height(self):
        return self.length + max((child.height() for child in self.children), default=0.0)


def rate_matrix(kappa, frequencies):
    Q = np.tile(frequencies, (4, 1))
    for pair in ("AG", "CT"):
        i, j = map(BASES.index, pair)
        Q[[i, j], [j, i]] *= kappa
    np.fill_diagonal(Q, 0)
    Q[np.diag_indices_from(Q)] = -Q.sum(axis=1)
    return Q / -np.dot(frequencies, Q.diagonal())


def expm(A, squarings=4):
    term = total = np.identity(len(A))
    for k in range(1, 7):
        term = term @ A / (k * 2**squarings)
        total = total + term
    return np.linalg.matrix_power(total, 2**squarings)


def loss(tree, kappa, logits, alignment):
    frequencies = np.exp(logits) / np.exp(logits).sum()
    Q = rate_matrix(kappa, frequencies)
    patterns = Counter(zip(*alignment.values(), strict=True))
    rows = {name: k for k, name in enumerate(alignment)}
    log_scale = 0.0

    def partials(node):
        nonlocal log_scale
        if node.is_leaf:
            seen = [pattern[rows[node.name]] for pattern in patterns]
            return np.array([[base in (b, "-") for base in seen] for b in BASES], dtype=float)
        messages = (expm(Q * child.length) @ partials(child) for child in node.children)
        product = functools.reduce(operator.mul, messages)
        log_scale = log_scale + np.log(product.sum(axis=0))
        return product / product.sum(axis=0)

    sites = np.log(frequencies @ partials(tree)) + log_scale
    total_length, stack = 0, [tree]
    while stack:
        node = stack.pop()
        total_length += node.length
        stack.extend(node.children)
    return -np.dot(list(patterns.values()), sites) + total_length**2 + tree.height()


WRT = (0, 1, 2)


def inputs(rng):
    def node(*children, name=None):
        return Node(rng.uniform(0.05, 0.4), name, list(children))

    apes = node(node(node(name="human"), node(name="chimp")), node(name="gorilla"))
    alignment = {"human": "ACGTACGA", "chimp": "ACGTACGG", "gorilla": "ACCTA-GG"}
    alignment |= {"mouse": "ATCTACCG"}
    return node(apes, node(name="mouse")), 2.0, 0.3 * rng.normal(size=4), alignment
