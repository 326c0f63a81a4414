"""Python's `**` makes a complex number of a negative float and a fractional exponent.

Typing every such power as complex would slow down and clutter the usual, real case. So it is typed
so only where the function shows that it expects one, as in `abs(discriminant**0.5)`. Elsewhere a
complex power ends in a complex result or a `TypeError`, and its rule refuses it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from srcdiff.analysis.flow import Flow
from srcdiff.building.algebra import is_complex_power
from srcdiff.ir import walk
from srcdiff.ir.nodes import Op, Role, Value, Var
from srcdiff.ops import COMPARISONS, library
from srcdiff.specialize import prelude
from srcdiff.specialize.control import merging
from srcdiff.specialize.state import Context

#: These give a real number for a complex one.
MAKE_REAL = (abs, np.abs, np.real, np.imag, np.angle, np.linalg.norm, np.real_if_close)


def raised(ctx: Context, real: Callable[[], Value], base: Value, exponent: Value) -> Value:
    """`base ** exponent`, where `real` emits the usual case."""
    if not ctx.speculates or ctx.is_native or not is_complex_power(base, exponent):
        return real()
    site = ctx.site()
    if site in ctx.facts.complex_powers:
        is_complex = ctx.apply(prelude.power_is_complex, base, exponent)
        widened = partial(ctx.apply, prelude.complex_power, base, exponent)
        return merging.branch(ctx, is_complex, widened, real)
    if isinstance(power := real(), Var):
        ctx.powers[power] = site
    return power


def review(ctx: Context, result: Value | None) -> None:
    """At the end of a pass, note the powers that reach code which is meant for complex numbers."""
    if not ctx.powers:
        return
    ops = list(walk.operations(ctx.block.body))
    returned = set(walk.variables(result))
    flow = Flow(ctx.block, computes)
    # A test of convergence such as `abs(change) < tolerance` runs as it is.
    useful = flow.sources(returned)
    expecting = (op for op in ops if expects_complex(op) and op.result in useful)
    wanted = flow.sources([*ctx.taken_for_real, *(x for op in expecting for x in walk.reads(op))])
    for power in wanted.intersection(ctx.powers):
        ctx.facts.note(ctx.facts.complex_powers, ctx.powers[power])


def computes(op: Op) -> bool:
    """`math` rejects a complex number, and a comparison passes none on."""
    is_real = library.module_of(op.function) == "math"
    return not is_real and op.function not in (*COMPARISONS, print)


def expects_complex(op: Op) -> bool:
    result = walk.numeric(op.result)
    is_complex = bool(result and result.may_be_complex)
    return op.role is Role.RULE and (is_complex or op.function in MAKE_REAL)
