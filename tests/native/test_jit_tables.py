"""`np.interp`, in kernels and on tables that are not sorted."""

import numpy as np
import pytest

import srcdiff
from support.exports import exported
from support.jit import assert_agrees

TANGLED = np.array([0.0, 2, 1, 3, -1, 5, 4])
#: Only its last knots are out of order.
FRAYED = np.array([0.0, 1, 2, 3, 6, 5, 7])


def looked_up(x, knots):
    return np.sum(np.interp(x, knots, knots**2 + np.arange(len(knots))))


WAYS = {
    "reverse": srcdiff.grad(looked_up),
    "forward": lambda x, knots: srcdiff.tangent(looked_up)(x, knots, 1.0),
    "tape": srcdiff.grad(looked_up, engine="tape"),
    "jit": srcdiff.grad(looked_up, jit=True),
    "vmap": lambda x, knots: srcdiff.vmap(srcdiff.grad(looked_up), (0, None))(np.r_[x], knots)[0],
    "export": lambda *args: exported(srcdiff.grad(looked_up), 0.5, np.arange(7.0))(*args),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_table_is_refused_only_where_it_is_out_of_order(way):
    assert WAYS[way](1.4, FRAYED) == 4.0
    for x, knots in ((1.4, TANGLED), (5.5, FRAYED), (1.4, -np.arange(-3.0, 4))):
        with pytest.raises(Exception, match="`xp` that does not increase"):
            WAYS[way](x, knots)


def sampled(scale, x, knots, values):
    ends = np.interp(x, knots, values, -1, scale)
    return scale, (np.interp(x, knots, values), ends, np.interp(x[0, 0], knots, values, right=2))


@pytest.mark.parametrize(
    ("knots", "values"),
    [
        ([1.0], [3.0]),
        ([0, 1, 4], [2, 3, 1]),
        ([0.0, 1, 1, 2], [0.0, 1, 5, 2]),
        ([0.0, 1, 2, 3], [np.inf, np.inf, 1, -np.inf]),
        ([-np.inf, 0, 2, np.inf], [1.0, 2, np.nan, 3]),
        (np.linspace(0, 3, 40), np.cos(np.arange(40))),
        (TANGLED, np.arange(7.0)),
    ],
)
def test_values_are_those_of_numpy(knots, values):
    args = 0.5, np.r_[np.arange(-1, 5, 0.5), np.nan, np.inf, -np.inf, 1.1].reshape(4, 4)
    args = *args, np.array(knots), np.array(values)
    _, found = srcdiff.grad(sampled, has_aux=True, jit=True)(*args)
    for pair in zip(found, sampled(*args)[1], strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-15)


def forced(levels, rate):
    times, y = np.linspace(0, 2, len(levels)), 0.1
    for step in range(30):
        y += 0.1 * (np.interp(y + 0.05 * step, times, levels) - rate * y)
    return y


def test_look_ups_in_a_loop_stay_in_the_kernel():
    args = np.cos(np.arange(9.0)), 0.3
    assert_agrees(forced, args, wrt=(0, 1))
    text = srcdiff.source(srcdiff.grad(forced, (0, 1), jit=True), *args)
    in_loops = "".join(line for line in text.splitlines() if line.startswith(" " * 8))
    assert "is_out_of_order" in text
    assert "is_out_of_order" not in in_loops
    assert "in_python" not in in_loops
