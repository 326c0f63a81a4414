"""The careful version of an exported derivative, which runs only after the usual one gave NaN."""

from __future__ import annotations

import ast
import io
import tokenize
from dataclasses import dataclass, field
from typing import Any

from srcdiff.driver.derivative import Derivative
from srcdiff.driver.dispatcher import careful_options
from srcdiff.externals.paths import Path, Step
from srcdiff.options import Product
from srcdiff.runtime import mending, trees
from srcdiff.tools.exporting.kind_checks import nested
from srcdiff.tools.exporting.layers import Layer, step_from
from srcdiff.tools.exporting.preamble import NotImportable, Preamble


@dataclass
class CarefulTwin:
    layer: Layer
    tree: ast.Module
    globals: dict[str, Any]
    #: The text that stands for each global, and the new name of each function.
    renamed: dict[str, str] = field(default_factory=dict)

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
        version = layer.bound.version
        tree, namespace = ast.parse(version.text), version.function.__globals__
        twin = cls(layer, tree, {})
        own = [function.name for function in twin.functions]
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        twin.globals = {
            name: namespace[name] for name in sorted(used - {*own}) if name in namespace
        }
        for name in own:
            twin.renamed[name] = f"careful_{name}"
            while twin.renamed[name] in taken | used:
                twin.renamed[name] += "_"
        return twin

    @property
    def functions(self) -> list[ast.FunctionDef]:
        return [node for node in self.tree.body if isinstance(node, ast.FunctionDef)]

    @property
    def name(self) -> str:
        return self.renamed[self.functions[0].name]

    @property
    def names(self) -> set[str]:
        """Those that no new global may have."""
        used = {node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name)}
        return (used - self.globals.keys()) | {*self.renamed.values()}

    def options(
        self, preamble: Preamble, usual: Layer, names: list[str], parameters: str
    ) -> list[str]:
        """The other arguments of `with_care`."""
        version, is_vjp = usual.bound.version, usual.derivative.options.product is Product.VJP
        is_plain = all(version.parts.values()) and not is_vjp
        found = [preamble.expression(mending.map_plain if is_plain else trees.tree_map)]
        found += [f"place={version.derivative_at}"] * (version.derivative_at is not None)
        found += ["is_vjp=True"] * is_vjp

        def spelled(path: Path) -> str:
            if path.step is Step.ARGUMENT:
                return names[usual.operand(path.key)]
            if path.parent and path.root.step is Step.ARGUMENT:
                return step_from(spelled(path.parent), path, preamble)
            if text := usual.reach(path, preamble):
                return text
            raise NotImportable

        if generators := "".join(f"{spelled(path)}, " for path in version.generators):
            found.append(f"generators=lambda {parameters}: ({generators[:-1]})")
        return found

    def text(self, parameters: str, names: list[str], start: list[str]) -> str:
        """The functions. The first takes the `parameters` of the usual one, which have `names`."""
        main = self.functions[0]
        own = [arg.arg for arg in main.args.args]
        lines = self.with_new_names().splitlines()
        doc = '"""The same, for a point where a zero meets an infinity or a NaN."""'
        pairs = [(new, old) for new, old in zip(own, names, strict=False) if new != old]
        if pairs:
            start = [*start, " = ".join(", ".join(side) for side in zip(*pairs, strict=True))]
        opening = nested(f"def {self.name}({parameters}):", [doc, *start])
        return "\n".join([opening, *lines[main.body[0].end_lineno :]])

    def with_new_names(self) -> str:
        text = self.layer.bound.version.text
        places = {
            (node.lineno, node.id) for node in ast.walk(self.tree) if isinstance(node, ast.Name)
        }
        places |= {(function.lineno, function.name) for function in self.functions}
        lines, previous = text.splitlines(), ""
        edits = []
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            (row, start), (_, end) = token.start, token.end
            is_keyword = token.line[end : end + 1] == "=" != token.line[end + 1 : end + 2]
            if (row, token.string) in places and previous != "." and not is_keyword:
                edits.append((row - 1, start, end, self.renamed.get(token.string, token.string)))
            previous = token.string
        for row, start, end, new in reversed(edits):
            lines[row] = lines[row][:start] + new + lines[row][end:]
        # The usual function has the comments that quote the user's lines.
        return "\n".join(line for line in lines if not line.lstrip().startswith("# Grad of: "))
