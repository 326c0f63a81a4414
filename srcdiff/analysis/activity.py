"""Which values are active: those that may depend differentiably on an argument in `wrt`.

The answer is kept as a mark on each number's type, and as the role of each operation. The
specialiser marks the user's function as it goes, since it must know what to inline. `activate`
does the same for any other core, and refuses what only the specialiser could rewrite. Doubt means
active.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from srcdiff.analysis.flow import Flow
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Effect, Op, Role, Value, Var
from srcdiff.ir.types import Numeric
from srcdiff.ops import library, record_of
from srcdiff.rules import binding, policy, templates
from srcdiff.rules.policy import Treatment
from srcdiff.rules.registry import RULES, Mode


def is_active(value: Value) -> bool:
    return bool((number := walk.numeric(value)) and number.active)


def differentiated(op: Op, mode: Mode) -> list[Var]:
    """The operands of a rule through which derivatives pass."""
    if op.function is operator.getitem:
        return walk.variables(op.args[0])
    interface = None if op.refusal else templates.interface(op.function, mode)
    if interface is None:
        return walk.reads(op)
    bound = binding.bind(op.function, interface.signature, op.args, op.kwargs)
    return walk.variables(*(bound[name] for name in bound if name in interface.differentiated))


def carriers(op: Op, mode: Mode) -> list[Var]:
    """The operands whose derivatives reach an operation's results, or the memory that it writes."""
    if policy.by_rule(op.function, mode) is Treatment.CONSTANT or record_of(op.function).stops:
        return []
    return differentiated(op, mode)


def find_active(block: Block, sources: Iterable[Var], mode: Mode) -> set[Var]:
    """`sources`, and what depends on them. An integer or a flag passes nothing on."""
    flow = Flow(block, lambda op: carriers(op, mode))
    return flow.targets(sources, lambda var: not (n := walk.numeric(var)) or n.may_be_inexact)


def activate(block: Block, sources: Iterable[Var], mode: Mode) -> None:
    """Mark what depends on `sources`, and give the operations that it passes through a role."""
    for var in find_active(block, sources, mode):
        if isinstance(var.type, Numeric):
            var.type = replace(var.type, active=True)
    for op in (each for each in walk.operations(block.body) if each.role is Role.PLAIN):
        is_array = bool(op.args and walk.numeric(op.args[0]))
        if is_array and op.function in (operator.setitem, np.add.at, *syntax.ADDITIONS):
            op.role = Role.STORE if is_active(op.args[0]) else op.role
        elif any(map(is_active, carriers(op, mode))) and record_of(op.function).handles is None:
            name = library.name_for(op.function)
            error = mode.error(f"`{name}` has no template, and needs one here.", "", op.where)
            if op.writes or (op.effect is Effect.VISIBLE and not op.result):
                # It writes the value somewhere, so no result is left to carry a refusal.
                raise error
            if any(map(is_active, walk.results(op))):
                has_rule = op.function is operator.getitem or RULES.rule(op.function, mode)
                op.role, op.refusal = Role.RULE, None if has_rule else error
