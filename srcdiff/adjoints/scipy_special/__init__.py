"""`scipy.special`."""

from srcdiff.adjoints.scipy_special import logistic, physics, probability

__all__ = ["logistic", "physics", "probability"]
