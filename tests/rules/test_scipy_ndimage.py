"""The interpolation that stands for SciPy's gives SciPy's values, however far outside the image."""

import numpy as np
import pytest
from scipy import ndimage

from srcdiff.composites.scipy_ndimage.interpolation import MODES, map_coordinates


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(6, 7), (1, 3), (2,), (3, 2, 4)])
def test_map_coordinates_agrees_with_scipy(shape, mode):
    rng = np.random.default_rng(0)
    image, size = rng.normal(size=shape), (len(shape), 100)
    ties = rng.integers(-16, 16, size) / 2
    points = np.hstack([rng.uniform(-25, 30, size), rng.uniform(-1, 7, size), ties])
    for order in range(6):
        for prefilter in (True, False):
            options = {"order": order, "mode": mode, "cval": 0.3, "prefilter": prefilter}
            want = ndimage.map_coordinates(image, points, **options)
            np.testing.assert_allclose(map_coordinates(image, points, **options), want, atol=1e-11)
