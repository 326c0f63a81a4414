"""Blocks that run in the backward pass."""

import numpy as np
import pytest

import srcdiff
from srcdiff import differentiable, grad, insert_grad_of

X = np.array([0.5, -1.0, 2.0])
LIMIT = 1.5


@differentiable
def clipped(x):
    y = x * x
    with insert_grad_of(y) as dy:
        dy = np.clip(dy, -LIMIT, LIMIT)
    return np.sum(y * y)


def clipped_gradient(x):
    return 2 * x * np.clip(2 * x * x, -LIMIT, LIMIT)


@pytest.mark.parametrize("optimize", [True, False])
def test_rebinding_changes_the_gradient(optimize):
    np.testing.assert_allclose(grad(clipped, optimize=optimize)(X), clipped_gradient(X))


def test_runs_backwards_once_a_trip_and_sees_that_trips_variables(capsys):
    @differentiable
    def f(x, seen):
        for step in range(3):
            x = x * 2
            with srcdiff.insert_grad_of(x) as dx:
                print(f"step {step}: x={x}, dx={dx}")
        print("forward done")
        return x

    assert f(1.0, []) == 8.0
    assert capsys.readouterr().out == "forward done\n"
    assert grad(f)(1.0, []) == 8.0
    assert capsys.readouterr().out.splitlines() == [
        "forward done",
        "step 2: x=8.0, dx=1.0",
        "step 1: x=4.0, dx=2.0",
        "step 0: x=2.0, dx=4.0",
    ]


def test_appends_to_a_closures_list_copies_that_stay_as_they_were():
    seen = []

    def f(x):
        y = x.copy()
        for i in range(2):
            with insert_grad_of(y) as dy:
                seen.append((dy, y[i]))
            y[i] = y[i] * 3
        return np.sum(y)

    np.testing.assert_array_equal(grad(f)(X), [3, 3, 1])
    assert [(dy.tolist(), item) for dy, item in seen] == [([1, 3, 1], -1.0), ([3, 3, 1], 0.5)]


def test_only_later_uses_of_the_variable_count():
    def f(x):
        before = x
        total = x * 5
        with insert_grad_of(x) as dx:
            dx *= 100
        return total + before * 2 + x * 3

    assert grad(f)(1.0) == 5 + 2 + 300


def test_an_array_stays_one_with_its_other_names():
    def f(x):
        y = x * 1.0
        first = y[:1]
        with insert_grad_of(y) as dy:
            dy[1] = 7.0
        y[0] *= 4
        return first[0] + y[2]

    np.testing.assert_array_equal(grad(f)(X), [4, 7, 1])


def test_in_a_helper_each_call_has_its_own_adjoint():
    def squash(w):
        with insert_grad_of(w) as dw:
            dw = np.sign(dw)
        return w

    def f(w):
        total = 0.0
        for k in range(1, 5):
            total += k * np.sum(squash(w))
        return total

    np.testing.assert_array_equal(grad(f)(X), [4, 4, 4])


def test_several_variables_in_one_block():
    def f(a, b):
        with insert_grad_of(a) as da, insert_grad_of(b) as db:
            size = np.hypot(da, db[0])
            da, db = da / size, db / size
        return 3 * a + 4 * b[0]

    da, db = grad(f, wrt=(0, 1))(1.0, X.astype(np.float32))
    assert da == pytest.approx(0.6)
    np.testing.assert_allclose(db, np.float32([0.8, 0, 0]), strict=True)


def test_nested_parameters():
    def f(p):
        with insert_grad_of(p) as dp:
            assert dp["name"] is None
            dp = srcdiff.tree_map(lambda g: np.clip(g, -1, 1), dp)
        total = 0.0
        for i in range(3):
            total += p["layers"][0][i] * X[i]
        return total + 5 * p["gain"]

    gradient = grad(f)({"layers": [X], "gain": 1.0, "name": "a"})
    assert (gradient["layers"][0].tolist(), gradient["gain"]) == ([0.5, -1, 1], 1.0)


def test_inside_a_try_with_a_local_list(capsys):
    def f(x):
        seen = []
        try:
            with insert_grad_of(x) as dx:
                seen.append(dx)
                print(f"{dx=:.2f}", [each * x for each in seen])
            return np.log(x)
        except ValueError:
            return 0.0

    assert grad(f)(2.0) == 0.5
    assert capsys.readouterr().out == "dx=0.50 [1.0]\n"


def test_errors_name_the_decorated_function():
    @differentiable
    def f(x):
        with insert_grad_of(x):
            pass
        return x * x

    for x, line in ((X, "return x \\* x"), ("text", "@differentiable")):
        with pytest.raises(srcdiff.ArgumentError, match=f"`f`\n +{line}"):
            grad(f)(x)


def test_a_value_that_the_result_ignores_can_be_given_an_adjoint():
    def f(x):
        y = 2 * x
        with insert_grad_of(y) as dy:
            assert not dy.any()
            dy = 1.0
        return np.sum(x)

    np.testing.assert_array_equal(grad(f)(X), [3, 3, 3])


def test_in_a_branch_and_through_recursion():
    def f(x, n):
        if n == 1:
            with insert_grad_of(x) as dx:
                dx = -dx
        return f(x * 2, n - 1) if n else x

    assert grad(f)(1.0, 3) == -8.0


def test_a_pullback_runs_it_on_every_call():
    _, pullback = srcdiff.vjp(clipped)(X)
    for _ in range(2):
        np.testing.assert_allclose(pullback(1.0), clipped_gradient(X))


def test_forward_mode_skips_it_and_jacobian_does_not():
    assert srcdiff.tangent(clipped)(X, np.ones(3)) == pytest.approx(np.sum(4 * X**3))
    np.testing.assert_allclose(srcdiff.jacobian(clipped)(X), clipped_gradient(X))


def test_a_higher_order_differentiates_the_block():
    expected = np.where(2 * X * X < LIMIT, 12 * X * X, 2 * LIMIT)
    np.testing.assert_allclose(srcdiff.hvp(clipped)(X, np.ones(3)), expected)


def test_export_holds_the_block():
    module = {}
    exec(srcdiff.export(grad(clipped), X), module)
    np.testing.assert_allclose(module["grad_clipped"](X), clipped_gradient(X))


def test_differentiable_keeps_methods_closures_and_defaults():
    seen = []

    class Base:
        def loss(self, x):
            return x * x

    class Model(Base):
        __gain = 2.0

        @differentiable
        def loss(self, x, *, shift=1.0):
            """The loss."""
            with insert_grad_of(x) as dx:
                seen.append(dx)
            return self.__gain * super().loss(x) + shift

    assert (Model().loss(3.0), seen, Model.loss.__doc__) == (19.0, [], "The loss.")
    assert (grad(Model().loss)(3.0), seen) == (12.0, [12.0])


def test_without_the_decorator_a_plain_call_runs_it_on_zeros():
    with insert_grad_of(X) as dx:
        np.testing.assert_array_equal(dx, np.zeros(3))


def wrong_shape(x):
    with insert_grad_of(x) as dx:
        dx = dx[:2]
    return np.sum(x)


def returns_early(x):
    with insert_grad_of(x):
        return 0.0
    return np.sum(x)


def takes_an_expression(x):
    with insert_grad_of(x[0]):
        pass
    return np.sum(x)


def has_no_fixed_layout(x):
    parts = [x[i] for i in range(len(x))]
    with insert_grad_of(parts):
        pass
    return sum(parts)


def shares_its_with(x):
    with np.errstate(all="ignore"), insert_grad_of(x):
        pass
    return np.sum(x)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (wrong_shape, r"new adjoint has shape \(2,\)"),
        (returns_early, "cannot return"),
        (takes_an_expression, "needs a local variable"),
        (has_no_fixed_layout, "no fixed layout"),
        (shares_its_with, "another kind of context manager"),
    ],
)
def test_misuse_names_the_function(f, message):
    with pytest.raises(srcdiff.SrcdiffError, match=f"(?s)`{f.__name__}`.*{message}"):
        grad(f, engine="source")(X)


def test_the_tape_refuses_it_rather_than_skip_it():
    with pytest.raises(srcdiff.UnsupportedError, match="The tape cannot run"):
        grad(clipped, engine="tape")(X)


def test_differentiable_refuses_what_is_already_decorated():
    with pytest.raises(srcdiff.ArgumentError, match="directly above"):
        differentiable(clipped)
