"""The standard library's `statistics`. Its exact sums give the values."""

import math
import statistics

import numpy as np

from srcdiff.composites.elementwise import length
from srcdiff.rules.registry import composite, no_rule_for
from srcdiff.runtime.own_values import own_value, with_slope


def vector(data, least=1):
    values = data if isinstance(data, np.ndarray) else np.array(list(data))
    if len(values) < least:
        raise statistics.StatisticsError("too few data points")
    return values


def summary(function, formula, least=1):
    """The data may be an iterator, so the library gets them only once they are an array."""

    @composite(function)
    def summarise(data):
        values = vector(data, least)
        return with_slope(own_value(function, values), formula(values))


def deviation(values, ddof):
    return length(statistics.stdev, values - np.mean(values)) / math.sqrt(len(values) - ddof)


summary(statistics.mean, lambda values: np.mean(values))
summary(statistics.geometric_mean, lambda values: float(np.exp(np.mean(np.log(values)))))
summary(statistics.variance, lambda values: np.var(values, ddof=1), 2)
summary(statistics.pvariance, lambda values: np.var(values))
summary(statistics.stdev, lambda values: deviation(values, 1), 2)
summary(statistics.pstdev, lambda values: deviation(values, 0))


@composite(statistics.fmean)
def fmean(data, weights=None):
    values, weights = vector(data), None if weights is None else vector(weights)
    value = own_value(statistics.fmean, values, weights)
    return with_slope(value, float(np.average(values, weights=weights)))


@composite(statistics.median)
def median(data):
    values = vector(data)
    if np.any(np.isnan(values)):
        no_rule_for(statistics.median, "a NaN, which has no place in the order")
    return np.median(values)
