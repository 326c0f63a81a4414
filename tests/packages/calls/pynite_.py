"""PyNiteFEA: a cantilever in space."""

from Pynite import FEModel3D

from support.wrappers import near


def tip(inertia, force, sparse):
    model = FEModel3D()
    model.add_node("root", 0, 0, 0)
    model.add_node("tip", 100, 0, 0)
    model.add_material("steel", 29000, 11200, 0.3, 2.8e-4)
    model.add_section("beam", 20, 100, inertia, 250)
    model.add_member("m", "root", "tip", "steel", "beam")
    model.def_support("root", True, True, True, True, True, True)
    model.add_node_load("tip", "FY", force)
    model.analyze_linear(sparse=sparse)
    return model.nodes["tip"].DY["Combo 1"]


@near(150.0, -5.0)
def sparse(inertia, force):
    return tip(inertia, force, True)


@near(150.0, -5.0)
def dense(inertia, force):
    return tip(inertia, force, False)
