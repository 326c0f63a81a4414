"""fluids: piping and particle correlations."""

import fluids

from support.wrappers import near


@near(1.0, 1.0)
def friction(reynolds, roughness):
    return fluids.friction_factor(Re=1e5 * reynolds, eD=1e-4 * roughness)


@near(0.6, 0.1)
def two_phase(flow, quality):
    return fluids.two_phase_dP(
        m=flow, x=quality, rhol=915.0, rhog=2.67, mul=180e-6, mug=14e-6, sigma=0.0487, D=0.05, L=1.0
    )


@near(1.0, 2.6)
def terminal_velocity(millimetres, density):
    return fluids.v_terminal(D=1e-3 * millimetres, rhop=1e3 * density, rho=1000.0, mu=1e-3)


@near(1.2, 4.0, 0.5)
def tank_volume(diameter, length, level):
    tank = fluids.TANK(
        D=diameter,
        L=length,
        horizontal=True,
        sideA="conical",
        sideB="ellipsoidal",
        sideA_a=0.3,
        sideB_a=0.2,
    )
    return tank.V_from_h(level)
