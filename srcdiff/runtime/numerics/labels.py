"""The work on labels, which pandas itself does for the stand-ins of its tables.

To learn where an operation moves each entry, it is run on a copy in which the entries that need a
derivative are complex: the real part is the value, and the imaginary part says which entry it is.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from srcdiff.errors import UnsupportedError, running_location

#: The positions of the columns that need a derivative. A series has one column.
Columns = tuple[int, ...]
#: The name of an attribute and, if it is then called, the arguments.
Step = tuple[str, Any, Any]
TABLES = (pd.Series, pd.DataFrame)
#: Before pandas 3, a selection may be a view, which shows later writes.
MAKES_VIEWS = int(pd.__version__.partition(".")[0]) < 3
#: These compare entries, in which the marks could get in the way.
COMPARING = frozenset({"merge", "join", "pivot", "melt", "set_index"})


def refusal(cause: str, advice: str) -> UnsupportedError:
    return UnsupportedError(cause, advice, running_location()).final()


def follow(table: Any, steps: Sequence[Step]) -> Any:
    for name, args, kwargs in steps:
        table = getattr(table, name) if args is None else getattr(table, name)(*args, **kwargs)
    return table


def applied(function: Any, operands: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    return function(*operands, **kwargs)


def with_entries(table: Any, columns: Columns, entries: Any) -> Any:
    """A new table, with these entries in these columns."""
    if table.ndim == 1:
        return pd.Series(entries, table.index, name=table.name, copy=True) if columns else table
    if len(columns) == table.shape[1]:
        return pd.DataFrame(entries, table.index, table.columns, copy=True)
    table = table.copy()
    for place, column in enumerate(columns):
        table.isetitem(column, entries[:, place].copy())
    return table


def columns_of_kind(table: Any, kinds: str) -> Columns:
    dtypes = [table.dtype] if table.ndim == 1 else table.dtypes
    is_plain = (isinstance(dtype, np.dtype) and dtype.kind in kinds for dtype in dtypes)
    return tuple(position for position, is_chosen in enumerate(is_plain) if is_chosen)


def entries_of(table: Any, columns: Columns) -> Any:
    chosen = table if table.ndim == 1 else table.iloc[:, list(columns)]
    return np.array(chosen) if columns else np.zeros((len(table), 0))


def numbers_of(table: Any) -> Any:
    """All the numbers in a table, as one array."""
    if not isinstance(table, TABLES):
        return table
    table = table if table.ndim == 1 else table.select_dtypes(["number", "bool"])
    found = np.array(table)
    return found if found.dtype != object else table.to_numpy(float, na_value=np.nan)


def column_order(table: Any, columns: Columns) -> Any:
    """Picks the numbers of a frame from its entries, put in front of those numbers."""
    numbered = table.set_axis(range(table.shape[1]), axis=1)
    numeric = numbered.select_dtypes(["number", "bool"]).columns
    order = [columns.index(c) if c in columns else len(columns) + i for i, c in enumerate(numeric)]
    return np.array(order, int)


def floating_columns(result: Any) -> Columns | None:
    """Those of a result that can have a derivative. None if it is not a table."""
    if not isinstance(result, TABLES):
        return None
    if len(columns_of_kind(result, "fbiu")) < (1 if result.ndim == 1 else result.shape[1]):
        cause = "This gives a table of objects, complex numbers or one of pandas' own dtypes."
        raise refusal(cause, "Compute with columns of floats, as `.astype(float)` gives.")
    return columns_of_kind(result, "f")


def marked(operand: Any, columns: Columns, start: int, widens: bool) -> tuple[Any, int]:
    """An operand with its marks, and the number of the next mark."""
    is_table = isinstance(operand, TABLES)
    if is_table and columns_of_kind(operand, "c"):
        raise refusal("This table has complex columns.", "Keep those in an array.")
    if widens:
        # A column of floats could not take a marked entry.
        floating = columns_of_kind(operand, "f")
        operand = with_entries(operand, floating, entries_of(operand, floating) + 0j)
    if not columns:
        return operand, start
    entries = np.array(entries_of(operand, columns) if is_table else operand, complex)
    entries.imag = np.arange(start, start + entries.size).reshape(entries.shape)
    return with_entries(operand, columns, entries) if is_table else entries[
        ()
    ], start + entries.size


def trace(
    steps: Sequence[Step], operands: Sequence[Any], columns: Sequence[Columns]
) -> tuple[Any, Columns, Any, Any]:
    """Take `steps` from the first operand. Among their arguments, `...` is the second operand.

    This gives the result, its columns that came from marked entries, and for each of their entries
    its place among all the marked ones, or -1, and its value.
    """
    name, start, tables = steps[-1][0], 1, list[Any]()
    for operand, active in zip(operands, columns, strict=True):
        table, start = marked(operand, active, start, name == "__setitem__" and not tables)
        tables.append(table)
    result = run(steps, tables)
    if not isinstance(result, TABLES):
        if np.iscomplexobj(result):
            return None, (0,), int(np.nan_to_num(result.imag)) - 1, result.real
        return result, (), None, None
    if result.ndim == 1 and result.dtype == object and any(map(np.iscomplexobj, result)):
        cause = "This row mixes text or objects with values that need a derivative."
        raise refusal(cause, "Select the columns first, and then the row.")
    found = columns_of_kind(result, "c")
    entries = entries_of(result, found)
    result = with_entries(result, found, entries.real)
    if name in COMPARING and not result.equals(run(steps, operands)):
        raise refusal(f"`{name}` matches rows by values that need a derivative.", "Use other keys.")
    places = np.nan_to_num(entries.imag).astype(int) - 1
    kept = np.atleast_1d(np.any(places >= 0, axis=0))
    if result.ndim == 2:
        places, entries = places[:, kept], entries[:, kept]
    active = tuple(column for column, is_kept in zip(found, kept, strict=False) if is_kept)
    return result, active, places, entries.real.copy()


def run(steps: Sequence[Step], tables: Sequence[Any]) -> Any:
    name, args, kwargs = steps[-1]
    if name == "concat":
        return pd.concat(tables, **kwargs)
    if name == "DataFrame":
        return pd.DataFrame(dict(zip(args, tables, strict=True)), **kwargs)
    if name in ("ffill", "bfill"):
        return filled(tables[0], steps)
    if args is not None:
        keys = args[0] if args and type(args[0]) is tuple else args[:1]
        if kwargs.get("inplace") or ("item" in name and any(map(callable, keys))):
            cause = "`inplace`, and a function as a subscript, have no rule for this table."
            raise refusal(cause, "Assign the result, or work out the subscript first.")
        if tables[1:]:
            args = tuple(tables[1] if arg is ... else arg for arg in args)
            kwargs = {key: tables[1] if arg is ... else arg for key, arg in kwargs.items()}
        if name == "sort_values" and kwargs.get("key") is None:
            kwargs = kwargs | {"key": real_part}
    target = tables[0].copy() if name in ("__setitem__", "__delitem__") else tables[0]
    result = follow(target, (*steps[:-1], (name, args, kwargs)))
    return result if target is tables[0] else target


def filled(table: Any, steps: Sequence[Step]) -> Any:
    """pandas cannot fill complex columns, so the values and the marks are filled apart."""
    if not steps[-1][2].keys() <= {"limit", "limit_area"}:
        raise refusal("These options of a fill have no rule.", "Fill along the index.")
    columns = columns_of_kind(table, "c")
    entries = entries_of(table, columns)
    parts = entries.real, np.where(np.isnan(entries.real), np.nan, entries.imag)
    values, marks = (follow(with_entries(table, columns, part), steps) for part in parts)
    entries.real, entries.imag = entries_of(values, columns), entries_of(marks, columns)
    return with_entries(values, columns, entries)


def real_part(column: Any) -> Any:
    return pd.Series(np.real(column), column.index) if column.dtype.kind == "c" else column


def place_of(frame: Any, columns: Columns, key: Any) -> int:
    """Which of `columns` a key names, -1 for another column, and -2 if it is not one name."""
    position = frame.columns.get_loc(key) if type(key) is str and frame.ndim == 2 else None
    if not isinstance(position, int):
        return -2
    return columns.index(position) if position in columns else -1


def has_label(table: Any, name: str) -> bool:
    return name in (table.index if table.ndim == 1 else table.columns)


def align(function: Any, operands: Sequence[Any], options: dict[str, Any]) -> tuple[Any, ...]:
    """An elementwise result, its floating columns, and the ways to its entries that are not NaN.

    Those are an index into each flattened operand, and for each entry its place among them, or -1.
    """
    if options:
        result = getattr(operands[0], function.__name__)(operands[1], **options)
    else:
        result = function(*operands)
    if not (columns := floating_columns(result)):
        return result, columns, None, None
    present, indices = ~np.isnan(np.array(result, float)), list[Any]()
    for position, operand in enumerate(operands):
        places, shape = alignment(operands, position, options), np.shape(operand)
        if places is None and (not shape or (shape == result.shape and present.all())):
            indices.append(slice(None) if shape else 0)
            continue
        places = np.arange(np.size(operand)).reshape(shape) if places is None else places
        indices.append(np.broadcast_to(places, result.shape)[present])
        if np.any(indices[-1] < 0):
            raise refusal("A label that one operand lacks gives a number.", "Align them first.")
    back = np.where(present, np.cumsum(present).reshape(present.shape) - 1, -1)
    columns = tuple(range(result.shape[1] if result.ndim == 2 else 1))
    return result, columns if present.any() else (), indices, back


def alignment(operands: Sequence[Any], chosen: int, options: dict[str, Any]) -> Any:
    """For each entry of an arithmetic result, its place in one operand, or -1.

    None if NumPy's broadcasting puts them there too.
    """
    own, tables = operands[chosen], [each for each in operands if isinstance(each, TABLES)]
    if not isinstance(own, TABLES):
        is_column = options.get("axis") in (0, "index") and np.ndim(own) == 1 < tables[0].ndim
        return np.arange(len(own))[:, None] if is_column else None
    if all(
        each.ndim == own.ndim and all(map(pd.Index.equals, each.axes, own.axes)) for each in tables
    ):
        return None

    def numbered(position: int) -> Any:
        table = operands[position]
        places = np.arange(1.0, table.size + 1).reshape(table.shape) * (position == chosen)
        return type(table)(places, *table.axes)

    total, *others = (numbered(i) for i, each in enumerate(operands) if isinstance(each, TABLES))
    for other in others:
        total = total.add(other, **options) if options else total + other
    return np.nan_to_num(np.array(total)).astype(int) - 1


def shared_columns(source: Any, columns: Columns, result: Any) -> tuple[Any, Columns]:
    """The places in `columns` of those that `result` has too, and where it has them."""
    if source.ndim == 1:
        return slice(None), columns
    names = list(source.columns[list(columns)])
    if not source.columns.is_unique:
        raise refusal("This frame has two columns of one name.", "Rename one.")
    found = [(names.index(name), i) for i, name in enumerate(result.columns) if name in names]
    return np.array([place for place, _ in found], int), tuple(i for _, i in found)


def group_codes(groups: Any) -> tuple[Any, int]:
    """For each row, the row of its group in a reduction, or -1. Also how many groups there are."""
    numbers, sizes = np.nan_to_num(np.array(groups.ngroup(), float), nan=-1), groups.size()
    # A category that no row has gets a row of the result, but no number.
    rows = np.flatnonzero(np.array(sizes["size"] if sizes.ndim == 2 else sizes))
    ranks = np.searchsorted(np.unique(numbers[numbers >= 0]), numbers)
    return np.where(numbers >= 0, np.append(rows, -1)[ranks], -1), len(sizes)


def group_members(codes: Any, count: int) -> tuple[Any, Any]:
    """A row for each group, of its members and then -1, and each member's place in its row."""
    rank = np.where(codes >= 0, pd.Series(codes).groupby(codes).cumcount(), 0)
    members, kept = np.full((count, rank.max(initial=0) + 1), -1), codes >= 0
    members[codes[kept], rank[kept]] = np.flatnonzero(kept)
    return members, rank


def shifted_rows(codes: Any, periods: int) -> Any:
    rows = pd.Series(np.arange(len(codes))).groupby(codes).shift(periods, fill_value=-1)
    return np.where(codes >= 0, rows, -1)


def window_bounds(table: Any, step: Step) -> tuple[Any, Any]:
    """The first row of each window, and the row after its last."""
    name, args, kwargs = step
    if args[1:] or not kwargs.keys() <= {"window", "min_periods", "center", "closed"}:
        raise refusal("These options of a window have no rule.", "Use a plain window.")
    rows = pd.Series(np.arange(len(table), dtype=float), table.index)
    windows = getattr(rows, name)(*args * (name == "rolling"), **kwargs | {"min_periods": 1})
    first, last = np.nan_to_num(windows.min()), np.nan_to_num(windows.max(), nan=-1)
    return first.astype(int), last.astype(int) + 1


def smoothing_gains(entries: Any, options: dict[str, Any]) -> Any:
    """How far each entry pulls an exponential mean towards itself, given the gaps."""
    if options.get("times") is not None:
        raise refusal("`ewm` has no rule for `times`.", "Use rows that are evenly spaced.")
    options = options | {"min_periods": 0}
    is_present = ~np.isnan(entries)
    # The mean of a probe that flips between -1 and 1 is always far from the next entry.
    probe = np.where(is_present, (-1.0) ** np.cumsum(is_present, axis=0), np.nan)
    means = np.nan_to_num(pd.DataFrame(probe).ewm(**options).mean()).reshape(entries.shape)
    before = np.concatenate([np.zeros_like(means[:1]), means[:-1]])
    return np.nan_to_num((means - before) / (probe - before)).astype(entries.dtype)
