"""Run the pipeline for a call, and keep its result for the next call of the same kind.

Others use `derivative` for the callables, `pipeline.Version` for what was compiled, and `pickling`.
"""

__origin__ = "machinery"
