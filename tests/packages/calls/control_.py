"""python-control: tuning a controller."""

import control
import numpy as np

from support.wrappers import near, score

PLANT = control.tf([1.0], [1.0, 2.0, 1.0])
B = np.array([[0.0], [1.0]])


@near(2.0, 0.5)
def closed_loop(proportional, integral):
    loop = control.feedback(control.tf([proportional, integral], [1.0, 0.0]) * PLANT, 1)
    return np.abs(loop(1.3j))


@near(2.0, 0.5)
def step(stiffness, damping):
    system = control.ss(
        np.array([[0.0, 1.0], [-stiffness, -damping]]), B, np.array([[1.0, 0.0]]), 0.0
    )
    return score(control.step_response(system, np.linspace(0, 5, 11)).outputs)


@near([2.0, 0.5])
def regulator(weights):
    return score(control.lqr(np.array([[0.0, 1.0], [-1.0, -0.2]]), B, np.diag(weights), 1.0)[0])


@near(2.0, 0.5)
def lyapunov(stiffness, damping):
    return np.trace(control.lyap(np.array([[0.0, 1.0], [-stiffness, -damping]]), np.eye(2)))
