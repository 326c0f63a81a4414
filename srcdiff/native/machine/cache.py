"""Machine code on disk, under a hash of all that went into it.

An entry starts with a checksum of its own contents. Whatever goes wrong with an entry or with the
folder only costs a compilation.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import sys
import tempfile
from contextlib import suppress
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

#: Past this many entries, those that were used longest ago are deleted.
MOST_ENTRIES = 2000
SUFFIX = ".kernel"
CHECKSUM_BYTES = hashlib.sha256().digest_size


def folder() -> Path | None:
    """None if the cache is switched off."""
    if (chosen := os.environ.get("SRCDIFF_CACHE_DIR")) is not None:
        return Path(chosen) if chosen else None
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "srcdiff")


@cache
def toolchain() -> str:
    """All that shapes the machine code, apart from a kernel's code and signature."""
    versions = sys.version, np.__version__, numba.__version__, llvmlite.__version__
    settings = {name: value for name, value in vars(numba.config).items() if name.isupper()}
    plain = sorted(
        (name, repr(value))
        for name, value in settings.items()
        if isinstance(value, (int, str)) and "THREAD" not in name
    )
    # The package may be inside a zip, where its files have no paths of their own.
    files = [*resources.files("srcdiff.native.machine").iterdir()]
    files += [
        f for f in resources.files("srcdiff.runtime.numerics").iterdir() if "special." in f.name
    ]
    files.append(resources.files("srcdiff.runtime") / "checkpoints.py")
    helpers = sorted(file.read_bytes() for file in files if file.is_file())
    return repr((versions, cpu_target.target_context.codegen().magic_tuple(), plain, helpers))


def key_for(*parts: object) -> str:
    return hashlib.sha256(repr((toolchain(), parts)).encode()).hexdigest()


def checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


def load(key: str) -> Any:
    """Numba's result of an earlier compilation, or None."""
    with suppress(Exception):
        if place := folder():
            path = place / f"{key}{SUFFIX}"
            contents = path.read_bytes()
            payload = contents[CHECKSUM_BYTES:]
            if contents[:CHECKSUM_BYTES] == checksum(key, payload):
                with suppress(OSError):
                    path.touch()
                rtsys.initialize(cpu_target.target_context)
                return CompileResult._rebuild(cpu_target.target_context, *pickle.loads(payload))
    return None


def save(key: str, compiled: Any) -> None:
    with suppress(OSError, RuntimeError):
        if (place := folder()) and not compiled.library.has_dynamic_globals:
            payload = serialize.dumps(compiled._reduce())
            place.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=place, suffix=SUFFIX, delete=False) as file:
                file.write(checksum(key, payload) + payload)
            os.replace(file.name, place / f"{key}{SUFFIX}")
            evict(place)


def evict(place: Path) -> None:
    entries = list(place.glob(f"*{SUFFIX}"))
    if len(entries) > MOST_ENTRIES:
        entries.sort(key=lambda path: path.stat().st_mtime)
        for path in entries[: -MOST_ENTRIES * 3 // 4]:
            path.unlink()
