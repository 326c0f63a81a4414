"""scikit-learn: kernels, metrics and fitted models."""

import warnings

from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.metrics import log_loss, r2_score
from sklearn.neural_network import MLPRegressor

from support.wrappers import fixed, near, score

X, Y = fixed(12, 2), fixed(12, seed=1)
PROCESS = GaussianProcessRegressor(
    1.0 * kernels.RBF(0.5) + kernels.WhiteKernel(0.1), optimizer=None
).fit(X, Y)
with warnings.catch_warnings(action="ignore"):
    NETWORK = MLPRegressor(
        hidden_layer_sizes=(5,), activation="tanh", max_iter=5, random_state=0
    ).fit(X, Y)


@near([0.5, 0.8])
def matern(scales):
    return score(kernels.Matern(scales, nu=1.5)(X))


@near([0.2, -0.5, -2.0])
def marginal_likelihood(theta):
    return PROCESS.log_marginal_likelihood(theta)


@near(fixed(3, 2, seed=2))
def process_prediction(x):
    mean, deviation = PROCESS.predict(x, return_std=True)
    return score(mean + deviation)


@near(fixed(12, seed=4))
def metrics(p):
    return log_loss(Y > 0.5, p) + r2_score(Y, p)


@near(fixed(3, 2, seed=2))
def network_prediction(x):
    return score(NETWORK.predict(x))
