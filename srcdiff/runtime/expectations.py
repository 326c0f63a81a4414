"""The check that a value of unknown type is a real number; see `stages/repeatability.py`."""

from __future__ import annotations

from typing import Any

import numpy as np

# An exported module cannot start again, so it must not be given a copy of the check.
__origin__ = "machinery"

EXPECTED = frozenset({float, int, bool, np.float64, np.int64})


class Surprise(Exception):
    """A version that expects numbers cannot go on. The call starts again with one that does not."""


def expect_number(value: Any) -> None:
    if type(value) not in EXPECTED:
        raise Surprise
