"""`scipy.ndimage`."""

from srcdiff.composites.scipy_ndimage import filters, interpolation

__all__ = ["filters", "interpolation"]
