"""How a recorder applies the registry's rule to one call."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Sequence
from inspect import BoundArguments, Parameter, Signature
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from srcdiff.errors import SrcdiffError, UnsupportedError
from srcdiff.ir.nodes import Const, Method, Pack
from srcdiff.ops import library, record_of
from srcdiff.rules import binding, policy, refusals, templates
from srcdiff.rules.policy import Treatment
from srcdiff.rules.registry import RULES, Linear, Mode, Registry, Template, using
from srcdiff.runtime import finite
from srcdiff.runtime.numerics.kinks import divisor
from srcdiff.runtime.own_values import with_slope
from srcdiff.tape.hooks.interception import opened
from srcdiff.tape.watched import dispatch, nesting
from srcdiff.tape.watched.nesting import Flattened, Slot
from srcdiff.tape.watched.values import WATCHED, Path, plain, users_location

#: For each parameter, its default, or the slots of the operands that make it up.
Parameters = dict[str, Any]
#: The leaves of a call's operands, in order.
Row = Sequence[Any]
SEQUENCES = (list, tuple, range, deque)


class Rule:
    """The base class stands for a missing rule. `detail` says for which use it is missing."""

    #: Python code that computes the function from simpler ones.
    definition: Any = None
    template: Template | Linear | None = None

    def __init__(self, function: Any, mode: Mode, detail: str = "") -> None:
        self.function, self.mode, self.detail = function, mode, detail
        #: What a recorder has worked out for each choice of active operands.
        self.plans: dict[tuple[int, ...], Any] = {}

    @property
    def name(self) -> str:
        return library.name_for(self.function)

    def refusal(self, detail: str = "") -> SrcdiffError:
        return refusals.no_rule(self.function, self.mode, detail or self.detail, users_location())

    def site(self) -> finite.Site | None:
        return None

    def cannot_return(self, leaf: Any) -> SrcdiffError:
        if self.template is None:
            return self.refusal()
        if type(leaf) in WATCHED:
            cause = f"`{self.name}` has a rule, but reads a watched value that is not an argument."
            return UnsupportedError(cause, "Pass the value as an argument.", users_location())
        return UnsupportedError(
            f"`{self.name}` gives a {type(leaf).__name__}, which cannot hold a derivative.",
            "Compute with floats and plain NumPy arrays.",
            users_location(),
        )


class Composite(Rule):
    def __init__(self, call: Flattened, mode: Mode, definition: Any, row: Row | None) -> None:
        super().__init__(call.function, mode)
        self.signature = binding.parameters_of(definition, 0)
        self.parameters = bind(call, self.signature, row)
        self.definition, self.names = opened(definition), call.names
        self.is_restated = record_of(self.function).is_restated

    def run_definition(self, operands: Row) -> Any:
        if not self.is_restated:
            return self.apply_definition(operands)
        # The library gives the value, and the definition only the derivative.
        constants = [nesting.mapped(plain, operand) for operand in operands]
        value = nesting.apply(self.function, constants, self.names)
        return opened(with_slope)(value, self.apply_definition(operands))

    def apply_definition(self, operands: Row) -> Any:
        values = {name: nesting.filled(x, operands) for name, x in self.parameters.items()}
        bound = BoundArguments(self.signature, values)
        return self.definition(*bound.args, **bound.kwargs)


class Templated(Rule):
    template: Template | Linear

    def __init__(
        self, call: Flattened, mode: Mode, interface: templates.Interface, row: Row | None
    ) -> None:
        super().__init__(call.function, mode)
        self.call, self.interface, self.template = call, interface, interface.rule
        self.parameters = bind(call, interface.signature, row)
        is_nested = any(type(each) is not Slot for each in call.skeletons)
        #: What to call on a row of leaves, and the names of the last ones.
        self.callee = call if is_nested else call.function
        self.names = () if is_nested else call.names
        #: Whether a zero that was not selected wins over a NaN. That of `divisor` is a warning.
        self.spares_zeros = interface.elementwise and self.function is not divisor
        #: The parameter that each operand is, or is a part of.
        self.places: dict[int, tuple[str, Path]] = {
            leaf: (name, path)
            for name, skeleton in self.parameters.items()
            for path, leaf in nesting.leaves(skeleton)
            if type(leaf) is Slot
        }
        given = list(self.parameters.values())
        self.defaults = given[len(self.places) :]
        self.is_flat = not any(path for _, path in self.places.values())
        #: Whether the template takes the operands as they come, and then its defaults.
        leading = enumerate(given[: len(self.places)])
        self.is_direct = all(type(each) is Slot and each == i for i, each in leading)
        #: The parameters whose operands may need converting, and the dtype for narrow integers.
        self.converted = [
            (i, name, interface.wider_dtype(name, np.float64))
            for i, name in enumerate(self.parameters)
            if name in interface.arrays or name in interface.widened or interface.broadcasts_all
        ]

    def site(self) -> finite.Site:
        names = tuple(name for name, path in self.places.values() if not path)
        return finite.Site(self.name, users_location(), names, ())

    def reported(self, given: Any, made: Any, row: Row) -> tuple[Any, ...]:
        """What `finite.note_derivatives` takes after the site."""
        operands = [plain(row[i]) for i, (_, path) in self.places.items() if not path]
        return nesting.mapped(plain, given), plain(made), operands, ()

    def flowing(self, active: tuple[int, ...]) -> tuple[tuple[int, ...], str]:
        """Which of the `active` operands the derivative passes through, and any that it cannot."""
        names = {i: self.places[i][0] for i in active if i in self.places}
        flows = tuple(i for i, name in names.items() if name in self.interface.differentiated)
        return flows, min(filter(None, map(self.interface.refused, names.values())), default="")

    def arguments(self, row: Row) -> list[Any]:
        """The value of each parameter."""
        if self.is_direct and len(row) == len(self.places):
            arguments = [*row, *self.defaults]
        elif self.is_flat:
            arguments = [row[x] if type(x) is Slot else x for x in self.parameters.values()]
        else:
            arguments = [self.argument(name, row) for name in self.parameters]
        for place, name, wider in self.converted:
            cls = type(arguments[place])
            if cls is not np.ndarray and self.is_flat:
                if cls in SEQUENCES or not self.interface.elementwise:
                    arguments[place] = self.argument(name, row)
            if wider is not None and may_wrap(arguments[place]):
                arguments[place] = arguments[place].astype(wider)
        return arguments

    def argument(self, name: str, row: Row) -> Any:
        interface, value = self.interface, nesting.filled(self.parameters[name], row)
        if name not in interface.arrays:
            is_integer = name in interface.widened and name not in interface.differentiated
            needs_array = type(value) in SEQUENCES and (interface.broadcasts_all or is_integer)
            return as_array(value) if needs_array else value
        is_variadic = interface.signature.parameters[name].kind is Parameter.VAR_POSITIONAL
        if name in interface.sequences or is_variadic:
            return type(value)(map(as_array, value)) if type(value) in (list, tuple) else value
        return value if interface.elementwise and type(value) not in SEQUENCES else as_array(value)


def may_wrap(value: Any) -> bool:
    """Whether a template's `y - 1` or `y * y` could wrap around in an operand's own type."""
    is_numpys = type(value) not in WATCHED and isinstance(value, (np.ndarray, np.generic))
    return is_numpys and value.dtype.kind in "biu" and value.dtype != np.int64


def as_array(value: Any) -> Any:
    """A sequence as an array, and one of Python's floats as one of NumPy's."""
    data = value.raw if type(value) in WATCHED else value
    if type(data) is float or type(data) is complex:
        return dispatch.either(np.float64 if type(data) is float else np.complex128, value)
    if not isinstance(data, SEQUENCES):
        return value
    return dispatch.call(np.array, (value,)) if nesting.holds_watched(value) else np.array(value)


class RuleBook:
    """The rules of one registry in one mode, each bound once for each way of calling."""

    def __init__(self, registry: Registry | None, mode: Mode) -> None:
        self.registry, self.mode = registry, mode
        self.found = _found.setdefault(registry or RULES, {}).setdefault(mode, {})

    def rule_for(
        self, function: Any, operands: Sequence[Any], names: tuple[str, ...]
    ) -> Rule | None:
        """None for a function whose derivative is zero."""
        key = function, len(operands), names
        try:
            return self.found[key]
        except (KeyError, TypeError):
            pass
        call = function
        if type(call) is not Flattened:
            places = range(len(operands))
            call = Flattened(function, list(map(Slot, places)), names, list(places))
        RULES.load()
        with using(self.registry):
            try:
                rule = self.bound(call, None)
            except binding.Unhandled:
                # An argument that the rule lacks is fine if it is the default, which may change.
                return self.bound(call, operands)
        if call is not function and RULES.knows(function) and library.is_hashable(function):
            self.found[key] = rule
        return rule

    def bound(self, call: Flattened, row: Row | None) -> Rule | None:
        function, mode = call.function, self.mode
        rule, treatment = Rule(function, mode), policy.by_rule(function, mode)
        if treatment is Treatment.CONSTANT:
            return None
        try:
            if treatment is Treatment.COMPOSITE:
                return Composite(call, mode, RULES.composites[function], row)
            if interface := templates.interface(function, mode):
                return Templated(call, mode, interface, row)
        except binding.Unhandled as unhandled:
            if row is None:
                raise
            rule.detail = str(unhandled)
        is_method = type(function) is Method
        if library.is_mutator(function) and (library.is_numerical(function) or is_method):
            raise rule.refusal()
        is_users = isinstance(function, FunctionType) and not library.is_numerical(function)
        if is_users and not RULES.knows(function):
            # Only another recorder's registry has a rule for it.
            return Composite(call, mode, function, row)
        return rule


def bind(call: Flattened, signature: Signature, row: Row | None) -> Parameters:
    """Bind as the compiler does. Without a `row`, the result holds for any operands."""
    operands = [Const(row[x]) if row and type(x) is Slot else None for x in call.skeletons]
    bound, positions = binding.bind_tags(call.function, signature, operands, call.names)

    def skeleton(value: Any) -> Any:
        if not isinstance(value, Pack):
            return call.skeletons[positions[value]] if value in positions else value.value
        items = list(map(skeleton, value.items))
        if value.cls is dict:
            return dict(zip(value.keys or (), items, strict=True))
        return slice(*items) if value.cls is slice else tuple.__new__(value.cls, items)

    return {name: skeleton(value) for name, value in bound.items()}


_found: WeakKeyDictionary[Any, dict[Mode, dict[Hashable, Rule | None]]] = WeakKeyDictionary()


def forget() -> None:
    for modes in list(_found.values()):
        for found in modes.values():
            found.clear()


RULES.listeners.append(forget)
