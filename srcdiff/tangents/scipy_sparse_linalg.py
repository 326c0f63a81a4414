"""Sparse solves."""

from srcdiff.rules.registry import d, tangent_
from srcdiff.runtime.arrays import is_zero
from srcdiff.runtime.numerics.sparse import sparse_product
from srcdiff.runtime.numerics.sparse_solves import sparse_solve


@tangent_(sparse_solve)
def solve(x, factors, b, trans="N", a=None, entries=None):
    change = d[b]
    if not is_zero(d[entries]):
        change = change - sparse_product(a if trans == "N" else a.T, x, d[entries])
    d[x] = sparse_solve(factors, change, trans, a, entries)
