"""Find all the nodes of a linked structure, for the guards of a recursion that walks it."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from typing import Any

#: The steps from a node to its children, such as `(("ATTRIBUTE", "children"), ("EACH", None))`.
Link = tuple[tuple[str, Hashable], ...]


def linked_nodes(root: Any, links: Iterable[Link]) -> list[Any]:
    """Each node once, even if it is shared or lies on a cycle."""
    nodes = [] if root is None else [root]
    seen = {id(root), id(None)}
    for node in nodes:
        for link in links:
            reached = [node]
            for step, key in link:
                reached = [part for each in reached for part in parts_at(each, step, key)]
            for child in reached:
                if id(child) not in seen and type(child) is type(root):
                    seen.add(id(child))
                    nodes.append(child)
    return nodes


def parts_at(value: Any, step: str, key: Any) -> Iterable[Any]:
    if step == "ATTRIBUTE":
        return [getattr(value, key, None)]
    if isinstance(value, dict):
        return value.values() if step == "EACH" else [dict.get(value, key)]
    if not isinstance(value, Collection) or isinstance(value, str):
        return []
    return value if step == "EACH" else list(value)[key:][:1]
