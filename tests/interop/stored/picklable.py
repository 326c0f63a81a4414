"""One of each thing that can be pickled, with a question to ask it and the right answer.

When the format changes, run this file to store them in a new folder. Never write an old one again.
"""

import pickle
import sys
from pathlib import Path

import cloudpickle
import models
import models_with_rules
import numpy as np

import srcdiff
from srcdiff import Stack, astype, d, insert_grad_of, pop, push, stop_gradient, unbroadcast
from srcdiff.interop.scipy import curve_fit_jac, objective, ode_jac

X, V = np.array([1.0, 2.0]), np.array([0.5, -1.0])


def registry():
    rules = srcdiff.Registry()
    rules.adjoint(np.round)(models_with_rules.straight_through)
    return rules


def error():
    try:
        srcdiff.grad(models.waves)(X)
    except srcdiff.SrcdiffError as raised:
        raised.add_note("in shard 3")
        return raised


def describe_error(error):
    return type(error).__name__, error.cause[:24], error.where.function, error.__notes__[-1]


def slope_with(rules):
    return srcdiff.grad(models.quantised, rules=rules)(1.2)


def at(*args):
    return lambda function: function(*args)


def own_registry():
    rules = srcdiff.Registry()

    @rules.adjoint(np.round)
    def doubled(y, a):
        d[a] = 2 * d[y]

    return rules


def own_rule():
    def scaled(x, by):
        return x * by

    @srcdiff.adjoint(scaled)
    def rule(y, x, by):
        d[by] = astype(unbroadcast(7 * x * d[y], by), by)

    return srcdiff.grad(lambda by: np.sum(scaled(X, by)))


def helpers():
    def f(x):
        stack = Stack()
        push(stack, x * stop_gradient(x))
        return pop(stack)

    return srcdiff.grad(f)


def checkpoint():
    block = srcdiff.checkpoint(lambda x: x**3)
    return srcdiff.grad(lambda x: block(block(x)), engine="source")


def inserted():
    @srcdiff.differentiable
    def clipped(x):
        with insert_grad_of(x) as dx:
            dx = min(dx, 5.0)
        return x**3

    return srcdiff.value_and_grad(clipped)


def implicit():
    root = srcdiff.implicit(lambda y, a: y * y - a)(lambda a: a**0.5)
    return srcdiff.grad(lambda a: root(a), engine="source")


def unflatten(engine):
    rebuild = srcdiff.flatten({"a": 1.0, "b": 1.0})[1]
    return srcdiff.grad(lambda v: rebuild(v)["a"] * rebuild(v)["b"], engine=engine)


PLAIN = {
    "grad": (lambda: srcdiff.grad(models.cubic, "x"), at(X), 3 * X**2),
    "decorated": (lambda: models_with_rules.decorated, at(2.0), 32.0),
    "traced": (lambda: srcdiff.grad(srcdiff.trace(models.cubic)), at(X), 3 * X**2),
    "with_registry": (lambda: srcdiff.grad(models.quantised, rules=registry()), at(1.2), 3.0),
    "decorator": (lambda: srcdiff.grad(wrt=0), lambda grad: grad(models.cubic)(X), 3 * X**2),
    "registry": (registry, slope_with, 3.0),
    "d": (lambda: d, lambda found: found is d, True),
    "unimplemented": (
        lambda: srcdiff.UNIMPLEMENTED_TANGENTS,
        lambda found: found is srcdiff.UNIMPLEMENTED_TANGENTS,
        True,
    ),
    "stack": (lambda: Stack([1.0, 2.0]), lambda found: (type(found), pop(found)), (Stack, 2.0)),
    "error": (
        error,
        describe_error,
        ("ArgumentError", "A gradient needs a real ", "waves", "in shard 3"),
    ),
    "report": (lambda: srcdiff.check_grad(models.cubic, X), bool, True),
    "explanation": (
        lambda: srcdiff.explain(srcdiff.grad(models.cubic), X),
        lambda text: text.splitlines()[0],
        "Gradient of cubic with respect to x.",
    ),
    "objective": (
        lambda: objective(models.cubic, hessp=True),
        lambda found: (*found["fun"](X), found["hessp"](X, V)),
        (9.0, 3 * X**2, 6 * X * V),
    ),
    "ode_jac": (lambda: ode_jac(models.decay), at(0.0, X), np.diag(-2 * X)),
    "curve_fit_jac": (lambda: curve_fit_jac(models.line), at(X, 1.0, 0.0), [[1, 1], [2, 1]]),
}
#: These hold functions that only cloudpickle can copy.
COPIED = {
    "own_registry": (own_registry, slope_with, 6.0),
    "own_rule": (own_rule, at(1.0), 21.0),
    "helpers": (helpers, at(3.0), 3.0),
    "checkpoint": (checkpoint, at(1.0), 9.0),
    "inserted": (inserted, at(2.0), (8.0, 5.0)),
    "implicit": (implicit, at(4.0), 0.25),
    "unflatten": (lambda: unflatten("source"), at(X), X[::-1]),
    "unflatten_on_the_tape": (lambda: unflatten("tape"), at(X), X[::-1]),
    "ode_jac": (lambda: ode_jac(lambda t, y: -(y**2), engine="source"), at(0, X), np.diag(-2 * X)),
}
#: By the name of its file.
SAMPLES = {f"{name}.pickle": sample for name, sample in PLAIN.items()}
SAMPLES |= {f"{name}.cloudpickle": sample for name, sample in COPIED.items()}


def dumped(name):
    return (pickle if name.endswith(".pickle") else cloudpickle).dumps(SAMPLES[name][0]())


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()
    for name in SAMPLES:
        (folder / name).write_bytes(dumped(name))
