"""lmfit: line shapes and models."""

import numpy as np
from lmfit import lineshapes, models

from support.wrappers import near, score

X = np.linspace(-2, 3, 15)
MODEL = models.GaussianModel() + models.LinearModel()


@near(2.0, 0.4, 0.7)
def voigt(amplitude, centre, width):
    return score(lineshapes.voigt(X, amplitude, centre, width))


@near(2.0, 0.4, 0.7, 1.5)
def pearson(amplitude, centre, width, exponent):
    return score(lineshapes.pearson7(X, amplitude, centre, width, exponent))


@near(2.0, 0.4, 0.7)
def composite(amplitude, centre, width):
    return score(
        MODEL.eval(x=X, amplitude=amplitude, center=centre, sigma=width, slope=0.1, intercept=1.0)
    )


@near(2.0, 0.4, 0.7)
def parameters(amplitude, centre, width):
    values = MODEL.make_params(
        amplitude=amplitude, center=centre, sigma=width, slope=0.1, intercept=1.0
    )
    return score(MODEL.eval(values, x=X))
