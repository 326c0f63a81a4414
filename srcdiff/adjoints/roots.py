"""The steps by which `implicit` differentiates the root of an equation."""

from srcdiff.rules.registry import adjoint, d, elementwise
from srcdiff.runtime.roots import beyond_second_order, inverse


@adjoint(inverse, constants=("system",))
def linear_solve(x, b, system, transposed=False):
    d[b] = inverse(d[x], system, not transposed)


@elementwise(beyond_second_order)
def next_order(y, change, order):
    d[change] = d[y] * beyond_second_order(change, order + 1)
