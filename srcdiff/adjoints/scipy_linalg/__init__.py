"""`scipy.linalg`."""

from srcdiff.adjoints.scipy_linalg import equations, factors, solves

__all__ = ["equations", "factors", "solves"]
