"""A kernel's stack frame: the references that it holds, and what its intrinsics remember.

Numba returns from a function that raises without releasing its variables. So a kernel keeps a table
of the memory that they refer to, and each of its failing exits releases what the table holds.
"""

from __future__ import annotations

from copy import copy
from typing import Any

from llvmlite import ir
from numba.core import callconv, cgutils, lowering, types

from srcdiff.native.machine.codegen import POINTER, VOID, subroutine


class KernelFrame:
    def __init__(self) -> None:
        #: The line that is being compiled, counted from the kernel's `def`.
        self.line = 0
        self.slots: dict[str, Any] = {}

    @staticmethod
    def of(builder: Any) -> KernelFrame:
        frame: KernelFrame = vars(builder.function).setdefault("srcdiff_frame", KernelFrame())
        return frame


def slot(builder: Any, name: str, initial: Any) -> Any:
    """The address of a variable that lasts for one call of the kernel."""
    slots = KernelFrame.of(builder).slots
    if name not in slots:
        with builder.goto_entry_block():
            slots[name] = builder.alloca(initial.type, name=name)
            builder.store(initial, slots[name])
    return slots[name]


class Arriving(types.Type):
    """A Python integer that is unboxed to 64 bits. If it does not fit, the kernel gives up."""

    def __init__(self) -> None:
        super().__init__("Arriving")


def arriving(type_: Any) -> Any:
    """The type to unbox with. Its values are those of the given type, bit for bit."""
    if isinstance(type_, types.BaseTuple):
        return types.Tuple.from_types(list(map(arriving, type_))) if len(type_) else type_
    return Arriving() if type_ == types.int64 else type_


def owns(type_: Any) -> bool:
    """A bound method only borrows its list, which `KeepReceivers` keeps alive.

    Counting that reference would cost two atomic operations for each push and pop.
    """
    return not isinstance(type_, types.BoundFunction)


class KernelLower(lowering.Lower):
    """Numba's lowering to LLVM, which also keeps the table of references up to date."""

    def pre_lower(self) -> None:
        super().pre_lower()
        #: For each variable that holds references, their positions in the table.
        self.places: dict[str, range] = {}
        self.count = 0
        for name, type_ in self.fndesc.typemap.items():
            if self.context.data_model_manager[type_].contains_nrt_meminfo() and owns(type_):
                held = self.references(name, self.context.get_constant_null(type_))
                self.places[name] = range(self.count, self.count + len(held))
                self.count += len(held)
        self.table = slot(self.builder, "held", ir.ArrayType(POINTER, self.count)(None))

    def references(self, name: str, value: Any) -> list[Any]:
        found = self.context.nrt.get_meminfos(self.builder, self.typeof(name), value)
        return [self.builder.bitcast(memory, POINTER) for _, memory in found]

    def hold(self, name: str, references: list[Any]) -> None:
        for place, memory in zip(self.places[name], references, strict=True):
            self.builder.store(memory, cgutils.gep_inbounds(self.builder, self.table, 0, place))

    def storevar(self, value: Any, name: str, argidx: Any = None) -> None:
        super().storevar(value, name, argidx)
        if name in self.places:
            self.hold(name, self.references(name, value))

    def delvar(self, name: str) -> None:
        super().delvar(name)
        if name in self.places:
            self.hold(name, [POINTER(None)] * len(self.places[name]))

    def incref(self, type_: Any, value: Any) -> None:
        if owns(type_):
            super().incref(type_, value)

    def decref(self, type_: Any, value: Any) -> None:
        if owns(type_):
            super().decref(type_, value)

    def lower_inst(self, inst: Any) -> None:
        KernelFrame.of(self.builder).line = inst.loc.line - self.func_ir.func_id.firstlineno
        super().lower_inst(inst)

    def post_lower(self) -> None:
        # Numba drops an increment and its decrement if all paths between them that skip the
        # decrement are marked as raising, and the table would then release too much. We unmark our
        # own. Those inside Numba's functions are out of reach, so their failures release nothing.
        failures = callconv.RETCODE_EXC, callconv.RETCODE_USEREXC
        for block in self.function.blocks if self.count else ():
            last = block.terminator
            if isinstance(last, ir.Ret) and last.return_value in failures:
                self.builder.position_before(last)
                self.builder.call(self.releasing(), [self.table])
            for instruction in block.instructions:
                instruction.metadata.pop("numba_exception_output", None)
                instruction.metadata.pop("ret_is_raise", None)
        super().post_lower()

    def releasing(self) -> Any:
        function, builder = subroutine(self.module, "srcdiff_release", VOID, self.table.type)
        if builder:
            with cgutils.for_range(builder, cgutils.intp_t(self.count)) as loop:
                memory = builder.load(cgutils.gep(builder, function.args[0], 0, loop.index))
                self.context.nrt.decref(builder, types.MemInfoPointer(types.voidptr), memory)
            builder.ret_void()
        return function

    def create_cpython_wrapper(self, release_gil: bool = False) -> None:
        outside = copy(self.fndesc)
        outside.argtypes = tuple(map(arriving, self.fndesc.argtypes))
        self.context.create_cpython_wrapper(
            self.library, outside, self.env, self.call_helper, release_gil=release_gil
        )
