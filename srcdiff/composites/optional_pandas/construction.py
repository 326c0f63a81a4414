"""pandas' functions that make tables."""

from typing import Any

import numpy as np
import pandas as pd

from srcdiff.composites.optional_pandas import tables
from srcdiff.composites.optional_pandas.tables import Table, moved, plain
from srcdiff.errors import ArgumentError
from srcdiff.ops.models import Model, model
from srcdiff.ops.samples import NoSample
from srcdiff.rules.registry import composite, no_rule_for
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.numerics import labels


def around(cls, data, dtype, copy, options):
    tables.require_constant(list(options.values()))
    entries = np.asarray(data, dtype)
    own = labels.applied(cls, [stop_gradient(entries)], options)
    active = labels.floating_columns(own)
    if not active:
        return tables.stand_in(own)
    is_shared = copy is False or (copy is None and labels.MAKES_VIEWS)
    if entries.ndim == 0:
        return tables.rebuilt(own, active, entries * np.ones(own.shape, entries.dtype))
    entries = np.reshape(entries, own.shape)
    made = tables.rebuilt(own, active, entries if is_shared else entries.copy())
    made.may_share = is_shared and isinstance(data, np.ndarray)
    return made


@composite(pd.Series)
def series(data=None, index=None, dtype=None, name=None, copy=None):
    if isinstance(data, dict):
        data = series(list(data.values()), list(data), dtype)
    if isinstance(data, tables.ANY_SERIES):
        data = data.copy() if index is None else data.reindex(index)
        data = data if dtype is None else data.astype(dtype)
        return data if name is None else data.rename(name)
    return around(pd.Series, data, dtype, copy, {"index": index, "name": name})


@composite(pd.DataFrame)
def frame(data=None, index=None, columns=None, dtype=None, copy=None):
    if isinstance(data, dict):
        tables.require_constant([index])
        step = "DataFrame", list(data), {"index": index, "columns": columns}
        made = moved([step], list(data.values()))
    elif isinstance(data, tables.ANY_TABLE):
        made = data.to_frame() if data.ndim == 1 else data.copy()
        made = made.reindex(index=index, columns=columns)
    elif data is None:
        made = labels.applied(pd.DataFrame, [], {"index": index, "columns": columns})
    elif isinstance(data, list) and data and isinstance(data[0], (dict, Table)):
        no_rule_for(pd.DataFrame, "a list of records (pass a dict of columns)")
    else:
        return around(pd.DataFrame, data, dtype, copy, {"index": index, "columns": columns})
    made = made if dtype is None else made.astype(dtype)
    return made if isinstance(made, Table) else tables.stand_in(made)


@composite(pd.concat)
def concat(objs, **kwargs):
    if isinstance(objs, dict):
        return moved([("concat", (), {"keys": list(objs)} | kwargs)], list(objs.values()))
    return moved([("concat", (), kwargs)], list(objs))


@composite(pd.merge)
def merge(left, right, *args, **kwargs):
    return moved([("merge", (..., *args), kwargs)], [left, right])


@composite(pd.isna)
def is_missing(obj):
    return labels.applied(pd.isna, [plain(obj)], {})


@composite(pd.notna)
def is_present(obj):
    return labels.applied(pd.notna, [plain(obj)], {})


def no_example(cls, traits, length):
    """What a table gives depends on its labels, so its results have no types."""
    raise NoSample


def differentiated_columns(table):
    """As in an array, whole numbers count in a series. In a frame they are more often keys."""
    return labels.columns_of_kind(table, "fiu" if table.ndim == 1 else "f")


def as_argument(table, given):
    active = differentiated_columns(table)
    if not active:
        raise ArgumentError("A table in `wrt` has no floats.", "Convert it with `.astype(float)`.")
    like = labels.entries_of(table, active)
    if isinstance(given, labels.TABLES):
        given = labels.entries_of(given if given is table else given.reindex_like(table), active)
    entries = np.array(given, like.dtype if like.dtype.kind == "f" else float)
    return tables.rebuilt(table.copy(), active, entries)


def as_gradient(table, gradient):
    empty = type(table)(np.full(table.shape, None), *table.axes)
    empty = empty.rename(table.name) if table.ndim == 1 else empty
    return labels.with_entries(empty, differentiated_columns(table), gradient.entries)


def no_traits(table):
    return ()


def refilled(table, entries):
    return labels.with_entries(table, differentiated_columns(table), entries)


for _cls in labels.TABLES:
    _options: dict[str, Any] = {
        "is_typed": False,
        "as_argument": as_argument,
        "as_gradient": as_gradient,
        "refilled": refilled,
    }
    model(Model(_cls, no_traits, no_example, tables.stand_in, **_options), _cls)
