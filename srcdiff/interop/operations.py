"""A wrapped call and its derivatives, as operations on flat lists of arrays. No host is known.

Each derivative of an operation is made of operations again, which the host applies, so that every
order is right. They all compute from their inputs: nothing is kept from one to the next.
Operations are callable so that JAX's caches refer to them weakly. Gradients follow PyTorch's
convention for complex numbers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from srcdiff.interop import layouts
from srcdiff.interop.layouts import Spec
from srcdiff.interop.results import Arrays, Chain, Differentiable, Result

#: Nothing here is public.
__all__: list[str] = []

Places = tuple[int, ...]
#: Enters an operation in the host's graph, and gives its outputs.
Apply = Callable[["Operation", Arrays], Arrays]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The function, or a tangent of it of any order, which has only the floating outputs."""

    wrapped: Differentiable
    result: Result
    #: The layouts of the arguments, and how many inputs fill them.
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    count: int
    chain: Chain = ()
    #: What this is the tangent of, and along which of that one's inputs.
    parent: Evaluation | None = None
    along: Places = ()

    def __repr__(self) -> str:
        return "tangent_" * len(self.chain) + self.wrapped.__name__

    def arguments(self, arrays: Arrays) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The function may write to these, and gets scalars in the place of arrays of rank 0."""
        private = [own if (own := np.array(array)).ndim else own[()] for array in arrays]
        args, kwargs = layouts.fill((self.args, self.kwargs), private)
        return args, kwargs

    def holders(self, places: Places) -> dict[int | str, Any]:
        """By position or name, the layouts of the arguments that hold one of these inputs."""
        every: list[tuple[int | str, Any]] = [*enumerate(self.args), *self.kwargs.items()]
        return {key: each for key, each in every if not layouts.slots(each).isdisjoint(places)}

    def __call__(self, arrays: Arrays) -> list[Any]:
        args, kwargs = self.arguments(arrays)
        if self.chain:
            return self.result.tangents(self.wrapped.tangent(self.chain)(*args, **kwargs))
        floating = tuple(i for i, array in enumerate(arrays) if array.dtype.kind in "fc")
        value = self.wrapped.evaluate(tuple(self.holders(floating)), args, kwargs)
        return self.result.values(value, [array.dtype for array in arrays])

    def specs(self, inputs: Sequence[Spec]) -> list[Spec]:
        if self.parent:
            return [s for s in self.parent.specs(inputs[: self.parent.count]) if s.is_floating]
        return self.result.predict(self.arguments, inputs)

    def pushed(self, along: Places) -> Evaluation:
        holders = self.holders(along)
        places = {place: self.count + i for i, place in enumerate(along)}
        args = (*self.args, *(layouts.tangent_layout(each, places) for each in holders.values()))
        count, chain = self.count + len(along), (*self.chain, tuple(holders))
        return Evaluation(self.wrapped, self.result, args, self.kwargs, count, chain, self, along)

    def forward(self, apply: Apply, inputs: Arrays, tangents: dict[int, Any]) -> list[Arrays]:
        """The terms of each floating output's tangent, given the tangents of some inputs."""
        terms = apply(self.pushed(tuple(tangents)), [*inputs, *tangents.values()])
        return [[term] for term in terms]

    def backward(self, apply: Apply, inputs: Arrays, seeds: Arrays, wanted: Places) -> Arrays:
        """The gradients of the `wanted` inputs, given those of the floating outputs."""
        if self.parent and min(wanted) >= self.parent.count:
            # The transpose of a tangent is the plain pullback, which needs no forward-mode rule.
            count = self.parent.count
            originals = tuple(self.along[place - count] for place in wanted)
            return self.parent.backward(apply, inputs[:count], seeds, originals)
        return apply(Pullback(self, wanted), [*inputs, *seeds])


@dataclass(frozen=True, eq=False)
class Pullback:
    """From the inputs of an evaluation and then its seeds, the gradients of the `wanted` inputs.

    That is the gradient of a scalar, the seeds times the outputs. Its Hessian is symmetric, so
    both of its derivatives are pullbacks of a tangent.
    """

    of: Evaluation
    wanted: Places

    def __repr__(self) -> str:
        return f"vjp_{self.of!r}"

    def __call__(self, arrays: Arrays) -> list[Any]:
        of, holders = self.of, self.of.holders(self.wanted)
        args, kwargs = of.arguments(arrays[: of.count])
        pullback = of.wrapped.pullback(of.chain, tuple(holders), args, kwargs)
        gradients = pullback(of.result.seed(arrays[of.count :]))
        found = layouts.gather(tuple(holders.values()), gradients)
        return [np.asarray(found[place], arrays[place].dtype) for place in self.wanted]

    def specs(self, inputs: Sequence[Spec]) -> list[Spec]:
        return [inputs[place] for place in self.wanted]

    def forward(self, apply: Apply, inputs: Arrays, tangents: dict[int, Any]) -> list[Arrays]:
        count, terms = self.of.count, []
        point, seeds = inputs[:count], inputs[count:]
        if moved := {place: each for place, each in tangents.items() if place < count}:
            curvature = Pullback(self.of.pushed(tuple(moved)), self.wanted)
            terms.append(apply(curvature, [*point, *moved.values(), *seeds]))
        if len(moved) < len(tangents):
            terms.append(apply(self, [*point, *(tangents[i] for i in range(count, len(inputs)))]))
        return list(zip(*terms, strict=True))

    def backward(self, apply: Apply, inputs: Arrays, seeds: Arrays, wanted: Places) -> Arrays:
        count, pushed = self.of.count, self.of.pushed(self.wanted)
        operands, found = [*inputs[:count], *seeds], dict[int, Any]()
        if places := tuple(place for place in wanted if place < count):
            shares = pushed.backward(apply, operands, inputs[count:], places)
            found.update(zip(places, shares, strict=True))
        if len(places) < len(wanted):
            found.update(enumerate(apply(pushed, operands), count))
        return [found[place] for place in wanted]


Operation = Evaluation | Pullback


def moving(operation: Operation, given: set[int], total: int) -> list[int]:
    """The inputs whose tangents `forward` takes: those `given`, and all the seeds or none."""
    count = operation.of.count if isinstance(operation, Pullback) else total
    return sorted(given | set(range(count, total)) if max(given) >= count else given)
