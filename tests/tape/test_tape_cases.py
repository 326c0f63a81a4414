"""Every case in `tests/cases` on the tape alone, and as a taped call inside compiled code."""

from dataclasses import replace

import pytest

import srcdiff
from support import checks
from support.collect import all_cases

# The tape does not run a function again with care, so at a singular point it may give NaN.
# In forward mode it cannot go back to an `abs` either, when a later test takes a side.
CASES = [
    replace(case, may_be_nan=True, refusal=case.refusal or "must take the same side")
    if case.name.startswith("singular.")
    else case
    for case in all_cases()
]


def each_case(applies=bool):
    return pytest.mark.parametrize("case", list(filter(applies, CASES)), ids=lambda c: c.name)


def is_smooth(case):
    return case.smooth and case.expect is None


# Some cases compute NaN or infinity on purpose, and then select it away.
pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning", "ignore::srcdiff.TapeFallbackWarning"
)


@each_case()
def test_reverse(case):
    with checks.refusal_allowed(case):
        checks.reverse(case, engine="tape")


@pytest.mark.slow
@each_case()
def test_forward(case):
    with checks.refusal_allowed(case):
        checks.forward(case, engine="tape")


@pytest.mark.slow
@each_case(is_smooth)
def test_second_order(case):
    with checks.refusal_allowed(case):
        checks.second(case, engine="tape")


@pytest.mark.slow
@each_case()
def test_across_the_bridge(case):
    traced = replace(case, function=srcdiff.trace(case.function))
    with checks.refusal_allowed(case):
        checks.reverse(traced)
        checks.forward(traced)
