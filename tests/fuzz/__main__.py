"""Try many random programs, and print each fault in its shortest form.

PYTHONPATH=tests python -m fuzz --programs 1000 --first 5000 --checks reverse forward
"""

from __future__ import annotations

import argparse
import ast
import re
import signal
import sys
import traceback
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import count, islice

from fuzz.compare import CHECKS, Point, Unusable, compare, points_of
from fuzz.programs import Program, numbered, recursive, with_records

#: Shorter programs than this, in characters, are not worth compiling.
SHORTEST = 200
#: The processor time that one check may take.
SECONDS = 3
#: The checks that need Numba, and ten times as long.
COMPILED = ("jit", "threads")


class TooSlow(BaseException):
    """Not an `Exception`, so that neither the program nor the compiler catches it."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise TooSlow

    before = signal.signal(signal.SIGPROF, expire)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def verdicts(program: Program, checks: list[str]) -> Iterator[tuple[str, str]]:
    """For each check `right`, `declined`, `unusable`, or words that name one kind of fault."""
    with ExitStack() as stack:
        try:
            with time_limit(SECONDS):
                points = stack.enter_context(points_of(program))
        except (Exception, TooSlow):
            # No part of srcdiff has run yet. A cut can leave any error, or a loop with no end.
            yield "any", "unusable"
            return
        for check in checks:
            yield check, judged(points, check)


def verdict(program: Program, check: str) -> str:
    ((_, found),) = verdicts(program, [check])
    return found


def judged(points: list[Point], check: str) -> str:
    try:
        with time_limit(SECONDS * (10 if check in COMPILED else 1)):
            return "right" if compare(points, check) else "declined"
    except TooSlow:
        return "too slow"
    except Unusable:
        return "unusable"
    except AssertionError as error:
        if str(error).startswith(("wrong", "an argument")):
            return str(error).partition(":")[0]
        return crash(error)
    except Exception as error:
        return crash(error)


def crash(error: BaseException) -> str:
    error = error.__cause__ or error
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = "generated code" if frame.filename.startswith("<") else frame.name
    cause = re.sub(r"\d+", "N", getattr(error, "cause", None) or str(error))
    return f"{type(error).__name__} in {place}: {cause[:70]}"


def smaller(program: Program) -> Iterator[Program]:
    """Programs with a statement removed or unwrapped, or an expression replaced by a part of it.

    Most are invalid, which one plain call shows. Hypothesis would compile nearly all of its own.
    """
    tree = ast.parse(program.text)
    places = [
        (node, name, value)
        for node in ast.walk(tree)
        for name, value in ast.iter_fields(node)
        if isinstance(value, (list, ast.expr))
    ]
    for node, name, value in sorted(places, key=lambda place: place[1] not in ("body", "orelse")):
        for option in simpler(value):
            setattr(node, name, option)
            yield replace(program, text=ast.unparse(tree) + "\n")
        setattr(node, name, value)
    if len(program.wrt) > 1:
        yield from (replace(program, wrt=(position,)) for position in program.wrt)


def simpler(value: list[ast.AST] | ast.expr) -> Iterator[object]:
    if isinstance(value, ast.expr):
        yield from (part for part in ast.iter_child_nodes(value) if isinstance(part, ast.expr))
        return
    for i, item in enumerate(value):
        if isinstance(item, ast.stmt):
            yield value[:i] + value[i + 1 :]
            if isinstance(item, (ast.If, ast.For, ast.Try)):
                yield value[:i] + item.body + value[i + 1 :]
        elif isinstance(item, ast.expr):
            yield from ([*value[:i], part, *value[i + 1 :]] for part in simpler(item))


def shrunk(program: Program, check: str, fault: str) -> Program:
    """Each sweep goes on from where it last gained, rather than trying the same cuts again."""
    start, gained = 0, False
    while True:
        for position, candidate in islice(enumerate(smaller(program)), start, None):
            if verdict(candidate, check) == fault:
                program, start, gained = candidate, position, True
                break
        else:
            if not gained:
                return program
            start, gained = 0, False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--programs", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the number of the first program")
    plain = [check for check in CHECKS if check not in COMPILED]
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=plain)
    parser.add_argument("--shown", type=int, default=2, help="programs to shrink for each fault")
    parser.add_argument("--longest", type=int, default=1500, help="in characters")
    parser.add_argument("--recursive", action="store_true", help="every program recurses")
    parser.add_argument(
        "--records", action="store_true", help="every program has a list of objects"
    )
    options = parser.parse_args()
    counts: Counter[tuple[str, str]] = Counter()
    faults: dict[tuple[str, str], list[Program]] = defaultdict(list)
    write = recursive if options.recursive else with_records if options.records else numbered
    every = ((number, write(number)) for number in count(options.first))
    suitable = (pair for pair in every if SHORTEST <= len(pair[1].text) <= options.longest)
    for number, program in islice(suitable, options.programs):
        for check, found in verdicts(program, options.checks):
            counts[check, found] += 1
            if found not in ("right", "declined", "unusable"):
                faults[check, found].append(program)
                print(f"Program {number}, {len(program.text)} long, {check}: {found}", flush=True)
    for (check, found), total in sorted(counts.items()):
        print(f"{total:7} {check}: {found}", flush=True)
    for (check, found), failed in faults.items():
        for program in sorted(failed, key=lambda each: len(each.text))[: options.shown]:
            small = program if found == "too slow" else shrunk(program, check, found)
            print(f"\n# {check}, wrt={small.wrt}: {found}\n{small.text}", flush=True)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
