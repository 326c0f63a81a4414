"""Every composite against its library, on awkward variants of its samples.

A derivative's value must be the library's, and what the library rejects must be rejected. A refusal
will do for either. Where the library itself gives the value, the formula must still be the same
function, or else the right value would come with a wrong slope.
"""

import re
import zlib

import numpy as np
import pytest

import srcdiff
from srcdiff.rules.registry import RULES
from srcdiff.runtime import own_values
from srcdiff.runtime.numerics.matrices import cholesky_adjoint
from support.oddities import difference, outcome, variants
from support.samples import all_samples, definition, label

RULES_OF_STAND_INS = ("scipy_sparse.", "scipy_interpolate.")
EVERY_SAMPLE = all_samples()
RULES.load()
SAMPLES = [
    sample
    for sample in EVERY_SAMPLE
    if sample.function in RULES.composites or sample.name.startswith(RULES_OF_STAND_INS)
    if sample.function is not cholesky_adjoint  # It is no library's.
    if not sample.iterates
]
#: Patterns of a sample's name and a variant's label, for which the library is no yardstick.
UNSOUND = [
    # LAPACK's SVD may never return once an infinity or a NaN has got in.
    (r"multivariate_normal|fit\b|linalg\.cond|from_matrix", r"huge|inf|nan"),
    # SciPy's result stays scaled, as LAPACK scales such a matrix.
    (r"scipy_linalg\.eigvals\b", r"huge|tiny"),
    # SciPy repeats the flag `lower` for each matrix of a stack.
    (r"cho_factor", r"higher rank"),
    # The order of elimination decides which infinities turn into NaN.
    (r"spsolve_triangular", r"huge in all"),
    (r"spsolve|splu|factorized|sparse_solve", r"inf"),
    # Rounding makes all edges equal, which NumPy rejects only in one dimension.
    (r"histogram(2d|dd)", r"huge in all"),
    # SciPy takes the NaN of inf - inf for a sign of repeated knots, and raises.
    (r"interpolate\.BSpline-2", r"inf in all of operand 0"),
    # An integral that overflows is infinite, and SciPy's B-splines make it NaN.
    (r"make_interp_spline-2", r"huge in all of operand 1"),
    # Rounding decides whether a nearly singular covariance has a Cholesky factor.
    (r"gaussian_kde-2", r"large in first"),
    # SciPy reads outside the image.
    (r"ndimage\.(shift|zoom|rotate|affine|map_coord)", r"huge|inf|nan|empty"),
]


def variants_of(sample):
    found = variants(sample, np.random.default_rng(zlib.crc32(sample.name.encode())))
    unsound = [labels for names, labels in UNSOUND if re.search(names, sample.name)]
    return [each for each in found if not any(re.search(x, each.label) for x in unsound)]


def differences(chosen, engine="tape", only_finite=False):
    found, spelled = [], {}
    for variant in chosen:
        sample = variant.sample
        if id(sample) not in spelled:
            function = sample.spelled()
            spelled[id(sample)] = function, srcdiff.vjp(function, wrt=sample.wrt, engine=engine)
        function, derivative = spelled[id(sample)]
        got = outcome(derivative, variant.args)
        got = got if isinstance(got, Exception) else got[0]
        if variant.is_nonsense and isinstance(got, (TypeError, ValueError)):
            # It is no fault to reject what the library overlooks.
            continue
        if text := difference(got, outcome(function, variant.args), only_finite):
            found.append(f"{sample.name}, {variant.label}: {text}")
    return found


def a_few(sample, count):
    found = variants_of(sample)
    rng = np.random.default_rng(zlib.crc32(sample.name.encode()))
    return [found[i] for i in rng.permutation(len(found))[:count]]


def test_every_composite_has_a_sample():
    sampled = {definition(sample.function) for sample in EVERY_SAMPLE}
    missing = [each for each in RULES.composites if definition(each) not in sampled]
    assert not missing, f"no sample for {sorted(map(label, missing))}"


@pytest.mark.parametrize("family", sorted({sample.name.split(".")[0] for sample in SAMPLES}))
def test_a_few_variants_of_each_composite(family):
    firsts = {s.function: s for s in reversed(SAMPLES) if s.name.startswith(f"{family}.")}
    assert not differences([each for sample in firsts.values() for each in a_few(sample, 2)])


each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)


@pytest.mark.slow
@each_sample
def test_every_variant(sample):
    assert not differences(variants_of(sample))


@pytest.mark.slow
@each_sample
def test_compiled(sample):
    """Other numbers need no other version, so of the rest only a few are tried."""
    of_values = [each for each in variants_of(sample) if " in " in each.label]
    assert not differences([*of_values, *a_few(sample, 2)], "source")


@pytest.mark.slow
@each_sample
def test_the_formula_is_the_librarys_function(sample, monkeypatch):
    monkeypatch.setattr(own_values, "tied", lambda value, formula: formula)
    assert not differences([each for each in variants_of(sample) if each.is_tame], only_finite=True)
