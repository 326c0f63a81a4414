"""Watched values, and how one operation, load or store on them runs and reaches the recorders.

Nothing here knows any calculus, or imports a recorder: it finds them through each value's tags.
Other packages may use `values`, `nesting` and `outcomes`.
"""
