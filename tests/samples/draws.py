"""Random draws. Each call seeds its generator, so the value must be that of NumPy's own draw."""

import numpy as np
from numpy.random import Generator, RandomState

from support.samples import SAMPLES, Sample, define

SOURCES = {
    Generator: "source = np.random.default_rng(7)",
    RandomState: "source = np.random.RandomState(7)",
    np.random: "np.random.seed(7); source = np.random",
}


def inputs(r):
    return r.normal(size=3), r.uniform(0.5, 2, size=(2, 1)), 1.5


def draw(name, arguments, wrt=(0, 1), owners=tuple(SOURCES), result="y"):
    """The next draw is part of the result, which shows that the generator advanced as it should."""
    for owner in owners:
        lines = [SOURCES[owner], f"y = source.{name}({arguments})"]
        call = define(["x", "s", "c"], [*lines, f"return {result}, c * source.random()"], {})
        function = getattr(owner, name)
        SAMPLES.append(Sample(f"draws.{name}", function, inputs, wrt, call=call, single=False))


for name in ("normal", "lognormal", "laplace", "logistic", "gumbel"):
    draw(name, "x, s")
draw("normal", "scale=c, loc=[x[0], 1.0], size=(3, 2)", (0, 2), [Generator])
draw("normal", "c, c", (2,))
draw("uniform", "x, 5 + s")
draw("triangular", "x - 4, c, 2 + s", (0, 1, 2))
for name in ("exponential", "rayleigh", "weibull", "pareto", "power"):
    draw(name, "s, (2, 2)", (1,))
draw("gamma", "[0.5, 3.0], s", (1,))
COVARIANCE = "np.outer(x, x) + np.diag([1.0, 2.0, c + 2])"
draw("multivariate_normal", f"x, {COVARIANCE}, 2", (0, 2))
for method in ("eigh", "cholesky"):
    draw("multivariate_normal", f"x, {COVARIANCE}, method={method!r}", (0, 2), [Generator])
draw("choice", "x, 4, p=x**2 / np.sum(x**2)", (0,))
draw("choice", "x * s, 2, replace=False, axis=1", owners=[Generator])
draw("permutation", "(x * s).T")
draw("permuted", "x * s, axis=1", owners=[Generator])
draw("shuffle", "z := x * x", (0,), result="z")
draw("shuffle", "z := [c, x[0], c * c, 2.0]", (0, 2), [Generator], "np.array(z)")
