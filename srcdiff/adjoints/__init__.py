"""Reverse-mode templates, a file for each family. An elementwise one gives both modes."""

__origin__ = "definition"
