"""What a template says about its parameters, read from its source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from inspect import Signature
from typing import Any

from srcdiff.frontend import surface as s
from srcdiff.frontend.lower import lower
from srcdiff.rules import binding
from srcdiff.rules.registry import RULES, Linear, Mode, Template


@dataclass(frozen=True)
class Interface:
    """How a function's rule takes its operands."""

    signature: Signature
    #: The parameters that derivatives pass through, and those in which they are zero.
    differentiated: frozenset[str]
    constants: frozenset[str]
    sequences: frozenset[str]
    #: Whether all operands are broadcast together, with or without a derivative.
    elementwise: bool


def interface(function: Any, mode: Mode) -> Interface | None:
    rule = RULES.rule(function, mode)
    if isinstance(rule, Linear):
        return template_interface(RULES.built_in_adjoints[function], frozenset(rule.parameters))
    return template_interface(rule, None) if rule else None


@lru_cache(maxsize=4096)
def template_interface(template: Template, differentiated: frozenset[str] | None) -> Interface:
    body = template.body
    signature = binding.parameters_of(body, 1)
    if differentiated is None:
        mentioned = subscripts(lower(body.__code__, body.__globals__).body)
        differentiated = frozenset(mentioned).intersection(signature.parameters)
    constants, sequences = frozenset(template.constants), frozenset(template.sequences)
    return Interface(signature, differentiated, constants, sequences, template.elementwise)


def subscripts(node: object) -> Iterator[str]:
    """Each `name` of a `d[name]` in a piece of the surface tree."""
    if isinstance(node, s.Index) and (name := derivative_name(node)):
        yield name
    if isinstance(node, (s.Node, list, tuple)):
        for part in vars(node).values() if isinstance(node, s.Node) else node:
            yield from subscripts(part)


def derivative_name(node: s.Index) -> str | None:
    """The name in `d[name]` or `srcdiff.d[name]`."""
    match node.owner, node.index:
        case (s.Name("d", s.Scope.GLOBAL | s.Scope.FREE) | s.Attribute(name="d"), s.Name(name)):
            return name
    return None
