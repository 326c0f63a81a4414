"""Find the wave speed along a string from what a few microphones heard.

The simulation takes 600 steps. `checkpointed` reverses it from 12 stored states instead of 600.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize
from tqdm import tqdm

from srcdiff import checkpointed
from srcdiff.interop.scipy import objective

X = np.linspace(0.0, 1.0, 101)
DX, DT, STEPS, ITERATIONS = X[1], 0.005, 600, 40
MICROPHONES = np.array([10, 35, 65, 90])
PLUCK = np.exp(-(((X - 0.2) / 0.05) ** 2))


def simulate(speed):
    u, velocity = PLUCK.copy(), np.zeros_like(X)
    heard = np.zeros((STEPS, len(MICROPHONES)))
    for step in checkpointed(range(STEPS), snapshots=12):
        velocity[1:-1] += DT * (speed[1:-1] / DX) ** 2 * (u[2:] - 2 * u[1:-1] + u[:-2])
        u += DT * velocity
        heard[step] = u[MICROPHONES]
    return heard


def misfit(speed, observed):
    roughness = np.sum(np.diff(speed) ** 2)
    return np.sum((simulate(speed) - observed) ** 2) + roughness


truth = 1 + 0.2 * np.exp(-(((X - 0.55) / 0.08) ** 2))
observed, guess = simulate(truth), np.ones_like(X)
with tqdm(total=ITERATIONS, desc="L-BFGS") as progress:
    found = minimize(
        **objective(misfit),
        x0=guess,
        args=(observed,),
        method="L-BFGS-B",
        bounds=[(0.5, 1.5)] * len(X),
        options={"maxiter": ITERATIONS},
        callback=lambda _: progress.update(),
    )
print(f"Largest error in the speed: {np.max(np.abs(found.x - truth)):.3f}")

_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.5), layout="constrained")
for axes, x, view in (
    (left, X, np.asarray),
    (right, DT * np.arange(STEPS), lambda c: simulate(c)[:, -1]),
):
    axes.plot(x, view(truth), color="0.75", linewidth=4, label="true")
    axes.plot(x, view(guess), ":", label="first guess")
    axes.plot(x, view(found.x), label="recovered")
left.set(xlabel="position", ylabel="wave speed")
right.set(xlabel="time", ylabel="displacement at the last microphone")
left.legend()
plt.savefig("wave_inversion.png")
