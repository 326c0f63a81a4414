"""Lengths and indices: what is proved about them, and the checks that cover the rest."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from srcdiff.ir.nodes import Stmt, Var
from srcdiff.native.formulas.affine import ONE, ZERO, Affine, Bounds
from srcdiff.native.formulas.elements import INDEX, Element, apply, axes_in, holds, normal, parts
from srcdiff.native.formulas.scalar_builder import ScalarBuilder
from srcdiff.native.machine import checks, scalars


@dataclass(eq=False)
class BlockScope:
    """A block that is being written, with what holds from here to its end."""

    body: list[Stmt] = field(default_factory=list)
    computed: dict[Hashable, Any] = field(default_factory=dict)
    equal: dict[Affine, Affine] = field(default_factory=dict)
    is_loop: bool = False
    #: The atoms of the indices that the block itself uses.
    indexing: set[Hashable] = field(default_factory=set)


class Lengths(ScalarBuilder):
    """With `optimistic`, lengths that NumPy might broadcast are expected to be equal."""

    def __init__(self, optimistic: bool) -> None:
        super().__init__()
        self.optimistic = optimistic
        self.scopes = [BlockScope(self.body)]
        self.homes: dict[Var, BlockScope] = {}
        self.bounds = Bounds()
        #: The operands of each check that has no result.
        self.checked: dict[Stmt, tuple[Affine, ...]] = {}
        self.never_one: set[Affine] = set()
        #: For each length that is `max(value, 0)`, the value.
        self.unclamped: dict[Affine, Affine] = {}

    def declare(self, variables: Any) -> None:
        self.homes.update(dict.fromkeys(variables, self.scopes[-1]))

    @contextmanager
    def inside(self, scopes: list[BlockScope]) -> Iterator[list[Stmt]]:
        before = self.scopes, self.body, self.where, self.comment
        self.scopes, self.body = scopes, scopes[-1].body
        yield self.body
        self.scopes, self.body, self.where, self.comment = before

    def nested(self, is_loop: bool = False) -> Any:
        return self.inside([*self.scopes, BlockScope(is_loop=is_loop)])

    @property
    def in_loop(self) -> bool:
        return any(scope.is_loop for scope in self.scopes)

    def homes_of(self, *values: Affine) -> list[BlockScope]:
        """The scopes that define the variables in the values, also inside a cast or a product."""
        found = (part for each in values for part in parts(each) if isinstance(part, Var))
        return [self.homes.get(var, self.scopes[0]) for var in found]

    def depth(self, *values: Affine) -> int:
        """The position of the outermost open scope in which the values are at hand."""
        homes, innermost = self.homes_of(*values), len(self.scopes) - 1
        depths = (self.scopes.index(home) if home in self.scopes else innermost for home in homes)
        return max(depths, default=0)

    def settled(self, element: Element, hint: str = "") -> Any:
        """Compute a formula without axes here, so that later writes do not change its value."""
        if isinstance(element, Affine):
            return element.map(lambda atom: self.settled(atom, hint))
        value = self.value(element)
        if isinstance(value, Var):
            value.hint = value.hint or hint
        return normal(value)  # type: ignore[arg-type]

    def invariant(self, function: Any, *args: Affine, hint: str = "length") -> Affine:
        """Compute an integer outside as many loops as possible. The function must never raise."""
        with self.inside(self.scopes[: self.depth(*args) + 1]):
            computed = self.scopes[-1].computed
            if (function, args) not in computed:
                computed[function, args] = self.settled(apply(function, "int64", *args), hint)
        found: Affine = computed[function, args]
        return found

    def check(self, function: Any, *args: Affine, gives: str = "") -> Any:
        """Make a check unless it has been made. `gives` names its result, if it has one."""
        for scope in self.scopes:
            if (function, args) in scope.computed:
                return scope.computed[function, args]
        result = Var(INDEX, gives) if gives else None
        self.perform(function, map(self.value, args), result)
        self.checked.update({} if gives else {self.body[-1]: args})
        self.scopes[-1].computed[function, args] = found = result and self.natural(result)
        return found

    def natural(self, value: Var | Affine) -> Affine:
        """Note that a new integer is not negative."""
        value = Affine.of(value)
        if value.atom not in self.bounds.order:
            self.bounds.note(value.atom, [ZERO])
        return value

    def is_natural(self, value: Affine) -> bool:
        return self.bounds.is_natural(value) or self.bounds.is_natural(self.canonical(value))

    def canonical(self, length: Affine) -> Affine:
        """One spelling for all the lengths that have been checked to be equal."""

        def follow(value: Any) -> Affine:
            found = Affine.of(value)
            for scope in self.scopes:
                found = scope.equal.get(found, found)
            return found

        return follow(follow(length).map(follow))

    def same(self, left: Affine, right: Affine) -> bool:
        return left == right or self.canonical(left) == self.canonical(right)

    def require_equal(self, left: Affine, right: Affine, check: Any = checks.check_equal) -> Affine:
        if self.same(left, right):
            return self.canonical(left)
        self.check(check, left, right)
        pair = self.canonical(left), self.canonical(right)
        kept, other = sorted(pair, key=lambda each: (self.depth(each), not self.is_long(each)))
        kept, other = (other, kept) if other.fixed is not None else (kept, other)
        if other.fixed is None:
            equal = self.scopes[-1].equal
            equal.update({old: kept for old, new in equal.items() if new == other})
            equal[other] = kept
        return kept

    def is_long(self, length: Affine) -> bool:
        """Whether a length is certainly not 1, and so is never broadcast."""
        spellings = length, self.canonical(length)
        return any(each in self.never_one or each.fixed not in (None, 1) for each in spellings)

    def common_length(self, left: Affine, right: Affine) -> Affine:
        """The length that two axes broadcast to."""
        if self.same(left, right) or self.same(right, ONE):
            return left
        if self.same(left, ONE):
            return right
        if self.is_long(left) and self.is_long(right):
            return self.require_equal(left, right)
        if self.optimistic:
            return self.require_equal(left, right, checks.expect_equal)
        length: Affine = self.check(checks.broadcast_length, left, right, gives="length")
        return next(filter(self.is_long, (left, right)), length)

    def stretched(self, length: Affine, wanted: Affine, index: Affine) -> Affine:
        """The index into an axis that is broadcast to the `wanted` length."""
        if self.same(length, ONE):
            return ZERO
        if self.is_long(length) or self.same(wanted, ONE):
            self.require_equal(length, wanted)
        elif self.optimistic:
            self.require_equal(length, wanted, checks.expect_equal)
        if self.same(length, wanted):
            return index
        common = self.check(checks.broadcast_length, length, wanted, gives="length")
        self.check(checks.check_equal, common, wanted)
        moves = self.settled(holds(operator.ne, length, ONE), "moves")
        return apply(scalars.choose, "int64", moves, index, ZERO)  # type: ignore[no-any-return]

    def given_length(self, length: Affine) -> Affine:
        """A user's length, checked not to be negative."""
        if not self.is_natural(length):
            self.check(checks.check_length, length, ZERO)
        return length

    def clamped(self, value: Affine) -> Affine:
        """`max(value, 0)`."""
        if value.fixed is not None or self.is_natural(value):
            return value if value.terms or value.constant > 0 else ZERO
        if value.constant < 0 and (inner := self.unclamped.get(value - value.constant)):
            value = inner + value.constant
        length = self.invariant(scalars.larger, value := self.canonical(value), ZERO)
        self.bounds.note(length.atom, [ZERO, value])
        self.unclamped[length] = value
        return length

    def least(self, left: Affine, right: Affine) -> Affine:
        for low, high in (left, right), (right, left):
            if self.is_natural(high - low):
                return low
        least = self.invariant(scalars.smaller, left, right)
        is_natural = self.is_natural(left) and self.is_natural(right)
        self.bounds.note(least.atom, [ZERO] * is_natural, [left, right])
        return least

    def product(self, left: Affine, right: Affine) -> Any:
        if left.fixed is not None or right.fixed is not None:
            return left * right.constant if left.terms else right * left.constant
        if axes_in(left, right) or not all(isinstance(a, Var) for a in left.terms | right.terms):
            return apply(operator.mul, "int64", left, right)
        product = self.invariant(operator.mul, left, right, hint="product")
        return self.natural(product) if all(map(self.is_natural, (left, right))) else product

    def position(self, index: Affine, length: Affine) -> Any:
        """A user's index, checked and counted from the start."""
        self.scopes[-1].indexing.update(index.terms)
        if index.fixed is not None and index.constant < 0:
            if not self.is_natural(length + index):
                self.check(checks.position, index, length, gives="position")
            return length + index
        if not self.is_natural(index):
            return self.check(checks.position, index, length, gives="position")
        if not self.is_natural(length - index - 1):
            self.check(checks.check_index, index, length)
        return index
