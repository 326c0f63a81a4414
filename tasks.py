"""Run one of the project's tasks, from a bare Python on any system.

A task installs what it needs in `.venv`, or in the folder that the variable VENV names.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent


class Task(NamedTuple):
    summary: str
    extras: str
    #: What the environment's Python is given, before the caller's own arguments.
    command: tuple = ()
    #: More for pip to install.
    others: tuple = ()
    #: A folder for an environment of its own, which shows that nothing else needs its packages.
    apart: str = ""


TASKS = {
    "demo": Task("Fit a simulation's parameters", "jit", ("examples/recover_parameters.py",)),
    "test": Task("Run the quick tests", "test", ("-m", "pytest", "-n", "auto", "-m", "not slow")),
    "test-frameworks": Task(
        "Test PyTorch, JAX, TensorFlow, Dask and the examples",
        "test,examples,torch,jax,dask",
        ("-m", "pytest", "-m", "frameworks", "tests/interop"),
        others=("torch==2.13.0", "tensorflow-cpu"),
        apart="frameworks",
    ),
    "test-packages": Task(
        "Test pandas and published packages",
        "pandas",
        # That file runs with the slow tests, and needs Numba even to be collected.
        (
            *("-m", "pytest", "-n", "auto", "-m", "packages", "tests/packages"),
            "--ignore=tests/packages/test_idioms_of_packages.py",
        ),
        others=("--no-compile", "-r", "tests/packages/requirements.txt", "pytest", "pytest-xdist"),
        apart="packages",
    ),
    "docs": Task("Build the manual in build/site", "docs", ("-m", "mkdocs", "build", "--strict")),
    "bench": Task("Run the benchmarks", "dev", ("benchmarks/run.py",)),
    "dev": Task("Install the tools for development", "dev"),
}


def run(*command):
    if status := subprocess.call([str(part) for part in command], cwd=ROOT):
        sys.exit(status)


def prepare(task):
    """The Python of an environment that has what `task` needs."""
    folder = ROOT / (os.environ.get("VENV") or ".venv") / task.apart
    scripts, suffix = (folder / "Scripts", ".exe") if os.name == "nt" else (folder / "bin", "")
    python = scripts / f"python{suffix}"
    stamp = folder / f"installed-{task.extras}"
    lists = ["pyproject.toml", *(name for name in task.others if name.endswith(".txt"))]
    # It is installed again if the requirements change, or if the clone has moved.
    wanted = repr([str(ROOT), task.others, [(ROOT / name).read_bytes() for name in lists]])
    # Pip comes last, so an environment that was left half made lacks it.
    if not (scripts / f"pip{suffix}").exists():
        run(sys.executable, "-m", "venv", folder)
    if not stamp.exists() or stamp.read_text("utf-8") != wanted:
        print(f"Installing .[{task.extras}] in {folder}", file=sys.stderr, flush=True)
        pip = python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"
        run(*pip, *task.others, "--editable", f".[{task.extras}]")
        stamp.write_text(wanted, "utf-8")
    return python


def main():
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="tasks:" + "".join(f"\n  {name:17}{task.summary}" for name, task in TASKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("task", choices=TASKS, metavar="task")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the task")
    given = parser.parse_args(sys.argv[1:] or ["--help"])
    if sys.version_info < (3, 11):  # noqa: UP036 - Nothing has checked the version yet.
        sys.exit(f"srcdiff needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    task = TASKS[given.task]
    python = prepare(task)
    if task.command:
        run(python, *task.command, *given.arguments)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
