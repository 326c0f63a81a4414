"""What is asked of the compiler."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from enum import Enum
from typing import Any

from srcdiff.errors import ArgumentError, describe
from srcdiff.rules.registry import Mode, Registry
from srcdiff.signatures import positional_names, signature_of

Wrt = int | str | tuple[int | str, ...]
#: The engine of `export`, once a function has proved to need calls that are bound at run time.
STANDALONE = "source, standing alone"


class Product(Enum):
    """The kinds of generated function. Each value is the prefix of such a function's name."""

    GRADIENT = "grad"
    VALUE_AND_GRADIENT = "value_and_grad"
    VJP = "vjp"
    TANGENT = "tangent"
    VALUE_AND_TANGENT = "value_and_tangent"
    #: For a call that is bound at run time, whose derivatives all travel through the heap.
    RECORDED_CALL = "forward"
    TANGENT_CALL = "pushforward"

    @property
    def mode(self) -> Mode:
        return Mode.FORWARD if "TANGENT" in self.name else Mode.REVERSE

    @property
    def is_call(self) -> bool:
        return self in (Product.RECORDED_CALL, Product.TANGENT_CALL)


@dataclass(frozen=True)
class Options:
    product: Product
    wrt: Wrt = ()
    has_aux: bool = False
    engine: str = "auto"
    jit: bool = False
    threads: int | None = None
    optimize: bool = True
    verbose: bool = False
    check_finite: bool = False
    rules: Registry | None = None
    #: The leaves that `only` has left out, each as its argument's position and then its keys.
    constants: frozenset[tuple[Any, ...]] = frozenset()
    #: The version that runs after the usual one has given NaN; see `runtime/care.py`.
    careful: bool = False
    #: The generated function is to be differentiated again.
    is_inner: bool = False
    #: How many times the function is differentiated from here on, this once included.
    order: int = 1
    #: Stop before printing, so that the core can be batched first; see `matrices/cores.py`.
    staged: bool = False

    @property
    def entries(self) -> tuple[int | str, ...]:
        return self.wrt if isinstance(self.wrt, tuple) else (self.wrt,)

    @property
    def extras(self) -> int:
        """How many positional arguments follow the function's own: tangents, or the heap."""
        if self.product.is_call:
            return 1
        return len(self.entries) if self.product.mode is Mode.FORWARD else 0


def check_wrt(function: Any, signature: inspect.Signature | None, entries: tuple[Any, ...]) -> None:
    """Refuse what is wrong with `wrt` whatever the call."""
    names = positional_names(signature)
    kinds = {p.kind for p in signature.parameters.values()} if signature else None
    advice = "Give a position, a parameter's name, or a tuple of these."
    if not entries:
        raise ArgumentError("`wrt` is empty.", advice)
    for entry in entries:
        if type(entry) is int:
            exists = entry >= 0 and (
                kinds is None or entry < len(names) or inspect.Parameter.VAR_POSITIONAL in kinds
            )
        elif type(entry) is str:
            exists = (
                signature is None
                or entry in signature.parameters
                or inspect.Parameter.VAR_KEYWORD in (kinds or ())
            )
        else:
            raise ArgumentError(f"`wrt` holds {entry!r:.60}.", advice)
        if not exists:
            raise ArgumentError(
                f"`wrt={entry!r}` names no parameter of `{describe(function)}{signature or ''}`.",
                advice,
            )
    canonical = [names[e] if isinstance(e, int) and e < len(names) else e for e in entries]
    if len(set(canonical)) < len(canonical):
        raise ArgumentError(f"`wrt={entries!r}` names a parameter twice.", advice)


def locate_wrt(
    function: Any, entries: tuple[int | str, ...], count: int, kwargs: dict[str, Any]
) -> tuple[int, ...]:
    """The place of each entry among `count` positional arguments and then the keywords.

    A default that is in `wrt` is added to `kwargs`.
    """
    if all(isinstance(entry, int) and entry < count for entry in entries):
        return tuple(map(int, entries))
    signature = signature_of(function)
    names, places = positional_names(signature), []
    for entry in entries:
        position = names.index(entry) if isinstance(entry, str) and entry in names else entry
        name = names[entry] if isinstance(entry, int) and entry < len(names) else entry
        if isinstance(position, int) and position < count:
            places.append(position)
            continue
        parameter = signature.parameters.get(str(name)) if signature else None
        if parameter and parameter.default is not parameter.empty:
            kwargs.setdefault(parameter.name, parameter.default)
        if name not in kwargs:
            raise ArgumentError(
                f"`wrt={entry!r}` names no argument of this call of `{describe(function)}`.",
                "In forward mode, pass one tangent for each entry of `wrt`, after the arguments.",
            )
        places.append(count + list(kwargs).index(str(name)))
    return tuple(places)
