"""When an object turns out to need building, go back to the statement that made it.

Starting the whole pass again for each would make compile time quadratic. This only gathers facts
sooner: another pass follows, from the top.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from srcdiff.frontend import surface as s
from srcdiff.ir.nodes import Value
from srcdiff.ir.types import Site
from srcdiff.specialize.state import Context
from srcdiff.specialize.state.facts import Restart
from srcdiff.specialize.state.values import Key

#: A shorter block is not worth noting the state before each statement.
LONG_BLOCK = 8


@dataclass
class State:
    position: int
    emitted: int
    made: int
    env: dict[Key, Value]
    frozen: dict[Site, Key]


def run_block(ctx: Context, body: list[s.Stmt], run: Callable[[s.Stmt], None]) -> None:
    # Inside a loop that is being emitted again, the loop's facts may assume a virtual object.
    if len(body) < LONG_BLOCK or not ctx.speculates or ctx.repeated_loops:
        for stmt in body:
            run(stmt)
        return
    before_making: dict[Hashable, State] = {}
    position = 0
    while position < len(body):
        state = State(position, len(ctx.block.body), len(ctx.made), dict(ctx.env), dict(ctx.frozen))
        try:
            run(body[position])
            before_making.update(dict.fromkeys(ctx.made[state.made :], state))
            position += 1
        except Restart as restart:
            if restart.site not in ctx.made[state.made :]:
                if restart.site not in before_making:
                    raise
                state = before_making[restart.site]
            del ctx.block.body[state.emitted :], ctx.made[state.made :]
            ctx.env, ctx.frozen, position = dict(state.env), dict(state.frozen), state.position
            ctx.facts.changed = True
