"""Which of a library's Python functions may be followed, where it has no rule.

The tape runs such a function as it would the user's. A solver is never followed: the derivative of
its iterations is not that of its answer.
"""

from __future__ import annotations

import ast
import inspect
import textwrap
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from srcdiff.rules.coverage import is_covered
from srcdiff.runtime.origins import origin_of

FOLLOWED = ("scipy.", "numpy.polynomial", "numpy.ma")
#: Modules whose answers are the limits of iterations, or of ever finer steps.
ITERATIVE = (
    *("scipy.optimize.", "scipy.integrate._ivp.", "scipy.integrate._bvp", "scipy.integrate._ode"),
    *("scipy.integrate._quad_vec", "scipy.integrate._quadpack", "scipy.integrate._cubature"),
    *("scipy.integrate._tanhsinh", "scipy.differentiate.", "scipy.odr.", "scipy.sparse."),
    *("scipy._lib._elementwise_iterative_method", "scipy.linalg.interpolative"),
)
#: The test problems that live among the optimisers.
FORMULAS = ("rosen", "rosen_der", "rosen_hess", "rosen_hess_prod")
#: A function iterates until it converges if it takes one of these, and may leave a loop early.
STOPPING_RULES = frozenset({"tol", "xtol", "ftol", "rtol", "maxiter", "max_iter", "maxiters"})


def python_of(callee: Any) -> FunctionType | None:
    """The Python function that a call of a function, method, class or object begins with."""
    if isinstance(callee, type):
        found = (callee.__init__, callee.__new__)  # type: ignore[misc]
    else:
        found = (getattr(callee, "__func__", callee), type(callee).__call__)
    return next((each for each in found if type(each) is FunctionType), None)


def may_follow(callee: Any) -> bool:
    function = python_of(callee)
    if function is None or not module_name(function).startswith(FOLLOWED) or is_covered(callee):
        return False
    inner = inspect.unwrap(function, stop=wraps_other_than_python)
    is_iterative = module_name(inner).startswith(ITERATIVE) and inner.__name__ not in FORMULAS
    return not (is_iterative or converges(inner.__code__))


def wraps_other_than_python(function: Any) -> bool:
    return type(function.__wrapped__) is not FunctionType


def is_worth_taping(callee: Any) -> bool:
    """Whether the tape may get through a call that has no rule, and that is not compiled.

    Python code of the standard library or of the user's takes watched values as it would others.
    """
    function = python_of(callee) or python_of(getattr(callee, "__wrapped__", None))
    if function is None:
        return isinstance(callee, type) and origin_of(callee.__module__) == "user"
    package = module_name(function).partition(".")[0]
    return origin_of(package) == "user" or package in HOLDERS or may_follow(callee)


#: Standard modules that keep, pass on or look at what they are given, and never take it apart.
HOLDERS = ("collections", "contextlib", "copy", "dataclasses", "functools", "inspect", "typing")


def module_name(function: FunctionType) -> str:
    return str(function.__globals__.get("__name__"))


@lru_cache(maxsize=4096)
def converges(code: CodeType) -> bool:
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    if STOPPING_RULES.isdisjoint(parameters):
        return False
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
    except (OSError, SyntaxError):
        return True
    loops = [node for node in ast.walk(tree) if isinstance(node, (ast.For, ast.While))]
    inside = (node for loop in loops for node in ast.walk(loop))
    return any(isinstance(node, (ast.While, ast.Break, ast.Return)) for node in inside)
