"""Write operands and operations as Python expressions."""

from __future__ import annotations

import ast
import keyword
import operator
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np

from srcdiff.backend.namespace import Namespace, attribute, call, name
from srcdiff.frontend.operators import SIGNS
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import UNBOUND, Const, Method, Op, Pack, Value, Var
from srcdiff.ir.types import Form
from srcdiff.ops.library import is_hashable
from srcdiff.runtime import language
from srcdiff.runtime.origins import is_library_module


def is_name(text: object) -> bool:
    """Whether Python reads a text, in any alphabet, as that very name."""
    if not isinstance(text, str):
        return False
    is_normal = unicodedata.is_normalized("NFKC", text)
    return is_normal and text.isidentifier() and not keyword.iskeyword(text)


def is_plain_literal(value: Value) -> bool:
    found = walk.constant(value)
    return bool(found and type(found[0]) in (int, float, complex, str, bytes, tuple))


PLAIN_TEXT = re.compile(r"[\w .,:;=%<>+*/()'!?-]*")
OPPOSITES: dict[type, type[ast.cmpop]] = {ast.In: ast.NotIn, ast.Is: ast.IsNot}
OPPOSITES |= {opposite: sign for sign, opposite in OPPOSITES.items()}


def negation(test: ast.expr) -> ast.expr:
    match test:
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as sign], [ast.Constant(int()) as right]):
            opposite = ast.NotEq() if isinstance(sign, ast.Eq) else ast.Eq()
            return ast.Compare(left, [opposite], [right])
        case ast.Compare(left, [word], others) if type(word) in OPPOSITES:
            return ast.Compare(left, [OPPOSITES[type(word)]()], others)
    return ast.UnaryOp(ast.Not(), test)


class Expressions:
    def __init__(
        self, namespace: Namespace, folded: dict[Var, Op], names: Mapping[Var, str]
    ) -> None:
        self.namespace, self.folded, self.names = namespace, folded, names

    def value(self, value: Value) -> ast.expr:
        if isinstance(value, Var):
            op = self.folded.get(value)
            return self.operation(op) if op else name(self.names[value])
        if isinstance(value, Const):
            return self.namespace.expression(value.value)
        assert isinstance(value, Pack)
        items = [self.value(item) for item in value.items]
        if value.keys is not None:
            return ast.Dict([self.value(walk.literal(key)) for key in value.keys], items)
        if value.cls in (tuple, list):
            return (ast.Tuple if value.cls is tuple else ast.List)(items, ast.Load())
        cls = self.namespace.expression(value.cls)
        if issubclass(value.cls, tuple) and value.cls.__init__ is not tuple.__init__:
            # Such as SciPy's results, whose constructors want more than their items.
            new = ast.Attribute(self.namespace.expression(tuple), "__new__", ast.Load())
            return call(new, cls, ast.Tuple(items, ast.Load()))
        if getattr(value.cls, "_field_defaults", None) and is_library_module(value.cls.__module__):
            return ast.Call(cls, [], self.settings(value))
        return call(cls, *items)

    def settings(self, record: Pack) -> list[ast.keyword]:
        """The fields of a named tuple by name, without those that have their defaults."""
        cls: Any = record.cls
        defaults = {key: walk.literal(value) for key, value in cls._field_defaults.items()}
        fields = zip(cls._fields, record.items, strict=True)
        given = ((key, x) for key, x in fields if not walk.same(x, defaults.get(key, UNBOUND)))
        return [ast.keyword(key, self.value(item)) for key, item in given]

    def assigned(self, target: Var, value: Value) -> ast.expr:
        """The right side of an assignment. An unbound value becomes a dummy of the right type."""
        number = walk.numeric(target)
        if value is not UNBOUND or number is None:
            return self.value(value)
        if number.rank is None and Form.PYTHON in number.forms:
            # None will do: the shape of such a value is read in a way that takes any object.
            return self.value(value)
        dtype = np.dtype(max(number.dtypes))
        if number.is_scalar or number.rank == 0:
            return self.namespace.expression(dtype.type(0).item())
        # A kernel's `np.empty` takes no keywords.
        options = [] if dtype == np.float64 else [self.namespace.expression(dtype.type)]
        shape = self.value(walk.literal((0,) * (number.rank or 0)))
        return call(self.namespace.expression(np.empty), shape, *options)

    def index(self, index: Value, outermost: bool = True) -> ast.expr:
        if isinstance(index, Pack) and index.cls is slice:
            bounds = (None if walk.is_none(item) else self.value(item) for item in index.items)
            return ast.Slice(*bounds)
        if isinstance(index, Pack) and index.cls is tuple and outermost:
            return ast.Tuple([self.index(item, False) for item in index.items], ast.Load())
        return self.value(index)

    def truth(self, test: ast.expr) -> ast.expr:
        """A test without the `bool` and the double negations that are implied."""
        match test:
            case ast.Call(ast.Name(called), [inner]) if self.namespace.objects.get(called) is bool:
                return inner
            case ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), inner)):
                return self.truth(inner)
            case ast.Call(ast.Attribute(ast.Name(module), "logical_not"), [inner], []):
                if self.namespace.objects.get(module) is np:
                    return negation(inner)
            case ast.BoolOp(word, parts):
                return ast.BoolOp(word, list(map(self.truth, parts)))
        return test

    def formatted(self, op: Op) -> ast.expr | None:
        """An f-string, if its fields are names and nothing in it needs an escape."""
        parts = []
        for part in op.args:
            field = self.folded.get(part) if isinstance(part, Var) else None
            shown = field.args[0] if field and field.function is format else None
            if field and isinstance(shown, Var) and shown not in self.folded:
                texts = [each.value if isinstance(each, Const) else None for each in field.args[1:]]
                parts.append("{" + ":".join([self.names[shown], *map(str, texts)]) + "}")
            else:
                texts = [part.value if isinstance(part, Const) else None]
                parts.append(str(texts[0]))
            if not all(type(text) is str and PLAIN_TEXT.fullmatch(text) for text in texts):
                return None
        return name(f'f"{"".join(parts)}"')

    def item(self, owner: Value, index: Value) -> ast.expr:
        return ast.Subscript(self.value(owner), self.index(index), ast.Load())

    def operation(self, op: Op) -> ast.expr:
        function = op.function
        if function is operator.getitem:
            return self.item(*op.args)
        args = [self.value(arg) for arg in op.args]
        if is_hashable(function) and not op.kwargs and (special := self.as_syntax(op, args)):
            return special
        if function is syntax.CALL:
            callee = args.pop(0)
        elif isinstance(function, Method):
            callee = attribute(args.pop(0), function.name)
        else:
            callee = self.namespace.expression(function)
        keywords = [
            ast.keyword(key, self.value(value))
            if is_name(key)
            else ast.keyword(None, ast.Dict([ast.Constant(key)], [self.value(value)]))
            for key, value in op.kwargs.items()
        ]
        return ast.Call(callee, args, keywords)

    def as_syntax(self, op: Op, args: list[ast.expr]) -> ast.expr | None:
        function, sign = op.function, SIGNS.get(op.function)
        if isinstance(sign, ast.operator):
            return ast.BinOp(args[0], sign, args[1])
        if function is operator.not_:
            return negation(self.truth(args[0]))
        if function is language.join_text:
            return self.formatted(op)
        if isinstance(sign, ast.unaryop):
            return ast.UnaryOp(sign, args[0])
        if function in (operator.is_, operator.is_not) and any(map(is_plain_literal, op.args)):
            # `x is 1` would give a SyntaxWarning, so this stays a call.
            return None
        if isinstance(sign, ast.cmpop):
            return ast.Compare(args[0], [sign], [args[1]])
        if function is operator.contains:
            return ast.Compare(args[1], [ast.In()], [args[0]])
        if function is syntax.identity:
            return args[0]
        if function is syntax.select:
            return ast.IfExp(self.truth(args[0]), *args[1:])
        if function is syntax.dimension:
            if walk.constant(op.args[1]) == (0,):
                return call(self.namespace.expression(len), args[0])
            return ast.Subscript(attribute(args[0], "shape"), args[1], ast.Load())
        if function is getattr and len(args) == 2 and isinstance(member := op.args[1], Const):
            return attribute(args[0], member.value) if is_name(member.value) else None
        return None
