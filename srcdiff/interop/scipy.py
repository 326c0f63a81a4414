"""Derivatives in the forms that SciPy's solvers take. Keywords such as `jit` pass through."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

import numpy as np

from srcdiff.api import Function, Keywords, hvp, jacobian, value_and_grad
from srcdiff.interop import needing

with needing("scipy"):
    import scipy  # noqa: F401

__all__ = ["curve_fit_jac", "objective", "ode_jac"]


def objective(f: Function, hessp: bool = False, **keywords: Unpack[Keywords]) -> dict[str, Any]:
    """The keywords that make `scipy.optimize.minimize` minimise `f` with exact derivatives.

    `hessp=True` adds Hessian products, for methods such as trust-ncg.

    >>> from scipy.optimize import minimize
    >>> minimize(**objective(lambda x: np.sum((x - 3) ** 2)), x0=[0.0]).x.round(6)
    array([3.])
    """
    found = {"fun": value_and_grad(f, **keywords), "jac": True}
    return found | {"hessp": hvp(f, **keywords)} if hessp else found


def curve_fit_jac(model: Function, **keywords: Unpack[Keywords]) -> Callable[..., Any]:
    """The `jac` of `scipy.optimize.curve_fit`, for `model(x, *parameters)`.

    >>> curve_fit_jac(lambda x, slope, offset: slope * x + offset)(np.array([2.0, 3.0]), 1.0, 0.0)
    array([[2., 1.],
           [3., 1.]])
    """
    return partial(parameter_columns, model, keywords, {1: jacobian(model, (1,), **keywords)})


def parameter_columns(
    model: Function, keywords: Keywords, by_count: dict[int, Function], x: Any, *parameters: Any
) -> Any:
    count = len(parameters)
    if count not in by_count:
        by_count[count] = jacobian(model, tuple(range(1, count + 1)), **keywords)
    return np.stack(by_count[count](x, *parameters), axis=-1)


def ode_jac(rhs: Function, **keywords: Unpack[Keywords]) -> Callable[..., Any]:
    """The `jac` of `scipy.integrate.solve_ivp`, for `rhs(t, y, *args)`.

    >>> ode_jac(lambda t, y: (y[1], -4 * y[0]))(0.0, np.array([1.0, 0.0]))
    array([[ 0.,  1.],
           [-4.,  0.]])
    """
    return partial(state_matrix, jacobian(rhs, 1, **keywords))


def state_matrix(of_state: Function, t: Any, y: Any, *args: Any) -> Any:
    rows = of_state(t, y, *args)
    if isinstance(rows, (tuple, list)):
        # SciPy takes any sequence of rates, and an integer among them is a constant.
        rows = [np.zeros(len(y)) if row is None else row for row in rows]
    return np.reshape(rows, (len(y), len(y)))
