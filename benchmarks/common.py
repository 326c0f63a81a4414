"""What all measurements share: starting the libraries, and printing tables."""

import importlib
from collections.abc import Sequence
from typing import Any

Args = tuple[Any, ...]
Cell = float | str  # A measurement, or the reason there is none.


def load(packages: Sequence[str]) -> None:
    """Keep library start-up out of first calls."""
    for package in packages:
        lib = importlib.import_module(package)
        if package == "numba":
            lib.njit(lambda x: x + 1.0)(1.0)
        elif package == "torch":
            lib.set_num_threads(1)
            lib.set_default_dtype(lib.float64)
            lib.func.grad(lib.sin)(lib.tensor(1.0))
        elif package == "jax":
            lib.config.update("jax_enable_x64", True)
            lib.config.update("jax_cpu_enable_async_dispatch", False)
            lib.jit(lib.grad(lib.numpy.sin))(1.0).block_until_ready()


def show(cell: Cell, scale: float = 1.0) -> str:
    if isinstance(cell, str):
        return cell
    x = cell * scale
    return f"{x:,.0f}" if x >= 100 else f"{x:#.3g}" if x >= 0.1 else f"{x:.3f}"


def table(title: str, rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(f"\n{title}")
    for label, *cells in rows:
        print(label.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")
