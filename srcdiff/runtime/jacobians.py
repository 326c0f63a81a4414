"""Jacobians and Hessian products, in plain Python so that they can be differentiated and exported.

A direct call of a Jacobian takes the quicker way in `matrices`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from srcdiff.errors import ArgumentError
from srcdiff.runtime import trees
from srcdiff.runtime.arguments import holds_only_numbers

Args = tuple[Any, ...]


class Modes:
    """The base of what gives a Jacobian its two derivatives, and chooses between them."""

    push: Callable[..., Any]
    pull: Callable[..., Any]
    #: For a sparse Jacobian, takes the arguments and gives seeds by colour and where entries go.
    compress: Callable[..., Any]

    def prepare(self, args: Args, kwargs: dict[str, Any]) -> tuple[Args, bool]:
        """The arguments in `wrt`, and whether to take forward mode."""
        raise NotImplementedError


def prepare(modes: Modes, args: Args, kwargs: dict[str, Any]) -> tuple[Args, bool, Any]:
    """All that is asked of `modes`, which a higher order does not look inside."""
    inputs, forward = modes.prepare(args, kwargs)
    return inputs, forward, modes.push if forward else modes.pull


def compression(modes: Modes, args: Args, kwargs: dict[str, Any]) -> Any:
    """A higher order does not look inside this either."""
    return modes.compress(args, kwargs)


def jacobian(
    modes: Modes, several: bool, with_value: bool, assemble: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """`assemble` is `blocks`, or its like for sparse matrices."""
    inputs, forward, derivative = prepare(modes, args, kwargs)
    if forward:
        values = []

        def column(seed: Any) -> Any:
            value, tangent = derivative(*args, *seed, **kwargs)
            values.append(value)
            return tangent

        matrix = np.transpose(sweep(column, inputs))
        value = values[0]
    else:
        value, pullback = derivative(*args, **kwargs)
        matrix = sweep(pullback, value)
    found = assemble(matrix, value, inputs, several)
    return (value, found) if with_value else found


def blocks(matrix: Any, value: Any, inputs: Args, several: bool) -> Any:
    """For each array of the result, the structure of the arguments, filled with blocks.

    Axes of the matrix before its last two stay in front of each block.
    """
    row = 0

    def blocks_for(output: Any) -> Any:
        nonlocal row
        rows, start = matrix[..., row : row + np.size(output), :], 0
        row += np.size(output)

        def block(input_: Any) -> Any:
            nonlocal start
            piece = rows[..., start : start + np.size(input_)]
            start += np.size(input_)
            return shaped(piece, output, input_)

        found = tuple([map_arrays(block, each) for each in inputs])
        return found if several else found[0]

    return map_arrays(blocks_for, value)


def sweep(linear: Callable[[Any], Any], like: Any) -> Any:
    """A matrix with one row for each number in `like`: the image of that unit seed."""
    seeds = map_arrays(zeros_like, like)
    rows = []
    for seed in arrays_in(seeds):
        for position in range(seed.size):
            seed.flat[position] = 1
            row = as_vector(linear(seeds))
            if np.iscomplexobj(seed):
                seed.flat[position] = 1j
                row = row + 1j * as_vector(linear(seeds))
            seed.flat[position] = 0
            rows.append(row)
    return np.array(rows) if rows else np.zeros((0, len(as_vector(linear(seeds)))))


def zeros_like(like: Any) -> Any:
    return np.zeros(np.shape(like), complex if np.iscomplexobj(like) else float)


def as_vector(tree: Any) -> Any:
    return np.concatenate([np.zeros(0), *[np.ravel(array) for array in arrays_in(tree)]])


def require_one_real(is_output_complex: bool, is_input_complex: bool) -> None:
    if is_output_complex and is_input_complex:
        raise ArgumentError(
            "A complex result has no single Jacobian with respect to a complex argument.",
            "Pass the real and imaginary parts as separate arguments.",
        )


def shaped(piece: Any, output: Any, input_: Any) -> Any:
    require_one_real(np.iscomplexobj(output), np.iscomplexobj(input_))
    dtype = np.result_type(np.asarray(output), np.asarray(input_), 0.0)
    piece = piece if np.iscomplexobj(output) or np.iscomplexobj(input_) else np.real(piece)
    shape = np.shape(piece)[:-2] + np.shape(output) + np.shape(input_)
    return np.array(np.reshape(piece, shape), dtype, order="C")[()]


def arrays_in(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_arrays(found.append, tree)
    return found


def map_arrays(function: Callable[[Any], Any], tree: Any) -> Any:
    """Like `tree_map`, but a list of numbers is one leaf, and each constant gives `None`."""
    if trees.is_inexact(tree) or (type(tree) is list and holds_only_numbers(tree)):
        return function(tree)
    parts = trees.children(tree)
    if parts is None:
        return None
    return trees.rebuild(tree, {key: map_arrays(function, part) for key, part in parts.items()})


def with_vectors_last(
    pushed: Callable[..., Any], places: tuple[int, ...], /, *args: Any, **kwargs: Any
) -> Any:
    if max(places) >= len(args):
        raise ArgumentError("Each argument in `wrt` is followed by its vector, and one is missing.")
    rest = [args[place] for place in range(len(args)) if place not in places]
    return pushed(*rest, *[args[place] for place in places], **kwargs)
