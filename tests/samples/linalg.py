"""`numpy.linalg`: solves, determinants, factorisations and norms."""

import numpy as np
from numpy import linalg

from srcdiff.runtime.numerics.decompositions import over_gaps, quotient
from srcdiff.runtime.numerics.matrices import cholesky_adjoint, cofactors, lower_half, lower_inverse
from support.matrices import matrices, normal
from support.samples import sample


def check(function, *shapes, call=None, **keywords):
    wrt = tuple(range(len(shapes)))
    sample(function, matrices(*shapes), wrt=wrt, complex=True, call=call, keywords=keywords)


check(linalg.solve, (3, 3), (3,))
check(linalg.solve, (2, 3, 3), (3,))
check(linalg.solve, (2, 1, 3, 3), (2, 3, 2))
check(linalg.inv, (2, 3, 3))
check(linalg.det, (3, 3))
check(linalg.det, (2, 2, 2))
sample(linalg.det, lambda r: (np.array([[1.0, 2, 3], [2, 4, 6], [1, -1, 0.5]]),), smooth=False)
check(linalg.slogdet, (2, 3, 3))
check(linalg.cholesky, (3, 3))
check(linalg.cholesky, (2, 3, 3), upper=True)
check(linalg.cholesky, (2, 70, 70))
check(cholesky_adjoint, (3, 3), (3, 3), call=lambda a, b: cholesky_adjoint(np.tril(a), b))
check(lower_half, (2, 3, 3))
check(lower_inverse, (35, 35), call=lambda a: lower_inverse(np.tril(a)))
for n in (-2, 1, 3, 5):
    check(linalg.matrix_power, (2, 2, 2), n=n)
check(linalg.tensorinv, (4, 4), call=lambda a: linalg.tensorinv(a.reshape(4, 2, 2), 1))
check(linalg.tensorsolve, (4, 4), (4,), call=lambda a, b: linalg.tensorsolve(a.reshape(4, 2, 2), b))
check(
    linalg.tensorsolve,
    (4, 4),
    (4,),
    call=lambda a, b: linalg.tensorsolve(a.reshape(2, 2, 4), b, axes=(0, 1)),
)

check(linalg.eigh, (3, 3))
check(linalg.eigh, (2, 3, 3), UPLO="U")
check(linalg.eigh, (3, 3), call=lambda a: linalg.eigh(a).eigenvalues)
check(linalg.eigvalsh, (2, 3, 3))
check(linalg.eigvalsh, (3, 3), UPLO="U")
check(linalg.eig, (2, 3, 3))
check(linalg.eigvals, (2, 3, 3))
ROTATION = np.array([[0.0, -3.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 2.0]])
sample(linalg.eig, lambda r: (ROTATION + r.uniform(-0.3, 0.3, (3, 3)),))

for shape in ((3, 3), (2, 4, 3), (2, 5)):
    check(linalg.svd, shape, full_matrices=False)
    check(linalg.qr, shape)
    check(linalg.pinv, shape)
check(linalg.svd, (3, 3))
check(linalg.svd, (3, 3), hermitian=True)
check(linalg.svd, (2, 3), compute_uv=False)
check(linalg.svd, (4, 2), call=lambda a: linalg.svd(a).S)
sample(linalg.svd, matrices((3, 4)))
check(linalg.svdvals, (2, 3, 2))


def null_projector(a):
    null = linalg.svd(a).U[:, 2:]
    return null @ null.conj().T


check(linalg.svd, (5, 2), call=null_projector)
for shape in ((2, 5), (2, 6, 4)):
    sample(linalg.svd, matrices(shape), complex=True, smooth=False)
check(linalg.qr, (4, 2), mode="r")
check(linalg.qr, (2, 5, 2), mode="complete")
check(linalg.qr, (2, 3), mode="complete")
check(linalg.pinv, (3, 3), hermitian=True)
check(linalg.pinv, (2, 4, 3), rcond=0.55)
check(linalg.pinv, (4, 2), (2, 3), call=lambda a, b: linalg.pinv(a @ b, rtol=1e-5))
check(linalg.lstsq, (5, 3), (5,))
check(linalg.lstsq, (5, 2), (5, 3), rcond=-1)
check(linalg.lstsq, (2, 4), (2,))
check(linalg.lstsq, (4, 3), (4,), rcond=0.55)
check(linalg.cond, (2, 3, 3))
check(linalg.cond, (3, 3), p="fro")

sample(quotient, lambda r: (r.normal(size=3), 1 + r.random(3)), wrt=(0, 1), complex=True)
sample(over_gaps, lambda r: (r.normal(size=(3, 3)), np.arange(3.0)), wrt=(0, 1))
sample(cofactors, matrices((2, 3, 3)), complex=True)
sample(cofactors, lambda r: (np.outer(r.normal(size=3), r.normal(size=3)),), smooth=False)

for order in (None, 1, 3, 0.5, -1, np.inf, -np.inf):
    sample(linalg.norm, normal((4,)), complex=True, keywords={"ord": order})
for order in ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf):
    check(linalg.norm, (2, 3), ord=order)
check(linalg.norm, (2, 3), axis=1, keepdims=True)
check(linalg.norm, (2, 3, 4), ord=1, axis=(2, 0))
check(linalg.vector_norm, (2, 3))
check(linalg.vector_norm, (2, 3, 2), ord=3, axis=(0, 2))
check(linalg.matrix_norm, (2, 3, 2), ord=2, keepdims=True)
