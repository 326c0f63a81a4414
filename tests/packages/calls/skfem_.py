"""scikit-fem: a Poisson problem, by its coefficient and by its mesh."""

import numpy as np
import skfem
from skfem.helpers import dot, grad
from skfem.models.poisson import laplace, unit_load

from support.wrappers import near, score

MESH = skfem.MeshTri().refined(2)
BASIS = skfem.Basis(MESH, skfem.ElementTriP1())
LOAD = unit_load.assemble(BASIS)
STIFFNESS = laplace.assemble(BASIS)


@skfem.BilinearForm
def conduction(u, v, w):
    return w["k"] * dot(grad(u), grad(v))


@near(np.ones(BASIS.N))
def coefficient(k):
    matrix = conduction.assemble(BASIS, k=BASIS.interpolate(k))
    return score(skfem.solve(*skfem.condense(matrix, LOAD, D=BASIS.get_dofs())))


@near(np.ones(BASIS.N))
def load(f):
    return score(skfem.solve(*skfem.condense(STIFFNESS, f, D=BASIS.get_dofs())))


@near(MESH.p + 1.0, spread=0.005)
def shape(points):
    basis = skfem.Basis(skfem.MeshTri(points, MESH.t), skfem.ElementTriP1())
    return score(skfem.solve(*skfem.condense(laplace.assemble(basis), LOAD, D=basis.get_dofs())))
