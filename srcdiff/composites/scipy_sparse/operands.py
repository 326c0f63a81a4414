"""The definitions behind `rules/sparse_operands.py`. A form is a pattern, a format and a class."""

import sys

import numpy as np
import scipy.sparse

from srcdiff.composites.scipy_sparse.matrices import Sparse
from srcdiff.rules import sparse_operands
from srcdiff.runtime.arrays import stop_gradient


def form_of(x):
    return (x.pattern, x.format, x.is_matrix) if isinstance(x, Sparse) else None


def stored(x):
    return x.entries if isinstance(x, Sparse) else x


def call_twin(twin, /, *args, **kwargs):
    forms = tuple([form_of(x) for x in (*args, *kwargs.values())])
    named = {name: stored(x) for name, x in kwargs.items()}
    return twin(*[stored(x) for x in args], **named, sparse_forms=forms)


def matrix_of(entries, form):
    pattern, format, is_matrix = form
    cls = scipy.sparse.coo_matrix if is_matrix else scipy.sparse.coo_array
    return cls((entries, (pattern.row, pattern.col)), shape=pattern.shape).asformat(format)


def entries_of(matrix, form):
    """What a dense or a sparse matrix has at a pattern's positions."""
    whole = scipy.sparse.csr_array(matrix) if scipy.sparse.issparse(matrix) else np.asarray(matrix)
    return whole[form[0].row, form[0].col]


def twin_of(function):
    def twin(*args, sparse_forms, **kwargs):
        pairs = zip((*args, *kwargs.values()), sparse_forms, strict=True)
        given = [x if form is None else matrix_of(stop_gradient(x), form) for x, form in pairs]
        return function(*given[: len(args)], **dict(zip(kwargs, given[len(args) :], strict=True)))

    return twin


sparse_operands.DEFINITIONS.append(sys.modules[__name__])
