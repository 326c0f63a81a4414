"""Sparse solves. The factors that gave the solution give its derivatives too."""

from srcdiff.adjoints.scipy_sparse import sampled_product
from srcdiff.rules.registry import adjoint, constant, d
from srcdiff.runtime.numerics import sparse_solves
from srcdiff.runtime.numerics.sparse_solves import sparse_solve

constant(sparse_solves.factorise, sparse_solves.factorise_for)


@adjoint(sparse_solve)
def solve(x, factors, b, trans="N", a=None, entries=None):
    if trans == "N":
        solved = sparse_solve(factors, d[x], "T", a, entries)
        d[entries] = -sampled_product(a, solved, x)
    else:
        solved = sparse_solve(factors, d[x], "N", a, entries)
        d[entries] = -sampled_product(a, x, solved)
    d[b] = solved
