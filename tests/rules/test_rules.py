"""Every sample in `tests/samples` against finite differences, and that no rule lacks a sample."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pytest

import srcdiff
from srcdiff.rules.coverage import public_functions
from srcdiff.rules.registry import RULES, Mode
from support import rule_checks as checks
from support.rule_checks import Point
from support.samples import Sample, all_reasons, all_samples, definition, label

Condition = Callable[[Sample], object]
SAMPLES = all_samples()
SLOW = pytest.mark.slow
#: Each function's first sample is its most ordinary call.
FIRST = {sample.function: sample for sample in reversed(SAMPLES)}


def is_first(sample: Sample) -> bool:
    return FIRST[sample.function] is sample


def has_template(sample: Sample) -> bool:
    """A composite is ordinary code over other rules, so it needs fewer checks of its own."""
    RULES.load()
    return sample.function not in RULES.composites


def is_quick(sample: Sample, quick: Condition | None) -> bool:
    return bool(quick and is_first(sample) and quick(sample) and not sample.iterates)


def each_sample(*conditions: Condition, quick: Condition | None = None) -> pytest.MarkDecorator:
    """The samples that meet the conditions. Only first ones that are `quick` run by default.

    A solver's is only tried in the test that is quick for all the others.
    """
    chosen = [
        pytest.param(s, id=s.name, marks=() if is_quick(s, quick) else SLOW)
        for s in SAMPLES
        if all(condition(s) for condition in conditions) and (quick is bool or not s.iterates)
    ]
    return pytest.mark.parametrize("sample", chosen)


@each_sample(quick=bool)
def test_reverse(sample: Sample) -> None:
    checks.reverse(Point.of(sample))


@each_sample(quick=has_template)
def test_forward(sample: Sample) -> None:
    checks.forward(Point.of(sample))


@each_sample(has_template, lambda sample: sample.smooth)
def test_second_order(sample: Sample) -> None:
    checks.second_order(Point.of(sample))


@each_sample(is_first, lambda sample: sample.single)
def test_float32(sample: Sample) -> None:
    checks.both_modes(checks.in_single_precision(Point.of(sample)))


@each_sample(lambda sample: sample.complex)
def test_complex(sample: Sample) -> None:
    point = Point.of(sample)
    checks.both_modes(checks.made_complex(point, sample.wrt))
    if len(sample.wrt) > 1:
        checks.both_modes(checks.made_complex(point, sample.wrt[:1]))


@each_sample(has_template, lambda sample: len(sample.wrt) > 1)
def test_one_operand_at_a_time(sample: Sample) -> None:
    for position in sample.wrt:
        checks.both_modes(replace(Point.of(sample), wrt=(position,)))


@each_sample(has_template, lambda sample: sample.keywords)
def test_keywords_known_only_at_run_time(sample: Sample) -> None:
    checks.both_modes(Point.of(sample, literals=False))


@each_sample(is_first, has_template, lambda sample: isinstance(sample.arguments()[0], np.ndarray))
def test_ranks_known_only_at_run_time(sample: Sample) -> None:
    checks.both_modes(checks.with_unknown_ranks(Point.of(sample)))


def test_every_rule_has_a_sample() -> None:
    RULES.load()
    ruled = {
        function
        for mode in Mode
        for function in RULES.templates[mode]
        if (function, mode) not in RULES.user_defined
    }
    sampled = {definition(sample.function) for sample in SAMPLES}
    missing = [each for each in ruled | set(RULES.composites) if definition(each) not in sampled]
    assert not missing, f"no sample for {sorted(map(label, missing))}"


def without_a_rule() -> set[object]:
    """Only of the modules that are always covered, since other tests cover more."""
    modules = math, np, np.fft, np.linalg, np.random
    public = {function for module in modules for function in public_functions(module)}
    return public & {*srcdiff.UNIMPLEMENTED_ADJOINTS, *srcdiff.UNIMPLEMENTED_TANGENTS}


def test_every_function_without_a_rule_has_a_reason() -> None:
    missing = without_a_rule() - set(all_reasons())
    assert not missing, f"no rule and no reason for {sorted(map(label, missing))}"


def test_no_reason_is_out_of_date() -> None:
    RULES.load()
    stale = [
        function
        for function in all_reasons()
        if not (
            srcdiff.UNIMPLEMENTED_ADJOINTS.lacks_rule(function)
            or srcdiff.UNIMPLEMENTED_TANGENTS.lacks_rule(function)
        )
    ]
    assert not stale, f"these have rules: {sorted(map(label, stale))}"
