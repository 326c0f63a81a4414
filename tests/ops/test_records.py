"""How records are declared, and that one record is all that a new view needs."""

import operator

import numpy as np
import pytest

import srcdiff
from srcdiff import d
from srcdiff.analysis.homes import Home, Homes
from srcdiff.ir import walk
from srcdiff.ops import records
from srcdiff.ops.records import UNDECLARED, declare, having, record_of, spellings
from srcdiff.rules.registry import using
from support import checks
from support.case import Case
from support.core import Core


@pytest.fixture
def new(monkeypatch):
    """A function that has no record. Whatever the test declares for it is then forgotten."""
    monkeypatch.setattr(records, "_records", dict(records._records))
    return lambda a: a


def test_what_has_no_record_gets_the_defaults(new):
    assert record_of(new) is record_of([]) is UNDECLARED
    assert not vars(UNDECLARED)


def test_declarations_add_up_and_may_repeat(new):
    declare(new, view="always")
    declare(new, view="always", shape="same")
    assert vars(record_of(new)) == {"view": "always", "shape": "same"}
    assert having("shape")[new] == "same" and new not in having("order")


@pytest.mark.parametrize(
    ("fact", "first", "second"),
    [("view", "always", "by layout"), ("is_pure", True, False), ("shape", 0, 1)],
)
def test_a_conflicting_declaration_fails(new, fact, first, second):
    declare(new, **{fact: first})
    with pytest.raises(AssertionError, match=fact):
        declare(new, **{fact: second})
    assert getattr(record_of(new), fact) == first


def test_a_misspelt_fact_fails(new):
    with pytest.raises(AttributeError):
        declare(new, veiw="always")


def test_spellings():
    assert set(spellings(operator.mul)) == {operator.mul, np.multiply}


def test_a_new_view_needs_only_its_record_and_templates(new):
    def backwards(a):
        return a[::-1]

    # Only a library's functions, and srcdiff's own, are trusted to be pure.
    backwards.__module__ = "numpy"
    declare(backwards, is_pure=True, view="always", shape="same")
    rules = srcdiff.Registry()

    @rules.adjoint(backwards)
    def adjoint(y, a):
        d[a] = backwards(d[y])

    @rules.tangent_(backwards)
    def tangent(y, a):
        d[y] = backwards(d[a])

    def f(x):
        y = np.sin(x)
        view = backwards(y)
        view[0] = x[0] * y[1]
        y[0] = y[0] * x[2]
        return np.sum(y * y * x) + view[2]

    case = Case("view", f, (lambda rng: (rng.normal(size=3),),))
    checks.reverse(case, rules=rules)
    checks.forward(case, rules=rules)
    with using(rules):
        block = Core(f, (np.ones(3),), wrt=(0,)).block
    (view,) = (op.result for op in walk.operations(block.body) if op.function is backwards)
    assert Homes(block).of(view) is Home.MIRROR
