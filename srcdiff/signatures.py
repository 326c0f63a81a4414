"""A callable's signature, whatever its annotations name."""

from __future__ import annotations

import inspect
import sys
from typing import Any

#: From Python 3.14, an annotation may name what is not defined, and is evaluated on demand.
UNEVALUATED: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    from annotationlib import Format

    UNEVALUATED = {"annotation_format": Format.FORWARDREF}


def signature_of(function: Any, follow_wrapped: bool = True) -> inspect.Signature | None:
    try:
        return inspect.signature(function, follow_wrapped=follow_wrapped, **UNEVALUATED)
    except (TypeError, ValueError):
        return None


def positional_names(signature: inspect.Signature | None) -> list[str]:
    parameters = signature.parameters.values() if signature else ()
    return [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
