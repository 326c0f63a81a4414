"""`check_finite` names the operation at which a derivative stopped being finite."""

import inspect

import numpy as np
import pytest

import srcdiff
from srcdiff import NonFiniteError, grad

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
X = np.array([4.0, 3.0, 5.0])


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(i for i, line in enumerate(lines) if text in line)


CALLS = {
    "grad": lambda f, **k: grad(f, **k),
    "jit": lambda f, **k: grad(f, jit=True, **k),
    "unoptimised": lambda f, **k: srcdiff.value_and_grad(f, optimize=False, **k),
    "vjp": lambda f, **k: lambda *a: srcdiff.vjp(f, **k)(*a)[1](1.0),
    "tangent": lambda f, **k: lambda *a: srcdiff.tangent(f, **k)(*a, np.arange(1.0, 4)),
    "jacobian": lambda f, **k: srcdiff.jacobian(f, **k),
}


def shrinking(x, stop):
    total = 0.0
    for t in range(10, stop):
        gap = np.abs(x - (t - 9)) + 0.0
        total += np.sum(np.sqrt(gap))
    return total


@pytest.mark.parametrize("make", CALLS.values(), ids=CALLS)
def test_names_the_line_the_iteration_and_the_operands(make):
    with pytest.raises(NonFiniteError) as caught:
        make(shrinking, check_finite=True)(X, 13)
    message = str(caught.value)
    assert f"test_check_finite.py:{line_of(shrinking, 'np.sqrt')}:" in message
    assert "`np.sqrt`" in message
    assert f"iteration 2 (from 0) of the loop at line {line_of(shrinking, 'for t')}" in message
    assert "t = 12" in message
    assert "gap = [1., 0., 2.], whose entry [1] is 0.0" in message


@pytest.mark.parametrize("name", sorted(CALLS.keys() - {"jit"}))
def test_changes_no_finite_result(name):
    checked, plain = (CALLS[name](shrinking, check_finite=flag)(X, 12) for flag in (True, False))
    np.testing.assert_allclose(srcdiff.flatten(checked)[0], srcdiff.flatten(plain)[0])


def test_leaves_no_trace_when_off():
    assert "note_derivatives" in srcdiff.source(grad(shrinking, check_finite=True), X, 13)
    assert srcdiff.source(grad(shrinking, check_finite=False), X, 13) == srcdiff.source(
        grad(shrinking), X, 13
    )
    assert "note_derivatives" not in srcdiff.source(grad(shrinking), X, 13)
    assert np.isnan(grad(shrinking)(X, 13)[1])


def test_second_order_names_the_users_line():
    def f(x):
        return np.sum(x**1.5)

    assert np.isfinite(grad(f, check_finite=True)(X - 3)).all()
    with pytest.raises(NonFiniteError, match=r"return np.sum\(x\*\*1.5\)"):
        srcdiff.hvp(f, check_finite=True)(X - 3, X)


def test_nested_and_while_loops_and_a_recursive_callee():
    def root(x, depth):
        return root(x, depth - 1) if depth else x**0.5

    def f(x):
        total, k = 0.0, 0
        while k < 3:
            for j in range(2):
                total += (x + (k - 1) ** 2 + (j - 1) ** 2) ** 0.5
            k += 1
        return total

    with pytest.raises(NonFiniteError, match=r"(?s)iteration 1 .*iteration 1 .*j = 1"):
        grad(f, check_finite=True)(0.0)
    with pytest.raises(NonFiniteError, match=r"`\*\*` is inf"):
        grad(root, check_finite=True)(0.0, 3)


def discarded(x):
    return np.sum(np.where(x > 3.5, np.sqrt(x - 3.5), 0.0) + np.sqrt(np.maximum(x - 4.5, 0.0)))


@pytest.mark.parametrize("name", ["grad", "tangent"])
def test_what_is_discarded_is_no_error(name):
    assert np.isfinite(CALLS[name](discarded, check_finite=True)(X)).all()


@pytest.mark.parametrize("name", ["grad", "tangent"])
def test_what_is_discarded_is_not_blamed(name):
    def f(x):
        before = discarded(x)
        culprit = np.sum(np.cbrt(x - 3))
        return before + culprit + discarded(x * 0.99)

    with pytest.raises(NonFiniteError, match="culprit = "):
        CALLS[name](f, check_finite=True)(X)


def test_the_value_and_extra_data_are_not_checked():
    df = srcdiff.value_and_grad(lambda x: (x + np.inf, np.nan), has_aux=True, check_finite=True)
    assert df(1.0)[1] == 1.0


def test_a_bad_seed_is_not_blamed_on_an_operation():
    with pytest.raises(NonFiniteError, match="came with a seed"):
        srcdiff.vjp(lambda x: 2 * x, check_finite=True)(1.0)[1](np.nan)
