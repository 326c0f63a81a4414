"""From a function object to the surface tree: small, untyped, and with no early exits.

`source` finds the text of a code object, `lower.lower` makes its tree, and `surface` defines the
nodes. Other packages may also use `operators`, `inserted_blocks` and `lazy_imports`.
"""
