"""`scipy.ndimage`, and the borders that it shares with `scipy.signal`."""

import numpy as np
from scipy import ndimage

from srcdiff.runtime.numerics import borders, splines
from support.samples import sample, uniform

IMAGE = uniform(-1, 1, (4, 5))


def with_weights(shape):
    return lambda r: (r.normal(size=(4, 5)), r.normal(size=shape))


sample(borders.bordered, IMAGE, keywords={"widths": ((5, 1), (0, 2)), "mode": "mirror"})
sample(borders.folded, IMAGE, keywords={"widths": ((1, 1), (0, 2)), "mode": "nearest"})

for function, shape, keywords in (
    (ndimage.correlate1d, 4, {"axis": 0, "origin": 1}),
    (ndimage.correlate1d, 9, {"mode": "mirror"}),
    (ndimage.convolve1d, 4, {"mode": "constant", "cval": 0.5, "origin": -1}),
    (ndimage.correlate, (2, 3), {"mode": "wrap", "origin": (-1, 1)}),
    (ndimage.convolve, (2, 3), {"mode": "nearest"}),
):
    sample(function, with_weights(shape), wrt=(0, 1), keywords=keywords)

for function, keywords in (
    (ndimage.gaussian_filter1d, {"order": 1, "axis": 0}),
    (ndimage.gaussian_filter, {"order": (0, 2), "mode": ("wrap", "nearest"), "truncate": 3.0}),
    (ndimage.gaussian_laplace, {}),
    (ndimage.gaussian_gradient_magnitude, {}),
):
    sample(function, lambda r: (r.normal(size=(4, 5)), 0.7), wrt=(0, 1), keywords=keywords)
for function, keywords in (
    (ndimage.gaussian_filter, {"sigma": (0, 1.0)}),
    (ndimage.uniform_filter1d, {"size": 4}),
    (ndimage.uniform_filter, {"size": (2, 3), "mode": "constant"}),
    (ndimage.sobel, {"axis": 0}),
    (ndimage.prewitt, {}),
    (ndimage.laplace, {"mode": "wrap"}),
    (ndimage.spline_filter, {"mode": "reflect"}),
    (ndimage.zoom, {"zoom": 1.6, "order": 1}),
):
    sample(function, IMAGE, keywords=keywords)
for mode in ("mirror", "reflect"):
    sample(ndimage.spline_filter1d, uniform(-1, 1, 70), keywords={"mode": mode, "order": 5})
sample(splines.spline_filter_transposed, IMAGE, keywords={"order": 3, "axis": 0, "mode": "mirror"})


def with_points(r):
    return r.normal(size=(4, 5)), r.uniform(-1, 5, (2, 3, 2))


sample(ndimage.map_coordinates, with_points, wrt=(0, 1))
sample(ndimage.map_coordinates, with_points, wrt=(0, 1), keywords={"order": 1, "mode": "nearest"})
sample(ndimage.shift, with_weights(2), wrt=(0, 1), keywords={"order": 2, "mode": "grid-wrap"})
sample(
    ndimage.affine_transform,
    lambda r: (r.normal(size=(4, 5)), np.eye(2, 3) + r.uniform(-0.2, 0.2, (2, 3))),
    wrt=(0, 1),
    keywords={"order": 1},
)
sample(ndimage.rotate, lambda r: (r.normal(size=(4, 5)), 20.0), wrt=(0, 1), keywords={"order": 1})
