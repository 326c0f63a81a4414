"""filterpy: Kalman filters, tuned by their likelihood."""

import numpy as np
from filterpy.common import Q_discrete_white_noise
from filterpy.kalman import KalmanFilter, MerweScaledSigmaPoints, UnscentedKalmanFilter

from support.wrappers import fixed, near, score

READINGS = np.arange(10.0) + fixed(10)
MOTION = np.array([[1.0, 1.0], [0.0, 1.0]])


def tracker(process, sensor):
    kf = KalmanFilter(dim_x=2, dim_z=1)
    kf.x = np.array([0.0, 1.0])
    kf.F = MOTION
    kf.H = np.array([[1.0, 0.0]])
    kf.P *= 10.0
    kf.R *= sensor
    kf.Q = Q_discrete_white_noise(dim=2, dt=1.0, var=process)
    return kf


@near(0.13, 0.5)
def likelihood(process, sensor):
    kf, total = tracker(process, sensor), 0.0
    for z in READINGS:
        kf.predict()
        kf.update(z)
        total += kf.log_likelihood
    return total


@near(0.13, 0.5)
def smoother(process, sensor):
    kf = tracker(process, sensor)
    means, covariances, _, _ = kf.batch_filter(READINGS)
    return score(kf.rts_smoother(means, covariances)[0])


def move(x, dt):
    return np.array([x[0] + dt * x[1], x[1]])


def sense(x):
    return np.array([np.hypot(x[0], 2.0)])


@near(0.13, 0.5)
def unscented(process, sensor):
    points = MerweScaledSigmaPoints(2, alpha=0.5, beta=2.0, kappa=1.0)
    kf = UnscentedKalmanFilter(dim_x=2, dim_z=1, dt=1.0, fx=move, hx=sense, points=points)
    kf.x = np.array([1.0, 1.0])
    kf.R = np.diag([sensor])
    kf.Q = np.eye(2) * process
    for z in READINGS + 2:
        kf.predict()
        kf.update(z)
    return score(kf.x)
