"""A kernel's stack frame: the references that it holds, and what its intrinsics remember.

Numba returns from a function that raises without releasing its variables. So a kernel keeps a table
of the memory that they refer to, and each of its failing exits releases what the table holds.
"""

from __future__ import annotations

from copy import copy
from typing import Any

from llvmlite import ir
from numba.core import callconv, cgutils, types
from numba.extending import models, register_model

from srcdiff.native.machine import stacks, unrolling
from srcdiff.native.machine.codegen import INT64, POINTER, VOID, call_symbol, subroutine
from srcdiff.native.machine.direct import DirectLower

#: The words of a call's *crew*, which it shares with its parts and their threads: the team, the
#: work done in chunks, whether all are to stop, when Python was last polled, and `has_acted`.
TEAM, SPENT, FAILED, ASKED, HAS_ACTED, CREW_WORDS = range(6)
MEMORY = types.MemInfoPointer(types.voidptr)


class Crew(types.Type):
    """The first parameter of a part: the crew's address, plus one in a thread of the team."""

    def __init__(self) -> None:
        super().__init__("Crew")


@register_model(Crew)
class CrewModel(models.PrimitiveModel):
    def __init__(self, manager: Any, type_: Crew) -> None:
        super().__init__(manager, type_, INT64)


class Words:
    """64-bit words at an address. `read`, `write` and `update` are atomic, and order all else."""

    def __init__(self, builder: Any, address: Any) -> None:
        self.builder, self.address = builder, address
        self.pointer = builder.inttoptr(address, INT64.as_pointer())

    @classmethod
    def on_stack(cls, builder: Any, count: int) -> Words:
        with builder.goto_entry_block():
            memory = builder.alloca(ir.ArrayType(INT64, count))
        return cls(builder, builder.ptrtoint(memory, INT64))

    def place(self, index: Any) -> Any:
        return self.builder.gep(self.pointer, [INT64(index) if isinstance(index, int) else index])

    def __getitem__(self, index: Any) -> Any:
        return self.builder.load(self.place(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        self.builder.store(value, self.place(index))

    def read(self, index: Any) -> Any:
        return self.builder.load_atomic(self.place(index), "acquire", 8)

    def write(self, index: Any, value: Any) -> None:
        self.builder.store_atomic(value, self.place(index), "release", 8)

    def update(self, how: str, index: Any, value: Any) -> Any:
        return self.builder.atomic_rmw(how, self.place(index), value, "acq_rel")


class KernelFrame:
    def __init__(self) -> None:
        #: The line that is being compiled, counted from the kernel's `def`.
        self.line = 0
        self.slots: dict[str, Any] = {}
        #: For a part, its first argument.
        self.crew: Any = None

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


def crew_of(builder: Any) -> Any:
    """The address of the crew."""
    if (given := KernelFrame.of(builder).crew) is not None:
        return builder.and_(given, INT64(-2))
    return builder.ptrtoint(slot(builder, "crew", ir.ArrayType(INT64, CREW_WORDS)(None)), INT64)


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


class KernelLower(DirectLower):
    """Numba's lowering to LLVM, which also keeps the table of references up to date."""

    def pre_lower(self) -> None:
        super().pre_lower()
        if self.fndesc.argtypes[:1] == (Crew(),):
            KernelFrame.of(self.builder).crew = self.call_conv.get_arguments(self.function)[0]
            self.function.attributes.add("noinline")
        #: For each variable that holds references, their positions in the table.
        self.places: dict[str, range] = {}
        self.count = 0
        self.counted: dict[Any, bool] = {}
        for name, type_ in self.fndesc.typemap.items():
            if self.is_counted(type_):
                held = self.references(type_, self.context.get_constant_null(type_))
                self.places[name] = range(self.count, self.count + len(held))
                self.count += len(held)
        self.table = slot(self.builder, "held", ir.ArrayType(POINTER, self.count)(None))

    def is_counted(self, type_: Any) -> bool:
        counted = self.counted
        if type_ not in counted:
            model = self.context.data_model_manager[type_]
            counted[type_] = owns(type_) and model.contains_nrt_meminfo()
        return counted[type_]

    def references(self, type_: Any, value: Any) -> list[Any]:
        """For an array, Numba would write out every field on its way to the one."""
        if not self.is_counted(type_):
            return []
        if isinstance(type_, types.Array):
            return [self.context.data_model_manager[type_].get(self.builder, value, "meminfo")]
        found = self.context.nrt.get_meminfos(self.builder, type_, value)
        return [self.builder.bitcast(memory, POINTER) for _, memory in found]

    def hold(self, name: str, references: list[Any]) -> None:
        for place, memory in zip(self.places[name], references, strict=True):
            self.builder.store(memory, cgutils.gep_inbounds(self.builder, self.table, 0, place))

    def storevar(self, value: Any, name: str, argidx: Any = None) -> None:
        super().storevar(value, name, argidx)
        if name in self.places:
            self.hold(name, self.references(self.typeof(name), value))

    def delvar(self, name: str) -> None:
        if name in self.places:
            super().delvar(name)
            self.hold(name, [POINTER(None)] * len(self.places[name]))

    def incref(self, type_: Any, value: Any) -> None:
        for memory in self.references(type_, value):
            super().incref(MEMORY, memory)

    def decref(self, type_: Any, value: Any) -> None:
        for memory in self.references(type_, value):
            super().decref(MEMORY, memory)

    def lower_call(self, result: Any, call: Any) -> Any:
        name, signature = call.func.name, self.fndesc.calltypes[call]
        key = getattr(self.typeof(name), "typing_key", None), len(call.args)
        if not (isinstance(key[0], str) and key in stacks.METHODS) or signature.recvr.reflected:
            return super().lower_call(result, call)
        args = map(self._cast_var, call.args, signature.args)
        method: Any = stacks.METHODS[key]
        value = method(self.context, self.builder, signature.recvr, self.loadvar(name), *args)
        return self.context.cast(self.builder, value, signature.return_type, result)

    def lower_inst(self, inst: Any) -> None:
        KernelFrame.of(self.builder).line = inst.loc.line - self.func_ir.func_id.func.kernel_line
        super().lower_inst(inst)
        if inst.is_terminator:
            unrolling.mark_jump(self.builder)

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
        if "srcdiff_run_job" in self.module.globals:
            self.dismiss_team()
        super().post_lower()

    def dismiss_team(self) -> None:
        function, builder = subroutine(self.module, "srcdiff_dismiss", VOID, INT64, is_cold=False)
        team = Words(builder, function.args[0])[TEAM]
        with builder.if_then(builder.icmp_signed(">", team, INT64(0))):
            call_symbol(builder, "srcdiff_dismiss_team", VOID, team)
        builder.ret_void()
        for block in self.function.blocks:
            if isinstance(block.terminator, ir.Ret):
                self.builder.position_before(block.terminator)
                self.builder.call(function, [crew_of(self.builder)])

    def releasing(self) -> Any:
        function, builder = subroutine(self.module, "srcdiff_release", VOID, self.table.type)
        if builder:
            with cgutils.for_range(builder, cgutils.intp_t(self.count)) as loop:
                memory = builder.load(cgutils.gep(builder, function.args[0], 0, loop.index))
                self.context.nrt.decref(builder, MEMORY, memory)
            builder.ret_void()
        return function

    def create_cpython_wrapper(self, release_gil: bool = False) -> None:
        outside = copy(self.fndesc)
        outside.argtypes = tuple(map(arriving, self.fndesc.argtypes))
        self.context.create_cpython_wrapper(
            self.library, outside, self.env, self.call_helper, release_gil=release_gil
        )
