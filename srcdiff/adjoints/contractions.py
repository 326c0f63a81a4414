"""`einsum`, `tensordot`, `inner` and convolutions. Each adjoint is another of the same kind."""

import numpy as np

from srcdiff.adjoints.axes import flattened, shaped_like
from srcdiff.rules.registry import adjoint, constant, d
from srcdiff.runtime.arrays import unbroadcast
from srcdiff.runtime.numerics.contractions import (
    convolve_part,
    einsum_plan,
    on_diagonal,
    spell_sublists,
    tensordot_plan,
)

constant(einsum_plan, spell_sublists, tensordot_plan)


@adjoint(np.einsum, sequences=("operands",))
def einsum(y, *operands, optimize=False, dtype=None, order="K", casting="safe"):
    if isinstance(operands[0], str):
        d[operands] = (0.0, *einsum_shares(d[y], operands[0], operands[1:], optimize))
    else:
        pairs = len(operands) // 2
        output = operands[2 * pairs :]
        subscripts = spell_sublists(operands[1::2] + output, len(output) == 1)
        shares: tuple[object, ...] = ()
        for share in einsum_shares(d[y], subscripts, operands[: 2 * pairs : 2], optimize):
            shares += (share, None)
        d[operands] = shares + (None,) * len(output)


def einsum_shares(seed, subscripts, factors, optimize):
    ranks = tuple([np.ndim(factor) for factor in factors])
    shares: tuple[object, ...] = ()
    for position, factor in enumerate(factors):
        contraction, alone, diagonal = einsum_plan(subscripts, ranks, position)
        others = factors[:position] + factors[position + 1 :]
        if optimize is False:
            share = np.einsum(contraction, seed, *others)
        else:
            share = np.einsum(contraction, seed, *others, optimize=True)
        if alone:
            share = np.expand_dims(share, alone)
        shape = np.shape(factor)
        shares += (on_diagonal(share, diagonal, shape) if diagonal else unbroadcast(share, shape),)
    return shares


@adjoint(on_diagonal)
def placed(y, values, subscripts, shape):
    d[values] = unbroadcast(np.einsum(subscripts, d[y]), values)


@adjoint(np.tensordot, np.linalg.tensordot)
def tensordot(z, a, b, axes=2):
    axes_a, order_a, axes_b, order_b = tensordot_plan(axes, np.ndim(a), np.ndim(b))
    d[a] = ordered(np.tensordot(d[z], b, axes_a), order_a)
    d[b] = ordered(np.tensordot(a, d[z], axes_b), order_b)


def ordered(a, order):
    return a if order is None else np.transpose(a, order)


@adjoint(np.inner)
def inner(z, a, b):
    if np.ndim(a) == 0 or np.ndim(b) == 0 or np.ndim(a) == np.ndim(b) == 1:
        d[a] = unbroadcast(d[z] * b, a)
        d[b] = unbroadcast(d[z] * a, b)
    else:
        leading = tuple(range(a.ndim - 1))
        d[a] = np.tensordot(d[z], b, b.ndim - 1)
        d[b] = np.tensordot(d[z], a, (leading, leading))


def against(seed, kernel, start, like):
    """The adjoint of `like`, if `seed` is that of its convolution with `kernel` from `start` on."""
    share = convolve_part(seed, flattened(kernel)[::-1], np.size(kernel) - 1 - start, np.size(like))
    return shaped_like(share, like)


@adjoint(convolve_part)
def part(y, a, v, start, count):
    d[a] = against(d[y], v, start, a)
    d[v] = against(d[y], a, start, v)


@adjoint(np.convolve)
def convolve(y, a, v, mode="full"):
    # Every mode keeps the middle of the full convolution.
    start = (np.size(a) + np.size(v) - 1 - len(y)) // 2
    d[a] = against(d[y], v, start, a)
    d[v] = against(d[y], a, start, v)


@adjoint(np.correlate)
def correlate(y, a, v, mode="valid"):
    # NumPy swaps the operands if `v` is the longer, which rounds the middle the other way.
    start = (len(a) + len(v) - 1 - len(y) + (len(a) < len(v))) // 2
    d[a] = against(d[y], np.conj(v[::-1]), start, a)
    d[v] = np.conj(against(d[y], a, start, v)[::-1])
