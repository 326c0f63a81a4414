"""`scipy.linalg`."""

from srcdiff.adjoints.scipy_linalg import factors, solves

__all__ = ["factors", "solves"]
