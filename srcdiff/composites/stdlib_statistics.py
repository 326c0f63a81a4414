"""The standard library's `statistics`, in floating point."""

import statistics

import numpy as np

from srcdiff.rules.registry import composite


def vector(data, least=1):
    values = data if isinstance(data, np.ndarray) else np.array(list(data))
    if len(values) < least:
        raise statistics.StatisticsError("too few data points")
    return values


@composite(statistics.mean)
def mean(data):
    return np.mean(vector(data))


@composite(statistics.fmean)
def fmean(data, weights=None):
    return float(np.average(vector(data), weights=None if weights is None else vector(weights)))


@composite(statistics.geometric_mean)
def geometric_mean(data):
    return float(np.exp(np.mean(np.log(vector(data)))))


@composite(statistics.median)
def median(data):
    return np.median(vector(data))


@composite(statistics.variance)
def variance(data):
    return np.var(vector(data, 2), ddof=1)


@composite(statistics.pvariance)
def pvariance(data):
    return np.var(vector(data))


@composite(statistics.stdev)
def stdev(data):
    return float(np.std(vector(data, 2), ddof=1))


@composite(statistics.pstdev)
def pstdev(data):
    return float(np.std(vector(data)))
