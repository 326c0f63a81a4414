"""From a function object to a small, untyped tree with no early exits."""
