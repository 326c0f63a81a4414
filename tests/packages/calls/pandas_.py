"""pandas: series and frames as constants and as values that need a derivative."""

import numpy as np
import pandas as pd

from support.wrappers import fixed, near, score

DAYS = pd.date_range("2024-01-01", periods=6)
PRICES = pd.Series([10.0, 10.5, np.nan, 11.2, 10.8, 11.5], DAYS, name="price")
SALES = pd.DataFrame(
    {
        "shop": ["b", "a", "b", "c", "a", "b"],
        "units": [3, 1, 4, 1, 5, 9],
        "price": [2.5, 3.0, 2.0, 4.5, 2.8, 1.9],
    }
)
SIX = fixed(6)


@near(SIX)
def alignment(x):
    return (pd.Series(x, DAYS)[::-1][:5] * PRICES + np.log(PRICES) / x[0]).sum()


@near([0.5, 1.5])
def labels_of_columns(w):
    weights = pd.Series(w, ["price", "units"])
    return score((SALES[["units", "price"]] * weights).sum(axis=1) ** 2)


@near(SIX)
def selection(x):
    s = pd.Series(x, list("abcdef"))
    return s["b"] * s.iloc[-1] + s.loc["c":"e"].prod() + s[s > 0.3].mean()


@near(0.8, 1.2)
def assigned(a, b):
    frame = SALES.assign(demand=lambda f: a * f.price**-b)
    return ((frame.demand - frame["units"]) ** 2).mean()


@near(0.8, 1.2)
def stored_column(a, b):
    frame = SALES.copy()
    frame["demand"] = a * frame.price**-b
    frame.loc[frame.shop == "a", "demand"] *= b
    return (frame["demand"] * frame["units"]).sum()


@near(SIX)
def differences(x):
    s = pd.Series(x, DAYS)
    return (s.diff() * s.shift(2)).sum() + s.pct_change().std()


@near(SIX)
def running(x):
    s = PRICES * x
    return s.cumsum().sum() + (s / 10).cumprod().iloc[-1] + (s / s.cummax()).mean()


@near(SIX)
def windows(x):
    s = pd.Series(x, DAYS) ** 2
    return (s.rolling(3).sum() * s.rolling("2D").mean() + s.expanding(2).std()).sum()


@near(SIX)
def smoothing(x):
    s = PRICES * x
    return score(s.ewm(span=3).mean()) + score(s.ewm(alpha=0.4, adjust=False).mean())


@near(SIX)
def groups(x):
    by_shop = SALES.assign(y=x * SALES.price).groupby("shop")["y"]
    return score(by_shop.sum() * by_shop.max()) + by_shop.var().sum() + score(by_shop.cumsum())


@near(SIX)
def shares_of_groups(x):
    odds = np.exp(SALES.price * x)
    return score(odds / odds.groupby(SALES.shop).transform("sum"))


@near(SIX)
def several_reductions(x):
    by_shop = SALES.assign(y=x * x).groupby("shop")
    named = by_shop.agg(total=("y", "sum"), top=("price", "max"))
    return (named.total * named.top).sum() + score(by_shop["y"].agg(["mean", "min"]))


@near(SIX)
def function_of_groups(x):
    by_shop = (SALES.price * x).groupby(SALES.shop)
    return score(by_shop.apply(lambda s: (s**2).sum())) + score(
        by_shop.transform(lambda s: s / s.sum())
    )


@near(SIX)
def resampled(x):
    return score((PRICES * x).resample("2D").mean() ** 2)


@near([0.1, 0.2, 0.3])
def looked_up(effects):
    by_name = pd.Series(effects, ["a", "b", "c"])
    return (SALES.shop.map(by_name) ** 2 * SALES.units).sum()


@near([0.1, 0.2, 0.3])
def merged(effects):
    table = pd.DataFrame({"shop": ["a", "b", "c"], "effect": effects})
    both = SALES.merge(table, on="shop")
    return (both.effect**2 * both.price).sum()


@near(SIX)
def gaps(x):
    s = PRICES * x
    return score(s.ffill()) + score(s.fillna(x[0]).clip(upper=5.0)) + score(s.interpolate())


@near(fixed(6, 2))
def moments(x):
    frame = pd.DataFrame(x, DAYS, ["u", "v"])
    return score(frame.cov()) + frame.u.corr(frame.v) + frame.u.quantile(0.3)


@near(0.8)
def rows(a):
    frame = SALES.assign(y=a * SALES.price)
    total = sum(row.y**2 * row.units for _, row in frame[["y", "units"]].iterrows())
    return total + score(frame[["y", "price"]].apply(lambda row: row.y * row.price, axis=1))


@near(0.8)
def function_of_constants(a):
    return score(SALES.price.apply(lambda p: np.exp(-a * p)))


@near([0.1, 0.2, 0.3])
def labels_in_another_order(x):
    first = pd.Series(x, ["a", "b", "c"])
    second = pd.Series(pd.Series(x * x, ["c", "a", "b"]), ["b", "c", "a"])
    return first.dot(second) + pd.DataFrame(first).loc["b", 0]
