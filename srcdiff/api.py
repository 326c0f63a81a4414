"""The transforms."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from srcdiff.driver.derivative import Derivative
from srcdiff.driver.options import Options, Product, Wrt, check_wrt, positional_names, signature_of
from srcdiff.driver.pipeline import DESCRIPTIONS, name_of
from srcdiff.errors import ArgumentError
from srcdiff.rules.registry import Mode

ENGINES = ("auto", "source")


def derive(product: Product, function: Any, wrt: Wrt, **keywords: Any) -> Any:
    if function is None:
        return partial(derive, product, wrt=wrt, **keywords)
    if not callable(function):
        raise ArgumentError(f"Only a function can be differentiated, not {function!r:.60}.")
    options = Options(product, tuple(wrt) if isinstance(wrt, list) else wrt, **keywords)
    if options.engine not in ENGINES:
        raise ArgumentError(f"`engine` is one of {ENGINES}, not {options.engine!r}.")
    signature = signature_of(function)
    check_wrt(function, signature, options.entries)
    names = positional_names(signature)
    labels = [
        names[e] if isinstance(e, int) and e < len(names) else str(e) for e in options.entries
    ]
    made = Derivative.of(function, options)
    made.__name__ = f"{product.value}_{name_of(function)}"
    made.__doc__ = DESCRIPTIONS[product].format(name=name_of(function), wrt=", ".join(labels))
    if signature:
        made.__signature__ = with_tangents(
            signature, labels if product.mode is Mode.FORWARD else []
        )
    return made


def with_tangents(signature: inspect.Signature, labels: list[str]) -> inspect.Signature:
    parameters = list(signature.parameters.values())
    if labels and not any(p.kind is p.VAR_POSITIONAL for p in parameters):
        leading = [
            p.replace(default=p.empty) for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD
        ]
        rest = parameters[len(leading) :]
        for label in labels:
            name = f"d{label}"
            while name in {p.name for p in (*leading, *rest)}:
                name += "_"
            leading.append(inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD))
        parameters = leading + rest
    return inspect.Signature(parameters)


def grad(f: Callable[..., Any] | None = None, wrt: Wrt = 0, **options: Any) -> Any:
    return derive(Product.GRADIENT, f, wrt, **options)


def value_and_grad(f: Callable[..., Any] | None = None, wrt: Wrt = 0, **options: Any) -> Any:
    return derive(Product.VALUE_AND_GRADIENT, f, wrt, **options)


def vjp(f: Callable[..., Any] | None = None, wrt: Wrt = 0, **options: Any) -> Any:
    return derive(Product.VJP, f, wrt, **options)


def tangent(f: Callable[..., Any] | None = None, wrt: Wrt = 0, **options: Any) -> Any:
    return derive(Product.TANGENT, f, wrt, **options)


def value_and_tangent(f: Callable[..., Any] | None = None, wrt: Wrt = 0, **options: Any) -> Any:
    return derive(Product.VALUE_AND_TANGENT, f, wrt, **options)


def source(derivative: Any, /, *args: Any, **kwargs: Any) -> str:
    return derivative.bind(*args, **kwargs).version.text
