"""Methods that turn an array into Python's numbers."""

import numpy as np

from srcdiff.ir.nodes import Method
from srcdiff.rules.registry import composite


@composite(Method("item"))
def item(a, *index):
    if len(index) == 1 and isinstance(index[0], tuple):
        index = index[0]
    if len(index) == 0 and np.size(a) != 1:
        raise ValueError("can only convert an array of size 1 to a Python scalar")
    if len(index) > 1:
        a = a[index]
    elif np.ndim(a) > 0:
        a = np.ravel(a)[index[0] if index else 0]
    return complex(a) if np.iscomplexobj(a) else float(a)
