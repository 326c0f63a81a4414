"""Every example in the docs and in a docstring."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest

import srcdiff
from srcdiff.runtime.portable import home_of

ROOT = Path(__file__).parents[2]
PAGES = [
    page
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))
    if ">>> " in page.read_text("utf-8")
]
#: Those that import a framework have their examples run with that framework's tests.
MODULES = [
    module.name
    for module in pkgutil.walk_packages(srcdiff.__path__, "srcdiff.")
    if not re.match(r"srcdiff\.(__main__|interop\.(torch|jax|tensorflow))", module.name)
    if ">>> " in Path(module.module_finder.find_spec(module.name).origin).read_text("utf-8")
]


def keep_blank_lines(block):
    """A blank line in printed code does not end the output."""
    return re.sub(r"\n\n(?=    )", "\n<BLANKLINE>\n", block[0])


def run(test):
    # Examples stand for a user's code, so they must not seem to be in one of srcdiff's modules.
    test.globs["__name__"] = "__main__"
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    assert runner.run(test, out=report.append).failed == 0, "".join(report)


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = re.sub(r"(?s)```pycon.*?```", keep_blank_lines, page.read_text("utf-8"))
    text = re.sub(r"(?m)^```.*$", "", text)
    run(doctest.DocTestParser().get_doctest(text, {}, page.stem, str(page), 0))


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
def test_public_name_has_an_example(name):
    assert ">>> " in getattr(srcdiff, name).__doc__
