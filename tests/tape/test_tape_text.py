"""A watched number that becomes text or bits: printing works, and reading it back never gives 0."""

import ast
import io
import json
import logging
import pickle
import struct
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose

import srcdiff

X = np.array([0.7123456789, 1.5, 2.25])
READ_BACK = "reads a number that was written out"


def under_a_tape(f):
    with srcdiff.Tape() as tape:
        y = f(x := tape.watch(X))
    return tape.gradient(y, x)


TAPED = {
    "reverse": lambda f: srcdiff.grad(f, engine="tape")(X),
    "forward": lambda f: srcdiff.jacobian(f, engine="tape", mode="forward")(X),
    "from compiled code": lambda f: srcdiff.grad(lambda x: 1 * srcdiff.trace(f)(x))(X),
}
WAYS = TAPED | {"under a tape": under_a_tape}


def described(number):
    return f"value={-number}"


def by_way_of_variables(x):
    line = described(x[0])
    _, _, digits = line.rpartition("=")
    return float(digits)


def saved_as_text(x):
    np.savetxt(file := io.StringIO(), x, fmt="%.9f")
    file.seek(0)
    return np.loadtxt(file).sum()


def saved_to_disk(x):
    np.save("state", x)
    return np.load("state.npy").sum()


def printed_to_disk(x):
    with open("state.txt", "w") as file:
        print(x[0], file=file)
    with open("state.txt") as file:
        return float(file.read())


def stored_as_text(x):
    table = np.zeros_like(x)
    table[0] = str(x[0])
    return table.sum()


REFUSED = {
    "format": (lambda x: float(f"{x[0]:.10e}"), READ_BACK),
    "percent": (lambda x: float("%f" % x[0]), READ_BACK),  # noqa: UP031
    "scaled": (lambda x: float(f"{x[0]:.6%}"[:-1]), READ_BACK),
    "grouped": (lambda x: float(f"{1e9 * x[0]:,.0f}".replace(",", "")), READ_BACK),
    "eval": (lambda x: eval("2 * " + str(x[0])), READ_BACK),
    "repr": (lambda x: ast.literal_eval(repr(x.tolist()))[1], READ_BACK),
    "decimal": (lambda x: float(Decimal(str(x[0])) * 2), READ_BACK),
    "astype": (lambda x: x.astype(str).astype(float).sum(), READ_BACK),
    "map": (lambda x: sum(map(float, str(x)[1:-1].split())), READ_BACK),
    **{f.__name__: (f, READ_BACK) for f in (by_way_of_variables, stored_as_text)},
    **{f.__name__: (f, READ_BACK) for f in (saved_as_text, saved_to_disk, printed_to_disk)},
    "tobytes": (lambda x: np.frombuffer(x.tobytes()).sum(), "gives the bits"),
    "view": (lambda x: (x.view(np.int64) + 1).view(float).sum(), "gives the bits"),
    "pickle": (lambda x: pickle.loads(pickle.dumps(x)).sum(), "Pickling"),
    "hex": (lambda x: float.fromhex(float.hex(x[0])), "needs a true float"),
}
REFUSED_IF_TAPED = {
    "json": (lambda x: json.loads(json.dumps({"a": x.tolist()}))["a"][1], READ_BACK),
    "struct": (lambda x: struct.unpack("d", struct.pack("d", x[0]))[0], "Making a plain float"),
    "memoryview": (lambda x: memoryview(x)[0], "`memoryview` is given a value"),
}


@pytest.mark.parametrize(
    ("name", "way"),
    [(name, way) for name in REFUSED for way in WAYS]
    + [(name, way) for name in REFUSED_IF_TAPED for way in TAPED],
)
def test_reading_it_back_is_refused(name, way, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    f, cause = (REFUSED | REFUSED_IF_TAPED)[name]
    with pytest.raises(srcdiff.UnsupportedError, match=rf"(?s)test_tape_text\.py:\d+.*{cause}"):
        WAYS[way](f)


@pytest.mark.parametrize("way", TAPED)
def test_the_whole_text_of_a_number_keeps_its_derivative(way):
    assert_allclose(TAPED[way](lambda x: float(str(x[1])) * float(f"{x[2]}")), [0, 2.25, 1.5])


@pytest.mark.parametrize("way", WAYS)
def test_printing_changes_nothing(way, capsys, caplog):
    def chatty(x):
        print(f"{x[1]} {x[1:]!r}", [x[2].item()], "%.2f" % x[0])  # noqa: UP031
        logging.getLogger(__name__).warning("%g", x[1])
        np.save(io.BytesIO(), x)
        scale = float("1.5") * json.loads("[" + "4.0]")[0] * float(f"{x[0]:.1f}")
        return scale * eval("x[2]")

    assert_allclose(WAYS[way](chatty), [0, 0, 4.2])
    assert capsys.readouterr().out == "1.5 array([1.5 , 2.25]) [2.25] 0.71\n"
    assert [(each.message, each.funcName) for each in caplog.records] == [("1.5", "chatty")]


def test_a_number_that_is_read_back_may_be_logged():
    history = []

    def logged(x):
        history.append(json.loads(json.dumps({"loss": (y := x[1] ** 2)})))
        return y

    assert_allclose(TAPED["reverse"](logged), [0, 3, 0])
    assert history == [{"loss": 2.25}] and type(history[0]["loss"]) is float


def test_text_may_be_parsed_once_the_block_has_ended():
    with srcdiff.Tape() as tape:
        text = str(tape.watch(1.5))
    assert float(text) == 1.5


def parsed(text):
    return float(text.partition("=")[2])


TRACED_DESCRIBED, TRACED_PARSED = srcdiff.trace(described), srcdiff.trace(parsed)
TRACED_TABLE = srcdiff.trace(lambda x: {"line": described(x)})


@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: x[1] * parsed(TRACED_DESCRIBED(x[0])),
        lambda x: x[1] * TRACED_PARSED(described(x[0])),
        lambda x: x[1] * TRACED_PARSED(TRACED_DESCRIBED(x[0])),
        lambda x: x[1] * parsed(TRACED_TABLE(x[0])["line"]),
    ],
    ids=["out of the tape", "into the tape", "between taped calls", "in a dict"],
)
def test_text_is_followed_across_the_bridge(f, mode):
    with pytest.raises(srcdiff.UnsupportedError, match=f"{READ_BACK}|may read it back"):
        srcdiff.jacobian(f, mode=mode)(X)


def test_text_from_a_taped_call_may_be_printed(capsys):
    assert srcdiff.grad(lambda x: print(TRACED_DESCRIBED(x)) or 2 * x)(1.5) == 2.0
    assert capsys.readouterr().out == "value=-1.5\n"
