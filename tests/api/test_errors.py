"""Bad input gets the error that belongs to it, at the user's line, and changes nothing."""

import gc
import importlib.util
import itertools
import linecache
import sys
import threading
from functools import partial

import numpy as np
import pytest

import srcdiff
from srcdiff import ArgumentError, grad

X = np.array([0.5, 1.0, 2.0])


def square_sum(x, scale=1.0):
    return scale * np.sum(x * x)


def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("wrt", [2, -1, "y", (), (0, "x"), 0.0, None])
def test_bad_wrt(wrt):
    with pytest.raises(ArgumentError, match="wrt"):
        grad(square_sum, wrt)


def test_unknown_keyword():
    with pytest.raises(ArgumentError, match="no keyword `argnums`"):
        grad(square_sum, argnums=0)


@pytest.mark.parametrize("argument", ["text", None, np.array([True]), np.array([1.0], object)])
def test_argument_without_a_derivative(argument):
    with pytest.raises(ArgumentError, match="no derivative"):
        grad(square_sum)(argument)


def test_result_that_is_not_a_scalar():
    def doubled(x):
        return 2 * x

    with pytest.raises(ArgumentError, match=r"(?s)test_errors.py:\d+.*return 2 \* x.*shape \(3,\)"):
        grad(doubled)(X)


def test_tangent_and_seed_of_the_wrong_shape():
    with pytest.raises(ArgumentError, match=r"tangent has shape \(2,\)"):
        srcdiff.tangent(square_sum)(X, np.ones(2))
    with pytest.raises(ArgumentError, match=r"seed has shape \(2,\)"):
        srcdiff.vjp(np.sin)(X)[1](np.ones(2))


def test_message_has_the_line_the_cause_and_a_way_forward():
    def packed(x):
        return np.sum(np.frombuffer(x))

    with pytest.raises(srcdiff.SrcdiffError) as caught:
        grad(packed, engine="source")(X)
    heading, line, carets, cause, advice = str(caught.value).splitlines()
    assert heading.startswith("test_errors.py:") and heading.endswith("`packed`")
    assert line[carets.index("^") : len(carets)] == "np.frombuffer(x)"
    assert "`np.frombuffer`" in cause and "@srcdiff.adjoint" in advice


def test_unsupported_code_is_refused_only_on_active_values():
    def evaluated(x, c):
        return x * eval("2 * c", {"c": c})

    assert grad(evaluated, engine="source")(1.0, 3.0) == 6.0
    with pytest.raises(srcdiff.UnsupportedError, match="eval"):
        grad(evaluated, 1, engine="source")(1.0, 3.0)


def test_missing_source():
    with pytest.raises(srcdiff.SourceUnavailableError, match="no source"):
        grad(eval("lambda x: x * x"), engine="source")(1.0)


def test_stale_source(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def f(x):\n    return x * x\n")
    module = load(path)
    path.write_text("def f(x):\n    return x * x * x\n")
    with pytest.raises(srcdiff.SourceUnavailableError, match="is not the code"):
        grad(module.f, engine="source")(1.0)


@pytest.mark.parametrize(
    "saved",
    [
        "def f(é):\r\n\treturn é * é\r\n".encode("utf-8-sig"),
        "# coding: latin-1\ndef f(é):\n    return é * é  # carré\n".encode("latin-1"),
        "\fdef f(x):\n    '''\u2028'''\n    return x * \\\n        x".encode(),
    ],
    ids=["BOM, CRLF and tabs", "coding line", "odd line breaks"],
)
def test_source_as_people_save_it(saved, tmp_path):
    (path := tmp_path / "saved.py").write_bytes(saved)
    assert grad(load(path).f, engine="source")(3.0) == 6.0


def test_arguments_survive_a_failure_half_way():
    def fails(x, state):
        x *= 2
        state["seen"][0] = x[0]
        if x[0] > 0:
            raise KeyError("the user's own")
        return x[0]

    x, state = X.copy(), {"seen": np.zeros(1)}
    with pytest.raises(KeyError, match="the user's own"):
        grad(fails)(x, state)
    assert np.array_equal(x, X) and state["seen"][0] == 0


def test_written_argument_that_overlaps_another():
    def shifted(a, b):
        a += 1.0
        return a @ b

    x = np.arange(4.0)
    with pytest.raises(ArgumentError, match="overlaps"):
        grad(shifted)(x[1:], x[:-1])


def test_shapes_that_do_not_fit_fail_even_in_code_that_is_not_needed():
    gradient = grad(lambda x, y: np.sum(x * y))
    for _ in range(2):
        with pytest.raises(ValueError, match="broadcast"):
            gradient(np.ones(4), X)
        assert np.array_equal(gradient(X, X), X)


def interrupted_at(files, count, action):
    """Whether `action` runs so many lines of those files, at which point it is interrupted."""
    lines = itertools.count(1)

    def trace(frame, event, argument):
        # Python takes no signal between the end of a `with` block and the release of its lock.
        text = linecache.getline(frame.f_code.co_filename, frame.f_lineno or 0)
        if event == "line" and not text.lstrip().startswith("with ") and next(lines) == count:
            raise KeyboardInterrupt
        return trace if frame.f_code.co_filename.endswith(files) else None

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


@pytest.mark.parametrize(
    ("files", "step"), [(("dispatcher.py", "loader.py"), 3), (("context.py", "printer.py"), 60)]
)
def test_interrupted_compilation_leaves_nothing_broken(files, step):
    def quartic(x):
        return x**4

    settings = sys.getrecursionlimit(), gc.isenabled()
    for count in itertools.count(1, step):
        # Each registry has versions of its own.
        gradient = grad(quartic, rules=srcdiff.Registry())
        was_interrupted = interrupted_at(files, count, partial(gradient, 1.0))
        assert gradient(1.0) == 4 and gradient(np.float32(2)) == 32
        assert (sys.getrecursionlimit(), gc.isenabled()) == settings
        if not was_interrupted:
            break
    assert count > 10 * step


def test_threads_share_one_compilation(capsys):
    gradient, barrier, found = grad(lambda x: x**5, verbose=True), threading.Barrier(8), []

    def call():
        barrier.wait()
        found.append(gradient(1.0))

    threads = [threading.Thread(target=call) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == [5.0] * 8
    assert capsys.readouterr().out.count("def grad_lambda") == 1


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("kind", [np.matrix, np.ma.masked_invalid])
def test_array_with_arithmetic_of_its_own(kind):
    table = kind(np.array([[1.0, np.nan], [3.0, 4.0]]))
    with pytest.raises(srcdiff.SrcdiffError):
        grad(lambda x: np.sum(np.multiply(table, x)), engine="source")(X[:2])
