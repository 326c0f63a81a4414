"""`solve_ivp` and `odeint`."""

import numpy as np
from scipy import integrate

from srcdiff.composites.solvers.common import (
    FAILED,
    Lifted,
    Result,
    floating,
    number,
    plain,
    underived,
)
from srcdiff.composites.solvers.trajectories import Trajectory, as_rates, motion
from srcdiff.ops.models import StandIn, is_active
from srcdiff.rules.callbacks import attribute_of, is_opaque, kept, may_jump, may_move, setting
from srcdiff.rules.registry import composite
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.solvers import jumps
from srcdiff.runtime.solvers.calls import Bound, field, plainly
from srcdiff.runtime.solvers.flows import Stepping, reported_odeint, solve_with_path


class DenseOutput(StandIn):
    description = "the dense output of `solve_ivp`"

    def __init__(self, trajectory, solution, y0, ends):
        self.trajectory, self.solution, self.y0 = trajectory, solution, y0
        cause = "The span of a dense output has no derivative."
        self.t_min = underived(field(solution, "t_min", 0.0), cause, ends)
        self.t_max = underived(field(solution, "t_max", 0.0), cause, ends)

    def original(self):
        return self.solution

    def __call__(self, t):
        times = np.ravel(np.asarray(t, float))
        fixed, trajectory = stop_gradient(times), self.trajectory
        like = np.zeros((len(self.y0), len(times)), np.result_type(self.y0))
        found = field(plainly(self.solution, fixed), None, like)
        y = trajectory.states(found, fixed)
        if may_move((times,)):
            y = trajectory.moved(y, fixed, motion(times))
        return y[:, 0] if np.ndim(t) == 0 else y


@composite(integrate.solve_ivp)
def solve_ivp(
    fun,
    t_span,
    y0,
    method="RK45",
    t_eval=None,
    dense_output=False,
    events=None,
    vectorized=False,
    args=None,
    **options,
):
    y0, args, (t0, t1) = floating(y0), () if args is None else args, t_span
    if is_opaque(y0):
        # It was a list of unknown items. Bound at run time, this call sees the array's type.
        given = method, t_eval, dense_output, events, vectorized, args
        return integrate.solve_ivp(fun, t_span, y0, *given, **options)
    if np.ndim(y0) != 1:
        raise ValueError("`y0` must be 1-dimensional.")
    t0, t1, wanted = number(t0), number(t1), () if t_eval is None else (np.array(t_eval, float),)
    moves = may_move((t0, t1, *wanted))
    # The rates need a derivative in the time only if a time moves.
    clock = t0 + t1 + np.sum(wanted[0]) if wanted else t0 + t1

    def rates(y, t):
        return as_rates(fun(t, y[:, None] if setting(vectorized) else y, *args), y)

    f = Lifted(rates, y0, clock)
    events = [] if events is None else [events] if callable(events) else events
    tests = [Lifted(lambda y, t, g=g: number(g(t, y, *args)), y0, clock) for g in events]
    marked = [
        (test.plain, attribute_of(g, "terminal", None), attribute_of(g, "direction", 0))
        for test, g in zip(tests, events, strict=True)
    ]
    if "jac" in options:
        options["jac"] = plain(options["jac"], args, 0.0, y0)
    given = {"method": method, "t_eval": t_eval, "dense_output": dense_output} | options
    given |= {"events": marked or None, "keeps": is_active((y0, t0, *f.args))}
    solved = plainly(solve_with_path, f.plain, (t0, t1), y0, **given)
    result, path = field(solved, 0), (field(solved, 1, 0.0, 1), field(solved, 2, 0.0, 3))
    made, status = Result(integrate.solve_ivp, result, ()), field(result, "status", 0)
    rtol, atol = options.get("rtol", 1e-3), stop_gradient(options.get("atol", 1e-6))
    if np.ndim(atol):
        atol = np.tile(np.asarray(atol, float), 2 if np.iscomplexobj(y0) else 1)
    rtol = np.min(rtol) if np.ndim(rtol) else rtol
    how = Stepping(stop_gradient(t0), method, rtol, atol, options.get("max_step", np.inf))
    if setting(dense_output):
        # It may be read after the start and the parameters have been overwritten.
        f.args, y0 = kept(f.args), y0.copy()
    obstacle = FAILED if status < 0 else ""
    if tests and may_jump(f.function):
        if field(plainly(jumps.at_events, Bound(f.function, f.args), result), None, False):
            obstacle = jumps.AT_EVENT
    trajectory = Trajectory(f, y0, (t0, t1), how, path, obstacle)
    times, zero = field(result, "t", 0.0, 1), 0j if np.iscomplexobj(y0) else 0.0
    # What is read back from `made` may have lost its type.
    states = trajectory.states(field(result, "y", zero, 2), times)
    made.t, made.y = times, states
    made.t_events, made.y_events = ([], []) if tests else (None, None)
    # Of the solver's own steps, only the first and the last move.
    last = motion(t1) * (status == 0)
    for k, g in enumerate(tests):
        moments = field(field(result, "t_events"), k, 0.0, 1)
        found = field(field(result, "y_events"), k, zero, 2)
        steps, y = trajectory.events(g, np.reshape(found, (len(moments), len(y0))).T, moments)
        made.t_events.append(moments + steps)
        made.y_events.append(y.T)
        if t_eval is None and status == 1 and len(moments) and moments[-1] == times[-1]:
            last = steps[-1]
    if t_eval is None and (moves or tests):
        ends, steps = np.array([0, len(times) - 1]), np.array([motion(t0), last])
        made.t, made.y = times.copy(), states.copy()
        made.t[ends] = times[ends] + steps
        made.y[:, ends] = trajectory.moved(states[:, ends], times[ends], steps)
    elif may_move(wanted):
        made.t = reached = np.ravel(wanted[0])[: len(times)].copy()
        made.y = trajectory.moved(states, times, motion(reached))
    made.sol = None
    if setting(dense_output):
        made.sol = DenseOutput(
            trajectory, field(result, "sol"), y0, (t0, t1, *(made.t_events or ()))
        )
    return made


@composite(integrate.odeint)
def odeint(func, y0, t, args=(), Dfun=None, *, full_output=0, tfirst=False, **options):
    y0, t = np.ravel(np.asarray(y0, float)), np.asarray(t, float)
    is_first, times = setting(tfirst), stop_gradient(t)

    def in_order(function, y, t):
        return function(t, y, *args) if is_first else function(y, t, *args)

    f = Lifted(lambda y, t: as_rates(in_order(func, y, t), y), y0, t[0])
    if Dfun is not None:
        options["Dfun"] = plain(lambda y, t: in_order(Dfun, y, t), (), y0, 0.0)
    result = plainly(reported_odeint, f.plain, y0, t, **options)
    rtol, atol = options.get("rtol"), options.get("atol")
    rtol, atol = 1.49012e-8 if rtol is None else rtol, 1.49012e-8 if atol is None else atol
    atol, longest = stop_gradient(np.asarray(atol, float)), options.get("hmax", 0.0) or np.inf
    how = Stepping(times[0], "LSODA", np.min(rtol), atol, longest)
    trajectory = Trajectory(
        f, y0, (t[0], t[-1]), how, None, "" if field(result, 0, False) else FAILED
    )
    y = trajectory.states(field(result, 1, np.zeros((len(t), len(y0)))).T, times)
    if may_move((t,)):
        y = trajectory.moved(y, times, motion(t))
    y = np.ascontiguousarray(y.T)
    return (y, Result(integrate.odeint, field(result, 2), ())) if setting(full_output) else y
