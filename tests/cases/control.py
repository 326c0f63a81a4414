"""Branches, loops and the other statements that decide what runs."""

import math

import numpy as np

from support.case import case


@case(
    lambda r: (r.uniform(-2, -1),),
    lambda r: (r.uniform(0.2, 0.8),),
    lambda r: (r.uniform(1.5, 2),),
    native=True,
)
def if_elif_else(x):
    y = x**3
    if y < 0:
        z = math.exp(y)
    elif y < 1:
        z = y * math.sin(x)
    else:
        z = math.log(y) / x
    return z * z * x


@case(lambda r: (r.uniform(1, 2),), lambda r: (-r.uniform(1, 2),), native=True)
def branch_overwrites_its_condition(x):
    # Testing x > 0 again on the way back picks the other branch.
    if x > 0:
        x = -x * x
    else:
        x = math.exp(x)
    return math.sin(x) * x


@case(lambda r: (r.uniform(1, 2),), lambda r: (-r.uniform(1, 2),), native=True)
def ternary_evaluates_one_side(x):
    y = math.sqrt(x) if x > 0 else math.log(-x) * x
    return math.sin(y) * x


@case(
    lambda r: (r.normal(), r.normal(), 0.0),
    lambda r: (r.normal(), r.normal(), 1.5),
    wrt=(0, 1),
    native=True,
)
def and_or_return_an_operand(x, y, gate):
    first = (gate * x * x) or math.sin(y)
    second = (gate * y) and math.cos(x)
    return first * first * x + math.exp(second) * y


@case(lambda r: (r.uniform(0.5, 1, size=4),), lambda r: (np.r_[r.uniform(0.5, 1, size=2), -1.0],), native=True)
def short_circuit_guards_an_index(x):
    i, total = 0, 1.0
    while i < len(x) and not x[i] < 0:
        total = math.sin(total + x[i]) * x[i]
        i += 1
    return total * total


@case(
    lambda r: (r.uniform(0.2, 0.8), r.uniform(1, 2)),
    lambda r: (r.uniform(2, 3), r.uniform(1, 2)),
    lambda r: (r.uniform(-1, -0.5), r.uniform(1, 2)),
    wrt=(0, 1),
    native=True,
)
def chained_comparison(x, y):
    if 0 < x**3 < y <= 2:
        return math.sin(x * y)
    return x * x * math.cos(y)


@case(lambda r: (r.normal(size=6),), native=True)
def comparison_used_as_a_number(x):
    y = np.sin(x)
    return np.sum((y > 0) * y * y + (y <= 0) * np.exp(y)) * ((x[0] > x[1]) + 1.0)


@case(lambda r: (r.normal(size=3), None), lambda r: (r.normal(size=3), r.uniform(1, 2, size=3)), native=True)
def optional_argument_is_none(x, weights):
    y = np.sin(x)
    if weights is not None:
        y = y * weights * x
    return np.sum(y * y)


@case(lambda r: (r.normal(),), lambda r: (r.normal(size=3),), native=True)
def branch_on_type(x):
    if isinstance(x, float):
        return math.sin(x) * x
    return np.sum(np.cos(x) * x[0])


@case(lambda r: (r.normal(), True), lambda r: (r.normal(), False), native=True)
def defined_in_one_branch(x, extra):
    y = math.sin(x)
    if extra:
        bonus = y * x
    y = y * y
    if extra:
        y = y * math.cos(bonus)
    return y * x


@case(lambda r: (r.uniform(1, 2),), lambda r: (-r.uniform(1, 2),), native=True)
def active_in_one_branch(x):
    y = x * x
    if x > 0:
        y = 3.0
    return math.sin(y * x)


@case(lambda r: (r.normal(size=7),), native=True)
def range_with_steps(x):
    total = 0.3
    for i in range(1, len(x), 2):
        total = math.sin(total * x[i]) + x[i - 1]
    for i in range(len(x) - 1, 0, -3):
        total = math.cos(total) * x[i]
    return total


@case(lambda r: (r.normal(size=4),), lambda r: (r.normal(size=(3, 2)),), native=True)
def for_over_an_array(x):
    total = 0.5
    for item in np.sin(x):
        total = np.cos(total) * np.sum(item * item) + total
    return total * total


@case(lambda r: (r.normal(size=5), r.normal(size=3)), wrt=(0, 1), native=True)
def zip_stops_at_the_shortest(x, y):
    total = 0.5
    for a, b in zip(x * x, y):
        total = math.sin(total + a) * b
    return total


@case(lambda r: (r.normal(size=4), r.normal(size=4)), wrt=(0, 1), native=True)
def enumerate_with_nested_target(x, y):
    total = 0.5
    for k, (a, b) in enumerate(zip(x, np.cos(y)), 1):
        total = math.sin(total * a) + b**k
    return total * total


@case(lambda r: (r.normal(size=4), r.normal()), wrt=(0, 1))
def reversed_iteration(coefficients, x):
    value = 0.0
    for c in reversed(np.sin(coefficients)):
        value = value * x + c
    for i in reversed(range(3)):
        value = math.sin(value) + coefficients[i]
    return value * x


@case(lambda r: ({"k": r.normal(), "c": r.normal(), "m": r.normal()},))
def for_over_dict_items(parameters):
    total = 0.5
    for name, value in parameters.items():
        total = math.sin(total) * (value * value if name == "c" else value)
    return total


@case(lambda r: (r.uniform(1.2, 1.3),), lambda r: (r.uniform(3, 4),), lambda r: (r.uniform(11, 12),), native=True)
def while_with_data_dependent_trips(x):
    y = x
    while y < 10.0:
        y = y * x + 0.1 * math.sin(y)
    return math.log(y) * x


@case(lambda r: (r.normal(size=3), 0), lambda r: (r.normal(size=3), 1), lambda r: (r.normal(size=3), 4), native=True)
def zero_trip_loop(x, n):
    y = x * x
    for _ in range(n):
        y = np.sin(x) + np.cos(y)
    return np.sum(y * x)


@case(lambda r: (r.normal(size=(4, 5)),), native=True)
def triangular_loops(a):
    total = 0.1
    for i in range(a.shape[0]):
        row = 1.0
        for j in range(i):
            row = math.sin(row * a[i, j]) + a[j, i + 1]
        total = math.cos(total) * row + total
    return total


@case(lambda r: (r.uniform(1, 9, size=4),), native=True)
def inner_trip_count_differs_each_time(x):
    total = 0.0
    for value in x:
        while value > 1.5:
            value = 0.6 * value + 0.1 * math.sin(value)
        total = math.sin(total) + value * value
    return total


@case(lambda r: (r.uniform(0.5, 1, size=6) * np.array([1, -1, 1, 1, 9, 1]),), native=True)
def break_and_continue(x):
    total = 0.5
    for value in x:
        total = math.sin(total) + 0.1 * value
        if value < 0:
            continue
        total = total * value
        if value > 2:
            break
        total = math.cos(total)
    return total * total


@case(lambda r: (r.uniform(0.5, 1, size=4), 1.2), lambda r: (r.uniform(0.5, 1, size=4), 50.0), native=True)
def for_else(x, limit):
    total = 0.0
    for value in x:
        total += value * value
        if total > limit:
            break
    else:
        total = math.cos(total)
    return math.sin(total) * total


@case(lambda r: (r.uniform(0.5, 1, size=(3, 4)), 3.0), lambda r: (r.uniform(0.5, 1, size=(3, 4)), 99.0), native=True)
def return_inside_nested_loops(a, limit):
    total = 0.0
    for i in range(3):
        for j in range(4):
            total += a[i, j] ** 2
            if total > limit:
                return math.sin(total) * a[i, j]
        total *= 1.0 + 0.1 * a[i, 0]
    return math.sqrt(total)


@case(lambda r: (r.normal(size=4),), native=True)
def loop_variable_rebound_and_read_afterwards(x):
    total = 0.0
    for i in range(3):
        total = math.sin(total) + x[i] ** 2
        i = 3 - i
        total = total * x[i]
    return total * x[i]


@case(lambda r: (r.normal(),), native=True)
def activity_arrives_after_three_trips(x):
    a, b, c = 1.0, 2.0, 3.0
    for _ in range(5):
        a = math.sin(b) * a
        b = c * c
        c = math.cos(x * c)
    return a


@case(lambda r: (r.normal(size=2),), native=True)
def shape_changes_in_a_loop(x):
    y = x
    for _ in range(3):
        y = np.concatenate((np.sin(y), y[1:] * x[0], x[1:]))
    while y.size > 1:
        half = y.size // 2
        y = np.cos(y[:half]) + y[half:] ** 2
    return y[0]


@case(lambda r: (r.normal(), r.normal(size=(2, 3))), wrt=(0, 1))
def type_changes_in_a_loop(a, x):
    y = 1
    for factor in (a, x[0], x):
        y = np.sin(y + factor) * factor
    return np.sum(y * y)


@case(lambda r: (r.uniform(2, 3),))
def walrus(x):
    total = 0.0
    while (x := 0.7 * x) > 0.5:
        total += (wave := math.sin(x)) * x + wave**2
    return total * x


@case(lambda r: (r.normal(),))
def operand_read_before_walrus_rebinds_it(x):
    return x * (x := math.sin(x) + 2.0) * x


@case(
    lambda r: (r.normal(), "square"),
    lambda r: (r.normal(), "sine"),
    lambda r: (r.normal(), "other"),
    native=True,
)
def match_on_literals(x, kind):
    match kind:
        case "square":
            y = x * x
        case "sin" | "sine":
            y = math.sin(x)
        case _:
            y = math.exp(x)
    return y * y * x


@case(
    lambda r: ((r.uniform(1, 2), r.normal()),),
    lambda r: ((-r.uniform(1, 2), r.normal()),),
    lambda r: ((r.normal(), r.normal(), r.normal()),),
)
def match_captures_active_values(point):
    match point:
        case (x, y) if x > 0:
            return math.log(x) * y
        case (x, *rest):
            return math.sin(x * rest[0]) * rest[-1]


@case(lambda r: (r.uniform(0.5, 2, size=3),), native=True)
def assert_and_raise_guards(x):
    assert x.ndim == 1, "a vector is needed"
    y = x * x
    if np.any(y <= 0) or not np.all(np.isfinite(y)):
        raise ValueError(f"out of range: {y}")
    return np.sum(np.log(y) * x)


@case(lambda r: (r.uniform(1, 2),), lambda r: (-r.uniform(1, 2),))
def try_except_keeps_earlier_work(x):
    # The first assignment stands even when the second one raises.
    y = math.cos(x)
    try:
        y = y * x
        y = y * math.sqrt(x)
    except ValueError:
        y = y * y
    else:
        y = math.sin(y)
    finally:
        y = y * x
    return y


@case(lambda r: (r.uniform(1, 2),), lambda r: (-r.uniform(1, 2),), native=True)
def finally_cannot_change_the_returned_value(x):
    y = math.sin(x)
    try:
        if x > 0:
            return y * x
    finally:
        y = y * y
    return math.exp(y)


@case(lambda r: (r.uniform(0.5, 2, size=4),))
def with_errstate(x):
    y = x * x
    with np.errstate(divide="ignore", invalid="ignore"):
        y = np.log(y) / x
    return np.sum(np.sin(y))


@case(lambda r: (r.normal(size=3),))
def print_in_a_loop(x):
    total = 0.5
    for step, value in enumerate(x):
        total = math.sin(total * value) + value
        print(f"step {step}: {total:.3f}", x * total, sep=" | ")
    return total * total


@case(lambda r: (r.normal(), 3), lambda r: (r.normal(), -1))
def first_assigned_in_a_loop_or_in_the_other_branch(x, n):
    if n > 0:
        for i in range(n):
            v = x * i
    else:
        if n < 0:
            v = x
        x = x * v
    return v * x


@case(lambda r: (r.uniform(0.5, 1.5, size=3),))
def list_grows_under_another_name_while_a_loop_reads_it(x):
    terms = list(x)
    both = [terms, []]
    total = 0.0
    for term in terms:
        total = np.sin(total) + term
        both[int(len(terms) > 5)].append(term * total)
    return total


@case(lambda r: (r.uniform(0.5, 1.5, size=4),))
def unpacked_and_indexed_again(x):
    a, b, _, d = x
    return a * np.exp(-b) - d + x[1] * x[-1]
