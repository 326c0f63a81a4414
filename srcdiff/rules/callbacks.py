"""What templates and composites ask about callbacks; `runtime/solvers` says what one is.

The compiler answers while it compiles, in `driver/callbacks`. The bodies here are for the tape.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from srcdiff.errors import Location, UnsupportedError
from srcdiff.runtime.solvers.calls import Bound, Callback, Positions, Values
from srcdiff.signatures import positional_names, signature_of

#: What a lifted function is for.
#: - unknown: it is differentiated, in its first input too.
#: - known: it is differentiated only in what it has captured, as an integrand is.
#: - plain: it is only ever called, so it may be any code and return anything.
#: - closed: it is ours and has captured nothing. It is differentiated in any input.
Use = Literal["unknown", "known", "plain", "closed"]
#: Once the tape is loaded, its module that lifts functions.
ON_TAPE: list[Any] = []


def lift(function: Callable[..., Any], inputs: Values, use: Use) -> tuple[Callback, Values, Bound]:
    """A callback for calls of `function` on such `inputs`, and what it has captured.

    The callback has no effects. The third result has them, and is for the solver to call.
    """
    return ON_TAPE[0].lift(function, inputs, use)  # type: ignore[no-any-return]


def tangent_of(function: Callback, wrt: Positions) -> Callback:
    """It takes the function's arguments, and then a tangent for each one in `wrt`."""
    return ON_TAPE[0].tangent_of(function, wrt)  # type: ignore[no-any-return]


def adjoint_of(function: Callback, wrt: Positions) -> Callback:
    """It takes the function's arguments, and then a seed for each of its results."""
    return ON_TAPE[0].adjoint_of(function, wrt)  # type: ignore[no-any-return]


def moving_in(args: Values) -> Positions:
    """The positions of those that need a derivative."""
    return ON_TAPE[0].moving_in(args)  # type: ignore[no-any-return]


def may_move(values: Values) -> bool:
    """Whether any may need a derivative, if only at a higher order."""
    return bool(moving_in(values))


def may_jump(function: Callback) -> bool:
    """Whether it may be discontinuous in an input that needs a derivative."""
    return True


def may_bend(function: Callback) -> bool:
    """Likewise for its slope."""
    return True


def kept(values: Values) -> Values:
    """What a callback has captured, where later writes do not reach it."""
    return tuple(each.copy() if isinstance(each, np.ndarray) else each for each in values)


def require_constant(value: Any, cause: str, advice: str) -> None:
    """Refuse a library's object whose code may reach what needs a derivative.

    On the tape, the library's own arrays refuse to take it.
    """


def picked(values: Values, positions: Positions) -> Values:
    return tuple(values[i] for i in positions)


def spread(values: Values, positions: Positions, count: int) -> Values:
    """`count` derivatives, which are zero but for the `values` at the `positions`."""
    given = dict(zip(positions, values, strict=True))
    return tuple(given.get(i) for i in range(count))


def parameters_of(function: Any) -> tuple[str, ...] | None:
    """The names of a function's positional parameters. None if they are not known."""
    return tuple(positional_names(signature_of(function))) or None


def is_opaque(value: Any) -> bool:
    """Whether the compiler knows nothing of a value, so that only a plain call can look at it."""
    return False


def setting(value: Any) -> Any:
    """A flag or a text that decides the form of a result. The compiler takes it as a literal."""
    return value


def fastest(solver: Any) -> Any:
    """SciPy's solver or, under `jit`, the same method in machine code if there is that."""
    return solver


def writes_state(where: Location | None) -> UnsupportedError:
    return UnsupportedError(
        "A solver or its callback writes to an argument, or to other state outside itself, and "
        "that needs a derivative. Only the solver's result has one.",
        "Work on a new array, or store srcdiff.stop_gradient of the value.",
        where,
    ).final()


def attribute_of(function: Any, name: str, default: Any) -> Any:
    """`getattr`. The compiler may not have made a real function of a nested one."""
    return getattr(function, name, default)
