"""Products with sparse matrices."""

from srcdiff.rules.registry import linear
from srcdiff.runtime.numerics.sparse import sparse_product

linear(sparse_product, "x", "entries", separately=True)
