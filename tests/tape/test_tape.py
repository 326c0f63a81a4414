"""`Tape` and `ForwardAccumulator`, used directly."""

import copy
import gc
import math
import pickle
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

import srcdiff
from srcdiff import ForwardAccumulator, Registry, SrcdiffError, Tape, d

X = np.array([0.5, 1.0, 2.0])


@dataclass
class Model:
    weights: np.ndarray
    bias: float
    steps: int


def test_only_floating_leaves_are_watched():
    with Tape() as tape:
        p = tape.watch({"model": Model(X, 2.0, 3), "labels": np.arange(3), "name": "a"})
        assert tape.watches(p) and tape.watches(p["model"].bias)
        assert not any(map(tape.watches, (p["model"].steps, p["labels"], p["name"], X)))
        y = np.sum(p["model"].weights * p["labels"]) * p["model"].bias
    gradient = tape.gradient(y, p)
    assert_allclose(gradient["model"].weights, [0.0, 2.0, 4.0])
    assert gradient["model"].bias == 5.0 and type(gradient["model"].bias) is float
    assert gradient["model"].steps is gradient["labels"] is gradient["name"] is None


def test_a_gradient_has_the_dtype_of_its_source_and_memory_of_its_own():
    with Tape() as tape:
        a, b = tape.watch((X.astype(np.float32), X))
        y = a + b
    seed = np.ones(3)
    da, db = tape.gradient(y, (a, b), seed)
    assert (type(da), da.dtype, db.dtype) == (np.ndarray, np.float32, np.float64)
    assert db.flags.writeable and not np.shares_memory(db, seed)


def test_a_tape_answers_once_unless_it_is_persistent():
    with Tape() as once, Tape(persistent=True) as often:
        x = once.watch(often.watch(3.0))
        y = x * x
    assert once.gradient(y, x) == often.gradient(y, x) == often.gradient(y, x) == 6.0
    with pytest.raises(SrcdiffError, match="persistent=True"):
        once.gradient(y, x)


def test_targets_add_and_a_missing_seed_is_ones():
    with Tape(persistent=True) as tape:
        x = tape.watch(X)
        targets = {"squares": x * x, "total": np.sum(x), "constant": 1.0}
    assert_allclose(tape.gradient(targets, x), 2 * X + 1)
    seeds = {"squares": None, "total": 10.0, "constant": None}
    assert_allclose(tape.gradient(targets, x, seeds), 2 * X + 10)
    with pytest.raises(srcdiff.ArgumentError, match="shape"):
        tape.gradient(targets["squares"], x, np.ones(2))


def test_a_target_an_intermediate_or_a_view_may_be_a_source():
    with Tape() as tape:
        x = tape.watch(X)
        tail, h = x[1:], np.sin(x)
        y = np.sum(h * h) + np.sum(tail) + np.sum(x)
    dy, dh, dtail, dx = tape.gradient(y, [y, h, tail, x])
    assert dy == 1.0
    assert_allclose(dh, 2 * np.sin(X))
    assert_allclose(dtail, [1.0, 1.0])
    assert_allclose(dx, np.sin(2 * X) + np.array([1, 2, 2]))


def test_an_unconnected_source_gets_none_or_zeros():
    with Tape(persistent=True) as tape:
        x, unused = tape.watch((1.0, X))
        y = x * np.floor(unused[0])
    assert tape.gradient(y, [unused, X]) == [None, None]
    assert_allclose(tape.gradient(y, unused, unconnected="zero"), np.zeros(3), strict=True)
    with pytest.raises(srcdiff.ArgumentError, match="unconnected"):
        tape.gradient(y, x, unconnected="zeros")


def test_a_source_that_was_written_stands_for_the_value_that_was_watched():
    given = X.copy()
    with Tape() as tape:
        x = tape.watch(given)
        x *= x
        x[0] = 7.0
        y = np.sum(x)
    assert_allclose(tape.gradient(y, x), [0.0, 2.0, 4.0])
    assert_allclose(given, X)


def test_what_is_written_after_its_use_does_not_change_the_gradient():
    weights, index = np.ones(3), [0, 1]
    with Tape() as tape:
        x = tape.watch(X)
        grown = np.exp(x)
        y = np.sum(grown * weights) + np.sum(x[index])
    weights[:], grown[:], index[0] = 5.0, 0.0, 2
    assert_allclose(tape.gradient(y, x), np.exp(X) + np.array([1, 1, 0]))


def test_a_paused_tape_takes_results_for_constants():
    with Tape() as tape:
        x = tape.watch(X)
        a = x * x
        with tape.paused():
            scale = float(np.sum(x))
            a[0] = x[1]
        y = scale * np.sum(a)
    assert_allclose(tape.gradient(y, x), [0.0, 7.0, 14.0])


def test_only_gradients_that_are_needed_are_computed():
    rules, asked = Registry(), []

    @rules.adjoint(np.hypot)
    def counted(z, a, b):
        d[a] = asked.append("a") or d[z] * a / z
        d[b] = asked.append("b") or d[z] * b / z

    with Tape(rules=rules) as tape:
        a, b = tape.watch((3.0, 4.0))
        np.hypot(b, b)
        y = np.hypot(a, np.hypot(b, 0.0))
    assert tape.gradient(y, a) == 0.6 and asked == ["a"]


def test_nested_tapes_give_higher_orders():
    with Tape() as outer:
        x = outer.watch(X)
        with Tape() as middle:
            middle.watch(x)
            with Tape() as inner:
                y = np.sum(inner.watch(x) ** 4)
            first = inner.gradient(y, x)
        second = middle.gradient(first, x)
    assert_allclose(outer.gradient(second, x), 24 * X)
    assert_allclose(second, 12 * X**2)


def test_an_open_persistent_tape_records_its_own_gradient():
    with Tape(persistent=True) as tape:
        x = tape.watch(2.0)
        slope = tape.gradient(x**3, x)
    assert tape.gradient(slope, x) == 12.0


def stored(x):
    a = np.zeros_like(x)
    a[1:] = x[:-1] * x[1:]
    a[0] = a[2] * x[0]
    return np.sum(a[::2] ** 2)


@pytest.mark.parametrize("tape_first", [True, False])
def test_a_tape_and_an_accumulator_nest_in_either_order(tape_first):
    v, tape, forward = np.array([1.0, -2.0, 3.0]), Tape(persistent=True), ForwardAccumulator()
    first, second = (tape, forward) if tape_first else (forward, tape)
    with first, second:
        x = forward.watch(tape.watch(X), v)
        y = stored(x)
        gradient, slope = tape.gradient(y, x), forward.tangent(y)
    want = srcdiff.hvp(stored)(X, v)
    assert_allclose(forward.tangent(gradient), want)
    assert_allclose(tape.gradient(slope, x), want)


def test_the_outer_accumulator_differentiates_the_inner():
    with ForwardAccumulator() as outer, ForwardAccumulator() as inner:
        slope = inner.tangent(inner.watch(outer.watch(2.0, 1.0), 1.0) ** 3)
    assert outer.tangent(slope) == 12.0


def test_a_tangent_has_the_structure_of_its_value():
    with ForwardAccumulator() as forward:
        p = forward.watch({"x": X, "n": 2}, {"x": np.ones(3), "n": None})
        result = [p["x"] ** p["n"], 1.0, "text"]
        with pytest.raises(srcdiff.ArgumentError, match="shape"):
            forward.watch(X, np.ones(2))
    squares, constant, text = forward.tangent(result)
    assert_allclose(squares, 2 * X)
    assert (constant, text) == (0.0, None)


@pytest.mark.parametrize("engine", ["auto", "tape"])
def test_derivatives_under_a_tape_do_not_mix_their_perturbations(engine):
    with Tape() as tape:
        x = tape.watch(3.0)
        y = x * srcdiff.grad(lambda t: x + t, engine=engine)(x)
        y += srcdiff.grad(lambda t: x * t * t, engine=engine)(2.0)
    assert tape.gradient(y, x) == 5.0


def test_an_outside_operation():
    seen = []

    def backward(d_product, d_unused):
        seen.append(d_unused)
        return d_product * 3.0, None

    with Tape() as tape:
        x, c = tape.watch((X, 3.0))
        product, _ = tape.record("scale", [x, c], [3.0 * X, np.ones(2)], backward)
        y = np.sum(product * product)
    dx, dc = tape.gradient(y, [x, c])
    assert_allclose(dx, 18 * X)
    assert dc is None
    assert_allclose(seen, [[0.0, 0.0]])


@pytest.mark.parametrize("returned", [(), (1.0, 1.0), [np.ones(2)]])
def test_a_bad_backward_function_is_named(returned):
    with Tape() as tape:
        x = tape.watch(1.0)
        y = tape.record("solver", [x], 2.0, lambda dy: returned)
    with pytest.raises(srcdiff.ArgumentError, match="`solver`"):
        tape.gradient(y, x)


def test_an_outside_operation_refuses_what_it_cannot_give():
    with Tape() as outer, ForwardAccumulator() as forward, Tape() as inner:
        x = inner.watch(forward.watch(outer.watch(2.0), 1.0))
        y = inner.record("square", [x], 4.0, lambda dy: [4.0 * dy])
        slope = inner.gradient(y, x)
    assert slope == 4.0
    with pytest.raises(SrcdiffError, match="`square` has no second derivative"):
        outer.gradient(slope, x)
    with pytest.raises(srcdiff.ForwardNotImplementedError, match="`square`"):
        forward.tangent(y)


def store_element(x):
    np.zeros(3)[0] = x[0]


def store_slice(x):
    np.zeros(3)[:] = x


def add_in_place(x):
    total = np.zeros(3)
    total += x


def store_beside_a_plain_view(x):
    buffer = np.zeros_like(x)
    view = np.asarray(buffer)[1:]
    buffer[:] = x
    return view


CUTS = [
    lambda x: float(x[0]),
    lambda x: complex(x[0]),
    lambda x: math.sin(x[0]),
    lambda x: np.asarray(x),
    lambda x: np.array([x[0], x[1]]),
    lambda x: np.float64(x[0]),
    lambda x: np.ones(3).dot(x),
    lambda x: {x[0]: 1},
    lambda x: x.ctypes,
    lambda x: np.asarray(getattr(x, "data", x)),
    lambda x: setattr(x, "dtype", np.int64),
    lambda x: pickle.dumps(x),
    store_element,
    store_slice,
    add_in_place,
    store_beside_a_plain_view,
]


@pytest.mark.parametrize("cut", CUTS)
def test_a_derivative_is_never_cut_silently(cut):
    with Tape() as tape, pytest.raises(SrcdiffError, match=r"test_tape\.py:\d+") as caught:
        cut(tape.watch(X))
    assert caught.value.advice


def test_trace_keeps_what_a_bare_tape_refuses():
    @srcdiff.trace
    def f(x):
        buffer = np.zeros(2)
        buffer[0] = math.sin(float(x[0]))
        buffer += np.array([x[1], 1.0])
        return np.asarray(buffer).sum()

    with Tape() as tape:
        y = f(x := tape.watch(X))
    assert_allclose(tape.gradient(y, x), [math.cos(0.5), 1.0, 0.0])
    assert f(X) == y


def test_a_watched_value_reads_like_its_data():
    with Tape() as tape:
        x = tape.watch(X)
        assert isinstance(x, np.ndarray) and isinstance(x[0], float) and np.isscalar(x[0])
        assert (x.shape, len(x), int(x[2]), round(x[2])) == ((3,), 3, 2, 2)
        assert f"{x[0]:.2f} {x}" == "%.2f %s" % (x[0], x) == "0.50 [0.5 1.  2. ]"  # noqa: UP031
        assert type(x > 1) is np.ndarray and getattr(x, "value", x) is x
        y = copy.deepcopy({"x": x})["x"].sum()
    assert float(y) == 3.5 and type(2 * x) is np.ndarray
    assert_allclose(tape.gradient(y, x), np.ones(3))


def test_a_missing_rule_matters_only_where_a_derivative_is_needed():
    with Tape(persistent=True) as tape, ForwardAccumulator() as forward:
        x = forward.watch(tape.watch(2.0), 1.0)
        lacking = np.spacing(x) + np.frompyfunc(abs, 1, 1)(x)
        y = x * x if lacking > 0 else x
    assert tape.gradient(y, x) == forward.tangent(y) == 4.0
    with pytest.raises(srcdiff.ReverseNotImplementedError, match="frompyfunc"):
        tape.gradient(lacking, x)
    with pytest.raises(srcdiff.ForwardNotImplementedError, match="frompyfunc"):
        forward.tangent(lacking)


def test_the_rules_of_python_functions_hold_under_a_bare_tape():
    factor, rules = 10.0, Registry()

    def loud(x, gain=1.0):
        return x if factor else None

    @rules.adjoint(loud)
    def amplified(y, x, gain):
        d[x] = factor * gain * d[y]

    @srcdiff.non_differentiable
    def level(x):
        return math.sqrt(x)

    code = loud.__code__
    with Tape(rules=rules) as tape, Tape() as other:
        x = other.watch(tape.watch(4.0))
        y = loud(x, gain=2.0) * level(x) * srcdiff.stop_gradient(x)
        assert loud(1.5) == 1.5
    assert (tape.gradient(y, x), other.gradient(y, x)) == (160.0, 8.0)
    assert loud.__code__ is code


@pytest.mark.parametrize("engine", ["source", "tape"])
def test_a_registry_does_not_leak(engine):
    rules = Registry()

    @rules.adjoint(np.sin)
    def backward(y, x):
        d[x] = 2.0 * d[y]

    @rules.tangent_(np.sin)
    def forward(y, x):
        d[y] = 3.0 * d[x]

    def f(x, depth=2):
        return np.sin(x) + np.exp(x) if depth == 0 else f(x, depth - 1)

    assert srcdiff.grad(f, engine=engine, rules=rules)(0.0) == 3.0
    assert srcdiff.tangent(f, engine=engine, rules=rules)(0.0, 1.0) == 4.0
    assert srcdiff.grad(f, engine=engine)(0.0) == 2.0
    with pytest.raises(srcdiff.ArgumentError, match="Registry"):
        srcdiff.grad(f, engine=engine, rules={})


def test_a_long_chain_does_not_recurse_and_a_dropped_tape_is_freed():
    gc.disable()
    try:
        with Tape(persistent=True) as tape:
            y = x = tape.watch(X)
            kept = weakref.ref((y := np.exp(y)).raw)
            for _ in range(5000):
                y = y * 1.0
        assert_allclose(tape.gradient(y, x), np.exp(X))
        assert kept() is not None
        del tape
        assert kept() is None
    finally:
        gc.enable()


def test_a_tape_that_answers_frees_large_arrays_after_their_use():
    alive, large = [], np.ones(10_000)
    with Tape() as tape:
        x = tape.watch(large)
        y = tape.record("first", [x], large, lambda dy: [alive.append(kept()) or dy])
        kept = weakref.ref((y := np.exp(y)).raw)
        y = np.sum(y * 2.0)
    tape.gradient(y, x)
    assert alive == [None]


def test_threads_share_a_tape_and_do_not_see_each_others():
    barrier = threading.Barrier(3)

    def own(x0):
        with Tape() as tape:
            x = tape.watch(x0)
            barrier.wait(10)
            y = x * x
        return tape.gradient(y, x)

    with ThreadPoolExecutor(3) as pool, Tape() as tape:
        assert list(pool.map(own, [1.0, 2.0, 3.0])) == [2.0, 4.0, 6.0]
        x = tape.watch(X)
        y = sum(pool.map(np.sin, x))
    assert_allclose(tape.gradient(y, x), np.cos(X))


def test_misuse_is_named():
    tape = Tape()
    with pytest.raises(SrcdiffError, match="with"):
        tape.watch(1.0)
    with tape, pytest.raises(SrcdiffError, match="open already"), tape:
        pass
    with tape, pytest.raises(srcdiff.ArgumentError, match="MaskedArray"):
        tape.watch(np.ma.ones(2))


def test_a_composite_edits_the_callers_own_list():
    def f(x):
        items = list(x)
        np.random.default_rng(3).shuffle(items)
        return items[0] + 2 * items[1] + 3 * items[2]

    want = [f(unit) for unit in np.eye(3)]
    assert want != [1, 2, 3]
    assert_allclose(srcdiff.grad(f, engine="tape")(X), want)


def test_a_function_with_a_rule_edits_a_list_only_where_the_rule_is_not_used():
    rules = Registry()

    def take(items):
        return items.pop()

    @rules.adjoint(take)
    def taken(y, items):
        d[items] = [0.0, d[y]]

    with Tape(rules=rules) as ruled, Tape() as other:
        items = list(other.watch((2.0, 3.0)))
        assert (take(items), items) == (3.0, [2.0])
        with pytest.raises(srcdiff.UnsupportedError, match="writes to an argument"):
            srcdiff.grad(lambda x: take([x, x]), engine="tape", rules=ruled.rules)(1.0)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.RankWarning")
@pytest.mark.parametrize("engine", ["source", "tape"])
def test_polyfit_in_single_precision_has_numpys_cutoff(engine):
    x = np.linspace(100, 101, 8, dtype=np.float32)

    def fit(y):
        return np.polyfit(x, y, 3)

    assert_allclose(srcdiff.vjp(fit, engine=engine)(np.sin(x))[0], fit(np.sin(x)), rtol=1e-5)


def test_view_as_the_result_after_its_array_was_written():
    def head(x):
        y = 1.0 * x
        view = y[:1]
        y *= x
        return view

    def no_axes(x):
        y = np.where(True, x, x)
        y += y
        return y

    x = np.array([3.0, 5.0])
    assert srcdiff.grad(no_axes, engine="tape")(0.5) == 2
    assert srcdiff.vjp(head, engine="tape")(x)[1](np.ones(1)).tolist() == [6, 0]
    with srcdiff.Tape() as tape:
        view = head(watched := tape.watch(x))
    assert tape.gradient(view, watched).tolist() == [6, 0]
    with srcdiff.ForwardAccumulator() as forward:
        view = head(forward.watch(x, np.ones(2)))
    assert forward.tangent(view).tolist() == [6]


@pytest.mark.parametrize("engine", ["source", "tape"])
def test_narrow_integers_are_widened_beside_a_list(engine):
    def powers(x):
        return np.sum(np.power([x, x], np.array([-128, 3], np.int8)))

    slope = pytest.approx(-128 * 1.01**-129 + 3 * 1.01**2)
    assert srcdiff.grad(powers, engine=engine)(1.01) == slope
    assert srcdiff.tangent(powers, engine=engine)(1.01, 1.0) == slope
