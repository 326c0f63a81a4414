"""A kernel's dicts, sets and deques, which are made of lists of integers.

A key is a tuple of integers. `keys` has all of them one after another, in the order of their
arrival, and `slots` is a hash table of their places. A deque is a list of which only the end
counts. Its `limits` are the place where that end starts, and the most items that it keeps.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.extending import register_jitable

#: 2 ** 64 over the golden ratio. Multiplying by it scatters neighbouring keys.
SCATTER = np.uint64(0x9E3779B97F4A7C15)
ABSENT, FEWEST_SLOTS = -1, 8


@register_jitable(forceinline=True)
def mixed(state: Any, part: int) -> Any:
    state = (state ^ np.uint64(part)) * SCATTER
    return state ^ (state >> np.uint64(32))


@register_jitable(forceinline=True)
def place_of(slots: Any, keys: Any, key: Any) -> int:
    """How many keys came before this one, or `ABSENT`."""
    state, width, mask = np.uint64(0), len(key), len(slots) - 1
    for k in range(width):
        state = mixed(state, key[k])
    slot, found = np.int64(state) & mask, ABSENT
    while mask > 0 and found == ABSENT and slots[slot] != ABSENT:
        found = place = slots[slot]
        for k in range(width):
            found = found if keys[place * width + k] == key[k] else ABSENT
        slot = (slot + 1) & mask
    return found


@register_jitable
def add_key(slots: Any, keys: Any, key: Any) -> int:
    """Give a place to a key that has none. At most half of the slots are ever taken."""
    width = len(key)
    first = last = len(keys) // width
    for k in range(width):
        keys.append(key[k])
    if 2 * last >= len(slots):
        first = 0
        for slot in range(len(slots)):
            slots[slot] = ABSENT
        for _ in range(max(len(slots), FEWEST_SLOTS)):
            slots.append(ABSENT)
    mask = len(slots) - 1
    for place in range(first, last + 1):
        state = np.uint64(0)
        for k in range(width):
            state = mixed(state, keys[place * width + k])
        free = np.int64(state) & mask
        while slots[free] != ABSENT:
            free = (free + 1) & mask
        slots[free] = place
    return last


@register_jitable(forceinline=True)
def place_in_deque(limits: Any, length: int, index: int) -> int:
    """The place of an item in a list of this length, or `ABSENT`."""
    start = limits[0]
    if index >= length - start or index < start - length:
        return ABSENT
    return index + (length if index < 0 else start)


@register_jitable(forceinline=True)
def trim_deque(limits: Any, length: int) -> int:
    """Drop what is beyond the limit. Gives how many items to delete, once they are the most."""
    start: int = max(limits[0], length - limits[1])
    is_due = start > FEWEST_SLOTS and 2 * start > length
    limits[0] = 0 if is_due else start
    return start if is_due else 0


@register_jitable(forceinline=True)
def step_back(limits: Any, length: int) -> int:
    """Start one place earlier. Gives how many places must first be added at the list's front."""
    room = 0 if limits[0] else length // 2 + FEWEST_SLOTS
    limits[0] += room - 1
    return room
