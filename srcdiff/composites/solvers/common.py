"""Lifted functions, a solver's result, and the root of an equation."""

import numpy as np

from srcdiff.adjoints.solvers import call, conformed
from srcdiff.errors import ArgumentError
from srcdiff.ops.models import StandIn, is_active
from srcdiff.rules.callbacks import lift, may_jump, moving_in
from srcdiff.rules.registry import no_rule_for
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.solvers import calls, roots
from srcdiff.runtime.solvers.calls import field, plainly
from srcdiff.runtime.solvers.roots import Jacobian

FAILED = "The solver reports that it failed, so its result has no derivative."
ESTIMATE = "This is the solver's own estimate, which has no derivative."
#: The fields of a result that only count or describe.
COUNTS = ("status", "nfev", "njev", "nhev", "nit", "nlu", "iterations", "function_calls", "neval")
FLAGS, TEXTS = ("success", "converged"), ("message", "flag", "method")


class Lifted:
    """A callback beside what it has captured. `plain` is what a solver is given."""

    def __init__(self, function, *inputs, use="unknown"):
        self.function, self.args, self.plain = lift(function, inputs, use)

    def __call__(self, *inputs):
        return call(self.function, *inputs, *self.args)[0]


def plain(function, args, *inputs):
    """A function that only helps the solver, such as a Jacobian. Anything else is left as it is."""
    if not callable(function):
        return function
    return lift(lambda *given: function(*given, *args), inputs, "plain")[2]


def any_array(ndim):
    """An example input, whose lengths are not known."""
    return field(plainly(list), None, 0.0, ndim)


def as_args(args):
    return args if isinstance(args, tuple) else (args,)


def floating(value):
    """An array of floats or of complex numbers."""
    value = np.asarray(value)
    return np.asarray(value, complex if np.iscomplexobj(value) else float)


def guess(x0):
    """A constant vector, as a solver makes it of its start."""
    return stop_gradient(np.ravel(floating(x0)))


def number(value):
    """A callback may return an integer, or an array of one entry."""
    if isinstance(value, (float, complex)):
        return value
    return value + 0.0 if np.ndim(value) == 0 else np.ravel(value)[0] + 0.0


def like(value, x):
    """A residual with the dtype and shape of its unknown."""
    if not isinstance(x, np.ndarray):
        return number(value)
    return square(np.asarray(value, np.result_type(x)), x)


def square(value, x):
    if np.size(value) != np.size(x):
        cause = f"The solution has {np.size(x)} entries, and its residual has {np.size(value)}."
        raise ArgumentError(cause, "Give one equation for each unknown.")
    return value if np.ndim(value) == np.ndim(x) < 2 else np.reshape(value, np.shape(x))


def underived(value, cause, args):
    return calls.underived(value, cause, args, moving_in(args))


def root_of(found, residual, args, jacobian, succeeded=True):
    if succeeded:
        known = Jacobian(*jacobian[:-1], may_jump(residual))
        return roots.root(found, residual, args, known, moving_in(args))
    return underived(found, FAILED, args)


class Result(StandIn):
    """Stands in for a solver's result. The adapter sets the fields that have derivatives."""

    description = "a solver's result"

    def __init__(self, solver, result, args):
        self._solver, self._result, self._is_active = solver, result, is_active(args)

    def original(self):
        return self._result

    def __getitem__(self, name):
        return getattr(self, name)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        if name in COUNTS:
            return field(self._result, name, 0)
        if name in FLAGS:
            return field(self._result, name, False)
        if name in TEXTS:
            return field(self._result, name, "")
        if self._is_active:
            no_rule_for(self._solver, "this field of its result")
        return field(self._result, name)


def implicit_root(solver, solve, residual, /, *args, **kwargs):
    found = roots.run_solver(lift(lambda: solver(*args, **kwargs), (), "plain")[2])

    def equations(x):
        return conformed(square(np.asarray(residual(x, *args, **kwargs)), x), x)

    f = Lifted(equations, found)
    jacobian = Jacobian(solve is None and np.ndim(found) == 0, 0.0, solve)
    return root_of(found, f.function, f.args, jacobian)
