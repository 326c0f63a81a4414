"""Operators, subscripts and attributes, for each kind of value. Most are intrinsics."""
