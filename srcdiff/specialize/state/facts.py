"""What one pass of the specialiser learns for the next.

Each pass starts from the hope that nothing escapes, nothing is written and containers are empty,
and records where that fails. Facts only grow, so the passes end; the last one learns nothing new,
and so was right throughout.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import NoReturn

from srcdiff.errors import Location, SrcdiffError
from srcdiff.externals.paths import Kind, Path
from srcdiff.ir.nodes import Stmt, Value
from srcdiff.ir.syntax import Statement
from srcdiff.ir.types import INT, Region, Site, Type
from srcdiff.ir.unions import LENGTHS
from srcdiff.runtime.links import Link
from srcdiff.specialize.state.unseen import Assignments
from srcdiff.specialize.state.values import Key, Unmerged

#: The fields of a container, beside the attribute names of an object.
ITEM, KEY = "[item]", "[key]"
#: The guess that values of a few classes, and calls of a few functions, can stay typed.
UNIONS = "unions"
#: The guess that the call can start again, should a value of unknown type not be a number.
NUMBERS = "numbers"
#: After this many restarts for variables of one call, or of one name, all such are merged.
MOST_MISSES = 5
#: A variable, and the place of one leaf in the packs that it holds. -1 steps into an object.
Leaf = tuple[Key, tuple[int, ...]]


class Restart(Exception):
    """The pass made a choice that it cannot go on with."""

    def __init__(self, site: Hashable = None) -> None:
        #: The allocation that must be real, if that is all that was wrong.
        self.site = site


class WrongGuess(Exception):
    """Keeping some code general has lost a type. The facts learnt on the way must go too."""

    def __init__(self, *guesses: Hashable) -> None:
        self.guesses = guesses


class Unreachable(Exception):
    """The code emitted last always raises, so the rest of its block never runs."""


@dataclass
class LoopFacts:
    """How one loop's variables change from trip to trip."""

    types: dict[Leaf, Type] = field(default_factory=dict)
    #: For each axis whose length changes, whether it is 1 on every trip, or on none.
    varying: dict[tuple[Leaf, int], bool | None] = field(default_factory=dict)
    #: The layout of variables that are first assigned in the loop, and read on a later trip.
    placeholders: dict[Key, Value] = field(default_factory=dict)
    #: The class and layout of each object that is carried by its contents.
    records: dict[Leaf, tuple[type, Value]] = field(default_factory=dict)
    unmerged: dict[Key, Unmerged] = field(default_factory=dict)
    #: The variables that a trip may delete, and that therefore carry a flag.
    deleted: set[Key] = field(default_factory=set)

    def forget(self, key: Key) -> None:
        """Drop what is known of a variable's leaves, since its layout has changed."""
        self.types = {leaf: each for leaf, each in self.types.items() if leaf[0] != key}
        self.records = {leaf: each for leaf, each in self.records.items() if leaf[0] != key}


#: Marks a change to the variable or virtual object whose key is its operand, until the pass ends.
CHANGE = Statement("change")


@dataclass
class Snapshot:
    """The items of an iterator, made all at once; see `lookahead.py`."""

    #: The user's functions that were running, outermost first.
    callers: list[CodeType]
    where: Location | None
    #: The keys of the environment that were there before, and those of them that were read.
    earlier: set[Key]
    reads: set[Key] = field(default_factory=set)
    has_effects: bool = False
    body: list[Stmt] = field(default_factory=list)
    items: Value | None = None


class Facts:
    def __init__(self, wrong_guesses: frozenset[Hashable] = frozenset()) -> None:
        #: The guesses that these facts rest on, and those that must not be made again.
        self.guesses: set[Hashable] = set()
        self.wrong_guesses = wrong_guesses
        self.changed = False
        self.sites: dict[Hashable, int] = {}
        #: For a path that leads to many values, one of each kind.
        self.specimens: dict[Path, dict[Kind, object]] = {}
        #: Allocations and captured variables that need a real object.
        self.real: set[Hashable] = set()
        #: Variables whose values must be merged at any cost.
        self.needed: set[Key] = set()
        #: For each variable, call and name, the restarts that leaving it unmerged has cost.
        self.misses: Counter[Hashable] = Counter()
        #: Variables whose objects cannot be merged by their contents; see `records.py`.
        self.by_reference: set[Key] = set()
        #: Lists that are edited during a loop over them.
        self.resized: set[Site] = set()
        self.unrolled: set[Site] = set()
        #: Loops whose first trip stands on its own; see `peeling.py`.
        self.peeled: set[Site] = set()
        self.loops: dict[Site, LoopFacts] = {}
        #: What real objects may hold, by site and field.
        self.fields: dict[Site, dict[Hashable, Type]] = {LENGTHS: {ITEM: INT}}
        #: For each site that makes real functions, the template with their code and globals.
        self.functions: dict[Site, FunctionType] = {}
        self.templates: dict[tuple[int, int], FunctionType] = {}
        #: Sites and regions that code unknown to the compiler can reach.
        self.leaked: set[Hashable] = set()
        self.active_regions: set[Region] = set()
        #: Conditions of the whole program; `externals.py` names them.
        self.flags: set[str] = set()
        #: Powers of floats that may be complex; see `powers.py`.
        self.complex_powers: set[Hashable] = set()
        #: Operands that are used after a call may have destroyed them; see `overwriting.py`.
        self.spent: set[Hashable] = set()
        #: What unseen code may assign to, once somebody has asked; see `unseen.py`.
        self.assignments: Assignments | None = None
        #: Functions that are left to the tape for how they use an iterator, and why.
        self.taped: dict[CodeType, SrcdiffError] = {}
        #: Functions that leave the calls in their branches to run time; see `calls/sizes.py`.
        self.switches: set[Hashable] = set()
        #: The inlined calls whose function goes on to call itself; see `calls/recursion.py`.
        self.recursive: set[Hashable] = set()
        self.nested_rounds = 0
        #: Each such call with a parameter that walks a tree from outside.
        self.walkers: set[Hashable] = set()
        #: By the path of its root, the links that the function follows in a tree from outside.
        self.links: dict[Hashable, frozenset[Link]] = {}

    def note(self, known: set[Hashable] | set[str], fact: Hashable) -> bool:
        """Add a fact to one of the sets, and say whether it is new."""
        if fact in known:
            return False
        known.add(fact)  # type: ignore[arg-type]
        self.changed = True
        return True

    def must_merge(self, key: Key) -> bool:
        """Hope ends where it keeps failing, or a long function would take a pass per variable."""
        parts = key if isinstance(key, tuple) else ()
        return key in self.needed or any(self.misses[part] >= MOST_MISSES for part in parts)

    def restart_merging(self, key: Key) -> NoReturn:
        # It may be needed already, if that came to light only after it had been left unmerged.
        assert not self.misses[key], "a pass would repeat itself"
        self.misses.update((key, *key) if isinstance(key, tuple) else (key,))
        self.needed.add(key)
        self.restart()

    def restart_with(self, known: set[Hashable], fact: Hashable) -> NoReturn:
        assert fact not in known, "a pass would repeat itself"
        known.add(fact)
        self.restart(fact if known is self.real else None)

    def restart_taping(self, code: CodeType, obstacle: SrcdiffError) -> NoReturn:
        assert code not in self.taped, "a pass would repeat itself"
        self.taped[code] = obstacle
        self.restart()

    def restart(self, site: Hashable = None) -> NoReturn:
        self.loops.clear()
        raise Restart(site)
