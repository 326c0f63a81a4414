"""What stands in for a sparse matrix: a constant pattern, and entries that may be active.

A pattern follows from the structure of the operands and never from their values. So an entry that
happens to be zero stays, and has a derivative, where SciPy would drop it.
"""

import inspect

import numpy as np
import scipy.sparse

from srcdiff.composites.scipy_sparse.arithmetic import SPARSE, is_number, is_sparse
from srcdiff.composites.scipy_sparse.dense import Matrix, as_array
from srcdiff.composites.scipy_sparse.subscripts import Subscripts, is_integer
from srcdiff.rules.registry import no_rule_for
from srcdiff.runtime.arrays import scatter, stop_gradient
from srcdiff.runtime.numerics import sparse

FORMATS = ("csr", "csc", "coo", "dia", "bsr", "lil", "dok")
#: For each format, its two classes.
CLASSES = tuple(
    (getattr(scipy.sparse, f"{name}_array"), getattr(scipy.sparse, f"{name}_matrix"))
    for name in FORMATS
)
#: Whether `tocoo()` copies the entries of a `csr` matrix, which depends on SciPy's version.
COPIES_TO_COO = inspect.signature(scipy.sparse.csr_array.tocoo).parameters["copy"].default


def format_of(matrix, position=0):
    """`matrix.format`, in a way that the compiler can decide."""
    if position == len(FORMATS) - 1 or isinstance(matrix, CLASSES[position]):
        return FORMATS[position]
    return format_of(matrix, position + 1)


def stand_in(matrix):
    pattern, entries = sparse.unpacked(matrix)
    made = Sparse(pattern, entries, format_of(matrix), isinstance(matrix, scipy.sparse.spmatrix))
    made.as_stored, made.constant = isinstance(matrix, CLASSES[:3]), matrix
    return made


def as_sparse(value):
    if isinstance(value, Sparse):
        return value
    if is_sparse(value):
        return stand_in(value)
    dense = np.atleast_2d(as_array(value))
    return Sparse(sparse.all_positions(dense.shape), dense.flatten(), "coo", False, distinct=True)


class Sparse(Subscripts):
    description = "a sparse matrix"
    __array_ufunc__ = None
    ndim = 2

    def __init__(self, pattern, entries, format, is_matrix, distinct=False, as_stored=False):
        self.pattern, self.entries = pattern, entries
        self.format = format
        #: Of an `spmatrix` class, for which `*` is the matrix product.
        self.is_matrix = is_matrix
        #: No position repeats.
        self.distinct = distinct
        #: The entries are SciPy's `data`, in the same order.
        self.as_stored = as_stored
        #: SciPy's own matrix, if this is only a view of it.
        self.constant = None

    def original(self):
        entries = stop_gradient(self.entries)
        return sparse.rebuilt(self.pattern, entries, self.format, self.is_matrix)

    def shown(self):
        if not self.as_stored:
            no_rule_for(SPARSE, "the text of a result whose stored entries depend on their values")
        return self.original()

    def shared(self, dtype=None):
        """Another matrix on the same memory, unless `dtype` asks for a cast."""
        return self.with_entries(np.asarray(self.entries, dtype))

    def operand(self, other):
        return as_sparse(other)

    def with_entries(self, entries):
        return Sparse(
            self.pattern, entries, self.format, self.is_matrix, self.distinct, self.as_stored
        )

    def gathered(self, pattern, slots):
        return Sparse(pattern, self.entries[slots], self.format, self.is_matrix, self.distinct)

    def added_up(self, pattern, terms):
        """The result of arithmetic, in which terms at one position add."""
        format = "csc" if self.format == "csc" else "csr"
        return Sparse(pattern, terms, format, self.is_matrix).merged(format == "csc")

    def merged(self, by_columns=False):
        pattern, slots = sparse.merged(self.pattern, by_columns)
        entries = scatter(self.entries, slots, (pattern.nnz,))
        return Sparse(pattern, entries, self.format, self.is_matrix, distinct=True)

    def without_repeats(self):
        return self if self.distinct else self.merged()

    def dense(self, array):
        return Matrix(array) if self.is_matrix else array

    # Attributes.

    @property
    def shape(self):
        return self.pattern.shape

    @property
    def dtype(self):
        return self.entries.dtype

    def stored(self):
        if not self.as_stored:
            no_rule_for(SPARSE, "the stored arrays of a result whose layout depends on its values")
        return self

    @property
    def data(self):
        return self.stored().entries

    @data.setter
    def data(self, entries):
        self.stored().entries = entries

    @property
    def nnz(self):
        return self.stored().pattern.nnz

    @property
    def row(self):
        return self.stored().pattern.row

    @property
    def col(self):
        return self.stored().pattern.col

    @property
    def indices(self):
        return self.row if self.format == "csc" else self.col

    @property
    def indptr(self):
        return self.stored().original().indptr

    # Conversions.

    def copy(self):
        return self.with_entries(self.entries.copy())

    def astype(self, dtype):
        return self.with_entries(self.entries.astype(dtype))

    def asformat(self, format, copy=False):
        if format is None or format == self.format:
            return self.copy() if copy else self
        if format == "lil" or format == "dok":
            return Assembly(self.without_repeats(), format)
        if format == "coo":
            shares = not copy and self.format in FORMATS[:2]
            made = self.with_entries(self.entries if shares else self.entries.copy())
        else:
            made = self.merged(format == "csc")
        made.format = format
        made.as_stored = self.as_stored and format in FORMATS[:3]
        return made

    def tocsr(self, copy=False):
        return self.asformat("csr", copy)

    def tocsc(self, copy=False):
        return self.asformat("csc", copy)

    def tocoo(self, copy=None):
        if copy is None:
            copy = self.format == "csc" or (self.format == "csr" and COPIES_TO_COO)
        return self.asformat("coo", copy)

    def todia(self, copy=False):
        return self.asformat("dia", copy)

    def tolil(self, copy=False):
        return self.asformat("lil", copy)

    def todok(self, copy=False):
        return self.asformat("dok", copy)

    def toarray(self):
        return scatter(self.entries, (self.pattern.row, self.pattern.col), self.shape)

    def todense(self):
        return self.dense(self.toarray())

    def sum_duplicates(self):
        # A compressed matrix that is in order already goes on sharing its entries.
        if self.format not in FORMATS[:2] or not sparse.is_in_order(
            self.pattern, self.format == "csc"
        ):
            made = self.merged(self.format == "csc")
            self.pattern, self.entries = made.pattern, made.entries
        self.distinct = True

    sort_indices = sum_duplicates

    def eliminate_zeros(self):
        self.as_stored = False

    def transpose(self):
        made = self.with_entries(self.entries)
        made.pattern = self.pattern.T
        made.format = (
            "csc" if self.format == "csr" else "csr" if self.format == "csc" else self.format
        )
        return made

    T = property(transpose)

    def conj(self):
        return self.with_entries(np.conj(self.entries))

    conjugate = conj

    @property
    def real(self):
        return self.with_entries(self.entries.real)

    @property
    def imag(self):
        return self.with_entries(self.entries.imag)


class Banded(Sparse):
    """A `dia` matrix that keeps the array of diagonals that it was given, as SciPy's does."""

    def __init__(self, pattern, diagonals, slots):
        self.pattern, self.diagonals, self.slots = pattern, diagonals, slots
        self.format, self.is_matrix = "dia", False
        self.distinct, self.as_stored, self.constant = True, False, None

    @property
    def entries(self):
        return self.diagonals[self.places(self.slots)]

    def places(self, slots):
        return np.divmod(slots, self.diagonals.shape[1])

    def with_diagonals(self, diagonals):
        made = Banded(self.pattern, diagonals, self.slots)
        made.is_matrix = self.is_matrix
        return made

    def shared(self, dtype=None):
        return self.with_diagonals(np.asarray(self.diagonals, dtype))

    @property
    def real(self):
        return self.with_diagonals(self.diagonals.real)

    @property
    def imag(self):
        return self.with_diagonals(self.diagonals.imag)

    def scale(self, factor):
        self.diagonals *= factor

    def sum_duplicates(self):
        pass

    def clear(self, index):
        self.diagonals[self.places(self.slots[sparse.selected(self.pattern, index)[1]])] = 0

    def store(self, wanted, values):
        pattern, slots = sparse.extended(self.pattern, wanted)
        if pattern.nnz > len(self.slots):
            # A new diagonal needs a new array.
            room = np.zeros(pattern.nnz - len(self.slots), self.dtype)
            self.diagonals = np.concatenate([self.entries, room])[None, :]
            self.pattern, self.slots = pattern, np.arange(pattern.nnz)
        self.diagonals[self.places(self.slots[slots])] = values


def is_cell(index):
    return isinstance(index, tuple) and is_integer(index[0]) and is_integer(index[1])


class Assembly(Sparse):
    """A `lil` or `dok` matrix, of which one element is read or stored in constant time."""

    def __init__(self, source, format):
        self.format, self.is_matrix, self.extent = format, source.is_matrix, source.shape
        self.distinct, self.as_stored, self.constant = True, False, None
        self.zero = np.sum(np.zeros(1, source.dtype))
        self.cells = {}
        self.store(source.pattern, source.entries)

    @property
    def shape(self):
        return self.extent

    @property
    def dtype(self):
        return self.zero.dtype

    @property
    def pattern(self):
        return sparse.pattern_of(self.cells, self.extent)

    @property
    def entries(self):
        return np.array(list(self.cells.values()), self.dtype)

    def copy(self):
        return Assembly(self, self.format)

    def asformat(self, format, copy=False):
        if format is None or format == self.format:
            return self.copy() if copy else self
        return self.with_entries(self.entries).asformat(format)

    def cell(self, index):
        return range(self.extent[0])[index[0]], range(self.extent[1])[index[1]]

    def block(self, index):
        pattern, cells = sparse.block_of(self.cells, self.extent, index)
        entries = np.array([self.cells[cell] for cell in cells], self.dtype)
        return Sparse(pattern, entries, self.format, self.is_matrix, distinct=True)

    def __getitem__(self, index):
        if is_cell(index):
            return self.cells.get(self.cell(index), self.zero)
        return Sparse.__getitem__(self, index)

    def __setitem__(self, index, value):
        if is_cell(index) and is_number(value):
            self.cells[self.cell(index)] = type(self.zero)(value)
        else:
            Sparse.__setitem__(self, index, value)

    def clear(self, index):
        for cell in sparse.block_of(self.cells, self.extent, index)[1]:
            self.cells[cell] = self.zero

    def store(self, wanted, values):
        values = values.astype(self.dtype)
        for slot, cell in enumerate(sparse.cells_of(wanted)):
            self.cells[cell] = values[slot]

    def become(self, other):
        self.store(other.pattern, other.entries)
        return self

    def __iadd__(self, other):
        return (
            self.become(self + other) if is_sparse(other) else self.become(as_sparse(self + other))
        )

    def __isub__(self, other):
        return self.__iadd__(-as_array(other))

    def __imul__(self, other):
        return self.become(self * other) if is_number(other) else self * other
