"""Every case in `tests/cases`, in each mode, against finite differences."""

import pytest

from support import checks
from support.case import Case
from support.collect import all_cases

CASES = all_cases()
TWICE_DIFFERENTIABLE = [case for case in CASES if case.smooth and case.expect is None]

every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
both_ways = pytest.mark.parametrize(
    "optimize", [True, pytest.param(False, marks=pytest.mark.slow)], ids=["optimized", "plain"]
)

# Some cases compute NaN or infinity on purpose, and then select it away.
pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning", "ignore::srcdiff.TapeFallbackWarning"
)


@every_case
def test_case_is_well_posed(case: Case) -> None:
    checks.well_posed(case)


@both_ways
@every_case
def test_reverse(case: Case, optimize: bool) -> None:
    with checks.refusal_allowed(case):
        checks.reverse(case, optimize=optimize)


@both_ways
@every_case
def test_forward(case: Case, optimize: bool) -> None:
    with checks.refusal_allowed(case):
        checks.forward(case, optimize=optimize)


@pytest.mark.slow
@pytest.mark.parametrize("case", TWICE_DIFFERENTIABLE, ids=lambda case: case.name)
def test_second_order(case: Case) -> None:
    with checks.refusal_allowed(case):
        checks.second(case)
