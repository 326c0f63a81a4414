"""Find the matrix of a linear function from its products, with few of them if it is sparse.

The columns are dealt into groups at random. Where a row meets a group in one column only, two
products give that entry and its column. What is known is subtracted, and the rest is dealt again.
The result only ever speeds up a solve that checks its own answer, so it may be incomplete.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from srcdiff.runtime.solvers.calls import Array

Linear = Callable[[Array], Array]
#: Up to this many unknowns, one product for each column is the quicker way.
SMALL = 200
MOST_ROUNDS, MOST_GROUPS = 30, 256
#: What is this small beside the rest of its row is rounding error.
NOISE = 1e-11


def dense_matrix(apply: Linear, size: int) -> Array:
    return np.array([apply(unit) for unit in np.eye(size)]).T


def sparse_matrix(apply: Linear, size: int) -> tuple[Any, Array]:
    """A `csr_array`, and which of its rows are incomplete."""
    from scipy import sparse

    random = np.random.default_rng(0)
    known = sparse.csr_array((size, size))
    probes = random.uniform(1, 2, (2, size)) * random.choice([-1, 1], (2, size))
    products = np.array([apply(probe) for probe in probes])
    noise = NOISE * np.abs(products).max(axis=0)
    lacking, groups = noise > 0, 4
    for _ in range(MOST_ROUNDS):
        rows, columns, entries = [], [], []
        for members in np.array_split(random.permutation(size), groups):
            probe = np.zeros((2, size))
            probe[:, members] = np.ones(len(members)), np.arange(len(members))
            plain, weighted = (apply(each) - known @ each for each in probe)
            (met,) = np.nonzero(lacking & (np.abs(plain) > noise))
            place = weighted[met] / plain[met]
            is_single = (np.abs(place - np.rint(place)) < 1e-5) & (place > -0.5)
            is_single &= place < len(members) - 0.5
            # Two equal entries would pass for one half way between them.
            probe[0, members] = marks = random.uniform(1, 2, len(members))
            met, place = met[is_single], np.rint(place[is_single]).astype(np.intp)
            marked = (apply(probe[0]) - known @ probe[0])[met]
            is_single = np.abs(marked / plain[met] - marks[place]) < 1e-6
            rows.append(met[is_single])
            columns.append(members[place[is_single]])
            entries.append(plain[met[is_single]])
        places = np.concatenate(rows), np.concatenate(columns)
        known = known + sparse.csr_array((np.concatenate(entries), places), shape=known.shape)
        noise = np.maximum(noise, NOISE * abs(known).sum(axis=1))
        lacking = np.any(np.abs(products - probes @ known.T) > 10 * noise, axis=0)
        if len(places[0]) < 0.5 * np.count_nonzero(lacking):
            # The rows that are left have more entries than there are groups.
            groups *= 3
        if not lacking.any() or groups > min(MOST_GROUPS, size // 8):
            break
    return known, lacking
