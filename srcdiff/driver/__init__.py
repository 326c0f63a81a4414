"""Run the pipeline for a call, and keep its result for the next call of the same kind."""

__origin__ = "machinery"
