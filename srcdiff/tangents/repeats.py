"""The helpers that keep derivatives right or NaN at repeated eigenvalues and singular values."""

from srcdiff.rules.registry import d, tangent_
from srcdiff.runtime.numerics.matrix_functions import function_change, with_change
from srcdiff.runtime.numerics.repeats import in_use


@tangent_(in_use, constants=("marks",))
def marked(y, x, marks):
    d[y] = d[x]


@tangent_(with_change, constants=("operands",))
def changed(y, value, a, *operands):
    d[y] = d[value] + function_change(d[a], *operands)
