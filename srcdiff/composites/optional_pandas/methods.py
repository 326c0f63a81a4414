"""The methods and operators of a series or a frame that needs a derivative."""

import operator

import numpy as np
import pandas as pd

from srcdiff.composites.optional_pandas import reductions, tables
from srcdiff.composites.optional_pandas.tables import Frame, Series, Table, moved, numbers, plain
from srcdiff.ops.models import is_active
from srcdiff.rules.registry import no_rule_for
from srcdiff.runtime.numerics import labels

#: Methods whose results have no derivative, and attributes likewise.
CONSTANT = """
    __eq__ __ne__ __lt__ __le__ __gt__ __ge__ __len__ __contains__ __bool__ eq ne lt le gt ge
    all any argmax argmin argsort between count duplicated equals idxmax idxmin isin isna isnull
    keys notna notnull nunique rank to_string
"""
ATTRIBUTES = "axes columns dtype dtypes empty hasnans index ndim shape size"
#: Methods that only move entries about.
MOVING = """
    asfreq bfill drop droplevel dropna ffill filter get head melt pivot reindex reindex_like
    rename rename_axis repeat reset_index set_axis set_index sort_index sort_values squeeze stack
    tail take to_frame transpose truncate tz_convert tz_localize unstack xs
"""
#: NumPy's functions that call the method of the same name.
DELEGATED = (np.sum, np.mean, np.prod, np.min, np.max, np.amin, np.amax, np.cumsum, np.cumprod)


def method(*names, owner=Table):
    def add(function):
        for name in names or (function.__name__,):
            setattr(owner, name, function)
        return function

    return add


def own_result(table, name, args, kwargs):
    return labels.follow(table.original(), [(name, [plain(arg) for arg in args], kwargs)])


def add_constant(name):
    @method(name)
    def constant(self, *args, **kwargs):
        return own_result(self, name, args, kwargs)


def add_attribute(name):
    def get(self):
        return getattr(self.own, name)

    def set_(self, value):
        tables.require_constant([numbers(value)])
        self.own = self.own.copy()
        setattr(self.own, name, value)

    method(name)(property(get, set_))


def add_moving(name):
    @method(name)
    def move(self, *args, **kwargs):
        tables.require_constant([*args, *[kwargs[key] for key in kwargs if key != "fill_value"]])
        if "fill_value" in kwargs:
            return moved([(name, args, kwargs | {"fill_value": ...})], [self, kwargs["fill_value"]])
        return moved([(name, args, kwargs)], [self])


def add_arithmetic(function, *names):
    stem = function.__name__

    @method(f"__{stem}__")
    def direct(self, other):
        return tables.elementwise(function, [self, other], {})

    @method(f"__r{stem}__")
    def reflected(self, other):
        return tables.elementwise(function, [other, self], {})

    def swapped(right, left):
        return function(left, right)

    swapped.__name__ = f"r{stem}"

    @method(f"__i{stem}__")
    def in_place(self, other):
        require_unshared(self)
        return become(self, tables.elementwise(function, [self, other], {}).reindex_like(self.own))

    for name, applied in (*((x, function) for x in (stem, *names)), (f"r{stem}", swapped)):
        add_flexible(name, applied)


def add_flexible(name, function):
    @method(name)
    def flexible(self, other, fill_value=None, **options):
        left = self
        if fill_value is not None:
            if not isinstance(other, tables.ANY_TABLE) or self.ndim != other.ndim:
                no_rule_for(pd.DataFrame, "a `fill_value` beside something of another kind")
            is_either = self.notna().add(other.notna(), fill_value=0) > 0
            left = self.reindex_like(is_either).fillna(fill_value).where(is_either)
            other = other.reindex_like(is_either).fillna(fill_value)
        return tables.elementwise(function, [left, other], options)


def add_unary(function, *names):
    @method(*names)
    def unary(self):
        return tables.elementwise(function, [self], {})


def add_reduction(name, reduce):
    @method(name)
    def reduction(self, axis=0, **kwargs):
        own = own_result(self, name, (), kwargs | {"axis": axis})
        cells = self.numbers()
        cells = np.ravel(cells) if np.ndim(own) == 0 else cells
        cells = cells.T if axis in (1, "columns") else cells
        return tables.labelled(own, reduce(cells, ~np.isnan(cells), kwargs.get("ddof", 1)))


def add_scan(name, scan):
    @method(name)
    def cumulative(self, axis=0, **kwargs):
        own = own_result(self, name, (), kwargs | {"axis": axis})
        if axis in (1, "columns"):
            return tables.labelled(own, scan(self.numbers().T).T)
        return tables.by_columns(self, own, scan)


for _name in CONSTANT.split():
    add_constant(_name)
for _name in ATTRIBUTES.split():
    add_attribute(_name)
for _name in MOVING.split():
    add_moving(_name)
for _name, _others in {"sub": ["subtract"], "mul": ["multiply"], "truediv": ["div"]}.items():
    add_arithmetic(getattr(operator, _name), *_others)
for _function in (operator.add, operator.pow, operator.mod, operator.floordiv):
    add_arithmetic(_function)
add_unary(operator.neg, "__neg__")
add_unary(operator.pos, "__pos__")
add_unary(np.abs, "__abs__", "abs")
for _name in reductions.REDUCTIONS:
    add_reduction(_name, reductions.REDUCTIONS[_name])
for _name in reductions.SCANS:
    add_scan(_name, reductions.SCANS[_name])
method("name", owner=Series)(
    property(lambda self: self.own.name, lambda self, name: become(self, self.rename(name)))
)


@method()
def numpy_call(self, function, /, *args, **kwargs):
    if isinstance(function, np.ufunc) and function is not np.matmul:
        if kwargs or function.nout > 1:
            no_rule_for(function, "a pandas table, with keywords or two results")
        return tables.elementwise(function, args, {})
    if function is np.matmul:
        return args[0] @ args[1]
    if isinstance(args[0], Table):
        axis = args[1] if len(args) > 1 else kwargs.get("axis")
        if function in DELEGATED:
            whole = 0 if function in (np.sum, np.prod, np.cumsum, np.cumprod) else None
            whole = whole if labels.MAKES_VIEWS or "cum" in function.__name__ else None
            name = function.__name__.replace("am", "m")
            return getattr(args[0], name)(whole if axis is None else axis)
        if function is np.std or function is np.var:
            reduce = args[0].std if function is np.std else args[0].var
            whole = 0 if labels.MAKES_VIEWS else None
            return reduce(whole if axis is None else axis, ddof=kwargs.get("ddof", 0))
        if function is np.clip:
            return args[0].clip(*args[1:], kwargs.get("a_min"), kwargs.get("a_max"))
        if function in (np.round, np.around, np.transpose, np.squeeze, np.take, np.repeat):
            return getattr(args[0], function.__name__.replace("ar", "r"))(*args[1:], **kwargs)
    named = {name: as_arrays(kwargs[name]) for name in kwargs}
    return function(*[as_arrays(arg) for arg in args], **named)


def as_arrays(value):
    if isinstance(value, (list, tuple)):
        items = [numbers(item) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    return numbers(value)


@method()
def __array_ufunc__(self, ufunc, how, *args, **kwargs):
    return numpy_call(self, ufunc if how == "__call__" else getattr(ufunc, how), *args, **kwargs)


# Selecting and storing.


class Indexer:
    def __init__(self, table, name):
        self.table, self.name = table, name

    def __getitem__(self, key):
        steps = [(self.name, None, None), ("__getitem__", (key,), {})]
        return selected(self.table, key, moved(steps, [self.table]))

    def __setitem__(self, key, value):
        require_unshared(self.table)
        steps = [(self.name, None, None), ("__setitem__", (key, ...), {})]
        become(self.table, moved(steps, [self.table, value]))


def add_indexer(name):
    method(name)(property(lambda self: Indexer(self, name)))


for _name in ("loc", "iloc", "at", "iat"):
    add_indexer(_name)


def selected(table, key, part):
    """A mask or an array of rows gives a copy."""
    rows = key[0] if isinstance(key, tuple) and key else key
    return part if isinstance(rows, (np.ndarray, Series, pd.Series)) else lent(table, part)


def lent(table, part):
    if labels.MAKES_VIEWS and isinstance(part, Table):
        table.may_share = part.may_share = True
    return part


def require_unshared(table):
    if table.may_share:
        no_rule_for(pd.DataFrame, "a write to a table that may have a view (write to a `.copy()`)")


def become(table, new):
    new = new if isinstance(new, Table) else tables.stand_in(new)
    table.own, table.active, table.entries = new.own, new.active, new.entries
    return table


@method()
def __getitem__(self, key):
    place = labels.place_of(self.own, self.active, key)
    if place == -2:
        return selected(self, key, moved([("__getitem__", (key,), {})], [self]))
    column = self.own[key]
    return (
        column if place == -1 else lent(self, Series(column, (0,), self.entries[:, place].copy()))
    )


@method()
def __setitem__(self, key, value):
    if self.ndim == 1 or not isinstance(key, (str, list)):
        require_unshared(self)
    become(self, moved([("__setitem__", (key, ...), {})], [self, value]))


@method()
def __delitem__(self, key):
    become(self, moved([("__delitem__", (key,), {})], [self]))


@method()
def __iter__(self):
    return iter(self.numbers() if self.ndim == 1 else self.own)


@method("copy", "__copy__")
def copy(self, deep=True):
    made = self.holding(self.entries.copy())
    return made if deep else lent(self, made)


@method(owner=Frame)
def assign(self, **columns):
    made = self.copy()
    for name in columns:
        made[name] = columns[name](made) if callable(columns[name]) else columns[name]
    return made


@method()
def shift(self, periods=1, freq=None, axis=0, fill_value=np.nan):
    if freq is not None or fill_value != fill_value:
        return moved([("shift", (periods, freq, axis), {})], [self])
    return moved([("shift", (periods, freq, axis, ...), {})], [self, fill_value])


@method()
def where(self, cond, other=np.nan, **kwargs):
    cond = cond(self) if callable(cond) else cond
    return moved(
        [("where", (cond, ...), kwargs)], [self, other(self) if callable(other) else other]
    )


@method()
def mask(self, cond, other=np.nan, **kwargs):
    cond = cond(self) if callable(cond) else cond
    return moved([("mask", (cond, ...), kwargs)], [self, other(self) if callable(other) else other])


@method()
def fillna(self, value, **kwargs):
    if isinstance(value, dict) and is_active(value):
        no_rule_for(pd.DataFrame.fillna, "a dict of values")
    return moved([("fillna", (...,), kwargs)], [self, value])


@method(owner=Frame)
def merge(self, right, *args, **kwargs):
    return moved([("merge", (..., *args), kwargs)], [self, right])


@method(owner=Frame)
def join(self, other, *args, **kwargs):
    if isinstance(other, (list, tuple)):
        no_rule_for(pd.DataFrame.join, "a list of tables")
    return moved([("join", (..., *args), kwargs)], [self, other])


method("T")(property(lambda self: self.transpose()))


# Computing.


@method()
def diff(self, periods=1, axis=0):
    return self - self.shift(periods, None, axis)


@method()
def pct_change(self, periods=1):
    filled = self.ffill() if labels.MAKES_VIEWS else self
    return filled / filled.shift(periods) - 1


@method()
def clip(self, lower=None, upper=None, *_):
    for bound in (lower, upper):
        if bound is not None and np.any(np.isnan(numbers(bound))):
            no_rule_for(pd.DataFrame.clip, "a missing bound")
    above = self if lower is None else tables.elementwise(np.maximum, [self, lower], {})
    return above if upper is None else tables.elementwise(np.minimum, [above, upper], {})


@method("round")
def rounded(self, decimals=0):
    return own_result(self, "round", (decimals,), {})


@method("dot", "__matmul__")
def dot(self, other):
    own = own_result(self, "dot", (other,), {})
    if isinstance(other, tables.ANY_TABLE):
        other = other.reindex(self.axes[-1])
    return tables.labelled(own, self.numbers() @ np.asarray(numbers(other)))


@method()
def __rmatmul__(self, other):
    own = own_result(self, "__rmatmul__", (other,), {})
    return tables.labelled(own, np.asarray(other) @ self.numbers())


@method()
def astype(self, dtype):
    own = own_result(self, "astype", (dtype,), {})
    return self.copy() if own.equals(self.original()) else no_rule_for(pd.DataFrame, "this cast")


@method()
def to_numpy(self, dtype=None, copy=False):
    if self.numbers().shape != self.shape:
        no_rule_for(pd.DataFrame, "an array of numbers and other objects")
    return self.__array__(dtype, copy)


method("values")(property(to_numpy))


@method("tolist", "to_list", owner=Series)
def tolist(self):
    return self.numbers().tolist()


@method(owner=Series)
def item(self):
    return self.numbers().item()


@method(owner=Series)
def to_dict(self):
    return dict(zip(self.index, self.numbers(), strict=True))


@method()
def items(self):
    if self.ndim == 1:
        return list(zip(self.index, self.numbers(), strict=True))
    return [(name, self[name]) for name in self.columns]


@method("apply", "map", owner=Series)
def apply(self, function):
    if isinstance(function, np.ufunc):
        return tables.elementwise(function, [self], {})
    if isinstance(function, (dict, Series, pd.Series)):
        found = pd.Series(function).reindex(self.original().to_numpy())
        return found.set_axis(self.index).rename(self.name)
    entries = [function(entry) for entry in (self.numbers() if self.active else self.own)]
    return pd.Series(np.array(entries), self.index, name=self.name)


@method(owner=Frame)
def iterrows(self):
    return [(label, self.iloc[row]) for row, label in enumerate(self.index)]


@method("apply", owner=Frame)
def apply_along(self, function, axis=0):
    by_rows = axis in (1, "columns")
    found = [function(part) for _, part in (self.iterrows() if by_rows else self.items())]
    return one_for_each(found, self.index if by_rows else self.columns, None)


def one_for_each(results, index, name):
    if len(results) != len(index) or any([np.ndim(each) for each in results]):  # noqa: C419
        no_rule_for(pd.DataFrame.apply, "a function that does not give one number for each part")
    return pd.Series(np.array(results), index, name=name)


@method()
def pipe(self, function, *args, **kwargs):
    return function(self, *args, **kwargs)
