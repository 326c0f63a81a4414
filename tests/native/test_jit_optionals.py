"""Numbers that may be None stay in the kernel."""

import math

import numpy as np
import pytest

import srcdiff
from support.jit import assert_agrees

pytestmark = pytest.mark.slow

X = np.array([0.3, -1.2, 2.0, 0.0, 0.7, -0.1, 1.4])


def root(x):
    return math.sqrt(x) if x > 0 else None


def skips(x):
    total = 0.0
    for each in x:
        if (found := root(each)) is None:
            continue
        total += found**3
    return total


def best_so_far(x):
    best = None
    for each in x:
        if each > 1.5 or (best is not None and each * each < best):
            best = each * each + 0.1
    return x[0] if best is None else best * x[1]


def falls_back(x):
    return sum((root(each) or 0.5) * each for each in x)


def kept_in_a_list(x):
    roots = [(found, k) for k in range(len(x)) if (found := root(x[k])) is not None]
    found, k = max(roots, key=lambda pair: pair[0])
    return found * x[k - 1]


def first_large(x, k):
    if k == len(x):
        return None
    if x[k] > 1:
        return x[k]
    later = first_large(x, k + 1)
    return None if later is None else later * math.cos(x[k])


def recurses(x):
    found = first_large(x, 0)
    return x[0] if found is None else found


def last_index(x):
    place, total = None, 0.0
    for k in range(len(x)):
        if x[k] > 0.5:
            place = k
        if place is not None:
            total += x[place] * x[k]
    return total


def defaults(x):
    kept = []
    for each in x:
        found = root(each)
        kept.append(0.5 if found is None else found)
        kept.append(found or each)
    return sum(value**3 for value in kept)


def stale(x):
    last, total = None, 0.0
    for each in x:
        total += each if last is None else each * last
        last = root(each)
    return total


@pytest.mark.parametrize(
    "f", [skips, best_so_far, falls_back, kept_in_a_list, recurses, last_index, defaults, stale]
)
def test_in_a_kernel(f):
    assert_agrees(f, (X,), (0.4 * X,))
    df = srcdiff.grad(f, jit=True)
    assert "def kernel" in srcdiff.source(df, X)
    assert "Runs as Python" not in srcdiff.explain(df, X)


def untested(x, log):
    total = 0.0
    for each in x:
        total += 2 * root(each)
    log.append(1)
    return total


def test_arithmetic_on_none_raises_as_in_python():
    df = srcdiff.value_and_grad(untested, jit=True)
    np.testing.assert_allclose(df(np.array([4.0, 1.0]), [])[1], [0.5, 1.0])
    with pytest.raises(TypeError, match="NoneType"):
        df(X, [])


def reported(x):
    found, zeros = None, 0
    for each in x:
        found = root(each)
        zeros += found == 0
        print(found)
    return x[0] * zeros, found


@pytest.mark.filterwarnings("ignore::srcdiff.JitFallbackWarning")
def test_python_sees_none(capsys):
    slope, found = srcdiff.grad(reported, has_aux=True, jit=True)(np.array([4.0, -1.0]))
    assert (slope.tolist(), found) == ([0.0, 0.0], None)
    assert capsys.readouterr().out.split() == ["2.0", "None"]
