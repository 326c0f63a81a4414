"""`runtime.checkpoints.Schedule` for a kernel. It is an array of integers, and the kernel keeps the
snapshots themselves in lists.
"""

from __future__ import annotations

from typing import Any

from numba.extending import register_jitable

from srcdiff.runtime.checkpoints import first_stride

#: The step to reverse next, the one that the state at hand comes before, the number of snapshots
#: that are kept, and the step before which the next is due. Each snapshot's step follows.
GOAL, REACHED, KEPT, DUE, POSITIONS = range(5)
register_jitable(first_stride)


@register_jitable
def drops_snapshot(schedule: Any) -> bool:
    """Go back one step. Gives whether the last snapshot has had its use."""
    schedule[GOAL] -= 1
    is_spent: bool = schedule[POSITIONS + schedule[KEPT] - 1] > schedule[GOAL]
    schedule[KEPT] -= is_spent
    schedule[REACHED] = schedule[POSITIONS + schedule[KEPT] - 1]
    return is_spent


@register_jitable
def takes_snapshot(schedule: Any) -> bool:
    """Go on one step. Gives whether to keep the state that follows it."""
    last = schedule[POSITIONS + schedule[KEPT] - 1]
    if schedule[REACHED] == last:
        free = len(schedule) - POSITIONS - schedule[KEPT]
        schedule[DUE] = last + first_stride(schedule[GOAL] + 1 - last, free + 1) if free else -1
    schedule[REACHED] += 1
    if not schedule[DUE] == schedule[REACHED] < schedule[GOAL]:
        return False
    schedule[POSITIONS + schedule[KEPT]] = schedule[REACHED]
    schedule[KEPT] += 1
    return True
