"""Random programs that once had a wrong derivative or broke the compiler, in their shortest form."""

import numpy as np

from support.case import case

G = np.array([0.3, -0.7, 1.1, 0.5])


@case(lambda r: (r.normal(), r.normal(size=4), [r.normal(), r.normal()]))
def number_from_a_list_that_also_holds_an_array(s, v, items):
    items.insert(1, v)
    return np.sin(s + items[0])


@case(lambda r: (r.normal(size=4),))
def unused_draw_among_dead_arrays(v):
    rng = np.random.default_rng(0)
    rng.normal(size=4)
    return np.sum(np.sin(np.outer(np.exp(v), np.cos(v)) @ np.outer(v, np.tanh(v))))


@case(lambda r: (r.normal(size=(3, 3)),), native=True)
def cross_products_in_a_loop(a):
    total = np.zeros(3)
    for i in range(3):
        total += np.cross(a[i], a[i - 1]) * a[i, 0]
    return np.sum(np.sin(total))


@case(lambda r: (r.normal(), {"s": r.normal()}), wrt=(0, 1))
def entry_added_to_an_argument_that_is_never_read(s, table):
    table["t"] = 1.0
    return np.sin(s)


@case(lambda r: (r.normal(), {"s": r.normal(), "v": np.ones(4)}, np.arange(4.0)), wrt=(0, 1))
def update_of_an_entry_in_a_try_in_a_loop(s, table, v):
    for _ in range(np.argmax(v)):
        try:
            table["s"] += s
        except KeyError:
            pass
    return np.sin(table["s"])


@case(lambda r: (r.normal(size=4),))
def view_of_constant_zeros_that_joins_an_active_array(v):
    for _ in range(2):
        total = v @ G
        v *= total
        v = np.zeros((4, 4)).ravel()[3:7]
        v.sort()
        v += total
    return np.sin(v) @ G


@case(lambda r: (r.normal(size=4),))
def least_of_an_array_and_a_number_as_an_index(x):
    position, total = np.zeros((), int), 0.0
    for _ in range(3):
        position += 1
        total += x[min(position, 2)] ** 2
    return total


@case(lambda r: (r.normal(size=4),))
def product_with_a_number_that_became_a_vector(x):
    horner = 0.0
    for _ in range(3):
        horner = horner * x + 1
    return horner @ x


def grown_from_a_number(x):
    total = 0.0
    while True:
        total = total + x * x
        if total[0] > 3:
            return total


@case(lambda r: (r.uniform(0.5, 1, size=3),))
def returns_from_a_loop_what_began_as_a_number(x):
    return np.sum(np.sin(grown_from_a_number(x)))


@case(lambda r: (r.normal(size=(3, 3)), r.normal(size=(2, 5))), wrt=(0, 1))
def column_that_a_loop_broadcasts(a, rows):
    total = a[:2, 2:]
    for i in range(len(rows)):
        total = total + rows[i] * a[:2, i : i + 1]
    return np.sum(total**2)
