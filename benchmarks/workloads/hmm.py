"""The scaled forward algorithm of a hidden Markov model: 16 states, 300 symbols, and a list."""

import numpy as np

GROUP = "other kinds"
WRT = (0, 1)


def inputs():
    rng = np.random.default_rng(0)
    return rng.dirichlet(np.ones(16), 16), rng.uniform(0.1, 1.0, (5, 16)), rng.integers(5, size=300)


def f(transition, emission, symbols):
    belief = np.full(len(transition), 1.0 / len(transition))
    scales = []
    for symbol in symbols:
        joint = (belief @ transition) * emission[symbol]
        scales.append(joint.sum())
        belief = joint / scales[-1]
    return np.sum(np.log(scales))


def by_hand(transition, emission, symbols):
    belief, tape = np.full(len(transition), 1.0 / len(transition)), []
    for symbol in symbols:
        predicted = belief @ transition
        joint = predicted * emission[symbol]
        scale = joint.sum()
        tape.append((symbol, belief, predicted, scale))
        belief = joint / scale

    d_transition, d_emission = np.zeros(transition.shape), np.zeros(emission.shape)
    backward = np.ones(len(belief))
    for symbol, belief, predicted, scale in reversed(tape):
        backward = backward / scale
        d_emission[symbol] += backward * predicted
        d_predicted = backward * emission[symbol]
        d_transition += belief[:, None] * d_predicted
        backward = transition @ d_predicted
    return d_transition, d_emission
