"""A built-in that is fused with its comprehension keeps Python's order of evaluation."""

import numpy as np
import pytest

import srcdiff


def halved(v):
    v /= 2
    return v


def default_of_next(v):
    return next((e for e in v.copy() if e), halved(v)[0]) * v[1]


def start_of_sum(v):
    return sum([halved(v)[0] for _ in range(2)], v[1])


def items_that_are_written_later(v):
    return sum([halved(v) for _ in range(3)]) @ v


@pytest.mark.parametrize("f", [default_of_next, start_of_sum, items_that_are_written_later])
def test_the_value_is_pythons(f):
    x = np.array([3.0, 5.0])
    assert srcdiff.value_and_grad(f)(x)[0] == f(x.copy())
    assert srcdiff.check_grad(f, x)
