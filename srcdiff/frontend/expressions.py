"""Lower gast expressions to the surface tree, resolving each name to its scope."""

from __future__ import annotations

import builtins
import operator
import re
from collections.abc import Callable, Iterator
from itertools import count
from types import CodeType
from typing import Any

import gast

from srcdiff.errors import Location
from srcdiff.frontend import source, surface as s
from srcdiff.frontend.exits import remove_loop_exits
from srcdiff.frontend.operators import function_of
from srcdiff.runtime import language

CONVERSIONS = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
COMPREHENSIONS = (gast.ListComp, gast.SetComp, gast.DictComp, gast.GeneratorExp)
DEFINITIONS = (gast.FunctionDef, gast.AsyncFunctionDef, gast.ClassDef)
#: Makes the statements that take in one item of a comprehension.
Consumer = Callable[[], list[s.Stmt]]


def own_nodes(node: Any) -> Iterator[Any]:
    """The nodes of a function's own scope, leaving out the targets of comprehensions."""
    pending = list(node.body) if isinstance(node.body, list) else [node.body]
    while pending:
        child = pending.pop()
        yield child
        if isinstance(child, gast.comprehension):
            pending += [child.iter, *child.ifs]
        elif not isinstance(child, (*DEFINITIONS, gast.Lambda)):
            pending += gast.iter_child_nodes(child)


def global_names(node: Any, code: CodeType) -> Callable[[str], bool]:
    """A test for the names that are neither local nor free."""
    bound = {*code.co_varnames, *code.co_cellvars}
    # Python 3.12 lists a comprehension's variables among the function's own.
    targets = {
        name.id
        for child in own_nodes(node)
        if isinstance(child, gast.comprehension)
        for name in gast.walk(child.target)
        if isinstance(name, gast.Name)
    }
    assigned = {name.id for name in gast.walk(node.args) if isinstance(name, gast.Name)}
    for child in own_nodes(node):
        if isinstance(child, gast.Name) and not isinstance(child.ctx, gast.Load):
            assigned.add(child.id)
        elif isinstance(child, (gast.MatchAs, gast.MatchStar, *DEFINITIONS)):
            assigned.add(child.name)
        elif isinstance(child, gast.MatchMapping):
            assigned.add(child.rest)
        elif isinstance(child, gast.alias):
            assigned.add(child.asname or child.name.partition(".")[0])
    bound -= targets - assigned
    return lambda name: name not in bound


class ExpressionLowering:
    def __init__(self, node: Any, code: CodeType, file: source.ParsedFile) -> None:
        self.code = code
        self.file = file
        self.is_global = global_names(node, code)
        self.numbers = count()
        #: The private names of the comprehension variables in scope.
        self.renamed: dict[str, str] = {}
        self.captured: set[str] = set()
        self.unsupported: s.Unsupported | None = None
        self.statement_text = ""
        scopes = code.co_qualname.split(".")
        classes = [a for a, b in zip(scopes, scopes[1:]) if "<" not in a and b != "<locals>"]  # noqa: B905, RUF007
        self.class_name = classes[-1].lstrip("_") if classes else ""

    def locate(self, node: Any) -> Location:
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        file, function = self.code.co_filename, self.code.co_name
        return Location(file, node.lineno, function, node.col_offset, end, self.statement_text)

    def quote(self, node: Any) -> str:
        """A statement on one line. Of one that has a block, only the first line."""
        has_block = hasattr(node, "body") or hasattr(node, "cases")
        last = node.lineno if has_block else node.end_lineno
        lines = [line.encode() for line in self.file.lines[node.lineno - 1 : last]]
        lines[-1] = lines[-1][: node.end_col_offset if last == node.end_lineno else None]
        lines[0] = lines[0][node.col_offset :]
        text = " ".join(line.decode(errors="ignore").strip() for line in lines)
        return re.sub(r"(?<=[(\[{]) |,? (?=[)\]}])", "", text) if lines[1:] else text

    def temporary(self, stem: str = "t") -> s.Name:
        return s.Name(f"${stem}.e{next(self.numbers)}")

    def refuse(self, construct: str, node: Any) -> s.Unsupported:
        refusal = s.Unsupported(construct, where=self.locate(node))
        self.unsupported = self.unsupported or refusal
        return refusal

    def mangle(self, name: str) -> str:
        private = name.startswith("__") and not name.endswith("__") and self.class_name
        return f"_{self.class_name}{name}" if private else name

    def name(self, identifier: str) -> s.Name:
        identifier = self.mangle(identifier)
        if identifier in self.renamed:
            return s.Name(self.renamed[identifier])
        if identifier in self.code.co_freevars:
            return s.Name(identifier, s.Scope.FREE)
        return s.Name(identifier, s.Scope.GLOBAL if self.is_global(identifier) else s.Scope.LOCAL)

    def expression(self, node: Any) -> s.Expr:
        if node is None:
            return s.Literal(None)
        lowered = self.bare_expression(node)
        if getattr(node, "lineno", None):
            lowered.where = self.locate(node)
        return lowered

    def expressions(self, nodes: list[Any]) -> list[s.Expr]:
        return [self.expression(node) for node in nodes]

    def bare_expression(self, node: Any) -> s.Expr:
        lower = self.expression
        match node:
            case gast.Constant():
                return s.Literal(node.value)
            case gast.Name():
                return self.name(node.id)
            case gast.Attribute():
                return s.Attribute(lower(node.value), self.mangle(node.attr))
            case gast.Subscript():
                return s.Index(lower(node.value), lower(node.slice))
            case gast.Slice():
                return s.Display(slice, self.expressions([node.lower, node.upper, node.step]))
            case gast.Tuple() | gast.List() | gast.Set():
                cls = getattr(builtins, type(node).__name__.lower())
                return s.Display(cls, self.expressions(node.elts))
            case gast.Dict():
                pairs = zip(node.keys, node.values, strict=True)
                return s.DictDisplay([(key and lower(key), lower(value)) for key, value in pairs])
            case gast.Starred():
                return s.Star(lower(node.value))
            case gast.BinOp():
                return s.call(function_of(node.op), lower(node.left), lower(node.right))
            case gast.UnaryOp():
                return s.call(function_of(node.op), lower(node.operand))
            case gast.BoolOp():
                is_and = isinstance(node.op, gast.And)
                return self.short_circuit(is_and, self.expressions(node.values))
            case gast.Compare():
                return self.comparison(lower(node.left), node.ops, node.comparators)
            case gast.IfExp():
                return s.Choice(self.test(node.test), lower(node.body), lower(node.orelse))
            case gast.NamedExpr():
                target = lower(node.target)
                return s.Do([s.Assign([target], lower(node.value))], target)
            case gast.Call():
                return self.call(node)
            case gast.Lambda():
                return self.function(node)
            case gast.JoinedStr():
                return s.call(language.join_text, *self.expressions(node.values))
            case gast.FormattedValue():
                value, convert = lower(node.value), CONVERSIONS.get(node.conversion)
                spec = [lower(node.format_spec)] if node.format_spec else []
                return s.call(format, s.call(convert, value) if convert else value, *spec)
            case gast.TemplateStr():
                return s.call(language.template, *self.expressions(node.values))
            case gast.Interpolation():
                conversion = chr(node.conversion) if node.conversion > 0 else None
                notes = s.Literal(node.str), s.Literal(conversion)
                form = lower(node.format_spec) if node.format_spec else s.Literal("")
                return s.Display(tuple, [lower(node.value), *notes, form])
        if isinstance(node, COMPREHENSIONS):
            return self.comprehension(self.without_unpacking(node))
        keyword = type(node).__name__.lower().replace("from", " from")
        return s.Do([self.refuse(f"`{keyword}`", node)], s.Literal(None))

    def test(self, node: Any) -> s.Expr:
        """An expression of which only the truth matters."""
        if not isinstance(node, gast.BoolOp):
            return self.expression(node)
        *leading, result = (s.call(operator.truth, self.test(value)) for value in node.values)
        lowered: s.Expr = result
        for value in reversed(leading):
            if isinstance(node.op, gast.And):
                lowered = s.Choice(value, lowered, s.Literal(False))
            else:
                lowered = s.Choice(value, s.Literal(True), lowered)
        return lowered

    def short_circuit(self, is_and: bool, operands: list[s.Expr]) -> s.Expr:
        if len(operands) == 1:
            return operands[0]
        held, rest = self.temporary(), self.short_circuit(is_and, operands[1:])
        choice = s.Choice(held, rest, held) if is_and else s.Choice(held, held, rest)
        return s.Do([s.Assign([held], operands[0])], choice)

    def comparison(self, left: s.Expr, ops: list[Any], rights: list[Any]) -> s.Expr:
        right = self.expression(rights[0])
        if len(ops) == 1:
            return self.compare(ops[0], left, right)
        middle = self.temporary()
        first = self.compare(ops[0], left, s.Do([s.Assign([middle], right)], middle))
        return self.short_circuit(True, [first, self.comparison(middle, ops[1:], rights[1:])])

    def compare(self, op: Any, left: s.Expr, right: s.Expr) -> s.Expr:
        if not isinstance(op, (gast.In, gast.NotIn)):
            return s.call(function_of(op), left, right)
        item = self.temporary()
        found = s.Do([s.Assign([item], left)], s.call(operator.contains, right, item))
        return found if isinstance(op, gast.In) else s.call(operator.not_, found)

    def call(self, node: Any) -> s.Expr:
        callee, args = self.expression(node.func), self.expressions(node.args)
        keywords = [(each.arg, self.expression(each.value)) for each in node.keywords]
        name = callee.id if isinstance(callee, s.Name) and callee.scope is s.Scope.GLOBAL else ""
        if name == "super" and not args and self.code.co_argcount:
            args = [self.name("__class__"), self.name(self.code.co_varnames[0])]
        if name in ("eval", "exec", "locals", "vars") and len(args) < (1 if name == "vars" else 2):
            return s.Do([self.refuse(f"`{name}` of local variables", node)], s.Literal(None))
        plain = s.Apply(callee, args, keywords, where=self.locate(node))
        if keywords or not (fused := self.reduction(name, node.args)):
            return plain
        is_builtin = s.call(operator.is_, callee, s.Literal(getattr(builtins, name)))
        return s.Choice(is_builtin, fused, plain)

    def reduction(self, name: str, args: list[Any]) -> s.Expr | None:
        """A built-in over a generator expression, as one loop that builds no list.

        A list comprehension must be built, since making a later item may change an earlier one.
        """
        if not args or not isinstance(args[0], gast.GeneratorExp):
            return None
        node = self.without_unpacking(args[0])
        result, done = self.temporary("total"), self.temporary("found")
        start: s.Expr
        if name == "sum" and len(args) <= 2:
            start = self.expression(args[1]) if args[1:] else s.Literal(0)

            def consume() -> list[s.Stmt]:
                added = s.call(operator.add, result, self.expression(node.elt))
                return [s.Assign([result], added, where=self.locate(node))]

            first, loops = self.loops(node, consume)
            return s.Do([*first, s.Assign([result], start), *loops], result)
        if (name, len(args)) not in (("any", 1), ("all", 1), ("next", 1), ("next", 2)):
            return None

        def search() -> list[s.Stmt]:
            found: list[s.Stmt] = [s.Assign([done], s.Literal(True)), s.Break()]
            if name == "next":
                return [s.Assign([result], self.expression(node.elt)), *found]
            return [s.If(self.test(node.elt), *((found, []) if name == "any" else ([], found)))]

        first, loops = self.loops(node, search, done)
        # Python evaluates the default after the generator's first iterable, and before any item.
        first += [s.Assign([result], self.expression(default)) for default in args[1:]]
        body = [*first, s.Assign([done], s.Literal(False)), *remove_loop_exits(loops, self.numbers)]
        if name != "next":
            return s.Do(body, done if name == "any" else s.call(operator.not_, done))
        if args[1:]:
            return s.Do(body, result)
        return s.Do([*body, s.If(done, [], [s.Raise(s.Literal(StopIteration))])], result)

    def without_unpacking(self, node: Any) -> Any:
        """Python 3.15's `[*a for a in b]` as `[item for a in b for item in a]`."""
        if not isinstance(getattr(node, "elt", None), gast.Starred):
            return node
        name = f"item{next(self.numbers)}$"
        item, target = (gast.Name(name, use(), None, None) for use in (gast.Load, gast.Store))
        clauses = [*node.generators, gast.comprehension(target, node.elt.value, [], 0)]
        return gast.copy_location(type(node)(item, clauses), node)

    def comprehension(self, node: Any) -> s.Expr:
        result = self.temporary("items")
        is_dict = isinstance(node, gast.DictComp)

        def consume() -> list[s.Stmt]:
            where = self.locate(node)
            if not is_dict:
                append = s.Apply(s.Attribute(result, "append"), [self.expression(node.elt)])
                return [s.Assign([], append, where=where)]
            if node.value is None:
                unpacked = s.DictDisplay([(None, self.expression(node.key))])
                update = s.Apply(s.Attribute(result, "update"), [unpacked])
                return [s.Assign([], update, where=where)]
            key = self.temporary()
            entry = s.Assign([s.Index(result, key)], self.expression(node.value), where=where)
            return [s.Assign([key], self.expression(node.key)), entry]

        if isinstance(node, gast.GeneratorExp):
            stop = s.call(language.has_enough, result)
            return s.Generator(*self.loops(node, consume, stop=stop), result)
        first, loops = self.loops(node, consume)
        empty = s.DictDisplay([]) if is_dict else s.Display(list, [])
        items = s.Do([s.Assign([result], empty), *loops], result)
        return s.Do(first, s.call(set, items) if isinstance(node, gast.SetComp) else items)

    def loops(
        self, node: Any, consume: Consumer, done: s.Name | None = None, stop: s.Expr | None = None
    ) -> tuple[list[s.Stmt], list[s.Stmt]]:
        """A comprehension's first iterable, and its loops. All of them end once `done` is set."""
        outer, where, first = self.renamed, self.locate(node), self.temporary()
        start = s.Assign([first], self.expression(node.generators[0].iter))
        self.renamed = dict(outer)
        for clause in node.generators:
            for name in gast.walk(clause.target):
                if isinstance(name, gast.Name) and isinstance(name.ctx, gast.Store):
                    self.renamed[self.mangle(name.id)] = f"{name.id}.{next(self.numbers)}"
        body = consume()
        for clause in reversed(node.generators):
            if clause.is_async:
                body = [self.refuse("`async for`", node)]
            for condition in reversed(clause.ifs):
                body = [s.If(self.test(condition), body, where=where)]
            inner = clause is not node.generators[0]
            source_ = self.expression(clause.iter) if inner else first
            body = [s.Loop(self.expression(clause.target), source_, body, stop=stop, where=where)]
            if done and inner:
                body.append(s.If(done, [s.Break()]))
        captured = self.captured.intersection(self.renamed.values()).difference(outer.values())
        self.renamed = outer
        return [start], [s.Renew(frozenset(captured)), *body] if captured else body

    def function(self, node: Any) -> s.Expr:
        codes = [c for c in source.nested_codes(self.code) if self.file.compiles_to(node, c)]
        if not codes:
            # Python leaves out a definition that it can tell will never run.
            return s.Literal(None)
        code, parameters = codes[0], node.args
        captures = [self.name(name) for name in code.co_freevars]
        self.captured.update(name.id for name in captures if name.scope is s.Scope.LOCAL)
        keyword_defaults = {
            name.id: self.expression(default)
            for name, default in zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True)
            if default is not None
        }
        defaults = self.expressions(parameters.defaults)
        return s.MakeFunction(code, defaults, keyword_defaults, captures)
