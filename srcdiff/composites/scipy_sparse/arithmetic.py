"""The operators and reductions of a sparse matrix's stand-in."""

from typing import Any

import numpy as np
import scipy.sparse

from srcdiff.composites.scipy_sparse.dense import Matrix, as_array
from srcdiff.ops.models import StandIn
from srcdiff.rules.registry import no_rule_for
from srcdiff.runtime.arrays import scatter
from srcdiff.runtime.numerics import sparse

SPARSE = scipy.sparse.sparray


def is_sparse(value):
    return isinstance(value, (Arithmetic, scipy.sparse.sparray, scipy.sparse.spmatrix))


def is_number(value):
    return not is_sparse(value) and np.ndim(as_array(value)) == 0


def one_axis(axis):
    """The axis of a reduction as 0 or 1, or None for both."""
    if axis is None:
        return None
    axes = axis if isinstance(axis, tuple) else (axis,)
    if not (0 < len(axes) <= 2 and -2 <= axes[0] < 2 and -2 <= axes[-1] < 2):
        raise ValueError("axis out of range for ndim")
    if len(axes) == 2 and axes[0] % 2 == axes[1] % 2:
        raise ValueError("duplicate value in axis")
    return None if len(axes) == 2 else axes[0] % 2


class Arithmetic(StandIn):
    """A base of `Sparse`, whose other methods it calls. It has no instances of its own."""

    pattern: Any
    entries: Any
    as_stored: bool
    constant: Any

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        no_rule_for(SPARSE, "this attribute or method")

    def unsupported(self, *others):
        no_rule_for(SPARSE, "this operator")

    __lt__ = __le__ = __gt__ = __ge__ = __round__ = unsupported

    def require_finite(self, factors):
        """Refuse `0 * inf`, which is NaN here but 0 in SciPy if it has dropped that zero."""
        if not self.as_stored and self.constant is None and not np.all(np.isfinite(factors)):
            if np.any(self.entries == 0):
                no_rule_for(SPARSE, "an infinity or a NaN beside a zero that SciPy may not store")

    def __neg__(self):
        return self.with_entries(-self.entries)

    def __abs__(self):
        whole = self.without_repeats()
        return whole.with_entries(np.abs(whole.entries))

    def power(self, n):
        whole = self.without_repeats()
        if n == 0:
            raise NotImplementedError("zero power is not supported as it would densify the matrix.")
        if not n > 0:
            whole.require_finite(np.inf)
        return whole.with_entries(whole.entries**n)

    def __pow__(self, n):
        if self.is_matrix:
            no_rule_for(SPARSE, "a matrix power")
        return self.power(n)

    def __add__(self, other):
        if is_number(other):
            # The built-in `sum` starts from the integer 0. SciPy adds no other number.
            if not (isinstance(other, int) and other == 0):
                no_rule_for(SPARSE, "adding a number")
            return self.copy()
        if not is_sparse(other):
            return self.dense(self.toarray() + as_array(other))
        other = self.operand(other)
        pattern = sparse.joined(self.pattern, other.pattern)
        return self.added_up(pattern, np.concatenate([self.entries, other.entries]))

    __radd__ = __add__

    def __sub__(self, other):
        return self + -as_array(other)

    def __rsub__(self, other):
        return -self + other

    def multiply(self, other):
        if is_number(other):
            self.require_finite(other)
            return self.with_entries(self.entries * other)
        if is_sparse(other):
            first, second = self.without_repeats(), self.operand(other).without_repeats()
            if first.shape != second.shape:
                no_rule_for(SPARSE, "broadcasting")
            if not (np.all(np.isfinite(first.entries)) and np.all(np.isfinite(second.entries))):
                # SciPy multiplies it by the zeros that are not stored, too.
                no_rule_for(SPARSE, "an infinity or a NaN in an elementwise product")
            pattern, left, right = sparse.shared_slots(first.pattern, second.pattern)
            return self.added_up(pattern, first.entries[left] * second.entries[right])
        other = np.atleast_2d(as_array(other))
        if other.shape[0] > self.shape[0] or other.shape[1] > self.shape[1]:
            no_rule_for(SPARSE, "broadcasting")
        if other.shape[0] not in (1, self.shape[0]) or other.shape[1] not in (1, self.shape[1]):
            raise ValueError("inconsistent shapes")
        self.require_finite(other)
        factors = other[self.pattern.row % other.shape[0], self.pattern.col % other.shape[1]]
        made = self.with_entries(self.entries * factors)
        made.format, made.as_stored = "coo", False
        return made

    def __mul__(self, other):
        return self @ other if self.is_matrix and not is_number(other) else self.multiply(other)

    def __rmul__(self, other):
        if self.is_matrix and not is_number(other):
            return self.__rmatmul__(other)
        return self.multiply(other)

    def __truediv__(self, other):
        if is_sparse(other):
            no_rule_for(SPARSE, "a sparse divisor")
        return self.multiply(1 / (other if is_number(other) else np.asarray(as_array(other))))

    def __imul__(self, other):
        if not is_number(other):
            return self * other
        self.require_finite(other)
        self.scale(other)
        return self

    def scale(self, factor):
        self.entries *= factor

    def __itruediv__(self, other):
        return self.__imul__(1 / other) if is_number(other) else self / other

    def __matmul__(self, other):
        if is_sparse(other):
            other = self.operand(other)
            self.require_finite(other.entries)
            other.require_finite(self.entries)
            pattern, left, right = sparse.product_terms(self.pattern, other.pattern)
            return self.added_up(pattern, self.entries[left] * other.entries[right])
        if isinstance(other, (Matrix, np.matrix)):
            return Matrix(self @ as_array(other))
        if np.ndim(other) > 2:
            no_rule_for(SPARSE, "a product with a stack of matrices")
        if self.constant is None:
            self.require_finite(other)
            return sparse.sparse_product(self.pattern, other, self.entries)
        return sparse.sparse_product(self.constant, other)

    def __rmatmul__(self, other):
        if is_sparse(other):
            return self.operand(other) @ self
        flipped = self.T if self.constant is None else self.operand(self.constant.T)
        return (
            flipped @ (other if isinstance(other, (Matrix, np.matrix)) else np.asarray(other)).T
        ).T

    def dot(self, other):
        return self * other if is_number(other) else self @ other

    # Reductions.

    def sum(self, axis=None):
        axis = one_axis(axis)
        if axis is None:
            return np.sum(self.entries)
        if axis == 0:
            sums = scatter(self.entries, self.pattern.col, (self.shape[1],))
            return Matrix(sums[None, :]) if self.is_matrix else sums
        sums = scatter(self.entries, self.pattern.row, (self.shape[0],))
        return Matrix(sums[:, None]) if self.is_matrix else sums

    def mean(self, axis=None):
        axis = one_axis(axis)
        count = self.shape[0] * self.shape[1] if axis is None else self.shape[axis]
        return (self / count).sum(axis)

    def diagonal(self, k=0):
        slots, places, length = sparse.diagonal_slots(self.pattern, k)
        return scatter(self.entries[slots], places, (length,))

    def trace(self, offset=0):
        return np.sum(self.diagonal(offset))
