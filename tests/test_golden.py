"""The generated text of small functions, pinned in `tests/golden`.

A case has a function `f`, its `[args]`, and the text of `[grad]` or `[tangent]`. It is also checked
against finite differences, so that `UPDATE_GOLDEN=1` cannot approve a wrong derivative.
"""

import linecache
import math
import os
import re
from pathlib import Path

import numpy as np
import pytest

import srcdiff
from support import checks
from support.case import Case

FILES = sorted(Path(__file__).with_name("golden").glob("*.test"))
CASE = re.compile(
    r"(?s)(?P<head>(?P<code>.*)\[args\] (?P<args>.*)\n\[(?P<mode>grad|tangent)\]\n)(?P<text>.*)"
)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_generated_text(path):
    parts = CASE.fullmatch(path.read_text("utf-8"))
    namespace = {"__name__": "golden", "np": np, "math": math}
    filename = f"<golden {path.stem}>"
    linecache.cache[filename] = 0, None, parts["code"].splitlines(keepends=True), filename
    exec(compile(parts["code"], filename, "exec"), namespace)
    f, args = namespace["f"], eval(f"({parts['args']},)", namespace)
    case = Case(path.stem, f, (lambda rng: args,), namespace.get("WRT", (0,)))
    checks.reverse(case)
    checks.forward(case)

    wrt = case.wrt if len(case.wrt) > 1 else case.wrt[0]
    text = srcdiff.source(getattr(srcdiff, parts["mode"])(f, wrt), *args)
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(parts["head"] + text, "utf-8")
    else:
        assert text == parts["text"]
