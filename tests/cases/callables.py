"""Functions and methods that a program makes and keeps, and deep copies of what it builds."""

import copy
import math
from dataclasses import dataclass

import numpy as np
from scipy import integrate, optimize

from support.case import case

CALLS = 0
GAIN = 1.0


def vector(r):
    return (r.uniform(0.5, 1.5, size=4),)


def gaussian(centre, width):
    def basis(t):
        return np.exp(-(((t - centre) / width) ** 2))

    return basis


@case(vector)
def basis_functions_in_a_list(x):
    bases = [gaussian(centre, x[0]) for centre in x]
    grid = np.linspace(0.0, 2.0, 5)
    return sum(np.sum(basis(grid) * k) for k, basis in enumerate(bases))


@case(vector)
def closures_of_two_kinds_in_one_list(x):
    steps = []
    for c in x:
        if c > 1.0:
            steps.append(lambda u, c=c: math.sin(c * u))
        else:
            steps.append(lambda u: u * c + 1.0)  # noqa: B023
    total = x[0]
    for step in steps:
        total = step(total)
    return total


def accumulator(start):
    total = start

    def add(amount):
        nonlocal total
        total = np.tanh(total) + amount
        return total

    return add


@case(vector)
def kept_closures_with_state(x):
    adders = [accumulator(start) for start in x]
    return sum(adders[k % len(adders)](x[k % 3] * k) for k in range(7))


@case(vector)
def closures_that_share_a_written_array(x):
    state = np.ones(2)
    updates = {}
    for k in range(len(x)):

        def update(scale, k=k):
            state[k % 2] *= scale * x[k]

        updates[k] = update
    for k in range(len(x)):
        updates[k](state[0])
    return state @ state


def wrapped(inner, c):
    return lambda u: math.sin(c * inner(u))


@case(vector)
def closures_composed_in_a_loop(x):
    def chain(u):
        return u

    for c in x:
        chain = wrapped(chain, c)
    return chain(x[0])


@case(vector)
def kept_closure_is_asked_for_its_attributes(x):
    terms = [lambda u, c=c: c * u for c in x]
    terms[0].weight = x[1]
    return terms[0].weight * terms[2](x[3]) * len(terms[1].__name__)


@case(vector, refusal="changes code that has been compiled")
def kept_closure_gets_other_defaults(x):
    terms = [lambda u, c=c: c * u for c in x]
    terms[0].__defaults__ = (x[1] ** 2,)
    return terms[0](x[3]) + terms[1](x[2])


@case(vector)
def kept_closure_assigns_a_global_inside_a_library(x):
    def count(u):
        global CALLS
        CALLS += 1
        return u - 1.0

    global CALLS
    CALLS = 0
    residuals = [count for _ in x]
    optimize.bisect(residuals[1], 0.0, 3.0, xtol=0.1)
    return CALLS * np.sum(x**2)


@case(vector)
def kept_closure_reads_an_active_global(x):
    global GAIN
    terms = [lambda u, k=k: GAIN * u * k for k in range(len(x))]
    GAIN = x[0] * x[1]
    total = terms[2](3.0)
    GAIN = 1.0
    return total


@case(vector, refusal="own estimate")
def kept_closures_go_to_a_solver(x):
    densities = [gaussian(centre, x[0]) for centre in x]
    return integrate.quad(densities[2], 0.0, x[1], epsabs=1e-13)[0]


class Spring:
    def __init__(self, stiffness):
        self.stiffness = stiffness

    def linear(self, u):
        return self.stiffness * u

    def cubic(self, u):
        return self.stiffness * u**3

    force = linear


@case(vector)
def bound_methods_in_a_list(x):
    springs = [Spring(k) for k in x]
    forces = [each.cubic if each.stiffness > 1.0 else each.linear for each in springs]
    springs[1].stiffness *= x[0]
    return sum(force(x[2]) for force in forces)


@case(lambda r: (r.uniform(0.5, 1.5), Spring(2.0)))
def method_of_an_argument_is_replaced(u, spring):
    before = spring.force(u)
    spring.force = spring.cubic
    return before * spring.force(u)


@dataclass
class State:
    position: np.ndarray
    history: list
    time: float = 0.0


@case(vector)
def deep_copy_keeps_what_is_shared(x):
    position = np.sin(x)
    state = State(position, [position, (x[0], "start")])
    trial = copy.deepcopy({"state": state, "history": state.history})
    trial["state"].position *= x
    trial["history"].append(x[1])
    state.position += 1.0
    return np.sum(trial["state"].history[0] * state.history[0]) * trial["state"].history[2]


@case(vector)
def deep_copy_of_what_may_be_one_array(x):
    first = np.sin(x)
    second = first if x[0] > 0 else np.cos(x)
    pair = copy.deepcopy([first, second])
    pair[0] *= x
    return pair[0] @ pair[1]


@case(vector)
def deep_copy_in_a_loop(x):
    best = State(x * 1.0, [])
    for _ in range(3):
        trial = copy.deepcopy(best)
        trial.position[0] *= trial.position[1]
        trial.time += np.sum(best.position)
        best = trial
    return best.time


@case(vector)
def deep_copy_of_two_equal_views(x):
    parts = copy.deepcopy([x[:2], x[:2]])
    parts[0][0] *= x[3]
    return parts[0][0] * parts[1][0]
