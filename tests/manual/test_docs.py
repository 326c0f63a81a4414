"""Every example in the docs and in a docstring."""

import ast
import doctest
import importlib
import pkgutil
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import srcdiff
from srcdiff.cli import main
from srcdiff.runtime.portable import home_of

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(?ms)^```(python|pycon|console)\n(.*?)^```$")
#: Those that import a framework have their examples run with that framework's tests.
MODULES = [
    module.name
    for module in pkgutil.walk_packages(srcdiff.__path__, "srcdiff.")
    if not re.match(r"srcdiff\.(__main__|interop\.(torch|jax|tensorflow))", module.name)
    if ">>> " in Path(module.module_finder.find_spec(module.name).origin).read_text("utf-8")
]


def pages():
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]):
        code = "".join(block[2] for block in BLOCK.finditer(page.read_text("utf-8")))
        if code and "import torch" not in code:
            is_slow = "jit=True" in code or page.parent.name == "recipes"
            name = page.relative_to(ROOT).as_posix()
            yield pytest.param(page, id=name, marks=[pytest.mark.slow] * is_slow)


def statements(code):
    """Doctest takes one statement at a time."""
    lines = code.splitlines(keepends=True)
    for node in ast.parse(code).body:
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) - 1
        yield doctest.Example("".join(lines[first : node.end_lineno]), "", lineno=first)


def session(code):
    """A blank line in printed code does not end the output."""
    return doctest.DocTestParser().get_examples(re.sub(r"\n\n(?=    )", "\n<BLANKLINE>\n", code))


def commands(code):
    for command in re.finditer(r"(?m)^\$ srcdiff (.*)\n((?:[^$].*\n)*)", code):
        source = f"assert run_command({shlex.split(command[1])}) == 0"
        yield doctest.Example(source, command[2], lineno=code.count("\n", 0, command.start()))


def run(test):
    # Examples stand for a user's code, so they must not seem to be in one of srcdiff's modules.
    test.globs["__name__"] = "__main__"
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    assert runner.run(test, out=report.append).failed == 0, "".join(report)


@pytest.mark.parametrize("page", list(pages()))
def test_page(page, tmp_path, monkeypatch):
    """The blocks of a page run in turn. One that starts with `# name.py` is saved as that file."""
    monkeypatch.chdir(tmp_path)
    text, examples = page.read_text("utf-8"), []
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        if named := re.match(r"# (\w+\.py)\n", code):
            Path(named[1]).write_text(code, "utf-8")
            continue
        found = list({"python": statements, "pycon": session, "console": commands}[language](code))
        assert found, f"nothing to run in:\n{code}"
        for example in found:
            example.lineno += text.count("\n", 0, block.start(2))
        examples += found
    run(doctest.DocTest(examples, {"run_command": main}, page.stem, str(page), 0, None))


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name, monkeypatch):
    module = importlib.import_module(name)
    for value in vars(module).values():
        if callable(value) and home_of(value) == name != value.__module__:
            # Doctest skips what names another module as its own.
            monkeypatch.setattr(value, "__module__", name)
    for test in doctest.DocTestFinder().find(module, extraglobs={"srcdiff": srcdiff, "np": np}):
        run(test)


@pytest.mark.parametrize("name", srcdiff.__all__)
def test_public_name_has_an_example_and_a_place_in_the_reference(name):
    assert ">>> " in getattr(srcdiff, name).__doc__
    reference = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/api/*.md"))
    assert f"::: srcdiff.{name}\n" in reference
