"""Tuples, lists, dicts and objects: as arguments, and as working storage."""

import copy
import math
from collections import defaultdict, deque, namedtuple
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from support.case import case


@case(lambda r: ((r.normal(), r.normal(size=3), (r.normal(), r.normal(size=2))),), native=True)
def nested_tuple_argument(parameters):
    a, v, (b, w) = parameters
    return np.sum(np.sin(a * v)) * np.sum(w * w) + b**3 * parameters[2][1][0]


@case(lambda r: (r.normal(), r.normal()), wrt=(0, 1), native=True)
def tuple_carried_through_a_loop(q, p):
    state = (q, p, 0)
    for _ in range(4):
        state = (state[0] + 0.3 * state[1], state[1] - 0.3 * math.sin(state[0]), state[2] + 1)
    return state[0] * state[1] ** state[2]


@case(lambda r: (r.normal(), r.normal()), wrt=(0, 1))
def tuple_plus_and_times_are_not_arithmetic(x, y):
    items = (x * y, 1.5) * 2 + (math.sin(y),)
    items += (x,)
    total = 0.5
    for item in items[::-1][:-1]:
        total = math.sin(total) * item + total
    return total


@case(lambda r: (r.normal(size=5), r.normal(size=(3, 2))), wrt=(0, 1))
def star_unpacking(x, rows):
    first, *middle, last = np.sin(x)
    (a, b), *_, bottom = rows * rows
    merged = [*middle[1:], first * a, *bottom]
    return math.sin(merged[0] * merged[2]) * last + b * merged[-1] * middle[0]


@case(lambda r: (r.normal(), r.normal()), wrt=(0, 1), native=True)
def list_grows_by_append(x, c):
    terms = [1.0, x]
    for _ in range(4):
        terms.append(math.sin(c * terms[-1]) - x * terms[-2])
    return terms[-1] * terms[len(terms) // 2]


@case(lambda r: (r.normal(size=4), "x x * x ~ + x *"), lambda r: (r.normal(size=4), "x ~ x x + *"))
def list_used_as_a_stack(x, program):
    stack, loaded = [], 0
    for token in program.split():
        if token == "x":
            stack.append(x[loaded])
            loaded += 1
        elif token == "~":
            stack[-1] = math.sin(stack[-1])
        elif token == "+":
            stack.append(stack.pop() + stack.pop())
        else:
            stack.append(stack.pop() * stack.pop())
    return stack.pop()


@case(lambda r: (r.normal(size=4),), native=True)
def list_edits_shift_the_positions(x):
    items = [x[0] * x[1], 2.0, math.sin(x[2])]
    early = items[0] * items[2]
    items.insert(1, early * x[3])
    items.extend([x[3] ** 2, math.cos(early)])
    taken = items.pop(0)
    del items[1]
    items.reverse()
    return math.sin(items[0] * taken) + items[1] * items[2] ** 2 + math.exp(items[3])


@case(lambda r: (r.normal(size=5),))
def list_slices_copy_and_slice_stores_resize(x):
    # Unlike an array's, a list's slice is no view.
    items = list(np.sin(x))
    head = items[:3]
    head[0] = head[1] * x[4]
    items[1:4] = [head[0] * head[2]]
    return math.exp(items[0] * items[1]) * items[2] + head[1] ** 2


@case(lambda r: (r.normal(), r.normal()), wrt=(0, 1))
def list_plus_copies_and_plus_equals_does_not(x, y):
    items = [x * y]
    alias, longer = items, items + [math.sin(x)]
    items += [y * y, x] * 2
    longer[0] = longer[0] * alias[-1]
    return math.sin(alias[0] * alias[3]) + longer[0] * longer[1] * len(alias)


@case(lambda r: (r.normal(size=3),))
def repeated_rows_are_one_list(x):
    shared = [[0.5] * 3] * 2
    separate = [[0.5] * 3 for _ in range(2)]
    for i in range(2):
        for j in range(3):
            shared[i][j] += math.sin(x[j] * shared[i][j - 1])
            separate[i][j] += x[i] * x[j]
    return shared[0][2] * separate[0][1] + shared[1][0] * separate[1][2]


@case(lambda r: (r.normal(size=3),))
def history_holds_one_array_unless_copied(x):
    state = np.sin(x)
    aliases, copies = [], []
    for _ in range(3):
        state += 0.3 * np.cos(state) * x
        aliases.append(state)
        copies.append(state.copy())
    return np.sum(np.sin(np.stack(aliases)) * np.array(copies))


@case(lambda r: (r.normal(size=3),))
def one_array_twice_in_a_container(x):
    a = np.sin(x)
    tied = {"encode": a, "layers": (np.cos(x), a)}
    before = np.sum(tied["encode"] ** 2 * tied["layers"][1])
    tied["layers"][1][0] = before * x[2]
    return np.sum(np.exp(tied["encode"]) * tied["layers"][0])


def record(log, value):
    log.append(value * log[-1] if log else value)


@case(lambda r: (r.normal(size=3),))
def callee_appends_to_an_empty_list(x):
    log = []
    for value in x:
        record(log, math.sin(value) + 1.5)
    log.sort()
    return log[0] * log[1] ** 2 + math.sqrt(log[2])


@case(lambda r: ([r.normal(size=2), r.normal(size=3), r.normal()],))
def list_argument_is_edited(items):
    # The gradient has the slots that the caller's list had, not those left at the end.
    scale = items.pop()
    items[0] = np.sin(items[0] * scale)
    items[1] *= items[0][1]
    items.insert(0, items[1] ** 2)
    return np.sum(items[0]) * np.sum(items[1]) + np.sum(np.cos(items[2]))


@case(lambda r: (r.normal(), r.normal(size=2)), wrt=(0, 1), native=True)
def array_from_nested_lists_of_scalars(angle, v):
    c, s = math.cos(angle), math.sin(angle)
    transform = np.array([[c, -s, v[0]], [s, c, v[1] * c], [0.0, 0.0, 1.0]])
    return np.sum(np.sin(transform @ transform @ np.array([v[1], 2.0, s])))


@case(lambda r: (r.normal(size=3), r.normal()), wrt=(0, 1))
def lists_passed_where_arrays_are_expected(x, a):
    rows = np.array([x * a, [a, 1, x[0] ** 2], (0, 0, a * a)])
    return np.sum(np.sin(rows) * [a, 2, x[1]]) * np.mean([a * a, x[2]]) + np.dot(x, (a, a, 1.0))


@case(lambda r: (r.normal(), r.normal()), wrt=(0, 1))
def dict_stores_update_and_pop(x, y):
    values = {"a": x * y, "b": math.sin(x), "c": 2.0}
    early = values["a"] * values["b"]
    values["a"] = early * y
    values.update({"b": values["a"] ** 2}, c=math.cos(y))
    values["d"] = values.pop("a") * x
    merged = {**values, "c": y * y} | dict(e=x**3)
    return math.sin(values["b"] + values["c"]) * merged["d"] + merged["c"] * merged["e"]


@case(
    lambda r: ({"gain": r.normal()}, r.normal()),
    lambda r: ({"gain": r.normal(), "bias": r.normal(), "leak": r.normal()}, r.normal()),
    wrt=(0, 1),
)
def dict_get_and_setdefault(options, x):
    bias = options.get("bias", x * x)
    options.setdefault("leak", math.sin(x))
    options.setdefault("gain", 100.0 * x)
    return math.tanh(options["gain"] * x + bias) * options["leak"]


@case(lambda r: ({"H": r.normal(), "O": r.normal(size=2), ("H", "O"): r.normal()},))
def dict_comprehension_and_views(levels):
    weights = {key: np.sum(np.exp(-value)) for key, value in levels.items()}
    total = sum(weights.values())
    shares = dict(zip(weights, [w / total for w in weights.values()], strict=True))
    return sum(p * np.log(p) for key, p in shares.items() if key != "H") * shares["H", "O"]


@case(lambda r: (r.normal(size=6), (2, 0, 2, 1, 0, 2)))
def grouping_with_default_dicts(x, labels):
    totals, members = defaultdict(float), {}
    for label, value in zip(labels, x, strict=True):
        totals[label] += value * value
        members.setdefault(label, []).append(math.sin(value))
    return sum(math.sqrt(totals[label]) * members[label][-1] for label in sorted(totals))


def network(r):
    sizes = [(3, 2), (2, 3)]
    layers = [{"w": r.normal(size=size), "b": r.normal(size=size[0])} for size in sizes]
    return {"layers": layers, "head": (r.normal(), [r.normal(size=2)]), "spare": r.normal(size=2)}


@case(lambda r: (network(r), r.normal(size=2)))
def nested_parameters(parameters, h):
    for layer in parameters["layers"]:
        h = np.tanh(layer["w"] @ h + layer["b"])
    temperature, (readout,) = parameters["head"]
    return np.sin(temperature * (readout @ h))


@case(lambda r: ({"w": r.normal(size=3), "steps": 3, "name": "a", "on": True, "f": np.tanh, "mask": None},))
def constant_leaves_among_parameters(model):
    y = model["w"]
    for _ in range(model["steps"]):
        y = model["f"](y * model["w"] + len(model["name"]))
    return np.sum(y * y) if model["on"] and model["mask"] is None else 0.0


@case(lambda r: (r.normal(size=3),))
def shallow_and_deep_copies(x):
    original = {"v": np.sin(x), "s": x[0] * x[1]}
    shallow, deep = dict(original), copy.deepcopy(original)
    original["v"] *= x
    original["s"] *= x[2]
    return np.sum(np.exp(shallow["v"]) * deep["v"]) * shallow["s"] + deep["s"] * original["s"]


Body = namedtuple("Body", ["mass", "position"])


@case(lambda r: (Body(r.uniform(1, 2), r.normal(size=3)),), native=True)
def namedtuple_argument(body):
    mass, _ = body
    image = Body(position=np.sin(body[1]), mass=mass * mass)
    return body.mass * image.mass / np.sqrt(1 + np.sum((body.position - image.position) ** 2))


class Estimate(NamedTuple):
    mean: float
    variance: float = 1.0

    def fused(self, other):
        gain = self.variance / (self.variance + other.variance)
        return Estimate(self.mean + gain * (other.mean - self.mean), (1 - gain) * self.variance)


@case(lambda r: (r.normal(size=3), r.uniform(1, 2)), wrt=(0, 1))
def namedtuple_methods_and_replace(readings, noise):
    belief = Estimate(0.0)
    for reading in readings:
        belief = belief.fused(Estimate(reading, noise))
        belief = belief._replace(variance=belief.variance + belief.mean**2)
    return belief._asdict()["mean"] * math.log(belief.variance)


@dataclass
class Beam:
    width: float
    loads: np.ndarray
    spans: int = 2
    notes: list = field(default_factory=list)
    inertia: float = field(init=False)

    def __post_init__(self):
        self.inertia = self.width**4 / 12


@case(lambda r: (Beam(r.uniform(1, 2), r.normal(size=3)),))
def dataclass_argument(beam):
    # On entry inertia is a leaf of its own, whatever __post_init__ once made it from.
    return np.sum(beam.loads**2) * beam.spans / beam.inertia + math.sin(beam.width)


@case(lambda r: (r.uniform(1, 2), r.normal(size=3)), wrt=(0, 1))
def dataclass_post_init_and_default_factory(width, loads):
    beam = Beam(loads=np.sin(loads), width=width * width)
    beam.notes.append(beam.loads[0] * width)
    beam.width = 1.0
    return np.sum(beam.loads**2) * beam.width / beam.inertia + beam.notes[0] ** 2


@dataclass(frozen=True, slots=True)
class Pendulum:
    angle: float
    speed: float
    length: float


@case(lambda r: (Pendulum(r.normal(), r.normal(), r.uniform(1, 2)),))
def frozen_dataclass_with_slots(start):
    now = start
    for _ in range(4):
        speed = now.speed - 0.5 * math.sin(now.angle) / now.length
        now = replace(now, angle=now.angle + 0.5 * speed, speed=speed)
    return now.angle * now.speed * start.angle


class Reservoir:
    def __init__(self, level, outflow, below=None):
        self.level = level
        self.outflow = outflow
        self.below = below


def cascade(r):
    lower = Reservoir(r.uniform(1, 2), r.uniform(0.1, 0.3, size=2))
    return Reservoir(r.uniform(1, 2), r.uniform(0.1, 0.3, size=2), lower)


@case(lambda r: (cascade(r),))
def linked_objects_with_attribute_stores(top):
    for day in range(2):
        node, inflow = top, 0.0
        while node is not None:
            spill = node.outflow[day] * math.sqrt(node.level)
            node.level += inflow - spill
            node, inflow = node.below, spill
    return top.level * top.below.level**2


@case(lambda r: (r.normal(), r.normal(), "left"), lambda r: (r.normal(), r.normal(), "right"), wrt=(0, 1))
def attributes_by_computed_name(x, y, side):
    walls = SimpleNamespace(left=x * y, right=math.sin(x))
    walls.itself = walls
    setattr(walls, side, getattr(walls, side) * y + getattr(walls, "missing", x * x))
    return math.sin(walls.itself.left) * walls.right


@case(lambda r: (r.normal(size=6), r.normal()), wrt=(0, 1))
def deque_drops_its_oldest(x, feedback):
    window = deque([0.5], maxlen=3)
    for value in x:
        window.append(value * math.cos(feedback * window[0]) + 0.3 * window[-1])
    window.rotate(1)
    window.appendleft(window.pop() * feedback)
    return window.popleft() * window[0] + window[1] ** 2
