"""chemicals: property correlations and phase splits."""

import chemicals

from support.wrappers import near


@near(330.0, 1.0)
def water_density(kelvin, megapascal):
    return chemicals.iapws.iapws97_rho(kelvin, 1e6 * megapascal)


@near([1.685, 0.742, 0.532])
def rachford_rice(ratios):
    return chemicals.rachford_rice.flash_inner_loop(
        [0.5, 0.3, 0.2], [ratios[0], ratios[1], ratios[2]]
    )[0]


@near([2.0, 1.4, 0.9, 0.6, 0.3, 0.1], spread=0.01)
def rachford_rice_six(ratios):
    return chemicals.rachford_rice.flash_inner_loop(
        [0.35, 0.25, 0.1, 0.1, 0.1, 0.1], ratios.tolist()
    )[0]


@near(300.0, 990.0)
def water_viscosity(kelvin, density):
    return 1e3 * chemicals.viscosity.mu_IAPWS(kelvin, density)
