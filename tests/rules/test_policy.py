"""Each treatment that a call can get, and what may be read or followed."""

import json
import math

import numpy as np
import pytest

import srcdiff
from srcdiff import d, nn
from srcdiff.composites.statistics import cov
from srcdiff.driver.pipeline import compile_version
from srcdiff.errors import SourceUnavailableError, UnsupportedError
from srcdiff.rules import policy
from srcdiff.rules.policy import Treatment
from srcdiff.rules.registry import RULES, Mode, using
from srcdiff.runtime import arrays


def plain(x):
    return x * x


async def unsupported(x):
    return await x


without_source = eval("lambda x: x")


@pytest.fixture(autouse=True)
def built_in_rules():
    RULES.load()


@pytest.mark.parametrize("mode", Mode)
@pytest.mark.parametrize(
    ("function", "treatment"),
    [
        (np.floor, Treatment.CONSTANT),
        (np.cov, Treatment.COMPOSITE),
        (np.sin, Treatment.TEMPLATE),
        (math.sin, Treatment.TEMPLATE),
        (plain, Treatment.REFUSE),
        (["unhashable"], Treatment.REFUSE),
    ],
)
def test_by_rule(function, treatment, mode):
    assert policy.by_rule(function, mode) is treatment


@pytest.mark.parametrize(
    ("function", "forward"),
    [(plain, Treatment.REFUSE), (np.cov, Treatment.COMPOSITE), (np.floor, Treatment.REFUSE)],
)
def test_a_users_template_comes_first_in_its_own_mode_and_registry(function, forward):
    rules, before = srcdiff.Registry(), policy.by_rule(function, Mode.REVERSE)

    @rules.adjoint(function)
    def adjoint(y, x):
        d[x] = d[y]

    with using(rules):
        assert policy.by_rule(function, Mode.REVERSE) is Treatment.TEMPLATE
        assert policy.by_rule(function, Mode.FORWARD) is forward
    assert policy.by_rule(function, Mode.REVERSE) is before


@pytest.mark.parametrize("may_tape", [True, False])
def test_by_source(may_tape):
    otherwise = Treatment.TAPE if may_tape else Treatment.REFUSE
    assert policy.by_source(plain, may_tape) == (Treatment.INLINE, None)
    learnt = UnsupportedError("An earlier attempt failed.")
    assert policy.by_source(plain, may_tape, learnt) == (otherwise, learnt)
    for function, cls in (without_source, SourceUnavailableError), (unsupported, UnsupportedError):
        treatment, error = policy.by_source(function, may_tape, learnt)
        assert treatment is otherwise and isinstance(error, cls) and error is not learnt


@pytest.mark.parametrize(
    ("function", "is_readable", "is_followed"),
    [
        pytest.param(plain, True, True, id="user"),
        pytest.param(json.dumps, False, False, id="library"),
        pytest.param(cov, True, True, id="definition"),
        pytest.param(arrays.unbroadcast, True, True, id="helper"),
        pytest.param(compile_version, False, False, id="machinery"),
        pytest.param(nn.relu, False, True, id="public"),
    ],
)
def test_whose_code_is_looked_into(function, is_readable, is_followed):
    assert policy.is_readable(function) == is_readable
    assert policy.is_followed(function.__module__) == is_followed
    assert policy.is_definition(function) == (function is cov)


def test_the_tape_follows_standard_modules_that_call_back():
    assert all(map(policy.is_followed, ["functools", "contextlib", "statistics"]))
