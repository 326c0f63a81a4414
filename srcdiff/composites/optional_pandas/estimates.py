"""Smoothing, interpolation, quantiles and covariances."""

import numpy as np
import pandas as pd

from srcdiff.composites.optional_pandas import tables
from srcdiff.composites.optional_pandas.methods import method, own_result
from srcdiff.composites.optional_pandas.tables import Frame, Series
from srcdiff.ops.models import StandIn
from srcdiff.rules.registry import no_rule_for
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.numerics import labels


class Smoothing(StandIn):
    description = "the exponential windows of a pandas table"

    def __init__(self, table, options):
        self.table, self.options = table, options

    def original(self):
        return own_result(self.table, "ewm", (), self.options)

    def __getattr__(self, name):
        if name.startswith("_") or name in ("table", "options"):
            raise AttributeError(name)
        no_rule_for(pd.DataFrame.ewm, "anything but the mean")

    def mean(self):
        own = labels.follow(self.original(), [("mean", (), {})])
        return tables.by_columns(self.table, own, smoothed, self.options)


def smoothed(entries, options):
    gains = labels.smoothing_gains(stop_gradient(entries), options)
    given, means = np.where(np.isnan(entries), 0, entries), np.zeros_like(entries)
    mean = np.zeros(entries.shape[1:], entries.dtype)[()]
    for row in range(len(entries)):
        mean = mean + gains[row] * (given[row] - mean)
        means[row] = mean
    return means


@method()
def ewm(self, com=None, **options):
    tables.require_constant([com, *options.values()])
    return Smoothing(self, options | {"com": com})


@method(owner=Series)
def interpolate(self, method="linear"):
    if method != "linear":
        no_rule_for(pd.Series.interpolate, "a method other than the linear one")
    places = np.flatnonzero(~np.isnan(self.numbers()))
    line = np.interp(np.arange(len(self)), places, self.numbers()[places])
    return tables.labelled(own_result(self, "interpolate", (), {}), line)


@method()
def quantile(self, q=0.5):
    own = own_result(self, "quantile", (stop_gradient(q),), {})
    return tables.labelled(own, np.nanquantile(self.numbers(), q, axis=0))


def complete_rows(frame):
    cells = frame.numbers()
    is_missing = np.isnan(cells)
    if np.any(np.any(is_missing, axis=1) != np.all(is_missing, axis=1)):
        no_rule_for(pd.DataFrame, "moments of rows that have gaps (use `.dropna()`)")
    return cells[~is_missing[:, 0]]


def add_moment(name, moment):
    @method(name, owner=Frame)
    def of_columns(self):
        count = self.shape[1]
        found = np.reshape(moment(complete_rows(self), rowvar=False), (count, count))
        return tables.labelled(own_result(self, name, (), {}), found)

    @method(name, owner=Series)
    def of_pair(self, other):
        both = pd.concat([self, other], axis=1, keys=[0, 1]).dropna()
        found = moment(both.to_numpy(), rowvar=False)[0, 1]
        return tables.labelled(own_result(self, name, (other,), {}), found)


add_moment("cov", np.cov)
add_moment("corr", np.corrcoef)
