"""All that the core knows of another library's arrays, which it calls tensors.

A tensor never changes, so the core takes it for one number, and leaves its shape and dtype to the
library's templates. Its derivative is a tensor with the same shape and dtype.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from srcdiff.errors import UnsupportedError

Function = Callable[..., Any]


@dataclass(frozen=True)
class Library:
    module: ModuleType
    #: By identity, its public functions and constants as source names them, such as `tf.nn.relu`.
    names: Mapping[int, str]
    #: The functions that only compute one tensor from their operands, and those that draw one.
    pure: Set[Function]
    random: Set[Function]
    #: Gives a value the class, shape and dtype of another.
    cast_like: Function
    #: NumPy's letter for the kind of a tensor's dtype.
    kind: Callable[[Any], str]
    #: A nested value, with what each of its variables holds now. The same object if it has none.
    read_variables: Function


class Tensor(ABC):
    """Another library's array. The library registers its class with this one."""

    library: Any = None
    dtype: Any

    @abstractmethod
    def __array__(self) -> Any: ...


def library() -> Library:
    """For use once a tensor has been seen."""
    assert isinstance(Tensor.library, Library)
    return Tensor.library


def is_pure(function: Any) -> bool:
    return name_of(function) is not None and function in library().pure


def name_of(value: Any) -> str | None:
    return library().names.get(id(value)) if Tensor.library else None


def conformed(derivative: Any, like: Any) -> Any:
    """A template's output as the derivative of `like`, where either is a tensor."""
    return library().cast_like(derivative, like)


def refusal(feature: str) -> UnsupportedError:
    package = library().module.__name__
    return UnsupportedError(f"{feature} takes NumPy's arrays, and no tensors of {package}.")
