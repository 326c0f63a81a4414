"""Forward-mode templates, a file for each family."""

__origin__ = "definition"
