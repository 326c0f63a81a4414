"""Reading and storing by subscript, for a sparse matrix's stand-in."""

import numpy as np

from srcdiff.composites.scipy_sparse.arithmetic import SPARSE, Arithmetic, is_sparse
from srcdiff.composites.scipy_sparse.dense import Matrix, as_array
from srcdiff.rules.registry import no_rule_for
from srcdiff.runtime.arrays import is_zero
from srcdiff.runtime.numerics import sparse


def is_integer(part):
    return not isinstance(part, slice) and np.ndim(part) == 0


class Subscripts(Arithmetic):
    """A base of `Sparse`, whose other methods it calls. It has no instances of its own."""

    def block(self, index):
        whole = self.without_repeats()
        return whole.gathered(*sparse.selected(whole.pattern, index))

    def __getitem__(self, index):
        if not isinstance(index, (tuple, slice)) and np.ndim(index) == 2:
            no_rule_for(SPARSE, "a mask of two dimensions")
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        block = self.block((rows, columns))
        if is_integer(rows) and is_integer(columns):
            return np.sum(block.entries)
        if not self.is_matrix and (is_integer(rows) or is_integer(columns)):
            no_rule_for(SPARSE, "a subscript that gives a vector (index with [i] instead of i)")
        is_sliced = isinstance(rows, slice) or isinstance(columns, slice)
        if is_sliced or np.ndim(rows) != 1 or np.ndim(columns) != 1:
            return block
        return Matrix(block.toarray()) if self.is_matrix else block.toarray()[0]

    def __setitem__(self, index, value):
        if is_zero(value):
            self.clear(index)
        else:
            value = self.operand(value).toarray() if is_sparse(value) else as_array(value)
            wanted, places = sparse.stored_at(self.shape, index, np.shape(value))
            self.store(wanted, np.ravel(value)[places])

    def before_store(self):
        if self.constant is not None:
            no_rule_for(SPARSE, "a store into a matrix that SciPy holds (store into a `.copy()`)")
        if not self.distinct:
            self.sum_duplicates()

    def clear(self, index):
        self.before_store()
        self.entries[sparse.selected(self.pattern, index)[1]] = 0

    def store(self, wanted, values):
        self.before_store()
        self.pattern, slots = sparse.extended(self.pattern, wanted)
        if self.pattern.nnz > len(self.entries):
            room = np.zeros(self.pattern.nnz - len(self.entries), self.dtype)
            self.entries = np.concatenate([self.entries, room])
        self.entries[slots] = values
        self.as_stored = False

    def setdiag(self, values, k=0):
        length = sparse.diagonal_slots(self.pattern, k)[2]
        if np.ndim(values) > 0:
            length = min(length, len(values))
            values = np.asarray(values)[:length]
        steps = np.arange(length)
        self.__setitem__((steps + max(-k, 0), steps + max(k, 0)), values)
