"""A wrapped function's derivatives, and the checks that turn their results into flat arrays."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from srcdiff import api
from srcdiff.callables import location_of, name_of
from srcdiff.errors import ArgumentError, SrcdiffError, UnsupportedError
from srcdiff.interop import layouts
from srcdiff.interop.layouts import Spec
from srcdiff.quiet import ignoring_warnings
from srcdiff.runtime import trees

#: Nothing here is public.
__all__: list[str] = []

Arrays = Sequence[Any]
#: The `wrt` of each forward-mode transform in turn.
Chain = tuple[tuple[int | str, ...], ...]
Wrt = tuple[int | str, ...]
DRAWS_ADVICE = "Draw the random numbers outside and pass them in, or pass a seed."
#: What stands in for a length that is not known, in each trial call.
TRIAL_LENGTHS = (5, 7)
#: The floating types that hosts have and NumPy lacks. Float32 holds every value of each.
SHORT_FLOAT = re.compile(r"bfloat16|float[468]_\w+")


@dataclass(frozen=True)
class Host:
    wrap: Callable[..., Any]
    is_tensor: Callable[[Any], bool]
    #: Of a tensor, or of a leaf of `out`. A dtype goes by its name.
    shape_of: Callable[[Any], tuple[int | None, ...] | None]
    dtype_of: Callable[[Any], str]
    #: The host's own differentiable conversion.
    cast: Callable[[Any, str], Any]
    #: Enters an operation in the host's graph, and gives its outputs.
    apply: Callable[[Any, Arrays], Arrays]

    def spec_of(self, leaf: Any) -> Spec:
        return Spec(self.shape_of(leaf), numpy_dtype(self.dtype_of(leaf)))

    def widened(self, tensor: Any) -> Any:
        is_short = SHORT_FLOAT.fullmatch(self.dtype_of(tensor))
        return self.cast(tensor, "float32") if is_short else tensor


class Differentiable:
    """A NumPy function with the derivatives that a host has asked for so far."""

    def __init__(self, host: Host, function: Any, keywords: api.Keywords) -> None:
        self.host, self.function, self.keywords = host, function, keywords
        self.__name__ = name_of(function)
        self.tangents: dict[Chain, Any] = {(): function}
        self.vjps: dict[tuple[Chain, Wrt], Any] = {}
        self.is_repeatable = False

    def tangent(self, chain: Chain) -> Any:
        if chain not in self.tangents:
            self.tangents[chain] = api.tangent(self.tangent(chain[:-1]), chain[-1], **self.keywords)
        return self.tangents[chain]

    def vjp(self, chain: Chain, wrt: Wrt) -> Any:
        if (chain, wrt) not in self.vjps:
            self.vjps[chain, wrt] = api.vjp(self.tangent(chain), wrt, **self.keywords)
        return self.vjps[chain, wrt]

    def evaluate(self, floating: Wrt, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if floating and self.keywords.get("jit"):
            # Plain Python here would cost more than the compiled backward pass saves.
            return self.vjp((), floating)(*args, **kwargs)[0]
        return self.function(*args, **kwargs)

    def pullback(
        self, chain: Chain, wrt: Wrt, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        value, pullback = self.vjp(chain, wrt)(*args, **kwargs)
        if not self.is_repeatable:
            again = self.vjp(chain, wrt)(*args, **kwargs)[0]
            first, second = trees.flatten(value)[0], trees.flatten(again)[0]
            if first.shape != second.shape or not np.allclose(first, second, 1e-5, 0, True):
                cause = "Two calls with the same arguments differ, so the gradient would be that"
                where = location_of(self.function)
                raise UnsupportedError(f"{cause} of another value.", DRAWS_ADVICE, where)
            self.is_repeatable = True
        return pullback


class Result:
    """The layout and specs of one call's result: from `out`, or else from the first run."""

    def __init__(self, wrapped: Differentiable, out: Any) -> None:
        self.wrapped = wrapped
        self.layout: Any = None
        self.specs: list[Spec] | None = None
        #: The host's names for the dtypes in `out`.
        self.declared: list[str] = []
        if out is not None:
            self.layout, declared = layouts.split(out, is_shaped)
            others = (leaf for leaf in layouts.leaves(self.layout) if not layouts.is_slot(leaf))
            if not declared or any(leaf is not None for leaf in others):
                raise self.error(
                    f"`out` is {out!r:.60}.", "Each of its leaves must have a shape and a dtype."
                )
            self.specs = list(map(wrapped.host.spec_of, declared))
            self.declared = list(map(wrapped.host.dtype_of, declared))

    def shortened(self, outputs: Arrays, floating: set[str]) -> list[Any]:
        """Outputs in a short floating type, if `out` asks for one or all the inputs have it."""
        host, shared = self.wrapped.host, min(floating) if len(floating) == 1 else ""
        names = self.declared or [shared if s.dtype.kind == "f" else "" for s in self.specs or ()]
        pairs = zip(outputs, names, strict=True)
        return [host.cast(x, name) if SHORT_FLOAT.fullmatch(name) else x for x, name in pairs]

    def error(self, cause: str, advice: str) -> SrcdiffError:
        return ArgumentError(cause, advice, location_of(self.wrapped.function))

    def is_array(self, leaf: Any) -> bool:
        if self.wrapped.host.is_tensor(leaf):
            cls = "tf.Variable" if hasattr(leaf, "assign") else f"tensor ({type(leaf).__name__})"
            raise self.error(
                f"The function returns a {cls}, whose gradient would be lost.",
                "Pass it as an argument, and return NumPy arrays or numbers.",
            )
        return isinstance(leaf, (int, float, complex, np.number, np.bool_, np.ndarray))

    def describe(self, value: Any, inputs: Sequence[np.dtype[Any]]) -> tuple[Any, list[Spec]]:
        layout, found = layouts.split(value, self.is_array)
        for leaf in layouts.leaves(layout):
            if not (leaf is None or isinstance(leaf, (layouts.Slot, str))):
                cause = f"The result holds a {type(leaf).__name__}, which cannot become a tensor."
                raise self.error(cause, "Return NumPy arrays or numbers, in any nesting.")
        for array in map(np.asarray, found):
            if array.dtype.kind not in "biufc":
                cause = f"The result holds an array of {array.dtype}, which cannot become a tensor."
                raise self.error(cause, "Return arrays of numbers.")
        return layout, [Spec(np.shape(x), narrowed(np.result_type(x), inputs)) for x in found]

    def values(self, value: Any, inputs: Sequence[np.dtype[Any]]) -> list[Any]:
        """The arrays in what the function returned, each with memory of its own."""
        described = self.describe(value, inputs)
        if self.specs is None:
            self.layout, self.specs = described
        found, arrays = layouts.gather(self.layout, value), []
        for index, spec in enumerate(self.specs):
            leaf = found[index]
            if not (self.is_array(leaf) and spec.admits(np.asarray(leaf))):
                what = f"a {type(leaf).__name__}"
                if self.is_array(leaf):
                    what = f"{np.result_type(leaf)} of shape {np.shape(leaf)}"
                raise self.error(
                    f"The function returns {what}, where {spec.dtype} of shape {spec.shape} is "
                    "expected.",
                    "Pass an `out` that has the shapes and dtypes of the result.",
                )
            arrays.append(np.array(leaf, spec.dtype, order="C"))
        return arrays

    def tangents(self, tangent: Any) -> list[Any]:
        found = layouts.gather(self.layout, tangent)
        return [
            # An integer that `out` declares floating has no tangent.
            np.array(
                np.zeros([n or 0 for n in spec.shape or ()]) if found[i] is None else found[i],
                spec.dtype,
            )
            for i, spec in enumerate(self.specs or ())
            if spec.is_floating
        ]

    def seed(self, floating: Arrays) -> Any:
        given = map(np.array, floating)
        seeds = [next(given) if spec.is_floating else None for spec in self.specs or ()]
        return layouts.fill(self.layout, seeds)

    def predict(self, arguments: Callable[[Arrays], Any], inputs: Sequence[Spec]) -> list[Spec]:
        """The specs, for a host that builds a graph. Without `out`, a trial call tells them."""
        if self.specs is None:
            advice = "Pass `out` to `wrap`, with the shapes and dtypes of the result."
            if any(spec.shape is None for spec in inputs):
                raise self.error("The rank of an argument is not known.", advice)
            varies = any(None in (spec.shape or ()) for spec in inputs)
            trials = []
            for length in TRIAL_LENGTHS[: 1 + varies]:
                args, kwargs = arguments([sample(spec, length) for spec in inputs])
                try:
                    with np.errstate(all="ignore"), ignoring_warnings():
                        value = self.wrapped.function(*args, **kwargs)
                except Exception as error:
                    cause = f"A trial call, to find the shape of the result, raised {error!r}."
                    raise self.error(cause, advice) from error
                self.layout, specs = self.describe(value, [spec.dtype for spec in inputs])
                trials.append(specs)
            self.specs = list(map(common, trials[0], trials[-1]))
        return self.specs


def is_shaped(leaf: Any) -> bool:
    return hasattr(leaf, "shape") and hasattr(leaf, "dtype") and not isinstance(leaf, type)


def narrowed(dtype: np.dtype[Any], inputs: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
    """A floating result has the precision of the inputs, whatever `np.zeros` made of it."""
    floating = [np.finfo(each).dtype for each in inputs if each.kind in "fc"]
    if dtype.kind not in "fc" or not floating:
        return dtype
    return np.result_type(*floating, 1j if dtype.kind == "c" else 1.0)


def sample(spec: Spec, length: int) -> Any:
    shape = tuple(length if n is None else n for n in spec.shape or ())
    if not spec.is_floating:
        return np.zeros(shape, spec.dtype)
    # Positive entries and a dominant diagonal suit the most functions.
    values = np.random.default_rng(0).uniform(0.25, 0.75, shape)
    if len(shape) > 1 and shape[-1] == shape[-2]:
        values += shape[-1] * np.eye(shape[-1])
    return values.astype(spec.dtype)


def common(first: Spec, second: Spec) -> Spec:
    if first.shape is None or second.shape is None or len(first.shape) != len(second.shape):
        return Spec(None, first.dtype)
    pairs = zip(first.shape, second.shape, strict=True)
    return Spec(tuple(n if n == m else None for n, m in pairs), first.dtype)


def numpy_dtype(name: str) -> np.dtype[Any]:
    """The dtype in which NumPy computes with a host's tensor, by the name of its own."""
    if SHORT_FLOAT.fullmatch(name):
        return np.dtype(np.float32)
    dtype = np.dtype(name) if name in np.sctypeDict else None
    if dtype is None or dtype.kind not in "biufc" or dtype.isbuiltin > 1:
        raise ArgumentError(f"NumPy does not compute with {name}.", "Cast it to a type of NumPy's.")
    return np.dtype(name)
