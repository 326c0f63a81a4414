"""`abs` at its kink, on the tape."""

from srcdiff.runtime.numerics import sides
from support.samples import normal, sample

sample(sides.sided_abs, normal(3), keywords={"slopes": 0.0})
sample(sides.unknown_slope, normal(3), keywords={"mask": False})
