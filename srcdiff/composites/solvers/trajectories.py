"""The solution of an ODE, whichever function has found it.

The primitive takes a real state and constant times. A time that moves is a constant one and a step
of length zero from it, which has the derivatives. An event's time is the root of its function of
that step.
"""

import numpy as np

from srcdiff.composites.solvers.common import Lifted, root_of, underived
from srcdiff.rules.callbacks import may_move, moving_in
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.own_values import with_slope
from srcdiff.runtime.solvers.flows import flow
from srcdiff.runtime.solvers.roots import Jacobian, beyond_second_order


def as_real(y):
    return np.concatenate([y.real, y.imag]) if np.iscomplexobj(y) else y


def as_complex(z):
    return z[: len(z) // 2] + 1j * z[len(z) // 2 :]


def as_rates(value, y):
    """Solvers take a list, or a number for one equation."""
    value = np.asarray(value, np.result_type(y))
    if np.ndim(value) == 0:
        return np.full(len(y), value)
    return value if np.ndim(value) == 1 else np.reshape(value, len(y))


def motion(t):
    """Zero, with the derivatives of `t`."""
    change = t - stop_gradient(t)
    return change + beyond_second_order(change, 0) if may_move((t,)) else change


def stepped(f, y, t, step):
    """The state at `t + step`. The midpoint rule makes its first two derivatives at 0 right."""
    return y + step * f(y + step / 2 * f(y, t), t + step / 2)


class Trajectory:
    """Gives derivatives to the states that a solver has found."""

    def __init__(self, f, y0, span, how, path, obstacle):
        """The `obstacle` says why they have none, and is otherwise empty."""
        self.f, self.how, self.path, self.obstacle = f, how, path, obstacle
        t0, self.end = span[0], stop_gradient(span[1])
        if may_move((t0,)):
            y0 = stepped(f, y0, self.within(t0), -motion(t0))
        self.real, self.start = f, as_real(y0)
        if np.iscomplexobj(y0):
            self.real = Lifted(lambda z, t: as_real(f(as_complex(z), t)), self.start, how.t0)

    def within(self, t):
        """`t`, a few roundings towards the middle. The rates may switch just where a solve ends."""
        first, last, fixed = self.how.t0, self.end, stop_gradient(t)
        return t + 1e-15 * (abs(fixed) + 1e-100) * np.sign(first + last - 2 * fixed)

    def moved(self, states, times, steps):
        """The `states` at constant `times`, with the derivatives of `steps` of length zero."""
        times, moved = self.within(times), np.zeros_like(states)
        for i in range(len(times)):
            moved[:, i] = stepped(self.f, states[:, i], times[i], steps[i])
        return with_slope(stop_gradient(states), moved)

    def states(self, found, times):
        f, start, real = self.real, self.start, as_real(found)
        if not self.obstacle:
            moving = moving_in(f.args)
            y = flow(real, f.function, f.args, start, times, self.how, self.path, moving)
        else:
            y = underived(real, self.obstacle, (*f.args, start))
        return as_complex(y) if np.iscomplexobj(found) else y

    def events(self, g, found, times):
        """For the times at which `g` was zero, their motion and the states at them."""
        f, y = self.f, self.states(found, times)

        def residuals(steps):
            values = np.zeros(len(times))
            for i in range(len(times)):
                values[i] = g(stepped(f, y[:, i], times[i], steps[i]), times[i] + steps[i])
            return values

        # An event grazes if an error of the size of the tolerance would change its slope much.
        zeros, noise = np.zeros(len(times)), np.zeros(len(times))
        for i in range(len(times)):
            error = 0.1 * (self.how.rtol * np.abs(found[:, i]) + np.min(self.how.atol))
            noise[i] = stop_gradient(g(found[:, i] + error, times[i]) - g(found[:, i], times[i]))
        r = Lifted(residuals, zeros)
        steps = motion(root_of(zeros, r.function, r.args, Jacobian(True, noise)))
        return steps, self.moved(y, times, steps) if may_move((steps,)) else y
