"""An option's price and all its first-order Greeks, from one Monte Carlo run.

The random draws happen once, inside the function, so the price and the Greeks share their paths.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import norm
from tqdm import tqdm

import srcdiff

STRIKE, VOLATILITY, RATE, MATURITY = 100.0, 0.2, 0.03, 1.0
NAMES = ("price", "delta", "vega", "rho")


@srcdiff.value_and_grad(wrt=("spot", "volatility", "rate"))
def call_price(spot, volatility, rate, rng, paths=100_000, steps=12):
    dt = MATURITY / steps
    prices = np.full(paths, spot)
    for _ in range(steps):
        shocks = volatility * np.sqrt(dt) * rng.standard_normal(paths)
        prices *= np.exp((rate - volatility**2 / 2) * dt + shocks)
    return np.exp(-rate * MATURITY) * np.mean(np.maximum(prices - STRIKE, 0))


def black_scholes(spot):
    spread, discounted = VOLATILITY * np.sqrt(MATURITY), STRIKE * np.exp(-RATE * MATURITY)
    d1 = np.log(spot / discounted) / spread + spread / 2
    delta, bond = norm.cdf(d1), discounted * norm.cdf(d1 - spread)
    return spot * delta - bond, delta, spot * norm.pdf(d1) * np.sqrt(MATURITY), MATURITY * bond


rng, spots, rows = np.random.default_rng(0), np.linspace(70, 130, 13), []
for spot in tqdm(spots, desc="Spots"):
    price, greeks = call_price(spot, VOLATILITY, RATE, rng)
    rows.append((price, *greeks))
estimates, exact = np.transpose(rows), np.array(black_scholes(spots))
for name, found, known in zip(NAMES, estimates[:, 6], exact[:, 6], strict=True):
    print(f"{name:<6} at the money: {found:7.3f}   (Black-Scholes: {known:.3f})")

_, panels = plt.subplots(1, 4, figsize=(11, 3), layout="constrained")
for axes, name, found, known in zip(panels, NAMES, estimates, exact, strict=True):
    axes.plot(spots, known, color="0.6", label="Black-Scholes")
    axes.plot(spots, found, "o", label="Monte Carlo")
    axes.set(title=name, xlabel="spot")
panels[0].legend()
plt.savefig("option_greeks.png")
