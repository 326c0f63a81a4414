"""What `check_grad` found, and what to do about it."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass

from srcdiff.driver import pickling
from srcdiff.errors import Location
from srcdiff.tools.explaining import table

#: How many of the entries that disagree a report lists.
LISTED = 5


@dataclass(frozen=True)
class Comparison:
    """The slopes along one entry of an argument, or along a direction across a whole array."""

    entry: str
    #: By mode, "reverse" or "forward".
    slopes: dict[str, float]
    expected: float
    allowed: float
    #: Whether finite differences were accurate enough to judge by.
    is_settled: bool
    is_single: bool
    #: The slopes on the left and on the right, if they differ.
    kink: tuple[float, float] | None = None

    __reduce__ = pickling.describe_record

    def excess(self, mode: str) -> float:
        """A mode's error, as a multiple of what is allowed."""
        error = abs(self.slopes[mode] - self.expected)
        return error / self.allowed if math.isfinite(error) else math.inf

    @property
    def wrong_modes(self) -> list[str]:
        return [mode for mode in self.slopes if self.excess(mode) > 1]

    @property
    def passes(self) -> bool:
        return self.is_settled and not self.wrong_modes

    @property
    def badness(self) -> tuple[bool, bool, bool, float]:
        is_wrong = self.is_settled and not self.passes
        return is_wrong, not self.passes, self.is_single, max(map(self.excess, self.slopes))


@dataclass(frozen=True, repr=False)
class GradReport:
    """True if each mode that has rules agrees with finite differences."""

    name: str
    #: The worst first.
    comparisons: list[Comparison]
    #: Why a mode was left out.
    skipped: dict[str, str]
    #: A comparison in the function that flips within the step of the worst slope.
    tie: Location | None = None
    has_users_template: bool = False

    __reduce__ = pickling.describe_record

    @property
    def worst(self) -> Comparison:
        return self.comparisons[0]

    def __bool__(self) -> bool:
        return self.worst.passes

    def __repr__(self) -> str:
        failed = [each for each in self.comparisons if not each.passes]
        rows = [["entry", *self.worst.slopes, "differences"]]
        for each in failed[:LISTED] or [self.worst]:
            rows.append([each.entry, *(f"{x:.8g}" for x in (*each.slopes.values(), each.expected))])
        heading = f"{self.name}: {self.verdict(failed)} The worst is {self.worst.entry}."
        lines = [table(heading, rows)]
        for mode, why in self.skipped.items():
            lines.append(f"{mode.title()} mode was not checked: {why}")
        return "\n".join([*lines, self.advice()]).rstrip()

    def verdict(self, failed: list[Comparison]) -> str:
        share = f"{len(failed)} of {len(self.comparisons)} slopes"
        if not self.worst.is_settled:
            return f"finite differences do not settle for {share}."
        wrong = {mode for each in failed if each.is_settled for mode in each.wrong_modes}
        modes = wrong or set(self.worst.slopes)
        subject = "both modes {}" if len(modes) > 1 else f"{min(modes)} mode {{}}s"
        if wrong:
            return f"{subject.format('disagree')} with finite differences for {share}."
        return f"{subject.format('agree')} with finite differences."

    def advice(self) -> str:
        worst = self.worst
        if worst.passes:
            return ""
        if not all(map(math.isfinite, worst.slopes.values())):
            return "A derivative is not finite. Pass check_finite=True to find the line."
        if worst.kink:
            left, right = worst.kink
            return (
                f"The function has a kink or a jump here: its slope is {left:.4g} on the left and "
                f"{right:.4g} on the right. Check at a point nearby.\n{self.tie_advice()}"
            )
        if not worst.is_settled and not self.tie:
            return "The function is noisy, random or undefined nearby. Seed it, or move the point."
        if self.tie and not self.has_users_template:
            return self.tie_advice()
        templates = {"reverse": "@srcdiff.adjoint", "forward": "@srcdiff.tangent_"}
        suspects = " and ".join(templates[mode] for mode in worst.wrong_modes or worst.slopes)
        own = f"your own {suspects} templates, and at " if self.has_users_template else ""
        return (
            f"Look at {own}any use of stop_gradient, non_differentiable or insert_grad_of. "
            f"srcdiff.explain lists the rules in use.\n{self.tie_advice()}"
        )

    def tie_advice(self) -> str:
        if self.tie is None:
            return ""
        return (
            f"The test at {os.path.basename(self.tie.filename)}:{self.tie.line} is decided at a "
            f"tie, and the derivative follows the path taken:\n{self.tie.excerpt()}"
            "If it ends an iteration that starts at its answer, decorate the solver with "
            "@srcdiff.implicit(residual). If it is a shortcut, remove it or make it return a "
            "formula that has the right slope."
        )
