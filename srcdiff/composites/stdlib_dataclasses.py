"""Functions that copy a dataclass into plain containers."""

import copy
import dataclasses

from srcdiff.rules.registry import composite


@composite(dataclasses.asdict)
def asdict(obj):
    return {f.name: unpacked(getattr(obj, f.name), asdict) for f in dataclasses.fields(obj)}


@composite(dataclasses.astuple)
def astuple(obj):
    return tuple([unpacked(getattr(obj, f.name), astuple) for f in dataclasses.fields(obj)])


def unpacked(value, convert):
    if isinstance(value, float):
        return value
    if hasattr(value, "__dataclass_fields__"):
        return convert(value)
    if isinstance(value, dict):
        return {key: unpacked(item, convert) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = [unpacked(item, convert) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return copy.deepcopy(value)
