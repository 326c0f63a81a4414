"""One order of a derivative, and the text that reaches each value that it takes from outside."""

from __future__ import annotations

import ast
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from srcdiff.backend.expressions import is_name
from srcdiff.driver.derivative import Derivative, bind_as_python
from srcdiff.driver.dispatcher import Prepared, inner_options
from srcdiff.driver.guards import step_from
from srcdiff.externals.paths import Path, Step
from srcdiff.options import locate_wrt
from srcdiff.tools.exporting import literals, locating
from srcdiff.tools.exporting.preamble import NeedsSrcdiff, NotImportable, Preamble


@dataclass
class Layer:
    """`grad(grad(f))` has two layers. The outer one's `callee` is the `inner` one's function."""

    derivative: Derivative
    callee: Any
    bound: Prepared
    inner: Layer | None
    #: The arguments in `wrt` as they were given, by their places among the parameters.
    differentiated: dict[int, Any] = field(default_factory=dict)
    reached: dict[Path, str | None] = field(default_factory=dict)

    @classmethod
    def of(cls, derivative: Derivative, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Layer:
        bound = bind_as_python(derivative, args, dict(kwargs))
        function, own = derivative.function, args[: len(args) - derivative.options.extras]
        inner = None
        if isinstance(function, Derivative):
            outer = derivative.options
            options = inner_options(function.options, outer.careful, outer.order)
            inner = cls.of(Derivative.of(function.function, options), own, kwargs)
        layer = cls(derivative, inner.bound.function if inner else function, bound, inner)
        named = dict(kwargs)
        for place in locate_wrt(function, derivative.options.entries, len(own), named):
            layer.differentiated[layer.operand(place)] = [*own, *named.values()][place]
        return layer

    @property
    def layers(self) -> list[Layer]:
        """All orders, lowest first."""
        return [*(self.inner.layers if self.inner else ()), self]

    @cached_property
    def tree(self) -> ast.Module:
        return ast.parse(self.bound.version.text)

    @property
    def functions(self) -> list[ast.FunctionDef]:
        """The generated functions, the main one first."""
        return [node for node in self.tree.body if isinstance(node, ast.FunctionDef)]

    @cached_property
    def name_nodes(self) -> list[ast.Name]:
        return [node for node in ast.walk(self.tree) if isinstance(node, ast.Name)]

    @cached_property
    def globals(self) -> dict[str, Any]:
        """The globals that the generated code reads, apart from its own functions."""
        namespace = self.bound.version.function.__globals__
        used = {node.id for node in self.name_nodes} - {each.name for each in self.functions}
        return {name: namespace[name] for name in sorted(used) if name in namespace}

    def operand(self, argument: Any) -> int:
        """The place of an argument among the parameters. Tangents come before the keywords."""
        is_keyword = argument >= self.bound.version.count
        return int(argument + self.derivative.options.extras * is_keyword)

    def values(self, path: Path) -> list[Any]:
        """What a path leads to in the example call."""
        count = len(self.bound.operands) - self.derivative.options.extras
        args = tuple(self.bound.operands[self.operand(i)] for i in range(count))
        return path.follow(self.callee, args)

    def source_of(self, path: Path) -> tuple[Layer, Path]:
        """The layer and path of the first read. A lower order passes its own on as keywords."""
        lifted = self.inner.bound.version.lifted if self.inner else {}
        if self.inner and path.parent == Path(None, Step.CALLEE).attribute("keywords"):
            return self.inner.source_of(lifted[str(path.key)])
        return self, path

    def reach(self, path: Path, preamble: Preamble) -> str | None:
        """Text that reads the current value at a path outside the arguments, if there is any."""
        layer, path = self.source_of(path)
        if path not in layer.reached:
            layer.reached[path] = layer.through_parent(path, preamble)
            if layer.reached[path] is None and not literals.is_atom(value := layer.values(path)[0]):
                with suppress(NotImportable, NeedsSrcdiff):
                    layer.reached[path] = preamble.expression(value)
        return layer.reached[path]

    def through_parent(self, path: Path, preamble: Preamble) -> str | None:
        if path.parent is None:
            return None
        (holder,) = self.values(path.parent)
        if path.key == "__self__" and self.source_of(path.parent)[1].parent is None:
            return None
        if (module := locating.module_of_globals(holder)) and is_name(path.key):
            return f"{preamble.expression(module)}.{path.key}"
        parent = self.reach(path.parent, preamble)
        return parent and step_from(parent, path, preamble.expression)
