"""Run a loop whose trips are independent in chunks, which threads may share.

The loop is a function of its own, a *part*, of a stretch of its range. How it is cut depends on
sizes alone, and the chunks' totals are combined in order, so the result is the same to the bit for
any number of threads.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_constant
from numba.extending import intrinsic, models, register_model, typeof_impl

from srcdiff.native.machine import scalars, team
from srcdiff.native.machine.checks import fail_if, outgrow_if
from srcdiff.native.machine.codegen import (
    DOUBLE,
    INT32,
    INT64,
    POINTER,
    VOID,
    call_symbol,
    holding_gil,
)
from srcdiff.native.machine.exits import stop_if
from srcdiff.native.machine.frame import FAILED, Crew, Words, crew_of
from srcdiff.native.machine.polling import spend
from srcdiff.native.machine.views import do_overlap, integers

#: The least work that is cut at all, and the least for one chunk.
LEAST_WORK, GRAIN = 2**17, 2**16
#: A call that has done less work than this would not win back the time to start a thread.
WORTH_A_TEAM = 2**21
#: If each chunk adds into a copy of an array: the most chunks, and the work to justify an element.
MOST_COPIES, WORK_A_COPY = 16, 128
#: The letters of a plan that join two totals. "c" is for an array to copy, "?" for one that may
#: overlap another, and "C" for both.
JOINS = "+|&><"
ZERO, ONE = INT64(0), INT64(1)


@dataclass(eq=False)
class Part:
    """What a kernel's globals hold for a part. `compile` takes the signature, and whether it is
    certain that no array which the part writes overlaps another of its operands.
    """

    name: str
    compile: Callable[[Any, bool], Any]


class PartType(types.Dummy):
    def __init__(self, part: Part) -> None:
        self.part = part
        super().__init__(f"Part({part.name}, {id(part)})")


register_model(PartType)(models.OpaqueModel)
typeof_impl.register(Part)(lambda part, _: PartType(part))
lower_constant(PartType)(lambda context, *_: context.get_dummy_value())


def least(builder: Any, *numbers: Any) -> Any:
    return reduce(lambda x, y: builder.select(builder.icmp_signed("<", x, y), x, y), numbers)


class Division:
    """One loop. Its operands are the totals, the arrays to copy, and then the rest."""

    def __init__(self, context: Any, part: Part, plan: str, step: int, operands: Any) -> None:
        self.context, self.step, self.types = context, step, list(operands)
        self.joins = [letter for letter in plan if letter in JOINS]
        self.copied = range(len(self.joins), len(self.joins) + plan.lower().count("c"))
        self.doubted = [place for place, letter in enumerate(plan) if letter in "C?"]
        #: How many trips apart two may be that add to one element.
        self.spread = int(plan.lstrip(f"{JOINS}cC?") or 0)
        self.totals = types.Tuple.from_types(self.types[: len(self.joins)])
        result = self.totals if self.joins else types.none
        self.signature = result(Crew(), types.intp, types.intp, *self.types)
        self.description = part.compile(self.signature, not self.doubted)
        self.held = context.get_value_type(self.totals)
        #: The start, the trips, the chunks, the copies' memory, the operands and the totals.
        values = ir.LiteralStructType(list(map(context.get_value_type, self.types)))
        totals = ir.ArrayType(self.held, team.MOST_CHUNKS)
        self.record = ir.LiteralStructType([INT64, INT64, INT64, POINTER, values, totals])

    def array(self, builder: Any, values: list[Any], place: int) -> Any:
        return self.context.make_array(self.types[place])(self.context, builder, values[place])

    def bounds(self, builder: Any, start: Any, trips: Any, chunks: Any, chunk: Any) -> list[Any]:
        size, longer = builder.sdiv(trips, chunks), builder.srem(trips, chunks)
        ends = chunk, builder.add(chunk, ONE)
        counts = (builder.add(builder.mul(size, end), least(builder, end, longer)) for end in ends)
        return [builder.add(start, builder.mul(count, INT64(self.step))) for count in counts]

    def copies(self, builder: Any, values: list[Any], chunks: Any) -> tuple[list[Any], Any]:
        """Where each array's copies start among those of all, and the bytes that they all take."""
        ends = [ZERO]
        for place in self.copied:
            array = self.array(builder, values, place)
            size = builder.mul(builder.mul(array.nitems, array.itemsize), chunks)
            ends.append(
                builder.add(ends[-1], builder.and_(builder.add(size, INT64(63)), INT64(-64)))
            )
        return ends[:-1], ends[-1]

    def copy_of(self, builder: Any, array: Any, memory: Any, offset: Any, chunk: Any) -> Any:
        first = builder.bitcast(builder.gep(memory, [offset]), array.data.type)
        return builder.gep(first, [builder.mul(array.nitems, chunk)])

    def entry(self, module: Any) -> Any:
        """The function that runs one chunk, and gives nonzero if it fails."""
        name = f"{self.description.llvm_func_name}_{''.join(self.joins)}_{len(self.copied)}_chunk"
        function = cgutils.get_or_insert_function(module, team.ENTRY_TYPE, name)
        if not function.is_declaration:
            return function
        function.linkage, builder = "internal", ir.IRBuilder(function.append_basic_block())
        address, chunk, crew = function.args
        record = builder.inttoptr(address, self.record.as_pointer())
        start, trips, chunks, memory, given = (
            builder.load(cgutils.gep_inbounds(builder, record, 0, i)) for i in range(5)
        )
        values = cgutils.unpack_tuple(builder, given)
        for place, letter in enumerate(self.joins):
            # The other joins can take their start again, with no effect.
            if letter == "+":
                is_first, zero = cgutils.is_null(builder, chunk), values[place].type(None)
                values[place] = builder.select(is_first, values[place], zero)
        for place, offset in zip(self.copied, self.copies(builder, values, chunks)[0], strict=True):
            array = self.array(builder, values, place)
            array.data = self.copy_of(builder, array, memory, offset, chunk)
            values[place] = array._getvalue()
        operands = [crew, *self.bounds(builder, start, trips, chunks, chunk), *values]
        status, result = self.context.call_internal_no_propagate(
            builder, self.description, self.signature, operands
        )
        if self.joins:
            builder.store(result, cgutils.gep_inbounds(builder, record, 0, 5, chunk))
        builder.ret(builder.zext(status.is_error, INT32))
        return function

    def count_chunks(self, builder: Any, trips: Any, work: Any, values: list[Any]) -> Any:
        most = [INT64(team.MOST_CHUNKS), builder.sdiv(work, INT64(GRAIN))]
        most.append(builder.sdiv(trips, INT64(max(self.spread, 1))))
        if self.copied:
            sizes = (self.array(builder, values, place).nitems for place in self.copied)
            cost = builder.mul(reduce(builder.add, sizes, INT64(GRAIN // 32)), INT64(WORK_A_COPY))
            are_dense = all(self.types[place].layout == "C" for place in self.copied)
            most += [builder.sdiv(work, cost), INT64(MOST_COPIES if are_dense else 1)]
        arrays = [i for i, type_ in enumerate(self.types) if isinstance(type_, types.Array)]
        for pair in product(self.doubted, arrays):
            if pair[0] != pair[1]:
                own = [(self.types[place], values[place]) for place in pair]
                most.append(builder.select(do_overlap(self.context, builder, own), ONE, most[0]))
        chunks = least(builder, *most)
        # A power of two goes evenly into the usual numbers of threads.
        zeros = builder.ctlz(builder.or_(chunks, ONE), cgutils.false_bit)
        return builder.shl(ONE, builder.sub(INT64(63), zeros))

    def join(self, builder: Any, letter: str, type_: Any, left: Any, right: Any) -> Any:
        if letter in "><":
            return scalars.pick_extreme(builder, type_, letter, left, right)
        if letter == "+" and isinstance(type_, types.Complex):
            pairs = zip(*(cgutils.unpack_tuple(builder, x) for x in (left, right)), strict=True)
            return cgutils.make_anonymous_struct(
                builder, [builder.fadd(*p) for p in pairs], left.type
            )
        if letter == "+":
            return (builder.fadd if isinstance(type_, types.Float) else builder.add)(left, right)
        return (builder.or_ if letter == "|" else builder.and_)(left, right)

    def gather(
        self, builder: Any, record: Any, values: list[Any], chunks: Any, result: Any
    ) -> None:
        """Combine the chunks' totals and copies."""
        if self.joins:
            builder.store(builder.load(cgutils.gep_inbounds(builder, record, 0, 5, 0)), result)
            with cgutils.for_range(builder, chunks, start=ONE) as loop:
                for place, letter in enumerate(self.joins):
                    total = cgutils.gep_inbounds(builder, result, 0, place)
                    own = cgutils.gep_inbounds(builder, record, 0, 5, loop.index, place)
                    pair = builder.load(total), builder.load(own)
                    builder.store(self.join(builder, letter, self.types[place], *pair), total)
        memory = builder.load(cgutils.gep_inbounds(builder, record, 0, 3))
        for place, offset in zip(self.copied, self.copies(builder, values, chunks)[0], strict=True):
            array, dtype = self.array(builder, values, place), self.types[place].dtype
            with cgutils.loop_nest(builder, (chunks, array.nitems), INT64) as (chunk, index):
                own = builder.gep(self.copy_of(builder, array, memory, offset, chunk), [index])
                total = builder.gep(array.data, [index])
                pair = builder.load(total, align=1), builder.load(own)
                builder.store(self.join(builder, "+", dtype, *pair), total, align=1)

    def run_chunks(self, builder: Any, record: Any, chunks: Any, work: Any) -> Any:
        """Gives the first chunk that failed. Neighbours that share elements take turns."""
        job = Words.on_stack(builder, team.JOB_WORDS)
        job[team.ENTRY] = builder.ptrtoint(self.entry(builder.module), INT64)
        job[team.OPERANDS], job[team.CREW] = builder.ptrtoint(record, INT64), crew_of(builder)
        turns = 2 if self.spread else 1
        job[team.STRIDE], job[team.FIRST_FAILED] = INT64(turns), ZERO
        for turn in range(turns):
            job[team.FIRST], count = INT64(turn), builder.sdiv(chunks, INT64(turns))
            call_symbol(
                builder, "srcdiff_run_job", VOID, job.address, count, work, INT64(WORTH_A_TEAM)
            )
        return job[team.FIRST_FAILED]

    def run(self, builder: Any, start: Any, stop: Any, work: Any, values: list[Any]) -> Any:
        context, size = self.context, INT64(abs(self.step))
        span = builder.sub(*(stop, start)[:: 1 if self.step > 0 else -1])
        trips = builder.sdiv(builder.add(span, builder.sub(size, ONE)), size)
        is_large = builder.icmp_signed(">=", work, INT64(LEAST_WORK))
        result, crew = cgutils.alloca_once(builder, self.held), Words(builder, crew_of(builder))
        # What the calling thread runs by itself: all of a small loop, or a chunk that has failed.
        ends = [cgutils.alloca_once_value(builder, end) for end in (start, stop)]
        has_failed = cgutils.alloca_once_value(builder, cgutils.false_bit)
        done = builder.append_basic_block()
        with builder.if_then(builder.and_(is_large, builder.icmp_signed(">", trips, ONE))):
            chunks = self.count_chunks(builder, trips, work, values)
            with builder.if_then(builder.icmp_signed(">", chunks, ONE)):
                failed = self.in_chunks(builder, [start, trips, chunks], work, values, result)
                with builder.if_then(cgutils.is_null(builder, crew[FAILED]), likely=True):
                    builder.branch(done)
                with holding_gil(context, builder) as python:
                    is_raised = cgutils.is_not_null(builder, python.err_occurred())
                with builder.if_then(is_raised):
                    context.call_conv.return_exc(builder)
                # Another thread's exception is gone with that thread's state.
                crew[FAILED] = ZERO
                builder.store(cgutils.true_bit, has_failed)
                bounds = self.bounds(builder, start, trips, chunks, failed)
                for bound, end in zip(bounds, ends, strict=True):
                    builder.store(bound, end)
        operands = [crew.address, *map(builder.load, ends), *values]
        totals = context.call_internal(builder, self.description, self.signature, operands)
        stop_if(context, builder, builder.load(has_failed))
        if self.joins:
            builder.store(totals, result)
        builder.branch(done)
        builder.position_at_end(done)
        return builder.load(result) if self.joins else context.get_dummy_value()

    def in_chunks(
        self, builder: Any, counts: list[Any], work: Any, values: list[Any], result: Any
    ) -> Any:
        chunks, memory = counts[-1], POINTER(None)
        if self.copied:
            size = builder.add(self.copies(builder, values, chunks)[1], ONE)
            memory = call_symbol(builder, "PyMem_RawCalloc", POINTER, size, ONE)
            is_missing, message = cgutils.is_null(builder, memory), "Unable to allocate %lld bytes"
            fail_if(self.context, builder, is_missing, MemoryError, message, size)
        with builder.goto_entry_block():
            record = builder.alloca(self.record)
        given = cgutils.make_anonymous_struct(builder, values)
        for place, value in enumerate([*counts, memory, given]):
            builder.store(value, cgutils.gep_inbounds(builder, record, 0, place))
        failed = self.run_chunks(builder, record, chunks, work)
        self.gather(builder, record, values, chunks, result)
        if self.copied:
            call_symbol(builder, "PyMem_RawFree", VOID, memory)
        return failed


def borrowed(context: Any, builder: Any, type_: Any, value: Any) -> Any:
    """An array whose references are not counted, since threads would fight over the count."""
    if not isinstance(type_, types.Array):
        return value
    array = context.make_array(type_)(context, builder, value)
    array.meminfo, array.parent = array.meminfo.type(None), array.parent.type(None)
    return array._getvalue()


def product_of(builder: Any, factors: list[Any]) -> Any:
    """The product of counts, of which a negative one counts as none. It cannot overflow."""
    natural = (builder.select(cgutils.is_neg_int(builder, x), ZERO, x) for x in factors)
    whole, most = reduce(builder.fmul, (builder.sitofp(x, DOUBLE) for x in natural)), DOUBLE(2**50)
    is_usual = builder.fcmp_ordered("<", whole, most)
    return builder.fptosi(builder.select(is_usual, whole, most), INT64)


def work_of(builder: Any, start: Any, stop: Any, step: int, factors: Any) -> Any:
    trips = builder.sdiv(builder.sub(stop, start), INT64(step))
    return product_of(builder, [trips, *cgutils.unpack_tuple(builder, factors)])


@intrinsic(prefer_literal=True)
def expect_short(typing: Any, start: Any, stop: Any, step: Any, work: Any) -> Any:
    """Raise `Outgrown` if `in_parts` would have cut the loop that follows."""
    if not isinstance(step, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        total = work_of(builder, args[0], args[1], step.literal_value, args[3])
        outgrow_if(context, builder, builder.icmp_signed(">=", total, INT64(LEAST_WORK)))

    return types.none(types.intp, types.intp, step, types.UniTuple(types.intp, len(work))), generate


@intrinsic(prefer_literal=True)
def in_parts(
    typing: Any, part: Any, start: Any, stop: Any, step: Any, work: Any, plan: Any, operands: Any
) -> Any:
    """`part(team, start, stop, *operands)`. The product of `work` estimates the cost of a trip.

    With no `work` the loop is never cut.
    """
    if not (isinstance(plan, types.StringLiteral) and isinstance(step, types.IntegerLiteral)):
        return None
    plain = types.Tuple.from_types(list(map(types.unliteral, operands)))
    count = sum(letter in JOINS for letter in plan.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        division = Division(context, part.part, plan.literal_value, step.literal_value, plain)
        pairs = zip(plain, cgutils.unpack_tuple(builder, args[6], len(plain)), strict=True)
        values = [borrowed(context, builder, *pair) for pair in pairs]
        if not len(work):
            given = [crew_of(builder), args[1], args[2], *values]
            return context.call_internal(builder, division.description, division.signature, given)
        total = work_of(builder, args[1], args[2], step.literal_value, args[4])
        spend(context, builder, total)
        return division.run(builder, args[1], args[2], total, values)

    result = types.Tuple.from_types(list(plain)[:count]) if count else types.none
    factors = integers(len(work))
    return result(part, types.intp, types.intp, step, factors, plan, plain), generate
