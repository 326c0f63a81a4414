"""The transforms."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral
from types import MethodType
from typing import Any, TypedDict, Unpack

import numpy as np

from srcdiff.callables import calling_line, name_of
from srcdiff.driver import derivative, selecting
from srcdiff.driver.callbacks import on_the_spot
from srcdiff.driver.callbacks.compiled import with_callbacks
from srcdiff.driver.derivative import Derivative, Transformed
from srcdiff.driver.pipeline import DESCRIPTIONS
from srcdiff.errors import ArgumentError, UnsupportedError
from srcdiff.matrices.dense import Jacobian
from srcdiff.matrices.mapped import Mapped
from srcdiff.ops import declare
from srcdiff.options import STANDALONE, Options, Product, Wrt, check_wrt
from srcdiff.rules.registry import Mode, Registry, check_registry
from srcdiff.runtime import jacobians, mapping, trees
from srcdiff.signatures import positional_names, signature_of
from srcdiff.tape.hooks import interception

__origin__ = "machinery"

ENGINES = ("auto", "source", "tape")
JACOBIAN_MODES = ("auto", "forward", "reverse")
MATRICES = {
    "jacobian": "Jacobian of {name} with respect to {wrt}.",
    "value_and_jacobian": "Value of {name}, and its Jacobian with respect to {wrt}.",
    "hessian": "Hessian of {name} with respect to {wrt}.",
}
Function = Callable[..., Any]


class Keywords(TypedDict, total=False):
    """What every transform takes."""

    engine: str
    jit: bool
    threads: int | None
    only: Callable[[str, Any], Any] | None
    optimize: bool
    rules: Registry | None
    verbose: bool
    check_finite: bool


def grad(
    f: Function | None = None, wrt: Wrt = 0, *, has_aux: bool = False, **keywords: Unpack[Keywords]
) -> Any:
    """The gradient of `f`, whose result is a real scalar. It also serves as a decorator.

    `wrt` is a position, a parameter's name, or a tuple of these. With `has_aux`, `f` returns
    `(value, aux)` and the derivative returns `(gradient, aux)`.

    >>> def area(width, height):
    ...     return width * height
    >>> grad(area, wrt=("width", "height"))(2.0, 3.0)
    (3.0, 2.0)
    """
    return derive(grad, Product.GRADIENT, f, wrt, keywords, has_aux=has_aux)


def value_and_grad(
    f: Function | None = None, wrt: Wrt = 0, *, has_aux: bool = False, **keywords: Unpack[Keywords]
) -> Any:
    """Like `grad`, but the derivative returns what `f` does, and then the gradient.

    >>> value_and_grad(lambda x: x**3)(2.0)
    (8.0, 12.0)
    """
    return derive(value_and_grad, Product.VALUE_AND_GRADIENT, f, wrt, keywords, has_aux=has_aux)


def vjp(f: Function | None = None, wrt: Wrt = 0, **keywords: Unpack[Keywords]) -> Any:
    """The value of `f` and its pullback, which takes a seed and may be called many times.

    >>> value, pullback = vjp(lambda x: (x * x, 3 * x))(2.0)
    >>> pullback((1.0, 0.0)), pullback((0.0, 1.0))
    (4.0, 3.0)
    """
    return derive(vjp, Product.VJP, f, wrt, keywords)


def tangent(f: Function | None = None, wrt: Wrt = 0, **keywords: Unpack[Keywords]) -> Any:
    """Forward mode. The derivative takes one more positional argument for each entry of `wrt`.

    >>> tangent(lambda x: x**3)(2.0, 0.5)
    6.0
    """
    return derive(tangent, Product.TANGENT, f, wrt, keywords)


def value_and_tangent(f: Function | None = None, wrt: Wrt = 0, **keywords: Unpack[Keywords]) -> Any:
    """Like `tangent`, but the derivative returns the value too.

    >>> value_and_tangent(lambda x: x**3)(2.0, 0.5)
    (8.0, 6.0)
    """
    return derive(value_and_tangent, Product.VALUE_AND_TANGENT, f, wrt, keywords)


def jacobian(
    f: Function | None = None,
    wrt: Wrt = 0,
    mode: str = "auto",
    *,
    sparse: Any = False,
    **keywords: Unpack[Keywords],
) -> Any:
    """The Jacobian of `f`, of shape `result.shape + x.shape`. A list of numbers counts as an array.

    With `sparse=True` it is a `scipy.sparse.csr_array` of shape `(result.size, x.size)`, whose
    pattern is found from the program. `sparse` may also be a pattern.

    >>> jacobian(lambda p: [p[0] * p[1], p[1]])([2.0, 3.0])
    array([[3., 2.],
           [0., 1.]])
    """
    return matrix_of(jacobian, f, {"wrt": wrt, "mode": mode, "sparse": sparse, **keywords})


def value_and_jacobian(
    f: Function | None = None,
    wrt: Wrt = 0,
    mode: str = "auto",
    *,
    sparse: Any = False,
    **keywords: Unpack[Keywords],
) -> Any:
    """Like `jacobian`, but the derivative returns the value too.

    >>> value_and_jacobian(lambda x: x * x)(np.array([3.0]))
    (array([9.]), array([[6.]]))
    """
    settings = {"wrt": wrt, "mode": mode, "sparse": sparse, **keywords}
    return matrix_of(value_and_jacobian, f, settings)


def hessian(
    f: Function | None = None, wrt: Wrt = 0, *, sparse: Any = False, **keywords: Unpack[Keywords]
) -> Any:
    """The Hessian of `f`, of shape `x.shape + x.shape`. `sparse` is as in `jacobian`.

    >>> hessian(lambda p: p[0] ** 2 * p[1])([2.0, 3.0])
    array([[6., 4.],
           [4., 0.]])
    """
    return matrix_of(hessian, f, {"wrt": wrt, "sparse": sparse, **keywords})


def vmap(
    f: Function | None = None, in_axes: Any = 0, out_axes: Any = 0, **keywords: Unpack[Keywords]
) -> Any:
    """What a loop of calls of `f` gives, stacked. `f` may be a derivative.

    `in_axes` is the axis to loop over, None for an argument that all calls share, or a tuple with
    one of these for each argument. `out_axes` is where that axis goes in the results.

    >>> vmap(grad(lambda x, n: x**n), in_axes=(0, None))(np.array([1.0, 2.0]), 3)
    array([ 3., 12.])
    """
    check_keywords(vmap, keywords, ["in_axes", "out_axes"])
    settings = {"in_axes": in_axes, "out_axes": out_axes, **keywords}
    if f is None:
        return partial(vmap, **settings)
    if not callable(f):
        raise ArgumentError(f"Only a function can be mapped, not {f!r:.60}.")
    options = checked_options(Product.VALUE_AND_TANGENT, {"staged": True, **keywords})
    in_axes = tuple(in_axes) if isinstance(in_axes, list) else in_axes
    in_axes, out_axes = checked_axes("in_axes", in_axes), checked_axes("out_axes", out_axes)
    made = Mapped(mapping.mapped, with_keywords(f, keywords), in_axes, out_axes)
    made.options, made.recipe = options, (vmap, f, settings)
    return described(made, "vmap", "The results of {name} for a batch of arguments.", f, ())


def hvp(f: Function | None = None, wrt: Wrt = 0, **keywords: Unpack[Keywords]) -> Any:
    """The Hessian of `f` times a vector. Each vector follows its own argument.

    >>> hvp(lambda x, scale: scale * x**3)(2.0, 0.5, 10.0)
    60.0
    """
    if f is None:
        return partial(hvp, wrt=wrt, **keywords)
    if selecting.is_asked(keywords):
        return selecting.selected(hvp, f, {"wrt": wrt, **keywords})
    entries, names = entries_of(wrt), positional_names(signature_of(f))
    pushed = tangent(grad(f, wrt, **keywords), wrt, **keywords)
    if unknown := [entry for entry in entries if isinstance(entry, str) and entry not in names]:
        raise ArgumentError(f"A vector follows its argument, but `{unknown[0]}` has no position.")
    places = [names.index(entry) if isinstance(entry, str) else entry for entry in entries]
    vectors = tuple(place + 1 + sorted(places).index(place) for place in places)
    made = Transformed(jacobians.with_vectors_last, pushed, vectors)
    made.recipe = hvp, f, {"wrt": wrt, **keywords}
    doc = "Hessian of {name} with respect to {wrt}, times a vector."
    return described(made, "hvp", doc, f, entries, vectors)


def trace(f: Function) -> Any:
    """`f`, always differentiated by the tape, with no warning. It also serves as a decorator.

    >>> @trace
    ... def powers(x):
    ...     return sum(x**k for k in range(4))
    >>> grad(lambda x: 2 * powers(x))(1.0)
    12.0
    """
    if not callable(f):
        raise ArgumentError(f"Only a function can be traced, not {f!r:.60}.")
    made = Transformed(interception.call_traced, f)
    made.recipe = trace, f, {}
    made.__name__ = made.__qualname__ = name_of(f)
    made.__doc__ = getattr(f, "__doc__", None)
    if signature := signature_of(f):
        made.__signature__ = signature
    return made


def source(df: Any, /, *args: Any, **kwargs: Any) -> str:
    """The text that `df` runs for such arguments, whose tangents may be left out.

    With no arguments it is the general version, for floats and float arrays of any shape.

    >>> def square(x):
    ...     return x * x
    >>> print(source(grad(square), 3.0).splitlines()[0])
    def grad_square(x):
    """
    versions = derivative.example_versions(df, args, kwargs)
    return "\n\n".join(with_callbacks(each.function, each.text) for each in versions)


declare(
    trace,
    grad,
    value_and_grad,
    vjp,
    tangent,
    value_and_tangent,
    jacobian,
    value_and_jacobian,
    hessian,
    hvp,
    handles="moves",
)
declare(vmap, definition=mapping.vmap)
on_the_spot.register(grad, Product.GRADIENT)
on_the_spot.register(value_and_grad, Product.VALUE_AND_GRADIENT)
on_the_spot.register(tangent, Product.TANGENT)
on_the_spot.register(value_and_tangent, Product.VALUE_AND_TANGENT)


def entries_of(wrt: Wrt | list[int | str]) -> tuple[int | str, ...]:
    return tuple(wrt) if isinstance(wrt, (tuple, list)) else (wrt,)


def check_keywords(transform: Function, keywords: Mapping[str, Any], own: list[str]) -> None:
    if unknown := keywords.keys() - Keywords.__optional_keys__:
        known = ", ".join([*own, *sorted(Keywords.__optional_keys__)])
        cause = f"`{transform.__name__}` has no keyword `{min(unknown)}`."
        raise ArgumentError(cause, f"Its keywords are {known}.")


def checked_options(product: Product, settings: dict[str, Any]) -> Options:
    only = settings.get("only")
    own = {name: x for name, x in settings.items() if name != "only"}
    options = Options(
        product, **own, constants=only if isinstance(only, frozenset) else frozenset()
    )
    if options.engine not in (*ENGINES, STANDALONE):
        raise ArgumentError(f"`engine` is one of {ENGINES}, not {options.engine!r}.")
    if options.engine == "tape" and options.jit:
        raise ArgumentError('The tape runs as Python, so engine="tape" cannot go with jit=True.')
    check_registry(options.rules)
    count = 1 if options.threads is None else options.threads
    if type(count) is bool or not isinstance(count, (int, np.integer)) or count < 1:
        raise ArgumentError(f"`threads` is None or a positive integer, not {count!r:.60}.")
    return options


def checked_axes(name: str, axes: Any) -> Any:
    def checked(axis: Any) -> int | None:
        if axis is None or (isinstance(axis, Integral) and not isinstance(axis, bool)):
            return None if axis is None else int(axis)
        cause = f"`{name}` holds {axis!r:.60}."
        raise ArgumentError(
            cause, "Give an integer, None, or a tuple of these.", calling_line(vmap)
        )

    return trees.map_leaves(checked, axes)


def with_keywords(f: Function, keywords: Keywords) -> Function:
    """A derivative, made again with more keywords."""
    if isinstance(f, MethodType):
        return MethodType(with_keywords(f.__func__, keywords), f.__self__)
    if not (keywords and isinstance(f, Transformed)) or f.recipe[0] is trace:
        return f
    transform, function, settings = f.recipe
    remade: Function = transform(function, **settings | keywords)
    return remade


def matrix_of(transform: Function, f: Function | None, settings: dict[str, Any]) -> Any:
    """What `jacobian`, `value_and_jacobian` or `hessian` returns."""
    keywords = dict(settings)
    wrt, sparse = keywords.pop("wrt"), keywords.pop("sparse")
    mode = "forward" if transform is hessian else keywords.pop("mode")
    check_keywords(transform, keywords, [name for name in settings if name not in keywords])
    if f is None:
        return partial(transform, **settings)
    if selecting.is_asked(keywords):
        return selecting.selected(transform, f, settings)
    if mode not in JACOBIAN_MODES:
        raise ArgumentError(f"`mode` is one of {JACOBIAN_MODES}, not {mode!r}.")
    entries, inner = entries_of(wrt), grad(f, wrt, **keywords) if transform is hessian else f
    push, pull = value_and_tangent(inner, entries, **keywords), vjp(inner, entries, **keywords)
    shared = derivative.BothModes(push, pull, mode), isinstance(wrt, (tuple, list))
    call = *shared, transform is value_and_jacobian
    if sparse is None or (isinstance(sparse, (bool, np.bool_)) and not sparse):
        made = Jacobian(jacobians.jacobian, *call, jacobians.blocks)
    else:
        made = sparse_matrix_of(call, sparse, transform is hessian, f)
    made.recipe = transform, f, settings
    doc = MATRICES[transform.__name__]
    return described(made, transform.__name__, doc, f, entries)


def sparse_matrix_of(call: tuple[Any, ...], sparse: Any, is_hessian: bool, f: Function) -> Jacobian:
    try:
        importlib.import_module("scipy.sparse")
    except ImportError:
        cause = "A sparse derivative is one of SciPy's matrices, and SciPy cannot be imported."
        advice = "Install SciPy, or leave out `sparse`."
        raise UnsupportedError(cause, advice, calling_line(f)) from None
    from srcdiff.matrices.sparse import SparseJacobian, as_pattern
    from srcdiff.runtime.sparsity import blocks

    assemble = blocks.by_rows_and_columns if is_hessian else blocks.by_columns
    made = SparseJacobian(blocks.jacobian, *call, assemble)
    made.args[0].compress = made.compression
    try:
        made.given = None if isinstance(sparse, (bool, np.bool_)) else as_pattern(sparse)
    except ArgumentError as error:
        raise error.at(calling_line(f)) from None
    made.plans, made.is_hessian = {}, is_hessian
    return made


def derive(
    transform: Function, product: Product, f: Any, wrt: Wrt, keywords: Keywords, **own: bool
) -> Any:
    check_keywords(transform, keywords, ["wrt", *own])
    if f is None:
        return partial(transform, wrt=wrt, **own, **keywords)
    if not callable(f):
        raise ArgumentError(
            f"Only a function can be differentiated, not {f!r:.60}.",
            f"Write srcdiff.{transform.__name__}(f)(x), or @srcdiff.{transform.__name__}(wrt=...).",
        )
    entries = entries_of(wrt)
    check_wrt(f, signature_of(f), entries)
    settings: dict[str, Any] = {"wrt": entries if isinstance(wrt, list) else wrt, **own, **keywords}
    if selecting.is_asked(keywords):
        return selecting.selected(transform, f, settings)
    options = checked_options(product, settings)
    made = Derivative.of(f, options)
    made.recipe = transform, f, settings
    tangents = (-1,) * len(entries) * (product.mode is Mode.FORWARD)
    return described(made, product.value, DESCRIPTIONS[product], f, entries, tangents)


def described(
    made: Transformed,
    prefix: str,
    doc: str,
    f: Function,
    entries: tuple[int | str, ...],
    tangents: tuple[int, ...] = (),
) -> Transformed:
    """Give a derivative its name, docstring and signature. A tangent's place of -1 is the end."""
    signature = signature_of(f)
    names = positional_names(signature)
    labels = [names[e] if isinstance(e, int) and e < len(names) else str(e) for e in entries]
    made.__name__ = made.__qualname__ = f"{prefix}_{name_of(f)}"
    made.__doc__ = doc.format(name=name_of(f), wrt=", ".join(labels))
    if signature:
        made.__signature__ = with_tangents(signature, list(zip(tangents, labels, strict=False)))
    return made


def with_tangents(
    signature: inspect.Signature, tangents: list[tuple[int, str]]
) -> inspect.Signature:
    parameters = list(signature.parameters.values())
    if not tangents or any(p.kind is p.VAR_POSITIONAL for p in parameters):
        return inspect.Signature(parameters)
    count = len(positional_names(signature))
    leading, rest = parameters[:count], parameters[count:]
    for place, label in sorted(tangents, key=lambda pair: pair[0]):
        name, place = f"d{label}", len(leading) if place < 0 else place
        while name in {p.name for p in (*leading, *rest)}:
            name += "_"
        leading.insert(place, inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY))
        # What comes before a tangent can neither be named nor left out.
        leading[:place] = [
            p.replace(kind=p.POSITIONAL_ONLY, default=p.empty) for p in leading[:place]
        ]
    return inspect.Signature(leading + rest)
