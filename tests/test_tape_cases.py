"""Every case in `tests/cases` on the tape alone, and as a taped call inside compiled code."""

from dataclasses import replace

import pytest

import srcdiff
from support import checks
from support.collect import all_cases

CASES = all_cases()


def each_case(applies=bool):
    return pytest.mark.parametrize("case", list(filter(applies, CASES)), ids=lambda c: c.name)


def is_smooth(case):
    return case.smooth and case.expect is None


# Some cases compute NaN or infinity on purpose, and then select it away.
pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning", "ignore::srcdiff.TapeFallbackWarning"
)


def allowing_refusal(case):
    return checks.refusal_allowed(replace(case, opaque=False))


@each_case()
def test_reverse(case):
    with allowing_refusal(case):
        checks.reverse(case, engine="tape")


@pytest.mark.slow
@each_case()
def test_forward(case):
    with allowing_refusal(case):
        checks.forward(case, engine="tape")


@pytest.mark.slow
@each_case(is_smooth)
def test_second_order(case):
    with allowing_refusal(case):
        checks.second(case, engine="tape")


@pytest.mark.slow
@each_case()
def test_across_the_bridge(case):
    traced = replace(case, function=srcdiff.trace(case.function))
    with allowing_refusal(case):
        checks.reverse(traced)
        checks.forward(traced)


@pytest.mark.slow
@each_case(lambda case: case.opaque)
def test_the_fallback(case):
    checks.forward(case, engine="auto")
    checks.second(case, engine="auto")
