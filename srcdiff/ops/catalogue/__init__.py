"""The records of NumPy's functions and Python's, and of the helpers that generated code calls.

Those of SciPy are declared beside their rules, which load only once SciPy is in use.
"""

from srcdiff.ops.catalogue import arithmetic as arithmetic, arrays as arrays, objects as objects
