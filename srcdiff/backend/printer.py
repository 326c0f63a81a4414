"""Write functions of the core as a Python module."""

from __future__ import annotations

import ast
import operator
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

from srcdiff.analysis.demand import is_store
from srcdiff.analysis.ownership import sole_owners
from srcdiff.backend import folding, naming
from srcdiff.backend.expressions import Expressions, choice, is_name, negation
from srcdiff.backend.freeing import deletions
from srcdiff.backend.namespace import Namespace, attribute, name
from srcdiff.backend.wrapping import wrapped
from srcdiff.errors import Location, PythonLine
from srcdiff.frontend.operators import SIGNS
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import (
    EVERYTHING,
    Branch,
    Const,
    Function,
    Loop,
    Op,
    Pack,
    Recursion,
    Stmt,
    Value,
    Var,
)
from srcdiff.ir.types import Numeric
from srcdiff.ops import is_basic, record_of, shapes
from srcdiff.quiet import ignoring_warnings

with ignoring_warnings():
    import astor

INDENT = "    "


@dataclass(frozen=True)
class Line:
    text: str
    where: Location | None = None
    #: The names of the numbers and arrays that the line assigns, with their types.
    types: tuple[tuple[str, Numeric], ...] = ()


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


def print_module(functions: list[Function], one_type_a_name: bool = False) -> Module:
    """With `one_type_a_name`, a name is used again only for a value of the same type."""
    namespace = Namespace(functions)
    folds = []
    owners = {var for function in functions for var in sole_owners(function.block)}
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
    folded = folding.fold(function.block)
    mapping: dict[Var, Value] = {}
    for loop in walk.statements(function.block.body):
        if isinstance(loop, Loop):
            mapping.update(zip(loop.results, loop.params, strict=True))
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


def to_text(node: ast.stmt) -> str:
    """The first line of a statement."""
    text: str = astor.to_source(node, pretty_source="".join, pretty_string=quoted)
    text = text.partition("\n")[0]
    # A tuple gets brackets if it has one item, or is so long that it may have to be broken.
    if isinstance(node, ast.Return) and needs_brackets(node.value, text):
        return f"return ({text.removeprefix('return ')})"
    if isinstance(node, ast.Assign) and needs_brackets(node.targets[0], text):
        return "({}) = {}".format(*text.split(" = ", 1))
    return text


def needs_brackets(node: ast.expr | None, line: str) -> bool:
    return isinstance(node, ast.Tuple) and (len(node.elts) == 1 or len(line) > 88)


def quoted(text: str, *_: object, **__: object) -> str:
    spelled = repr(text)
    return spelled if '"' in text or "'" in text else f'"{spelled[1:-1]}"'


def indented(lines: list[Line]) -> list[Line]:
    lines = lines or [Line("pass")]
    return [replace(line, text=line.text and INDENT + line.text) for line in lines]


def as_comment(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


class Printer(Expressions):
    def __init__(
        self, namespace: Namespace, folded: dict[Var, Op], names: dict[Var, str], text: Any
    ) -> None:
        super().__init__(namespace, folded, names)
        self.text = text
        self.uses: Counter[Any] = Counter()
        #: The arrays that may be updated in place, and the names to delete before a statement.
        self.owners: set[Var] = set()
        self.deletions: dict[Stmt, list[str]] = {}
        #: The variables that a nested function reads from outside, and so must not assign.
        self.captured: set[Var] = set()

    def line(self, node: ast.stmt, where: Location | None = None) -> Line:
        return Line(self.text(node), where)

    def function(self, function: Function) -> list[Line]:
        self.uses = walk.count_uses(function.block)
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
        comment = ""
        for stmt in body:
            if isinstance(stmt, Op) and stmt.result in self.folded:
                continue
            if stmt in self.deletions:
                stack[-1].append(Line(f"del {', '.join(self.deletions[stmt])}"))
            if stmt.comment and stmt.comment != comment:
                stack[-1].append(Line(f"# Grad of: {as_comment(stmt.comment)}"))
            comment = stmt.comment
            if isinstance(stmt, Branch):
                stack[-1] += self.attempt(stmt) if stmt.error else self.branch(stmt)
            elif isinstance(stmt, Loop):
                self.loop(stmt, stack[-1])
            elif isinstance(stmt, Recursion):
                stack[-1] += self.recursion(stmt)
            elif not isinstance(stmt, Op) or stmt.function is syntax.TURN:
                stack[-1] += [Line("")] * bool(stack[-1])
            elif stmt.function is syntax.EXIT_WITH:
                close(stack)
            else:
                stack[-1].append(
                    Line(self.text(self.statement(stmt)), stmt.where, self.types(stmt))
                )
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
        # An unused temporary is called `_`, unless a variable has that name.
        needs_name = self.uses.get(value) or value.named or "_" in self.names.values()
        return name(self.names[value] if needs_name else "_")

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
        if op.result is None or not any(map(self.uses.get, walk.results(op))):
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
        return [self.line(ast.Assign([name(target)], value)) for target, value in moves]

    def sides(self, stmt: Branch) -> list[list[Line]]:
        return [
            self.block(side.body) + self.assign(stmt.results, side.yields)
            for side in walk.blocks(stmt)
        ]

    def condition(self, test: ast.expr) -> ast.expr:
        """A test without the `bool` that is implied."""
        if isinstance(test, ast.Call) and isinstance(test.func, ast.Name):
            return test.args[0] if self.namespace.objects.get(test.func.id) is bool else test
        return test

    def header(self, test: ast.expr, where: Location | None, negated: bool = False) -> Line:
        test = self.condition(test)
        if negated and isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            test, negated = test.operand, False
        return self.line(ast.If(negation(test) if negated else test, [], []), where)

    def branch(self, stmt: Branch, sides: list[list[Line]] | None = None) -> list[Line]:
        then, otherwise = sides or self.sides(stmt)
        test = self.value(stmt.condition)
        if not (then or otherwise):
            return []
        if not then:
            return [self.header(test, stmt.where, negated=True), *indented(otherwise)]
        lines = [self.header(test, stmt.where), *indented(then)]
        only_assigns = not (stmt.then.body or stmt.otherwise.body)
        if only_assigns and len(stmt.results) == len(then) == len(otherwise) == 1:
            (result,), values = stmt.results, (side.yields[0] for side in walk.blocks(stmt))
            chosen = choice(self.condition(test), *(self.assigned(result, each) for each in values))
            return [self.line(ast.Assign([name(self.names[result])], chosen), stmt.where)]
        headers = [line.text for line in otherwise if not line.text.startswith(INDENT)]
        is_one_statement = all(header.startswith(("elif ", "else:")) for header in headers[1:])
        if headers and headers[0].startswith("if ") and is_one_statement:
            return [*lines, replace(otherwise[0], text=f"el{headers[0]}"), *otherwise[1:]]
        return lines + ([Line("else:"), *indented(otherwise)] if otherwise else [])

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
        if stmt.iterable:
            header = self.text(ast.For(self.target(stmt.target), self.value(stmt.iterable), [], []))
        else:
            test = self.text(ast.Expr(self.value(stmt.target)))
            if isinstance(stmt.target, Var) and self.uses[stmt.target] == 1:
                test = repeated_test(test, lines, body, self.first_test_holds(stmt))
            header = f"while {test}:"
        lines += [Line(header, stmt.where), *indented(body)]

    def first_test_holds(self, stmt: Loop) -> bool:
        """Whether a `while` ends with a comparison that its constant start passes too."""
        place = next(i for i, param in enumerate(stmt.params) if param is stmt.target)
        last = stmt.block.yields[place]
        op = walk.origin(last)
        compares = op and isinstance(SIGNS.get(op.function), ast.cmpop)
        if not (op and compares and walk.constant(stmt.inits[place]) == (True,)):
            return False
        start = {self.names[p]: init for p, init in zip(stmt.params, stmt.inits, strict=True)}
        named = (self.names.get(arg, "") if isinstance(arg, Var) else "" for arg in op.args)
        operands = [start.get(name, arg) for name, arg in zip(named, op.args, strict=True)]
        known = [each.value for each in operands if isinstance(each, Const) and walk.numeric(each)]
        return len(known) == 2 and bool(op.function(*known))

    def loop_body(self, stmt: Loop) -> list[Line]:
        moves = self.assign(stmt.params, stmt.block.yields)
        if stmt.stop is None:
            return self.block(stmt.block.body) + moves
        last = stmt.block.body[-1] if stmt.block.body else None
        uses = self.uses[stmt.stop]
        if isinstance(last, Branch) and last.condition is stmt.stop and not (moves or last.error):
            then, otherwise = self.sides(last)
            leave = self.branch(last, [[*then, Line("break")], []])
            return inline_test(self.block(stmt.block.body[:-1]), leave, uses == 2) + otherwise
        leave = [self.header(self.value(stmt.stop), stmt.where), Line(f"{INDENT}break")]
        return inline_test(self.block(stmt.block.body) + moves, leave, uses == 1)


def close(stack: list[list[Line]]) -> None:
    inner = stack.pop()
    stack[-1] += indented(inner)


def repeated_test(flag: str, before: list[Line], body: list[Line], starts_true: bool) -> str:
    """`while a < b:` for `while flag:`, if `flag = a < b` both precedes and ends the loop."""
    prefix = f"{flag} = "
    if not (body and body[-1].text.startswith(prefix)):
        return flag
    test = body[-1].text.removeprefix(prefix)
    starts = [i for i, line in enumerate(before) if line.text == f"{prefix}True"]
    if starts_true and starts:
        del before[starts[-1]], body[-1]
        return test
    # Only the start of a count of trips may stand between the first test and the loop.
    for position in range(len(before) - 1, max(len(before) - 3, -1), -1):
        if before[position].text == body[-1].text:
            del before[position], body[-1]
            return test
        if not (before[position].text.startswith("trips") and "trips" not in test):
            break
    return flag


def inline_test(before: list[Line], branch: list[Line], is_only_use: bool) -> list[Line]:
    """Write `if a < b:` for `test = a < b` and then `if test:`."""
    flag = branch[0].text.removeprefix("if ").removesuffix(":")
    if is_only_use and before and before[-1].text.startswith(f"{flag} = "):
        test = before[-1].text.removeprefix(f"{flag} = ")
        return [*before[:-1], replace(before[-1], text=f"if {test}:"), *branch[1:]]
    return before + branch
