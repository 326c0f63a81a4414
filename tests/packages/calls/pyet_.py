"""pyet: evapotranspiration, on pandas series."""

import pandas as pd
import pyet

from support.wrappers import near, score

DAYS = pd.date_range("2020-06-01", periods=4)
MEAN = pd.Series([18.0, 20.0, 22.0, 17.0], DAYS)
SUN = pd.Series([20.0, 22.0, 25.0, 15.0], DAYS)


@near(0.65)
def makkink(k):
    return pyet.makkink(MEAN, SUN, elevation=100.0, k=k).sum()


@near([18.0, 20.0, 22.0, 17.0])
def vapour_slope(celsius):
    return score(pyet.calc_vpc(celsius))
