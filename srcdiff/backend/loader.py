"""Run the text of a generated module, where debuggers and tracebacks can find it."""

from __future__ import annotations

import linecache
from itertools import count
from typing import Any

from srcdiff.backend.printer import Module
from srcdiff.errors import ORIGINS

_numbers = count(1)


def load(module: Module, name: str) -> dict[str, Any]:
    """The globals of the module, once it has run."""
    filename = f"<{name}-{next(_numbers)}>"
    # Without a time of modification, `linecache` never takes the entry for stale.
    linecache.cache[filename] = len(module.text), None, module.text.splitlines(True), filename
    namespace = {**module.globals, "__name__": "generated", ORIGINS: module.origins}
    exec(compile(module.text, filename, "exec", dont_inherit=True), namespace)
    return namespace
