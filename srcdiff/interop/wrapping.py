"""What the `wrap` of every host returns: a NumPy function that takes the host's tensors."""

from __future__ import annotations

import functools
from types import MethodType
from typing import Any

from srcdiff import api
from srcdiff.callables import location_of
from srcdiff.driver import pickling
from srcdiff.errors import ArgumentError
from srcdiff.interop import layouts
from srcdiff.interop.operations import Evaluation
from srcdiff.interop.results import DRAWS_ADVICE, Differentiable, Host, Result
from srcdiff.ops.library import GENERATORS, is_numerical
from srcdiff.signatures import signature_of

#: Nothing here is public.
__all__: list[str] = []


class Wrapped(Differentiable):
    """A NumPy function that takes and returns a host's tensors."""

    def __init__(self, host: Host, function: Any, out: Any, keywords: api.Keywords) -> None:
        if not callable(function):
            raise ArgumentError(f"Only a function can be wrapped, not {function!r:.60}.")
        if unknown := keywords.keys() - api.Keywords.__optional_keys__:
            known = ", ".join(["out", *sorted(api.Keywords.__optional_keys__)])
            raise ArgumentError(f"`wrap` has no keyword `{min(unknown)}`.", f"It has {known}.")
        self.signature = None
        # NumPy's own functions refuse some of their defaults, which `tf.function` would pass.
        if not is_numerical(function):
            functools.update_wrapper(self, function, updated=())
            self.signature = signature_of(function)
        super().__init__(host, function, keywords)
        self.__signature__ = self.signature or signature_of(self.__call__)
        self.out = out
        self.recipe = host.wrap, function, {"out": out, **keywords}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        host = self.host
        result = Result(self, self.out(*args, **kwargs) if callable(self.out) else self.out)
        if kwargs and self.signature:
            # Tangents follow the positional arguments, and must not take a keyword's position.
            bound = self.signature.bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        (args, kwargs), tensors = layouts.split((args, kwargs), host.is_tensor)
        if any(isinstance(leaf, GENERATORS) for leaf in layouts.leaves((args, kwargs))):
            cause = "A wrapped function runs again for each derivative, so it takes no generator."
            raise ArgumentError(cause, DRAWS_ADVICE, location_of(self.function))
        floating = {host.dtype_of(each) for each in tensors if host.spec_of(each).is_floating}
        call = Evaluation(self, result, args, kwargs, len(tensors))
        outputs = host.apply(call, list(map(host.widened, tensors)))
        return layouts.fill(result.layout, result.shortened(outputs, floating))

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Any:
        return pickling.describe_for_pickle(self)
