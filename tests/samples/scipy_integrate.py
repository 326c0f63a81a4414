"""`scipy.integrate`."""

import numpy as np
from scipy import integrate

from support.samples import sample, uniform


def on_nodes(count):
    return lambda r: (r.normal(size=(2, count)), np.cumsum(r.uniform(0.5, 1, count)))


sample(integrate.trapezoid, on_nodes(4), wrt=(0, 1))
sample(integrate.cumulative_trapezoid, on_nodes(4), wrt=(0, 1), keywords={"initial": 0})
sample(integrate.cumulative_trapezoid, uniform(-1, 1, (4, 2)), keywords={"dx": 0.1, "axis": 0})
for count in (2, 5, 6):
    sample(integrate.simpson, on_nodes(count), wrt=(0, 1), single=False)
sample(integrate.simpson, uniform(-1, 1, (4, 2)), keywords={"dx": 0.1, "axis": 0}, complex=True)
sample(
    integrate.fixed_quad,
    lambda r: (0.5, 2.0, 1.3),
    wrt=(0, 1, 2),
    call=lambda a, b, k: integrate.fixed_quad(lambda x, k: np.sin(k * x), a, b, (k,))[0],
)
