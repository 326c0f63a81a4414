"""Run the example, so that a refusal that depends on values is raised at export and not later."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from srcdiff.driver.stages.outline import Outcome
from srcdiff.errors import (
    ForwardNotImplementedError,
    ReverseNotImplementedError,
    SourceUnavailableError,
    SrcdiffError,
    UnsupportedError,
)
from srcdiff.externals.calls import AnyReal
from srcdiff.options import STANDALONE
from srcdiff.quiet import ignoring_warnings
from srcdiff.specialize.library.assumptions import unexportable
from srcdiff.tools.exporting.layers import Layer

REFUSALS = (
    ForwardNotImplementedError,
    ReverseNotImplementedError,
    SourceUnavailableError,
    UnsupportedError,
)
#: The compiler does not know what these calls do.
OPAQUE = (Outcome.USERS_RULE, Outcome.BLOCK)


def refusal_of_example(layer: Layer, text: str) -> SrcdiffError | None:
    """It runs only if `text` can raise a refusal.

    A function with side effects runs only if the module rests on assumptions, which are too often
    wrong to go untried.
    """
    bound, lowest = layer.bound, layer.layers[0].bound.version
    if not any(cls.__name__ in text for cls in REFUSALS):
        return None
    assumes = layer.derivative.options.engine == STANDALONE
    if not assumes and (lowest.has_effects or any(x.outcome in OPAQUE for x in lowest.calls)):
        return None
    if any(isinstance(each, AnyReal) for each in bound.operands):
        return unexportable(None) if assumes else None
    # An example only has to show the kinds, so the function itself may well reject its values.
    with suppress(Exception), ignoring_warnings(), np.errstate(all="ignore"):
        try:
            bound.version.function(*bound.operands, *bound.lifted)
        except REFUSALS as error:
            return error
    return None
