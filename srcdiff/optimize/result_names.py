"""Names for the results that the user did not name.

A result is named after what it is, as in `x_i`, `sin_x` or `rate_dt`. If that takes too many
words, it is named after the user's variable that it is a part of, as in `pressure_factor`.
"""

from __future__ import annotations

import operator
import re
from typing import Any, NamedTuple

import numpy as np

from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import (
    FUNCTION_NAME,
    OWN_WORD,
    Block,
    Const,
    Loop,
    Method,
    Op,
    Pack,
    Stmt,
    Value,
    Var,
)
from srcdiff.ops import BITWISE, COMPARISONS, library, record_of, shapes
from srcdiff.runtime import arrays, language

NOUNS: dict[object, str] = {operator.add: "total", operator.sub: "difference"}
NOUNS |= {operator.mul: "product", operator.matmul: "product", operator.pow: "power"}
NOUNS |= {operator.truediv: "ratio", syntax.float_divide: "ratio", operator.neg: "negated"}
NOUNS |= {operator.floordiv: "quotient", operator.mod: "remainder", operator.getitem: "part"}
NOUNS |= {syntax.dimension: "length", len: "length", range: "indices"}
NOUNS |= {syntax.identity: "items", syntax.CALL: "result", language.make_function: "function"}
NOUNS |= dict.fromkeys((*COMPARISONS, *BITWISE, operator.not_, bool), "condition")
NOUNS |= dict.fromkeys((operator.is_, operator.is_not, operator.contains, isinstance), "condition")
NOUNS |= {syntax.select: "chosen", arrays.keep: "chosen", Method("pop"): "item"}
NOUNS |= {arrays.unbroadcast: "share", np.asarray: "array", np.broadcast_to: "spread"}

#: What each operand is to an operation.
ROLES: dict[object, tuple[str, ...]] = {operator.pow: ("base", "exponent")}
ROLES |= dict.fromkeys((operator.add, operator.sub), ("term", "term"))
ROLES |= dict.fromkeys((operator.mul, operator.matmul), ("factor", "factor"))
ROLES |= dict.fromkeys((operator.truediv, syntax.float_divide), ("numerator", "denominator"))
ROLES |= dict.fromkeys(syntax.ADDITIONS, ("", "index", "term"))
ROLES |= {operator.getitem: ("", "index"), operator.setitem: ("", "index", "entry")}

#: For a function of named operands.
PHRASES: dict[object, str] = {operator.mul: "{}_{}", operator.matmul: "{}_{}"}
PHRASES |= {operator.add: "{}_plus_{}", operator.sub: "{}_minus_{}", operator.mod: "{}_mod_{}"}
PHRASES |= {operator.truediv: "{}_over_{}", operator.neg: "minus_{}", np.asarray: "{}_array"}
PHRASES |= dict.fromkeys((operator.lt, operator.le), "{}_below_{}")
PHRASES |= dict.fromkeys((operator.gt, operator.ge), "{}_above_{}")
PHRASES |= dict.fromkeys((operator.eq, operator.is_, isinstance), "{}_is_{}")
PHRASES |= {operator.contains: "{}_has_{}", operator.not_: "not_{}", bool: "has_{}"}
PHRASES |= dict.fromkeys((np.transpose, np.matrix_transpose), "{}_t")
PHRASES |= {len: "len_{}", np.shape: "{}_shape", Method("copy"): "{}_copy"}

#: For a function of a named operand and this constant. `...` stands for any other.
IDIOMS: dict[tuple[object, object], str] = {
    (operator.pow, 2): "{}_squared",
    (operator.pow, 3): "{}_cubed",
    (operator.mul, 0.5): "half_{}",
    (operator.mul, 2): "twice_{}",
    (operator.mul, ...): "scaled_{}",
    (operator.truediv, 2): "half_{}",
    (operator.lt, 0): "{}_negative",
    (operator.lt, ...): "{}_is_small",
    (operator.gt, 0): "{}_positive",
    (operator.gt, ...): "{}_is_large",
    (operator.eq, 0): "{}_is_zero",
    (operator.eq, ...): "{}_matches",
    (operator.is_, None): "no_{}",
    (operator.is_not, None): "has_{}",
    (syntax.dimension, 0): "len_{}",
    (syntax.dimension, 1): "{}_width",
    (syntax.dimension, 2): "{}_depth",
}
#: These say something about their operand, however that is named.
ABOUT_ANY = (len, syntax.dimension, np.shape, np.transpose, np.matrix_transpose)
#: Through how many of a helper's variables a value is followed.
FARTHEST = 8
#: The weight of the function's own name, which stands for what it returns.
THE_RESULT = 1
SLICES = {(1, None): "tail", (None, -1): "head", (1, -1): "inner"}
#: A longer phrase gives way to the name of the whole.
LONGEST = 16
#: Our own definitions' words that say nothing in the user's function.
VAGUE = {"value", "values", "item", "items", "total", "result", "other", "part", "row", "index"}


class Use(NamedTuple):
    """The variable that a value goes into, and as what."""

    whole: Var | None = None
    role: str = ""


def name_results(block: Block) -> None:
    uses: dict[Var, Use] = {}
    for var in walk.variables(*block.yields):
        where = var.origin and var.origin.where
        uses[var] = Use(Var(t.UNKNOWN, where.function if where else "", True, weight=THE_RESULT))
    find_uses(block, uses)
    for stmt in walk.statements(block.body):
        for var in (*walk.bound_inside(stmt), *walk.results(stmt)):
            if not var.named_after:
                name(var, stmt, uses)


def is_telling(value: Value | None) -> bool:
    """Whether a value has a name that is the user's, or is made from one."""
    return isinstance(value, Var) and bool(value.hint) and (value.named or value.weight >= 0)


def stem(var: Var) -> str:
    """What the parts of a value are named after."""
    return (var.hint if is_telling(var) else var.part_of).removesuffix("_items")


def find_uses(block: Block, uses: dict[Var, Use]) -> None:
    """The first use of each variable, followed to a variable with a telling name."""

    def whole_of(var: Var) -> Var | None:
        return var if stem(var) else uses.get(var, Use()).whole

    for stmt in reversed(block.body):
        if isinstance(stmt, Op):
            made = walk.results(stmt) or walk.variables(*stmt.args[:1])
            whole = next(filter(None, map(whole_of, made)), None)
            if whole is None or is_bookkeeping(stmt):
                continue
            roles = looked_up(ROLES, stmt.function) or ()
            for position, arg in enumerate((*stmt.args, *stmt.kwargs.values())):
                use = Use(whole, roles[position] if position < len(roles) else "")
                uses.update((var, use) for var in walk.variables(arg) if var is not whole)
            continue
        for inner in walk.blocks(stmt):
            for result, last in zip(walk.results(stmt), inner.yields, strict=True):
                uses.update(dict.fromkeys(walk.variables(last), Use(whole_of(result))))
            find_uses(inner, uses)


def is_bookkeeping(op: Op) -> bool:
    return op.function in (Method("push"), syntax.MARKER) or bool(record_of(op.function).reads_only)


def looked_up(table: dict[Any, Any], key: object) -> Any:
    return table.get(key) if library.is_hashable(key) else None


def name(var: Var, maker: Stmt, uses: dict[Var, Use]) -> None:
    """Give a variable a hint if it has no good one, and an alias."""
    use, op = uses.get(var, Use()), maker if isinstance(maker, Op) else None
    whole = var.part_of * (not var.named) or (stem(use.whole) if use.whole else "")
    outer = callers_variable(use.whole or var, uses)
    is_own = not var.named and var.weight == OWN_WORD
    if var.hint and not (is_own and op and (var.hint in VAGUE or len(var.hint) < 3)):
        if isinstance(maker, Loop) and var in maker.params and not is_own:
            var.alias = var.alias or f"current_{var.hint}"
        options = [var.alias, op and not var.named and place(op), op and successor(var, op)]
        options.append(joined(whole if is_own else callers_variable(var, uses), var.hint))
        options.append(joined(var.hint, "value") if var.weight == FUNCTION_NAME else "")
        var.alias = next((str(x) for x in options if x and len(str(x)) <= LONGEST), "")
        return
    if op is None:
        source = maker.iterable if isinstance(maker, Loop) else None
        var.hint = (source and singular(word(source))) or "value"
        return
    noun = looked_up(NOUNS, op.function)
    is_position = var.hint in ("row", "index")
    own = var.hint if is_position else noun or library.name_of(op.function).strip("_") or "value"
    described = "" if is_position else place(op) or phrase(op, bool(noun))
    is_operand = noun and not is_position and own not in ("condition", "items")
    role = use.role if is_operand and use.role else own
    is_of_function = op.where and whole == op.where.function
    if record_of(op.function).reads_only or (is_of_function and not noun):
        whole = outer = ""
    if op.function is operator.getitem and is_telling(op.args[0]) and not is_position:
        described = described or joined(word(op.args[0]), "part")
    if is_of_function and whole and (operand := next(filter(None, map(word, walk.reads(op))), "")):
        # The function's name says less than that of what a value is made from.
        described = described if 0 < len(described) <= LONGEST else joined(operand, own)
    names = [described, joined(whole, role), joined(whole, own), joined(outer, role)]
    longest = LONGEST + len("len_") * (op.function in ABOUT_ANY)
    var.hint, var.alias, *_ = *dict.fromkeys(x for x in names if 0 < len(x) <= longest), own, ""
    var.part_of = whole
    # `x_i` and `A_t` are as good as the user's own names, to make others of.
    is_short = op.function in (operator.getitem, np.transpose, getattr) and len(var.hint) < 9
    var.weight = 0 if is_short and var.hint == described else FUNCTION_NAME


def callers_variable(var: Var, uses: dict[Var, Use]) -> str:
    """For a helper's variable, the one outside the helper that it goes into."""
    found: Var | None = var
    for _ in range(FARTHEST if var.named else 0):
        found = found and uses.get(found, Use()).whole
        if found and is_telling(found) and found.weight > var.weight and found.hint != var.hint:
            return (var.part_of if found.weight == THE_RESULT else "") or found.hint
    return ""


def successor(var: Var, op: Op) -> str:
    """`new_x`, if a value is computed from an `x` that it replaces."""
    near = walk.reads(op)
    for _ in range(3):
        makers = [each.origin for each in near if each.origin and not is_telling(each)]
        if any(each.hint == var.hint for each in near):
            return f"new_{var.hint}"
        near = [each for maker in makers for each in walk.reads(maker)]
    return ""


def singular(plural: str) -> str:
    return plural[:-1] if re.fullmatch(r"\w\w+[^su]s", plural) else joined(plural, "item")


def joined(first: str, second: str) -> str:
    return f"{first}_{second}" if first.isidentifier() and second else ""


def word(value: Value) -> str:
    """A value's name, or the word for a constant that has one."""
    if isinstance(value, Var):
        return value.hint if is_telling(value) else ""
    known = value.value if isinstance(value, Const) else None
    text = known.__name__.lower() if isinstance(known, type) else known
    return text if isinstance(text, str) and text.isidentifier() else ""


def place(op: Op) -> str:
    """For an attribute or an item, where it comes from."""
    is_read = op.function in (getattr, operator.getitem) and isinstance(op.result, Var)
    if not (is_read and is_telling(op.args[0])):
        return ""
    index = op.args[1]
    items = index.items if isinstance(index, Pack) and index.cls is tuple else (index,)
    labels = [label(item) for item in items if walk.constant(item) != (slice(None),)]
    separator = "" if all(len(each) == 1 for each in labels) else "_"
    if labels == [""] and walk.numeric(index) and shapes.shape_of(index) == ():
        return singular(word(op.args[0]))
    return joined(word(op.args[0]), separator.join(dict.fromkeys(labels)) * all(labels))


def label(index: Value) -> str:
    if isinstance(index, Const) and type(index.value) is int:
        return str(index.value) if index.value >= 0 else "last" * (index.value == -1)
    if walk.is_none(index):
        return "column"
    if (known := walk.constant(index)) and isinstance(cut := known[0], slice):
        return SLICES.get((cut.start, cut.stop), "") if cut.step is None else ""
    step = walk.origin(index, operator.add, operator.sub)
    if step and walk.constant(step.args[1]) == (1,) and not is_telling(index):
        return "next" if step.function is operator.add else "before"
    return word(index)


def phrase(op: Op, is_operator: bool) -> str:
    words = list(map(word, op.args))
    if op.args and isinstance(first := op.args[0], Var) and op.function in ABOUT_ANY:
        words[0] = first.hint
    if op.function is operator.not_ and (test := walk.origin(op.args[0], operator.contains, bool)):
        measured = walk.origin(test.args[0], len, syntax.dimension)
        lacking = test.args[1] if test.args[1:] else measured.args[0] if measured else test.args[0]
        return joined("no", word(lacking))
    if op.function is operator.mul and op.args[0] is op.args[1] and words[0]:
        return f"{words[0]}_squared"
    template = looked_up(PHRASES, op.function)
    if template and all(words[: template.count("{}")]) and len(words) >= template.count("{}"):
        return str(template.format(*words))
    if not is_operator:
        subject = next(filter(None, map(word, walk.reads(op))), "")
        return joined(library.name_of(op.function).strip("_"), subject)
    pairs = [op.args, op.args[::-1]] if op.function is operator.mul else [op.args]
    for operand, constant in (pair for pair in pairs if len(pair) == 2):
        if (own := words[op.args.index(operand)]) and isinstance(constant, Const):
            is_plain = type(constant.value) in (int, float, type(None))
            idiom = IDIOMS.get((op.function, constant.value if is_plain else ...))
            return (idiom or IDIOMS.get((op.function, ...), "")).format(own)
    return ""


def subject(loop: Loop) -> str:
    """A word for what a loop goes through."""
    first = (var for stmt in loop.block.body[:3] for var in walk.results(stmt) if var.named)
    given = [*walk.variables(loop.target), *first] if loop.iterable else loop.params
    own = (var.hint for var in given if var.named and var.hint not in ("_", "trips"))
    counted = walk.origin(loop.iterable, range)
    return next(own, "") or word(counted.args[-1] if counted else loop.iterable or loop.target)
