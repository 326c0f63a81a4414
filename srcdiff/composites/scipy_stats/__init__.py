"""`scipy.stats`: densities and distribution functions, written out from their formulas."""

from srcdiff.composites.scipy_stats import methods, multivariate, summaries

__all__ = ["methods", "multivariate", "summaries"]
