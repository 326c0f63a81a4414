"""What must not cross the edge of a section, since the Python around it could tell.

A kernel's results are new objects in C order, and it may stop at another point than Python would.
"""

from __future__ import annotations

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from srcdiff.analysis import aliases
from srcdiff.analysis.demand import retained
from srcdiff.errors import UnsupportedError
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Block, Branch, Function, Method, Op, Stmt, Value, Var
from srcdiff.native import handlers, snapshots
from srcdiff.native.formulas import crossing, memory_order, refusals
from srcdiff.native.formulas.elements import RANGE
from srcdiff.native.lowering import outlining
from srcdiff.native.python_lines import is_active
from srcdiff.ops import ARITHMETIC
from srcdiff.runtime import heap
from srcdiff.transform.reverse.saving import STACK

#: A statement that has to stay Python, and why.
Blame = tuple[Stmt, UnsupportedError]
#: These may turn NumPy's warnings into errors, which no kernel raises.
STRICT = (np.seterr, warnings.simplefilter, warnings.filterwarnings)


def is_plain(type_: t.Type) -> bool:
    """Whether a value is no container in which the heap might follow a number."""
    if isinstance(type_, t.TupleOf):
        return not is_active(type_) and all(map(is_plain, type_.items))
    return isinstance(type_, (t.Numeric, t.Known)) or type_ in (RANGE, STACK)


def has_axes(value: Value) -> bool:
    return bool((number := walk.numeric(value)) and number.rank not in (0, 1))


class Hazards:
    def __init__(self, functions: list[Function]) -> None:
        whole = Block([stmt for function in functions for stmt in function.block.body])
        whole.yields = [value for function in functions for value in function.block.yields]
        self.ops = list(walk.operations(whole.body))
        self.uses = walk.count_uses(whole)
        self.makers = {var: op for op in self.ops for var in walk.results(op)}
        #: The values that a variable of a branch, a loop or a recursion may take.
        self.sources: dict[Var, list[Var]] = defaultdict(list)
        #: The branch inside which a variable is defined, if any.
        self.branches: dict[Var, Stmt] = {}
        for stmt in walk.statements(whole.body):
            for var, value in walk.edges(stmt):
                self.sources[var] += walk.variables(value)
            for side in walk.blocks(stmt) if isinstance(stmt, Branch) else ():
                self.branches.update(dict.fromkeys(walk.definitions(side.body), stmt))
        on_heap = [op for op in self.ops if refusals.uses_heap(op)]
        self.has_heap = bool(on_heap)
        self.has_open_kinds = any(map(refusals.decides_kind, self.ops))
        #: The memory in which the heap may tell arrays apart by their owners.
        keys = (op.args[1:2] if isinstance(op.function, Method) else op.args for op in on_heap)
        self.followed = t.NO_REGIONS.union(*(walk.regions(*each) | {t.SHARED} for each in keys))
        self.is_strict = any(
            op.function in STRICT or (op.function is np.errstate and not handlers.only_silences(op))
            for op in self.ops
        )
        telling = [
            *memory_order.aliasing_operations(whole),
            *filter(memory_order.reads_order, self.ops),
        ]
        #: The arrays whose order in memory may show.
        self.ordered = self.ancestors([op.args[0] for op in telling])

    def ancestors(self, values: list[Value]) -> set[Var]:
        found, pending = set[Var](), walk.variables(*values)
        while pending:
            if (var := pending.pop()) not in found and has_axes(var):
                found.add(var)
                pending += walk.reads(self.makers[var]) if var in self.makers else self.sources[var]
        return found

    def moves_followed_value(self, op: Op) -> bool:
        """Whether an operation puts into a container, or takes out, what the heap may follow."""
        types = [var.type for var in (*walk.reads(op), *walk.results(op))]
        is_mixed = any(map(is_active, types)) and not all(map(is_plain, types))
        is_harmless = op.function in outlining.TEXT or snapshots.is_bookkeeping(op)
        return self.has_heap and is_mixed and not is_harmless

    def outputs(self, body: list[Stmt]) -> list[Var]:
        inside, every = walk.count_uses(Block(body)), walk.statements(body)
        defined = (var for s in every for var in (*walk.results(s), *walk.bound_inside(s)))
        found = [var for var in defined if self.uses[var] > inside[var]]
        # Another section makes a range again, from its bounds.
        ranges = (op for var in found if (op := self.makers.get(var)) and op.function is range)
        own = walk.definitions(body)
        bounds = (var for op in ranges for var in walk.reads(op) if var in own)
        return list(dict.fromkeys([*found, *bounds]))

    def exposed(self, body: list[Stmt], outputs: list[Var]) -> t.Regions:
        """The memory that outlasts a section, and of which a copy would not do as well."""
        own = set(walk.operations(body))
        elsewhere = walk.written(op for op in self.ops if op not in own)
        lasting = walk.regions(*outputs) | retained(Block(body))
        return (lasting & elsewhere) | (walk.regions(*outputs) & self.followed)

    def blames(self, body: list[Stmt], is_tried: bool, around: list[Stmt]) -> Iterator[Blame]:
        """`around` are the statements that enclose the section. It `is_tried` under a handler."""
        homes = {var: stmt for stmt in body for var in walk.definitions([stmt])}
        outputs = self.outputs(body)
        yield from self.of_outputs(outputs, homes)
        yield from self.of_followed_arrays(outputs, homes)
        given = walk.regions(*walk.free_variables(Block(body)))
        for stmt in body:
            ops = list(walk.operations([stmt]))
            if is_tried and any(op.writes & given for op in ops if not op.generated):
                # The handler would see how far the writes had come.
                yield stmt, refusals.refusal("writes inside a `try`", "Move it out.", stmt.where)
            certain = {var for each in unconditional(stmt) for var in walk.reads(each)}
            for var in walk.free_variables(Block([stmt])):
                branch, number = self.branches.get(var), walk.numeric(var)
                may_be_unset = branch and branch not in around and var not in certain
                is_converted = number and not number.dtype and number.regions & walk.written(ops)
                is_followed = self.has_heap and not number and is_active(var.type)
                if var not in homes and (may_be_unset or is_converted or is_followed):
                    yield stmt, crossing_refusal(var, stmt)

    def of_outputs(self, outputs: list[Var], homes: dict[Var, Stmt]) -> Iterator[Blame]:
        sites = Counter(site for var in outputs for site in getattr(var.type, "sites", ()))
        for var in outputs:
            stmt = homes[var]
            is_shared = any(sites[site] > 1 for site in getattr(var.type, "sites", ()))
            is_followed = self.has_heap and not is_plain(var.type)
            sources = (
                memory_order.row_order_sources(var, self.makers) if var in self.ordered else set()
            )
            is_reordered = sources != set()
            is_object = not (
                isinstance(var.type, t.Ref) or crossing.components(var.type) is not None
            )
            if (
                var not in walk.results(stmt)
                or is_shared
                or is_followed
                or is_reordered
                or is_object
            ):
                yield stmt, crossing_refusal(var, stmt)

    def of_followed_arrays(self, outputs: list[Var], homes: dict[Var, Stmt]) -> Iterator[Blame]:
        """Each has to be an input itself, or the one name that Python gets for new memory."""
        named = set[Var]()
        for output in outputs:
            seen, pending = set[Var](), [output] * bool(walk.regions(output) & self.followed)
            while pending:
                if (var := pending.pop()) in seen or var not in homes:
                    continue
                seen.add(var)
                pending += self.sources[var]
                if (op := self.makers.get(var)) and (var in named or may_give_view(op, var)):
                    yield homes[var], crossing_refusal(output, homes[var])
            named |= seen


def may_give_view(op: Op, result: Var) -> bool:
    is_new = op.function in list(ARITHMETIC) or isinstance(op.function, np.ufunc)
    is_new = is_new or op.function in (np.copy, heap.distinct)
    is_taken = isinstance(op.function, Method) or not crossing.is_all_native(op)
    return not is_new and (is_taken or bool(aliases.viewed(op, result)))


def unconditional(stmt: Stmt) -> Iterator[Stmt]:
    """A statement, and those in it that no branch guards."""
    yield stmt
    for block in () if isinstance(stmt, Branch) else walk.blocks(stmt):
        for inner in block.body:
            yield from unconditional(inner)


def crossing_refusal(var: Var, stmt: Stmt) -> UnsupportedError:
    if not crossing.is_native(var):
        return refusals.cannot_hold(var, stmt)
    name = f"`{var.hint}`" if var.named else "a value"
    cause = f"this line, which shares {name} with code that runs as Python"
    return refusals.refusal(cause, "Pass that code a copy.", stmt.where)
