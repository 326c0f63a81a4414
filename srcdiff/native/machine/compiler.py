"""Compile a kernel for one signature, with only those of Numba's passes that it needs."""

from __future__ import annotations

from types import FunctionType
from typing import Any

from numba.core import compiler, ir, typed_passes, types, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.registry import cpu_target

from srcdiff.native.machine import cache
from srcdiff.native.machine.allocation import allocate
from srcdiff.native.machine.frame import KernelLower, owns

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


class KernelCompiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = PassManager("kernel")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            AllocateInPlace,
            untyped_passes.IRProcessing,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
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


def compile_kernel(
    function: FunctionType, text: str, signature: tuple[Any, ...], is_brief: bool
) -> Any:
    """Numba's result for a function whose code and globals follow from `text` alone.

    A kernel that `is_brief` keeps the GIL, since releasing it would take longer than the work.
    """
    key = cache.key_for(text, [str(type_) for type_ in signature], is_brief)
    with global_compiler_lock:
        if key not in _loaded:
            # Symbols are named after the function, and cached code from elsewhere may join it.
            function.__qualname__ = f"kernel_{key[:32]}"
            # Loading it imports the function's module, so that has to be a real one.
            function.__module__ = __name__
            _loaded[key] = cache.load(key) or compile_afresh(function, key, signature, is_brief)
    return _loaded[key]


def compile_afresh(
    function: FunctionType, key: str, signature: tuple[Any, ...], is_brief: bool
) -> Any:
    flags = compiler.Flags()
    options = {"nopython": True, "nogil": not is_brief, "no_cfunc_wrapper": True}
    unchecked = {"error_model": "numpy", "boundscheck": False}
    cpu_target.options.parse_as_flags(flags, options | unchecked)
    contexts = cpu_target.typing_context, cpu_target.target_context
    compiled = compiler.compile_extra(
        *contexts, function, signature, None, flags, {}, pipeline_class=KernelCompiler
    )
    cache.save(key, compiled)
    return compiled
