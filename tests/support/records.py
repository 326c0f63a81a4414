"""Functions that keep their data in objects and containers, each with a maker of its arguments."""

import math
from collections import defaultdict, deque, namedtuple
from dataclasses import dataclass, field

import numpy as np

from support.case import Case

#: Those that are one kernel under jit, the others that need no heap, and those that do. None of
#: them binds a call at run time.
IN_KERNEL, IN_COLUMNS, IN_HEAP = [], [], []
MANY = 20


def record(inputs, wrt=(0,), group=IN_KERNEL):
    def enrol(function):
        group.append(Case(function.__name__, function, (inputs,), wrt))
        return function

    return enrol


def vector(rng):
    return (rng.uniform(0.5, 1.5, 5),)


def number(rng):
    return float(rng.uniform(0.5, 1.5))


@dataclass
class Body:
    mass: float
    position: np.ndarray
    name: str | None = None
    charge: int = 1


def bodies(rng, count=MANY):
    return [
        Body(number(rng), rng.normal(size=2), "b" if k % 2 else None, k % 3) for k in range(count)
    ]


@record(lambda rng: (bodies(rng),))
def pair_energy(system):
    total = 0.0
    for i, a in enumerate(system):
        for b in system[i + 1 : i + 3]:
            gap = a.position - b.position
            total += a.mass * b.mass * (1 + a.charge) / math.sqrt(1 + gap @ gap)
    return total


@record(lambda rng: (bodies(rng),), group=IN_COLUMNS)
def named_bodies_weigh_more(system):
    return sum(b.mass**2 * (1 if b.name is None else 1 + len(b.name)) for b in system)


@record(lambda rng: (rng.normal(size=2), bodies(rng)))
def constant_bodies(x, system):
    return sum(b.mass * np.sum(np.sin(x * b.position)) for b in system)


@record(
    lambda rng: (rng.normal(size=2), [(number(rng), k, rng.normal(size=2)) for k in range(MANY)])
)
def constant_rows(x, rows):
    total = 0.0
    for dose, count, weights in rows:
        total += dose * np.cos(x @ weights) * count
    return total


@record(lambda rng: (*vector(rng), [[k % 5, 2 * k % 5][: 1 + k % 2] for k in range(MANY)]))
def constant_neighbours(x, neighbours):
    total = 0.0
    for i in range(len(neighbours)):
        if neighbours[i]:
            total += x[neighbours[i][-1]] * math.prod(x[j] for j in neighbours[i][::-1])
    return total


@record(lambda rng: ([number(rng) for _ in range(MANY)],))
def long_list(x):
    return sum((x[i + 1] - x[i] ** 2) ** 2 for i in range(len(x) - 1)) + x[-1]


@record(lambda rng: ([number(rng) for _ in range(MANY)],))
def long_list_as_array(x):
    return np.sum(np.array(x) ** 3) * x[len(x) // 2]


@record(lambda rng: ([(number(rng), (number(rng), "t")) for _ in range(MANY)],), group=IN_COLUMNS)
def nested_tuples(rows):
    return sum(a * math.sin(b) * len(tag) for a, (b, tag) in rows)


@record(lambda rng: ([[number(rng) for _ in range(k % 3)] for k in range(MANY)],))
def ragged_lists(rows):
    return sum(math.prod(row) * len(row) for row in rows)


@record(
    lambda rng: ({f"k{i}": number(rng) for i in range(MANY)}, ["k3", "k7", "k3", "k11"]),
    group=IN_COLUMNS,
)
def keys_known_late(table, keys):
    total = 1.0
    for key in keys:
        total = math.sin(total * table[key])
    return total + table["k0"]


@record(lambda rng: ({"scale": number(rng), "pair": (number(rng), 2), "all": bodies(rng)},))
def leaves_beside_a_list(params):
    return params["scale"] * sum(b.mass ** params["pair"][0] for b in params["all"])


@record(lambda rng: (bodies(rng, 3), np.array([2, 0, 2])))
def read_both_ways(system, order):
    return system[0].mass ** 2 * sum(system[k].mass ** 3 for k in order)


@record(lambda rng: (bodies(rng),))
def masses_are_updated(system):
    for _ in range(2):
        for k, b in enumerate(system[1:]):
            a = system[k]
            b.mass = 0.5 * b.mass + math.sin(a.mass)
    return system[-1].mass


class Disc:
    def __init__(self, radius):
        self.radius = radius

    @property
    def area(self):
        return math.pi * self.radius**2


class Ring(Disc):
    @property
    def area(self):
        return 0.5 * super().area


class Plot:
    def __init__(self, area):
        self.area = area


def shapes(rng):
    return ([(Disc, Plot, Ring)[k % 3](number(rng)) for k in range(MANY)],)


@record(shapes)
def three_classes(things):
    return sum(math.log(1 + x.area) * (2 if isinstance(x, Disc) else 1) for x in things)


@record(vector)
def classes_chosen_by_value(x):
    things = []
    for value in x:
        things.append(Disc(value) if value > 1 else Plot(value**3))
    return max(things, key=lambda each: each.area).area * things[0].area


class Link:
    def __init__(self, value, rest):
        self.value, self.rest = value, rest
        self.twice = 2 * self.value


@record(vector)
def own_linked_list(x):
    head = None
    for value in x:
        head = Link(np.sin(value), head)
    total = 1.0
    while head is not None:
        total, head = total * head.value + head.twice, head.rest
    return total


@dataclass
class Tree:
    length: float
    children: list = field(default_factory=list)

    def weight(self):
        return math.sin(self.length) * (1 + sum(child.weight() for child in self.children))


def tree(rng, depth=3):
    return Tree(number(rng), [tree(rng, depth - 1 - k) for k in range(2)] if depth > 0 else [])


@record(lambda rng: (tree(rng),))
def tree_by_recursion(root):
    return root.weight()


@record(lambda rng: (tree(rng),))
def tree_by_a_stack(root):
    total, pending = 1.0, [root]
    while pending:
        node = pending.pop()
        total = math.cos(total * node.length)
        pending.extend(node.children)
    return total


Event = namedtuple("Event", "time size")


@record(vector, group=IN_COLUMNS)
def queue_and_totals(x):
    recent, totals = deque([Event(0, 0.0)] * 2, maxlen=2), defaultdict(float)
    for time, value in enumerate(x):
        recent.append(Event(time, value * (1 + recent[0].size)))
        totals[time % 2] += recent[-1].size
    return totals[0] * totals[1] + sum(k * v for k, v in totals.items())


@record(vector)
def inserted_and_stacked(x):
    rows = [x]
    for value in x:
        rows.insert(0, np.sin(rows[0] * value))
    rows.reverse()
    return np.sum(np.array(rows[1:]) ** 2)


@record(vector, group=IN_COLUMNS)
def grid_of_lists(x):
    grid = [[a * b for a in x] for b in x]
    for i in range(1, len(x)):
        for j in range(len(x)):
            grid[i][j] += math.sin(grid[i - 1][j - 1])
    return grid[-1][0] * grid[-1][-1]


@record(vector)
def two_names_for_one_object(x):
    cells = [Plot(value) for value in x]
    again = cells[::-1]
    for a, b in zip(cells, again, strict=True):
        if a is not b:
            a.area *= 1 + 0.1 * b.area
    return sum(cell.area for cell in again)


@record(lambda rng: (bodies(rng),), group=IN_HEAP)
def arrays_updated_in_place(system):
    for body in system:
        body.position *= body.mass
    return sum(np.sum(body.position**2) for body in system)


@record(vector, group=IN_HEAP)
def compared_by_value(x):
    cells = [Tree(value) for value in x]
    return cells[cells.index(cells[2])].length ** 2


STEPS = {"square": lambda x: x * x, "sine": math.sin, "halve": lambda x: 0.5 * x}


@record(lambda rng: (number(rng), ["sine", "square", "halve", "square"]), group=IN_COLUMNS)
def table_of_functions(x, names):
    for name in names:
        x = STEPS[name](x)
    return x


def bump(centre, width):
    return lambda x: math.exp(-(((x - centre) / width) ** 2))


BASIS = [bump(0.1 * k, 1.0) if k % 4 else (lambda x, k=k: x**k / (1 + k)) for k in range(MANY)]


@record(vector, group=IN_COLUMNS)
def many_closures(x):
    return sum(x[k % 5] * function(x[0]) for k, function in enumerate(BASIS))


def first_above(x, level):
    for k, value in enumerate(x):
        if value > level:
            return k, value**2
    return None


@record(vector, group=IN_HEAP)
def none_or_a_pair(x):
    total = x[0]
    for level in (0.2, 1.0, 9.0):
        found = first_above(x, level)
        if found is not None:
            position, value = found
            total += (1 + position) * value
    return total


@record(
    lambda rng: ([number(rng) if k % 2 else [number(rng)] for k in range(MANY)],), group=IN_HEAP
)
def numbers_or_lists(items):
    return sum(item[0] ** 2 if isinstance(item, list) else math.exp(item) for item in items)


@record(lambda rng: (Link(number(rng), rng.normal(size=2)),))
def sum_over_vars(link):
    return sum(np.sum(value**2) for value in vars(link).values())
