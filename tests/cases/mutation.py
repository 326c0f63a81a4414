"""In-place updates, views and aliases."""

import numpy as np

from support.case import case

SCRATCH = np.zeros(3)


@case(lambda r: (r.normal(size=4),), native=True)
def element_assignment(x):
    a = np.exp(x)
    a[1] = a[0] * a[1]
    a[-1] = 2.0
    return np.sum(np.sin(a) * x)


@case(lambda r: (r.normal(size=(3, 4)), r.normal(size=3), r.normal()), wrt=(0, 1, 2), native=True)
def slice_assignment_broadcasts(x, v, c):
    a = np.sin(x)
    a[1:, 1:] = v * v
    a[::2, 0] = c * c
    return np.sum(np.cos(a) * x)


@case(lambda r: (r.normal(size=(2, 3)),), native=True)
def chained_index_assignment(x):
    a = np.sin(x)
    a[1][2] = a[0][1] * a[1][2]
    a[0][:2] *= x[1][1:]
    return np.sum(a**3)


@case(lambda r: (r.normal(size=6), r.normal()), wrt=(0, 1), native=True)
def mask_assignment(x, c):
    a = np.sin(x)
    negative = a < 0
    a[negative] = a[negative] ** 2 * c
    a[a > 0.7] = c
    return np.sum(np.exp(a) * x)


@case(lambda r: (r.normal(size=5), r.normal(size=4)), wrt=(0, 1), native=True)
def fancy_assignment_keeps_the_last_repeat(x, v):
    a = np.sin(x)
    a[np.array([3, 0, 3, 1])] = v * v
    return np.sum(np.cos(a) * x)


@case(lambda r: (r.normal(size=5), r.normal(size=4)), wrt=(0, 1), native=True)
def fancy_augmented_assignment_adds_once(x, v):
    a = np.sin(x)
    a[np.array([3, 0, 3, 1])] += v * v
    return np.sum(np.cos(a) * x)


@case(lambda r: (r.normal(size=(3, 4)),), native=True)
def fancy_index_is_a_copy(x):
    a = np.sin(x)
    picked = a[np.array([2, 0])]
    picked *= x[1]
    return np.sum(picked**2) * np.sum(np.cos(a))


@case(lambda r: (r.normal(size=(3, 4)),), native=True)
def tuple_swap_of_elements_and_rows(x):
    # Elements are copied out and so swap; rows are views, and row 0 is lost.
    a = np.sin(x)
    a[2, 0], a[1, 3] = a[1, 3], a[2, 0]
    a[0], a[1] = a[1], a[0]
    return np.sum(np.exp(a) * x)


@case(lambda r: (r.uniform(1, 2, size=(2, 3)), r.uniform(1, 2, size=3)), wrt=(0, 1), native=True)
def every_augmented_operator(x, v):
    a = x * x
    a += v
    a *= v
    a -= np.sin(x)
    a /= x + v
    a **= 1.5
    return np.sum(np.sin(a))


@case(lambda r: (r.normal(),), lambda r: (r.normal(size=3),), native=True)
def augmented_assignment_rebinds_scalars_and_mutates_arrays(x):
    a = np.sin(x)
    b = a
    b += x * x
    return np.sum(np.cos(a) * b)


@case(lambda r: (r.normal(size=3),), native=True)
def rebinding_ends_an_alias(x):
    a = np.sin(x)
    b = a
    b *= x
    b = b + x
    b *= x
    return np.sum(np.cos(a) * b)


@case(lambda r: (r.normal(size=3),), native=True)
def array_multiplied_by_itself_in_place(x):
    a = np.sin(x)
    a *= a
    a += a
    return np.sum(np.cos(a) * x)


@case(lambda r: (r.normal(size=3),), native=True)
def element_read_is_a_copy_and_slice_is_not(x):
    a = np.sin(x)
    element, window = a[1], a[1:2]
    a[1] = x[0] * x[2]
    return np.exp(element) * np.cos(window[0])


@case(lambda r: (r.normal(size=5),), native=True)
def overlapping_shift(x):
    a = np.sin(x)
    a[1:] = a[:-1]
    a[:] = a[::-1]
    return np.sum(np.exp(a) * x)


@case(lambda r: (r.normal(size=5),), native=True)
def overlapping_augmented_assignment(x):
    # NumPy reads the whole right side first, so this is no running product.
    a = np.exp(0.3 * x)
    a[1:] *= a[:-1]
    return np.sum(np.sin(a) * x)


@case(lambda r: (r.normal(size=6),), native=True)
def write_through_a_view_of_a_view(x):
    a = np.sin(x)
    before = np.sum(a**3)
    view = a[1:][::-2]
    view[:] = view * x[:3]
    return before * np.sum(np.exp(a))


@case(lambda r: (r.normal(size=5),), native=True)
def view_sees_a_later_write_to_its_base(x):
    a = np.zeros(5)
    view = a[1:4]
    a[2:] = np.sin(x[:3]) * x[2:]
    return np.sum(np.exp(view) * x[:3])


@case(lambda r: (r.normal(size=(2, 3)),), native=True)
def write_through_a_transpose(x):
    a = np.sin(x)
    t = a.T
    t[2] = t[0] * x[:, 1]
    return np.sum(np.exp(a) * x)


@case(lambda r: (r.normal(size=6),), native=True)
def write_through_a_reshape(x):
    a = np.sin(x)
    grid = a.reshape(2, 3)
    grid[:, 1] = grid[:, 0] * x[4:]
    return np.sum(np.exp(a) * x)


@case(lambda r: (r.normal(size=(2, 3)),), native=True)
def ravel_is_a_view_and_flatten_is_a_copy(x):
    a = np.sin(x)
    view, duplicate = a.ravel(), a.flatten()
    view[4] = view[4] * x[0, 0]
    duplicate[1] = duplicate[1] * x[1, 2]
    return np.sum(np.exp(a) * x) * np.sum(duplicate**2)


@case(lambda r: (r.normal(size=(2, 3)),), lambda r: (np.asfortranarray(r.normal(size=(2, 3))),))
def reshape_copies_or_not_by_memory_order(x):
    # The write reaches a only when x is in Fortran order.
    a = np.sin(x)
    flat = a.T.reshape(6)
    flat[1] = flat[1] * flat[4]
    return np.sum(np.exp(a) * x) + np.sum(flat**3)


@case(lambda r: (r.normal(size=3),), native=True)
def asarray_aliases_and_copy_does_not(x):
    a = np.sin(x)
    alias, duplicate = np.asarray(a), a.copy()
    alias[0] *= x[1]
    duplicate[2] *= x[0]
    return np.sum(np.exp(a) * duplicate)


@case(lambda r: (r.normal(size=(3, 4)),), native=True)
def write_through_row_iteration(x):
    a = np.exp(x)
    for row in a:
        row /= np.sum(row)
    return np.sum(np.sin(a) * x)


@case(lambda r: (r.normal(size=4),), native=True)
def array_mutated_while_iterated(x):
    a = np.sin(x)
    for i, value in enumerate(a):
        a[(i + 1) % 4] += value * value
    return np.sum(np.cos(a))


@case(lambda r: (r.normal(size=(2, 3)), r.normal(size=3)), wrt=(0, 1), native=True)
def buffer_overwritten_after_a_product(w, x):
    buffer = np.sin(x)
    y = w @ buffer
    buffer[:] = np.cos(x)
    return np.sum(y * y) * np.sum(w @ buffer)


@case(lambda r: (r.normal(size=3),), native=True)
def result_overwritten_after_exp(x):
    # The rule for exp likes to reuse its result, which is gone by then.
    y = np.exp(np.sin(x))
    first = np.sum(y * x)
    y[:2] = 0.5
    return first * np.sum(y * y)


@case(lambda r: (r.normal(size=6), 3), lambda r: (r.normal(size=6), 4), native=True)
def buffers_swapped_in_a_loop(x, steps):
    u, v = np.sin(x), np.zeros(6)
    first = u
    for _ in range(steps):
        v[1:-1] = u[1:-1] + 0.3 * (u[2:] * u[:-2] - u[1:-1] ** 2)
        u, v = v, u
    return np.sum(u * u) + np.sum(np.cos(first) * x)


@case(lambda r: (r.normal(size=3), True), lambda r: (r.normal(size=3), False), native=True)
def alias_chosen_by_a_branch(x, left):
    a, b = np.sin(x), np.cos(x)
    target = a if left else b
    target[1:] *= x[:2]
    return np.sum(np.exp(a) * b)


def damp(a, rate):
    a *= np.exp(-rate * a * a)


@case(lambda r: (r.normal(size=(2, 3)), r.uniform(0.5, 1)), wrt=(0, 1), native=True)
def callee_mutates_its_argument(x, rate):
    a = np.sin(x)
    before = np.sum(a * a)
    damp(a, rate)
    damp(a[:, 1], rate * rate)
    return before * np.sum(np.exp(a))


def at_least_unit(a):
    if np.sum(a * a) >= 1.0:
        return a
    return a / np.sqrt(np.sum(a * a))


@case(lambda r: (r.uniform(1, 2, size=3),), lambda r: (r.uniform(0.1, 0.5, size=3),), native=True)
def callee_may_return_its_argument(x):
    a = x * x
    b = at_least_unit(a)
    b[0] *= x[1]
    return np.sum(np.sin(a) * b)


def interior(a):
    return a[1:-1]


@case(lambda r: (r.normal(size=5),), native=True)
def callee_returns_a_view(x):
    a = np.sin(x)
    interior(a)[:] = interior(a) * x[:3]
    return np.sum(np.exp(a) * x)


def mix_into(target, source):
    target[0] = target[0] * source[1]
    target[1] = np.sin(source[0]) + target[2]


@case(lambda r: (r.normal(size=3),), native=True)
def same_array_passed_twice(x):
    a, b = np.sin(x), np.cos(x)
    mix_into(a, b)
    mix_into(a, a)
    return np.sum(np.exp(a) * b)


def square_and_total(a):
    a *= a
    return np.sum(a)


@case(lambda r: (r.normal(size=3),), native=True)
def callee_mutates_in_the_middle_of_an_expression(x):
    a = np.sin(x)
    return np.cos(a[0]) * square_and_total(a) * np.exp(a[0])


@case(lambda r: (r.normal(size=4), r.normal(size=4)), wrt=(0, 1), native=True)
def active_argument_is_mutated(x, y):
    before = np.sum(x * x * y)
    x[0] = y[1] * x[2]
    y *= x
    return before * np.sum(np.sin(y))


@case(lambda r: (r.normal(size=3), r.normal(size=3)), native=True)
def inactive_argument_becomes_active(x, work):
    work[1:] += x[:2] * x[2]
    return np.sum(np.sin(work) * x)


@case(lambda r: (r.normal(size=3), r.normal(size=3)), native=True)
def inactive_data_mutated_after_use(x, data):
    total = 0.0
    for _ in range(3):
        total += np.sum(np.sin(x * data))
        data += 0.5
    return total * total


@case(lambda r: (r.normal(size=5), np.array([0, 2, 2])), native=True)
def index_array_mutated_after_use(x, index):
    first = np.sin(x)[index]
    index += 1
    second = x[index]
    index[:] = 0
    return np.sum(np.exp(first) * second)


@case(lambda r: (r.normal(size=4),), native=True)
def mask_mutated_after_use(x):
    mask = np.array([True, False, True, False])
    y = np.where(mask, x * x, np.sin(x))
    mask[:2] = ~mask[:2]
    return np.sum(np.cos(y)) * np.sum(y[mask] ** 2)


@case(lambda r: (r.normal(size=3),), native=True)
def array_mutated_inside_a_list(x):
    a = np.sin(x)
    held = [np.cos(x), a]
    held[1] *= held[0]
    held[0][2] = a[0] * x[1]
    return np.sum(np.exp(a) * held[0])


@case(lambda r: (r.normal(size=3),), native=True)
def array_mutated_inside_a_dict(x):
    velocity = np.cos(x)
    state = {"position": np.sin(x), "velocity": velocity}
    for _ in range(2):
        state["velocity"] -= state["position"] ** 3
        state["position"] += 0.5 * velocity
    return np.sum(state["position"] * velocity)


class Field:
    def __init__(self, values):
        self.values = values

    def relax(self, rate):
        self.values[1:] += rate * self.values[:-1] ** 2


@case(lambda r: (r.normal(size=4), r.normal()), wrt=(0, 1))
def array_mutated_inside_an_attribute(x, rate):
    a = np.sin(x)
    field = Field(a)
    field.relax(rate)
    a[0] *= rate
    return np.sum(np.cos(a) * field.values)


@case(lambda r: (r.normal(size=3),), native=True)
def repeated_list_holds_one_array(x):
    rows = [np.sin(x)] * 3
    for i in range(3):
        rows[i][i] *= x[i - 1]
    return np.sum(np.exp(rows[0]) * rows[2])


@case(lambda r: (r.normal(size=3),), native=True)
def empty_array_filled_later(x):
    table = np.empty((4, 3))
    table[0] = np.sin(x)
    for i in range(1, 4):
        table[i] = np.cos(table[i - 1]) * x
    return np.sum(table**3)


@case(lambda r: (r.normal(size=(2, 3)), r.normal(size=3)), wrt=(0, 1))
def out_keyword(w, x):
    a, y = np.sin(x), np.ones(2)
    np.multiply(a, x, out=a)
    same = np.exp(a, out=a)
    same[0] *= x[1]
    np.matmul(w, a, out=y)
    return np.sum(np.sin(y)) * np.sum(a)


@case(lambda r: (r.normal(size=4),))
def out_with_where_keeps_the_rest(x):
    a = np.sin(x)
    np.multiply(x, x, out=a, where=np.array([True, False, False, True]))
    return np.sum(np.cos(a) * x)


@case(lambda r: (r.normal(size=4),), native=True)
def fill(x):
    a = np.sin(x)
    before = np.sum(a * a)
    a[1:].fill(before * x[0])
    return np.sum(np.cos(a) * x)


@case(lambda r: (r.normal(size=5),), native=True)
def sort_in_place(x):
    a = np.sin(x)
    head = a[:2]
    before = np.sum(a * x)
    a.sort()
    return before * np.sum(np.exp(a) * x) + head[0] * head[1]


@case(lambda r: (r.normal(size=3), r.normal(size=5)), wrt=(0, 1))
def add_at_counts_every_repeat(x, v):
    a = np.sin(x)
    np.add.at(a, [2, 0, 2, 2, 0], v * v)
    return np.sum(np.cos(a) * x)


@case(lambda r: (r.normal(size=(2, 3)), r.normal(size=3)), wrt=(0, 1))
def copyto(x, v):
    a = np.sin(x)
    np.copyto(a[0], v * a[1])
    np.copyto(a, v * v, where=np.array([False, True, False]))
    return np.sum(np.cos(a) * x)


@case(lambda r: (r.normal(size=(3, 4)), r.normal()), lambda r: (r.normal(size=(3, 4)), r.normal(size=3)), wrt=(0, 1), native=True)
def fill_diagonal(x, d):
    a = np.sin(x)
    np.fill_diagonal(a, d * d)
    return np.sum(np.cos(a) * x)


@case(lambda r: (r.uniform(2.05, 2.2, size=3),), native=True)
def float_stored_in_an_int_array(x):
    # The store truncates, so nothing flows back through counts.
    counts = np.zeros(3, dtype=np.int64)
    for i in range(3):
        counts[i] = x[i] * x[i]
    return np.sum(np.sin(counts * x))


@case(lambda r: (r.normal(size=3),), refusal="Making a plain array")
def global_scratch_buffer(x):
    SCRATCH[:] = np.sin(x)
    first = np.sum(SCRATCH * SCRATCH)
    SCRATCH[:] = x * first
    return np.sum(np.cos(SCRATCH))


@case(lambda r: (r.uniform(-1, 1, size=(4, 4)) + 5 * np.eye(4),), native=True)
def cholesky_in_place(a):
    n = len(a)
    for j in range(n):
        a[j, j] = np.sqrt(a[j, j] - np.sum(a[j, :j] ** 2))
        for i in range(j + 1, n):
            a[i, j] = (a[i, j] - np.sum(a[i, :j] * a[j, :j])) / a[j, j]
        a[j, j + 1 :] = 0.0
    return np.sum(np.sin(a))


@case(lambda r: (r.normal(size=(4, 4)),))
def lu_in_place_with_pivoting(a):
    for k in range(3):
        pivot = k + np.argmax(np.abs(a[k:, k]))
        a[[k, pivot]] = a[[pivot, k]]
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return np.sum(np.sin(a))


@case(
    lambda r: (r.normal(size=4), r.uniform(4, 5, size=5), r.normal(size=4), r.normal(size=5)),
    wrt=(0, 1, 2, 3),
    native=True,
)
def thomas_in_place(lower, diagonal, upper, b):
    n = len(b)
    for i in range(1, n):
        factor = lower[i - 1] / diagonal[i - 1]
        diagonal[i] -= factor * upper[i - 1]
        b[i] -= factor * b[i - 1]
    b[-1] /= diagonal[-1]
    for i in range(n - 2, -1, -1):
        b[i] = (b[i] - upper[i] * b[i + 1]) / diagonal[i]
    return np.sum(np.sin(3 * b))


@case(lambda r: (r.normal(size=(4, 5)), r.uniform(0.5, 1)), wrt=(0, 1), native=True)
def gauss_seidel_in_place(u, k):
    for _ in range(3):
        for i in range(1, 3):
            for j in range(1, 4):
                around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                u[i, j] = around / (4 + k * u[i, j] ** 2)
    return np.sum(np.sin(u))
