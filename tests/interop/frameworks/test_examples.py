"""Each example runs as a script, and gets its answer right."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib
import nbclient
import nbformat
import numpy as np
import pytest

import srcdiff

pytestmark = pytest.mark.frameworks
EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    def script(name):
        variables = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert (tmp_path / f"{name}.png").exists()
        return variables

    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    return script


def test_wave_inversion(run):
    variables = run("wave_inversion")
    np.testing.assert_allclose(variables["found"].x, variables["truth"], atol=0.02)


def test_digits(run):
    assert run("digits")["accuracy"] > 0.96


def test_ode_fit(run):
    variables = run("ode_fit")
    np.testing.assert_allclose(variables["fit"].x, variables["truth"], rtol=0.1)


def test_bratu(run):
    variables = run("bratu")
    assert variables["iteration"] <= 6
    assert variables["u"].max() == pytest.approx(0.7971, abs=1e-4)


def test_option_greeks(run):
    variables = run("option_greeks")
    scale = variables["exact"].max(axis=1, keepdims=True)
    np.testing.assert_allclose(
        variables["estimates"] / scale, variables["exact"] / scale, atol=0.03
    )


def test_torch_layer(run):
    assert run("torch_layer")["miss"] < 0.3


def test_dask_gradient():
    # Workers import the main module again, so this one needs a process of its own.
    script = EXAMPLES / "dask_gradient.py"
    output = subprocess.check_output([sys.executable, script], text=True)
    fitted, truth = (np.array(row.split(), float) for row in re.findall(r"\[(.*)\]", output))
    np.testing.assert_allclose(fitted, truth, atol=0.02)


def test_tour():
    notebook = nbformat.read(EXAMPLES / "tour.ipynb", 4)
    for cell in notebook.cells:
        cell.get("outputs", []).clear()
    nbclient.execute(notebook)
    printed = "".join(output.text for cell in notebook.cells for output in cell.get("outputs", []))
    assert "def grad_logistic(" in printed and "def grad_grad_bump(" in printed


def test_the_manuals_examples(tmp_path):
    """Those of the page's examples that need a framework, and so are not doctests."""
    text = (EXAMPLES.parent / "docs" / "interop.md").read_text("utf-8")
    blocks = re.findall(r"(?s)```python\n(.*?)```", text)
    script = tmp_path / "page.py"
    noted = [block + "found.append(gradient)\n" * ("gradient = " in block) for block in blocks]
    script.write_text("\n".join(["found = []", *noted]), "utf-8")
    variables = runpy.run_path(str(script))
    expected = srcdiff.grad(variables["cool"])(np.array(variables["start"]), 0.1, 20)
    np.testing.assert_allclose(variables["found"], [expected] * 3, rtol=1e-4)
    np.testing.assert_allclose(variables["dw"], 0.5 / np.cosh(3) ** 2, rtol=1e-4)
