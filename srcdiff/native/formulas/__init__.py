"""What a kernel is written in: arrays as formulas for one element, and the builders that emit them.

`elements` and `affine` are the data. `ScalarBuilder`, `Lengths` and `ArrayBuilder` each extend the
one before. `crossing`, `list_types`, `memory_order` and `refusals` say what a kernel can hold.
"""

from srcdiff.native.formulas.affine import ONE, ZERO, Affine
from srcdiff.native.formulas.array_builder import ArrayBuilder

__all__ = ["ONE", "ZERO", "Affine", "ArrayBuilder"]
