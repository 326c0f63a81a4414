"""The linear recurrence, which is the derivative of every running product, extreme or total."""

from __future__ import annotations

from typing import Any

import numpy as np


def recurrence(factors: Any, terms: Any) -> Any:
    """Solve `s[0] = terms[0]` and `s[i + 1] = factors[i] * s[i] + terms[i + 1]`.

    Neighbouring steps are merged in pairs, level after level, so it takes linear time in a
    logarithmic number of array operations, and never divides.

    >>> recurrence(np.array([2.0, 0.0, 3.0]), np.array([1.0, 1.0, 1.0, 1.0]))
    array([1., 3., 1., 4.])
    """
    spans = np.concatenate((np.ones_like(factors[:1]), factors))
    sums = terms * np.ones(1, factors.dtype)
    count, step = len(terms), 1
    while 2 * step <= count:
        late, early = slice(2 * step - 1, count, 2 * step), slice(step - 1, count - step, 2 * step)
        sums[late] += spans[late] * sums[early]
        spans[late] *= spans[early]
        step *= 2
    while step > 1:
        step //= 2
        late, early = (
            slice(3 * step - 1, count, 2 * step),
            slice(2 * step - 1, count - step, 2 * step),
        )
        sums[late] += spans[late] * sums[early]
    return sums
