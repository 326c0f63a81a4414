"""Split a function into a kernel and its host: the Python that runs before and after it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from math import prod
from typing import Any

import numpy as np

from srcdiff.analysis.demand import is_store
from srcdiff.backend import spelling
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Const, Effect, Function, Method, Op, Pack, Stmt, Value, Var
from srcdiff.native import examples, handlers, late_failures, python_lines, snapshots, tuples
from srcdiff.native.arrays.registry import LOWERINGS
from srcdiff.native.formulas import Affine, crossing, list_types, memory_order, refusals
from srcdiff.native.formulas.elements import INDEX, ListOf
from srcdiff.native.formulas.list_types import is_list
from srcdiff.native.formulas.scalar_builder import alone_or_tuple
from srcdiff.native.loops.dividing import Divider
from srcdiff.native.loops.expansion import expand
from srcdiff.native.loops.fusion import fuse
from srcdiff.native.loops.hoisting import hoist_allocations
from srcdiff.native.loops.pruning import prune
from srcdiff.native.loops.rows import group_rows
from srcdiff.native.lowering import forms, outlining
from srcdiff.native.lowering.control import Varying
from srcdiff.native.lowering.environment import KnownLayout
from srcdiff.native.lowering.operations import KernelBuilder, lowering_for
from srcdiff.native.machine import bridge, checks, exits
from srcdiff.native.objects.coding import code_objects
from srcdiff.native.unwinding import unwind_recursions
from srcdiff.optimize.dead_code import remove_dead_code
from srcdiff.transform.reverse.saving import STACK

#: Rows that are no longer than this are worth unrolling, and keeping in registers.
FEW_COLUMNS = 8


@dataclass
class Split:
    """`signature` has None for a stack, whose type comes from the kernel that filled it."""

    host: Function
    kernel: Function
    #: The loops that threads may share, and the Python functions that the kernel calls.
    parts: list[Function]
    helpers: list[Function]
    signature: list[Any]
    #: The host's variables for the kernel's operands and results.
    operands: list[Value]
    results: list[Var]
    #: Whether the host has an effect before the kernel starts.
    acts_first: bool
    #: The spans of operations that the kernel calls as Python.
    called: list[list[Op]]


@dataclass(frozen=True)
class Freedoms:
    """What a kernel may assume, given what else the function does."""

    #: Lengths that might be broadcast are equal, and a loop's checks may come before it.
    is_optimistic: bool
    #: The function has no effects, so any call can start again as Python.
    can_restart: bool
    #: The kernel is only a part of the function, and Python may take over from its start.
    is_section: bool = False
    #: Sizes are like those of the first call, and a call with others can start again.
    is_sized: bool = True
    may_outgrow: bool = False


def prepare(functions: list[Function], has_effects: bool) -> None:
    """Rewrite what a kernel holds in another form, and refuse what it plainly cannot hold."""
    found: set[Var] = set()
    for function in functions:
        refusals.refuse_dynamic_code(function.block)
        refusals.refuse_other_dtypes(function.block)
        unwind_recursions(function.block)
        handlers.remove_handlers(function.block, has_effects)
        list_types.tabulate_inputs(function)
        found |= set(filter(list_types.is_own_tuple, walk.definitions(function.block.body)))
        list_types.tuples_as_lists(function.block, function is functions[0])
        snapshots.keep_in_lists(function.block)
    if not functions[1:]:
        code_objects(functions[0])
    list_types.type_lists(functions)
    if not functions[1:]:
        tuples.as_arrays(functions[0].block, found)


def partition(function: Function) -> tuple[list[Op], list[Stmt], list[Op]]:
    """The statements for before the kernel, for the kernel, and for after it."""
    before: list[Op] = []
    inside: list[Stmt] = []
    after: list[Op] = []
    early, late = set(function.params), set[Var]()
    written, has_acted = t.NO_REGIONS, False
    for stmt in function.block.body:
        if isinstance(stmt, Op):
            reads, is_native = walk.reads(stmt), crossing.is_all_native(stmt)
            is_edge = stmt.boundary and not (stmt.function in LOWERINGS and is_native)
            is_ready = early.issuperset(reads) and written.isdisjoint(walk.regions(*reads))
            if is_edge and is_ready and (stmt.result or not inside):
                before.append(stmt)
                early.update(walk.results(stmt))
                continue
            if is_edge or not late.isdisjoint(reads):
                after.append(stmt)
                late.update(walk.results(stmt))
                continue
            may_lead = not inside or stmt.effect is not Effect.VISIBLE
            may_lead = may_lead or outlining.is_routine([stmt], in_loop=False)
            is_python = not is_native and stmt.function is not syntax.TURN
            if is_ready and is_python and may_lead and not has_acted:
                outlining.check_allowed([stmt])
                before.append(stmt)
                early.update(walk.results(stmt))
                continue
        inside.append(stmt)
        written |= walk.written([stmt])
        has_acted |= any(map(acts_on_python, walk.operations([stmt])))
    for var in late.intersection(walk.free_variables(Block(inside))):
        raise refusals.cannot_hold(var, next(op for op in after if var in walk.results(op)))
    return before, inside, after


def acts_on_python(op: Op) -> bool:
    on_objects = not crossing.is_all_native(op)
    is_unknown = not (op.generated or is_store(op) or lowering_for(op))
    is_python = on_objects or outlining.is_always_allowed(op)
    return (op.effect is not Effect.PURE and is_python) or (
        is_unknown and op.effect is Effect.VISIBLE
    )


def split(function: Function, freedoms: Freedoms, fresh_name: Callable[[str], str]) -> Split:
    before, inside, after = partition(function)
    rest = Block(list(map(replace, after)), list(function.block.yields))
    defined = walk.definitions(inside)
    outputs = [var for var in walk.free_variables(rest) if var in defined]
    block = Block(inside, list(outputs))
    # Lists that go from a forward pass to its pullback stay as they are.
    ends = (walk.reads(op) for op in after if op.function is partial)
    sealed = {var for var in chain(function.params, *ends) if var.type == STACK or is_list(var)}
    sealed.update(var for var in outputs if var.type == STACK)
    varying: Varying = set()
    # A list that crosses to Python, or to another kernel, holds real arrays.
    pushed = (
        walk.reads(op) for op in walk.operations(inside) if sealed and op.function == Method("push")
    )
    crossing_lists = (var.type for var in chain(function.params, outputs, *pushed))
    shapes: dict[ListOf, Any] = {each: None for each in crossing_lists if isinstance(each, ListOf)}
    if any(var.type == STACK for var in function.params):
        shapes |= {x.type: None for x in walk.definitions(inside) if isinstance(x.type, ListOf)}
    # Each attempt may find more loop variables whose layouts vary, and lists of small arrays.
    while True:
        count = len(varying)
        builder = KernelBuilder(block, freedoms.is_optimistic, varying, freedoms.can_restart)
        builder.item_shapes = dict(shapes)
        if freedoms.is_section:
            builder.lasting = walk.regions(*function.params)
        params = receive(builder, sealed, freedoms.is_sized and freedoms.may_outgrow)
        builder.lower(block)
        if len(varying) == count and shapes == builder.item_shapes:
            break
        shapes = builder.item_shapes
    python_lines.refuse_slow_loops(block, builder.called)
    acts_first = any(op.effect is Effect.VISIBLE and not op.boundary for op in before)
    if not freedoms.can_restart:
        late_failures.refuse_growing_integers(block, builder, acts_first, freedoms.is_section)
    body: list[Stmt] = list(map(replace, before))
    builder.where, builder.comment = function.where, ""
    returned, results, rebuilding = give_back(builder, outputs, sealed, rest)
    lowered = Block(builder.body, [returned])
    prune(lowered, builder.overlaps)
    fuse(lowered, builder.overlaps)
    companions = {form.atom for form in builder.forms.values()}
    guesses = builder.guesses if freedoms.is_sized else None
    limits = companions, builder.raising, guesses, freedoms.may_outgrow
    divider = Divider(builder.overlaps, fresh_name, *limits)
    group_rows(lowered, builder.overlaps, divider.guess_length)
    expand(lowered, builder.overlaps)
    remove_dead_code(lowered, walk.written(lowered.body))
    divider.run(lowered)
    for loops in (lowered, *(part.block for part in divider.parts)):
        spelling.respell(loops)
        remove_dead_code(loops, walk.written(loops.body))
        hoist_allocations(loops)

    used = walk.count_uses(lowered)
    passed: dict[Var, tuple[Value, Any]] = {}
    for var, op in builder.ordered.items():
        operands = var, Const(op.where)
        body.append(Op(memory_order.in_row_order, operands, effect=Effect.VISIBLE, where=op.where))
    places = {var: place for place, var in enumerate(function.params)}
    for var, own in sorted(params.items(), key=lambda item: places.get(item[0], len(places))):
        if any(used[param] for param in own):
            passed |= dict(zip(own, hand_over(var, builder, body), strict=True))
    for var, made in builder.outlined.items():
        var.hint = made.function.name = fresh_name(made.function.name)
    passed |= {var: (Const(made.function), made.type) for var, made in builder.outlined.items()}
    name, where = fresh_name("kernel"), function.where
    kernel = Function(name, list(passed), lowered, "Compiled by Numba.", where)
    arguments = [value for value, _ in passed.values()]
    call = Op(kernel, tuple(arguments), {}, alone_or_tuple(results), Effect.VISIBLE, where=where)
    if isinstance(returned, Pack):
        call.result = walk.pack(*results)
    if not rest.body and call.result and walk.same(rest.yields[0], call.result):
        rest.yields = [result := Var(t.UNKNOWN, "result")]
        call.result, call.effect = (result, Effect.STATEFUL)
    host = replace(function, block=Block([*body, call, *rebuilding, *rest.body], rest.yields))
    helpers = [made.function for made in builder.outlined.values()]
    for each in (host, *helpers):
        spelling.respell(each.block)
    signature = [type_ for _, type_ in passed.values()]
    if freedoms.can_restart:
        walk.remove_operations(lowered, lambda op: op.function is exits.note_effect)
    return Split(
        host,
        kernel,
        divider.parts,
        helpers,
        signature,
        arguments,
        results,
        acts_first,
        builder.called,
    )


def receive(builder: KernelBuilder, sealed: set[Var], may_expect: bool) -> dict[Var, list[Var]]:
    """The kernel's parameters for each of its inputs."""
    params: dict[Var, list[Var]] = {}
    for var in builder.inputs:
        if var in sealed or not crossing.is_native(var):
            params[var] = [param := replace(var, origin=None, named=True)]
            opened = var in sealed and builder.compute(bridge.unseal, [param], var.type, var.hint)
            builder.env[var] = opened or param
        else:
            params[var] = own = crossing.parts_of(var)
            layout = KnownLayout(dense=not builder.is_changed(var))
            if may_expect and (columns := few_columns(var)):
                axes = own[0], Const(len(var.shape or ()) - 1)
                length = builder.compute(syntax.dimension, axes, INDEX)
                builder.perform(checks.expect_length, (length, Const(columns)))
                layout = replace(layout, lengths=(*[None] * axes[1].value, Affine(columns)))
            builder.receive([var], [own], [layout])
            if walk.numeric(var) and (guess := examples.value_of(var)) is not None:
                builder.guesses[own[0]] = guess
            params[var] = [*own, *builder.companions([var])]
    return params


def few_columns(var: Var) -> int | None:
    """The length of the last axis, if an input looks like a table of points in space."""
    *rows, columns = [examples.length_of(dim) or 0 for dim in var.shape or ()] or [0]
    return columns if 1 < columns <= FEW_COLUMNS and prod(rows) >= 4 * columns else None


def hand_over(var: Var, builder: KernelBuilder, body: list[Stmt]) -> list[tuple[Value, Any]]:
    """Each component of an input as the kernel takes it, with its type for Numba."""
    if var.type == STACK or is_list(var):
        return [(var, None)]
    if not crossing.is_native(var):
        return [(var, bridge.Borrowed())]
    found: list[tuple[Value, Any]] = []
    for part in crossing.take_apart(var, body):
        held, given = crossing.held_as(part.type), walk.numeric(part)
        assert held and given
        is_written = held.is_array and builder.is_changed(var)
        if held.is_array and not (is_written and given.dtype):
            # Naming the dtype also brings the bytes into this machine's order.
            convert = np.ascontiguousarray if held.rank and not is_written else np.asarray
            dtype = Const(np.dtype(held.dtype).type)
            part = crossing.host_op(body, convert, part, dtype, like=part)
        if is_written:
            # A turn stands for what others write later.
            ops = (
                op for op in walk.operations(builder.current.body) if op.function is not syntax.TURN
            )
            is_only_kept = walk.written(ops).isdisjoint(walk.regions(var))
            check = crossing.as_it_is if is_only_kept else crossing.writable
            part = crossing.host_op(body, check, part, like=part)
        found.append((part, crossing.numba_type(held, "A" if is_written else "C")))
    if forms.mixed([var]):
        form = crossing.host_op(body, forms.form_at_run_time, var, like=Var(t.INT, "form"))
        found.append((form, crossing.numba_type(t.INT)))
    return found


def give_back(
    builder: KernelBuilder, outputs: list[Var], sealed: set[Var], rest: Block
) -> tuple[Value, list[Var], list[Stmt]]:
    """What the kernel returns, the host's variables for it, and the statements that rebuild it."""
    returned: list[Value] = []
    results: list[Var] = []
    rebuilding: list[Stmt] = []
    mapping: dict[Var, Value] = {}
    for var in outputs:
        if var in sealed:
            returned.append(builder.compute(bridge.seal, [builder.env[var]], t.UNKNOWN))
            results.append(var)
            continue
        builder.require_native([var], builder.makers.get(var) or Stmt(where=builder.where))
        returned += builder.flatten_all([var], [var])
        if crossing.is_int_or_float(var):
            returned.append(builder.is_python_int(var))
        parts, mapping[var] = crossing.from_kernel(var, rebuilding)
        results += parts
    walk.substitute(rest, mapping)
    if walk.same(rest.yields[0], walk.pack(*results)):
        return walk.pack(*returned), results, rebuilding
    return alone_or_tuple(returned), results, rebuilding
