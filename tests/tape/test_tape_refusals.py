"""A refusal on the tape is raised, whatever catches it on the way."""

import contextlib

import numpy as np
import pytest
from scipy import optimize, sparse

import srcdiff

POINT = np.array([0.0, 2.0])
OUTSIDE = np.zeros(2)


def caught(x):
    try:
        return np.polymul(x, x)[-1]
    except Exception:
        return x[1]


def suppressed(x):
    y = x[1]
    with contextlib.suppress(Exception):
        y = np.polymul(x, x)[-1]
    return y


def replaced_by_another_error(x):
    try:
        OUTSIDE[0] = x[1]
    except Exception:
        raise RuntimeError("no room") from None
    return OUTSIDE[0]


def dropped_by_compiled_code(x):
    return optimize.leastsq(lambda t: t**3 - x[1], 1.0)[0][0]


def dropped_and_caught(x):
    try:
        return dropped_by_compiled_code(x)
    except Exception:
        return x[1]


def under_a_tape(f):
    with srcdiff.Tape() as tape:
        return srcdiff.trace(f)(tape.watch(POINT))


WAYS = {
    "reverse": lambda f: srcdiff.grad(f, engine="tape")(POINT),
    "forward": lambda f: srcdiff.tangent(f, engine="tape")(POINT, POINT),
    "from compiled code": lambda f: srcdiff.grad(lambda x: 2 * srcdiff.trace(f)(x))(POINT),
    "under a tape": under_a_tape,
}
CAUSES = {
    caught: "highest coefficient",
    suppressed: "highest coefficient",
    replaced_by_another_error: "would lose the derivative",
    dropped_by_compiled_code: "would lose the derivative",
    dropped_and_caught: "would lose the derivative",
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("f", CAUSES, ids=lambda f: f.__name__)
def test_it_is_not_swallowed(f, way):
    with pytest.raises(srcdiff.UnsupportedError, match=CAUSES[f]):
        WAYS[way](f)


def test_the_next_call_starts_afresh_and_catches_its_own_errors():
    def guarded(x):
        try:
            return np.linalg.inv(np.diag(x)).sum()
        except Exception:
            return x[1] ** 2

    with pytest.raises(srcdiff.UnsupportedError):
        WAYS["reverse"](caught)
    assert WAYS["reverse"](guarded).tolist() == [0.0, 4.0]


def test_a_librarys_own_error_does_not_hide_it_under_a_tape():
    refused = pytest.raises(srcdiff.UnsupportedError, match="would lose the derivative")
    with refused, srcdiff.Tape() as tape:
        sparse.csr_array(tape.watch(np.eye(2)))


@pytest.mark.parametrize(
    "solve",
    [
        lambda a: optimize.fminbound(lambda x: (x - a) ** 2, 0, 9, maxfun=2, disp=0),
        lambda a: optimize.golden(lambda x: (x - a) ** 2, brack=(0, 3, 9), maxiter=10),
    ],
    ids=["fminbound", "golden"],
)
def test_an_answer_that_a_callback_only_steers_is_no_constant(solve):
    with pytest.raises(srcdiff.SrcdiffError):
        srcdiff.grad(solve, engine="tape")(4.0)
    with pytest.raises(srcdiff.SrcdiffError):
        srcdiff.tangent(solve, engine="tape")(4.0, 1.0)


def test_such_an_answer_may_be_made_a_constant():
    def f(a):
        return a * srcdiff.stop_gradient(optimize.golden(lambda x: (x - a) ** 2, maxiter=8))

    assert srcdiff.grad(f, engine="tape")(4.0) == f(4.0) / 4
