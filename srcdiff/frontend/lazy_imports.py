"""Python 3.15's `lazy import`, which leaves a placeholder among the globals until its first use."""

from __future__ import annotations

import types
from typing import Any

PLACEHOLDER = getattr(types, "LazyImportType", None)


def finish_import(namespace: dict[str, Any], name: str) -> ImportError | None:
    """Put the real value in place of a global that is a placeholder, or say why there is none.

    Generated code reads globals as items of a dict, which would give it the placeholder.
    """
    if type(namespace.get(name)) is PLACEHOLDER:
        try:
            namespace[name] = namespace[name].resolve()
        except ImportError as error:
            return error
    return None
