"""Run the pipeline for a call, and keep its result for the next call of the same kind.

Others use `derivative` for the callables, `pipeline.Version` for what was compiled, and `pickling`.
"""

__origin__ = "machinery"

# It registers intrinsics, which must be there before anything compiles.
from srcdiff.driver import callbacks  # noqa: F401
