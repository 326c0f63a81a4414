"""What the compiler has learnt to leave to the tape, for the calls of one function."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from types import CodeType

from srcdiff.errors import Location, SrcdiffError


@dataclass(eq=False)
class Taping:
    #: Functions that are not inlined, and why.
    functions: dict[CodeType, SrcdiffError] = field(default_factory=dict)
    #: The calls of a library's functions whose derivative is needed. None is the outermost call.
    calls: set[Location | None] = field(default_factory=set)
    #: Such calls that could be taped, but whose derivative may never be read.
    offered: set[Location | None] = field(default_factory=set)
    #: Generators that need not be taped, since their consumers' loops are inlined into them.
    generators: set[CodeType] = field(default_factory=set)
    #: The user's functions that have been inlined, the outermost first.
    inlined: dict[CodeType, None] = field(default_factory=dict)
    #: How much has been compiled for each callee, in all passes.
    sizes: Counter[CodeType] = field(default_factory=Counter)
    #: Whether a refusal may wait until it is reached, since the caller can then start again.
    can_restart: bool = False
    #: The refusals that are waiting.
    waiting: dict[Location, SrcdiffError] = field(default_factory=dict)

    def meets_objects(self) -> bool:
        """Whether a package's methods have been inlined.

        Its objects may hold what cannot pass to compiled code, and are slow to search each time
        that they do. So the tape then takes the user's function along with the package's.
        """
        return any(
            is_installed(code) and code.co_varnames[:1] == ("self",) for code in self.inlined
        )

    def code_at(self, where: Location) -> CodeType | None:
        """The innermost inlined function that holds a line."""
        own = [code for code in self.inlined if code.co_filename == where.filename]
        found = [code for code in own if code.co_firstlineno <= where.line <= last_line(code)]
        named = [code for code in found if code.co_name == where.function]
        return max(named or found, key=lambda code: code.co_firstlineno, default=None)


def last_line(code: CodeType) -> int:
    return max((end or 0 for _, end, _, _ in code.co_positions()), default=0)


def is_installed(code: CodeType) -> bool:
    """Whether code is someone else's, which the user can neither edit nor split."""
    return is_installed_file(code.co_filename)


def is_installed_file(filename: str) -> bool:
    return "site-packages" in filename or "dist-packages" in filename
