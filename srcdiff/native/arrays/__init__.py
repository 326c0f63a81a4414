"""How each operation on numbers and arrays becomes formulas and loops, a file for each family.

Importing this package fills `registry.LOWERINGS`. `special` finds SciPy's functions by name.
"""

from srcdiff.native.arrays import (
    creation as creation,
    elementwise as elementwise,
    indexing as indexing,
    linalg as linalg,
    products as products,
    reductions as reductions,
    shapes as shapes,
    tables as tables,
)
