"""The call that a version is compiled for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from srcdiff.externals.paths import Path
from srcdiff.externals.taping import Taping


@dataclass(frozen=True)
class Inner:
    """A version of a derivative that the function calls. Its paths start from its own call."""

    #: Takes the arguments, and then the values at the `lifted` paths.
    function: FunctionType
    lifted: list[Path]
    guarded: list[Path]
    #: Pairs of an array and an axis, whose lengths must agree.
    lengths: list[tuple[tuple[Path, int], tuple[Path, int]]]
    #: Whether a call of the derivative itself would mend a NaN by a careful run.
    may_run_again: bool


@dataclass(frozen=True)
class Call:
    callee: Any
    args: tuple[Any, ...]
    #: The names of the last arguments, if they are passed by keyword.
    keywords: tuple[str, ...] = ()
    #: Positions in `args`.
    wrt: tuple[int, ...] = ()
    #: For a call bound at run time, the test of whether a leaf is active.
    is_active: Callable[[Any], bool] | None = None
    #: The version will be compiled to machine code, which needs every rank.
    is_native: bool = False
    #: Whether the tape takes over a call that cannot be compiled.
    may_tape: bool = False
    taping: Taping = field(default_factory=Taping)
    #: Leaves of the arguments in `wrt` that need no derivative; see `Options.constants`.
    constants: frozenset[tuple[Any, ...]] = frozenset()
    #: Containers whose keys or lengths have kept changing, and so are data and not structure.
    #: Also, with a last step of `IDENTITY`, the places that have held many functions.
    varying: frozenset[Path] = frozenset()
    #: The version is to be batched. Like a kernel it wants ranks, and may give up for their sake.
    is_staged: bool = False
    #: Solvers may run in machine code, even if nothing around them does.
    compiles_solvers: bool = False
    #: The version is for an exported module; see `specialize/library/assumptions.py`.
    must_stand_alone: bool = False
    #: The caller answers a `Surprise` by starting again; see `stages/repeatability.py`.
    may_expect_numbers: bool = False
    #: Compiles a callee for such arguments, if it is a derivative that can be inlined.
    inner: Callable[[Any, tuple[Any, ...]], Inner | None] | None = None


class AnyReal:
    """An example argument that means any float or float array, for the general version."""
