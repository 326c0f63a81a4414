"""What real containers and objects may hold, and what unknown code can reach.

These facts ignore the order of statements: a field has the join of everything that is ever stored
in it. An object that unknown code can reach has leaked, and then may hold anything.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable
from dataclasses import replace
from random import Random

import numpy as np

from srcdiff.externals.paths import Path, Step
from srcdiff.ir import types as t
from srcdiff.ir.types import SHARED, Numeric, Ref, Region, Site, Type
from srcdiff.ops.library import GENERATORS
from srcdiff.specialize.state import externals as ext
from srcdiff.specialize.state.facts import ITEM, KEY

#: Objects of these classes refer to nothing that could be active.
INERT = (str, bytes, range, slice, np.dtype, np.random.Generator, np.random.RandomState, Random)


def family(cls: type) -> type:
    """The class under which stores into external objects are recorded."""
    return next((base for base in (list, dict, deque, set) if issubclass(cls, base)), cls)


class Storage:
    def __init__(self, externals: ext.Externals) -> None:
        self.externals, self.facts = externals, externals.facts
        #: The memory that active values are written into.
        self.active_regions = self.facts.active_regions

    @property
    def unknown_is_active(self) -> bool:
        return SHARED in self.active_regions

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
        if isinstance(type_, t.Foreign):
            return replace(type_, regions=frozenset(map(self.canonical, type_.regions)))
        if not isinstance(type_, Numeric):
            return type_
        regions = frozenset(() if type_.is_scalar else map(self.canonical, type_.regions))
        active = type_.active or not regions.isdisjoint(self.active_regions)
        active = active and type_.may_be_inexact
        if regions == type_.regions and active == type_.active:
            return type_
        return Numeric(type_.variants, type_.rank, regions, active)

    def is_active(self, type_: Type, seen: set[Site] | None = None) -> bool:
        """Whether a value of this type may be, or may hold, an active one."""
        seen = set() if seen is None else seen
        match self.settle(type_):
            case Numeric(active=active):
                return active
            case t.TupleOf(items=items):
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
            case t.TupleOf():
                for item in type_.items:
                    self.leak(item)
            case Ref():
                for site in type_.sites:
                    if isinstance(site, Path):
                        self.leak_group(self.externals.group(site))
                    elif facts.note(facts.leaked, site):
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
        joined = t.join(left, right)
        if joined is t.UNKNOWN:
            self.leak(left)
            self.leak(right)
        elif isinstance(joined, t.TupleOf) and isinstance(left, t.TupleOf):
            for pair in zip(left.items, getattr(right, "items", ()), strict=False):
                self.widen(*pair)
        return joined

    def store(self, owner: Type, field: Hashable, held: Type) -> None:
        """Note that a field may hold a value. With `NEVER`, note only that the field changes."""
        if not isinstance(owner, Ref):
            self.leak(held)
            self.leak_group(ext.OUTSIDE)
            return
        for site in owner.sites:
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
        return not changes or issubclass(owner.cls, (tuple, frozenset))

    def load(
        self, owner: Type, field: Hashable, key: tuple[Hashable] | None = None, own: bool = False
    ) -> Type:
        """The type of a field. `key` narrows the items of an external dict to one.

        With `own`, an attribute is sought in the object's dict alone, so that nothing computes it.
        """
        if not isinstance(owner, Ref):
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
        found = self.externals.peek(path)
        if has_unknown(found):
            self.leak_group(self.externals.group(site))
        self.use_heap_for(replace(owner, sites=frozenset({site})), found)
        stored = self.facts.fields.get(ext.STORED, {})
        return self.widen(found, stored.get((family(owner.cls), field), t.NEVER))

    def use_heap_for(self, owner: Type, reached: Type | None = None) -> None:
        """Note that leaves of `owner` are reached at run time, and not by fixed paths."""
        sites = owner.sites if isinstance(owner, Ref) else ()
        if reached is not None and not self.is_active(reached):
            return
        if any(isinstance(site, Path) and self.externals.in_wrt(site) for site in sites):
            self.facts.note(self.facts.flags, ext.HEAP_ENTRY)
            self.facts.flags.add(ext.COPY_ARGUMENTS)


def has_unknown(type_: Type) -> bool:
    items = type_.items if isinstance(type_, t.TupleOf) else ()
    return type_ is t.UNKNOWN or any(map(has_unknown, items))
