"""Differentiation at run time, for code that cannot be compiled. It uses the compiler's rules."""

__origin__ = "machinery"
