"""`activate` gives a core the marks and roles that the specialiser would have given it."""

import math
import operator

import numpy as np
import pytest

import srcdiff
from srcdiff.analysis.activity import activate, find_active
from srcdiff.ir import walk
from srcdiff.ir.dump import dump
from srcdiff.rules.registry import Mode
from support.core import Core

FUNCTIONS = []
ARGS = np.array([0.5, 1.5, 2.5]), np.array([1.0, 2.0, 3.0]), 2


def compared(function):
    FUNCTIONS.append(function)
    return function


@compared
def formula(x, c, n):
    return np.sum(np.sin(x) * np.cos(c)) + math.exp(c[0]) * n


@compared
def two_results(x, c, n):
    values, vectors = np.linalg.eigh(np.outer(x, c))
    return values[0] * vectors[0, 0]


@compared
def one_side_of_a_branch(x, c, n):
    y = x[0] if n > 1 else c[0]
    return y * c[1]


@compared
def only_the_condition(x, c, n):
    y = c[0] if x[0] > 1 else c[1]
    return np.where(x > 1, y, c)


@compared
def later_trips_of_a_loop(x, c, n):
    a, b, other = c[0], c[1], c[2]
    for i in range(n):
        a, b, other = np.sin(b), x[i], np.cos(other)
    return a * other


@compared
def while_loop(x, c, n):
    y = c[0]
    while y < 10:
        y = y + x[1]
    return y


@compared
def loop_over_entries(x, c, n):
    total = 0.0
    for entry in x:
        total += entry
    return total


@compared
def store(x, c, n):
    y, other = np.zeros(3), np.zeros(3)
    y[0] = x[0]
    other[0] = c[0]
    return y @ other


@compared
def constant_stored_in_an_active_array(x, c, n):
    y = x * 2
    y[0] = c[0]
    return y


@compared
def store_through_a_view(x, c, n):
    y = np.zeros(3)
    view = y[1:]
    view += x[1:]
    return np.sum(y)


@compared
def store_that_a_later_trip_reads(x, c, n):
    y, total = np.zeros(3), 0.0
    for i in range(n):
        total = total + y[0]
        y[0] = x[i]
    return total


@compared
def store_in_an_array_that_was_computed(x, c, n):
    y = np.sin(c)
    y[0] = x[0]
    return y


@compared
def scattered_sum(x, c, n):
    y = np.zeros(3)
    np.add.at(y, np.argsort(c), x)
    return y


@compared
def integers(x, c, n):
    return c[np.argmax(x)] * len(x) * int(x[0]) * (x[1] > 0)


@compared
def store_in_an_array_of_integers(x, c, n):
    counts = np.zeros(3, int)
    counts[0] = x[0]
    return counts * c


@compared
def constant_functions(x, c, n):
    return np.floor(x) * c + np.zeros_like(x)


@compared
def parameter_without_a_derivative(x, c, n):
    return np.copysign(c, x)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_marks_and_roles_are_those_of_the_specialiser(function):
    core = Core(function, ARGS)
    assert "*" not in dump(core.block)
    activate(core.block, core.params[:1], Mode.REVERSE)
    assert dump(core.block) == dump(Core(function, ARGS, wrt=(0,)).block)


def test_stop_gradient_passes_nothing_on():
    def f(x):
        return np.sin(srcdiff.stop_gradient(x)) + x

    core = Core(f, ARGS[:1])
    activate(core.block, core.params, Mode.REVERSE)
    # The specialiser copies an active operand, so only the spelling differs.
    expected = dump(Core(f, ARGS[:1], wrt=(0,)).block)
    assert dump(core.block) == expected.replace("constant_copy(x)  # stateful", "stop_gradient(x)")


@pytest.mark.parametrize("write", [operator.imul, np.copyto])
def test_any_other_write_of_an_active_value_is_refused(write):
    def f(x):
        y = np.ones(3)
        write(y, x)
        return y

    core = Core(f, ARGS[:1])
    with pytest.raises(srcdiff.ReverseNotImplementedError, match="has no template"):
        activate(core.block, core.params, Mode.REVERSE)


def test_finding_marks_nothing():
    core = Core(formula, ARGS)
    before = dump(core.block)
    found = find_active(core.block, core.params[:1], Mode.REVERSE)
    assert core.block.yields[0] in found and core.params[1] not in found
    assert dump(core.block) == before


def test_an_operation_without_a_template_gets_a_refusal():
    def f(x):
        return np.sin(np.average(x))

    core = Core(f, (np.array([0.5]),))
    activate(core.block, core.params, Mode.REVERSE)
    without, with_template = walk.operations(core.block.body)
    assert isinstance(without.refusal, srcdiff.ReverseNotImplementedError)
    assert with_template.refusal is None
