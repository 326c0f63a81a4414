"""Colour Python text for a terminal or a notebook. Pygments is imported on first use."""

from __future__ import annotations


def for_terminal(text: str) -> str:
    from pygments import formatters, highlight, lexers

    return highlight(text, lexers.get_lexer_by_name("python"), formatters.TerminalFormatter())


def as_html(text: str) -> str:
    """The colours are inline and come with their own background, so they suit any theme."""
    from pygments import formatters, highlight, lexers

    formatter = formatters.HtmlFormatter(noclasses=True, prestyles="color: #000; padding: 8px")
    return highlight(text, lexers.get_lexer_by_name("python"), formatter)
