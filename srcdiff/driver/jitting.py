"""A version for `jit=True`: one with kernels if any compile, and otherwise that of `jit=False`."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from srcdiff import native
from srcdiff.backend.loader import users_location
from srcdiff.driver.pipeline import Version, compile_version
from srcdiff.errors import InternalError, JitFallbackWarning, PythonLine, SrcdiffError
from srcdiff.externals.calls import Call
from srcdiff.native.examples import sizes_from
from srcdiff.native.installation import NumbaUnusable, import_numba
from srcdiff.options import Options
from srcdiff.runtime import language

_warned: set[object] = set()


def compile_for_jit(call: Call, options: Options, binder: language.Binder) -> Version:
    lines: tuple[PythonLine, ...] = ()
    try:
        if not import_numba().config.DISABLE_JIT:
            call = replace(call, compiles_solvers=True)
            # Machine code has no dicts or mixed lists, so it always takes them apart.
            whole = replace(call, varying=frozenset())
            with sizes_from(call):
                return with_warning(compile_version(whole, options, binder), options)
    except (NumbaUnusable, InternalError):
        raise
    except native.NoKernel as error:
        lines = error.lines
        if isinstance(error, native.Crashed) and options.engine == "source":
            advice = "Please report it. Meanwhile, pass jit=False."
            raise InternalError(lines[0].reason, advice, lines[0].where) from error.__cause__
    except SrcdiffError as error:
        # If the fault is not the kernels', the next attempt raises it again.
        lines = (PythonLine(error.where, error.cause, warns=False),)
    version = compile_version(replace(call, is_native=False), replace(options, jit=False), binder)
    return with_warning(replace(version, in_python=lines), options)


def with_warning(version: Version, options: Options) -> Version:
    """The warning waits for a call, since `explain` and `source` compile too."""
    slow = [line for line in version.in_python if line.warns]
    if not slow:
        return version
    run = partial(warn_and_run, slow, (options, slow[0].where), version.function)
    return replace(version, function=native.standing_for(version.function, run))


def warn_and_run(lines: list[PythonLine], key: object, run: Callable[..., Any], *args: Any) -> Any:
    if key not in _warned:
        where = lines[0].where and users_location(lines[0].where)
        filename, line = (where.filename, where.line) if where else ("<unknown>", 0)
        others = f" srcdiff.explain lists {len(lines) - 1} more." * (len(lines) > 1)
        message = f"jit=True leaves line {line} to Python, which is slow. {lines[0].reason}{others}"
        warnings.warn_explicit(message, JitFallbackWarning, filename, line)
        _warned.add(key)
    return run(*args)
