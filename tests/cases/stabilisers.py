"""Maxima that are subtracted before an exponential, where they cancel and where they do not."""

import numpy as np

from support.case import case

MIX = np.arange(9.0).reshape(3, 3) - 3


def square(r):
    return (r.normal(size=(3, 3)),)


def weights(x, axis):
    return np.exp(x - x.max(axis=axis, keepdims=True))


@case(square, native=True)
def softmax_of_rows(x):
    e = weights(x, -1)
    return np.sum(MIX * e / e.sum(axis=1, keepdims=True))


@case(square, native=True)
def normalised_along_the_other_axis(x):
    e = weights(x, 1)
    return np.sum(MIX * e / e.sum(axis=0, keepdims=True))


@case(square)
def totals_are_broadcast_across_the_rows(x):
    e = weights(x, 1)
    return np.sum(MIX * e / e.sum(axis=1))


@case(square)
def maxima_are_broadcast_across_the_rows(x):
    top = x.max(axis=1)
    return np.sum(top + np.log(np.exp(x - top).sum(axis=1)) * MIX[0])


@case(square)
def maxima_of_rows_cancel_along_columns(x):
    top = x.max(axis=1)
    return np.sum((top + np.log(np.exp(x - top).sum(axis=0))) * MIX[0])


@case(square)
def denominator_has_a_floor(x):
    e = weights(x, 1)
    return np.sum(MIX * e / (e.sum(axis=1, keepdims=True) + 0.1))


@case(square)
def weights_are_used_twice(x):
    e = weights(x, 1)
    return np.sum(MIX * e / e.sum(axis=1, keepdims=True)) + e[0, 1] * e[2, 0]


@case(square)
def weights_are_squared(x):
    e = weights(x, 1)
    return np.sum(MIX * e * e / e.sum(axis=1, keepdims=True))


@case(square)
def weights_leave_by_a_list_and_a_branch(x):
    e, kept = weights(x, 1), []
    for k in range(len(x)):
        kept.append(e if k else x)
    return np.sum(MIX * e / e.sum(axis=1, keepdims=True) + kept[-1])


@case(square)
def weights_are_overwritten(x):
    e = weights(x, 1)
    e[:, 0] = 1.0
    return np.sum(MIX * e / e.sum(axis=1, keepdims=True))


@case(lambda r: (r.normal(size=4), r.uniform(0.5, 2)), wrt=(0, 1))
def temperature_is_not_undone(x, heat):
    top = np.max(x)
    return top + np.log(np.sum(np.exp((x - top) / heat)))


@case(lambda r: (r.normal(size=4), r.uniform(0.5, 2, size=4)), wrt=(0, 1))
def each_entry_has_its_own_temperature(x, heats):
    e = np.exp((x - np.max(x)) / heats)
    return np.sum(x * e / np.sum(e))


@case(lambda r: (r.normal(size=4), r.uniform(0.5, 2)), wrt=(0, 1))
def smooth_maximum(x, heat):
    top = np.max(x)
    return np.sin(top + heat * np.log(np.sum(np.exp((x - top) / heat))))
