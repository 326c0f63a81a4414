"""pandas' reductions, over the `present` entries along the first axis.

They give only derivatives, so where there are too few entries any finite value will do.
"""

import numpy as np


def total(cells, present, ddof):
    return np.sum(np.where(present, cells, 0), axis=0)


def mean(cells, present, ddof):
    return total(cells, present, ddof) / np.maximum(np.sum(present, axis=0), 1)


def variance(cells, present, ddof):
    deviations = np.where(present, cells - mean(cells, present, ddof), 0)
    return np.sum(deviations**2, axis=0) / np.maximum(np.sum(present, axis=0) - ddof, 1)


def deviation(cells, present, ddof):
    return np.sqrt(np.where(np.sum(present, axis=0) > 1, variance(cells, present, ddof), 1))


def standard_error(cells, present, ddof):
    return deviation(cells, present, ddof) / np.sqrt(np.maximum(np.sum(present, axis=0), 1))


def product(cells, present, ddof):
    return np.prod(np.where(present, cells, 1), axis=0)


def least(cells, present, ddof):
    return np.min(np.where(present, cells, np.inf), axis=0, initial=np.inf)


def greatest(cells, present, ddof):
    return np.max(np.where(present, cells, -np.inf), axis=0, initial=-np.inf)


def median(cells, present, ddof):
    filler = np.where(np.any(present, axis=0), np.nan, 0)
    return np.nanmedian(np.where(present, cells, filler), axis=0)


def first(cells, present, ddof):
    return total(cells, present & (np.cumsum(present, axis=0) == 1), ddof)


def last(cells, present, ddof):
    return first(cells[::-1], present[::-1], ddof)


def running_total(cells):
    return np.cumsum(np.where(np.isnan(cells), 0, cells), axis=0)


def running_product(cells):
    return np.cumprod(np.where(np.isnan(cells), 1, cells), axis=0)


def running_greatest(cells):
    return np.maximum.accumulate(np.where(np.isnan(cells), -np.inf, cells), axis=0)


def running_least(cells):
    return -running_greatest(-cells)


def of_rows(entries, reduce, rows, ddof):
    """Reduce the entries of each line of `rows`, in which -1 is no row."""
    cells, is_row = entries[rows.T], rows.T >= 0
    return reduce(
        cells, ~np.isnan(cells) & (is_row if cells.ndim == 2 else is_row[..., None]), ddof
    )


REDUCTIONS = {"sum": total, "mean": mean, "var": variance, "std": deviation, "sem": standard_error}
REDUCTIONS |= {"prod": product, "min": least, "max": greatest, "median": median}
SCANS = {"cumsum": running_total, "cumprod": running_product}
SCANS |= {"cummax": running_greatest, "cummin": running_least}
