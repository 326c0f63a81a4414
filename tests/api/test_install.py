"""The package installs into a fresh environment outside the checkout, and works there."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]

PROGRAM = """\
import sys
from pathlib import Path

import numpy as np

import srcdiff


def f(x):
    y = np.sin(x)
    y[0] *= x[0]
    return np.sum(y)


assert Path(srcdiff.__file__).resolve().is_relative_to(Path(sys.prefix).resolve())
x = np.array([0.5, 1.0, 2.0])
expected = np.cos(x)
expected[0] = np.sin(x[0]) + x[0] * np.cos(x[0])
np.testing.assert_allclose(srcdiff.grad(f)(x), expected, rtol=1e-12)
"""


def run(*command: str | Path, cwd: Path) -> None:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def install_and_differentiate(requirement: str | Path, folder: Path) -> None:
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    python = folder / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
    run(python, "-m", "pip", "install", requirement, cwd=folder)
    (folder / "program.py").write_text(PROGRAM, encoding="utf-8")
    run(python, "program.py", cwd=folder)


def test_wheel(tmp_path: Path) -> None:
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", "dist", ROOT, cwd=tmp_path)
    (wheel,) = (tmp_path / "dist").glob("srcdiff-*.whl")
    modules = {path.relative_to(ROOT).as_posix() for path in (ROOT / "srcdiff").rglob("*.py")}
    with zipfile.ZipFile(wheel) as archive:
        assert not {*modules, "srcdiff/py.typed"} - set(archive.namelist())
    install_and_differentiate(wheel, tmp_path)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_git_url(tmp_path: Path) -> None:
    """This installs the last commit, not the working tree."""
    install_and_differentiate(f"git+{ROOT.as_uri()}", tmp_path)
