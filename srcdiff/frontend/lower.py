"""Lower a function's statements to the surface tree."""

from __future__ import annotations

import contextlib
import dis
import importlib
import operator
from types import CodeType
from typing import Any
from weakref import ref

import gast

from srcdiff.errors import Location, UnsupportedError
from srcdiff.frontend import source, surface as s
from srcdiff.frontend.exits import remove_exits
from srcdiff.frontend.expressions import ExpressionLowering
from srcdiff.frontend.operators import function_of
from srcdiff.frontend.patterns import all_of, pattern_test
from srcdiff.runtime import language

CONSTRUCTS = {
    "ClassDef": "a class definition",
    "AsyncFunctionDef": "`async def`",
    "AsyncFor": "`async for`",
    "AsyncWith": "`async with`",
    "TryStar": "`except*`",
}

#: About 20,000 short statements, which take minutes to compile.
MOST_INSTRUCTIONS = 250_000
#: By identity, since equal code objects may come from different files.
_definitions: dict[int, tuple[ref[CodeType], s.Definition]] = {}


def lower(code: CodeType, module_globals: dict[str, Any] | None) -> s.Definition:
    """The surface tree of a code object. Raises SourceUnavailableError if it has none."""
    if id(code) not in _definitions:
        require_moderate_size(code)
        lower_tree(code, *source.read(code, module_globals))
    return _definitions[id(code)][1]


def require_moderate_size(code: CodeType) -> None:
    opcodes = code.co_code[::2]
    size = len(opcodes) - opcodes.count(dis.opmap["CACHE"])
    if size > MOST_INSTRUCTIONS:
        raise UnsupportedError(
            f"`{code.co_name}` is too large to compile: it has {size:,} bytecode instructions, "
            f"and the limit is {MOST_INSTRUCTIONS:,}.",
            'Write what repeats as a loop, or pass engine="tape".',
            Location(code.co_filename, code.co_firstlineno, code.co_name),
        )


def lower_tree(code: CodeType, node: Any, file: source.ParsedFile) -> None:
    """Lower `node`, and remember it as the definition of the code object."""
    key, definition = id(code), StatementLowering(node, code, file).definition(node)
    definition.rebindable = frozenset(file.nonlocals.intersection(code.co_freevars))
    _definitions[key] = ref(code, lambda _: _definitions.pop(key, None)), definition


def is_named_suppress(item: Any) -> bool:
    callee = getattr(item.context_expr, "func", None)
    name = getattr(callee, "attr", None) or getattr(callee, "id", None)
    return name == "suppress" and not item.context_expr.keywords


class StatementLowering(ExpressionLowering):
    def __init__(self, node: Any, code: CodeType, file: source.ParsedFile) -> None:
        super().__init__(node, code, file)
        #: The variables of the exceptions being handled, innermost last.
        self.handling: list[s.Name] = []

    def definition(self, node: Any) -> s.Definition:
        if isinstance(node, gast.AsyncFunctionDef):
            self.refuse("`async def`", node)
        body: list[s.Stmt]
        if isinstance(node, gast.Lambda):
            self.statement_text = self.quote(node)
            body = [s.Return(self.expression(node.body), where=self.locate(node.body))]
        else:
            body = self.block(node.body)
        body = remove_exits(body, self.numbers)
        return s.Definition(body, frozenset(self.captured), self.unsupported)

    def block(self, nodes: list[Any]) -> list[s.Stmt]:
        body: list[s.Stmt] = []
        for node in nodes:
            self.statement_text = self.quote(node)
            where = self.locate(node)
            for stmt in self.statement(node):
                stmt.where = stmt.where or where
                body.append(stmt)
        return body

    def statement(self, node: Any) -> list[s.Stmt]:
        lower = self.expression
        match node:
            case gast.Expr(value=gast.Yield()):
                return self.yielded(node.value)
            case gast.Expr():
                return [s.Assign([], lower(node.value))]
            case gast.Assign():
                return [s.Assign(self.expressions(node.targets), lower(node.value))]
            case gast.AnnAssign():
                return [s.Assign([lower(node.target)], lower(node.value))] if node.value else []
            case gast.AugAssign():
                function = function_of(node.op, in_place=True)
                return [s.Augment(lower(node.target), function, lower(node.value))]
            case gast.Delete():
                return [s.Delete(target) for target in self.expressions(node.targets)]
            case gast.Return():
                return [s.Return(lower(node.value))]
            case gast.If():
                return [s.If(self.test(node.test), self.block(node.body), self.block(node.orelse))]
            case gast.For():
                target, items = lower(node.target), lower(node.iter)
                return [s.Loop(target, items, self.block(node.body), self.block(node.orelse))]
            case gast.While():
                test = self.test(node.test)
                return [s.Loop(None, test, self.block(node.body), self.block(node.orelse))]
            case gast.Break():
                return [s.Break()]
            case gast.Continue():
                return [s.Continue()]
            case gast.Pass() | gast.Global() | gast.Nonlocal():
                return []
            case gast.Raise():
                return [self.raising(node)]
            case gast.Assert():
                error = s.call(AssertionError, *([lower(node.msg)] if node.msg else []))
                failure = s.Raise(error, where=self.locate(node))
                return [s.If(self.test(node.test), [], [failure])] if __debug__ else []
            case gast.With():
                return self.managed(node)
            case gast.Try():
                return self.attempted(node)
            case gast.Match():
                return self.matched(node)
            case gast.Import() | gast.ImportFrom():
                return [self.imported(node, alias) for alias in node.names]
            case gast.TypeAlias():
                return [s.Assign([lower(node.name)], s.Literal(language.Alias(node.name.id)))]
            case gast.FunctionDef():
                function = self.function(node)
                for decorator in reversed(node.decorator_list):
                    function = s.Apply(lower(decorator), [function], where=self.locate(decorator))
                return [s.Assign([self.name(node.name)], function)]
        return [self.refuse(CONSTRUCTS.get(type(node).__name__, "this statement"), node)]

    def yielded(self, node: Any) -> list[s.Stmt]:
        """Append to the sink. `policy.yields_once` says which generators are inlined anyway."""
        self.refuse("`yield`", node)
        sink = s.Name(s.SINK)
        given = s.Apply(s.Attribute(sink, "append"), [self.expression(node.value)])
        leave = s.If(s.call(language.has_enough, sink), [s.Return(s.Literal(None))])
        return [s.Assign([], given), leave]

    def raising(self, node: Any) -> s.Stmt:
        if node.exc is not None:
            return s.Raise(self.expression(node.exc), node.cause and self.expression(node.cause))
        if self.handling:
            return s.Raise(self.handling[-1])
        return self.refuse("a bare `raise` outside its handler", node)

    def managed(self, node: Any) -> list[s.Stmt]:
        where, lower = self.locate(node), self.expression
        parts = ((each.context_expr, each.optional_vars) for each in node.items)
        items = [(lower(manager), target and lower(target)) for manager, target in parts]
        body = self.block(node.body)
        for each, (manager, target) in reversed(list(zip(node.items, items, strict=True))):
            kept: list[s.Stmt] = [s.With(manager, target, body, where=where)]
            if isinstance(manager, s.Apply) and is_named_suppress(each) and not target:
                is_standard = s.call(operator.is_, manager.callee, s.Literal(contextlib.suppress))
                kept = [s.If(is_standard, self.suppressed(manager, body, where), kept, where=where)]
            body = kept
        return body

    def suppressed(self, manager: s.Apply, body: list[s.Stmt], where: Location) -> list[s.Stmt]:
        """`contextlib.suppress` as the `try` that it amounts to."""
        classes, error = self.temporary("suppressed"), self.temporary("error")
        given = s.Display(tuple, manager.args)
        caught = s.call(language.catches, error, classes)
        handler: list[s.Stmt] = [s.If(caught, [], [s.Raise(error, where=where)], where=where)]
        return [s.Assign([classes], given), s.Catch(body, error.id, handler, [])]

    def attempted(self, node: Any) -> list[s.Stmt]:
        body = self.block(node.body)
        if node.handlers:
            error = self.temporary("error")
            self.handling.append(error)
            handler: list[s.Stmt] = [s.Raise(error, where=self.locate(node))]
            for clause in reversed(node.handlers):
                classes = self.expression(clause.type) if clause.type else s.Literal(BaseException)
                names = [self.name(clause.name.id)] if clause.name else []
                taken = [s.Assign([*names], error), *self.block(clause.body)]
                caught = s.call(language.catches, error, classes)
                handler = [s.If(caught, taken, handler, where=self.locate(node))]
            self.handling.pop()
            body = [s.Catch(body, error.id, handler, self.block(node.orelse))]
        return [s.Finally(body, self.block(node.finalbody))] if node.finalbody else body

    def matched(self, node: Any) -> list[s.Stmt]:
        subject, where = self.temporary("subject"), self.locate(node)
        start = s.Assign([subject], self.expression(node.subject))
        chain: list[s.Stmt] = []
        for case in reversed(node.cases):
            tests = [pattern_test(self, case.pattern, subject)]
            if case.guard:
                tests.append(self.test(case.guard))
            chain = [s.If(all_of(tests), self.block(case.body), chain, where=where)]
        return [start, *chain]

    def imported(self, node: Any, alias: Any) -> s.Stmt:
        bound = self.name(alias.asname or alias.name.partition(".")[0])
        if isinstance(node, gast.Import):
            function = importlib.import_module if alias.asname else __import__
            return s.Assign([bound], s.call(function, s.Literal(alias.name)))
        module = s.Literal("." * node.level + (node.module or ""))
        package = s.Name("__package__", s.Scope.GLOBAL) if node.level else s.Literal(None)
        owner = s.call(language.import_from, module, package, s.Literal(alias.name))
        return s.Assign([bound], s.Attribute(owner, alias.name))
