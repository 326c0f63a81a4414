"""From a call to a version of its derivative: specialise, differentiate, optimise, print, load."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from traceback import walk_tb
from typing import Any

from srcdiff.backend.naming import identifier
from srcdiff.building.builder import Builder
from srcdiff.callables import location_of, name_of
from srcdiff.driver import fallback
from srcdiff.driver.stages import (
    assembly,
    outline,
    packing,
    repeatability,
    reruns,
    searches,
    specialisation,
)
from srcdiff.driver.stages.lengths import Axis, are_equal, guarded_lengths
from srcdiff.driver.stages.passes import build, improve, observe, polish, run
from srcdiff.driver.stages.singular_points import SingularPoints
from srcdiff.errors import (
    InternalError,
    Location,
    PythonLine,
    SrcdiffError,
    UnsupportedError,
    running_location,
)
from srcdiff.externals.calls import Call
from srcdiff.externals.paths import Kind, Path
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Const, Function, Op
from srcdiff.ir.validate import validate
from srcdiff.optimize.common_subexpressions import merge_repeated_reads
from srcdiff.optimize.hoisting import hoist_invariants
from srcdiff.optimize.stabilisers import freeze_stabilisers
from srcdiff.optimize.unsharing import unshare_loops
from srcdiff.options import Options, Product
from srcdiff.rules.registry import RULES, Mode, using
from srcdiff.runtime import language, tensors
from srcdiff.specialize.control.variables import stored_fields
from srcdiff.specialize.interpreter import Interpreter
from srcdiff.specialize.state.facts import NUMBERS
from srcdiff.transform.reverse.splitting import split
from srcdiff.transform.spectral import Spectral

#: The compiler recurses about thirty frames deep for each inlined call or nested block.
RECURSION_LIMIT = 20_000
DESCRIPTIONS = {
    Product.GRADIENT: "Gradient of {name} with respect to {wrt}.",
    Product.VALUE_AND_GRADIENT: "Value of {name}, and its gradient with respect to {wrt}.",
    Product.VJP: "Value of {name}, and its pullback to {wrt}.",
    Product.TANGENT: "Derivative of {name} along the tangent of {wrt}.",
    Product.VALUE_AND_TANGENT: "Value of {name}, and its derivative along the tangent of {wrt}.",
    Product.RECORDED_CALL: "Value of {name}, and a function that moves adjoints back through it.",
    Product.TANGENT_CALL: "Value of {name}, whose tangents it leaves in the heap.",
}


@dataclass(frozen=True, eq=False)
class Version:
    """A derivative for one kind of call.

    Its parameters are the positional arguments, the extra ones, the keyword arguments, and then
    the values at the `lifted` paths.
    """

    function: Callable[..., Any]
    text: str
    count: int
    keywords: tuple[str, ...]
    lifted: dict[str, Path]
    guards: dict[Path, frozenset[Kind]]
    #: Arrays that must share no memory with each other, nor with the `unwritten` ones.
    written: list[Path]
    unwritten: list[Path]
    #: A library's objects, and the written state that none of them may hold.
    routes: tuple[list[Path], list[Path]]
    #: Lengths that no operation is left to compare, and whether they must all agree or must not.
    lengths: list[tuple[Axis, Axis]]
    lengths_agree: bool
    #: Whether the function may print, draw random numbers or change what is not its own.
    has_effects: bool
    #: For a callee that is bound at run time, whether a second run would go unnoticed.
    can_start_again: bool
    #: What a careful run needs. None if it cannot run, or has no NaN to mend.
    rerun: reruns.Rerun | None
    #: The item of the result that is the derivative, if not all of it is.
    derivative_at: int | None
    #: The subscripts of its parts, with the types of those that are numbers or arrays.
    parts: dict[str, t.Numeric | None]
    always_raises: bool
    has_tensors: bool
    #: What the function may store outside itself, by the holder's class or identity and the field.
    stored: dict[Hashable, t.Type]
    calls: list[outline.TreatedCall]
    #: None in forward mode.
    saved: list[outline.Saved] | None
    #: Whether it has kernels, and what `jit=True` leaves to Python in loops.
    is_native: bool
    in_python: tuple[PythonLine, ...]

    @property
    def generators(self) -> list[Path]:
        return self.rerun.generators if self.rerun else []


@contextmanager
def compiling(progress: list[Builder], where: Location | None) -> Iterator[None]:
    """Give the compiler room to recurse, and turn whatever stops it into an error of srcdiff's."""
    # A library function that is bound at run time has no line of its own.
    where, limit = where or running_location(), sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
    # The compiler makes many small objects that last, and looking for cycles would take a quarter.
    collects = gc.isenabled()
    gc.disable()
    try:
        yield
    except SrcdiffError as error:
        raise error.at(progress[0].where or where if progress else where) from error.__cause__
    except Exception as error:
        if is_size_limit(error):
            cause = f"The code is too large or too deeply nested to compile ({error})."
            raise UnsupportedError(cause, "Split it into smaller functions.", where) from None
        raise InternalError(
            f"srcdiff failed on this code, which is a fault of its own ({error!r}).",
            "Please report it. Meanwhile, spell the line another way, or give the function a rule.",
            progress[0].where or where if progress else where,
        ) from error
    finally:
        sys.setrecursionlimit(limit)
        if collects:
            gc.enable()


def is_size_limit(error: Exception) -> bool:
    """Whether the user's code has outgrown Python's limits, as opposed to a fault of ours."""
    if isinstance(error, SyntaxError):
        return error.msg.startswith("too many")
    if isinstance(error, RecursionError):
        # Rewrite rules that undo each other recurse without ever entering more of the user's code.
        innermost = {frame.f_code for frame, _ in list(walk_tb(error.__traceback__))[-200:]}
        descends = Interpreter.evaluate.__code__, Interpreter.run.__code__
        return Interpreter.call.__code__ not in innermost or not innermost.isdisjoint(descends)
    return isinstance(error, MemoryError)


def compile_version(call: Call, options: Options, binder: language.Binder) -> Version:
    """`binder` is what generated code calls to bind a callee at run time."""
    return fallback.until_compiled(call, partial(attempt, call, options, binder))


def attempt(call: Call, options: Options, binder: language.Binder) -> Version:
    progress: list[Builder] = []
    where = location_of(call.callee)
    with compiling(progress, where), using(options.rules):
        RULES.load()
        finish = partial(assembly.finish_result, options)
        specialise = partial(specialisation.specialise, call, options, finish, progress)
        specialised, plan = packing.specialise(specialise, options.is_inner)
        ctx, block, externals = specialised.ctx, specialised.ctx.block, specialised.ctx.externals
        observe("specialise", block)
        visible = repeatability.visible_regions(ctx)
        can_start_again = options.product.is_call and repeatability.can_start_again(ctx)
        binder = binder.for_restarts() if NUMBERS in ctx.facts.guesses else binder
        fallback.review_constructs(call, block, visible)
        run(searches.refuse_searches, ctx, block)
        packed = packing.Packing(ctx, plan, options.is_inner) if plan else None
        observe("rows", block)
        has_effects = repeatability.has_effects(ctx, visible)
        has_tensors = specialisation.has_tensors(ctx)
        if has_tensors and options.jit:
            raise tensors.refusal("`jit=True`")
        calls = outline.treated_calls(ctx)
        lengths = guarded_lengths(block)
        agree = all(map(partial(are_equal, externals), chain(*lengths.values())))
        # The function may well raise, which only its own operations can tell.
        options = options if agree else replace(options, optimize=False)
        if options.jit:
            run(unshare_loops, block)
        if options.optimize:
            run(merge_repeated_reads, block)
            run(freeze_stabilisers, block)
            run(hoist_invariants, block, True)
        singular = SingularPoints(specialised, options, visible)
        spectral = Spectral(ctx, options.order)
        run(spectral.add_second_forms, block)
        always_raises = not block.yields
        assembler = assembly.Assembler(specialised, packed, options, where)
        progress[0] = emitter = assembler.ctx
        assembled = assembler.assemble()
        for op in walk.operations(assembled.block.body):
            op.function = binder if op.function is syntax.BIND else op.function
        observe("differentiate", assembled.block)
        run(spectral.drop_second_forms, assembled.block)
        derivative_at, parts = singular.finish(emitter, assembled.block)
        count, name = len(call.args) - len(call.keywords), name_of(call.callee)
        params = [*assembled.params[:count], *assembled.extras, *assembled.params[count:]]
        wrt = ", ".join(assembled.params[i].hint for i in call.wrt)
        doc = DESCRIPTIONS[options.product].format(name=name, wrt=wrt)
        title = identifier(f"{options.product.value}_{name}")
        function = Function(title, params, assembled.block, doc, where)
        improve(emitter, function.block, options, visible, separate=assembled.late is not None)
        is_reverse = options.product.mode is Mode.REVERSE
        saved = outline.saved_values(function.block) if is_reverse else None
        late = assembled.late
        functions = [function] if late is None else split(function, late, f"backward_{name}")
        for each in functions:
            polish(each.block, options, visible)
        for op in walk.operations(functions[0].block.body) if agree else ():
            lengths.pop(op, None)
        used = walk.count_uses(functions[0].block)
        lifted = {path: var for path, var in externals.lifted.items() if used[var]}
        functions[0].params += lifted.values()
        for each in functions:
            validate(each.block, each.params)
        fallback.review_rules(call, [stmt for each in functions for stmt in each.block.body])
        raise_certain_refusal(functions[0].block)
        runnable, module = build(functions, options, has_effects)
    if options.verbose and not options.staged:
        print(module.text)
    names = module.parameters[0][len(module.parameters[0]) - len(lifted) :]
    return Version(
        runnable,
        module.text,
        count,
        call.keywords,
        dict(zip(names, lifted, strict=True)),
        externals.guards,
        specialised.written,
        specialised.unwritten,
        specialised.routes,
        list(dict.fromkeys(chain(*lengths.values()))),
        agree,
        has_effects,
        can_start_again,
        singular.rerun,
        derivative_at,
        parts,
        always_raises,
        has_tensors,
        stored_fields(ctx),
        calls,
        saved,
        options.jit,
        module.in_python,
    )


def raise_certain_refusal(block: Block) -> None:
    """Raise now what every call would raise, before any of the function's effects."""
    for stmt in block.body:
        match stmt:
            case Op(function=language.refuse, args=(Const(value=error),)):
                raise error
