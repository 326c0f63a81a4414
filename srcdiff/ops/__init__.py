"""What each function is, apart from its derivative: its effects, memory, shape and type.

`record_of` gives the one record of a function, and `catalogue` fills the records in.
`library`, `purity` and `writes` answer for whole families of functions by their names. `samples`,
`shapes` and `indexing` infer results, and `models` describes libraries' objects.
"""

from srcdiff.ops.catalogue.arithmetic import ARITHMETIC, BITWISE, COMPARISONS
from srcdiff.ops.catalogue.objects import LOGGING
from srcdiff.ops.indexing import is_basic
from srcdiff.ops.records import declare, having, record_of, spellings

__all__ = [
    "ARITHMETIC",
    "BITWISE",
    "COMPARISONS",
    "LOGGING",
    "declare",
    "having",
    "is_basic",
    "record_of",
    "spellings",
]
