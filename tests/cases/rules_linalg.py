"""The rules for `numpy.linalg`."""

import numpy as np

from support.case import case


def score(y):
    """A scalar that depends on each element of `y` in its own, non-linear way."""
    flat = np.asarray(y).ravel()
    place = np.arange(flat.size)
    return np.sum(np.sin(flat + place) / (1.0 + 0.1 * place))


def complex_score(z):
    return score(z.real) + 0.7 * score(z.imag)


def noise(r, *shape):
    return r.uniform(-0.4, 0.4, size=shape)


def matrix(r, *shape):
    """Unsymmetric and of full rank, with well separated eigenvalues and singular values."""
    return noise(r, *shape) + np.eye(*shape[-2:]) * (1.5 + 1.5 * np.arange(shape[-1]))


def complex_matrix(r, *shape):
    return matrix(r, *shape) + 1j * noise(r, *shape)


@case(
    lambda r: (matrix(r, 3, 3), r.normal(size=3)),
    lambda r: (matrix(r, 3, 3), r.normal(size=(3, 2))),
    lambda r: (matrix(r, 3, 3), r.normal(size=(3, 3))),
    wrt=(0, 1),
)
def solve_for_a_vector_or_a_matrix(a, b):
    return score(np.linalg.solve(a, b))


@case(
    lambda r: (matrix(r, 2, 3, 3), r.normal(size=(2, 3, 2))),
    lambda r: (matrix(r, 3, 3, 3), r.normal(size=3)),
    lambda r: (matrix(r, 3, 3, 3), r.normal(size=(3, 3))),
    lambda r: (matrix(r, 3, 3), r.normal(size=(2, 3, 1))),
    lambda r: (matrix(r, 2, 1, 3, 3), r.normal(size=(2, 3, 2))),
    wrt=(0, 1),
)
def solve_broadcasts_its_batches(a, b):
    # b is a vector only when it has one axis; a 3 by 3 b is one matrix, not three vectors.
    return score(np.linalg.solve(a, b))


@case(lambda r: (matrix(r, 3, 3),), lambda r: (matrix(r, 1, 1),))
def inverse(a):
    return score(np.linalg.inv(a))


@case(lambda r: (matrix(r, 3, 3),), lambda r: (matrix(r, 3, 3)[::-1].copy(),))
def det_and_slogdet_of_either_sign(a):
    sign, logarithm = np.linalg.slogdet(a)
    return score(0.1 * np.linalg.det(a)) + 2 * score(sign * logarithm)


@case(lambda r: (np.array([[1.0, 2.0, 3.0], [2.0, 4.0, 6.0], r.normal(size=3)]),))
def det_of_a_singular_matrix(a):
    # The gradient is the matrix of cofactors, which exists where the inverse does not.
    return score(np.linalg.det(a))


@case(lambda r: (matrix(r, 2, 3, 3),), lambda r: (matrix(r, 2, 2, 2, 2),))
def batched_inv_det_and_slogdet(a):
    determinants = score(0.1 * np.linalg.det(a)) + 2 * score(np.linalg.slogdet(a)[1])
    return determinants + 3 * score(np.linalg.inv(a))


@case(lambda r: (r.normal(size=(3, 4)),))
def cholesky_of_a_gram_matrix(x):
    return score(np.linalg.cholesky(x @ x.T + np.eye(3)))


@case(lambda r: (matrix(r, 3, 3),))
def cholesky_reads_only_the_lower_triangle(a):
    # The gradient is zero above the diagonal; a symmetrised one is wrong.
    return score(np.linalg.cholesky(a))


@case(lambda r: (matrix(r, 3, 3),), lambda r: (matrix(r, 2, 3, 3),))
def cholesky_upper_reads_only_the_upper_triangle(a):
    return score(np.linalg.cholesky(a, upper=True))


@case(lambda r: (matrix(r, 3, 3),), lambda r: (matrix(r, 2, 3, 3),))
def eigh_of_a_symmetrised_matrix(a):
    values, vectors = np.linalg.eigh(a + a.mT)
    rebuilt = (vectors * np.sin(values)[..., None, :]) @ vectors.mT
    return score(values) + 2 * score(vectors**2) + 3 * score(rebuilt)


@case(lambda r: (matrix(r, 3, 3), "L"), lambda r: (matrix(r, 3, 3), "U"))
def eigh_reads_only_one_triangle(a, triangle):
    values, vectors = np.linalg.eigh(a, UPLO=triangle)
    return score(values) + 2 * score(vectors * vectors[0])


@case(lambda r: (matrix(r, 4, 4),), lambda r: (matrix(r, 2, 3, 3),))
def eigvalsh_reads_only_one_triangle(a):
    return score(np.linalg.eigvalsh(a)) + 2 * score(np.linalg.eigvalsh(a, "U"))


@case(
    lambda r: (matrix(r, 3, 3),),
    lambda r: (noise(r, 3, 3) + np.array([[0.0, -2.0, 0.0], [2.0, 0.0, 0.0], [0.0, 0.0, 2.0]]),),
)
def eigenvalues_of_an_unsymmetric_matrix(a):
    # The second matrix has a complex pair. The sums do not depend on the order of the values.
    values, _ = np.linalg.eig(a)
    return np.sum(np.sin(0.5 * values)).real + 2 * np.sum(np.cos(np.abs(np.linalg.eigvals(a))))


@case(lambda r: (matrix(r, 4, 3),), lambda r: (matrix(r, 2, 4),), lambda r: (matrix(r, 2, 3, 2),))
def singular_values(a):
    alone = score(np.linalg.svd(a, compute_uv=False)) + 2 * score(np.linalg.svdvals(np.sin(a)))
    _, values, _ = np.linalg.svd(a)
    return alone + 3 * score(np.log(values))


@case(lambda r: (matrix(r, 3, 3),), lambda r: (matrix(r, 5, 3),), lambda r: (matrix(r, 2, 4),))
def thin_svd_vectors(a):
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return score(u @ vh) + 2 * score(u * u[0]) + 3 * score(vh**2 * s[:, None])


@case(
    lambda r: (matrix(r, 3, 3),),
    lambda r: (matrix(r, 5, 3),),
    lambda r: (matrix(r, 2, 4),),
    lambda r: (matrix(r, 2, 3, 2),),
)
def qr_of_square_tall_and_wide_matrices(a):
    q, r = np.linalg.qr(a)
    return score(q) + 2 * score(r) + 3 * score(np.linalg.qr(a, mode="r") ** 2 / 4)


@case(lambda r: (matrix(r, 3, 3),), lambda r: (matrix(r, 5, 2),), lambda r: (matrix(r, 2, 4),))
def pinv_of_full_rank(a):
    return score(np.linalg.pinv(a))


@case(lambda r: (matrix(r, 4, 2), matrix(r, 2, 3)), wrt=(0, 1))
def pinv_of_constant_low_rank(left, right):
    return score(np.linalg.pinv(left @ right, rcond=1e-8))


@case(
    lambda r: (matrix(r, 5, 3), r.normal(size=5)),
    lambda r: (matrix(r, 5, 2), r.normal(size=(5, 3))),
    lambda r: (matrix(r, 2, 4), r.normal(size=2)),
    wrt=(0, 1),
)
def lstsq_solution_residuals_and_singular_values(a, b):
    solution, residuals, rank, values = np.linalg.lstsq(a, b, rcond=None)
    return score(solution) + 2 * score(residuals) + rank * score(values)


@case(lambda r: (r.normal(size=4),), lambda r: (r.normal(size=(2, 3)),))
def default_norm(x):
    return score(x / np.linalg.norm(x))


@case(lambda r: (r.uniform(0.5, 2, size=4) * [1, -1, -1, 1],))
def vector_norm_of_each_order(x):
    total = 0.0
    for weight, order in enumerate((1, 2, 3, 0.5, 0, -1, np.inf, -np.inf), 1):
        total += weight * score(np.linalg.norm(x, order) * x[0])
    return total


@case(lambda r: (matrix(r, 3, 3),), lambda r: (matrix(r, 2, 4),))
def matrix_norm_of_each_order(a):
    total = 0.0
    for weight, order in enumerate(("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf), 1):
        total += weight * score(np.linalg.norm(a, ord=order))
    return total + 9 * score(np.linalg.cond(a))


@case(lambda r: (r.normal(size=(2, 3, 4)),))
def norm_over_axes(x):
    vectors = score(x / np.linalg.norm(x, axis=-1, keepdims=True)) + 2 * score(np.linalg.norm(x, 1, 0))
    matrices = score(np.linalg.norm(x, axis=(0, 2))) + 2 * score(np.linalg.norm(x, 1, axis=(2, 1)))
    named = score(np.linalg.vector_norm(x, axis=(0, 1), ord=3)) + 2 * score(np.linalg.matrix_norm(x))
    return vectors + 0.7 * matrices + 1.3 * named


@case(lambda r: (matrix(r, 3, 3) / 3,), lambda r: (matrix(r, 2, 2, 2) / 2,))
def matrix_power_of_each_sign(a):
    power = np.linalg.matrix_power
    return score(power(a, 5)) + 2 * score(power(a, -2)) + 3 * score(power(a, 0) * power(a, 1))


@case(lambda r: (r.normal(size=2), r.normal(size=(2, 3)), r.normal(size=(3, 3))), wrt=(0, 1, 2))
def multi_dot_with_vectors_at_the_ends(v, a, b):
    return score(np.linalg.multi_dot([a, b, a.T])) + 2 * score(np.linalg.multi_dot((v, a, b, b[0])))


@case(lambda r: (matrix(r, 3, 3),))
def results_read_by_field_name(a):
    spectrum, factors = np.linalg.eigh(a + a.T), np.linalg.svd(a)
    eigen = score(spectrum.eigenvalues) + 2 * score(spectrum.eigenvectors**2)
    singular = score(factors.S) + 2 * score(factors.U @ factors.Vh)
    return eigen + 0.7 * singular + 3 * score(np.linalg.qr(a).R) + 4 * np.linalg.slogdet(a).logabsdet


@case(
    lambda r: (complex_matrix(r, 3, 3), noise(r, 3) + 1j * noise(r, 3)),
    lambda r: (matrix(r, 3, 3), noise(r, 3) + 1j * noise(r, 3)),
    lambda r: (complex_matrix(r, 3, 3), noise(r, 3, 2)),
    wrt=(0, 1),
)
def complex_solve_inv_and_det(a, b):
    # For a complex matrix the sign is a phase, which has a derivative.
    sign, logarithm = np.linalg.slogdet(a)
    determinants = complex_score(0.1 * np.linalg.det(a)) + 2 * complex_score(sign * logarithm)
    return complex_score(np.linalg.solve(a, b)) + 2 * complex_score(np.linalg.inv(a)) + 0.7 * determinants


@case(lambda r: (complex_matrix(r, 3, 3),))
def complex_hermitian_eigh_and_cholesky(a):
    hermitian = a + a.conj().T
    values, vectors = np.linalg.eigh(hermitian)
    rebuilt = (vectors * np.sin(values)) @ vectors.conj().T
    return score(values) + 2 * complex_score(rebuilt) + 3 * complex_score(np.linalg.cholesky(hermitian))


@case(lambda r: (complex_matrix(r, 3, 3),), lambda r: (complex_matrix(r, 4, 2),))
def complex_svd_pinv_and_norm(a):
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    others = complex_score(np.linalg.pinv(a)) + 2 * score(np.linalg.norm(a))
    return score(s) + 2 * complex_score(u @ vh) + 0.7 * others
