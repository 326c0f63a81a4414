"""Make a derivative carry the nodes of a graph in place of numbers; see `runtime/sparsity`."""

from __future__ import annotations

import operator
from dataclasses import replace
from typing import Any

import numpy as np

from srcdiff.analysis.activity import is_active
from srcdiff.analysis.flow import Flow
from srcdiff.analysis.lifetimes import later_writes
from srcdiff.errors import Location
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Branch, Const, Effect, Function, Method, Op, Role, Stmt, Value, Var
from srcdiff.ops import library, record_of
from srcdiff.runtime import arrays, heap, trees
from srcdiff.runtime.arguments import require_constant
from srcdiff.runtime.numerics import borders, contractions, decompositions, fourier, networks, scans
from srcdiff.runtime.sparsity.tracing import Tracer, as_nodes, zeros_for
from srcdiff.transform.batching.array_rules import ENTRYWISE, named
from srcdiff.transform.batching.edges import widest_dtype
from srcdiff.transform.batching.operands import full_name
from srcdiff.transform.batching.product_rules import ON_BLOCKS
from srcdiff.transform.batching.variation import HEAP, Variation, contents, is_on_stack, measured

#: These take their dtype from all their operands, zeros included.
JOINS = named(np, "array concatenate stack hstack vstack dstack column_stack append")
#: Besides views, these only move entries about, and so do the same with nodes.
MOVERS = {
    *JOINS,
    *named(np, "insert delete roll tile repeat resize take take_along_axis tril triu diag"),
    *named(np, "diagflat atleast_1d atleast_2d atleast_3d copy ascontiguousarray asfortranarray"),
    *(np.fft.fftshift, np.fft.ifftshift, np.meshgrid, operator.setitem, syntax.identity),
    *(arrays.unreduce, arrays.resized, borders.bordered, contractions.on_diagonal),
    networks.windows,
    *(heap.distinct, heap.snapshot, *map(Method, ("copy", "flatten", "fill", "tolist"))),
}
#: These also convert, to a dtype that is given after so many operands, and might not hold a node.
CONVERTERS: dict[Any, int] = {
    **dict.fromkeys((np.array, np.asarray, np.asanyarray), 1),
    **dict.fromkeys((np.full, np.full_like), 2),
}
#: Each entry of the result depends on the same entry of the first operand.
CASTS = (
    *(arrays.astype, trees.cast_like, np.astype, Method("astype"), Method("item")),
    fourier.scale_paired,
)
MATRIX_PRODUCTS = (operator.matmul, np.matmul, np.linalg.matmul)
#: Up to so many axes, these are matrix products too.
PRODUCTS = {**dict.fromkeys(MATRIX_PRODUCTS, 64), np.dot: 2, np.inner: 1, np.vdot: 1}
CONTRACTIONS = {np.outer: "i,j->ij", np.vecdot: "...j,...j->...", np.matvec: "...ij,...j->...i"}
CONVOLUTIONS = (np.convolve, np.correlate, contractions.convolve_part)
FILTERS = {
    **{f"scipy.ndimage.{name}": name for name in ("correlate", "correlate1d")},
    **{f"scipy.ndimage.convolve{end}": f"flipped{end}" for end in ("", "1d")},
    **{f"scipy.signal.{kind}convolve": "spread" for kind in ("", "fft", "oa")},
    "scipy.signal.convolve2d": "spread",
}
#: The functions for which the tracer has a method, and how many operands that takes by position.
METHODS: dict[Any, tuple[str, int]] = {
    **dict.fromkeys((np.sum, np.mean), ("reduce", 2)),
    **{np.cumsum: ("cumsum", 2), np.trace: ("trace", 4), borders.folded: ("folded", 3)},
    **{arrays.unbroadcast: ("unbroadcast", 2), arrays.scatter: ("scatter", 3)},
}
#: A helper that only decides on NaN is such a function of blocks too.
BLOCKWISE = ON_BLOCKS | {decompositions.nan_if_ambiguous: (1, 1, 2)}
#: These treat each column of their second operand alike.
SOLVERS = {
    *(f"scipy.linalg.{name}" for name in ("solve", "solve_triangular", "cho_solve", "lu_solve")),
    *("numpy.linalg.solve", "scipy.linalg.solveh_banded", "srcdiff.runtime.sparse_solve"),
}


class UnknownPattern(Exception):
    """The derivative does something that the graph cannot follow, at this line."""

    def __init__(self, where: Location | None) -> None:
        self.where = where


def marked(function: Function, places: tuple[int, ...]) -> None:
    """The seeds at `places` hold nodes, and the function takes a `Tracer` last."""
    Marker(function, places).run()


class Marker:
    def __init__(self, function: Function, places: tuple[int, ...]) -> None:
        self.function, block = function, function.block
        self.sources = [function.params[place] for place in places]
        self.variation = Variation(block, self.sources)
        self.tracer = Var(t.Opaque(Tracer), "tracer", named=True)
        self.later = later_writes(block)
        active = filter(is_active, walk.all_variables(block))
        #: What depends on the point, and so may be zero by accident.
        self.moving = Flow(block, lambda op: not measured(op) or contents(op)).targets(active)

    def run(self) -> None:
        function, varying = self.function, self.variation
        if any(param in varying for param in function.params if param not in self.sources):
            raise UnknownPattern(function.where)
        for stmt in walk.statements(function.block.body):
            if isinstance(stmt, Branch) and stmt.condition in varying:
                raise UnknownPattern(stmt.where)
        walk.rewrite(function.block, self.rewritten)
        function.params.append(self.tracer)

    def constant_factor(self, op: Op) -> Value | None:
        """The operand whose zeros count as part of the structure."""
        if len(op.args) < 2 or not library.is_hashable(op.function):
            return None
        other = op.args[op.args[0] in self.variation]
        is_matrix = op.function in PRODUCTS and rank_of(other) == 2
        is_factor = is_matrix or full_name(op.function) in FILTERS
        return other if is_factor and self.moving.isdisjoint(walk.variables(other)) else None

    def rewritten(self, op: Op) -> list[Stmt]:
        read = [var for var in contents(op) if var in self.variation]
        is_passing = is_on_stack(op) or op.role is Role.RECURSIVE
        if is_passing or not (read or op.result in self.variation):
            return [op]
        results = [walk.numeric(var) for var in walk.results(op)]
        is_syntax = (
            isinstance(op.function, syntax.Statement) and op.function not in syntax.ADDITIONS
        )
        is_discrete = any(number and not number.may_be_inexact for number in results)
        # The function's own operations never see a derivative, unless the analysis is too coarse.
        if is_syntax or is_discrete or not (op.generated and library.is_hashable(op.function)):
            raise UnknownPattern(op.where)
        if self.is_on_container(op):
            return [op]
        if record_of(op.function).handles == "reports" and not results:
            return []
        if not read or self.moves(op):
            return [op, *(self.as_doubles(op) if not read or op.function in JOINS else ())]
        if op.writes and all(map(walk.numeric, read)):
            return self.store(op)
        found = self.by_rule(op) if all(results) else None
        if not (found or (results and all(results) and all(map(walk.numeric, read)))):
            raise UnknownPattern(op.where)
        return found or self.without_rule(op, read)

    def is_on_container(self, op: Op) -> bool:
        owner = getattr(op.args[0], "type", None) if op.args else None
        if owner == HEAP:
            numbers = filter(None, map(walk.numeric, (*walk.reads(op), *walk.results(op))))
            is_other = any(each.dtypes - {"float64", "int64", "bool"} for each in numbers)
            if is_other or op.function in (Method("add"), Method("add_tree")):
                raise UnknownPattern(op.where)
            return isinstance(op.function, Method) or op.function is require_constant
        if op.function in (heap.Heap, trees.rebuild, getattr, list, tuple):
            return True
        is_list = isinstance(getattr(op.result, "type", None), t.Ref)
        edits = isinstance(op.function, Method) or op.function in (operator.iadd, operator.delitem)
        joins = op.function in (operator.add, operator.mul)
        return (isinstance(owner, t.Ref) and edits) or (is_list and joins)

    def moves(self, op: Op) -> bool:
        if op.function in CONVERTERS:
            op.args = op.args[: CONVERTERS[op.function]]
            op.kwargs = {name: value for name, value in op.kwargs.items() if name != "dtype"}
            op.kwargs |= {"dtype": Const(float)} if op.function is np.full_like else {}
            return True
        return op.function in MOVERS or bool(record_of(op.function).view)

    def as_doubles(self, op: Op) -> list[Stmt]:
        """A new array of another dtype cannot hold nodes."""
        result, number = op.result, walk.numeric(op.result)
        if not (number and isinstance(result, Var)) or number.dtypes == {"float64"}:
            return []
        op.result = made = replace(result, named=False)
        return [Op(as_nodes, (made,), {}, result, Effect.STATEFUL, generated=True, where=op.where)]

    def traced(self, op: Op, method: str, /, *args: Value, **options: Value) -> list[Stmt]:
        effect = Effect.VISIBLE if op.writes else Effect.STATEFUL
        operands = self.tracer, *args
        return [replace(op, function=Method(method), args=operands, kwargs=options, effect=effect)]

    def store(self, op: Op) -> list[Stmt]:
        plain = record_of(op.function).updates_by
        if op.function in syntax.ADDITIONS:
            return self.traced(op, "update", *op.args) if op.args[2] in self.variation else []
        if op.function == np.add.at:
            return self.traced(op, "update_at", *op.args)
        if plain is None or plain is operator.matmul or op.result:
            raise UnknownPattern(op.where)
        is_added = op.args[1] in self.variation
        return self.traced(op, "update", op.args[0], Const(...), op.args[1]) if is_added else []

    def by_rule(self, op: Op) -> list[Stmt] | None:
        function, args = op.function, op.args
        if not isinstance(op.result, Var):
            return None
        is_cast = function in CASTS or (isinstance(function, type) and len(args) == 1)
        is_own = function is syntax.select or full_name(function) in ENTRYWISE
        if is_cast or is_own or library.is_elementwise(function):
            return self.entrywise(op, args[:1] if is_cast else args)
        if function is np.bincount:
            return self.traced(op, "bincount", *args, **op.kwargs)
        places = [
            i for i, arg in enumerate(args) if arg in self.variation and i not in measured(op)
        ]
        if len(places) != 1 or any(value in self.variation for value in op.kwargs.values()):
            return None
        if (found := METHODS.get(function)) and not (places[0] or "initial" in op.kwargs):
            options = {name: op.kwargs[name] for name in op.kwargs.keys() - {"dtype", "where"}}
            return self.traced(op, found[0], *args[: found[1]], **options)
        if function is scans.recurrence and places == [1]:
            return self.traced(op, "cumsum", args[1], Const(0))
        if (method := FILTERS.get(full_name(function))) and not places[0]:
            is_constant = Const(bool(self.constant_factor(op)))
            return self.traced(op, method, is_constant, *args, **op.kwargs)
        return self.product(op, places[0])

    def product(self, op: Op, place: int) -> list[Stmt] | None:
        function, args, at = op.function, op.args, Const(place)
        ranks = [rank_of(arg) or 0 for arg in args[:2]]
        if function is np.einsum and isinstance(getattr(args[0], "value", None), str):
            return self.traced(op, "einsum", args[0], Const(place - 1), *args[1:])
        if function in CONVOLUTIONS and ranks == [1, 1]:
            return self.traced(op, "convolve", Const(function), at, *args, **op.kwargs)
        if full_name(function) == "srcdiff.runtime.sparse_product" and not op.kwargs:
            return self.traced(op, "sparse_product", at, *args)
        axes = walk.constant(args[2] if args[2:] else op.kwargs.get("axes", Const(2)))
        if function is np.tensordot and axes and all(ranks):
            subscripts = contractions.tensordot_subscripts(axes[0], *ranks)
            return self.traced(op, "einsum", Const(subscripts), at, *args[:2])
        if len(args) != 2 or op.kwargs or not all(ranks):
            return None
        if max(ranks) <= PRODUCTS.get(function, 0):
            return self.traced(op, "matmul", *args, at, Const(bool(self.constant_factor(op))))
        if function in CONTRACTIONS and (function is not np.outer or ranks == [1, 1]):
            return self.traced(op, "einsum", Const(CONTRACTIONS[function]), at, *args)
        return None

    def entrywise(self, op: Op, operands: tuple[Value, ...]) -> list[Stmt]:
        own = [each for each in operands if each in self.variation]
        if op.function in (np.real, np.imag) and self.later[op] & walk.regions(op.result):
            # It may be a view, and the two parts of a complex number have only one node.
            if getattr(walk.numeric(own[0]), "may_be_complex", True):
                raise UnknownPattern(op.where)
            if op.function is np.real:
                return [op]
        if is_number(op.result) and all(map(is_number, own)) and len(own) <= 2:
            alone = replace(op, function=operator.pos, args=(own[0],), kwargs={})
            return self.traced(op, "add", *own) if own[1:] else [alone]
        others = (each for each in operands if each not in own and not is_number(each))
        return self.traced(op, "entrywise", walk.pack(*own), walk.pack(*others))

    def without_rule(self, op: Op, read: list[Var]) -> list[Stmt]:
        """Run the operation on zeros, which gives the shape of a result that depends on it all."""
        zeros: dict[Var, Value] = {var: replace(var, origin=None, named=False) for var in read}
        body: list[Stmt] = [
            Op(zeros_for, (var, Const(dtype_of(var))), {}, made, Effect.STATEFUL, generated=True)
            for var, made in zeros.items()
        ]
        trial = replace(op, result=(result := Var(t.UNKNOWN, "shaped")))
        walk.replace_reads(trial, zeros)
        ranks = zip(op.args, BLOCKWISE.get(op.function, ()), strict=False)
        blocks = [walk.pack(arg, Const(rank)) for arg, rank in ranks if arg in read]
        if len(blocks) == len(read):
            return [*body, trial, *self.traced(op, "by_blocks", walk.pack(*blocks), result)]
        if (axis := mixed_axis(op, read)) is not None:
            return [*body, trial, *self.traced(op, "mix", read[0], result, axis)]
        return [*body, trial, *self.traced(op, "anything", walk.pack(*read), result)]


def dtype_of(var: Var) -> type:
    number = walk.numeric(var)
    assert number
    return np.dtype(widest_dtype(number)).type


def rank_of(value: Value | None) -> int | None:
    return getattr(walk.numeric(value), "rank", None)


def is_number(value: Value | None) -> bool:
    return walk.is_none(value) or bool((number := walk.numeric(value)) and number.is_scalar)


def mixed_axis(op: Op, read: list[Var]) -> Value | None:
    """The only axis along which an operation mixes the entries of its one operand of nodes."""
    rank, name = rank_of(read[0]), full_name(op.function)
    if len(read) > 1 or not rank or rank_of(op.result) != rank or read[0] not in op.args[:2]:
        return None
    if name.split(".")[1:2] == ["fft"] and name.endswith(("fft", "dct", "dst")):
        place = 2 if name.endswith("fft") else 3
        return op.args[place] if op.args[place:] else op.kwargs.get("axis", Const(-1))
    if name in SOLVERS and rank > 1 and read[0] is op.args[1]:
        return Const(-2)
    is_plain = len(op.args) == 2 and not op.kwargs
    return Const(-1) if op.function in (np.cross, np.linalg.cross) and is_plain else None
