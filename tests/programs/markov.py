"""A hidden Markov model of ragged sequences: forward-backward in logarithms, and Viterbi."""

from typing import NamedTuple

import numpy as np


class Model(NamedTuple):
    log_start: np.ndarray
    log_transition: np.ndarray
    means: np.ndarray
    scales: np.ndarray

    @classmethod
    def from_vector(cls, theta, states):
        start, transition, means, scales = np.split(theta, np.cumsum([states, states**2, states]))
        return cls(
            normalised(start), normalised(transition.reshape(states, -1)), means, np.exp(scales)
        )

    def emissions(self, sequence):
        z = (np.asarray(sequence)[:, None] - self.means) / self.scales
        return -0.5 * z**2 - np.log(self.scales * np.sqrt(2 * np.pi))


def logsumexp(a, axis=None, keepdims=False):
    top = np.max(a, axis=axis, keepdims=True)
    out = top + np.log(np.sum(np.exp(a - top), axis=axis, keepdims=True))
    return out if keepdims else np.squeeze(out, axis=axis)


def normalised(logits):
    return logits - logsumexp(logits, axis=-1, keepdims=True)


def forward_backward(model, emissions):
    alpha, beta = np.empty_like(emissions), np.zeros_like(emissions)
    alpha[0] = model.log_start + emissions[0]
    for t in range(1, len(emissions)):
        alpha[t] = logsumexp(alpha[t - 1][:, None] + model.log_transition, axis=0) + emissions[t]
    for t in reversed(range(len(emissions) - 1)):
        for state, row in enumerate(model.log_transition):
            beta[t, state] = np.logaddexp.reduce(row + emissions[t + 1] + beta[t + 1])
    evidence = logsumexp(alpha[-1])
    return evidence, alpha + beta - evidence


def viterbi(model, emissions):
    score, pointers = model.log_start + emissions[0], []
    for emission in emissions[1:]:
        candidates = score[:, None] + model.log_transition
        pointers.append(candidates.argmax(axis=0))
        score = candidates.max(axis=0) + emission
    path = [int(score.argmax())]
    while pointers:
        path.append(pointers.pop()[path[-1]])
    return path[::-1]


def loss(theta, sequences, states=3):
    model, total = Model.from_vector(theta, states), 0
    for sequence in sequences:
        if not len(sequence):
            continue
        emissions = model.emissions(sequence)
        evidence, posterior = forward_backward(model, emissions)
        path = viterbi(model, emissions)
        total -= evidence + 0.5 * posterior[range(len(path)), path].mean()
    return total / len(sequences)


def inputs(rng):
    return 0.5 * rng.normal(size=18), [rng.normal(size=n).tolist() for n in (6, 0, 1, 9)]
