"""Compile a kernel for one signature, with only those of Numba's passes that it needs."""

from __future__ import annotations

from functools import partial
from types import FunctionType
from typing import Any

from numba.core import codegen, compiler, ir, typed_passes, types, typing, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.registry import cpu_target

from srcdiff.native.machine import cache, team, versions
from srcdiff.native.machine.allocation import allocate, keep_freed_memory
from srcdiff.native.machine.frame import KernelLower, owns
from srcdiff.native.machine.parts import Part

_loaded: dict[str, Any] = {}


class KernelPass(FunctionPass):
    def __init__(self) -> None:
        """Numba declares this abstract."""
        super().__init__()


@register_pass(mutates_CFG=False, analysis_only=False)
class IndexFromStart(KernelPass):
    """Take every array index as unsigned.

    A kernel has checked its indices and counts them from the start. Numba would test each for a
    negative value again, which keeps LLVM from vectorising.
    """

    _name = "srcdiff_index_from_start"

    def run_pass(self, state: Any) -> bool:
        for node, signature in list(state.calltypes.items()):
            is_access = isinstance(node, ir.SetItem) or getattr(node, "op", "") == "getitem"
            if is_access and isinstance(signature.args[0], types.Array):
                array, index, *value = signature.args
                if isinstance(index, types.Integer):
                    index = types.uintp
                elif len(index):
                    index = types.UniTuple(types.uintp, len(index))
                del state.calltypes[node]
                state.calltypes[node] = signature.replace(args=(array, index, *value))
        return True


@register_pass(mutates_CFG=False, analysis_only=False)
class AllocateInPlace(KernelPass):
    """Call `allocate` for `np.empty`, the only attribute of that name in a kernel."""

    _name = "srcdiff_allocate_in_place"

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for stmt in block.find_insts(ir.Assign):
                if getattr(stmt.value, "op", "") == "getattr" and stmt.value.attr == "empty":
                    stmt.value = ir.Global("allocate", allocate, stmt.loc)
        return True


@register_pass(mutates_CFG=False, analysis_only=False)
class RenameAssignments(KernelPass):
    _name = "srcdiff_rename_assignments"

    def run_pass(self, state: Any) -> bool:
        versions.rename_assignments(state.func_ir)
        return True


@register_pass(mutates_CFG=False, analysis_only=False)
class KeepReceivers(KernelPass):
    """Read a list once more after each call of a method, so that it is not freed before."""

    _name = "srcdiff_keep_receivers"

    def run_pass(self, state: Any) -> bool:
        blocks = state.func_ir.blocks.values()
        receivers = {
            stmt.target.name: stmt.value.value
            for block in blocks
            for stmt in block.find_insts(ir.Assign)
            if getattr(stmt.value, "op", "") == "getattr"
            and not owns(state.typemap[stmt.target.name])
        }
        for block in blocks:
            body = []
            for stmt in block.body:
                body.append(stmt)
                is_call = isinstance(stmt, ir.Assign) and getattr(stmt.value, "op", "") == "call"
                if is_call and (receiver := receivers.get(stmt.value.func.name)):
                    kept = block.scope.redefine("$kept", stmt.loc)
                    state.typemap[kept.name] = state.typemap[receiver.name]
                    body.append(ir.Assign(receiver, kept, stmt.loc))
            block.body = body
        return True


@register_pass(mutates_CFG=True, analysis_only=False)
class LowerKernel(typed_passes.NativeLowering):
    _name = "srcdiff_lower_kernel"
    lowering_class = KernelLower


class KernelLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Numba runs LLVM's passes on each function, and then all of them again on the module."""
        module.data_layout = self._codegen._data_layout


class Typing(typing.Context):
    """Numba's own, with a memory: a kernel makes the same few calls thousands of times."""

    def __init__(self) -> None:
        self.__dict__ = dict(vars(cpu_target.typing_context))
        self.signatures: dict[object, Any] = {}

    def resolve_function_type(self, function: Any, args: Any, keywords: Any) -> Any:
        key = function, tuple(args), tuple(dict(keywords).items())
        if key not in self.signatures:
            self.signatures[key] = super().resolve_function_type(function, args, keywords)
        return self.signatures[key]


class KernelCompiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = PassManager("kernel")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            AllocateInPlace,
            untyped_passes.IRProcessing,
            RenameAssignments,
            typed_passes.NopythonTypeInference,
            IndexFromStart,
            KeepReceivers,
            typed_passes.IRLegalization,
            typed_passes.AnnotateTypes,
            LowerKernel,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(step)
        passes.finalize()
        return [passes]


def essence(function: FunctionType, parts: list[str]) -> str:
    """What a function does, whatever the names of its variables and of its `parts`."""
    code = function.__code__
    names = [parts.index(name) if name in parts else name for name in code.co_names]
    return repr((code.co_code, code.co_consts, code.co_argcount, names))


def compile_kernel(
    functions: list[FunctionType], signature: tuple[Any, ...], is_brief: bool
) -> Any:
    """Numba's result for a kernel and its parts. What a global is follows from its name.

    A kernel that `is_brief` keeps the GIL, since releasing it would take longer than the work.
    """
    kernel, names = functions[0], [function.__name__ for function in functions]
    first = kernel.__code__.co_firstlineno
    # A kernel that gives up names its line.
    lines = [(line or first) - first for f in functions for *_, line in f.__code__.co_lines()]
    essences = [essence(function, names) for function in functions]
    key = cache.key_for(essences, lines, [str(type_) for type_ in signature], is_brief)
    with global_compiler_lock:
        if not _loaded:
            keep_freed_memory()
        if functions[1:]:
            team.link()
        if key not in _loaded:
            for function in functions:
                # Symbols are named after the function, and cached code from elsewhere may join it.
                function.__qualname__ = f"{function.__name__}_{key[:32]}"
                # Loading it imports the function's module, so that has to be a real one.
                function.__module__ = __name__
                vars(function)["kernel_line"] = first
            _loaded[key] = cache.load(key) or compile_afresh(functions, key, signature, is_brief)
    return _loaded[key]


def compile_afresh(
    functions: list[FunctionType], key: str, signature: tuple[Any, ...], is_brief: bool
) -> Any:
    kernel, *parts = functions
    library = KernelLibrary(cpu_target.target_context.codegen(), kernel.__qualname__)
    library.enable_object_caching()
    compiled_parts: dict[object, Any] = {}
    compile_one = partial(compile_into, library, Typing())

    def compile_part(part: FunctionType, types_: Any, is_apart: bool) -> Any:
        """Parts that differ only in their names, as those of a helper used twice do, are one."""
        same = essence(part, []), types_, is_apart
        if same not in compiled_parts:
            settings = {"no_compile": True, "no_cpython_wrapper": True, "noalias": is_apart}
            compiled = compile_one(part, types_.args, types_.return_type, settings)
            compiled_parts[same] = compiled.fndesc
        return compiled_parts[same]

    for part in parts:
        kernel.__globals__[part.__name__] = Part(part.__name__, partial(compile_part, part))
    compiled = compile_one(kernel, signature, None, {"release_gil": not is_brief})
    cache.save(key, compiled)
    return compiled


def compile_into(
    library: Any,
    typer: Typing,
    function: FunctionType,
    args: Any,
    result: Any,
    settings: dict[str, bool],
) -> Any:
    flags = compiler.Flags()
    options = {"nopython": True, "no_cfunc_wrapper": True}
    unchecked = {"error_model": "numpy", "boundscheck": False}
    cpu_target.options.parse_as_flags(flags, options | unchecked)
    for name, value in settings.items():
        setattr(flags, name, value)
    contexts = typer, cpu_target.target_context
    return compiler.compile_extra(
        *contexts, function, args, result, flags, {}, library, pipeline_class=KernelCompiler
    )
