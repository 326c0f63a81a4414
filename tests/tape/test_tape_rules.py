"""Every sample in `tests/samples` on the tape, which runs the compiler's templates."""

from dataclasses import replace

import pytest

import srcdiff
from support import rule_checks as checks
from support.rule_checks import Point
from support.samples import all_samples

pytestmark = pytest.mark.slow

#: These store an active value in a sparse matrix that SciPy made, which only the compiler follows.
STORES = {f"scipy_sparse.{name}" for name in ("eye", "eye_array", "identity")}
SAMPLES = [each for each in all_samples() if not (each.name in STORES or each.iterates)]


def each_sample(applies=bool):
    return pytest.mark.parametrize("sample", list(filter(applies, SAMPLES)), ids=lambda s: s.name)


def taped(sample):
    return replace(Point.of(sample), engine="tape")


@each_sample()
def test_both_modes(sample):
    checks.both_modes(taped(sample))


@each_sample(lambda sample: sample.smooth)
def test_second_order(sample):
    checks.second_order(taped(sample))


@each_sample(lambda sample: sample.single)
def test_float32(sample):
    checks.both_modes(checks.in_single_precision(taped(sample)))


@each_sample(lambda sample: sample.complex)
def test_complex(sample):
    checks.both_modes(checks.made_complex(taped(sample), sample.wrt))
    if len(sample.wrt) > 1:
        checks.both_modes(checks.made_complex(taped(sample), sample.wrt[:1]))


@each_sample(lambda sample: len(sample.wrt) > 1)
def test_one_operand_at_a_time(sample):
    for position in sample.wrt:
        checks.both_modes(replace(taped(sample), wrt=(position,)))


@pytest.mark.parametrize("name", sorted(STORES))
def test_a_store_into_a_sparse_matrix_is_refused(name):
    (sample,) = (each for each in all_samples() if each.name == name)
    with pytest.raises(srcdiff.UnsupportedError):
        checks.reverse(taped(sample))
