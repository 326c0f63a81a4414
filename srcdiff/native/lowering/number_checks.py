"""The checks that make a kernel's numbers behave as Python's.

Where Python would raise, as for `1 / 0`, the kernel calls the same function in Python to get its
error. Where Python would go on with a number that no kernel can hold, as for `2**64`, the kernel
gives up, and `program.py` runs the call as Python.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Const, Method, Op, Pack, Stmt, Value, Var
from srcdiff.native.arrays.elementwise import compute
from srcdiff.native.arrays.registry import named
from srcdiff.native.formulas import ONE, ZERO, Affine, crossing, elements as e
from srcdiff.native.formulas.elements import Element, holds, kind, known
from srcdiff.native.lowering.forms import (
    NUMPY,
    OPERATORS,
    PYTHON_FLOAT,
    PYTHON_INT,
    UNKNOWN,
    Forms,
    possible_forms,
)
from srcdiff.native.lowering.intervals import ANY, Intervals, fits, size
from srcdiff.native.machine import exits, integers
from srcdiff.ops import COMPARISONS, having
from srcdiff.runtime import arrays

DIVISIONS = named(operator, "truediv floordiv mod")
SHIFTS, POWERS = (operator.lshift, operator.rshift), (operator.pow, pow)
LOGARITHMS = named(math, "log log2 log10")
PERIODIC = named(math, "sin cos tan")
#: These raise exactly if they would make an infinity of a finite number.
GROWING = named(math, "exp exp2 expm1 sinh cosh")
#: And these also if they would make a NaN of numbers.
FAULTING = named(math, "asin acos acosh atanh log1p gamma lgamma fmod pow")
#: All the functions whose results are checked.
CHECKED_AFTER = (*GROWING, *FAULTING, *POWERS, arrays.power, operator.mul, abs, operator.abs)
TO_INTEGER = (int, round, operator.index, Method("item"), math.floor, math.ceil, math.trunc)
OVERFLOWS = {
    operator.add: integers.sum_overflows,
    operator.sub: integers.difference_overflows,
    operator.mul: integers.product_overflows,
    operator.lshift: integers.shift_overflows,
    **dict.fromkeys(POWERS, integers.power_overflows),
}
#: On integers that are held as floats, these are right up to rounding however large they are.
RELATIVE = (*POWERS, abs, syntax.identity, *named(operator, "mul neg pos abs"))
STORES = (operator.setitem, Method("fill"))
#: What gives a Python integer the dtype of its result, apart from ufuncs and scalar types.
NARROWING = (
    *(*OPERATORS, *STORES, *syntax.ADDITIONS, np.full, np.full_like, np.array, np.asarray),
    *having("updates_by").keys() - {operator.itruediv},
)
#: Products of two, and of three, numbers of these sizes fit.
ORDINARY_SIZES = 2**30, 2**20


def both(*tests: Element) -> Element:
    return reduce(lambda x, y: holds(operator.and_, x, y), tests)


def either(*tests: Element) -> Element:
    return reduce(lambda x, y: holds(operator.or_, x, y), tests)


def is_among(form: Affine, *forms: int) -> Element:
    return either(*(holds(operator.eq, form, Affine(each)) for each in forms))


def new_infinity(result: Element, operands: Sequence[Element]) -> Element:
    """The test that the result is infinite although all the operands are finite."""
    inexact = (x for x in operands if kind(x) in "fc" and not is_finite(x))
    module = np if "c" in map(kind, (result, *operands)) else math
    return both(holds(module.isinf, result), *(holds(module.isfinite, x) for x in inexact))


def new_nan(result: Element, operands: Iterable[Element]) -> Element:
    inexact = (x for x in operands if kind(x) in "fc" and not is_finite(x))
    return both(holds(operator.ne, result, result), *(holds(operator.eq, x, x) for x in inexact))


def is_inexact(*numbers: Element) -> Element:
    """Whether integers that are held as floats, or their sum, may have lost their last digits."""
    sizes = (e.Apply(abs, (e.cast(x, "float64"),), "float64") for x in numbers)
    total = reduce(lambda x, y: e.Apply(operator.add, (x, y), "float64"), sizes)
    return holds(operator.ge, total, Const(2.0**53))


def is_small(element: Element) -> bool:
    return known(element) is not None and not 2**53 <= abs(known(element)) < math.inf


def is_finite(element: Element) -> bool:
    return known(element) is not None and bool(np.isfinite(known(element)))


def succeeds(function: Any, *operands: Any) -> bool:
    try:
        function(*operands)
    except (ArithmeticError, TypeError, ValueError):
        return False
    return True


def name_of(function: Any) -> str:
    return f"{function.__module__.lstrip('_')}.{function.__name__}"


def large_literals(values: Iterable[Value | None]) -> Iterator[int]:
    for leaf in (leaf for value in values for leaf in walk.leaves(value)):
        given = leaf.value if isinstance(leaf, Const) else None
        numbers = [given]
        if type(given) is range:
            numbers = [given.start, given.stop, given.step, given.stop - given.start]
        yield from (each for each in numbers if type(each) is int and not fits((each, each)))


class NumberChecks(Forms):
    def __init__(self, block: Block, optimistic: bool) -> None:
        super().__init__(block, optimistic)
        self.intervals = Intervals(block)
        self.intervals_within = cache(partial(Intervals, block))
        #: The checks that proofs about indices may rest on, so that they cannot be put off.
        self.urgent: set[Stmt] = set()
        #: The products and powers that may outgrow 64 bits even if all inputs are ordinary.
        self.unbounded: list[Op] = []

    def give_up_if(self, test: Element | None, *risks: Element) -> None:
        if test:
            self.perform(exits.give_up_if, list(map(self.value, (*risks, test))))

    def raise_if(self, test: Element, function: Any, *operands: Element) -> None:
        if None not in (literals := list(map(known, operands))) and succeeds(function, *literals):
            return
        # The same test of the same numbers cannot fail where it has passed.
        tested = frozenset(part for part in e.parts(test) if isinstance(part, Var))
        key = function, tested, tuple(x if known(x) is None else known(x) for x in operands)
        if e.loads(test) or not any(key in scope.computed for scope in self.scopes):
            self.scopes[-1].computed[key] = None
            name = Const(name_of(function))
            self.perform(exits.raise_if, (self.value(test), name, self.values(operands)))

    def with_form(self, op: Op, test: Element, *forms: int) -> Element | None:
        """The test, if the operands together have one of the forms. None if they never do."""
        form = self.joint_form(op.args)
        if not form.terms:
            return test if form.constant in forms else None
        return both(test, is_among(form, *forms))

    def raise_if_python(self, op: Op, test: Element, *operands: Element) -> None:
        """For an operator, which raises only if none of its operands is NumPy's."""
        if all(NUMPY not in possible_forms(arg) for arg in op.args):
            self.raise_if(test, op.function, *operands)
            return
        if certain := self.with_form(op, test, PYTHON_INT, PYTHON_FLOAT):
            self.raise_if(certain, op.function, *operands)
        # What the backward pass takes from a stack has been through the forward pass's checks.
        if not (op.generated or op.comment):
            self.give_up_if(self.with_form(op, test, UNKNOWN))

    def give_up_if_python_int(self, op: Op, test: Element, *risks: Element) -> None:
        self.give_up_if(self.with_form(op, test, PYTHON_INT, UNKNOWN), *risks)

    def is_python_int(self, var: Var, in_doubt: bool = False) -> Value:
        """For a number that `is_int_or_float` and leaves the kernel: which of the two it is."""
        is_int = is_among(self.form_of(var), PYTHON_INT, *[UNKNOWN] * in_doubt)
        self.give_up_if(both(is_int, is_inexact(*self.numbers([var]))))
        return self.value(is_int)

    def as_integer(self, value: Value) -> Any:
        """An operand that has to be an integer, though it may be held as a float."""
        if isinstance(value, Pack):
            items = list(map(self.as_integer, value.items))
            return walk.assemble(value, items) if value.cls in (list, slice) else tuple(items)
        if not crossing.is_int_or_float(value):
            return self.operand(value)
        (number,), form = self.numbers([value]), self.form_of(value)
        is_fraction = holds(operator.ne, e.Apply(np.floor, (number,), "float64"), number)
        is_float = is_among(form, PYTHON_FLOAT, NUMPY)
        self.give_up_if(either(is_float, is_fraction, is_inexact(number)))
        return self.settled(e.apply(exits.whole, "int64", number))

    def require_small(self, values: Iterable[Value | None]) -> None:
        self.give_up_if(Const(True) if any(large_literals(values)) else None)

    def flatten_all(self, values: list[Value], likes: list[Var]) -> list[Value]:
        self.require_small(values)
        return super().flatten_all(values, likes)

    def numbers(self, values: Iterable[Value | None]) -> list[Element]:
        """The elements of the operands if they are all single numbers, and otherwise nothing."""
        given = [each for each in values if each and (n := walk.numeric(each)) and n.rank == 0]
        if given != list(values):
            return []
        return [self.array(self.operand(each)).element() for each in given]

    def guard_operands(self, op: Op) -> None:
        """Make the checks that come before an operation."""
        self.guard_literals(op)
        self.guard_narrowing(op)
        operands = self.numbers(op.args)
        # `pow` with a modulus runs as Python.
        if not operands or (op.function is pow and operands[2:]):
            return
        if op.function in OPERATORS and all(min(possible_forms(x)) != NUMPY for x in op.args):
            self.guard_operator(op, *operands)
        elif op.function in COMPARISONS:
            self.guard_comparison(op, *operands)
        elif op.function is math.sqrt:
            self.raise_if(holds(operator.lt, operands[0], ZERO), op.function, *operands)
        elif op.function in PERIODIC and kind(operands[0]) == "f":
            self.raise_if(holds(math.isinf, operands[0]), op.function, *operands)
        elif op.function in LOGARITHMS:
            tests = [holds(operator.le, each, ZERO) for each in operands]
            tests += [holds(operator.eq, base, ONE) for base in operands[1:]]
            self.raise_if(either(*tests), op.function, *operands)
        elif op.function is math.isclose:
            for tolerance in self.numbers(op.kwargs.values()):
                if known(tolerance) is None or known(tolerance) < 0:
                    self.give_up_if(holds(operator.lt, tolerance, ZERO))
        elif op.function in TO_INTEGER and e.dtype_of(operands[0]) == "uint64":
            self.give_up_if(holds(operator.lt, e.cast(operands[0], "int64"), ZERO))
        elif op.function in TO_INTEGER and kind(operands[0]) == "f":
            self.guard_exactness(op, operands)
        elif op.function is range and op not in self.intervals.safe and operands[1:]:
            self.give_up_if(holds(integers.difference_overflows, operands[1], operands[0]))

    def guard_operator(self, op: Op, *operands: Element) -> None:
        function, last, result = op.function, operands[-1], walk.numeric(op.result)
        # `quotient` checks the divisors that are certainly Python's integers.
        if function in DIVISIONS and not (result and result.is_python and self.dtype == "int64"):
            is_positive = isinstance(last, Affine) and self.is_natural(last - 1)
            if not (known(last) or is_positive):
                one = e.number(1, e.dtype_of(operands[0]))
                self.raise_if_python(op, holds(operator.eq, last, ZERO), one, last)
        if function in SHIFTS and self.intervals.of(op.args[1])[0] < 0:
            self.raise_if_python(op, holds(operator.lt, last, ZERO), ONE, e.cast(last, "int64"))
        if PYTHON_INT not in possible_forms(op.result) or op in self.intervals.safe:
            return
        if self.dtype == "float64" or "f" in map(kind, operands):
            self.guard_exactness(op, operands)
        if self.dtype == "int64":
            self.guard_overflow(op, *(e.cast(each, "int64") for each in operands))

    def guard_comparison(self, op: Op, *operands: Element) -> None:
        """Python compares an integer with a float exactly, and a kernel as two floats."""
        if {"i", "f"} != set(map(kind, operands)) or any(is_small(x) for x in operands):
            return
        integer = next(arg for arg, x in zip(op.args, operands, strict=True) if kind(x) == "i")
        # Lengths and counters never come near the size at which that matters.
        if isinstance(integer, Const) or size(self.intervals.of(integer)) >= ANY[1] // 2:
            left, right = (e.cast(x, "float64") for x in operands)
            test = both(holds(operator.eq, left, right), is_inexact(left))
            self.give_up_if(self.with_form(op, test, PYTHON_INT, PYTHON_FLOAT, UNKNOWN))

    def guard_overflow(self, op: Op, *operands: Affine) -> None:
        function, is_lowest = op.function, holds(operator.eq, operands[0], Affine(ANY[0]))
        if function in OVERFLOWS:
            test = holds(OVERFLOWS[function], *operands)
        elif function in (operator.neg, operator.abs, abs):
            test = is_lowest
        elif function is operator.floordiv:
            test = both(is_lowest, holds(operator.eq, operands[1], -ONE))
        else:
            return
        self.give_up_if_python_int(op, test, *(risks := self.is_at_risk(op)))
        if not risks and function in (operator.mul, operator.lshift, *POWERS):
            self.unbounded.append(op)
        if function in (operator.add, operator.sub, operator.mul):
            result = compute(function, "int64", *operands)
            if self.is_natural(result) or self.is_natural(-result):
                self.urgent.add(self.body[-1])

    def is_at_risk(self, op: Op) -> list[Element]:
        """A test, made before the loops, that has to hold for an operation in them to overflow.

        Nothing bounds `i * n + j` while compiling, but it fits if `n` is of an ordinary size. The
        check then costs at most a jump that is never taken.
        """
        for limit in ORDINARY_SIZES if self.in_loop else ():
            if premises := self.intervals_within(limit).safe.get(op):
                numbers = self.numbers([var for var in self.env if var in premises])
                flag = partial(self.invariant, hint="is_large")
                flags = (flag(integers.exceeds, e.cast(x, "int64"), Affine(limit)) for x in numbers)
                return [reduce(partial(flag, operator.or_), flags)]
        return []

    def guard_exactness(self, op: Op, operands: Iterable[Element]) -> None:
        """What may be an integer or a float, such as `2 ** n`, is held as a float."""
        may_be_ints = all(PYTHON_INT in possible_forms(arg) for arg in op.args)
        if may_be_ints and op.function not in RELATIVE:
            self.give_up_if_python_int(op, is_inexact(*operands))

    def guard_result(self, op: Op) -> None:
        """Make the checks that look at what an operation gave."""
        function = op.function
        if function not in CHECKED_AFTER:
            return
        *operands, result = self.numbers([*op.args, op.result]) or [ZERO]
        if kind(result) not in "fc":
            return
        overflowed = new_infinity(result, operands)
        if function in (*GROWING, *FAULTING):
            undefined = [new_nan(result, operands)] * (function in FAULTING)
            self.raise_if(either(overflowed, *undefined), function, *operands)
            return
        if min(possible_forms(op.result)) == NUMPY:
            return
        if PYTHON_INT in possible_forms(op.result) and function in (*POWERS, operator.mul):
            is_large = both(overflowed, holds(operator.ne, operands[0], ZERO))
            self.give_up_if_python_int(op, is_large)
        if function in (*POWERS, arrays.power):
            self.guard_power(op, result, *operands)
        elif function is not operator.mul and kind(operands[0]) == "c":
            self.raise_if_python(op, overflowed, *operands)

    def guard_power(self, op: Op, result: Element, *operands: Element) -> None:
        exponent = known(operands[1])
        is_whole = kind(operands[1]) in "biu" or (type(exponent) is float and exponent % 1 == 0)
        is_complex = kind(result) == "c"
        may_overflow = exponent is None or is_complex or not 0 <= exponent <= 1
        # `arrays.power`, in derivatives, gives infinity instead of raising.
        if may_overflow and not is_complex and op.function in POWERS:
            self.raise_if_python(op, new_infinity(result, operands), *operands)
        if is_complex or not is_whole:
            # Python's fractional power of a negative number is complex, and its complex powers
            # have rules of their own for infinities.
            is_odd = holds(operator.not_, holds(np.isfinite, result))
            test = is_odd if is_complex else new_nan(result, operands)
            self.give_up_if(self.with_form(op, test, PYTHON_INT, PYTHON_FLOAT, UNKNOWN))

    def guard_literals(self, op: Op) -> None:
        """An integer beyond 64 bits is taken as a float, which will do only among floats."""
        result = walk.numeric(op.args[0] if op.function in STORES else op.result)
        for number in large_literals([*op.args, *op.kwargs.values()]):
            is_unsigned = result and result.dtype == "uint64" and 0 < number < 2**64
            is_rounded = result and result.kinds <= set("bfc") and abs(number) < sys.float_info.max
            if not (is_unsigned or is_rounded):
                self.give_up_if(Const(True))

    def guard_narrowing(self, op: Op) -> None:
        """NumPy refuses a Python number that does not fit the integer dtype it has to take."""
        function, is_store = op.function, op.function in STORES
        is_cast = isinstance(function, type) and issubclass(function, np.integer)
        if not (is_cast or isinstance(function, np.ufunc) or function in NARROWING):
            return
        target = walk.numeric(op.args[0] if op.result is None and op.args else op.result)
        if not (target and target.dtype and target.kinds <= {"i", "u"}) or target.is_python:
            return
        limits = np.iinfo(target.dtype)
        has_shape = function in (np.full, np.full_like)
        given = op.args[-1:] if op.result is None else op.args[has_shape:]
        for value in (leaf for each in given for leaf in walk.leaves(each)):
            (low, high), number = self.intervals.of(value), self.numbers([value])
            if not number or kind(x := number[0]) not in "if" or any(large_literals([value])):
                continue
            # A store also converts NumPy's scalars through Python's, if the target is signed.
            is_converted = is_store and limits.min and not walk.regions(value)
            if NUMPY in possible_forms(value) and not is_converted:
                continue
            if kind(x) == "f":
                above = holds(operator.gt, x, Const(math.nextafter(limits.min - 1, -math.inf)))
                inside = both(above, holds(operator.lt, x, Const(float(limits.max + 1))))
                test = holds(operator.not_, inside)
            elif low < limits.min or high > limits.max:
                ends = Affine(limits.min), Affine(min(limits.max, ANY[1]))
                test = either(holds(operator.lt, x, ends[0]), holds(operator.gt, x, ends[1]))
            else:
                continue
            self.raise_if(test, np.dtype(target.dtype).type, x)
