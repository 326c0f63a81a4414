"""Under `jit=True`, Python's numbers raise as in Python and never wrap. NumPy's stay NumPy's."""

import inspect
import math
import re
import sys

import numpy as np
import pytest

import srcdiff
from srcdiff.native import uncompiled
from support.jit import assert_same, private_cache  # noqa: F401

slow = pytest.mark.slow
LARGEST, LOWEST, inf, nan = sys.maxsize, -sys.maxsize - 1, math.inf, math.nan
INTEGERS = [0, 1, -1, 3, -7, 40, 64, 3 * 10**9, 2**53 + 1, LARGEST, LOWEST, 10**30]
FLOATS = [0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 800.0, 1e-200, 1e200, -1e30, inf, -inf, nan]
SMALL = [0, 1, -1, 2, 5, 39, 62, 63, 64, 70, 1100]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def outcome(function, *args):
    try:
        return function(*args)
    except (ArithmeticError, ValueError, IndexError) as error:
        assert not isinstance(error, srcdiff.SrcdiffError)
        return error


def assert_as_python(f, *calls) -> None:
    """The value or the exception of `f`, which takes a float first."""
    native = srcdiff.value_and_grad(f, jit=True)
    plain = srcdiff.value_and_grad(f)
    for args in calls:
        got, want = outcome(native, 1.0, *args), outcome(plain, 1.0, *args)
        if isinstance(want, Exception):
            assert (type(got), got.args) == (type(want), want.args), args
        else:
            assert not isinstance(got, Exception), args
            np.testing.assert_allclose(got, want, rtol=1e-13, err_msg=str(args))


def table(*functions):
    """Parameters that are named after their text."""
    texts = (inspect.getsource(f).partition(": ")[2].strip(" ,\n") for f in functions)
    return [pytest.param(f, id=text, marks=slow) for f, text in zip(functions, texts, strict=True)]


def pairs(first, second):
    return [(a, b) for a in first for b in second]


@pytest.fixture
def only_kernels(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(uncompiled, "load_as_python", lambda _: pytest.fail("The kernel gave up."))


def series(x, terms):
    total, factorial = 0.0, 1
    for k in range(1, terms):
        factorial *= k
        total += x**k / factorial
    return total


def test_running_factorial() -> None:
    df = srcdiff.grad(series, jit=True)
    for terms in 25, 5:
        wanted = sum(12.0**k / math.factorial(k) for k in range(terms - 1))
        assert df(12.0, terms) == pytest.approx(wanted, rel=1e-13)


@slow
def test_running_factorial_in_every_transform() -> None:
    first, second = (sum(12.0**k / math.factorial(k) for k in range(n)) for n in (24, 23))
    assert srcdiff.tangent(series, jit=True)(12.0, 25, 1.0) == pytest.approx(first)
    assert srcdiff.vjp(series, jit=True)(12.0, 25)[1](1.0) == pytest.approx(first)
    assert srcdiff.hvp(series, jit=True)(12.0, 1.0, 25) == pytest.approx(second)


@pytest.mark.parametrize(
    "f",
    table(
        lambda x, a, b: x * ((a + b) % 1009),
        lambda x, a, b: x * ((a - b) % 1009),
        lambda x, a, b: x * (a * b % 1009),
        lambda x, a, b: x * (a // b % 1009),
        lambda x, a, b: x * (a % b % 1009),
        lambda x, a, b: x * (a / b),
        lambda x, a, b: x * (-a % 1009 + abs(b) % 1009),
        lambda x, a, b: x * (a**3 % 1009 + ~b % 1009),
        lambda x, a, b: x * (a >> b),
        lambda x, a, b: x * (a * 299792458 * 299792458 * 299792458 % 1009),
        lambda x, a, b: x * ((a * 6364136223846793005 + b & 0xFFFFFFFFFFFFFFFF) % 1009),
        lambda x, a, b: x * ((10**20 if a > 0 else b) % 1009),
        lambda x, a, b: x * (min(a, 10**20) % 1009 + (b < 10**20)),
        lambda x, a, b: x * (divmod(a, 7)[0] % 1009 + sum((a, b, a)) % 1009),
        lambda x, a, b: x * len(range(a, b)),
        lambda x, a, b: x * ((a == float(b)) + 2 * (a < 2**63)),
    ),
)
def test_integer_arithmetic(f) -> None:
    assert_as_python(f, *pairs(INTEGERS, INTEGERS))


@pytest.mark.parametrize(
    "f",
    table(
        lambda x, a, n: x * ((a << n) % 1009),
        lambda x, a, n: x * (a**n % 1009),
        lambda x, a, n: x * (a**n + 1 - a**n),
        lambda x, a, n: x * (int(a**n) % 1009),
        lambda x, a, n: x / a**n,
        lambda x, a, n: x * pow(a, n, 1009),
        lambda x, a, n: x * (math.factorial(abs(n) % 30) % 1009),
    ),
)
def test_integers_that_grow(f) -> None:
    assert_as_python(f, *pairs([0, 1, -1, 2, 3, -3, 2**40], SMALL))


@pytest.mark.parametrize(
    "f",
    table(
        lambda x, v: x * (int(v) % 1009),
        lambda x, v: x * (math.floor(v) % 1009 + math.ceil(v) % 1009),
        lambda x, v: x * (round(v) % 1009),
        lambda x, v: x * v**2,
        lambda x, v: x * v**-2,
        lambda x, v: x * (v if v == -inf else abs(v)) ** 0.5,
        lambda x, v: x * math.pow(v, 0.5),
        lambda x, v: x * abs(1 / complex(v, v)),
        lambda x, v: x * abs(complex(v, 1.0) ** 2),
        lambda x, v: x * math.isclose(1.0, 2.0, rel_tol=v),
        lambda x, v: max(x, v) + 2 * min(v, x),
        lambda x, v: max(v, x, 0.5) + 2 * min(x, v),
    ),
)
def test_one_float(f) -> None:
    assert_as_python(f, *zip(FLOATS))


NAMES = "sqrt log log2 log10 log1p exp exp2 expm1 sin cos tan asin acos atan sinh cosh tanh asinh"
NAMES += " acosh atanh gamma lgamma erf cbrt degrees"


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[slow] * (name != "sqrt")) for name in NAMES.split()]
)
@pytest.mark.usefixtures("only_kernels")
def test_errors_of_math_are_not_hidden(name) -> None:
    function = getattr(math, name)
    assert_as_python(lambda x, v: max(x, function(v)), *zip(FLOATS))


@pytest.mark.parametrize(
    "f",
    table(
        lambda x, a, b: x * (a / b),
        lambda x, a, b: x * (a // b),
        lambda x, a, b: x * (a % b),
        lambda x, a, b: x * (a if b % 1 == 0 else abs(a)) ** b,
        lambda x, a, b: x * math.pow(a, b),
        lambda x, a, b: x * math.fmod(a, b),
        lambda x, a, b: x * math.log(a, b),
        lambda x, a, b: x * math.hypot(a, b),
    ),
)
def test_two_floats(f) -> None:
    assert_as_python(f, *pairs(FLOATS, FLOATS))


@pytest.mark.parametrize(
    "f",
    table(
        lambda x, a, b: x * ((a * b + a - b) % 1009),
        lambda x, a, b: x * (a * 2**40 * 2**40 % 1009),
        lambda x, a, b: x * (a + 1 > a) + 2 * x * (b * 2 // 2 == b),
        lambda x, a, b: x * (a // b % 1009 + a % b % 1009),
        lambda x, a, b: x * ((a << b) % 1009 + (a >> b) % 1009),
        lambda x, a, b: x * (a**b % 1009),
        lambda x, a, b: x * (a / b),
    ),
)
@pytest.mark.usefixtures("only_kernels")
def test_numpy_integers_wrap(f) -> None:
    numbers = list(map(np.int64, INTEGERS[:-1]))
    assert_as_python(f, *pairs(numbers, numbers))


@slow
@pytest.mark.parametrize("transform", [srcdiff.grad, srcdiff.value_and_grad])
@pytest.mark.parametrize(
    "f",
    table(
        lambda x, v: (x * v) ** 0.5,
        lambda x, v: abs((x * v) ** 1.5 - 1),
        lambda x, v: abs(x * v**1.5 + 1),
    ),
)
def test_complex_power_of_a_negative_float(f, transform) -> None:
    df = transform(f, jit=True)
    assert_same(df(1.0, 2.0), transform(f)(1.0, 2.0))
    try:
        want = transform(f)(1.0, -2.0)
    except srcdiff.SrcdiffError as error:
        with pytest.raises(type(error)):
            df(1.0, -2.0)
    else:
        assert_same(df(1.0, -2.0), want)


@slow
def test_power_that_is_declared_complex() -> None:
    df = srcdiff.grad(lambda c: abs((-1 + complex(1 - 4 * c) ** 0.5) / 2), jit=True)
    assert df(1.3) == pytest.approx(0.5 / math.sqrt(1.3))


def levels(x, n):
    table, total = np.ones(2**n), 0.0
    for level in range(n):
        table[2**level] = level
        for i in range(2**level):
            total += x * table[i] * table[: 2**level].sum()
    return total * np.sum(np.linspace(0, 1, 2**n) ** 2), 3**n


@slow
def test_power_serves_as_an_integer() -> None:
    """Its type is either, since a negative exponent makes it a float."""
    native, plain = (srcdiff.grad(levels, has_aux=True, jit=jit) for jit in (True, False))
    assert_same(native(1.0, 4), plain(1.0, 4))
    with pytest.raises(TypeError, match="integer"):
        native(1.0, -1)


def stores(x, value, array):
    array[0] = value
    return x * array[0]


@slow
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64])
@pytest.mark.usefixtures("only_kernels")
def test_numbers_that_do_not_fit_a_dtype(dtype) -> None:
    values = [5, -1, 127, 128, 256, -128.5, -0.5, 255.5, 1e30, nan]
    assert_as_python(stores, *pairs(values, [np.zeros(2, dtype)]))
    assert_as_python(lambda x, n: x * np.array([1, n], dtype).sum(), *zip(values[:5]))
    assert_as_python(lambda x, n, a: x * (a + n)[0], *pairs(values[:5], [np.ones(2, dtype)]))


@slow
def test_integers_from_outside() -> None:
    def f(x, counts, bits):
        total = int(bits[0] & 0xFFFFFFFFFFFFFFF0) % 1009
        for i in range(len(counts)):
            total += counts[i] % 1009
        return x * total

    bits = [np.array([n], np.uint64) for n in (77, 2**64 - 3)]
    assert_as_python(f, *pairs([[1, 2], [1, 10**30]], bits))


def reciprocal_of_sum(x, values):
    print(end="")
    total = 0.0
    for value in values:
        total += value
    return x * (1.0 / max(total, -1.0))


def checksum(x, digits, n):
    print(end="")
    code = 1
    for i in range(n):
        code = code * 10**9 + (digits[i] if i < len(digits) else 0)
    return x * (code % 1009)


@slow
def test_number_that_only_the_run_shows_to_be_pythons() -> None:
    """The functions print, so that Python cannot take over."""
    assert_as_python(reciprocal_of_sum, [np.zeros(0)], [np.zeros(2)], [np.ones(2)])
    assert_as_python(checksum, (np.arange(2), 5), (np.arange(0), 2))
    assert_as_python(checksum, (np.arange(0), 5))


def elements(x, v, n):
    y = np.zeros(len(v))
    for i in range(len(v)):
        y[i] = math.sqrt(v[i]) / (i - n) * (i * n)
    return x * np.sum(y)


@slow
def test_checks_that_wait_for_the_end_of_a_loop() -> None:
    v = np.arange(40.0)
    assert "doubt_if" in srcdiff.source(srcdiff.grad(elements, jit=True), 1.0, v, 1)
    assert_as_python(elements, *pairs([v, 30 - v], [-1, 7, 35, 2**62]))


def test_index_arithmetic_is_not_checked() -> None:
    def f(u, n):
        total, count = 0.0, 0
        for _ in range(n):
            for i in range(len(u) // 2 - 1):
                for j in range(i + 1, u.shape[1] - 1):
                    total += u[2 * i + 1, j - 1] * u[-i - 1, (j + 1) % len(u)]
                    count += 1
        return total / (count + 1)

    text = srcdiff.source(srcdiff.value_and_grad(f, jit=True), np.ones((6, 6)), 2)
    assert not re.search(r"^ {8}.*overflow", text, re.MULTILINE)


@slow
def test_effects_are_never_repeated(capsys: pytest.CaptureFixture[str]) -> None:
    calls = np.zeros(1)

    def f(x, n, prints, counts):
        if prints:
            print("early")
        if counts:
            calls[0] += 1
        square = n * n
        print("late")
        return x * square

    df = srcdiff.grad(f, jit=True)
    assert (df(1.0, 2**40, False, False), capsys.readouterr().out) == (2.0**80, "late\n")
    assert (df(1.0, 2**70, True, False), capsys.readouterr().out) == (2.0**140, "early\nlate\n")
    for flags in (True, False), (False, True):
        assert df(1.0, 2**40, *flags) == 2.0**80
    assert (capsys.readouterr().out, calls[0]) == ("early\nlate\nlate\n", 1)


@slow
def test_error_comes_between_the_effects(capsys: pytest.CaptureFixture[str]) -> None:
    def f(x):
        for k in range(3, -1, -1):
            print(k)
            x = x + 1 / (k - 1)
        return x

    with pytest.raises(ZeroDivisionError):
        srcdiff.value_and_grad(f, jit=True)(1.0)
    assert capsys.readouterr().out.split() == ["3", "2", "1"]
