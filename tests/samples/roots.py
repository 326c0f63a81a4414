"""The parts of `implicit`."""

import numpy as np

from srcdiff import implicit, solvers
from srcdiff.driver.plain_solves import Linearised
from srcdiff.runtime import roots
from support.samples import normal, sample, uniform

SYSTEM = Linearised(np.array([[3.0, 1.0], [-1.0, 2.0]]), None, None)

sample(roots.inverse, normal(2), call=lambda b: roots.inverse(b, SYSTEM))
sample(roots.beyond_second_order, normal(2), keywords={"order": 0})
sample(solvers.call_solver, uniform(1, 2, 3), call=implicit(lambda x, a: x**3 - a)(np.cbrt))
