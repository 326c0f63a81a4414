"""Give the front end every function in some packages' Python files, without running them.

PYTHONPATH=tests python -m fuzz.libraries numpy scipy stdlib
"""

from __future__ import annotations

import importlib.util
import inspect
import linecache
import sys
import sysconfig
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import CodeType

from srcdiff.errors import SourceUnavailableError, SrcdiffError
from srcdiff.frontend.lower import lower
from srcdiff.frontend.source import nested_codes

SKIPPED_FOLDERS = {"site-packages", "test", "tests", "idle_test"}
COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>", "<generic", "__annotate__")


def files_of(package: str) -> list[Path]:
    if package == "stdlib":
        root = Path(sysconfig.get_path("stdlib"))
    else:
        root = Path(importlib.util.find_spec(package).origin).parent
    found = sorted(root.rglob("*.py"))
    return [path for path in found if SKIPPED_FOLDERS.isdisjoint(path.relative_to(root).parts)]


def is_function(code: CodeType) -> bool:
    # What evaluates a `type` statement or a type's bound takes an argument that nobody could name.
    is_annotation = code.co_varnames[:1] == (".format",)
    is_scope = is_annotation or code.co_name.startswith(COMPREHENSIONS)
    return bool(code.co_flags & inspect.CO_NEWLOCALS) and not is_scope


def outcomes(path: Path) -> Iterator[tuple[str, str]]:
    """For each function, `lowered`, `refused` or `FAULT`, and where and why."""
    with warnings.catch_warnings(action="ignore"):
        module = compile(path.read_bytes(), str(path), "exec", dont_inherit=True)
    for code in nested_codes(module):
        if not is_function(code):
            continue
        place = f"{path}:{code.co_firstlineno} {code.co_name}"
        try:
            yield "refused" if lower(code, None).unsupported else "lowered", place
        except Exception as error:
            # The text is at hand and unchanged, so not finding it is a fault too.
            fair = isinstance(error, SrcdiffError) and not isinstance(error, SourceUnavailableError)
            yield "refused" if fair else "FAULT", f"{place}: {type(error).__name__} {error!s:.80}"
    linecache.cache.pop(str(path), None)


def main(packages: list[str]) -> int:
    faults = 0
    for package in packages:
        counts: Counter[str] = Counter()
        for path in files_of(package):
            for outcome, detail in outcomes(path):
                counts[outcome] += 1
                if outcome == "FAULT":
                    print(detail.partition("\n")[0], flush=True)
        print(package, dict(counts), flush=True)
        faults += counts["FAULT"]
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
