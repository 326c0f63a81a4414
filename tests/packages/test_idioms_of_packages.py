"""What packages do around their arithmetic. These need none of them to be installed."""

import importlib
import warnings

import pytest

import srcdiff
from support import checks
from support.collect import cases_of

CASES = cases_of(["packages.idioms", "packages.protocols", "packages.more_of_scipy"])
# One case computes NaN on purpose, and then selects it away.
quiet = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::srcdiff.TapeFallbackWarning")
pytestmark = [pytest.mark.slow, quiet]
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


@every_case
@pytest.mark.parametrize("check", [checks.reverse, checks.forward])
def test_case(case, check):
    with checks.refusal_allowed(case):
        check(case)


@every_case
def test_tape(case):
    with checks.refusal_allowed(case):
        checks.reverse(case, engine="tape")


def test_of_many_correlations_only_the_one_that_runs_is_compiled(tmp_path, monkeypatch):
    terms = "".join(f"    y = y * x + {k} * x * x - x / 3 + 0.5 * y * x * x\n" for k in range(60))
    text = "".join(f"def region_{k}(x):\n    y = {k}.0\n{terms}    return y\n" for k in range(40))
    text += "def density(x):\n    if x < 1:\n        return 3 * x\n"
    text += "".join(f"    if x < {k + 2}:\n        return region_{k}(x)\n" for k in range(40))
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "steam_tables.py").write_text(text + "    return x\n")
    monkeypatch.syspath_prepend(folder)
    density = importlib.import_module("steam_tables").density
    with warnings.catch_warnings(action="error"):
        df = srcdiff.grad(lambda x: density(x) ** 2)
        assert df(0.5) == 9
    assert len(srcdiff.source(df, 0.5).splitlines()) < 2000
