"""A kernel's values are not Python's objects.

So it cannot tell whether `a is b`, nor whether a number is Python's or NumPy's.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from srcdiff.analysis.demand import asks_identity
from srcdiff.errors import PythonLine
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Function, Op
from srcdiff.native.uncompiled import NoKernel

WHICH_ARRAY = "No machine code is made for a function that asks which object one of its arrays is."
WHOSE_NUMBER = "No machine code is made for a function that asks if a number is NumPy's."


def ask_identities_first(function: Function) -> None:
    """Python answers for the parameters before any kernel. For other values, none may run."""
    block = function.block
    asking = [op for op in walk.operations(block.body) if asks_identity(op) or asks_whose(op)]
    first = [op for op in asking if set(walk.reads(op)) <= set(function.params)]
    for op in asking:
        if op not in first and any(var.type is not t.UNKNOWN for var in walk.reads(op)):
            reason = WHOSE_NUMBER if asks_whose(op) else WHICH_ARRAY
            raise NoKernel([PythonLine(op.where, reason, warns=True)])
    walk.remove_operations(block, first.__contains__)
    for op in first:
        op.boundary = True
    block.body[:0] = first


def asks_whose(op: Op) -> bool:
    """Whether an answer differs between Python's number and NumPy's, and it may be either."""
    asks = any(op.function is each for each in (type, isinstance, hasattr))
    number = walk.numeric(op.args[0]) if asks else None
    if not (number and number.forms >= {t.Form.PYTHON, t.Form.SCALAR}):
        return False
    classes: Any = walk.constant(op.args[1]) if op.function is isinstance else None
    pairs = ((value, value.item()) for value in (np.dtype(name).type(0) for name in number.dtypes))
    return not classes or any(isinstance(a, *classes) != isinstance(b, *classes) for a, b in pairs)
