"""Awkward variants of a sample's call, and the comparison of a value with the library's."""

from __future__ import annotations

import copy
import inspect
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import srcdiff
from srcdiff.signatures import signature_of
from support.oracle import leaves, mapped
from support.samples import Sample

#: At these, a formula is as accurate as anywhere, so a difference means another function.
TAME = {"zero": 0.0, "one": 1.0, "negative": -1.5}
WILD = {"nan": np.nan, "inf": np.inf, "-inf": -np.inf, "huge": 1e200, "large": 1e14, "tiny": 1e-200}
RESIZINGS = {"empty": slice(0), "single": slice(1), "short": slice(-1)}
BAD_OPTIONS = ("nonsense", -7, 0, 2.5, None, (1, 1, 1, 1, 1))
#: These say where the result goes, or how it is computed.
UNVARIED = ("out", "output", "like", "device", "workers", "plan")


@dataclass(frozen=True)
class Variant:
    label: str
    sample: Sample
    args: tuple[Any, ...]
    is_tame: bool = True
    #: It has an option that is most likely not allowed.
    is_nonsense: bool = False


def with_leaf(args: tuple[Any, ...], position: int, leaf: Any) -> tuple[Any, ...]:
    count = iter(range(len(leaves(args))))
    return mapped(lambda old: leaf if next(count) == position else copy.copy(old), args)


def of_values(sample: Sample, rng: np.random.Generator) -> Iterator[Variant]:
    """Each floating operand in turn, with an odd number in one entry, in the first, or in all."""
    args = sample.arguments()
    for position, (leaf,) in enumerate(leaves(args)):
        for name, number in (TAME | WILD).items():
            if not isinstance(leaf, np.ndarray):
                changed = {"all": type(leaf)(number)}
            else:
                places = {"first": 0, "any": rng.integers(max(leaf.size, 1)), "all": slice(None)}
                changed = {where: leaf.copy() for where in places if leaf.size}
                for where, array in changed.items():
                    array.flat[places[where]] = number
            for where, new in changed.items():
                label = f"{name} in {where} of operand {position}"
                yield Variant(label, sample, with_leaf(args, position, new), name in TAME)


def of_sizes(sample: Sample) -> Iterator[Variant]:
    args = sample.arguments()
    for name, part in RESIZINGS.items():

        def cut(leaf: Any, axis: int, part: slice = part) -> Any:
            return np.moveaxis(np.moveaxis(leaf, axis, 0)[part], 0, axis).copy()

        for position, (leaf,) in enumerate(leaves(args)):
            for axis in range(np.ndim(leaf)):
                label = f"{name} axis {axis} of operand {position}"
                yield Variant(label, sample, with_leaf(args, position, cut(leaf, axis)))
        for axis in (0, -1):
            every = mapped(lambda x, axis=axis: cut(x, axis) if np.ndim(x) else x, args)
            yield Variant(f"{name} axis {axis} of all", sample, every)
    for position, (leaf,) in enumerate(leaves(args)):
        if isinstance(leaf, np.ndarray) and leaf.size:
            for name, new in (
                ("higher", np.stack([leaf, leaf / 2])),
                ("lower", leaf[..., 0] if leaf.ndim else leaf),
            ):
                yield Variant(
                    f"{name} rank of operand {position}",
                    sample,
                    with_leaf(args, position, new.copy()),
                )


def options_of(sample: Sample) -> list[str]:
    """The keywords that the call could take. Any value will do for a flag."""
    if sample.call is not None or isinstance(sample.function, np.ufunc):
        return [*sample.keywords]
    signature = signature_of(sample.function) or inspect.Signature()
    later = list(signature.parameters.values())[len(sample.arguments()) :]
    named = [p for p in later if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    names = dict.fromkeys([*sample.keywords, *(p.name for p in named)])
    flags = {p.name for p in named if type(p.default) is bool}
    return [name for name in names if name not in flags and name not in UNVARIED]


def of_keywords(sample: Sample) -> Iterator[Variant]:
    """Each option with values that the library may well reject, and one option too many."""
    changes = [{name: value} for name in options_of(sample) for value in BAD_OPTIONS]
    for change in [*changes, {"foreign": 1}] if sample.call is None else changes:
        changed = replace(sample, keywords=sample.keywords | change)
        yield Variant(str(change), changed, sample.arguments(), is_nonsense=True)


def variants(sample: Sample, rng: np.random.Generator) -> list[Variant]:
    return [*of_values(sample, rng), *of_sizes(sample), *of_keywords(sample)]


def outcome(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            return function(*copy.deepcopy(args))
        except Exception as error:
            return error


def difference(got: Any, want: Any, only_finite: bool = False) -> str:
    """Empty if a result is the library's, or is a refusal. An error may be of another class."""
    if isinstance(got, srcdiff.SrcdiffError):
        return f"crashed: {got}" if isinstance(got, srcdiff.InternalError) else ""
    if isinstance(got, Exception) or isinstance(want, Exception):
        both = isinstance(got, Exception) and isinstance(want, Exception)
        return "" if both else f"{got!r:.100} for {want!r:.100}"
    if isinstance(want, (tuple, list)):
        if not isinstance(got, (tuple, list)) or len(got) != len(want):
            return f"{got!r:.100} for {want!r:.100}"
        return max(
            (difference(*pair, only_finite) for pair in zip(got, want, strict=True)), default=""
        )
    if not leaves(want):
        return "" if np.array_equal(got, want) else f"{got!r:.100} for {want!r:.100}"
    got, want = np.asarray(got), np.asarray(want)
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return f"{got.dtype}{got.shape} for {want.dtype}{want.shape}"
    finite = np.isfinite(want)
    with np.errstate(all="ignore"):
        # Rounding is relative to the largest entry, and to the operands, which are near 1.
        size = np.max(np.abs(want), where=finite, initial=0)
        slack = 1e-9 * (max(size, 1) if only_finite else size)
        agree = np.isclose(got, want, 1e-7, slack, equal_nan=True)
    if only_finite:
        agree = agree | ~finite
    return "" if np.all(agree) else f"{got[~agree][:3]} for {want[~agree][:3]}"
