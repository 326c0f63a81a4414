"""Generated code as `inspect`, tracebacks, `pdb`, Jupyter and `explain` show it."""

import gc
import html
import inspect
import linecache
import os
import re
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest

import srcdiff
from srcdiff import d, explain, grad

ROOT = Path(__file__).resolve().parents[2]
X = np.array([0.5, 1.0, 2.0])


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(i for i, line in enumerate(lines) if text in line)


def test_getsource_gives_the_latest_version_or_else_the_general_one():
    def f(x, y):
        return np.sum(x * y)

    df = grad(f)
    assert inspect.getsource(df) == srcdiff.source(df)
    df(X, X)
    assert inspect.getsource(df) == srcdiff.source(df, X, X) != srcdiff.source(df)
    assert "def tangent_grad_f" in inspect.getsource(srcdiff.hvp(f))
    assert "def backward_f" in inspect.getsource(srcdiff.vjp(f))


def test_getsource_says_why_there_is_none_yet():
    with pytest.raises(OSError, match="no source to show yet"):
        inspect.getsource(grad(lambda p: p["w"]))


def test_other_introspection_does_not_compile(capsys):
    df = grad(lambda x: x * x, verbose=True)
    assert str(inspect.signature(df)) == "(x)"
    inspect.getmembers(df), inspect.unwrap(df), repr(df)
    assert capsys.readouterr().out == ""


def solver(x):
    return 2 * x


def solver_adjoint(dy):
    raise np.linalg.LinAlgError("did not converge")


@srcdiff.adjoint(solver)
def _(y, x):
    d[x] = solver_adjoint(d[y])


def model(x, depth=0):
    if depth:
        return model(x, depth - 1)
    state = solver(x * x)
    return np.sum(state)


@pytest.mark.parametrize(
    "call",
    [
        lambda: grad(model)(X),
        lambda: grad(model)(X, 2),
        lambda: srcdiff.vjp(model)(X)[1](1.0),
        lambda: srcdiff.jacobian(model, mode="reverse")(X),
    ],
)
def test_an_exception_in_the_backward_pass_names_the_line_that_it_reverses(call):
    for _ in ("when it compiles", "and afterwards"):
        with pytest.raises(np.linalg.LinAlgError) as caught:
            call()
        (note,) = caught.value.__notes__
        assert f"`model`, reversing test_debugging.py:{line_of(model, 'solver(')}" in note
        assert "state = solver(x * x)" in note


def test_a_traceback_shows_generated_lines_and_the_functions_own_error_is_unchanged():
    def f(x, i):
        return np.sin(x[i]) ** 2

    with pytest.raises(IndexError) as caught:
        grad(f)(X, 5)
    last = traceback.extract_tb(caught.tb)[-1]
    assert (last.name, "x[i]" in last.line) == ("grad_f", True)
    assert not hasattr(caught.value, "__notes__")


def test_the_text_of_a_version_goes_with_it():
    from srcdiff.backend import loader, printer

    function = loader.load(printer.Module("def f():\n    pass\n", {}, {}, [[]]), "f")["f"]
    filename = function.__code__.co_filename
    gc.collect()
    assert linecache.getline(filename, 1) == "def f():\n"
    del function
    gc.collect()
    assert filename not in linecache.cache


PROGRAM = """\
import srcdiff


@srcdiff.differentiable
def f(x, stop):
    y = x * x
    with srcdiff.insert_grad_of(y) as dy:
        if stop:
            breakpoint()
            dy = dy + 0
    return y * 7


df = srcdiff.grad(f)
df(3.0, False)
breakpoint()
print("gradient", df(3.0, True))
"""


def test_pdb(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    commands = ["break df.__wrapped__", "continue", "longlist", "p 'x is', x", "continue"]
    commands += ["list", "p 'dy is', dy", "!dy = 1.0", "continue"]
    done = subprocess.run(
        [sys.executable, tmp_path / "program.py"],
        input="\n".join(commands) + "\n",
        env={**os.environ, "PYTHONPATH": str(ROOT), "PYTHONBREAKPOINT": "", "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        check=True,
    )
    in_derivative, _, in_block = done.stdout.partition("('x is', 3.0)")
    assert re.search(r"\d+\s+# Grad of: y = x \* x", in_derivative)
    assert re.search(r"9\s+(->)?\s+breakpoint\(\)", in_block)
    assert "('dy is', 7.0)" in in_block
    assert "gradient 6.0" in in_block


def test_markup_stays_text_in_html():
    def f(x):
        return x * len("</pre><script>alert(1)</script>") * x

    shown = grad(f)._repr_html_()
    assert "<script>" not in shown
    assert "<script>alert(1)" in html.unescape(re.sub("<[^>]*>", "", shown))
    assert grad(lambda p: p["w"])._repr_html_() is None


def test_jupyter(tmp_path):
    pytest.importorskip("ipykernel")
    from jupyter_client.manager import start_new_kernel

    environment = {**os.environ, "PYTHONPATH": str(ROOT), "IPYTHONDIR": str(tmp_path)}
    manager, client = start_new_kernel(env=environment, cwd=tmp_path)

    def run(cell):
        messages = []
        reply = client.execute_interactive(cell, timeout=120, output_hook=messages.append)
        assert reply["content"]["status"] == "ok", reply["content"]["traceback"]
        results = [each["content"]["data"] for each in messages if "data" in each["content"]]
        return results[-1] if results else reply["content"]["payload"]

    try:
        run("import numpy as np, srcdiff\nGAIN = 2.0\ndef helper(x):\n    return np.sin(x)")
        run("%time _ = 0\ndef f(x):\n    return GAIN * helper(x)\ndf = srcdiff.grad(f)")
        assert run("df(0.0)")["text/plain"] == "2.0"
        assert re.search(r"<span style=[^>]*>grad_f</span>", run("df")["text/html"])
        assert "# Grad of:" in run("df??")[0]["data"]["text/plain"]
        run("def helper(x):\n    return x * x")
        assert run("df(4.0)")["text/plain"] == "16.0"
        run("exec(srcdiff.export(df, 1.0), exported := {})")
        assert run("exported['grad_f'](4.0)")["text/plain"] == "16.0"
        run(PROGRAM.partition("df = ")[0])
        assert run("f(3.0, True), srcdiff.grad(f)(3.0, False)")["text/plain"] == "(63.0, 42.0)"
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def power(x, n, finish=float):
    """Each call gets another function, so the recursion has no fixed types."""
    return power(x, n - 1, lambda y: x * finish(y)) if n else finish(1.0)


def relax(u):
    return np.tanh(u)


def simulate(u, steps):
    print("running")
    for _ in range(steps):
        u = relax(u)
    for _ in range(steps):
        u = 0.5 * u
    return np.var(solver(u))


def rows_at(report, function, text):
    place = f"test_debugging.py:{line_of(function, text)}"
    rows = [re.split(r"  +", line.strip()) for line in report.splitlines()]
    return [row[1:] for row in rows if row[0] == place]


def test_explain_goes_line_by_line_and_runs_nothing(capsys):
    report = explain(grad(simulate), X, 3)
    assert capsys.readouterr().out == ""
    assert rows_at(report, relax, "tanh") == [["np.tanh", "rule"]]
    assert rows_at(report, simulate, "relax") == [["relax", "compiled"]]
    assert rows_at(report, simulate, "np.var") == [["np.var", "rule"], ["solver", "your rule"]]
    saved = [line for line in report.splitlines() if "for _ in range" in line]
    assert saved[0].endswith("(a 1-D array), on each trip")
    assert saved[1].endswith("nothing")
    assert repr(report) == report


def test_explain_shows_what_is_left_to_run_time():
    report = explain(srcdiff.tangent(power), 2.0, 3)
    assert "bound at run time" in rows_at(report, power, "return")[0]
    assert "Saved" not in report


def multiples(x):
    yield from (x, 2 * x)


def consumer(x):
    return sum(multiples(x))


traced = srcdiff.trace(relax)


def test_explain_says_what_is_taped_and_why():
    def f(x):
        y = consumer(x)
        return traced(y)

    report = explain(grad(f), 1.0)
    ((name, outcome),) = rows_at(report, f, "consumer")
    assert (name, outcome[:7], "generator `multiples`" in outcome) == ("consumer", "taped: ", True)
    assert rows_at(report, f, "traced") == [["relax", "taped"]]
    assert "Every call is taped" in explain(grad(f, engine="tape"), 1.0)


@pytest.mark.parametrize("tool", [srcdiff.source, srcdiff.export])
def test_the_tape_has_no_code_to_show(tool):
    with pytest.raises(srcdiff.ArgumentError, match="taken on the tape"):
        tool(grad(relax, engine="tape"), 1.0)
    with pytest.raises(srcdiff.ArgumentError, match="not a derivative"):
        tool(traced, 1.0)


def test_explain_lists_copies():
    def f(x):
        y = np.sin(x)
        z = y * y
        y[0] = 0.0
        return np.sum(z * y)

    assert "y (a copy of a 1-D array)" in explain(grad(f), X)
