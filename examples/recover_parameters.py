"""Recover the parameters of an in-place simulation from its final state, by gradient descent."""

from time import perf_counter

import numpy as np

import srcdiff

CELLS, STEPS = 64, 100
TRUTH = np.array([0.2, 0.03])


def simulate(diffusion, growth):
    """A population that spreads and grows along a line."""
    u = np.zeros(CELLS)
    u[28:36] = 0.5
    for _ in range(STEPS):
        inner = u[1:-1]
        inner += diffusion * (u[2:] - 2 * inner + u[:-2]) + growth * inner * (1 - inner)
    return u


def misfit(log_rates, observed):
    diffusion, growth = np.exp(log_rates)
    return np.mean((simulate(diffusion, growth) - observed) ** 2)


def descend(gradient, observed, steps=200):
    log_rates, velocity = np.log([0.1, 0.02]), np.zeros(2)
    for _ in range(steps):
        velocity = 0.9 * velocity - 1.5 * gradient(log_rates, observed)
        log_rates = log_rates + velocity
    return np.exp(log_rates)


def main():
    observed = simulate(*TRUTH)
    print(srcdiff.source(srcdiff.grad(misfit), np.log(TRUTH), observed))
    print(f"true        diffusion {TRUTH[0]:.4f}, growth {TRUTH[1]:.4f}")
    for jit in (False, True):
        gradient = srcdiff.grad(misfit, jit=jit)
        start = perf_counter()
        gradient(np.log(TRUTH), observed)
        compiled = perf_counter()
        diffusion, growth = descend(gradient, observed)
        print(
            f"{f'jit={jit}':11} diffusion {diffusion:.4f}, growth {growth:.4f}: "
            f"{compiled - start:.2f} s to compile, {perf_counter() - compiled:.3f} s to descend"
        )


if __name__ == "__main__":
    main()
