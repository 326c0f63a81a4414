"""The `srcdiff` command."""

import io
import os
import runpy
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pytest

import srcdiff
from srcdiff import cli

ROOT = Path(__file__).resolve().parents[2]
MODEL = """\
import numpy as np

print("loading the model")
DATA = np.array([1.0, 2.0, 3.0])


def loss(w, scale=2.0):
    return scale * np.sum(np.sin(w * DATA))


def area(sides):
    return sides[0] * sides[1]


if __name__ == "__main__":
    raise SystemExit("only as a script")
"""
DATA = np.array([1.0, 2.0, 3.0])
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT), "NO_COLOR": ""}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "cli_model.py").write_text(MODEL, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path.resolve())):
            del sys.modules[name]


def run(*args):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        return subprocess.CompletedProcess(args, cli.main(args), out.getvalue(), err.getvalue())


def run_process(*args):
    command = [sys.executable, "-m", "srcdiff", *args]
    return subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT)


def printed(*args):
    done, module = run_process(*args), {}
    assert done.returncode == 0, done.stderr
    exec(done.stdout, module)
    return module


def test_prints_only_the_general_version(folder):
    gradient = printed("grad", "cli_model.py:loss")["grad_loss"]
    np.testing.assert_allclose(gradient(DATA), 2 * DATA * np.cos(DATA * DATA))
    assert gradient(0, 1.0) == 6.0


def test_writes_a_file_for_an_example(folder):
    options = "--wrt", "w", "--wrt", "scale", "--example", "np.ones(3), scale=1.0", "-o", "out.py"
    done = run("grad", "cli_model.py:loss", *options)
    assert (done.returncode, done.stdout) == (0, "")
    dw, dscale = runpy.run_path("out.py")["grad_loss"](np.zeros(3), scale=3.0)
    assert (dw.tolist(), dscale) == ([3, 6, 9], 0.0)


def test_tangent_needs_no_example_of_the_tangent(folder):
    module = printed("tangent", "cli_model.py:loss", "--example", "(DATA, 1.0)")
    assert module["tangent_loss"](np.zeros(3), 1.0, np.ones(3)) == 6.0


def test_a_tuple_may_be_the_one_argument(folder):
    module = printed("grad", "cli_model.py:area", "--example", "(1.0, 2.0)")
    assert module["grad_area"]((3.0, 4.0)) == (4.0, 3.0)


def test_a_file_that_nothing_can_import_has_its_data_written_out(folder):
    shutil.move("cli_model.py", 'it\'s a "model".py')
    assert printed("grad", 'it\'s a "model".py:loss')["grad_loss"](0.0) == 12.0


def test_a_file_in_a_package(folder):
    package = folder / "cli_package"
    package.mkdir()
    (package / "__init__.py").write_text("GAIN = 3.0\n")
    (package / "part.py").write_text("from . import GAIN\n\ndef f(x):\n    return GAIN * x\n")
    assert printed("grad", "cli_package/part.py:f")["grad_f"](1.0) == 3.0


SAVED = """\
ÉCHELLE = 2.0
\f
def coût_µ(a, µ=1.0, *, côté=1.0):
\tnote = "déjà"; t = µ * a * \\
\t\ta  # très
\treturn t * côté * ÉCHELLE
"""


@pytest.mark.parametrize(
    "contents",
    [
        SAVED.replace("\n", "\r\n").encode("utf-8-sig"),
        f"# -*- coding: latin-1 -*-\n{SAVED}".encode("latin-1"),
    ],
    ids=["windows", "coding line"],
)
def test_a_file_as_an_editor_saved_it(folder, contents):
    (folder / "modèle.py").write_bytes(contents)
    options = "--wrt", "µ", "--example", "1.0, 1.0, côté=1.0"
    with redirect_stdout(io.TextIOWrapper(output := io.BytesIO(), "cp1252")):
        assert cli.main(["grad", "modèle.py:coût_µ", *options]) == 0
        exec(output.getvalue(), module := {})
    sys.modules["modèle"].ÉCHELLE = 10.0
    assert module["grad_coût_\N{GREEK SMALL LETTER MU}"](3.0, 1.0, côté=2.0) == 180.0


def test_a_redirected_module_is_utf_8_in_any_locale(folder):
    (folder / "cli_accent.py").write_text("def aire(côté):\n    return côté**2\n", "utf-8")
    with redirect_stdout(io.TextIOWrapper(output := io.BytesIO(), "cp1252")):
        assert cli.main(["grad", "cli_accent.py:aire"]) == 0
        assert "def grad_aire(côté):" in output.getvalue().decode()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("cli_model.py", "Expected FILE.py:NAME"),
        ("absent.py:loss", "Cannot read absent.py"),
        ("cli_model.py:los", "has no `los`.\nDid you mean `loss`?"),
        ("cli_model.py:DATA", "Only a function"),
        ("fails.py:f", "failed at line 2: ZeroDivisionError"),
        ("exits.py:f", "SystemExit"),
        ("garbled.py:f", "SyntaxError"),
        ("cli_model.py:loss --wrt v", "names no parameter"),
        ("cli_model.py:loss --example np.ones(", "Cannot evaluate --example"),
        ("cli_model.py:loss --example 1,2,3", "does not fit the parameters"),
        ("cli_model.py:loss --example 'text'", "has no derivative"),
        ("cli_model.py:area --example [1.0]", "IndexError"),
        ("out.py:f", "would overwrite"),
    ],
)
def test_bad_input_is_brief_and_leaves_the_output_alone(folder, args, message):
    files = {"fails": "\n1 / 0", "exits": "raise SystemExit(0)", "garbled": "def", "out": "f = abs"}
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
    done = run("grad", *args.split(), "-o", "out.py")
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert (folder / "out.py").read_text() == "f = abs"


def test_an_output_that_cannot_be_written(folder):
    done = run("grad", "cli_model.py:loss", "-o", "absent/out.py")
    assert done.returncode == 1
    assert "Cannot write" in done.stderr


def test_rules():
    rows = [line.split() for line in run("rules").stdout.splitlines()]
    assert ["numpy.sin", "rule", "rule"] in rows
    assert ["math.floor", "constant", "constant"] in rows
    missing = run("rules", "--missing", "statistics", "math").stdout
    assert "statistics.mode" in missing
    assert "math.sin " not in missing
    assert "Cannot import" in run("rules", "no_such_module").stderr


def test_help_and_version():
    assert run_process("--version").stdout == f"srcdiff {srcdiff.__version__}\n"
    assert "--example" in run_process("grad", "--help").stdout
    assert run_process().returncode == 2


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_on_a_terminal(folder, no_color):
    primary, secondary = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-m", "srcdiff", "grad", "cli_model.py:loss"]
    with subprocess.Popen(command, stdout=secondary, env={**ENVIRONMENT, "NO_COLOR": no_color}):
        os.close(secondary)
        output = b""
        with open(primary, "rb", buffering=0) as terminal:
            try:
                while chunk := terminal.read(4096):
                    output += chunk
            except OSError:
                # Linux signals the end of a terminal's output this way.
                pass
    assert b"grad_loss" in output
    assert (b"\x1b[" in output) == (not no_color)


@pytest.mark.slow
def test_the_installed_command(folder):
    subprocess.run([sys.executable, "-m", "venv", "venv"], check=True)
    scripts = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    for command in (
        [scripts / "python", "-m", "pip", "install", "--quiet", ROOT],
        [scripts / "srcdiff", "grad", "cli_model.py:loss", "-o", "out.py"],
        [scripts / "python", "-m", "pip", "uninstall", "--quiet", "--yes", "srcdiff"],
        [scripts / "python", "-c", "import out; assert out.grad_loss(0.0) == 12.0"],
    ):
        subprocess.run(command, check=True, env=clean)
