"""The errors about rules that the compiler and the tape both raise."""

from __future__ import annotations

from typing import Any

from srcdiff.errors import Location, SrcdiffError, UnsupportedError, importable_name
from srcdiff.ops.library import module_of, name_for
from srcdiff.rules.registry import RULES, Mode
from srcdiff.runtime import tensors


def no_rule(function: Any, mode: Mode, detail: str, where: Location | None) -> SrcdiffError:
    """`detail` says which use of the function has no rule, if others have one."""
    rule = f"{mode.name.lower()}-mode rule{detail and ' for ' + detail}"
    cause = f"`{name_for(function)}` has no {rule}, and its result needs a derivative."
    if detail.startswith("an active") and (function, mode) in RULES.user_defined:
        advice = (
            "Its template needs a `d[...]` of that parameter, which must be made of numbers, "
            "arrays or a sparse matrix. Pass what a callback holds as an argument of its own, or "
            "use srcdiff.implicit. For a constant, pass srcdiff.stop_gradient(...)."
        )
        return mode.error(cause, advice, where)
    return mode.error(cause, advice_without_rule(function, mode), where)


def opaque_call(
    function: Any,
    where: Location | None,
    mode: Mode = Mode.REVERSE,
    error: type[SrcdiffError] = UnsupportedError,
) -> SrcdiffError:
    return error(
        f"`{name_for(function)}` is given a value that needs a derivative, but it is library or "
        "compiled code and has no derivative rule.",
        advice_without_rule(function, mode),
        where,
    ).final()


def advice_without_rule(function: Any, mode: Mode) -> str:
    """A rule is advised only for a public name that can be imported, and not for an operator."""
    name = tensors.name_of(function) or importable_name(function)
    if module_of(function).startswith("pandas"):
        first = "Compute this step with NumPy, on `.to_numpy()`"
    elif not name or "._" in name or module_of(function) in ("_operator", "builtins"):
        first = "Call it in a function of your own that has a template"
    else:
        name = name.removeprefix("__main__.").replace("numpy.", "np.", 1)
        first = f"Give it a template with @srcdiff.{mode.value}({name})"
    return f"{first}, or pass srcdiff.stop_gradient(...) to treat the value as a constant."


def hidden_write(function: Any, where: Location | None) -> SrcdiffError:
    cause = "has a rule, which covers only its result, but it writes to an argument."
    advice = "Make it work on a copy, and return what it changes."
    return UnsupportedError(f"`{name_for(function)}` {cause}", advice, where).final()


def write_into_outside_object(where: Location | None) -> SrcdiffError:
    return UnsupportedError(
        "Values that need a derivative are written into a library's object, such as a sparse "
        "matrix or a data frame, that was made outside this function.",
        "Write into a copy that is made here, or build a new one from the values.",
        where,
    ).final()


def unreadable_derivative(name: str, where: Location | None) -> SrcdiffError:
    cause = f"`d[{name}]` is not something that this template can read."
    advice = "An adjoint reads `d` of the result, and a tangent `d` of the parameters."
    return UnsupportedError(cause, advice, where)
