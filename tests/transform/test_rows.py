"""Objects and the items of containers are held as rows, so that their derivatives are lists."""

import numpy as np
import pytest

import srcdiff
from support import checks, records
from support.exports import exported
from support.oracle import leaves
from support.records import IN_COLUMNS, IN_HEAP, IN_KERNEL, MANY, Body, Disc, Link, Plot, Tree

EVERY = IN_KERNEL + IN_COLUMNS + IN_HEAP


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def arguments(case):
    return case.inputs[0](np.random.default_rng(0))


@over(EVERY)
def test_both_modes_stay_typed(case):
    checks.reverse(case)
    checks.forward(case)
    text = srcdiff.source(srcdiff.grad(case.function), *arguments(case))
    assert "bind(" not in text
    assert ("Heap" in text) == (case in IN_HEAP)


@pytest.mark.slow
@over(EVERY)
def test_second_order(case):
    checks.second(case)


@pytest.mark.slow
@over(EVERY)
def test_exported_and_as_a_pullback_that_runs_twice(case):
    args, gradient = arguments(case), srcdiff.grad(case.function)
    want, pullback = gradient(*args), srcdiff.vjp(case.function)(*args)[1]
    for got in (exported(gradient, *args)(*args), pullback(1.0), pullback(1.0)):
        for _, left, right in leaves(args[0], got, want):
            np.testing.assert_allclose(left, right, rtol=1e-12)


@pytest.mark.slow
@over(IN_KERNEL)
def test_under_jit_no_loop_is_left_to_python(case):
    pytest.importorskip("numba")
    checks.reverse(case, jit=True)
    checks.forward(case, jit=True)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::srcdiff.JitFallbackWarning")
@over(IN_COLUMNS + IN_HEAP)
def test_under_jit_with_python_around(case):
    pytest.importorskip("numba")
    checks.reverse(case, jit=True)


def total_mass(system):
    return sum(body.mass**2 for body in system)


def test_an_object_that_is_listed_twice_has_one_gradient():
    system = records.bodies(np.random.default_rng(0))
    system[3] = system[0]
    gradient = srcdiff.grad(total_mass)(system)
    assert gradient[3] is gradient[0]
    assert gradient[0].mass == pytest.approx(4 * system[0].mass)
    assert (gradient[1].name, gradient[1].charge) == (None, None)
    assert gradient[1].position.tolist() == [0.0, 0.0]


def test_a_tuple_that_is_listed_twice_has_a_gradient_in_each_place():
    def f(rows):
        return sum(k * a * b for k, (a, b) in enumerate(rows))

    assert srcdiff.grad(f)([(2.0, 3.0)] * MANY)[:3] == [(0.0, 0.0), (3.0, 2.0), (6.0, 4.0)]


def test_a_list_that_is_also_a_constant_gets_the_partial_derivative():
    def f(x, y):
        return sum(value**2 for value in x + y)

    x = [float(k) for k in range(MANY)]
    assert srcdiff.grad(f)(x, x) == [2 * value for value in x]
    assert srcdiff.tangent(f)(x, x, [1.0] * MANY) == 2 * sum(x)


def test_a_cycle_keeps_its_meaning():
    def f(start, steps):
        total, link = 0.0, start
        for _ in range(steps):
            total, link = total + link.value**2, link.rest
        return total

    first = Link(2.0, None)
    first.rest = Link(3.0, first)
    gradient = srcdiff.grad(f)(first, 5)
    assert (gradient.value, gradient.rest.value) == (12.0, 12.0)
    assert gradient.rest.rest is gradient


def test_the_callers_objects_are_not_updated():
    system = records.bodies(np.random.default_rng(0))
    before = [body.mass for body in system]
    srcdiff.grad(records.masses_are_updated)(system)
    assert [body.mass for body in system] == before


def test_a_field_that_some_objects_lack_raises_as_in_python():
    def f(things):
        return sum(thing.radius for thing in things)

    def made(x):
        things = []
        for value in x:
            things.append(thing := Plot(value))
            if value > 1:
                thing.radius = value
        return f(things)

    things = [Disc(1.0) for _ in range(MANY)]
    del things[5].radius
    for function, argument in ((f, things), (made, np.array([2.0, 0.5]))):
        with pytest.raises(AttributeError, match="radius"):
            srcdiff.grad(function)(argument)


def test_an_attribute_of_none_raises_as_in_python():
    def f(x, count):
        head = None
        for value in x:
            head = Link(value, head)
        for _ in range(count):
            head = head.rest
        return head.value

    assert srcdiff.grad(f)(np.ones(3), 2).tolist() == [1.0, 0.0, 0.0]
    with pytest.raises(AttributeError, match="NoneType"):
        srcdiff.grad(f)(np.ones(3), 3)


def test_one_version_serves_lists_of_any_length_and_notices_another_kind(capsys):
    gradient, rng = srcdiff.grad(total_mass, verbose=True), np.random.default_rng(0)
    for count in (MANY, 3 * MANY):
        assert len(gradient(records.bodies(rng, count))) == count
    assert capsys.readouterr().out.count("def grad_") == 1
    system = [*records.bodies(rng), Body(np.float32(2), None), Body(3, None)]
    *_, single, whole = gradient(system)
    assert (type(single.mass), single.mass, whole.mass) == (np.float32, 4.0, None)


def test_a_deep_tree_needs_no_deep_recursion_to_build_its_gradient():
    root = None
    for _ in range(3000):
        root = Tree(1.0, [root] if root else [])

    def f(node):
        total = node.length
        while node.children:
            node = node.children[0]
            total += node.length
        return total

    gradient = srcdiff.grad(f)(root)
    for _ in range(2999):
        (gradient,) = gradient.children
    assert gradient.length == 1.0
