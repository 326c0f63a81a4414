"""colour-science: colorimetry."""

import colour
import numpy as np

from support.wrappers import near, score


@near([0.7, 0.3, 0.2])
def srgb_to_lab(rgb):
    return score(colour.XYZ_to_Lab(colour.sRGB_to_XYZ(rgb)))


@near([50.0, 20.0, -30.0])
def delta_e(lab):
    return colour.delta_E(lab, np.array([55.0, 10.0, -20.0]), method="CIE 2000")


@near([19.0, 23.0, 12.0])
def ciecam02(xyz):
    seen = colour.XYZ_to_CIECAM02(xyz, np.array([95.05, 100.0, 108.88]), 318.31, 20.0)
    return seen.J + seen.C


@near([0.2, 0.12, 0.05])
def oklab(xyz):
    return score(colour.XYZ_to_Oklab(xyz))
