"""What real containers and objects may hold, and what unknown code can reach.

These facts ignore the order of statements: a field has the join of everything that is ever stored
in it. An object that unknown code can reach has leaked, and then may hold anything.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable
from dataclasses import replace
from itertools import product
from random import Random
from typing import Any, ClassVar

import numpy as np

from srcdiff.externals.paths import Path, Step
from srcdiff.ir import types as t, unions
from srcdiff.ir.types import SHARED, Numeric, Ref, Region, Site, Type
from srcdiff.ops.library import GENERATORS
from srcdiff.specialize.state import externals as ext
from srcdiff.specialize.state.facts import ITEM, KEY, UNIONS

#: Objects of these classes refer to nothing that could be active.
INERT = (str, bytes, range, slice, np.dtype, np.random.Generator, np.random.RandomState, Random)
NAMESPACE_ATTRIBUTE = "__dict__"
#: A call of an item of a longer table of functions is bound at run time.
MOST_FUNCTIONS = 16


def family(cls: type) -> type:
    """The class under which stores into external objects are recorded."""
    return next((base for base in (list, dict, deque, set) if issubclass(cls, base)), cls)


class Storage:
    #: Whether a pass may rest on a guess, which is reviewed when the pass ends. Code that is
    #: emitted after the last pass must take the safe choice at once.
    speculates: ClassVar[bool] = True

    def __init__(self, externals: ext.Externals) -> None:
        self.externals, self.facts = externals, externals.facts
        #: The memory that active values are written into.
        self.active_regions = self.facts.active_regions

    @property
    def unknown_is_active(self) -> bool:
        return SHARED in self.active_regions

    @property
    def makes_unions(self) -> bool:
        return self.speculates and UNIONS not in self.facts.wrong_guesses

    def canonical(self, region: Region) -> Region:
        leaked = self.facts.leaked
        if isinstance(region, Path) and not self.is_private(region):
            return SHARED if self.externals.group(region) in leaked else region
        if region == t.FOREIGN and self.externals.bound_at_run_time:
            return SHARED
        if region in (t.EXTERNAL, t.FOREIGN) and leaked & {ext.ARGUMENTS, ext.OUTSIDE}:
            return SHARED
        return SHARED if region in leaked else region

    def is_private(self, path: Path) -> bool:
        """Whether a path is an argument itself, and not something that an argument holds."""
        return path.parent is None and path.step is Step.ARGUMENT

    def settle(self, type_: Type) -> Type:
        """A type as the facts so far have it."""
        if isinstance(type_, t.TupleOf):
            return t.TupleOf(type_.cls, tuple(map(self.settle, type_.items)))
        if isinstance(type_, t.Either):
            options = frozenset(map(self.settle, type_.options))
            return t.Either(options) if self.speculates else t.UNKNOWN
        if isinstance(type_, t.Foreign):
            return replace(type_, regions=frozenset(map(self.canonical, type_.regions)))
        if not isinstance(type_, Numeric):
            return type_
        regions = frozenset(() if type_.is_scalar else map(self.canonical, type_.regions))
        active = type_.active or not regions.isdisjoint(self.active_regions)
        active = active and type_.may_be_inexact
        if regions == type_.regions and active == type_.active:
            return type_
        return Numeric(type_.variants, type_.rank, regions, active, type_.units, type_.most_rank)

    def is_active(self, type_: Type, seen: set[Site] | None = None) -> bool:
        """Whether a value of this type may be, or may hold, an active one."""
        seen = set() if seen is None else seen
        match self.settle(type_):
            case Numeric(active=active):
                return active
            case t.TupleOf(items=items) | t.Either(options=items):
                return any(self.is_active(item, seen) for item in items)
            case Ref(sites=sites):
                fresh = sites - seen
                seen |= fresh
                return any(self.site_is_active(site, seen) for site in fresh)
            case t.Foreign():
                return False
            case t.Opaque(cls=cls) if not issubclass(cls, (*INERT, *GENERATORS)):
                # A library's object from outside may hold whatever unknown code has stored there.
                is_exposed = self.externals.bound_at_run_time or ext.OUTSIDE in self.facts.leaked
                return is_exposed and self.unknown_is_active
        return type_ is t.UNKNOWN and self.unknown_is_active

    def site_is_active(self, site: Site, seen: set[Site]) -> bool:
        if self.has_leaked(site):
            return self.unknown_is_active
        if isinstance(site, Path):
            regions = self.facts.active_regions
            written = any(isinstance(r, Path) and not self.is_private(r) for r in regions)
            if self.externals.bound_at_run_time or self.externals.in_wrt(site):
                return True
            if written or t.EXTERNAL in regions:
                return True
            site = ext.STORED
        return any(self.is_active(each, seen) for each in self.facts.fields.get(site, {}).values())

    def has_leaked(self, site: Site) -> bool:
        return (self.externals.group(site) if isinstance(site, Path) else site) in self.facts.leaked

    def leak(self, type_: Type) -> None:
        """Note that unknown code can reach a value of this type."""
        facts = self.facts
        match type_:
            case Numeric() | t.Foreign():
                if self.is_active(type_):
                    facts.note(facts.active_regions, SHARED)
                for region in type_.regions - {SHARED}:
                    self.leak_region(region)
            case t.TupleOf(items=items) | t.Either(options=items):
                for item in items:
                    self.leak(item)
            case Ref():
                for site in type_.sites:
                    if isinstance(site, Path):
                        self.leak_group(self.externals.group(site))
                    elif facts.note(facts.leaked, site):
                        if type_.cls in ext.CALLBACKS[:2]:
                            # Whoever calls it may run code that assigns to globals.
                            self.leak_group(ext.OUTSIDE)
                        for held in list(facts.fields.get(site, {}).values()):
                            self.leak(held)

    def leak_region(self, region: Region) -> None:
        if region == t.EXTERNAL:
            self.leak_group(ext.OUTSIDE)
            self.leak_group(ext.ARGUMENTS)
        elif isinstance(region, Path) and not self.is_private(region):
            self.leak_group(self.externals.group(region))
        else:
            self.facts.note(self.facts.leaked, region)

    def leak_group(self, group: str) -> None:
        facts, call = self.facts, self.externals.call
        if not facts.note(facts.leaked, group):
            return
        for held in list(facts.fields.get(ext.STORED, {}).values()):
            self.leak(held)
        if group == ext.ARGUMENTS and not self.externals.bound_at_run_time:
            facts.flags.add(ext.COPY_ARGUMENTS)
            are_numbers = all(t.numeric_type(call.args[i]) for i in call.wrt)
            if ext.ENTANGLED in facts.flags or not are_numbers:
                facts.flags.add(ext.HEAP_ENTRY)
                facts.active_regions.add(SHARED)

    def widen(self, left: Type, right: Type) -> Type:
        """The join of two types. What it loses track of has leaked."""
        joined = self.externals.unite(left, right) if self.speculates else t.join(left, right)
        if has_unknown(joined):
            self.leak_lost(left, joined)
            self.leak_lost(right, joined)
        return joined

    def leak_lost(self, type_: Type, joined: Type) -> None:
        if joined is t.UNKNOWN:
            self.leak(type_)
        for pair in product(unions.options_of(type_), unions.options_of(joined)):
            if isinstance(pair[0], t.TupleOf) and isinstance(pair[1], t.TupleOf):
                for item, wider in zip(pair[0].items, pair[1].items, strict=True):
                    self.leak_lost(item, wider)

    def store(self, owner: Type, field: Hashable, held: Type) -> None:
        """Note that a field may hold a value. With `NEVER`, note only that the field changes."""
        if not isinstance(owner, Ref):
            self.leak(held)
            self.leak(owner if isinstance(owner, t.Either) else t.NEVER)
            self.leak_group(ext.OUTSIDE)
            return
        for site in owner.sites:
            if isinstance(site, Path) and site.key == NAMESPACE_ATTRIBUTE:
                # The write changes an attribute too, whose name is not known.
                self.leak_group(self.externals.group(site))
            if self.has_leaked(site):
                self.leak(held)
            if isinstance(site, Path):
                if self.externals.group(site) == ext.ARGUMENTS:
                    self.facts.note(self.facts.flags, ext.COPY_ARGUMENTS)
                self.store_field(ext.STORED, (family(owner.cls), field), held)
            else:
                self.store_field(site, field, held)

    def store_field(self, site: Site, field: Hashable, held: Type) -> None:
        fields = self.facts.fields.setdefault(site, {})
        wider = self.widen(fields.get(field, t.NEVER), held)
        if field not in fields or wider != fields[field]:
            fields[field] = wider
            self.facts.changed = True

    def is_stable(self, owner: Ref, path: Path, field: Hashable) -> bool:
        """Whether a field of an external object keeps its value while the function runs."""
        stored = self.facts.fields.get(ext.STORED, {})
        changes = self.has_leaked(path) or (family(owner.cls), field) in stored
        if path.key == NAMESPACE_ATTRIBUTE:
            changes |= bool(self.stored_attributes(path))
        return not changes or issubclass(owner.cls, (tuple, frozenset))

    def load(
        self, owner: Type, field: Hashable, key: tuple[Hashable] | None = None, own: bool = False
    ) -> Type:
        """The type of a field. `key` narrows the items of an external dict to one.

        With `own`, an attribute is sought in the object's dict alone, so that nothing computes it.
        """
        if not isinstance(owner, Ref):
            self.leak(owner if isinstance(owner, t.Either) else t.NEVER)
            self.facts.note(self.facts.flags, ext.UNKNOWN_LOADS)
            return t.UNKNOWN
        result: Type = t.NEVER
        for site in owner.sites:
            if self.has_leaked(site):
                found: Type = t.UNKNOWN
            elif isinstance(site, Path):
                found = self.load_external(owner, site, field, key, own)
            else:
                found = self.facts.fields.get(site, {}).get(field, t.NEVER)
            result = self.widen(result, found)
        return self.settle(result)

    def load_external(
        self, owner: Ref, site: Path, field: Hashable, key: tuple[Hashable] | None, own: bool
    ) -> Type:
        if field == ITEM and key and self.is_stable(owner, site, ITEM):
            path = site.item(key[0])
        elif field in (ITEM, KEY):
            path = Path(site, Step.EACH if field == ITEM else Step.KEYS)
        else:
            path = site.attribute("__dict__").item(field) if own else site.attribute(str(field))
        found = t.NEVER
        for each in self.one_by_one(owner, path):
            held = self.externals.peek(each)
            found = self.widen(found, self.externals.as_nodes(held) if self.speculates else held)
        if site.key == NAMESPACE_ATTRIBUTE and field in (ITEM, KEY):
            for held in self.stored_attributes(site):
                found = self.widen(found, held if field == ITEM else t.TEXT)
        if has_unknown(found):
            self.leak_group(self.externals.group(site))
        self.finds_leaves_of(replace(owner, sites=frozenset({site})), found)
        stored = self.facts.fields.get(ext.STORED, {})
        return self.widen(found, stored.get((family(owner.cls), field), t.NEVER))

    def one_by_one(self, owner: Ref, path: Path) -> list[Path]:
        """In a short table of functions each has a path of its own, and so can be inlined."""
        site = path.parent
        if path.step is not Step.EACH or not (site and site.is_single and self.makes_unions):
            return [path]
        items = self.externals.found(path)
        if not any(type(item) in ext.CALLBACKS for item in items) or len(items) > MOST_FUNCTIONS:
            return [path]
        if owner.cls not in (list, dict) or site in self.externals.call.varying:
            return [path]
        layout = self.externals.layout(site)
        return [site.item(key) for key in (layout if owner.cls is dict else range(layout))]

    def stored_attributes(self, namespace: Path) -> list[Type]:
        """What the function may put into the `__dict__` of objects from outside."""
        assert namespace.parent
        classes = set(map(type, self.externals.found(namespace.parent)))
        stored: dict[Any, Type] = self.facts.fields.get(ext.STORED, {})
        return [held for key, held in stored.items() if key[0] in classes]

    def finds_leaves_of(self, owner: Type, reached: Type | None = None) -> None:
        """Note that leaves of `owner` are reached at run time, and not by fixed paths."""
        options = unions.options_of(owner)
        sites = [site for each in options if isinstance(each, Ref) for site in each.sites]
        if reached is not None and not self.is_active(reached):
            return
        if any(isinstance(site, Path) and self.externals.in_wrt(site) for site in sites):
            self.facts.flags.add(ext.FOUND_LEAVES)


def has_unknown(type_: Type) -> bool:
    match type_:
        case t.TupleOf(items=parts) | t.Either(options=parts):
            return any(map(has_unknown, parts))
    return type_ is t.UNKNOWN
