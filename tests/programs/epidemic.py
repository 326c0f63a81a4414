"""An epidemic in three age groups, with delayed admissions and a lockdown that they trigger."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace
from enum import Enum

import numpy as np

CONTACTS = np.array([[3.0, 1.0, 0.3], [1.0, 2.0, 0.6], [0.3, 0.6, 1.0]])
POPULATION = np.array([2000, 5000, 3000])


class Policy(Enum):
    OPEN = 1.0
    LOCKDOWN = 0.4


@dataclass(frozen=True)
class Disease:
    beta: float
    latent_days: float
    infectious_days: float
    severity: np.ndarray
    name: str = "flu"


@dataclass
class Region:
    people: dict
    policy: Policy = Policy.OPEN
    pending: deque = field(default_factory=lambda: deque([0.0] * 3, maxlen=3))

    def step(self, disease):
        people = self.people
        pressure = self.policy.value * disease.beta * CONTACTS @ (people["I"] / POPULATION)
        flows = {
            ("S", "E"): people["S"] * -np.expm1(-pressure),
            ("E", "I"): people["E"] / disease.latent_days,
            ("I", "R"): people["I"] / disease.infectious_days,
        }
        for (source, target), amount in flows.items():
            people[source] -= amount
            people[target] += amount
        admitted = self.pending[0]
        self.pending.append(float(flows["E", "I"] @ disease.severity))
        match self.policy:
            case Policy.OPEN if admitted > 4:
                self.policy = Policy.LOCKDOWN
            case Policy.LOCKDOWN if admitted < 2:
                self.policy = Policy.OPEN
        return admitted


def loss(disease, seeds, reported):
    people = {name: np.zeros(3) for name in "SEIR"}
    people.update(S=POPULATION - seeds, I=seeds.copy())
    region, weekly = Region(people), defaultdict(float)
    for day in range(7 * len(reported)):
        if day == 14:
            disease = replace(disease, beta=1.3 * disease.beta, name="variant")
        weekly[day // 7] += region.step(disease)
    return -sum(
        count * math.log(weekly[week]) - weekly[week] - math.lgamma(count + 1)
        for week, count in enumerate(reported)
    )


WRT = (0, 1)


def inputs(rng):
    disease = Disease(rng.uniform(0.2, 0.25), 2.5, 4.0, np.array([0.01, 0.03, 0.15]))
    return disease, rng.uniform(5, 15, size=3), [1, 6, 25, 40]
