"""Functions that take functions, as the loops that they run."""

import numpy as np

from srcdiff.adjoints.axes import as_tuple, axis_of, flattened
from srcdiff.errors import UnsupportedError
from srcdiff.rules.registry import composite, no_rule_for


@composite(np.apply_along_axis)
def apply_along_axis(func1d, axis, arr, *args, **kwargs):
    arr = np.asarray(arr)
    axis = axis_of(arr, axis)
    rows = arr if axis == np.ndim(arr) - 1 else np.moveaxis(arr, axis, -1)
    outer = np.shape(rows)[:-1]
    if 0 in outer:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    # The first result sets the dtype of all.
    first = np.asarray(func1d(rows[(0,) * len(outer)], *args, **kwargs))
    results = np.zeros(outer + np.shape(first), first.dtype)
    results[(0,) * len(outer)] = first
    for position in range(1, np.size(rows[..., :1])):
        index = position if len(outer) == 1 else np.unravel_index(position, outer)
        results[index] = func1d(rows[index], *args, **kwargs)
    if np.ndim(first) == 0 or axis == len(outer):
        return results
    added = [k for k, _ in enumerate(np.shape(first))]
    return np.moveaxis(results, [len(outer) + k for k in added], [axis + k for k in added])


@composite(np.apply_over_axes)
def apply_over_axes(func, a, axes):
    a = np.asarray(a)
    for axis in as_tuple(axes):
        result = func(a, axis_of(a, axis))
        if np.ndim(result) not in (np.ndim(a), np.ndim(a) - 1):
            raise ValueError("function is not returning an array of the correct shape")
        a = result if np.ndim(result) == np.ndim(a) else np.expand_dims(result, axis)
    return a


@composite(np.piecewise)
def piecewise(x, condlist, funclist, *args, **kw):
    x = np.asarray(x)
    is_lone = np.isscalar(condlist) or (np.ndim(x) > 0 and np.isscalar(condlist[0]))
    conditions = [np.asarray(each) != 0 for each in ([condlist] if is_lone else condlist)]
    if len(funclist) == len(conditions) + 1:
        conditions.append(~np.any(conditions, axis=0))
    if len(funclist) != len(conditions):
        raise ValueError("expected one function for each condition, or one more")
    y = np.zeros_like(x)
    for condition, piece in zip(conditions, funclist, strict=True):
        if isinstance(piece, (int, float, complex, list, tuple, np.generic, np.ndarray)):
            y[condition] = piece
        elif np.any(condition):
            y[condition] = piece(x[condition], *args, **kw)
    return y


@composite(np.fromfunction)
def fromfunction(function, shape, *, dtype=float, **kwargs):
    grids = np.indices(shape, dtype)
    return function(*[grids[axis] for axis, _ in enumerate(shape)], **kwargs)


@composite(np.fromiter)
def fromiter(iter, dtype, count=-1):
    items = list(iter) if count < 0 else []
    if count > 0:
        # Later items are never made, so they cannot raise.
        for item in iter:
            items.append(item)
            if len(items) == count:
                break
    if len(items) < count:
        raise ValueError("iterator too short")
    result = np.array(items, dtype)
    if result.ndim > 1:
        no_rule_for(np.fromiter, "items that are not numbers")
    return result


@composite(np.ndenumerate)
def ndenumerate(arr):
    arr = np.asarray(arr)
    return ((index, arr[index]) for index in np.ndindex(np.shape(arr)))


@composite(np.vectorize)
def vectorize(pyfunc, otypes=None, doc=None, excluded=None):
    return lambda *args, **kwargs: for_each_entry(pyfunc, otypes, excluded or (), args, kwargs)


@composite(np.vectorize.__call__)
def vectorized(function, /, *args, **kwargs):
    if function.signature is not None or function.cache:
        raise UnsupportedError(
            "`np.vectorize` has no derivative rule for `signature` or `cache`.",
            "Write the loop out, or use `np.apply_along_axis`.",
        )
    return for_each_entry(function.pyfunc, function.otypes, function.excluded, args, kwargs)


def for_each_entry(function, otypes, excluded, args, kwargs):
    named = list(kwargs)
    keys, given = [k for k, _ in enumerate(args)] + named, [*args, *kwargs.values()]
    is_fixed = [bool(excluded) and key in excluded for key in keys]
    spread = np.broadcast_arrays(*[0 if is_fixed[k] else x for k, x in enumerate(given)])
    vectors = [flattened(each) for each in spread]

    def call(position, as_python):
        entries = [v[position].item() if as_python else v[position] for v in vectors]
        values = [given[k] if is_fixed[k] else entry for k, entry in enumerate(entries)]
        keywords = {name: values[len(args) + k] for k, name in enumerate(named)}
        result = function(*values[: len(args)], **keywords)
        return result if isinstance(result, tuple) else (result,)

    if otypes is None and len(vectors[0]) == 0:
        raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
    # Without `otypes`, one more call on the first entries sets the dtypes.
    dtypes = [np.result_type(each) for each in call(0, False)] if otypes is None else list(otypes)
    outputs = [np.zeros(len(vectors[0]), dtype) for dtype in dtypes]
    for position in range(len(vectors[0])):
        for output, value in zip(outputs, call(position, True), strict=True):
            output[position] = value
    results = [np.reshape(output, np.shape(spread[0])) for output in outputs]
    return results[0] if len(results) == 1 else tuple(results)
