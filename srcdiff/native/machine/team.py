"""The threads of one call of a kernel, and how they share the chunks of a loop.

A call starts its own threads once it has done enough work, and dismisses them when it ends. No pool
outlives it, so several callers and `fork` need no care. Between loops the threads spin, since a
stencil's step may take only microseconds. A chunk goes to whoever claims it first, so the caller
never waits for a thread that has not started.

All the records are arrays of 64-bit words.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils
from numba.core.registry import cpu_target

from srcdiff.native.machine.codegen import INT32, INT64, POINTER, VOID, call_symbol, holding_gil
from srcdiff.native.machine.frame import ASKED, FAILED, SPENT, TEAM, Words
from srcdiff.native.machine.polling import poller
from srcdiff.runtime.threads import MOST_THREADS, team_size

MOST_CHUNKS = MOST_THREADS
#: A waiting thread spins so many times, then yields so many, and then sleeps for microseconds.
SPINS, YIELDS, NAP = 4096, 2048, 200
#: A job: the function that runs a chunk, its operands, and the chunks `FIRST + k * STRIDE`.
ENTRY, OPERANDS, CREW, FIRST, STRIDE, FIRST_FAILED, JOB_WORDS = range(7)
#: A team. `STATE` is the number of the job times `EPOCH`, plus its count of chunks, or else -1.
#: A chunk's claim is the last job that took it. What threads write lies in separate cache lines.
HOLDERS, SIZE, NUMBERED, STATE, JOB, DONE, CLAIMS = 0, 1, 2, 8, 9, 16, 24
LINE, EPOCH = 8, 2 * MOST_CHUNKS
#: Takes the operands, a chunk's number, and the crew's address, plus one unless in its own thread.
ENTRY_TYPE = ir.FunctionType(INT32, [INT64] * 3)
ZERO, ONE = INT64(0), INT64(1)


def define(module: Any, name: str, result: Any, count: int) -> Any:
    """A builder for a function of so many words. They are too simple to be worth optimising."""
    function = ir.Function(module, ir.FunctionType(result, [INT64] * count), f"srcdiff_{name}")
    function.attributes.add("noinline")
    function.attributes.add("optnone")
    return ir.IRBuilder(function.append_basic_block())


def call(builder: Any, name: str, *args: Any, result: Any = VOID) -> Any:
    return call_symbol(builder, f"srcdiff_{name}", result, *args)


@contextmanager
def waiting(builder: Any) -> Iterator[tuple[Any, Any]]:
    """An endless loop, with the address of its count of idle trips, and the block after it."""
    idle = cgutils.alloca_once_value(builder, ZERO)
    again, after = builder.append_basic_block(), builder.append_basic_block()
    builder.branch(again)
    builder.position_at_end(again)
    yield idle, after
    builder.store(count := builder.add(builder.load(idle), ONE), idle)
    with builder.if_then(builder.icmp_signed(">", count, INT64(SPINS))):
        call(builder, "sched_yield", result=INT32)
    with builder.if_then(builder.icmp_signed(">", count, INT64(SPINS + YIELDS))):
        call(builder, "usleep", INT32(NAP), result=INT32)
    builder.branch(again)
    builder.position_at_end(after)


def define_run_chunk(module: Any) -> None:
    builder = define(module, "run_chunk", VOID, 3)
    address, number, is_helper = builder.function.args
    job = Words(builder, address)
    crew = Words(builder, job[CREW])
    with builder.if_then(cgutils.is_null(builder, crew.read(FAILED))):
        chunk = builder.add(job[FIRST], builder.mul(number, job[STRIDE]))
        entry = builder.inttoptr(job[ENTRY], ENTRY_TYPE.as_pointer())
        status = builder.call(entry, [job[OPERANDS], chunk, builder.add(job[CREW], is_helper)])
        with builder.if_then(cgutils.is_not_null(builder, status)):
            # Those that fail later may only have been told to stop.
            earlier = crew.update("xchg", FAILED, ONE)
            with builder.if_then(cgutils.is_null(builder, earlier)):
                job[FIRST_FAILED] = chunk
    builder.ret_void()


def define_claim_chunks(module: Any) -> None:
    """Each thread starts at its own place, where its cache holds the last loop's data."""
    builder = define(module, "claim_chunks", VOID, 3)
    address, state, own = builder.function.args
    team, done = Words(builder, address), cgutils.alloca_once_value(builder, ZERO)
    epoch, count = builder.sdiv(state, INT64(EPOCH)), builder.srem(state, INT64(EPOCH))
    start = builder.sdiv(builder.mul(own, count), team[SIZE])
    with cgutils.for_range(builder, count) as loop:
        number = builder.srem(builder.add(start, loop.index), count)
        claim = builder.add(INT64(CLAIMS), builder.mul(number, INT64(LINE)))
        with builder.if_then(builder.icmp_signed("<", team.read(claim), epoch)):
            earlier = team.update("max", claim, epoch)
            with builder.if_then(builder.icmp_signed("<", earlier, epoch)):
                # The job cannot end, nor the next replace it, before this chunk has.
                is_helper = builder.zext(cgutils.is_not_null(builder, own), INT64)
                call(builder, "run_chunk", team[JOB], number, is_helper)
                builder.store(builder.add(builder.load(done), ONE), done)
    with builder.if_then(cgutils.is_not_null(builder, builder.load(done))):
        team.update("add", DONE, builder.load(done))
    builder.ret_void()


def define_leaving(module: Any) -> None:
    builder = define(module, "leave_team", VOID, 1)
    team = Words(builder, builder.function.args[0])
    with builder.if_then(builder.icmp_signed("==", team.update("sub", HOLDERS, ONE), ONE)):
        call_symbol(builder, "PyMem_RawFree", VOID, builder.bitcast(team.pointer, POINTER))
    builder.ret_void()

    builder = define(module, "dismiss_team", VOID, 1)
    (address,) = builder.function.args
    Words(builder, address).write(STATE, INT64(-1))
    call(builder, "leave_team", address)
    builder.ret_void()


def define_helper(module: Any) -> Any:
    builder = define(module, "helper", VOID, 1)
    (address,) = builder.function.args
    team, seen = Words(builder, address), cgutils.alloca_once_value(builder, ZERO)
    own = builder.add(team.update("add", NUMBERED, ONE), ONE)
    with waiting(builder) as (idle, after):
        state = team.read(STATE)
        with builder.if_then(cgutils.is_neg_int(builder, state)):
            builder.branch(after)
        with builder.if_then(builder.icmp_signed("!=", state, builder.load(seen))):
            builder.store(state, seen)
            call(builder, "claim_chunks", address, state, own)
            builder.store(ZERO, idle)
    call(builder, "leave_team", address)
    builder.ret_void()
    return builder.function


def define_start_team(context: Any, module: Any, helper: Any) -> None:
    """It leaves -1 for the team if the call is to stay in one thread."""
    builder = define(module, "start_team", VOID, 1)
    crew = Words(builder, builder.function.args[0])
    crew[TEAM], wanted = INT64(-1), cgutils.alloca_once_value(builder, ONE)
    with holding_gil(context, builder) as python:
        function = python.unserialize(python.serialize_object(team_size))
        given = python.call_function_objargs(function, [])
        python.decref(function)
        with builder.if_else(cgutils.is_null(builder, given)) as (interrupted, answered):
            with interrupted:
                crew.write(FAILED, ONE)
            with answered:
                builder.store(python.long_as_longlong(given), wanted)
                python.decref(given)
    size, words = builder.load(wanted), INT64(CLAIMS + LINE * MOST_CHUNKS)
    with builder.if_then(builder.icmp_signed(">", size, ONE)):
        memory = call_symbol(builder, "PyMem_RawCalloc", POINTER, words, INT64(8))
        with builder.if_then(cgutils.is_not_null(builder, memory)):
            crew[TEAM] = address = builder.ptrtoint(memory, INT64)
            team = Words(builder, address)
            team[HOLDERS] = team[SIZE] = size
            with cgutils.for_range(builder, builder.sub(size, ONE)):
                started = call_symbol(builder, "PyThread_start_new_thread", INT64, helper, address)
                with builder.if_then(builder.icmp_signed("==", started, INT64(-1))):
                    team.update("sub", HOLDERS, ONE)
    builder.ret_void()


def define_run_job(context: Any, module: Any) -> None:
    """The team starts once the call's work has come to `least`."""
    builder = define(module, "run_job", VOID, 4)
    address, count, work, least = builder.function.args
    job = Words(builder, address)
    crew = Words(builder, job[CREW])
    crew[SPENT] = spent = builder.add(crew[SPENT], work)
    is_due = builder.icmp_unsigned(">=", spent, least)
    with builder.if_then(builder.and_(is_due, cgutils.is_null(builder, crew[TEAM]))):
        call(builder, "start_team", job[CREW])
    with builder.if_then(builder.icmp_signed("<=", crew[TEAM], ZERO)):
        with cgutils.for_range(builder, count) as loop:
            call(builder, "run_chunk", address, loop.index, ZERO)
        builder.ret_void()
    team = Words(builder, crew[TEAM])
    team[JOB], team[DONE] = address, ZERO
    epoch = builder.add(builder.sdiv(team[STATE], INT64(EPOCH)), ONE)
    team.write(STATE, state := builder.add(builder.mul(epoch, INT64(EPOCH)), count))
    call(builder, "claim_chunks", crew[TEAM], state, ZERO)
    with waiting(builder) as (idle, after):
        with builder.if_then(builder.icmp_signed("==", team.read(DONE), count)):
            builder.branch(after)
        is_long = builder.icmp_signed(">", builder.load(idle), INT64(SPINS + YIELDS))
        with builder.if_then(builder.and_(is_long, cgutils.is_null(builder, crew.read(FAILED)))):
            asked = builder.bitcast(crew.place(ASKED), INT32.as_pointer())
            status = builder.call(poller(context, module), [asked])
            with builder.if_then(cgutils.is_not_null(builder, status)):
                crew.write(FAILED, ONE)
    builder.ret_void()


@cache
def link() -> None:
    """Compile these functions, and make the two that kernels call known to LLVM by name."""
    context = cpu_target.target_context
    library = context.codegen().create_library("srcdiff_team")
    module = library.create_ir_module("srcdiff_team")
    define_run_chunk(module)
    define_claim_chunks(module)
    define_leaving(module)
    define_start_team(context, module, define_helper(module))
    define_run_job(context, module)
    # Where there are no such functions, `team_size` is 1 and nothing waits.
    system = ctypes.CDLL(None) if os.name == "posix" else None
    for name in "sched_yield", "usleep":
        found = ctypes.cast(getattr(system, name), ctypes.c_void_p).value if system else 1
        binding.add_symbol(f"srcdiff_{name}", found)
    library.add_ir_module(module)
    for name in "srcdiff_run_job", "srcdiff_dismiss_team":
        binding.add_symbol(name, library.get_pointer_to_function(name))
