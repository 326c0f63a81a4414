"""`srcdiff.nn`."""

import numpy as np

from srcdiff import nn
from srcdiff.runtime.numerics.networks import log_softmax, overlap_add, windows
from support.matrices import normal
from support.samples import sample

IMAGES = (2, 5, 4, 2)
SAME = {"strides": (2, 1), "padding": "same"}

sample(nn.relu, normal((2, 3)))
sample(nn.div_no_nan, normal((2, 3), (3,)), wrt=(0, 1))
sample(
    nn.div_no_nan, normal((3,), (3,)), wrt=(0, 1), call=lambda x, y: nn.div_no_nan(x, y * (y > 0))
)
sample(nn.softmax_cross_entropy, normal((2, 3), (2, 3)), wrt=(0, 1))
sample(nn.softmax_cross_entropy, normal((3,), (3,)), wrt=(0, 1))
sample(nn.sparse_softmax_cross_entropy, lambda r: (r.normal(size=(2, 3)), np.array([2, 0])))
sample(nn.sparse_softmax_cross_entropy, lambda r: (r.normal(size=3), 1))
sample(log_softmax, normal((2, 3)))
sample(nn.conv2d, normal(IMAGES, (3, 2, 2, 3)), wrt=(0, 1), complex=True)
sample(nn.conv2d, normal(IMAGES, (2, 3, 2, 1)), wrt=(0, 1), keywords=SAME)
for pool in (nn.avg_pool, nn.max_pool):
    sample(pool, normal(IMAGES), keywords={"size": 2})
    sample(pool, normal(IMAGES), keywords={"size": (3, 2), **SAME})
sample(windows, normal(IMAGES), keywords={"size": 2, **SAME})
sample(overlap_add, normal((2, 3, 4, 2, 2, 2)), keywords={"shape": IMAGES, "size": 2, **SAME})
