"""Put together the function that was asked for, from a specialised call."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from functools import partial
from typing import Any

from srcdiff.analysis.activity import is_active
from srcdiff.analysis.homes import Home
from srcdiff.driver.stages import boundary
from srcdiff.driver.stages.boundary import Entry, finished, opaque
from srcdiff.driver.stages.packing import Packing
from srcdiff.driver.stages.specialisation import Specialised, argument
from srcdiff.errors import ArgumentError, Location
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import NOTHING, TRUE, Block, Const, Effect, Op, Pack, Stmt, Value, Var, Zero
from srcdiff.options import Options, Product
from srcdiff.rules.registry import Mode
from srcdiff.runtime import care, heap, trees
from srcdiff.runtime.arguments import conform, require_scalar, scalar_error
from srcdiff.specialize.control import sequences
from srcdiff.specialize.data import library_objects
from srcdiff.specialize.state import Context, externals as ext
from srcdiff.transform.common import Transform
from srcdiff.transform.forward import Forward
from srcdiff.transform.reverse.backward import Reverse

GRADIENTS = (Product.GRADIENT, Product.VALUE_AND_GRADIENT)


@dataclass
class Assembled:
    #: For the arguments, and for the tangents or the heap that follow the positional ones.
    params: list[Var]
    extras: list[Var]
    block: Block
    #: The parameters of the backward pass, if that is to be a function of its own.
    late: list[Var] | None = None


def finish_result(options: Options, ctx: Context, result: Value) -> Value:
    """The result in the core's form. For a gradient, a pair of the scalar and any extra data."""
    if options.product.is_call:
        return ctx.escape(result)
    if options.product not in GRADIENTS:
        return written_out(ctx, library_objects.for_caller(ctx, result, is_constant=False))
    aux: Value = NOTHING
    if options.has_aux:
        items = sequences.static_items(ctx, result)
        if walk.numeric(result) or (items is not None and len(items) != 2):
            cause = "With has_aux=True, the function must return a pair of a value and extra data."
            ctx.refuse(ArgumentError(cause, "", ctx.returned_at))
        result, aux = (ctx.apply(operator.getitem, result, Const(i)) for i in range(2))
    number, cls = walk.numeric(result), ctx.class_of(result)
    if cls or (number and number.kinds == {"c"}):
        ctx.refuse(scalar_error(f"a {cls.__name__ if cls else 'complex value'}", ctx.returned_at))
    is_real_scalar = number and number.rank == 0 and not (number.optional or number.may_be_complex)
    if not is_real_scalar or walk.is_tensor(result):
        ctx.where = ctx.returned_at
        ctx.emit(require_scalar, (result,), effect=Effect.VISIBLE)
    aux = library_objects.for_caller(ctx, aux, is_constant=True)
    return walk.pack(result, written_out(ctx, aux))


def written_out(ctx: Context, value: Value) -> Value:
    value = ctx.operand(value)
    for var in walk.variables(value):
        ctx.finds_leaves_of(var.type if isinstance(var.type, t.Ref) else t.UNKNOWN)
    return value


class Assembler:
    def __init__(
        self,
        specialised: Specialised,
        packing: Packing | None,
        options: Options,
        where: Location | None,
    ) -> None:
        self.packing = packing
        self.function, self.ctx = specialised.ctx, specialised.ctx.for_derivatives()
        self.options, self.primal, self.ctx.where = options, self.function.block, where
        self.call = self.ctx.externals.call
        self.entry = Entry(self.ctx, self.primal)
        self.result = specialised.result or walk.pack(Const(0.0), NOTHING)
        self.by_heap = ext.HEAP_ENTRY in self.ctx.facts.flags
        self.written = walk.written(self.primal.body)

    def assemble(self) -> Assembled:
        return self.forward() if self.options.product.mode is Mode.FORWARD else self.reverse()

    def complete(
        self, transform: Transform, result: Value, extras: list[Var], tables: list[Var]
    ) -> Assembled:
        """Add the entry. `tables` are the heap and marks that the first pass needs."""
        block = self.ctx.block
        block.yields = [result]
        walk.remove_operations(block, lambda op: op.function is syntax.MARKER)
        walk.note_writes_of_calls(block.body)
        uses_heap = boundary.uses(block, transform.heap, *tables)
        mirrored = (var for var in self.entry.holders if transform.homes.of(var) is Home.MIRROR)
        are_repacked = bool(self.packing and self.packing.given and self.options.is_inner)
        written = self.written | walk.regions(*mirrored)
        params, start = self.entry.statements(written, uses_heap, are_repacked)
        made: list[Stmt] = [self.new_table(var) for var in tables if var not in extras]
        block.body[:0] = [*start, *made]
        if self.packing and self.ctx.is_native:
            self.packing.bring_into_kernel(self.ctx, block)
        return Assembled(params, extras, block)

    def forward(self) -> Assembled:
        ctx, entry = self.ctx, self.entry
        self.primal.yields = [self.result]
        transform = Forward(self.function, ctx, self.primal, self.options.check_finite)
        (result,) = self.primal.yields
        extras = [Var(t.UNKNOWN, f"d{entry.holders[i].hint}", named=True) for i in self.call.wrt]
        given: dict[Var, Value] = {}
        for position, tangent in zip(self.call.wrt, extras, strict=True):
            if self.by_heap:
                holder = entry.holders[position]
                conformed = opaque(ctx, conform, tangent, holder, Const("tangent"))
                transform.on_heap("set_tree", holder, self.with_care(conformed))
            else:
                given |= {var: self.with_care(x) for var, x in entry.tangents(position, tangent)}
        if self.packing and self.function.given_columns:
            trees_ = [self.with_care(entry.conformed[i]) for i in self.packing.trees(entry)]
            transform.tangents |= self.packing.tangents(entry, transform, trees_)
        for var in filter(is_active, walk.free_variables(self.primal)):
            transform.define(var, given.get(var, Zero(var)))
        transform.run(self.primal.body, outermost=True)
        if self.options.product.is_call:
            return self.complete(transform, result, [transform.heap], [transform.heap])
        entry.check_copies()

        def tangent_of(value: Value) -> Value:
            if isinstance(value, Pack):
                return value.mapped(tangent_of)
            if number := walk.numeric(value):
                is_constant = not number.may_be_inexact and value is not result
                if is_constant:
                    return NOTHING
                return finished(transform, transform.tangent(value), value)
            if value in transform.in_heap:
                return transform.on_heap("read_tree", value, like=value)
            return opaque(ctx, trees.zeros_like_tree, value)

        tangent_ = tangent_of(result)
        if self.vouches:
            tangent_ = self.on_leaves(care.vouched, tangent_, result)
        with_value = self.options.product is Product.VALUE_AND_TANGENT
        returned = walk.pack(result, tangent_) if with_value else tangent_
        return self.complete(transform, returned, extras, [transform.heap])

    def reverse(self) -> Assembled:
        ctx, product = self.ctx, self.options.product
        is_gradient = product in GRADIENTS
        pair = self.result if is_gradient else walk.pack(self.result, NOTHING)
        assert isinstance(pair, Pack)
        value, aux = pair.items
        # Whoever gets a pullback may change the arguments and results before calling it.
        outside = walk.regions(value, *ctx.externals.holders.values()) | {t.SHARED, t.EXTERNAL}
        changed_later = t.NO_REGIONS if is_gradient else outside
        turn = Op(syntax.TURN, (pair,), effect=Effect.VISIBLE, writes=changed_later)
        self.primal.body.append(turn)
        self.primal.yields = [value]
        checks = self.options.check_finite
        transform = Reverse(self.function, ctx, self.primal, checks, changed_later)
        returned = turn.args[0]
        assert isinstance(returned, Pack)
        value, aux = returned.items
        self.primal.body.pop()

        roots = {}
        for position in self.call.wrt if self.by_heap else ():
            roots[position] = opaque(ctx, heap.frozen, self.entry.holders[position])
            transform.mark(roots[position], "mark_all")
        inputs = [var for var in walk.free_variables(self.primal) if is_active(var)]
        for var in inputs:
            transform.enter(var)
        for position in () if self.by_heap else self.call.wrt:
            for var in self.entry.leaves(position).values():
                if transform.homes.of(var) is Home.HEAP:
                    transform.mark(var)
        transform.record(self.primal)
        recorded = list(ctx.block.body)
        self.entry.check_copies()
        is_vjp = product is Product.VJP
        kept = walk.map_leaves(value, partial(self.kept, transform)) if is_vjp else value
        turn.args = () if is_gradient else (value,)
        ctx.block.body.append(turn)
        if not product.is_call:
            ctx.block.body.append(self.new_table(transform.heap))

        seed = Var(t.UNKNOWN, "seed", named=True)
        if self.vouches:
            self.on_leaves(care.require_finite, *((value,) if is_gradient else (kept, seed)))
        if is_gradient:
            transform.add(value, Const(1.0))
        elif product is Product.VJP:
            self.seed(transform, kept, seed)
        transform.reverse(recorded)
        result = NOTHING if product.is_call else self.gradients(transform, roots)
        if transform.reusable:
            # Taking a gradient cleared its mirror for the next call. Do so for the other inputs.
            wrt = () if self.by_heap else self.call.wrt
            taken = {var for position in wrt for var in self.entry.leaves(position).values()}
            for var in inputs:
                if var not in taken and transform.homes.of(var) is Home.MIRROR:
                    transform.take(var)
        transform.read_shapes_from_originals(ctx.block)
        if product is Product.VALUE_AND_GRADIENT:
            result = walk.pack(walk.pack(value, aux) if self.options.has_aux else value, result)
        elif self.options.has_aux:
            result = walk.pack(result, aux)
        tables = [transform.marks]
        assembled = self.complete(transform, result, tables if product.is_call else [], tables)
        assembled.late = None if is_gradient else [transform.heap if product.is_call else seed]
        return assembled

    def kept(self, transform: Reverse, leaf: Value) -> Value:
        """A part of the result as it is now, whatever the caller goes on to put in it."""
        if not isinstance(leaf, Var) or walk.numeric(leaf):
            return leaf
        frozen = opaque(self.ctx, heap.frozen, leaf)
        assert isinstance(frozen, Var)
        transform.in_heap.update([frozen] if leaf in transform.in_heap else [])
        return frozen

    def seed(self, transform: Reverse, value: Value, given: Var) -> None:
        ctx = self.ctx

        def distribute(part: Value, seed: Value) -> None:
            if isinstance(part, Pack):
                for key, item in zip(part.keys or range(len(part.items)), part.items, strict=True):
                    distribute(item, opaque(ctx, operator.getitem, seed, walk.literal(key)))
            elif part in transform.in_heap:
                transform.on_heap("add_tree", part, self.with_care(seed))
            elif isinstance(part, Var) and part in transform.needed:
                conformed = boundary.conformed_leaf(ctx, seed, part, "seed")
                transform.add(part, self.with_care(conformed))

        if value not in transform.needed:
            checked = opaque(ctx, conform, given, value, Const("seed"), effect=Effect.VISIBLE)
            distribute(value, checked)
        else:
            distribute(value, given)

    def gradients(self, transform: Reverse, roots: dict[int, Value]) -> Value:
        def leaf(var: Var) -> Value:
            is_own = var in transform.buffered and transform.homes.of(var) is Home.VALUE
            return transform.name(finished(transform, transform.take(var), var, is_own), var)

        gradients = [transform.on_heap("read_tree", root, like=root) for root in roots.values()]

        def take(var: Var) -> Value:
            return transform.take(var) if var in transform.lists else leaf(var)

        packed: dict[int, Value] = {}
        if self.packing and self.packing.given:
            packed = self.packing.gradients(self.entry, transform, take)
        for position in () if roots else self.call.wrt:
            gradients.append(packed.get(position) or self.entry.gradient(argument(position), leaf))
        return walk.pack(*gradients) if isinstance(self.options.wrt, tuple) else gradients[0]

    def new_table(self, var: Var) -> Op:
        assert isinstance(var.type, t.Opaque)
        zero = (Const(care.DEAD),) if self.options.careful and var.type.cls is heap.Heap else ()
        return Op(var.type.cls, zero, {}, var, Effect.STATEFUL, generated=True)

    def with_care(self, seed: Value) -> Value:
        """A seed or tangent as the derivative takes it, once it is known to fit."""
        if not self.options.careful:
            return seed
        # To a higher order a seed is a variable, which may happen to be zero.
        function = care.revived if self.options.is_inner else care.as_seed
        if not walk.numeric(seed):
            return opaque(self.ctx, function, seed)
        is_live = TRUE if self.options.is_inner else self.ctx.apply(operator.ne, seed, Const(0))
        return self.ctx.apply(care.spared, is_live, seed)

    def on_leaves(self, function: Any, tree: Value, *others: Value) -> Value:
        operands = (tree, *others)
        if not walk.numeric(tree):
            function, operands = trees.tree_map, (Const(function), *operands)
        return opaque(self.ctx, function, *operands, effect=Effect.VISIBLE)

    @property
    def vouches(self) -> bool:
        """Whether the derivative must stay NaN where the value itself is not finite."""
        return self.options.careful and not (self.options.is_inner or self.options.product.is_call)
