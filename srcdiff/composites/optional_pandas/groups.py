"""`groupby`, `rolling` and `expanding`."""

import numpy as np
import pandas as pd

from srcdiff.composites.optional_pandas import reductions, tables
from srcdiff.composites.optional_pandas.methods import method, one_for_each
from srcdiff.composites.optional_pandas.tables import plain
from srcdiff.ops.models import StandIn
from srcdiff.rules.registry import no_rule_for
from srcdiff.runtime.arrays import scatter
from srcdiff.runtime.numerics import labels


class Groups(StandIn):
    """`table` has the columns that are selected, and `own` is pandas' grouping of them."""

    description = "the groups of a pandas table"

    def __init__(self, table, own):
        self.table, self.own = table, own

    def original(self):
        return self.own

    def __getitem__(self, key):
        part = self.table[key]
        return Groups(part, self.own[key]) if isinstance(part, tables.Table) else self.own[key]

    def __getattr__(self, name):
        if name.startswith("_") or name in ("table", "own"):
            raise AttributeError(name)
        if name in ("count", "cumcount", "groups", "indices", "ngroup", "ngroups", "size"):
            return getattr(self.own, name)
        if labels.has_label(self.table.own, name):
            return self[name]
        no_rule_for(pd.DataFrame.groupby, "this method")

    def __len__(self):
        return len(self.own)

    def __iter__(self):
        codes = labels.group_codes(self.own)[0]
        pairs = zip(self.own, np.unique(codes[codes >= 0]), strict=True)
        return iter([(pair[0], self.table.iloc[codes == code]) for pair, code in pairs])

    def agg(self, function=None, **named):
        if isinstance(function, str):
            return getattr(self, function)()
        if self.own.as_index and self.table.ndim == 1:
            if callable(function):
                return self.apply(function)
            named = named or {name: name for name in function}
            return pd.concat({name: reduced(self, named[name]) for name in named}, axis=1)
        if isinstance(function, dict) and all(isinstance(x, str) for x in function.values()):
            named = {column: (column, function[column]) for column in function}
        if not (named and self.own.as_index):
            no_rule_for(pd.DataFrame.groupby, "this form of `agg`")
        return pd.concat(
            {key: reduced(self[named[key][0]], named[key][1]) for key in named}, axis=1
        )

    aggregate = agg

    def apply(self, function):
        if not self.own.as_index:
            no_rule_for(pd.DataFrame.groupby, "`apply` with `as_index=False`")
        parts = [part for _, part in self]
        if self.table.ndim == 2 and not labels.MAKES_VIEWS:
            # From pandas 3 on, the function does not get the keys.
            parts = [part[self.own.first().columns] for part in parts]
        name = self.table.name if self.table.ndim == 1 else None
        return one_for_each([function(part) for part in parts], self.own.size().index, name)

    def transform(self, function):
        codes = labels.group_codes(self.own)[0]
        if callable(function) and self.table.ndim == 1 and np.all(codes >= 0):
            found = [tables.numbers(0 * part.isna() + function(part)) for _, part in self]
            entries = np.concatenate(found)[np.argsort(np.argsort(codes, stable=True))]
            return pd.Series(entries, self.table.index, name=self.table.name)
        if not isinstance(function, str) or not self.own.as_index:
            no_rule_for(pd.DataFrame.groupby, "this form of `transform`")
        found = getattr(self, function)()
        if function in ("cumsum", "cumprod", "cummax", "cummin", "shift", "diff"):
            return found
        own = labels.follow(self.own, [("transform", (function,), {})])
        return tables.by_columns(found, own, rows_of, codes) if function != "count" else own

    def shift(self, periods=1):
        own = labels.follow(self.own, [("shift", (periods,), {})])
        rows = labels.shifted_rows(labels.group_codes(self.own)[0], periods)
        return tables.by_columns(self.table, own, rows_of, rows)

    def diff(self, periods=1):
        before = self.shift(periods)
        return (self.table if before.ndim == 1 else self.table[before.columns]) - before


def reduced(groups, name):
    if not isinstance(name, str):
        no_rule_for(pd.DataFrame.groupby, "a function among several reductions")
    return getattr(groups, name)()


def rows_of(entries, rows):
    return np.where((rows >= 0 if entries.ndim == 1 else rows[:, None] >= 0), entries[rows], 0)


def sums_of_groups(entries, codes, count, is_mean):
    """A table of each group's members could be large, and these need none."""
    kept = entries[codes >= 0]
    present, shape = ~np.isnan(kept), (count, *entries.shape[1:])
    sums = scatter(np.where(present, kept, 0), codes[codes >= 0], shape)
    return sums / np.maximum(scatter(present * 1, codes[codes >= 0], shape), 1) if is_mean else sums


def scanned(entries, scan, codes, members, rank):
    return scan(entries[members.T])[rank, codes]


def add_to_groups(name, reduce):
    @method(name, owner=Groups)
    def reduction(self, **kwargs):
        own = labels.follow(self.own, [(name, (), kwargs)])
        codes, count = labels.group_codes(self.own)
        table = self.table.to_frame() if own.ndim > self.table.ndim else self.table
        if name in ("sum", "mean"):
            return tables.by_columns(table, own, sums_of_groups, codes, count, name == "mean")
        members, ddof = labels.group_members(codes, count)[0], kwargs.get("ddof", 1)
        return tables.by_columns(table, own, reductions.of_rows, reduce, members, ddof)


def add_scan(name, scan):
    @method(name, owner=Groups)
    def cumulative(self):
        own, (codes, count) = (
            labels.follow(self.own, [(name, (), {})]),
            labels.group_codes(self.own),
        )
        members, rank = labels.group_members(codes, count)
        return tables.by_columns(self.table, own, scanned, scan, codes, members, rank)


class Windows(StandIn):
    description = "the windows of a pandas table"

    def __init__(self, table, step):
        self.table, self.step = table, step

    def original(self):
        return labels.follow(self.table.original(), [self.step])

    def __getattr__(self, name):
        if name.startswith("_") or name in ("table", "step"):
            raise AttributeError(name)
        no_rule_for(pd.DataFrame.rolling, "this method")


def sums_of_windows(entries, start, stop, is_mean):
    def sums(terms):
        running = np.cumsum(np.concatenate([np.zeros_like(terms[:1]), terms]), axis=0)
        return running[stop] - running[start]

    present = np.isfinite(entries)
    total = sums(np.where(present, entries, 0))
    return total / np.maximum(sums(present * 1), 1) if is_mean else total


def add_to_windows(name, reduce):
    @method(name, owner=Windows)
    def reduction(self, **kwargs):
        own = labels.follow(self.original(), [(name, (), kwargs)])
        start, stop = labels.window_bounds(self.table.own, self.step)
        if name in ("sum", "mean"):
            return tables.by_columns(self.table, own, sums_of_windows, start, stop, name == "mean")
        rows = start[:, None] + np.arange(np.max(stop - start, initial=1))
        rows, ddof = np.where(rows < stop[:, None], rows, -1), kwargs.get("ddof", 1)
        return tables.by_columns(self.table, own, reductions.of_rows, reduce, rows, ddof)


for _name, _function in reductions.REDUCTIONS.items():
    add_to_groups(_name, _function)
    if _name not in ("prod", "sem"):
        add_to_windows(_name, _function)
add_to_groups("first", reductions.first)
add_to_groups("last", reductions.last)
for _name, _scan in reductions.SCANS.items():
    add_scan(_name, _scan)


@method()
def groupby(self, by=None, **kwargs):
    keys = [plain(key) for key in by] if isinstance(by, list) else plain(by)
    if kwargs.get("axis", 0) not in (0, "index"):
        no_rule_for(pd.DataFrame.groupby, "groups of columns")
    return Groups(self, labels.follow(self.original(), [("groupby", (keys,), kwargs)]))


@method()
def resample(self, rule, on=None, **kwargs):
    return self.groupby(pd.Grouper(freq=rule, key=on, **kwargs))


@method()
def rolling(self, *args, **kwargs):
    return Windows(self, ("rolling", args, kwargs))


@method()
def expanding(self, *args, **kwargs):
    return Windows(self, ("expanding", args, kwargs))
