"""What stands in for a series or a frame, and the two ways to make one from others.

An operation either moves entries about, or computes with aligned ones. Either way pandas decides
where each entry goes, and NumPy does the part that is differentiated.
"""

import numpy as np
import pandas as pd

from srcdiff.ops.models import StandIn, is_active
from srcdiff.rules.registry import constant, no_rule_for
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.numerics import labels
from srcdiff.runtime.own_values import moved_to

constant(labels.follow, labels.applied, labels.with_entries, labels.entries_of, labels.numbers_of)
constant(labels.column_order, labels.floating_columns, labels.trace, labels.place_of)
constant(labels.has_label, labels.align, labels.shared_columns, labels.group_codes)
constant(labels.group_members, labels.shifted_rows, labels.window_bounds, labels.smoothing_gains)


class Table(StandIn):
    """`own` has the labels and the constant columns. `entries` are those of the `active` ones.

    `methods.py` adds pandas' methods.
    """

    description = "a pandas table"
    #: NumPy's operators and those of pandas leave the work to this class.
    __array_priority__ = __pandas_priority__ = 10_000

    def __init__(self, own, active, entries):
        self.own, self.active, self.entries = own, active, entries
        #: Whether pandas might share its memory with another table.
        self.may_share = False

    def original(self):
        if self.own is None:
            no_rule_for(pd.DataFrame, "a table among the results (return its `.to_numpy()`)")
        return labels.with_entries(self.own, self.active, stop_gradient(self.entries))

    def __array__(self, dtype=None, copy=None):
        return np.array(self.numbers(), dtype) if copy else np.asarray(self.numbers(), dtype)

    def numbers(self):
        if not self.active:
            return labels.numbers_of(self.own)
        if self.entries.ndim == 1:
            return self.entries
        both = np.concatenate([self.entries, labels.numbers_of(self.own)], axis=1)
        return both[:, labels.column_order(self.own, self.active)]

    def __getattr__(self, name):
        if name.startswith("__") or name in ("own", "active", "entries"):
            raise AttributeError(name)
        if labels.has_label(self.own, name):
            return self[name]
        if self.active and hasattr(self.own, name):
            if name.startswith("_"):
                no_rule_for(pd.DataFrame, "this use of an active table (`assign` adds a column)")
            no_rule_for(pd.DataFrame, "this method")
        return getattr(self.own, name)


class Series(Table):
    @property  # type: ignore[misc]
    def __class__(self):
        """So that `isinstance` answers as it would without srcdiff, wherever it is asked."""
        return pd.Series

    def holding(self, entries):
        return Series(self.own.copy(), self.active, entries)


class Frame(Table):
    @property  # type: ignore[misc]
    def __class__(self):
        return pd.DataFrame

    def holding(self, entries):
        return Frame(self.own.copy(), self.active, entries)


#: To compiled definitions, a stand-in is of its own class alone.
ANY_SERIES, ANY_TABLE = (Series, pd.Series), (Table, *labels.TABLES)


def stand_in(table):
    return (Series if isinstance(table, pd.Series) else Frame)(table, (), np.zeros((0, 0)))


def rebuilt(own, active, entries):
    return Series(own, active, entries) if own.ndim == 1 else Frame(own, active, entries)


def plain(value):
    return value.original() if isinstance(value, Table) else value


def numbers(value):
    if isinstance(value, Table):
        return value.numbers()
    return labels.numbers_of(value) if isinstance(value, labels.TABLES) else value


def as_operand(value):
    """Its constant form, its active columns, and their entries in a row."""
    if isinstance(value, Table):
        return value.original(), value.active, np.ravel(value.entries)
    if isinstance(value, (float, np.floating, np.ndarray, list, tuple)) and is_active(value):
        entries = np.asarray(value)
        if entries.dtype.kind == "f":
            return stop_gradient(entries), (0,), np.ravel(entries)
        if entries.dtype.kind not in "biuUS":
            no_rule_for(pd.DataFrame, "entries that are complex, or of mixed types")
    return value, (), np.zeros(0, np.float16)


def require_constant(values):
    """pandas alone sees labels and options, so it would drop their derivatives."""
    for value in values:
        if isinstance(value, (float, np.floating, np.ndarray, list, tuple)) and is_active(value):
            is_text = isinstance(value, (list, tuple)) and not (
                value and isinstance(value[0], float)
            )
            if not is_text and np.asarray(value).dtype.kind == "f":
                no_rule_for(pd.DataFrame, "labels or options that need a derivative")


def moved(steps, operands):
    """The result of operations that only move entries about; see `labels.trace`."""
    owns, columns, rows = [], [], []
    for operand in operands:
        own, active, row = as_operand(operand)
        owns.append(own)
        columns.append(active)
        rows.append(row)
    own, active, places, constants = labels.trace(steps, owns, columns)
    if not active:
        return own
    entries = picked(np.concatenate(rows), places, constants)
    return entries[()] if own is None else rebuilt(own, active, entries)


def picked(row, places, others):
    return np.where(places >= 0, row[places], np.asarray(others, row.dtype))


def elementwise(function, operands, options):
    """`options` say how to align the operands, as those of `DataFrame.add` do.

    A missing value is left out, so that it makes no NaNs of the derivatives of the others.
    """
    own, active, places, back = labels.align(function, [plain(x) for x in operands], options)
    if not active:
        return own
    arrays = [np.ravel(numbers(operands[i]))[places[i]] for i in range(len(operands))]
    return rebuilt(own, active, picked(function(*arrays), back, np.nan))


def labelled(own, formula):
    """What pandas has computed, with the derivative of `formula`."""
    active = labels.floating_columns(own)
    if active is None:
        return moved_to(own, formula)
    return rebuilt(own, active, moved_to(labels.entries_of(own, active), formula))


def by_columns(table, own, formula, *operands):
    """Likewise, where `formula` makes each of the result's columns from that of `table`."""
    places, active = labels.shared_columns(table.own, table.active, own)
    if not active:
        return own
    entries = formula(table.entries[..., places], *operands)
    return rebuilt(own, active, moved_to(labels.entries_of(own, active), entries))
