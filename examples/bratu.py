"""Solve the Bratu problem on a square by Newton's method, with a sparse Jacobian.

The equation is `laplacian(u) + HEAT * exp(u) = 0`, with `u = 0` on the boundary.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.sparse.linalg import spsolve

import srcdiff

HEAT, POINTS = 6.0, 99


def residual(u):
    step = 1 / (len(u) + 1)
    padded = np.pad(u, 1)
    neighbours = padded[2:, 1:-1] + padded[:-2, 1:-1] + padded[1:-1, 2:] + padded[1:-1, :-2]
    return (neighbours - 4 * u) / step**2 + HEAT * np.exp(u)


linearised = srcdiff.value_and_jacobian(residual, sparse=True)
u = np.zeros((POINTS, POINTS))
for iteration in range(20):
    value, jacobian = linearised(u)
    print(f"step {iteration}: largest residual {abs(value).max():.1e}")
    if abs(value).max() < 1e-9:
        break
    u -= spsolve(jacobian, value.ravel()).reshape(u.shape)
print(f"{u.size:,} unknowns, {jacobian.nnz:,} nonzeros, and a peak of {u.max():.4f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
figure.colorbar(left.imshow(u, extent=(0, 1, 0, 1), origin="lower"))
left.set_title("Solution")
right.spy(linearised(np.zeros((7, 7)))[1], markersize=3)
right.set_title("Pattern of the Jacobian on a 7 x 7 grid")
plt.savefig("bratu.png")
