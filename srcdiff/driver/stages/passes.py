"""The order of the passes between a differentiated function and one that runs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from srcdiff.backend import loader, printer, spelling
from srcdiff.backend.repeating import repeat_trivial_operations
from srcdiff.ir import types as t
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Function, Op, Role, Stmt
from srcdiff.ops import library
from srcdiff.optimize.arithmetic import simplify_arithmetic
from srcdiff.optimize.common_subexpressions import merge_common_subexpressions
from srcdiff.optimize.copy_elision import elide_copies
from srcdiff.optimize.dead_code import remove_dead_code, remove_last_stores
from srcdiff.optimize.hoisting import hoist_invariants
from srcdiff.optimize.outer_products import defer_outer_products
from srcdiff.optimize.result_names import name_results
from srcdiff.optimize.saved_copies import copy_whole_grids, read_from_copies
from srcdiff.optimize.stores import merge_stores
from srcdiff.optimize.ties import remove_ties
from srcdiff.optimize.trivial_variables import remove_trivial_variables
from srcdiff.options import Options, Product
from srcdiff.rules.registry import Mode
from srcdiff.runtime.own_values import tied
from srcdiff.specialize.interpreter import Interpreter
from srcdiff.transform.reverse.saving import NATIVE_BUDGET, PYTHON_BUDGET, Saving

WITHOUT_VALUE = (Product.GRADIENT, Product.TANGENT)


def sweep(block: Block, options: Options, visible: t.Regions) -> None:
    remove_trivial_variables(block)
    remove_dead_code(block, visible, lambda op: options.optimize or op.generated)


def prefers_formula(options: Options, call: Op, formula: list[Stmt]) -> bool:
    """A kernel does not leave machine code for a library's value, unless the formula does too."""
    if not options.jit:
        return False
    from srcdiff.native.lowering.operations import lowering_for

    made = [op for op in formula if isinstance(op, Op) and op.role is Role.RULE]
    is_native = all(lowering_for(op) or op.function is tied for op in made)
    return is_native or not all(map(walk.numeric, walk.reads(call)))


def improve(
    ctx: Interpreter, block: Block, options: Options, visible: t.Regions, separate: bool
) -> None:
    """Optimise both passes together, then save what the backward one still reads."""
    remove_ties(block, partial(prefers_formula, options))
    sweep(block, options, visible)
    if options.optimize:
        if options.jit:
            copy_whole_grids(block)
        read_from_copies(block)
        merge_common_subexpressions(block)
        simplify_arithmetic(ctx, block)
        remove_last_stores(block, visible)
        sweep(block, options, visible)
        hoist_invariants(block)
        # Hoisting brings together equal operations from different loops.
        merge_common_subexpressions(block)
    name_results(block)
    if options.product.mode is Mode.REVERSE:
        budget = (NATIVE_BUDGET if options.jit else PYTHON_BUDGET) if options.optimize else None
        Saving(block, visible, budget).run(separate)
        if options.optimize and not options.jit:
            # Lengths may no longer be read off arrays of the forward pass, which is complete.
            ctx.witnesses.clear()
            defer_outer_products(ctx, block)
        sweep(block, options, visible)


def polish(block: Block, options: Options, visible: t.Regions) -> None:
    if options.optimize:
        merge_common_subexpressions(block)
        elide_copies(block)
        merge_stores(block)
        # A copy that only outlasted a store of zeros has now lost its reason.
        elide_copies(block)
    name_results(block)


def build(
    functions: list[Function], options: Options, has_effects: bool
) -> tuple[Callable[..., Any], printer.Module]:
    """Print and load the functions. The first is the one to call."""
    if options.jit:
        # Importing Numba takes half a second, and it may not be installed.
        from srcdiff import native

        return native.build(functions, has_effects)
    for function in functions:
        spelling.respell(function.block, keeps_value=options.product not in WITHOUT_VALUE)
        repeat_trivial_operations(function)
        remove_dead_code(
            function.block,
            walk.written(function.block.body),
            lambda op: op.function in library.SHAPE_READS,
        )
    module = printer.print_module(functions)
    return loader.load(module, functions[0].name)[functions[0].name], module
