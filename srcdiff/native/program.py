"""Print a derivative's kernels with the Python round them, and compile the kernels."""

from __future__ import annotations

import inspect
import threading
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from numba.core.errors import NumbaError

from srcdiff.backend import loader, printer
from srcdiff.backend.naming import identifier
from srcdiff.errors import UnsupportedError
from srcdiff.ir import walk
from srcdiff.ir.nodes import Const, Function, Loop, Op, Var
from srcdiff.native import handlers, kernel, list_types, refusals
from srcdiff.native.interrupts import deferring_interrupt
from srcdiff.native.machine import checks
from srcdiff.native.machine.compiler import compile_kernel


def build_program(
    functions: list[Function], has_effects: bool
) -> tuple[Callable[..., Any], printer.Module]:
    for function in functions:
        refusals.refuse_dynamic_code(function.block)
        refusals.refuse_other_dtypes(function.block)
        handlers.remove_handlers(function.block, has_effects)
        list_types.tabulate_inputs(function)
    list_types.type_lists(functions)
    run, module, expects = compile_functions(functions, optimistic=not has_effects)
    if not expects:
        return run, module
    hopeful, retrying = run, threading.Lock()

    def run_or_retry(*args: Any) -> Any:
        """A function without effects can start again, in a kernel that broadcasts at run time."""
        nonlocal run
        try:
            return run(*args)
        except checks.Stretched:
            pass
        with retrying, deferring_interrupt():
            if run is hopeful:
                run = compile_functions(functions, optimistic=False)[0]
        return run(*args)

    return standing_for(run, run_or_retry), module


def compile_functions(
    functions: list[Function], optimistic: bool
) -> tuple[Callable[..., Any], printer.Module, bool]:
    """Also returns whether the code may raise `Stretched`."""
    counts: Counter[str] = Counter()

    def fresh_name(stem: str) -> str:
        counts[stem] += 1
        return identifier(stem if counts[stem] == 1 else f"{stem}_{counts[stem]}")

    splits = [
        kernel.split(each, optimistic and each is functions[0], fresh_name) for each in functions
    ]
    #: For each stack that a pullback takes, the forward pass's variable.
    sources: dict[Any, Any] = {}
    for op in walk.operations(splits[0].host.block.body):
        if (
            op.function is partial
            and len(functions) > 1
            and getattr(op.args[0], "value", None) is functions[1]
        ):
            sources = dict(zip(functions[1].params, op.args[1:], strict=False))
            op.args = Const(splits[1].host), *op.args[1:]
    module = printer.print_module(
        [each for split in splits for each in (split.host, split.kernel, *split.helpers)],
        one_type_a_name=True,
    )
    namespace = loader.load(module, functions[0].name)
    returned: dict[Var, Any] = {}
    for split in splits:
        pairs = zip(split.signature, split.operands, strict=True)
        signature = tuple(
            returned[sources[value]] if type_ is None else type_ for type_, value in pairs
        )
        function = namespace[split.kernel.name]
        try:
            compiled = compile_kernel(
                function, inspect.getsource(function), signature, is_brief(split.kernel)
            )
        except NumbaError as error:
            raise UnsupportedError(
                f"Numba could not compile this line: {reason(error)}",
                "Spell it another way, or pass jit=False.",
                module.origins.get(getattr(error.loc, "line", 0)),
            ) from error
        namespace[split.kernel.name] = compiled.entry_point
        result = compiled.signature.return_type
        returned = dict(zip(split.results, getattr(result, "types", [result]), strict=False))
    host = splits[0].host
    (first, *others), ops = host.block.body, walk.operations(splits[0].kernel.block.body)
    is_direct = (
        not others
        and isinstance(first, Op)
        and list(first.args) == host.params
        and host.block.yields == [first.result]
    )
    expects = any(op.function is checks.expect_equal for op in ops)
    run = namespace[host.name]
    return (
        standing_for(run, namespace[splits[0].kernel.name]) if is_direct else run,
        module,
        expects,
    )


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
