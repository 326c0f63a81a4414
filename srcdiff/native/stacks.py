"""Which stacks a section may use.

Python cannot read a kernel's stack. So each run of a section fills a stack of its own, which Python
keeps sealed on the original one, until the run of the section that reverses it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial

from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Block, Function, Method, Op, Stmt, Var
from srcdiff.runtime.stack import Stack
from srcdiff.transform.reverse.saving import STACK

PUSH, POP, COPY = map(Method, ("push", "pop", "copy"))


class Stacks:
    def __init__(self, functions: list[Function]) -> None:
        #: The statements that enclose each one, outermost first.
        self.around: dict[Stmt, list[Stmt]] = {}
        #: For a copy, a parameter or a popped stack, the variable that it was made in.
        self.roots: dict[Var, Var] = {}
        #: The operations on each stack, and the one that makes it.
        self.users: dict[Var, list[Op]] = defaultdict(list)
        self.makers: dict[Var, Op] = {}
        for function in functions:
            self.visit(function.block, [])

    def root(self, var: Var) -> Var:
        return self.roots.get(var, var)

    def visit(self, block: Block, around: list[Stmt]) -> None:
        for stmt in block.body:
            self.around[stmt] = around
            for inner in walk.blocks(stmt):
                self.visit(inner, [*around, stmt])
            if isinstance(stmt, Op):
                self.note(stmt)

    def note(self, op: Op) -> None:
        first = op.args[0] if op.args else None
        names: Iterator[tuple[object, object]] = iter(())
        if op.function is Stack and isinstance(op.result, Var):
            self.makers[op.result] = op
        elif op.function is partial and isinstance(callee := getattr(first, "value", 0), Function):
            names = zip(callee.params, op.args[1:], strict=False)
        elif isinstance(first, Var) and first.type == STACK and op.function == COPY:
            names = iter([(op.result, first)])
        elif isinstance(first, Var) and first.type == STACK:
            (users := self.users[self.root(first)]).append(op)
            if op.function == POP and users[0].function == PUSH:
                names = zip(walk.results(op), walk.leaves(users[0].args[1]), strict=False)
        for new, old in names:
            if isinstance(new, Var) and isinstance(old, Var) and old.type == STACK:
                self.roots[new] = self.root(old)

    def misfits(self, sections: Mapping[Stmt, object]) -> Iterator[Stmt]:
        """The outermost statements of `sections` that use a stack in a way that cannot work."""
        for stack, ops in self.users.items():
            chains = [[*self.around[op], op] for op in ops]
            tops = [next((stmt for stmt in chain if stmt in sections), None) for chain in chains]
            if any(tops) and not (all(tops) and self.fits(stack, chains, sections)):
                yield from filter(None, tops)

    def fits(self, stack: Var, chains: list[list[Stmt]], sections: Mapping[Stmt, object]) -> bool:
        cuts = [next(i for i, stmt in enumerate(chain) if stmt in sections) for chain in chains]
        is_one = (
            len({id(sections[chain[cut]]) for chain, cut in zip(chains, cuts, strict=True)}) == 1
        )
        maker, ops = self.makers.get(stack), self.users[stack]
        if maker and is_one and self.around[maker][: cuts[0]] == chains[0][: cuts[0]]:
            return True
        if [op.function for op in ops if op.generated] != [PUSH, POP] or ops[2:]:
            return False
        if any(isinstance(var.type, t.Ref) for var in walk.reads(ops[0])):
            return False
        # One run of the first section must push just what one run of the second pops.
        first, second = (list(map(type, c[cut:])) for c, cut in zip(chains, cuts, strict=True))
        return first == second
