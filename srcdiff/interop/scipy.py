"""Derivatives in the forms that SciPy's solvers take. Keywords such as `jit` pass through.

SciPy turns whatever a callback returns into an array, and broadcasts it. Each adapter therefore
differentiates a small function that calls the user's and then does the same.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from typing import Any, Unpack

import numpy as np

from srcdiff.api import Function, Keywords, hvp, jacobian, value_and_grad
from srcdiff.driver import pickling
from srcdiff.errors import ArgumentError
from srcdiff.interop import needing
from srcdiff.signatures import signature_of

with needing("scipy"):
    import scipy

__all__ = ["curve_fit_jac", "objective", "ode_jac"]


class Callback(partial[Any]):
    """What an adapter gives to SciPy. A pickle of it holds only the call of the adapter."""

    recipe: pickling.Recipe
    #: Its key, if the adapter returns a dict.
    entry: str | None

    def made_by(self, *recipe: Any, entry: str | None = None) -> Callback:
        self.recipe, self.entry = recipe, entry
        return self

    def __reduce__(self) -> Any:
        return pickling.describe_for_pickle(self)


def objective(f: Function, hessp: bool = False, **keywords: Unpack[Keywords]) -> dict[str, Any]:
    """The keywords that make `scipy.optimize.minimize` minimise `f` with exact derivatives.

    `hessp=True` adds Hessian products, for methods such as trust-ncg.

    >>> from scipy.optimize import minimize
    >>> minimize(**objective(lambda x: np.sum((x - 3) ** 2)), x0=[0.0]).x.round(6)
    array([3.])
    """

    @standing_for(f)
    def scalar(*args: Any, **kwargs: Any) -> Any:
        value = f(*args, **kwargs)
        # What is not one number goes on as it is, to be refused in the usual words.
        if isinstance(value, (list, tuple)) and len(value) != 1:
            return value
        if np.ndim(value) == 0 or np.size(value) != 1:
            return value
        return np.sum(np.asarray(value))

    found = {"fun": Callback(value_and_grad(scalar, **keywords))}
    if hessp:
        found["hessp"] = Callback(hessian_product, hvp(scalar, **keywords))
    for key, callback in found.items():
        callback.made_by(objective, f, {"hessp": hessp, **keywords}, entry=key)
    return found | {"jac": True}


def hessian_product(product: Function, x: Any, vector: Any, *args: Any) -> Any:
    """A `LinearOperator` may give its vector as a column, or as integers."""
    return product(x, np.reshape(np.asarray(vector, float), np.shape(x)), *args)


def curve_fit_jac(
    model: Function, *, sparse: Any = False, **keywords: Unpack[Keywords]
) -> Callable[..., Any]:
    """The `jac` of `scipy.optimize.curve_fit`, for `model(x, *parameters)`.

    >>> curve_fit_jac(lambda x, slope, offset: slope * x + offset)(np.array([2.0, 3.0]), 1.0, 0.0)
    array([[2., 1.],
           [3., 1.]])
    """

    @standing_for(model)
    def predictions(*args: Any) -> Any:
        return np.ravel(np.asarray(model(*args))) * 1.0

    @cache
    def columns(count: int) -> Any:
        return jacobian(predictions, tuple(range(1, count + 1)), sparse=sparse, **keywords)

    def matrix(x: Any, *parameters: Any) -> Any:
        parts = columns(len(parameters))(x, *parameters)
        is_sparse = scipy.sparse.issparse(parts[0])
        found = scipy.sparse.hstack(parts, "csr") if is_sparse else np.stack(parts, axis=-1)
        # One prediction serves for every point. Points lie along the last axis of `x`.
        return found[[0] * np.shape(x)[-1]] if found.shape[0] == 1 and np.ndim(x) else found

    # Bad keywords are refused now, and not in the middle of a fit.
    columns(1)
    return Callback(matrix).made_by(curve_fit_jac, model, {"sparse": sparse, **keywords})


def ode_jac(
    rhs: Function,
    vectorized: bool | None = None,
    *,
    sparse: Any = False,
    **keywords: Unpack[Keywords],
) -> Callable[..., Any]:
    """The `jac` of `scipy.integrate.solve_ivp`, for `rhs(t, y, *args)`.

    `vectorized` is as in `solve_ivp`, which does not pass it on. If it is left out, `rhs` gets a
    column only if it fails on a vector.

    >>> ode_jac(lambda t, y: (y[1], -4 * y[0] - y[1]))(0.0, np.array([1.0, 0.0]))
    array([[ 0.,  1.],
           [-4., -1.]])
    """

    def rates(step: Any, t: Any, y: Any, *args: Any) -> Any:
        # A real step gives the complex derivative too, as in SciPy's own finite differences.
        found = rhs(t, y + np.reshape(step, y.shape), *args)
        return np.ravel(np.asarray(found)) + np.zeros_like(step)

    of_step = jacobian(standing_for(rhs, has_signature=False)(rates), sparse=sparse, **keywords)
    #: By the number of equations, since every shape fits a single one.
    takes_columns: dict[int, bool] = {}

    def matrix(t: Any, y: Any, *args: Any) -> Any:
        y = np.ravel(np.asarray(y) * 1.0)
        if len(y) not in takes_columns:
            is_given = vectorized is not None
            takes_columns[len(y)] = bool(vectorized if is_given else needs_columns(rhs, t, y, args))
        state = y[:, None] if takes_columns[len(y)] else y
        return of_step(np.zeros_like(y.real), t, state, *args)

    options = {"vectorized": vectorized, "sparse": sparse, **keywords}
    return Callback(matrix).made_by(ode_jac, rhs, options)


def needs_columns(rhs: Function, t: Any, y: Any, args: tuple[Any, ...]) -> bool:
    """Whether `rhs` gives one rate for each equation only when `y` is a column."""

    def fits(state: Any) -> bool:
        with suppress(Exception):
            return np.size(rhs(t, state.copy(), *args)) in (1, len(y))
        return False

    # If neither fits, the derivative meets the same error as the solver does.
    return not fits(y) and fits(y[:, None])


def standing_for(function: Function, has_signature: bool = True) -> Callable[[Any], Any]:
    """A decorator, so that generated code and errors name the user's function."""
    if not callable(function):
        raise ArgumentError(f"Only a function can be differentiated, not {function!r:.60}.")

    def decorate(wrapper: Any) -> Any:
        own = signature_of(wrapper)
        wraps(function, updated=())(wrapper)
        if not has_signature:
            wrapper.__signature__ = own
        return wrapper

    return decorate


# Pickles of format 1 name the next two functions, and give them these parameters.


def parameter_columns(model: Function, keywords: Keywords, _: Any, x: Any, *parameters: Any) -> Any:
    return curve_fit_jac(model, **keywords)(x, *parameters)


def state_matrix(of_state: Any, t: Any, y: Any, *args: Any) -> Any:
    _, rhs, options = of_state.recipe
    keywords = {key: value for key, value in options.items() if key not in ("wrt", "mode")}
    return ode_jac(rhs, **keywords)(t, y, *args)
