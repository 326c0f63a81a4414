"""How each operation on numbers and arrays becomes formulas and loops, a file for each family.

Importing this package fills `registry.LOWERINGS`. `special` finds SciPy's functions by name.
"""

from srcdiff.native.arrays import creation, elementwise, indexing, products, reductions, shapes

__all__ = ["creation", "elementwise", "indexing", "products", "reductions", "shapes"]
