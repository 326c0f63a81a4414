"""`grad`, `vjp` and `tangent` with nothing compiled, as under `engine="tape"`."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from srcdiff.callables import location_of, require_differentiable
from srcdiff.errors import ArgumentError, SrcdiffError
from srcdiff.options import Options, Product, locate_wrt
from srcdiff.rules.registry import Mode
from srcdiff.runtime import trees
from srcdiff.runtime.arguments import Copies, as_floating, require_scalar
from srcdiff.runtime.heap import owner
from srcdiff.runtime.own_values import as_result
from srcdiff.tape import aliases
from srcdiff.tape.hooks.adapters import stop
from srcdiff.tape.hooks.interception import call_traced
from srcdiff.tape.recorders import (
    callbacks,  # noqa: F401 - registers itself
    derivatives,
)
from srcdiff.tape.recorders.forward import ForwardAccumulator
from srcdiff.tape.recorders.recorder import Recorder
from srcdiff.tape.recorders.reverse import Tape
from srcdiff.tape.references import Exchange, unchanged
from srcdiff.tape.watched import dispatch, memory, nesting
from srcdiff.tape.watched.values import (
    OPEN,
    WATCHED,
    Key,
    WatchedArray,
    WatchedSubclass,
    buffer,
    is_open_here,
    plain,
)


def sees_watched(*roots: Any) -> bool:
    """Whether a derivative with this function and these arguments must take the tape."""
    found: list[Any] = []
    if OPEN:
        Exchange(lambda leaf: found.append(leaf) or leaf).run(roots)  # type: ignore[func-returns-value]
    return not WATCHED.isdisjoint(map(type, found))


def run(options: Options, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return derivative(options, function, args, kwargs)
    except SrcdiffError as error:
        if error.where:
            raise
        raise error.at(location_of(function)) from None


def derivative(
    options: Options, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    count = len(args) - options.extras
    if count < 0:
        raise ArgumentError(f"Expected {options.extras} tangents after the arguments.")
    wrt = locate_wrt(function, options.entries, count, kwargs)
    values = [*args[:count], *kwargs.values()]
    for position in wrt:
        if type(values[position]) is not np.ndarray or values[position].dtype.kind not in "fc":
            values[position] = as_floating(values[position])
            require_differentiable(function, nesting.mapped(plain, values[position]))
    originals = values
    copies = None if are_separate(values) else Copies(tuple(values), wrt, keep_identity=False)
    values = list(with_buffers(copies.args) if copies else map(private, values))
    is_forward = options.product.mode is Mode.FORWARD
    rules, is_vjp = options.rules, options.product is Product.VJP
    recorder: Any = ForwardAccumulator(rules) if is_forward else Tape(is_vjp, rules)
    recorder.checks_finite = options.check_finite
    witness = Exchange(unchanged)
    recorder.open(next(Key.serials), is_hooked=True)
    try:
        inputs = tuple(map(values.__getitem__, wrt))
        inputs = recorder.watch(inputs, args[count:]) if is_forward else recorder.watch(inputs)
        sources = nesting.mapped(lambda leaf: leaf, inputs) if copies else inputs
        for position, watched in zip(wrt, inputs, strict=True):
            values[position] = without(options, position, watched) if options.constants else watched
        with witness.following():
            result = nesting.apply(partial(call_traced, function), values, tuple(kwargs))
        result = unwrapped(result, options.has_aux)
        if copies:
            copies.check()
        aliases.require_unshared(function, originals, values)
        wanted = sources if isinstance(options.wrt, tuple) else sources[0]
        return answer(options, recorder, result, wanted)
    finally:
        recorder.close()
        # What the function has left in globals, closures or its own object becomes plain.
        Exchange(partial(released, recorder)).run_after(witness, function)


def without(options: Options, position: int, watched: Any) -> Any:
    """A watched argument, with constants in place of the leaves that `only` has left out."""
    leaves = trees.labelled_leaves(watched)
    left_out = {id(leaf) for _, keys, leaf in leaves if (position, *keys) in options.constants}
    return nesting.mapped(lambda leaf: stop(leaf) if id(leaf) in left_out else leaf, watched)


def unwrapped(result: Any, has_aux: bool) -> Any:
    """A result with plain watched arrays in place of a table, or of instances of subclasses."""
    result = as_result(result) if not has_aux else result
    if has_aux or not any(type(leaf) is WatchedSubclass for _, leaf in nesting.leaves(result)):
        return result
    return nesting.mapped(dispatch.unwrapped, result)


def are_separate(values: list[Any]) -> bool:
    """Whether the arguments are plain numbers and arrays that share no memory."""
    owners = [id(owner(value)) for value in values if type(value) is np.ndarray]
    return nesting.LEAVES.issuperset(map(type, values)) and len(set(owners)) == len(owners)


def private(leaf: Any) -> Any:
    if type(leaf) is not np.ndarray:
        return leaf
    return buffer(leaf.copy("K")) if leaf.dtype.kind in "fc" else leaf.copy("K")


def with_buffers(args: tuple[Any, ...]) -> Any:
    """Private copies of the arguments, in a form that watched values can be stored in."""
    made: dict[int, Any] = {}

    def convert(leaf: Any) -> Any:
        if type(leaf) is not np.ndarray or leaf.dtype.kind not in "fc":
            return leaf
        return made.setdefault(id(leaf), buffer(leaf))

    return nesting.mapped(convert, args)


def released(recorder: Recorder, leaf: Any) -> Any:
    """What a finished recorder has followed, as plain data, unless another one has a use for it."""
    if type(leaf) not in WATCHED:
        return leaf
    value = memory.current(leaf)
    if memory.open_keys(value) or (value.tags and recorder.key not in value.tags):
        return leaf
    if type(leaf) is WatchedArray:
        if is_open_here():
            return leaf
        memory.detach_all(leaf)
    return leaf.raw


def release(recorder: Recorder, tree: Any) -> Any:
    if type(tree) in nesting.ALL_LEAVES:
        return released(recorder, tree)
    return Exchange(partial(released, recorder)).run(tree)


def answer(options: Options, recorder: Recorder, result: Any, sources: Any) -> Any:
    product, aux = options.product, None
    if isinstance(recorder, ForwardAccumulator):
        is_whole_number = isinstance(result, (int, np.integer))
        is_whole_number |= type(result) is np.ndarray and result.dtype.kind in "iub"
        tangent = recorder.tangent(result + 0.0 if is_whole_number else result)
        recorder.close()
        return tangent if product is Product.TANGENT else (release(recorder, result), tangent)
    assert isinstance(recorder, Tape)
    nesting.mapped(recorder.tag_of, result)
    recorder.close()
    if product is Product.VJP:
        target = nesting.mapped(lambda x: dispatch.fresh(x) if trees.is_inexact(x) else x, result)
        return release(recorder, result), Pullback(recorder, target, sources)
    if options.has_aux:
        if not isinstance(result, (tuple, list)) or len(result) != 2:
            cause = "With has_aux=True, the function must return a pair of a value and extra data."
            raise ArgumentError(cause)
        result, aux = result
    if not isinstance(plain(result), float):
        require_scalar(plain(result))
    gradient = recorder.gradient(result, sources, unconnected="zero")
    if product is Product.GRADIENT:
        return (gradient, release(recorder, aux)) if options.has_aux else gradient
    value, aux = release(recorder, result), release(recorder, aux)
    return (value, aux) if options.has_aux else value, gradient


class Pullback:
    def __init__(self, tape: Tape, target: Any, sources: Any) -> None:
        self.tape, self.target, self.sources = tape, target, sources

    def __call__(self, seed: Any) -> Any:
        def checked(leaf: Any, given: Any) -> Any:
            is_seeded = trees.is_inexact(leaf)
            return derivatives.conformed(given, plain(leaf), "seed") if is_seeded else None

        seed = nesting.mapped(checked, self.target, seed)
        return self.tape.gradient(self.target, self.sources, seed, unconnected="zero")
