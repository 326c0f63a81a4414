"""`scipy.stats`: densities and distribution functions, written out from their formulas."""

from srcdiff.composites.scipy_stats import densities, methods, multivariate, summaries

__all__ = ["densities", "methods", "multivariate", "summaries"]
