"""Templates that keep a stack, and functions that a template cannot describe."""

import numpy as np
import pytest

import srcdiff
from srcdiff import Stack, d, pop, push


def orbit(x, steps):
    for _ in range(steps):
        x = np.sin(x)
    return x


def with_functions(y, x, steps):
    stack, state = Stack(), x
    for _ in range(steps):
        push(stack, state)
        state = np.sin(state)
    slope = d[y]
    for _ in range(steps):
        slope = slope * np.cos(pop(stack))
    d[x] = slope


def with_methods(y, x, steps):
    stack, state = Stack(), x
    for _ in range(steps):
        stack.push(state)
        state = np.sin(state)
    slope = d[y]
    while stack:
        slope = slope * np.cos(stack.pop())
    d[x] = slope


@pytest.mark.parametrize("engine", ["source", "tape"])
@pytest.mark.parametrize("template", [with_functions, with_methods])
def test_a_template_with_a_stack_has_first_and_second_derivatives(template, engine):
    def loss(x, steps):
        return orbit(x, steps) ** 2

    rules = srcdiff.Registry()
    rules.adjoint(orbit)(template)
    got, want = srcdiff.grad(loss, rules=rules, engine=engine), srcdiff.grad(loss)
    assert got(0.5, 3) == pytest.approx(want(0.5, 3), rel=1e-14)
    second = srcdiff.grad(got, rules=rules, engine=engine)
    assert second(0.5, 3) == pytest.approx(srcdiff.grad(want)(0.5, 3), rel=1e-13)


def doubled_sum(a):
    a *= 2
    return np.sum(a)


def reads_what_was_written(x):
    a = x + 1
    return doubled_sum(a) + np.sum(a)


@pytest.mark.parametrize("engine", ["auto", "source", "tape"])
def test_a_function_that_writes_to_its_argument_is_refused(engine):
    rules = srcdiff.Registry()

    @rules.adjoint(doubled_sum)
    def doubled_sum_adjoint(y, a):
        d[a] = np.full(a.shape, 2 * d[y])

    with pytest.raises(srcdiff.UnsupportedError, match="writes to an argument"):
        srcdiff.grad(reads_what_was_written, rules=rules, engine=engine)(np.ones(2))


def tripled(x, log, scratch):
    log.append(2.0)
    scratch += 1
    return 3 * x


@srcdiff.adjoint(tripled)
def tripled_adjoint(y, x, log, scratch):
    d[x] = 3 * d[y]


def test_function_with_a_rule_changes_its_constant_arguments():
    def f(x):
        log, scratch = [1.0], np.ones(1)
        before = np.sum(scratch * x)
        return before + tripled(x, log, scratch) * log[-1] * scratch[0]

    assert srcdiff.value_and_grad(f, engine="source")(2.0) == (26, 13)


def popped(items):
    return items.pop()


@srcdiff.adjoint(popped)
def popped_adjoint(y, items):
    d[items] = [0.0, d[y]]


@srcdiff.non_differentiable
def clamp(array):
    array[0] = 0.5


def clamped(x):
    array = np.full(2, x)
    clamp(array)
    return array.sum()


@pytest.mark.parametrize("f", [clamped, lambda x: popped([x, x * x])])
def test_function_with_a_rule_may_not_change_an_active_argument(f):
    with pytest.raises(srcdiff.UnsupportedError, match="writes to an argument"):
        srcdiff.grad(f, engine="source")(2.0)
