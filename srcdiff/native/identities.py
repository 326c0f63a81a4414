"""A kernel's arrays are not Python's objects, so it cannot tell whether `a is b`."""

from __future__ import annotations

from srcdiff.analysis.demand import asks_identity
from srcdiff.errors import PythonLine
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Function
from srcdiff.native.uncompiled import NoKernel

REASON = "No machine code is made for a function that asks which object one of its arrays is."


def ask_identities_first(function: Function) -> None:
    """Python answers for the parameters before any kernel. For other arrays, none may run."""
    block = function.block
    asking = [op for op in walk.operations(block.body) if asks_identity(op)]
    first = [op for op in asking if set(walk.reads(op)) <= set(function.params)]
    for op in asking:
        if op not in first and any(var.type is not t.UNKNOWN for var in walk.reads(op)):
            raise NoKernel([PythonLine(op.where, REASON, warns=True)])
    walk.remove_operations(block, first.__contains__)
    for op in first:
        op.boundary = True
    block.body[:0] = first
