"""Sparse matrices. Constant ones stay SciPy's own, and `Sparse` stands in for the others."""

from srcdiff.composites.scipy_sparse import construction, dense, operands

__all__ = ["construction", "dense", "operands"]
