"""The compliance of a cantilever of plane-stress triangles, by its nodes and thicknesses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass
class Material:
    young: float
    poisson: float = 0.3

    @cached_property
    def elasticity(self):
        nu = self.poisson
        return self.young / (1 - nu**2) * np.array([[1, nu, 0], [nu, 1, 0], [0, 0, (1 - nu) / 2]])


def strain_matrix(corners):
    (x1, y1), (x2, y2), (x3, y3) = corners
    area = 0.5 * np.linalg.det(np.column_stack([np.ones(3), corners]))
    assert area > 0, f"inverted element, area {area:.3g}"
    B = np.zeros((3, 6))
    B[0, 0::2] = B[2, 1::2] = [y2 - y3, y3 - y1, y1 - y2]
    B[1, 1::2] = B[2, 0::2] = [x3 - x2, x1 - x3, x2 - x1]
    B /= 2 * area
    return B, area


def degrees_of_freedom(triangle):
    return [2 * node + direction for node in triangle for direction in (0, 1)]


def loss(nodes, thickness, material, triangles, clamped):
    size = nodes.size
    K, force = np.zeros((size, size)), np.zeros(size)
    for triangle, t in zip(triangles, thickness, strict=True):
        B, area = strain_matrix(nodes[triangle])
        dofs = degrees_of_freedom(triangle)
        K[np.ix_(dofs, dofs)] += t * area * B.T @ material.elasticity @ B
        force[dofs[1::2]] -= t * area / 3
    force[-1] -= 1.0
    free = np.setdiff1d(np.arange(size), degrees_of_freedom(clamped))
    u = np.zeros(size)
    u[free] = np.linalg.solve(K[free][:, free], force[free])

    worst = 0
    for triangle in triangles:
        strain = strain_matrix(nodes[triangle])[0] @ u[degrees_of_freedom(triangle)]
        sx, sy, txy = material.elasticity @ strain
        worst = max(worst, np.sqrt(sx**2 - sx * sy + sy**2 + 3 * txy**2))
    return force @ u + 0.1 * worst


WRT = (0, 1, 2)


def inputs(rng, columns=4, rows=3):
    nodes = np.array([(i, j) for i in range(columns) for j in range(rows)], float)
    corners = [i * rows + j for i in range(columns - 1) for j in range(rows - 1)]
    triangles = [(n, n + rows, n + rows + 1) for n in corners]
    triangles += [(n, n + rows + 1, n + 1) for n in corners]
    nodes += rng.uniform(-0.1, 0.1, nodes.shape)
    thickness = rng.uniform(0.5, 1.5, len(triangles))
    return nodes, thickness, Material(50.0), np.array(triangles), list(range(rows))
