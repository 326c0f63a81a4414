"""Get the core of a Python function, and run a core without printing it."""

from __future__ import annotations

import operator
from collections.abc import Callable
from itertools import takewhile
from typing import Any

from srcdiff.driver.stages.specialisation import argument, specialise
from srcdiff.externals.calls import Call
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Branch, Const, Loop, Op, Pack, Value, Var
from srcdiff.options import Options, Product
from srcdiff.rules.registry import RULES


class Core:
    """A function that is specialised for some arguments, before any pass has seen it."""

    def __init__(self, function: Callable[..., Any], args: tuple, wrt: tuple[int, ...] = ()):
        RULES.load()
        call, options = Call(function, args, wrt=wrt), Options(Product.GRADIENT)
        self.ctx = specialise(call, options, lambda ctx, result: ctx.operand(result), []).ctx
        self.block: Block = self.ctx.block
        self.params: list[Var] = [self.ctx.externals.values[argument(i)] for i in range(len(args))]

    def __call__(self, *args: Any) -> Any:
        (result,) = Evaluator(dict(zip(self.params, args, strict=True))).block(self.block)
        return result


class Evaluator:
    """Runs one statement at a time, in the order of the core. It knows no `try` or `with`."""

    def __init__(self, values: dict[Var, Any]) -> None:
        self.values = values

    def read(self, value: Value) -> Any:
        if isinstance(value, Pack):
            return walk.assemble(value, [self.read(item) for item in value.items])
        return value.value if isinstance(value, Const) else self.values[value]

    def bind(self, target: Value | None, found: Any) -> None:
        if isinstance(target, Pack):
            for item, part in zip(target.items, found, strict=True):
                self.bind(item, part)
        elif isinstance(target, Var):
            self.values[target] = found

    def block(self, block: Block) -> list[Any]:
        for stmt in block.body:
            if isinstance(stmt, Op):
                self.bind(stmt.result, self.operation(stmt))
            elif isinstance(stmt, Branch):
                side = stmt.then if self.read(stmt.condition) else stmt.otherwise
                self.bind(walk.pack(*stmt.results), self.block(side))
            else:
                self.bind(walk.pack(*stmt.results), self.loop(stmt))
        return [self.read(value) for value in block.yields]

    def operation(self, op: Op) -> Any:
        args = [self.read(arg) for arg in op.args]
        if op.function in syntax.ADDITIONS:
            array, index, value = args
            total = syntax.AS_OPERATOR[op.function](array[index], value)
            return operator.setitem(array, index, total)
        return op.function(*args, **{name: self.read(arg) for name, arg in op.kwargs.items()})

    def loop(self, loop: Loop) -> list[Any]:
        params = walk.pack(*loop.params)
        self.bind(params, [self.read(init) for init in loop.inits])
        if loop.iterable:
            trips = self.read(loop.iterable)
        else:
            trips = takewhile(bool, (self.read(loop.target) for _ in range(10_000)))
        for item in trips:
            self.bind(loop.target, item)
            carried = self.block(loop.block)
            stops = loop.stop and self.read(loop.stop)
            self.bind(params, carried)
            if stops:
                break
        return [self.read(param) for param in loop.params]
