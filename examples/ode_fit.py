"""Fit a predator and prey model to noisy counts, with exact Jacobians through the integrator."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

import srcdiff

NAMES = ("growth", "predation", "death", "conversion")
YEARS = np.arange(21.0)


def rates(t, y, growth, predation, death, conversion):
    prey, predators = y
    return [prey * (growth - predation * predators), predators * (conversion * prey - death)]


def simulate(parameters, times):
    """The two populations, with a row for each time."""
    span, start = (0.0, times[-1]), [30.0, 4.0]
    return solve_ivp(rates, span, start, t_eval=times, args=tuple(parameters), rtol=1e-7).y.T


def residuals(parameters, counts):
    return np.log(simulate(parameters, YEARS) / counts).ravel()


truth = np.array([0.55, 0.028, 0.8, 0.024])
counts = simulate(truth, YEARS) * np.random.default_rng(0).lognormal(0, 0.1, (len(YEARS), 2))
fit = least_squares(
    residuals, [0.5, 0.02, 0.9, 0.03], srcdiff.jacobian(residuals), x_scale="jac", args=(counts,)
)
variance = np.sum(fit.fun**2) / (fit.fun.size - fit.x.size)
errors = np.sqrt(variance * np.diag(np.linalg.inv(fit.jac.T @ fit.jac)))
for name, value, error, true in zip(NAMES, fit.x, errors, truth, strict=True):
    print(f"{name:<11}{value:.4f} +- {error:.4f}   (true: {true})")

_, axes = plt.subplots(figsize=(8, 3.5), layout="constrained")
times = np.linspace(0.0, YEARS[-1], 201)
curves = simulate(fit.x, times).T
for name, curve, seen in zip(("prey", "predators"), curves, counts.T, strict=True):
    (line,) = axes.plot(times, curve, label=f"{name}, fitted")
    axes.plot(seen, "o", color=line.get_color(), label=f"{name}, counted")
axes.set(xlabel="year", xticks=YEARS[::5], ylabel="population")
axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.savefig("ode_fit.png")
