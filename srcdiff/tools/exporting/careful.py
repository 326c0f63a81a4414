"""The careful version of an exported derivative, which runs only after the usual one gave NaN."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from srcdiff.driver.derivative import Derivative
from srcdiff.driver.dispatcher import careful_options
from srcdiff.driver.guards import listed
from srcdiff.options import Product
from srcdiff.runtime import mending, trees
from srcdiff.tools.exporting.definitions import replace_nodes
from srcdiff.tools.exporting.kind_checks import KindChecks, nested
from srcdiff.tools.exporting.layers import Layer
from srcdiff.tools.exporting.preamble import NotImportable, Preamble


@dataclass
class CarefulTwin:
    layer: Layer
    #: The text that stands for each global, and the new name of each function.
    renamed: dict[str, str]

    @classmethod
    def of(
        cls, usual: Layer, args: tuple[Any, ...], kwargs: dict[str, Any], taken: set[str]
    ) -> CarefulTwin | None:
        """None if the derivative has no NaN to mend, or cannot run again."""
        if not usual.bound.version.rerun:
            return None
        options = careful_options(usual.derivative.options)
        layer = Layer.of(Derivative.of(usual.derivative.function, options), args, kwargs)
        if not all(each.bound.version.rerun for each in layer.layers):
            return None
        taken = taken | {node.id for node in layer.name_nodes}
        renamed = {}
        for function in layer.functions:
            renamed[function.name] = f"careful_{function.name}"
            while renamed[function.name] in taken:
                renamed[function.name] += "_"
        return cls(layer, renamed)

    @property
    def name(self) -> str:
        return self.renamed[self.layer.functions[0].name]

    @property
    def names(self) -> set[str]:
        """The names that its code uses, which no new global may take."""
        used = {node.id for node in self.layer.name_nodes}
        return (used - self.layer.globals.keys()) | {*self.renamed.values()}

    def options(
        self, preamble: Preamble, usual: Layer, names: list[str], parameters: str
    ) -> list[str]:
        """The arguments of `with_care` that follow the two functions."""
        version, is_vjp = usual.bound.version, usual.derivative.options.product is Product.VJP
        is_plain = all(version.parts.values()) and not is_vjp
        found = [preamble.expression(mending.map_plain if is_plain else trees.tree_map)]
        found += [f"place={version.derivative_at}"] * (version.derivative_at is not None)
        found += ["is_vjp=True"] * is_vjp
        generators = list(map(KindChecks(usual, names, preamble).gathered, version.generators))
        if None in generators:
            raise NotImportable
        if texts := listed(filter(None, generators)):
            found.append(f"generators=lambda {parameters}: ({texts[:-1]})")
        return found

    def text(self, parameters: str, names: list[str], start: list[str]) -> str:
        """The functions. The first takes the `parameters` of the usual one, which have `names`."""
        main = self.layer.functions[0]
        own = [arg.arg for arg in main.args.args]
        lines = self.renamed_lines()
        doc = '"""The same, for a point where a zero meets an infinity or a NaN."""'
        pairs = [(new, old) for new, old in zip(own, names, strict=False) if new != old]
        if pairs:
            start = [*start, " = ".join(", ".join(side) for side in zip(*pairs, strict=True))]
        opening = nested(f"def {self.name}({parameters}):", [doc, *start])
        return "\n".join([opening, *lines[main.body[0].end_lineno :]])

    def renamed_lines(self) -> list[str]:
        nodes = (node for node in self.layer.name_nodes if node.id in self.renamed)
        edits = ((node, self.renamed[node.id]) for node in nodes)
        lines = replace_nodes(self.layer.bound.version.text, edits).splitlines()
        for function in self.layer.functions:
            old, row = function.name, function.lineno - 1
            lines[row] = lines[row].replace(f"def {old}(", f"def {self.renamed[old]}(")
        # The usual function has the comments that quote the user's lines.
        return [line for line in lines if not line.lstrip().startswith("# Grad of: ")]
