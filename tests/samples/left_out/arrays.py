"""Ways of making arrays that have no rule."""

import numpy as np

REASONS = {
    **dict.fromkeys((np.asmatrix, np.bmat), "It gives an `np.matrix`, whose operators differ."),
    **dict.fromkeys((np.frombuffer, np.from_dlpack), "It reads raw memory."),
    np.frompyfunc: "It gives arrays of objects. `np.vectorize` has a rule.",
    np.nested_iters: "It walks through memory. Loops over `np.ndindex` are differentiated.",
}
