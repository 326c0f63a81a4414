"""Sparse solves and factorisations, in the matrix and in the right side."""

import numpy as np
import scipy.sparse
from scipy.sparse import linalg, tril, triu

from srcdiff.composites.scipy_sparse.arithmetic import is_sparse
from srcdiff.composites.scipy_sparse.construction import triangle
from srcdiff.composites.scipy_sparse.dense import as_array
from srcdiff.composites.scipy_sparse.matrices import as_sparse
from srcdiff.composites.solvers import linear  # noqa: F401
from srcdiff.ops import declare
from srcdiff.ops.models import Model, StandIn, model
from srcdiff.rules.registry import composite, no_rule_for
from srcdiff.runtime.numerics.sparse_solves import (
    Factored,
    dtype_of,
    factorise,
    factorise_for,
    sparse_solve,
)


class Factors(StandIn):
    """Stands in for a `SuperLU`. `a` and `entries` are what was factorised, if that is known."""

    description = "a sparse factorisation"

    def __init__(self, factors, a=None, entries=None):
        self.factors, self.a, self.entries = factors, a, entries

    def original(self):
        return self.factors

    @property
    def shape(self):
        return self.factors.shape

    def solve(self, rhs, trans="N"):
        if trans == "H":
            return np.conj(self.solve(np.conj(rhs), "T"))
        return sparse_solve(self.factors, rhs, trans, self.a, self.entries)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        no_rule_for(linalg.SuperLU, "anything but `solve`")


def example(cls, dtype, length):
    matrix = scipy.sparse.eye_array(length, dtype=dtype, format="csc")
    return Factored(matrix, None) if cls is Factored else linalg.splu(matrix)


model(Model(linalg.SuperLU, dtype_of, example, Factors), linalg.SuperLU, Factored)


def operands_of(matrix):
    """A constant matrix and None, or a pattern and entries that later writes do not reach."""
    matrix = as_sparse(matrix)
    if matrix.constant is None:
        return matrix.pattern, matrix.entries.copy()
    return matrix.constant, None


def solve_again(factors, b, trans="N", a=None, entries=None):
    if a is not None and entries is None:
        a, entries = operands_of(a)
    if isinstance(factors, Factors):
        return factors.solve(b, trans)
    return sparse_solve(factors, b, trans, a, entries)


declare(sparse_solve, with_stand_ins=solve_again)


@composite(linalg.splu)
def splu(A, permc_spec=None, **options):
    a, entries = operands_of(A)
    return Factors(factorise(a, entries, permc_spec=permc_spec, **options), a, entries)


@composite(linalg.factorized)
def factorized(A):
    return splu(A).solve


def solved(matrix, b, order):
    # SciPy factorises the transpose of a `csr` matrix, and the choice of pivots follows from that.
    by_rows = order != "triangular" and as_sparse(matrix).format == "csr"
    a, entries = operands_of(matrix)
    return sparse_solve(factorise_for(b, a, entries, order, by_rows), b, "N", a, entries)


@composite(linalg.spsolve)
def spsolve(A, b, permc_spec=None, use_umfpack=True):
    if is_sparse(b):
        if b.shape[1] != 1:
            no_rule_for(linalg.spsolve, "a sparse right side of several columns")
        return solved(A, b.toarray()[:, 0], permc_spec)
    b = np.asarray(as_array(b))
    return solved(A, b[:, 0] if b.ndim == 2 and b.shape[1] == 1 else b, permc_spec)


@composite(linalg.spsolve_triangular)
def spsolve_triangular(A, b, lower=True, *, unit_diagonal=False):
    skipped = 1 if unit_diagonal else 0
    if lower:
        read, rest = triangle(tril, A, -skipped, None), triangle(triu, A, 1, None)
    else:
        read, rest = triangle(triu, A, skipped, None), triangle(tril, A, -1, None)
    if np.any(rest.entries):
        no_rule_for(linalg.spsolve_triangular, "a matrix that is not triangular")
    if unit_diagonal:
        read = read + scipy.sparse.eye_array(read.shape[0], dtype=read.dtype)
    elif np.any(read.diagonal() == 0):
        raise np.linalg.LinAlgError("A is singular: zero entry on diagonal.")
    return solved(read, np.asarray(b), "triangular")


@composite(linalg.norm)
def norm(x, ord=None):
    if ord is not None and ord != "fro":
        no_rule_for(linalg.norm, "an `ord` other than 'fro'")
    return np.linalg.norm(as_sparse(x).without_repeats().entries)
