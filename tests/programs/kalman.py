"""The likelihood of a track with gaps under a Kalman filter, and the roughness of its smoother."""

from collections import namedtuple

import numpy as np

Estimate = namedtuple("Estimate", "mean cov")


class KalmanFilter:
    def __init__(self, F, H, Q, R):
        self.F, self.H, self.Q, self.R = F, H, Q, R
        self.x = np.zeros(len(F))
        self.P = np.eye(len(F)) * 10.0
        self.log_likelihood = 0
        self.history = []

    def predict(self):
        self.x = self.F.dot(self.x)
        self.P = self.F @ self.P @ self.F.T + self.Q

    def update(self, z):
        seen = ~np.isnan(z)
        if seen.any():
            H, R = self.H[seen], self.R[np.ix_(seen, seen)]
            y = z[seen] - H @ self.x
            S = H @ self.P @ H.T + R
            K = np.linalg.solve(S, H @ self.P).T
            self.x += K @ y
            self.P -= K @ S @ K.T
            _, logdet = np.linalg.slogdet(2 * np.pi * S)
            self.log_likelihood -= 0.5 * (logdet + y @ np.linalg.solve(S, y))
        self.history.append(Estimate(self.x.copy(), self.P.copy()))

    def smooth(self):
        means = [self.history[-1].mean]
        for mean, cov in reversed(self.history[:-1]):
            gain = cov @ self.F.T @ np.linalg.inv(self.F @ cov @ self.F.T + self.Q)
            means.insert(0, mean + gain @ (means[0] - self.F @ mean))
        return np.array(means)


def loss(params, track, dt=0.5):
    drag, (a, b) = params["drag"], np.exp(params["log_noise"])
    eye, zero = np.eye(2), np.zeros((2, 2))
    F = np.block([[eye, dt * eye], [zero, (1 - drag * dt) * eye]])
    Q = params["q"] ** 2 * np.kron([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]], eye)
    kf = KalmanFilter(F, np.hstack([eye, zero]), Q, np.diag([a, b]))
    for z in track:
        kf.predict()
        kf.update(z)
    return -kf.log_likelihood + np.sum(np.diff(kf.smooth()[:, 2:], axis=0) ** 2)


def inputs(rng):
    track = np.cumsum(rng.normal(0.5, 0.3, size=(10, 2)), axis=0)
    track[3, 0] = track[6] = np.nan
    return {"drag": rng.uniform(0.1, 0.3), "q": 0.8, "log_noise": rng.normal(size=2)}, track
