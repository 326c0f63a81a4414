"""Lists that grow and shrink, and objects that a loop replaces on every trip."""

import functools
import warnings
import contextlib
import math
from dataclasses import dataclass

import numpy as np

import srcdiff
from support.case import case


def vector(r):
    return (r.uniform(0.5, 1.5, 4),)


@dataclass
class Particle:
    position: np.ndarray
    velocity: np.ndarray

    def moved(self, dt):
        velocity = self.velocity - dt * np.sin(self.position)
        return Particle(self.position + dt * velocity, velocity)


@case(vector)
def object_replaced_on_every_trip(x):
    now = Particle(x, x * x)
    for _ in range(len(x)):
        now = now.moved(0.1)
        if now.position[0] > 1.1:
            now = Particle(-now.position, now.velocity)
    return np.sum(now.position * now.velocity)


@case(lambda r: (Particle(r.normal(size=3), r.normal(size=3)), 5))
def argument_object_starts_the_loop(now, steps):
    before = now
    for _ in range(steps):
        before, now = now, now.moved(0.2)
    return np.sum(now.position * before.velocity)


@case(vector)
def replaced_object_is_edited_through_another_name(x):
    now = first = Particle(x, 2 * x)
    for i in range(len(x)):
        if i > 1:
            now = now.moved(0.1)
        first.velocity = first.velocity * x[i]
    return np.sum(now.position * now.velocity)


@case(vector)
def merged_object_is_edited(x):
    a, b = {"v": x[0]}, {"v": x[1]}
    chosen = a if x[2] > 0 else b
    chosen["v"] = chosen["v"] * x[3]
    return a["v"] ** 2 + b["v"]


@case(vector)
def merged_object_keeps_its_identity(x):
    a, b = [x[0]], [x[1]]
    chosen = a if x[2] > 0 else b
    return chosen[0] ** 2 if chosen is a else chosen[0]


@case(vector)
def nested_state(x):
    state = {"particle": Particle(x, x), "sums": [0.0, x[0]]}
    for value in x:
        sums = [state["sums"][1], state["sums"][0] + value * state["sums"][1]]
        state = {"particle": state["particle"].moved(sums[1] / 10), "sums": sums}
    return state["sums"][1] * np.sum(state["particle"].position)


@case(vector)
def trajectory_reads_its_own_end(x):
    path = [x]
    for _ in range(len(x)):
        path.append(np.sin(path[-1]) + 0.1 * path[0])
    return np.sum(np.array(path[1:]) ** 2) + np.sum(np.stack(path)[::2])


@case(vector)
def list_as_a_table(x):
    table = [0.0] * (len(x) + 1)
    table[0] = 1
    for value in x:
        for j in range(len(x), 0, -1):
            table[j] += table[j - 1] * value
    return sum(entry**2 for entry in table) + max(table)


@case(vector)
def list_as_a_stack(x):
    pending, total = [], 0.0
    for value in x:
        pending.append(value * value)
        pending.append(math.sin(value))
        if value > 0.9:
            pending.pop()
    while pending:
        total = 0.5 * total + pending.pop()
    return total


@case(vector)
def list_grows_during_a_loop_over_it(x):
    queue = [value for value in x]
    for value in queue:
        if len(queue) < 9:
            queue.append(value * queue[-1])
    return sum(queue)


@case(vector)
def rows_are_filled_then_appended(x):
    rows = []
    for i in range(len(x)):
        row = np.zeros(len(x))
        row[: i + 1] = x[: i + 1] * x[i]
        rows.append(row)
    return np.sum(np.array(rows) ** 2)


@case(vector)
def appended_array_is_written_afterwards(x):
    y, seen = x.copy(), []
    for i in range(len(x)):
        seen.append(y)
        y[i] *= y[i - 1]
    return np.sum(np.array(seen) ** 2)


@case(vector)
def fresh_list_on_every_trip(x):
    total = 0.0
    for i in range(len(x)):
        terms = [x[j] * x[i] + total for j in range(i + 1)]
        total = np.mean(terms) + sum(a * b for a, b in zip(terms, reversed(terms)))/ 100
    return total


@case(vector)
def list_is_read_before_it_is_complete(x):
    terms, total = [x[0]], 0.0
    for value in x:
        total += np.prod(np.array(terms))
        terms.append(value * terms[0])
        terms[0] = terms[0] + value
    return total + sorted(terms)[1]


@case(vector)
def views_and_broadcasts_in_a_list_of_pairs(x):
    pairs = []
    for i in range(len(x)):
        pairs.append((np.broadcast_to(x * x[i], (2, len(x))), x[::-1]))
    return sum(np.sum(np.sin(a * b)) for a, b in pairs)


@case(lambda r: (r.uniform(0.5, 1.5, 4).astype(np.float32),))
def list_of_single_precision_arrays(x):
    parts = [x[: i + 1] * x[i] for i in range(len(x))]
    return np.sum(np.concatenate(parts) ** 2) + parts[2][0]


def mix_into(target, source, depth):
    if depth:
        return mix_into(target, source, depth - 1)
    target[0] = target[0] * source[1]
    target[1:] += source[:-1] ** 2


@case(lambda r: (r.uniform(0.5, 1.5, 3), 2))
def buffer_is_written_by_a_recursive_call(x, depth):
    work = np.ones(3)
    for _ in range(2):
        mix_into(work, x * work, depth)
    return np.sum(work * x)


def rates(y, growth, decay):
    return np.array([growth * y[1], -decay * y[0]])


@case(vector)
def arrays_are_starred_and_zipped_with_names(p):
    y, named = np.ones(2), dict(zip("abcd", p))
    for _ in range(len(p)):
        y = y + 0.1 * rates(y, *p[2:]) + named["b"] * max(*p)
    return np.sum(y * y)


@case(lambda r: (r.uniform(0.5, 1.5, 4), 2, 0))
def loop_with_no_trips_before_one_that_breaks(x, stop, n):
    total = 0.0
    for _ in range(n):
        total += x[9]
    for i in range(100):
        total += x[i] ** 2
        if i == stop:
            break
    return total


@case(vector)
def history_of_pairs(x):
    history = [(0, x[0], x)]
    for i in range(len(x)):
        _, scale, y = history[-1]
        history.append((i, scale * x[i], np.sin(y * scale)))
    history.pop()
    return sum(i * scale * np.sum(y) for i, scale, y in history)


@case(vector)
def gradient_steps_inside_the_function(x):
    w = x
    for _ in range(2):
        w = w - 0.1 * srcdiff.grad(lambda v: np.sum((v * x - 1) ** 2))(w)
    return np.sum(w**3)


@case(vector, smooth=False)
def jacobian_of_a_closure_inside_the_function(x):
    return np.sum(srcdiff.jacobian(lambda y: np.sin(y * x) * y[0])(x) ** 2)


@case(lambda r: (r.uniform(0.5, 1.5, size=4),))
def store_of_a_constant_fails_and_is_caught(x):
    y = np.sin(x)
    with contextlib.suppress(ValueError):
        y[:2] = np.ones(3)
    try:
        y[2:] = np.ones(len(x))
    except ValueError:
        y[0] *= 2
    return y @ x


@case(lambda r: (r.uniform(0.5, 1.5, size=4),))
def recorded_warning_steers_the_result(x):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        np.sqrt(x - 2)
    return np.sum(x**2) * (2 if caught else 1)


class Cache:
    level = 0.5

    @functools.cached_property
    def square(self):
        return self.level**2


@case(lambda r: (r.uniform(0.5, 1.5, size=4),))
def attributes_are_deleted(x):
    one = Cache()
    one.level = x[0]
    before = one.square
    one.level = x[1]
    del one.square
    caches = [Cache() for _ in x]
    for each, level in zip(caches, x, strict=True):
        each.level = level
    del caches[2].level
    return before * one.square * caches[2].level * caches[3].level
