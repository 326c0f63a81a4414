"""The helpers that keep derivatives right or NaN at repeated eigenvalues and singular values."""

import numpy as np

from srcdiff.rules.registry import adjoint, constant, d, elementwise
from srcdiff.runtime.arrays import unbroadcast
from srcdiff.runtime.numerics import repeats
from srcdiff.runtime.numerics.matrix_functions import function_adjoint, with_change

constant(repeats.are_close, repeats.are_same_positions, repeats.is_diagonal, repeats.repeat_marks)
constant(repeats.divided_differences, repeats.gap_weights, repeats.sum_weights)
constant(repeats.span_weights, repeats.column_scales)


@elementwise(repeats.held)
def held(y, x, orders):
    # `transform/spectral` keeps the orders that were planned for away from this rule.
    d[x] = d[y] * np.nan


@adjoint(repeats.in_use, constants=("marks",))
def in_use(y, x, marks):
    d[x] = d[y] + marks


@adjoint(with_change, constants=("operands",))
def changed(y, value, a, *operands):
    d[value] = d[y]
    d[a] = unbroadcast(function_adjoint(d[y], *operands), a)
