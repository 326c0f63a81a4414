"""A callback as generated code, with the derivatives that have been asked of it.

Each derivative is compiled from the callback's text, for the types that it was lifted with, and is
a callback in turn. So it needs no guards, and an exported module can hold it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from srcdiff.backend import loader, printer
from srcdiff.backend.loader import users_location
from srcdiff.driver.dispatcher import binder_for, options_of_callees
from srcdiff.driver.pipeline import Version, compile_version
from srcdiff.errors import Location, SrcdiffError
from srcdiff.externals.calls import AnyReal, Call
from srcdiff.externals.paths import Path, Step
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import NOTHING, Dim, Function, Op, Shape, Value, Var
from srcdiff.ops import shapes
from srcdiff.options import Options, Product
from srcdiff.rules.registry import IN_USE, RULES
from srcdiff.specialize.state import Context, intrinsic

#: Each pass of the specialiser lifts a function anew, and must find what the last one compiled.
_by_text: WeakValueDictionary[Hashable, Callback] = WeakValueDictionary()
RULES.listeners.append(_by_text.clear)


@dataclass(frozen=True)
class Typed(AnyReal):
    """An example argument that is only a type. Its lengths are numbered within one callback."""

    name: str
    type: t.Type
    shape: Shape | None

    def either_class(self) -> Typed:
        """A solver may give Python's number or NumPy's."""
        if not (isinstance(self.type, t.Numeric) and self.type.is_scalar):
            return self
        python = self.type.dtypes & set(t.PYTHON_DTYPES.values())
        more = {(form, dtype) for form in (t.Form.PYTHON, t.Form.SCALAR) for dtype in python}
        return replace(self, type=t.Numeric(self.type.variants | more))


def signature_of(values: Iterable[Value]) -> tuple[Typed, ...]:
    numbers: dict[Hashable, Hashable] = {}

    def numbered(dim: Dim) -> Dim:
        new = dim.symbol if isinstance(dim.symbol, int) else ("axis", len(numbers))
        return Dim(numbers.setdefault(dim.symbol, new), dim.unit)

    def typed(value: Value) -> Typed:
        type_, shape = getattr(value, "type", t.UNKNOWN), shapes.shape_of(value)
        if isinstance(type_, t.Numeric):
            type_ = t.Numeric(type_.variants, type_.rank)
        elif isinstance(type_, t.Foreign):
            type_ = replace(type_, regions=frozenset({t.FOREIGN}))
        elif not isinstance(type_, t.Opaque):
            type_ = t.UNKNOWN
        return Typed(getattr(value, "hint", ""), type_, shape and tuple(map(numbered, shape)))

    return tuple(map(typed, values))


def given_types(*params: Any) -> None:
    """Opens the function that is differentiated, and gives its parameters their examples' types."""


@intrinsic(given_types)
def retype(ctx: Context, *params: Var) -> Value:
    for param, example in zip(params, ctx.externals.call.args, strict=True):
        type_, before = example.type, walk.numeric(param)
        if isinstance(type_, t.Numeric) and before:
            type_ = replace(type_, regions=before.regions, active=before.active)
        param.type, param.shape = ctx.settle(type_), example.shape
    return NOTHING


@dataclass(eq=False)
class Callback:
    function: FunctionType
    text: str
    params: tuple[Typed, ...]
    results: tuple[Typed, ...]
    where: Location | None
    #: The operations of the function that was lifted, which its derivatives are much like.
    operations: list[Op]
    has_effects: bool = False
    #: Whether it may be discontinuous in what is active, and whether its slope may be.
    jumps: bool = False
    bends: bool = False
    #: Why it has no derivative, if it has none.
    obstacle: SrcdiffError | None = None
    #: What its templates read from the user's modules, which it holds on to.
    outside: dict[Path, Any] = field(default_factory=dict)
    derivatives: dict[Hashable, Callback] = field(default_factory=dict)
    kernels: dict[Hashable, Callable[..., Any] | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        vars(self.function)["callback"] = self

    @classmethod
    def of(cls, function: Function, operations: list[Op], **traits: Any) -> Callback:
        """The block yields a tuple of one result."""
        *params, result = signature_of([*function.params, result_of(function.block.yields)])
        module = printer.print_module([function])
        pairs = zip(params, module.parameters[0], strict=True)
        typed = tuple(replace(param, name=name) for param, name in pairs)
        named = tuple(map(id, module.globals.values())), tuple(module.origins.values())
        key = module.text, named, typed, result, tuple(traits.items())
        if (found := _by_text.get(key)) is None:
            loaded = loader.load(module, function.name)[function.name]
            found = cls(loaded, module.text, typed, (result,), function.where, operations, **traits)
            _by_text[key] = found
        return found

    def derivative(self, ctx: Context, product: Product, wrt: tuple[int, ...]) -> Callback:
        """The tangent, or with `Product.GRADIENT` the adjoint."""
        engine = "auto" if ctx.externals.call.may_tape else "source"
        options = Options(product, wrt, engine=engine, rules=IN_USE.get(), careful=ctx.is_careful)
        # It may be differentiated again.
        options = replace(options, is_inner=True, order=2)
        found = self.derivatives.get(options)
        if found is None or any(x is not p.follow(None, ())[0] for p, x in found.outside.items()):
            found = self.derivatives[options] = self.compiled(options, wrt)
        for path in found.outside:
            ctx.externals.guard(Path(path, Step.IDENTITY))
        return found

    def compiled(self, options: Options, wrt: tuple[int, ...]) -> Callback:
        chosen, is_adjoint = tuple(self.params[i] for i in wrt), options.product is Product.GRADIENT
        names, extras = [param.name for param in self.params], []
        for each in self.results if is_adjoint else chosen:
            name = unused("seed" if is_adjoint else f"d{each.name}", names)
            extras.append(replace(each.either_class(), name=name))
        entry, version = self.version(options, wrt, extras if is_adjoint else [])
        function = version.function
        assert isinstance(function, FunctionType)
        held = {path: path.follow(entry, ())[0] for path in version.lifted.values()}
        function.__defaults__ = tuple(held.values()) or None
        outside = {
            path: value
            for path, value in held.items()
            if not (callback_behind(value) or isinstance(value, SrcdiffError))
            and path.root.step is Step.OBJECT
        }
        made = replace(self, function=function, text=version.text, outside=outside)
        made.derivatives, made.kernels = {}, {}
        made.params, made.results = (*self.params, *extras), chosen if is_adjoint else self.results
        made.jumps = self.jumps or self.bends
        return made

    def version(
        self, options: Options, wrt: tuple[int, ...], seeds: Sequence[Typed]
    ) -> tuple[FunctionType, Version]:
        """The derivative of a function that calls this one, and weighs its results by the seeds."""
        names = [each.name for each in (*self.params, *seeds)]
        params = dict(zip(names, (*self.params, *seeds), strict=True))
        own = ", ".join(names[: len(self.params)])
        callback, numpy, value = (unused(x, names) for x in ("f", "np", "value"))
        terms = (weighted(numpy, seed, f"{value}[{i}]") for i, seed in enumerate(seeds))
        lines = [f"{value} = {callback}({own})", f"return {' + '.join(terms) or value}"]
        scope = {callback: self.function, numpy: np}
        return compile_entry(self, params, lines, scope, options, wrt)


def compile_entry(
    callback: Callback,
    params: dict[str, Typed],
    lines: list[str],
    scope: dict[str, Any],
    options: Options,
    wrt: tuple[int, ...],
) -> tuple[FunctionType, Version]:
    """A function of these typed parameters, lines and globals, and its derivative."""
    typing, listed = unused("types", [*params, *scope]), ", ".join(params)
    stem, chosen = callback.function.__name__, [list(params)[place] for place in wrt]
    # A solver may ask for one derivative in its unknown, and another in the parameters.
    name = unused(f"{stem}_in_{chosen[0]}" if len(chosen) == 1 else stem, [typing, *scope])
    text = "\n    ".join([f"def {name}({listed}):", f"{typing}({listed})", *lines]) + "\n"
    origins = dict.fromkeys(range(1, len(lines) + 3), callback.where) if callback.where else {}
    entry = loader.load(printer.Module(text, scope | {typing: given_types}, origins, []), name)[
        name
    ]
    may_tape = options.engine == "auto"
    call = Call(entry, tuple(params.values()), wrt=wrt, is_native=options.jit, may_tape=may_tape)
    try:
        version = compile_version(call, options, binder_for(options_of_callees(options)))
    except SrcdiffError as error:
        raise at_users_line(error) from None
    # Errors name the user's line, and not that of the callback's text.
    for each in version.function.__globals__.values():
        if isinstance(each, SrcdiffError):
            at_users_line(each)
    return entry, version


def at_users_line(error: SrcdiffError) -> SrcdiffError:
    error.where = error.where and users_location(error.where)
    return error


def result_of(yields: list[Value]) -> Value:
    result: Value = yields[0].items[0]  # type: ignore[attr-defined]
    return result


def weighted(numpy: str, seed: Typed, value: str) -> str:
    if isinstance(seed.type, t.Numeric) and seed.type.may_be_complex:
        return f"{numpy}.real({numpy}.sum({numpy}.conj({seed.name}) * {value}))"
    return f"{seed.name} * {value}" if seed.shape == () else f"{numpy}.sum({seed.name} * {value})"


def unused(stem: str, taken: list[str]) -> str:
    """A name that is not among those `taken`, to which it is added."""
    numbered = (f"{stem}_{number}" for number in range(2, len(taken) + 3))
    taken.append(name := next(each for each in (stem, *numbered) if each not in taken))
    return name


def callback_behind(function: Any) -> Callback | None:
    found = vars(function).get("callback") if isinstance(function, FunctionType) else None
    return found if isinstance(found, Callback) else None


def with_callbacks(function: Any, text: str) -> str:
    """A generated function's text, and then that of each callback that it names."""
    texts, pending, seen = [text], [(function, text)], set()
    for holder, own in pending:
        for name, value in getattr(holder, "__globals__", {}).items():
            callback = callback_behind(value)
            is_named = value is not holder and re.search(rf"\b{re.escape(name)}\b", own)
            if callback and is_named and callback not in seen:
                seen.add(callback)
                texts.append(callback.text.replace(f"def {value.__name__}(", f"def {name}(", 1))
                pending.append((value, callback.text))
    return "\n\n".join(texts)
