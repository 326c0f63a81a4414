"""pvlib: photovoltaics."""

import numpy as np
import pvlib

from support.wrappers import near, score

ZENITH, AZIMUTH = np.array([60.0, 35.0, 20.0, 50.0]), np.array([100.0, 130.0, 190.0, 250.0])
DNI, DHI = np.array([500.0, 800.0, 900.0, 650.0]), np.array([80.0, 100.0, 110.0, 90.0])
GHI = DNI * np.cos(np.radians(ZENITH)) + DHI


@near(30.0, 170.0)
def plane_of_array(tilt, azimuth):
    parts = pvlib.irradiance.get_total_irradiance(
        tilt, azimuth, ZENITH, AZIMUTH, DNI, GHI, DHI, dni_extra=1367.0, airmass=1.5, model="perez"
    )
    return score(parts["poa_global"])


@near(GHI, 25.0)
def pvwatts_chain(irradiance, air):
    cell = pvlib.temperature.sapm_cell(irradiance, air, 2.0, -3.47, -0.0594, 3.0)
    dc = pvlib.pvsystem.pvwatts_dc(irradiance, cell, 250.0, -0.004)
    return score(pvlib.inverter.pvwatts(dc, 300.0))


@near(5.0, 0.4, 1.6)
def diode_current(photocurrent, series, thermal):
    volts = np.array([5.0, 20.0, 30.0])
    return score(pvlib.pvsystem.i_from_v(volts, photocurrent, 1e-9, series, 300.0, thermal))


@near(5.0, 0.4, 1.6)
def maximum_power(photocurrent, series, thermal):
    return pvlib.pvsystem.singlediode(photocurrent, 1e-9, series, 300.0, thermal, method="newton")[
        "p_mp"
    ]
