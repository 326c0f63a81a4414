"""How a recorder applies the registry's rule to one call."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Sequence
from functools import cached_property
from inspect import BoundArguments, Signature
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from srcdiff.errors import SrcdiffError, UnsupportedError, advice_without_rule, describe
from srcdiff.ir import types as t
from srcdiff.ir.nodes import Const, Method, Pack, Var
from srcdiff.ops import library
from srcdiff.ops.records import record_of
from srcdiff.rules import binding, policy
from srcdiff.rules import templates as interfaces
from srcdiff.rules.policy import Treatment
from srcdiff.rules.registry import RULES, Linear, Mode, Registry, Template, using
from srcdiff.runtime import finite
from srcdiff.runtime.numerics.kinks import divisor
from srcdiff.runtime.own_values import with_slope
from srcdiff.tape.hooks.interception import hooked, opened
from srcdiff.tape.watched import dispatch, nesting
from srcdiff.tape.watched.nesting import Flattened, Slot
from srcdiff.tape.watched.values import WATCHED, Path, plain, users_location

#: For each parameter, its default, or the slots of the operands that make it up.
Parameters = dict[str, Any]


class Rule:
    """As it stands, this class is the lack of a rule. `detail` says for which argument."""

    #: Python code that computes the function from simpler ones.
    definition: Any = None
    template: Template | Linear | None = None

    def __init__(self, function: Any, mode: Mode, detail: str = "") -> None:
        self.function, self.mode, self.detail = function, mode, detail
        #: What a recorder has worked out for each choice of active operands.
        self.plans: dict[tuple[int, ...], Any] = {}

    @property
    def name(self) -> str:
        return (
            f".{self.function.name}()" if type(self.function) is Method else describe(self.function)
        )

    def refusal(self, detail: str = "") -> SrcdiffError:
        mode, detail = self.mode.name.lower(), detail or self.detail
        return self.mode.error(
            f"`{self.name}` has no {mode}-mode rule{detail and ' for ' + detail}, and its result "
            "needs a derivative.",
            advice_without_rule(
                None if type(self.function) is Method else self.name, self.mode.value
            ),
            users_location(),
        )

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
    def __init__(
        self,
        rule: Rule,
        definition: Any,
        signature: Signature,
        parameters: Parameters,
        names: tuple[str, ...] = (),
    ) -> None:
        super().__init__(rule.function, rule.mode)
        #: The keywords of the last operands.
        self.names = names
        self.definition, self.signature, self.parameters = definition, signature, parameters

    def run_definition(self, operands: Sequence[Any]) -> Any:
        values = {name: nesting.filled(x, operands) for name, x in self.parameters.items()}
        bound = BoundArguments(self.signature, values)
        return self.definition(*bound.args, **bound.kwargs)


class Restated(Composite):
    """A composite that gives only the derivative. The library gives the value."""

    def run_definition(self, operands: Sequence[Any]) -> Any:
        constants = [nesting.mapped(plain, operand) for operand in operands]
        value = nesting.apply(self.function, constants, self.names)
        return opened(with_slope)(value, super().run_definition(operands))


class Templated(Rule):
    template: Template | Linear

    def __init__(
        self,
        rule: Rule,
        template: Template | Linear,
        interface: interfaces.Interface,
        parameters: Parameters,
        callee: tuple[Any, tuple[str, ...]],
    ) -> None:
        super().__init__(rule.function, rule.mode)
        self.template, self.interface, self.parameters = template, interface, parameters
        #: What to call on a row of operands, and the names of the last ones.
        self.callee, self.names = callee
        self.elementwise = isinstance(template, Template) and template.elementwise
        #: Whether a zero that was not selected wins over a NaN. That of `divisor` is a warning.
        self.spares_zeros = self.elementwise and self.function is not divisor
        self.only_multiplies = library.name_of(self.function) in library.PRODUCTS
        #: The parameter that each operand is, or is a part of.
        self.places: dict[int, tuple[str, Path]] = {
            leaf: (name, path)
            for name, skeleton in parameters.items()
            for path, leaf in nesting.leaves(skeleton)
            if type(leaf) is Slot
        }
        given = list(parameters.values())
        self.defaults = given[len(self.places) :]
        self.is_flat = not any(path for _, path in self.places.values())
        self.converted = [(i, name) for i, name in enumerate(parameters) if name in self.arrays]
        #: Whether an operand without a derivative, such as an order, is computed with.
        self.has_orders = (
            (self.elementwise or isinstance(self.function, np.ufunc))
            and library.is_numerical(self.function)
            and len(self.converted) < len(parameters)
        )
        #: Whether the template takes the operands as they come, and then its defaults.
        self.is_direct = all(
            type(x) is Slot and x == i for i, x in enumerate(given[: len(self.places)])
        )

    def site(self) -> finite.Site:
        names = tuple(name for name, path in self.places.values() if not path)
        return finite.Site(self.name, users_location(), names, ())

    def reported(self, given: Any, made: Any, row: Sequence[Any]) -> tuple[Any, ...]:
        """What `finite.note_derivatives` takes after the site."""
        operands = [plain(row[i]) for i, (_, path) in self.places.items() if not path]
        return nesting.mapped(plain, given), plain(made), operands, ()

    @cached_property
    def arrays(self) -> frozenset[str]:
        """The parameters that a template takes as arrays, whatever was passed."""
        converts = library.is_numerical(self.function) and not record_of(self.function).converts
        return self.interface.differentiated if converts else frozenset()

    def operand_of(self, position: int) -> int:
        """Which operand of the call a leaf is a part of."""
        return self.callee.operands[position] if type(self.callee) is Flattened else position

    def flowing(self, active: tuple[int, ...]) -> tuple[tuple[int, ...], str]:
        """Which of the `active` operands the derivative passes through, and any that it cannot."""
        names = {i: self.places[i][0] for i in active if i in self.places}
        allowed = self.interface.differentiated | self.interface.constants
        lacking = [f"an active `{name}`" for name in names.values() if name not in allowed]
        flows = tuple(i for i, name in names.items() if name in self.interface.differentiated)
        return flows, min(lacking, default="")

    def arguments(self, row: Sequence[Any]) -> list[Any]:
        """The value of each parameter."""
        if self.is_direct and len(row) == len(self.places):
            arguments = [*row, *self.defaults]
        elif self.is_flat:
            arguments = [row[x] if type(x) is Slot else x for x in self.parameters.values()]
        else:
            return [self.argument(name, row) for name in self.parameters]
        for place, name in self.converted:
            cls = type(arguments[place])
            if cls is not np.ndarray and (cls in SEQUENCES or not self.elementwise):
                arguments[place] = self.argument(name, row)
            if not self.only_multiplies and may_wrap(arguments[place]):
                arguments[place] = arguments[place].astype(np.float64)
        if self.has_orders:
            arguments = [as_array(x) if type(x) in SEQUENCES else x for x in arguments]
            return [each.astype(np.int64) if may_wrap(each) else each for each in arguments]
        return arguments

    def argument(self, name: str, row: Sequence[Any]) -> Any:
        value = nesting.filled(self.parameters[name], row)
        if name not in self.arrays:
            return value
        if name in self.interface.sequences or self.is_variadic(name):
            return type(value)(map(as_array, value)) if type(value) in (list, tuple) else value
        return value if self.elementwise and type(value) not in SEQUENCES else as_array(value)

    def is_variadic(self, name: str) -> bool:
        parameter = self.interface.signature.parameters[name]
        return parameter.kind is parameter.VAR_POSITIONAL


SEQUENCES = (list, tuple, range, deque)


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
        skeletons: list[Any] = list(map(Slot, range(len(operands))))
        callee = function, names
        if type(function) is Flattened:
            function, skeletons, names = function.function, function.skeletons, function.names
        RULES.load()
        with using(self.registry):
            try:
                rule = self.bound(function, callee, names, skeletons, None)
            except binding.Unhandled:
                # An argument that the rule lacks is fine if it is the default, which may change.
                return self.bound(function, callee, names, skeletons, operands)
        if callee[0] is function and RULES.knows(function) and library.is_hashable(function):
            self.found[key] = rule
        return rule

    def bound(
        self,
        function: Any,
        callee: tuple[Any, tuple[str, ...]],
        names: tuple[str, ...],
        skeletons: list[Any],
        row: Sequence[Any] | None,
    ) -> Rule | None:
        rule, treatment = Rule(function, self.mode), policy.by_rule(function, self.mode)
        if treatment is Treatment.CONSTANT:
            return None
        try:
            if treatment is Treatment.COMPOSITE:
                definition = RULES.composites[function]
                signature = binding.parameters_of(definition, 0)
                parameters = bind(function, signature, names, skeletons, row)
                cls = Restated if record_of(function).is_restated else Composite
                return cls(rule, hooked(definition), signature, parameters, names)
            template = RULES.rule(function, self.mode)
            if template and (interface := interfaces.interface(function, self.mode)):
                parameters = bind(function, interface.signature, names, skeletons, row)
                return Templated(rule, template, interface, parameters, callee)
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
            signature = binding.parameters_of(function, 0)
            parameters = bind(function, signature, names, skeletons, row)
            return Composite(rule, opened(function), signature, parameters)
        return rule


def bind(
    function: Any,
    signature: Signature,
    names: tuple[str, ...],
    skeletons: list[Any],
    row: Sequence[Any] | None,
) -> Parameters:
    """Bind as the compiler does. Without a `row`, that holds whatever the operands are."""
    tags = [
        Var(t.UNKNOWN) if row is None or type(each) is not Slot else Const(row[each])
        for each in skeletons
    ]
    slots = dict(zip(map(id, tags), skeletons, strict=True))

    def skeleton(value: Any) -> Any:
        if not isinstance(value, Pack):
            return slots.get(id(value), getattr(value, "value", None))
        items = list(map(skeleton, value.items))
        if value.cls is dict:
            return dict(zip(value.keys or (), items, strict=True))
        return slice(*items) if value.cls is slice else tuple.__new__(value.cls, items)

    count = len(tags) - len(names)
    keywords: dict[str, Any] = dict(zip(names, tags[count:], strict=True))
    bound = binding.bind(function, signature, tuple(tags[:count]), keywords)
    return {name: skeleton(value) for name, value in bound.items()}


_found: WeakKeyDictionary[Any, dict[Mode, dict[Hashable, Rule | None]]] = WeakKeyDictionary()


def forget() -> None:
    for modes in list(_found.values()):
        for found in modes.values():
            found.clear()


RULES.listeners.append(forget)
