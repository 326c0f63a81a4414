"""The order of the passes between a differentiated function and one that runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from srcdiff.backend import loader, printer, spelling
from srcdiff.backend.idioms import restore_idioms
from srcdiff.backend.repeating import repeat_trivial_operations
from srcdiff.building.emitter import Emitter
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Block, Function, Op, Role, Stmt, Var
from srcdiff.ops import record_of
from srcdiff.optimize.arithmetic import simplify_arithmetic
from srcdiff.optimize.common_subexpressions import merge_common_subexpressions
from srcdiff.optimize.copy_elision import elide_copies
from srcdiff.optimize.dead_code import remove_dead_code, remove_last_stores
from srcdiff.optimize.hoisting import hoist_invariants
from srcdiff.optimize.identities import remove_identities
from srcdiff.optimize.outer_products import defer_outer_products
from srcdiff.optimize.result_names import name_results
from srcdiff.optimize.saved_copies import copy_whole_grids, read_from_copies
from srcdiff.optimize.stores import merge_stores
from srcdiff.optimize.ties import remove_ties
from srcdiff.optimize.triangular_solves import substitute_in_solves
from srcdiff.optimize.trivial_variables import remove_trivial_variables
from srcdiff.options import Options, Product
from srcdiff.rules.registry import Mode
from srcdiff.runtime.own_values import tied
from srcdiff.transform.reverse.saving import NATIVE_BUDGET, PYTHON_BUDGET, Saving

WITHOUT_VALUE = (Product.GRADIENT, Product.TANGENT)
#: Each is called after every pass, with its name and the block. The tests validate from here.
OBSERVERS: list[Callable[[str, Block], object]] = []
LARGE_MATRIX = 4096
T = TypeVar("T")


@dataclass(eq=False)
class Staged:
    """Stands in a version for the functions that have not been printed."""

    functions: list[Function]
    #: Whatever has been made of them.
    made: Any = None

    def __call__(self, *args: Any) -> Any:
        raise AssertionError("a staged version only lends its core")


def observe(name: str, block: Block) -> None:
    for observer in OBSERVERS:
        observer(name, block)


def run(step: Callable[..., T], *args: Any) -> T:
    """Run a pass, which edits the block among its arguments."""
    result = step(*args)
    observe(step.__name__, next(arg for arg in args if isinstance(arg, Block)))
    return result


def sweep(block: Block, options: Options, visible: t.Regions) -> None:
    run(remove_trivial_variables, block)
    run(remove_dead_code, block, visible, lambda op: options.optimize or op.generated)


def prefers_formula(options: Options, call: Op, formula: list[Stmt]) -> bool:
    """A kernel does not leave machine code for a library's value, unless the formula does too."""
    if not options.jit:
        return False
    from srcdiff.native.lowering.operations import lowering_for

    made = [op for op in formula if isinstance(op, Op) and op.role is Role.RULE]
    is_native = all(lowering_for(op) or op.function is tied for op in made)
    return is_native or not all(map(walk.numeric, walk.reads(call)))


def is_worth_deferring(options: Options, matrix: Var) -> bool:
    """Machine code updates a matrix that fits the cache quicker than it stores two rows."""
    if not options.jit:
        return True
    from srcdiff.native.examples import size_of

    return size_of(matrix) >= LARGE_MATRIX


def improve(
    ctx: Emitter, block: Block, options: Options, visible: t.Regions, separate: bool
) -> None:
    """Optimise both passes together, then save what the backward one still reads."""
    run(remove_ties, block, partial(prefers_formula, options))
    sweep(block, options, visible)
    if options.optimize:
        if options.jit:
            run(copy_whole_grids, block)
        run(read_from_copies, block)
        run(merge_common_subexpressions, block)
        run(simplify_arithmetic, ctx, block)
        run(remove_identities, block)
        run(remove_last_stores, block, visible)
        sweep(block, options, visible)
        run(hoist_invariants, block)
        # Hoisting brings together equal operations from different loops.
        run(merge_common_subexpressions, block)
    run(name_results, block)
    if options.product.mode is Mode.REVERSE:
        budget = (NATIVE_BUDGET if options.jit else PYTHON_BUDGET) if options.optimize else None
        Saving(block, visible, budget).run(separate)
        observe("save", block)
        if options.optimize:
            # Lengths may no longer be read off arrays of the forward pass, which is complete.
            ctx.witnesses.clear()
            run(defer_outer_products, ctx, block, partial(is_worth_deferring, options))
        sweep(block, options, visible)


def polish(block: Block, options: Options, visible: t.Regions) -> None:
    if options.optimize:
        run(merge_common_subexpressions, block)
        run(elide_copies, block)
        run(merge_stores, block)
        # Some copies were needed only because of a store of zeros, which has just gone.
        run(elide_copies, block)
    run(name_results, block)


def build(
    functions: list[Function], options: Options, has_effects: bool
) -> tuple[Callable[..., Any], printer.Module]:
    """Print and load the functions. The first is the one to call."""
    if options.staged:
        names = [f"p{place}" for place in range(len(functions[0].params))]
        return Staged(functions), printer.Module("", {}, {}, [names])
    for function in (
        functions if options.optimize and options.order == 1 and not options.is_inner else ()
    ):
        # A kernel calls LAPACK itself in loops.
        run(substitute_in_solves, function.block, not options.jit)
    if options.jit:
        # Importing Numba takes half a second, and it may not be installed.
        from srcdiff import native

        return native.build(functions, has_effects, options.threads)
    for function in functions:
        run(restore_idioms, function.block)
        run(spelling.respell, function.block, options.product not in WITHOUT_VALUE)
        repeat_trivial_operations(function)
        remove_dead_code(
            function.block,
            walk.written(function.block.body),
            lambda op: record_of(op.function).reads_only == "shape",
        )
    module = printer.print_module(functions, with_helpers=options.optimize and not options.is_inner)
    return loader.load(module, functions[0].name)[functions[0].name], module
