"""A copy of a code object whose callees, operators, attributes and handlers pass through hooks.

That is how `math.sin(x)` and `np.zeros(n)` come to take part in a taped call. It needs no source,
and changes nothing that other code can see. Bytecode differs between versions of Python, so the
tape refuses to open on one that this module has not been tried on.
"""

from __future__ import annotations

import dis
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from types import CodeType
from typing import Any

from srcdiff.errors import HOOKED

VERSION = sys.version_info[:2]
NEWEST = (3, 15)
IS_KNOWN = sys.implementation.name == "cpython" and VERSION <= NEWEST
#: Before 3.13, the slot for `self` is under the callee. From then on it is above.
SLOT_ABOVE = int(VERSION >= (3, 13))


@dataclass(frozen=True)
class Hooks:
    """The hooks. Each is invoked as `hook[x]`, since that bytecode is alike on every version."""

    #: `f(x)` becomes `callees[f](x)`,
    callees: Any
    #: `a[i]` becomes `subscripted[a][i]`,
    subscripted: Any
    #: `a[i] = x` becomes `stored[a][i] = x`,
    stored: Any
    #: `a.name` becomes `attribute("name")[a]`, also as a target; that call is made just once,
    attribute: Any
    #: `a + b` becomes `operators["+"][a, b]`,
    operators: dict[str, Any]
    #: `-a` becomes `negated[a]`,
    negated: Any
    #: and a handler begins with `caught[error]`.
    caught: Any


@dataclass
class Instruction:
    name: str
    argument: int = 0
    #: The number of bytes of cache that follow it.
    cache: int = 0
    position: dis.Positions | None = None
    #: Where it began in the original code, and where it jumped to.
    start: int | None = None
    target: int | None = None

    @property
    def key(self) -> tuple[str, int]:
        return self.name, self.argument

    @property
    def line(self) -> int:
        return (self.position and self.position.lineno) or 0

    def encoded(self) -> bytes:
        *high, low = self.argument.to_bytes(max(1, (self.argument.bit_length() + 7) // 8))
        prefix = [byte for part in high for byte in (dis.EXTENDED_ARG, part)]
        return bytes([*prefix, dis.opmap[self.name], low]) + bytes(self.cache)


def decoded(code: CodeType) -> Iterator[Instruction]:
    found, start = list(dis.get_instructions(code)), 0
    for each, end in zip(found, [*(i.offset for i in found[1:]), len(code.co_code)], strict=True):
        if each.opcode != dis.EXTENDED_ARG:
            target = each.argval if each.opcode in dis.hasjrel else None
            cache_size = end - each.offset - 2
            yield Instruction(each.opname, each.arg or 0, cache_size, each.positions, start, target)
            start = end


@cache
def last_of(expression: str) -> Instruction:
    """The instruction that completes an expression, on this version of Python."""
    *_, last, _ = decoded(compile(expression, "", "eval"))
    return Instruction(last.name, last.argument, last.cache)


@cache
def operator_key(symbol: str) -> tuple[str, int]:
    found = decoded(compile(f"a {symbol} b", "", "exec"))
    return next(each.key for each in found if each.name == "BINARY_OP")


@cache
def item_store() -> Instruction:
    found = next(x for x in decoded(compile("a[b] = c", "", "exec")) if x.name == "STORE_SUBSCR")
    return Instruction(found.name, found.argument, found.cache)


def hooked(code: CodeType, hooks: Hooks) -> CodeType:
    constants = [hooked(c, hooks) if type(c) is CodeType else c for c in code.co_consts]
    operators = {operator_key(x): i for i, x in enumerate(hooks.operators, len(constants))}
    attributes = {name: i for i, name in enumerate(code.co_names, len(constants) + len(operators))}
    constants += [*hooks.operators.values(), *map(hooks.attribute, code.co_names)]
    constants += [hooks.stored, hooks.caught, hooks.negated, hooks.subscripted, hooks.callees]
    old, new = list(decoded(code)), []
    depths = dict(callee_depths(old))
    for place, each in enumerate(old):
        if each.key in operators:
            group = [Instruction("BUILD_TUPLE", 2), *through_hook(operators[each.key], 1)]
        elif each.name == "PUSH_EXC_INFO":
            group = [each, *through_hook(len(constants) - 4, 1)]
        elif each.key == last_of("-a").key:
            group = through_hook(len(constants) - 3, 1)
        elif each.name in ("STORE_SUBSCR", "STORE_SLICE"):
            group = [*through_hook(len(constants) - 5, 2 + (each.name == "STORE_SLICE")), each]
        elif each.name == "BINARY_SLICE":
            group = [*through_hook(len(constants) - 2, 3), each]
        elif each.key == last_of("a[b]").key:
            group = [*through_hook(len(constants) - 2, 2), each]
        elif place in depths:
            group = [*through_hook(len(constants) - 1, depths[place]), each]
        elif each.name == "STORE_ATTR":
            hook = Instruction("LOAD_CONST", attributes[code.co_names[each.argument]])
            group = [hook, Instruction("SWAP", 2), item_store()]
        elif each.name in ("LOAD_ATTR", "LOAD_METHOD"):
            group = through_hook(attributes[code.co_names[each.argument >> (VERSION > (3, 11))]], 1)
        else:
            group = [replace(each, argument=each.argument - is_method_load(each))]
        if is_method_load(each):
            # It is now a bound method, so the callee is in the same slot as any other.
            group += [Instruction("PUSH_NULL"), *([] if SLOT_ABOVE else [Instruction("SWAP", 2)])]
        new += [replace(part, position=each.position, start=None) for part in group]
        new[-len(group)].start = each.start
    made = assembled(code, new)
    return made.replace(co_consts=(*constants, HOOKED), co_stacksize=code.co_stacksize + 2)


def is_hooked(code: CodeType) -> bool:
    return bool(code.co_consts) and code.co_consts[-1] is HOOKED


def callee_depths(instructions: list[Instruction]) -> Iterator[tuple[int, int]]:
    """The first instruction of each call, and how far down the stack the callee then is."""
    for place, each in enumerate(instructions):
        if depth := callee_depth(each):
            while (previous := instructions[place - 1]).name in ("PRECALL", "KW_NAMES"):
                place -= 1
            # A comprehension has its operand where a callee would be. So has a decorator, which
            # stands on a line above its operand.
            if depth > 1 or (previous.name != "GET_ITER" and previous.line <= each.line):
                yield place, depth


def callee_depth(call: Instruction) -> int:
    """0 for an instruction that is not a call."""
    if call.name == "CALL_FUNCTION_EX":
        return 4 if VERSION >= (3, 14) else 2 + (call.argument & 1) + SLOT_ABOVE
    above = {"CALL": 1, "CALL_KW": 2}.get(call.name)
    return 0 if above is None else call.argument + above + SLOT_ABOVE


def through_hook(hook: int, depth: int) -> list[Instruction]:
    """Replace the item `x` that is `depth` down the stack with `constants[hook][x]`."""
    swap = [Instruction("SWAP", depth)] if depth > 1 else []
    return [*swap, Instruction("LOAD_CONST", hook), Instruction("SWAP", 2), last_of("a[b]"), *swap]


def is_method_load(load: Instruction) -> bool:
    has_flag = load.name in ("LOAD_ATTR", "LOAD_SUPER_ATTR") and VERSION > (3, 11)
    return load.name == "LOAD_METHOD" or (has_flag and bool(load.argument & 1))


def assembled(code: CodeType, instructions: list[Instruction]) -> CodeType:
    # A jump that grows may need a prefix, which moves the other targets.
    ends: list[int] = []
    while ends != (ends := list(accumulate(len(each.encoded()) for each in instructions))):
        starts = [0, *ends]
        moved = {each.start: starts[place] for place, each in enumerate(instructions)}
        moved[len(code.co_code)] = ends[-1]
        for each, end in zip(instructions, ends, strict=True):
            if each.target is not None:
                each.argument = abs(moved[each.target] - end) // 2
    handlers = bytearray()
    for entry in dis.Bytecode(code).exception_entries:  # type: ignore[attr-defined]
        start, end, target = (moved[at] // 2 for at in (entry.start, entry.end, entry.target))
        first = len(handlers)
        for number in (start, end - start, target, entry.depth << 1 | entry.lasti):
            handlers += continued(digits(number)[::-1])
        handlers[first] |= 128
    return code.replace(
        co_code=b"".join(each.encoded() for each in instructions),
        co_exceptiontable=bytes(handlers),
        co_linetable=line_table(code.co_firstlineno, instructions),
    )


def line_table(line: int, instructions: list[Instruction]) -> bytes:
    """Each entry is in the long form of CPython's `locations.md`, and covers one code unit."""
    table = bytearray()
    for each in instructions:
        first, last, start, end = each.position or (None,) * 4
        for _ in range(len(each.encoded()) // 2):
            if first is None:
                table.append(128 | 15 << 3)
                continue
            table.append(128 | 14 << 3)
            step, line = abs(first - line) << 1 | (first < line), first
            columns = (0 if column is None else column + 1 for column in (start, end))
            for number in (step, (last or first) - first, *columns):
                table += continued(digits(number))
    return bytes(table)


def digits(number: int) -> list[int]:
    """In base 64, the lowest first."""
    return [number >> shift & 63 for shift in range(0, number.bit_length() or 1, 6)]


def continued(parts: list[int]) -> bytes:
    return bytes([*(part | 64 for part in parts[:-1]), parts[-1]])
