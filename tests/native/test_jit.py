"""Derivatives under `jit=True`, for the cases that Numba compiles undifferentiated."""

import pytest

from support import checks
from support.case import Case
from support.collect import all_cases
from support.jit import private_cache  # noqa: F401

#: The cases that are not marked slow.
QUICK = {
    "basics.arithmetic",
    "basics.module_constants",
    "control.if_elif_else",
    "control.while_with_data_dependent_trips",
    "control.range_with_steps",
    "mutation.element_assignment",
}

NATIVE = [case for case in all_cases() if case.native]

# Some cases compute NaN or infinity on purpose, and then select it away.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_listed_names_are_native_cases() -> None:
    assert not QUICK - {case.name for case in NATIVE}


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=() if case.name in QUICK else pytest.mark.slow) for case in NATIVE],
    ids=lambda case: case.name,
)
def test_gradient(case: Case) -> None:
    checks.reverse(case, jit=True)


@pytest.mark.slow
@pytest.mark.parametrize("case", NATIVE[::6], ids=lambda case: case.name)
def test_tangent(case: Case) -> None:
    checks.forward(case, jit=True)
