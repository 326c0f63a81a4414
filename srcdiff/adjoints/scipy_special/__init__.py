"""`scipy.special`."""

from srcdiff.adjoints.scipy_special import logistic, orders, physics, probability

__all__ = ["logistic", "orders", "physics", "probability"]
