"""Exponentials, logarithms, roots and trigonometry."""

import cmath
import math

import numpy as np

from support.samples import sample, uniform

#: By NumPy's name, an interval inside the domain.
DOMAINS = {
    **dict.fromkeys(["exp", "exp2", "expm1", "square", "sin", "cos", "sinh", "cosh"], (-2, 2)),
    **dict.fromkeys(["tanh", "asinh", "atan"], (-2, 2)),
    **dict.fromkeys(["log", "log2", "log10", "log1p", "sqrt", "reciprocal"], (0.5, 3)),
    **dict.fromkeys(["tan", "asin", "acos", "atanh"], (-0.8, 0.8)),
    "acosh": (1.5, 3),
}
REAL_DOMAINS = dict.fromkeys(["radians", "degrees", "deg2rad", "rad2deg"], (-1, 1))
REAL_DOMAINS["cbrt"] = (-3, -0.5)

for name, domain in (DOMAINS | REAL_DOMAINS).items():
    if hasattr(np, name):
        sample(getattr(np, name), uniform(*domain, (2, 3)), complex=name in DOMAINS)
    if hasattr(math, name):
        sample(getattr(math, name), uniform(*domain, None), single=False)
    if hasattr(cmath, name):
        sample(getattr(cmath, name), uniform(*domain, None), single=False, complex=True)

for function in (np.sqrt, np.log, np.arcsin, np.arccos, np.arccosh, np.arcsinh, np.arctanh):
    # Every quadrant, since a formula with a root of its own may pick the wrong sheet.
    sample(function, lambda r: (np.array([2 + 1j, -2 + 1j, -2 - 1j, 2 - 1j, 0.1 - 3j]),))

for function in (np.logaddexp, np.logaddexp2, np.arctan2, np.hypot):
    sample(function, uniform(-2, 2, (2, 1), 3), wrt=(0, 1))
for function in (math.atan2, math.hypot, math.log):
    sample(function, uniform(1.5, 3, None, None), wrt=(0, 1), single=False)
sample(math.hypot, uniform(1.5, 3, None, None, None), wrt=(0, 2), single=False)
for name in ("sqrt", "log", "log2", "log10", "arcsin", "arccos", "arctanh"):
    sample(getattr(np.emath, name), lambda r: (np.array([-2.0, 0.5]),))
sample(cmath.log, uniform(1.5, 3, None, None), wrt=(0, 1), single=False, complex=True)
