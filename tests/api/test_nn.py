"""`srcdiff.nn`: its values, its edge points and its bad arguments."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import srcdiff
from srcdiff import nn


def test_cross_entropy_of_huge_and_masked_logits() -> None:
    logits = np.array([[1e4, -1e4, -np.inf]])
    for loss, truth in (
        (nn.softmax_cross_entropy, np.array([[0.0, 1.0, 0.0]])),
        (nn.sparse_softmax_cross_entropy, np.array([1])),
    ):
        value, pullback = srcdiff.vjp(loss)(logits, truth)
        assert_array_equal(value, [2e4])
        assert_array_equal(pullback(np.ones(1)), [[1, -1, 0]])


def test_relu_and_div_no_nan_are_flat_where_they_give_zero() -> None:
    assert srcdiff.grad(lambda x: np.sqrt(nn.relu(x)))(-1.0) == 0
    assert srcdiff.grad(nn.relu)(0.0) == 0
    assert srcdiff.grad(nn.div_no_nan, wrt=(0, 1))(3.0, 0.0) == (0, 0)


def test_conv2d_against_loops() -> None:
    rng = np.random.default_rng(0)
    x, kernel = rng.normal(size=(2, 5, 4, 2)), rng.normal(size=(2, 3, 2, 3))
    padded = np.pad(x, ((0, 0), (0, 1), (0, 1), (0, 0)))
    want = np.empty((2, 3, 2, 3))
    for i, j in np.ndindex(3, 2):
        window = padded[:, 2 * i : 2 * i + 2, 2 * j : 2 * j + 3]
        want[:, i, j] = np.einsum("nhwc,hwco->no", window, kernel)
    assert_allclose(nn.conv2d(x, kernel, 2, "same"), want)


def test_pooling_ignores_padding_and_shares_ties() -> None:
    x = -np.ones((1, 3, 3, 1))
    for pool in (nn.avg_pool, nn.max_pool):
        value, pullback = srcdiff.vjp(pool)(x, 2, padding="same")
        assert_array_equal(value, -np.ones((1, 2, 2, 1)))
        shares = np.array([0.5, 0.5, 1.0])
        assert_array_equal(pullback(np.ones_like(value))[0, :, :, 0], np.outer(shares, shares))


IMAGES = np.ones((1, 3, 3, 2))


@pytest.mark.parametrize(
    ("function", "args", "message"),
    [
        (nn.conv2d, (IMAGES, np.ones((2, 2, 3, 1))), "does not suit"),
        (nn.conv2d, (IMAGES, np.ones((2, 2, 2, 1)), 0), "`strides`"),
        (nn.max_pool, (IMAGES, 4), "does not fit"),
        (nn.max_pool, (IMAGES[0], 2), "batch, height"),
        (nn.avg_pool, (IMAGES, 2, None, "full"), "`padding`"),
        (nn.softmax_cross_entropy, (np.ones((2, 3)), np.ones(2)), "same classes"),
        (nn.sparse_softmax_cross_entropy, (np.ones((2, 3)), np.ones(2)), "integer label"),
        (nn.sparse_softmax_cross_entropy, (np.ones((2, 3)), np.array([0, -1])), "from 0 to 2"),
    ],
)
def test_bad_arguments(function, args, message: str) -> None:
    with pytest.raises(srcdiff.ArgumentError, match=message):
        function(*args)
