"""Random programs against finite differences. `python -m fuzz` makes longer runs."""

from contextlib import suppress
from itertools import count, islice

import pytest
from fuzz import libraries
from fuzz.__main__ import shrunk, verdict
from fuzz.compare import CHECKS, Unusable, compare, points_of
from fuzz.programs import Program, numbered, programs, recursive, with_records
from hypothesis import HealthCheck, given, reject, settings

QUICK = ("reverse",)
#: A sparse Hessian takes seconds to compile, so it is left to the long runs.
USUAL = [check for check in CHECKS if check != "sparse"]


@pytest.mark.parametrize(
    "check", [c if c in QUICK else pytest.param(c, marks=pytest.mark.slow) for c in USUAL]
)
@settings(
    max_examples=12,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(program=programs())
def test_agrees_with_finite_differences(check: str, program: Program) -> None:
    try:
        with points_of(program) as points:
            compare(points, check)
    except Unusable:
        reject()


@pytest.mark.parametrize(
    "check",
    [
        c if c in QUICK else pytest.param(c, marks=pytest.mark.slow)
        for c in USUAL
        if c not in ("threads", "vmap")
    ],
)
@pytest.mark.parametrize("write", [recursive, with_records])
def test_recursion_and_lists_of_objects(check: str, write) -> None:
    usable = 0
    # The second order of a longer one takes minutes to compile, so it is left to the long runs.
    short = (each for each in map(write, count()) if len(each.text.splitlines()) <= 70)
    for program in islice(short, 6):
        with suppress(Unusable), points_of(program) as points:
            compare(points, check)
            usable += 1
    assert usable >= 4


def test_most_programs_are_usable(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(CHECKS, "nothing", lambda points: None)
    verdicts = [verdict(numbered(number), "nothing") for number in range(40)]
    assert verdicts.count("right") >= 32


def test_a_wrong_slope_is_found_and_shrunk() -> None:
    lines = [
        "def f(s0):",
        "    import srcdiff",
        "    s1 = np.sin(s0)",
        "    return s1 + srcdiff.stop_gradient(s0)",
    ]
    program = Program("\n".join(lines), ("s0",), (0,))
    assert verdict(program, "reverse") == "wrong slope"
    assert "s1" not in shrunk(program, "reverse", "wrong slope").text


@pytest.mark.parametrize("package", ["json", pytest.param("numpy", marks=pytest.mark.slow)])
def test_library_functions_lower_or_are_refused(package: str) -> None:
    found = [pair for path in libraries.files_of(package) for pair in libraries.outcomes(path)]
    assert sum(outcome == "lowered" for outcome, _ in found) > 20
    assert not [detail for outcome, detail in found if outcome == "FAULT"]
