"""Inputs for the samples of linear algebra."""

import numpy as np


def normal(*shapes):
    """Inputs that are normal arrays of these shapes."""
    return lambda r: tuple(r.normal(size=shape) for shape in shapes)


def matrices(*shapes):
    """The same, but each matrix has full rank, and distinct eigenvalues and singular values."""

    def make(r, shape):
        noise = r.uniform(-0.4, 0.4, size=shape)
        return noise if len(shape) < 2 else noise + np.eye(*shape[-2:]) * steps(shape[-1])

    return lambda r: tuple(make(r, shape) for shape in shapes)


def steps(count):
    return 2.0 + 1.5 * np.arange(count)
