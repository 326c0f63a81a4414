"""What an index does to the rank of an array, and whether it makes a view."""

from __future__ import annotations

from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Pack, Value


def selection(index: Value) -> tuple[int | None, bool | None]:
    """How an index changes the rank, and whether it is basic. None where that is not known."""
    items = index.items if isinstance(index, Pack) and index.cls is tuple else (index,)
    change = 0
    picked: list[int] = []
    for item in items:
        type_, fixed = walk.numeric(item), walk.constant(item)
        if isinstance(item, Pack) and item.cls is not slice:
            flat = all((each := walk.numeric(i)) and each.rank == 0 for i in item.items)
            if not flat:
                return None, False
            change, picked = change - 1, [*picked, 1]
        elif (
            isinstance(item, Pack) or fixed == (...,) or getattr(item, "type", 0) == t.Opaque(slice)
        ):
            continue
        elif walk.is_none(item):
            change += 1
        elif getattr(item, "type", None) == t.Opaque(range):
            change, picked = change - 1, [*picked, 1]
        elif type_ is None or type_.rank is None or type_.optional:
            return None, None
        elif "b" in type_.kinds:
            if len(type_.kinds) > 1:
                return None, None
            change, picked = change - type_.rank, [*picked, 1]
        else:
            change, picked = change - 1, picked + [type_.rank] * (not type_.is_scalar)
    return change + max(picked, default=0), not picked


def is_basic(index: Value) -> bool:
    return selection(index)[1] is True
