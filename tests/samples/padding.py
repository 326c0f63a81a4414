"""`np.pad` in each mode. A margin wider than the array goes round it more than once."""

import numpy as np

from support.samples import normal, sample

MATRIX, WIDE = normal((2, 3)), ((1, 4), (7, 0))

sample(np.pad, MATRIX, complex=True, keywords={"pad_width": 1})
sample(
    np.pad,
    normal((2, 3), None),
    wrt=(0, 1),
    call=lambda a, c: (
        np.pad(a, (1, 2), constant_values=c),
        np.pad(a, 1, constant_values=((c, 1), (2, c * c))),
        np.pad(a, [[2], [1]], "linear_ramp", end_values=(c, 0.5)),
    ),
)
for mode in ("edge", "wrap", "reflect", "symmetric"):
    sample(np.pad, MATRIX, keywords={"pad_width": WIDE, "mode": mode})
for mode in ("reflect", "symmetric"):
    sample(np.pad, MATRIX, keywords={"pad_width": WIDE, "mode": mode, "reflect_type": "odd"})
for mode in ("maximum", "minimum"):
    sample(np.pad, MATRIX, keywords={"pad_width": (1, 2), "mode": mode})
for mode in ("mean", "median"):
    sample(np.pad, normal(5), keywords={"pad_width": 2, "mode": mode, "stat_length": (2, 3)})
