"""`scipy.sparse` and its `linalg`. A result is made dense only to be compared."""

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from srcdiff.runtime.numerics import sparse as patterns, sparse_solves
from support.samples import sample, uniform

DENSE = np.array([[3.0, 0, -1, 0], [0.5, 2, 0, 0], [0, 0, 4, 1.5], [-2, 0, 0, 2.5]])
ARRAY, MATRIX = sparse.csr_array(DENSE), sparse.csc_matrix(DENSE)
FACTORS = linalg.splu(MATRIX)
#: The first position comes twice.
ROWS, COLUMNS = np.array([0, 1, 2, 3, 0, 1, 3]), np.array([0, 1, 2, 3, 0, 2, 1])
LOAD = np.array([1.0, -2.0, 0.5, 1.5])


def enrol(function, call, **options):
    sample(function, uniform(1, 2, 4), call=call, **{"single": False, **options})


def entries(x):
    return np.concatenate([x + 3, x[:3]])


def array(x):
    return sparse.csr_array((entries(x), (ROWS, COLUMNS)), shape=(4, 4))


def matrix(x):
    return sparse.coo_matrix((entries(x), (ROWS, COLUMNS))).tocsc()


for name in ("csr", "csc", "coo", "dia", "bsr", "lil", "dok"):
    for kind in ("array", "matrix"):
        cls = getattr(sparse, f"{name}_{kind}")
        # Each form has its second order checked once; the classes share their code.
        enrol(cls, lambda x, cls=cls: cls(np.outer(x, x)).toarray(), smooth=cls is sparse.lil_array)
enrol(sparse.csr_array, lambda x: array(x).toarray(), complex=True, single=True)
enrol(sparse.csc_array, lambda x: sparse.csc_array((x, [2, 0, 1, 0], [0, 2, 2, 4])).toarray())
enrol(sparse.dia_array, lambda x: sparse.dia_array(([x, x * x], [-1, 1]), shape=(4, 4)) @ x)

enrol(sparse.diags, lambda x: sparse.diags([x[1:], x, 2.0], [-1, 0, 2], format="csr") * x)
enrol(
    sparse.diags_array, lambda x: (ARRAY.T @ sparse.diags_array(x) @ array(x)) @ LOAD, complex=True
)
enrol(sparse.spdiags, lambda x: sparse.spdiags([x, x * x], [0, 1], 4, 4).toarray())
enrol(sparse.kron, lambda x: sparse.kron(array(x), matrix(x)[:2]).toarray())
enrol(sparse.bmat, lambda x: sparse.bmat([[matrix(x), MATRIX], [None, MATRIX * x[0]]]).toarray())
enrol(sparse.block_array, lambda x: sparse.block_array([[array(x)], [ARRAY]]).toarray())
for function in (sparse.hstack, sparse.vstack, sparse.block_diag):
    enrol(function, lambda x, function=function: function([ARRAY, array(x)]).toarray())
for function in (sparse.tril, sparse.triu):
    enrol(function, lambda x, function=function: function(array(x), -1).toarray())
enrol(sparse.issparse, lambda x: x * x if sparse.issparse(array(x)) else x)


def with_diagonal(x, make):
    made = make(4, format="csr")
    made.setdiag(x[:3], 1)
    return made @ x


for function in (sparse.eye, sparse.eye_array, sparse.identity):
    enrol(function, lambda x, function=function: with_diagonal(x, function))

enrol(
    patterns.sparse_product, lambda x: ARRAY @ x + x @ ARRAY + MATRIX * x, complex=True, single=True
)
enrol(patterns.sparse_product, lambda x: np.outer(x, x) @ array(x), complex=True, single=True)
enrol(patterns.unpacked, lambda x: (ARRAY * array(x) - ARRAY / x[0]).toarray())
enrol(
    patterns.unpacked, lambda x: (abs(array(x)).power(2) + DENSE, matrix(x).multiply(x).toarray())
)
enrol(
    patterns.unpacked,
    lambda x: (array(x).sum(0), matrix(x).mean(1).A1, array(x).diagonal(-2), array(x).data),
)
enrol(
    patterns.unpacked,
    lambda x: (array(x)[0, 0], array(x)[ROWS, COLUMNS], matrix(x)[[3, 0, 0]][:, 1::2].toarray()),
)

enrol(patterns.unpacked, lambda x: (array(x).sum((0,)), array(x).mean((1, 0)), array(x).sum(-1)))
enrol(linalg.spsolve, lambda x: linalg.spsolve(array(x), x), complex=True, single=True)
enrol(linalg.spsolve, lambda x: linalg.spsolve(matrix(x), np.outer(LOAD, x)))
enrol(linalg.spsolve, lambda x: linalg.spsolve(ARRAY, x[:, None]), complex=True)
enrol(linalg.splu, lambda x: linalg.splu(matrix(x)).solve(x, "H"), complex=True)
enrol(linalg.factorized, lambda x: linalg.factorized(matrix(x))(LOAD))
enrol(sparse_solves.sparse_solve, lambda x: FACTORS.solve(x) + FACTORS.solve(x * x, "T"))
enrol(
    linalg.spsolve_triangular,
    lambda x: linalg.spsolve_triangular(sparse.tril(array(x), format="csr"), x, unit_diagonal=True),
)
enrol(linalg.norm, lambda x: linalg.norm(array(x)))
