"""Classes of a library whose objects the compiler gives types to, such as sparse matrices.

It never looks inside one. Its attributes, methods and operators are tried on examples, as NumPy's
functions are. Where one meets an active value, a plain Python object of ours stands in for it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from srcdiff.ir import types as t


@dataclass(frozen=True)
class Model:
    #: What the classes have in common.
    base: type
    #: What the types of its results depend on, beside its class. None if it is not modelled.
    traits: Callable[[Any], Hashable]
    #: Makes an object from a class, traits and a length.
    example: Callable[[Any, Any, int], Any]
    #: Gives an object's `StandIn`. It is inlined.
    stand_in: Callable[[Any], Any]
    #: Whether that serves a value that may be of any of several classes or traits.
    mixes: bool = False
    #: For exported modules, if `traits` reads a table of ours. It tells the same objects apart.
    exported_traits: Callable[[Any], Hashable] | None = None
    #: If it may be in `wrt`: from an object and its value or tangent, a stand-in for that,
    as_argument: Callable[[Any, Any], Any] | None = None
    #: and from the object and the stand-in's gradient, its own.
    as_gradient: Callable[[Any, Any], Any] | None = None
    #: A copy of such an object, with other numbers where its stand-in has `entries`.
    refilled: Callable[[Any, Any], Any] | None = None
    #: Whether active values may be stored in its arrays.
    takes_writes: bool = True
    #: Whether examples tell the types of its results. If not, only a copy of it has a type.
    is_typed: bool = True


class StandIn:
    """Does what a library's object does, in code that can be differentiated.

    It must see later writes to its operands just where the library's object does. If it has a
    method `current`, the user's calls of the others go to what that returns.
    """

    #: What messages call it.
    description: str
    #: If it is not None, a method that is given each of NumPy's functions and its operands.
    numpy_call: Any = None

    def original(self) -> Any:
        """The library's own object, as a constant."""
        raise NotImplementedError

    def shown(self) -> Any:
        """What to take the text from."""
        return self.original()

    def __repr__(self) -> str:
        return repr(self.shown())

    def __str__(self) -> str:
        return str(self.shown())


MODELS: dict[type, Model] = {}


def model(description: Model, *classes: type) -> None:
    MODELS.update(dict.fromkeys(classes, description))


def is_active(value: Any) -> bool:
    """For a stand-in to refuse by: whether the compiler takes `value` to need a derivative."""
    return False


def traits_of(value: Any) -> Hashable:
    found = MODELS.get(type(value))
    return found and found.traits(value)


def foreign_type(value: Any, regions: t.Regions) -> t.Foreign | None:
    if (traits := traits_of(value)) is None:
        return None
    return t.Foreign(MODELS[type(value)].base, frozenset({(type(value), traits)}), regions)
