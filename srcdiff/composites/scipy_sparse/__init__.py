"""Sparse matrices. Constant ones stay SciPy's own, and `Sparse` stands in for the others."""

from srcdiff.composites.scipy_sparse import construction  # noqa: F401 - registers its composites
