"""Calls that stay one operation: to NumPy, to other libraries, and to unknown code."""
