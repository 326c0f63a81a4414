"""What `tasks.py` asks of pip. CI runs the tasks themselves."""

import os
import sys

import pytest

import tasks


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """Those that are run, in a clone that has only a `pyproject.toml`."""
    commands = []

    def call(command, cwd):
        commands.append(" ".join(command[1:]))
        if command[1:3] == ["-m", "venv"]:
            pip = tmp_path / ".venv" / ("Scripts/pip.exe" if os.name == "nt" else "bin/pip")
            pip.parent.mkdir(parents=True)
            pip.touch()
        return 3 if "failing" in command else 0

    (tmp_path / "pyproject.toml").touch()
    monkeypatch.setattr(tasks, "ROOT", tmp_path)
    monkeypatch.setattr(tasks.subprocess, "call", call)
    monkeypatch.delenv("VENV", raising=False)
    return commands


def test_installs_only_when_the_requirements_change(commands, tmp_path):
    tasks.prepare(tasks.TASKS["demo"])
    tasks.prepare(tasks.TASKS["demo"])
    (tmp_path / "pyproject.toml").write_text("[project]", "utf-8")
    tasks.prepare(tasks.TASKS["demo"])
    assert [command.split()[1] for command in commands] == ["venv", "pip", "pip"]


def test_arguments_and_status_pass_through(commands, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["tasks.py", "test", "-k", "failing"])
    with pytest.raises(SystemExit, match="3"):
        tasks.main()
    assert commands[-1] == "-m pytest -n auto -m not slow -k failing"
