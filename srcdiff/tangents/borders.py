"""The borders of filters."""

from srcdiff.rules.registry import d, linear, tangent_
from srcdiff.runtime.numerics.borders import bordered, folded

linear(folded, "a")


@tangent_(bordered)
def extended(y, a, widths, mode, fill=0):
    d[y] = bordered(d[a], widths, mode)
