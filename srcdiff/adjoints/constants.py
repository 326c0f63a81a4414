"""Functions with derivative zero: steps, tests, positions, layouts and text."""

import cmath
import math
import operator

import numpy as np

from srcdiff.rules.registry import constant

STEPS = "floor ceil trunc rint round around fix floor_divide spacing ulp"
TESTS = """
    equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor
    logical_not all any allclose isclose array_equal array_equiv isin in1d signbit isfinite
    isinf isnan isneginf isposinf isnat iscomplex isreal isnormal issubnormal
"""
POSITIONS = """
    argmax argmin nanargmax nanargmin argsort argpartition lexsort searchsorted digitize nonzero
    flatnonzero argwhere count_nonzero indices diag_indices diag_indices_from tril_indices
    tril_indices_from triu_indices triu_indices_from mask_indices ravel_multi_index unravel_index
"""
LAYOUTS = """
    shape ndim size broadcast_shapes result_type common_type promote_types can_cast min_scalar_type
    mintypecode typename isdtype issubdtype iscomplexobj isrealobj isscalar isfortran iterable
    may_share_memory shares_memory einsum_path
"""
TEXT = "array2string array_repr array_str format_float_positional format_float_scientific"
#: These take only integers, dates or shapes.
DISCRETE = """
    bitwise_and bitwise_or bitwise_xor bitwise_count invert left_shift right_shift packbits
    unpackbits gcd lcm comb perm factorial isqrt base_repr binary_repr busday_count busday_offset
    is_busday datetime_as_string datetime_data empty zeros ones eye identity tri bartlett blackman
    hamming hanning
"""

constant(operator.floordiv, round)
for name in " ".join([STEPS, TESTS, POSITIONS, LAYOUTS, TEXT, DISCRETE]).split():
    constant(*(vars(module)[name] for module in (math, cmath, np) if name in vars(module)))
