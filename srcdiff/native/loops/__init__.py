"""Passes over the loop nests of a lowered kernel.

`kernel.py` runs them in this order: `pruning`, `fusion`, `expansion`, `dividing` and `hoisting`.
"""
