"""Whether a number is Python's or NumPy's, where only the run can tell.

After `total = 0` and a loop that adds elements to it, `total` is either. A kernel holds both alike,
but only Python's raises on division by zero and never wraps. So such a variable has a companion,
its *form*. Forms are ordered so that arithmetic gives the largest of its operands'. Those that no
check reads are dropped as dead code.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Op, Value, Var
from srcdiff.native.formulas import Affine, elements as e
from srcdiff.native.lowering.environment import Environment
from srcdiff.native.machine import scalars
from srcdiff.ops import ARITHMETIC, BITWISE

#: The form is `UNKNOWN` once a number has been through a list, a tuple or a stack.
PYTHON_INT, PYTHON_FLOAT, UNKNOWN, NUMPY = range(4)
OPERATORS = (*ARITHMETIC, *BITWISE, abs, pow, syntax.identity)


def possible_forms(value: Value | None) -> set[int]:
    type_ = walk.numeric(value)
    if not type_ or type_.rank != 0:
        return {NUMPY}
    exact = "int64", "bool"
    return {
        NUMPY if form is not t.Form.PYTHON else PYTHON_INT if dtype in exact else PYTHON_FLOAT
        for form, dtype in type_.variants
    }


def form_at_run_time(number: Any) -> int:
    if type(number) in (int, bool):
        return PYTHON_INT
    return PYTHON_FLOAT if type(number) in (float, complex) else NUMPY


def mixed(variables: Sequence[Var]) -> list[int]:
    """The positions of the variables that have a companion."""
    return [i for i, var in enumerate(variables) if len(possible_forms(var)) > 1]


class Forms(Environment):
    def __init__(self, block: Block, optimistic: bool) -> None:
        super().__init__(block, optimistic)
        self.forms: dict[Value, Affine] = {}

    def form_of(self, value: Value) -> Affine:
        first, *others = possible_forms(value)
        return self.forms.get(value, Affine(UNKNOWN)) if others else Affine(first)

    def joint_form(self, values: Iterable[Value], least: int = PYTHON_INT) -> Affine:
        forms = list(dict.fromkeys(map(self.form_of, values)))
        fixed = max([least, *(form.constant for form in forms if not form.terms)])
        parts = [form for form in forms if form.terms and fixed != NUMPY]
        parts += [Affine(fixed)] * (fixed != PYTHON_INT or not parts)
        return reduce(lambda x, y: e.apply(scalars.larger, "int64", x, y), parts)

    def follow_form(self, op: Op, operands: list[Any]) -> None:
        """Note the form of an operation's result."""
        if not isinstance(op.result, Var) or not mixed([op.result]):
            return
        is_scalar = all((each := walk.numeric(arg)) and each.is_scalar for arg in op.args)
        if not is_scalar:
            return
        if op.function in OPERATORS:
            form = self.joint_form(op.args, min(possible_forms(op.result)))
        elif op.function is syntax.select:
            sides = map(self.form_of, op.args[1:])
            form = e.apply(scalars.choose, "int64", e.cast(operands[0], "bool"), *sides)
        elif op.function in (max, min) and len(op.args) == 2:
            wins = e.holds(operator.lt if op.function is max else operator.gt, *operands)
            form = e.apply(scalars.choose, "int64", wins, *map(self.form_of, op.args[::-1]))
        else:
            return
        self.forms[op.result] = self.settled(form, "form")

    def forms_for(self, values: Sequence[Value], variables: Sequence[Var]) -> list[Value]:
        """What the companions of a branch's or a loop's variables take along with the values."""
        return [self.value(self.form_of(values[i])) for i in mixed(variables)]

    def companions(self, variables: Sequence[Var]) -> list[Var]:
        made = []
        for var in (variables[i] for i in mixed(variables)):
            made.append(Var(e.INDEX, f"{var.hint}_form".lstrip("_")))
            self.forms[var] = Affine.of(made[-1])
        return made
