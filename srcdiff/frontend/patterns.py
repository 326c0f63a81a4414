"""Lower the patterns of a `match` statement to tests that bind names as they go."""

from __future__ import annotations

import operator
from typing import Any

import gast

from srcdiff.frontend import surface as s
from srcdiff.frontend.expressions import ExpressionLowering
from srcdiff.runtime import language

TRUE, FALSE = s.Literal(True), s.Literal(False)


def all_of(tests: list[s.Expr]) -> s.Expr:
    return s.Choice(tests[0], all_of(tests[1:]), FALSE) if tests else TRUE


def pattern_test(lowering: ExpressionLowering, pattern: Any, subject: s.Expr) -> s.Expr:
    """An expression that is true if the local `subject` matches."""

    def bind(name: str | None, value: s.Expr) -> s.Expr:
        return s.Do([s.Assign([lowering.name(name)], value)], TRUE) if name else TRUE

    def part(inner: Any, value: s.Expr) -> s.Expr:
        held = lowering.temporary()
        return s.Do([s.Assign([held], value)], pattern_test(lowering, inner, held))

    match pattern:
        case gast.MatchValue():
            equal = s.call(operator.eq, subject, lowering.expression(pattern.value))
            return s.call(operator.truth, equal)
        case gast.MatchSingleton():
            return s.call(operator.is_, subject, s.Literal(pattern.value))
        case gast.MatchAs() | gast.MatchStar():
            inner = getattr(pattern, "pattern", None)
            tests = [pattern_test(lowering, inner, subject)] if inner else []
            return all_of([*tests, bind(pattern.name, subject)])
        case gast.MatchOr():
            result: s.Expr = FALSE
            for option in reversed(pattern.patterns):
                result = s.Choice(pattern_test(lowering, option, subject), TRUE, result)
            return result
        case gast.MatchSequence():
            names = [lowering.temporary() for _ in pattern.patterns]
            starred = [isinstance(inner, gast.MatchStar) for inner in pattern.patterns]
            targets = [s.Star(n) if star else n for n, star in zip(names, starred, strict=True)]
            compare = operator.ge if any(starred) else operator.eq
            return all_of(
                [
                    s.call(isinstance, subject, s.Literal(language.MatchedSequence)),
                    s.call(compare, s.call(len, subject), s.Literal(starred.count(False))),
                    s.Do([s.Assign([s.Display(tuple, [*targets])], subject)], TRUE),
                    *map(part, pattern.patterns, names),
                ]
            )
        case gast.MatchMapping():
            tests = [s.call(isinstance, subject, s.Literal(language.MatchedMapping))]
            keys = lowering.expressions(pattern.keys)
            for key, inner in zip(keys, pattern.patterns, strict=True):
                tests += [
                    s.call(operator.contains, subject, key),
                    part(inner, s.Index(subject, key)),
                ]
            rest = lowering.temporary()
            others: list[s.Stmt] = [s.Assign([rest], s.call(dict, subject))]
            others += [s.Delete(s.Index(rest, key)) for key in keys]
            return all_of([*tests, bind(pattern.rest, s.Do(others, rest))])
    cls = lowering.expression(pattern.cls)
    tests = [s.call(isinstance, subject, cls)]
    for position, inner in enumerate(pattern.patterns):
        name = s.Index(s.Attribute(cls, "__match_args__"), s.Literal(position))
        by_name = s.call(hasattr, cls, s.Literal("__match_args__"))
        tests.append(part(inner, s.Choice(by_name, s.call(getattr, subject, name), subject)))
    for attribute, inner in zip(pattern.kwd_attrs, pattern.kwd_patterns, strict=True):
        present = s.call(hasattr, subject, s.Literal(attribute))
        tests += [present, part(inner, s.Attribute(subject, attribute))]
    return all_of(tests)
