"""Correlations, and the filters that are a few calls of `lfilter` or of a convolution."""

import numpy as np
from scipy import ndimage, signal

from srcdiff.adjoints.scipy_signal import back, last, lengthened
from srcdiff.rules.registry import no_rule_for, restated


@restated(signal.correlate)
def correlate(in1, in2, mode="full", method="auto"):
    return signal.convolve(in1, np.conj(np.flip(in2)), mode, method)


@restated(signal.correlate2d)
def correlate2d(in1, in2, mode="full", boundary="fill", fillvalue=0):
    kernel = np.conj(np.flip(in2))
    if np.size(in1) == 0 or np.size(in2) == 0:
        no_rule_for(signal.correlate2d, "an empty array")
    is_complex = np.iscomplexobj(in1) or np.iscomplexobj(in2)
    if is_complex and mode == "valid" and np.size(in2) > np.size(in1):
        # SciPy then conjugates the other operand.
        no_rule_for(signal.correlate2d, "a complex kernel that is larger than the image")
    if mode != "same":
        return signal.convolve2d(in1, kernel, mode, boundary, fillvalue)
    # A kernel of even length has its middle on the other side than in `convolve2d`.
    top, left = kernel.shape[0] // 2, kernel.shape[1] // 2
    full = signal.convolve2d(in1, kernel, "full", boundary, fillvalue)
    return full[top : top + np.shape(in1)[0], left : left + np.shape(in1)[1]]


@restated(signal.lfilter_zi)
def lfilter_zi(b, a):
    b, a = np.atleast_1d(b), np.atleast_1d(a)
    if a[0] == 0:
        no_rule_for(signal.lfilter_zi, "a denominator that starts with 0")
    length = max(len(b), len(a))
    b, a = lengthened(b, length - len(b)) / a[0], lengthened(a, length - len(a)) / a[0]
    # In the steady state under a unit step, each delay holds the later terms of b - gain * a.
    return np.cumsum((b - np.sum(b) / np.sum(a) * a)[:0:-1])[::-1]


@restated(signal.sosfilt)
def sosfilt(sos, x, axis=-1, zi=None):
    sos, x, finals = np.atleast_2d(sos), np.asarray(x), []
    if sos.shape[1] != 6 or np.any(sos[:, 3] != 1):
        raise ValueError("sos must have shape (n_sections, 6), and sos[:, 3] must be all ones")
    for section in range(len(sos)):
        if zi is None:
            x = signal.lfilter(sos[section, :3], sos[section, 3:], x, axis)
        else:
            x, final = signal.lfilter(sos[section, :3], sos[section, 3:], x, axis, zi[section])
            finals.append(final)
    return x if zi is None else (x, np.stack(finals))


def there_and_back(one_way, x, axis, padtype, padlen):
    """Filter in both directions, along the last axis, with the signal continued at both ends."""
    x, edge = last(np.asarray(x), axis), 0 if padtype is None else padlen
    if edge < 0:
        no_rule_for(signal.filtfilt, "a negative `padlen`")
    if x.shape[-1] <= edge:
        raise ValueError("The length of the input vector x must be greater than padlen.")
    before, after = x[..., edge:0:-1], x[..., -2 : -edge - 2 : -1]
    if padtype == "odd":
        before, after = 2 * x[..., :1] - before, 2 * x[..., -1:] - after
    elif padtype == "constant":
        before, after = np.repeat(x[..., :1], edge, -1), np.repeat(x[..., -1:], edge, -1)
    elif padtype is not None and padtype != "even":
        raise ValueError("padtype must be 'even', 'odd', 'constant', or None.")
    y = one_way(one_way(np.concatenate([before, x, after], -1))[..., ::-1])[..., ::-1]
    return back(y[..., edge : edge + x.shape[-1]], axis)


def from_steady_state(b, a, x, level):
    return signal.lfilter(b, a, x, -1, signal.lfilter_zi(b, a) * level)[0]


@restated(signal.filtfilt)
def filtfilt(b, a, x, axis=-1, padtype="odd", padlen=None):
    edge = 3 * max(np.size(a), np.size(b)) if padlen is None else padlen
    return there_and_back(lambda y: from_steady_state(b, a, y, y[..., :1]), x, axis, padtype, edge)


@restated(signal.sosfiltfilt)
def sosfiltfilt(sos, x, axis=-1, padtype="odd", padlen=None):
    def one_way(y):
        level = y[..., :1]
        for section in sos:
            y = from_steady_state(section[:3], section[3:], y, level)
            level = level * (np.sum(section[:3]) / np.sum(section[3:]))
        return y

    sos = np.atleast_2d(sos)
    taps = 2 * len(sos) + 1 - min(np.sum(sos[:, 2] == 0), np.sum(sos[:, 5] == 0))
    return there_and_back(one_way, x, axis, padtype, 3 * int(taps) if padlen is None else padlen)


@restated(signal.savgol_filter)
def savgol_filter(
    x, window_length, polyorder, deriv=0, delta=1.0, axis=-1, mode="interp", cval=0.0
):
    taps = signal.savgol_coeffs(window_length, polyorder, deriv=deriv, delta=delta)
    if mode != "interp":
        return ndimage.convolve1d(x, taps, axis, mode=mode, cval=cval)
    x, half = last(np.asarray(x), axis), window_length // 2
    if x.shape[-1] < window_length:
        no_rule_for(signal.savgol_filter, "a window longer than the signal")
    # Near each end, the filter is the polynomial that fits the outermost window.
    fit = signal.savgol_filter(np.eye(window_length), window_length, polyorder, deriv, delta)
    y = ndimage.convolve1d(x, taps, mode="constant")
    y[..., :half] = x[..., :window_length] @ fit[:, :half]
    y[..., x.shape[-1] - half :] = x[..., -window_length:] @ fit[:, window_length - half :]
    return back(y, axis)
