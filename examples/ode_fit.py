"""Fit a predator and prey model to noisy counts, with exact Jacobians through the integrator."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import least_squares

import srcdiff

NAMES = ("growth", "predation", "death", "conversion")
DT, YEARS, STEPS_A_YEAR = 0.1, 20, 10


def rates(y, parameters):
    growth, predation, death, conversion = parameters
    prey, predators = y
    return np.array(
        [prey * (growth - predation * predators), predators * (conversion * prey - death)]
    )


def simulate(parameters):
    """The two populations at every step of the classical Runge-Kutta method."""
    history = np.zeros((YEARS * STEPS_A_YEAR + 1, 2))
    history[0] = 30.0, 4.0
    for step in range(len(history) - 1):
        y = history[step]
        k1 = rates(y, parameters)
        k2 = rates(y + DT / 2 * k1, parameters)
        k3 = rates(y + DT / 2 * k2, parameters)
        k4 = rates(y + DT * k3, parameters)
        history[step + 1] = y + DT / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return history


def residuals(parameters, counts):
    return np.log(simulate(parameters)[::STEPS_A_YEAR] / counts).ravel()


truth = np.array([0.55, 0.028, 0.8, 0.024])
counts = simulate(truth)[::STEPS_A_YEAR] * np.random.default_rng(0).lognormal(
    0, 0.1, (YEARS + 1, 2)
)
fit = least_squares(
    residuals, [0.5, 0.02, 0.9, 0.03], srcdiff.jacobian(residuals), x_scale="jac", args=(counts,)
)
variance = np.sum(fit.fun**2) / (fit.fun.size - fit.x.size)
errors = np.sqrt(variance * np.diag(np.linalg.inv(fit.jac.T @ fit.jac)))
for name, value, error, true in zip(NAMES, fit.x, errors, truth, strict=True):
    print(f"{name:<11}{value:.4f} +- {error:.4f}   (true: {true})")

_, axes = plt.subplots(figsize=(8, 3.5), layout="constrained")
for name, curve, seen in zip(("prey", "predators"), simulate(fit.x).T, counts.T, strict=True):
    (line,) = axes.plot(DT * np.arange(len(curve)), curve, label=f"{name}, fitted")
    axes.plot(seen, "o", color=line.get_color(), label=f"{name}, counted")
axes.set(xlabel="year", xticks=range(0, YEARS + 1, 5), ylabel="population")
axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.savefig("ode_fit.png")
