"""Taped calls inside compiled code, and `engine="tape"`."""

import contextlib
import functools
import math
import operator
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import srcdiff
from srcdiff import SrcdiffError, TapeFallbackWarning, d, grad, tangent, trace
from support import rule_checks as checks
from support.rule_checks import Point

X = np.array([0.5, 1.0, 2.0])
TYPED = """
import math
import numpy as np

def scalar_code(x, n=3):
    table = np.zeros(n)
    for i in range(n):
        table[i] = math.sin(x[i]) * math.exp(-table[i - 1])
    return float(table.sum())

def mix_into(target, source):
    target[0] = target[0] * source[1]
    target[1:] += source[:-1] ** 2

def interior(a):
    return a[1:]

def clear(a):
    a[:2] = 1.0

def extend(items, state):
    items.append(items[0] * state["level"])
    state["level"] = math.cos(items.pop(0))

def apply_twice(f, x):
    return f(f(x))

def make_scaler(k):
    return lambda t: math.sin(k * t)

def rotate(z):
    return z * np.exp(1j * z.real)

def guarded_root(x):
    return np.sqrt(x)

class Oscillator:
    def __init__(self, k):
        self.frequency = math.sqrt(k)
    @property
    def period(self):
        return math.fabs(math.tau / self.frequency)
    def phase(self, t):
        return math.tau * t / self.period
    def __call__(self, t):
        return math.cos(self.phase(t))
    def __mul__(self, gain):
        return Oscillator(math.pow(gain * self.frequency, 2))
"""


def typed_at_a_prompt(text=TYPED):
    namespace = {"__name__": "__main__"}
    exec(text, namespace)
    return namespace


PROMPT = typed_at_a_prompt()
scalar_code, mix_into, interior, clear = map(
    PROMPT.get, ("scalar_code", "mix_into", "interior", "clear")
)
extend, apply_twice, make_scaler = map(PROMPT.get, ("extend", "apply_twice", "make_scaler"))
rotate, guarded_root, Oscillator = map(PROMPT.get, ("rotate", "guarded_root", "Oscillator"))


def math_and_buffers(x):
    return scalar_code(x * x) * x[0]


def overlapping_arguments(x):
    a = np.sin(x)
    before = np.sum(a * a)
    mix_into(a, a[::-1])
    mix_into(a[1:], x[:2])
    return before * np.sum(np.exp(a))


def constant_buffer_becomes_active(x):
    work = np.ones(3)
    for _ in range(2):
        mix_into(work, x * work)
    return np.sum(work * x)


def result_is_a_view(x):
    a = np.sin(x)
    view = interior(a)
    view *= x[:2]
    a[2] = a[1] * x[0]
    return np.sum(view * view) * np.sum(a)


def overwritten_with_constants(x):
    a = x * x
    clear(a)
    return np.sum(a * x)


def operand_written_after_the_call(x):
    a = x * x
    y = scalar_code(a)
    a[:] = y * x
    return np.sum(a * a)


def containers_are_edited(x):
    items, state = [x[0] * x[1], x[2]], {"level": x[1]}
    extend(items, state)
    extend(items, state)
    return items[0] * items[1] * state["level"]


def callback_with_state(x):
    total = x[0]

    def step(t):
        nonlocal total
        total = total * math.sin(t)
        return t * total

    return apply_twice(step, x[1]) * total


def closure_comes_back(x):
    return make_scaler(x[0] * x[1])(x[2])


def complex_values(x):
    return np.sum(np.abs(rotate(x + 1j * x[::-1]) + 1) ** 2)


def class_without_source(x):
    return (Oscillator(x[0]) * x[2])(x[1])


def operator_called_as_a_function(x):
    return functools.reduce(operator.mul, x[1:], Oscillator(x[0]))(0.3)


@contextlib.contextmanager
def stiffened(state, factor):
    state["k"] *= factor
    yield state["k"]
    state["k"] = math.sin(state["k"])


def under_a_manager(state, factor):
    with stiffened(state, factor) as k:
        return k * k


def generator_as_a_context_manager(x):
    state = {"k": x[0]}
    return under_a_manager(state, x[1]) * state["k"] * x[2]


def nested_generator(x):
    def running():
        total = 0.0
        for value in x:
            total += value * value
            yield total

    return math.prod(running())


def traced_in_a_loop(x):
    step = trace(lambda u, k: np.tanh(u * k) + u[::-1])
    u = x
    for i in range(3):
        u = step(u, x[i])
    return np.sum(u * u)


def taped_derivative_in_compiled_code(x):
    return np.sum(grad(scalar_code, engine="tape")(x * x) ** 2)


PROGRAMS = [
    scalar_code,
    math_and_buffers,
    overlapping_arguments,
    constant_buffer_becomes_active,
    result_is_a_view,
    overwritten_with_constants,
    operand_written_after_the_call,
    containers_are_edited,
    callback_with_state,
    closure_comes_back,
    complex_values,
    class_without_source,
    operator_called_as_a_function,
    generator_as_a_context_manager,
    nested_generator,
    traced_in_a_loop,
    taped_derivative_in_compiled_code,
]
each_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda f: f.__name__)
quietly = pytest.mark.filterwarnings("ignore::srcdiff.TapeFallbackWarning")


@quietly
@each_program
@pytest.mark.parametrize("engine", ["auto", "tape"])
def test_both_modes(program, engine):
    checks.both_modes(Point(program, (X,), (0,), engine))


@quietly
@each_program
@pytest.mark.parametrize("engine", [pytest.param("auto", marks=pytest.mark.slow), "tape"])
def test_second_order(program, engine):
    checks.second_order(Point(program, (X,), (0,), engine))


@quietly
@pytest.mark.slow
def test_second_order_across_engines():
    want = srcdiff.hessian(math_and_buffers, engine="tape")(X) @ X
    for inner, outer in [("auto", "auto"), ("auto", "tape"), ("tape", "auto")]:
        gradient = grad(math_and_buffers, engine=inner)
        assert_allclose(tangent(gradient, engine=outer)(X, X), want)
        assert_allclose(srcdiff.vjp(gradient, engine=outer)(X)[1](X), want)


@quietly
@pytest.mark.slow
def test_third_order():
    power = typed_at_a_prompt("def power(x): return x**4")["power"]
    assert grad(grad(grad(lambda x: power(x))))(2.0) == 48.0


def test_one_warning_for_each_call_site_says_where_and_why():
    square = typed_at_a_prompt("def square(x): return x * x")["square"]

    def f(x):
        for _ in range(2):
            x = square(x)
        return square(x) + square(3.0)

    with warnings.catch_warnings(record=True, action="always") as caught:
        assert grad(f)(1.0) == grad(f)(1.0) == tangent(f)(1.0, 1.0) == 8.0
    first = f.__code__.co_firstlineno
    assert [(w.category, w.filename, w.lineno - first) for w in caught] == [
        (TapeFallbackWarning, __file__, 2),
        (TapeFallbackWarning, __file__, 3),
    ]
    assert "`square` has no source" in str(caught[0].message)


def test_only_the_smallest_enclosing_call_is_taped():
    with pytest.warns(TapeFallbackWarning, match="`under_a_manager`.*generator `stiffened`"):
        grad(lambda x: np.sin(under_a_manager({"k": x}, x)) * under_a_manager({"k": x}, 2.0))(1.0)
    assert "np.cos(" in srcdiff.source(grad(lambda x: scalar_code(np.sin(x))), X)


def test_asking_for_the_tape_gives_no_warning():
    with warnings.catch_warnings(action="error"):
        want = grad(scalar_code, engine="tape")(X)
        assert_allclose(grad(trace(scalar_code), engine="source")(X), want)


def test_the_source_engine_does_not_fall_back_and_the_tape_has_no_jit():
    with pytest.raises(srcdiff.SourceUnavailableError):
        grad(math_and_buffers, engine="source")(X)
    with pytest.raises(srcdiff.ArgumentError, match="jit"):
        grad(math_and_buffers, engine="tape", jit=True)


@quietly
def test_a_generator_cannot_cross_the_border():
    def powers(x):
        yield x
        yield x * x

    def made(x):
        return powers(x)

    with pytest.raises(SrcdiffError, match="generator"):
        grad(lambda x: sum(made(x)))(2.0)


@quietly
def test_what_is_not_selected_across_the_border_is_zero():
    def f(x):
        return np.sum(np.where(x > 0, guarded_root(x), 0.0))

    assert_allclose(grad(f)(np.array([0.0, 4.0])), [0.0, 0.25])
    assert_allclose(tangent(f)(np.array([0.0, 4.0]), np.ones(2)), 0.25)


@quietly
@pytest.mark.parametrize("engine", ["auto", "tape"])
def test_effects_happen_once_and_leave_plain_values(engine):
    namespace = typed_at_a_prompt(
        "LOG = []\n"
        "def f(x):\n"
        "    global LAST\n"
        "    LAST = x * x\n"
        "    LOG.append(LAST.sum())\n"
        "    x[0] = LOG[-1]\n"
        "    return x.sum(), {'copy': x.copy()}"
    )
    given = X.copy()
    gradient, aux = grad(namespace["f"], engine=engine, has_aux=True)(given)
    assert_allclose(gradient, [1.0, 3.0, 5.0])
    assert_allclose(given, X)
    assert list(map(type, namespace["LOG"])) == [np.float64]
    assert type(namespace["LAST"]) is type(aux["copy"]) is np.ndarray


@quietly
@pytest.mark.parametrize("engine", ["auto", "tape"])
def test_an_exception_passes_through_and_leaves_no_tape_open(engine):
    with pytest.raises(IndexError):
        grad(scalar_code, engine=engine)(X, 4)
    assert not srcdiff.tape.watched.values.OPEN


def test_a_pullback_is_not_changed_by_writes_to_the_result():
    value, pullback = srcdiff.vjp(np.exp, engine="tape")(X)
    value[:] = 0.0
    assert_allclose(pullback(np.ones(3)), np.exp(X))
    assert_allclose(pullback(X), X * np.exp(X))
    with pytest.raises(srcdiff.ArgumentError, match="seed"):
        pullback(np.ones(2))


@pytest.mark.parametrize(
    ("f", "message"),
    [(np.sin, "shape"), (lambda x: x[0] * 1j, "complex"), (lambda x: None, "None")],
)
def test_a_gradient_needs_a_real_scalar(f, message):
    with pytest.raises(srcdiff.ArgumentError, match=message):
        grad(f, engine="tape")(X)


def test_a_template_of_the_users_takes_structures_and_leaves_out_zeros():
    def weigh(parts, exponent=2.0):
        return math.pow(parts["a"], exponent), [parts["b"][0]]

    @srcdiff.adjoint(weigh)
    def backward(y, parts, exponent):
        d[parts] = {"a": 10.0 * d[y][0], "b": [d[y][1][0]]}
        d[exponent] = math.log(parts["a"]) * d[y][0]

    @srcdiff.tangent_(weigh)
    def forward(y, parts, exponent):
        d[y] = 10.0 * d[parts]["a"] + math.log(parts["a"]) * d[exponent], d[parts]["b"]

    def f(x):
        first, (second,) = weigh({"a": x, "b": [x]})
        return first + second

    assert grad(f, engine="tape")(-1.0) == tangent(f, engine="tape")(-1.0, 1.0) == 11.0


@pytest.mark.parametrize(
    "transform", [grad, lambda f, **k: functools.partial(tangent(f, **k), 0.0)]
)
def test_check_finite_names_the_line(transform):
    def f(x):
        root = np.sqrt(x)
        return root + 1

    with (
        pytest.raises(srcdiff.NonFiniteError, match=r"root = np.sqrt\(x\)"),
        np.errstate(all="ignore"),
    ):
        transform(f, engine="tape", check_finite=True)(0.0 if transform is grad else 1.0)


def test_other_threads_see_the_modules_as_they_are():
    def f(x):
        with ThreadPoolExecutor(1) as pool:
            kinds = pool.submit(eval, "type(np.zeros(1)), type(math.sin)", globals()).result()
        assert kinds == (np.ndarray, type(len))
        return math.sin(x)

    assert grad(f, engine="tape")(0.0) == 1.0


def test_a_traced_function_keeps_its_name_binds_and_pickles():
    class Scale:
        @trace
        def apply(self, x):
            """Doubles."""
            return 2 * x

    assert (Scale.apply.__name__, Scale.apply.__doc__) == ("apply", "Doubles.")
    assert grad(Scale().apply)(1.0) == 2.0
    assert pickle.loads(pickle.dumps(grad(trace(np.sin), engine="tape")))(0.0) == 1.0


@quietly
def test_a_value_that_is_left_in_a_librarys_object_is_not_taken_for_a_constant():
    namespace = typed_at_a_prompt(
        "import queue\nQ = queue.SimpleQueue()\ndef put(x): Q.put(x * x)\n"
        "def get(x): return Q.get() * x"
    )
    put, get = namespace["put"], namespace["get"]

    def f(x):
        put(x)
        return get(x)

    with pytest.raises(SrcdiffError, match="earlier taped call"):
        grad(f)(2.0)


@quietly
def test_a_watched_global_is_not_cut_by_a_derivative_that_is_compiled_already():
    namespace = typed_at_a_prompt("K = 3.0\ndef f(x): return K * x")
    slope = grad(namespace["f"])
    assert slope(1.0) == 3.0
    with srcdiff.Tape() as tape, pytest.raises(SrcdiffError, match="open tape"):
        namespace["K"] = tape.watch(3.0)
        slope(1.0)
    assert tape.watches(namespace["K"])


def test_an_inner_derivative_leaves_the_outer_functions_arrays_alone():
    def f(x):
        buffer = np.ones(2)
        view = buffer[1:]
        slope = grad(lambda t: t * buffer[0])(x)
        buffer[1] = slope * x * x
        return view[0]

    assert grad(f, engine="tape")(3.0) == 6.0


def test_a_function_with_a_rule_may_not_write_to_its_argument():
    def double(a):
        a *= 2
        return a.sum()

    @srcdiff.adjoint(double)
    def backward(y, a):
        d[a] = 2 * d[y]

    with pytest.raises(SrcdiffError, match="writes"):
        grad(lambda x: double(x) + x.sum(), engine="tape")(X)
