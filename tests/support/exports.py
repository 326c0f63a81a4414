"""Load an exported module, and lint it."""

import ast
import subprocess
import sys

import pytest

import srcdiff


def imports_of(text):
    nodes = list(ast.walk(ast.parse(text)))
    names = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    return {*names, *(node.module for node in nodes if isinstance(node, ast.ImportFrom))}


def exported(df, *args, **kwargs):
    text = srcdiff.export(df, *args, **kwargs)
    assert not [name for name in imports_of(text) if name.startswith("srcdiff")]
    namespace = {"__name__": "exported"}
    exec(compile(text, "exported.py", "exec"), namespace)
    return namespace[df.__name__]


def ruff_findings(folder):
    pytest.importorskip("ruff")
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--quiet", folder]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stdout + done.stderr
