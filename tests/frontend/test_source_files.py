"""Source as people save it and ship it, and as Python compiles it under its options."""

import importlib
import linecache
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import srcdiff

PROGRAM = '''\
def f(x):
    größe = len("""é
""") * x  # größe
    return größe * (lambda y: y * y)(x)


def refused(x):
    return "é" and x.hex()
'''
SAVED = {
    "plain": PROGRAM.encode(),
    "bom": PROGRAM.encode("utf-8-sig"),
    "crlf": PROGRAM.replace("\n", "\r\n").encode(),
    "cr": PROGRAM.replace("\n", "\r").encode(),
    "tabs": PROGRAM.replace("    ", "\t").encode(),
    "form_feeds": ("\f\n" + PROGRAM.replace("\n\ndef", "\n\fdef")).encode(),
    "separators": PROGRAM.replace("# größe", "# a\u2028b\x85c\x1cd").encode(),
    "latin": f"# coding: latin-1\n{PROGRAM}".encode("latin-1"),
    "second_line": f"#!python\n# -*- coding: cp1252 -*-\n{PROGRAM}".encode("cp1252"),
    "no_last_newline": PROGRAM.rstrip().encode(),
}


@pytest.fixture(params=["folder", "zip"])
def imported(request, tmp_path, monkeypatch):
    def load(data):
        place = tmp_path / request.param
        if request.param == "zip":
            with zipfile.ZipFile(place, "w") as archive:
                archive.writestr("saved.py", data)
        else:
            place.mkdir()
            (place / "saved.py").write_bytes(data)
        monkeypatch.syspath_prepend(place)
        return importlib.import_module("saved")

    yield load
    del sys.modules["saved"]


@pytest.mark.parametrize("name", SAVED)
def test_saved_source(imported, name):
    module = imported(SAVED[name])
    assert srcdiff.grad(module.f, engine="source")(2.0) == 24.0
    assert srcdiff.grad(srcdiff.grad(module.f), engine="source")(2.0) == 24.0
    with pytest.raises(srcdiff.SrcdiffError, match=r'return "é" and x\.hex\(\)\n {19}\^'):
        srcdiff.grad(module.refused, engine="source")(2.0)


def test_source_that_a_traceback_has_read(imported):
    module = imported(SAVED["form_feeds"])
    linecache.getlines(module.__file__, vars(module))
    assert srcdiff.grad(module.f, engine="source")(2.0) == 24.0


def test_a_file_that_is_not_text(tmp_path):
    (path := tmp_path / "binary.py").write_bytes(b"# \xe9\n")
    exec(compile("f = lambda x: x * x", path, "exec"), namespace := {})
    with pytest.raises(srcdiff.SourceUnavailableError, match="is missing or is not text"):
        srcdiff.grad(namespace["f"], engine="source")(2.0)


def test_an_edit_inside_a_comprehension_is_noticed(tmp_path):
    text = "def f(x):\n    return sum([2 * x for _ in range(2)])\n"
    (path := tmp_path / "edited.py").write_text(text.replace("2 * x", "3 * x"))
    exec(compile(text, path, "exec"), namespace := {})
    with pytest.raises(srcdiff.SourceUnavailableError, match="is not the code"):
        srcdiff.grad(namespace["f"], engine="source")(1.0)


ONE_LINE = """\
square, fivefold = lambda x: x * x, lambda x: 5 * x
up, down = lambda x: x - 2.0, lambda x: 2.0 - x
outer = lambda k: lambda x: k * x, lambda k: lambda x: x / k
sums = lambda x: sum([2 * x for _ in "a"]), lambda x: sum([7 * x for _ in "a"])


def made_inside(x):
    first, second, same = lambda y: y * x, lambda y: y / x, lambda y: y * x
    return first(2.0) + second(9.0) + same(10.0)


class Private:
    __k = 4.0
    both = lambda self, x: x * self.__k, lambda self, x: self.__k - x
"""
SLOPES = """\
import srcdiff
from one_line import *

for f in square, fivefold, up, down, outer[0](4), outer[1](4), *sums, made_inside:
    print(srcdiff.grad(f, engine="source")(3.0))
for f in Private.both:
    print(srcdiff.grad(f, 1, engine="source")(Private(), 3.0))
"""


@pytest.mark.parametrize(
    ("compiled", "run"),
    [(False, False), (True, True), pytest.param(True, False, marks=pytest.mark.slow)],
    ids=["columns", "no columns", "cached without columns"],
)
def test_lambdas_on_one_line(tmp_path, compiled, run):
    def python(program, no_columns):
        environment = os.environ | {"PYTHONPATH": str(Path(srcdiff.__file__).parents[1])}
        flags = ["-X", "no_debug_ranges"] * no_columns
        return subprocess.check_output(
            [sys.executable, "-B", *flags, "-c", program], cwd=tmp_path, env=environment
        )

    (tmp_path / "one_line.py").write_text(ONE_LINE)
    python("import py_compile; py_compile.compile('one_line.py')", compiled)
    slopes = list(map(float, python(SLOPES, run).split()))
    assert slopes == [6, 5, 1, -1, 4, 0.25, 2, 7, 11, 4, -1]
