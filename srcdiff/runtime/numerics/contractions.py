"""Index bookkeeping for the adjoints of `einsum`, `tensordot` and convolutions.

The compiler runs a plan itself when the subscripts or axes are literals, so that only the
resulting call appears in generated code.
"""

from __future__ import annotations

from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np

from srcdiff.runtime.arrays import unbroadcast

#: In the order of `einsum`'s integer labels.
LETTERS = ascii_uppercase + ascii_lowercase
Axes = tuple[int, ...]


def spell_sublists(sublists: Any, has_output: bool) -> str:
    """The subscripts that `einsum`'s lists of integers stand for.

    >>> spell_sublists(([0, 1], [..., 1], [..., 0]), True)
    'AB,...B->...A'
    """
    terms = ["".join("..." if i is ... else LETTERS[i] for i in each) for each in sublists]
    return f"{','.join(terms[:-1])}->{terms[-1]}" if has_output else ",".join(terms)


def label_axes(subscripts: str, ranks: Axes) -> tuple[list[str], str]:
    """A letter for every axis of each operand, and of the result."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    widths = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    spare = "".join(letter for letter in reversed(LETTERS) if letter not in subscripts)
    if not arrow:
        output = "..." + "".join(letter for letter in LETTERS if inputs.count(letter) == 1)
    labels = [term.replace("...", spare[:n][::-1]) for term, n in zip(terms, widths, strict=True)]
    return labels, output.replace("...", spare[: max(widths)][::-1])


def matmul_subscripts(left: int, right: int) -> str:
    """What `@` is for operands of these ranks."""
    first, second = ("j" if left == 1 else "...ij"), ("j" if right == 1 else "...jk")
    return f"{first},{second}->{'...' * (left + right > 2)}{'i' * (left > 1)}{'k' * (right > 1)}"


def tensordot_subscripts(axes: Any, left: int, right: int) -> str:
    """What `np.tensordot` is for operands of these ranks.

    >>> tensordot_subscripts(1, 2, 3)
    'AB,BDE->ADE'
    """
    pairs = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    first, second = list(LETTERS[:left]), list(LETTERS[left : left + right])
    for own, other in zip(*map(np.atleast_1d, pairs), strict=True):
        second[other] = first[own]
    output = (letter for letter in first + second if (letter in first) != (letter in second))
    return f"{''.join(first)},{''.join(second)}->{''.join(output)}"


def einsum_plan(subscripts: str, ranks: Axes, position: int) -> tuple[str, Axes, str]:
    """How to get one operand's adjoint from the result's adjoint and the other operands.

    That is the subscripts to contract them with, the axes which that leaves out because the
    operand alone has them, and the subscripts of the operand's diagonal if it repeats a label.

    >>> einsum_plan("ij,jk", (2, 2), 0)
    ('ik,jk->ij', (), '')
    >>> einsum_plan("iij->j", (3,), 0)
    ('j->j', (0,), 'iij->ij')
    """
    labels, output = label_axes(subscripts, ranks)
    own = labels.pop(position)
    sources, distinct = ",".join([output, *labels]), "".join(dict.fromkeys(own))
    shared = "".join(letter for letter in distinct if letter in sources)
    alone = tuple(axis for axis, letter in enumerate(distinct) if letter not in sources)
    return f"{sources}->{shared}", alone, "" if distinct == own else f"{own}->{distinct}"


def on_diagonal(values: Any, subscripts: str, shape: Axes) -> Any:
    """Zeros of `shape`, with `values` on the diagonal that `np.einsum(subscripts, ...)` views.

    >>> on_diagonal(np.array([1.0, 2.0]), "ii->i", (2, 2))
    array([[1., 0.],
           [0., 2.]])
    """
    result = np.zeros(shape, np.result_type(values))
    diagonal = np.einsum(subscripts, result)
    diagonal[...] = unbroadcast(values, diagonal)
    return result


def tensordot_plan(axes: Any, rank_a: int, rank_b: int) -> tuple[Any, Any, Any, Any]:
    """For each operand's adjoint, the axes to contract and the order to put the rest in.

    The order is None if they are in it already.

    >>> tensordot_plan(1, 2, 2)
    (((1,), (1,)), None, ((0,), (0,)), None)
    """
    if isinstance(axes, (int, np.integer)):
        axes = range(-axes, 0), range(axes)
    summed_a = [int(axis) % rank_a for axis in np.atleast_1d(axes[0])]
    summed_b = [int(axis) % rank_b for axis in np.atleast_1d(axes[1])]
    free_a = tuple(axis for axis in range(rank_a) if axis not in summed_a)
    free_b = tuple(axis for axis in range(rank_b) if axis not in summed_b)
    of_result = tuple(range(len(free_a) + len(free_b)))
    return (
        (of_result[len(free_a) :], free_b),
        ordering([*free_a, *(a for _, a in sorted(zip(summed_b, summed_a, strict=True)))]),
        (free_a, of_result[: len(free_a)]),
        ordering([*(b for _, b in sorted(zip(summed_a, summed_b, strict=True))), *free_b]),
    )


def ordering(axes: list[int]) -> Axes | None:
    return None if axes == sorted(axes) else tuple(map(axes.index, sorted(axes)))


def convolve_part(a: Any, v: Any, start: int, count: int) -> Any:
    """`count` entries of the full convolution from `start` on, at the cost of those alone.

    >>> convolve_part(np.array([1.0, 2.0, 3.0]), np.array([1.0, 1.0]), 1, 3)
    array([3., 5., 3.])
    """
    if len(a) < len(v):
        a, v = v, a
    first, stop = start - len(v) + 1, start + count
    window = np.zeros(stop - first, a.dtype)
    inside = a[max(first, 0) : stop]
    window[max(-first, 0) :][: len(inside)] = inside
    return np.convolve(window, v, "valid")
