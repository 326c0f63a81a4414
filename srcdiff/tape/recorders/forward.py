"""Forward mode at run time. A value's tag is its tangent, which is freed along with it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from srcdiff.errors import SrcdiffError
from srcdiff.rules.registry import Linear, Mode, Registry, Template
from srcdiff.runtime import finite, trees
from srcdiff.runtime.arrays import is_zero
from srcdiff.tape.hooks.interception import hooked
from srcdiff.tape.recorders import derivatives, templates
from srcdiff.tape.recorders.derivatives import is_complex
from srcdiff.tape.recorders.recorder import Recorder, is_watchable
from srcdiff.tape.recorders.rules import Templated, as_array
from srcdiff.tape.watched import dispatch, nesting
from srcdiff.tape.watched.values import WATCHED, Path, Tagged, Watched, known_zero, plain, revived


@dataclass(slots=True, eq=False)
class Tangent:
    raw: Any
    #: It may have entries that are zero for not being selected.
    masked: bool = False
    #: It is an array that nothing else refers to, so a store may update it in place.
    owned: bool = False
    #: Why there is no tangent, which matters only if somebody asks for it.
    error: SrcdiffError | None = None


class ForwardAccumulator(Recorder):
    """Carries a tangent along with each operation on a watched value.

    It nests with tapes in either order. Of two accumulators, the outer one differentiates the
    tangents of the inner one.

    >>> with ForwardAccumulator() as forward:
    ...     y = forward.watch(2.0, 0.5) ** 3
    >>> forward.tangent(y)
    6.0
    """

    def __init__(self, rules: Registry | None = None) -> None:
        super().__init__(Mode.FORWARD, rules)

    def watch(self, x: Any, tangent: Any) -> Any:
        """`x`, in any nesting, with each floating leaf moving along its part of `tangent`."""
        self.require_open("watch")
        checked = nesting.mapped(checked_tangent, x, tangent)
        return nesting.mapped(self.watch_leaf, x, checked)

    def watch_leaf(self, leaf: Any, tangent: Any) -> Any:
        return leaf if tangent is None else self.tagged(leaf, Tangent(tangent))

    def tangent(self, y: Any) -> Any:
        """The tangent of each floating leaf of `y`: zeros, if it depends on nothing watched."""
        self.searches.require_none(self)
        return nesting.mapped(self.tangent_of, y)

    def tangent_of(self, leaf: Any) -> Any:
        tag = self.tag_of(leaf)
        if tag is None:
            return trees.zero_or_none(plain(leaf))
        if tag.error:
            raise tag.error
        return derivatives.finished(tag.raw, leaf.raw)

    def note_call(self, rule: Any, operands: Sequence[Any], result: Watched) -> None:
        self.note_parts(rule, operands, result.raw, {(): result})

    def note_parts(
        self, rule: Any, operands: Sequence[Any], result: Any, parts: dict[Path, Watched]
    ) -> None:
        key = self.key
        tags: dict[int, Tangent] = {
            position: operand.contents.tags[key]
            for position, operand in enumerate(operands)
            if type(operand) in WATCHED and key in operand.contents.tags
        }
        flows, lacking = rule.flowing(tuple(tags)) if rule.template else ((), "")
        error = next((tags[i].error for i in flows if tags[i].error), None)
        if lacking or not rule.template or error:
            error = error or rule.refusal(lacking)
            for part in parts.values():
                part.contents.tags[key] = Tangent(None, error=error)
            return
        tags = {position: tags[position] for position in flows}
        for tag in tags.values():
            tag.owned = False
        row = [revived(x.contents, key.order) if type(x) in WATCHED else x for x in operands]
        masked = any(tag.masked for tag in tags.values())
        if not flows:
            return
        if isinstance(rule.template, Linear):
            found = linear_tangent(rule, row, tags)
        else:
            seen = {path: revived(part.contents, key.order) for path, part in parts.items()}
            interface = rule.interface
            apply = elementwise_tangent if interface.elementwise else template_tangent
            found = apply(rule, nesting.replaced(result, seen), row, tags)
            if templates.selects(rule.template.body):
                masked = True
            elif masked and interface.elementwise:
                is_scaled = interface.only_multiplies and len(tags) == 1
                masked = is_scaled or not has_new_zeros(found, tags)
        for path, part in parts.items():
            if (tangent := nesting.part_at(found, path)) is not None:
                part.contents.tags[key] = Tangent(tangent := fitted(tangent, part.raw), masked)
                if self.checks_finite:
                    given = tuple(tag.raw for tag in tags.values())
                    finite.note_derivatives(rule.site(), *rule.reported(given, tangent, row))

    def note_refusal(self, error: SrcdiffError, sources: list[Any], result: Tagged) -> None:
        result.tags[self.key] = Tangent(None, error=error)

    def note_load(self, array: Tagged, index: Any, repeats: bool, result: Tagged) -> None:
        tag: Tangent = array.tags[self.key]
        if not tag.error:
            take = derivatives.copied_piece if tag.owned else derivatives.piece
            tag = Tangent(take(tag.raw, index), tag.masked)
        result.tags[self.key] = tag

    def note_store(
        self,
        array: Tagged,
        index: Any,
        repeats: bool,
        item: Tagged | None,
        add: bool,
        result: Tagged,
    ) -> None:
        before: Tangent | None = array.tags.get(self.key)
        stored: Tangent = item.tags[self.key] if item else Tangent(0.0)
        for tag in (before, stored):
            if tag and tag.error:
                result.tags[self.key] = tag
                return
        if before is None:
            data = np.zeros_like(result.raw)
        elif before.owned and not array.saved and before is not stored:
            data = before.raw
        else:
            data = derivatives.private(before.raw, result.raw)
        if add:
            data = derivatives.add_into(data, index, stored.raw, repeats)
        else:
            data = derivatives.put(data, index, stored.raw)
        result.tags[self.key] = Tangent(data, masked=True, owned=True)


def has_new_zeros(tangent: Any, tags: dict[int, Tangent]) -> bool:
    """Whether a slope that happens to be zero has made a zero, which no selection has dropped."""
    if tangent is None or isinstance(tangent, tuple) or np.all(plain(tangent)):
        return False
    return any(np.any((plain(tangent) == 0) & (plain(tag.raw) != 0)) for tag in tags.values())


def checked_tangent(leaf: Any, given: Any) -> Any:
    return derivatives.conformed(given, plain(leaf), "tangent") if is_watchable(leaf) else None


def fitted(tangent: Any, like: Any) -> Any:
    """A template's output with the shape of its result, and real if that is."""
    tangent = dispatch.settled(as_array(float(tangent) if type(tangent) is int else tangent))
    if is_complex(plain(tangent)) != is_complex(like):
        tangent = tangent + 0j if is_complex(like) else np.real(tangent)
    shape = getattr(like, "shape", ())
    return tangent if tangent.shape == shape else np.broadcast_to(tangent, shape)


def run(function: Any, *args: Any) -> Any:
    return (hooked(function) if nesting.holds_watched(args) else function)(*args)[0]


def elementwise_tangent(
    rule: Templated, result: Any, row: list[Any], tags: dict[int, Tangent]
) -> Any:
    """The adjoint of each operand, for a seed that is its tangent, is that operand's term."""
    assert isinstance(rule.template, Template)
    body, arguments, total = rule.template.body, rule.arguments(row), None
    for name, given in tangents_by_name(rule, row, tags).items():
        function, _ = templates.runnable(body, (rule.interface.result,), (name,))
        if rule.spares_zeros and any(tag.masked for tag in tags.values()):
            with np.errstate(invalid="ignore", divide="ignore"):
                term = run(function, given, result, *arguments)
            if term is not None and derivatives.has_nan(term):
                term = derivatives.unspoiled(term, plain(given) == 0)
        else:
            term = run(function, given, result, *arguments)
        total = term if total is None else total if term is None else total + term
    return total


def template_tangent(rule: Templated, result: Any, row: list[Any], tags: dict[int, Tangent]) -> Any:
    assert isinstance(rule.template, Template)
    body, given = rule.template.body, tangents_by_name(rule, row, tags)
    known = tuple(name for name in rule.parameters if name in rule.interface.differentiated)
    zeros = tuple(name for name in known if name not in given)
    function, _ = templates.runnable(body, known, (rule.interface.result,), zeros)
    given |= {name: known_zeros(rule.argument(name, row)) for name in zeros}
    function = hooked(function) if templates.mentions(body, is_zero) else function
    return run(function, *(given[name] for name in known), result, *rule.arguments(row))


def tangents_by_name(rule: Templated, row: list[Any], tags: dict[int, Tangent]) -> dict[str, Any]:
    """The tangent of each parameter that has an active part."""
    if not any(rule.places[i][1] for i in tags):
        return {rule.places[i][0]: tag.raw for i, tag in tags.items()}
    names = dict.fromkeys(rule.places[i][0] for i in tags)
    tangents = [tags[i].raw if i in tags else known_zeros(x) for i, x in enumerate(row)]
    return {name: rule.argument(name, tangents) for name in names}


def known_zeros(tree: Any) -> Any:
    return nesting.mapped(lambda leaf: known_zero(plain(leaf)), tree)


def zeros_like(tree: Any) -> Any:
    return nesting.mapped(lambda leaf: derivatives.zeros(plain(leaf)), tree)


def linear_tangent(rule: Templated, row: list[Any], tags: dict[int, Tangent]) -> Any:
    """The function itself, with tangents in place of the operands that it is linear in."""
    assert isinstance(rule.template, Linear)
    linear = [i for i, (name, _) in rule.places.items() if name in rule.template.parameters]
    groups: dict[int, list[int]] = {}
    for position in linear:
        operand = rule.call.operands[position] if rule.template.separately else 0
        groups.setdefault(operand, []).append(position)
    total = None
    for group in groups.values():
        if tags.keys().isdisjoint(group):
            continue
        operands = list(row)
        for position in group:
            if position in tags:
                operands[position] = like_operand(tags[position].raw, row[position])
            elif row[position] is not None:
                operands[position] = zeros_like(row[position])
        apply = dispatch.call if nesting.holds_watched(operands) else nesting.apply
        term = apply(rule.callee, operands, rule.names)
        total = term if total is None else templates.total(total, term)
    return total


def like_operand(tangent: Any, operand: Any) -> Any:
    """An array for an array, even of rank 0, since the function may be one of its methods."""
    differs = isinstance(operand, np.ndarray) and not isinstance(tangent, np.ndarray)
    return dispatch.either(np.asarray, tangent) if differs else tangent
