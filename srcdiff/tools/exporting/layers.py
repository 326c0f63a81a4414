"""One order of a derivative, and the text that reaches each value that it takes from outside."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from srcdiff.backend.expressions import is_name
from srcdiff.driver.derivative import Derivative, bind_as_python
from srcdiff.driver.dispatcher import Prepared, inner_options
from srcdiff.externals.paths import Path, Step
from srcdiff.options import locate_wrt
from srcdiff.tools.exporting import literals, locating
from srcdiff.tools.exporting.preamble import NeedsSrcdiff, NotImportable, Preamble


@dataclass
class Layer:
    """`callee` is the user's function, or the generated function of the `inner` layer."""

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
            options = inner_options(
                function.options, derivative.options.careful, derivative.options.order
            )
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

    def operand(self, argument: Any) -> int:
        """The place of an argument among the parameters. Tangents come before the keywords."""
        is_keyword = argument >= self.bound.version.count
        return int(argument + self.derivative.options.extras * is_keyword)

    def values(self, path: Path) -> list[Any]:
        count = len(self.bound.operands) - self.derivative.options.extras
        args = tuple(self.bound.operands[self.operand(i)] for i in range(count))
        return path.follow(self.callee, args)

    def source_of(self, path: Path) -> tuple[Layer, Path]:
        """Where a value was first read, if a lower order only hands it on."""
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
        return parent and step_from(parent, path, preamble)


def step_from(parent: str, path: Path, preamble: Preamble) -> str:
    """The text for an attribute or item, given that of its holder."""
    if path.step is Step.ITEM:
        return f"{parent}[{preamble.expression(path.key)}]"
    if is_name(path.key):
        return f"{parent}.{path.key}"
    return f"getattr({parent}, {preamble.literal(path.key)})"
