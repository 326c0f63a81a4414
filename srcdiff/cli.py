"""The `srcdiff` command."""

from __future__ import annotations

import argparse
import io
import os
import shutil
import sys
import unicodedata
from collections.abc import Sequence
from contextlib import redirect_stdout
from itertools import groupby
from pathlib import Path

import srcdiff
from srcdiff.backend import highlighting
from srcdiff.errors import ArgumentError, SrcdiffError
from srcdiff.rules import table
from srcdiff.tools import scripts

__origin__ = "machinery"

TRANSFORMS = {"grad": srcdiff.grad, "tangent": srcdiff.tangent}
COLOURS = {table.Status.RULE: 32, table.Status.CONSTANT: 36, table.Status.MISSING: 31}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="srcdiff", description=srcdiff.__doc__)
    parser.add_argument("--version", action="version", version=f"srcdiff {srcdiff.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, what in (("grad", "gradient"), ("tangent", "forward-mode derivative")):
        summary = f"write a function's {what} as a module that runs without srcdiff"
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        command.add_argument("target", metavar="FILE.py:NAME", help="the file is imported")
        command.add_argument(
            "--wrt",
            action="append",
            metavar="NAME",
            help="a parameter to differentiate with respect to (default: the first); "
            "repeat it for a tuple of derivatives",
        )
        command.add_argument(
            "--example",
            action="append",
            metavar="EXPR",
            help="arguments as in a call, such as 'np.ones(3), steps=10' "
            "(default: any floats and float arrays)",
        )
        command.add_argument("-o", "--output", type=Path, metavar="OUT.py", help="default: print")
    summary = "list which functions have derivative rules"
    rules = commands.add_parser("rules", help=summary, description=f"{summary.capitalize()}.")
    rules.add_argument(
        "modules", nargs="*", metavar="MODULE", help=f"default: {' '.join(table.MODULES)}"
    )
    rules.add_argument("--missing", action="store_true", help="list only those that lack one")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = build_parser().parse_args(argv)
    is_coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    try:
        # Whatever the user's code prints must stay out of the module's text.
        with redirect_stdout(sys.stderr):
            if options.command == "rules":
                text = coverage(options.modules or table.MODULES, options.missing, is_coloured)
            else:
                text = exported(options)
        if options.command == "rules":
            show(text)
        elif options.output:
            write(options.output, text)
        else:
            show(highlighting.for_terminal(text) if is_coloured else text)
    except SrcdiffError as error:
        print(f"srcdiff: {error}", file=sys.stderr)
        return 1
    return 0


def exported(options: argparse.Namespace) -> str:
    file, _, name = options.target.rpartition(":")
    if not (file and name):
        raise ArgumentError(f"Expected FILE.py:NAME, not {options.target!r}.")
    module = scripts.load(Path(file))
    if options.output and options.output.exists() and options.output.samefile(file):
        raise ArgumentError(f"The output would overwrite {file}.", "Choose another name for it.")
    function = scripts.member(module, as_name(name))
    wrt = tuple(int(each) if each.isdecimal() else as_name(each) for each in options.wrt or ["0"])
    derivative = TRANSFORMS[options.command](function, wrt if len(wrt) > 1 else wrt[0])
    args, kwargs = scripts.example(options.example or [], module, function)
    if args and options.command == "tangent":
        args += (None,) * len(wrt)
    return srcdiff.export(derivative, *args, **kwargs)


def as_name(typed: str) -> str:
    """A name as Python reads it in a file, where the micro sign, for one, is a Greek mu."""
    return unicodedata.normalize("NFKC", typed)


def coverage(modules: Sequence[str], only_missing: bool, is_coloured: bool) -> str:
    def cell(status: table.Status) -> str:
        return f"\x1b[{COLOURS[status]}m{status:8}\x1b[0m" if is_coloured else f"{status:8}"

    try:
        rows = table.coverage_table(modules)
    except (ImportError, TypeError, ValueError) as error:
        raise ArgumentError(f"Cannot import a module: {error}.") from None
    width = max((len(f"{row.module}.{row.name}") for row in rows), default=0)
    lines, totals = [f"{'function':{width}}  reverse   forward"], [""]
    for module, group in groupby(rows, lambda row: row.module):
        count = missing = 0
        for row in group:
            is_missing = table.Status.MISSING in (row.reverse, row.forward)
            count, missing = count + 1, missing + is_missing
            if is_missing or not only_missing:
                name = f"{module}.{row.name}"
                lines.append(f"{name:{width}}  {cell(row.reverse)}  {cell(row.forward)}".rstrip())
        totals.append(f"{module}: {count - missing} of {count} functions covered in both modes")
    return "\n".join([*lines, *totals, ""])


def show(text: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Python reads a module as UTF-8, whatever the locale is.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        # The reader has seen enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def write(path: Path, text: str) -> None:
    """Replace a file in one step, so that a failure leaves the old one whole."""
    try:
        if path.exists() and not path.is_file():
            path.write_text(text, encoding="utf-8")
            return
        target = path.resolve()
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            draft.write_text(text, encoding="utf-8")
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ArgumentError(f"Cannot write {path}: {error.strerror}.") from None
