"""`statistics`, `random`, and functions of iterables."""

import dataclasses
import heapq
import itertools
import statistics
from collections import Counter
from random import Random

import numpy as np

from support.samples import normal, sample, uniform

for name in (
    "mean",
    "fmean",
    "geometric_mean",
    "median",
    "variance",
    "pvariance",
    "stdev",
    "pstdev",
):
    sample(getattr(statistics, name), lambda r: (r.uniform(1, 2, 4).tolist(),))
sample(statistics.fmean, uniform(1, 2, 3, 3), wrt=(0, 1), single=False)


@dataclasses.dataclass
class Part:
    mass: float
    position: np.ndarray
    parts: list


def nested(v):
    return Part(v[0], v * v, [Part(v[1], v, [])])


def tally(v):
    counts = Counter()
    for position, value in enumerate(v):
        counts[position % 3] += value * value
    return [count for _, count in counts.most_common(2)]


PAIR, VECTOR = uniform(1, 2, None, None), normal(6)
sample(Random.uniform, PAIR, wrt=(0, 1), call=lambda a, b: Random(1).uniform(a, b))
sample(Random.gauss, PAIR, wrt=(0, 1), call=lambda a, b: Random(1).gauss(a, b))
sample(Random.normalvariate, PAIR, wrt=(0, 1), call=lambda a, b: Random(1).normalvariate(a, b))
sample(Random.expovariate, uniform(1, 2, None), call=lambda rate: Random(1).expovariate(rate))
sample(Random.choice, VECTOR, call=lambda v: Random(1).choice(list(v)))
sample(Random.sample, VECTOR, call=lambda v: Random(1).sample(list(v), 3))

sample(heapq.nsmallest, VECTOR, call=lambda v: heapq.nsmallest(2, v, key=abs))
sample(heapq.nlargest, VECTOR, call=lambda v: heapq.nlargest(2, v))
sample(Counter.most_common, VECTOR, call=tally)
sample(itertools.compress, VECTOR, call=lambda v: list(itertools.compress(v, [1, 0, 1])))
for function in (itertools.filterfalse, itertools.takewhile, itertools.dropwhile):
    sample(function, VECTOR, call=lambda v, pick=function: list(pick(lambda x: x > 0, v)))
sample(
    itertools.zip_longest,
    VECTOR,
    call=lambda v: [a * b for a, b in itertools.zip_longest(v, v[3:], fillvalue=v[0])],
)
sample(
    itertools.groupby,
    VECTOR,
    call=lambda v: [sign * sum(run) for sign, run in itertools.groupby(v, np.sign)],
)
sample(dataclasses.astuple, VECTOR, call=lambda v: dataclasses.astuple(nested(v)))
sample(
    dataclasses.asdict,
    VECTOR,
    call=lambda v: list(dataclasses.asdict(nested(v))["parts"][0].values()),
)
