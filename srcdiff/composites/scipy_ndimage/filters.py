"""Linear filters, as correlations."""

import numpy as np
from scipy import ndimage, special

from srcdiff.adjoints.axes import as_tuple, counting, is_axis
from srcdiff.adjoints.scipy_ndimage import each_axis, require_real
from srcdiff.rules.registry import composite, no_rule_for, restated


def mirrored(origin, length):
    return -origin - (1 - length % 2)


@composite(ndimage.convolve1d)
def convolve1d(input, weights, axis=-1, *, mode="reflect", cval=0.0, origin=0):
    require_real(ndimage.convolve1d, weights)
    origin = mirrored(origin, len(weights))
    return ndimage.correlate1d(input, np.flip(weights), axis, mode=mode, cval=cval, origin=origin)


@composite(ndimage.convolve)
def convolve(input, weights, *, mode="reflect", cval=0.0, origin=0):
    weights = np.asarray(weights)
    require_real(ndimage.convolve, weights)
    origin = tuple(map(mirrored, each_axis(origin, weights.ndim), weights.shape))
    return ndimage.correlate(input, np.flip(weights), mode=mode, cval=cval, origin=origin)


def chosen_axes(input, axes):
    return counting(np.ndim(input)) if axes is None else as_tuple(axes)


def bell(sigma, order, truncate, radius):
    """The weights of a Gaussian filter. Their number is a step function of `sigma`."""
    radius = int(truncate * sigma + 0.5) if radius is None else radius
    z = np.arange(-radius, radius + 1) / sigma
    weights = np.exp(-0.5 * z * z)
    weights = weights / np.sum(weights)
    return weights if order == 0 else weights * special.eval_hermitenorm(order, z) / sigma**order


@restated(ndimage.gaussian_filter1d)
def gaussian_filter1d(
    input, sigma, axis=-1, order=0, *, mode="reflect", cval=0.0, truncate=4.0, radius=None
):
    return ndimage.correlate1d(
        input, bell(sigma, order, truncate, radius), axis, mode=mode, cval=cval
    )


@restated(ndimage.gaussian_filter)
def gaussian_filter(
    input, sigma, order=0, *, mode="reflect", cval=0.0, truncate=4.0, radius=None, axes=None
):
    result, axes = np.array(input), chosen_axes(input, axes)
    widths = sigma if isinstance(sigma, (tuple, list)) or np.ndim(sigma) else (sigma,) * len(axes)
    if len(widths) != len(axes):
        raise RuntimeError("sequence argument must have length equal to input rank")
    orders, modes = each_axis(order, len(axes)), each_axis(mode, len(axes))
    for k, axis in enumerate(axes):
        if widths[k] > 1e-15:
            weights = bell(widths[k], orders[k], truncate, each_axis(radius, len(axes))[k])
            result = ndimage.correlate1d(result, weights, axis, mode=modes[k], cval=cval)
    return result


@restated(ndimage.uniform_filter1d)
def uniform_filter1d(input, size, axis=-1, *, mode="reflect", cval=0.0, origin=0):
    return ndimage.correlate1d(
        input, np.ones(size) / size, axis, mode=mode, cval=cval, origin=origin
    )


@restated(ndimage.uniform_filter)
def uniform_filter(input, size=3, *, mode="reflect", cval=0.0, origin=0, axes=None):
    result, axes = np.array(input), chosen_axes(input, axes)
    sizes, modes = each_axis(size, len(axes)), each_axis(mode, len(axes))
    for k, axis in enumerate(axes):
        if sizes[k] > 1:
            shift = each_axis(origin, len(axes))[k]
            result = uniform_filter1d(
                result, sizes[k], axis, mode=modes[k], cval=cval, origin=shift
            )
    return result


def edges(input, axis, smoothing, mode, cval):
    """A difference along one axis, and then smoothing along the others."""
    modes = each_axis(mode, np.ndim(input))
    result = ndimage.correlate1d(
        input, np.array([-1.0, 0.0, 1.0]), axis, mode=modes[axis], cval=cval
    )
    for other in counting(np.ndim(input)):
        if not is_axis(input, other, axis):
            result = ndimage.correlate1d(result, smoothing, other, mode=modes[other], cval=cval)
    return result


@composite(ndimage.sobel)
def sobel(input, axis=-1, *, mode="reflect", cval=0.0):
    return edges(input, axis, np.array([1.0, 2.0, 1.0]), mode, cval)


@composite(ndimage.prewitt)
def prewitt(input, axis=-1, *, mode="reflect", cval=0.0):
    return edges(input, axis, np.ones(3), mode, cval)


@restated(ndimage.laplace)
def laplace(input, *, mode="reflect", cval=0.0, axes=None):
    axes, stencil = chosen_axes(input, axes), np.array([1.0, -2.0, 1.0])
    if len(axes) == 0:
        no_rule_for(ndimage.laplace, "an image without axes")
    modes = each_axis(mode, len(axes))
    return sum(
        ndimage.correlate1d(input, stencil, axis, mode=modes[k], cval=cval)
        for k, axis in enumerate(axes)
    )


def partials(input, sigma, order, mode, cval, truncate):
    """The smoothed derivative of this order along each axis."""
    if np.ndim(input) == 0:
        no_rule_for(ndimage.gaussian_filter, "an image without axes")
    axes, found = counting(np.ndim(input)), []
    for axis, how in zip(axes, each_axis(mode, len(axes)), strict=True):
        orders = [order if other == axis else 0 for other in axes]
        found.append(gaussian_filter(input, sigma, orders, mode=how, cval=cval, truncate=truncate))
    return found


@restated(ndimage.gaussian_laplace)
def gaussian_laplace(input, sigma, *, mode="reflect", cval=0.0, truncate=4.0):
    return sum(partials(input, sigma, 2, mode, cval, truncate))


@composite(ndimage.gaussian_gradient_magnitude)
def gaussian_gradient_magnitude(input, sigma, *, mode="reflect", cval=0.0, truncate=4.0):
    return np.linalg.norm(np.stack(partials(input, sigma, 1, mode, cval, truncate)), axis=0)


@restated(ndimage.spline_filter)
def spline_filter(input, order=3, *, mode="mirror"):
    for axis in counting(np.ndim(input)):
        input = ndimage.spline_filter1d(input, order, axis, mode=mode)
    return input
