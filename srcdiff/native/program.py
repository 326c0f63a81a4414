"""Print a derivative's kernels with the Python round them, and compile the kernels."""

from __future__ import annotations

import inspect
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from numba.core.errors import NumbaError

from srcdiff.backend import loader, printer
from srcdiff.backend.naming import identifier
from srcdiff.errors import UnsupportedError
from srcdiff.ir import walk
from srcdiff.ir.nodes import Const, Function, Loop, Op, Var
from srcdiff.native import handlers, kernel, uncompiled
from srcdiff.native.formulas import list_types, refusals
from srcdiff.native.installation import using_internals
from srcdiff.native.interrupts import deferring_interrupt
from srcdiff.native.machine import checks
from srcdiff.native.machine.compiler import compile_kernel
from srcdiff.native.machine.exits import GaveUp
from srcdiff.native.unwinding import unwind_recursions


@dataclass(frozen=True)
class Compiled:
    run: Callable[..., Any]
    module: printer.Module
    #: The first function's kernel, and the line of the module at which it starts.
    split: kernel.Split
    start: int

    @property
    def may_stop(self) -> bool:
        """Whether `run` may raise `Stretched` or `GaveUp`."""
        ops = walk.operations(self.split.kernel.block.body)
        return self.split.may_give_up or any(op.function is checks.expect_equal for op in ops)


def build_program(
    functions: list[Function], has_effects: bool
) -> tuple[Callable[..., Any], printer.Module]:
    for function in functions:
        unwind_recursions(function.block)
        refusals.refuse_dynamic_code(function.block)
        refusals.refuse_other_dtypes(function.block)
    untouched = uncompiled.copies(functions)
    for function in functions:
        handlers.remove_handlers(function.block, has_effects)
        list_types.tabulate_inputs(function)
        list_types.tuples_as_lists(function.block)
    list_types.type_lists(functions)
    compiled = hopeful = compile_functions(functions, has_effects, optimistic=not has_effects)
    if not compiled.may_stop:
        return compiled.run, compiled.module
    lock = threading.Lock()

    @cache
    def as_python() -> Callable[..., Any]:
        return uncompiled.load_as_python(uncompiled.copies(untouched))[0]

    def run_or_restart(*args: Any) -> Any:
        """A call that has had no effect can start again, in code that assumes less."""
        nonlocal compiled
        tried = compiled
        try:
            return tried.run(*args)
        except checks.Stretched:
            is_stretched = True
        except GaveUp as error:
            if has_effects and (error.has_acted or tried.split.acts_first):
                raise error.refusal(tried.module.origins.get(tried.start + error.line)) from None
            is_stretched = False
        if not is_stretched:
            return as_python()(*args)
        with lock, deferring_interrupt():
            if compiled is hopeful:
                compiled = compile_functions(functions, has_effects, optimistic=False)
        return run_or_restart(*args)

    return standing_for(compiled.run, run_or_restart), compiled.module


def run_or_refuse(run: Callable[..., Any], module: printer.Module, start: int, *args: Any) -> Any:
    """A pullback cannot start again, since Python cannot read what the forward kernel saved."""
    try:
        return run(*args)
    except GaveUp as error:
        raise error.refusal(module.origins.get(start + error.line)) from None


def compile_functions(functions: list[Function], has_effects: bool, optimistic: bool) -> Compiled:
    counts: Counter[str] = Counter()

    def fresh_name(stem: str) -> str:
        counts[stem] += 1
        return identifier(stem if counts[stem] == 1 else f"{stem}_{counts[stem]}")

    splits = [
        kernel.split(each, optimistic and each is functions[0], has_effects, fresh_name)
        for each in functions
    ]
    #: For each stack that a pullback takes, the forward pass's variable.
    sources: dict[Any, Any] = {}
    for op in walk.operations(splits[0].host.block.body):
        wrapped = getattr(op.args[0], "value", None) if op.function is partial else None
        if len(functions) > 1 and wrapped is functions[1]:
            sources = dict(zip(functions[1].params, op.args[1:], strict=False))
            op.args = Const(splits[1].host), *op.args[1:]
    module = printer.print_module(
        [each for split in splits for each in (split.host, split.kernel, *split.helpers)],
        one_type_a_name=True,
    )
    namespace = loader.load(module, functions[0].name)
    returned: dict[Var, Any] = {}
    starts = [namespace[split.kernel.name].__code__.co_firstlineno for split in splits]
    for split, start in zip(splits, starts, strict=True):
        pairs = zip(split.signature, split.operands, strict=True)
        signature = tuple(
            returned[sources[value]] if type_ is None else type_ for type_, value in pairs
        )
        function = namespace[split.kernel.name]
        try:
            text, brief = inspect.getsource(function), is_brief(split.kernel)
            with using_internals():
                compiled = compile_kernel(function, text, signature, brief)
                entry_point, result = compiled.entry_point, compiled.signature.return_type
        except NumbaError as error:
            raise UnsupportedError(
                f"Numba could not compile this line: {reason(error)}",
                "Spell it another way, or pass jit=False.",
                module.origins.get(getattr(error.loc, "line", 0)),
            ) from error
        if split.may_give_up and split is not splits[0]:
            entry_point = partial(run_or_refuse, entry_point, module, start)
        namespace[split.kernel.name] = entry_point
        returned = dict(zip(split.results, getattr(result, "types", [result]), strict=False))
    run = namespace[splits[0].host.name]
    if only_forwards(splits[0].host):
        run = standing_for(run, namespace[splits[0].kernel.name])
    return Compiled(run, module, splits[0], starts[0])


def only_forwards(host: Function) -> bool:
    """Whether a host is just `return kernel(*params)`, so that a call can skip it."""
    first, *others = host.block.body
    if others or not isinstance(first, Op):
        return False
    return list(first.args) == host.params and host.block.yields == [first.result]


def is_brief(function: Function) -> bool:
    """Whether a kernel runs straight through, on numbers alone."""
    body = list(walk.statements(function.block.body))
    return not any(isinstance(stmt, Loop) or walk.regions(*walk.reads(stmt)) for stmt in body)


def standing_for(host: Any, run: Callable[..., Any]) -> Callable[..., Any]:
    """A callable that `inspect` takes for the host, and that adds no Python frame."""
    stand_in = partial(run)
    vars(stand_in).update(__code__=host.__code__, __globals__=host.__globals__)
    return stand_in


def reason(error: NumbaError) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return " ".join([line for line in lines if not line.startswith("Failed in")][:2])
