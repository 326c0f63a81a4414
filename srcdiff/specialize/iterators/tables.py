"""Tell a table of constants from a program's structure, so that a loop over data is not unrolled.

`for dose, t, c in subjects` must compile to one loop however few the subjects are, whereas a loop
over layers or callbacks needs a copy of its body for each. Rows that are all alike are data.
That is a guess: if it leaves a call to run time, the function is specialised again without it.
"""

from __future__ import annotations

import operator
from collections import deque

from srcdiff.externals.paths import Path
from srcdiff.ir import types as t
from srcdiff.ir.nodes import Const, Pack, Value
from srcdiff.runtime import trees
from srcdiff.specialize.control import sequences
from srcdiff.specialize.iterators.loops import Indexed, Native
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import ITEM, Context
from srcdiff.specialize.state.facts import WrongGuess

#: With fewer rows, straight code is about as short as the loop, and quicker.
FEWEST_ROWS = 4
#: How deep the fields of a row are compared.
DEEPEST = 3
GUESS = "tables are data"


def form_of(row: object, depth: int = 0) -> object:
    """What rows must share if each of their fields is to have one type."""
    if number := t.numeric_type(row):
        return number.rank
    if type(row) is str:
        return str
    parts = trees.children(row) if depth < DEEPEST else None
    if parts is None:
        # Anything else, such as a function, may need a body of its own, so it is like no other.
        return None if row is None else object()
    forms = {key: form_of(part, depth + 1) for key, part in parts.items()}
    return type(row), frozenset(forms.values() if type(row) is list else forms.items())


def path_of(ctx: Context, source: Value) -> Path | None:
    if isinstance(source, Pack):
        return next((path for path, x in ctx.externals.values.items() if x is source), None)
    return sequences.stable_path(ctx, source, (list, deque))


def rows_of(ctx: Context, source: Value) -> Native | None:
    """A loop's items, if it runs over a short table from outside. A long one is never unrolled."""
    path = path_of(ctx, source)
    if path is None or GUESS in ctx.facts.wrong_guesses or ctx.active(source):
        return None
    rows = ctx.externals.example(path)
    if not FEWEST_ROWS <= len(rows) <= sequences.SHORT:
        return None
    if len(set(map(form_of, rows)) - {form_of([])}) > 1:
        return None
    if ctx.is_native and isinstance(source, Pack):
        # A kernel could not hold these as columns, so it takes them apart.
        return None
    if isinstance(source, Pack):
        found = Native(ctx.externals.holders[path], t.join_all(map(ctx.type_of, source.items)))
        # Plain numbers are cheap to unroll over.
        is_table = isinstance(found.gives, (t.TupleOf, t.Ref))
    elif is_table := sequences.is_short(ctx, path):
        found = Native(source, ctx.load(ctx.type_of(source), ITEM))
    ctx.facts.guesses.update([GUESS] * is_table)
    return found if is_table else None


def review(ctx: Context) -> None:
    """At the end of a pass."""
    if GUESS in ctx.facts.guesses and primitives.has_gaps(ctx.block):
        raise WrongGuess(GUESS)


def by_position(ctx: Context, source: Value, rows: Native) -> Indexed:
    """The same for `zip` and its kin, whose other operands may yet ask for unrolling."""
    path = path_of(ctx, source)
    assert path

    def row(position: Value) -> Value:
        if isinstance(position, Const):
            return ctx.apply(operator.getitem, source, position)
        return ctx.emit_load(operator.getitem, (rows.iterable, position), rows.gives)

    return Indexed(Const(ctx.externals.layout(path)), row)
