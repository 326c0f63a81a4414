"""A library call that writes to an operand is followed or refused, however it is spelt."""

import numpy as np
import pytest
from scipy import linalg, ndimage, signal

import srcdiff
from support import rule_checks as checks
from support.rule_checks import Point
from support.samples import define

pytestmark = pytest.mark.filterwarnings(
    "ignore:the matrix subclass", "ignore:numpy.fix is deprecated"
)

POINT = np.array([0.61, 1.43, 1.07, 0.83, 1.77, 1.21])
SCOPE = {"linalg": linalg, "ndimage": ndimage, "signal": signal, "K": POINT[::-1] + 0.05}
#: What `y`, which is read, and `z`, which is written, start as.
OPERANDS = {
    "active": ("x * x", "2 / x"),
    "into_constant": ("x * x", "K * 1"),
    "from_constant": ("K * K", "2 / x"),
    "constant": ("K * K", "K * 1"),
}
FOLLOWED = [
    "z.clip(0.7, 1.5, out=z)",
    "y.clip(0.7, 1.5, z)",
    "np.ndarray.clip(y, 0.7, 1.5, out=z)",
    "np.clip(y, 0.7, 1.5, out=z, where=x > 1)",
    "y.compress([1, 0, 1, 1, 0, 0], None, z[:3])",
    "y.conj(z)",
    "np.fix(y, z)",
    "np.dot(y.reshape(2, 3), y[:3], z[:2])",
    "np.concatenate((y[3:], y[:3]), 0, z)",
    "np.add.accumulate(y, 0, None, z)",
    "y = np.modf(y, out=(z, None))[1]",
    "y = np.divmod(y, 0.3, out=(None, z))[0]",
    "np.copyto(src=y, dst=z)",
    "np.put(v=y[:2], ind=[0, 1], a=z)",
    "z[0] = np.nan; np.nan_to_num(z, False)",
    "z[0] = np.nan; np.nan_to_num(copy=False, x=z)",
    "z.__imul__(y)",
    "z.__setitem__(0, y.__getitem__(1))",
    "np.ndarray.__iadd__(z, y)",
    "np.random.default_rng(0).random(6, float, z)",
    "np.random.default_rng(0).shuffle(axis=0, x=z)",
]
#: These have no rule, or hide their writes.
ONLY_ON_CONSTANTS = [
    "ndimage.gaussian_filter(y, 1.0, output=z)",
    "ndimage.laplace(y, z)",
    "ndimage.maximum_filter(y, 3, output=z)",
    "signal.detrend(z, overwrite_data=True)",
    "linalg.blas.daxpy(y, z)",
    "np.asmatrix(z)[0, 1] = 2",
    "np.ma.array(z)[1] = 2",
    "z.data[1] = 2.0",
    "z.setfield(y[0], float)",
]
ENGINES = ["source", "tape"]


def around(statement, operands, engine):
    """The gradient needs both what `z` held before the statement and what it holds after."""
    lines = ["y, z = {}, {}".format(*OPERANDS[operands]), "before = z * x * y", statement]
    function = define(["x"], [*lines, "return before + z * x**2 + y * x**3"], dict(SCOPE))
    return Point(function, (POINT,), (0,), engine)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("statement", FOLLOWED)
def test_a_write_is_followed(statement, engine):
    for operands in OPERANDS:
        checks.both_modes(around(statement, operands, engine))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("statement", ONLY_ON_CONSTANTS)
def test_a_write_without_a_rule_may_change_only_constants(statement, engine):
    checks.both_modes(around(statement, "constant", engine))
    for operands in ("active", "from_constant"):
        with pytest.raises(srcdiff.SrcdiffError):
            checks.reverse(around(statement, operands, engine))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_permission_to_overwrite_spoils_no_saved_value(engine):
    def solved(x):
        b = SCOPE["K"] * 1
        return b * x + linalg.solve_triangular(np.eye(6) * 2, b, 0, False, False, True)

    checks.both_modes(Point(solved, (POINT,), (0,), engine))


@pytest.mark.skipif(
    not np.from_dlpack(POINT).flags.writeable, reason="this NumPy makes such views read-only"
)
def test_the_tape_follows_a_view_whose_base_is_no_array():
    checks.both_modes(around("np.from_dlpack(z)[1] = y[0]", "active", "tape"))
