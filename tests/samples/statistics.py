"""Averages, covariances, quantiles and histograms, and the reductions that pass over NaN."""

import numpy as np

from support.samples import normal, sample, uniform

HOLES = np.array([[0, np.nan, 0, 0], [np.nan, 0, 0, np.nan], [0, 0, np.nan, 0]], np.float32)
MATRIX = normal((3, 4))


def with_holes(function, *args, **keywords):
    sample(function, MATRIX, call=lambda a: function(a + HOLES, *args, **keywords))


for function in (np.nansum, np.nanprod, np.nanmean, np.nanmax, np.nanmin, np.nanmedian):
    with_holes(function, 1)
for function in (np.nancumsum, np.nancumprod, np.nanstd):
    with_holes(function)
with_holes(np.nanmean, keepdims=True, where=np.arange(4) > 0)
with_holes(np.nanvar, axis=0, ddof=1)
with_holes(np.nanquantile, [0.2, 0.9], axis=1)
with_holes(np.nanpercentile, 30)

sample(np.median, normal(5))
sample(np.median, MATRIX, keywords={"axis": 1, "keepdims": True})
sample(np.median, normal((2, 3, 2)), keywords={"axis": (0, 2)})
sample(np.quantile, lambda r: (r.normal(size=6), 0.37), wrt=(0, 1))
sample(
    np.percentile,
    lambda r: (r.normal(size=(3, 6)), np.array([3.0, 55.0])),
    keywords={"axis": -1, "keepdims": True, "method": "median_unbiased"},
    wrt=(0, 1),
)
for method in ("lower", "midpoint", "weibull"):
    sample(np.quantile, lambda r: (r.normal(size=6), 0.37), keywords={"method": method}, wrt=(0, 1))

sample(np.average, MATRIX, keywords={"axis": 0, "returned": True})
sample(np.average, uniform(1, 2, 4, 4), call=lambda a, w: np.average(a, weights=w), wrt=(0, 1))
sample(
    np.average,
    uniform(1, 2, (3, 2, 4), (4, 3)),
    call=lambda a, w: np.average(a, (2, 0), w, True),
    wrt=(0, 1),
    complex=True,
)
sample(np.cov, normal(5))
sample(np.cov, normal((5, 2), (5, 1)), keywords={"rowvar": False}, wrt=(0, 1), complex=True)
sample(
    np.cov,
    uniform(1, 2, (2, 4), 4),
    call=lambda a, w: np.cov(a, ddof=2, fweights=[1, 3, 2, 1], aweights=w),
    wrt=(0, 1),
)
sample(np.corrcoef, normal(5, 5), wrt=(0, 1), complex=True)

sample(np.bincount, lambda r: (np.array([3, 0, 3, 1]), r.normal(size=4)), wrt=(1,))
sample(np.histogram_bin_edges, normal(6), keywords={"bins": "sturges"})
sample(np.histogram, normal(9), keywords={"bins": 3, "density": True})
sample(
    np.histogram,
    normal(9, 9, None),
    call=lambda a, w, top: np.histogram(a, 3, (-1, 1 + top * top), weights=w),
    wrt=(0, 1, 2),
)
sample(
    np.histogram,
    lambda r: (r.normal(size=9), np.array([-1.0, 0.1, 0.7])),
    keywords={"density": True},
    wrt=(0, 1),
)
sample(
    np.histogram2d,
    normal(9, 9, 9),
    call=lambda x, y, w: np.histogram2d(x, y, (2, [-1, 0, 2.0]), weights=w * w, density=True),
    wrt=(0, 1, 2),
)
sample(np.histogramdd, normal((9, 2)), keywords={"bins": 2, "density": True})
