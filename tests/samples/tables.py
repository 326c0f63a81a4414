"""pandas' functions. `tests/packages` has the methods of its tables."""

import numpy as np
import pandas as pd

from support.samples import normal, sample

SHOPS = pd.DataFrame({"shop": [2, 0, 2], "units": [3.0, 1.0, 4.0]})


def enrol(function, call):
    sample(function, normal(3), call=call, single=False)


def sales(x):
    sold = pd.merge(SHOPS, pd.DataFrame({"shop": np.arange(3), "price": x}))
    return (sold.units * sold.price).to_numpy()


enrol(pd.Series, lambda x: (pd.Series(x) * pd.Series(x, [2, 0, 1])).to_numpy())
enrol(pd.DataFrame, lambda x: pd.DataFrame({"a": x, "b": x * x}).to_numpy())
enrol(pd.concat, lambda x: pd.concat([pd.Series(x), pd.Series(x * x)]).to_numpy())
enrol(pd.merge, sales)
enrol(pd.isna, lambda x: np.where(pd.isna(x), 0.0, x * x))
enrol(pd.notna, lambda x: np.where(pd.notna(x), x * x, 0.0))
