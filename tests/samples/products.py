"""Products of vectors, matrices and tensors, and convolutions."""

import operator

import numpy as np

from srcdiff.runtime.numerics.contractions import convolve_part, on_diagonal
from support.matrices import normal
from support.samples import sample


def product(function, *shapes, call=None, **keywords):
    wrt = tuple(range(len(shapes)))
    sample(function, normal(*shapes), wrt=wrt, complex=True, call=call, keywords=keywords)


product(operator.matmul, (3,), (3,))
product(operator.matmul, (2, 3), (3,))
product(operator.matmul, (3,), (3, 2))
product(operator.matmul, (2, 3), (3, 4))
product(np.matmul, (2, 2, 3), (3,))
product(np.matmul, (3,), (2, 3, 4))
product(np.matmul, (2, 2, 3), (3, 4))
product(np.linalg.matmul, (2, 1, 2, 3), (3, 3, 2))
product(np.matvec, (2, 1, 2, 3), (4, 3))
product(np.vecmat, (4, 2), (2, 1, 2, 3))
product(np.vecdot, (2, 3), (3,))
product(np.vecdot, (3, 2), (3, 4, 2), axis=0)
product(np.vecdot, (3, 2), (3, 1), axis=0, keepdims=True)
product(np.linalg.vecdot, (2, 1, 3), (4, 3))
product(np.vdot, (2, 3), (6,))
product(np.dot, (), (2, 3))
product(np.dot, (3,), (3,))
product(np.dot, (2, 3), (3, 2), call=lambda a, b: a.dot(b))
product(np.dot, (2, 4, 3), (3,))
product(np.dot, (3,), (3, 2))
product(np.dot, (2, 3), (4, 3, 2))
product(np.inner, (3,), (3,))
product(np.inner, (2, 3), (4, 2, 3))
product(np.inner, (3,), (2, 3))
product(np.outer, (2, 2), (3,))
product(np.linalg.outer, (2,), (3,))
product(np.kron, (2, 3), (2, 2))
product(np.kron, (2,), (2, 3))
product(np.trace, (3, 4), offset=1)
product(np.trace, (3, 2, 4), offset=-1, axis1=2, axis2=0)
product(np.linalg.trace, (2, 3, 3))
product(np.linalg.diagonal, (2, 3, 4), offset=1)
product(np.linalg.matrix_transpose, (2, 3, 4))
product(np.cross, (3,), (2, 3))
product(np.cross, (3, 2), (2, 3), axisa=0, axisc=0)
product(np.linalg.cross, (3, 2), (3, 2), axis=0)
product(np.tensordot, (2, 3, 4), (3, 4, 2))
product(np.tensordot, (2, 3, 4), (4, 5, 2), axes=([2, 0], [0, -1]))
product(np.tensordot, (2,), (3,), axes=0)
product(np.linalg.tensordot, (2, 3), (2, 4), axes=(0, 0))

product(np.einsum, (2, 3), (3, 4), call=lambda a, b: np.einsum("ij,jk->ik", a, b))
product(np.einsum, (2, 3), (3, 4), call=lambda a, b: np.einsum("kj, jA", a, b))
product(np.einsum, (3, 2, 3), (2,), call=lambda a, b: np.einsum("iji,k->kj", a, b))
product(np.einsum, (3, 3), call=lambda a: (np.einsum("ii", a), np.einsum("ii->i", a)))
product(np.einsum, (2, 1, 2, 3), (4, 3), call=lambda a, b: np.einsum("...ij,...j", a, b))
product(np.einsum, (2, 1), (1, 3), call=lambda a, b: np.einsum("ij,ij->i", a, b))
product(np.einsum, (2, 3), (), call=lambda a, b: np.einsum("i...,->...", a, b))
product(np.einsum, (2, 3), (3,), call=lambda a, b: np.einsum(a, [..., 1], b, [1], [1, ...]))
product(np.einsum, (2, 3), (3, 2), call=lambda a, b: np.einsum(a, [2, 1], b, [1, 0]))
product(np.einsum, (2,), (2, 3), call=lambda v, a: np.einsum("i,ij,kj", v, a, a, optimize=True))
product(np.einsum, (3, 3), (3,), call=lambda a, b, spec: np.einsum(spec, a, b), spec="ii,j->j")
product(on_diagonal, (2, 1), subscripts="iji->ij", shape=(2, 3, 2))

product(np.linalg.multi_dot, (2, 3), (3, 4), (4,), call=lambda *m: np.linalg.multi_dot(m))
product(np.linalg.multi_dot, (3,), (3, 3), call=lambda v, a: np.linalg.multi_dot([v, a, a, v]))
product(np.linalg.multi_dot, (2, 3), call=lambda a: np.linalg.multi_dot([a, a.T, a, a.T]))

for function in (np.convolve, np.correlate):
    product(function, (5,), (3,))
    product(function, (5,), (4,), mode="same")
    product(function, (2,), (5,), mode="same")
product(np.convolve, (3,), (6,), mode="valid")
product(np.correlate, (3,), (4,), mode="full")
product(convolve_part, (4,), (3,), start=2, count=3)
