"""Traversal and substitution for the core."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

from srcdiff.ir.nodes import (
    UNBOUND,
    Block,
    Branch,
    Const,
    Loop,
    Op,
    Pack,
    Recursion,
    Repeated,
    Role,
    Stmt,
    Value,
    Var,
)
from srcdiff.ir.types import NO_REGIONS, Form, Numeric, Region, Regions, regions_of


def leaves(value: Value | None) -> Iterator[Value]:
    if isinstance(value, Pack):
        for item in value.items:
            yield from leaves(item)
    elif value is not None:
        yield value


def variables(*values: Value | None) -> list[Var]:
    found: list[Var] = []
    for value in values:
        if type(value) is Var:
            found.append(value)
        elif type(value) is Pack:
            found += variables(*value.items)
    return found


def map_leaves(value: Value, change: Callable[[Value], Value]) -> Value:
    if isinstance(value, Pack):
        return Pack(value.cls, tuple(map_leaves(item, change) for item in value.items), value.keys)
    return change(value)


def is_tensor(value: Value | None) -> bool:
    """Whether a value may be another library's array."""
    return bool((number := numeric(value)) and Form.TENSOR in number.forms)


def numeric(value: Value | None) -> Numeric | None:
    """The type of a value that is known to be a number or an array."""
    type_ = value.type if isinstance(value, (Var, Const)) else None
    return type_ if type(type_) is Numeric else None


def regions(*values: Value | None) -> Regions:
    found = NO_REGIONS
    for value in values:
        if type(value) is Var:
            own = regions_of(value.type)
        else:
            own = regions(*value.items) if type(value) is Pack else NO_REGIONS
        found = found | own if found else own
    return found


def blocks(stmt: Stmt) -> tuple[Block, ...]:
    if type(stmt) is Branch:
        return stmt.then, stmt.otherwise
    return (stmt.block,) if type(stmt) is Loop or type(stmt) is Recursion else ()


def statements(body: Iterable[Stmt]) -> Iterator[Stmt]:
    """Every statement, each before those nested in it."""
    # Nested generators would pass each statement up through all that enclose it.
    pending = [iter(body)]
    while pending:
        for stmt in pending[-1]:
            yield stmt
            if type(stmt) is not Op:
                pending += [iter(block.body) for block in reversed(blocks(stmt))]
                break
        else:
            pending.pop()


def operations(body: Iterable[Stmt]) -> Iterator[Op]:
    return (stmt for stmt in statements(body) if isinstance(stmt, Op))


def reads(stmt: Stmt) -> list[Var]:
    """What a statement reads before any nested block runs."""
    if type(stmt) is Op:
        return variables(*stmt.args, *stmt.kwargs.values())
    if isinstance(stmt, Branch):
        return [] if stmt.error else variables(stmt.condition)
    assert isinstance(stmt, Repeated)
    return variables(stmt.iterable if isinstance(stmt, Loop) else None, *stmt.inits)


def reads_at_end(stmt: Stmt, block: Block) -> list[Var]:
    """What is read when one of a statement's blocks ends."""
    return variables(*block.yields, stmt.stop if isinstance(stmt, Loop) else None)


def results(stmt: Stmt) -> list[Var]:
    """What a statement defines for those after it."""
    if type(stmt) is Op:
        return [stmt.result] if type(stmt.result) is Var else variables(stmt.result)
    assert isinstance(stmt, (Branch, Loop, Recursion))
    return stmt.results


def bound_inside(stmt: Stmt) -> list[Var]:
    """What a statement defines for its own blocks."""
    if isinstance(stmt, Loop):
        return [*stmt.params, *(variables(stmt.target) if stmt.iterable else ())]
    if isinstance(stmt, Recursion):
        return [*stmt.params, stmt.callee]
    return [stmt.error] if isinstance(stmt, Branch) and stmt.error else []


def edges(stmt: Stmt) -> Iterator[tuple[Var, Value]]:
    """Each variable of a branch, loop or recursion, with each value that it may take."""
    if isinstance(stmt, Branch):
        for side in blocks(stmt):
            yield from zip(stmt.results, side.yields, strict=True)
    elif isinstance(stmt, Loop):
        for values in (stmt.inits, stmt.block.yields, stmt.results):
            yield from zip(stmt.params, values, strict=True)
        yield from zip(stmt.results, stmt.params, strict=True)
    elif isinstance(stmt, Recursion):
        yield from zip(stmt.params, stmt.inits, strict=True)
        yield from zip(stmt.results, stmt.block.yields, strict=True)
        for call in calls(stmt):
            yield from zip(stmt.params, call.args[1:], strict=True)
            # All calls return the same places, so what holds for one result holds for its twins.
            yield from zip(results(call), stmt.results, strict=True)
            yield from zip(stmt.results, results(call), strict=True)


def calls(stmt: Recursion) -> list[Op]:
    """The operations by which a recursion calls itself."""
    ops = operations(stmt.block.body)
    return [op for op in ops if op.role is Role.RECURSIVE and op.args[0] is stmt.callee]


def recursions(body: Iterable[Stmt]) -> list[Recursion]:
    return [stmt for stmt in statements(body) if type(stmt) is Recursion]


def passed_by_calls(body: Iterable[Stmt]) -> list[Var]:
    """What goes into or comes out of a recursion."""
    return [var for stmt in recursions(body) for edge in edges(stmt) for var in variables(*edge)]


def note_writes_of_calls(body: Iterable[Stmt]) -> None:
    """A recursive call writes whatever its function does. Outer functions come first."""
    for stmt in recursions(body):
        memory = written(stmt.block.body)
        for call in calls(stmt):
            call.writes = memory


def definitions(body: Iterable[Stmt]) -> set[Var]:
    every = list(statements(body))
    inside = (var for stmt in every if type(stmt) is not Op for var in bound_inside(stmt))
    return {var for stmt in every for var in results(stmt)}.union(inside)


def count_uses(block: Block) -> Counter[Var]:
    uses = variables(*block.yields)
    for stmt in statements(block.body):
        uses += reads(stmt)
        if type(stmt) is Op:
            continue
        for inner in blocks(stmt):
            uses += reads_at_end(stmt, inner)
        if isinstance(stmt, Loop) and stmt.iterable is None:
            uses += variables(stmt.target)
    return Counter(uses)


def free_variables(block: Block) -> list[Var]:
    """What a block reads but does not define, in a stable order."""
    defined = definitions(block.body)
    return [var for var in count_uses(block) if var not in defined]


def all_variables(block: Block) -> list[Var]:
    return [*free_variables(block), *definitions(block.body)]


def origin(value: object, *functions: object) -> Op | None:
    """The operation that made a value, if it calls one of the `functions` or none is named."""
    op = value.origin if isinstance(value, Var) else None
    return op if op and (not functions or op.function in functions) else None


def written(body: Iterable[Stmt]) -> Regions:
    return NO_REGIONS.union(*(op.writes for op in operations(body)))


def replaced(value: Value, mapping: Mapping[Var, Value]) -> Value:
    if isinstance(value, Pack):
        return map_leaves(value, lambda leaf: replaced(leaf, mapping))
    while isinstance(value, Var) and value in mapping:
        value = mapping[value]
    return value


def map_reads(stmt: Stmt, change: Callable[[Value], Value]) -> None:
    """Change each leaf of what `reads` lists."""
    if isinstance(stmt, Op):
        stmt.args = tuple([map_leaves(arg, change) for arg in stmt.args])
        stmt.kwargs = {name: map_leaves(arg, change) for name, arg in stmt.kwargs.items()}
    elif isinstance(stmt, Branch):
        stmt.condition = stmt.condition if stmt.error else change(stmt.condition)
    elif isinstance(stmt, Repeated):
        if isinstance(stmt, Loop):
            stmt.iterable = stmt.iterable and map_leaves(stmt.iterable, change)
        stmt.inits = [map_leaves(init, change) for init in stmt.inits]


def replace_reads(stmt: Stmt, mapping: Mapping[Var, Value]) -> None:
    if mapping and not mapping.keys().isdisjoint(reads(stmt)):
        map_reads(stmt, lambda leaf: replaced(leaf, mapping))


def substitute(block: Block, mapping: Mapping[Var, Value]) -> None:
    """Replace every use of the mapping's keys in a block."""
    for stmt in block.body:
        replace_reads(stmt, mapping)
        for inner in blocks(stmt):
            substitute(inner, mapping)
        if isinstance(stmt, Loop) and stmt.stop:
            stmt.stop = replaced(stmt.stop, mapping)
    block.yields = [replaced(value, mapping) for value in block.yields]


def rewrite(block: Block, change: Callable[[Op], Iterable[Stmt]]) -> None:
    """Put what `change` returns in the place of each operation, at any depth."""
    body: list[Stmt] = []
    for stmt in block.body:
        for inner in blocks(stmt):
            rewrite(inner, change)
        body += change(stmt) if isinstance(stmt, Op) else [stmt]
    block.body = body


def remove_operations(block: Block, is_gone: Callable[[Op], bool]) -> None:
    rewrite(block, lambda op: () if is_gone(op) else (op,))


def fingerprint(value: Value) -> object:
    """A hashable that is equal for operands that are certainly the same."""
    if isinstance(value, Pack):
        return value.cls, value.keys, tuple(map(fingerprint, value.items))
    if isinstance(value, Const) and value is not UNBOUND:
        plain = isinstance(value.value, (int, float, complex, str, bytes))
        return (type(value.value), repr(value.value)) if plain else id(value.value)
    return value


def same(left: Value, right: Value) -> bool:
    return left is right or fingerprint(left) == fingerprint(right)


def constant(value: Value | None) -> tuple[object] | None:
    """`(object,)` if the value is a literal throughout."""
    if isinstance(value, Const):
        return (value.value,)
    if not (isinstance(value, Pack) and issubclass(value.cls, (tuple, list, dict, set, slice))):
        return None
    parts = []
    for item in value.items:
        if (part := constant(item)) is None:
            return None
        parts.append(part[0])
    return (assemble(value, parts),)


def is_none(value: Value | None) -> bool:
    """Not `constant(value) == (None,)`, which NumPy makes true of the dtype float64."""
    return isinstance(value, Const) and value.value is None


def assemble(pack: Pack, parts: list[object]) -> object:
    """The object that a pack stands for, given its items."""
    if pack.keys is not None:
        return dict(zip(pack.keys, parts, strict=True))
    return pack.cls(parts) if pack.cls in (tuple, list, set) else pack.cls(*parts)


def literal(value: object) -> Value:
    """The operand for an immutable Python object."""
    if isinstance(value, tuple) and (type(value) is tuple or hasattr(value, "_fields")):
        return Pack(type(value), tuple(map(literal, value)))
    if isinstance(value, slice):
        return Pack(slice, tuple(map(literal, (value.start, value.stop, value.step))))
    return Const(value)


def keep_variables(stmt: Branch | Loop, kept: list[bool]) -> None:
    """Drop the results of a branch or loop that are not `kept`, with all that feeds them."""
    stmt.results = list(compress(stmt.results, kept))
    for block in blocks(stmt):
        block.yields = list(compress(block.yields, kept))
    if isinstance(stmt, Loop):
        stmt.params = list(compress(stmt.params, kept))
        stmt.inits = list(compress(stmt.inits, kept))


def keep_signature(stmt: Recursion, is_kept: Callable[[Var], bool]) -> None:
    """Drop the other parameters and results of a recursion, from all its calls too."""
    params, returned = list(map(is_kept, stmt.params)), list(map(is_kept, stmt.results))
    for call in calls(stmt):
        call.args = stmt.callee, *compress(call.args[1:], params)
        call.result = one_or_many(list(compress(results(call), returned)))
    stmt.params, stmt.inits = (
        list(compress(stmt.params, params)),
        list(compress(stmt.inits, params)),
    )
    stmt.results = list(compress(stmt.results, returned))
    stmt.block.yields = list(compress(stmt.block.yields, returned))


def one_or_many(values: Sequence[Value]) -> Value | None:
    """Values as a function returns them."""
    return pack(*values) if len(values) > 1 else next(iter(values), None)


def widen_regions(body: list[Stmt], extra: Mapping[Region, Regions]) -> None:
    """Add to each set of regions those that its members have turned out to stand for."""

    def closure(memory: Regions) -> Regions:
        wider = memory.union(*(extra.get(region, ()) for region in memory))
        return memory if wider == memory else closure(wider)

    if not any(extra.values()):
        return
    for var in definitions(body):
        if isinstance(var.type, Numeric) and not var.type.regions.isdisjoint(extra):
            var.type = replace(var.type, regions=closure(var.type.regions))
    for op in operations(body):
        op.writes = closure(op.writes)


def pack(*items: Value) -> Pack:
    return Pack(tuple, items)


def mapping(entries: dict[Any, Value]) -> Pack:
    return Pack(dict, tuple(entries.values()), tuple(entries))


def entries(contents: Pack) -> dict[Any, Value]:
    return dict(zip(contents.keys or (), contents.items, strict=True))
