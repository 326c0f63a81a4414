"""Roots and optima."""

from srcdiff.composites.solvers import fitting, optima, roots  # noqa: F401
