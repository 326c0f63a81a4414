"""spatialmath-python: poses."""

from spatialmath import SE3, UnitQuaternion, base

from support.wrappers import near, score


@near(0.3, 0.7, 1.5)
def poses(a, b, length):
    return score((SE3.Rx(a) * SE3(length, 0.0, 0.2) * SE3.Rz(b)).inv().t)


@near([0.3, -0.5, 0.8, 1.0, 0.2, 0.5])
def exponential(twist):
    return score(base.tr2rpy(base.trexp(twist)))


@near([0.3, -0.5, 0.8])
def quaternion(angles):
    return score(UnitQuaternion.RPY(angles) * [1.0, 2.0, 3.0])
