"""What each function is, apart from its derivative: its effects, memory, shape and type.

`records.record_of` gives the one record of a function, and `catalogue` fills the records in.
`library`, `purity` and `writes` answer for whole families of functions by their names. `samples`,
`shapes` and `indexing` infer results, and `models` describes libraries' objects.
"""

from srcdiff.ops import catalogue as catalogue
