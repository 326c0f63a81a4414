"""tmm: thin-film optics."""

import numpy as np
import tmm

from support.wrappers import near


@near(100.0, 300.0, 2.2)
def reflectance(first, second, index):
    return tmm.coh_tmm("s", [1, index, 3.3 + 0.3j, 1], [np.inf, first, second, np.inf], 0.3, 700.0)[
        "R"
    ]


@near(100.0, 0.8)
def ellipsometry(thickness, angle):
    return tmm.ellips([1, 1.46, 3.87 + 0.02j], [np.inf, thickness, np.inf], angle, 633.0)["psi"]


@near(100.0, 1.4)
def incoherent(thickness, index):
    return tmm.inc_tmm(
        "p", [1, index, 1.5, 1], [np.inf, thickness, 1e6, np.inf], ["i", "c", "i", "i"], 0.2, 550.0
    )["T"]
