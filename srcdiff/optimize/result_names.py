"""Names for the results that the user did not name, such as `x_i`, `sin_x` or `half_x`."""

from __future__ import annotations

import operator

import numpy as np

from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Const, Method, Op, Pack, Value, Var
from srcdiff.ops import BITWISE, COMPARISONS, library
from srcdiff.runtime import arrays, language

NOUNS: dict[object, str] = {operator.add: "total", operator.sub: "difference"}
NOUNS |= {operator.mul: "product", operator.matmul: "product", operator.pow: "power"}
NOUNS |= {operator.truediv: "ratio", syntax.float_divide: "ratio", operator.neg: "negated"}
NOUNS |= {syntax.dimension: "length", len: "length", range: "indices"}
NOUNS |= {syntax.identity: "items", syntax.CALL: "result", language.make_function: "function"}
NOUNS |= dict.fromkeys((*COMPARISONS, *BITWISE, operator.not_, bool), "condition")
NOUNS |= {syntax.select: "chosen", arrays.keep: "chosen"}
#: For an operator on two named operands.
PHRASES = {operator.mul: "{}_{}", operator.truediv: "{}_over_{}", operator.matmul: "{}_{}"}
PHRASES |= {operator.add: "{}_plus_{}", operator.sub: "{}_minus_{}"}
#: For an operator on a named operand and this number.
IDIOMS: dict[tuple[object, float], str] = {
    (operator.pow, 2): "{}_squared",
    (operator.pow, 3): "{}_cubed",
    (operator.mul, 0.5): "half_{}",
    (operator.truediv, 2): "half_{}",
    (operator.mul, 2): "twice_{}",
}
#: A longer phrase gives way to the noun.
LONGEST = 16


def name_results(block: Block) -> None:
    for op in walk.operations(block.body):
        for result in walk.results(op):
            result.hint = result.hint or noun(op)


def noun(op: Op) -> str:
    function, names = op.function, [var.hint for var in walk.reads(op) if var.named]
    if function is operator.getitem and isinstance(op.args[0], Var) and op.args[0].hint:
        items = op.args[1].items if isinstance(op.args[1], Pack) else op.args[1:]
        labels = [label(item) for item in items]
        is_plain = all(labels) and not (isinstance(op.args[1], Pack) and op.args[1].cls is slice)
        return f"{op.args[0].hint}_{''.join(labels) if is_plain else 'part'}"
    if function == Method("pop"):
        return "item"
    if library.is_hashable(function) and function in NOUNS:
        found = phrase(op, names)
        return found if 0 < len(found) <= LONGEST else NOUNS[function]
    if function in (np.transpose, np.matrix_transpose) and names:
        return f"{names[0]}_t"
    name = library.name_of(function).strip("_")
    return f"{name}_{names[0]}" if names and name.isidentifier() else name


def phrase(op: Op, names: list[str]) -> str:
    if len(names) == len(op.args) == 2:
        is_square = op.function is operator.mul and op.args[0] is op.args[1]
        return ("{}_squared" if is_square else PHRASES.get(op.function, "")).format(*names)
    if len(names) != 1:
        return ""
    if op.function is operator.neg:
        return f"minus_{names[0]}"
    others = op.args if op.function is operator.mul else op.args[1:]
    numbers = [each.value for each in others if isinstance(each, Const) and walk.numeric(each)]
    return IDIOMS.get((op.function, numbers[0]), "").format(*names) if numbers else ""


def label(index: Value) -> str:
    if isinstance(index, Const):
        return str(index.value) if type(index.value) is int and index.value >= 0 else ""
    return index.hint if isinstance(index, Var) and index.named else ""
