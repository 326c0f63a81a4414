"""Values that could leave the compiler's sight: as text, as bits, overwritten, or made complex."""

import ast
import cmath
import io
import json
import logging
import os
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import fft, linalg

import srcdiff

pytestmark = pytest.mark.filterwarnings("ignore::srcdiff.TapeFallbackWarning")
X = np.array([0.7, 1.3, 2.1])


def differences(f, x):
    steps = 1e-6 * np.eye(np.size(x)).reshape(-1, *np.shape(x))
    steps = steps if np.ndim(x) else steps.tolist()
    return np.reshape([(f(x + step) - f(x - step)) / 2e-6 for step in steps], np.shape(x))


def check(f, x):
    want = differences(f, x)
    assert_allclose(srcdiff.grad(f)(x), want, rtol=1e-6, atol=1e-9)
    assert_allclose(srcdiff.tangent(f)(x, x), np.sum(want * x), rtol=1e-6, atol=1e-9)


def deep_down(function, value, depth=2):
    return deep_down(function, value, depth - 1) if depth else function(value)


def through_a_list(x):
    words = []
    for n in range(20):
        words.append(f"{x * n} kg")
    return sum(float(word.split()[0]) for word in words)


def through_a_buffer(x):
    buffer = io.StringIO()
    buffer.write(f"{x!r} 1.0")
    buffer.seek(0)
    return np.loadtxt(buffer)[0]


def through_a_text_file(x):
    with open("value.txt", "w") as file:
        file.write(str(x))
    with open("value.txt") as file:
        return float(file.read())


def through_a_binary_file(x):
    np.save("value", np.array([x]))
    return np.load("value.npy")[0]


def through_the_environment(x):
    os.environ["SPELLED_NUMBER"] = repr(x)
    return float(os.environ.pop("SPELLED_NUMBER"))


def through_a_program(x):
    done = subprocess.run([sys.executable, "-c", f"print(2 * {x})"], capture_output=True)
    return float(done.stdout)


PARSED = [
    lambda x: float(repr(x)),
    lambda x: float("%r" % x),  # noqa: UP031
    lambda x: float("{}".format(x).strip()),  # noqa: UP032
    lambda x: complex(f"{x}+1j").real,
    lambda x: np.float64(str(x)),
    lambda x: np.array([str(x)], dtype=float)[0],
    lambda x: np.fromstring(np.array2string(np.array([x]))[1:-1], sep=" ")[0],
    lambda x: json.loads(f'{{"x": {x}}}')["x"],
    lambda x: ast.literal_eval("[" + str(x) + "]")[0],
    lambda x: eval(f"2 * {x}"),
    lambda x: float(Decimal(str(x))),
    lambda x: float(str(x).encode()),
    lambda x: deep_down(float, str(x)),
    lambda x: float(deep_down(str, x)),
    lambda x: np.array([x]).astype(str).astype(float)[0],
    lambda x: np.array([x]).view(np.int64).view(float)[0],
    through_a_list,
    through_a_buffer,
    through_a_text_file,
    through_a_binary_file,
    through_the_environment,
    through_a_program,
]


@pytest.mark.parametrize("f", PARSED)
def test_number_that_is_read_back_is_refused(f, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(srcdiff.UnsupportedError, match=r"text|bits"):
        srcdiff.grad(f)(1.25)
    with pytest.raises(srcdiff.UnsupportedError, match=r"text|bits"):
        srcdiff.tangent(f)(1.25, 1.0)


def test_reporting_a_number_is_harmless(tmp_path):
    np.savetxt(tmp_path / "table.txt", [1.25, 3.0])

    def f(x, rate):
        print(f"x = {x}", float(f"{x:.1f}"))
        logging.getLogger("fit").debug("x = " + str(x))
        with open(tmp_path / "log.txt", "a") as log:
            log.write(f"{x}\n")
        frozen = float(str(srcdiff.stop_gradient(x)))
        return x * float(rate) * np.loadtxt(tmp_path / "table.txt").sum() + frozen

    assert srcdiff.grad(f)(1.25, "1.25") == 1.25 * 4.25


def test_printing_adds_nothing_to_the_source():
    def f(x):
        print(f"x = {x}")
        return x * x

    assert "spills" not in srcdiff.source(srcdiff.grad(f), 1.0)


def bands_of(x):
    return np.array([[0, -1, -1.0], [4, 4, 4], [-1, -1, 0]]) * x


def rebound(x):
    u = 2 * x
    for _ in range(3):
        u = linalg.solve_banded((1, 1), bands_of(x), u, overwrite_ab=True, overwrite_b=True)
    return np.sum(u**2)


def solved_in_place(x):
    u = 2 * x
    solution = linalg.cho_solve(linalg.cho_factor(np.eye(3) + np.outer(x, x)), u, overwrite_b=True)
    solution *= 3
    return np.sum(u**2)


def left_alone(x):
    signal = x * x
    return np.sum(np.abs(fft.fft(signal, overwrite_x=True))) + signal[0]


def constant_is_destroyed(x):
    values = np.array([3.0, 1.0, 2.0])
    return np.median(values, overwrite_input=True) * x @ values


@pytest.mark.parametrize("f", [rebound, solved_in_place, left_alone, constant_is_destroyed])
def test_overwritten_operand(f):
    check(f, X)


def test_flag_costs_nothing_if_the_operand_is_not_used_again():
    assert "leftovers" not in srcdiff.source(srcdiff.grad(rebound), X)


def test_overwritten_buffer_that_is_filled_again():
    def f(x):
        u, bands = x, np.zeros((3, 3))
        for _ in range(3):
            bands[0, 1:], bands[1], bands[2, :-1] = -1.0, 4 * x, -1.0
            u = linalg.solve_banded((1, 1), bands, u, overwrite_ab=True)
        return np.sum(u**2)

    assert_allclose(srcdiff.grad(f)(X), differences(f, X), rtol=1e-6)


def test_reading_what_a_library_has_scrambled_is_refused():
    def f(x):
        values = x[::-1] * 1.0
        return np.median(values, overwrite_input=True) + values[0]

    with pytest.raises(srcdiff.UnsupportedError, match="allowed to overwrite"):
        srcdiff.grad(f)(X)
    with pytest.raises(srcdiff.UnsupportedError, match="allowed to overwrite"):
        srcdiff.tangent(f)(X, X)


POWERS = [
    lambda c: abs((1 - 4 * c) ** 0.5 - 1),
    lambda c: (c + (1 - c) ** 1.5).imag,
    lambda c: ((2 - c) ** (c / 4)).real,
    lambda c: cmath.phase((1 - c) ** 0.25 + 1j * c),
    lambda c: np.sum(np.abs(np.array([1.0, 2.0]) + (1 - c) ** 0.5)),
]


@pytest.mark.parametrize("c", [0.125, 3.0])
@pytest.mark.parametrize("f", POWERS)
def test_negative_base_gives_a_complex_power(f, c):
    check(f, c)


def test_complex_power_that_nothing_expects_is_refused():
    with pytest.raises(srcdiff.UnsupportedError, match="negative float"):
        srcdiff.grad(lambda x: 2 * x**1.5)(-4.0)
