"""Programs with solvers inside, against finite differences, in every way to differentiate."""

import numpy as np
import pytest
from solver_programs import PROGRAMS

import srcdiff
from support.exports import exported

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::srcdiff.JitFallbackWarning")]
NAMES = list(PROGRAMS)


def slope_of(function, point, along, step=1e-3):
    ahead, behind, far_ahead, far_behind = (
        function(point + k * step * along) for k in (1, -1, 2, -2)
    )
    return (8 * (ahead - behind) - (far_ahead - far_behind)) / (12 * step)


def program(name):
    function, point = PROGRAMS[name]
    return function, point, np.cos(1.0 + np.arange(len(point))) * np.minimum(np.abs(point), 1)


def check(got, function, point, along):
    np.testing.assert_allclose(got, slope_of(function, point, along), rtol=2e-4, atol=2e-5)


@pytest.mark.parametrize("name", NAMES)
def test_reverse(name):
    f, x, v = program(name)
    check(srcdiff.grad(f, engine="source")(x) @ v, f, x, v)


@pytest.mark.parametrize("name", NAMES)
def test_forward(name):
    f, x, v = program(name)
    check(srcdiff.tangent(f, engine="source")(x, v), f, x, v)


@pytest.mark.parametrize("name", NAMES)
def test_tape(name):
    f, x, v = program(name)
    check(srcdiff.grad(f, engine="tape")(x) @ v, f, x, v)


@pytest.mark.parametrize("name", NAMES)
def test_second_order(name):
    f, x, v = program(name)
    check(srcdiff.hvp(f, engine="source")(x, v), srcdiff.grad(f), x, v)


@pytest.mark.parametrize("name", NAMES)
def test_export(name):
    f, x, v = program(name)
    check(exported(srcdiff.grad(f), x)(x) @ v, f, x, v)
