"""`scipy.linalg`. Matrices are unsymmetric, so that reading the wrong triangle shows."""

import numpy as np
from scipy import linalg

from support.samples import sample, uniform


def matrix(r, *stack, order=3):
    """Either triangle stands for a positive definite matrix with distinct eigenvalues."""
    return r.uniform(-0.3, 0.3, (*stack, order, order)) + np.diag(2.0 + np.arange(order))


def square(r):
    return (matrix(r),)


def system(*shape, stack=()):
    return lambda r: (matrix(r, *stack), r.normal(size=shape))


def shuffled(*shape):
    return lambda r: (matrix(r)[[2, 0, 1]], r.normal(size=shape))


def banded(count, diagonal, *shape):
    def make(r):
        bands = r.uniform(-0.5, 0.5, (count, 5))
        bands[diagonal] += 3
        return bands, r.normal(size=shape)

    return make


BOTH = {"wrt": (0, 1), "complex": True}

for kind in (None, "gen", "banded", "diagonal", "tridiagonal", "upper triangular", "sym", "her"):
    sample(linalg.solve, system(3), keywords={"assume_a": kind}, **BOTH)
sample(linalg.solve, system(3, 2), keywords={"assume_a": "pos", "lower": True}, **BOTH)
sample(linalg.solve, system(3, stack=(2,)), keywords={"check_finite": False}, **BOTH)
sample(linalg.solve, system(2, 3, 2), keywords={"assume_a": "sym", "lower": True}, **BOTH)
for kind in ("gen", "lower triangular"):
    sample(linalg.solve, system(3), wrt=(0, 1), keywords={"assume_a": kind, "transposed": True})
sample(
    linalg.solve,
    system(3),
    call=lambda a, b: linalg.solve(a.T * 2, b * 2, overwrite_a=True, overwrite_b=True),
    **BOTH,
)
sample(linalg.inv, square, complex=True)
sample(linalg.inv, square, complex=True, keywords={"assume_a": "pos", "lower": True})

sample(linalg.solve_triangular, system(3), **BOTH)
sample(linalg.solve_triangular, system(3, 2), keywords={"lower": True, "trans": "C"}, **BOTH)
sample(
    linalg.solve_triangular,
    system(3, stack=(2,)),
    keywords={"trans": 1, "unit_diagonal": True},
    **BOTH,
)
for lower, inputs in ((False, system(3)), (True, system(3, 2)), (True, system(3, stack=(2,)))):
    sample(
        linalg.cho_solve,
        inputs,
        call=lambda c, b, lower: linalg.cho_solve((c, lower), b),
        keywords={"lower": lower},
        **BOTH,
    )
for lower in (False, True):
    sample(linalg.cholesky, square, complex=True, keywords={"lower": lower})
    sample(linalg.cho_factor, square, keywords={"lower": lower})
sample(linalg.cholesky, lambda r: (matrix(r, 2),))

sample(linalg.lu_factor, lambda r: shuffled()(r)[:1], complex=True)
for keywords in ({}, {"permute_l": True}, {"p_indices": True}):
    sample(linalg.lu, lambda r: shuffled()(r)[:1], complex=True, keywords=keywords)
for trans, shape in enumerate([(3,), (3, 2), (3,)]):
    sample(
        linalg.lu_solve,
        shuffled(*shape),
        call=lambda a, b, trans: linalg.lu_solve(linalg.lu_factor(a), b, trans),
        keywords={"trans": trans},
        **BOTH,
    )

sample(linalg.solve_banded, lambda r: ((1, 1), *banded(3, 1, 5)(r)), wrt=(1, 2), complex=True)
sample(linalg.solve_banded, lambda r: ((2, 1), *banded(4, 1, 5, 2)(r)), wrt=(1, 2), complex=True)
sample(linalg.solveh_banded, banded(3, 2, 5), **BOTH)
sample(linalg.solveh_banded, banded(2, 0, 5, 2), keywords={"lower": True}, **BOTH)
sample(linalg.solve_toeplitz, lambda r: (matrix(r)[0], r.normal(size=(3, 2))), **BOTH)
sample(linalg.solve_toeplitz, lambda r: ((matrix(r)[0], matrix(r)[0]), r.normal(size=3)), **BOTH)
sample(
    linalg.solve_sylvester,
    lambda r: (matrix(r), matrix(r, order=2), r.normal(size=(3, 2))),
    wrt=(0, 1, 2),
)
sample(linalg.solve_continuous_lyapunov, system(3, 3), **BOTH)
sample(linalg.solve_discrete_lyapunov, lambda r: (matrix(r) / 6, r.normal(size=(3, 3))), **BOTH)


def pencil(r):
    return matrix(r), matrix(r)[::-1, ::-1]


def up_to_sign(*matrices, **options):
    """The default driver flips vectors at the smallest change of the matrix."""
    values, vectors = linalg.eigh(*matrices, **options)
    return values, vectors * vectors[:1]


sample(linalg.eigh, square, call=up_to_sign)
sample(linalg.eigh, lambda r: (matrix(r, 2),), keywords={"lower": False, "driver": "evd"})
sample(linalg.eigh, pencil, wrt=(0, 1))
sample(linalg.eigh, pencil, wrt=(0, 1), call=up_to_sign, keywords={"subset_by_index": [1, 2]})
sample(linalg.eigvalsh, pencil, keywords={"subset_by_index": (0, 1)}, **BOTH)
sample(linalg.eigvalsh, square, complex=True, keywords={"lower": False})
sample(linalg.eigvals, square, complex=True)

# A determinant of single precision comes as a double, and shows its rounding.
sample(linalg.det, square, complex=True, single=False)
for function in (linalg.expm, linalg.sqrtm, linalg.pinvh):
    sample(function, lambda r: (matrix(r) / 2,), complex=function is not linalg.pinvh)
sample(linalg.expm, uniform(-1, 1, (2, 2, 2)))
sample(linalg.expm_frechet, lambda r: (matrix(r) / 4, r.normal(size=(3, 3))), single=False, **BOTH)
for function in (linalg.svdvals, linalg.pinv, linalg.norm, linalg.qr):
    sample(function, uniform(-1, 1, (3, 2)), complex=True)
sample(linalg.qr, uniform(-1, 1, (3, 2)), keywords={"mode": "economic"})
sample(linalg.svd, uniform(-1, 1, (3, 2)), keywords={"full_matrices": False})
sample(linalg.lstsq, lambda r: (r.normal(size=(4, 2)), r.normal(size=4)), **BOTH)

for function in (linalg.toeplitz, linalg.hankel):
    sample(function, uniform(-1, 1, 3), complex=True)
    sample(function, lambda r: (r.normal(size=3), r.normal(size=4)), **BOTH)
sample(linalg.circulant, uniform(-1, 1, 4), complex=True)
sample(linalg.block_diag, lambda r: (matrix(r), r.normal(size=2), 1.5), wrt=(0, 1, 2))
sample(linalg.khatri_rao, lambda r: (matrix(r), r.normal(size=(2, 3))), **BOTH)

DYNAMICS = np.array([[0.1, 1.0], [-1.0, -0.2]])
sample(linalg.logm, lambda r: (2 * np.eye(3) + r.uniform(-0.5, 0.5, (3, 3)),), single=False)
for side in ("right", "left"):
    sample(linalg.polar, lambda r: (r.normal(size=(3, 2)),), keywords={"side": side})
for function in (linalg.solve_continuous_are, linalg.solve_discrete_are):
    sample(
        function,
        lambda r: (DYNAMICS, r.normal(size=(2, 1)), r.normal(size=(2, 2)), 1.5),
        wrt=(0, 1, 2, 3),
        call=lambda a, b, root, r, function=function: function(a, b, root @ root.T, r),
        single=False,
    )
