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
