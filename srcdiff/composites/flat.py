"""`array.flat`, written in Python so that it compiles to subscripts of the array itself."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np


class Flat:
    """An array's entries as one sequence, in row-major order."""

    def __init__(self, array: Any) -> None:
        self.base = array

    def subscript(self, index: Any) -> Any:
        size = np.size(self.base)
        chosen = range(size)[index] if isinstance(index, int) else np.arange(size)[index]
        if np.ndim(self.base) == 1:
            return chosen
        return np.unravel_index(chosen, np.shape(self.base))

    def __len__(self) -> int:
        return np.size(self.base)

    def __getitem__(self, index: Any) -> Any:
        if np.ndim(self.base) == 0:
            return self.copy()[index]
        return self.base[self.subscript(index)]

    def __setitem__(self, index: Any, values: Any) -> None:
        whole = self.base if np.ndim(self.base) else self.base[None]
        subscript = Flat(whole).subscript(index)
        if np.ndim(values) == 0:
            whole[subscript] = values
        elif np.ndim(whole[subscript]) == 0 and np.size(values) != 1:
            raise ValueError("Error setting single item of array.")
        elif np.size(values) > 0:
            whole[subscript] = np.resize(values, np.shape(whole[subscript]))

    def __iter__(self) -> Iterator[Any]:
        return (self.base[index] for index in np.ndindex(np.shape(self.base)))

    def copy(self) -> Any:
        return np.ravel(self.base).copy()

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self.copy(), dtype)
