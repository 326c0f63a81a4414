"""Functions that choose between their operands."""

import math

import numpy as np

from srcdiff.ir.nodes import Method
from support.samples import normal, sample

HOLES = np.array([[0, np.nan, 0], [np.nan, 0, 0]], np.float32)
INFINITIES = np.array([0, np.nan, np.inf, -np.inf], np.float32)

sample(np.where, lambda r: (HOLES == 0, r.normal(size=3), r.normal()), wrt=(1, 2), complex=True)
sample(np.where, normal(3, (2, 3)), call=lambda a, b: np.where([1, 0, 1], a, b), wrt=(0, 1))
sample(np.heaviside, lambda r: (np.array([-1.0, 0.0, 2.0]), r.normal(size=3)), wrt=(1,))
for function in (np.maximum, np.minimum):
    sample(function, normal((4, 1), 3), wrt=(0, 1))
sample(np.fmax, normal((2, 3), 3), call=lambda a, b: np.fmax(a + HOLES, b), wrt=(0, 1))
sample(np.fmin, normal(3, (2, 3)), call=lambda a, b: np.fmin(a, b + HOLES), wrt=(0, 1))
for function in (math.fmax, math.fmin) if hasattr(math, "fmax") else ():
    sample(function, normal(None, None), wrt=(0, 1), single=False)

sample(np.clip, lambda r: (r.normal(size=(4, 3)), -r.uniform(0, 1, 3), 0.4), wrt=(0, 1, 2))
sample(Method("clip"), normal(6), call=lambda a: (a.clip(0), a.clip(max=0.5), a.clip()))
sample(np.clip, normal((4, 2), None), call=lambda a, c: np.clip(a, min=[-1, 0], max=c), wrt=(0, 1))
sample(np.clip, normal(None), keywords={"a_min": -5, "a_max": 5}, single=False)
sample(
    np.select,
    normal(8, None),
    call=lambda x, c: np.select([x > 0.5, x > -0.3], [x * x, c * x], default=c),
    wrt=(0, 1),
)
sample(
    np.nan_to_num,
    normal(4, None),
    call=lambda a, b: np.nan_to_num(a + INFINITIES, nan=b, posinf=2 * b, neginf=-3.0),
    wrt=(0, 1),
)
sample(np.nan_to_num, normal((2, 3)), call=lambda a: np.nan_to_num(a + HOLES), complex=True)


def cleaned_in_place(a):
    b = a + HOLES
    np.nan_to_num(b, copy=False)
    return b


sample(np.nan_to_num, normal((2, 3)), call=cleaned_in_place)
