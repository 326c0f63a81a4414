"""Calls of published packages, unedited, against finite differences."""

import pkgutil
import warnings

import pytest

from packages import calls
from support import checks
from support.collect import cases_of

with warnings.catch_warnings(action="ignore"):
    CASES = cases_of(f"{calls.__name__}.{x.name}" for x in pkgutil.iter_modules(calls.__path__))

# What the packages warn of is not ours to mend.
pytestmark = [pytest.mark.packages, pytest.mark.filterwarnings("ignore")]
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


@every_case
def test_reverse(case):
    checks.reverse(case)


@every_case
def test_forward(case):
    # Each operation on a table takes half a second to compile, and both modes share its source.
    checks.forward(case, **({"engine": "tape"} if case.name.startswith("pandas_.") else {}))
