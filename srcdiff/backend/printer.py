"""Write functions of the core as a Python module."""

from __future__ import annotations

import ast
import builtins
import operator
import textwrap
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

from srcdiff.analysis.demand import is_store
from srcdiff.analysis.lists import APPEND
from srcdiff.analysis.ownership import sole_owners
from srcdiff.backend import folding, naming
from srcdiff.backend.expressions import Expressions, is_name, negation
from srcdiff.backend.freeing import deletions
from srcdiff.backend.lines import (
    INDENT,
    ROOM,
    Line,
    as_comment,
    assigned_to,
    choice,
    comprehension,
    extension,
    indented,
    to_text,
)
from srcdiff.backend.namespace import Namespace, attribute, name
from srcdiff.backend.sharing import share_helpers
from srcdiff.backend.while_tests import restore_test
from srcdiff.backend.wrapping import wrapped
from srcdiff.errors import Location, PythonLine
from srcdiff.frontend.operators import SIGNS
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import (
    EVERYTHING,
    Branch,
    Const,
    Effect,
    Function,
    Loop,
    Method,
    Op,
    Pack,
    Recursion,
    Stmt,
    Value,
    Var,
)
from srcdiff.ir.types import Numeric
from srcdiff.ops import is_basic, record_of, shapes

PUSH = Method("push")


@dataclass(frozen=True)
class Module:
    text: str
    globals: dict[str, Any]
    #: The user's line behind each line of the text, by number.
    origins: dict[int, Location]
    #: The names of each function's parameters.
    parameters: list[list[str]]
    #: By line and name, the type of what is assigned. A higher order takes these over.
    types: dict[int, dict[str, Numeric]] = field(default_factory=dict)
    #: For a module with kernels, the places in loops that still run as Python.
    in_python: tuple[PythonLine, ...] = ()


def print_module(
    functions: list[Function], one_type_a_name: bool = False, with_helpers: bool = False
) -> Module:
    """With `one_type_a_name`, a name is used again only for a value of the same type."""
    owners = {var for function in functions for var in sole_owners(function.block)}
    if with_helpers:
        taken = {*vars(builtins), *(function.name for function in functions)}
        functions = [*functions, *(x for f in functions for x in share_helpers(f, owners, taken))]
    namespace = Namespace(functions, is_for_numba=one_type_a_name)
    folds = []
    for function in functions:
        folds.append(folded := merge_loop_variables(function))
        # A dry run collects the names of the globals, which no local may hide.
        Printer(namespace, folded, defaultdict(lambda: "_"), lambda node: "").function(function)
    lines: list[Line] = []
    parameters = []
    for function, folded in zip(functions, folds, strict=True):
        names = naming.choose_names(function, folded, namespace.reserved, one_type_a_name)
        printer = Printer(namespace, folded, names, to_text)
        printer.owners = owners
        # Numba frees each array at its last use, and has no `del`.
        printer.deletions = {} if one_type_a_name else deletions(function, folded, names)
        lines += [Line("")] * 2 * bool(lines)
        for line in printer.function(function):
            lines += (replace(line, text=part) for part in wrapped(line.text))
        parameters.append([names[param] for param in function.params])
    origins = {number: line.where for number, line in enumerate(lines, 1) if line.where}
    text = "".join(f"{line.text}\n" for line in lines)
    types = {number: dict(line.types) for number, line in enumerate(lines, 1) if line.types}
    return Module(text, namespace.objects, origins, parameters, types)


def merge_loop_variables(function: Function) -> dict[Var, Op]:
    """Leave single assignment: a loop's results become its parameters. Returns what is folded."""
    uses = walk.count_uses(function.block)
    tests: dict[Var, Op] = {}
    every = [x for stmt in walk.statements(function.block.body) for x in walk.blocks(stmt)]
    for block in (function.block, *every):
        for each in [stmt for stmt in block.body if isinstance(stmt, Loop) and not stmt.iterable]:
            before = block.body[: (position := block.body.index(each))]
            tests |= restore_test(each, before, uses)
            block.body[:position] = before
    folded = folding.fold(function.block) | tests
    mapping: dict[Var, Value] = {}
    for loop in walk.statements(function.block.body):
        if isinstance(loop, Loop):
            for result, param in zip(loop.results, loop.params, strict=True):
                mapping[result] = param
                if result.claim > param.claim:
                    param.take_name(result)
            # The header runs after the parameters are set, so it may as well read those.
            pairs = zip(loop.inits, loop.params, strict=True)
            started = {init: param for init, param in pairs if isinstance(init, Var)}
            pending = walk.variables(loop.iterable)
            while pending:
                if op := folded.get(pending.pop()):
                    pending += walk.reads(op)
                    walk.replace_reads(op, started)
    walk.substitute(function.block, mapping)
    return folded


class Printer(Expressions):
    def __init__(
        self, namespace: Namespace, folded: dict[Var, Op], names: dict[Var, str], text: Any
    ) -> None:
        super().__init__(namespace, folded, names)
        self.text = text
        #: The user's statement that the latest comment has named.
        self.comment = ""
        self.uses: Counter[Any] = Counter()
        #: How many of those uses only test a variable, now or after it is popped.
        self.tests: Counter[Var] = Counter()
        #: The arrays that may be updated in place, and the names to delete before a statement.
        self.owners: set[Var] = set()
        self.deletions: dict[Stmt, list[str]] = {}
        #: The variables that a nested function reads from outside, and so must not assign.
        self.captured: set[Var] = set()

    def line(self, node: ast.stmt, where: Location | None = None) -> Line:
        return Line(self.text(node), where, node=node)

    def function(self, function: Function) -> list[Line]:
        self.uses = walk.count_uses(function.block)
        every = walk.statements(function.block.body)
        tests = (s for s in every if isinstance(s, Branch) or getattr(s, "function", 0) == PUSH)
        self.tests = Counter(var for stmt in tests for var in walk.reads(stmt))
        params = ", ".join(self.names[param] for param in function.params)
        doc = as_comment(function.doc).replace("\\", "\\\\").replace('"', '\\"')
        body = [Line(f'"""{doc}"""')] * bool(doc) + self.block(function.block.body)
        for value in function.block.yields:
            if not walk.is_none(value):
                body.append(self.line(ast.Return(self.value(value)), function.where))
        return [Line(f"def {function.name}({params}):", function.where), *indented(body)]

    def block(self, body: list[Stmt]) -> list[Line]:
        # The lines of this block, and then those of each `with` that is still open.
        stack: list[list[Line]] = [[]]
        for stmt in body:
            if isinstance(stmt, Op) and stmt.result in self.folded:
                continue
            if stmt in self.deletions:
                # An empty list stays beside the loop that fills it.
                is_filled = (
                    isinstance(stmt, Loop) and stack[-1] and stack[-1][-1].text.endswith("= []")
                )
                place, names = len(stack[-1]) - bool(is_filled), ", ".join(self.deletions[stmt])
                rows = textwrap.wrap(names, ROOM, break_long_words=False)
                stack[-1][place:place] = [Line(f"del {row.rstrip(',')}") for row in rows]
            if stmt.comment and stmt.comment != self.comment:
                stack[-1].append(Line(f"# Grad of: {as_comment(stmt.comment)}"))
                self.comment = stmt.comment
            if isinstance(stmt, Branch) and stmt.error:
                stack[-1] += self.attempt(stmt)
            elif isinstance(stmt, Branch):
                test = self.test(stmt.condition, stack[-1])
                stack[-1] += self.branch(stmt, test, *self.sides(stmt))
            elif isinstance(stmt, Loop):
                self.loop(stmt, stack[-1])
            elif isinstance(stmt, Recursion):
                stack[-1] += self.recursion(stmt)
            elif not isinstance(stmt, Op) or stmt.function is syntax.TURN:
                stack[-1] += [Line("")] * bool(stack[-1])
            elif stmt.function is syntax.EXIT_WITH:
                close(stack)
            else:
                node = self.statement(stmt)
                stack[-1].append(Line(self.text(node), stmt.where, self.types(stmt), node))
                stack += [[]] * (stmt.function is syntax.ENTER_WITH)
        while len(stack) > 1:
            close(stack)
        return stack[0]

    def types(self, op: Op) -> tuple[tuple[str, Numeric], ...]:
        # In `a += b`, Python assigns to `a` too.
        assigned = walk.results(op) or walk.variables(*op.args[:1])
        named = (var for var in assigned if var not in self.folded and not walk.is_tensor(var))
        return tuple((self.names[var], type_) for var in named if (type_ := walk.numeric(var)))

    def target(self, value: Value) -> ast.expr:
        if isinstance(value, Pack):
            return ast.Tuple([self.target(item) for item in value.items], ast.Store())
        assert isinstance(value, Var)
        needs_name = self.uses.get(value) or value.named or not self.may_discard()
        return name(self.names[value] if needs_name else "_")

    def may_discard(self) -> bool:
        """Whether `_` is free to take the values that nothing reads."""
        owners = (var for var, called in self.names.items() if called == "_")
        # Numba wants one type for a name, even if it is never read.
        is_taken = any(self.uses.get(var) or self.namespace.is_for_numba for var in owners)
        return not is_taken and "_" not in self.namespace.reserved

    def statement(self, op: Op) -> ast.stmt:
        function, args = op.function, op.args
        if is_store(op) and len(args) == 3 and walk.constant(args[1]) == (...,):
            view = self.folded.get(args[0]) if isinstance(args[0], Var) else None
            if view and view.function is operator.getitem and is_basic(view.args[1]):
                args = (*view.args, args[2])
        if function is operator.setitem and (update := self.as_update_of_array(*args)):
            return update
        if function is operator.setitem:
            return ast.Assign([self.item(*args[:2])], self.value(args[2]))
        if function is operator.delitem:
            return ast.Delete([self.item(*args)])
        if function in syntax.ADDITIONS:
            is_whole = walk.constant(args[1]) == (...,)
            target: Any = self.updated(args[0]) if is_whole else self.item(*args[:2])
            return ast.AugAssign(target, SIGNS[syntax.AS_OPERATOR[function]], self.value(args[2]))
        if (plain := record_of(function).updates_by) and op.result is None:
            return ast.AugAssign(self.updated(args[0]), SIGNS[plain], self.value(args[1]))
        if function is setattr and isinstance(args[1], Const) and is_name(args[1].value):
            return ast.Assign([attribute(self.value(args[0]), args[1].value)], self.value(args[2]))
        if function is syntax.RAISE:
            return ast.Raise(self.value(args[0]), self.value(args[1]) if args[1:] else None)
        if function is syntax.ENTER_WITH:
            bound = self.target(op.result) if op.result else None
            return ast.With([ast.withitem(self.value(args[0]), bound)], [])
        value = self.operation(op)
        is_read = any(map(self.uses.get, walk.results(op)))
        # Unpacking checks the count.
        if op.result is None or not (
            is_read or (function is syntax.identity and op.effect is Effect.VISIBLE)
        ):
            # A look-up that is kept because it may raise would read as a mistake on its own.
            if isinstance(value, (ast.Attribute, ast.Name)) and self.may_discard():
                return ast.Assign([name("_")], value)
            return ast.Expr(value)
        target = self.target(op.result)
        return self.as_update(op, target, value) or ast.Assign([target], value)

    def updated(self, array: Value) -> Any:
        """The left side of an update in place: `a` if that may be assigned, or else `a[...]`."""
        by_name = array not in self.folded and array not in self.captured
        return self.value(array) if by_name else self.item(array, EVERYTHING)

    def as_update_of_array(self, array: Value, index: Value, value: Value) -> ast.stmt | None:
        """`a *= b` for `a[...] = a * b`."""
        op = self.folded.get(value) if isinstance(value, Var) else None
        if not op or op.function not in (operator.mul, operator.truediv) or array in self.folded:
            return None
        before, after = walk.numeric(array), walk.numeric(value)
        if not (before and after and before.dtype and before.variants == after.variants):
            return None
        if walk.constant(index) != (...,) or op.args[0] is not array or before.rank != after.rank:
            return None
        return ast.AugAssign(self.updated(array), SIGNS[op.function], self.value(op.args[1]))

    def as_update(self, op: Op, target: Any, value: ast.expr) -> ast.stmt | None:
        """`x += y`, where it means the same as `x = x + y`."""
        if not (isinstance(value, ast.BinOp) and isinstance(op.result, Var)):
            return None
        commutes = op.generated and op.function in (operator.add, operator.mul)
        sides = (value.left, value.right), (value.right, value.left)
        for operand, (updated, other) in zip(op.args, sides[: 1 + commutes], strict=False):
            if isinstance(updated, ast.Name) and updated.id == target.id:
                if self.may_update(op, operand, op.result):
                    return ast.AugAssign(target, value.op, other)
        return None

    def may_update(self, op: Op, operand: Value, result: Var) -> bool:
        before, after = walk.numeric(operand), walk.numeric(result)
        if not (before and after and all(map(walk.numeric, op.args))):
            return False
        if before.is_scalar:
            return after.is_scalar
        fits = before.variants == after.variants and len(after.variants) == 1
        fits = fits and shapes.fills_shape(shapes.shape_of(operand), result.shape)
        is_ours = op.generated and operand in self.owners
        return fits and is_ours and op.function is not operator.matmul

    def assign(self, targets: list[Var], values: list[Value]) -> list[Line]:
        """A simultaneous assignment, as separate ones where that is the same."""
        moves = [
            (self.names[target], self.assigned(target, value))
            for target, value in zip(targets, values, strict=True)
            if not (isinstance(value, Var) and self.names[value] == self.names[target])
        ]
        read = {self.names[var] for var in walk.variables(*values)} & {
            node.id for _, value in moves for node in ast.walk(value) if isinstance(node, ast.Name)
        }
        if len(moves) > 1 and any(target in read for target, _ in moves):
            left = ast.Tuple([name(target) for target, _ in moves], ast.Store())
            right = ast.Tuple([value for _, value in moves], ast.Load())
            return [self.line(ast.Assign([left], right))]
        nodes: list[ast.Assign] = []
        for target, value in moves:
            # `dx = dy = 0.0`.
            if nodes and is_zero(value) and is_zero(nodes[-1].value) and len(nodes[-1].targets) < 6:
                nodes[-1].targets.append(name(target))
            else:
                nodes.append(ast.Assign([name(target)], value))
        return list(map(self.line, nodes))

    def sides(self, stmt: Branch) -> list[list[Line]]:
        return [
            self.block(side.body) + self.assign(stmt.results, side.yields)
            for side in walk.blocks(stmt)
        ]

    def test(self, flag: Value, before: list[Line], uses: int = 1) -> ast.expr:
        """A condition, in place of the flag that the last line sets just for it."""
        is_spare = isinstance(flag, Var) and not flag.named and self.uses[flag] == uses
        if is_spare and isinstance(flag, Var) and flag not in self.folded:
            if found := assigned_to(self.names[flag], before):
                before.pop()
                return found
        return self.value(flag)

    def header(self, test: ast.expr, where: Location | None) -> Line:
        return self.line(ast.If(self.truth(test), [], []), where)

    def branch(
        self, stmt: Branch, test: ast.expr, then: list[Line], otherwise: list[Line]
    ) -> list[Line]:
        if not (then or otherwise):
            return []
        if not then:
            return [self.header(negation(self.truth(test)), stmt.where), *indented(otherwise)]
        if len(then) == len(otherwise) == len(stmt.results) == 1:
            if (line := self.as_choice(stmt, test, then, otherwise)) and len(line.text) <= ROOM:
                return [line]
        lines = [self.header(test, stmt.where), *indented(then)]
        headers = [line.text for line in otherwise if not line.text.startswith(INDENT)]
        is_one_statement = all(header.startswith(("elif ", "else:")) for header in headers[1:])
        if headers and headers[0].startswith("if ") and is_one_statement:
            return [*lines, Line(f"el{headers[0]}", otherwise[0].where), *otherwise[1:]]
        return lines + ([Line("else:"), *indented(otherwise)] if otherwise else [])

    def as_choice(self, stmt: Branch, test: ast.expr, *sides: list[Line]) -> Line | None:
        """One assignment for a branch whose sides each have just that."""
        (result,), where = stmt.results, sides[0][0].where or sides[1][0].where or stmt.where
        chosen, other = (assigned_to(self.names[result], side) for side in sides)
        # A higher order takes over the type of what each line assigns.
        is_typed = walk.numeric(result) or not any(side[0].types for side in sides)
        if not (chosen and other and is_typed):
            return None
        is_flag = self.tests[result] == self.uses[result] or walk.numeric(stmt.condition) == t.BOOL
        value = choice(test, chosen, other, is_flag)
        if isinstance(value, ast.IfExp):
            value.test = self.truth(test)
        line = self.line(ast.Assign([name(self.names[result])], value), where)
        return replace(line, types=self.types(Op(None, (), {}, result)))

    def attempt(self, stmt: Branch) -> list[Line]:
        assert stmt.error
        then, otherwise = self.sides(stmt)
        caught = self.text(ast.Expr(self.namespace.expression(BaseException)))
        return [
            Line("try:"),
            *indented(then),
            Line(f"except {caught} as {self.names[stmt.error]}:"),
            *indented(otherwise),
        ]

    def recursion(self, stmt: Recursion) -> list[Line]:
        outer, callee = self.captured, self.names[stmt.callee]
        self.captured = set(walk.free_variables(stmt.block)).difference(stmt.params)
        self.comment = ""
        body = self.block(stmt.block.body)
        self.captured = outer
        if returned := walk.one_or_many(stmt.block.yields):
            body.append(self.line(ast.Return(self.value(returned)), stmt.where))
        first = Op(syntax.CALL, (stmt.callee, *stmt.inits), {}, walk.one_or_many(stmt.results))
        params = ", ".join(self.names[param] for param in stmt.params)
        return [
            Line(f"def {callee}({params}):", stmt.where),
            *indented(body),
            Line(""),
            self.line(self.statement(first), stmt.where),
            # It refers to itself, and so would keep its arrays until cycles are next collected.
            Line(f"{callee} = None"),
        ]

    def loop(self, stmt: Loop, lines: list[Line]) -> None:
        body = self.loop_body(stmt)
        lines += self.assign(stmt.params, stmt.inits)
        if not stmt.iterable:
            header = self.line(ast.While(self.truth(self.value(stmt.target)), [], []), stmt.where)
            lines += [header, *indented(body)]
            return
        node = ast.For(self.target(stmt.target), self.value(stmt.iterable), [], [])
        if not self.namespace.is_for_numba:
            joined = comprehension(lines[-1], node, body) if lines else None
            if joined and self.is_only_filled(ast.unparse(joined.targets[0])):
                joined.targets = [name("_")]
            owners = (op.args[0] for op in walk.operations([stmt]) if op.function == APPEND)
            is_list = all(getattr(getattr(x, "type", None), "cls", None) is list for x in owners)
            if whole := joined or (extension(node, body) if is_list else None):
                if len((line := self.line(whole, body[-1].where or stmt.where)).text) <= ROOM:
                    lines[len(lines) - bool(joined) :] = [line]
                    return
        types = self.types(Op(None, (), {}, stmt.target))
        lines += [Line(self.text(node), stmt.where, types), *indented(body)]

    def is_only_filled(self, container: str) -> bool:
        """Whether nothing reads a list or dict but the one statement that fills it."""
        owners = [var for var, called in self.names.items() if called == container]
        return sum(self.uses[var] for var in owners) == 1 and self.may_discard()

    def loop_body(self, stmt: Loop) -> list[Line]:
        moves = self.assign(stmt.params, stmt.block.yields)
        if stmt.stop is None:
            return self.block(stmt.block.body) + moves
        last = stmt.block.body[-1] if stmt.block.body else None
        if isinstance(last, Branch) and last.condition is stmt.stop and not (moves or last.error):
            lines, (then, otherwise) = self.block(stmt.block.body[:-1]), self.sides(last)
            test = self.test(stmt.stop, lines, uses=2)
            return lines + self.branch(last, test, [*then, Line("break")], []) + otherwise
        lines = self.block(stmt.block.body) + moves
        header = self.header(self.test(stmt.stop, lines), stmt.where)
        return [*lines, header, Line(f"{INDENT}break")]


def is_zero(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and repr(node.value) == "0.0"


def close(stack: list[list[Line]]) -> None:
    inner = stack.pop()
    stack[-1] += indented(inner)
