"""The functions of `numpy.random` that have no rule."""

from numpy import random

REJECTION = (random.beta, random.chisquare, random.dirichlet, random.f, random.standard_gamma)
REJECTION += (random.noncentral_chisquare, random.noncentral_f, random.standard_t)
REJECTION += (random.vonmises, random.wald)
STATE = (random.seed, random.get_state, random.set_state, random.default_rng)

REASONS = {
    **dict.fromkeys(REJECTION, "Accepts or rejects trial draws, so it jumps with its parameters."),
    **dict.fromkeys(STATE, "Makes, reads or sets a generator, and takes no floating values."),
}
