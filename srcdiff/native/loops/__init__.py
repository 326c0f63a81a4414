"""Passes over the loop nests of a lowered kernel.

`kernel.py` runs them in this order: `pruning`, `fusion`, `rows`, `expansion`, `dividing` and
`hoisting`.
"""
